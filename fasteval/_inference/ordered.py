"""Order statistics of replicates, without a sorted copy of millions of them."""

import bisect
import math
from collections.abc import Iterator

import numpy as np

from fasteval._inputs.arrays import Array, stretches

_MOST_SORTED = 1 << 16


class Ordered:
    """Reads like the sorted array of the replicates that are not NaN."""

    def __init__(self, replicates: Array) -> None:
        self._replicates = replicates
        first = np.sort(replicates[:_MOST_SORTED])
        self._first = first[: first.searchsorted(np.nan)]
        self._is_whole = len(replicates) <= _MOST_SORTED
        self._length = self.n_up_to(math.inf)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> float:
        if self._is_whole:
            return float(self._first[index])
        # The sorted first replicates bracket the answer, so only those in the bracket are sorted.
        pivots = [-math.inf, *self._first.tolist(), math.inf]
        place = bisect.bisect_right(pivots, index, key=self.n_up_to)
        if index >= self.n_below(pivots[place]):
            return pivots[place]
        low, high = pivots[place - 1 : place + 1]
        inside = np.concatenate([part[(low < part) & (part < high)] for part in self._parts()])
        return float(np.sort(inside)[index - self.n_up_to(low)])

    def n_below(self, value: float) -> int:
        if self._is_whole:
            return int(self._first.searchsorted(value))
        return sum(int(np.count_nonzero(part < value)) for part in self._parts())

    def n_up_to(self, value: float) -> int:
        if self._is_whole:
            return int(self._first.searchsorted(value, "right"))
        return sum(int(np.count_nonzero(part <= value)) for part in self._parts())

    def mean(self) -> float:
        with np.errstate(invalid="ignore", over="ignore"):
            return sum(float(np.nansum(part)) for part in self._parts()) / len(self)

    def standard_deviation(self) -> float:
        """It is exactly 0 if all the replicates are equal."""
        if len(self) < 2:
            return math.nan
        middle = self[len(self) // 2]
        total = squares = 0.0
        with np.errstate(invalid="ignore", over="ignore"):
            for part in [self._first] if self._is_whole else self._parts():
                gaps = part[part == part] - middle
                total, squares = total + float(gaps.sum()), squares + float((gaps * gaps).sum())
        return math.sqrt(max(squares - total * total / len(self), 0) / (len(self) - 1))

    def skewness(self) -> float:
        """It is 0 where it would be undefined."""
        mean, spread = self.mean(), self.standard_deviation()
        if not 0 < spread < math.inf:
            return 0.0
        return sum(float(np.nansum(((p - mean) / spread) ** 3)) for p in self._parts()) / len(self)

    def _parts(self) -> Iterator[Array]:
        return (self._replicates[part] for part in stretches(len(self._replicates), _MOST_SORTED))
