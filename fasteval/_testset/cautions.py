"""Reasons to distrust an estimate, gathered so that each is said once however many share it."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

from fasteval._counts.metrics import MetricSpec
from fasteval._counts.scorer import POOLED, ranking_keys
from fasteval._inputs.errors import Caveats, StatisticalWarning, UndefinedMetricWarning, plural
from fasteval._resampling.ordered import Ordered
from fasteval._testset.census import Census

_LEAST_BEYOND = 10
_LEAST_IN_A_TAIL = 2.5
_ENOUGH_FOR_KS = 5000
_ENOUGH_FOR_POINTS = 150
_ENOUGH_MISRANKED = 5
_MOST_ZEROS = 0.01  # all of four or fewer rows are left out of a resample more often than this
_NEVER_VANISHES = 15
_MOST_NAMED = 5


class Subject(NamedTuple):
    """What a warning is about. `model` is None in an evaluation."""

    spec: MetricSpec
    segment: Any = None
    model: Any = None
    is_difference: bool = False

    def __str__(self) -> str:
        text = f"the difference in {self.spec.name}" if self.is_difference else self.spec.name
        text += "" if self.model is None else f" for {self.model!r}"
        return text + ("" if self.segment is None else f" in segment {self.segment!r}")


class Cautions:
    def __init__(self, caveats: Caveats) -> None:
        self._caveats = caveats
        self._alike: dict[Hashable, tuple[str, type[Warning], list[str]]] = {}

    def add(self, kind: Hashable, subject: Subject, message: str) -> None:
        self._note(kind, subject, message, StatisticalWarning)

    def undefined(self, kind: Hashable, subject: Subject, message: str) -> None:
        self._note(kind, subject, message, UndefinedMetricWarning)

    def issue(self) -> tuple[str, ...]:
        """Warn, and return the messages."""
        for message, category, subjects in self._alike.values():
            others, n_unnamed = subjects[1 : _MOST_NAMED + 1], len(subjects) - _MOST_NAMED - 1
            more = f" and {n_unnamed:,} more" if n_unnamed > 0 else ""
            likewise = f" Likewise: {', '.join(others)}{more}." if others else ""
            self._caveats.add(message + likewise, category)
        return self._caveats.issue()

    def check_operating_point(self, subject: Subject, census: Census) -> None:
        spec = subject.spec
        if spec.needs != "scores" or not spec.parameters:
            return
        optimum = spec.optimum
        of_positives = spec.key.endswith("@sensitivity")
        rate = spec.parameters[0]
        share = rate if optimum is None else min(rate, 1 - rate)
        for key in ranking_keys([spec], census.classes):
            sides = (census.n, census.n * (len(census.classes) - 1))
            if key != POOLED:
                sides = (own := int(census.observations[key]), census.n - own)
            beyond = math.floor(share * sides[not of_positives] + 1e-9)
            if beyond < _LEAST_BEYOND:
                self.add(
                    "operating point",
                    subject,
                    f"The value of {subject} rests on the {beyond} "
                    f"{'positive' if of_positives else 'negative'} rows beyond its operating "
                    f"point. With fewer than {_LEAST_BEYOND} it is biased, and its interval "
                    "unreliable. Use a less extreme point, or more data.",
                )
                return

    def check_evidence(self, subject: Subject, census: Census) -> None:
        """For an interval that is only as good as the sample is large."""
        if shortfall := census.shortfall(subject.spec):
            kind, cause = shortfall
            self.add(kind, subject, f"The interval of {subject} may be too narrow: {cause}.")

    def check_known_weaknesses(
        self, subject: Subject, census: Census, value: float, ordered: Ordered
    ) -> None:
        """Where the coverage study finds that intervals miss their level despite 30 units."""
        spec, fewest = subject.spec, census.behind(subject.spec, census.effective)
        noun = "groups" if census.is_grouped else "rows"
        if not subject.is_difference:
            if spec.key == "ks" and fewest < _ENOUGH_FOR_KS:
                self.add(
                    "ks",
                    subject,
                    f"The interval of {subject} is somewhat too narrow, and its value too high: a "
                    f"maximum takes about {_ENOUGH_FOR_KS:,} {noun} of each class to settle.",
                )
            elif spec.key == "roc_auc" and _is_too_near_a_limit(spec, census, value):
                self.add(
                    "near a limit",
                    subject,
                    f"The interval of {subject} may be too narrow: so few {noun} are ranked apart "
                    "from their class that the sample may lack the hardest cases.",
                )
            return
        n_below, n_up_to = ordered.n_below(0), ordered.n_up_to(0)
        if n_up_to - n_below > _MOST_ZEROS * len(ordered) and (
            n_below == 0 or n_up_to == len(ordered)
        ):
            self.add(
                "few changes",
                subject,
                f"The interval of {subject} is too narrow: the models differ on so few {noun} "
                "that no resample shows a difference in the other direction.",
            )
        elif spec.optimum and spec.parameters and fewest < _ENOUGH_FOR_POINTS:
            self.add(
                "wide",
                subject,
                f"The interval of {subject} may be too wide, and its p-value too high: at a fixed "
                f"operating point it takes about {_ENOUGH_FOR_POINTS} {noun} of each class.",
            )

    def of_undefined(
        self, subject: Subject, census: Census, count: int, n_resamples: int, stratify: bool
    ) -> None:
        reason, by_class = subject.spec.why_undefined(), census.units[:-1]
        can_vanish = ((by_class > 0) & (by_class < _NEVER_VANISHES)).any()
        remedy = " `stratify=True` keeps every class in each resample."
        self.undefined(
            ("resamples", reason),
            subject,
            f"{subject} is undefined in {count:,} of {plural(n_resamples, 'resample')}, where "
            f"{reason}. Those are left out.{remedy * bool(can_vanish and not stratify)}",
        )

    def check_resamples(self, n_resamples: int, level: float) -> None:
        enough = math.ceil(round(2 * _LEAST_IN_A_TAIL / (1 - level), 6))
        if 0 < n_resamples < enough:
            self._caveats.add(
                f"{plural(n_resamples, 'resample')} cannot place the ends of a {100 * level:.10g}% "
                f"interval, so it comes out too narrow. Set `n_resamples` to {enough:,} or more."
            )

    def _note(self, kind: Hashable, subject: Subject, text: str, category: type[Warning]) -> None:
        self._alike.setdefault(kind, (text, category, []))[2].append(str(subject))


def _is_too_near_a_limit(spec: MetricSpec, census: Census, auc: float) -> bool:
    """Whether too few of the rarer class are misranked. The rarer it is, the more it takes."""
    if not spec.is_of_one_class or census.shortfall(spec):
        return False
    fewest, most = sorted(census.sides(census.effective, spec.positive_class(census.classes)))
    return fewest * min(auc, 1 - auc) < min(math.sqrt(most / fewest) / 2, _ENOUGH_MISRANKED)
