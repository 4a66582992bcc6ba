"""Metrics of predicted labels. Each is one formula over counts with any leading axes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.classes import Classes
from fasteval._inputs.columns import MISSING
from fasteval._kernels.optimum import YOUDEN
from fasteval._metrics.definition import (
    EVERY_CLASS,
    NO_POSITIVES,
    NO_ROWS,
    ONE_CLASS,
    UNBOUNDED,
    Definition,
    MetricSpec,
    Needs,
    Parameter,
    Profile,
    Proportion,
    Ratio,
    Reading,
    Scope,
)
from fasteval._metrics.margins import Margins
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Summand, Terms, is_wholly_right

_MOST_CLASSES_DENSE = 4
_KINDS_OF_CELL = np.array([[-1, 1], [2, 0], [3, 3]])  # by truth and prediction

Fraction = tuple[Array, Array]


@dataclass(frozen=True)
class Labels(Summand):
    """The whole matrix as one set of terms or, for many classes, only its margins as two.

    Rows with several labels give each label's true positives, false positives, false negatives
    and missing cells, and then the weight of all the rows. The rest are its true negatives.
    """

    is_whole: bool = False

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        truth, predicted, classes = sample.decisions(model)
        k = len(classes)
        if classes.is_multilabel:
            rows, labels = np.nonzero(truth | predicted)
            kinds = _KINDS_OF_CELL[truth[rows, labels], predicted[rows, labels]]
            return [Terms(kinds * k + labels, 4 * k, rows=rows.astype(np.int32)), Terms()]
        if k <= _MOST_CLASSES_DENSE:
            cells = truth.astype(np.uint8) * np.uint8(k) + predicted.astype(np.uint8, copy=False)
            return [Terms(cells, k * k)]
        truth, predicted = truth.astype(np.int32), predicted.astype(np.int32)
        if self.is_whole:
            return [Terms(truth * k + predicted, k * k)]
        right = truth == predicted
        by_truth = Terms(np.where(right, truth, k + truth), 2 * k)
        return [by_truth, Terms(np.where(right, k, predicted), k + 1)]


@dataclass(frozen=True)
class RightOrWrong(Summand):
    """The weight of the rows with some wrong label, and of those with none."""

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        if sample.classes.is_multilabel:
            return [Terms(is_wholly_right(sample, model), 2)]
        truth, predicted, _ = sample.decisions(model)
        return [Terms((truth == predicted).view(np.uint8), 2)]


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelDefinition(Definition):
    """`formula` gives a numerator and a denominator, and the metric is NaN where that is 0.

    `goal` is the kernel's objective that finds the threshold where the metric is best, if any.
    """

    formula: Callable[..., Fraction]
    needs: Needs = "labels"
    goal: int | None = None

    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        return [Labels()]

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        return self.of_margins(spec, *self._read(spec, reading)).T

    def fraction(self, spec: MetricSpec, reading: Reading) -> Fraction:
        successes, trials = self._fraction(spec, *self._read(spec, reading))
        return successes.T, trials.T

    def _read(self, spec: MetricSpec, reading: Reading) -> tuple[Margins, Any]:
        margins, classes = reading.labels(Labels())
        positive = spec.positive_class(classes) if spec.is_of_one_class else None
        return _averaged_part(spec, margins, classes), positive

    def of_matrix(self, spec: MetricSpec, matrix: Array, classes: Classes) -> Array:
        is_chosen = len(classes) <= 2 or classes.positive is not None or spec.label is not None
        is_one = spec.is_of_one_class and is_chosen and spec.label != EVERY_CLASS
        positive = spec.positive_class(classes) if is_one else None
        margins = _averaged_part(spec, Margins.of_matrix(matrix), classes)
        return self.of_margins(spec, margins, positive)

    def of_margins(self, spec: MetricSpec, margins: Margins, positive: Any) -> Array:
        """A metric of one class has a value for each if `positive` is None."""
        values = ratio(*self._fraction(spec, margins, positive))
        if spec.average in ("macro", "weighted"):
            values = spec.averaged(values, margins.tp + margins.fn, margins.occurs)
        return values.clip(*self.bounds)

    def _fraction(self, spec: MetricSpec, margins: Margins, positive: Any) -> Fraction:
        own = margins
        if spec.average == "micro":
            own = margins.apply(lambda counts: counts.sum(-1, dtype=float, where=margins.occurs))
        elif spec.is_of_one_class and positive is not None:
            own = margins.of_class(positive)
        floats = own if own.tp.dtype == float else own.apply(partial(np.asarray, dtype=float))
        return self.formula(floats, *spec.parameters)

    def outcomes(self, spec: MetricSpec, sample: Sample, model: Predictions) -> Array:
        """Apply the formula to each row alone. A missing cell is no trial."""
        truth, predicted, classes = sample.decisions(model)
        positive, is_known = spec.positive_class(classes), True
        if classes.is_multilabel:
            truth, predicted, positive = truth[:, positive], predicted[:, positive], 1
            is_known = truth != MISSING
        true, called = truth == positive, predicted == positive
        cells = Margins(true & called, ~true & called, true & ~called, ~true & ~called)
        return self.formula(cells)[0] & is_known


@dataclass(frozen=True, kw_only=True, eq=False)
class OfWholeRows(LabelDefinition):
    """A metric that needs only whether each row is right. With many classes that is faster."""

    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        is_wide = classes.is_multilabel or len(classes) > _MOST_CLASSES_DENSE
        return [RightOrWrong() if is_wide else Labels()]

    def _read(self, spec: MetricSpec, reading: Reading) -> tuple[Margins, Any]:
        if RightOrWrong() not in self.summands(spec, reading.classes):
            return super()._read(spec, reading)
        wrong, right = reading.sums(RightOrWrong())[0]
        return _of_rows(right, wrong), None

    def outcomes(self, spec: MetricSpec, sample: Sample, model: Predictions) -> Array:
        right = RightOrWrong().terms(sample, model)[0].cells
        return self.formula(_of_rows(right, 1 - right))[0] > 0


@dataclass(frozen=True, kw_only=True, eq=False)
class _CostDefinition(LabelDefinition):
    def scope(self, spec: MetricSpec, classes: Classes, weights: Array) -> Scope:
        return Scope(1.0, max(*spec.parameters, 1.0))


@dataclass(frozen=True, kw_only=True, eq=False)
class _CustomDefinition(Definition):
    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        return [Labels(is_whole=len(classes) > _MOST_CLASSES_DENSE)]

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        return reading.custom(spec, *self.summands(spec, reading.classes))


CUSTOM = _CustomDefinition(
    key="custom",
    meaning="A user's function of the matrix",
    undefined_when="its function returned NaN",
    needs="labels",
    bounds=UNBOUNDED,
    per_class=False,
)


def _of_rows(right: Array, wrong: Array) -> Margins:
    """The margins of a single class, in which a right row is a true positive."""
    none = np.zeros_like(right[:, None])
    return Margins(right[:, None], none, wrong[:, None], none)


def _averaged_part(spec: MetricSpec, margins: Margins, classes: Classes) -> Margins:
    """The margins without the background's, if the metric is an average or is of each class."""
    is_over_classes = spec.average or spec.definition.rests_on == "each class"
    is_of_each = spec.label == EVERY_CLASS and not spec.among
    if not (classes.background and (is_over_classes or is_of_each)):
        return margins
    return margins.apply(lambda counts: counts[..., classes.foreground])


def _total(m: Margins) -> Array:
    return (m.tp + m.fn).sum(-1)


def _balanced_accuracy(m: Margins) -> Fraction:
    return ratio(m.tp, m.tp + m.fn).mean(-1, where=m.occurs), np.ones(())


def _fbeta(m: Margins, beta: float) -> Fraction:
    gain = (1 + beta**2) * m.tp
    return gain, gain + beta**2 * m.fn + m.fp


def _covariance(m: Margins) -> Array:
    return m.tp * m.tn - m.fp * m.fn


def _mcc(m: Margins) -> Fraction:
    truth = ((m.tp + m.fn) * (m.tn + m.fp)).sum(-1)
    predicted = ((m.tp + m.fp) * (m.tn + m.fn)).sum(-1)
    low, high = np.minimum(truth, predicted), np.maximum(truth, predicted)
    # The root is taken of their ratio, because their product could underflow.
    return _covariance(m).sum(-1), high * np.sqrt(ratio(low, high))


def _kappa(m: Margins) -> Fraction:
    return _covariance(m).sum(-1), ((m.tp + m.fn) * (m.tn + m.fn)).sum(-1)


def _ppv_at(m: Margins, prevalence: float) -> Fraction:
    right = prevalence * ratio(m.tp, m.tp + m.fn)
    return right, right + (1 - prevalence) * ratio(m.fp, m.fp + m.tn)


def _npv_at(m: Margins, prevalence: float) -> Fraction:
    return _ppv_at(Margins(m.tn, m.fn, m.fp, m.tp), 1 - prevalence)


def _chance_against(likelihood_ratio: Array, prevalence: float) -> Array:
    """Bayes' rule: the chance of being negative, after a result with that likelihood ratio."""
    return 1 / (1 + likelihood_ratio * prevalence / (1 - prevalence))


def _chance_for(likelihood_ratio: Array, prevalence: float) -> Array:
    with np.errstate(divide="ignore"):
        return _chance_against(1 / likelihood_ratio, 1 - prevalence)


def _label(
    key: str, meaning: str, formula: Callable[..., Fraction], undefined_when: str, **more: Any
) -> LabelDefinition:
    return LabelDefinition(
        key=key, meaning=meaning, formula=formula, undefined_when=undefined_when, **more
    )


_NO_NEGATIVES = "no row is truly negative"
_NOTHING_POSITIVE = "no row is positive, in truth or as predicted"
_SIGNED, _RATIO = (-1.0, 1.0), (0.0, np.inf)
_PREVALENCE = Parameter("prevalence", 0.05, "a number above 0 and below 1", lambda p: 0 < p < 1)
_PAIRED: dict[str, Any] = {"proportion": Proportion(is_paired=True)}
_OF_ROWS: dict[str, Any] = {
    "proportion": Proportion(is_paired=True, has_exact_test=True),
    "per_class": False,
    "rests_on": "rows",
}
_OF_POSITIVES = _PAIRED | {"rests_on": "positives"}
_OF_NEGATIVES = _PAIRED | {"rests_on": "negatives"}

DEFINITIONS = [
    OfWholeRows(
        key="accuracy",
        meaning="The share of rows that are predicted correctly",
        formula=lambda m: (m.tp.sum(-1), _total(m)),
        undefined_when=NO_ROWS,
        **_OF_ROWS,
    ),
    OfWholeRows(
        key="error",
        meaning="1 - accuracy",
        formula=lambda m: (m.fn.sum(-1), _total(m)),
        undefined_when=NO_ROWS,
        higher_is_better=False,
        **_OF_ROWS,
    ),
    _label(
        "balanced_accuracy",
        "The mean of the classes' sensitivities",
        _balanced_accuracy,
        "a class never occurs in the truth",
        per_class=False,
        profile=Profile.BALANCED,
        rests_on="each class",
    ),
    _label(
        "sensitivity",
        "TP / P",
        lambda m: (m.tp, m.tp + m.fn),
        NO_POSITIVES,
        aliases=("recall", "tpr"),
        **_OF_POSITIVES,
    ),
    _label(
        "specificity",
        "TN / N",
        lambda m: (m.tn, m.tn + m.fp),
        _NO_NEGATIVES,
        aliases=("tnr",),
        **_OF_NEGATIVES,
    ),
    _label(
        "fpr",
        "FP / N",
        lambda m: (m.fp, m.tn + m.fp),
        _NO_NEGATIVES,
        higher_is_better=False,
        **_OF_NEGATIVES,
    ),
    _label(
        "fnr",
        "FN / P",
        lambda m: (m.fn, m.tp + m.fn),
        NO_POSITIVES,
        higher_is_better=False,
        **_OF_POSITIVES,
    ),
    _label(
        "precision",
        "TP / (TP + FP)",
        lambda m: (m.tp, m.tp + m.fp),
        "no row is predicted positive",
        aliases=("ppv",),
        proportion=Proportion(),
    ),
    _label(
        "npv",
        "TN / (TN + FN)",
        lambda m: (m.tn, m.tn + m.fn),
        "no row is predicted negative",
        proportion=Proportion(),
    ),
    _label(
        "fdr",
        "The false discovery rate: FP / (TP + FP)",
        lambda m: (m.fp, m.tp + m.fp),
        "no row is predicted positive",
        higher_is_better=False,
        proportion=Proportion(),
    ),
    _label(
        "false_omission_rate",
        "FN / (TN + FN)",
        lambda m: (m.fn, m.tn + m.fn),
        "no row is predicted negative",
        higher_is_better=False,
        proportion=Proportion(),
    ),
    _label(
        "f1",
        "2 TP / (2 TP + FN + FP)",
        lambda m: _fbeta(m, 1),
        _NOTHING_POSITIVE,
        aliases=("dice",),
        profile=Profile.BALANCED,
    ),
    _label(
        "fbeta@beta",
        "(1 + beta²) TP / ((1 + beta²) TP + beta² FN + FP)",
        _fbeta,
        _NOTHING_POSITIVE,
        parameter=Parameter("beta", 2, "a number from 0 to 1,000,000", lambda b: 0 <= b <= 1e6),
    ),
    _label(
        "jaccard",
        "TP / (TP + FN + FP)",
        lambda m: (m.tp, m.tp + m.fp + m.fn),
        _NOTHING_POSITIVE,
        aliases=("iou",),
    ),
    _label(
        "mcc",
        "Matthews' correlation: (accuracy - chance) / √((1 - Σ tₖ²)(1 - Σ pₖ²))",
        _mcc,
        "the truth or the predictions hold one class only",
        profile=Profile.BALANCED,
        per_class=False,
        bounds=_SIGNED,
        chance=0.0,
    ),
    _label(
        "kappa",
        "Cohen's: (accuracy - chance) / (1 - chance)",
        _kappa,
        "the truth and the predictions are all one class",
        profile=Profile.BALANCED,
        per_class=False,
        bounds=_SIGNED,
        chance=0.0,
    ),
    _label(
        "youden",
        "Sensitivity + specificity - 1",
        lambda m: (_covariance(m), (m.tp + m.fn) * (m.tn + m.fp)),
        ONE_CLASS,
        bounds=_SIGNED,
        chance=0.0,
        is_symmetric=True,
        goal=YOUDEN,
    ),
    _label(
        "lr_positive",
        "Sensitivity / FPR",
        lambda m: (m.tp * (m.tn + m.fp), m.fp * (m.tp + m.fn)),
        "there are no false positives, or no row is truly positive",
        ratio=Ratio(("sensitivity", "fpr")),
        bounds=_RATIO,
    ),
    _label(
        "lr_negative",
        "FNR / specificity",
        lambda m: (m.fn * (m.tn + m.fp), m.tn * (m.tp + m.fn)),
        "there are no true negatives, or no row is truly positive",
        ratio=Ratio(("fnr", "specificity")),
        higher_is_better=False,
        bounds=_RATIO,
    ),
    _label(
        "dor",
        "The diagnostic odds ratio: (TP · TN) / (FP · FN)",
        lambda m: (m.tp * m.tn, m.fp * m.fn),
        "there are no false positives, or no false negatives",
        ratio=Ratio(("sensitivity", "fpr"), is_of_odds=True),
        bounds=_RATIO,
    ),
    _label(
        "precision@prevalence",
        "The precision at a prevalence p: p TPR / (p TPR + (1 - p) FPR)",
        _ppv_at,
        f"no row is predicted positive, or {ONE_CLASS}",
        usual_name="ppv",
        parameter=_PREVALENCE,
        ratio=Ratio(("sensitivity", "fpr"), function=_chance_for),
    ),
    _label(
        "npv@prevalence",
        "The NPV at a prevalence p: (1 - p) TNR / ((1 - p) TNR + p FNR)",
        _npv_at,
        f"no row is predicted negative, or {ONE_CLASS}",
        parameter=_PREVALENCE,
        ratio=Ratio(("fnr", "specificity"), function=_chance_against),
    ),
    _CostDefinition(
        key="cost@fn",
        meaning="(c FN + FP) / (P + N), where a false negative costs as much as c false positives",
        formula=lambda m, cost: (cost * m.fn + m.fp, m.tp + m.fn + m.fp + m.tn),
        undefined_when=NO_ROWS,
        parameter=Parameter("fn", 5, "a number from 0 to 1e12", lambda cost: 0 <= cost <= 1e12),
        higher_is_better=False,
        rests_on="rows",
        bounds=_RATIO,
    ),
    _label(
        "prevalence",
        "P / (P + N)",
        lambda m: (m.tp + m.fn, m.tp + m.fn + m.fp + m.tn),
        NO_ROWS,
        higher_is_better=None,
        rests_on="rows",
        **_PAIRED,
    ),
    _label(
        "selection_rate",
        "The share of rows that are predicted positive. It needs no truth",
        lambda m: (m.tp + m.fp, m.tp + m.fn + m.fp + m.tn),
        NO_ROWS,
        higher_is_better=None,
        rests_on="rows",
        **_PAIRED,
    ),
]
