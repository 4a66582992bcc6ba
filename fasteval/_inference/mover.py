"""The method of variance estimates recovery (Zou and Donner, 2008).

Each side of an estimate's interval implies a variance near that bound. Combining those keeps all
that the two intervals know of skewness and of small samples. For two independent proportions it is
Newcombe's hybrid score interval.
"""

import math
from dataclasses import dataclass

from fasteval._inference.intervals import IntervalRule


@dataclass(frozen=True)
class Mover:
    """The interval of the first value minus the second, or of the first divided by the second."""

    values: tuple[float, float]
    parts: tuple[IntervalRule, IntervalRule]
    correlation: float
    is_ratio: bool = False

    def bounds(self, level: float) -> tuple[float, float]:
        first, second = self.values
        (down, up), (other_down, other_up) = (
            _reaches(value, *part.bounds(level))
            for value, part in zip(self.values, self.parts, strict=True)
        )
        if not self.is_ratio:
            gap = first - second
            return gap - self._joined(down, other_up), gap + self._joined(up, other_down)
        inverse = self._lowest_ratio(second, other_down, first, up)
        return self._lowest_ratio(first, down, second, other_up), (
            1 / inverse if inverse else math.inf
        )

    def _joined(self, one: float, other: float) -> float:
        if math.isinf(one + other):
            return math.inf
        return math.sqrt(max(one * one + other * other - 2 * self.correlation * one * other, 0))

    def _lowest_ratio(self, top: float, down: float, bottom: float, up: float) -> float:
        """Fieller's bound: the least r at which the interval of top - r * bottom holds 0."""
        if down >= top or math.isinf(up):
            return 0.0
        constant, linear = top * top - down * down, top * bottom - self.correlation * down * up
        root = math.sqrt(max(linear * linear - (bottom * bottom - up * up) * constant, 0))
        return constant / (linear + root) if linear + root > 0 else math.inf


def _reaches(value: float, low: float, high: float) -> tuple[float, float]:
    return max(value - low, 0), max(high - value, 0)
