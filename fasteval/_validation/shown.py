"""A validation for people: its tables, its pictures and its words."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np

from fasteval._api.curve import roc_curve
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import InputError, listing, plural
from fasteval._intervals.methods import of_intervals
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.definition import Profile
from fasteval._metrics.names import parse_metric
from fasteval._metrics.scales import Reference
from fasteval._show.plots.canvas import (
    OFFSCREEN,
    TEXT_SIZE,
    Axes,
    Entry,
    draw_forest,
    literal,
    panels,
    short_names,
)
from fasteval._show.plots.curves import Line, draw_roc
from fasteval._show.result import Row
from fasteval._show.table import Figure, Table, format_number, format_pvalue
from fasteval._significance.lookups import HOLM, TEST_NAMES
from fasteval._validation.outputs import Outputs
from fasteval._validation.score import CORRECTED, DOUBLED, Score, figure, interval_cell
from fasteval._validation.scoring import with_a_positive
from fasteval._validation.splits import Splits

_RATES = np.linspace(0, 1, 1001)


def what_to_report(scores: Sequence[Score], splits: Splits) -> str:
    if len(splits) == 1:
        value, target = "the held-out value", "each fitted model on new rows"
    else:
        value = "the mean of splits" if scores[0].summary == "mean" else "the out-of-fold value"
        rows = round(len(splits.held_out) / len(splits) / splits.test_train_ratio)
        noun = "distinct row" if (np.bincount(splits[0][0]) > 1).any() else "row"
        target = f"each method when trained on {plural(rows, noun)}"
    interval = " with its interval" * any(score.low <= score.high for score in scores)
    advice = f"Report {value}{interval}, which is for {target}."
    inflated = list(filter(_is_inflated, dict.fromkeys(score.metric for score in scores)))
    if inflated and len(splits) > 1 and scores[0].summary == "mean":
        advice += (
            f" Small test sets inflate {listing(inflated)}: there, report the out-of-fold value."
        )
    return advice


def _is_inflated(metric: str) -> bool:
    try:
        return parse_metric(metric).profile in (Profile.DISTANCE, Profile.MAXIMUM)
    except InputError:  # It is one of the user's own.
        return False


def difference_table(differences: Sequence[Row], scores: Sequence[Score]) -> Table:
    def shown(pvalue: float) -> Figure | None:
        return None if math.isnan(pvalue) else Figure(format_pvalue(pvalue))

    rows = [
        {
            "Model": str(row["model"]),
            "Metric": row["metric"],
            "Difference": figure(row["value"]),
            **interval_cell(row["low"], row["high"], scores[0].confidence_level),
            "p": shown(row["pvalue"]),
            "Holm p": shown(row["pvalue_adjusted"]),
            "Test": row["test"],
        }
        for row in differences
    ]
    tested = {(row["model"], row["metric"]) for row in differences} | {
        (scores[0].model, score.metric) for score in scores
    }
    notes = []
    if untested := dict.fromkeys(s.metric for s in scores if (s.model, s.metric) not in tested):
        notes.append(f"Test sets this small leave {listing(untested)} untested. Use fewer splits.")
    if any(math.isnan(row["pvalue"]) for row in differences):
        notes.append("A difference that does not vary has no p-value.")
    return Table.from_dicts(rows, f"Differences from {scores[0].model}", notes)


def matrix_table(matrices: Mapping[Any, Confusion], n_repeats: int) -> Table:
    labels = [str(label) for label in next(iter(matrices.values())).labels]
    rows: list[list[Any]] = [
        [str(model), label, *(n if n_repeats == 1 else Figure(format_number(n, 1)) for n in counts)]
        for model, own in matrices.items()
        for label, counts in zip(labels, own.matrix.tolist(), strict=True)
    ]
    title = f"Confusion matrices of the held-out rows{_over(n_repeats)}"
    return Table(["Model", "Truth / predicted", *labels], rows, title)


def _over(n_repeats: int) -> str:
    return f", mean of {n_repeats:,} repeats" if n_repeats > 1 else ""


def plot_scores(
    ax: "Axes | None", scores: Sequence[Score], axis_of: Callable[[str], tuple[Hashable, Reference]]
) -> Axes:
    """Draw a line for each score. Scores of the same metric must be adjacent."""
    n_splits, is_mean = len(scores[0].scores), scores[0].summary == "mean"
    has_dots = is_mean and n_splits > 1  # the score of one left-out row says nothing
    metrics, models = short_names(s.metric for s in scores), short_names(s.model for s in scores)
    entries = []
    for metric, model, score in zip(metrics, models, scores, strict=True):
        text = format_number(score.value, 4)
        if score.low <= score.high:
            text += f" ({format_number(score.low, 4)} to {format_number(score.high, 4)})"
        elif has_dots and score.n_undefined:
            text += f" (on {plural(score.n_undefined, 'split')})"
        dots = score.scores[np.isfinite(score.scores) & has_dots]
        scale, reference = axis_of(score.metric)
        entry = Entry(metric, model, text, score.value, score.low, score.high, dots, True)
        entries.append(entry._replace(scale=scale, reference=reference.value))
    caption = f"{n_splits:,} splits (dots) and their mean (diamond)"
    caption = caption if has_dots else "Value on all held-out rows"
    if any(score.low <= score.high for score in scores):
        caption += f", with {100 * scores[0].confidence_level:.10g}% interval"
    return draw_forest(ax, entries, caption)


def plot_matrices(ax: "Axes | None", matrices: Mapping[Any, Confusion], n_repeats: int) -> Axes:
    axes: Sequence[Any] = [ax]
    if len(matrices) > 1:
        if ax is not None and ax is not OFFSCREEN:
            raise InputError(
                f"One `ax` holds one matrix. Choose from {listing(matrices)} with `model`, or "
                "leave `ax` out for a panel each."
            )
        side = min(3 + 0.3 * len(next(iter(matrices.values())).labels), 8)
        axes = panels(ax, len(matrices), side + 1, side)
    drawn = []
    for panel, name, own in zip(axes, short_names(matrices), matrices.values(), strict=True):
        drawn.append(own.plot(panel))
        drawn[-1].set_title(literal(f"{name}{_over(n_repeats)}"), fontsize=TEXT_SIZE)
    return drawn[0]


def plot_roc(
    ax: "Axes | None",
    outputs: Mapping[Any, Outputs],
    truth: Array,
    classes: Classes,
    splits: Splits,
) -> Axes:
    """Draw the mean of the splits' curves. A pooled curve would rank across different fits."""
    need = next((n for n in ("scores", "probabilities") if n in next(iter(outputs.values()))), None)
    if need is None:
        area = "roc_auc" if len(classes) == 2 else "roc_auc_macro"
        raise InputError(
            f"A ROC curve needs the models' scores, which this run did not keep. Validate with "
            f"{area!r} among the `metrics`."
        )
    if not (parts := ranked_parts(truth, classes, splits)):
        raise InputError("No test set holds two classes, so none has a ROC curve. Use folds.")
    lines = []
    for name, own in zip(short_names(outputs), outputs.values(), strict=True):
        heights, area_sum = np.zeros(len(_RATES)), 0.0
        for rows, column, is_positive in parts:
            curve = roc_curve(is_positive, own[need][rows, column])
            heights += np.interp(_RATES, curve.fpr, curve.tpr)
            area_sum += float(np.trapezoid(curve.tpr, curve.fpr))
        label = f"{name} (AUC {format_number(area_sum / len(parts), 3)})"
        lines.append(Line(label, np.append(0, _RATES), np.append(0, heights / len(parts))))
    ax = draw_roc(ax, lines)
    means = [plural(len(splits), "split")] * (len(splits) > 1)
    means += [f"{len(classes):,} classes, each against the rest"] * (len(classes) > 2)
    ax.set_title(f"Mean of {' and '.join(means)}" if means else "", fontsize=TEXT_SIZE)
    return ax


def ranked_parts(truth: Array, classes: Classes, splits: Splits) -> list[tuple[slice, int, Array]]:
    """Each test set's places, a class and which rows have it, wherever those make a curve."""
    columns: Any = [with_a_positive(classes).positive] if len(classes) == 2 else range(len(classes))
    truth, parts = truth.take(splits.held_out), []
    for start, stop in pairwise(splits.bounds.tolist()):
        for column in columns:
            is_positive = truth[start:stop] == column
            if is_positive.any() and not is_positive.all():
                parts.append((slice(start, stop), column, is_positive))
    return parts


def protocol_in_words(options: Mapping[str, Any], n_splits: int, has_groups: bool) -> str:
    cv, unit = options["cv"], "group" if has_groups else "row"
    if cv == "kfold":
        repeats = f", repeated {options['n_repeats']:,} times" * (options["n_repeats"] > 1)
        return f"stratified {options['n_splits']:,}-fold cross-validation{repeats}"
    if cv == "holdout":
        size = options["test_size"]
        size = plural(size, unit) if size >= 1 else f"{100 * size:.4g}% of the {unit}s"
        return f"{plural(n_splits, 'hold-out' if has_groups else 'stratified hold-out')} of {size}"
    if cv == "bootstrap":
        return f"{plural(n_splits, 'bootstrap resample')}, each tested on the {unit}s not drawn"
    if cv == "loo":
        return f"leaving out one {unit} at a time"
    if cv == "given splits":
        return plural(n_splits, "given split")
    return f"{plural(n_splits, 'split')} from {cv}"


def methods_in_words(scores: Sequence[Score], differences: Sequence[Row]) -> list[str]:
    first, level = scores[0], f"{100 * scores[0].confidence_level:.10g}%"
    methods = dict.fromkeys(score.method for score in scores if score.method != "none")
    is_mean = first.summary == "mean" and len(first.scores) > 1
    text = [f"Each value is {'the mean over the splits' if is_mean else 'of the held-out rows'}."]
    doubled = "interval of the held-out rows, taken as one test set, at twice its variance"
    if CORRECTED in methods:
        text.append(
            f"Its {level} confidence interval is the corrected resampled t interval (Nadeau and "
            f"Bengio, 2003), widened where it was narrower than the {doubled}."
        )
    elif DOUBLED in methods:
        text.append(
            f"Its {level} confidence interval is the {doubled}, which is the correction of Nadeau "
            "and Bengio (2003) for leave-one-out."
        )
    elif methods:  # Those of one test set.
        text += of_intervals(cast(Any, scores))
    if any(score.point632 is not None for score in scores):
        text.append("The .632 and .632+ estimates follow Efron and Tibshirani (1997).")
    if any(score.optimism_corrected is not None for score in scores):
        text.append("Corrections for optimism follow Harrell, Lee and Mark (1996).")
    if tests := dict.fromkeys(row["test"] for row in differences):
        how = f"paired tests on the held-out rows (method: {', '.join(tests)})"
        text.append(
            f"Each model was compared with {first.model} by "
            f"{TEST_NAMES['corrected'] if CORRECTED in tests else how}, two-sided, and the "
            f"p-values of each metric were adjusted by {HOLM}."
        )
    return text
