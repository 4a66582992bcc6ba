"""Score intervals for metrics that follow from two independent proportions."""

import math
from dataclasses import dataclass

from fasteval._inference.intervals import critical_value
from fasteval._inference.score import Koopman
from fasteval._metrics.definition import MetricSpec

_BISECTIONS = 100

Pair = tuple[float, float]


@dataclass(frozen=True)
class RatioInterval:
    """For the ratio of two `shares` or of their odds, or for a monotone function of that ratio.

    Each share has two numbers of trials: those behind its low bound, and those behind its high.
    """

    spec: MetricSpec
    shares: Pair
    top_trials: Pair
    bottom_trials: Pair

    @staticmethod
    def exists(spec: MetricSpec, top: float, bottom: float) -> bool:
        """A ratio of 0 to 0 could be anything."""
        return top + bottom > 0 and not (spec.definition.is_of_odds and top == bottom == 1)

    @property
    def name(self) -> str:
        return "cornfield" if self.spec.definition.is_of_odds else "koopman"

    @property
    def standard_error(self) -> float:
        """The delta method's standard error, from that of the ratio's logarithm."""
        (top, bottom), n, m = self.shares, self.top_trials[0], self.bottom_trials[0]
        if not bottom or (self.spec.definition.is_of_odds and top == 1):
            return math.nan
        if self.spec.definition.is_of_odds:
            ratio = top * (1 - bottom) / (bottom * (1 - top))
            cells = (n * top, n * (1 - top), m * bottom, m * (1 - bottom))
            return ratio * math.sqrt(sum(1 / cell for cell in cells)) if ratio else 0.0
        error = math.sqrt((1 - top) / top / n + (1 - bottom) / bottom / m) if top else 0.0
        if self.spec.definition.from_ratio is None:
            return top / bottom * error
        chance = self._metric(top / bottom)  # Its logit moves as the ratio's logarithm does.
        return chance * (1 - chance) * error

    def bounds(self, level: float) -> Pair:
        (top_low, top_high), (bottom_low, bottom_high) = self.top_trials, self.bottom_trials
        kind = Cornfield if self.spec.definition.is_of_odds else Koopman
        ratios = kind(self.shares, ((top_low, bottom_high), (top_high, bottom_low))).bounds(level)
        low, high = sorted(map(self._metric, ratios))
        return low, high

    def _metric(self, ratio: float) -> float:
        function = self.spec.definition.from_ratio
        return ratio if function is None else function(ratio, *self.spec.parameters)


@dataclass(frozen=True)
class Cornfield:
    """Cornfield's interval (1956) for an odds ratio, without the correction for continuity.

    `trials` are as in `Koopman`.
    """

    shares: Pair
    trials: tuple[Pair, Pair]

    def bounds(self, level: float) -> Pair:
        (top, bottom), z = self.shares, critical_value(level)
        low = _lowest_odds_ratio(top, bottom, *self.trials[0], z)
        inverse = _lowest_odds_ratio(bottom, top, *self.trials[1][::-1], z)
        return low, 1 / inverse if inverse else math.inf


def _lowest_odds_ratio(top: float, bottom: float, n: float, m: float, z: float) -> float:
    """The lowest odds ratio of a table with these margins that Pearson's test does not reject."""
    a, b, c, d = n * top, n * (1 - top), m * bottom, m * (1 - bottom)
    if not (a and d):
        return 0.0
    near, far = 0.0, min(a, d)
    for _ in range(_BISECTIONS):
        shift = (near + far) / 2
        cells = (a - shift, b + shift, c + shift, d - shift)
        is_kept = min(cells) > 0 and shift * shift * sum(1 / cell for cell in cells) <= z * z
        near, far = (shift, far) if is_kept else (near, shift)
    return (a - near) * (d - near) / ((b + far) * (c + far))
