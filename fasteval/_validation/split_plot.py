"""From models' scores to the lines that are drawn for them."""

from collections.abc import Sequence

import numpy as np

from fasteval._inputs.errors import plural
from fasteval._present.plots.canvas import Axes, short_names
from fasteval._present.plots.forest import Entry, draw_forest
from fasteval._present.table import format_number
from fasteval._validation.score import Score


def plot_splits(ax: "Axes | None", scores: Sequence[Score]) -> Axes:
    """`scores` holds those of one metric together."""
    n_splits, is_mean = len(scores[0].scores), scores[0].summary == "mean"
    has_dots = is_mean and n_splits > 1  # the score of one left-out row says nothing
    metrics, models = short_names(s.metric for s in scores), short_names(s.model for s in scores)
    entries = []
    for metric, model, score in zip(metrics, models, scores, strict=True):
        text = format_number(score.value, 4)
        if has_dots and score.n_undefined:
            text += f" (on {plural(score.n_undefined, 'split')})"
        dots = score.scores[np.isfinite(score.scores) & has_dots]
        entries.append(Entry(metric, model, text, score.value, dots=dots, is_overall=True))
    caption = f"{n_splits:,} splits (dots) and their mean (diamond)"
    return draw_forest(ax, entries, caption if has_dots else "Value on all held-out rows")
