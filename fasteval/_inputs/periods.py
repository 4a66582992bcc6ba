"""Times as the hour, day, week, month or year that they fall in, by the clock of their own zone.

An hour is named by its start, and any longer period by its first date. Text counts as times if it
is written as ISO 8601 has it.
"""

import datetime as dt
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from fasteval._inputs.categories import MISSING_MARKS, Limit, ToArray, code_arrow, to_coded
from fasteval._inputs.coded import MISSING_SEGMENT, Coded, concatenated, factorize, objects
from fasteval._inputs.containers import arrow_column, is_missing, only_column
from fasteval._inputs.errors import InputError
from fasteval._inputs.options import choice

_DATE = r"\d{4}-\d\d-\d\d"
_BLANKS = MISSING_MARKS | {"", "nat", MISSING_SEGMENT}
_FIRST_CELLS = 1024


def checked_period(period: Any) -> str | None:
    periods = ("hour", "day", "week", "month", "year")
    return None if period is None else choice(period, "period", periods)


def as_time(value: Any) -> dt.date | None:
    """The value as Python's date or datetime, or None if it is no time."""
    if isinstance(value, str):
        with suppress(ValueError):
            is_dated = re.match(_DATE, text := value.strip())
            return dt.datetime.fromisoformat(text) if is_dated else None
        return None
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    value = getattr(value, "start_time", value)  # pandas' periods
    if not isinstance(value, dt.date) or is_missing(value):
        return None
    return value.to_pydatetime(warn=False) if hasattr(value, "to_pydatetime") else value


def start_of(time: dt.date, period: str) -> dt.date:
    if period == "hour":
        if isinstance(time, dt.datetime):
            return time.replace(minute=0, second=0, microsecond=0)
        return dt.datetime.combine(time, dt.time())
    day = time.date() if isinstance(time, dt.datetime) else time
    if period == "week":
        return day - dt.timedelta(day.weekday())
    return (
        day if period == "day" else day.replace(day.year, 1 if period == "year" else day.month, 1)
    )


def are_times(values: Iterable[Any]) -> bool:
    """Judging by the first value that is not missing. Without any, they may be."""
    return all(as_time(own) for own in _first_present(values))


def require_times(columns: Iterable[Coded], argument: str) -> None:
    if not any(are_times(column.values) for column in columns):
        raise InputError(
            f"`period` is for times, and no column of `{argument}` holds any. Give dates, "
            "timestamps, or text such as 2024-03-31 or 2024-03-31T14:05:00Z."
        )


def in_periods(
    values: Any, name: str, period: str, to_array: ToArray, limit: Limit | None
) -> Coded:
    """A column of times as their periods. Any other column is coded as it is."""
    column = _roughly(only_column(values), period, to_array, limit).trimmed()
    if not are_times(column.values):
        return column
    starts: list[dt.date | None] = []
    for value in column.values:
        if (time := as_time(value)) is None and not _is_blank(value):
            raise InputError(
                f"`{name}` holds times, and also {value!r:.60}, which is none. Write every time "
                "as in 2024-03-31 or 2024-03-31T14:05:00Z."
            )
        starts.append(time and start_of(time, period))
    return concatenated([Coded(column.codes, objects(starts))])


def _is_blank(value: Any) -> bool:
    return is_missing(value) or (isinstance(value, str) and value.strip().lower() in _BLANKS)


def _first_present(values: Iterable[Any]) -> list[Any]:
    return next(([own] for own in values if not _is_blank(own)), [])


def _roughly(values: Any, period: str, to_array: ToArray, limit: Limit | None) -> Coded:
    """Code a column. Times are first cut to the hour or the day, which leaves few for Python."""
    kind, unit = getattr(values, "dtype", None), "h" if period == "hour" else "D"
    if isinstance(kind, np.dtype) and kind.kind == "M":
        times, gaps = to_array(values)
        times = times.astype(f"M8[{unit}]")
        return factorize(times if gaps is None else np.where(gaps, np.datetime64("NaT"), times))
    if getattr(kind, "tz", None) is not None:  # pandas holds these in a type of its own.
        import pyarrow as pa

        values = pa.array(values)
    if (cells := arrow_column(values)) is None:
        is_plain = isinstance(values, list | tuple) or kind == np.dtype(object)
        if is_plain and any(getattr(own, "tzinfo", None) for own in _first_present(values)):
            return factorize(objects([_in_own_zone(own, period) for own in values]))
        return to_coded(values, to_array, None)
    from fasteval._inputs import arrow

    chunks = [_cut(own, period) for own in arrow.chunks_of(cells)]
    if all(own is None for own in chunks):
        return to_coded(values, to_array, limit)
    pairs = zip(chunks, arrow.chunks_of(cells), strict=True)
    return concatenated([code_arrow(whole if own is None else own) for own, whole in pairs])


def _in_own_zone(value: Any, period: str) -> Any:
    """Cut before coding, since times that compare equal may differ in their hour or their day."""
    from fasteval._inputs.arrow import unambiguous

    return unambiguous(start_of(time, period)) if (time := as_time(value)) else value


def _cut(cells: Any, period: str) -> Any:
    """Arrow's times without their minutes or hours, or None for other cells."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from fasteval._inputs import arrow

    if pa.types.is_dictionary(cells.type) and len(cells.dictionary) > _FIRST_CELLS:
        cells = arrow.decoded(cells)
    if pa.types.is_timestamp(cells.type):
        local = pc.local_timestamp(cells)
        if period != "hour":
            return pc.floor_temporal(local, unit="day")
        # Going back from the instant itself keeps apart the two hours that clocks show twice.
        return pc.subtract(cells, pc.subtract(local, pc.floor_temporal(local, unit="hour")))
    if "string" not in str(cells.type) or not arrow.is_text(cells.type):
        return None
    cells = arrow.without_views(cells)
    first = _first_present(cells.drop_null()[:_FIRST_CELLS].to_pylist())
    if not are_times(first):
        return None
    if period == "hour":
        return pc.replace_substring_regex(cells, rf"({_DATE}.\d\d):[\d:.,]+", r"\1:00")
    return pc.replace_substring_regex(cells, rf"({_DATE})[T ]\d\d.*", r"\1")
