"""The true and the predicted classes, which are read together so that they agree."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasteval._inputs.arrays import Array
from fasteval._inputs.arrow import Cells, as_array, is_list, is_null, is_text, stored
from fasteval._inputs.categories import MISSING_MARKS
from fasteval._inputs.coded import Coded, objects
from fasteval._inputs.coding import folded, look_alikes, number_in, padding_advice
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._inputs.headers import order_in
from fasteval._inputs.limits import require_few_classes
from fasteval._tables.categories import MOST_CATEGORIES, NameColumn, integer_in, truth_value_in
from fasteval._tables.cells import coded, holds, matches, plain, replaced, respelled, tidied
from fasteval._tables.column import CellCount, Column
from fasteval._tables.source import Chunk

_TWO_VALUED = ({0, 1}, {-1, 1}, {"yes", "no"})
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!)")
_ONE_ITEM = re.compile(r"""\[\s*(?:"([^"]*)"|'([^']*)'|(-?[\d.]+|[Tt]rue|[Ff]alse))\s*\]""")
_LIST = re.compile(r"\[(.*[, ].*)?\]")
# If at most this share of the cells is outside the two commonest classes, those may be typos.
_SHARE_OF_SLIPS = 0.05
_LIST_THEM = "If it is a class, list all the classes in `labels`."

_BETWEEN = "\x1f"
_SET, _NUMPYS_INTEGERS = r"^\s*\[.*\]\s*$", r"^\s*\[[\d\s]*\]\s*$"
_LIST_ITEM = r"""\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^,]+)),?"""
_LIST_THE_LABELS = "list all the labels in `labels`."


class ClassReader:
    """Decides which class each text means, across the true and the predicted columns.

    The labels are text, as a user would type them. `scores` has each model's columns of scores.
    """

    def __init__(
        self,
        labels: Sequence[str] = (),
        positive: str | None = None,
        background: str | None = None,
        ignored: str | None = None,
    ) -> None:
        self._labels = [_item(label) for label in labels]
        self._positive, self._ignored = (own and _item(own) for own in (positive, ignored))
        self.named = [_item(own) for own in (*labels, positive, background, ignored) if own]
        self.scores: list[Sequence[Column[Any]]] = []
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
        """The classes, without the one that is ignored."""
        values = (own for text, own in self._meanings.items() if not self._is_ignored(text))
        return [value for value in dict.fromkeys(values) if value is not None]

    def out_of_text_order(self) -> list[Any]:
        """The classes, if their file types them as text, which sorts otherwise than they do."""
        if self._labels or self._as_text or not self.columns:
            return []
        truth, *others = self.columns
        called = {self._meanings[text] for column in others for text in column.found}
        classes = sorted({*self.found(), *called} - {None})
        is_open = truth.is_typed_text and not truth.order
        return classes if is_open and classes != sorted(classes, key=str) else []

    def _is_ignored(self, text: str) -> bool:
        value = self._ignored and _plain_value(self._ignored)
        return text == self._ignored or (value is not None and value == _plain_value(text))

    def settle(self) -> None:
        for column in reversed(self.columns):
            self._cells = column.found | {
                text: cells for text, cells in self._cells.items() if text not in column.found
            }
        self._refuse_repeated_header()
        self._refuse_misspelled_ignored()
        missing = self._missing_texts()
        texts = [text for text in self._cells if not (text in missing or self._is_ignored(text))]
        values = [_plain_value(text) for text in texts]
        self._as_text = None in [*values, *map(_plain_value, self._labels)]
        if self._as_text:
            self._refuse_strays(texts)
            values = list(texts)
        elif not all(isinstance(value, bool) for value in values):
            values = [int(value) for value in values]
        self._meanings = dict.fromkeys(missing) | dict(zip(texts, values, strict=True))
        ignored = filter(self._is_ignored, self._cells)
        self._meanings |= {text: self.meaning(self._ignored or text) for text in ignored}
        self._refuse_unlisted(texts)
        for column in self.columns:
            column.adopt(self._meanings)
        self._refuse_slips()

    @property
    def _expects_two_classes(self) -> bool:
        """Whether each row has one score. A column of lists has one for each class instead."""
        widths = {sum(getattr(column, "n_items", 1) for column in own) for own in self.scores}
        return widths == {1}

    def _missing_texts(self) -> set[str]:
        """The texts that mean a missing value.

        NA may be a real class, such as a region, so the other labels and options decide.
        """
        unnamed = [text for text in self._cells if text and text not in self.named]
        marks = [text for text in unnamed if text.lower() in MISSING_MARKS | {"none"}]
        others = [text for text in self._cells if text and text not in marks]
        others = [text for text in others if not self._is_ignored(text)]
        if all(_plain_value(text) is not None for text in others) or _two_valued(others):
            return {"", *marks}
        marks = [text for text in marks if text.lower() != "none"]  # as in none, mild, severe
        only_predicted = not any(mark in self.columns[0].found for mark in marks)
        if only_predicted or self._labels or (self._expects_two_classes and len(others) > 1):
            return {"", *marks}
        raise InputError(
            f"{self._cells[marks[0]].first}, which may be a class or a missing value. List the "
            'classes in `labels`: with it, or without it and with `nan_policy="omit"`.'
        )

    def _refuse_repeated_header(self) -> None:
        cells = [column.found.get(column.name, CellCount()).first for column in self.columns]
        rows = {cell and (cell.source, cell.row) for cell in cells}
        if len(cells) > 1 and len(rows) == 1 and cells[0] and cells[0].text not in self._labels:
            raise InputError(f"{cells[0]}, which repeats the header. Delete that row.")

    def _refuse_misspelled_ignored(self) -> None:
        """The ignored label need not occur, so nothing else would show a slip in its spelling."""
        truths = self.columns[0].found
        if self._ignored and not any(map(self._is_ignored, truths)):
            for text in truths.keys() - self._labels:
                if folded(text) == folded(self._ignored):
                    truths[text].refuse(f"but `ignore_index` is {self._ignored!r}", "Spell it so.")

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
                is_alone = len(self.columns) == 1 and not self.scores
                advice = "Name a column of classes" if is_alone else "Give scores as `y_score`"
                count = sum(
                    self._cells[own].count
                    for own in unlisted
                    if number_in(own) is not None and integer_in(own) is None
                )
                CellCount(count, cells.first).refuse(
                    "which is a fraction", f"{advice}. {_LIST_THEM}"
                )
            if is_binary and not text.isdigit():
                remedy = f"Spell each class in one way. {_LIST_THEM}"
                cells.refuse(f"beside the labels {listing(plain)}", remedy)
        for pair in look_alikes(texts):
            if not set(pair) <= set(self._labels):
                usual, rare = sorted(pair, key=lambda text: -self._cells[text].count)
                remedy = "Spell them alike or, if they differ, list all the classes in `labels`."
                self._cells[rare].refuse(f"and elsewhere {usual!r}", remedy)

    def _refuse_unlisted(self, texts: list[str]) -> None:
        listed = {self.meaning(label) for label in self._labels}
        for text in texts:
            if listed and self._meanings[text] not in listed:
                self._cells[text].refuse("which is not in `labels`", suggestion(text, self._labels))

    def _refuse_slips(self) -> None:
        """Refuse a third class that may be a typo and would count as a negative."""
        if self._labels or len(self.found()) <= 2:
            return
        counts: Counter[Any] = Counter()
        for column in self.columns:
            for text, cells in column.found.items():
                counts[self._meanings[text]] += cells.count
        del counts[None]
        ranked = [value for value, _ in counts.most_common() if value in self.found()]
        rarest = next(c for text, c in self._cells.items() if self._meanings[text] == ranked[-1])
        problem = f"{rarest.first}, the rarest of {len(ranked):,} classes ({listing(ranked)})"
        if self._expects_two_classes and self._positive is None:
            advice = padding_advice(objects(self.found()))
            raise InputError(
                f"{problem}, but one score tells only two classes apart. Correct the labels, give "
                "`y_score` a column for each class, or set one class against the rest with "
                f"`pos_label`.{advice}"
            )
        n_others = sum(counts[value] for value in ranked[2:])
        is_one_row = n_others <= len(self.columns) and set(ranked[:2]) in _TWO_VALUED
        if n_others <= _SHARE_OF_SLIPS * counts.total() and (is_one_row or self._positive):
            raise InputError(f"{problem}. If it is a slip or a total, correct it. {_LIST_THEM}")


class LabelColumn(NameColumn):
    limit = MOST_CATEGORIES

    def __init__(self, name: str, classes: ClassReader) -> None:
        super().__init__(name)
        self._classes, self.is_typed_text = classes, False

    def prepare(self, chunk: Chunk) -> Chunk:
        if re.search("string|binary", str(chunk.cells.type)):
            self.is_typed_text |= chunk.source.has_type(self.name)
        return super().prepare(chunk)

    def parse(self, chunk: Chunk) -> Coded:
        parsed = super().parse(chunk)
        return respelled(parsed.codes, list(map(_item, parsed.values)))

    def settle(self, parts: Iterable[Coded]) -> list[str]:
        if self is self._classes.columns[0]:
            self._classes.settle()
        return []


def _item(text: str) -> str:
    """The tidied text or, for a list of one item as JSON or pandas writes it, that item."""
    match = _ONE_ITEM.fullmatch(text := tidied(text))
    return tidied(match[match.lastindex or 0]) if match else text


def _plain_value(text: str) -> Any:
    """A truth value or an integer, or else None."""
    return integer_in(text) if (truth := truth_value_in(text)) is None else truth


def _two_valued(texts: list[str]) -> bool:
    values = {text.lower() if _plain_value(text) is None else _plain_value(text) for text in texts}
    return values in _TWO_VALUED


class LabelSets:
    """The labels of the true and the predicted sets: those that are `listed`, or else all found."""

    def __init__(self, separator: str, listed: Sequence[str]) -> None:
        self.separator, self.listed, self._found = separator, list(listed), set[str]()
        self._has_several = False

    @property
    def labels(self) -> tuple[str, ...]:
        are_numbers = all(map(str.isdecimal, self._found))
        return tuple(self.listed or sorted(sorted(self._found), key=int if are_numbers else str))

    def add(self, chunk: Chunk, parsed: "_Items") -> None:
        new = set(parsed.labels.values) - self._found - {""}
        self._found |= new
        self._has_several |= bool((np.diff(parsed.rows) == 0).any())
        require_few_classes(len(self._found), "y_true")
        for label in sorted(new - set(self.listed or new)):
            row = parsed.rows[np.argmax(np.asarray(parsed.labels) == label)]
            raise InputError(
                f"{chunk.cell(int(row))}, but {label!r} is not in `labels`. "
                f"{suggestion(label, self.listed)}"
            )

    def refuse_slips(self) -> None:
        found = sorted(self._found - set(self.listed))
        for first, second in look_alikes(found):
            raise InputError(
                f"The sets of labels hold both {first!r} and {second!r}. Spell them alike or, if "
                f"they differ, {_LIST_THE_LABELS}"
            )
        for label in () if self._has_several else found:
            if re.search(r"[,;|+]", label) or set(label.split()) <= self._found - {label}:
                raise InputError(
                    f"No cell has {self.separator!r} between two labels, but one is {label!r}. "
                    f"Check --label-separator or, if that is one label, {_LIST_THE_LABELS}"
                )

    def require_named(self, scores: Any, name: str) -> None:
        """Sets have no order for scores to follow, unless their labels are positions."""
        labels = self.labels
        is_ordered = self.listed or labels == tuple(map(str, range(len(labels))))
        if not is_ordered and len(labels) > 1 and order_in(scores, name, labels) is None:
            raise InputError(
                f"`{name}` does not have a column named after each of the labels "
                f"({listing(labels)}). Give the label of each score, in order, with `labels`."
            )


class _Items(NamedTuple):
    """The labels in a chunk of sets, each with its row.

    `missing` marks each row that is or holds a null, and `blank` each whose text is empty.
    """

    labels: Coded
    rows: Array
    missing: Array
    blank: Array


class LabelSetColumn(Column[_Items]):
    """A set is its labels between separators, or a list, typed or as JSON or pandas writes it.

    A null is missing. An empty text is the empty set, except among lists: there the empty set is
    written [], and pandas leaves the cell of a null empty.
    """

    def __init__(self, name: str, sets: LabelSets) -> None:
        super().__init__(name)
        self._sets, self._marks, self._has_lists = sets, CellCount(), False

    def prepare(self, chunk: Chunk) -> Chunk:
        cells = stored(chunk.cells)
        return replace(chunk, cells=cells if is_list(cells.type) else plain(cells))

    def parse(self, chunk: Chunk) -> _Items:
        sets, blank = chunk.cells, np.zeros(len(chunk.cells), bool)
        if not is_list(sets.type):
            text = sets.cast(pa.string())
            sets, blank = _split(text, self._sets.separator), matches(text, r"^\s*$")
        rows = np.arange(len(sets), dtype=np.int32).repeat(as_array(pc.list_value_length(sets)))
        items, missing = plain(sets.flatten()), is_null(sets).copy()
        missing[rows[is_null(items)]] = True
        return _Items(coded(items), rows, missing, blank)

    def inspect(self, chunk: Chunk, parsed: _Items) -> None:
        self._sets.add(chunk, parsed)
        self._has_lists = self._has_lists or _holds_lists(chunk.cells)
        is_mark = [label.lower() in MISSING_MARKS for label in parsed.labels.values]
        if any(is_mark) and not self._sets.listed:
            has_mark = np.zeros(len(parsed.missing), bool)
            has_mark[parsed.rows[np.array(is_mark)[parsed.labels.codes]]] = True
            self._marks.add(chunk, has_mark)

    def settle(self, parts: Iterable[_Items]) -> list[str]:
        remedy = f"Empty it for no labels or, if it is one, {_LIST_THE_LABELS}"
        self._marks.refuse("which may be a label or a missing value", remedy)
        self._sets.refuse_slips()
        self.headers = self._sets.labels
        return []

    def convert(self, parsed: _Items) -> Array:
        places = {label: place for place, label in enumerate(self.headers or ())}
        columns = np.array([places.get(label, -1) for label in parsed.labels.values], np.int32)
        marks = np.zeros((len(parsed.missing), len(places) + 1), np.uint8, order="F")
        marks[parsed.rows, columns[parsed.labels.codes]] = 1  # An empty label goes to the last.
        marks, missing = marks[:, :-1], parsed.missing | (parsed.blank & self._has_lists)
        if missing.any():
            return np.ma.array(marks, mask=np.broadcast_to(missing[:, None], marks.shape))
        return marks


def _holds_lists(cells: Cells) -> bool:
    return is_text(cells.type) and holds(cells, "[") and bool(matches(cells, _SET).any())


def _split(text: Cells, separator: str) -> Cells:
    items = pc.replace_substring(text, separator, _BETWEEN)
    if _holds_lists(text):
        inner = replaced(text, r"^\s*\[|\]\s*$", "")
        listed = pc.replace_substring(replaced(inner, _LIST_ITEM, rf"\1\2\3{_BETWEEN}"), '\\"', '"')
        for pattern, own in ((_SET, listed), (_NUMPYS_INTEGERS, replaced(inner, " ", _BETWEEN))):
            items = pc.if_else(pc.match_substring_regex(text, pattern), own, items)
    return pc.split_pattern(items, _BETWEEN)
