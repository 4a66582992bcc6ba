"""What every route reduces the rows to, and the replicates of its metrics.

Arrays have the axes metric, model and segment, and then resample. Segment 0 is all the rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from fasteval._engine.evidence import Evidence, Skill
from fasteval._engine.ranked import KeptRows, Outline
from fasteval._engine.resample import (
    Advance,
    Jackknife,
    Output,
    Sampler,
    Statistic,
    resample,
    spread_of,
)
from fasteval._engine.scorer import Scorer, decided_classes
from fasteval._engine.sizes import SampleSizes
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import Array, as_index
from fasteval._inputs.coded import sorted_segments
from fasteval._inputs.limits import require_memory
from fasteval._kernels.lanes import LANES
from fasteval._metrics.confusion import Confusion, trusted
from fasteval._rows.sheets import OBSERVED, Ranking

_CALLS_PER_METRIC = 8
_DOUBT = 2.0  # A gap is taken to be this many standard errors nearer to 0 than it seems.
_ROUNDING = 1e-13

Joined = TypeVar("Joined")


class Scorers(NamedTuple):
    """Each model's scorer of the same metrics in some `segments`.

    A stand-in's replicates are moved by `shift`, to lie around the true values.
    """

    segments: Array
    by_model: Sequence[Scorer]
    shift: Array | None = None


@dataclass(frozen=True)
class Part:
    """Some segments, reduced. Those of a call may each have come by another route.

    Attributes:
        error_bounds: How far the values can be from the exact ones.
        is_binned: Whether neighbouring scores are resampled as one.
        curves: The only model's observed ranking in these segments, or enough of it to draw.
    """

    segments: Array
    values: Array
    error_bounds: Array
    evidence: Evidence
    scorers: Sequence[Scorers] = ()
    is_binned: bool = False
    curves: Ranking | None = None


class Overall(NamedTuple):
    """What a result keeps of all the rows, by model.

    Attributes:
        outlines: Enough of each curve to draw it, where there are several.
        pair_tables: By metric's row, what formulas need of each pair of models: the rows where
            one succeeds and the other fails, or the variance of their difference.
    """

    kept: Sequence[KeptRows] = ()
    outlines: Sequence[Outline] = ()
    matrices: Array | None = None
    pair_tables: Mapping[int, Array] = {}
    skills: Sequence[Skill] = ()


@dataclass(frozen=True)
class Reduced:
    """Values and evidence, with all that it takes to resample them. Nothing here tells the route.

    Attributes:
        segments: Their names, the first of which is None.
        is_binned: By segment, whether neighbouring scores are resampled as one.
        is_bucketed: Whether the units are buckets of rows.
        curves: Some segments, with the ranking of those.
    """

    task: Task
    segments: list[Any]
    values: Array
    error_bounds: Array
    evidence: Evidence
    sampler: Sampler | None
    scorers: Sequence[Scorers]
    is_binned: Array
    is_bucketed: bool
    overall: Overall
    curves: Sequence[tuple[Array, Ranking]]

    @classmethod
    def of(
        cls,
        task: Task,
        names: list[Any],
        parts: Sequence[Part],
        sampler: Sampler | None,
        overall: Overall,
        *,
        is_bucketed: bool = False,
    ) -> "Reduced":
        """Join the parts, whose segments index `names`. Ordered categories get their order."""
        place = np.arange(len(names))
        if any(task.segment_orders):
            ordered = [None, *sorted_segments(names[1:], task.segment_orders)]
            index = {name: own for own, name in enumerate(ordered)}
            names, place = ordered, np.array([index[name] for name in names])
        order = np.argsort(place[np.concatenate([own.segments for own in parts])])
        return cls(
            task,
            names,
            _joined([own.values for own in parts], order),
            _joined([own.error_bounds for own in parts], order),
            _joined([own.evidence for own in parts], order),
            sampler,
            [one._replace(segments=place[one.segments]) for own in parts for one in own.scorers],
            _joined([np.full(len(own.segments), own.is_binned) for own in parts], order),
            is_bucketed,
            overall,
            [(place[own.segments], own.curves) for own in parts if own.curves is not None],
        )

    def confusions(self) -> list[Confusion]:
        """Each model's confusion matrix, or an empty list if the models predict no labels."""
        if self.overall.matrices is None:
            return []
        classes = decided_classes(self.task.classes, not self.task.models[0].names_a_class)
        return [trusted(matrix, classes) for matrix in self.overall.matrices]

    def kept(self) -> list[KeptRows]:
        """Each model's rows as a result keeps them, where thresholds are never logits."""
        are_logits = self.task.models[0].are_logits
        return [own.as_probabilities() if are_logits else own for own in self.overall.kept]


def _joined(parts: Sequence[Joined], order: Array) -> Joined:
    """Arrays, or dataclasses of them, side by side on the last axis and then in that order."""
    first: Any = parts[0]
    if len(parts) > 1 and isinstance(first, Evidence | SampleSizes):
        names = (own.name for own in fields(first))
        first = type(first)(*(_joined([getattr(p, name) for p in parts], order) for name in names))
    elif len(parts) > 1 and isinstance(first, np.ndarray):
        first = np.concatenate(cast(Any, parts), axis=-1)[..., order]
    return cast(Joined, first)


class Replicates(NamedTuple):
    """The metrics in each resample, and in each lane of the `jackknife`.

    Attributes:
        overshoots: By a distance's row, the least and the most by which each resample overshoots.
    """

    drawn: Array
    left_out: Array
    jackknife: Jackknife | None = None
    overshoots: Mapping[int, Array] = {}


def replicates_of(
    sampler: Sampler | None,
    scorers: Sequence[Scorers],
    shape: tuple[int, ...],
    settings: Settings,
    advance: Advance = lambda share: None,
) -> Replicates:
    """One draw of resamples, shared by every metric, model and segment."""
    n_resamples = settings.n_resamples
    if sampler is None or not n_resamples:
        return Replicates(np.empty((*shape, 0)), np.empty((*shape, 0)))
    jackknife = Jackknife.of(sampler.units) if settings.needs_jackknife else None
    found = np.empty((*shape, n_resamples + len(jackknife or ())))
    every = [(own.segments, *pair) for own in scorers for pair in enumerate(own.by_model)]
    outputs = [_output(found, *own) for own in every if own[2].metrics.others]
    observed = (
        sampler.as_observed() if any(own.metrics.distances for *_, own in every) else OBSERVED
    )
    distances = [
        _Distance(
            row,
            model,
            segments,
            partial(scorer.gaps, spec),
            scorer.gaps(spec, observed)[..., :1].copy(),
            scorer.size,
        )
        for segments, model, scorer in every
        for row, spec in scorer.metrics.distances
    ]
    _require_room(every, distances, n_resamples)
    gaps = [np.empty((*own.seen.shape[:-1], found.shape[-1])) for own in distances]
    outputs += [
        Output(own.gaps, out, own.work, _CALLS_PER_METRIC)
        for own, out in zip(distances, gaps, strict=True)
    ]
    resample(sampler, outputs, settings, advance, jackknife)
    overshoots = {own.row: np.empty((2, *shape[1:], n_resamples)) for own in distances}
    for own, drawn in zip(distances, gaps, strict=True):
        found[own.row, own.model, own.segments] = abs(drawn).sum(axis=0)
        overshoots[own.row][:, own.model][:, own.segments] = own.overshoots(
            drawn[..., :n_resamples]
        )
    for segments, (scorer, *_), shift in scorers:
        if shift is not None:
            at = scorer.metrics.rows, slice(None), segments.item()
            moved, bounds = (
                found[at] + shift,
                np.array([own.bounds for own in scorer.metrics.specs]),
            )
            drawn = moved[..., :n_resamples]
            np.clip(drawn, bounds[:, :1, None], bounds[:, 1:, None], out=drawn)
            found[at] = moved
    return Replicates(found[..., :n_resamples], found[..., n_resamples:], jackknife, overshoots)


def _output(found: Array, segments: Array, model: int, scorer: Scorer) -> Output:
    metrics = scorer.metrics.others
    n_calls = _CALLS_PER_METRIC * (len(metrics.families) + len(metrics.rankings))
    rows, columns = as_index(metrics.rows), as_index(segments)
    at = (rows if isinstance(rows, slice) or isinstance(columns, slice) else rows[:, None], columns)
    return Output(
        partial(scorer.values, metrics=metrics), found[:, model], scorer.size, n_calls, at
    )


class _Distance(NamedTuple):
    """The signed gaps behind a calibration distance are resampled, since they show its bias."""

    row: int
    model: int
    segments: Array
    gaps: Statistic
    seen: Array
    work: int

    def overshoots(self, drawn: Array) -> Array:
        noise = drawn - self.seen
        is_defined = np.isfinite(noise).all(axis=0)
        n_defined = np.maximum(is_defined.sum(axis=-1, keepdims=True), 1)
        spread = np.sqrt((noise**2).sum(axis=-1, keepdims=True, where=is_defined) / n_defined)
        outward, shrunk = (
            np.copysign(1, self.seen) * noise,
            np.maximum(abs(self.seen) - _DOUBT * spread, 0),
        )
        return np.stack([outward.sum(axis=0), (abs(shrunk + outward) - shrunk).sum(axis=0)])


def _require_room(
    every: Sequence[tuple[Array, int, Scorer]], distances: Sequence[_Distance], n_resamples: int
) -> None:
    n_cells = max(sum(t.n_cells * t.n_segments for t in own.all_tallies) for *_, own in every)
    require_memory(
        32 * LANES * n_cells, "Resampling whole matrices", "Use built-in metrics, not a Metric."
    )
    require_memory(
        8 * n_resamples * sum(own.seen.size for own in distances),
        "Resampling the gaps in calibration",
        "Lower `n_resamples`, or ask for fewer bins or segments.",
    )


def least_errors(values: Array, drawn: Array, share: float = 0.5) -> tuple[Array, Array]:
    """Each model's standard error, and the least of that and `share` times each difference's.

    Two models' error bounds add up in their difference, so each may use half of its allowance.
    """
    own = spread_of(drawn).standard_error
    least = own.copy()
    for i, j in combinations(range(values.shape[1]), 2):
        error = spread_of(drawn[:, i] - drawn[:, j]).standard_error * share
        differs = (error > _ROUNDING) | (abs(values[:, i] - values[:, j]) > _ROUNDING)
        least[:, [i, j]] = np.fmin(least[:, [i, j]], np.where(differs, error, np.nan)[:, None])
    return own, least
