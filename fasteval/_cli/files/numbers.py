"""Columns of scores, weights and frequencies."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from fasteval._cli.files.column import MISSING_MARKS, Column, Stretch, Tally
from fasteval._cli.files.delimited import Delimited
from fasteval._cli.files.source import Source
from fasteval._cli.files.vector import Numbers
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError

# A "model" is a column of scores that the user did not name: any other one of a wide table.
_Kind: TypeAlias = Literal["score", "model", "weight", "frequency"]

_EXACT_IN_A_FLOAT = 2**53
_MISSING = MISSING_MARKS | {"", "none"}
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
        self.marks: defaultdict[int, Tally] = defaultdict(Tally)
        self._faults = {problem: Tally() for problem in _REMEDIES}
        self._types: set[np.dtype[Any]] = set()
        self._rounded = Tally()
        self._whole, self._low, self._high = True, 0, 0
        self._dtype: np.dtype[Any] = np.dtype(float)

    def derive(self, text: str, source: Source) -> dict[str, str]:
        if not isinstance(source, Delimited):
            return {"value": f"TRY_CAST({text} AS DOUBLE)"}
        grouped = rf"regexp_full_match({text}, '\pZ*[-+]?[1-9]\d?\d?[.,]\d\d\d\pZ*')"
        pointed = f"if(contains({text}, ','), replace({text}, ',', '.'), {text})"
        trimmed = f"trim({pointed})"  # the cast allows spaces, but not no-break ones
        doubt_points = source.delimiter == ";" or self._kind == "frequency"
        return {
            "value": f"coalesce(TRY_CAST({pointed} AS DOUBLE), TRY_CAST({trimmed} AS DOUBLE))",
            "mark": f"""CAST(CASE
                WHEN contains({text}, '.')
                THEN if({doubt_points} AND {grouped}, {_DOUBTFUL_POINT}, {_POINT})
                WHEN contains({text}, ',') THEN if({grouped}, {_DOUBTFUL_COMMA}, {_COMMA})
                ELSE 0 END AS TINYINT)""",
        }

    def parse(self, stretch: Stretch) -> _Parsed:
        cells = stretch.cells
        numbers = cells if isinstance(cells, Numbers) else stretch.derived["value"]
        values = numbers.data.view(np.uint8) if numbers.data.dtype == bool else numbers.data
        missing = numbers.null | (values != values)
        if missing.any():
            values = np.where(missing, 0, values)
        if isinstance(cells, Numbers):
            return _Parsed(values, missing)
        odd = cells[numbers.null].coded()
        unreadable = numbers.null.copy()
        is_mark = np.array([text.lower() in _MISSING for text in odd.values], bool)
        unreadable[numbers.null] = ~is_mark[odd.codes]
        rows = np.flatnonzero(np.isfinite(values) & (abs(values) >= _EXACT_IN_A_FLOAT))
        texts = zip(rows.tolist(), cells[rows].tolist(), strict=True)
        integers = ((row, re.fullmatch(r"([-+]?\d+)([.,]0*)?", text)) for row, text in texts)
        long = {row: int(match[1]) for row, match in integers if match}
        return _Parsed(values, missing & ~unreadable, unreadable, long)

    def survey(self, stretch: Stretch, parsed: _Parsed) -> None:
        values = parsed.values
        self._types.add(values.dtype)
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
        if "mark" in stretch.derived:
            for mark in (_POINT, _DOUBTFUL_POINT, _COMMA, _DOUBTFUL_COMMA):
                self.marks[mark].add(stretch, stretch.derived["mark"].data == mark)
        self._survey_integers(stretch, parsed)

    def _survey_integers(self, stretch: Stretch, parsed: _Parsed) -> None:
        """Note the cells that a float would round, and the range that an integer type needs."""
        values = parsed.values
        rounded = np.zeros(len(values), bool)
        if values.dtype.kind != "f":
            rounded = (values > _EXACT_IN_A_FLOAT) | (values < -_EXACT_IN_A_FLOAT)
        elif parsed.long:
            rounded[list(parsed.long)] = [float(value) != value for value in parsed.long.values()]
            values = np.delete(values, list(parsed.long))
        self._rounded.add(stretch, rounded)
        if self._whole:
            extremes = [values.min(initial=0).item(), values.max(initial=0).item()]
            extremes += [self._low, self._high, *parsed.long.values()]
            self._low, self._high = min(extremes), max(extremes)

    def refuse_unreadable(self) -> None:
        remedy = _REMEDIES["not a number"]
        if self._kind == "model":
            remedy += " Without --model and --value, every other column is taken for a model."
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
        return []

    def convert(self, parsed: _Parsed) -> tuple[Array, Array]:
        if self._dtype.kind == "f" or not parsed.long:
            return parsed.values.astype(self._dtype, copy=False), parsed.missing
        rows, values = list(parsed.long), parsed.values.copy()
        values[rows] = 0
        values = values.astype(self._dtype)
        values[rows] = np.array(list(parsed.long.values()), self._dtype)
        return values, parsed.missing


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
