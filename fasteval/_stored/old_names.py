"""Keeps the names in version 1 pickles importable, wherever the code has gone since.

`pickle.load` imports each module that a pickle names, before any of our code sees the state. So an
import hook supplies the modules that are gone, and the names that surviving modules have lost. A
public name leads to today's class, and a private one to a stand-in that only holds attributes.

A class that keeps both its old module and its old name is used as it is. If it is private, it must
go on accepting a dict of attributes: as a NamedTuple, or with slots, it needs another name.

Every `import fasteval` loads this module, so it imports next to nothing.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PUBLIC = {
    "fasteval._counts.confusion": "Confusion confusion_matrix",
    "fasteval._counts.curve": "Curve Point roc_curve",
    "fasteval._counts.metrics": "Metric",
    "fasteval._inputs.errors": "InputError NotInResult StatisticalWarning UndefinedMetricWarning",
    "fasteval._report.page": "report",
    "fasteval._significance.friedman": "Friedman Nemenyi RankGap",
    "fasteval._significance.interval": "Interval",
    "fasteval._significance.lookups": "ModelMeans",
    "fasteval._significance.null": "WilcoxonNull wilcoxon_null",
    "fasteval._significance.pairwise": "PairTest Pairwise",
    "fasteval._significance.scoreboard": "Scoreboard",
    "fasteval._significance.summary": "Summary",
    "fasteval._significance.t_test": "TTestResult t_test",
    "fasteval._significance.wilcoxon": "WilcoxonResult wilcoxon",
    "fasteval._significance.win_tie_loss": "Tally WinTieLoss",
    "fasteval._testset.band": "Band",
    "fasteval._testset.bootstrap": "bootstrap_confusion",
    "fasteval._testset.compare": "compare",
    "fasteval._testset.comparison": "Comparison",
    "fasteval._testset.estimate": "Difference Estimate",
    "fasteval._testset.evaluate": "evaluate",
    "fasteval._testset.evaluation": "Evaluation",
    "fasteval._testset.threshold": "BestThreshold OutOfBagRates",
    "fasteval._validation.held_out": "HeldOut",
    "fasteval._validation.out_of_bag": "OutOfBag",
    "fasteval._validation.score": "Score",
    "fasteval._validation.split_tests": "UncorrectedT UncorrectedWilcoxon",
    "fasteval._validation.splits": "Splits",
    "fasteval._validation.validate": "validate",
    "fasteval._validation.validation": "Validation",
}
_PRIVATE = {
    "fasteval._counts.keys": "Scale",
    "fasteval._counts.metrics": "MetricSpec",
    "fasteval._counts.order": "Order",
    "fasteval._inputs.classes": "Classes",
    "fasteval._inputs.coded": "Coded",
    "fasteval._significance.noise": "Noisy",
    "fasteval._significance.scores": "Scores",
    "fasteval._testset.census": "Census",
    "fasteval._testset.ranked": "RankedRows",
    "fasteval._testset.request": "_not_kept",
    "fasteval._testset.sample": "Design",
    "fasteval._testset.settings": "Settings",
}
_MODULES = {*_PUBLIC, *_PRIVATE}
_PACKAGES = {module.rpartition(".")[0] for module in _MODULES}


class StandIn:
    """Holds the attributes of a private object until its result has read them."""

    def __init__(self, *args: object, **options: object) -> None:
        # Unpickling never calls this, so the caller has imported a name that no longer exists.
        raise TypeError("This private name is gone, and remains only so that old pickles open.")


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _MODULES and name not in _PACKAGES:
            return None
        # Asking only the finders that come later keeps two such hooks from calling each other.
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, found), None) or ModuleSpec(name, None)
        spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    """Runs the module's own loader, if there still is a module, and then adds the old names."""

    def __init__(self, own: Any) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)  # tools ask a loader for the source, or for data files

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return None if self._own is None else self._own.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        if self._own is not None:
            self._own.exec_module(module)
        if module.__name__ in _PACKAGES:
            vars(module).setdefault("__path__", [])  # or Python would not look for modules in it
        else:
            _add_old_names(module)


def _add_old_names(module: ModuleType) -> None:
    own_fallback = vars(module).get("__getattr__")

    def fallback(name: str) -> Any:
        if name in _PUBLIC.get(module.__name__, "").split():
            return getattr(sys.modules["fasteval"], name)
        if name in _PRIVATE.get(module.__name__, "").split():
            return StandIn
        if own_fallback is not None:
            return own_fallback(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = fallback


def install() -> None:
    """Put the hook ahead of Python's own finders, unless it is there already."""
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
