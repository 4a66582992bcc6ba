"""How good is this classifier, how sure are we, and is it better than that one?

Names load on first use, so that importing the package does not load Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from fasteval._counts.confusion import Confusion as Confusion
    from fasteval._counts.confusion import confusion_matrix as confusion_matrix
    from fasteval._counts.curve import Curve as Curve
    from fasteval._counts.curve import roc_curve as roc_curve
    from fasteval._counts.metrics import Metric as Metric
    from fasteval._inputs.errors import InputError as InputError
    from fasteval._inputs.errors import StatisticalWarning as StatisticalWarning
    from fasteval._inputs.errors import UndefinedMetricWarning as UndefinedMetricWarning
    from fasteval._report.page import report as report
    from fasteval._significance.null import wilcoxon_null as wilcoxon_null
    from fasteval._significance.scoreboard import Scoreboard as Scoreboard
    from fasteval._significance.t_test import t_test as t_test
    from fasteval._significance.wilcoxon import wilcoxon as wilcoxon
    from fasteval._testset.bootstrap import bootstrap_confusion as bootstrap_confusion
    from fasteval._testset.compare import compare as compare
    from fasteval._testset.comparison import Comparison as Comparison
    from fasteval._testset.estimate import Estimate as Estimate
    from fasteval._testset.evaluate import evaluate as evaluate
    from fasteval._testset.evaluation import Evaluation as Evaluation
    from fasteval._validation.out_of_bag import OutOfBag as OutOfBag
    from fasteval._validation.validate import validate as validate
    from fasteval._validation.validation import Validation as Validation

_HOMES = {
    "Comparison": "_testset.comparison",
    "Confusion": "_counts.confusion",
    "Curve": "_counts.curve",
    "Estimate": "_testset.estimate",
    "Evaluation": "_testset.evaluation",
    "InputError": "_inputs.errors",
    "Metric": "_counts.metrics",
    "OutOfBag": "_validation.out_of_bag",
    "Scoreboard": "_significance.scoreboard",
    "StatisticalWarning": "_inputs.errors",
    "UndefinedMetricWarning": "_inputs.errors",
    "Validation": "_validation.validation",
    "bootstrap_confusion": "_testset.bootstrap",
    "compare": "_testset.compare",
    "confusion_matrix": "_counts.confusion",
    "evaluate": "_testset.evaluate",
    "report": "_report.page",
    "roc_curve": "_counts.curve",
    "t_test": "_significance.t_test",
    "validate": "_validation.validate",
    "wilcoxon": "_significance.wilcoxon",
    "wilcoxon_null": "_significance.null",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fasteval' has no attribute {name!r}")
    value = getattr(import_module(f"fasteval.{_HOMES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
