"""The result of `evaluate`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, cast

import numpy as np

from fasteval._api import across
from fasteval._api.band import Band, roc_band
from fasteval._api.class_table import class_columns, class_tables
from fasteval._api.contrast import Contrast, contrast
from fasteval._api.curve import Curve, curve_of, whole_curve
from fasteval._api.curve_estimate import (
    NAMES,
    RISK_KINDS,
    CurveEstimate,
    CurveKind,
    Shown,
    curve_estimate,
    plot_risks,
    point_of,
)
from fasteval._api.plots import CURVE_KINDS, plot_curves, plot_estimates, refuse_unless
from fasteval._api.point import Point
from fasteval._api.result import Findings, flat_dict
from fasteval._api.stored import SORTED_ROWS
from fasteval._api.threshold import BestThreshold, best_threshold
from fasteval._engine.ranked import KeptRows, RankedRows
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import segment_text
from fasteval._inputs.documented import Column, with_shared_options
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.options import choice
from fasteval._intervals import methods
from fasteval._intervals.estimate import Estimate
from fasteval._intervals.pooled import Pooled
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.names import AREAS, MetricLike
from fasteval._show.plots.canvas import Axes
from fasteval._show.plots.curves import Ribbon
from fasteval._show.result import Row
from fasteval._show.table import Table
from fasteval._stored.state import AS_IS, Field, dict_of, keyed_by

_MOST_SEGMENT_CURVES = 28  # the number of distinct styles of line

_FAINT, _NEARLY_CERTAIN = 1e-300, 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Findings):
    """One model's metrics with their intervals, as `evaluate` returns them.

    `ev["roc_auc"]` is an `Estimate`, and `ev["roc_auc", "North"]` one for a segment. `in` tests a
    key, and iterating gives every estimate, the overall ones first.

    Attributes
    ----------
    warnings : tuple of str
        The warnings that the call issued.
    n_omitted : int
        The rows that were left out for a missing value.
    n_ignored : int
        The rows or cells that were left out for `ignore_index`.

    Examples
    --------
    >>> truth, predicted = [1] * 50 + [0] * 50, [1] * 40 + [0] * 55 + [1] * 5
    >>> ev = fe.evaluate(truth, y_pred=predicted, metrics=["sensitivity", "specificity"], rng=0)
    >>> {estimate.metric: estimate.value for estimate in ev}
    {'sensitivity': 0.8, 'specificity': 0.9}
    """

    _estimates: Mapping[tuple[str, Any], Estimate]
    _ranked: KeptRows | None
    _why_unranked: str
    _confusion: Confusion | None = None
    # Each segment's true and false positives, at enough thresholds to draw its ROC curve.
    _segment_curves: Mapping[Any, tuple[Array, ...]] = field(default_factory=dict)

    _STORED = (
        Field("_estimates", "estimates", keyed_by("metric", "segment")),
        Field("_ranked", "sorted_rows", SORTED_ROWS),
        Field("_why_unranked", "curve_needs"),
        Field("_segment_curves", "segment_curves", dict_of(AS_IS)),
    )

    def __getitem__(self, key: Any) -> Estimate:
        metric, *segment = key if isinstance(key, tuple) and len(key) == 2 else (key,)
        return self._estimates[self._metric(metric), self._segment(*segment)]

    def __iter__(self) -> Iterator[Estimate]:
        return iter(self._estimates.values())

    def contrast(self, reference: Any = None, *, ratio: bool = False) -> Contrast:
        """How each segment differs from another, or from all the rows, in every metric.

        The segments share one draw, so groups that span them are allowed for. Under "auto" the
        interval combines the two estimates' own by MOVER (Zou and Donner, 2008), and the adjusted
        p-value comes from the largest standardised replicate (Westfall and Young, 1993).

        Parameters
        ----------
        reference : optional
            The segment that the others are set against; by default all the rows. Under
            `crossed=False`, the others are those of its column.
        ratio : bool, default False
            Whether to divide by the reference's value instead of subtracting it.

        Returns
        -------
        Contrast

        Raises
        ------
        InputError
            If there are fewer than two segments, `reference` is not one of them, or it is left
            out under `method="analytic"` or for a metric that counts rows.

        Examples
        --------
        >>> import fasteval as fe
        >>> right = [1] * 90 + [0] * 10 + [1] * 70 + [0] * 30
        >>> ev = fe.evaluate(y_score=right, metrics="mean", by=["a"] * 100 + ["b"] * 100, rng=0)
        >>> f"{ev.contrast('a')['mean', 'b']:.2f}"
        '-0.20 (-0.31 to -0.09)'
        """
        return contrast(self, self._estimates, reference, ratio)

    def mean_of_segments(self, metric: MetricLike | None = None) -> Estimate:
        """The plain mean over these very segments, such as the tasks of a suite.

        Each counts alike, whatever its size. The interval allows for other rows of the same
        segments, and for groups that span them.

        Parameters
        ----------
        metric : str or Metric, optional
            By default the first.

        Returns
        -------
        Estimate

        Raises
        ------
        InputError
            If there are fewer than two segments, or they overlap under `crossed=False`.

        Examples
        --------
        >>> import fasteval as fe
        >>> right, task = [1] * 270 + [0] * 80 + [1] * 50, ["a"] * 300 + ["b"] * 100
        >>> ev = fe.evaluate(y_score=right, metrics="mean", by=task, rng=0)
        >>> ev["mean"].value, ev.mean_of_segments().value
        (0.8, 0.7)
        """
        return cast(Estimate, across.mean_of_segments(self, metric, lambda *key: self[key]))

    def pool(self, metric: MetricLike | None = None) -> Pooled:
        """The segments as a sample, such as of hospitals: a typical value, and how they differ.

        It is Paule and Mandel's random-effects estimate with Hartung and Knapp's interval, on the
        logit scale for a share or an AUC, the log scale for a ratio, and else the metric's own.

        Parameters
        ----------
        metric : str or Metric, optional
            By default the first.

        Returns
        -------
        Pooled

        Raises
        ------
        InputError
            If there are fewer than three segments, they overlap under `crossed=False`, or they
            have no intervals.
        """
        return across.pool(self, metric, lambda *key: self[key])

    def roc_band(self, fpr: float | Column | None = None, *, simultaneous: bool = False) -> Band:
        """The overall ROC curve with a confidence band, from the same options as the intervals.

        Parameters
        ----------
        fpr : float or array_like, optional
            The false positive rates at which to read it; by default 0, 0.01, ..., 1.
        simultaneous : bool, default False
            Whether the band holds at all of them at once, not at each on its own.

        Returns
        -------
        Band

        Raises
        ------
        InputError
            If there are no scores of a positive class, or no resamples.
        """
        return roc_band(self._rows_by_score("roc_band"), self._settings, fpr, simultaneous)

    def best_threshold(self, criterion: MetricLike = "closest") -> BestThreshold:
        """The overall best threshold, its interval, and how it does on rows that did not choose it.

        Parameters
        ----------
        criterion : str or Metric, default "closest"
            "closest" to the corner (0, 1), any metric of labels, such as "youden", or an
            operating point, such as "recall@precision=0.8".

        Returns
        -------
        BestThreshold

        Raises
        ------
        InputError
            If there are no scores of a positive class, the criterion is undefined at every
            threshold, or the logits are too extreme for a probability to express it.
        """
        ranked = self._rows_by_score("best_threshold")
        highest_auc = self[AREAS["roc"]].high if AREAS["roc"] in self else math.nan
        best = best_threshold(ranked, self._settings, criterion, highest_auc)
        if self._options.get("logits") and _is_rounded(ranked, best.threshold):
            raise InputError(
                "The best threshold lies between logits that round to one probability, so no "
                "probability can express it. Evaluate without `logits=True`, to get it as a logit."
            )
        return best

    def curve(
        self, kind: CurveKind, at: float | Column | None = None, *, simultaneous: bool = False
    ) -> CurveEstimate:
        """An overall curve with a confidence band, from the same options as the intervals.

        Parameters
        ----------
        kind : {"precision_recall", "calibration", "decision"}
            Precision against recall, the smoothed share of positives against the predicted
            probability, or net benefit against the threshold.
        at : float or array_like, optional
            The recalls, probabilities or thresholds at which to read it; by default about 100.
        simultaneous : bool, default False
            Whether the band holds at all of them at once, not at each on its own.

        Returns
        -------
        CurveEstimate

        Raises
        ------
        InputError
            If there are no scores, a class never occurs, or a calibration or decision curve is
            asked of scores that are not probabilities.

        Examples
        --------
        >>> import fasteval as fe
        >>> truth, risk = [0, 0, 1, 0, 1] * 50, [0.1, 0.2, 0.3, 0.6, 0.9] * 50
        >>> fe.evaluate(truth, y_score=risk, rng=0).curve("decision", [0.2, 0.5]).value.round(2)
        array([0.3, 0. ])
        """
        ranked = self._rows_by_score("A curve")
        return curve_estimate(ranked, self._settings, kind, at, simultaneous)

    @with_shared_options
    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: Literal[
            "estimates",
            "roc",
            "precision_recall",
            "threshold",
            "calibration",
            "decision",
            "distribution",
        ] = "estimates",
        metrics: MetricLike | Sequence[MetricLike] | None = None,
        label: Any = None,
        point: Point | float | None = None,
        band: Band | CurveEstimate | None = None,
        segments: bool | Sequence[Any] | None = None,
    ) -> Axes:
        """Draw the estimates, or a curve.

        Parameters
        ----------
        kind : str, default "estimates"
            "estimates" is a forest plot of the metrics and segments or, if those are times, a line
            with its band. "roc", "precision_recall", "threshold", "calibration" and "decision" draw
            the overall curve, and "distribution" the scores of each class.
        metrics : str, Metric or sequence of them, optional
            Which to draw, for "estimates" and "threshold".
        label : optional
            The curve's name in the legend, for when several share the axes.
        point : Point or float, optional
            What `best_threshold` returned, or a threshold of your own, to mark it.
        band : Band or CurveEstimate, optional
            What `roc_band` or `curve` returned, to draw it around that curve.
        segments : bool or list, optional
            For "roc": True draws a curve for each segment, and a list for those named.

        Returns
        -------
        matplotlib.axes.Axes
        """
        picture = choice(kind, "kind", ("estimates", *CURVE_KINDS, *RISK_KINDS))
        segments = None if segments is False else segments
        refuse_unless(picture, ("estimates", "threshold"), metrics=metrics)
        refuse_unless(picture, (*CURVE_KINDS, *RISK_KINDS), label=label, point=point)
        refuse_unless(picture, ("roc", *NAMES), band=band)
        refuse_unless(picture, ("roc",), segments=segments)
        if picture == "estimates":
            return plot_estimates(ax, self, [(None, estimate) for estimate in self], metrics)
        ribbon, ranked = _ribbon_of(band, picture), self._rows_by_score("A curve")
        marked = point_of(point, ranked)
        if segments is not None:
            if not (label is None and point is None and band is None):
                raise InputError(
                    "`label`, `point` and `band` belong to the overall curve. Draw that in a "
                    "call of its own, on the same axes."
                )
            return plot_curves(ax, picture, self._curves_of(segments, ranked.classes))
        if picture in RISK_KINDS:
            shown = Shown(label, ranked, marked)
            return plot_risks(ax, picture, [shown], self._settings, ribbon)
        if picture == "threshold":
            # The outline skips thresholds, which would show as steps where the scores are sparse.
            curve = whole_curve(ranked.observed, ranked.classes, ranked.order.thresholds())
        else:
            curve = _outline_of(ranked)
        curve._set(thresholds=ranked.turned(curve.thresholds))
        area = self[AREAS[picture]] if picture in AREAS and AREAS[picture] in self else None
        named = [(label, curve, area)]
        return plot_curves(ax, picture, named, metrics=metrics, point=marked, ribbon=ribbon)

    def to_dicts(self) -> list[Row]:
        """A row for each metric and segment.

        Returns
        -------
        list of dict
        """
        return self._rows(list(self))

    def to_flat_dict(self) -> dict[str, float]:
        """The values and bounds under text keys, for a tracker such as MLflow.

        Returns
        -------
        dict
            Keys such as "roc_auc", "roc_auc_low" and "North/roc_auc". Characters that MLflow
            refuses become "_", and names that would then be alike end in a digest.

        Examples
        --------
        >>> import fasteval as fe
        >>> list(fe.evaluate(y_score=[1, 0, 1, 1], metrics="mean").to_flat_dict())
        ['mean', 'mean_low', 'mean_high']
        """
        return flat_dict((None, estimate) for estimate in self)

    def _outline(self) -> Curve | None:
        """Enough of the overall ROC curve to draw it, if there is one."""
        return None if self._ranked is None else _outline_of(self._ranked.sorted())

    @property
    def _segments_with_curves(self) -> list[Any]:
        return [name for name, (tp, fp) in self._segment_curves.items() if tp[-1] and fp[-1]]

    def _curves_of(self, wanted: Any, classes: Classes) -> list[tuple[str, Curve, Estimate | None]]:
        if not self._segment_curves:
            raise InputError(
                "This evaluation holds no curves of segments. They need `by`, and a metric of the "
                "positive class's ranking, such as roc_auc."
            )
        drawable = self._segments_with_curves
        if wanted is not True and not (isinstance(wanted, list) and wanted):
            raise InputError(f"`segments` must be True or a list of segments, not {wanted!r:.60}.")
        names = drawable if wanted is True else list(map(self._segment, wanted))
        if not names or any(name not in drawable for name in names):
            lacking = [name for name in names or self.segments if name not in drawable]
            raise InputError(f"There is no ROC curve of {listing(lacking)}: it takes both classes.")
        if len(names) > _MOST_SEGMENT_CURVES:
            raise InputError(
                f"{len(names):,} curves are too many to tell apart. List up to "
                f"{_MOST_SEGMENT_CURVES} as `segments`."
            )
        curves = []
        for name in names:
            tp, fp = self._segment_curves[name]
            area = self[AREAS["roc"], name] if AREAS["roc"] in self else None
            curves.append((segment_text(name), curve_of(tp, fp, classes, np.arange(len(tp))), area))
        return curves

    def _rows_by_score(self, purpose: str) -> RankedRows:
        if self._ranked is None:
            raise InputError(f"{purpose} needs {self._why_unranked}.")
        return self._in_order(self._ranked)

    def _tables(self) -> Sequence[Table]:
        return self._tables_of(is_short=False)

    def _preview(self) -> Sequence[Table]:
        return self._tables_of(is_short=True)

    def _tables_of(self, *, is_short: bool) -> Sequence[Table]:
        estimates, notes = list(self), self._notes(list(self))
        if class_columns(self):
            notes += methods.wide_notes(estimates)
            return class_tables(self, [(None, own) for own in estimates], notes, is_short=is_short)
        estimates, cut = self._worst(estimates) if is_short else (estimates, [])
        rows = [estimate._shown() for estimate in estimates]
        notes += methods.wide_notes(estimates)
        return [self._table(estimates, rows, self._about_the_data(), cut + notes)]

    def _methods(self) -> list[str]:
        return self._design(estimates := list(self)) + methods.of_intervals(estimates)


def _is_rounded(ranked: RankedRows, threshold: float) -> bool:
    """Whether logits on both sides of the threshold may round to the same probability.

    Such logits are kept as neighbouring doubles, which no longer say what their sigmoid is.
    """
    position = ranked.order.n_reaching(threshold)
    if position in (0, len(ranked.order.keys)):
        return False
    if ranked.is_pooled:  # The next bin may hold any lower score.
        return not _FAINT < threshold < 1 - _NEARLY_CERTAIN
    return bool(ranked.threshold_at(position + 1) >= math.nextafter(threshold, 0))


def _ribbon_of(band: Any, kind: str) -> Ribbon | None:
    is_roc = kind == "roc"
    fits = (
        isinstance(band, Band) if is_roc else isinstance(band, CurveEstimate) and band.kind == kind
    )
    if band is not None and not fits:
        call = "roc_band()" if is_roc else f"curve({kind!r})"
        raise InputError(f"`band` must be what {call} returns, not {band!r:.60}.")
    return None if band is None else band._ribbon()


def _outline_of(ranked: RankedRows) -> Curve:
    tp, fp, thresholds = ranked.outline()
    return curve_of(tp, fp, ranked.classes, thresholds)
