"""The pages of confusion matrices, curves, bands and thresholds."""

import numpy as np

from fasteval._api.band import Band
from fasteval._api.curve import Curve
from fasteval._api.curve_estimate import NAMES, CurveEstimate
from fasteval._api.plots import has_both_classes
from fasteval._api.point import Point
from fasteval._api.threshold import BestThreshold
from fasteval._inputs.errors import plural
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.names import AREAS
from fasteval._report.contents import PageContents, Picture, attributes, number, within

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
