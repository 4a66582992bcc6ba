"""What default calls give on test sets drawn from a population, set against its true values."""

import re
import warnings
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple
from unittest import mock

import numpy as np

import fasteval as fe
from bench.study.populations import Binary
from bench.study.yardstick import expanded_bounds, units_behind
from fasteval._intervals import cautions as diagnostics

OWN, DIFFERENCE, REJECTION, PASS = "own", "difference", "rejection", "pass"
YARDSTICKS = {OWN: "own, by the textbook", DIFFERENCE: "difference, by the textbook"}
THRESHOLD, BAND = "Youden threshold", "simultaneous band"
# The metrics of the gate, each with the sign of a gain.
_GATED = {"roc_auc": 1, "average_precision": 1, "f1": 1, "accuracy": 1, "log_loss": -1, "brier": -1}


class Outcome(NamedTuple):
    """An interval that is missing, without a warning, is a miss."""

    is_hit: bool
    is_warned: bool = False
    width: float = 0.0


class Rate(NamedTuple):
    """The hits and the median width are those of the calls that gave no warning."""

    n_hits: int
    n_quiet: int
    n_calls: int
    width: float


def _holds(found, truth, is_warned):
    return _within(found.low, found.high, truth, is_warned)


def _within(low, high, truth, is_warned):
    return Outcome(bool(low - 1e-12 <= truth <= high + 1e-12), is_warned, high - low)


def trial(population, truths, rng, n_resamples):
    """Outcomes by (kind, metric). `truths` are by model, and then by metric."""
    given = population.draw(rng) | {"rng": rng, "n_resamples": n_resamples, "n_jobs": 1}
    compared = fe.compare(**given, metrics=list(truths["a"]), progress=False)
    said, found = " ".join(compared.warnings), {}
    is_binormal = isinstance(population, Binary) and population.pure
    if is_binormal:  # There the textbook interval is the yardstick for width.
        by_bca = fe.compare(**given, metrics=list(truths["a"]), method="bca", progress=False)
    for metric, value in truths["a"].items():
        difference, gap = compared["b", metric], truths["b"][metric] - value
        warned = bool(re.search(rf"(?<![\w@]){re.escape(metric)} for 'a'", said))
        found[OWN, metric] = _holds(difference.baseline_estimate, value, warned)
        warned |= f"{metric} for 'b'" in said
        found[DIFFERENCE, metric] = _holds(difference, gap, warned)
        if is_binormal and difference.baseline_estimate.method.startswith("bootstrap score"):
            n_units = units_behind(metric, given["y_true"], given.get("groups"))
            own, paired = expanded_bounds(by_bca["b", metric], n_units)
            found[YARDSTICKS[OWN], metric] = _within(*own, value, found[OWN, metric].is_warned)
            found[YARDSTICKS[DIFFERENCE], metric] = _within(*paired, gap, warned)
        if not gap:
            found[REJECTION, metric] = Outcome(difference.pvalue <= 0.05, warned)
        elif gap * _GATED.get(metric, 0) < 0:
            found[PASS, metric] = Outcome(False)
            with suppress(fe.InputError):  # A small sample's baseline may have less to lose.
                found[PASS, metric] = Outcome(bool(compared.gate({metric: abs(gap)})))
    has_curve = isinstance(population, Binary) and "roc_auc" in truths["a"]
    if has_curve and len(set(given["y_true"])) == 2:
        alone = given | {"y_score": given["y_score"]["a"], "metrics": "roc_auc"}
        evaluation = fe.evaluate(**alone, progress=False)
        point, (below, best) = evaluation.best_threshold("youden"), population.youden_thresholds
        is_hit = bool(point.low <= best and below < point.high)
        found[OWN, THRESHOLD] = Outcome(is_hit, bool(point.warnings))
        if is_binormal:
            band = evaluation.roc_band(simultaneous=True)
            curve = population.masses().height(band.fpr)
            is_hit = bool(((band.low - 1e-6 <= curve) & (curve <= band.high + 1e-6)).all())
            found[OWN, BAND] = Outcome(is_hit, bool(band.warnings))
    return found


def study(population, n_trials, seed=0, n_resamples=640, metrics=None):
    """Rates by (kind, metric)."""
    truths = {
        model: {m: v for m, v in population.truths(model).items() if not metrics or m in metrics}
        for model in "ab"
    }
    if not truths["a"]:
        return {}
    rng, outcomes = np.random.default_rng(seed), defaultdict(list)
    # With no limit, a warning names every metric that it is about.
    with warnings.catch_warnings(), mock.patch.object(diagnostics, "_MOST_NAMED", 1000):
        warnings.simplefilter("ignore", fe.StatisticalWarning)
        for _ in range(n_trials):
            for key, found in trial(population, truths, rng, n_resamples).items():
                outcomes[key].append(found)
    return {key: _rate(found) for key, found in outcomes.items()}


def _rate(outcomes):
    quiet = [own for own in outcomes if not own.is_warned]
    widths = [own.width for own in quiet if np.isfinite(own.width)]
    n_hits = sum(own.is_hit for own in quiet)
    return Rate(n_hits, len(quiet), len(outcomes), float(np.median(widths or [np.nan])))
