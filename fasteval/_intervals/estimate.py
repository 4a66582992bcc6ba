"""One metric's value with its interval, and the difference between two models' values."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Context
from typing import Any

from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import segment_text
from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import InputError, plural
from fasteval._inputs.options import fraction, real_number
from fasteval._intervals import methods, planning
from fasteval._intervals.finish import Plain, from_plain
from fasteval._intervals.proportions import ClopperPearson, Tango, Wilson
from fasteval._intervals.rules import (
    Bootstrap,
    BootstrapScore,
    Rule,
    Stretched,
    critical_value,
    normal_quantile,
    student,
    unwidened,
)
from fasteval._show.described import Described
from fasteval._show.plots.canvas import Axes, Entry, draw_forest, short_name, short_names
from fasteval._show.result import Row
from fasteval._show.table import Figure, Table, format_number, format_pvalue, with_bounds

_FAR = 2.0  # times the reach of a normal interval
_ROW = (
    *("metric", "segment", "value", "low", "high", "standard_error", "method"),
    *("n", "n_positive", "n_undefined"),
)
_MOST_PARTS_DRAWN = 60


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Described):
    """A metric's value on the test set, and how far it may be from its value on all such data.

    `float(estimate)` is its value, and a format such as `f"{estimate:.2f}"` adds the interval.

    Attributes
    ----------
    metric : str
        The metric, spelled as it was asked for.
    segment : object or None
        None for the overall result.
    value : float
        The metric on the test set itself.
    low, high : float
        The bounds of the confidence interval, or NaN if there is none.
    standard_error : float
        The standard deviation of the replicates or, under `method="analytic"`, the formula's.
    method : str
        How the interval was found, and in brackets any departure from exact resampling.
    confidence_level : float
        How often the interval should hold the true value.
    replicates : ndarray
        The value in each resample, NaN where it is undefined.
    n : int
        The number of observations: the rows, or the sum of their frequencies. For one label of
        several, rows that lack that label do not count.
    n_positive : int or None
        Those of the class that the metric names, or else of the positive class, or None if there
        is no such class.
    n_undefined : int
        The resamples that were left out of the interval for being NaN.
    error_bound : float
        The most by which `value` can differ from the exact value. It is 0 in memory. The interval
        and any p-value allow for it.

    Examples
    --------
    >>> truth, predicted = [1] * 50 + [0] * 50, [1] * 40 + [0] * 55 + [1] * 5
    >>> recall = fe.evaluate(truth, y_pred=predicted, metrics="recall", rng=0)["recall"]
    >>> f"{recall:.2f}", recall.method
    ('0.80 (0.67 to 0.89)', 'wilson')
    """

    metric: str
    segment: Any
    value: float
    low: float
    high: float
    standard_error: float
    method: str
    confidence_level: float
    replicates: Array
    n: int
    n_positive: int | None
    n_undefined: int
    error_bound: float
    _interval: Plain | None = field(default=None, kw_only=True)
    _n_units: int | None = field(default=None, kw_only=True)  # groups, or else observations
    _counts_rows: bool = field(default=False, kw_only=True)  # It would change with their number.
    _scheme: tuple[str, ...] = field(default=(), kw_only=True)  # how resamples were not exact
    _doubt: str = field(default="", kw_only=True)  # why the interval is unreliable, or withheld
    _over: str = field(default="", kw_only=True)  # "segments" or "runs", if it combines those
    _parts: Mapping[Any, "Estimate"] = field(default_factory=dict, kw_only=True)  # by name

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "scheme" not in state:  # An older state has it only in the method's name.
            self._set(_scheme=tuple(re.findall("bins|buckets", self.method)))

    def __float__(self) -> float:
        return self.value

    def __format__(self, form: str) -> str:
        """`f"{e:.2f}"` is "0.91 (0.89 to 0.93)", or the value alone if there is no interval."""
        return with_bounds(self, form)

    def sample_size(
        self, *, width: float | None = None, effect: float | None = None, power: float = 0.8
    ) -> int:
        """How large a test set like this one would have to be, taking this one as a pilot.

        Parameters
        ----------
        width : float, optional
            The full width that the interval should have.
        effect : float, optional
            Or, of a `Difference`: the true difference that a two-sided test at this confidence
            level should detect. For a ratio, it is the distance from 1.
        power : float, default 0.8
            How often the test should detect `effect`.

        Returns
        -------
        int
            The total number of rows or, where there are groups, of groups. It is only as sure as
            the pilot's own standard error.

        Raises
        ------
        InputError
            Unless exactly one of `width` and `effect` is given, or if there is no interval.

        Examples
        --------
        >>> import fasteval as fe
        >>> pilot = fe.evaluate(y_score=[1] * 80 + [0] * 20, metrics="mean")["mean"]
        >>> pilot.sample_size(width=0.05)
        982
        """
        if (width is None) == (effect is None):
            raise InputError("Give either the interval's `width`, or the `effect` to detect.")
        name, power = "width" if effect is None else "effect", fraction(power, "power")
        wanted = real_number(width if effect is None else effect, name)
        if not 0 < (wanted if effect is None else abs(wanted)) < math.inf:
            raise InputError(f"`{name}` must be a finite number above 0, not {wanted!r}.")
        if self._counts_rows:
            raise InputError(
                f"{self.metric!r} counts rows, so a larger test set would change it and not narrow "
                "its interval. Plan with a rate: a share of the rows, as in '@share=0.1', or a "
                "total divided by the number of rows."
            )
        if not self.low < self.high:
            raise InputError(
                f"This {self.metric} has no interval, so it cannot serve as a pilot. Evaluate with "
                "resamples, on rows that vary."
            )
        if math.isnan(self.value):
            raise InputError(
                f"This {self.metric} is NaN, so it cannot serve as a pilot. Use a larger pilot."
            )
        if self._n_units is None and self._over:
            raise InputError(
                f"This {self.metric} varies between runs or segments, which more rows would not "
                "change. Plan with the estimate of one model on its rows."
            )
        if self._n_units is None:
            raise InputError(
                "This result was stored without its number of groups or rows. Compute it again."
            )
        if effect is None:
            growth = planning.growth_for_width(self._smooth(), self.confidence_level, wanted)
        else:
            growth = self._growth_for_effect(abs(wanted), power)
        if not growth * self._n_units < 1e18:
            raise InputError(f"No test set is large enough for this `{name}`. Give a larger one.")
        return max(math.ceil(growth * self._n_units), 2)

    @with_shared_options
    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw the interval, below those of any segments or runs that it combines.

        Returns
        -------
        matplotlib.axes.Axes
        """
        parts, caption = list(self._parts.items()), short_name(self.metric)
        if is_difference := (baseline := getattr(self, "baseline", None)) is not None:
            caption += f" against {short_name(baseline)}"
        if self.low <= self.high:
            caption += f", with {100 * self.confidence_level:.10g}% interval"
        if len(parts) > _MOST_PARTS_DRAWN:
            caption += f"\nThe lowest and highest {_MOST_PARTS_DRAWN // 2} are shown."
            parts.sort(key=lambda part: (math.isnan(part[1].value), part[1].value))
            del parts[_MOST_PARTS_DRAWN // 2 : -_MOST_PARTS_DRAWN // 2]
        names = short_names(segment_text(name) for name, _ in parts)
        entries = [entry_of("", name, own) for name, (_, own) in zip(names, parts, strict=True)]
        reference = float(getattr(self, "is_ratio", False)) if is_difference else None
        return draw_forest(ax, entries + self._own_entries(), caption, reference)

    def _own_entries(self) -> list[Entry]:
        name = self._summary or short_name(self.metric)
        return [entry_of("", name, self)._replace(is_overall=bool(self._parts))]

    @property
    def _summary(self) -> str:
        """Such as "Mean of 12 segments", or "" if it combines nothing."""
        return f"Mean of {plural(len(self._parts), self._over[:-1])}" if self._parts else ""

    def _growth_for_effect(self, effect: float, power: float) -> float:
        raise InputError(
            "`effect` needs a difference, from compare or from a contrast. For one estimate, give "
            "the `width` of its interval."
        )

    @property
    def _is_withheld(self) -> bool:
        """Whether there was too little to resample for any interval."""
        return bool(self._doubt) and math.isnan(self.low)

    @property
    def _why_wide(self) -> str:
        """What a default bound allows for, if it lies far beyond the standard error."""
        z = critical_value(self.confidence_level)
        reaches = self.value - self.low, self.high - self.value
        if not max(reaches) - self.error_bound > _FAR * z * self.standard_error:
            return ""
        if not isinstance(rule := unwidened(self._at_any_level()), BootstrapScore):
            return ""
        side = int(reaches[1] > reaches[0])
        error, bias = rule.errors[side], max((rule.centre - rule.value) * (2 * side - 1), 0)
        spread = student(z, rule.df) * error
        shares = {
            "a rare mistake that these rows may lack": reaches[side] - spread - bias,
            "few or uneven groups or weights": spread - z * error,
            "the bias of the value": bias + z * (error - self.standard_error),
        }
        return max(shares, key=shares.__getitem__)

    def _at_any_level(self) -> Rule:
        if self._interval is None:
            return self._stretched()
        return from_plain(self._interval, self.replicates)

    def _stretched(self) -> Rule:
        return Stretched(self.value, self.low, self.high, self.confidence_level)

    def _smooth(self) -> Rule:
        """This interval, or one like it that shrinks steadily to a point as its level falls."""
        interval = unwidened(self._at_any_level())
        if isinstance(interval, ClopperPearson):
            return Wilson(interval.successes, interval.trials)
        return self._stretched() if isinstance(interval, Bootstrap) else interval

    def to_dicts(self) -> list[Row]:
        row = {name: getattr(self, name) for name in _ROW}
        row |= {f"n_{self._over}": len(self._parts)} if self._parts else {}
        return [row | ({"error_bound": self.error_bound} if self.error_bound else {})]

    def _tables(self) -> Sequence[Table]:
        return [Table.from_dicts([self._shown()], self._summary)]

    def _methods(self) -> list[str]:
        mean = f"The value is the plain mean over {plural(len(self._parts), self._over[:-1])}."
        return [
            *[mean] * bool(self._parts),
            *methods.of_approximations([self]),
            *methods.of_intervals([self], self._kind),
        ]

    @property
    def _kind(self) -> str:
        """What precedes the metric's name in a sentence."""
        return ""

    def _shown(self) -> Row:
        """The row as it is printed."""
        return {
            "segment": None if self.segment is None else segment_text(self.segment),
            "metric": self.metric,
            "value": self._figure(self.value),
            **self._shown_interval(),
            "std. error": self._figure(self.standard_error) if self.method != "none" else None,
            "method": self.method if self.method != "none" else None,
        }

    def _shown_interval(self) -> Row:
        heading = f"{100 * self.confidence_level:.10g}% interval"
        if self.method == "none":
            return {heading: None}
        low, high = (self._figure(bound).text for bound in (self.low, self.high))
        return {heading: Figure(f"{low} to {high}" if self.low <= self.high else "NaN")}

    def _figure(self, number: float) -> Figure:
        """Three decimals, or as many as show two digits of the standard error."""
        if not len(self.replicates) and self.method == "none":
            return Figure(format_number(number, 4))
        has_scale = 0 < self.standard_error < math.inf
        decimals = 1 - math.floor(math.log10(self.standard_error)) if has_scale else 3
        return Figure(format_number(number, min(max(decimals, 3), 12)))


@dataclass(frozen=True, repr=False, eq=False)
class Difference(Estimate):
    """An `Estimate` of a model's value less the baseline's, on the same resamples.

    Attributes
    ----------
    model, baseline : object
        The two models' names.
    pvalue : float
        The two-sided p-value of no difference.
    pvalue_adjusted : float
        It allows for the other models within this metric and segment, by Holm's method. On a
        `Leaderboard` it allows for every pair of models.
    test : str
        Where the p-value comes from, such as "bootstrap", "delong", "tango" or "mcnemar". It is
        "none" if there is none.
    model_estimate, baseline_estimate : Estimate
        Each model's own value and interval.

    Examples
    --------
    >>> old, new = [1] * 160 + [0] * 40, [1] * 190 + [0] * 10
    >>> gain = fe.compare(y_score={"old": old, "new": new}, metrics="mean", rng=0)["new", "mean"]
    >>> round(gain.value, 2), gain.baseline_estimate.value, gain.pvalue < 0.01
    (0.15, 0.8, True)
    """

    model: Any
    baseline: Any
    pvalue: float
    pvalue_adjusted: float
    test: str
    model_estimate: Estimate
    baseline_estimate: Estimate
    _gate_bounds: tuple[float, float] | None = None  # These are wider than `low` and `high`.
    _is_max_t: bool = field(default=False, kw_only=True)  # how `pvalue_adjusted` was found

    _RETIRED = ("joint_bounds",)

    def _growth_for_effect(self, effect: float, power: float) -> float:
        interval, level = self._smooth(), self.confidence_level
        if power <= 1 - level:
            raise InputError(
                f"`power` must be above the {1 - level:.3g} of chance. The usual one is 0.8."
            )
        z_power = normal_quantile(power)
        if isinstance(interval, Tango):
            if effect > 1:
                raise InputError(
                    f"Proportions differ by 1 at most, so `effect` cannot be {effect}."
                )
            is_exact = self.test == "mcnemar"
            return planning.growth_for_mcnemar(interval, level, effect, z_power, is_exact=is_exact)
        if not 0 < self.standard_error < math.inf:
            raise InputError(
                "The pilot shows no variation in this difference, so it cannot say what a test "
                "would need. Use a pilot with rows on which the two differ."
            )
        return planning.growth_for_effect(interval, self.standard_error, level, effect, z_power)

    def to_dicts(self) -> list[Row]:
        (row,) = super().to_dicts()
        tested = {name: getattr(self, name) for name in ("pvalue", "pvalue_adjusted", "test")}
        values = {
            "model_value": self.model_estimate.value,
            "baseline_value": self.baseline_estimate.value,
        }
        return [{"model": self.model, "baseline": self.baseline} | row | tested | values]

    def _tables(self) -> Sequence[Table]:
        title = ": ".join(filter(None, [f"Difference from {self.baseline}", self._summary.lower()]))
        return [Table.from_dicts([self._shown()], title)]

    def _methods(self) -> list[str]:
        return super()._methods() + methods.of_tests([self], "", "")

    @property
    def _kind(self) -> str:
        return "the ratio of " if getattr(self, "is_ratio", False) else "the difference in "

    def _shown(self) -> Row:
        own, tested = super()._shown(), self.test != "none"
        return {
            "segment": own["segment"],
            "metric": self.metric,
            "model": str(self.model),
            "difference": own["value"],
            **self._shown_interval(),
            "p": self._pvalue_figure(self.pvalue) if tested else None,
            self._adjusted_heading: self._pvalue_figure(self.pvalue_adjusted) if tested else None,
            "test": self.test if tested else None,
            "method": own["method"],
        }

    @property
    def _is_lost(self) -> bool:
        """Whether the metric is undefined for the model, and not for the baseline."""
        return math.isnan(self.model_estimate.value) and not math.isnan(
            self.baseline_estimate.value
        )

    @property
    def _adjusted_heading(self) -> str:
        return "adjusted p" if self._is_max_t else "Holm p"

    @property
    def _is_at_floor(self) -> bool:
        """Whether the p-value is the least that this many resamples can show."""
        n_defined = len(self.replicates) - self.n_undefined
        return self.test != "mcnemar" and n_defined > 0 and self.pvalue <= 2 / (n_defined + 1)

    def _pvalue_figure(self, pvalue: float) -> Figure:
        # Holm's method multiplies the floor, so its result is a bound too. Max-t's is not.
        if self._is_at_floor and pvalue < 1 and (pvalue == self.pvalue or not self._is_max_t):
            bound = Context(2, ROUND_CEILING).create_decimal(f"{pvalue:.12g}")
            return Figure(f"<{float(bound):g}")
        return Figure(format_pvalue(pvalue))


def entry_of(group: str, name: str, estimate: Estimate, has_segments: bool = False) -> Entry:
    text = estimate._figure(estimate.value).text
    if estimate.low <= estimate.high:
        low, high = estimate._figure(estimate.low), estimate._figure(estimate.high)
        text += f" ({low.text} to {high.text})"
    elif estimate.method != "none" and not math.isnan(estimate.value):
        text += " (no interval)"
    is_overall = has_segments and estimate.segment is None
    return Entry(
        group, name, text, estimate.value, estimate.low, estimate.high, is_overall=is_overall
    )
