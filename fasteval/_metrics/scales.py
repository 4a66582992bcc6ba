"""Which metrics may share an axis, and the value that each is read against."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from fasteval._metrics.definition import MetricSpec


class Reference(NamedTuple):
    """A line on an axis, such as 0.5 for "chance". The default is no line."""

    value: float = math.nan
    meaning: str = ""


_IDEAL = {"calibration_slope": 1.0, "calibration_intercept": 0.0, "oe_ratio": 1.0}
_CHANCE = {
    **dict.fromkeys(("lr_positive", "lr_negative", "dor", "lift", "normalized_entropy"), 1.0),
    **dict.fromkeys(("scaled_brier", "nagelkerke_r2", "ks"), 0.0),
}
# What a model that knows only the share of positives would score.
_BY_PREVALENCE: dict[str, Callable[[float], float]] = {
    "average_precision": lambda p: p,
    "precision": lambda p: p,
    "npv": lambda p: 1 - p,
}
_BY_CLASS_SHARES: dict[str, tuple[str, Callable[[Sequence[float]], float]]] = {
    "accuracy": ("the largest class", max),
    "error": ("outside the largest class", lambda shares: 1 - max(shares)),
    "balanced_accuracy": ("chance", lambda shares: 1 / sum(p > 0 for p in shares)),
    "brier": ("chance", lambda shares: (1 - sum(p * p for p in shares)) / (1 + (len(shares) == 2))),
    "log_loss": ("chance", lambda shares: -sum(p * math.log(p) for p in shares if p)),
}


def scale_of(spec: MetricSpec) -> Hashable:
    """Equal for metrics that may share an axis: a metric's classes, and shares that run one way."""
    if spec.needs in ("labels", "scores") and spec.bounds in ((0, 1), (-1, 1)):
        return spec.bounds, spec.higher_is_better
    return spec.name if spec.definition.key == "custom" else spec.key


def reference_of(
    spec: MetricSpec, prevalence: float = math.nan, shares: Sequence[float] = ()
) -> Reference:
    """What a useless model scores or, where that depends on the model, what a perfect one does.

    `prevalence` is the share of the metric's class, and `shares` those of all classes, if known.
    """
    name, is_given = spec.key.partition("@")[0], spec.key.endswith("@prevalence")
    if spec.definition.key == "custom":
        return Reference()
    if name in _IDEAL:
        return Reference(_IDEAL[name], "ideal")
    if (chance := _CHANCE.get(name, spec.definition.chance)) is not None:
        return Reference(chance, "chance")
    if name.endswith("net_benefit"):
        return Reference(0.0, "treating none")
    if name in _BY_PREVALENCE and spec.is_of_one_class and (is_given or prevalence > 0):
        share = spec.parameters[0] if is_given else prevalence
        return Reference(_BY_PREVALENCE[name](share), "chance")
    if spec.key in _BY_CLASS_SHARES and 0 < max(shares, default=0) < 1 and spec.label is None:
        meaning, formula = _BY_CLASS_SHARES[spec.key]
        return Reference(formula(shares), meaning)
    best = spec.bounds[bool(spec.higher_is_better)]
    has_best = spec.higher_is_better is not None and math.isfinite(best)
    return Reference(best, "ideal") if has_best else Reference()
