"""The stored form of a table of scores."""

from typing import Any

from fasteval._inputs.arrays import Array
from fasteval._significance.scores import Noisy, Scores
from fasteval._stored.state import Plain, record


def _store_score_table(scores: Scores) -> Plain:
    """Arrays have a column for each model, and a row for each data set or for each split.

    Data set i has the splits from `split_bounds[i]` to `split_bounds[i + 1]`. A tolerance is the
    rounding error that a score may carry, which decides ties.
    """
    return {
        "models": scores.models,
        "datasets": scores.datasets,
        "higher_is_better": scores.higher_is_better,
        "means": scores.means.values,
        "mean_tolerances": scores.means.noise,
        "ranks": scores.ranks,
        "split_scores": scores.splits.values,
        "split_tolerances": scores.splits.noise,
        "split_bounds": scores.bounds,
    }


def _restore_score_table(
    models: tuple[Any, ...],
    datasets: tuple[Any, ...],
    higher_is_better: bool,
    means: Array,
    mean_tolerances: Array,
    ranks: Array,
    split_scores: Array,
    split_tolerances: Array,
    split_bounds: Array,
) -> Scores:
    by_dataset, by_split = Noisy(means, mean_tolerances), Noisy(split_scores, split_tolerances)
    return Scores(models, datasets, higher_is_better, by_dataset, ranks, by_split, split_bounds)


SCORE_TABLE = record(_store_score_table, _restore_score_table)
