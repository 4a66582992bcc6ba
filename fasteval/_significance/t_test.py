"""Student's t tests, and Nadeau and Bengio's correction for overlapping training sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from fasteval._inputs.arrays import Array
from fasteval._inputs.columns import read_numbers, require_equal_lengths
from fasteval._inputs.documented import Column
from fasteval._inputs.errors import Caveats, InputError
from fasteval._inputs.options import choice, real_number
from fasteval._inputs.pairing import require_same_order
from fasteval._show.described import Described
from fasteval._show.result import Row
from fasteval._show.table import Table
from fasteval._significance.hodges_lehmann import (
    ALTERNATIVES,
    Alternative,
    Interval,
    open_ended,
    shown_pvalue,
    tail_probability,
)
from fasteval._significance.lookups import TEST_NAMES, sides
from fasteval._significance.scores import Noisy, comparable, subtract, with_noise

_PAIRED = ("paired", "corrected")


@dataclass(frozen=True, repr=False, eq=False)
class TTestResult(Described):
    """The outcome of `t_test`.

    Attributes
    ----------
    statistic, pvalue : float
        t, which is `mean_difference` over `standard_error`, and its p-value. Both are NaN where
        the data do not vary.
    df : float
        The degrees of freedom.
    mean_difference, standard_error : float
        The mean of x - y, and its standard error.
    method, alternative : str
        As they were given.
    warnings : tuple of str
        The warnings that the call issued.

    Examples
    --------
    >>> t = fe.t_test([82, 80, 85, 79, 84], [80, 79, 82, 78, 81], method="paired")
    >>> t.mean_difference, t.df, round(t.confidence_interval().low, 2)
    (2.0, 4.0, 0.76)
    """

    statistic: float
    df: float
    pvalue: float
    mean_difference: float
    standard_error: float
    method: str
    alternative: str
    warnings: tuple[str, ...] = ()
    _subject: str = "x - y"

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """The mean of x - y with its bounds. It is one-sided if the test was.

        Parameters
        ----------
        confidence_level : float, default 0.95
            How often the interval should hold the true difference.

        Returns
        -------
        Interval
        """
        tail = tail_probability(confidence_level, self.alternative)
        reach = -float(special.stdtrit(self.df, tail)) * (self.standard_error or math.nan)
        value = self.mean_difference
        low, high = open_ended(value - reach, value + reach, self.alternative)
        return Interval(value, low, high, float(confidence_level), f"t, {self.method}")

    def to_dicts(self) -> list[Row]:
        hidden = ("warnings", "_subject")
        return [{name: value for name, value in vars(self).items() if name not in hidden}]

    def _methods(self) -> list[str]:
        return [
            f"We tested the mean of {self._subject} by {TEST_NAMES[self.method]}, "
            f"{sides(self.alternative)}, with {self.df:.4g} degrees of freedom."
        ]

    def _tables(self) -> Sequence[Table]:
        row = self.to_dicts()[0] | {"pvalue": shown_pvalue(self.pvalue)}
        return [Table.from_dicts([row], f"t test of {self._subject}", self.warnings)]


def t_test(
    x: Column,
    y: Column,
    *,
    method: Literal["pooled", "welch", "paired", "corrected"],
    test_train_ratio: float | None = None,
    alternative: Alternative = "two-sided",
) -> TTestResult:
    """Test whether x and y have the same mean.

    Parameters
    ----------
    x, y : array_like
        Two models' scores. The paired methods pair them by position.
    method : {"pooled", "welch", "paired", "corrected"}
        "pooled" is for independent samples of equal variance, "welch" for those of any variances,
        "paired" for independent pairs, and "corrected" for pairs from overlapping training sets, as
        in cross-validation. There is no default, because the wrong one rejects too often.
    test_train_ratio : float, optional
        For "corrected": a split's test rows over its training rows, which is 1/9 for 10 folds.
    alternative : {"two-sided", "greater", "less"}, default "two-sided"
        "greater" is that x has the larger mean.

    Returns
    -------
    TTestResult

    Raises
    ------
    InputError
        If a sample has fewer than two values, or `test_train_ratio` is missing for "corrected" or
        is given for another method.

    References
    ----------
    .. [1] Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52.

    Examples
    --------
    >>> a, b = [0.82, 0.80, 0.85, 0.79, 0.84], [0.80, 0.79, 0.82, 0.78, 0.81]
    >>> round(fe.t_test(a, b, method="corrected", test_train_ratio=1 / 4).pvalue, 3)
    0.041
    """
    method = choice(method, "method", ("pooled", "paired", "welch", "corrected"))
    alternative = choice(alternative, "alternative", ALTERNATIVES)
    ratio = read_ratio(test_train_ratio, needed=method == "corrected")
    if ratio is not None and method != "corrected":
        raise InputError(
            f'`test_train_ratio` has no effect on the {method} test. Use `method="corrected"`, '
            "or leave it out."
        )
    first, second = read_numbers(x, "x"), read_numbers(y, "y")
    if method in _PAIRED:
        require_equal_lengths({"x": len(first), "y": len(second)})
        require_same_order({"x": x, "y": y}, allow_filtered=False)
    for name, sample in (("x", first), ("y", second)):
        if len(sample) < 2:
            raise InputError(f"`{name}` has 1 value. A t test needs at least 2 for a variance.")
    result = student(with_noise(first), with_noise(second), method, ratio, alternative)
    caveats = Caveats()
    if not result.standard_error:
        constant = "The differences are" if method in _PAIRED else "Both samples are"
        caveats.undefined(
            f"{constant} constant, apart from rounding (x - y is {result.mean_difference:.6g}), "
            "so there is no variance to test against: t and its p-value are NaN."
        )
    return replace(result, warnings=caveats.issue())


def read_ratio(test_train_ratio: object, *, needed: bool) -> float | None:
    if test_train_ratio is None:
        if needed:
            raise InputError(
                "The corrected t test needs `test_train_ratio`: the test rows of a split over its "
                "training rows, which for k folds is 1 / (k - 1)."
            )
        return None
    ratio = real_number(test_train_ratio, "test_train_ratio")
    if not 0 < ratio < math.inf:
        raise InputError(f"`test_train_ratio` must be a finite number above 0, not {ratio:g}.")
    return ratio


def student(
    x: Noisy, y: Noisy, method: str, ratio: float | None, alternative: str = "two-sided"
) -> TTestResult:
    """The test itself, on checked input. It does not warn."""
    if method in _PAIRED:
        n = len(x.values)
        overlap = ratio if ratio and method == "corrected" else 0
        difference, deviation = _paired_moments(x, y)
        error, df = deviation * math.sqrt(1 / n + overlap), n - 1.0
    else:
        difference, error, df = _independent(x, y, pooled=method == "pooled")
    if not math.isfinite(difference + error):
        raise InputError("The values or their differences are too near 1.8e308. Rescale them.")
    statistic = difference / error if error else math.nan
    if alternative == "two-sided":
        pvalue = 2 * special.stdtr(df, -abs(statistic))
    else:
        pvalue = special.stdtr(df, statistic if alternative == "less" else -statistic)
    return TTestResult(statistic, df, float(pvalue), difference, error, method, alternative)


def _paired_moments(x: Noisy, y: Noisy) -> tuple[float, float]:
    differences = subtract(x, y)
    signs, sizes = differences.signs(), differences.size
    if not signs.any():
        return 0.0, 0.0
    if differences.negative.any() and not differences.negative.all():
        sign, values = 1, np.where(differences.negative, -1.0, 1.0) * sizes.values
    else:  # Differences of one sign need no conversion, so integers stay exact.
        sign, values = -1 if differences.negative[0] else 1, sizes.values
    origin, offset, deviation = _moments(values, sizes.noise)
    return sign * (origin + offset), deviation


def _independent(x: Noisy, y: Noisy, *, pooled: bool) -> tuple[float, float, float]:
    """The difference of the means, its standard error and the degrees of freedom."""
    first, second = comparable(x.values, y.values)
    origin_x, offset_x, deviation_x = _moments(first, x.noise)
    origin_y, offset_y, deviation_y = _moments(second, y.noise)
    difference = (origin_x - origin_y) + (offset_x - offset_y)
    m, n = len(first), len(second)
    if not (deviation_x or deviation_y):
        within_noise = abs(difference) <= x.noise.max() + y.noise.max()
        return 0.0 if within_noise else difference, 0.0, m + n - 2.0 if pooled else math.nan
    if pooled:
        df = m + n - 2.0
        deviation = math.hypot(
            deviation_x * math.sqrt((m - 1) / df), deviation_y * math.sqrt((n - 1) / df)
        )
        return difference, deviation * math.sqrt(1 / m + 1 / n), df
    error_x, error_y = deviation_x / math.sqrt(m), deviation_y / math.sqrt(n)
    error = math.hypot(error_x, error_y)
    df = 1 / ((error_x / error) ** 4 / (m - 1) + (error_y / error) ** 4 / (n - 1))
    return difference, error, df


def _moments(values: Array, noise: Array) -> tuple[float, float, float]:
    """The mean, as an origin plus an offset, and the standard deviation (0 if it is only noise).

    Measuring from the origin keeps the digits of large, close values. Measuring in units of
    their range keeps squares from overflowing or vanishing.
    """
    origin = values.min()
    if origin < 0 < values.max():
        origin = values.dtype.type(0)
    shifted = (values - origin).astype(float)
    unit = math.ldexp(1, math.frexp(np.abs(shifted).max())[1] - 1)
    with np.errstate(over="ignore", under="ignore"):
        constant = (shifted - noise).max() <= (shifted + noise).min()
        shifted /= unit
        deviation = 0.0 if constant else float(shifted.std(ddof=1)) * unit
    return origin.item(), float(shifted.mean()) * unit, deviation
