"""The finished comparison of several models over several data sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fasteval._inputs.documented import with_shared_options
from fasteval._present.plots.canvas import Axes
from fasteval._present.result import Row
from fasteval._present.table import Table
from fasteval._significance.friedman import Friedman
from fasteval._significance.lookups import ModelMeans
from fasteval._significance.pairwise import WILCOXON_HEADER, Pairwise
from fasteval._significance.paper_table import (
    PaperTable,
    paper_table,
    score_rows,
    shortened,
    totals,
)
from fasteval._significance.scores import Scores
from fasteval._significance.stored import SCORE_TABLE
from fasteval._significance.win_tie_loss import TALLY_HEADER, WinTieLoss
from fasteval._stored.state import Field


@dataclass(frozen=True, repr=False, eq=False)
class Summary(PaperTable):
    """The finished comparison: the table of scores, the pairwise tests and the Friedman test.

    Attributes
    ----------
    means, ranks : ModelMeans
        Each model's mean score and mean rank.
    win_tie_loss : WinTieLoss
        Each pair's record.
    pairwise : Pairwise
        Each pair's Wilcoxon test.
    friedman : Friedman
        The tests of the mean ranks.
    warnings : tuple of str
        Those of the scoreboard and of all its tests.

    Examples
    --------
    >>> board = fe.Scoreboard({"svm": [91, 84, 79, 95, 88, 70], "tree": [85, 80, 78, 90, 81, 68]})
    >>> summary = board.summary()
    >>> summary.ranks["svm"], summary.pairwise["svm", "tree"].better
    (1.0, 'svm')
    """

    means: ModelMeans
    ranks: ModelMeans
    win_tie_loss: WinTieLoss
    pairwise: Pairwise
    friedman: Friedman
    warnings: tuple[str, ...]
    _scores: Scores

    _STORED = (Field("_scores", "scores", SCORE_TABLE),)

    @with_shared_options
    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw the critical-difference diagram of `pairwise`.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return self.pairwise.plot(ax)

    def to_dicts(self) -> list[Row]:
        """Rows told apart by their "section".

        "score" has a row for each data set and model, "model" for each model, and "pair" and
        "nemenyi" for each pair of models. "friedman" and "iman_davenport" are one row each.

        Returns
        -------
        list of dict
        """
        return [
            *({"section": "score"} | row for row in score_rows(self._scores)),
            *({"section": "model"} | row for row in self._model_rows()),
            *({"section": "pair"} | row for row in self._pair_rows()),
            *(row for row in self.friedman.to_dicts() if row["section"] != "mean_rank"),
        ]

    def _model_rows(self) -> list[Row]:
        records = totals(self._scores, self.win_tie_loss, self.pairwise.baseline)
        rows = []
        for model, mean in self.means.items():
            counts = records[model].tolist() if model in records else [None] * 3
            record = dict(zip(("wins", "ties", "losses"), counts, strict=True))
            rows.append({"model": model, "mean": mean, "mean_rank": self.ranks[model]} | record)
        return rows

    def _pair_rows(self) -> list[Row]:
        rows = self.win_tie_loss.to_dicts()
        for row, test in zip(rows, self.pairwise.to_dicts(), strict=True):
            row["sign_test_pvalue"] = row.pop("pvalue")
            row.update(test)
        return rows

    def _pair_table(self) -> Table:
        rows: list[list[Any]] = [
            [str(test.model), str(test.other), *tally._cells(), *test._cells()]
            for tally, test in zip(self.win_tie_loss, self.pairwise, strict=True)
        ]
        header = ["Model", "Against", *TALLY_HEADER, *WILCOXON_HEADER]
        notes = [
            "Sign test: wins against losses, two-sided, exact, not adjusted.",
            *self.pairwise._notes(),
            *self.win_tie_loss.warnings,
            *self.pairwise.warnings,
        ]
        return Table(header, rows, "Pairwise comparisons", notes)

    def _tables(self) -> Sequence[Table]:
        baseline = self.pairwise.baseline
        of_tests = self.win_tie_loss.warnings + self.pairwise.warnings + self.friedman.warnings
        of_scores = [warning for warning in self.warnings if warning not in of_tests]
        return [
            paper_table(self._scores, self.win_tie_loss, baseline, self._spread, of_scores),
            self._pair_table(),
            self.friedman._test_table(),
            self.friedman._nemenyi_table(baseline),
        ]

    def _preview(self) -> Sequence[Table]:
        scores, *tests = self._tables()
        return [shortened(scores), *tests]
