"""Reasons to distrust estimates, gathered so that each is said once however many share it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from fasteval._engine.sizes import LEAST_UNITS, LEAST_UNITS_FOR_AUTO
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.errors import (
    Caveats,
    StatisticalWarning,
    UndefinedMetricWarning,
    listing,
    plural,
)
from fasteval._intervals.enough import (
    CHANCE,
    LEAST_BEYOND,
    beyond_the_point,
    enough_resamples,
    is_below_chance,
    lacks_resamples,
    least_error,
    rows_beyond,
    too_few_resamples,
)
from fasteval._intervals.finish import Finished, Measured
from fasteval._intervals.proportions import RatioInterval
from fasteval._intervals.rules import Bootstrap, BootstrapScore, Normal, Rule, critical_value
from fasteval._metrics.definition import Profile
from fasteval._metrics.ranking import ranking_of

_ENOUGH_FOR_A_MAXIMUM = 5000
_ENOUGH_MISRANKED = 5
_MOST_ZEROS = 0.01  # A resample leaves out all of four given rows more often than this.
_NEVER_VANISHES = 15  # A class of so many units is in practically every resample.
_MOST_NAMED = 5

Words: TypeAlias = Callable[[int], str]  # of the statistic at an index
Doubt: TypeAlias = tuple[Array, Words]  # which statistics' intervals are unreliable, and why


@dataclass
class _Alike:
    """Statistics that share a warning, and the first few with their rank in a result's order."""

    category: type[Warning]
    count: int = 0
    first: list[tuple[int, Measured, int, Words]] = field(default_factory=list)


class Cautions:
    """Collects a call's warnings. Those of one kind become one message that names the others."""

    def __init__(self, caveats: Caveats) -> None:
        self.caveats = caveats
        self._alike: dict[Hashable, _Alike] = {}
        self._segment_aucs: list[tuple[Measured, Array, Array]] = []

    def check(self, measured: Measured, finished: Finished) -> list[Doubt]:
        """Note what weakens these estimates. The first doubt that holds is an interval's own."""
        checks = _Checks(self, measured, finished)
        if not measured.is_paired:
            checks.of_values()
        if not finished.choices:
            return []
        checks.of_resamples()
        doubts = [
            *checks.of_missing_intervals(),
            *checks.of_units(),
            *checks.of_textbook_intervals(),
        ]
        if (
            (ranking := ranking_of(measured.spec))
            and ranking.chance is not None
            and not measured.is_paired
        ):
            self._check_direction(measured, finished)
        return doubts

    def add(
        self,
        kind: Hashable,
        measured: Measured,
        where: Array,
        message: Words,
        *,
        is_nan: bool = False,
    ) -> None:
        if not np.count_nonzero(where):
            return
        places = np.flatnonzero(where)
        category = UndefinedMetricWarning if is_nan else StatisticalWarning
        alike, (n_metrics, n_models, _) = (
            self._alike.setdefault(kind, _Alike(category)),
            measured.reduced.values.shape,
        )
        members, models, segments = np.unravel_index(places, measured.shape)
        ranks = (segments * n_metrics + measured.family.rows[members]) * 2 * n_models
        ranks += models + measured.is_paired * n_models
        for own in np.argsort(ranks)[: _MOST_NAMED + 1].tolist():
            alike.first.append((int(ranks[own]), measured, int(places[own]), message))
        alike.first.sort(key=itemgetter(0))
        alike.count += len(places)

    def issue(self) -> None:
        """Hand the messages to the caveats."""
        n_aucs = sum(np.count_nonzero(where) for _, where, _ in self._segment_aucs)
        for measured, where, high in self._segment_aucs:
            # Among many segments of a useless model, some lie below chance by luck.
            auc, level = measured.statistics.value, measured.settings.confidence_level
            stretch = critical_value(1 - (1 - level) / max(n_aucs, 1)) / critical_value(level)
            self._reversed(measured, where & (auc + (high - auc) * stretch < CHANCE))
        for alike in sorted(self._alike.values(), key=lambda own: own.first[0][0]):
            (_, _, index, message), *rest = alike.first[: _MOST_NAMED + 1]
            others, n_unnamed = (
                [str(own.subject(i)) for _, own, i, _ in rest],
                alike.count - _MOST_NAMED - 1,
            )
            more = f" and {n_unnamed:,} more" if n_unnamed > 0 else ""
            likewise = f" Likewise: {', '.join(others)}{more}." if others else ""
            self.caveats.add(message(index) + likewise, alike.category)

    def _check_direction(self, measured: Measured, finished: Finished) -> None:
        spec, sizes, auc, high = (
            measured.spec,
            measured.sizes,
            measured.statistics.value,
            finished.high,
        )
        if np.isnan(high).any():
            fewest, total = map(
                measured.flat, (sizes.behind(spec, sizes.effective), sizes.effective[-1])
            )
            is_below = is_below_chance(
                auc, fewest, np.maximum(fewest, total - fewest), finished.level
            )
            high = np.where(np.isnan(high) & is_below, auc, high)
        is_whole, has_method = (
            measured.flat(np.arange(measured.shape[2]) == 0),
            finished.chosen >= 0,
        )
        self._reversed(measured, has_method & is_whole & (high < CHANCE))
        if measured.shape[2] > 1:
            is_judged = has_method & ~is_whole & ~measured.flat(sizes.is_short(spec))
            self._segment_aucs.append((measured, is_judged, high))

    def _reversed(self, measured: Measured, where: Array) -> None:
        remedy = "Check that the columns of scores are in the order of the classes."
        if measured.spec.average is None:
            remedy = "Check `pos_label`, and whether `lower_is_positive` should be set."
        self.add(
            "reversed",
            measured,
            where,
            lambda i: (
                f"The value of {measured.subject(i)} is {measured.statistics.value[i]:.3f}, "
                f"clearly below the 0.5 of chance, so the scores run the wrong way. {remedy}"
            ),
        )


def withheld(measured: Measured) -> tuple[Array, Array]:
    """Which statistics have too few units for any resampled interval, and too few resamples."""
    settings, (n_defined, _, error) = measured.settings, measured.statistics.spread
    lacks = lacks_resamples(n_defined, settings.n_resamples, _quantile_level(settings))
    if settings.method != "auto":
        return np.zeros(len(lacks), bool), lacks
    return np.fmax(error, 0) <= measured.flat(least_error(measured.spec, measured.sizes)), lacks


def _quantile_level(settings: Settings) -> float | None:
    return None if settings.method == "auto" else settings.confidence_level


class _Checks:
    """The checks of one family's estimates."""

    def __init__(self, cautions: Cautions, measured: Measured, finished: Finished) -> None:
        self._cautions, self._measured, self._finished = cautions, measured, finished
        self._spec, self._sizes, self._flat = measured.spec, measured.sizes, measured.flat
        self._has_bounds = ~np.isnan(finished.low)
        self._noun = "groups" if self._sizes.is_grouped else "rows"

    def _warn(
        self, kind: Hashable, where: Array, text: str, words: Words = str, *, is_nan: bool = False
    ) -> None:
        """In `text`, {0} stands for the subject and {1} for the `words`."""
        subject = self._measured.subject
        self._cautions.add(
            kind, self._measured, where, lambda i: text.format(subject(i), words(i)), is_nan=is_nan
        )

    def of_values(self) -> None:
        measured, reason = self._measured, self._spec.why_undefined()
        is_nan = np.isnan(measured.statistics.value)
        self._warn(
            reason,
            is_nan,
            "{0} is NaN: {1}.",
            lambda i: reason + self._empty_classes(i),
            is_nan=True,
        )
        if np.any(is_extreme := rows_beyond(self._spec, self._sizes) < LEAST_BEYOND):
            self._warn(
                "operating point",
                self._flat(is_extreme) & ~is_nan,
                f"The value of {{0}} rests on {{1}}. With fewer than {LEAST_BEYOND} it is biased, "
                "and its interval unreliable. Use a less extreme point, or more data.",
                lambda i: beyond_the_point(
                    measured.subject(i).spec, measured.sizes.at(measured.place(i)[2])
                ),
            )

    def _empty_classes(self, index: int) -> str:
        """For a macro average, a sentence that names the classes which no row or every row has."""
        if self._spec.average != "macro":
            return ""
        sizes = self._sizes.of_segment(self._measured.place(index)[2])
        places, found = np.array(sizes.classes.foreground), ""
        for word, counts in zip(("No", "Every"), sizes.sides(sizes.rows, places), strict=True):
            if labels := [sizes.classes.labels[place] for place in places[counts == 0]]:
                found += f". {word} row is truly {listing(labels)}"
        each = self._spec.name.lower().replace("_macro", "[*]")
        return f"{found}. For each class's value, ask for {each!r}"

    def of_resamples(self) -> None:
        measured, finished, sizes = self._measured, self._finished, self._sizes
        settings, reason = measured.settings, self._spec.why_undefined()
        n_resamples, level = settings.n_resamples, settings.confidence_level
        counts = n_resamples - measured.statistics.spread.n_defined

        def words(index: int) -> str:
            units = sizes.units[:, measured.place(index)[2]]
            can_vanish = (
                not settings.stratify and ((units[:-1] > 0) & (units[:-1] < _NEVER_VANISHES)).any()
            )
            # Groups that hold several classes cannot be stratified.
            can_stratify = not (sizes.classes.is_multilabel or units[:-1].sum() > units[-1])
            remedy = " `stratify=True` keeps every class in each resample."
            return (
                f"{counts[index]:,} of {plural(n_resamples, 'resample')}, where {reason}. Those "
                f"are left out.{remedy * bool(can_vanish and can_stratify)}"
            )

        where = (counts > 0) & (finished.chosen >= 0) & ~finished.has(RatioInterval)
        self._warn(("resamples", reason), where, "{0} is undefined in {1}", words, is_nan=True)
        if (
            n_resamples < (enough := enough_resamples(level))
            and finished.has(Bootstrap, BootstrapScore).any()
        ):
            self._cautions.caveats.add(
                f"{plural(n_resamples, 'resample')} cannot place the ends of a {100 * level:.10g}% "
                f"interval, so it comes out too narrow. Set `n_resamples` to {enough:,} or more."
            )

    def of_missing_intervals(self) -> list[Doubt]:
        measured, settings = self._measured, self._measured.settings
        has_rule = self._finished.has(Rule)
        cause = "its variance is 0" if settings.is_analytic else "the resamples agree"
        self._warn(
            "no width",
            has_rule & ~self._has_bounds,
            f"{{0}} has no interval (NaN): {cause}, so the data cannot show how far it could be "
            "from its true value.",
            is_nan=True,
        )
        if not (is_withheld := (self._finished.chosen >= 0) & ~has_rule).any():
            return []
        if settings.is_analytic:
            self._warn(
                "one row",
                is_withheld,
                "{0} has no interval: it takes two rows of each class.",
                is_nan=True,
            )
            return []
        lacks_units, n_defined = withheld(measured)[0], measured.statistics.spread.n_defined
        doubts: list[Doubt] = [
            (is_withheld & lacks_units, partial(measured.shortfall, least=LEAST_UNITS_FOR_AUTO)),
            (
                is_withheld & ~lacks_units,
                lambda i: too_few_resamples(
                    int(n_defined[i]), settings.n_resamples, _quantile_level(settings)
                ),
            ),
        ]
        for kind, (where, words) in enumerate(doubts):
            self._warn(
                ("withheld", kind), where, "{0} has no interval (NaN): {1}.", words, is_nan=True
            )
        return doubts

    def of_units(self) -> list[Doubt]:
        """Too few or too uneven units, which even the default interval cannot mend."""
        measured, sizes = self._measured, self._sizes
        kinds = (BootstrapScore,) if sizes.is_independent else (BootstrapScore, RatioInterval)
        if not (where := self._finished.has(*kinds) & self._has_bounds).any():
            return []
        doubt = self._shortfall(where, LEAST_UNITS_FOR_AUTO, "is unreliable")

        def words(index: int) -> str:
            n_groups, effective = (
                own[-1, measured.place(index)[2]] for own in (sizes.units, sizes.effective)
            )
            return f"{n_groups:,.0f} groups are so uneven that they count as {effective:.0f}"

        if sizes.is_grouped and not measured.is_paired:
            self._warn(
                "heavy groups",
                where & ~doubt[0] & self._flat(measured.evidence.may_lack_heavy_groups),
                "The interval of {0} may be too narrow: its {1}, and the model may do differently "
                "on larger ones than the sample holds. To count each group once, weigh its rows by "
                "1 over its size.",
                words,
            )
        return [doubt]

    def of_textbook_intervals(self) -> list[Doubt]:
        """They assume a large sample, and in some cases miss their level even with 30 units."""
        if not (where := self._finished.has(Bootstrap, Normal) & self._has_bounds).any():
            return []
        doubts, noun = [self._shortfall(where, LEAST_UNITS, "may be too narrow")], self._noun
        if self._measured.is_paired:
            replicates = self._measured.statistics.replicates
            below, zeros, above = (
                own(replicates, 0).sum(-1) for own in (np.less, np.equal, np.greater)
            )
            is_few = where & (zeros > _MOST_ZEROS * (below + zeros + above)) & (below * above == 0)
            doubts.append((is_few, lambda _: f"the models differ on too few {noun}"))
            self._warn(
                "few changes",
                is_few,
                f"The interval of {{0}} is too narrow: the models differ on so few {noun} that no "
                "resample shows a difference in the other direction.",
            )
        else:
            self._of_own_textbook_intervals(where, doubts[0][0])
        if self._spec.profile is Profile.DISTANCE:
            doubts.append((where, lambda _: "its interval takes no account of its upward bias"))
            self._warn(
                "distance",
                where,
                "The interval of {0} takes no account of its upward bias, so it leaves out 0 even "
                'for a calibrated model. Use `method="auto"`.',
            )
        return doubts

    def _of_own_textbook_intervals(self, where: Array, is_short: Array) -> None:
        spec, sizes, noun, value = (
            self._spec,
            self._sizes,
            self._noun,
            self._measured.statistics.value,
        )
        if spec.profile is Profile.MAXIMUM:
            self._warn(
                "maximum",
                where & self._flat(sizes.behind(spec, sizes.effective) < _ENOUGH_FOR_A_MAXIMUM),
                "The interval of {0} is somewhat too narrow, and its value too high: a maximum "
                f"takes about {_ENOUGH_FOR_A_MAXIMUM:,} {noun} of each class.",
            )
        if (ranking := ranking_of(spec)) and ranking.variances and spec.is_of_one_class:
            sides = sizes.sides(sizes.effective, spec.positive_class(sizes.classes))
            fewest, most = np.sort(list(map(self._flat, sides)), axis=0)
            # The rarer a class is, the more of its rows must be misranked.
            enough = np.minimum(np.sqrt(ratio(most, fewest)) / 2, _ENOUGH_MISRANKED)
            self._warn(
                "near a limit",
                where & ~is_short & (fewest * np.minimum(value, 1 - value) < enough),
                f"The interval of {{0}} may be too narrow: so few {noun} are ranked apart from "
                "their class that the sample may lack the hardest cases.",
            )

    def _shortfall(self, where: Array, least: int, verdict: str) -> Doubt:
        words, is_short = partial(self._measured.shortfall, least=least), np.zeros(len(where), bool)
        for kind, lacks in self._sizes.lacks(self._spec, least).items():
            if lacks.any():
                is_short |= (own := where & self._flat(lacks))
                self._warn(kind, own, f"The interval of {{0}} {verdict}: {{1}}.", words)
        return is_short, words
