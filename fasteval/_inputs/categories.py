"""Labels and segments as codes, and groups as integer keys, from any container.

Text is hashed where it lies, so no Python object is made for a row or for a group. Texts with the
same 64-bit hash count as one. Among 10,000 classes that happens once in 400 billion columns.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import product
from string import ascii_uppercase
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, spread, stretches
from fasteval._inputs.coded import (
    FEW_ROWS,
    Coded,
    concatenated,
    distinct,
    factorize,
    looked_up,
    objects,
)
from fasteval._inputs.containers import arrow_column, held_array, is_missing, is_nested, is_number
from fasteval._inputs.errors import InputError
from fasteval._kernels.keys import hash_code_points, hash_spans, hash_views
from fasteval._kernels.threads import in_threads

ToArray = Callable[[Any], tuple[Array, Array | None]]  # gives the values and any mask of gaps
Limit = Callable[[int], None]  # refuses a number of distinct values

# How R, pandas, spreadsheets and databases write a missing value, in lower case.
MISSING_MARKS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
# How people do. Each of these may also be a real class.
UNKNOWN_MARKS = frozenset(
    {
        *("?", "??", "-", "--", ".", "n.a.", "unk", "<unk>", "[unk]", "unknown", "not known"),
        *("missing", "(missing)", "unlabeled", "unlabelled", "no label", "pending", "tbd", "todo"),
        *("unsure", "undetermined", "indeterminate", "unspecified", "undefined", "not available"),
        *("not assessed", "not done", "not recorded", "not tested"),
    }
)

_ROWS_SAMPLED = 2048
_LEAST_SHARE = 0.01  # A smaller group hardly moves an interval, and may be a user called "null".
_LEAST_HASH = 2**32  # Smaller keys are integer ids.

_STRETCH = 1 << 18
_FAR_TOO_MANY = 100_000  # Fewer may yet come within a limit, once some rows are left out.
_NULL_KEY = 0


def to_coded(values: Any, to_array: ToArray, limit: Limit | None, n_threads: int = 1) -> Coded:
    """A column of categories. A missing value is None or NaN."""
    if isinstance(values, Coded):
        return values
    if (parts := _categories_of_pandas(values)) is not None:
        return parts
    if (cells := arrow_column(values)) is not None and not is_nested(cells):
        return code_arrow(cells, limit, n_threads)
    array, gaps = to_array(values)
    coded = _code_array(array, limit, n_threads)
    return coded if gaps is None else with_gaps(coded, gaps)


def with_gaps(column: Coded, gaps: Array) -> Coded:
    """The column with None in the rows that `gaps` marks."""
    codes = np.where(gaps, np.int32(len(column.values)), column.codes)
    return concatenated([Coded(codes, objects([*column.values.tolist(), None]))])


def group_keys(values: Any, to_array: ToArray, *, lasting: bool, n_threads: int = 1) -> Array:
    """An integer for each row's group, masked where it is missing.

    It depends only on the group's value, so it is the same in every partition and process, whatever
    the column's type there. `lasting` keys are also the same in every release.
    """
    cells, gaps = arrow_column(values), None
    if isinstance(values, Coded) or str(getattr(values, "dtype", "")) == "category":
        cells = None
    elif cells is None or is_nested(cells) or _arrow().is_numeric(cells.type):
        values, gaps = to_array(values)
        if values.dtype.kind in "iu":
            keys = values.astype(np.int64) if values.dtype == np.uint64 else values
            return keys if gaps is None else np.ma.array(keys, mask=gaps)
        cells = values if values.dtype.kind == "U" else _as_arrow_text(values)
    if (parts := _parts_to_hash(cells, lasting=lasting)) is not None:
        keys, nulls = _keys_of_text(parts, lasting=lasting, n_threads=n_threads)
    else:
        keys, nulls = _keys_of_values(values, to_array, lasting=lasting)
    masks = [mask for mask in (gaps, nulls) if mask is not None]
    return np.ma.array(keys, mask=np.logical_or.reduce(masks)) if masks else keys


def text_keys(texts: Sequence[str], *, lasting: bool) -> Array:
    return hashed(_arrow().from_texts(texts), lasting=lasting)


def hashed(text: Any, *, lasting: bool = False, out: Array | None = None) -> Array:
    """The key of each text in an Arrow array or a NumPy array of fixed width."""
    keys = np.empty(len(text), np.int64) if out is None else out
    if isinstance(text, np.ndarray):
        return hash_bytes(*_spans_of_fixed_width(text), lasting=lasting, out=keys)
    arrow = _arrow()
    if _is_dictionary(text.type):
        table = hashed(text.dictionary, lasting=lasting)
        keys[:] = looked_up(table, arrow.as_array(text.indices)) if len(table) else _NULL_KEY
    elif arrow.is_view(text.type) and not lasting:
        views, buffers = arrow.views(text)
        hash_views(views, buffers, keys)
    else:
        hash_bytes(*arrow.spans(arrow.stored(text)), lasting=lasting, out=keys)
    if text.null_count:
        keys[arrow.is_null(text)] = _NULL_KEY
    return keys


def hash_bytes(starts: Array, stops: Array, data: Array, *, lasting: bool, out: Array) -> Array:
    (hash_code_points if lasting else hash_spans)(starts, stops, data, out)
    return out


def _is_dictionary(kind: Any) -> bool:
    return hasattr(kind, "index_type")


def _arrow() -> Any:
    """Importing pyarrow takes longer than evaluating a million rows, so it waits for a need."""
    from fasteval._inputs import arrow

    return arrow


def _categories_of_pandas(values: Any) -> Coded | None:
    """Categories, times with a zone, periods and nullable numbers, which pandas codes itself."""
    array = held_array(values)
    if not type(array).__module__.startswith("pandas") or hasattr(array, "_pa_array"):
        return None
    if isinstance(getattr(values, "dtype", None), np.dtype) or getattr(values, "ndim", 1) != 1:
        return None
    is_coded = hasattr(array, "categories")
    codes, found = (array.codes, array.categories) if is_coded else array.factorize()
    names = found.tolist()
    if getattr(found, "tz", None) is not None:
        names = list(map(_arrow().unambiguous, names))
    if len(codes) and codes.min() < 0:  # This is how pandas codes a missing value.
        return Coded(codes.astype(np.int32) + 1, objects([None, *names]))
    return Coded(codes.view(np.uint8) if codes.itemsize == 1 else codes, objects(names))


def code_arrow(column: Any, limit: Limit | None = None, n_threads: int = 1) -> Coded:
    arrow = _arrow()
    chunks = arrow.chunks_of(column)
    if arrow.is_text(column.type) and len(column) >= FEW_ROWS:
        return _code_text(_cut(chunks), limit, n_threads)
    return concatenated([_code_chunk(chunk, limit) for chunk in chunks])


def _code_chunk(cells: Any, limit: Limit | None) -> Coded:
    arrow, kind = _arrow(), cells.type
    if _is_dictionary(kind) and len(cells.dictionary):
        codes = arrow.as_array(cells.indices)
        # A dictionary may hold far more values than these rows do.
        used = factorize(codes) if len(cells.dictionary) > 256 else None
        names = cells.dictionary if used is None else arrow.taken(cells.dictionary, used.values)
        _check(limit, len(names))
        found = Coded(codes if used is None else used.codes, objects(arrow.python_values(names)))
    elif arrow.is_numeric(kind):
        found = factorize(arrow.as_array(cells))
    elif str(getattr(kind, "storage_type", kind)).startswith(("int", "date", "time", "duration")):
        codes, firsts = distinct(arrow.as_array(arrow.stored(cells)).astype(np.int64, copy=False))
        _check(limit, len(firsts))
        firsts = _present_rows(codes, firsts, arrow.is_null(cells)) if cells.null_count else firsts
        found = Coded(codes, objects(arrow.python_values(arrow.taken(cells, firsts))))
    else:
        return factorize(objects(arrow.python_values(cells)))
    return with_gaps(found, arrow.is_null(cells)) if cells.null_count else found


def _present_rows(codes: Array, firsts: Array, is_null: Array) -> Array:
    """A row for each code that is not null, if there is one, since nulls share the code of 0."""
    rows = firsts.copy()
    rows[codes[~is_null]] = np.flatnonzero(~is_null)
    return rows


def _code_array(array: Array, limit: Limit | None, n_threads: int) -> Coded:
    if len(array) < FEW_ROWS or array.dtype.kind not in "OUT":
        return factorize(array)
    if array.dtype == object:
        # Rows usually share a few objects, whose addresses then serve as keys.
        addresses = np.frombuffer(np.ascontiguousarray(array), np.intp).astype(np.int64, copy=False)
        if len(np.unique(addresses[:FEW_ROWS])) < FEW_ROWS // 2:
            codes, firsts = distinct(addresses)
            found = _code_array(array[firsts], limit, n_threads)
            return Coded(codes, found.values).recoded(found.codes, found.values)
    if array.dtype.kind == "U":
        return _code_text(_cut([array]), limit, n_threads)
    cells = _as_arrow_text(array)
    return factorize(array) if cells is None else code_arrow(cells, limit, n_threads)


def _as_arrow_text(array: Array) -> Any:
    """Python's strings as Arrow's, or None if the array holds anything else."""
    first = next((value for value in array if not is_missing(value)), None)
    if array.dtype.kind not in "OT" or not isinstance(first, str):
        return None
    pa = _arrow().pa
    try:
        return pa.array(array.astype(object, copy=False), pa.large_string(), from_pandas=True)
    except (pa.ArrowException, UnicodeError):
        return None


def _cut(chunks: Iterable[Any]) -> list[Any]:
    return [chunk[rows] for chunk in chunks for rows in stretches(len(chunk), _STRETCH)]


def _code_text(parts: Sequence[Any], limit: Limit | None, n_threads: int) -> Coded:
    def code(part: Any) -> tuple[Array, Array, Array]:
        codes, firsts = distinct(keys := hashed(part))
        _check(limit, len(firsts))
        return codes, firsts, keys[firsts]

    found = list(in_threads(code, parts, min(n_threads, len(parts))))
    merged, leaders = distinct(np.concatenate([keys for _, _, keys in found]))
    _check(limit, len(leaders))
    codes, names = np.empty(sum(map(len, parts)), merged.dtype), []
    start = first = 0
    for part, (own, firsts, _) in zip(parts, found, strict=True):
        stop = first + len(firsts)
        new = firsts[leaders[slice(*leaders.searchsorted([first, stop]))] - first].tolist()
        names += [part.item(i) if isinstance(part, np.ndarray) else part[i].as_py() for i in new]
        codes[start : start + len(own)] = looked_up(merged[first:stop], own)
        start, first = start + len(own), stop
    return Coded(codes, objects(names))


def _check(limit: Limit | None, count: int) -> None:
    if limit and count > _FAR_TOO_MANY:
        limit(count)


def _spans_of_fixed_width(text: Array) -> tuple[Array, Array, Array]:
    letters = np.ascontiguousarray(text, text.dtype.newbyteorder("=")).view(np.uint32)
    if letters.max(initial=0) >= 128:
        return _arrow().spans(_arrow().from_texts(text.tolist()))
    starts = np.arange(len(text)) * (text.itemsize // 4)
    return starts, starts + np.strings.str_len(text), letters.astype(np.uint8)


def _parts_to_hash(cells: Any, *, lasting: bool) -> list[Any] | None:
    """A column of text in parts, or None for any other. Lasting keys of bytes come from `str`."""
    if cells is None or isinstance(cells, np.ndarray):
        return None if cells is None else _cut([cells])
    arrow, kind = _arrow(), cells.type
    inner = kind.value_type if _is_dictionary(kind) else getattr(kind, "storage_type", kind)
    if not arrow.is_text(inner) or (lasting and "binary" in str(inner)):
        return None
    return arrow.chunks_of(cells) if _is_dictionary(kind) else _cut(arrow.chunks_of(cells))


def _keys_of_text(
    parts: Sequence[Any], *, lasting: bool, n_threads: int
) -> tuple[Array, Array | None]:
    stops = np.cumsum([0, *map(len, parts)])
    keys = np.empty(stops[-1], np.int64)

    def fill(index: int) -> None:
        hashed(parts[index], lasting=lasting, out=keys[stops[index] : stops[index + 1]])

    list(in_threads(fill, range(len(parts)), min(n_threads, len(parts))))
    has_nulls = any(getattr(part, "null_count", 0) for part in parts)
    return keys, keys == _NULL_KEY if has_nulls else None


def _keys_of_values(values: Any, to_array: ToArray, *, lasting: bool) -> tuple[Array, Array | None]:
    """The keys of categories, times, floats and Python's objects, from their distinct values."""
    array = held_array(values)
    if hasattr(array, "categories") and array.categories.inferred_type in ("string", "integer"):
        table = group_keys(array.categories, to_array, lasting=lasting).astype(np.int64)
        gaps = array.codes < 0
        keys = looked_up(np.append(table, _NULL_KEY), np.maximum(array.codes, 0))
        return keys, gaps if gaps.any() else None
    if (cells := arrow_column(values)) is not None and _arrow().pa.types.is_temporal(cells.type):
        values = np.asarray(values)
    coded = to_coded(values, to_array, None)
    found, gaps = coded.values, coded.is_missing()
    if found.dtype.kind == "f":
        is_whole = (abs(found) < np.float64(2**63)) & (found == np.rint(found))
        found = np.where(gaps, 0, found).astype(np.int64) if (is_whole | gaps).all() else found
    if found.dtype.kind in "biumM":
        table = found.astype(np.int64)
    else:
        items = found.tolist()
        table = text_keys(list(map(str, items)), lasting=lasting)
        numbers = [place for place, item in enumerate(items) if is_number(item) and not gaps[place]]
        if numbers and any(isinstance(item, str) for item in items):
            raise TypeError(f"it mixes types, with numbers such as {items[numbers[0]]!r} and text")
        for place in numbers:
            if -(2**63) <= items[place] < 2**64 and int(items[place]) == items[place]:
                table[place] = (int(items[place]) + 2**63) % 2**64 - 2**63
    return looked_up(table, coded.codes), gaps[coded.codes] if gaps.any() else None


def require_named_groups(keys: Array, *, lasting: bool) -> None:
    """Refuse a group such as "unknown", whose rows would be resampled as if they were one unit."""
    sample = keys[spread(len(keys), _ROWS_SAMPLED)]
    if not (abs(sample) >= _LEAST_HASH).any():
        return
    texts, marks = spellings(MISSING_MARKS | UNKNOWN_MARKS | {"", "none"}, lasting=lasting)
    found, counts = np.unique(sample[np.isin(sample, marks)], return_counts=True)
    for key in found[counts >= max(2, _LEAST_SHARE * len(sample))]:
        text = str(texts[marks == key][0])
        if text == "NA":  # Beside other codes of places, it is Namibia or North America.
            codes = np.array(list(map("".join, product(ascii_uppercase, repeat=2))))
            regions = np.array(
                ["AMER", "ANZ", "APAC", "APJ", "EMEA", "LATAM", "MEA", "MENA", "ROW"]
            )
            if np.isin(sample, hashed(np.append(codes, regions), lasting=lasting)).all():
                continue
        raise InputError(
            f"`groups` holds {text!r}, which looks like a mark for a missing group. Give each such "
            'row an id of its own, or empty those cells and give `nan_policy="omit"`. If it is one '
            "real group, rename it."
        )


@cache
def spellings(words: frozenset[str], *, lasting: bool) -> tuple[Array, Array]:
    """The words in their usual letter cases, and the group key of each."""
    cases = (str, str.upper, str.title, str.capitalize, lambda word: word.replace("nan", "NaN"))
    texts = np.array(sorted({case(word) for word in words for case in cases}))
    return texts, hashed(texts, lasting=lasting)
