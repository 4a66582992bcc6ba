"""Wilcoxon tests of the pairs of models on a scoreboard, with Holm's correction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import Caveats, plural
from fasteval._show.described import Described
from fasteval._show.plots.canvas import Axes
from fasteval._show.plots.grids import draw_against_baseline, draw_groups
from fasteval._show.table import Figure, Table
from fasteval._significance.friedman import mean_ranks
from fasteval._significance.hodges_lehmann import shown_pvalue
from fasteval._significance.lookups import (
    HOLM,
    TEST_NAMES,
    ModelMeans,
    Pair,
    Pairs,
    by_models,
    design,
    sides,
)
from fasteval._significance.pvalues import holm
from fasteval._significance.scores import Scores, subtract
from fasteval._significance.wilcoxon import MOST_AUTO_EXACT, fewest_to_reach, signed_rank_test

WILCOXON_HEADER = ("T+", "T-", "Wilcoxon p", "Holm p", "Better")


@dataclass(frozen=True, repr=False, eq=False)
class PairTest(Pair):
    """The Wilcoxon test of one pair of models over the data sets.

    Attributes
    ----------
    model, other : object
        The two models' names.
    t_plus, t_minus : float
        The rank sums of the data sets on which `model` scores higher, and lower.
    n : int
        The number of data sets on which the two differ.
    method : {"exact", "asymptotic"}
        It is exact up to 1,000 such data sets.
    pvalue, pvalue_adjusted : float
        Before and after Holm's correction.
    significant : bool
        Whether `pvalue_adjusted` is at most alpha.
    better : object or None
        The better model if the test is significant, and otherwise None.
    alternative : {"two-sided", "greater", "less"}
        "greater" is that `model` tends to score higher than `other`.

    Examples
    --------
    >>> board = fe.Scoreboard({"svm": [91, 84, 79, 95, 88, 70], "tree": [85, 80, 78, 90, 81, 68]})
    >>> test = board.pairwise()["svm", "tree"]
    >>> test.pvalue_adjusted, test.better
    (0.03125, 'svm')
    """

    t_plus: float
    t_minus: float
    n: int
    method: str
    pvalue: float
    pvalue_adjusted: float
    significant: bool
    better: Any
    alternative: str = "two-sided"

    def _reversed(self) -> Self:
        side = {"greater": "less", "less": "greater"}.get(self.alternative, self.alternative)
        turned = replace(self, model=self.other, other=self.model, alternative=side)
        return replace(turned, t_plus=self.t_minus, t_minus=self.t_plus)

    def _cells(self) -> list[Any]:
        sums = [Figure(f"{total:.1f}") for total in (self.t_plus, self.t_minus)]
        pvalues = map(shown_pvalue, (self.pvalue, self.pvalue_adjusted))
        return [*sums, *pvalues, str(self.better) if self.significant else None]


@dataclass(frozen=True, repr=False, eq=False)
class Pairwise(Pairs[PairTest], Described):
    """A `PairTest` for each pair of models. Look up `[model, other]` in either order, or iterate.

    Attributes
    ----------
    baseline : object or None
        The model that each other one was compared with, or None if all pairs were.
    alpha : float
        The level at which an adjusted p-value is called significant.
    warnings : tuple of str
        The warnings that the call issued.

    Examples
    --------
    >>> board = fe.Scoreboard({"svm": [91, 84, 79, 95, 88, 70], "tree": [85, 80, 78, 90, 81, 68]})
    >>> [(test.model, test.other, test.significant) for test in board.pairwise()]
    [('svm', 'tree', True)]
    """

    baseline: Any
    alpha: float
    _ranks: ModelMeans
    warnings: tuple[str, ...] = ()

    @with_shared_options
    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw the critical-difference diagram, with bars from these tests.

        With a baseline there are no bars, and a star marks each model that differs from it.

        Returns
        -------
        matplotlib.axes.Axes
        """
        models, ranks = list(self._ranks), self._ranks._means
        side = "" if self._alternative == "two-sided" else "one-sided "
        test = f"{side}Wilcoxon tests with Holm's correction at {self.alpha:g}"
        differs = np.array(
            [[(a, b) in self and self[a, b].significant for b in models] for a in models]
        )
        differs |= differs.T
        if self.baseline is None:
            return draw_groups(ax, models, ranks, ~differs, test)
        baseline = models.index(self.baseline)
        return draw_against_baseline(ax, models, ranks, baseline, differs[baseline], test)

    @property
    def _alternative(self) -> str:
        return next(iter(self)).alternative

    @property
    def _variant(self) -> str:
        exact = all(pair.method == "exact" for pair in self)
        method = "exact" if exact else f"asymptotic past {MOST_AUTO_EXACT:,} data sets"
        return f"{sides(self._alternative)}, {method}, zero differences dropped"

    def _methods(self) -> list[str]:
        other = "each other one" if self.baseline is None else self.baseline
        return [
            design(self._ranks, self._ranks._datasets),
            f"Each model was tested against {other} by {TEST_NAMES['wilcoxon']}: {self._variant}.",
            f"The p-values were adjusted for {plural(len(self), 'test')} by {HOLM}, at a level of "
            f"{self.alpha:g}.",
        ]

    def _notes(self) -> list[str]:
        return [
            f"Wilcoxon: {self._variant}. T+ sums the ranks where Model scores higher.",
            f"Better: named where p <= {self.alpha:g} after Holm's correction for "
            f"{plural(len(self), 'pair')}.",
        ]

    def _tables(self) -> Sequence[Table]:
        rows = [[str(pair.model), str(pair.other), *pair._cells()] for pair in self]
        header, notes = ["Model", "Against", *WILCOXON_HEADER], [*self._notes(), *self.warnings]
        return [Table(header, rows, "Pairwise comparisons", notes)]


def compare_pairs(
    scores: Scores,
    pairs: Sequence[tuple[int, int]],
    baseline: Any,
    alpha: float,
    alternative: str,
    caveats: Caveats,
) -> Pairwise:
    """Test each pair of columns. Together they are the family that Holm's method corrects."""
    is_one_sided, means = alternative != "two-sided", scores.means
    if is_one_sided and baseline is None:  # The order of the columns must not choose the side.
        pairs = sorted([*pairs, *((second, first) for first, second in pairs)])
    tests = [signed_rank_test(subtract(means[:, a], means[:, b]), alternative) for a, b in pairs]
    adjusted = holm(np.array([test.pvalue for test in tests])).tolist()
    found = []
    for (first, second), test, corrected in zip(pairs, tests, adjusted, strict=True):
        model, other = scores.models[first], scores.models[second]
        ahead = model if (test.t_plus > test.t_minus) == scores.higher_is_better else other
        found.append(
            PairTest(
                model=model,
                other=other,
                t_plus=test.t_plus,
                t_minus=test.t_minus,
                n=test.n,
                method=test.method,
                pvalue=test.pvalue,
                pvalue_adjusted=corrected,
                significant=corrected <= alpha,
                better=ahead if corrected <= alpha else None,
                alternative=alternative,
            )
        )
    needed = fewest_to_reach(alpha * (1 + is_one_sided), len(pairs))
    untied = max(test.n for test in tests)
    _check_power(len(scores.datasets), untied, needed, len(pairs), alpha, caveats)
    return Pairwise(by_models(found), baseline, alpha, mean_ranks(scores))


def _check_power(
    n_datasets: int, most_untied: int, needed: int, n_pairs: int, alpha: float, caveats: Caveats
) -> None:
    if n_datasets < needed:
        found = f"there {'is' if n_datasets == 1 else 'are'} {n_datasets}"
    elif 0 < most_untied < needed:
        found = f"no two models differ on more than {most_untied}"
    else:
        return
    advice = ", or compare fewer pairs by naming a `baseline`" if n_pairs > 2 else ""
    caveats.add(
        f"Too few data sets for any pair to reach significance: with {plural(n_pairs, 'pair')}, "
        f"a Holm-adjusted Wilcoxon p <= {alpha:g} takes at least {needed}, and {found}. "
        f"Add data sets{advice}."
    )
