"""One model's rows in order of score. An evaluation keeps them, for its band and best threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fasteval._counts.curve import Curve, curve_of
from fasteval._counts.metrics import MetricSpec, parse_metric
from fasteval._counts.order import Order
from fasteval._counts.readers import IN_ORDER, Ranking
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import Caveats
from fasteval._kernels.steps import POSITIVE
from fasteval._present.progress import Progress
from fasteval._resampling import bins
from fasteval._resampling.cells import ALL_RUNS, NEGATIVE_RUNS, Cells, edges_at, graded_marks, runs
from fasteval._resampling.loop import Resampler, Statistic
from fasteval._resampling.units import Units
from fasteval._testset.census import Census
from fasteval._testset.sample import Design, Sample
from fasteval._testset.settings import Settings

BINS = "bins"

_OUTLINE_POINTS = 1024


class Drawable(NamedTuple):
    """A ranking that reads its counts from `units`. `cells` is None where entries are rows."""

    units: Units
    ranking: Ranking
    cells: Cells | None = None
    is_binned: bool = False

    @classmethod
    def of_cells(cls, cells: Cells, *, stratify: bool, is_binned: bool = False) -> "Drawable":
        units = Units(cells.sizes, cells.flags & POSITIVE if stratify else None, 2)
        return cls(units, Ranking(cells.flags, units.slots), cells, is_binned)

    def method(self, name: str) -> str:
        return f"{name} ({BINS})" if self.is_binned else name

    def replicates(self, statistic: Statistic, settings: Settings, n_values: int) -> Array:
        """`n_values` is about how many numbers the statistic holds for each resample."""
        work = len(self.ranking.flags) + 8 * n_values
        with Progress("Resampling", 1, settings.progress) as bar:
            resampler = Resampler(self.units, settings.seed, settings.n_threads, work, bar.advance)
            return resampler.replicates(statistic, settings.n_resamples)


@dataclass(frozen=True)
class RankedRows:
    """`design` is in the same order as the entries.

    Attributes:
        classes: The negative class and the positive one.
        n_rows: The rows behind the entries: more, where those summarize partitions.
        is_pooled: Whether some entries stand for several distinct scores.
    """

    order: Order
    design: Design
    classes: Classes
    n_rows: int
    is_pooled: bool = False

    @classmethod
    def of(cls, order: Order, design: Design, classes: Classes) -> "RankedRows":
        """`design` is in the rows' own order."""
        in_order = design[order.rows] if design.has_columns else design
        return cls(replace(order, rows=IN_ORDER), in_order, classes, len(order.keys))

    @property
    def observed(self) -> Ranking:
        return Ranking(self.order.flags, weights=self.design.observed_weights)

    def may_use_bins(self, settings: Settings) -> bool:
        is_long = self.n_rows > bins.LEAST_ROWS
        return settings.approximate and is_long and self.design.is_independent

    def exactly(self, joinable: int, settings: Settings, cut: int | None = None) -> Drawable:
        """Merged as far as `joinable` and the design allow, but not across the position `cut`."""
        flags = self.order.flags
        if self.design.is_independent:
            borders = [0, len(flags)] if cut is None else [0, cut, len(flags)]
            cells = runs(self.observed, joinable, borders, settings.n_threads)
            return Drawable.of_cells(cells, stratify=settings.stratify)
        units, slots = self.design.units(flags & POSITIVE, 2, stratify=settings.stratify)
        return Drawable(units, Ranking(flags, slots, self.design.drawn_weights))

    def for_metrics(
        self, specs: Sequence[MetricSpec], settings: Settings, cut: int | None
    ) -> Drawable:
        """The fewest cells that serve the metrics: bins, if they are allowed and pass the check."""
        apart = any(s.needs == "scores" and s.definition.tells_positives_apart for s in specs)
        joinable = NEGATIVE_RUNS if apart else ALL_RUNS
        if cut is None and self.may_use_bins(settings):
            found = bins.checked_bins(
                self.observed, specs, joinable, settings.stratify, settings.n_threads
            )
            if found is not None:
                return Drawable.of_cells(found, stratify=settings.stratify, is_binned=True)
        return self.exactly(joinable, settings, cut)

    def for_curve(
        self, joinable: int, settings: Settings, tp_foci: Sequence[float], fp_foci: Sequence[float]
    ) -> Drawable:
        """For reading thresholds or rates off the curve. Bins are finest near the foci."""
        found = None
        if self.may_use_bins(settings):
            found = bins.bins_around(self.observed, tp_foci, fp_foci)
        if found is None:
            drawable = self.exactly(joinable, settings)
            return drawable._replace(is_binned=self.is_pooled)
        return Drawable.of_cells(found, stratify=settings.stratify, is_binned=True)

    def check_resamples(
        self, subject: str, settings: Settings, n_undefined: int, caveats: Caveats
    ) -> tuple[float, float]:
        """Warn of what weakens a result read off the curve. Returns the effective class sizes."""
        if n_undefined:
            caveats.undefined(
                f"{subject} leaves out {n_undefined:,} of {settings.n_resamples:,} resamples, in "
                "which it is undefined. `stratify=True` keeps both classes in each."
            )
        census = Census.of(Sample(self.order.flags & POSITIVE, self.classes, (), self.design))
        if shortfall := census.shortfall(parse_metric("roc_auc")):
            caveats.add(f"{subject} may be too narrow: {shortfall[1]}.")
        return census.sides(census.effective, 1)

    def thresholds_at(self, positions: Array) -> Array:
        """The threshold above which that many entries lie, after a first one at infinity."""
        return self.order.scale.thresholds(self.order.keys[positions - 1])

    def threshold_at(self, position: int) -> Any:
        return self.thresholds_at(np.array([position] if position else [], int))[-1:].item()

    def outline(self) -> Curve:
        """Enough of the curve's points to draw it."""
        observed = self.observed
        least = 1.0 if self.design.weights is None else float(self.design.weights.min())
        marks = (
            graded_marks(total, _OUTLINE_POINTS, least=max(least, total * 1e-9))
            for total in observed.totals()
        )
        edges = edges_at(observed, *marks)
        return curve_of(edges.tp, edges.fp, self.classes, self.thresholds_at(edges.positions[1:]))
