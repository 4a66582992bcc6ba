"""All that the rest of the library knows of a metric."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from fasteval._inputs.arrays import Array, by_segment, ratio
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.options import flag
from fasteval._metrics.margins import Margins
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import OfLabel, PooledClasses, PooledLabels, Ranked, Summand

# "results" are what each row scored, such as a grade or a loss. They need no truth.
Needs = Literal["labels", "scores", "probabilities", "results"]
# The rows whose number limits what is known of a metric of one class, or of all classes at once.
RestsOn = Literal["rows", "positives", "negatives", "both sides", "each class", "mixed groups"]

EVERY_CLASS = "*"


@dataclass(frozen=True)
class Metric:
    """A metric of your own, such as a cost. It works wherever the name of a label metric does.

    Parameters
    ----------
    name : str
        What rows and look-ups call it. It wins over a built-in metric of that name.
    function : callable
        Takes a `Confusion` with any leading axes, and returns an array of that shape.
    higher_is_better : bool, default True
        The direction that best thresholds, gates and leaderboards use.

    Examples
    --------
    >>> import fasteval as fe
    >>> cost = fe.Metric("cost", lambda cm: 5 * cm.fn + cm.fp, higher_is_better=False)
    >>> fe.Confusion.from_counts(tp=9, fn=10, fp=10, tn=15).metric(cost)
    60.0
    """

    __module__ = "fasteval"  # Pickles then name the public class.

    name: str
    function: Callable[[Any], Any]
    higher_is_better: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or not callable(self.function):
            raise InputError("A Metric needs a name and a function: Metric('cost', function).")
        flag(self.higher_is_better, "higher_is_better")


class Parameter(NamedTuple):
    """What follows the @ in a metric's name. `allowed` completes "it must be".

    It is a word if its `example` is one, and otherwise a number.
    """

    name: str
    example: Any
    allowed: str = "a number from 0 to 1"
    accepts: Callable[[Any], bool] = lambda value: 0 <= value <= 1


class Given(NamedTuple):
    """What a call has, for a metric to tell whether it applies.

    Attributes:
        by_class: Whether there is a column of scores for each class.
        has_threshold: Whether the predicted labels come from one class's scores.
    """

    classes: Classes
    by_class: bool = False
    has_threshold: bool = False
    has_groups: bool = False


class Scope(NamedTuple):
    """Describes a mean over a `share` of the rows, each scoring from 0 to the `ceiling`."""

    share: Any
    ceiling: Any


class Proportion(NamedTuple):
    """The part of a metric that counts successes among trials, which gives it formulas.

    Attributes:
        is_paired: Whether all models have the same trials.
        has_exact_test: Whether a paired difference gets McNemar's exact test.
    """

    is_paired: bool = False
    has_exact_test: bool = False


class Ratio(NamedTuple):
    """The part of a metric that follows from the ratio of two proportions of different classes.

    Attributes:
        of: The proportions' keys.
        is_of_odds: Whether it is the ratio of their odds.
        function: Gives the metric from that ratio and the parameter. It must be monotone.
    """

    of: tuple[str, str]
    is_of_odds: bool = False
    function: Callable[..., Array] | None = None


class Profile(Enum):
    """How a metric varies under resampling, which decides what its interval allows for."""

    SMOOTH = "a smooth function of the rows"
    BALANCED = "smooth, and a mistake costs about half of what it would cost a rate"
    TOP_HEAVY = "smooth, but a few rows at the top of the ranking count for much"
    POINT = "read at one threshold, where a jackknife is mostly noise"
    MAXIMUM = "the best of many noisy points, and so biased upwards"
    COLLAPSING = "read at a limit that can be out of reach, which drops it to 0"
    DISTANCE = "the sum of the sizes of signed gaps, to which noise can only add"

    @property
    def is_rough(self) -> bool:
        return self in (Profile.POINT, Profile.MAXIMUM, Profile.COLLAPSING)

    @property
    def is_smooth(self) -> bool:
        return self in (Profile.SMOOTH, Profile.BALANCED, Profile.TOP_HEAVY)


class RowEffect(NamedTuple):
    """What one row on its own could do to a metric, in its units, by model and segment.

    The falls and rises are from the baseline's value, whatever the row's truth. They are 0 for a
    metric that a row changes by a whole step or not at all.

    Attributes:
        mistake: What a row with the wrong truth would score, where the metric has no bound.
        common_fall: The mean of the rows' falls, each weighted by its own size.
        rare_fall: The largest fall, over the number of rows that fall about as far.
    """

    mistake: Array
    common_fall: Array
    rare_fall: Array
    common_rise: Array
    rare_rise: Array

    @classmethod
    def of(
        cls, sample: Sample, mistake: Any, falls: Array | None = None, rises: Array | None = None
    ) -> "RowEffect":
        """`falls` and `rises` are `moves_of` the rows. Without `rises`, the two are alike."""
        fall = (0.0, 0.0) if falls is None else typical_moves(falls)
        rise = fall if rises is None else typical_moves(rises)
        shape = (len(sample.models), sample.n_segments)
        return cls(*(np.broadcast_to(own, shape) for own in (mistake, *fall, *rise)))

    def times(self, factor: Any) -> "RowEffect":
        return RowEffect(*(own * factor for own in self))


def moves_of(moves: Array, starts: Array) -> Array:
    """The largest, the sum and the sum of squares of each segment's moves, which are not negative.

    `moves` has the axes model and row, after one of the ways in which each row could move.
    """
    return np.stack(
        [
            by_segment(np.maximum, moves, starts).max(axis=0),
            *(by_segment(np.add, own, starts).sum(axis=0) for own in (moves, moves * moves)),
        ]
    )


def typical_moves(moves: Array) -> tuple[Array, Array]:
    """The common move and the rare one, as `RowEffect` defines them."""
    largest, total, squares = moves
    share = np.minimum(np.nan_to_num(ratio(largest * largest, squares)), 1)
    return np.nan_to_num(ratio(squares, total)), largest * share


class Reading(Protocol):
    """One model's sums and rankings under some resamples, which are on the last axis."""

    @property
    def classes(self) -> Classes: ...

    def sums(self, summand: Summand) -> Sequence[Array]:
        """For each of the summand's `Terms`, an array of shape (cells, resamples)."""

    def labels(self, summand: Summand) -> tuple[Margins, Classes]:
        """The margins of a summand of labels, and the classes that they are of."""

    def custom(self, spec: "MetricSpec", summand: Summand) -> Array:
        """A user's function of the whole matrices."""

    def ranked(self, spec: "MetricSpec", key: Ranked) -> Array:
        """A ranking metric of one ranking."""

    def support(self, key: Ranked) -> Array:
        """The weight of a ranking's positives."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Definition(ABC):
    """A metric is a formula over sums of the rows, or over rankings of them.

    Attributes:
        key: Its name and, after an @, that of its parameter.
        meaning: Its definition in the manual's table.
        usual_name: The alias that it goes by with this parameter, if any.
        chance: The value of a useless model, if a lower one shows that it runs the wrong way.
        per_class: Whether it sets one class against the rest.
        has_averages: Whether, being of one class, it can take a suffix such as _macro.
        is_symmetric: Whether, of two classes, it is the same for either as the positive one.
        counts_rows: Whether it changes when every weight is multiplied by one number.
        reads_top_label: Whether, of many classes, it needs only the predicted one's probability.
    """

    key: str
    meaning: str
    undefined_when: str
    needs: Needs
    aliases: tuple[str, ...] = ()
    usual_name: str = ""
    parameter: Parameter | None = None
    bounds: tuple[float, float] = (0.0, 1.0)
    higher_is_better: bool | None = True
    chance: float | None = None
    per_class: bool = True
    has_averages: bool = True
    rests_on: RestsOn = "both sides"
    is_symmetric: bool = False
    proportion: Proportion | None = None
    ratio: Ratio | None = None
    profile: Profile = Profile.SMOOTH
    counts_rows: bool = False
    reads_top_label: bool = False

    @abstractmethod
    def value(self, spec: "MetricSpec", reading: Reading) -> Array:
        """The metric in each resample."""

    def of_matrix(self, spec: "MetricSpec", matrix: Array, classes: Classes) -> Array:
        """The metric of confusion matrices with any leading axes."""
        raise InputError(
            f"{spec.name!r} needs {spec.needs}, which a confusion matrix does not hold. "
            "Pass `y_score` to fasteval.evaluate."
        )

    def check(self, spec: "MetricSpec", given: Given) -> None:
        """Refuse, by name, a call in which the metric has no meaning."""
        return

    def scope(self, spec: "MetricSpec", classes: Classes, weights: Array) -> Scope | None:
        """None unless its range hides what one row can do. `weights` are the classes' totals."""
        return None

    def summands(self, spec: "MetricSpec", classes: Classes) -> Sequence[Summand]:
        return ()

    def rankings(self, spec: "MetricSpec", classes: Classes) -> Sequence[Ranked]:
        return ()

    def fraction(self, spec: "MetricSpec", reading: Reading) -> tuple[Array, Array]:
        """For a proportion: its successes and its trials."""
        raise TypeError(f"{spec.name} is no proportion.")

    def outcomes(self, spec: "MetricSpec", sample: Sample, model: Predictions) -> Array:
        """For a proportion: whether each row is a success."""
        raise TypeError(f"{spec.name} is no proportion.")

    def row_effect(self, spec: "MetricSpec", sample: Sample) -> RowEffect:
        """What one more row could do, judging by these rows. Label metrics are never asked."""
        return RowEffect.of(sample, self.span(len(sample.classes)))

    def span(self, n_classes: Any) -> Any:
        """The width of its range."""
        return self.bounds[1] - self.bounds[0]

    @property
    def can_be_approximated(self) -> bool:
        return True


@dataclass(frozen=True)
class MetricSpec:
    """One requested metric. Two specs are equal if they differ only in spelling.

    Attributes:
        label: The class that is named in brackets, as text.
        among: The classes, as text, of a spec that stands for several. Its values then have a
            first axis of those.
    """

    name: str = field(compare=False)
    key: str
    definition: Definition = field(compare=False, repr=False)
    average: str | None = None
    parameters: tuple[Any, ...] = ()
    custom: Metric | None = field(default=None, compare=False)
    label: str | None = None
    among: tuple[str, ...] = ()

    @property
    def needs(self) -> Needs:
        return self.definition.needs

    @property
    def higher_is_better(self) -> bool | None:
        return (self.custom or self.definition).higher_is_better

    @property
    def bounds(self) -> tuple[float, float]:
        return self.definition.bounds

    @property
    def is_of_one_class(self) -> bool:
        """Whether it takes one class against the rest, with no average."""
        return self.definition.per_class and self.average is None

    @property
    def is_plain_mean(self) -> bool:
        """Whether its parts, if it has several, count alike."""
        return self.average in (None, "macro")

    @property
    def is_mean_over_classes(self) -> bool:
        """Whether each class counts alike, however small it is."""
        return self.average == "macro" or self.definition.rests_on == "each class"

    @property
    def proportion(self) -> Proportion | None:
        return None if self.average else self.definition.proportion

    @property
    def ratio(self) -> Ratio | None:
        return None if self.average else self.definition.ratio

    @property
    def profile(self) -> Profile:
        return self.definition.profile

    def summands(self, classes: Classes) -> Sequence[Summand]:
        return self.definition.summands(self, classes)

    def rankings(self, classes: Classes) -> Sequence[Ranked]:
        return self.definition.rankings(self, classes)

    def keys(self, classes: Classes) -> list[Ranked]:
        """What a metric of one class's scores reads: its class, or those that it averages."""
        one, pooled = (OfLabel, PooledLabels) if classes.is_multilabel else (Ranked, PooledClasses)
        if self.average is None:
            return list(map(one, np.ravel(self.positive_class(classes)).tolist()))
        if self.average != "micro":
            return list(map(one, classes.foreground))
        return [pooled(among=tuple(classes.foreground) if classes.background else None)]

    def why_undefined(self) -> str:
        return f"{'for some class, ' if self.average else ''}{self.definition.undefined_when}"

    def check(self, given: Given) -> None:
        """Refuse a metric that does not fit the call. See `names.expanded` for what comes first."""
        classes = given.classes
        if self.label is not None and self.positive_class(classes) != classes.positive:
            if self.needs != "labels" and not given.by_class:
                raise InputError(
                    f"{self.name!r} needs the scores of that class, and these are of "
                    f"{classes.pos_label!r}. Give a column for each class, or change `pos_label`."
                )
            if self.needs == "labels" and given.has_threshold and len(classes) > 2:
                raise InputError(
                    f"{self.name!r} needs predictions of that class, and a threshold only tells "
                    f"{classes.pos_label!r} from the rest. Give `y_pred`, or change `pos_label`."
                )
        self.definition.check(self, given)

    def is_absent_from(self, classes: Classes) -> bool:
        """Whether it names a class that is not among these, as in a segment that lacks it."""
        return not (self.label is None or self.among or self.label in classes.by_text)

    def positive_class(self, classes: Classes) -> Any:
        """The class that a metric of one class is about."""
        if self.among:
            return classes.named(self.among)
        if self.label is not None:
            if (index := classes.by_text.get(self.label)) is None:
                raise InputError(
                    f"{self.name!r} names a class that is not among "
                    f"{listing(map(str, classes.labels))}. Write one of those, in the same case."
                )
            return index
        if self.definition.is_symmetric and self.needs == "labels" and len(classes) == 2:
            return classes.positive or 0
        name, at, parameter = self.name.partition("@")
        average = f", or ask for an average such as '{name}_macro{at}{parameter}'"
        has_average = len(classes) > 2 and self.definition.has_averages
        return classes.require_positive(repr(self.name), average if has_average else "")

    def averaged(self, values: Array, support: Array, occurs: Any = True) -> Array:
        """Over the last axis. A class that never occurs has no say in a weighted average."""
        if self.is_plain_mean:
            return values.mean(axis=-1, where=occurs)
        return ratio(np.where(support > 0, values * support, 0).sum(axis=-1), support.sum(axis=-1))


UNBOUNDED = (-math.inf, math.inf)
NO_ROWS = "there are no rows"
NO_POSITIVES = "no row is truly positive"
ONE_CLASS = "the truth lacks positives or negatives"
