"""The Wilcoxon signed-rank test."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import special

from fasteval._inputs.arrays import Array
from fasteval._inputs.columns import read_numbers, require_equal_lengths
from fasteval._inputs.documented import Column
from fasteval._inputs.errors import InputError, plural
from fasteval._inputs.options import choice, real_number
from fasteval._inputs.pairing import require_same_order
from fasteval._show.described import Described
from fasteval._show.result import Row
from fasteval._show.table import Table
from fasteval._significance.hodges_lehmann import (
    ALTERNATIVES,
    Alternative,
    Interval,
    hodges_lehmann,
    shown_pvalue,
)
from fasteval._significance.lookups import TEST_NAMES, sides
from fasteval._significance.null import (
    MOST_RANKS,
    is_tractable,
    probability_at_most,
    require_tractable,
)
from fasteval._significance.scores import (
    Differences,
    Noisy,
    doubled_ranks,
    sorting_order,
    subtract,
    with_noise,
)
from fasteval._stored.state import Field

MOST_AUTO_EXACT = 1_000
_REMEDY = "Remove those pairs."
_ZEROS = {
    "wilcox": "zeros were dropped before ranking",
    "pratt": "zeros were dropped after ranking (Pratt, 1959)",
    "zsplit": "the ranks of zeros were split between the two sides",
}
_CONSERVATIVE = 'Split zeros make the asymptotic p-value too large. Use `zero_method="pratt"`.'


@dataclass(frozen=True, repr=False, eq=False)
class WilcoxonResult(Described):
    """The outcome of `wilcoxon`.

    Attributes
    ----------
    statistic, pvalue : float
        The smaller of `t_plus` and `t_minus`, or `t_plus` for a one-sided test, and its p-value.
    t_plus, t_minus : float
        The rank sums of the positive and of the negative differences.
    n, n_zero : int
        The numbers of pairs that differ, and that do not.
    method : {"exact", "asymptotic"}
        The one that was used.
    alternative, zero_method : str
        As they were given.
    warnings : tuple of str
        The warnings that the call issued.

    Examples
    --------
    >>> w = fe.wilcoxon([3, 1, -2, 0, 5, 4])
    >>> w.t_plus, w.t_minus, w.n, w.n_zero
    (13.0, 2.0, 5, 1)
    """

    statistic: float
    pvalue: float
    t_plus: float
    t_minus: float
    n: int
    n_zero: int
    method: str
    alternative: str
    zero_method: str
    _ascending: Array
    _exact_interval: bool
    warnings: tuple[str, ...] = ()
    _is_asked_asymptotic: bool = True  # False where "auto" chose the method
    _subject: str = "x - y"

    _STORED = (Field("_ascending", "sorted_differences"), Field("warnings", "notes"))

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """The Hodges-Lehmann estimate of x - y, with bounds that are infinite if unattainable.

        It uses every pair, zeros too, and is one-sided if the test was.

        Parameters
        ----------
        confidence_level : float, default 0.95
            How often the interval should hold the true difference.

        Returns
        -------
        Interval

        References
        ----------
        .. [1] Hodges and Lehmann (1963). Estimates of location based on rank tests. Annals of
           Mathematical Statistics 34.
        """
        return hodges_lehmann(
            self._ascending, confidence_level, self.alternative, exact=self._exact_interval
        )

    def to_dicts(self) -> list[Row]:
        names = (name for name in vars(self) if name[0] != "_" and name != "warnings")
        return [{name: getattr(self, name) for name in names}]

    def _methods(self) -> list[str]:
        null = "exact null distribution, given the ties"
        null = null if self.method == "exact" else "normal approximation, corrected for ties"
        zeros = f"{self.n_zero:,} of the differences {'was' if self.n_zero == 1 else 'were'} zero"
        return [
            f"We tested {self._subject} over {plural(self.n + self.n_zero, 'pair')} by "
            f"{TEST_NAMES['wilcoxon']}, {sides(self.alternative)}, with the {null}.",
            *[f"{zeros}, and {_ZEROS[self.zero_method]}."] * bool(self.n_zero),
        ]

    def _is_conservative(self) -> bool:
        is_split = self.n_zero > 0 and (self.zero_method, self.method) == ("zsplit", "asymptotic")
        return is_split and self._is_asked_asymptotic

    def _tables(self) -> Sequence[Table]:
        row = self.to_dicts()[0] | {"pvalue": shown_pvalue(self.pvalue)}
        notes = [*self.warnings, _CONSERVATIVE] if self._is_conservative() else list(self.warnings)
        return [Table.from_dicts([row], f"Wilcoxon signed-rank test of {self._subject}", notes)]


def wilcoxon(
    x: Column,
    y: Column | None = None,
    *,
    alternative: Alternative = "two-sided",
    zero_method: Literal["wilcox", "pratt", "zsplit"] = "wilcox",
    method: Literal["auto", "exact", "asymptotic"] = "auto",
    tolerance: float | None = None,
) -> WilcoxonResult:
    """Test whether the paired differences x - y are symmetric about zero, by their signed ranks.

    Parameters
    ----------
    x : array_like
        The first sample, or the differences if there is no `y`.
    y : array_like, optional
        The second sample, paired with `x` by position.
    alternative : {"two-sided", "greater", "less"}, default "two-sided"
        "greater" is that x tends to exceed y.
    zero_method : {"wilcox", "pratt", "zsplit"}, default "wilcox"
        "wilcox" drops zero differences before ranking, "pratt" drops them after, and "zsplit"
        gives half of their ranks to each side.
    method : {"auto", "exact", "asymptotic"}, default "auto"
        "exact" is conditional on the ties and zeros. "asymptotic" is the normal approximation, with
        the tie correction and no continuity correction. "auto" is exact up to 1,000 non-zero pairs.
    tolerance : float, optional
        Differences this close to zero are zero, and this close to each other are tied. By default
        it is the rounding noise of the inputs' type and size.

    Returns
    -------
    WilcoxonResult

    Raises
    ------
    InputError
        If a value is missing, or "exact" is asked of more than 5,000 non-zero pairs.

    References
    ----------
    .. [1] Wilcoxon (1945). Individual comparisons by ranking methods. Biometrics Bulletin 1.
    .. [2] Pratt (1959). Remarks on zeros and ties in the Wilcoxon signed rank procedures. Journal
       of the American Statistical Association 54.

    Examples
    --------
    >>> fe.wilcoxon([81, 93, 77, 88, 69, 84, 90], [78, 91, 78, 82, 64, 80, 83]).pvalue
    0.03125
    """
    alternative = choice(alternative, "alternative", ALTERNATIVES)
    zero_method = choice(zero_method, "zero_method", ("wilcox", "pratt", "zsplit"))
    method = choice(method, "method", ("auto", "exact", "asymptotic"))
    if tolerance is not None and not 0 <= real_number(tolerance, "tolerance") < math.inf:
        raise InputError(f"`tolerance` must be a finite number, 0 or more, not {tolerance!r}.")
    differences = _read_differences(x, y)
    if tolerance is not None:
        differences = _within(differences, float(tolerance))
    return signed_rank_test(differences, alternative, zero_method, method)


def _read_differences(x: Any, y: Any) -> Differences:
    first = read_numbers(x, "x", missing=_REMEDY)
    if y is None:
        zeros = with_noise(np.zeros(len(first), np.uint8))
        return subtract(with_noise(first, subtracted=True), zeros)
    second = read_numbers(y, "y", missing=_REMEDY)
    require_equal_lengths({"x": len(first), "y": len(second)})
    require_same_order({"x": x, "y": y}, allow_filtered=False)
    return subtract(with_noise(first), with_noise(second))


def _within(differences: Differences, tolerance: float) -> Differences:
    """Replace the noise by half the tolerance, so that differences that close are tied."""
    sizes = differences.size.values
    if sizes.dtype.kind == "f":
        tolerance *= 1 + 1e-9  # so that 0.81 - 0.8 is within 0.01
    sizes = np.where(sizes <= tolerance, 0, sizes)
    return Differences(differences.negative, Noisy(sizes, np.full(len(sizes), tolerance / 2)))


def signed_rank_test(
    differences: Differences,
    alternative: str = "two-sided",
    zero_method: str = "wilcox",
    method: str = "auto",
) -> WilcoxonResult:
    """The test itself, on checked options."""
    order = np.flatnonzero(differences.signs())
    n, n_pairs = len(order), len(differences.negative)
    if method == "exact" and n > MOST_RANKS:
        require_tractable(order, 'Use `method="asymptotic"`.')
    order = order[sorting_order(differences.size.values[order])]
    sizes, negative = differences.size[order], differences.negative[order]
    doubled = doubled_ranks(sizes)
    ranked_zeros = 0 if zero_method == "wilcox" else n_pairs - n
    split = ranked_zeros * (ranked_zeros + 1) / 4 if zero_method == "zsplit" else 0
    n_minus, doubled_minus = int(np.count_nonzero(negative)), int(np.dot(doubled, negative))
    t_minus = doubled_minus / 2 + ranked_zeros * n_minus + split
    t_plus = (n * (n + 1) - doubled_minus) / 2 + ranked_zeros * (n - n_minus) + split

    weights = _exact_weights(doubled, ranked_zeros, method)
    if weights is None:
        variance = np.square(doubled / 2 + ranked_zeros).sum() / 4
        # SciPy and Demšar (2006) count the zeros' ranks as if they had signs. "auto" stands in
        # for the exact test, so it follows them only where that hardly matters.
        of_zeros = ranked_zeros * (ranked_zeros + 1) ** 2 / 16 if split else 0
        if method == "asymptotic" or of_zeros < 0.01 * variance:
            variance += of_zeros
        pvalue = _normal_pvalue((t_plus - t_minus) / 2, variance, alternative) if n else 1.0
    else:
        pvalue = _exact_pvalue(weights, negative, alternative)

    tied = sizes.values[doubled // 2 - 1].astype(float)  # Tied sizes all take their middle value.
    ascending = np.concatenate([-tied[negative][::-1], np.zeros(n_pairs - n), tied[~negative]])
    most_exact = MOST_RANKS if method == "exact" else MOST_AUTO_EXACT
    return WilcoxonResult(
        statistic=min(t_plus, t_minus) if alternative == "two-sided" else t_plus,
        pvalue=pvalue,
        t_plus=t_plus,
        t_minus=t_minus,
        n=n,
        n_zero=n_pairs - n,
        method="asymptotic" if weights is None else "exact",
        alternative=alternative,
        zero_method=zero_method,
        _ascending=ascending,
        _exact_interval=weights is not None and n_pairs <= most_exact,
        _is_asked_asymptotic=method == "asymptotic",
    )


def _exact_weights(doubled: Array, ranked_zeros: int, method: str) -> Array | None:
    """Whole numbers whose sums are ordered as those of the ranks; None if the test is not exact."""
    n = len(doubled)
    if method == "asymptotic" or (method == "auto" and n > MOST_AUTO_EXACT):
        return None
    # Once the zeros outnumber the largest rank sum, one more positive sign outweighs any change
    # of ranks. Further zeros then change no comparison, and would only lengthen the table.
    weights = doubled + 2 * min(ranked_zeros, n * (n + 1) // 2 + 1)
    if method == "exact":
        require_tractable(
            weights, 'Ranked zeros raise them: use `zero_method="wilcox"` or `method="asymptotic"`.'
        )
    return weights if is_tractable(weights) else None


def _exact_pvalue(weights: Array, negative: Array, alternative: str) -> float:
    plus, minus = int(weights[~negative].sum()), int(weights[negative].sum())
    if alternative == "two-sided":
        return min(1.0, probability_at_most(weights, min(plus, minus), times=2))
    # By symmetry, a large T+ is as rare as its small T-.
    return probability_at_most(weights, plus if alternative == "less" else minus)


def _normal_pvalue(excess: float, variance: float, alternative: str) -> float:
    z = excess / math.sqrt(variance)
    if alternative == "two-sided":
        return 2 * float(special.ndtr(-abs(z)))
    return float(special.ndtr(z if alternative == "less" else -z))


def fewest_to_reach(alpha: float, n_tests: int = 1) -> int:
    """How many non-zero pairs a signed-rank test needs before it can pass Holm's first step."""
    return next(n for n in itertools.count(1) if math.ldexp(2 * n_tests, -n) <= alpha)
