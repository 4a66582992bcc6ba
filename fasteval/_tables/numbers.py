"""Columns of scores, features, weights and frequencies."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasteval._inputs.arrays import Array
from fasteval._inputs.arrow import (
    Cells,
    as_array,
    is_list,
    is_null,
    is_numeric,
    scattered,
    selected,
    taken,
)
from fasteval._inputs.categories import MISSING_MARKS
from fasteval._inputs.errors import InputError
from fasteval._inputs.features import MOST_UNCUT
from fasteval._tables.cells import coded, holds, matches, null_unless, plain, replaced
from fasteval._tables.column import CellCount, Column
from fasteval._tables.source import Cell, Chunk

# A "model" is a column of a wide table that is taken to hold results without being named by a flag.
# An "unnamed result" is likewise a data set or a split. "marks" say whether a row has a label.
_Kind: TypeAlias = Literal[
    "score", "result", "model", "unnamed result", "marks", "feature", "weight", "frequency"
]
_RESULTS, _WEIGHTS = ("result", "model", "unnamed result"), ("weight", "frequency")
_MAY_BE_LISTS = ("score", "marks")

_EXACT_IN_A_FLOAT = 2**53
_SHORT_BITS = 12  # A float32 with no more bits than this was not rounded, nor a float16 with half.
_MISSING = MISSING_MARKS | {"", "none"}
_DASHES = {"-", "--", "---", "\u2013", "\u2014"}  # how papers mark a missing result
MISSING_FEATURES = _MISSING | _DASHES | {"?", "."}  # the last two are Weka's and Stata's
_NUMBER = r"(?i)^-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)$"
_WITH_SPREAD = (
    r"^([^(±]*\d)\pZ*((±|\+/?-|\$?\\pm\$?)\pZ*[\d.,eE-]+|\(\pZ*±?\pZ*[\d.,eE-]+\pZ*\))\pZ*$"
)
_THOUSANDS = r"^\pZ*[-+]?[1-9]\d?\d?[.,]\d\d\d\pZ*$"
_LIST_REMEDY = "Give every row one number, or as `y_score` a list with one for each class."
_SETS_REMEDY = "Give 0 or 1 for each label or, if a cell lists its labels, --label-separator."
_CORRECT_IT = "Correct it. A number has no unit, percent sign or thousands separator."
# The kinds of decimal mark. A doubtful one, as in 1,234, may be a thousands separator instead.
_POINT, _DOUBTFUL_POINT, _COMMA, _DOUBTFUL_COMMA = 1, 2, 3, 4


@dataclass(frozen=True)
class _Parsed:
    """`long` holds, by row, the integers written in text that `values` may have rounded.

    A float that is missing or `unreadable` is NaN, and an integer is 0 and marked as `missing`.
    """

    values: Array
    missing: Array | None = None
    unreadable: Array | None = None
    long: dict[int, int] = field(default_factory=dict)


class NumberColumn(Column[_Parsed]):
    """With `takes_booleans`, the texts "true" and "false" are read as 1 and 0."""

    def __init__(self, name: str, kind: _Kind = "score", *, takes_booleans: bool = False) -> None:
        super().__init__(name)
        self._kind, self._takes_booleans = kind, takes_booleans
        self.marks: defaultdict[int, CellCount] = defaultdict(CellCount)
        self.decimal: str | None = None
        self._unreadable, self._too_long, self.with_spread = CellCount(), CellCount(), CellCount()
        self._types: dict[np.dtype[Any], Cell] = {}
        self._n_items = 0
        self._dtype: np.dtype[Any] = np.dtype(float)

    def prepare(self, chunk: Chunk) -> Chunk:
        """Flatten cells that hold lists. Each item keeps the row number of its list."""
        chunk = replace(chunk, cells=plain(chunk.cells))
        cells, n_items = chunk.cells, 1
        if self._kind in _MAY_BE_LISTS and not is_numeric(cells.type):
            if self._takes_booleans and not is_list(cells.type):
                cells = replaced(cells, r"(?i)^\s*true\s*$", "1")
                cells = replaced(cells, r"(?i)^\s*false\s*$", "0")
                chunk = replace(chunk, cells=cells)
            cells = _lists_in(cells)
        if is_list(cells.type):
            lengths, present = as_array(pc.list_value_length(cells)), ~is_null(cells)
            n_items = self._n_items or max(int(lengths[present.argmax()]), 1)
            uneven = CellCount()
            uneven.add(
                chunk, present & (lengths != (n_items if self._kind in _MAY_BE_LISTS else 1))
            )
            remedy = _SETS_REMEDY if self._kind == "marks" else _LIST_REMEDY
            uneven.refuse("which has too many or too few numbers", remedy)
            items = scattered(cells.flatten(), np.repeat(present, n_items))
            chunk = replace(chunk, rows=np.repeat(chunk.rows, n_items), cells=items)
        if n_items != (self._n_items or n_items):
            raise InputError(f"{chunk.cell(0)}, where other rows have lists. {_LIST_REMEDY}")
        self._n_items = n_items
        return chunk

    @property
    def n_items(self) -> int:
        """How many numbers each cell holds."""
        return self._n_items or 1

    def parse(self, chunk: Chunk) -> _Parsed:
        cells = chunk.cells
        if is_numeric(cells.type):
            values = as_array(cells)
            values = values.view(np.uint8) if values.dtype == bool else values
            if cells.null_count and values.dtype.kind == "f":
                return _Parsed(np.where(is_null(cells), values.dtype.type("nan"), values))
            return _Parsed(values, is_null(cells) if cells.null_count else None)
        if self._kind in _RESULTS:
            cells = replaced(cells, _WITH_SPREAD, r"\1")
        values, is_odd = numbers_in(cells, is_plain=chunk.source.dialect is None)
        long = _long_integers(cells, values)
        if not is_odd.any():
            return _Parsed(values, long=long)
        odd, unreadable = coded(selected(cells, is_odd)), is_odd.copy()
        marks = _MISSING | _DASHES if self._kind in _RESULTS else _MISSING
        marks = MISSING_FEATURES if self._kind == "feature" else marks
        unreadable[is_odd] = ~np.array([t.lower() in marks for t in odd.values], bool)[odd.codes]
        return _Parsed(np.where(is_odd, np.nan, values), None, unreadable, long)

    def inspect(self, chunk: Chunk, parsed: _Parsed) -> None:
        values = parsed.values
        if values.dtype not in self._types:
            self._types[values.dtype] = chunk.cell(0)
        if parsed.unreadable is not None:
            self._unreadable.add(chunk, parsed.unreadable)
        if not is_numeric(chunk.cells.type):
            self._inspect_text(chunk)
        if values.dtype.kind != "f" and values.itemsize == 8:
            self._too_long.add(chunk, (values > _EXACT_IN_A_FLOAT) | (values < -_EXACT_IN_A_FLOAT))
        elif parsed.long:
            rounded = np.zeros(len(values), bool)
            rounded[list(parsed.long)] = [float(value) != value for value in parsed.long.values()]
            self._too_long.add(chunk, rounded)

    def _inspect_text(self, chunk: Chunk) -> None:
        """Note the first cell with each decimal mark."""
        cells, dialect = chunk.cells, chunk.source.dialect
        if self._kind in _RESULTS:
            self.with_spread.add(chunk, matches(cells, _WITH_SPREAD))
            cells = replaced(cells, _WITH_SPREAD, r"\1")
        if dialect is None:
            return
        self.decimal = dialect.decimal
        doubts_points = dialect.delimiter == ";" or self._kind == "frequency"
        for mark, sure, doubtful in (
            (".", _POINT, _DOUBTFUL_POINT),
            (",", _COMMA, _DOUBTFUL_COMMA),
        ):
            if not self.marks[sure].count and holds(cells, mark):
                has_mark = as_array(pc.match_substring(cells, mark))
                may_group = (mark == "," or doubts_points) and matches(cells, _THOUSANDS)
                self.marks[doubtful].add(chunk, has_mark & may_group)
                self.marks[sure].add(chunk, has_mark & np.logical_not(may_group))

    def refuse_unreadable(self) -> None:
        remedy = _SETS_REMEDY if self._kind == "marks" else _CORRECT_IT
        if self._kind == "model":
            remedy += " Without --model and --value, every other column is a model."
            remedy += " Choose among them with --only."
        elif self._kind in ("feature", "unnamed result"):
            remedy += " Or leave its column out with --drop."
        self._unreadable.refuse("which is not a number", remedy)

    def settle(self, parts: Iterable[_Parsed]) -> list[str]:
        self._dtype = np.result_type(*self._types)
        floats = sorted(
            (own for own in self._types if own.kind == "f"), key=lambda own: own.itemsize
        )
        if self._too_long.count and self._dtype.kind == "f":
            self._dtype = self._integer_type(parts)
        elif len(floats) > 1 and self._kind not in _WEIGHTS:
            self._dtype = self._float_type(floats[0], parts)
        return []

    def _integer_type(self, parts: Iterable[_Parsed]) -> np.dtype[Any]:
        """The type that holds long integers together with the other values."""
        extremes, is_whole = [0], True
        for part in parts:
            values = np.delete(part.values, list(part.long))
            values = values[values == values]
            is_whole = is_whole and bool((np.isfinite(values) & (values == np.floor(values))).all())
            extremes += [
                values.min(initial=0).item(),
                values.max(initial=0).item(),
                *part.long.values(),
            ]
        limits = np.iinfo(np.int64 if min(extremes) < 0 else np.uint64)
        if not (is_whole and limits.min <= min(extremes) and max(extremes) <= limits.max):
            self._too_long.refuse(
                "which no 64-bit type holds exactly together with the other values",
                "Rank or rescale the column.",
            )
        return np.dtype(limits.dtype)

    def _float_type(self, narrow: np.dtype[Any], parts: Iterable[_Parsed]) -> np.dtype[Any]:
        """The type for files of two precisions. In neither does a rounded 0.7 equal the other's."""
        is_rounded, fits, bits = False, True, _SHORT_BITS * narrow.itemsize // 4
        for values in (part.values for part in parts):
            if values.dtype == narrow:
                is_rounded = is_rounded or bool((np.ldexp(np.frexp(values)[0], bits) % 1 > 0).any())
            else:
                with np.errstate(over="ignore"):
                    fits = fits and np.array_equal(values.astype(narrow), values, equal_nan=True)
        if is_rounded and not fits:
            raise InputError(
                f"{self._types[narrow]}, stored as {narrow}, while other files have more digits. "
                "Equal scores would differ, or distinct ones tie. Save them all with one type."
            )
        return narrow if fits else self._dtype

    def convert(self, parsed: _Parsed) -> Array:
        values, missing = parsed.values, parsed.missing
        if self._dtype.kind != "f" and values.dtype.kind == "f":
            rows, missing = list(parsed.long), np.isnan(values)
            values = np.where(missing, 0, values)
            values[rows] = 0
            values = values.astype(self._dtype)
            values[rows] = np.array(list(parsed.long.values()), self._dtype)
        values = values.astype(self._dtype, copy=False)
        values = values if missing is None else np.ma.array(values, mask=missing)
        return values if self.n_items == 1 else values.reshape(-1, self.n_items)


def looks_measured(chunk: Chunk) -> bool:
    """Whether the cells are all numbers or missing, and are floats or have many values."""
    cells = plain(chunk.cells)
    if pa.types.is_nested(cells.type) or cells.type == pa.bool_():
        return False
    parsed = NumberColumn(chunk.column).parse(replace(chunk, cells=cells))
    if parsed.unreadable is not None and parsed.unreadable.any():
        return False
    found = np.unique(parsed.values[np.isfinite(parsed.values)])
    # Text with few values keeps its spelling, since version 1.10 is not 1.1.
    return len(found) > MOST_UNCUT or pa.types.is_floating(cells.type)


def _lists_in(cells: Cells) -> Cells:
    """Text such as [0.2, 0.8] as lists, if the cells hold any."""
    if is_list(cells.type) or not holds(cells, "["):
        return cells
    text = null_unless(cells, matches(cells, r"\S"))
    return pc.split_pattern_regex(replaced(text, r"^\s*\[\s*|\s*\]\s*$", ""), r",\s*|\s+")


def numbers_in(text: Cells, *, is_plain: bool) -> tuple[Array, Array]:
    """The numbers, and a mask of the other cells. A comma is a decimal mark unless `is_plain`."""
    with suppress(pa.ArrowInvalid):
        text[:100].cast(pa.float64())  # A failing cast is slow, so try a few rows first.
        return as_array(text.cast(pa.float64())), is_null(text)
    text = replaced(pc.utf8_trim_whitespace(text), r"^\+([^-])", r"\1")
    text = text if is_plain else pc.replace_substring(text, ",", ".")
    is_number = matches(text, _NUMBER)
    return as_array(null_unless(text, is_number).cast(pa.float64())), ~is_number


def _long_integers(text: Cells, values: Array) -> dict[int, int]:
    """By row, the exact value of each integer that is too long to be safe in a float."""
    rows = np.flatnonzero(abs(values) >= _EXACT_IN_A_FLOAT)
    return {
        row: int(match[1])
        for row, cell in zip(rows.tolist(), taken(text, rows).to_pylist(), strict=True)
        if (match := re.fullmatch(r"([-+]?\d+)([.,]0*)?", cell.strip()))
    }


def check_decimal_marks(columns: Sequence[NumberColumn]) -> None:
    """Refuse mixed or ambiguous decimal marks, since parsing accepted both points and commas."""
    for column in columns:
        column.refuse_unreadable()
    decimal = next(filter(None, (column.decimal for column in columns)), None)

    def first(*marks: int) -> Any:
        cells = (column.marks[mark].first for mark in marks for column in columns)
        return next(filter(None, cells), None)

    point, comma = first(_POINT, _DOUBTFUL_POINT), first(_COMMA, _DOUBTFUL_COMMA)
    remedy = "Write every number with the same decimal mark, and without thousands separators."
    if decimal and (other := comma if decimal == "." else point):
        raise InputError(f"{other}, but --decimal is {decimal!r}. {remedy}")
    if point and comma:
        raise InputError(f"{point}. {comma}. {remedy}")
    if not decimal and (point or comma) and not first(_POINT, _COMMA):
        mark = "." if point else ","
        raise InputError(
            f"{point or comma}, where {mark!r} may mark decimals or thousands. For decimals give "
            f"--decimal {mark!r}; otherwise remove the thousands separators."
        )
