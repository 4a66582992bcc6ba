"""One draw of resamples, shared by every metric, model and segment, and what it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fasteval._bootstrap.jackknife import Jackknife
from fasteval._bootstrap.loop import Resampler
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.units import Units
from fasteval._inputs.arrays import Array
from fasteval._inputs.limits import require_memory
from fasteval._kernels.lanes import LANES
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.scorer import Scorer
from fasteval._rows.sheets import Sheets

BINS, BUCKETS = "bins", "buckets"

Advance = Callable[[float], None]
Panel = Sequence[Scorer]  # the same metrics of the same rows, with a scorer for each model

_CALLS_PER_METRIC = 8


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

    def recentred(self, values: Array, scheme: tuple[str, ...]) -> "Draws":
        """Replicates of a stand-in statistic, moved (in place) to lie around the true one."""
        shift = (values - self.values)[:, None]
        replicates = np.add(self.replicates, shift, out=self.replicates)
        np.clip(replicates, *self.spec.bounds, out=replicates)
        left_out = None if self.left_out is None else self.left_out + shift
        return replace(self, values=values, left_out=left_out, scheme=scheme)


class Urn(NamedTuple):
    """The units to draw, and what turns their counts into the sheets that scorers read."""

    units: Units
    prepare: Callable[[Sheets], Sheets] = lambda sheets: sheets


def observed(panel: Panel) -> list[Draws]:
    values = np.stack([scorer.values()[:, 0] for scorer in panel], axis=1)
    nothing = np.empty((len(panel), 0))
    return [Draws(spec, own, nothing) for spec, own in zip(panel[0].specs, values, strict=True)]


def resampled(
    urn: Urn,
    panels: Sequence[Panel],
    values: Sequence[Sequence[Draws]],
    settings: Settings,
    advance: Advance = lambda share: None,
) -> list[list[Draws]]:
    """`values`, which are by panel and metric, with their replicates."""
    scorers = [scorer for panel in panels for scorer in panel]

    def statistic(sheets: Sheets) -> Array:
        sheets = urn.prepare(sheets)
        return np.concatenate([scorer.values(sheets) for scorer in scorers])

    n_cells = max(sum(tally.n_cells for tally in scorer.all_tallies) for scorer in scorers)
    require_memory(
        32 * LANES * n_cells, "Resampling whole matrices", "Use built-in metrics, not a Metric."
    )
    work = sum(scorer.size for scorer in scorers)
    n_calls = _CALLS_PER_METRIC * sum(len(own.specs) + len(own.rankings) for own in scorers)
    resampler = Resampler(urn.units, settings.seed, settings.n_threads, work, advance, n_calls)
    jackknife = Jackknife.of(urn.units) if settings.needs_jackknife else None
    replicates, left_out = resampler.with_jackknife(statistic, settings.n_resamples, jackknife)
    drawn, start = [], 0
    for panel, own in zip(panels, values, strict=True):
        stop = start + len(panel) * len(own)
        rows = [slice(start + index, stop, len(own)) for index in range(len(own))]
        drawn.append(
            [
                replace(one, replicates=replicates[at], left_out=left_out[at], jackknife=jackknife)
                for one, at in zip(own, rows, strict=True)
            ]
        )
        start = stop
    return drawn
