"""The metrics that are used where the caller names none."""

from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.multilabel import for_multilabel
from fasteval._metrics.names import parse_metrics

OF_SCORES, OF_LABELS = "roc_auc", "accuracy"  # where only one is needed
AREAS = {"roc": "roc_auc", "precision_recall": "average_precision"}  # by kind of curve
RATES = ("sensitivity", "specificity")

_AVERAGED_AREAS = ["roc_auc_macro", "average_precision_macro"]


def default_metrics(n_classes: int, *, labels: bool, scores: bool) -> list[MetricSpec]:
    if n_classes <= 2:
        of_scores = list(AREAS.values())
        of_labels = ["accuracy", *RATES, "precision", "f1", "mcc"]
    else:
        of_scores = _AVERAGED_AREAS
        of_labels = ["accuracy", "balanced_accuracy", "f1_macro", "mcc"]
    return parse_metrics(of_scores * scores + of_labels * labels)


def multilabel_defaults(*, labels: bool, scores: bool) -> list[MetricSpec]:
    of_labels = ["accuracy", "hamming_loss", "f1_macro", "f1_micro"]
    return list(map(for_multilabel, parse_metrics(_AVERAGED_AREAS * scores + of_labels * labels)))


def table_metrics(n_classes: int) -> list[str]:
    """What a paper reports of a table of counts."""
    usual = [spec.name for spec in default_metrics(n_classes, labels=True, scores=False)]
    return usual + ["npv", "lr_positive", "lr_negative"] * (n_classes <= 2)
