"""Columns of ids, which may be too many to list, and ids that show rows to be repeats."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasteval._inputs import arrow
from fasteval._inputs.arrays import Array
from fasteval._inputs.categories import MISSING_MARKS, hash_bytes, spellings
from fasteval._inputs.coding import folded
from fasteval._inputs.errors import InputError, listing
from fasteval._kernels.keys import EMPTY, NUMBER, TEXT, read_identifiers
from fasteval._tables.cells import coded, plain, written_out
from fasteval._tables.column import Column
from fasteval._tables.source import CellSource, Chunk

_ID = re.compile(r"(.*[_ ])?(id|idx|index)|question|item", re.IGNORECASE)
_VARIANTS = ("filter", "model")
_MOST = 0.9  # of the items, since a log may lack a few lines
_MOST_REPEATS, _LEAST_ITEMS, _MOST_ROWS_CHECKED = 50, 10, 2_000_000


class Identifiers(NamedTuple):
    """A key for each cell. `marks` has the cells such as NA, unless any other cell holds text."""

    keys: Array
    empty: Array | None = None
    marks: Array | None = None
    has_text: bool = False


class GroupColumn(Column[Identifiers]):
    """The ids of groups. Among integers, NA is missing."""

    def __init__(self, name: str, *, lasting: bool = False) -> None:
        super().__init__(name)
        self._lasting, self._has_text = lasting, False

    def prepare(self, chunk: Chunk) -> Chunk:
        is_text = arrow.is_text(arrow.stored(chunk.cells).type)
        return replace(chunk, cells=arrow.stored(chunk.cells) if is_text else plain(chunk.cells))

    def parse(self, chunk: Chunk) -> Identifiers:
        return identifiers(chunk.cells, lasting=self._lasting)

    def inspect(self, chunk: Chunk, parsed: Identifiers) -> None:
        self._has_text |= parsed.has_text

    def convert(self, parsed: Identifiers) -> Array:
        masks = [
            own
            for own in (parsed.empty, None if self._has_text else parsed.marks)
            if own is not None
        ]
        return np.ma.array(parsed.keys, mask=np.logical_or.reduce(masks)) if masks else parsed.keys


def identifiers(cells: arrow.Cells, *, lasting: bool = False) -> Identifiers:
    """An integer is its own key, and any other id is hashed. 7.0 is 7, but 007 is not."""
    if arrow.is_numeric(cells.type):
        values = arrow.as_array(cells)
        empty = arrow.is_null(cells)
        if values.dtype.kind == "f":
            empty = empty | np.isnan(values)
            values = np.where(empty, 0, values)
        if values.dtype.kind != "f" or _are_whole(values):
            # All files must give one type. Ids beyond 2^63 wrap round but stay distinct.
            return Identifiers(values.astype(np.int64, copy=False), _if_any(empty))
        cells = arrow.scattered(arrow.selected(cells, ~empty).cast(pa.string()), ~empty)
    return _of_text(written_out(cells) if arrow.is_list(cells.type) else cells, lasting)


def _of_text(text: arrow.Cells, lasting: bool) -> Identifiers:
    text = arrow.without_views(text)
    is_string = "string" in str(text.type)
    if is_string and arrow.spans(text)[2].max(initial=0) >= 128:
        text = pc.utf8_normalize(pc.utf8_trim_whitespace(text), "NFC")
    starts, stops, data = arrow.spans(text)
    keys, kinds = np.empty(len(text), np.int64), np.full(len(text), TEXT, np.uint8)
    if is_string:
        starts, stops = starts.copy(), stops.copy()
        read_identifiers(data, starts, stops, keys, kinds)
    kinds[arrow.is_null(text)] = EMPTY
    if (is_text := kinds == TEXT).any():
        hashes = hash_bytes(starts, stops, data, lasting=lasting, out=np.empty_like(keys))
        keys = hashes if is_text.all() else np.where(kinds == NUMBER, keys, hashes)
    marks = spellings(MISSING_MARKS, lasting=lasting)[1] if is_text.any() else keys[:0]
    others = keys[is_text.argmax() :][:1] if is_text.any() else keys[:0]
    has_text = not (np.isin(others, marks).all() and np.isin(keys[is_text], marks).all())
    empty = _if_any(kinds == EMPTY)
    return Identifiers(keys, empty, None if has_text else _if_any(is_text), has_text)


def _are_whole(values: Array) -> bool:
    return bool(((values == np.floor(values)) & (abs(values) < np.float64(2**63))).all())


def _if_any(mask: Array) -> Array | None:
    return mask if mask.any() else None


def refuse_repeated_items(source: CellSource, by: Sequence[str], *, has_truth: bool) -> None:
    """Refuse a file that has each item once for each value of some column, such as a filter.

    Its rows would be averaged over those values, and counted as independent. Beside a truth such a
    design may be meant, as for each patient's two eyes, so there only telling names count.
    """
    names = [name for name in source.names if source.names.count(name) == 1]
    factors = [name for name in names if not has_truth or folded(name) in _VARIANTS]
    if not factors:
        return
    by = list(filter(source.has, by))
    for name in [name for name in names if _ID.fullmatch(name) and name not in by][:2]:
        keys = next(iter(_keys(source, [name])), np.empty(0))
        _, ids, counts = np.unique(keys, return_inverse=True, return_counts=True)
        if np.count_nonzero(counts > 1) < _LEAST_ITEMS:
            continue
        tried = [own for own in factors if folded(own) in _VARIANTS]
        if counts.min() == counts.max() <= _MOST_REPEATS:
            tried += [own for own in factors if own not in tried]
        for factor, own in zip(tried, _keys(source, tried) if tried else (), strict=True):
            levels, codes = np.unique(own, return_inverse=True)
            if not 1 < len(levels) <= _MOST_REPEATS:
                continue
            # Ids may start again in each task, so an item can have a value several times.
            cells, sizes = np.unique(ids * len(levels) + codes, return_counts=True)
            owners = cells // len(levels)
            is_crossed = np.bincount(owners, sizes * len(levels) == counts[owners]) == len(levels)
            if folded(factor) == "filter" and not has_truth:  # Tasks differ in their filters.
                is_repeated = np.count_nonzero(np.bincount(owners) > 1) >= _LEAST_ITEMS
            else:
                is_repeated = is_crossed.mean() >= (_MOST if folded(factor) in _VARIANTS else 1)
            if not is_repeated or any(
                _fixes(own, codes) for own in (_keys(source, by) if by else ())
            ):
                continue
            texts = (coded(part[0].cells).values.tolist() for part in source.scan([factor]))
            values = list(dict.fromkeys(text for own in texts for text in own))
            how_many = f"{'up to ' * bool(np.ptp(counts))}{counts.max():,}"
            raise InputError(
                f"In {source.name}, each {name!r} has {how_many} rows, one for each {factor!r}: "
                f"{listing(values)}. Choose one with --where, set them side by side with `by`, or "
                f"average over them with {name!r} as `groups`."
            )


def _fixes(segments: Array, codes: Array) -> bool:
    """Whether each segment holds only one of the codes."""
    _, firsts, owners = np.unique(segments, return_index=True, return_inverse=True)
    return bool((codes[firsts][owners] == codes).all())


def _keys(source: CellSource, names: Sequence[str]) -> Iterable[Array]:
    """Each column's keys, or nothing if the source is empty or too long to check."""
    columns, parts = list(map(GroupColumn, names)), []
    for chunks in source.scan(names) if source.known_length() <= _MOST_ROWS_CHECKED else ():
        parsed = (own.parse(own.prepare(chunk)) for own, chunk in zip(columns, chunks, strict=True))
        parts.append([own.keys if own.empty is None else own.keys * ~own.empty for own in parsed])
        if sum(len(part[0]) for part in parts) > _MOST_ROWS_CHECKED:
            return ()
    return map(np.concatenate, zip(*parts, strict=True))
