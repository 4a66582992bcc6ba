"""Friedman's test on the ranks within data sets, with Iman-Davenport's F and Nemenyi's test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy import special

from fasteval._inputs.arrays import Array
from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import Caveats
from fasteval._show.described import Described
from fasteval._show.plots.canvas import Axes
from fasteval._show.plots.grids import draw_groups
from fasteval._show.result import Row
from fasteval._show.table import Figure, Table, format_number
from fasteval._significance.hodges_lehmann import shown_pvalue
from fasteval._significance.lookups import ModelMeans, Pair, Pairs, by_models, design
from fasteval._significance.scores import Scores

# The integrand of `range_sf` is smooth and vanishes at both ends, so the trapezoid rule is exact to
# rounding.
_STEP = 1 / 16
_LOWEST = np.arange(-37, 9, _STEP)  # the grid on which the lowest of the k values is integrated
_BEYOND_DOUBLES = 56.0  # The probability of a larger range underflows to 0.


@dataclass(frozen=True, repr=False, eq=False)
class RankGap(Pair):
    """Nemenyi's test of one pair of models.

    Attributes
    ----------
    model, other : object
        The two models' names.
    rank_difference : float
        The mean rank of `model` less that of `other`. It is negative if `model` is ahead.
    pvalue : float
        It already allows for all the pairs.
    significant : bool
        Whether `pvalue` is at most alpha.

    Examples
    --------
    >>> board = fe.Scoreboard({"svm": [91, 84, 77, 95, 88], "tree": [85, 80, 78, 90, 81]})
    >>> gap = board.friedman().nemenyi["svm", "tree"]
    >>> gap.rank_difference, gap.significant
    (-0.6, False)
    """

    rank_difference: float
    pvalue: float
    significant: bool

    def _reversed(self) -> Self:
        gap = 0 - self.rank_difference
        return replace(self, model=self.other, other=self.model, rank_difference=gap)


@dataclass(frozen=True, repr=False, eq=False)
class Nemenyi(Pairs[RankGap]):
    """A `RankGap` for each pair of models. Look up `[model, other]` in either order, or iterate.

    Examples
    --------
    >>> board = fe.Scoreboard({"svm": [91, 84, 77], "tree": [85, 80, 78], "knn": [80, 81, 70]})
    >>> [(gap.model, gap.other) for gap in board.friedman().nemenyi]
    [('svm', 'tree'), ('svm', 'knn'), ('tree', 'knn')]
    """

    def _tables(self) -> Sequence[Table]:
        rows = [
            [
                str(gap.model),
                str(gap.other),
                Figure(format_number(gap.rank_difference, 3)),
                shown_pvalue(gap.pvalue),
                str(gap.model if gap.rank_difference < 0 else gap.other)
                if gap.significant
                else None,
            ]
            for gap in self
        ]
        header = ["Model", "Against", "Rank difference", "Nemenyi p", "Better"]
        return [Table(header, rows, "Nemenyi test of the mean ranks")]


@dataclass(frozen=True, repr=False, eq=False)
class Friedman(Described):
    """Whether the models' mean ranks differ at all, and which of them do.

    Attributes
    ----------
    statistic, pvalue : float
        Friedman's chi-square, and its p-value.
    df : int
        Its degrees of freedom.
    f_statistic, f_pvalue : float
        Iman and Davenport's F, a less conservative form of the test, and its p-value.
    f_df : tuple of int
        Its two degrees of freedom.
    mean_ranks : ModelMeans
        Each model's mean rank. Rank 1 is the best.
    critical_difference : float
        Two mean ranks differ at the level `alpha` if they are this far apart.
    nemenyi : Nemenyi
        The test of each pair.
    alpha : float
        As it was given.
    tie_correction : bool
        As it was given.
    warnings : tuple of str
        The warnings that the call issued.

    Examples
    --------
    >>> board = fe.Scoreboard({"svm": [91, 84, 77], "tree": [85, 80, 78], "knn": [80, 81, 70]})
    >>> test = board.friedman()
    >>> round(test.pvalue, 2), round(test.critical_difference, 2)
    (0.26, 1.91)
    """

    statistic: float
    df: int
    pvalue: float
    f_statistic: float
    f_df: tuple[int, int]
    f_pvalue: float
    mean_ranks: ModelMeans
    critical_difference: float
    nemenyi: Nemenyi
    alpha: float
    tie_correction: bool
    warnings: tuple[str, ...] = ()

    @with_shared_options
    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw the critical-difference diagram, with bars from Nemenyi's test.

        Returns
        -------
        matplotlib.axes.Axes
        """
        models, test = list(self.mean_ranks), f"Nemenyi test at {self.alpha:g}"
        alike = [[a == b or not self.nemenyi[a, b].significant for b in models] for a in models]
        ranks = self.mean_ranks._means
        return draw_groups(ax, models, ranks, np.array(alike), test, self.critical_difference)

    def to_dicts(self) -> list[Row]:
        """Rows whose "section" is "friedman", "iman_davenport", "mean_rank" or "nemenyi".

        Returns
        -------
        list of dict
        """
        threshold = {"critical_difference": self.critical_difference, "alpha": self.alpha}
        return [
            {
                "section": "friedman",
                "statistic": self.statistic,
                "df": self.df,
                "pvalue": self.pvalue,
            },
            {
                "section": "iman_davenport",
                "statistic": self.f_statistic,
                "df": self.f_df[0],
                "df_denominator": self.f_df[1],
                "pvalue": self.f_pvalue,
            },
            *({"section": "mean_rank"} | row for row in self.mean_ranks.to_dicts()),
            *({"section": "nemenyi"} | row | threshold for row in self.nemenyi.to_dicts()),
        ]

    def _methods(self) -> list[str]:
        return [
            design(self.mean_ranks, self.mean_ranks._datasets),
            "Their mean ranks were compared by Friedman's test (Friedman, 1937), "
            f"{'with' if self.tie_correction else 'without'} the correction for ties, by its F "
            "form (Iman and Davenport, 1980), and in pairs by Nemenyi's test at a level of "
            f"{self.alpha:g} (Demšar, 2006).",
        ]

    def _test_table(self) -> Table:
        f_df = Figure("{}, {}".format(*self.f_df))
        rows = [
            ["Friedman chi-square", self.statistic, self.df, shown_pvalue(self.pvalue)],
            ["Iman-Davenport F", self.f_statistic, f_df, shown_pvalue(self.f_pvalue)],
        ]
        title = f"Friedman test, {'with' if self.tie_correction else 'without'} the tie correction"
        return Table(["Test", "Statistic", "df", "p"], rows, title, self.warnings)

    def _nemenyi_table(self, baseline: Any = None) -> Table:
        gaps = self.nemenyi
        if baseline is not None:
            others = [model for model in self.mean_ranks if model != baseline]
            gaps = Nemenyi(by_models([gaps[model, baseline] for model in others]))
        (table,) = gaps._tables()
        # The critical difference is a row and not a note, since LaTeX shows only the rows.
        label = f"Critical difference at {self.alpha:g}"
        last = [label, None, Figure(format_number(self.critical_difference, 3)), None, None]
        note = "Better: named where the mean ranks are at least the critical difference apart."
        return replace(table, rows=[*table.rows, last], rules=[len(table.rows)], notes=[note])

    def _tables(self) -> Sequence[Table]:
        return [self._test_table(), *self.mean_ranks._tables(), self._nemenyi_table()]


def mean_ranks(scores: Scores) -> ModelMeans:
    means = scores.ranks.mean(axis=0)
    return ModelMeans("mean_rank", scores.models, scores.datasets, means, scores.ranks)


def friedman_test(scores: Scores, alpha: float, tie_correction: bool, caveats: Caveats) -> Friedman:
    n, k = scores.ranks.shape
    statistic = _chi_square(scores.ranks, tie_correction)
    f_df = (k - 1, (k - 1) * (n - 1))
    unexplained = n * (k - 1) - statistic
    if n == 1:
        caveats.undefined("Iman and Davenport's F needs at least 2 data sets, and is NaN.")
        f_statistic = f_pvalue = math.nan
    elif unexplained:
        f_statistic = float((n - 1) * statistic / unexplained)
        f_pvalue = float(special.fdtrc(*f_df, f_statistic))
    else:
        f_statistic, f_pvalue = math.inf, _chance_of_unanimity(scores.ranks)
    unit = math.sqrt(k * (k + 1) / (12 * n))
    return Friedman(
        statistic=float(statistic),
        df=k - 1,
        pvalue=float(special.chdtrc(k - 1, float(statistic))),
        f_statistic=f_statistic,
        f_df=f_df,
        f_pvalue=f_pvalue,
        mean_ranks=mean_ranks(scores),
        critical_difference=range_isf(alpha, k) * unit,
        nemenyi=_nemenyi(scores, unit, alpha),
        alpha=alpha,
        tie_correction=tie_correction,
    )


def _chi_square(ranks: Array, tie_correction: bool) -> Fraction:
    """Friedman's statistic as a fraction, so that complete agreement is detected exactly."""
    n, k = ranks.shape
    centred = (2 * ranks).astype(np.int64) - (k + 1)
    between = sum(total**2 for total in centred.sum(axis=0).tolist())
    within = int(np.square(centred).sum()) if tie_correction else n * k * (k * k - 1) // 3
    return Fraction((k - 1) * between, within or 1)


def _chance_of_unanimity(ranks: Array) -> float:
    """The exact p-value of an infinite F: every data set orders the models as the first does."""
    ties = np.unique(ranks[0], return_counts=True)[1].tolist()
    orders = math.factorial(ranks.shape[1]) // math.prod(map(math.factorial, ties))
    return (1 / orders) ** (len(ranks) - 1)


def _nemenyi(scores: Scores, unit: float, alpha: float) -> Nemenyi:
    n, k = scores.ranks.shape
    totals = dict(zip(scores.models, scores.ranks.sum(axis=0).tolist(), strict=True))
    pvalue_of = cache(lambda gap: range_sf(gap / unit, k))
    gaps = []
    for model, other in combinations(scores.models, 2):
        gap = (totals[model] - totals[other]) / n
        pvalue = pvalue_of(abs(gap))
        gaps.append(RankGap(model, other, gap, pvalue, pvalue <= alpha))
    return Nemenyi(by_models(gaps))


def range_sf(q: float, k: int) -> float:
    """The chance that k standard normal values span more than q, as Nemenyi's test needs.

    Given the lowest value, not all of the others lie within q of it. Integrating this upper tail
    itself keeps the digits of small p-values, which 1 - cdf loses.
    """
    if q <= 0:
        return 1.0
    log_above = special.log_ndtr(-_LOWEST)
    with np.errstate(under="ignore", divide="ignore"):
        beyond = np.minimum(np.exp(special.log_ndtr(-_LOWEST - q) - log_above), 1)
        some_beyond = -np.expm1((k - 1) * np.log1p(-beyond))
        density = k * np.exp((k - 1) * log_above - _LOWEST**2 / 2) / math.sqrt(2 * math.pi)
        return min(1.0, float((density * some_beyond).sum()) * _STEP)


def range_isf(alpha: float, k: int) -> float:
    """The q with P(range > q) = alpha."""
    low, high = 0.0, _BEYOND_DOUBLES
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if range_sf(middle, k) > alpha else (low, middle)
    return high
