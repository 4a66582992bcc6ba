"""The true and the predicted classes, which are read together so that they agree."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from fasteval._cli.files.categories import (
    MOST_CATEGORIES,
    NameColumn,
    integer_in,
    look_alikes,
    number_in,
)
from fasteval._cli.files.cells import respelled
from fasteval._cli.files.column import MISSING_MARKS, CellCount
from fasteval._cli.files.names import tidied
from fasteval._cli.files.numbers import NumberColumn
from fasteval._cli.files.source import Chunk
from fasteval._inputs.coded import Coded
from fasteval._inputs.errors import InputError, listing, suggestion

_BOOLEANS = {"true": True, "false": False}
_TWO_VALUED = ({0, 1}, {-1, 1}, {"yes", "no"})
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!)")
_ONE_ITEM = re.compile(r"""\[\s*(?:"([^"]*)"|'([^']*)'|(-?[\d.]+|[Tt]rue|[Ff]alse))\s*\]""")
_LIST = re.compile(r"\[(.*[, ].*)?\]")
# If at most this share of the cells is outside the two commonest classes, those may be typos.
_SHARE_OF_SLIPS = 0.05
_LIST_THEM = "If it is a class, list all the classes with --labels."


class ClassReader:
    """Decides which class each text means, across the true and the predicted columns.

    `labels` and `positive` are as the user typed them. `one_score` says that each model has a
    single column of scores.
    """

    def __init__(
        self,
        labels: Sequence[str] = (),
        positive: str | None = None,
        *,
        one_score: bool = False,
        drop_missing: bool = False,
    ) -> None:
        self._labels = [_item(label) for label in labels]
        self._positive = None if positive is None else _item(positive)
        self._is_one_score, self._drop_missing = one_score, drop_missing
        self.scores: Sequence[NumberColumn] = ()
        self.columns: list[LabelColumn] = []
        self._cells: dict[str, CellCount] = {}
        self._meanings: dict[str, Any] = {}
        self._as_text = False

    def column(self, name: str) -> "LabelColumn":
        """Add a column of labels. The first that is added must be the truth."""
        self.columns.append(LabelColumn(name, self))
        return self.columns[-1]

    def meaning(self, text: str) -> Any:
        """The class that the user means, spelled as in the file or in any equal way."""
        text = _item(text)
        value = None if self._as_text else _plain_value(text)
        if value is None:
            return text
        return next((known for known in self.found() if known == value), value)

    def found(self) -> list[Any]:
        return [value for value in dict.fromkeys(self._meanings.values()) if value is not None]

    def settle(self) -> list[str]:
        for column in reversed(self.columns):
            self._cells = column.found | {
                text: cells for text, cells in self._cells.items() if text not in column.found
            }
        self._refuse_repeated_header()
        missing, warnings = self._missing_texts()
        texts = [text for text in self._cells if text not in missing]
        values = [_plain_value(text) for text in texts]
        self._as_text = None in [*values, *map(_plain_value, self._labels)]
        if self._as_text:
            self._refuse_strays(texts)
            values = list(texts)
        elif not all(isinstance(value, bool) for value in values):
            values = [int(value) for value in values]
        self._meanings = dict.fromkeys(missing) | dict(zip(texts, values, strict=True))
        self._refuse_unlisted(texts)
        for column in self.columns:
            column.adopt(self._meanings)
        return warnings + self._check_two_classes()

    @property
    def _expects_two_classes(self) -> bool:
        """Whether each row has one score. A column of lists has one for each class instead."""
        return self._is_one_score and all(column.n_items == 1 for column in self.scores)

    def _missing_texts(self) -> tuple[set[str], list[str]]:
        """The texts that mean a missing value, and any warnings.

        NA may be a real class, such as a region, so the other labels and the flags decide.
        """
        named = {*self._labels, self._positive}
        unnamed = [text for text in self._cells if text and text not in named]
        marks = [text for text in unnamed if text.lower() in MISSING_MARKS | {"none"}]
        others = [text for text in self._cells if text and text not in marks]
        if all(_plain_value(text) is not None for text in others) or _two_valued(others):
            return {"", *marks}, []
        marks = [text for text in marks if text.lower() != "none"]  # as in none, mild, severe
        only_predicted = not any(mark in self.columns[0].found for mark in marks)
        if only_predicted or self._labels or (self._expects_two_classes and len(others) > 1):
            return {"", *marks}, []
        cell = self._cells[marks[0]].first
        if self._drop_missing:
            raise InputError(
                f"{cell}, which may be a class or a missing value. List the classes with --labels, "
                "with it or without."
            )
        return {""}, [
            f"{cell}, which is read as a class. If it marks a missing value, list the real classes "
            "with --labels and give --drop-missing."
        ]

    def _refuse_repeated_header(self) -> None:
        cells = [column.found.get(column.name, CellCount()).first for column in self.columns]
        rows = {cell and (cell.source, cell.row) for cell in cells}
        if len(cells) > 1 and len(rows) == 1 and cells[0] and cells[0].text not in self._labels:
            raise InputError(f"{cells[0]}, which repeats the header. Delete that row.")

    def _refuse_strays(self, texts: list[str]) -> None:
        """Refuse text labels that are more likely mistakes than classes."""
        unlisted = [text for text in texts if text not in self._labels]
        plain = [text for text in texts if _plain_value(text) is not None]
        numeric = {
            text
            for column in self.columns
            if all(number_in(text) is not None for text in column.found.keys() & texts)
            for text in column.found
        }
        is_binary = _two_valued(plain)
        for text in unlisted:
            cells = self._cells[text]
            if _SPREADSHEET_ERROR.fullmatch(text):
                cells.refuse("which is a spreadsheet's error", "Correct the formula.")
            if _LIST.fullmatch(text) and not any(map(_LIST.fullmatch, self.columns[0].found)):
                cells.refuse("which is a list but not of one item", f"Keep one. {_LIST_THEM}")
            if _plain_value(text) is not None:
                continue
            if number_in(text) is not None and (text in numeric or is_binary):
                cells.refuse("which is a fraction", f"Give scores with --score. {_LIST_THEM}")
            if is_binary and not text.isdigit():
                remedy = f"Spell each class in one way. {_LIST_THEM}"
                cells.refuse(f"beside the labels {listing(plain)}", remedy)
        for pair in look_alikes(texts):
            if not set(pair) <= set(self._labels):
                usual, rare = sorted(pair, key=lambda text: -self._cells[text].count)
                remedy = "Spell them alike or, if they differ, list all the classes with --labels."
                self._cells[rare].refuse(f"and elsewhere {usual!r}", remedy)

    def _refuse_unlisted(self, texts: list[str]) -> None:
        listed = {self.meaning(label) for label in self._labels}
        for text in texts:
            if listed and self._meanings[text] not in listed:
                self._cells[text].refuse("which is not in --labels", suggestion(text, self._labels))

    def _check_two_classes(self) -> list[str]:
        """Refuse or warn of a third class that may be a typo and would count as a negative."""
        if self._labels or len(self.found()) <= 2:
            return []
        counts: Counter[Any] = Counter()
        for column in self.columns:
            for text, cells in column.found.items():
                counts[self._meanings[text]] += cells.count
        del counts[None]
        ranked = [value for value, _ in counts.most_common()]
        rarest = next(c for text, c in self._cells.items() if self._meanings[text] == ranked[-1])
        problem = f"{rarest.first}, the rarest of {len(ranked):,} classes ({listing(ranked)})"
        if self._expects_two_classes and self._positive is None:
            raise InputError(
                f"{problem}, but one score tells only two classes apart. Correct the labels, give "
                "a --score for each class, or set one class against the rest with --positive."
            )
        n_others = sum(counts[value] for value in ranked[2:])
        is_one_row = n_others <= len(self.columns) and set(ranked[:2]) in _TWO_VALUED
        if n_others <= _SHARE_OF_SLIPS * counts.total() and (is_one_row or self._positive):
            raise InputError(f"{problem}. If it is a slip or a total, correct it. {_LIST_THEM}")
        negatives = f"{problem}. Every class but {self._positive!r} counts as negative."
        return [negatives] if self._expects_two_classes else []


class LabelColumn(NameColumn):
    limit = MOST_CATEGORIES

    def __init__(self, name: str, classes: ClassReader) -> None:
        super().__init__(name)
        self._classes = classes

    def parse(self, chunk: Chunk) -> Coded:
        parsed = super().parse(chunk)
        return respelled(parsed.codes, list(map(_item, parsed.values)))

    def settle(self) -> list[str]:
        return self._classes.settle() if self is self._classes.columns[0] else []


def _item(text: str) -> str:
    """The tidied text or, for a list of one item as JSON or pandas writes it, that item."""
    match = _ONE_ITEM.fullmatch(text := tidied(text))
    return tidied(match[match.lastindex or 0]) if match else text


def _plain_value(text: str) -> Any:
    """A truth value or an integer, or else None."""
    return _BOOLEANS.get(text.lower(), integer_in(text))


def _two_valued(texts: list[str]) -> bool:
    values = {text.lower() if _plain_value(text) is None else _plain_value(text) for text in texts}
    return values in _TWO_VALUED
