"""`fasteval metrics`."""

from fasteval._metrics.names import metric_catalogue
from fasteval._present.table import Table

_NOTES = (
    "The number after @ is an example: give your own.",
    "Scores and a threshold also serve a metric that needs labels.",
)


def listing() -> str:
    return Table.from_dicts(metric_catalogue(), "Metrics", _NOTES).to_text()
