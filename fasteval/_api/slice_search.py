"""The search for slices: screen them all, and put the strongest through the whole pipeline."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from fasteval._engine.pipeline import reduce_rows, replicate
from fasteval._engine.resample import Advance, spread_of
from fasteval._engine.screen import Breakdown, Screen, Split
from fasteval._engine.sizes import LEAST_UNITS_FOR_AUTO, SampleSizes
from fasteval._engine.source import InMemory
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded, objects
from fasteval._inputs.errors import Caveats, InputError
from fasteval._inputs.limits import MOST_BREAKDOWNS, MOST_SLICES
from fasteval._intervals.estimate import Difference
from fasteval._intervals.estimates import Estimates
from fasteval._intervals.finish import ROUNDING, limits_of_a_difference
from fasteval._intervals.gaps import gaps
from fasteval._intervals.proportions import ClopperPearson, Wilson
from fasteval._intervals.rules import (
    Mover,
    Normal,
    Rule,
    critical_value,
    normal_cdf,
    quietly,
    unwidened,
    widened,
)
from fasteval._kernels.threads import in_threads
from fasteval._rows.sample import Sample

Terms: TypeAlias = tuple[tuple[int, int], ...]  # a slice, as a code for each of some features

LEAST_UNITS = LEAST_UNITS_FOR_AUTO

_LEAST_SHARE_OF_Z = 0.72  # The screen's z is off by about 9%, and this allows three times that.
_LARGE = 0.25  # All the rows cannot stand in for the others, if a slice has this share of them.
_SCREENING = 0.8  # of the progress bar
# The z by which a part of a slice must be worse than the rest of it, to be described on its own.
_TO_KEEP_A_COLUMN, _TO_ADD_A_COLUMN = 2.5, 3.0
_NOT_WORSE = 2.0
_SIDES = objects(["inside", "outside"])


class WorseSlice(NamedTuple):
    """A slice that is worse. Its bounds and `pvalue_adjusted` allow for every slice tried."""

    terms: Terms
    difference: Difference


def breakdowns_of(features: Mapping[str, Coded], max_columns: int) -> list[Breakdown]:
    """Every set of up to `max_columns` features that vary, unless their slices are too many."""
    widths = {name: len(own.values) for name, own in features.items()}
    varying = [column for column, width in enumerate(widths.values()) if width > 1]
    sizes = range(1, min(max_columns, len(varying)) + 1)
    by_size = [1] + [0] * len(sizes)
    for width in (width for width in widths.values() if width > 1):
        by_size = [1, *(by_size[size] + by_size[size - 1] * width for size in sizes)]
    if (n_slices := sum(by_size[1:])) > MOST_SLICES:
        widest = max(widths, key=widths.__getitem__)
        raise InputError(
            f"`features` make {n_slices:,} slices, and the limit is {MOST_SLICES:,}. Drop "
            f"`{widest}`, which has {widths[widest]:,} values, or lower `max_columns`."
        )
    if (n_sets := sum(math.comb(len(varying), size) for size in sizes)) > MOST_BREAKDOWNS:
        raise InputError(
            f"`features` make {n_sets:,} sets of columns, and the limit is {MOST_BREAKDOWNS:,}. "
            "Drop some columns, or lower `max_columns`."
        )
    return [own for size in sizes for own in combinations(varying, size)]


def _measured(sample: Sample, task: Task, settings: Settings) -> tuple[Estimates, SampleSizes]:
    """The usual pipeline. A slice that is only looked at has no warnings to give."""
    caveats = Caveats()
    reduced = reduce_rows(InMemory(sample, settings.n_threads), task, settings, caveats)
    replicates = replicate(reduced, settings, caveats, lambda _: None)
    return Estimates(reduced, replicates, settings, caveats), reduced.evidence.sizes


@dataclass
class SliceSearch:
    """Takes the strongest slice, sets its rows aside, and looks again at the other candidates."""

    sample: Sample
    features: Sequence[Coded]
    task: Task
    settings: Settings
    n_tried: int = 0

    def __post_init__(self) -> None:
        self._screen = Screen(self.sample, self.features, self.task, self.settings)
        self._spec, self._is_paired = self.task.asked[0], len(self.task.models) > 1
        self.unjudged: list[Terms] = []  # These seem clearly worse, but got no interval.
        self._left: Array | None = None  # the rows outside the slices found so far

    def run(self, breakdowns: Sequence[Breakdown], most: int, advance: Advance) -> list[WorseSlice]:
        looked = []
        for columns, scores in self._scores(dict.fromkeys(breakdowns), None, not self._is_paired):
            self.n_tried += len(scores[0])
            looked.append((columns, scores))
            advance(_SCREENING / len(breakdowns))
        found, queue = list[WorseSlice](), self._by_terms(looked, self._least)
        while queue and len(found) < most:
            lead, shown = max(queue, key=queue.__getitem__), None
            if self._is_promising(lead, queue[lead]):
                tried = dict.fromkeys([self._best_described(lead, queue), lead])
                shown = next(
                    filter(None, (self._confirmed(own, queue[own]) for own in tried)), None
                )
            del queue[lead if shown is None else shown.terms]
            if shown:
                found.append(shown)
                self._left = self._among_left(~self._rows(shown.terms))
                queue = self._again(list(queue), self._left, not self._is_paired, self._least)
                advance((1 - _SCREENING) / most)
        advance((1 - _SCREENING) * (1 - len(found) / most))
        return sorted(found, key=_weakness)

    @property
    def _critical(self) -> float:
        """Bonferroni's critical value."""
        return critical_value(1 - (1 - self.settings.confidence_level) / max(self.n_tried, 1))

    @property
    def _least(self) -> float:
        return _LEAST_SHARE_OF_Z * self._critical

    @cached_property
    def _error_of_all(self) -> float:
        return float(np.nan_to_num(spread_of(self._screen.harm_in(None)[1:]).standard_error))

    def _rows(self, terms: Terms) -> Array:
        masks = [self.features[column].codes == code for column, code in terms]
        return np.asarray(np.logical_and.reduce(masks))

    def _among_left(self, rows: Array) -> Array:
        return rows if self._left is None else rows & self._left

    def _widths(self, columns: Breakdown) -> tuple[int, ...]:
        return tuple(len(self.features[column].values) for column in columns)

    def _scores(
        self, wanted: Mapping[Breakdown, Any], among: Array | None, is_relative: bool
    ) -> Iterator[tuple[Breakdown, tuple[Array, Array]]]:
        """By breakdown, the codes of the slices that are large enough, and the rough z of each.

        `wanted` has the codes to look at, or None for all. With `is_relative`, a slice is set
        against the other rows `among` those.
        """
        screen = self._screen
        overall = screen.harm_in(among) if is_relative and wanted else np.zeros(1)

        def look(columns: Breakdown) -> tuple[Array, Array]:
            split = Split(columns, self._widths(columns), among)
            own, rest = screen.n_behind(split)
            fewest = np.minimum(own, rest) if is_relative else own
            (chosen,) = np.nonzero(fewest >= LEAST_UNITS)
            chosen = chosen if wanted[columns] is None else np.intersect1d(chosen, wanted[columns])
            if not len(chosen):
                return chosen, np.empty(0)
            others = np.tile(overall, (len(chosen), 1))
            for place in np.flatnonzero((own > _LARGE * (own + rest))[chosen] & is_relative):
                outside = ~self._rows(self._terms(columns, chosen[place]))
                others[place] = screen.harm_in(outside if among is None else outside & among)
            return chosen, _rough_z(screen.harm(split, chosen), others, fewest[chosen])

        return zip(wanted, in_threads(look, wanted, self.settings.n_threads), strict=True)

    def _terms(self, columns: Breakdown, code: Any) -> Terms:
        codes = map(int, np.unravel_index(code, self._widths(columns)))
        return tuple(zip(columns, codes, strict=True))

    def _by_terms(self, looked: Any, least: float) -> dict[Terms, float]:
        return {
            self._terms(columns, code): float(own)
            for columns, (codes, z) in looked
            for code, own in zip(codes[z > least], z[z > least], strict=True)
        }

    def _again(
        self, slices: Sequence[Terms], among: Array, is_relative: bool, least: float
    ) -> dict[Terms, float]:
        """Those of the slices whose z, `among` some rows, is above the `least`."""
        wanted: dict[Breakdown, list[Any]] = {}
        for terms in slices:
            columns, codes = zip(*terms, strict=True)
            wanted.setdefault(columns, []).append(
                np.ravel_multi_index(codes, self._widths(columns))
            )
        return self._by_terms(self._scores(wanted, among, is_relative), least)

    def _is_promising(self, terms: Terms, z: float) -> bool:
        """The screen counts rows, which may come from a few groups or have uneven weights."""
        if self.sample.design.is_independent:
            return True
        sizes = SampleSizes.of(self.sample[np.flatnonzero(self._among_left(self._rows(terms)))])
        n_units = np.maximum(sizes.behind(self._spec, sizes.effective), 2)
        is_strong = bool(_as_normal(z, n_units) > self._least)
        return is_strong and not sizes.is_short(self._spec, LEAST_UNITS)

    def _best_described(self, terms: Terms, queue: Mapping[Terms, float]) -> Terms:
        """Drop a column that makes no clear difference, or else add one that does."""
        wider = {
            other: self._again([terms], self._among_left(self._rows(other)), True, 0).get(terms, 0)
            for other in combinations(terms, len(terms) - 1)
            if other in queue
        }
        if wider and min(wider.values()) < _TO_KEEP_A_COLUMN:
            return self._best_described(min(wider, key=wider.__getitem__), _without(queue, terms))
        rows = self._among_left(self._rows(terms))
        parts = [own for own in queue if len(own) == len(terms) + 1 and set(terms) < set(own)]
        if not (worse := self._again(parts, rows, True, _TO_ADD_A_COLUMN)):
            return terms
        part = max(worse, key=worse.__getitem__)
        others = np.zeros(1) if self._is_paired else self._screen.harm_in(self._among_left(~rows))
        rest = _rough_z(self._screen.harm_in(rows & ~self._rows(part))[None], others, 1e9)[0]
        if rest > _NOT_WORSE and worse[part] * _LEAST_SHARE_OF_Z < self._critical:
            return terms
        return self._best_described(part, _without(queue, terms))

    def _confirmed(self, terms: Terms, z: float) -> WorseSlice | None:
        """A slice must be worse as it is, and also without the rows of those found before."""
        rows, left = self._rows(terms), self._left
        overlaps = left is not None and (not self._is_paired or bool((rows & ~left).any()))
        for among in [left] * overlaps + [None]:
            found, by_chance = self._difference(rows, among)
            if math.isnan(found.low) and z > self._critical:
                self.unjudged.append(terms)
            if (difference := self._if_worse(found, by_chance)) is None:
                return None
        return WorseSlice(terms, cast(Difference, difference))

    def _difference(self, rows: Array, among: Array | None) -> tuple[Difference, float]:
        """The slice's difference, and the least standard error to judge it by.

        An unlucky slice can seem to vary less than as many of the other rows would.
        """
        task, settings, spec = self.task, self.settings, self._spec
        if self._is_paired:
            inside = self.sample[np.flatnonzero(rows if among is None else rows & among)]
            found = _measured(inside, task, settings)[0].difference(0, 1, 0)
            by_chance = self._error_of_all * math.sqrt(len(self.sample) / len(inside))
        else:
            sample = replace(self.sample, by=Coded((~rows).view(np.uint8), _SIDES))
            sample = sample if among is None else sample[np.flatnonzero(among)]
            estimates, sizes = _measured(sample, task, settings)
            own, rest = (estimates.estimate(0, 0, side) for side in (1, 2))
            found = gaps([own], rest, np.ones(1, bool), spec, settings, is_ratio=False)[0]
            _, n_own, n_rest = np.maximum(sizes.behind(spec, sizes.effective), 1)
            by_chance = rest.standard_error * math.sqrt(1 + n_rest / n_own)
        return found, by_chance

    def _if_worse(self, found: Difference, by_chance: float) -> Difference | None:
        """The difference with bounds and p-values that allow for the search, if it is a loss."""
        settings, spec = self.settings, self._spec
        parts = (found,) if self._is_paired else (found.model_estimate, found.baseline_estimate)
        is_worse = found.value < 0 if spec.higher_is_better else found.value > 0
        if not (is_worse and found.low <= found.high) or any(own._doubt for own in parts):
            return None
        rules = [widened(_for_far_tails(unwidened(found._at_any_level())), found.error_bound)]
        rules += [Normal(found.value, by_chance)] * (by_chance > 0)
        pvalue = float(2 * normal_cdf(-np.min([own.score() for own in rules])))
        pvalue = max(pvalue, found.pvalue) if found.test == "mcnemar" else pvalue
        if not (adjusted := pvalue * self.n_tried) < 1 - settings.confidence_level:
            return None
        bounds = np.clip(
            [own.bounds(self._critical) for own in rules], *limits_of_a_difference(spec)
        )
        low, high = float(bounds.min()), float(bounds.max())
        return replace(found, low=low, high=high, pvalue=pvalue, pvalue_adjusted=adjusted)


def _without(queue: Mapping[Terms, float], terms: Terms) -> dict[Terms, float]:
    return {own: z for own, z in queue.items() if own != terms}


def _weakness(shown: WorseSlice) -> tuple[float, float]:
    """P-values stop where a normal tail underflows, and standard errors then settle the order."""
    own = shown.difference
    return max(own.pvalue, 1e-290), own.standard_error / abs(own.value)


def _for_far_tails(rule: Rule) -> Rule:
    """Far out, Wilson's bounds are too narrow for small counts, and the exact ones are not."""
    if isinstance(rule, Mover):
        return replace(rule, parts=(_for_far_tails(rule.parts[0]), _for_far_tails(rule.parts[1])))
    return ClopperPearson(rule.successes, rule.trials) if isinstance(rule, Wilson) else rule


@quietly
def _rough_z(harm: Array, others: Array, n_units: Any) -> Array:
    """Even rows that all agree leave the doubt of one more row."""
    change = harm - others
    value = np.where(abs(change[:, 0]) > ROUNDING * abs(harm[:, 0]), change[:, 0], 0)
    error = np.maximum(spread_of(change[:, 1:]).standard_error, abs(value) / n_units)
    return _as_normal(value / error, n_units)


def _as_normal(t: Any, n_units: Any) -> Array:
    """The normal quantile that matches Student's t, by Wallace's formula."""
    df = n_units - 1
    return np.asarray(np.sign(t) * (8 * df + 1) / (8 * df + 3) * np.sqrt(df * np.log1p(t * t / df)))
