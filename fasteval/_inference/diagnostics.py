"""Reasons to distrust an estimate, gathered so that each is said once however many share it."""

import math
from collections.abc import Hashable

from fasteval._bootstrap.measurement import Measurement
from fasteval._bootstrap.sizes import LEAST_UNITS_FOR_AUTO, SampleSizes
from fasteval._inference.direction import CHANCE, is_below_chance
from fasteval._inference.evidence import enough_resamples
from fasteval._inference.intervals import critical_value
from fasteval._inference.ordered import Ordered
from fasteval._inference.statistic import Subject
from fasteval._inputs.errors import Caveats, StatisticalWarning, UndefinedMetricWarning, plural
from fasteval._metrics.calibration import distance_of
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.ranking import ranking_of

_LEAST_BEYOND = 10
_ENOUGH_FOR_A_MAXIMUM = 5000
_UNEVEN, _VERY_UNEVEN, _ENOUGH_HEAVY_GROUPS = 3, 10, 150
_ENOUGH_MISRANKED = 5
_MOST_ZEROS = 0.01  # A resample leaves out all of four given rows more often than this.
_NEVER_VANISHES = 15  # A class of so many units is in practically every resample.
_MOST_NAMED = 5


class Cautions:
    """Collects a call's warnings. Those of one kind become one message that names the others.

    A check that returns text returns its reason to doubt the interval, or "" if it has none.
    """

    def __init__(self, caveats: Caveats) -> None:
        self._caveats = caveats
        self._alike: dict[Hashable, tuple[str, type[Warning], list[str]]] = {}
        self._segment_aucs: list[tuple[Subject, float, float, float]] = []

    def add(self, kind: Hashable, subject: Subject, message: str) -> None:
        self._note(kind, subject, message, StatisticalWarning)

    def undefined(self, kind: Hashable, subject: Subject, message: str) -> None:
        self._note(kind, subject, message, UndefinedMetricWarning)

    def issue(self) -> tuple[str, ...]:
        """Warn, and return the messages."""
        for subject, auc, high, level in self._segment_aucs:
            # Among many segments of a useless model, some lie below chance by luck.
            joint_level = 1 - (1 - level) / len(self._segment_aucs)
            if auc + (high - auc) * critical_value(joint_level) / critical_value(level) < CHANCE:
                self._reversed(subject, auc)
        for message, category, subjects in self._alike.values():
            others, n_unnamed = subjects[1 : _MOST_NAMED + 1], len(subjects) - _MOST_NAMED - 1
            more = f" and {n_unnamed:,} more" if n_unnamed > 0 else ""
            likewise = f" Likewise: {', '.join(others)}{more}." if others else ""
            self._caveats.add(message + likewise, category)
        return self._caveats.issue()

    def check_direction(
        self, subject: Subject, sizes: SampleSizes, auc: float, high: float, level: float
    ) -> None:
        """`high` is the upper end of the AUC's interval, or NaN if that has no width."""
        if math.isnan(high):
            fewest = sizes.behind(subject.spec, sizes.effective)
            if is_below_chance(auc, fewest, max(fewest, sizes.effective[-1] - fewest), level):
                high = auc
        if subject.segment is None and high < CHANCE:
            self._reversed(subject, auc)
        elif subject.segment is not None and not sizes.shortfall(subject.spec):
            self._segment_aucs.append((subject, auc, high, level))

    def check_operating_point(self, subject: Subject, sizes: SampleSizes) -> None:
        if cause := beyond_the_point(subject.spec, sizes):
            self.add(
                "operating point",
                subject,
                f"The value of {subject} rests on {cause}. With fewer than {_LEAST_BEYOND} it is "
                "biased, and its interval unreliable. Use a less extreme point, or more data.",
            )

    def check_units(self, subject: Subject, measurement: Measurement) -> str:
        """Warn of too few or too uneven units, which even the default interval cannot mend."""
        sizes = measurement.sizes
        if shortfall := sizes.shortfall(subject.spec, LEAST_UNITS_FOR_AUTO):
            kind, cause = shortfall
            self.add(kind, subject, f"The interval of {subject} is unreliable: {cause}.")
            return cause
        if not subject.is_difference and _may_lack_heavy_groups(measurement):
            self.add(
                "heavy groups",
                subject,
                f"The interval of {subject} may be too narrow: its {sizes.units[-1]:,.0f} groups "
                f"are so uneven that they count as {sizes.effective[-1]:.0f}, and the model may do "
                "differently on larger ones than the sample holds. To count each group once, weigh "
                "its rows by 1 over its size.",
            )
        return ""

    def check_evidence(self, subject: Subject, sizes: SampleSizes) -> str:
        """Warn of too few units for a textbook interval, which assumes a large sample."""
        kind, cause = sizes.shortfall(subject.spec) or ("", "")
        if cause:
            self.add(kind, subject, f"The interval of {subject} may be too narrow: {cause}.")
        return cause

    def check_known_weaknesses(
        self, subject: Subject, sizes: SampleSizes, value: float, ordered: Ordered
    ) -> str:
        """Warn where the textbook intervals miss their level even with 30 units."""
        spec, fewest = subject.spec, sizes.behind(subject.spec, sizes.effective)
        ranking = ranking_of(spec)
        noun, doubt = "groups" if sizes.is_grouped else "rows", ""
        if distance_of(spec):
            doubt = "its interval takes no account of its upward bias"
            self.add(
                "distance",
                subject,
                f"The interval of {subject} takes no account of its upward bias, so it leaves out "
                '0 even for a calibrated model. Use `method="auto"`.',
            )
        if not subject.is_difference:
            if ranking and ranking.is_maximum and fewest < _ENOUGH_FOR_A_MAXIMUM:
                self.add(
                    "maximum",
                    subject,
                    f"The interval of {subject} is somewhat too narrow, and its value too high: a "
                    f"maximum takes about {_ENOUGH_FOR_A_MAXIMUM:,} {noun} of each class.",
                )
            elif ranking and ranking.has_delong and _is_too_near_a_limit(spec, sizes, value):
                self.add(
                    "near a limit",
                    subject,
                    f"The interval of {subject} may be too narrow: so few {noun} are ranked apart "
                    "from their class that the sample may lack the hardest cases.",
                )
            return doubt
        n_below, n_up_to = ordered.n_below(0), ordered.n_up_to(0)
        if n_up_to - n_below > _MOST_ZEROS * len(ordered) and (
            n_below == 0 or n_up_to == len(ordered)
        ):
            doubt = f"the models differ on too few {noun}"
            self.add(
                "few changes",
                subject,
                f"The interval of {subject} is too narrow: the models differ on so few {noun} "
                "that no resample shows a difference in the other direction.",
            )
        return doubt

    def of_undefined(
        self, subject: Subject, sizes: SampleSizes, count: int, n_resamples: int, stratify: bool
    ) -> None:
        reason, by_class = subject.spec.why_undefined(), sizes.units[:-1]
        can_vanish = bool(((by_class > 0) & (by_class < _NEVER_VANISHES)).any())
        has_mixed_groups = by_class.sum() > sizes.units[-1]  # These cannot be stratified.
        can_vanish = can_vanish and not (sizes.classes.is_multilabel or has_mixed_groups)
        remedy = " `stratify=True` keeps every class in each resample."
        self.undefined(
            ("resamples", reason),
            subject,
            f"{subject} is undefined in {count:,} of {plural(n_resamples, 'resample')}, where "
            f"{reason}. Those are left out.{remedy * bool(can_vanish and not stratify)}",
        )

    def check_resamples(self, n_resamples: int, level: float) -> None:
        enough = enough_resamples(level)
        if 0 < n_resamples < enough:
            self._caveats.add(
                f"{plural(n_resamples, 'resample')} cannot place the ends of a {100 * level:.10g}% "
                f"interval, so it comes out too narrow. Set `n_resamples` to {enough:,} or more."
            )

    def _reversed(self, subject: Subject, auc: float) -> None:
        remedy = "Check that the columns of scores are in the order of the classes."
        if subject.spec.average is None:
            remedy = "Check `pos_label`, and whether `lower_is_positive` should be set."
        self.add(
            "reversed",
            subject,
            f"The value of {subject} is {auc:.3f}, clearly below the 0.5 of chance, so the scores "
            f"run the wrong way. {remedy}",
        )

    def _note(self, kind: Hashable, subject: Subject, text: str, category: type[Warning]) -> None:
        self._alike.setdefault(kind, (text, category, []))[2].append(str(subject))


def beyond_the_point(spec: MetricSpec, sizes: SampleSizes) -> str:
    """The rows beyond the metric's operating point if they are too few, or else ""."""
    ranking = ranking_of(spec)
    if ranking is None or ranking.beyond is None or spec.is_absent_from(sizes.classes):
        return ""
    side, share = ranking.beyond(*spec.parameters)
    for key in spec.rankings(sizes.classes):
        rows = key.sides(sizes.observations, sizes.n)[side == "negative"]
        if (beyond := math.floor(share * rows + 1e-9)) < _LEAST_BEYOND:
            return f"the {beyond} {side} rows beyond its operating point"
    return ""


def _may_lack_heavy_groups(measurement: Measurement) -> bool:
    """Where groups are very uneven, a trend with their size can be large and yet not show."""
    sizes, exposures = measurement.sizes, measurement.exposures
    n_groups, effective = sizes.units[-1], sizes.effective[-1]
    if not sizes.is_grouped or effective >= min(n_groups / _UNEVEN, _ENOUGH_HEAVY_GROUPS):
        return False
    is_very_uneven = effective < min(n_groups / _VERY_UNEVEN, _ENOUGH_HEAVY_GROUPS / 2)
    return is_very_uneven or bool(exposures and exposures.has_size_trend(measurement.segment))


def _is_too_near_a_limit(spec: MetricSpec, sizes: SampleSizes, auc: float) -> bool:
    """Whether too few of the rarer class are misranked. The rarer it is, the more it takes."""
    if not spec.is_of_one_class or sizes.shortfall(spec):
        return False
    fewest, most = sorted(sizes.sides(sizes.effective, spec.positive_class(sizes.classes)))
    return fewest * min(auc, 1 - auc) < min(math.sqrt(most / fewest) / 2, _ENOUGH_MISRANKED)
