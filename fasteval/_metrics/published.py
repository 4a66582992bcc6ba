"""What a paper reports of a table of counts."""

from fasteval._metrics.names import default_metrics


def table_metrics(n_classes: int) -> list[str]:
    usual = [spec.name for spec in default_metrics(n_classes, labels=True, scores=False)]
    return usual + ["npv", "lr_positive", "lr_negative"] * (n_classes <= 2)
