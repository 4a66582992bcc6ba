"""The confusion matrix at every threshold."""

import numbers
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from fasteval._api.plots import CURVE_KINDS, plot_curves, require_both_classes
from fasteval._api.point import Point, mirrored, point_at, shortest_threshold
from fasteval._engine.search import NOISE, first_best, merit, no_best_threshold, parse_criterion
from fasteval._inputs.arrays import Array, ratio, read_only
from fasteval._inputs.classes import Classes
from fasteval._inputs.columns import LeftOut, required
from fasteval._inputs.containers import to_array
from fasteval._inputs.documented import Column, NanPolicy, with_shared_options
from fasteval._inputs.errors import InputError, UndefinedMetricWarning, warn
from fasteval._inputs.extents import Signs
from fasteval._inputs.options import choice, flag, negated, negated_scores, thread_count
from fasteval._inputs.partitioned import require_in_memory
from fasteval._intervals.enough import is_below_chance, is_weighted_below_chance
from fasteval._kernels.steps import CLOSES, POSITIVE
from fasteval._metrics.confusion import Confusion, require_room_for_rows, trusted
from fasteval._metrics.definition import EVERY_CLASS, Given, MetricSpec
from fasteval._metrics.names import AREAS, MetricLike, parse_metric
from fasteval._metrics.ranking import ranking_of
from fasteval._metrics.stored import CLASSES
from fasteval._rows.order import sort_scores
from fasteval._rows.sample import is_class
from fasteval._rows.sheets import OBSERVED, Ranking, Sweep
from fasteval._show.plots.canvas import Axes
from fasteval._show.result import Result, Row
from fasteval._show.table import Figure, Table
from fasteval._stored.state import Field
from fasteval._tables.door import Inputs, checked_rules

_POINTS_SHOWN = 20
_DIGITS = 14


class Curve(Result):
    """A family of two-class classifiers, such as `roc_curve` gives for the thresholds of a score.

    `len(curve)` is the number of its points.

    Parameters
    ----------
    confusion : Confusion
        A batch of shape (T, K, K) with a positive class, in the order wanted.
    thresholds : array_like, optional
        The threshold of each of the T classifiers.

    Attributes
    ----------
    thresholds : ndarray or None
        From `roc_curve`: infinity, then every distinct score, descending. Under `lower_is_positive`
        they ascend, from minus infinity.
    n_omitted : int
        The rows that were left out for a missing value.
    n_ignored : int
        Those that were left out for `ignore_index`.

    Examples
    --------
    >>> curve = fe.Curve(fe.Confusion.from_counts(tp=[6, 9], fn=[4, 1], fp=[1, 5], tn=[9, 5]))
    >>> curve.fpr.tolist(), round(curve.metric("roc_auc"), 3)
    ([0.1, 0.5], 0.805)
    """

    thresholds: Array | None
    n_omitted: int
    n_ignored: int = 0
    _are_cells: bool = False
    _tp: Array
    _fp: Array
    # The class totals: one number for the thresholds of one score, and otherwise one per point.
    _positives: Array
    _negatives: Array
    _classes: Classes
    # These are kept where subtracting tp and fp from the totals would round small weights away.
    _fn: Array | None = None
    _tn: Array | None = None
    _lower_is_positive: bool = False

    _STORED = (Field("_classes", "classes", CLASSES),)

    def __init__(self, confusion: Confusion, thresholds: Column | None = None) -> None:
        if not isinstance(confusion, Confusion) or confusion.matrix.ndim != 3:
            raise InputError(
                "`confusion` must be a Confusion with one leading axis, a matrix for each point: "
                "Confusion.from_counts takes arrays, and batch[i] picks one resample's curve."
            )
        if not len(confusion.matrix):
            raise InputError("`confusion` is empty. Give at least one matrix.")
        classes = confusion._classes.against_the_rest()
        tp, fp, fn, tn = confusion.tp, confusion.fp, confusion.fn, confusion.tn
        if thresholds is not None:
            thresholds = to_array(thresholds, "thresholds")[0].copy()
            if thresholds.shape != tp.shape:
                raise InputError(
                    f"`thresholds` has shape {thresholds.shape}, but there are {len(tp):,} "
                    "matrices. Give one threshold for each."
                )
        self._fill(tp, fp, tp + fn, fp + tn, classes, thresholds, 0)
        self._set(_fn=fn, _tn=tn)

    @property
    def tpr(self) -> Array:
        """The true positive rate (sensitivity) at each point."""
        return read_only(ratio(self._tp, self._positives))

    @property
    def fpr(self) -> Array:
        """The false positive rate (1 - specificity) at each point."""
        return read_only(ratio(self._fp, self._negatives))

    @property
    def confusion(self) -> Confusion:
        """A matrix for each point, held as [[tn, fp], [fn, tp]]."""
        return self._confusion(slice(None))

    def metric(self, metric: MetricLike) -> Any:
        """A metric of the whole curve, or of each of its points.

        Parameters
        ----------
        metric : str or Metric
            A metric of scores, whose areas include (0, 0) and (1, 1), or a metric of labels.

        Returns
        -------
        float or ndarray
            One number for a metric of scores, and one for each point for a metric of labels.

        Raises
        ------
        InputError
            If the metric needs more than a curve holds, as those of probabilities do.
        """
        spec = parse_metric(metric)
        if spec.needs == "labels":
            return self.confusion.metric(metric)
        definition = ranking_of(spec)
        if definition is None or not spec.is_of_one_class or spec.label == EVERY_CLASS:
            raise InputError(f"{spec.name!r} needs more than a curve. Use fasteval.evaluate.")
        if spec.label is not None:
            spec.check(Given(self._classes))
        value = float("nan")
        if not self._positives.ndim or (self._positives.all() and self._negatives.all()):
            swept = Sweep(self._ranking(spec), OBSERVED)
            value = float(np.clip(definition.compute(swept, *spec.parameters)[0], *spec.bounds))
        if np.isnan(value):
            warn(f"{spec.name} is NaN: {spec.why_undefined()}.", UndefinedMetricWarning)
        return value

    def best_threshold(self, criterion: MetricLike = "closest") -> Point:
        """The best point, or the first of several that are equally good.

        Parameters
        ----------
        criterion : str or Metric, default "closest"
            "closest" to the corner (0, 1), any metric of labels, such as "youden", or an
            operating point, such as "recall@precision=0.8".

        Returns
        -------
        Point

        Raises
        ------
        InputError
            If the criterion is undefined at every point.
        """
        spec = parse_criterion(criterion)
        merits = merit(self.confusion, spec)
        if np.isnan(merits).all():
            raise no_best_threshold(spec)
        index = int(first_best(merits))
        threshold = None if self.thresholds is None else self.thresholds[index : index + 1].item()
        point = point_at(self._confusion(index), spec, index, threshold)
        if self.thresholds is None or self._positives.ndim:  # not the thresholds of one score
            return point
        pair = self.thresholds[index : index + 2]
        threshold, *below = (negated(pair) if self._lower_is_positive else pair).tolist()
        texts = ((threshold, shortest_threshold(threshold, max(below, default=-np.inf))),)
        point = replace(point, threshold=threshold, _texts=texts, _is_reversed=self._is_reversed())
        return mirrored(point) if self._lower_is_positive else point

    @with_shared_options
    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: Literal["roc", "precision_recall", "threshold"] = "roc",
        metrics: MetricLike | Sequence[MetricLike] | None = None,
        label: Any = None,
        point: Point | None = None,
    ) -> Axes:
        """Draw the curve.

        Parameters
        ----------
        kind : {"roc", "precision_recall", "threshold"}, default "roc"
            "threshold" draws metrics against the threshold.
        metrics : str, Metric or a sequence of them, optional
            For "threshold": metrics of labels; by default sensitivity and specificity.
        label : optional
            The curve's name in the legend, for when several share the axes.
        point : Point, optional
            What `best_threshold` returned, to mark it.

        Returns
        -------
        matplotlib.axes.Axes
        """
        kind, area = choice(kind, "kind", CURVE_KINDS), None
        require_both_classes(self)
        if kind in AREAS:
            with suppress(InputError):  # a family whose recall falls has no average precision
                area = self.metric(AREAS[kind])
        if point is not None and not isinstance(point, Point):
            raise InputError(f"`point` must be what best_threshold() returns, not {point!r:.60}.")
        return plot_curves(ax, kind, [(label, self, area)], metrics=metrics, point=point)

    def to_dicts(self) -> list[Row]:
        """A row for each point.

        Returns
        -------
        list of dict
        """
        require_room_for_rows(len(self), "Read `.thresholds`, `.fpr` and `.tpr` instead.")
        return self._rows(slice(None))

    def __len__(self) -> int:
        return len(self._tp)

    def _fill(
        self,
        tp: Array,
        fp: Array,
        positives: Array,
        negatives: Array,
        classes: Classes,
        thresholds: Array | None,
        n_omitted: int,
    ) -> None:
        self._set(_tp=tp, _fp=fp, _classes=classes, thresholds=thresholds, n_omitted=n_omitted)
        self._set(_positives=positives, _negatives=negatives)

    def _is_reversed(self) -> bool:
        positives, negatives = float(self._positives), float(self._negatives)
        if not (positives and negatives):
            return False
        heights = np.add(self._tp[1:], self._tp[:-1], dtype=float)
        auc = float((heights * np.diff(self._fp)).sum()) / (2 * positives * negatives)
        if self._tp.dtype.kind == "f":
            return is_weighted_below_chance(auc, np.diff(self._tp), np.diff(self._fp))
        return bool(is_below_chance(auc, positives, negatives))

    def _confusion(self, points: Any) -> Confusion:
        tp, fp = self._tp[points], self._fp[points]
        if self._fn is not None and self._tn is not None:
            fn, tn = self._fn[points], self._tn[points]
        else:
            fn = np.maximum(np.broadcast_to(self._positives, len(self))[points] - tp, 0)
            tn = np.maximum(np.broadcast_to(self._negatives, len(self))[points] - fp, 0)
        return of_cells([tn, fp, fn, tp], self._classes)

    def _ranking(self, spec: MetricSpec) -> Ranking:
        """The points from (0, 0) to (1, 1) in order of false positive rate, as steps."""
        tp, fp, positives, negatives = self._tp, self._fp, self._positives, self._negatives
        if positives.ndim:
            # Rates that are equal but for rounding must tie, or the curve would zigzag.
            order = np.lexsort((self.tpr, self.fpr.round(_DIGITS)))
            tp, fp = tp * (positives[0] / positives), fp * (negatives[0] / negatives)
            tp, fp, positives, negatives = tp[order], fp[order], positives[0], negatives[0]
        gains = np.diff(tp, prepend=0, append=positives)
        definition = ranking_of(spec)
        if definition and definition.needs_nested_sets and (gains < -NOISE * positives).any():
            raise InputError(
                f"{spec.name} needs a recall that never falls as false positives rise, as "
                "with the thresholds of one score. Remove the classifiers that another one beats."
            )
        return Ranking.of_steps(gains, np.diff(fp, prepend=0, append=negatives))

    def _rows(self, points: Any) -> list[Row]:
        cm = self._confusion(points)
        columns = {
            "threshold": np.full(len(cm.matrix), None)
            if self.thresholds is None
            else self.thresholds[points],
            "fpr": ratio(cm.fp, cm.fp + cm.tn),
            "tpr": ratio(cm.tp, cm.tp + cm.fn),
        } | {name: getattr(cm, name) for name in ("tp", "fn", "fp", "tn")}
        lists = [column.tolist() for column in columns.values()]
        return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]

    def _tables(self) -> Sequence[Table]:
        return [self._table(self.to_dicts(), [])]

    def _preview(self) -> Sequence[Table]:
        if len(self) <= _POINTS_SHOWN:
            return self._tables()
        rows = self._rows(np.linspace(0, len(self) - 1, _POINTS_SHOWN).round().astype(int))
        return [self._table(rows, [f"{_POINTS_SHOWN} of {len(self):,} points are shown."])]

    def _table(self, rows: list[Row], notes: list[str]) -> Table:
        for row in rows:
            # Thresholds are shown in full, since a rounded one would be another classifier.
            if isinstance(row["threshold"], numbers.Real):
                row["threshold"] = Figure(str(row["threshold"]))
        side = ", at or below a threshold" * self._lower_is_positive
        notes.append(f"Positive class: {self._classes.pos_label}{side}.")
        notes += LeftOut(self.n_omitted, self.n_ignored, are_cells=self._are_cells).notes()
        return Table.from_dicts(rows, "ROC curve", notes)


@with_shared_options
def roc_curve(
    y_true: Column,
    y_score: Column,
    *,
    data: Any = None,
    multidim: bool = False,
    ignore_index: Any = None,
    pos_label: Any = None,
    lower_is_positive: bool = False,
    sample_weight: Column | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
) -> Curve:
    """The confusion matrix at every distinct score, from one sort and one pass.

    Parameters
    ----------
    y_true : array_like
        The true labels. Beyond two classes, `pos_label` is set against the rest.
    y_score : array_like
        A higher score means positive, and `score >= threshold` predicts it.
    sample_weight : array_like, optional
        A weight for each row.

    Returns
    -------
    Curve

    Examples
    --------
    >>> roc = fe.roc_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> roc.tpr.tolist(), roc.metric("roc_auc")
    ([0.0, 0.5, 0.5, 1.0, 1.0], 0.75)
    """
    rules = checked_rules(nan_policy, ignore_index, multidim)
    inputs = Inputs(rules=rules, data=data, pos_label=pos_label)
    inputs.add("y_true", required(y_true, "y_true"), "label")
    inputs.add("y_score", required(y_score, "y_score"), "number")
    inputs.add("sample_weight", sample_weight, "weight")
    falls = flag(lower_is_positive, "lower_is_positive")
    with inputs.opened(whole=True, n_threads=thread_count(n_jobs)):
        require_in_memory(inputs.given, "roc_curve")
        columns = inputs.read()
    inputs.warn()
    try:
        classes = inputs.classes({"y_true": columns.coded["y_true"].values})
        Signs.of(columns, is_whole=True).require_none(None, inputs.settled, is_declared=False)
    except InputError as error:  # There is no such argument here, so say where to find it.
        error.args = (str(error).replace("in `labels`", "in the `labels` of fasteval.evaluate"),)
        raise
    two_classes = classes.against_the_rest()
    positive = is_class(classes.encode(columns.coded["y_true"]), classes, classes.positive)
    scores, weights = columns.numeric["y_score"], columns.numeric.get("sample_weight")
    order = sort_scores(
        negated_scores(scores) if falls else scores,
        positive,
        keep_rows=weights is not None,
        n_threads=thread_count(n_jobs),
    )
    ranking = Ranking(order.flags, weights=order.sorted(weights))
    tp, fp = ranking.curve()
    if not (tp[-1] and fp[-1]):
        absent, rate = ("negative", "fpr") if tp[-1] else ("positive", "tpr")
        warn(f"{rate} is NaN: no row is truly {absent}.", UndefinedMetricWarning)
    if weights is None:
        tp, fp = tp.astype(np.int64), fp.astype(np.int64)
    curve = curve_of(tp, fp, two_classes, order.thresholds(), columns.left_out.n_omitted)
    curve._set(n_ignored=columns.left_out.n_ignored, _are_cells=columns.left_out.are_cells)
    if falls:
        curve._set(thresholds=negated(curve.thresholds), _lower_is_positive=True)
    if weights is not None:
        _set_counts_below(curve, ranking)
    return curve


def whole_curve(ranking: Ranking, classes: Classes, thresholds: Array) -> Curve:
    """A Curve with a point for every step of a ranking."""
    curve = curve_of(*ranking.curve(), classes, thresholds)
    if len(ranking.weights):
        _set_counts_below(curve, ranking)
    return curve


def _set_counts_below(curve: Curve, ranking: Ranking) -> None:
    """Sum fn and tn from the lowest score upwards, so that small weights are not rounded away."""
    # The reversed ranking has only the flags that `Ranking.curve` reads.
    flags = (ranking.flags & POSITIVE) | np.roll(ranking.flags & CLOSES, 1)
    fn, tn = Ranking(flags[::-1].copy(), weights=ranking.weights[::-1].astype(float)).curve()
    curve._set(_fn=fn[::-1], _tn=tn[::-1])


def curve_of(
    tp: Array, fp: Array, classes: Classes, thresholds: Array, n_omitted: int = 0
) -> Curve:
    """A Curve around cumulative counts that we made ourselves."""
    curve = object.__new__(Curve)
    curve._fill(tp, fp, np.array(tp[-1]), np.array(fp[-1]), classes, thresholds, n_omitted)
    return curve


def of_cells(cells: Sequence[Any], classes: Classes) -> Confusion:
    return trusted(np.stack(cells, axis=-1).reshape(*np.shape(cells[0]), 2, 2), classes)
