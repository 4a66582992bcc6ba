"""Columns of scores, weights and frequencies."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasteval._cli.files.cells import (
    Cells,
    as_array,
    coded,
    holds,
    is_list,
    is_null,
    is_numeric,
    matches,
    null_unless,
    replaced,
    scattered,
    selected,
    taken,
)
from fasteval._cli.files.column import MISSING_MARKS, CellCount, Column
from fasteval._cli.files.delimited import Delimited
from fasteval._cli.files.source import Chunk
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError

# A "model" is a column of a wide table that is taken to hold results without being named by a flag.
_Kind: TypeAlias = Literal["score", "result", "model", "weight", "frequency"]
_RESULTS, _WEIGHTS = ("result", "model"), ("weight", "frequency")

_EXACT_IN_A_FLOAT = 2**53
_SHORT_BITS = 12  # A float32 with no more bits than this was not rounded.
_MISSING = MISSING_MARKS | {"", "none"}
_DASHES = {"-", "--", "---", "\u2013", "\u2014"}  # how papers mark a missing result
_NUMBER = r"(?i)^-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)$"
_WITH_SPREAD = (
    r"^([^(±]*\d)\pZ*((±|\+/?-|\$?\\pm\$?)\pZ*[\d.,eE-]+|\(\pZ*±?\pZ*[\d.,eE-]+\pZ*\))\pZ*$"
)
_THOUSANDS = r"^\pZ*[-+]?[1-9]\d?\d?[.,]\d\d\d\pZ*$"
_LIST_REMEDY = "Give every row one number, or with --score a list with one for each class."
_REMEDIES = {
    "not a number": "Correct it. A number has no unit, percent sign or thousands separator.",
    "infinite": "Replace it with a finite number.",
    "negative": "Weights and frequencies must be 0 or more.",
    "not a whole number": "A frequency counts observations. Give other weights with --weight.",
}
# The kinds of decimal mark. A doubtful one, as in 1,234, may be a thousands separator instead.
_POINT, _DOUBTFUL_POINT, _COMMA, _DOUBTFUL_COMMA = 1, 2, 3, 4


@dataclass(frozen=True)
class _Parsed:
    """`long` holds, by row, the integers written in text that `values` may have rounded."""

    values: Array
    missing: Array
    unreadable: Array | None = None
    long: dict[int, int] = field(default_factory=dict)


class NumberColumn(Column[_Parsed]):
    def __init__(self, name: str, kind: _Kind = "score") -> None:
        super().__init__(name)
        self._kind = kind
        self.marks: defaultdict[int, CellCount] = defaultdict(CellCount)
        self._faults = {problem: CellCount() for problem in _REMEDIES}
        self._types: set[np.dtype[Any]] = set()
        self._too_long, self._rounded_to_float32, self.with_spread = (
            CellCount(),
            CellCount(),
            CellCount(),
        )
        self._n_items = 0
        self.keeps_gaps = False  # If true, missing cells become NaN and are not refused.
        self.takes_booleans = False  # If true, the texts "true" and "false" are read as 1 and 0.
        self._whole, self._low, self._high = True, 0, 0
        self._dtype: np.dtype[Any] = np.dtype(float)

    def prepare(self, chunk: Chunk) -> Chunk:
        """Flatten cells that hold lists. Each item keeps the row number of its list."""
        cells, n_items = chunk.cells, 1
        if self._kind == "score" and not is_numeric(cells.type):
            if self.takes_booleans and not is_list(cells.type):
                cells = replaced(cells, r"(?i)^\s*true\s*$", "1")
                cells = replaced(cells, r"(?i)^\s*false\s*$", "0")
                chunk = replace(chunk, cells=cells)
            cells = _lists_in(cells)
        if is_list(cells.type):
            lengths, present = as_array(pc.list_value_length(cells)), ~is_null(cells)
            n_items = self._n_items or max(int(lengths[present.argmax()]), 1)
            uneven = CellCount()
            uneven.add(chunk, present & (lengths != (n_items if self._kind == "score" else 1)))
            uneven.refuse("which has too many or too few numbers", _LIST_REMEDY)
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
            missing = values != values
            if cells.null_count:
                missing |= is_null(cells)
            return _Parsed(np.where(missing, 0, values) if missing.any() else values, missing)
        if self._kind in _RESULTS:
            cells = replaced(cells, _WITH_SPREAD, r"\1")
        values, is_odd = _numbers_in(cells, chunk.source.has_plain_numbers)
        missing = is_odd | (values != values)
        values = np.where(missing, 0, values) if missing.any() else values
        odd, unreadable = coded(selected(cells, is_odd)), is_odd.copy()
        marks = _MISSING | _DASHES if self._kind in _RESULTS else _MISSING
        unreadable[is_odd] = ~np.array([t.lower() in marks for t in odd.values], bool)[odd.codes]
        return _Parsed(values, missing & ~unreadable, unreadable, _long_integers(cells, values))

    def inspect(self, chunk: Chunk, parsed: _Parsed) -> None:
        values = parsed.values
        self._types.add(values.dtype)
        if not self.keeps_gaps:
            self.missing.add(chunk, parsed.missing)
        if parsed.unreadable is not None:
            self._faults["not a number"].add(chunk, parsed.unreadable)
        self._faults["infinite"].add(chunk, np.isinf(values))
        if self._kind in _WEIGHTS:
            self._faults["negative"].add(chunk, values < 0)
        if values.dtype.kind == "f" and (self._whole or self._kind == "frequency"):
            fractional = values != np.floor(values)
            self._whole = self._whole and not fractional.any()
            if self._kind == "frequency":
                self._faults["not a whole number"].add(chunk, fractional)
        if values.dtype == np.float32 and not self._rounded_to_float32.count:
            self._rounded_to_float32.add(chunk, np.ldexp(np.frexp(values)[0], _SHORT_BITS) % 1 != 0)
        if not is_numeric(chunk.cells.type):
            self._inspect_text(chunk)
        self._inspect_integers(chunk, parsed)

    def _inspect_text(self, chunk: Chunk) -> None:
        """Note the first cell with each decimal mark."""
        cells, source = chunk.cells, chunk.source
        if self._kind in _RESULTS:
            self.with_spread.add(chunk, matches(cells, _WITH_SPREAD))
            cells = replaced(cells, _WITH_SPREAD, r"\1")
        if not isinstance(source, Delimited):
            return
        doubts_points = source.layout.delimiter == ";" or self._kind == "frequency"
        for mark, sure, doubtful in (
            (".", _POINT, _DOUBTFUL_POINT),
            (",", _COMMA, _DOUBTFUL_COMMA),
        ):
            if not self.marks[sure].count and holds(cells, mark):
                has_mark = as_array(pc.match_substring(cells, mark))
                may_group = (mark == "," or doubts_points) and matches(cells, _THOUSANDS)
                self.marks[doubtful].add(chunk, has_mark & may_group)
                self.marks[sure].add(chunk, has_mark & np.logical_not(may_group))

    def _inspect_integers(self, chunk: Chunk, parsed: _Parsed) -> None:
        """Note the cells that a float would round, and the range that an integer type needs."""
        values = parsed.values
        if values.dtype.kind != "f":
            self._too_long.add(chunk, (values > _EXACT_IN_A_FLOAT) | (values < -_EXACT_IN_A_FLOAT))
        elif parsed.long:
            rounded = np.zeros(len(values), bool)
            rounded[list(parsed.long)] = [float(value) != value for value in parsed.long.values()]
            self._too_long.add(chunk, rounded)
            values = np.delete(values, list(parsed.long))
        if self._whole:
            extremes = [values.min(initial=0).item(), values.max(initial=0).item()]
            extremes += [self._low, self._high, *parsed.long.values()]
            self._low, self._high = min(extremes), max(extremes)

    def refuse_unreadable(self) -> None:
        remedy = _REMEDIES["not a number"]
        if self._kind == "model":
            remedy += " Without --model and --value, every other column is a model."
            remedy += " Choose among them with --only."
        self._faults["not a number"].refuse("which is not a number", remedy)

    def settle(self) -> list[str]:
        for problem, cells in self._faults.items():
            cells.refuse(f"which is {problem}", _REMEDIES[problem])
        self._dtype = np.result_type(*self._types)
        if self._too_long.count and self._dtype.kind == "f":
            limits = np.iinfo(np.int64 if self._low < 0 else np.uint64)
            if not (self._whole and limits.min <= self._low and self._high <= limits.max):
                self._too_long.refuse(
                    "which no 64-bit type holds exactly together with the other values",
                    "Rank or rescale the column.",
                )
            self._dtype = np.dtype(limits.dtype)
        is_mixed = self._rounded_to_float32.count and np.dtype(float) in self._types
        if not is_mixed or self._kind in _WEIGHTS:
            return []
        self._dtype = np.dtype(np.float32)
        return [
            f"{self._rounded_to_float32.first}, stored as float32, while other files have more "
            "digits. All are rounded to float32, so that equal scores stay equal."
        ]

    def convert(self, parsed: _Parsed) -> tuple[Array, Array]:
        if self._dtype.kind == "f" or not parsed.long:
            values = parsed.values.astype(self._dtype, copy=False)
        else:
            rows, values = list(parsed.long), parsed.values.copy()
            values[rows] = 0
            values = values.astype(self._dtype)
            values[rows] = np.array(list(parsed.long.values()), self._dtype)
        if self.keeps_gaps and parsed.missing.any():
            values = np.where(parsed.missing, np.nan, values)
        if self.n_items == 1:
            return values, parsed.missing
        missing = np.asarray(parsed.missing.reshape(-1, self.n_items).any(1))
        return values.reshape(-1, self.n_items), missing


def _lists_in(cells: Cells) -> Cells:
    """Text such as [0.2, 0.8] as lists, if the cells hold any."""
    if is_list(cells.type) or not holds(cells, "["):
        return cells
    text = null_unless(cells, matches(cells, r"\S"))
    return pc.split_pattern_regex(replaced(text, r"^\s*\[\s*|\s*\]\s*$", ""), r",\s*|\s+")


def _numbers_in(text: Cells, is_plain: bool) -> tuple[Array, Array]:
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
    rows = np.flatnonzero(np.isfinite(values) & (abs(values) >= _EXACT_IN_A_FLOAT))
    return {
        row: int(match[1])
        for row, cell in zip(rows.tolist(), taken(text, rows).to_pylist(), strict=True)
        if (match := re.fullmatch(r"([-+]?\d+)([.,]0*)?", cell.strip()))
    }


def check_decimal_marks(columns: Sequence[NumberColumn], decimal: str | None) -> None:
    """Refuse mixed or ambiguous decimal marks, since parsing accepted both points and commas."""
    for column in columns:
        column.refuse_unreadable()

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
