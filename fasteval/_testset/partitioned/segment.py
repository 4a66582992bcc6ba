"""What the caller knows of one segment between passes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fasteval._counts.metrics import MetricSpec
from fasteval._counts.scorer import Scorer, ranking_keys
from fasteval._inputs.arrays import Array
from fasteval._resampling.intervals import standard_deviation
from fasteval._testset.measure import by_kind, can_use_runs
from fasteval._testset.partitioned.replicates import binning
from fasteval._testset.partitioned.summary import Source, Summary
from fasteval._testset.partitioned.sums import Layout
from fasteval._testset.plans import Draws, by_rows, by_runs, recentred
from fasteval._testset.ranked import BINS, RankedRows
from fasteval._testset.request import Task
from fasteval._testset.sample import Design
from fasteval._testset.settings import Settings

_POISSON = "Poisson counts"
_ERROR_SHARE = 0.007  # of a pilot's standard error, which may itself be a fifth too large
_SLACK = 4  # of the bound wanted: 3% of the standard error at worst, which adds in squares


class Segment:
    """Rankings are keyed by the task's classes, although `classes` may be fewer."""

    def __init__(
        self, name: Any, n_rows: int, summary: Summary, task: Task, settings: Settings
    ) -> None:
        self.name, self.n_rows, self.task, self.settings = name, n_rows, task, settings
        self.classes = task.classes_among(summary.seen)
        self.census = summary.census(task.classes, self.classes)
        self.observations = summary.observations
        self.cells = summary.cells and summary.cells.with_classes(self.classes)
        self.histograms = dict(summary.histograms)
        self.wanted: Mapping[str, Array] = {}  # bounds by metric and model, once a pilot has run
        kinds = by_kind(task.specs)
        self.of_scores = kinds.get("scores", [])
        self._on_cells = kinds.get("labels", []) if self.cells else []
        is_simple = self.census.is_independent and can_use_runs(self.of_scores, task, settings)
        self._on_runs = self.of_scores if is_simple else []

    def layout(self, specs: Sequence[MetricSpec], settings: Settings) -> Layout | None:
        """For those of the metrics that only the workers can resample."""
        local = (*self._on_cells, *(self._on_runs if settings.n_resamples else self.of_scores))
        specs = [spec for spec in specs if spec not in local]
        binnings = {}
        for (model, key), histogram in self.histograms.items():
            shares = {spec: own[key] for spec in specs if key in (own := self._shares(spec))}
            if shares:
                slacks = {spec.name: self.slack(spec, model) for spec in shares}
                binnings[model, key] = binning(
                    histogram, shares, slacks, self.n_rows, may_pool=settings.approximate
                )
        return Layout(self.classes, specs, binnings) if specs else None

    def local_draws(self, specs: Sequence[MetricSpec], settings: Settings) -> list[Draws]:
        """For those of the metrics that the summary is enough for."""
        draws = []
        if self.cells and (wanted := [spec for spec in specs if spec in self._on_cells]):
            orders: list[dict[int, Any]] = [{} for _ in self.task.models]
            draws += by_rows(self.cells, wanted, orders, settings, _unwatched)
        if not settings.n_resamples:
            nothing = np.empty((len(self.task.models), 0))
            draws += [self._with_bounds(Draws(s, self._values(s), nothing)) for s in self.of_scores]
        elif wanted := [spec for spec in specs if spec in self._on_runs]:
            (key,) = ranking_keys(wanted, self.task.classes)
            ranked = self.ranked((0, key))
            found = by_runs(ranked, self.classes, None, wanted, settings, _unwatched)
            draws += [self._with_bounds(one) for one in found]
        return draws

    def completed(self, draws: Draws, layout: Layout) -> Draws:
        """Draws from the workers' sums, around the value that the fine bins give."""
        if self.census.is_grouped:
            draws = replace(draws, scheme=(_POISSON,))
        if draws.spec.needs != "scores":
            return draws
        if any(binning.is_lossy for binning in layout.binnings.values()):
            draws = recentred(draws, self._values(draws.spec), BINS)
        return self._with_bounds(draws)

    def ranked(self, source: Source) -> RankedRows:
        """Only independent rows can be resampled from it."""
        histogram = self.histograms[source]
        ranking = histogram.ranking
        design = Design(weights=ranking.weights)
        if not self.census.is_weighted:
            design = Design(frequency=ranking.weights.astype(np.int64))
        classes = replace(self.task.classes, positive=source[1]).against_the_rest()
        is_pooled = bool(histogram.is_mixed.any())
        return RankedRows(histogram.order(ranking), design, classes, self.n_rows, is_pooled)

    def error_bounds(self, spec: MetricSpec) -> Array:
        """By model."""
        shares = self._shares(spec).items()
        return np.array(
            [
                sum(share * self.histograms[model, key].error_bound(spec) for key, share in shares)
                for model in range(len(self.task.models))
            ]
        )

    def needs_pilot(self) -> bool:
        """Not while there is a bound to work towards. One of 0 may come of tying every score."""
        has_aim = self.wanted and all(bounds.all() for bounds in self.wanted.values())
        return not (has_aim and self.pieces())

    def settle(self, pilot: Mapping[str, Draws]) -> bool:
        """Take the bounds wanted from a pilot's standard errors. Returns whether they are met."""
        old = self.wanted
        self.wanted = {name: _ERROR_SHARE * _smallest_errors(d) for name, d in pilot.items()}
        # An error that has fallen this far may be only what the slack of the old one left.
        has_plunged = any((10 * self.wanted[name] < old[name]).any() for name in old)
        return not has_plunged and not self.pieces()

    def slack(self, spec: MetricSpec, model: int) -> float:
        """How far each row's influence may be off, since such errors average out over the rows."""
        effective = self.census.effective
        bound = self.wanted[spec.name][model] if self.wanted else 0.0
        return float(_SLACK * bound * np.sqrt(effective[effective > 0].min()))

    def pieces(self) -> dict[Source, Array]:
        """How to split the bins, for the bounds that are wanted."""
        wanted = self.wanted
        pieces: dict[Source, Array] = {}
        for spec in self.of_scores:
            for model in np.flatnonzero(self.error_bounds(spec) > wanted[spec.name]).tolist():
                for key in self._shares(spec):
                    own = self.histograms[model, key].pieces_for(spec, wanted[spec.name][model])
                    pieces[model, key] = np.maximum(own, pieces.get((model, key), 1))
        return pieces

    def _shares(self, spec: MetricSpec) -> dict[int, float]:
        """The rankings that a metric reads, and their weights in it."""
        keys = ranking_keys([spec], self.task.classes)
        sizes = np.ones(len(keys))
        if keys and spec.average == "weighted":
            sizes = np.array([self.histograms[0, key].weights[:, 0].sum() for key in keys])
        return dict(zip(keys, (sizes / max(sizes.sum(), 1e-300)).tolist(), strict=True))

    def _values(self, spec: MetricSpec) -> Array:
        """By model."""
        keys, values = ranking_keys([spec], self.task.classes), []
        for model in range(len(self.task.models)):
            rankings = {key: self.histograms[model, key].ranking for key in keys}
            values.append(Scorer([spec], self.task.classes, None, rankings).values()[0, 0])
        return np.array(values)

    def _with_bounds(self, draws: Draws) -> Draws:
        keys = self._shares(draws.spec)
        is_pooled = any(h.is_mixed.any() for (_, key), h in self.histograms.items() if key in keys)
        scheme = tuple(dict.fromkeys([*draws.scheme, *[BINS] * is_pooled]))
        bounds = np.where(np.isnan(draws.values), 0, self.error_bounds(draws.spec))
        return replace(draws, scheme=scheme, error_bounds=bounds)


def _smallest_errors(draws: Draws) -> Array:
    """By model, the standard error that its value must not blur: its own, or half a difference's.

    A difference that never varies sets no limit, and an undefined value needs none.
    """
    errors = np.array([standard_deviation(replicates) for replicates in draws.replicates])
    for model in range(1, len(errors)):
        spread = standard_deviation(draws.replicates[model] - draws.replicates[0])
        if spread > 0:
            errors[[0, model]] = np.minimum(errors[[0, model]], spread / 2)
    return np.nan_to_num(errors, nan=np.inf)


def _unwatched(_: float) -> None:
    """Local resampling is quick beside the passes, which the progress bar counts."""
