"""Scores as they were given, and the rounding noise in them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from fasteval._inputs.arrays import STRETCH, Array, stretches
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._kernels.signed_rank import rank_sorted

# This relative error allows for a short calculation, or for a file written with 15 digits.
_DOUBLE_NOISE = 64 * 2.0**-52
_SINGLE_STEP = 2.0**-24  # between float32 values just below 1
_COARSE_STEP = 2.0**-12  # multiples of it, such as 0.75, are exact in either type


@dataclass(frozen=True)
class Noisy:
    """Each true value lies within `noise` of its entry in `values` (doubles or integers)."""

    values: Array
    noise: Array

    def __getitem__(self, index: Any) -> "Noisy":
        return Noisy(self.values[index], self.noise[index])


@dataclass(frozen=True)
class Differences:
    """Signs and sizes, held apart so that differences of 64-bit integers stay exact."""

    negative: Array
    size: Noisy

    def signs(self) -> Array:
        """1 or -1, or 0 where a difference is no more than noise."""
        nonzero = self.size.values > self.size.noise
        return (1 - 2 * self.negative.astype(np.int8)) * nonzero


def with_noise(values: Array, *, subtracted: bool = False) -> Noisy:
    """Judge a column's noise by its type and size. `subtracted` says that it holds differences."""
    if values.dtype.kind != "f":
        return Noisy(values, np.zeros(len(values)))
    epsilon = float(np.finfo(values.dtype).eps)
    with np.errstate(over="ignore"):
        doubles = values.astype(float, copy=False)
    sizes = np.abs(doubles)
    largest = float(sizes.max())
    _require_finite(largest)
    if largest <= min(2 / epsilon, 2**53) and _all_multiples(doubles, 1):
        return Noisy(doubles, np.zeros(len(values)))
    single = largest <= 100 and _computed_in_float32(doubles)
    if single:
        epsilon = max(epsilon, 2 * _SINGLE_STEP)
    relative = max(epsilon, _DOUBLE_NOISE)
    # A small value is often what is left of larger ones (1 - 0.999), and keeps their noise.
    if subtracted:
        inherited = max(4 * epsilon, 16 * _DOUBLE_NOISE) * min(largest, 1)
    else:
        inherited = _DOUBLE_NOISE * min(_upper_median(sizes[sizes > 0]), 1)
    if single and largest > _COARSE_STEP and _all_multiples(doubles, _SINGLE_STEP):
        # Such values are what float32 leaves of a subtraction from 1, as in 1 - accuracy.
        inherited = max(inherited, _SINGLE_STEP)
    with np.errstate(under="ignore"):
        sizes *= relative
    return Noisy(doubles, np.maximum(sizes, inherited, out=sizes))


def subtract(x: Noisy, y: Noisy) -> Differences:
    """x - y, which never wraps around or overflows."""
    first, second = comparable(x.values, y.values)
    with np.errstate(over="ignore"):
        sizes = np.maximum(first, second)
        sizes -= np.minimum(first, second)
    _require_finite(float(sizes.max()))
    return Differences(first < second, Noisy(sizes, x.noise + y.noise))


def comparable(x: Array, y: Array) -> tuple[Array, Array]:
    """Two columns in one type, with nothing rounded. Integers are shifted to start at 0."""
    if x.dtype.kind == y.dtype.kind == "f":
        return x, y
    if not all(column.dtype.kind != "f" or _fit_integers(column) for column in (x, y)):
        return _as_doubles(x), _as_doubles(y)
    least = min(int(x.min()), int(y.min()))
    if max(int(x.max()), int(y.max())) - least >= 2**64:
        raise InputError("`x` and `y` span more than 64 bits. Rescale them first.")
    first, second = (
        (column.astype(np.int64) if column.dtype.kind == "f" else column).astype(np.uint64)
        - np.uint64(least % 2**64)
        for column in (x, y)
    )
    return first, second


def doubled_ranks(ascending: Noisy) -> Array:
    """Twice the mid-ranks along the last axis, on which the values are sorted."""
    rows = np.atleast_2d(ascending.values)
    doubled = np.empty(rows.shape, np.int64)
    rank_sorted(rows, np.atleast_2d(ascending.noise), doubled)
    return doubled.reshape(ascending.values.shape)


def sorting_order(values: Array) -> Array:
    """`np.argsort`, taken one range of values at a time so that Ctrl-C is heard."""
    if len(values) <= STRETCH:
        return np.argsort(values)
    edges = np.sort(values[:: len(values) // 4096])[64::64]
    ranges = np.empty(len(values), np.uint8)
    for rows in stretches(len(values)):
        ranges[rows] = np.searchsorted(edges, values[rows])
    order = np.argsort(ranges, kind="stable")
    for part in np.split(order, np.cumsum(np.bincount(ranges))[:-1]):
        part[:] = part[np.argsort(values[part])]
    return order


def _upper_median(values: Array) -> float:
    values.partition(len(values) // 2)
    return float(values[len(values) // 2])


def _computed_in_float32(values: Array) -> bool:
    """Whether these doubles were float32 before, as a tensor's item() is, and carry its noise."""
    parts = (values[rows] for rows in stretches(len(values)))
    with np.errstate(under="ignore"):
        fit = all((part == part.astype(np.float32)).all() for part in parts)
    return fit and not _all_multiples(values, _COARSE_STEP)


def _all_multiples(values: Array, step: float) -> bool:
    parts = (values[rows] / step for rows in stretches(len(values)))
    return all((part == np.rint(part)).all() for part in parts)


def _fit_integers(values: Array) -> bool:
    return _all_multiples(values, 1) and np.abs(values).max() < 2**63


def _as_doubles(values: Array) -> Array:
    if values.dtype.kind != "f" and max(-int(values.min()), int(values.max())) > 2**53:
        raise InputError(
            "One of `x` and `y` has integers beyond 2^53, which would be rounded to match the "
            "floating-point numbers of the other. Convert both to one type first."
        )
    return values.astype(float, copy=False)


def _require_finite(largest: float) -> None:
    if largest == np.inf:
        raise InputError("The values or their differences exceed 1.8e308. Rescale them first.")


@dataclass(frozen=True)
class Scores:
    """`means` and `ranks` have a row for each data set and a column for each model.

    `splits` has a row for each split; those of data set i are `bounds[i]` to `bounds[i + 1]`.
    """

    models: tuple[Any, ...]
    datasets: tuple[Any, ...]
    higher_is_better: bool
    means: Noisy
    ranks: Array
    splits: Noisy
    bounds: Array

    @classmethod
    def of(
        cls,
        columns: dict[Any, Array],
        datasets: Sequence[Any],
        n_splits: Array,
        higher_is_better: bool,
    ) -> "Scores":
        """Build it from each model's checked column, in which a data set's splits are adjacent."""
        if len(columns) < 2:
            found = f"only {listing(columns)}" if columns else "none"
            raise InputError(f"A scoreboard compares at least 2 models, but found {found}.")
        noisy = [with_noise(_within_doubles(name, column)) for name, column in columns.items()]
        splits = Noisy(
            np.column_stack([column.values for column in noisy]).astype(float),
            np.column_stack([column.noise for column in noisy]),
        )
        bounds = np.concatenate([[0], np.cumsum(n_splits)])
        means = splits if bounds[-1] == len(datasets) else _means(splits, bounds)
        ranks = _ranks(means, higher_is_better)
        return cls(tuple(columns), tuple(datasets), higher_is_better, means, ranks, splits, bounds)

    def overall_means(self) -> Noisy:
        """Each model's mean over the data sets, which all weigh the same."""
        return _means(self.means, np.array([0, len(self.datasets)]))[0]

    def is_best(self, scores: Noisy) -> Array:
        """Which scores are the best of their row, alone or tied."""
        ranks = _ranks(scores, self.higher_is_better)
        return ranks == ranks.min(axis=-1, keepdims=True)

    def column_of(self, baseline: Any) -> int:
        if baseline not in self.models:
            hint = suggestion(baseline, self.models)
            raise InputError(f"`baseline` is {baseline!r}, which is not a model. {hint}")
        return self.models.index(baseline)


def _within_doubles(model: Any, column: Array) -> Array:
    """Refuse scores whose differences or sums a double cannot hold."""
    largest = max(-column.min().item(), column.max().item())
    if largest > (1e290 if column.dtype.kind == "f" else 2**52):
        raise InputError(
            f"The scores of {model!r} reach {largest:.3g}, too large to average without loss. "
            "Shift or rescale them first."
        )
    return column


def _means(scores: Noisy, bounds: Array) -> Noisy:
    # `fsum` is exact, so a mean does not depend on the order of the rows.
    columns = scores.values.T.tolist()
    values = np.array(
        [
            [math.fsum(column[start:stop]) / (stop - start) for column in columns]
            for start, stop in pairwise(bounds.tolist())
        ]
    )
    noise = np.add.reduceat(scores.noise, bounds[:-1]) / np.diff(bounds)[:, None]
    return Noisy(values, np.maximum(noise, np.spacing(np.abs(values))))


def _ranks(scores: Noisy, higher_is_better: bool) -> Array:
    """Mid-ranks along the last axis, where 1 is the best."""
    badness = -scores.values if higher_is_better else scores.values
    order = np.argsort(badness, axis=-1)
    ascending = Noisy(*(np.take_along_axis(part, order, -1) for part in (badness, scores.noise)))
    ranks = np.empty(order.shape)
    np.put_along_axis(ranks, order, doubled_ranks(ascending) / 2, -1)
    return ranks
