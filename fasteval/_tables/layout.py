"""How a table is laid out as text: its delimiter, its quotes, and which row is its header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from fasteval._inputs.coding import folded
from fasteval._inputs.errors import InputError
from fasteval._tables.source import Dialect

_DELIMITERS = ",;\t| "
_EMPHASIS = re.compile(r"(?<![\w*])(\*\*?|__?|`)(?=\S)([^|]+?)\1(?![\w*])|</?[bui]>")


@dataclass(frozen=True)
class Record:
    """One parsed row. `row` is its number in a spreadsheet, and `line` in a text editor."""

    row: int
    line: int
    last_line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    def __str__(self) -> str:
        return f"row {self.row}" + (f" (line {self.line})" if self.line != self.row else "")


_START = Record(0, 0, 0, [])


@dataclass(frozen=True)
class Layout:
    """How to split text into cells. `is_aligned` says that padding spaces must be removed first."""

    file: str
    delimiter: str
    quote: str
    has_backslashes: bool = False
    is_aligned: bool = False
    is_markdown: bool = False

    @property
    def is_standard(self) -> bool:
        return not (self.has_backslashes or self.is_aligned or self.is_markdown)

    def standard(self, lines: Iterable[str]) -> Iterable[str]:
        """The same lines, as standard CSV with this delimiter."""
        quote, delimiter = re.escape(self.quote), re.escape(self.delimiter)
        if self.is_markdown:
            return map(_without_markdown, lines)
        if self.has_backslashes:
            escaped, doubled = "\\" + self.quote, 2 * self.quote
            split = (line.split("\\\\") for line in lines)
            lines = ("\\".join(part.replace(escaped, doubled) for part in parts) for parts in split)
        if self.is_aligned:
            quoted = f"{quote}[^{quote}]*{quote}" if quote else "(?!)"
            padding = re.compile(f"({quoted})|(?<![^{delimiter}]) +| +$")
            lines = (padding.sub(r"\1", line) for line in lines)
        return lines

    def records(
        self, lines: Iterable[str], after: Record = _START, strict: bool = False
    ) -> Iterator[Record]:
        """Parse rows in Python, to find the header and to locate errors. pyarrow reads the data."""
        reader = csv.reader(
            self.standard(islice(lines, after.last_line, None)),
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            strict=strict,
        )
        row, last_line = after.row, after.last_line
        try:
            for row, cells in enumerate(reader, after.row + 1):
                line, last_line = last_line + 1, after.last_line + reader.line_num
                yield Record(row, line, last_line, cells)
        except csv.Error as error:
            raise InputError(
                f"In {self.file}, row {row + 1} cannot be read: {error}. Look for a stray or "
                "unclosed quote. If quotes are only text in this file, give --quote none."
            ) from None

    def evenness(self, head: list[str], after: Record = _START) -> int:
        """How well this layout fits: the most rows that share one width of two or more cells."""
        widths: Counter[int] = Counter()
        try:
            for record in self.records(head, after, strict=True):
                widths[len(record.cells)] += len(record.cells) > 1
        except InputError:  # The rows above the fault still count.
            pass
        return max(widths.values(), default=0)


def find_layout(
    file: str, head: list[str], dialect: Dialect, wanted: Sequence[str]
) -> tuple[Layout, Record]:
    """Choose the layout and the header row together.

    The header is the first row with the most `wanted` names. In a tie, a row of several cells is
    preferred, because a row of one is probably a title.
    """
    names, skipped = set(map(folded, wanted)) - {""}, dialect.skip_rows or 0
    candidates = []
    for layout in _layouts(file, head, dialect):
        filled = [r for r in layout.records(head) if r.row > skipped and r.n_filled]
        is_first = dialect.skip_rows is not None or dialect.no_header
        evenness = layout.evenness(head, replace(_START, last_line=skipped))
        for record in filled[:1] if is_first else filled:
            found = len(names.intersection(map(folded, record.cells)))
            if dialect.no_header:
                found = record.n_filled > 1 and evenness > len(filled) / 2
            merit = found, layout.delimiter != " ", record.n_filled > 1, -record.row
            # A comma may be a decimal mark, so in a tie it is the less likely delimiter.
            tie_breaks = layout.is_markdown, evenness, layout.delimiter != ","
            candidates.append(((*merit, *tie_breaks), layout, record))
    if not candidates:
        rest = f" after --skip-rows {skipped}" if skipped else ""
        raise InputError(f"{file} is empty{rest}. It needs a header and rows.")
    _, layout, header = max(candidates, key=lambda candidate: candidate[0])
    if dialect.no_header:
        numbers = [str(index + 1) for index in range(len(header.cells))]
        header = Record(header.row - 1, header.line - 1, header.line - 1, numbers)
    return layout, header


def _layouts(file: str, head: list[str], dialect: Dialect) -> Iterator[Layout]:
    text, quote = "".join(head), '"' if dialect.quote is None else dialect.quote
    if dialect.delimiter in (None, "|") and any(map(_is_rule, head)):
        yield Layout(file, "|", "", is_markdown=True)
    for delimiter in dialect.delimiter or _DELIMITERS:
        padded_quote = quote and re.search(f"{re.escape(delimiter)} +{re.escape(quote)}", text)
        is_aligned = delimiter == " " or bool(padded_quote)
        yield (layout := Layout(file, delimiter, quote, is_aligned=is_aligned))
        if quote and "\\" + quote in text:
            yield replace(layout, has_backslashes=True)


def _is_rule(line: str) -> bool:
    return "|" in line and "--" in line and not line.strip("|:- \t\n")


def _without_markdown(line: str) -> str:
    """The rule and the prose around a table become empty lines."""
    if "|" not in line or _is_rule(line):
        return "\n"
    return _EMPHASIS.sub(r"\2", line.strip().removeprefix("|").removesuffix("|")) + "\n"
