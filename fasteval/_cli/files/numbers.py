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
    positions,
    replaced,
    taken,
)
from fasteval._cli.files.column import MISSING_MARKS, CellCount, Column
from fasteval._cli.files.delimited import Delimited
from fasteval._cli.files.source import Stretch
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError

# A "model" is a column of results that the user did not name: any other one of a wide table.
_Kind: TypeAlias = Literal["score", "result", "model", "weight", "frequency"]
_RESULTS = ("result", "model")

_EXACT_IN_A_FLOAT = 2**53
_SHORT_BITS = 12  # A float32 with no more bits than this was not rounded.
_MISSING = MISSING_MARKS | {"", "none"}
_DASHES = {"-", "--", "---", "\u2013", "\u2014"}  # how papers mark a missing result
_NUMBER = r"(?i)^-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)$"
_WITH_SPREAD = (
    r"^([^(±]*\d)\pZ*((±|\+/?-|\$?\\pm\$?)\pZ*[\d.,eE-]+|\(\pZ*±?\pZ*[\d.,eE-]+\pZ*\))\pZ*$"
)
_THOUSANDS = r"^\pZ*[-+]?[1-9]\d?\d?[.,]\d\d\d\pZ*$"
_ALIKE = "Give every row one number, or with --score a list with one for each class."
_REMEDIES = {
    "not a number": "Correct it. A number has no unit, percent sign or thousands separator.",
    "infinite": "Replace it with a finite number.",
    "negative": "Weights and frequencies must be 0 or more.",
    "not a whole number": "A frequency counts observations. Give other weights with --weight.",
}
# The mark in a cell. A doubtful one, as in 1,234, may be separating thousands.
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
        self._rounded, self._single, self.with_spread = CellCount(), CellCount(), CellCount()
        self._n_items = 0
        self.keeps_gaps = False  # as NaN
        self.takes_booleans = False  # as 0 and 1, where each row has its own result
        self._whole, self._low, self._high = True, 0, 0
        self._dtype: np.dtype[Any] = np.dtype(float)

    def prepare(self, stretch: Stretch) -> Stretch:
        """Lists become their items, each with the row of its list."""
        cells, n_items = stretch.cells, 1
        if self._kind == "score" and not is_numeric(cells.type):
            if self.takes_booleans and not is_list(cells.type):
                cells = replaced(
                    replaced(cells, r"(?i)^\s*true\s*$", "1"), r"(?i)^\s*false\s*$", "0"
                )
                stretch = replace(stretch, cells=cells)
            cells = _lists_in(cells)
        if is_list(cells.type):
            lengths, present = as_array(pc.list_value_length(cells)), ~is_null(cells)
            n_items = self._n_items or max(int(lengths[present.argmax()]), 1)
            uneven = CellCount()
            uneven.add(stretch, present & (lengths != (n_items if self._kind == "score" else 1)))
            uneven.refuse("which has too many or too few numbers", _ALIKE)
            items = cells.flatten().take(positions(np.repeat(present, n_items)))
            stretch = replace(stretch, rows=np.repeat(stretch.rows, n_items), cells=items)
        if n_items != (self._n_items or n_items):
            raise InputError(f"{stretch.cell(0)}, where other rows have lists. {_ALIKE}")
        self._n_items = n_items
        return stretch

    @property
    def n_items(self) -> int:
        """The numbers in each cell."""
        return self._n_items or 1

    def parse(self, stretch: Stretch) -> _Parsed:
        cells = stretch.cells
        if is_numeric(cells.type):
            values = as_array(cells)
            values = values.view(np.uint8) if values.dtype == bool else values
            missing = values != values
            if cells.null_count:
                missing |= is_null(cells)
            return _Parsed(np.where(missing, 0, values) if missing.any() else values, missing)
        if self._kind in _RESULTS:
            cells = replaced(cells, _WITH_SPREAD, r"\1")
        values, is_odd = _numbers_in(cells, stretch.source.has_plain_numbers)
        missing = is_odd | (values != values)
        values = np.where(missing, 0, values) if missing.any() else values
        odd, unreadable = coded(taken(cells, np.flatnonzero(is_odd))), is_odd.copy()
        marks = _MISSING | _DASHES if self._kind in _RESULTS else _MISSING
        unreadable[is_odd] = ~np.array([t.lower() in marks for t in odd.values], bool)[odd.codes]
        rows = np.flatnonzero(np.isfinite(values) & (abs(values) >= _EXACT_IN_A_FLOAT))
        texts = zip(rows.tolist(), map(str.strip, taken(cells, rows).to_pylist()), strict=True)
        integers = ((row, re.fullmatch(r"([-+]?\d+)([.,]0*)?", text)) for row, text in texts)
        long = {row: int(match[1]) for row, match in integers if match}
        return _Parsed(values, missing & ~unreadable, unreadable, long)

    def survey(self, stretch: Stretch, parsed: _Parsed) -> None:
        values = parsed.values
        self._types.add(values.dtype)
        if not self.keeps_gaps:
            self.missing.add(stretch, parsed.missing)
        if parsed.unreadable is not None:
            self._faults["not a number"].add(stretch, parsed.unreadable)
        self._faults["infinite"].add(stretch, np.isinf(values))
        if self._kind in ("weight", "frequency"):
            self._faults["negative"].add(stretch, values < 0)
        if values.dtype.kind == "f" and (self._whole or self._kind == "frequency"):
            fractional = values != np.floor(values)
            self._whole = self._whole and not fractional.any()
            if self._kind == "frequency":
                self._faults["not a whole number"].add(stretch, fractional)
        if values.dtype == np.float32 and not self._single.count:
            self._single.add(stretch, np.ldexp(np.frexp(values)[0], _SHORT_BITS) % 1 != 0)
        if not is_numeric(stretch.cells.type):
            self._survey_text(stretch)
        self._survey_integers(stretch, parsed)

    def _survey_text(self, stretch: Stretch) -> None:
        """Note the first cell with each decimal mark."""
        cells, source = stretch.cells, stretch.source
        if self._kind in _RESULTS:
            self.with_spread.add(stretch, matches(cells, _WITH_SPREAD))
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
                self.marks[doubtful].add(stretch, has_mark & may_group)
                self.marks[sure].add(stretch, has_mark & np.logical_not(may_group))

    def _survey_integers(self, stretch: Stretch, parsed: _Parsed) -> None:
        """Note the cells that a float would round, and the range that an integer type needs."""
        values = parsed.values
        if values.dtype.kind != "f":
            self._rounded.add(stretch, (values > _EXACT_IN_A_FLOAT) | (values < -_EXACT_IN_A_FLOAT))
        elif parsed.long:
            rounded = np.zeros(len(values), bool)
            rounded[list(parsed.long)] = [float(value) != value for value in parsed.long.values()]
            self._rounded.add(stretch, rounded)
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
        if self._rounded.count and self._dtype.kind == "f":
            limits = np.iinfo(np.int64 if self._low < 0 else np.uint64)
            if not (self._whole and limits.min <= self._low and self._high <= limits.max):
                self._rounded.refuse(
                    "which no 64-bit type holds exactly together with the other values",
                    "Rank or rescale the column.",
                )
            self._dtype = np.dtype(limits.dtype)
        is_mixed = self._single.count and np.dtype(float) in self._types
        if not is_mixed or self._kind in ("weight", "frequency"):
            return []
        self._dtype = np.dtype(np.float32)
        return [
            f"{self._single.first}, stored as float32, while other files have more digits. All "
            "are rounded to float32, so that equal scores stay equal."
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
    is_filled = matches(cells, r"\S")
    text = cells.take(positions(is_filled, np.arange(len(cells))))
    return pc.split_pattern_regex(replaced(text, r"^\s*\[\s*|\s*\]\s*$", ""), r",\s*|\s+")


def _numbers_in(text: Cells, is_plain: bool) -> tuple[Array, Array]:
    """The numbers, and where there is none. A comma is a decimal mark unless `is_plain`."""
    with suppress(pa.ArrowInvalid):
        text[:100].cast(pa.float64())  # A cast that fails in every row is slow.
        return as_array(text.cast(pa.float64())), is_null(text)
    text = replaced(pc.utf8_trim_whitespace(text), r"^\+([^-])", r"\1")
    text = text if is_plain else pc.replace_substring(text, ",", ".")
    is_number = matches(text, _NUMBER)
    numbers = text.take(positions(is_number, np.arange(len(text)))).cast(pa.float64())
    return as_array(numbers), ~is_number


def check_decimal_marks(columns: Sequence[NumberColumn], decimal: str | None) -> None:
    """Points and commas were both read as decimal marks. Refuse, unless that was surely right."""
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
