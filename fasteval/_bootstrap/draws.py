"""One draw of resamples, shared by every metric, model and segment, and what it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fasteval._bootstrap.gaps import GapReader
from fasteval._bootstrap.jackknife import Jackknife
from fasteval._bootstrap.loop import Resampler
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.units import Units
from fasteval._inputs.arrays import Array
from fasteval._inputs.limits import require_memory
from fasteval._kernels.lanes import LANES
from fasteval._metrics.calibration import distance_of
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.scorer import Scorer
from fasteval._rows.sheets import OBSERVED, Sheets

BINS, BUCKETS = "bins", "buckets"

Advance = Callable[[float], None]
Panel = Sequence[Scorer]  # the same metrics of the same rows, with a scorer for each model

_CALLS_PER_METRIC = 8


@dataclass(frozen=True)
class Draws:
    """The values and replicates of one metric. Each array has a first axis of models.

    Attributes:
        left_out: The values under the jackknife.
        scheme: How the resamples differ from exact N out of N, if they do.
        error_bounds: How far the values can be from the exact ones, if they can.
        errors: For a calibration distance, the least and the most that each resample overshoots.
    """

    spec: MetricSpec
    values: Array
    replicates: Array
    left_out: Array | None = None
    jackknife: Jackknife | None = None
    scheme: tuple[str, ...] = ()
    error_bounds: Array | None = None
    errors: Array | None = None

    def recentred(self, exact: "Draws", scheme: tuple[str, ...]) -> "Draws":
        """Shift a stand-in's replicates, in place, to lie around the `exact` values."""
        shift = (exact.values - self.values)[:, None]
        replicates = np.add(self.replicates, shift, out=self.replicates)
        np.clip(replicates, *self.spec.bounds, out=replicates)
        left_out = None if self.left_out is None else self.left_out + shift
        return replace(
            self,
            values=exact.values,
            left_out=left_out,
            scheme=scheme,
            error_bounds=exact.error_bounds,
        )


class Urn(NamedTuple):
    """The units to draw, and what turns their counts into the sheets that scorers read."""

    units: Units
    prepare: Callable[[Sheets], Sheets] = lambda sheets: sheets


def observed(panel: Panel) -> list[Draws]:
    values = np.stack([scorer.values()[:, 0] for scorer in panel], axis=1)
    nothing = np.empty((len(panel), 0))
    return [Draws(spec, own, nothing) for spec, own in zip(panel[0].specs, values, strict=True)]


def _as_they_are(urn: Urn) -> Sheets:
    sheets = urn.units.blank(1)
    urn.units.fill_observed(sheets)
    return urn.prepare(sheets)


def resampled(
    urn: Urn,
    panels: Sequence[Panel],
    values: Sequence[Sequence[Draws]],
    settings: Settings,
    advance: Advance = lambda share: None,
) -> list[list[Draws]]:
    """Add replicates to the observed `values`, which are by panel and metric."""
    scorers = [scorer for panel in panels for scorer in panel]
    has_gaps = any(distance_of(spec) for scorer in scorers for spec in scorer.specs)
    as_they_are = _as_they_are(urn) if has_gaps else OBSERVED
    readers = [[GapReader(scorer, as_they_are) for scorer in panel] for panel in panels]

    def statistic(sheets: Sheets) -> Array:
        sheets = urn.prepare(sheets)
        return np.concatenate([reader.values(sheets) for own in readers for reader in own])

    n_cells = max(sum(tally.n_cells for tally in scorer.all_tallies) for scorer in scorers)
    require_memory(
        32 * LANES * n_cells, "Resampling whole matrices", "Use built-in metrics, not a Metric."
    )
    require_memory(
        8 * settings.n_resamples * sum(reader.n_gaps for own in readers for reader in own),
        "Resampling the gaps in calibration",
        "Lower `n_resamples`, or ask for fewer bins or segments.",
    )
    work = sum(scorer.size for scorer in scorers)
    n_calls = _CALLS_PER_METRIC * sum(len(own.specs) + len(own.rankings) for own in scorers)
    resampler = Resampler(urn.units, settings.seed, settings.n_threads, work, advance, n_calls)
    jackknife = Jackknife.of(urn.units) if settings.needs_jackknife else None
    replicates, left_out = resampler.with_jackknife(statistic, settings.n_resamples, jackknife)
    drawn, start = [], 0
    for by_model, own in zip(readers, values, strict=True):
        firsts = start + np.cumsum([0, *(len(own) + reader.n_gaps for reader in by_model)])
        start, found = int(firsts[-1]), []
        is_even = len(set(np.diff(firsts).tolist())) == 1
        for index, one in enumerate(own):
            # A slice is a view, where a list of rows would be copied.
            even = slice(firsts[0] + index, start, firsts[1] - firsts[0])
            at, errors = even if is_even else firsts[:-1] + index, None
            if distance_of(one.spec):
                pairs = zip(by_model, firsts, strict=False)
                errors = np.stack([r.errors(one.spec, replicates[first:]) for r, first in pairs])
            resampled = replace(one, replicates=replicates[at], errors=errors)
            found.append(replace(resampled, left_out=left_out[at], jackknife=jackknife))
        drawn.append(found)
    return drawn
