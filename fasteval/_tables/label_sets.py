"""Cells such as sea|sky, as a column of 0 and 1 for each label that any of them holds."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasteval._inputs.arrays import Array
from fasteval._inputs.arrow import Cells, as_array, is_list, is_null, stored
from fasteval._inputs.coded import Coded
from fasteval._inputs.coding import look_alikes
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._inputs.limits import require_few_classes
from fasteval._inputs.multilabel import order_in
from fasteval._inputs.placeholders import MISSING_MARKS
from fasteval._tables.cells import coded, holds, matches, plain, replaced
from fasteval._tables.column import CellCount, Column
from fasteval._tables.source import Chunk

_BETWEEN = "\x1f"
_LIST, _NUMPYS_INTEGERS = r"^\s*\[.*\]\s*$", r"^\s*\[[\d\s]*\]\s*$"
_LIST_ITEM = r"""\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^,]+)),?"""
_LIST_THEM = "list all the labels in `labels`."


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
                f"they differ, {_LIST_THEM}"
            )
        for label in () if self._has_several else found:
            if re.search(r"[,;|+]", label) or set(label.split()) <= self._found - {label}:
                raise InputError(
                    f"No cell has {self.separator!r} between two labels, but one is {label!r}. "
                    f"Check --label-separator or, if that is one label, {_LIST_THEM}"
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
    """The labels in a chunk of sets, each with its row. `missing` marks each row that is null."""

    labels: Coded
    rows: Array
    missing: Array


class LabelSetColumn(Column[_Items]):
    """An empty cell is the empty set. A list is a set too, typed or as JSON or pandas writes it."""

    def __init__(self, name: str, sets: LabelSets) -> None:
        super().__init__(name)
        self._sets, self._marks = sets, CellCount()

    def prepare(self, chunk: Chunk) -> Chunk:
        cells = stored(chunk.cells)
        return replace(chunk, cells=cells if is_list(cells.type) else plain(cells))

    def parse(self, chunk: Chunk) -> _Items:
        sets = chunk.cells
        sets = sets if is_list(sets.type) else _split(sets.cast(pa.string()), self._sets.separator)
        rows = np.arange(len(sets), dtype=np.int32).repeat(as_array(pc.list_value_length(sets)))
        return _Items(coded(plain(sets.flatten())), rows, is_null(sets))

    def inspect(self, chunk: Chunk, parsed: _Items) -> None:
        self._sets.add(chunk, parsed)
        is_mark = [label.lower() in MISSING_MARKS for label in parsed.labels.values]
        if any(is_mark) and not self._sets.listed:
            has_mark = np.zeros(len(parsed.missing), bool)
            has_mark[parsed.rows[np.array(is_mark)[parsed.labels.codes]]] = True
            self._marks.add(chunk, has_mark)

    def settle(self, parts: Iterable[_Items]) -> list[str]:
        remedy = f"Empty it for no labels or, if it is one, {_LIST_THEM}"
        self._marks.refuse("which may be a label or a missing value", remedy)
        self._sets.refuse_slips()
        self.headers = self._sets.labels
        return []

    def convert(self, parsed: _Items) -> Array:
        places = {label: place for place, label in enumerate(self.headers or ())}
        columns = np.array([places.get(label, -1) for label in parsed.labels.values], np.int32)
        marks = np.zeros((len(parsed.missing), len(places) + 1), np.uint8, order="F")
        marks[parsed.rows, columns[parsed.labels.codes]] = 1  # An empty label goes to the last.
        marks = marks[:, :-1]
        if parsed.missing.any():
            return np.ma.array(marks, mask=np.broadcast_to(parsed.missing[:, None], marks.shape))
        return marks


def _split(text: Cells, separator: str) -> Cells:
    items = pc.replace_substring(text, separator, _BETWEEN)
    if holds(text, "[") and matches(text, _LIST).any():
        inner = replaced(text, r"^\s*\[|\]\s*$", "")
        listed = pc.replace_substring(replaced(inner, _LIST_ITEM, rf"\1\2\3{_BETWEEN}"), '\\"', '"')
        for pattern, own in ((_LIST, listed), (_NUMPYS_INTEGERS, replaced(inner, " ", _BETWEEN))):
            items = pc.if_else(pc.match_substring_regex(text, pattern), own, items)
    return pc.split_pattern(items, _BETWEEN)
