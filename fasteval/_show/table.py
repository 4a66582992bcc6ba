"""A table for people to read, in plain text, Markdown, LaTeX and HTML."""

import csv
import html
import io
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.options import whole_number

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MARKDOWN_MARKUP = re.compile(r"[\\`*_\[\]<>|&$~#]")
_MARKDOWN_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+](?: |$)|--))")  # a list, or a rule
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        # At the start of a row these would be read as arguments of the line break before it.
        "[": "{[}",
        "*": "{*}",
    }
)
_PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")

MOST_DIGITS = 17

_DIGITS: ContextVar[int | None] = ContextVar("digits", default=None)

_EXPONENT = re.compile(r"(?<=\d)e(?:(-)|\+)0*(\d+)")


def printable(text: str) -> str:
    """Control characters spelled out, so that they cannot steer a terminal or break a line."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def markdown_text(text: str) -> str:
    inline = _MARKDOWN_MARKUP.sub(r"\\\g<0>", printable(text).lstrip(" "))  # an indent is code
    return _MARKDOWN_BLOCK.sub(r"\1\\", inline)


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX))


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    risky = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky and not _PLAIN_NUMBER.fullmatch(text) else text


def strict_json(value: Any, indent: int | None = None) -> str:
    """NaN is null, and the infinities are the strings "Infinity" and "-Infinity"."""
    return json.dumps(_strict(value), allow_nan=False, indent=indent, default=str)


def csv_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """NaN and None are empty cells, and no text can become a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, tuple | dict):
            return json.dumps(_strict(value), ensure_ascii=False, default=str)
        if isinstance(value, str):
            return spreadsheet_text(value)
        return "" if value is None or value != value else value

    keys = list(dict.fromkeys(key for row in rows for key in row))
    lines: list[list[Any]] = [keys, *([row.get(key) for key in keys] for row in rows)]
    return "".join(_csv_line(map(cell, line)) for line in lines)


def _csv_line(cells: Iterable[Any]) -> str:
    """Some Pythons quote CR or LF only if it is in the line ending, so write with both."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerow(cells)
    return text.getvalue().removesuffix("\r\n") + "\n"


def _strict(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, np.longdouble):  # text where a double would lose digits
        value = float(value) if np.isnan(value) or float(value) == value else str(value)
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


@dataclass(frozen=True)
class Figure:
    """A cell whose number is already formatted. Like any number, it aligns to the right."""

    text: str
    bold: bool = False


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers, `Figure`s or None. `rules` lists rows with a line above them."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    title: str = ""
    notes: Sequence[str] = ()
    rules: Sequence[int] = ()

    @classmethod
    def from_dicts(
        cls, rows: Sequence[Mapping[str, Any]], title: str = "", notes: Sequence[str] = ()
    ) -> "Table":
        """A column for each key that has a value somewhere."""
        keys = dict.fromkeys(key for row in rows for key in row)
        header = [key for key in keys if any(row.get(key) is not None for row in rows)]
        return cls(header, [[row.get(key) for key in header] for row in rows], title, notes)

    def to_text(self) -> str:
        header, *body = self._padded(printable, "{}*", hanging=True)
        rule = "  ".join("-" * _width(cell) for cell in header)
        lines = [printable(self.title)] if self.title else []
        lines += ["  ".join(header).rstrip(), rule]
        for index, row in enumerate(body):
            lines += [rule] * (index in self.rules) + ["  ".join(row).rstrip()]
        return "\n".join([*lines, *map(printable, self.notes)])

    def to_markdown(self) -> str:
        header, *body = self._padded(markdown_text, "**{}**")
        dashes = ["-" * max(2, _width(cell) - 1) for cell in header]
        rule = [
            d + (":" if right else "-")
            for d, right in zip(dashes, self._is_right_aligned(), strict=True)
        ]
        grid = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))
        blocks = [markdown_text(self.title), grid, *map(markdown_text, self.notes)]
        return "\n\n".join(block for block in blocks if block)

    def to_latex(self) -> str:
        """A `tabular` that needs no package. The title and notes are comments around it."""
        header, *body = (
            " & ".join(row) + r" \\" for row in self._padded(latex_text, r"\textbf{{{}}}")
        )
        alignment = "".join("r" if right else "l" for right in self._is_right_aligned())
        lines = [f"% {printable(self.title)}"] if self.title else []
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline"]
        for index, row in enumerate(body):
            lines += [r"\hline"] * (index in self.rules) + [row]
        lines += [r"\hline", r"\end{tabular}"]
        return "\n".join([*lines, *(f"% {printable(note)}" for note in self.notes)])

    def to_html(self) -> str:
        def escape(text: str) -> str:
            return html.escape(printable(text))

        def line(cells: Sequence[str], tag: str, ruled: bool = False) -> str:
            inner = "".join(
                f'<{tag} style="text-align:{"right" if right else "left"}">{cell}</{tag}>'
                for cell, right in zip(cells, sides, strict=True)
            )
            return f'<tr class="ruled">{inner}</tr>' if ruled else f"<tr>{inner}</tr>"

        sides = self._is_right_aligned()
        header, *body = self._cells(escape, "<b>{}</b>")
        caption = f"<caption>{escape(self.title)}</caption>" if self.title else ""
        rows = "".join(line(row, "td", index in self.rules) for index, row in enumerate(body))
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        # The classes keep a notebook from reading a pair of dollar signs as mathematics.
        return (
            f'<div class="fasteval-table tex2jax_ignore mathjax_ignore"><table>{caption}'
            f"<thead>{line(header, 'th')}</thead><tbody>{rows}</tbody></table>{notes}</div>"
        )

    def _is_right_aligned(self) -> list[bool]:
        return [
            any(_is_number(row[column]) for row in self.rows) for column in range(len(self.header))
        ]

    def _cells(self, escape: Callable[[str], str], bold: str) -> list[list[str]]:
        def render(cell: Any) -> str:
            if not _is_number(cell):
                return "" if cell is None else escape(str(cell))
            text = cell.text if isinstance(cell, Figure) else format_number(cell)
            if escape is latex_text:
                text = _EXPONENT.sub(r"$\\times 10^{\1\2}$", escape(text))
                text = re.sub(r"(?<!\^\{)-", "$-$", text)
            elif escape is not markdown_text:
                text = escape(text)
            return bold.format(text) if _is_bold(cell) else text

        return [[render(cell) for cell in row] for row in (self.header, *self.rows)]

    def _padded(
        self, escape: Callable[[str], str], bold: str, hanging: bool = False
    ) -> list[list[str]]:
        """The aligned cells. With `hanging`, a bold cell's mark sits right of the digits."""
        grid = self._cells(escape, bold)
        for column, right in enumerate(self._is_right_aligned()):
            marked = [False, *(_is_bold(row[column]) for row in self.rows)]
            if hanging and any(marked):
                for row, has_mark in zip(grid, marked, strict=True):
                    row[column] += "" if has_mark else " "
            width = max(_width(row[column]) for row in grid)
            for row in grid:
                gap = " " * (width - _width(row[column]))
                row[column] = gap + row[column] if right else row[column] + gap
        return grid


@contextmanager
def fixed_decimals(digits: int | None) -> Iterator[None]:
    """Inside the block, `format_number` gives that many decimals. None changes nothing."""
    if digits is not None:
        digits = whole_number(digits, "digits", least=0, most=MOST_DIGITS)
    token = _DIGITS.set(_DIGITS.get() if digits is None else digits)
    try:
        yield
    finally:
        _DIGITS.reset(token)


def format_pvalue(pvalue: float) -> str:
    """Three significant digits, even under `fixed_decimals`, so a small p never reads as 0."""
    return "NaN" if math.isnan(pvalue) else f"{pvalue:.3g}" if pvalue else "<1e-300"


def format_number(value: float, decimals: int | None = None) -> str:
    """Integers in full; other numbers to `decimals` places, or else to four significant digits."""
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if (decimals := decimals if _DIGITS.get() is None else _DIGITS.get()) is not None:
        return f"{value:z.{decimals}f}"
    return f"{value:,.1f}".removesuffix(".0") if 1000 <= abs(value) < 1e15 else f"{value:z.4g}"


def with_bounds(result: Any, form: str) -> str:
    """The `__format__` of a result that has a `value`, a `low` and a `high`."""
    if not form:
        return str(result)
    bounds = f" ({result.low:{form}} to {result.high:{form}})" if result.low <= result.high else ""
    return f"{result.value:{form}}{bounds}"


def _is_number(cell: Any) -> bool:
    numeric = isinstance(cell, int | float | np.integer | np.floating | Figure)
    return numeric and not isinstance(cell, bool)


def _is_bold(cell: Any) -> bool:
    return isinstance(cell, Figure) and cell.bold


def _width(text: str) -> int:
    """Terminal columns: two for a wide character, none for a combining one."""
    if text.isascii():
        return len(text)
    visible = (c for c in text if not unicodedata.combining(c))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in visible)
