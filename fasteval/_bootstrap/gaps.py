"""Resample the signed gaps behind a calibration distance too, since they show its bias."""

from dataclasses import replace
from functools import cache

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._metrics.calibration import distance_of
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.scorer import Scorer
from fasteval._rows.sheets import Sheets
from fasteval._rows.summands import Summand

_DOUBT = 2.0  # A gap is taken to be this many standard errors nearer to 0 than it seems.


class GapReader:
    """Reads a scorer's values, followed by the signed gaps of each of its distances."""

    def __init__(self, scorer: Scorer, as_they_are: Sheets) -> None:
        observed = {spec: own[:, :1].copy() for spec, own in gaps_of(scorer, as_they_are).items()}
        self._scorer, self._observed = scorer, observed
        self._others = [spec for spec in scorer.specs if not distance_of(spec)]
        self.n_gaps = sum(map(len, observed.values()))

    def values(self, sheets: Sheets) -> Array:
        if not self._observed:
            return self._scorer.values(sheets)
        gaps = gaps_of(self._scorer, sheets)
        values = {spec: abs(own).sum(axis=0) for spec, own in gaps.items()}
        if self._others:
            others = replace(self._scorer, specs=self._others).values(sheets)
            values |= dict(zip(self._others, others, strict=True))
        return np.vstack([*(values[spec] for spec in self._scorer.specs), *gaps.values()])

    def errors(self, spec: MetricSpec, replicates: Array) -> Array:
        """The least and the most by which each resample overshoots, from the rows of `values`."""
        before = list(self._observed)[: list(self._observed).index(spec)]
        start = len(self._scorer.specs) + sum(len(self._observed[own]) for own in before)
        seen = self._observed[spec]
        noise = replicates[start : start + len(seen)] - seen
        defined = noise[:, np.isfinite(noise).all(axis=0)]
        spread = np.sqrt((defined**2).sum(axis=1, keepdims=True) / max(defined.shape[1], 1))
        signs, shrunk = np.copysign(1, seen), np.maximum(abs(seen) - _DOUBT * spread, 0)
        outward = signs * noise
        return np.stack([outward.sum(axis=0), (abs(shrunk + outward) - shrunk).sum(axis=0)])


def gaps_of(scorer: Scorer, sheets: Sheets) -> dict[MetricSpec, Array]:
    @cache
    def sums(summand: Summand) -> list[Array]:
        return [tally.sums(sheets) for tally in scorer.tallies[summand]]

    return {
        spec: distance.gaps(spec, scorer.classes, sums)
        for spec in scorer.specs
        if (distance := distance_of(spec))
    }
