"""A few rows of each class, spread over the whole input, for checks that must be cheap."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fasteval._inputs.arrays import Array, spread, stretches
from fasteval._inputs.coded import factorize
from fasteval._inputs.columns import Columns

_MOST_SCANNED = 1 << 15
_ROWS = 2048
_LEAST_PER_CLASS = 8
_MOST_COLUMNS_KEPT = 64


@dataclass(frozen=True)
class Excerpt:
    """Rows of the truth, and of each model that has a score for every class.

    Attributes:
        keys: The share of its partition that was scanned before each row. A merge keeps the rows
            with the lowest keys, so each partition contributes in proportion to its size.
        scores: By argument name. A very wide table is reduced to each row's argmax.
        quota: The most rows of one class.
    """

    keys: Array
    truth: Array
    scores: Mapping[str, Array]
    quota: int

    @classmethod
    def of(cls, columns: Columns) -> "Excerpt | None":
        """The excerpt of these rows, or None if no model has several columns of scores."""
        wide = {name: scores for name, scores in columns.numeric.items() if scores.ndim == 2}
        if not wide:
            return None
        width = max(scores.shape[1] for scores in wide.values())
        quota, truth = max(_ROWS // width, _LEAST_PER_CLASS), columns.coded["y_true"]
        rows = spread(columns.n_rows, _MOST_SCANNED)
        if (groups := columns.numeric.get("groups")) is not None:
            # The rows of a group are alike, and would pass for more evidence than they are.
            codes = factorize(groups[rows]).codes
            pairs = codes.astype(np.int64) * len(truth.values) + truth.codes[rows]
            rows = rows[np.sort(np.unique(pairs, return_index=True)[1])]
        kept = _first_of_each(truth.codes[rows], quota)
        rows = rows[kept]
        scores = {name: _reduced(own, rows) for name, own in wide.items()}
        return cls((kept + 0.5) / columns.n_rows, np.asarray(truth[rows]), scores, quota)

    def __or__(self, other: "Excerpt") -> "Excerpt":
        keys, truth = np.append(self.keys, other.keys), np.append(self.truth, other.truth)
        rows = np.argsort(keys, kind="stable")
        rows = rows[_first_of_each(factorize(truth[rows]).codes, self.quota)]
        scores = {
            name: np.concatenate([own, other.scores[name]])[rows]
            for name, own in self.scores.items()
        }
        return Excerpt(keys[rows], truth[rows], scores, self.quota)


def places_in_class(codes: Array) -> Array:
    """For each row, how many earlier rows have its code."""
    order = np.argsort(codes.astype(np.uint16), kind="stable")  # 16 bits sort by radix
    sizes = np.bincount(codes)
    places = np.empty(len(codes), np.int64)
    places[order] = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


def _first_of_each(codes: Array, quota: int) -> Array:
    return np.flatnonzero(places_in_class(codes) < quota)


def _reduced(scores: Array, rows: Array) -> Array:
    if scores.shape[1] <= _MOST_COLUMNS_KEPT:
        return scores[rows]
    return np.concatenate([scores[rows[part]].argmax(axis=1) for part in stretches(len(rows), 128)])
