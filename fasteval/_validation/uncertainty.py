"""How sure a validation is: each score's interval, and each model's test against the first.

Nadeau and Bengio's interval has no width where every split scores alike. Over many repeats it
shrinks to that of one fixed model on the held-out rows, which leaves out how the fits vary. So it
is never let be narrower than the held-out rows' own interval at twice the variance. That factor is
what their correction gives for leave-one-out, where it is the whole interval.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from fasteval._api.compare import compare
from fasteval._api.evaluate import evaluate
from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded, objects
from fasteval._inputs.errors import InputError, StatisticalWarning
from fasteval._intervals.estimate import Estimate
from fasteval._metrics.definition import MetricSpec
from fasteval._show.result import Row
from fasteval._significance.pvalues import holm
from fasteval._significance.scores import with_noise
from fasteval._significance.t_test import student
from fasteval._validation.data import Data
from fasteval._validation.outputs import Outputs
from fasteval._validation.score import CORRECTED, DOUBLED, Score
from fasteval._validation.scoring import with_a_positive
from fasteval._validation.splits import Splits

_VARIANCE_FACTOR = 2


@dataclass(frozen=True)
class Uncertainty:
    """What the intervals and tests of one run share."""

    specs: Sequence[MetricSpec]
    data: Data
    splits: Splits
    level: float
    seed: int

    def with_intervals(self, scores: Sequence[Score], outputs: Outputs) -> list[Score]:
        """One model's scores, which are in the order of `specs`, with their intervals."""
        level = self.level
        if len(self.splits) > 1:
            z = special.ndtri((1 - level) / 2) * math.sqrt(_VARIANCE_FACTOR)
            level = min(1 - 2 * float(special.ndtr(z)), 1 - 1e-12)
        found = self._as_a_test_set(evaluate, level, lambda need: self._column(outputs, need))
        return [
            self._with_interval(score, spec, found[spec.needs])
            for score, spec in zip(scores, self.specs, strict=True)
        ]

    def differences(
        self, scores: Mapping[tuple[Any, str], Score], outputs: Mapping[Any, Outputs]
    ) -> tuple[Row, ...]:
        """A row for each metric and each model but the first, wherever there is a test."""
        first, *others = outputs
        if not others:
            return ()
        tests = self._on_rows(outputs) if len(self.splits) == 1 else self._on_splits(scores, others)
        keys = ("value", "low", "high", "pvalue", "test")
        rows: list[Row] = [
            {"metric": metric, "model": model, "baseline": first}
            | dict(zip(keys, outcome, strict=True))
            for metric, model, *outcome in tests
        ]
        for spec in self.specs:
            family = [row for row in rows if row["metric"] == spec.name]
            adjusted = holm(np.array([row["pvalue"] for row in family])).tolist()
            for row, pvalue in zip(family, adjusted, strict=True):
                row["pvalue_adjusted"] = pvalue
        return tuple(rows)

    def _on_splits(
        self, scores: Mapping[tuple[Any, str], Score], others: Sequence[Any]
    ) -> Iterator[tuple[Any, ...]]:
        first = next(iter(scores.values())).model
        for spec in self.specs:
            for model in others:
                pair = scores[model, spec.name], scores[first, spec.name]
                # Under leave-one-out, only a mean over the rows is also one over the splits.
                if all(
                    np.isfinite(own.scores).all() and math.isclose(own.scores.mean(), own.value)
                    for own in pair
                ):
                    x, y = (with_noise(own.scores) for own in pair)
                    test = student(x, y, "corrected", self.splits.test_train_ratio)
                    bounds, span = test.confidence_interval(self.level), self._span(spec)
                    low, high = np.clip([bounds.low, bounds.high], -span, span).tolist()
                    yield spec.name, model, bounds.value, low, high, test.pvalue, CORRECTED

    def _on_rows(self, outputs: Mapping[Any, Outputs]) -> Iterator[tuple[Any, ...]]:
        columns = list(outputs.values())
        found = self._as_a_test_set(
            compare,
            self.level,
            lambda need: {place: self._column(own, need) for place, own in enumerate(columns)},
        )
        for spec in self.specs:
            for place, model in enumerate(outputs):
                if place and not isinstance(found[spec.needs], InputError):
                    own = found[spec.needs][place, spec.name]
                    yield spec.name, model, own.value, own.low, own.high, own.pvalue, own.test

    def _with_interval(self, score: Score, spec: MetricSpec, evaluation: Any) -> Score:
        score = replace(score, confidence_level=self.level)
        if not math.isfinite(score.value):
            return replace(score, _doubt="the value is not finite")
        if isinstance(evaluation, InputError):
            return replace(score, _doubt=str(evaluation).rstrip("."))
        own: Estimate = evaluation[spec.name]
        if len(self.splits) == 1:
            method = own.method if own.low <= own.high else "none"
            return replace(score, low=own.low, high=own.high, method=method, _doubt=own._doubt)
        is_mean = score.summary == "mean"
        below, above = own.value - own.low, own.high - own.value
        if is_mean and own._counts_rows:
            # A count on all the rows is on another scale, so the splits give its variance.
            share = len(self.splits.held_out) / len(self.splits) / len(self._firsts)
            below = above = self._reach(score, _VARIANCE_FACTOR * share) or math.nan
        if not (below >= 0 and above >= 0):
            return replace(score, _doubt=own._doubt or "the held-out rows show no variation")
        reach = self._reach(score, 1 / len(self.splits) + self.splits.test_train_ratio)
        reach = reach if is_mean else 0
        if is_mean and not spec.profile.is_smooth and not own._counts_rows:
            # Small test sets bias such a metric, and no mean over them takes that away.
            below, above = max(below, score.value - own.low), max(above, own.high - score.value)
        least = spec.bounds[0]
        most = least + self._span(spec) if math.isfinite(least) else spec.bounds[1]
        return replace(
            score,
            low=max(score.value - max(below, reach), min(least, score.value)),
            high=min(score.value + max(above, reach), max(most, score.value)),
            method=CORRECTED if is_mean else DOUBLED,
            _doubt=own._doubt,
        )

    def _reach(self, score: Score, share: float) -> float:
        """Half of a t interval whose variance is that share of the splits'."""
        quantile = -float(special.stdtrit(len(self.splits) - 1, (1 - self.level) / 2))
        return quantile * score.std * math.sqrt(share)

    def _span(self, spec: MetricSpec) -> float:
        return float(spec.definition.span(len(self.data.classes)))

    @cached_property
    def _firsts(self) -> Array:
        """The place of each row's first prediction. Later ones are no new observations."""
        rows = self.splits.held_out
        places = np.full(len(self.data), len(rows))
        np.minimum.at(places, rows, np.arange(len(rows)))
        return np.sort(places[places < len(rows)])

    def _column(self, outputs: Outputs, need: str) -> Any:
        values = outputs[need].take(self._firsts, axis=0)
        return Coded(values, objects(self.data.classes.labels)) if need == "labels" else values

    def _as_a_test_set(
        self, function: Callable[..., Any], level: float, column: Callable[[str], Any]
    ) -> dict[str, Any]:
        """By what the metrics need, the function's result on the held-out rows, or its refusal."""
        rows, classes = self.splits.held_out.take(self._firsts), self.data.classes
        found: dict[str, Any] = {}
        for need in dict.fromkeys(spec.needs for spec in self.specs):
            is_two_scores = need != "labels" and len(classes) == 2
            try:
                # Each estimate keeps its own doubt, and the scores have their own warnings.
                with warnings.catch_warnings(action="ignore", category=StatisticalWarning):
                    found[need] = function(
                        Coded(self.data.truth.take(rows), objects(classes.labels)),
                        **{"y_pred" if need == "labels" else "y_score": column(need)},
                        metrics=[own.custom or own.name for own in self.specs if own.needs == need],
                        groups=None if self.data.groups is None else self.data.groups.codes[rows],
                        labels=classes.labels,
                        pos_label=(
                            with_a_positive(classes) if is_two_scores else classes
                        ).pos_label,
                        confidence_level=level,
                        rng=self.seed,
                        progress=False,
                    )
            except InputError as error:  # It must not cost the fits their values.
                found[need] = error
        return found
