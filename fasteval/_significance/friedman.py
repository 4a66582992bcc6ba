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
from fasteval._inputs.errors import Caveats
from fasteval._present.plots.canvas import Axes
from fasteval._present.plots.ranks import draw_groups
from fasteval._present.result import Result, Row
from fasteval._present.table import Figure, Table, format_number
from fasteval._significance.interval import shown_pvalue
from fasteval._significance.lookups import ModelMeans, Pair, Pairs, by_models
from fasteval._significance.normal_range import range_isf, range_sf
from fasteval._significance.scores import Scores


@dataclass(frozen=True, repr=False, eq=False)
class RankGap(Pair):
    """Nemenyi's test of the mean rank of `model` minus that of `other`, which is `rank_difference`.

    `pvalue` already allows for all the pairs, and `significant` is whether it is at most alpha.
    """

    rank_difference: float
    pvalue: float
    significant: bool

    def _reversed(self) -> Self:
        gap = 0 - self.rank_difference
        return replace(self, model=self.other, other=self.model, rank_difference=gap)


@dataclass(frozen=True, repr=False, eq=False)
class Nemenyi(Pairs[RankGap]):
    """A `RankGap` for each pair of models."""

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
class Friedman(Result):
    """Whether the models' mean ranks differ at all, and which of them do.

    `statistic`, `df` and `pvalue` are Friedman's chi-square test. `f_statistic`, `f_df` and
    `f_pvalue` are Iman and Davenport's less conservative form of it. Two `mean_ranks` differ at
    level `alpha` if they are `critical_difference` apart; `nemenyi[model, other]` tests one pair.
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

    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw the critical-difference diagram, with bars from Nemenyi's test."""
        models, test = list(self.mean_ranks), f"Nemenyi test at {self.alpha:g}"
        alike = [[a == b or not self.nemenyi[a, b].significant for b in models] for a in models]
        ranks = self.mean_ranks._means
        return draw_groups(ax, models, ranks, np.array(alike), test, self.critical_difference)

    def to_dicts(self) -> list[Row]:
        """Rows told apart by "section": "friedman", "iman_davenport", "mean_rank" and "nemenyi"."""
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
        # A row and not a note, since LaTeX shows only the rows.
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
    """In whole numbers, so that complete agreement among the data sets is seen exactly."""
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
