"""The workers' side of resampling: for each resample, a few thousand sums that simply add up.

Rows are resampled N out of N across all partitions. Groups may span partitions, so each gets a
Poisson count that depends only on its name.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fasteval._counts.metrics import MetricSpec
from fasteval._counts.readers import OBSERVED, Sheets, Tally
from fasteval._counts.scorer import POOLED, Scorer, row_scorer
from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.classes import Classes
from fasteval._inputs.partitioned import rows_changed
from fasteval._kernels.lanes import LANES
from fasteval._resampling.jackknife import Jackknife
from fasteval._resampling.loop import Resampler, n_sheets_for
from fasteval._resampling.units import Units, stream_key
from fasteval._testset.partitioned.groups import group_names
from fasteval._testset.partitioned.histogram import Locator
from fasteval._testset.partitioned.summary import Source, entries
from fasteval._testset.sample import Sample, count_codes

_CHUNK = 1 << 17


class Binning(NamedTuple):
    """How one ranking's fine bins pool into the few that are resampled.

    Attributes:
        residuals: By area, the influence of a (positive, negative) in each fine bin, less its
            influence in the pooled bin. Summing it restores the variation that pooling loses.
        is_lossy: Whether any bins of the histogram were pooled.
    """

    fine: Locator
    pooled: Array
    residuals: Mapping[str, Array]
    is_lossy: bool

    @property
    def n_cells(self) -> int:
        return 2 * (int(self.pooled[-1]) + 1)


@dataclass(frozen=True)
class Layout:
    """The order of the sums: each model's labels and losses, each ranking's bins, the residuals."""

    classes: Classes
    specs: Sequence[MetricSpec]
    binnings: Mapping[Source, Binning]

    @property
    def corrected(self) -> list[tuple[int, str]]:
        """The models and metrics that have residuals."""
        pairs = ((model, name) for (model, _), b in self.binnings.items() for name in b.residuals)
        return list(dict.fromkeys(pairs))

    def scorers(self, sample: Sample, slots: Array, weights: Array) -> list[Scorer]:
        """For the labels and losses."""
        specs = [spec for spec in self.specs if spec.needs != "scores"]
        return [
            row_scorer(specs, self.classes, sample.truth, model, {}, slots, weights)
            for model in sample.models
        ]

    def tallies(
        self, sample: Sample, narrowed: Sample, slots: Array, weights: Array
    ) -> list[Tally]:
        tallies = [t for scorer in self.scorers(narrowed, slots, weights) for t in scorer.tallies]
        residuals = {pair: np.zeros(len(sample)) for pair in self.corrected}
        for source, binning in self.binnings.items():
            scores, positive, _ = entries(sample, source)
            bins, copies = binning.fine.bins_of(scores), len(scores) // len(sample)
            each = (c.repeat(copies) if source[1] == POOLED else c for c in (slots, weights))
            tallies.append(Tally(2 * binning.pooled[bins] + positive, binning.n_cells, *each))
            for name, table in binning.residuals.items():
                residuals[source[0], name] += table[bins, 1 - positive].reshape(-1, copies).sum(1)
        one_cell = np.zeros(len(sample), np.int32)
        weighed = (values * weights if len(weights) else values for values in residuals.values())
        return [*tallies, *(Tally(one_cell, 1, slots, values) for values in weighed)]


@dataclass(frozen=True)
class Job:
    """Some resamples of one segment.

    Attributes:
        stream: The seed, and which resamples these are.
        observations: Of each stratum, by partition.
    """

    layout: Layout
    stream: tuple[object, ...]
    n_resamples: int
    jackknife: Jackknife | None
    observations: Mapping[int, Array]
    stratify: bool

    def sums(self, partition: int, sample: Sample) -> Array:
        """Shape (cells, lanes). The lanes are the data, then the resamples, then the jackknife."""
        total: Array | float = 0.0
        for chunk, stream, totals in self._chunks(partition, sample):
            total = total + self._of_chunk(chunk, stream, totals)
        return np.asarray(total)

    def _chunks(
        self, partition: int, sample: Sample
    ) -> Iterator[tuple[Sample, object, Array | None]]:
        """Rows few enough for the cache, their random stream, and their share of each resample."""
        if not np.array_equal(self._sizes(sample), self.observations.get(partition, ())):
            raise rows_changed()
        chunks = (sample[rows] for rows in stretches(len(sample), _CHUNK))
        if sample.design.groups is not None:
            yield from ((chunk, self.stream, None) for chunk in chunks)
            return
        draws, left = self._share_of(partition), self.observations[partition]
        for number, chunk in enumerate(chunks):
            stream, counts = (self.stream, partition, number), self._sizes(chunk)
            own = _split(draws, counts, left, stream)
            draws, left = draws - own, left - counts
            yield chunk, stream, own

    def _sizes(self, sample: Sample) -> Array:
        """The observations in each stratum."""
        counts = count_codes(sample.truth, len(sample.classes), sample.design.frequency)
        return counts if self.stratify else counts.sum(keepdims=True)

    def _share_of(self, partition: int) -> Array:
        """A multinomial over the partitions by halving, so that each can find its own part."""
        sizes = np.array(list(self.observations.values()))
        position, start, stop = list(self.observations).index(partition), 0, len(sizes)
        shape = (n_sheets_for(self.n_resamples), sizes.shape[1], LANES)
        draws = np.broadcast_to(sizes.sum(axis=0)[:, None], shape)
        while stop - start > 1:
            middle = (start + stop) // 2
            part, whole = sizes[start:middle].sum(axis=0), sizes[start:stop].sum(axis=0)
            first = _split(draws, part, whole, (self.stream, "halves", start, stop))
            if position < middle:
                draws, stop = first, middle
            else:
                draws, start = draws - first, middle
        return draws

    def _of_chunk(self, chunk: Sample, stream: object, totals: Array | None) -> Array:
        design, narrowed = chunk.design, chunk.with_classes(self.layout.classes)
        if design.groups is None:
            units, slots = design.units(chunk.truth, len(chunk.classes), stratify=self.stratify)
        else:
            names = group_names(design.groups.values)
            units = Units(np.ones(len(names), np.uint8), names=names)
            slots = units.slots.take(design.groups.codes)
        tallies = self.layout.tallies(chunk, narrowed, slots, design.drawn_weights)
        observed = tallies
        if design.groups is not None:
            tallies = [tally.by_unit(len(units)) for tally in tallies]
        elif design.frequency is not None:
            observed = self.layout.tallies(chunk, narrowed, slots, design.observed_weights)

        def statistic(sheets: Sheets) -> Array:
            return np.concatenate([tally.sums(sheets) for tally in tallies])

        work = sum(len(tally.cells) + 8 * tally.n_cells for tally in tallies)
        resampler = Resampler(units, stream, 1, work, totals=totals)
        as_they_are = np.concatenate([tally.sums(OBSERVED) for tally in observed])
        if not self.n_resamples:
            return as_they_are
        resampled = resampler.with_jackknife(statistic, self.n_resamples, self.jackknife)
        return np.concatenate([as_they_are, *resampled], axis=1)


def _split(draws: Array, part: Array, whole: Array, stream: object) -> Array:
    """Of each stratum's draws from `whole` observations, those that land on `part` of them."""
    shares = part / np.maximum(whole, 1)
    return np.random.default_rng(int(stream_key(stream))).binomial(draws, shares[:, None])
