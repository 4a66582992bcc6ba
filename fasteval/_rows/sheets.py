"""Two ways to read resamples: a ranking that is swept, and a tally that is summed.

Both are lists of entries. An entry takes its count from a unit, and multiplies it by a weight.
Empty `units` mean that entry i reads unit i, and empty `weights` that every weight is 1.

Either may hold several segments. Its "resamples" are then each sheet's lanes for one segment after
another, so no formula needs to know of segments.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array, on_a_cache_line, ratio, stretches, whole
from fasteval._kernels import optimum, steps, sweep
from fasteval._kernels.lanes import LANES
from fasteval._kernels.optimum import best_point
from fasteval._kernels.threads import unlocked_property

IN_ORDER = np.empty(0, np.int32)

_LANDMARK_SPACING = 64

_ROUNDING = 1e-12  # 9 of 10 meets a specificity of 0.9, although 1 - 0.9 is below 0.1 in doubles


class Sheets(NamedTuple):
    """Counts of shape (sheets, rows, 64). Unit u is row u of `narrow`, or row ~u of `wide`."""

    narrow: Any
    wide: Any

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of sheets and of lanes."""
        return (1, 1) if self.narrow is None else (len(self.narrow), LANES)

    def part(self, start: int, stop: int | None) -> "Sheets":
        return Sheets(self.narrow[start:stop], self.wide[start:stop])

    def with_constant(self) -> "Sheets":
        """Append a row to `wide` that is 1 in every lane, for weight that is not resampled."""
        ones = np.ones((len(self.wide), 1, LANES))
        return Sheets(self.narrow, np.concatenate([self.wide, ones], axis=1))

    def by_sheet(self, *values: Array) -> Array:
        """Arrays with an element for each resample, in the layout that kernels read."""
        return np.stack([value.reshape(-1, self.shape[1]) for value in values], axis=1)


OBSERVED = Sheets(None, None)  # the data as they are: one "resample", with every count 1


def _blank(sheets: Sheets, n_segments: int, n_values: int) -> Array:
    """Zeros for a kernel to write to, of shape (sheets x segments, values, lanes)."""
    n_sheets, n_lanes = sheets.shape
    shape = (n_sheets * n_segments, n_values, n_lanes)
    # Adding many lanes is about 20% faster when the sums start on a cache line.
    return on_a_cache_line(np.zeros, shape, float) if n_lanes > 1 else np.zeros(shape)


def by_resample(by_sheet: Array) -> Array:
    """From the kernels' (runs, values, lanes) to (values, resamples)."""
    return by_sheet.transpose(1, 0, 2).reshape(by_sheet.shape[1], -1)


@dataclass(frozen=True)
class Ranking:
    """Entries in descending order of score, with the flags of `_kernels.steps`."""

    flags: Array
    units: Array = field(default_factory=lambda: IN_ORDER)
    weights: Array = field(default_factory=lambda: NOTHING)
    starts: Array = field(default_factory=lambda: NOTHING)

    def __post_init__(self) -> None:
        if not len(self.starts):
            object.__setattr__(self, "starts", whole(len(self.flags)))

    @classmethod
    def of_steps(cls, positives: Array, negatives: Array) -> "Ranking":
        """Build a ranking from the weight of each class in each step."""
        weights = np.stack([negatives, positives], axis=1, dtype=float)
        present = weights != 0
        return cls(step_flags(present), weights=weights.ravel().compress(present.ravel()))

    @classmethod
    def stacked(cls, parts: Sequence["Ranking"]) -> "Ranking":
        """The segments of rankings that all have units, and either all or none have weights."""
        lengths = np.concatenate([np.diff(own.starts) for own in parts])
        columns = zip(*((own.flags, own.units, own.weights) for own in parts), strict=True)
        flags, units, weights = map(np.concatenate, columns)
        return cls(flags, units, weights, np.append(0, np.cumsum(lengths)))

    def sweep(
        self, kernel: Callable[..., None], sheets: Sheets, n_values: int, *more: Any
    ) -> Array:
        """The kernel's values, of shape (values, resamples)."""
        return by_resample(self._run(kernel, sheets, n_values, *more))

    def _run(self, kernel: Callable[..., None], sheets: Sheets, n_values: int, *more: Any) -> Array:
        out = _blank(sheets, len(self.starts) - 1, n_values)
        weights = np.asarray(self.weights, float)
        kernel(self.flags, self.units, weights, *sheets, self.starts, *more, out)
        return out

    def running_totals(self, sheets: Sheets) -> Array:
        """The cumulative tp and fp by block, for `optimum.best_point`. The last two are totals."""
        n_blocks = -(-int(np.diff(self.starts).max()) // optimum.BLOCK)
        return self._run(optimum.running_totals, sheets, 2 * n_blocks + 2)

    def segment(self, index: int) -> "Ranking":
        return self[self.starts[index] : self.starts[index + 1]]

    def n_steps(self) -> int:
        parts = stretches(len(self.flags))
        return sum(int(np.count_nonzero(self.flags[part] & steps.CLOSES)) for part in parts)

    def totals(self) -> Array:
        """The observed weight of the positives and of the negatives."""
        return self.landmarks[-1, 1:].copy()

    @unlocked_property
    def landmarks(self) -> Array:
        """The observed (position, tp, fp) at intervals, so that a search can skip between them."""
        found = np.empty((len(self.flags) // _LANDMARK_SPACING + 2, 3))
        weights = self.weights.astype(float, copy=False)
        return found[: steps.find_landmarks(self.flags, weights, _LANDMARK_SPACING, found)]

    def __getitem__(self, entries: slice) -> "Ranking":
        """A slice of whole steps. It can be resampled only if `units` is not empty."""
        return Ranking(self.flags[entries], self.units[entries], self.weights[entries])

    def curve(self) -> tuple[Array, Array]:
        """The observed tp and fp at zero and after each step."""
        n_points = self.n_steps() + 1
        tp, fp = np.empty(n_points), np.empty(n_points)
        steps.cumulate(self.flags, self.weights.astype(float, copy=False), tp, fp)
        return tp, fp


def step_flags(present: Array) -> Array:
    """Flags for the entries of steps, given whether each step has (negatives, positives)."""
    mixed = (present[:, 0] & present[:, 1]).view(np.uint8)
    flags = np.empty(present.shape, np.uint8)
    flags[:, 0] = np.array([steps.CLOSES, steps.OPENS_TIE], np.uint8).take(mixed)
    flags[:, 1] = steps.POSITIVE + steps.CLOSES + steps.TIED * mixed
    return flags.ravel().compress(present.ravel())


def flags_of(steps_of_entries: Array, positive: Array) -> Array:
    """Flags for entries that are sorted by step, with the negatives first in each."""
    flags = positive.astype(np.uint8)
    steps.mark_steps(whole(len(flags)), np.asarray(steps_of_entries, np.int64), flags, IN_ORDER)
    return flags


def product(first: Array, second: Array) -> Array:
    """Multiply two columns, where an empty column stands for all 1."""
    return first * second if len(first) and len(second) else first if len(first) else second


@dataclass(frozen=True)
class CellSums:
    """Entries that each add to one sum. `cells` count on through the `n_cells` of each segment."""

    cells: Array
    n_cells: int
    units: Array = field(default_factory=lambda: IN_ORDER)
    weights: Array = field(default_factory=lambda: NOTHING)
    n_segments: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "cells", self.cells.astype(np.int32, copy=False))

    @property
    def size(self) -> int:
        """Entries read and cells written for one resample, as a measure of work."""
        return len(self.cells) + 8 * self.n_cells * self.n_segments

    def sums(self, sheets: Sheets) -> Array:
        """Each cell's sum in each resample, of shape (cells, resamples)."""
        out = _blank(sheets, self.n_segments, self.n_cells)
        by_sheet = out.reshape(sheets.shape[0], -1, sheets.shape[1])
        sweep.tally(self.cells, self.units, np.asarray(self.weights, float), *sheets, by_sheet)
        return by_resample(out)

    def by_unit(self, n_units: int) -> "CellSums":
        """Add up the entries that share a unit and a cell, if that must halve their number."""
        n_cells = self.n_cells * self.n_segments
        if 2 * n_units * n_cells > len(self.cells):
            return self
        lowest = int(self.units.min())  # wide units are negative
        pairs = (self.units.astype(np.int64) - lowest) * n_cells + self.cells
        weights = np.bincount(pairs, self.weights if len(self.weights) else None).astype(float)
        (used,) = weights.nonzero()
        units, cells = np.divmod(used, n_cells)
        units = (units + lowest).astype(np.int32)
        return replace(self, cells=cells, units=units, weights=weights[used])


class Optimum(NamedTuple):
    """The best value of a goal (see `best_point`) among the thresholds within some limits.

    Only a sensitivity can have a `least_precision`.
    """

    goal: int
    least_tpr: float = 0.0
    most_fpr: float = 1.0
    least_precision: float = 0.0

    @property
    def least_odds(self) -> tuple[float, float]:
        """The least tp / fp as a fraction, since a precision of 1 makes it infinite."""
        return self.least_precision, round(1 - self.least_precision, 15) * (1 + _ROUNDING)

    def limits(self, positives: Array, negatives: Array) -> tuple[Array, Array]:
        """The least tp and the most fp."""
        return (
            positives * (self.least_tpr * (1 - _ROUNDING)),
            negatives * (self.most_fpr * (1 + _ROUNDING)),
        )


class Sweep:
    """One ranking read under some resamples. Each method gives a value for every resample."""

    def __init__(self, ranking: Ranking, sheets: Sheets) -> None:
        self.ranking, self.sheets = ranking, sheets
        self._totals: Array | None = None

    @unlocked_property
    def _discordance(self) -> Array:
        return self.ranking.sweep(sweep.discordance, self.sheets, 3)

    @unlocked_property
    def _running(self) -> Array:
        return self.ranking.running_totals(self.sheets)

    @property
    def totals(self) -> Array:
        """The weight of the positives and of the negatives."""
        return self._discordance[:2] if self._totals is None else self._totals

    def area(self, max_fpr: float = 1.0) -> Array:
        if max_fpr == 1:
            sums = self._discordance  # Indexing an array is faster than unpacking it.
            pairs = sums[0] * sums[1]
            return ratio(pairs - sums[2], pairs)
        positives, negatives = self.totals
        limits = self.sheets.by_sheet(max_fpr * negatives)
        (area,) = self.ranking.sweep(sweep.partial_area, self.sheets, 1, limits)
        chance = max_fpr**2 / 2  # McClish's scale puts chance at 1/2 and perfection at 1
        return (1 + (ratio(area, positives * negatives) - chance) / (max_fpr - chance)) / 2

    def average_precision(self) -> Array:
        values = self.ranking.sweep(sweep.precision_sum, self.sheets, 3)
        self._totals = values[:2]
        return self._if_both_classes(ratio(values[2], values[0]))

    def best(self, optimum: Optimum) -> tuple[Array, Array]:
        """The best value, and the number of entries above the threshold that first attains it."""
        self._totals = totals = by_resample(self._running[:, -2:])
        least_tp, most_fp = optimum.limits(*totals)
        # Finding every positive needs no slack, which could pass over the light ones.
        least_tp = totals[0] if optimum.least_tpr == 1 else least_tp
        odds = (np.full_like(most_fp, own) for own in optimum.least_odds)
        bounds = self.sheets.by_sheet(*totals, least_tp, most_fp, *odds)
        more = (optimum.goal, self._running, bounds)
        value, place = self.ranking.sweep(best_point, self.sheets, 2, *more)
        return self._if_both_classes(value), self._if_both_classes(place)

    def positives_within(self, budgets: Array) -> Array:
        """The weight of the positives in the top `budgets` of weight. A tie counts pro rata."""
        limits = self.sheets.by_sheet(budgets)
        return self.ranking.sweep(sweep.positives_within, self.sheets, 1, limits)[0]

    def sensitivities(self, rates: Array) -> Array:
        """The height of the ROC curve at ascending false positive rates: (rates, resamples)."""
        totals, limits = self.sheets.by_sheet(*self.totals), rates * (1 + _ROUNDING)
        tp = self.ranking.sweep(sweep.curve_at, self.sheets, len(rates), totals, limits)
        return self._if_both_classes(ratio(tp, self.totals[0]))

    def _if_both_classes(self, values: Array) -> Array:
        return np.where(self.totals.all(axis=0), values, np.nan)
