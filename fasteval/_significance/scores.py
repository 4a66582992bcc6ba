"""A complete table of scores: every model on every data set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._significance.noise import Noisy, doubled_ranks, with_noise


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
