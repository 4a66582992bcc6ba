"""The splits that all models share: checked once, and kept compactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, read_only
from fasteval._inputs.errors import Caveats, InputError, listing, plural
from fasteval._inputs.limits import require_memory
from fasteval._stored.state import Field, Stored
from fasteval._validation.data import Data
from fasteval._validation.protocols import Protocol

MOST_SPLITS = 1_000_000
_FEWER = "Ask for fewer splits."


@dataclass(frozen=True, repr=False, eq=False)
class Splits(Stored, Sequence[tuple[Array, Array]]):
    """A sequence of (train, test) pairs of row positions, which can be given as `cv`.

    Attributes
    ----------
    test_train_ratio : float
        Test rows over distinct training rows, which the corrected t test needs.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[i] for i in range(40)], [0, 1] * 20
    >>> splits = fe.validate(DummyClassifier(), X, y, cv=4, metrics="accuracy", rng=0).splits
    >>> train, test = splits[0]
    >>> len(splits), len(train), len(test)
    (4, 30, 10)
    """

    # Split i tests `_held_out[_bounds[i]:_bounds[i + 1]]`. Its training rows are None where they
    # are all the others, in order, which keeps leave-one-out from taking memory for n^2 positions.
    _n_rows: int
    _held_out: Array
    _bounds: Array
    _trains: tuple[Array | None, ...]
    test_train_ratio: float

    _STORED = (
        Field("_held_out", "test_rows"),
        Field("_bounds", "split_bounds"),
        Field("_trains", "train_rows"),
    )

    def __len__(self) -> int:
        return len(self._trains)

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[each] for each in place]
        test = self._held_out[self._bounds[place] : self._bounds[place + 1]].astype(np.intp)
        train = self._trains[place]
        if train is None:
            return np.flatnonzero(~_mask(test, self._n_rows)), test
        return train.astype(np.intp), test

    def __repr__(self) -> str:
        return f"<{plural(len(self), '(train, test) pair')} of {plural(self._n_rows, 'row')}>"

    @property
    def held_out(self) -> Array:
        """Every split's test rows, one split after another."""
        return read_only(self._held_out)

    @property
    def bounds(self) -> Array:
        """Where each split starts in `held_out`, and where the last one ends."""
        return read_only(self._bounds)


def gather_splits(
    protocol: Protocol, data: Data, bytes_per_prediction: int, caveats: Caveats
) -> Splits:
    """Draw every split before any fit, so that a bad one costs no time."""
    _require_few(protocol.n_splits or 0)
    compact = np.int32 if len(data) < 2**31 else np.int64
    totals = np.bincount(data.truth)
    tests: list[Array] = []
    trains: list[Array | None] = []
    untrained = np.zeros(len(totals), int)
    n_trained = n_bytes = 0
    for index, pair in enumerate(protocol.pairs):
        train, test = pair if protocol.is_trusted else _checked(pair, index, data)
        tests.append(test.astype(compact))
        if len(train) + len(test) == len(data) and (train[1:] > train[:-1]).all():
            trains.append(None)
            n_trained += len(train)
            untrained += np.bincount(data.truth.take(test), minlength=len(totals)) == totals
        else:
            trains.append(train.astype(compact))
            n_trained += int(np.count_nonzero(_mask(train, len(data))))
            untrained += np.bincount(data.truth.take(train), minlength=len(totals)) == 0
            n_bytes += 4 * len(train)
        n_bytes += bytes_per_prediction * len(test)
        _require_few(len(tests))
        expected = n_bytes * max(protocol.n_splits or 0, len(tests)) // len(tests)
        require_memory(expected, "The splits and their predictions", _FEWER)
    if not tests:
        raise InputError(
            "`cv` gave no splits. Give a (train, test) pair or more. A generator works only once."
        )
    if untrained.any():
        rare = [label for label, n in zip(data.classes.labels, untrained, strict=True) if n]
        caveats.add(
            f"Some classes ({listing(rare)}) have no training row in up to {untrained.max():,} of "
            f"{plural(len(tests), 'split')}, where no model can learn to predict them."
        )
    bounds = np.cumsum([0, *map(len, tests)])
    ratio = int(bounds[-1]) / n_trained
    return Splits(len(data), np.concatenate(tests), bounds, tuple(trains), ratio)


def _require_few(n_splits: int) -> None:
    if n_splits > MOST_SPLITS:
        raise InputError(f"`cv` gives more than the limit of {MOST_SPLITS:,} splits. {_FEWER}")


def _mask(rows: Array, length: int) -> Array:
    mask = np.zeros(length, bool)
    mask[rows] = True
    return mask


def _checked(pair: Any, index: int, data: Data) -> tuple[Array, Array]:
    subject = f"Split {index} of `cv`"
    try:
        first, second = pair
    except (TypeError, ValueError):
        raise InputError(
            f"{subject} is not a (train, test) pair. For one split, give `cv=[(train, test)]`."
        ) from None
    train = _positions(first, f"The training rows of split {index} of `cv`", data)
    test = _positions(second, f"The test rows of split {index} of `cv`", data)
    tested = _mask(test, len(data))
    if np.count_nonzero(tested) < len(test):
        row = np.bincount(test).argmax()
        raise InputError(f"{subject} tests row {row} more than once. List each test row once.")
    if (shared := tested.take(train)).any():
        raise InputError(
            f"{subject} both trains and tests on {plural(len(np.unique(train[shared])), 'row')}, "
            f"such as row {train[shared][0]}, which flatters every model. Keep the two apart."
        )
    if data.groups is not None:
        codes, names = data.groups.codes, data.groups.values
        if (shared := _mask(codes[train], len(names)) & _mask(codes[test], len(names))).any():
            raise InputError(
                f"{subject} has groups on both sides: {listing(names[shared].tolist())}. Use a "
                '`cv` that keeps `groups` whole, such as "kfold" or GroupKFold.'
            )
    return train, test


def _positions(given: Any, subject: str, data: Data) -> Array:
    try:
        rows = np.asarray(given)
    except ValueError:
        rows = np.empty(())
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "biu"):
        raise InputError(
            f"{subject} must be a list of integer positions or a boolean mask, not {given!r:.60}. "
            "For one split, give `cv=[(train, test)]`."
        )
    if rows.dtype == bool:
        if len(rows) != len(data):
            raise InputError(
                f"{subject} are a mask of length {len(rows):,}, but there are "
                f"{plural(len(data), 'row')}. Give one value for each row."
            )
        rows = np.flatnonzero(rows)
    elif hasattr(given, "get_indexer") and _has_own_index(data):
        raise InputError(
            f"{subject} are a pandas index, but rows are taken by position and the index of `X` "
            "is not 0, 1, 2 and so on. Convert them with X.index.get_indexer(rows)."
        )
    if not rows.size:
        raise InputError(f"{subject} are empty. Give each side at least one row.")
    if rows.min() < 0 or rows.max() >= len(data):
        raise InputError(
            f"{subject} include {rows.min() if rows.min() < 0 else rows.max()}. Give positions "
            f"from 0 to {len(data) - 1:,}, not the labels of an index."
        )
    return rows.astype(np.intp, copy=False)


def _has_own_index(data: Data) -> bool:
    return hasattr(data.X, "iloc") and not np.array_equal(data.X.index, np.arange(len(data)))
