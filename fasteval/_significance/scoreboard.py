"""Several models scored on several data sets, and the tests that compare them."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, Literal, Self

from fasteval._inputs.arrays import Array, read_only
from fasteval._inputs.documented import Column, Frame, NanPolicy, with_shared_options
from fasteval._inputs.errors import Caveats, InputError, StatisticalWarning
from fasteval._inputs.options import Seed, choice, flag, fraction, real_number, seed_from
from fasteval._show.plots.canvas import Axes
from fasteval._show.result import Row
from fasteval._show.table import Table
from fasteval._significance import frames
from fasteval._significance.bayesian import BayesianTests, bayesian_tests
from fasteval._significance.columns import read_direction
from fasteval._significance.friedman import Friedman, friedman_test, mean_ranks
from fasteval._significance.hodges_lehmann import ALTERNATIVES, Alternative
from fasteval._significance.lookups import ModelMeans
from fasteval._significance.pairwise import Pairwise, compare_pairs
from fasteval._significance.scores import Scores
from fasteval._significance.stored import SCORE_TABLE
from fasteval._significance.summary import (
    PaperTable,
    Summary,
    paper_table,
    plot_pair,
    score_rows,
    shortened,
)
from fasteval._significance.t_test import read_ratio
from fasteval._significance.win_tie_loss import TESTS, WinTest, WinTieLoss, count_wins
from fasteval._stored.state import Field


class Scoreboard(PaperTable):
    """The scores of several models on several data sets. It prints as a table for a paper.

    Scores that are equal but for floating-point noise count as tied.

    Parameters
    ----------
    scores : mapping or data frame
        Each model's scores, one for each data set, in the same order.
    datasets : array_like, optional
        The data sets' names; by default a pandas frame's index, or else numbers from 0.
    higher_is_better : bool, optional
        False for a loss, such as the error rate. It is True by default, but must be given for
        scores that are named like a loss.

    Attributes
    ----------
    warnings : tuple of str
        The warnings that reading the scores issued.

    References
    ----------
    .. [1] Demšar (2006). Statistical comparisons of classifiers over multiple data sets. Journal of
       Machine Learning Research 7.

    Examples
    --------
    >>> board = fe.Scoreboard({"svm": [91, 84, 77, 95, 88], "tree": [85, 80, 78, 90, 81]})
    >>> dict(board.ranks())
    {'svm': 1.2, 'tree': 1.8}
    """

    _scores: Scores
    _test_train_ratio: float | None
    warnings: tuple[str, ...] = ()

    _STORED = (Field("_scores", "scores", SCORE_TABLE),)

    def __init__(
        self,
        scores: Mapping[Any, Column] | Frame,
        *,
        datasets: Column | None = None,
        higher_is_better: bool | None = None,
    ) -> None:
        caveats = Caveats()
        self._fill(frames.from_columns(scores, datasets, caveats), higher_is_better, None, caveats)

    @classmethod
    def from_frame(
        cls,
        frame: Frame | Mapping[Any, Column] | Sequence[Mapping[Any, Any]],
        *,
        dataset: Any = "dataset",
        model: Any = None,
        value: Any = None,
        split: Any = None,
        higher_is_better: bool | None = None,
        test_train_ratio: float | None = None,
        models: Sequence[Any] | None = None,
        nan_policy: NanPolicy = "raise",
    ) -> Self:
        """Make a scoreboard from a table. Rows pair by data set and split, never by their order.

        Parameters
        ----------
        frame : data frame, mapping of columns or list of dicts
            The table of results.
        dataset : str, default "dataset"
            The column that names the data set. Without one, a pandas index of names does.
        model : str, optional
            The column that names the model. Without it the table is wide: every other column is a
            model, apart from unnamed row numbers.
        value : str, optional
            In a long table, the column of scores. With `model` and no `value`, each row is a model
            and every other column a data set.
        split : str or list of str, optional
            The columns that tell a data set's folds or runs apart. A model's score on a data set is
            then the mean over its splits.
        higher_is_better : bool, optional
            False for a loss, such as the error rate. It is True by default, but must be given for
            scores that are named like a loss.
        test_train_ratio : float, optional
            A split's test rows over its training rows, for `test="corrected"`.
        models : sequence, optional
            The models to rank; by default all.
        nan_policy : {"raise", "omit"}, default "raise"
            Whether a split that some model lacks is an error, or is left out for all models.

        Returns
        -------
        Scoreboard

        Raises
        ------
        InputError
            If a result is missing or duplicated, or a row is a total, such as "Mean".

        Examples
        --------
        >>> table = {"dataset": ["iris", "wine"], "svm": [96, 92], "tree": [91, 93]}
        >>> fe.Scoreboard.from_frame(table).models
        ('svm', 'tree')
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
        self, table: frames.Arranged, direction: bool | None, ratio: float | None, caveats: Caveats
    ) -> None:
        higher_is_better = read_direction(
            direction, table.headers, table.metrics, table.datasets, table.columns
        )
        scores = Scores.of(table.columns, table.datasets, table.n_splits, higher_is_better)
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
        """Each model's mean score over the data sets.

        Returns
        -------
        ModelMeans
        """
        means = self._scores.overall_means().values
        return ModelMeans("mean", self.models, self.datasets, means, self.scores)

    def ranks(self) -> ModelMeans:
        """Each model's mean rank over the data sets. Rank 1 is the best.

        Returns
        -------
        ModelMeans
        """
        return mean_ranks(self._scores)

    def win_tie_loss(self, *, test: WinTest | None = None, alpha: float = 0.05) -> WinTieLoss:
        """Count the data sets on which each model beats each other one, and apply the sign test.

        Parameters
        ----------
        test : {"pooled", "paired", "corrected", "wilcoxon"}, optional
            A win then counts only where this test on the data set's splits finds one. By default
            any better score is a win. On folds, all but "corrected" reject too often.
        alpha : float, default 0.05
            The level of `test`, which is two-sided and not adjusted.

        Returns
        -------
        WinTieLoss

        Raises
        ------
        InputError
            If `test` is given and a data set has only one split.
        """
        return self._win_tie_loss(test, alpha, None)

    def pairwise(
        self, *, baseline: Any = None, alpha: float = 0.05, alternative: Alternative = "two-sided"
    ) -> Pairwise:
        """Exact Wilcoxon tests over the data sets, with Holm's correction.

        Parameters
        ----------
        baseline : optional
            Compare each model with this one only, which leaves fewer tests to correct.
        alpha : float, default 0.05
            The level at which an adjusted p-value is called significant.
        alternative : {"two-sided", "greater", "less"}, default "two-sided"
            "greater" is that a model tends to score higher than the one it is set against. Without
            a baseline, each pair is then tested, and corrected for, in both orders.

        Returns
        -------
        Pairwise

        References
        ----------
        .. [1] Benavoli, Corani and Mangili (2016). Should we really use post-hoc tests based on
           mean-ranks? Journal of Machine Learning Research 17.
        """
        caveats, level = Caveats(), fraction(alpha, "alpha")
        side = choice(alternative, "alternative", ALTERNATIVES)
        tests = compare_pairs(self._scores, self._pairs(baseline), baseline, level, side, caveats)
        return replace(tests, warnings=caveats.issue())

    def friedman(self, *, alpha: float = 0.05, tie_correction: bool = True) -> Friedman:
        """Friedman's test of the mean ranks, with Iman and Davenport's F and Nemenyi's test.

        Parameters
        ----------
        alpha : float, default 0.05
            The level of Nemenyi's critical difference.
        tie_correction : bool, default True
            False gives the plain formulas of Demšar (2006).

        Returns
        -------
        Friedman
        """
        caveats, corrected = Caveats(), flag(tie_correction, "tie_correction")
        result = friedman_test(self._scores, fraction(alpha, "alpha"), corrected, caveats)
        return replace(result, warnings=caveats.issue())

    @with_shared_options
    def bayesian(self, rope: float, *, baseline: Any = None, rng: Seed = None) -> BayesianTests:
        """The Bayesian signed-rank test of each pair of models.

        Parameters
        ----------
        rope : float
            The region of practical equivalence: the largest difference that does not matter.
        baseline : optional
            Compare each model with this one only.

        Returns
        -------
        BayesianTests

        References
        ----------
        .. [1] Benavoli, Corani, Mangili, Zaffalon and Ruggeri (2014). A Bayesian Wilcoxon
           signed-rank test based on the Dirichlet process. ICML.
        """
        width = real_number(rope, "rope")
        if not 0 <= width < math.inf:
            raise InputError(f"`rope` must be a finite number, 0 or more, not {rope!r}.")
        pairs, seed = self._pairs(baseline), seed_from(rng)
        return bayesian_tests(self._scores, pairs, width, baseline, seed, self.warnings)

    def summary(
        self,
        *,
        test: WinTest | None = None,
        alpha: float = 0.05,
        baseline: Any = None,
        alternative: Alternative = "two-sided",
    ) -> Summary:
        """The finished comparison: the scores, the pairwise tests and the Friedman test.

        Parameters
        ----------
        test : {"pooled", "paired", "corrected", "wilcoxon"}, optional
            What counts as a win, as in `win_tie_loss`.
        alpha : float, default 0.05
            The level of every test.
        baseline : optional
            Count wins, and run Wilcoxon tests, against this model only.
        alternative : {"two-sided", "greater", "less"}, default "two-sided"
            That of the Wilcoxon tests, as in `pairwise`.

        Returns
        -------
        Summary
        """
        tallies = self._win_tie_loss(test, alpha, baseline)
        pairwise = self.pairwise(baseline=baseline, alpha=alpha, alternative=alternative)
        friedman = self.friedman(alpha=alpha)
        warnings = self.warnings + tallies.warnings + pairwise.warnings + friedman.warnings
        return Summary(
            self.means(), self.ranks(), tallies, pairwise, friedman, warnings, self._scores
        )

    @with_shared_options
    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: Literal["ranks", "pair"] = "ranks",
        models: Sequence[Any] | None = None,
    ) -> Axes:
        """Draw the models' mean ranks, or one model against another.

        Parameters
        ----------
        kind : {"ranks", "pair"}, default "ranks"
            "ranks" is the critical-difference diagram of `pairwise()`; `friedman()` has Nemenyi's.
            "pair" has a point for each data set.
        models : sequence, optional
            For "pair": the model on the vertical axis, and the one on the horizontal. A board of
            two needs none.

        Returns
        -------
        matplotlib.axes.Axes
        """
        if choice(kind, "kind", ("ranks", "pair")) == "pair":
            return plot_pair(ax, self._scores, self.models if models is None else models)
        if models is not None:
            raise InputError('`models` is for `kind="pair"`. Give that, or leave it out.')
        return self.pairwise().plot(ax)

    def to_dicts(self) -> list[Row]:
        """A row for each data set and model: its "value", its "rank", and whether it is "best".

        Returns
        -------
        list of dict
        """
        return score_rows(self._scores)

    def _methods(self) -> list[str]:
        with warnings.catch_warnings(action="ignore", category=StatisticalWarning):
            return self.summary()._methods()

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
