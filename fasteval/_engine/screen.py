"""A first look at very many slices: each one's value, and its spread over one sheet of resamples.

A breakdown is some columns of features, and its slices are numbered by their codes. A ranking is
sorted once, and each breakdown then deals its entries to the slices in that order.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from fasteval._engine.buckets import Bucketing, BucketSampler, few_groups
from fasteval._engine.exact import stacks_of, with_groups_cut
from fasteval._engine.ranked import units_of
from fasteval._engine.resample import spread_of
from fasteval._engine.scorer import Metrics, Scorer
from fasteval._engine.sizes import SampleSizes
from fasteval._engine.task import Settings, Task
from fasteval._engine.units import stream_key
from fasteval._inputs.arrays import NOTHING, Array
from fasteval._inputs.coded import Coded
from fasteval._inputs.limits import require_memory
from fasteval._kernels import steps
from fasteval._kernels.count import count_pairs
from fasteval._kernels.lanes import LANES
from fasteval._kernels.sort import fill_buckets
from fasteval._rows.counting import at_rows, count_codes
from fasteval._rows.sample import Predictions, Sample, Segments
from fasteval._rows.sheets import IN_ORDER, Ranking, Sheets
from fasteval._rows.summands import Ranked, memberships

Breakdown: TypeAlias = tuple[int, ...]

_WORTH_DEALING = 0.2  # Slices that hold a smaller share of the rows are quicker to sort anew.


class Split(NamedTuple):
    """Rows in `n` slices, by their features' codes. Those outside `among` get the code `n`."""

    columns: Breakdown
    widths: tuple[int, ...]
    among: Array | None = None

    @property
    def n(self) -> int:
        return math.prod(self.widths)

    def codes(self, features: Sequence[Array], rows: Array | None = None) -> Array:
        """`features` are those of the `rows`, or of every row."""
        codes: Array = np.zeros(len(features[0]), np.uint16 if self.n < 2**16 else np.int32)
        for column, width in zip(self.columns, self.widths, strict=True):
            codes *= width
            np.add(codes, features[column], out=codes, casting="unsafe")
        if self.among is not None:
            np.maximum(codes, ~at_rows(self.among, rows) * codes.dtype.type(self.n), out=codes)
        return codes


class _InOrder(NamedTuple):
    """A ranking's entries. Each `mark` is twice the entry's slot, plus its class."""

    rows: Array
    steps: Array
    marks: Array
    weights: Array
    features: Sequence[Array]

    def dealt(self, split: Split, stacks: Sequence[Array]) -> Iterator[Ranking]:
        codes = split.codes(self.features, self.rows)
        sizes, chosen = count_codes(codes, split.n + 1), np.concatenate(stacks)
        order = np.append(chosen, np.delete(np.arange(len(sizes)), chosen))
        starts, cursors = np.append(0, np.cumsum(sizes[order])), np.empty_like(sizes)
        keys, marks, weights = map(np.empty_like, (self.steps, self.marks, self.weights))
        for given, out in ((self.marks, marks), (self.weights, weights)):
            if len(given):
                cursors[order] = starts[:-1]
                fill_buckets(self.steps, 0, given, codes, cursors, keys, out)
        first = 0
        for stack in stacks:
            borders, first = starts[first : first + len(stack) + 1], first + len(stack)
            part, borders = slice(borders[0], borders[-1]), borders - borders[0]
            flags = marks[part].astype(np.uint8) & np.uint8(steps.POSITIVE)
            steps.mark_steps(borders, keys[part], flags, IN_ORDER)
            yield Ranking(flags, marks[part] >> 1, weights[part], borders)


class Screen:
    """Measures how badly the only model does in slices, or by how much the second is worse."""

    def __init__(
        self, sample: Sample, features: Sequence[Coded], task: Task, settings: Settings
    ) -> None:
        self._task, self._metrics = task, Metrics.of(task.asked, task.classes)
        self._features, self._n_threads = [own.codes for own in features], settings.n_threads
        self._sheets, self._slots, self._weights = _one_sheet(sample, settings.seed)
        needs_groups = any(own.is_of_groups for own in self._metrics.summands)
        design = sample.design if needs_groups else replace(sample.design, groups=None)
        self._sample = replace(sample, design=design)
        self._counted, self._counted_rows = memberships(self._sample)
        self._in_order = [] if self._metrics.summands else list(map(self._sorted, sample.models))

    def n_behind(self, split: Split) -> tuple[Array, Array]:
        """The observations that the metric rests on in each slice, and in the other rows."""
        counted, shape = self._counted, (len(self._counted.classes), split.n + 1)
        require_memory(
            200 * math.prod(shape),
            "Counting each class in each slice",
            "Lower `max_columns`, or drop the column of `features` that has the most values.",
        )
        counts, codes = np.zeros(shape), at_rows(split.codes(self._features), self._counted_rows)
        count_pairs(counted.truth, codes, self._frequency, counts)
        counts = counts[:, :-1]
        both = np.hstack([counts, counts.sum(axis=1, keepdims=True) - counts])
        spec, classes = self._task.asked[0], self._task.classes
        if spec.is_mean_over_classes and not classes.is_multilabel:
            # A class that a slice happens to lack would count as a failure there.
            averaged = both[classes.foreground]
            behind = averaged[averaged.any(axis=1)].min(axis=0, initial=both.max())
        else:
            sizes = SampleSizes.of_rows(classes, np.stack([both] * 3), False)
            with np.errstate(invalid="ignore", divide="ignore"):
                behind = sizes.behind(spec, sizes.units)
            is_of_all = not (spec.definition.per_class or classes.is_multilabel)
            if is_of_all and spec.definition.rests_on != "rows":
                # Agreement beyond chance is 0 wherever nearly all the rows are of one class.
                behind = np.minimum(behind, both.sum(axis=0) - both.max(axis=0))
        return behind[: split.n], behind[split.n :]

    def harm(self, split: Split, chosen: Array) -> Array:
        """By chosen slice, the value and then 63 replicates, signed so that more is worse.

        `chosen` ascends, and none of them is empty.
        """
        codes = split.codes(self._features)
        sizes = count_codes(codes, split.n + 1)
        stacks = stacks_of(sizes, chosen, self._task)
        if self._in_order and sizes[chosen].sum() > _WORTH_DEALING * len(codes):
            scorers = self._dealt(split, stacks)
        else:
            scorers = self._stacked(Coded(codes, np.arange(split.n + 1)), stacks)
        found = np.empty((len(chosen), LANES))
        for stack, by_model in zip(stacks, scorers, strict=True):
            with np.errstate(invalid="ignore"):
                first, *others = map(self._values, by_model)
                found[chosen.searchsorted(stack)] = others[0] - first if others else first
        return -found if self._task.asked[0].higher_is_better else found

    def harm_in(self, rows: Array | None) -> Array:
        """`harm` of the rows of a mask, or of all."""
        if rows is not None and not rows.any():
            return np.full(LANES, np.nan)
        return self.harm(Split((), (), rows), np.zeros(1, int))[0]

    def _values(self, scorer: Scorer) -> Array:
        """A distance loses what noise can add to it, or every small slice would be a candidate."""
        if not scorer.metrics.distances:
            return np.asarray(scorer.values(self._sheets)[0])
        gaps = scorer.gaps(self._task.asked[0], self._sheets)
        values: Array = abs(gaps).sum(axis=0)
        noise = spread_of(abs(gaps[..., 1:] - gaps[..., :1]).sum(axis=0)).mean
        return values - noise[:, None] * (len(self._task.models) == 1)

    @cached_property
    def _frequency(self) -> Array:
        frequency = self._counted.design.frequency
        return NOTHING if frequency is None else frequency.astype(float)

    def _sorted(self, model: Predictions) -> Mapping[Ranked, _InOrder]:
        found = {}
        for key in self._metrics.rankings:
            order = key.order(self._sample, model, keep_rows=True, n_threads=self._n_threads)
            slots, weights, *features = (
                at_rows(own, order.rows, self._n_threads)
                for own in (self._slots, self._weights, *self._features)
            )
            closes = order.flags & steps.CLOSES > 0
            ranks = np.cumsum(closes, dtype=np.int32) - closes
            marks = 2 * slots + (order.flags & steps.POSITIVE)
            found[key] = _InOrder(order.rows, ranks, marks, weights, features)
        return found

    def _dealt(self, split: Split, stacks: Sequence[Array]) -> Iterator[list[Scorer]]:
        by_model = [
            {key: entries.dealt(split, stacks) for key, entries in own.items()}
            for own in self._in_order
        ]
        for stack in stacks:
            rankings = ({key: next(parts) for key, parts in own.items()} for own in by_model)
            yield [Scorer(self._metrics, rankings=own, n_segments=len(stack)) for own in rankings]

    def _stacked(self, by: Coded, stacks: Sequence[Array]) -> Iterator[list[Scorer]]:
        segments = Segments(replace(self._sample, by=by))
        held, keys = np.array(segments.names), self._metrics.rankings
        for stack in stacks:
            sample, rows = segments.stacked(held.searchsorted(stack))
            sample, drawn = with_groups_cut(sample), (self._slots, self._weights)
            slots, weights = (at_rows(own, rows) for own in drawn)
            yield [
                Scorer.of_rows(
                    self._metrics,
                    sample,
                    model,
                    {key: key.order(sample, model, keep_rows=True) for key in keys},
                    slots,
                    weights,
                )
                for model in sample.models
            ]


def _one_sheet(sample: Sample, seed: int) -> tuple[Sheets, Array, Array]:
    """A sheet whose first lane is the rows as they are, and each row's slot and weight in it."""
    design = sample.design
    if design.frequency is not None and design.groups is None:
        (units, slots), weights = units_of(design, sample.truth, None), design.drawn_weights
    else:  # A sheet of buckets stays in the cache.
        groups = None if design.groups is None else few_groups(design.groups)
        bucketing = Bucketing.of(seed, 1, groups)
        (sampler, of_buckets), ((buckets, weights),) = (
            BucketSampler.plain(bucketing),
            bucketing.layers(sample),
        )
        units, slots = sampler.units, of_buckets.take(buckets)
    sheets = units.blank(1)
    units.draw(sheets, stream_key(seed, "screen"), 0)
    sheets.narrow[0, :, 0], sheets.wide[0, :, 0] = units.row_sizes, units.sizes[units.wide_units]
    return sheets, slots.astype(np.int32, copy=False), weights.astype(float, copy=False)
