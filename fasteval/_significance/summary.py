"""A scoreboard's tables of means, and of results as a paper prints them."""

import copy
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import InputError, plural
from fasteval._inputs.options import flag
from fasteval._show.described import Described
from fasteval._show.plots.canvas import Axes
from fasteval._show.plots.grids import draw_pair
from fasteval._show.result import Result, Row
from fasteval._show.table import Figure, Table, format_number, format_pvalue
from fasteval._significance.friedman import Friedman
from fasteval._significance.lookups import ModelMeans
from fasteval._significance.pairwise import WILCOXON_HEADER, Pairwise
from fasteval._significance.scores import Noisy, Scores, subtract
from fasteval._significance.stored import SCORE_TABLE
from fasteval._significance.wilcoxon import signed_rank_test
from fasteval._significance.win_tie_loss import TALLY_HEADER, WinTieLoss, shown_tally
from fasteval._stored.state import Field

_SIGNIFICANT_DIGITS = 4
_MOST_DECIMALS = 8
_MOST_PREVIEWED = 500


class PaperTable(Described):
    """A result that prints a table of scores, in which each mean can be shown with its spread."""

    _scores: Scores
    _spread: bool = False

    def to_markdown(self, *, digits: int | None = None, spread: bool = False) -> str:
        """The printed tables in Markdown.

        Parameters
        ----------
        digits : int, optional
            A fixed number of decimals for everything but p-values.
        spread : bool, default False
            Whether each score is followed by its standard deviation over the splits.

        Returns
        -------
        str
        """
        return Result.to_markdown(self._with_spread(spread), digits=digits)

    def to_latex(self, *, digits: int | None = None, spread: bool = False) -> str:
        """The printed tables as LaTeX `tabular` environments, which need no package.

        Parameters
        ----------
        digits : int, optional
            A fixed number of decimals for everything but p-values.
        spread : bool, default False
            Whether each score is followed by its standard deviation over the splits.

        Returns
        -------
        str
        """
        return Result.to_latex(self._with_spread(spread), digits=digits)

    def _with_spread(self, spread: bool = True) -> Self:
        """A copy that shows mean ± standard deviation wherever it is printed."""
        if not flag(spread, "spread"):
            return self
        if len(self._scores.splits.values) == len(self._scores.datasets):
            raise InputError(
                "`spread` needs several scores for each model on a data set, but there is one. "
                "Name the column of folds or runs in `split`, or leave `spread` out."
            )
        twin = copy.copy(self)
        twin._set(_spread=True)
        return twin


def score_rows(scores: Scores) -> list[Row]:
    """A row for each data set and model."""
    parts = (scores.means.values, scores.ranks, scores.is_best(scores.means))
    return [
        {"dataset": dataset, "model": model, "value": value, "rank": rank, "best": best}
        for dataset, *cells in zip(scores.datasets, *(part.tolist() for part in parts), strict=True)
        for model, value, rank, best in zip(scores.models, *cells, strict=True)
    ]


def plot_pair(ax: "Axes | None", scores: Scores, models: Any) -> Axes:
    names = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else []
    if len(names) != 2 or names[0] == names[1]:
        raise InputError(f"`models` must name two of the models, as in {scores.models[:2]}.")
    first, second = (scores.means[:, scores.column_of(name)] for name in names)
    differences = subtract(first, second)
    outcomes = differences.signs() * (1 if scores.higher_is_better else -1)
    pvalue = format_pvalue(signed_rank_test(differences).pvalue)
    title = f"Wilcoxon p: {pvalue} (two-sided, not adjusted)"
    return draw_pair(ax, names, first.values, second.values, outcomes, title)


def totals(scores: Scores, tallies: WinTieLoss, baseline: Any) -> dict[Any, Array]:
    """Each model's wins, ties and losses: against the baseline, or else against all the others."""
    found = {model: np.zeros(3, int) for model in scores.models}
    for tally in tallies:
        counts = np.array([tally.wins, tally.ties, tally.losses])
        found[tally.model] += counts
        found[tally.other] += counts[::-1]
    return {model: counts for model, counts in found.items() if model != baseline}


def paper_table(
    scores: Scores, tallies: WinTieLoss, baseline: Any, spread: bool, warnings: Sequence[str]
) -> Table:
    decimals = _decimals(scores.means)
    best = scores.is_best(scores.means)
    rows: list[list[Any]] = [
        [str(dataset), *_figures(scores.means.values[row], best[row], decimals)]
        for row, dataset in enumerate(scores.datasets)
    ]
    notes = _notes(scores, tallies, baseline)
    if spread:
        notes.insert(0, "After each mean comes the sample standard deviation over the splits.")
        for row, splits in zip(
            rows, np.split(scores.splits.values, scores.bounds[1:-1]), strict=True
        ):
            row[1:] = map(_with_deviation, row[1:], splits.T.tolist())
    means, ranks = scores.overall_means(), scores.ranks.mean(axis=0)
    records = totals(scores, tallies, baseline)
    shown = [shown_tally(*records[model]) if model in records else None for model in scores.models]
    rows += [
        ["Mean", *_figures(means.values, scores.is_best(means), max(decimals, _decimals(means)))],
        ["Mean rank", *_figures(ranks, ranks == ranks.min(), 3)],
        ["W/T/L" if baseline is None else f"W/T/L against {baseline}", *shown],
    ]
    header = ["Data set", *map(str, scores.models)]
    return Table(header, rows, _title(scores), [*notes, *warnings], [len(best)])


def _with_deviation(mean: Figure, splits: list[float]) -> Figure:
    """The mean ± the deviation, which gets more decimals only if it would print as 0."""
    if len(splits) == 1:
        return mean
    deviation = statistics.stdev(splits)
    if "e" in mean.text:
        return replace(mean, text=f"{mean.text} ± {deviation:.1e}")
    decimals = len(mean.text.partition(".")[2])
    if 10.0**-_MOST_DECIMALS < deviation < 10.0**-decimals / 2:
        decimals = -math.floor(math.log10(deviation))
    return replace(mean, text=f"{mean.text} ± {deviation:.{decimals}f}")


def shortened(table: Table) -> Table:
    """The paper table for a screen, where a very long one shows only its first data sets."""
    (n_datasets,) = table.rules
    if n_datasets <= _MOST_PREVIEWED:
        return table
    note = f"{_MOST_PREVIEWED} of {n_datasets:,} data sets are shown. Every export has them all."
    rows = [*table.rows[:_MOST_PREVIEWED], *table.rows[n_datasets:]]
    return replace(table, rows=rows, rules=[_MOST_PREVIEWED], notes=[*table.notes, note])


def _title(scores: Scores) -> str:
    sizes = np.diff(scores.bounds)
    count = str(sizes[0]) if sizes.min() == sizes.max() else f"{sizes.min()} to {sizes.max()}"
    splits = f", each the mean of {count} splits" if sizes.max() > 1 else ""
    return (
        f"Scores of {len(scores.models):,} models on {plural(len(sizes), 'data set')}{splits} "
        f"({'higher' if scores.higher_is_better else 'lower'} is better)"
    )


def _notes(scores: Scores, tallies: WinTieLoss, baseline: Any) -> list[str]:
    n, others = len(scores.datasets), len(scores.models) - 1
    if baseline is not None or others == 1:
        opponent = "the other model" if baseline is None else baseline
        counted = f"against {opponent}, over {plural(n, 'data set')}"
    else:
        counted = (
            f"against each of the other {others:,} models on each data set, "
            f"{others * n:,} comparisons in all"
        )
    return [
        "The best of each row is marked, ties included. Rank 1 is the best.",
        f"W/T/L: the model's wins, ties and losses {counted}.",
        tallies._rule(),
    ]


def _decimals(scores: Noisy) -> int:
    """The number of decimals that the scores have, up to four significant digits of the median."""
    sizes = np.abs(scores.values)
    sizes = sizes[sizes > scores.noise]
    if not len(sizes):
        return 0
    whole_digits = math.ceil(math.log10(np.median(sizes)))  # a score of 1 counts as a fraction
    most = min(max(_SIGNIFICANT_DIGITS - whole_digits, 0), _MOST_DECIMALS)
    for decimals in range(most):
        if (np.abs(scores.values.round(decimals) - scores.values) <= scores.noise).all():
            return decimals
    return most


def _figures(values: Array, best: Array, decimals: int) -> list[Figure]:
    """A row, with more digits where a score that is not the best would look as if it were."""
    numbers, marks = values.tolist(), best.tolist()
    largest = max(map(abs, numbers))
    if 0 < largest < 10.0**-decimals:  # a row of a much smaller scale than the table's
        decimals = _SIGNIFICANT_DIGITS - math.ceil(math.log10(largest))
    scientific = decimals > _MOST_DECIMALS or largest >= 1e16
    for extra in range(18):
        texts = [
            f"{number:z.{_SIGNIFICANT_DIGITS - 1 + extra}e}"
            if scientific
            else format_number(number, decimals + extra)
            for number in numbers
        ]
        figures = list(map(Figure, texts, marks))
        if not any(Figure(figure.text) in figures for figure in figures if figure.bold):
            break
    return figures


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

    def _methods(self) -> list[str]:
        design, *tests = self.pairwise._methods()
        has_splits = len(self._scores.splits.values) > len(self._scores.datasets)
        return [
            design,
            *["A model's score on a data set was its mean over the splits."] * has_splits,
            *tests,
            *self.friedman._methods()[1:],
            *self.win_tie_loss._methods(),
        ]

    def _pair_rows(self) -> list[Row]:
        rows = []
        for test in self.pairwise:
            (row,) = self.win_tie_loss[test.model, test.other].to_dicts()
            row["sign_test_pvalue"] = row.pop("pvalue")
            rows.append(row | test.to_dicts()[0])
        return rows

    def _pair_table(self) -> Table:
        rows: list[list[Any]] = [
            [str(test.model), str(test.other), *tally._cells(), *test._cells()]
            for test in self.pairwise
            for tally in [self.win_tie_loss[test.model, test.other]]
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
