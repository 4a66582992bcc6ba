"""Confusion matrices, curves, bands and thresholds: their pages, and what others say of them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fasteval._api.band import Band
from fasteval._api.curve import Curve
from fasteval._api.curve_estimate import (
    NAMES,
    CurveEstimate,
    curve_estimate,
    without_band,
)
from fasteval._api.plots import has_both_classes
from fasteval._api.point import Point
from fasteval._api.threshold import BestThreshold
from fasteval._engine.ranked import RankedRows
from fasteval._engine.task import Settings
from fasteval._inputs.errors import plural
from fasteval._intervals.enough import enough_resamples
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.names import AREAS
from fasteval._report.contents import (
    Alert,
    PageContents,
    Picture,
    attributes,
    number,
    within,
)

ROC = "The ROC curve"
PRECISION_RECALL = "Precision against recall. Chance is the share of positives"
THRESHOLDS = "Sensitivity and specificity at each threshold"
MATRIX = "Counts, and their shares of each true class"
CAPTIONS = {
    "roc": ROC,
    "precision_recall": PRECISION_RECALL,
    "calibration": "Calibration. Below the diagonal, the probabilities are too high. Each dot is "
    "about a tenth of the rows",
    "decision": "The decision curve. A model is of use at the thresholds where it lies above both "
    "treating all and treating none",
    "distribution": "The scores of the positives, above the line, and of the negatives",
}

RISK_KINDS: Sequence[str] = ("calibration", "roc", "distribution", "decision", "precision_recall")
SCORE_KINDS: Sequence[str] = ("roc", "precision_recall", "distribution")

# Miscalibration is marked if the odds are off by this factor, and the probability by this much.
_MARKED_ODDS, _MARKED_GAP = 1.5, 0.05
_SURE = 0.995  # Nobody asked for this test, so it must seldom raise a false alarm.


def of_confusion(cm: Confusion) -> PageContents:
    classes = f"{len(cm.labels):,} classes" if len(cm.labels) > 1 else "1 class"
    total, right = cm.matrix.sum().item(), cm.matrix.diagonal(0, -2, -1).sum().item()
    if cm.matrix.ndim > 2:
        shape = " by ".join(f"{size:,}" for size in cm.matrix.shape[:-2])
        finding = f"This is a batch of confusion matrices over {classes}, {shape} in all."
    elif not total:
        finding = "The matrix holds no observations."
    else:
        share = f"an accuracy of {number(right / total)} over {classes}"
        finding = f"{right:,} of {plural(total, 'prediction')} are right, {share}."
        if isinstance(total, float):
            finding = f"A weight of {number(right)} in {number(total)} is predicted right, {share}."
    pictures = [Picture.of(MATRIX, cm)] if cm._has_picture() else []
    method = attributes(cm, "labels", "pos_label") | ({} if cm.seed is None else {"rng": cm.seed})
    return PageContents("Confusion matrix", [finding], pictures, method)


def of_curve(curve: Curve) -> PageContents:
    method = {"pos_label": curve._classes.pos_label}
    if not has_both_classes(curve):
        finding = "The ROC curve is undefined, because one of the two classes never occurs."
        return PageContents("ROC curve", [finding], method=method)
    area = number(curve.metric(AREAS["roc"]))
    pictures = [
        Picture.of(ROC, curve),
        Picture.of(PRECISION_RECALL, curve, kind="precision_recall"),
    ]
    if curve.thresholds is not None and curve.thresholds.dtype.kind in "iuf":
        pictures.append(Picture.of(THRESHOLDS, curve, kind="threshold"))
    finding = f"The area under the ROC curve is {area}, where chance gives 0.5 and the most is 1."
    return PageContents("ROC curve", [finding], pictures, method)


def of_point(point: Point) -> PageContents:
    method = attributes(point, "criterion")
    if isinstance(point, BestThreshold):
        method |= attributes(point, "confidence_level", "method") | {"rng": point.seed}
    picture = Picture.of("The predictions at that threshold", point.confusion)
    return PageContents("Best threshold", [about_point(point)], [picture], method)


def about_point(point: Point) -> str:
    place = f"at point {point.index}" if point.threshold is None else point._text(point.threshold)
    text = (
        f"The best threshold ({point.criterion}) is {place}, with sensitivity "
        f"{point.sensitivity:.3f} and specificity {point.specificity:.3f} on the rows "
        "that chose it."
    )
    if isinstance(point, BestThreshold) and sum(point.out_of_bag) >= 0:  # neither is NaN
        sensitivity, specificity = (f"{rate:.3f}" for rate in point.out_of_bag)
        text += f" On new rows, expect about {sensitivity} and {specificity}."
    return " ".join([text, *point._notes()])


def of_band(band: Band) -> PageContents:
    at = int(abs(band.fpr - 0.1).argmin())
    tpr = within("band", band.confidence_level, band.tpr[at], band.low[at], band.high[at])
    finding = f"At a false positive rate of {number(band.fpr[at])}, sensitivity is {tpr}."
    method = attributes(band, "simultaneous", "confidence_level", "method") | {"rng": band.seed}
    return PageContents("ROC band", [finding], [Picture.of(f"{ROC}, in its band", band)], method)


def of_curve_estimate(curve: CurveEstimate) -> PageContents:
    title, x_name, value_name = NAMES[curve.kind]
    usual = 0.5 if curve.kind == "precision_recall" else curve.prevalence
    at = int(np.where(np.isnan(curve.value), np.inf, abs(curve.x - usual)).argmin())
    x = number(curve.x[at])
    value = within("band", curve.confidence_level, curve.value[at], curve.low[at], curve.high[at])
    whose = "" if curve.model is None else f" of {curve.model}"
    finding = f"At a {x_name} of {x}, the {value_name}{whose} is {value}."
    method = attributes(curve, "simultaneous", "confidence_level", "method") | {"rng": curve.seed}
    return PageContents(title, [finding], [Picture.of(CAPTIONS[curve.kind], curve)], method)


def miscalibration(whose: str, ranked: RankedRows, settings: Settings) -> list[Alert]:
    """Name the dot of the calibration plot that is most clearly off, if any is far off.

    The curve must agree with its dot, since a smoother can stray where the rows are few.
    """
    curve = without_band(ranked, settings, "calibration")
    x, seen = curve._binned_points or np.empty((2, 0))
    odds, due = seen * (1 - x), x * (1 - seen)
    least = min(_MARKED_GAP, curve.prevalence / 2, (1 - curve.prevalence) / 2)
    is_marked = (np.maximum(odds, due) > _MARKED_ODDS * np.minimum(odds, due)) & (
        abs(seen - x) >= least
    )
    if not is_marked.any():
        return []
    n_resamples = settings.n_resamples and max(settings.n_resamples, 2 * enough_resamples(_SURE))
    sure = replace(settings, confidence_level=_SURE, n_resamples=n_resamples)
    band = curve_estimate(ranked, sure, "calibration", simultaneous=True)
    low, high = (np.interp(x, band.x, bound) for bound in (band.low, band.high))
    beyond = np.where(is_marked, np.where(seen > x, low - x, x - high), np.nan)
    if not (beyond > 0).any():
        return []
    at = int(np.nanargmax(beyond))
    digits = max(-1 - math.floor(math.log10(abs(seen[at] - x[at]))), 0)
    text = (
        f"As probabilities, {whose} are markedly miscalibrated: where they average "
        f"{x[at]:.{digits}%}, {seen[at]:.{digits}%} of the rows are positive."
    )
    return [Alert("warning", text)]
