"""How good is this classifier, how sure are we, and is it better than that one?

Names load on first use, so that importing the package does not load Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fasteval._stored import old_names as _old_names

__version__ = "0.3.0"

if TYPE_CHECKING:
    from fasteval._api.accumulator import Accumulator as Accumulator
    from fasteval._api.band import Band as Band
    from fasteval._api.compare import compare as compare
    from fasteval._api.comparison import Comparison as Comparison
    from fasteval._api.contrast import Contrast as Contrast
    from fasteval._api.curve import Curve as Curve
    from fasteval._api.curve import roc_curve as roc_curve
    from fasteval._api.curve_estimate import CurveEstimate as CurveEstimate
    from fasteval._api.evaluate import classification_report as classification_report
    from fasteval._api.evaluate import evaluate as evaluate
    from fasteval._api.evaluation import Evaluation as Evaluation
    from fasteval._api.find_slices import find_slices as find_slices
    from fasteval._api.gate import Gate as Gate
    from fasteval._api.leaderboard import Leaderboard as Leaderboard
    from fasteval._api.leaderboard import Standing as Standing
    from fasteval._api.matrices import bootstrap_confusion as bootstrap_confusion
    from fasteval._api.matrices import confusion_matrix as confusion_matrix
    from fasteval._api.point import Point as Point
    from fasteval._api.score import score as score
    from fasteval._api.slices import Slice as Slice
    from fasteval._api.slices import Slices as Slices
    from fasteval._api.threshold import BestThreshold as BestThreshold
    from fasteval._api.threshold import OutOfBagRates as OutOfBagRates
    from fasteval._inputs.errors import InputError as InputError
    from fasteval._inputs.errors import NotInResult as NotInResult
    from fasteval._inputs.errors import StatisticalWarning as StatisticalWarning
    from fasteval._inputs.errors import UndefinedMetricWarning as UndefinedMetricWarning
    from fasteval._intervals.estimate import Difference as Difference
    from fasteval._intervals.estimate import Estimate as Estimate
    from fasteval._intervals.gaps import Gap as Gap
    from fasteval._intervals.pooled import Pooled as Pooled
    from fasteval._metrics.confusion import Confusion as Confusion
    from fasteval._metrics.definition import Metric as Metric
    from fasteval._report.page import report as report
    from fasteval._significance.bayesian import BayesianTest as BayesianTest
    from fasteval._significance.bayesian import BayesianTests as BayesianTests
    from fasteval._significance.friedman import Friedman as Friedman
    from fasteval._significance.friedman import Nemenyi as Nemenyi
    from fasteval._significance.friedman import RankGap as RankGap
    from fasteval._significance.hodges_lehmann import Interval as Interval
    from fasteval._significance.lookups import ModelMeans as ModelMeans
    from fasteval._significance.null import WilcoxonNull as WilcoxonNull
    from fasteval._significance.null import wilcoxon_null as wilcoxon_null
    from fasteval._significance.pairwise import PairTest as PairTest
    from fasteval._significance.pairwise import Pairwise as Pairwise
    from fasteval._significance.scoreboard import Scoreboard as Scoreboard
    from fasteval._significance.summary import Summary as Summary
    from fasteval._significance.t_test import TTestResult as TTestResult
    from fasteval._significance.t_test import t_test as t_test
    from fasteval._significance.wilcoxon import WilcoxonResult as WilcoxonResult
    from fasteval._significance.wilcoxon import wilcoxon as wilcoxon
    from fasteval._significance.win_tie_loss import Tally as Tally
    from fasteval._significance.win_tie_loss import WinTieLoss as WinTieLoss
    from fasteval._validation.protocols import OutOfBag as OutOfBag
    from fasteval._validation.score import Score as Score
    from fasteval._validation.score import UncorrectedT as UncorrectedT
    from fasteval._validation.score import UncorrectedWilcoxon as UncorrectedWilcoxon
    from fasteval._validation.scorer import MetricScorer as MetricScorer
    from fasteval._validation.scorer import scorer as scorer
    from fasteval._validation.scoring import HeldOut as HeldOut
    from fasteval._validation.splits import Splits as Splits
    from fasteval._validation.validate import validate as validate
    from fasteval._validation.validation import Validation as Validation

_HOMES = {
    "Accumulator": "_api.accumulator",
    "Band": "_api.band",
    "BayesianTest": "_significance.bayesian",
    "BayesianTests": "_significance.bayesian",
    "BestThreshold": "_api.threshold",
    "Comparison": "_api.comparison",
    "Confusion": "_metrics.confusion",
    "Contrast": "_api.contrast",
    "Curve": "_api.curve",
    "CurveEstimate": "_api.curve_estimate",
    "Difference": "_intervals.estimate",
    "Estimate": "_intervals.estimate",
    "Evaluation": "_api.evaluation",
    "Friedman": "_significance.friedman",
    "Gap": "_intervals.gaps",
    "Gate": "_api.gate",
    "HeldOut": "_validation.scoring",
    "InputError": "_inputs.errors",
    "Interval": "_significance.hodges_lehmann",
    "Leaderboard": "_api.leaderboard",
    "Metric": "_metrics.definition",
    "MetricScorer": "_validation.scorer",
    "ModelMeans": "_significance.lookups",
    "Nemenyi": "_significance.friedman",
    "NotInResult": "_inputs.errors",
    "OutOfBag": "_validation.protocols",
    "OutOfBagRates": "_api.threshold",
    "PairTest": "_significance.pairwise",
    "Pairwise": "_significance.pairwise",
    "Point": "_api.point",
    "Pooled": "_intervals.pooled",
    "RankGap": "_significance.friedman",
    "Score": "_validation.score",
    "Scoreboard": "_significance.scoreboard",
    "Slice": "_api.slices",
    "Slices": "_api.slices",
    "Splits": "_validation.splits",
    "Standing": "_api.leaderboard",
    "StatisticalWarning": "_inputs.errors",
    "Summary": "_significance.summary",
    "TTestResult": "_significance.t_test",
    "Tally": "_significance.win_tie_loss",
    "UncorrectedT": "_validation.score",
    "UncorrectedWilcoxon": "_validation.score",
    "UndefinedMetricWarning": "_inputs.errors",
    "Validation": "_validation.validation",
    "WilcoxonNull": "_significance.null",
    "WilcoxonResult": "_significance.wilcoxon",
    "WinTieLoss": "_significance.win_tie_loss",
    "bootstrap_confusion": "_api.matrices",
    "classification_report": "_api.evaluate",
    "compare": "_api.compare",
    "confusion_matrix": "_api.matrices",
    "evaluate": "_api.evaluate",
    "find_slices": "_api.find_slices",
    "report": "_report.page",
    "roc_curve": "_api.curve",
    "score": "_api.score",
    "scorer": "_validation.scorer",
    "t_test": "_significance.t_test",
    "validate": "_validation.validate",
    "wilcoxon": "_significance.wilcoxon",
    "wilcoxon_null": "_significance.null",
}
__all__ = list(_HOMES)

_old_names.install()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fasteval' has no attribute {name!r}")
    value = getattr(import_module(f"fasteval.{_HOMES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
