"""Copies of rows, as after oversampling, told from rows that are equal by chance.

Where features are coarse enough for rows to be equal by chance, others are nearly equal, or equal
but of another class. Copies are rows that repeat without such company.
"""

from collections.abc import Iterator
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError
from fasteval._validation.data import Data
from fasteval._validation.splits import Splits

_MOST_COLUMNS = 256  # So many tell the rows of a wider table apart.
_FIRST_COLUMNS = 3  # Most tables show in so few that they have no copies.
_SPARSE_BLOCKS = 32
_LONG_TEXT = 20  # characters
_FEWEST_COPIES = 20
_LEAST_EXCESS = 3  # times the repeats that independent columns would give
_MOST_ROWS_PER_VALUE = 20  # With more, the distinct rows are categories.
_MOST_SEEN, _MOST_TEXTS_SEEN = 0.1, 0.5  # Short texts do recur.
# How many copies a repeated row counts for at most, and how many are explained by a row that is
# nearly equal to another, or equal but of another class.
_MOST_PER_ROW, _PER_NEAR_COPY, _PER_CONFLICT = 3, 2, 4


def refuse_copies(data: Data, splits: Splits) -> None:
    """`groups` say which rows belong together, and so settle it."""
    if data.groups is not None:
        return
    hashes = np.zeros(len(data), np.uint64)
    for place, column in enumerate(_columns(data.X)):
        hashes ^= column.view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        if place == _FIRST_COLUMNS and _n_distinct(hashes) > len(data) - _FEWEST_COPIES:
            return
    n_distinct = _n_distinct(hashes)
    if not len(data) / _MOST_ROWS_PER_VALUE <= n_distinct <= len(data) - _FEWEST_COPIES:
        return
    _, firsts, owners = np.unique(hashes, return_index=True, return_inverse=True)
    are_texts = _are_long_texts(data.X, firsts[np.bincount(owners) > 1])
    columns = [np.unique(own[firsts], return_inverse=True)[1] for own in _columns(data.X)]
    columns = sorted(filter(np.any, columns), key=lambda codes: -codes.max())
    if len(columns) < 2 - are_texts or not _are_copies(columns, owners, data.truth):
        return
    if _LEAST_EXCESS * _chance_of_equal(columns) * len(data) ** 2 / 2 > len(data) - n_distinct:
        return
    n_seen, n_tested = np.zeros((2, len(data.classes)))
    for train, test in splits:
        is_seen = np.bincount(owners[train], minlength=len(firsts))[owners[test]] > 0
        n_seen += np.bincount(data.truth[test], is_seen, len(n_seen))
        n_tested += np.bincount(data.truth[test], minlength=len(n_seen))
    shares = n_seen / np.maximum(n_tested, _FEWEST_COPIES)
    if shares.max() >= (_MOST_TEXTS_SEEN if are_texts else _MOST_SEEN):
        first, second = np.flatnonzero(owners == np.bincount(owners).argmax())[:2]
        raise InputError(
            f"{len(data) - n_distinct:,} of {len(data):,} rows are copies of others, such as those "
            f"at positions {first:,} and {second:,}. In class "
            f"{data.classes.labels[shares.argmax()]!r}, {shares.max():.0%} of the test rows would "
            "have been trained on, which flatters every model. Remove the copies, and oversample "
            "only inside the model. Or give `groups`: one for each row and its copies or, if equal "
            "rows are separate cases, one for each row."
        )


def _n_distinct(hashes: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))


def _are_long_texts(X: Any, rows: Array) -> bool:
    """Whether each row is one text, and these are too long to recur by chance."""
    if hasattr(X, "tocsr") or getattr(X, "shape", (0,))[1:] not in ((), (1,)):
        return False
    texts = [own for cells in _cells(X) for own in cells[rows].tolist() if isinstance(own, str)]
    return len(texts) == len(rows) and bool(np.median(list(map(len, texts))) >= _LONG_TEXT)


def _cells(X: Any) -> Iterator[Array]:
    """The columns of a dense table. Those of a wide one are spread evenly."""
    if not hasattr(X, "columns"):
        try:
            # Texts of one width would each take the room of the longest.
            is_typed = hasattr(X, "dtype") or hasattr(next(iter(X)), "ndim")
            X = np.asarray(X, None if is_typed else object).reshape(len(X), -1)
        except (TypeError, ValueError, RuntimeError):  # Only the estimator can read these rows.
            return
    for place in range(0, X.shape[1], 1 + X.shape[1] // _MOST_COLUMNS):
        is_arrow = hasattr(X, "column_names")
        cells = np.asarray(X[place] if is_arrow else getattr(X, "iloc", X)[:, place])
        yield from _cells(cells) if cells.ndim > 1 else [cells]


def _columns(X: Any) -> Iterator[Array]:
    """Columns of doubles that are equal where the cells are."""
    if hasattr(X, "tocsr"):
        # Each block of neighbouring columns becomes one, as a sum with random weights.
        weights = np.random.default_rng(0).random(X.shape[1])
        for block in np.array_split(np.arange(X.shape[1]), min(X.shape[1], _SPARSE_BLOCKS)):
            yield np.asarray(X[:, block[0] : block[-1] + 1] @ weights[block], float)
        return
    for cells in _cells(X):
        if cells.dtype.kind in "biufmM":
            yield cells.astype(float)
            continue
        places: dict[Any, int] = {}
        keys = (own if isinstance(own, str) else _key(own) for own in cells.tolist())
        codes = [places.setdefault(key, len(places)) for key in keys]
        # In order of appearance, neighbours would share a class wherever the rows are sorted by it.
        yield np.random.default_rng(0).random(len(places))[codes]


def _key(cell: Any) -> Any:
    """An object's text may be shortened, so only plain values go by theirs."""
    is_plain = np.isscalar(cell) or isinstance(cell, dict | list | tuple | date | time | timedelta)
    is_plain = is_plain or type(cell).__name__ in ("Period", "Interval")
    return repr(cell) if is_plain else id(cell)


def _are_copies(columns: list[Array], owners: Array, truth: Array) -> bool:
    """`columns` code the distinct rows, finest first, and `owners` holds each row's distinct row.

    Rows that agree in the finer columns form a cell. A cell of copies is one distinct row of one
    class, although the next cell differs both in class and in the other columns.
    """
    n_fine = max(1, 3 * len(columns) // 4)
    order = np.lexsort(columns[::-1])
    steps = [np.diff(codes[order], append=-1) != 0 for codes in columns]
    is_last, is_unlike = np.any(steps[:n_fine], axis=0), np.any(steps[n_fine:] or steps, axis=0)
    is_alone = is_last & np.roll(is_last, 1)
    sizes, classes = np.bincount(owners), np.empty(len(order), truth.dtype)
    classes[owners] = truth
    is_mixed = np.bincount(owners, classes[owners] != truth) > 0
    tells = is_alone & is_unlike & ~is_mixed[order] & (np.diff(classes[order], append=-1) != 0)
    n_copies = np.minimum(sizes[order][tells] - 1, _MOST_PER_ROW).sum()
    explained = _PER_NEAR_COPY * np.count_nonzero(~is_last) + _PER_CONFLICT * is_mixed.sum()
    return bool(n_copies >= _FEWEST_COPIES + explained)


def _chance_of_equal(columns: list[Array]) -> float:
    """The chance of two equal rows, if columns are independent or follow from coarser ones."""
    n, chance = len(columns[0]), 1.0
    cells = np.zeros(n, np.int64)
    for codes in reversed(columns):
        finer = np.unique(cells * n + codes, return_inverse=True)[1]
        if finer.max() > cells.max():
            counts = np.bincount(codes)
            cells, chance = finer, chance * int(counts @ (counts - 1)) / (n * (n - 1))
    return chance
