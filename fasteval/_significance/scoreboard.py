"""Several models scored on several data sets, and the tests that compare them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, Self

from fasteval._inputs.arrays import Array, read_only
from fasteval._inputs.errors import Caveats, InputError
from fasteval._inputs.options import Seed, choice, flag, fraction, real_number, seed_from
from fasteval._present.plots.canvas import Axes
from fasteval._present.result import Row
from fasteval._present.table import Table
from fasteval._significance import frames
from fasteval._significance.bayesian import BayesianTests, bayesian_tests
from fasteval._significance.friedman import Friedman, friedman_test, mean_ranks
from fasteval._significance.lookups import ModelMeans
from fasteval._significance.names import warn_of_losses
from fasteval._significance.pairwise import Pairwise, compare_pairs
from fasteval._significance.paper_table import PaperTable, paper_table, score_rows, shortened
from fasteval._significance.scores import Scores
from fasteval._significance.stored import SCORE_TABLE
from fasteval._significance.summary import Summary
from fasteval._significance.t_test import read_ratio
from fasteval._significance.win_tie_loss import TESTS, WinTieLoss, count_wins
from fasteval._stored.state import Field


class Scoreboard(PaperTable):
    """The scores of several models on several data sets. It prints as a table for a paper.

    Scores that are equal but for floating-point noise count as tied.

    Args:
        scores: Maps each model's name to its scores, one for each data set, in the same order.
        datasets: The data sets' names. They are numbered from 0 if there are none.
        higher_is_better: False for a loss, such as the error rate.
    """

    _scores: Scores
    _test_train_ratio: float | None
    warnings: tuple[str, ...] = ()

    _STORED = (Field("_scores", "scores", SCORE_TABLE),)

    def __init__(
        self, scores: Mapping[Any, Any], *, datasets: Any = None, higher_is_better: bool = True
    ) -> None:
        caveats = Caveats()
        self._fill(frames.from_mapping(scores, datasets, caveats), higher_is_better, None, caveats)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        dataset: Any = "dataset",
        model: Any = None,
        value: Any = None,
        split: Any = None,
        higher_is_better: bool = True,
        test_train_ratio: float | None = None,
        models: Sequence[Any] | None = None,
        nan_policy: str = "raise",
    ) -> Self:
        """Read a table of results. Rows pair by data set and split, never by their order.

        Args:
            frame: A pandas or Polars frame, a mapping of columns or a list of row dicts.
            dataset: The column that names the data set.
            model: In a long table, the column that names the model. Without it the table is
                wide: every other column is a model, apart from unnamed row numbers.
            value: In a long table, the column of scores.
            split: The column, or list of columns, that tells a data set's folds or runs apart.
                A model's score on a data set is then the mean over its splits.
            higher_is_better: False for a loss, such as the error rate.
            test_train_ratio: A split's test rows over its training rows, for `test="corrected"`.
        """
        ratio, caveats = read_ratio(test_train_ratio, needed=False), Caveats()
        omit = choice(nan_policy, "nan_policy", ("raise", "omit")) == "omit"
        arranged = frames.from_table(
            frame, dataset, model, value, split, models=models, omit=omit, caveats=caveats
        )
        board = cls.__new__(cls)
        board._fill(arranged, higher_is_better, ratio, caveats)
        return board

    def _fill(
        self, table: frames.Arranged, higher_is_better: bool, ratio: float | None, caveats: Caveats
    ) -> None:
        higher_is_better = flag(higher_is_better, "higher_is_better")
        scores = Scores.of(table.columns, table.datasets, table.n_splits, higher_is_better)
        if higher_is_better:
            warn_of_losses(table.headers, table.columns, caveats)
        self._set(_scores=scores, _test_train_ratio=ratio, warnings=caveats.issue())

    @property
    def models(self) -> tuple[Any, ...]:
        """The models' names, in the order given."""
        return self._scores.models

    @property
    def datasets(self) -> tuple[Any, ...]:
        """The data sets' names, in the order given."""
        return self._scores.datasets

    @property
    def scores(self) -> Array:
        """A row for each data set and a column for each model, averaged over any splits."""
        return read_only(self._scores.means.values)

    @property
    def higher_is_better(self) -> bool:
        """Whether the highest score wins."""
        return self._scores.higher_is_better

    def means(self) -> ModelMeans:
        """`[model]` is its mean over the data sets, and `[model, dataset]` its score on one."""
        means = self._scores.overall_means().values
        return ModelMeans("mean", self.models, self.datasets, means, self.scores)

    def ranks(self) -> ModelMeans:
        """`[model]` is its mean rank, and `[model, dataset]` its rank there. Rank 1 is the best."""
        return mean_ranks(self._scores)

    def win_tie_loss(self, *, test: str | None = None, alpha: float = 0.05) -> WinTieLoss:
        """Count the data sets on which each model beats each other one, and apply the sign test.

        Args:
            test: None compares the scores themselves. With per-split scores, "pooled", "paired",
                "corrected" or "wilcoxon" counts a win only where that test finds one.
            alpha: The level of `test`, which is two-sided and not adjusted.
        """
        return self._win_tie_loss(test, alpha, None)

    def pairwise(self, *, baseline: Any = None, alpha: float = 0.05) -> Pairwise:
        """Exact Wilcoxon tests over the data sets, with Holm's correction.

        Args:
            baseline: Compare each model with this one only, which leaves fewer tests to correct.
            alpha: The level at which an adjusted p-value is called significant.
        """
        caveats, level = Caveats(), fraction(alpha, "alpha")
        tests = compare_pairs(self._scores, self._pairs(baseline), baseline, level, caveats)
        return replace(tests, warnings=caveats.issue())

    def friedman(self, *, alpha: float = 0.05, tie_correction: bool = True) -> Friedman:
        """Friedman's test of the mean ranks, with Iman-Davenport's F and Nemenyi's test.

        Args:
            alpha: The level of Nemenyi's critical difference.
            tie_correction: False gives the plain formulas of Demšar (2006).
        """
        caveats, corrected = Caveats(), flag(tie_correction, "tie_correction")
        result = friedman_test(self._scores, fraction(alpha, "alpha"), corrected, caveats)
        return replace(result, warnings=caveats.issue())

    def bayesian(self, rope: float, *, baseline: Any = None, rng: Seed = None) -> BayesianTests:
        """The Bayesian signed-rank test of each pair of models."""
        width = real_number(rope, "rope")
        if not 0 <= width < math.inf:
            raise InputError(f"`rope` must be a finite number, 0 or more, not {rope!r}.")
        pairs, seed = self._pairs(baseline), seed_from(rng)
        return bayesian_tests(self._scores, pairs, width, baseline, seed, self.warnings)

    def summary(
        self, *, test: str | None = None, alpha: float = 0.05, baseline: Any = None
    ) -> Summary:
        """The finished comparison: the scores, the pairwise tests and the Friedman test.

        Args:
            test: What counts as a win, as in `win_tie_loss`.
            alpha: The level of every test.
            baseline: Count wins, and run Wilcoxon tests, against this model only.
        """
        tallies = self._win_tie_loss(test, alpha, baseline)
        pairwise = self.pairwise(baseline=baseline, alpha=alpha)
        friedman = self.friedman(alpha=alpha)
        warnings = tallies.warnings + pairwise.warnings + friedman.warnings
        warnings = self.warnings + warnings
        return Summary(
            self.means(), self.ranks(), tallies, pairwise, friedman, warnings, self._scores
        )

    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw the critical-difference diagram of `pairwise()`. `friedman()` has Nemenyi's."""
        return self.pairwise().plot(ax)

    def to_dicts(self) -> list[Row]:
        """A row for each data set and model: its `value`, its `rank`, and whether it is `best`."""
        return score_rows(self._scores)

    def _win_tie_loss(self, test: str | None, alpha: float, baseline: Any) -> WinTieLoss:
        test = None if test is None else choice(test, "test", list(TESTS))
        ratio = read_ratio(self._test_train_ratio, needed=test == "corrected")
        caveats, level = Caveats(), fraction(alpha, "alpha")
        tallies = count_wins(self._scores, self._pairs(baseline), test, level, ratio, caveats)
        return replace(tallies, warnings=caveats.issue())

    def _pairs(self, baseline: Any) -> list[tuple[int, int]]:
        columns = range(len(self.models))
        if baseline is None:
            return list(combinations(columns, 2))
        second = self._scores.column_of(baseline)
        return [(first, second) for first in columns if first != second]

    def _tables(self) -> Sequence[Table]:
        return [paper_table(self._scores, self.win_tie_loss(), None, self._spread, self.warnings)]

    def _preview(self) -> Sequence[Table]:
        return [shortened(table) for table in self._tables()]
