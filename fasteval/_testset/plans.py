"""The cheapest exact way to resample a sample: by cells of labels, runs of a ranking, or rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fasteval._counts.metrics import MetricSpec
from fasteval._counts.order import Order
from fasteval._counts.readers import IN_ORDER, Sheets
from fasteval._counts.scorer import LabelTally, Scorer, ranking_keys, row_scorer
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.limits import require_memory
from fasteval._kernels.lanes import LANES
from fasteval._kernels.steps import POSITIVE
from fasteval._resampling.jackknife import Jackknife
from fasteval._resampling.loop import Resampler
from fasteval._resampling.units import Units
from fasteval._testset.ranked import BINS, RankedRows
from fasteval._testset.sample import Sample
from fasteval._testset.settings import Settings

Advance = Callable[[float], None]
Orders = Sequence[Mapping[int, Order]]  # for each model, by ranking


@dataclass(frozen=True)
class Draws:
    """One metric. Each array has a first axis of models.

    Attributes:
        left_out: The values under the jackknife.
        scheme: How the resamples differ from exact N out of N, if they do.
        error_bounds: How far the values can be from the exact ones, if they can.
    """

    spec: MetricSpec
    values: Array
    replicates: Array
    left_out: Array | None = None
    jackknife: Jackknife | None = None
    scheme: tuple[str, ...] = ()
    error_bounds: Array | None = None


def by_rows(
    sample: Sample,
    specs: Sequence[MetricSpec],
    orders: Orders,
    settings: Settings,
    advance: Advance,
) -> list[Draws]:
    """Any models and metrics. On `Sample.cells`, a row is a cell."""
    design = sample.design

    def scorers(slots: Array, weights: Array) -> list[Scorer]:
        return [
            row_scorer(specs, sample.classes, sample.truth, model, own, slots, weights)
            for model, own in zip(sample.models, orders, strict=True)
        ]

    if not settings.n_resamples:
        return _unsampled(scorers(IN_ORDER, design.observed_weights))
    units, slots = design.units(sample.truth, len(sample.classes), stratify=settings.stratify)
    drawn = scorers(slots, design.drawn_weights)
    observed = drawn if design.frequency is None else scorers(IN_ORDER, design.observed_weights)
    values = np.stack([scorer.values()[:, 0] for scorer in observed])
    if design.groups is not None:
        drawn = [scorer.with_tallies(lambda tally: tally.by_unit(len(units))) for scorer in drawn]
    return _resampled(values, units, drawn, settings, advance)


def by_runs(
    ranked: RankedRows,
    classes: Classes,
    threshold: Any,
    specs: Sequence[MetricSpec],
    settings: Settings,
    advance: Advance,
) -> list[Draws]:
    """One ranking of independent rows. Label metrics need `threshold` and two classes."""
    (key,) = ranking_keys(specs, classes)
    of_scores = [spec for spec in specs if spec.needs == "scores"]
    cut = ranked.order.n_reaching(threshold) if len(of_scores) < len(specs) else None
    if not settings.n_resamples:
        return _unsampled([Scorer(of_scores, classes, None, {key: ranked.observed})])
    units, ranking, cells, is_binned = ranked.for_metrics(specs, settings, cut)
    assert cells is not None
    drawn = Scorer(specs, classes, None, {key: ranking})
    observed = replace(drawn, rankings={key: cells.observed})
    if cut is not None:
        decisions = (cells.flags & POSITIVE, cells.ends <= cut, ranked.classes)
        drawn = replace(drawn, labels=LabelTally.of(specs, decisions, units.slots))
        sizes = cells.observed.weights
        observed = replace(observed, labels=LabelTally.of(specs, decisions, weights=sizes))
    values = observed.values().T
    draws = _resampled(values, units, [drawn], settings, advance)
    if not is_binned:
        return draws
    exact = replace(observed, rankings={key: ranked.observed}).values()
    return [recentred(one, value, BINS) for one, value in zip(draws, exact, strict=True)]


def recentred(draws: Draws, values: Array, *scheme: str) -> Draws:
    """Replicates of a stand-in statistic, moved (in place) to lie around the true one."""
    replicates = draws.replicates
    replicates += (values - draws.values)[:, None]
    np.clip(replicates, *draws.spec.bounds, out=replicates)
    return replace(draws, values=values, scheme=(*draws.scheme, *scheme))


def _unsampled(scorers: Sequence[Scorer]) -> list[Draws]:
    values = np.stack([scorer.values()[:, 0] for scorer in scorers], axis=1)
    nothing = np.empty((len(scorers), 0))
    return [Draws(spec, own, nothing) for spec, own in zip(scorers[0].specs, values, strict=True)]


def _resampled(
    values: Array, units: Units, scorers: Sequence[Scorer], settings: Settings, advance: Advance
) -> list[Draws]:
    """`values` has shape (models, metrics)."""

    def statistic(sheets: Sheets) -> Array:
        return np.stack([scorer.values(sheets) for scorer in scorers], axis=1)

    n_cells = sum(tally.n_cells for scorer in scorers for tally in scorer.tallies)
    require_memory(
        32 * LANES * n_cells, "Resampling whole matrices", "Use built-in metrics, not a Metric."
    )
    work = sum(scorer.size for scorer in scorers)
    resampler = Resampler(units, settings.seed, settings.n_threads, work, advance)
    jackknife = Jackknife.of(units) if settings.needs_jackknife else None
    replicates, left_out = resampler.with_jackknife(statistic, settings.n_resamples, jackknife)
    return [
        Draws(spec, values[:, index], replicates[index], left_out[index], jackknife)
        for index, spec in enumerate(scorers[0].specs)
    ]
