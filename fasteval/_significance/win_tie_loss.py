"""On how many data sets each model of a scoreboard beats each other one."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import Caveats, InputError, listing, plural
from fasteval._show.described import Described
from fasteval._show.plots.canvas import Axes
from fasteval._show.plots.grids import draw_tallies
from fasteval._show.table import Figure, Table
from fasteval._significance.hodges_lehmann import shown_pvalue
from fasteval._significance.lookups import (
    TEST_NAMES,
    Pair,
    Pairs,
    by_models,
)
from fasteval._significance.pvalues import sign_test
from fasteval._significance.scores import Noisy, Scores, subtract
from fasteval._significance.t_test import student
from fasteval._significance.wilcoxon import fewest_to_reach, signed_rank_test

WinTest: TypeAlias = Literal["pooled", "paired", "corrected", "wilcoxon"]
TESTS = {
    "pooled": "pooled t test",
    "paired": "paired t test",
    "corrected": "corrected t test",
    "wilcoxon": "Wilcoxon test",
}
TALLY_HEADER = ("W/T/L", "Sign test p")
_UNCORRECTED = "The test takes splits to be independent, so on folds it rejects too often."


@dataclass(frozen=True, repr=False, eq=False)
class Tally(Pair):
    """One model's record against another.

    Attributes
    ----------
    model, other : object
        The two models' names.
    wins, ties, losses : int
        The numbers of data sets that `model` wins, ties and loses.
    pvalue : float
        That of the exact two-sided sign test, which leaves ties out. It is not adjusted.
    n_undefined : int
        Those of the ties where a t test had no variance to work with.

    Examples
    --------
    >>> board = fe.Scoreboard({"svm": [91, 84, 77, 95, 88], "tree": [85, 80, 78, 95, 81]})
    >>> tally = board.win_tie_loss()["svm", "tree"]
    >>> tally.wins, tally.ties, tally.losses
    (3, 1, 1)
    """

    wins: int
    ties: int
    losses: int
    pvalue: float
    n_undefined: int

    def _reversed(self) -> Self:
        return replace(self, model=self.other, other=self.model, wins=self.losses, losses=self.wins)

    def _cells(self) -> list[Any]:
        return [shown_tally(self.wins, self.ties, self.losses), shown_pvalue(self.pvalue)]


@dataclass(frozen=True, repr=False, eq=False)
class WinTieLoss(Pairs[Tally], Described):
    """A `Tally` for each pair of models. Look up `[model, other]` in either order, or iterate.

    Attributes
    ----------
    test : str or None
        The test that a win had to pass, or None if any better score was a win.
    alpha : float
        That test's level.
    warnings : tuple of str
        The warnings that the call issued.

    Examples
    --------
    >>> board = fe.Scoreboard({"svm": [91, 84, 77], "tree": [85, 80, 78], "knn": [80, 81, 70]})
    >>> [(tally.model, tally.other, tally.wins) for tally in board.win_tie_loss()]
    [('svm', 'tree', 2), ('svm', 'knn', 3), ('tree', 'knn', 2)]
    """

    test: str | None
    alpha: float
    _test_train_ratio: float | None
    warnings: tuple[str, ...] = ()

    @with_shared_options
    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw a table of each model's wins, ties and losses against each other one.

        Returns
        -------
        matplotlib.axes.Axes
        """
        models = others = self._models()
        if len(self) < math.comb(len(models), 2):  # against a baseline
            models, others = [tally.model for tally in self], [next(iter(self)).other]
        counts = np.zeros((len(models), len(others), 3), int)
        for (row, model), (column, other) in itertools.product(
            enumerate(models), enumerate(others)
        ):
            if (model, other) in self:
                tally = self[model, other]
                counts[row, column] = tally.wins, tally.ties, tally.losses
        note = f"A win needs p <= {self.alpha:g} in the {TESTS[self.test]}." if self.test else ""
        if self.test not in (None, "corrected"):
            note += "\nOn folds it rejects too often."
        return draw_tallies(ax, counts, models, others, note)

    def _methods(self) -> list[str]:
        win = "wherever its score was better"
        if self.test is not None:
            win = f"where {TEST_NAMES[self.test]} on the splits gave p <= {self.alpha:g}"
        return [
            f"A model won a data set {win}, and wins were set against losses by the exact "
            "two-sided sign test, with no adjustment."
        ]

    def _rule(self) -> str:
        if self.test is None:
            return "A win is a better score on a data set, and a tie an equal one."
        caution = "" if self.test == "corrected" else f" {_UNCORRECTED}"
        return (
            f"A win or a loss is a data set where the {TESTS[self.test]} on its splits has "
            f"p <= {self.alpha:g}. Any other is a tie.{caution}"
        )

    def _tables(self) -> Sequence[Table]:
        rows = [[str(tally.model), str(tally.other), *tally._cells()] for tally in self]
        header = ["Model", "Against", *TALLY_HEADER]
        return [Table(header, rows, "Wins, ties and losses", [self._rule(), *self.warnings])]


def shown_tally(wins: int, ties: int, losses: int) -> Figure:
    return Figure(f"{wins}/{ties}/{losses}")


def count_wins(
    scores: Scores,
    pairs: Sequence[tuple[int, int]],
    test: str | None,
    alpha: float,
    ratio: float | None,
    caveats: Caveats,
) -> WinTieLoss:
    """Tally each pair of columns, by value or by `test` within each data set."""
    if test is not None:
        _check_splits(scores, test, alpha, caveats)
    if ratio is not None and test not in (None, "corrected"):
        caveats.add(
            f"The {TESTS[str(test)]} rejects too often on these splits, which share training rows. "
            'Use `test="corrected"`.'
        )
    tallies = []
    constant: dict[Any, None] = {}
    for first, second in pairs:
        signs = subtract(scores.means[:, first], scores.means[:, second]).signs()
        undefined = np.zeros(len(signs), bool)
        if test is not None:
            outcomes = [
                _test_within(scores.splits[start:stop], first, second, test, ratio)
                for start, stop in itertools.pairwise(scores.bounds)
            ]
            statistics, pvalues = np.array(outcomes).T
            undefined = np.isnan(pvalues)
            constant |= {
                scores.datasets[row]: None for row in np.flatnonzero(undefined & (signs != 0))
            }
            signs = np.where(pvalues <= alpha, np.sign(statistics), 0)
        above, below = int((signs > 0).sum()), int((signs < 0).sum())
        wins, losses = (above, below) if scores.higher_is_better else (below, above)
        names, ties = (scores.models[first], scores.models[second]), len(signs) - wins - losses
        tallies.append(
            Tally(*names, wins, ties, losses, sign_test(wins, losses), int(undefined.sum()))
        )
    if constant:
        caveats.undefined(
            f"On {plural(len(constant), 'data set')} ({listing(constant)}) two models differ by "
            "the same amount on every split. A t test is undefined without variance, so each "
            "such case counts as a tie."
        )
    return WinTieLoss(by_models(tallies), test, alpha, ratio)


def _test_within(
    splits: Noisy, first: int, second: int, test: str, ratio: float | None
) -> tuple[float, float]:
    """A statistic that is positive if the first model scores higher, and its p-value."""
    x, y = splits[:, first], splits[:, second]
    if test == "wilcoxon":
        ranked = signed_rank_test(subtract(x, y))
        return ranked.t_plus - ranked.t_minus, ranked.pvalue
    result = student(x, y, test, ratio)
    return result.statistic, result.pvalue


def _check_splits(scores: Scores, test: str, alpha: float, caveats: Caveats) -> None:
    sizes = np.diff(scores.bounds)
    if sizes.max() == 1:
        raise InputError(
            "`test` needs several scores for each model on each data set, but there is one. "
            "Name the column of folds or runs in `split`, or leave `test` out."
        )
    if sizes.min() == 1:
        single = listing(scores.datasets[row] for row in np.flatnonzero(sizes == 1))
        raise InputError(
            f"`test` needs at least 2 splits of each data set, but {single} has one. Add "
            "splits, leave that data set out, or leave `test` out."
        )
    needed = fewest_to_reach(alpha)
    if test == "wilcoxon" and sizes.min() < needed:
        caveats.add(
            f"A Wilcoxon test needs at least {needed} splits to reach p <= {alpha:g}. With fewer, "
            f"{int((sizes < needed).sum()):,} of the {len(sizes):,} data sets can only be ties."
        )
