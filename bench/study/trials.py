"""What default calls give on test sets drawn from a population, set against its true values.

Many test sets go into one call as its segments, each of which gets the interval that a call on its
rows alone would.
"""

import re
import warnings
from collections import defaultdict
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy import special

import fasteval as fe
from fasteval._intervals import cautions

OWN, SECOND, DIFFERENCE = "a", "b", "b - a"

_ROWS_AT_ONCE, _MOST_EXACT = 60_000, 20_000
_SUBJECT = re.compile(r"(\S+) for '([ab])'(?: in segment (\d+))?")
_COLUMNS = ("y_true", "y_score", "y_pred", "sample_weight", "groups")


class Case(NamedTuple):
    """One statistic in one population. The arrays have an element for each test set.

    `gate` holds the two bounds that a gate would use.
    """

    truth: float
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    gate: np.ndarray
    is_quiet: np.ndarray

    @property
    def n_quiet(self):
        return int(self.is_quiet.sum())

    @property
    def n_hits(self):
        """Among the calls that gave no warning. A missing interval is a miss."""
        holds = (self.low - 1e-12 <= self.truth) & (self.truth <= self.high + 1e-12)
        return int(holds[self.is_quiet].sum())

    @property
    def interval_score(self):
        """Winkler's: the width, plus 40 times the distance by which the interval misses."""
        miss = np.maximum(self.low - self.truth, 0) + np.maximum(self.truth - self.high, 0)
        scores = (self.high - self.low + 40 * miss)[self.is_quiet]
        return scores[np.isfinite(scores)].mean()

    @property
    def spread(self):
        return self.value[np.isfinite(self.value)].std()

    @property
    def power(self):
        return np.mean(self.low > 0 if self.truth > 0 else self.high < 0)

    def passes(self, sign, slack=0.0):
        """Which quiet calls pass a margin of the true loss plus `slack` standard deviations."""
        worst = sign * self.gate[int(sign < 0)]
        return (worst >= sign * self.truth - slack * self.spread)[self.is_quiet]

    def good_passes(self, sign):
        """At the margin that a gate which knew the true spread would pass 80% of the time."""
        return self.passes(sign, special.ndtri([0.975, 0.8]).sum())


def _joined(parts):
    if isinstance(parts[0], dict):
        return {key: _joined([own[key] for own in parts]) for key in parts[0]}
    return np.concatenate(parts)


def _as_segments(drawn):
    given = {key: own for key, own in drawn[0].items() if own is not None}
    given |= {key: _joined([own[key] for own in drawn]) for key in _COLUMNS if key in given}
    by = np.arange(len(drawn)).repeat([len(own["y_true"]) for own in drawn])
    if "groups" in given:
        given["groups"] = given["groups"] * len(drawn) + by
    return given | {"by": by, "approximate": False}


def _calls(population, n_trials, rng):
    """Each call's arguments, and the segments that are its test sets."""
    drawn, n_rows = [], 0
    for trial in range(n_trials):
        drawn.append(population.draw(rng))
        n_rows += (size := len(drawn[-1]["y_true"]))
        if size > _MOST_EXACT and len(drawn) == 1:
            yield drawn.pop(), [None]
        elif n_rows > _ROWS_AT_ONCE or trial == n_trials - 1:
            yield _as_segments(drawn), range(len(drawn))
            drawn, n_rows = [], 0


def _rows(given, segments, metrics):
    compared = fe.compare(**given, metrics=metrics, n_jobs=1, progress=False)
    warned = set(_SUBJECT.findall(" ".join(compared.warnings)))
    for segment in segments:
        place = "" if segment is None else str(segment)
        for metric in metrics:
            d = compared["b", metric] if segment is None else compared["b", metric, segment]
            a, b = ((metric, model, place) not in warned for model in "ab")
            for who, e, is_quiet in (
                (OWN, d.baseline_estimate, a),
                (SECOND, d.model_estimate, b),
                (DIFFERENCE, d, a and b),
            ):
                gate = getattr(e, "_gate_bounds", None) or (e.low, e.high)
                yield (who, metric), (e.value, e.low, e.high, *gate, is_quiet)


def study(population, n_trials, metrics=None, seed=0, **options):
    """A `Case` for each model and their difference, by (who, metric). `options` go to fasteval."""
    a, b = (
        {m: value for m, value in population.truths(model).items() if not metrics or m in metrics}
        for model in "ab"
    )
    truths = {OWN: a, SECOND: b, DIFFERENCE: {m: b[m] - a[m] for m in a if m in b}}
    names, found = list(truths[DIFFERENCE]), defaultdict(list)
    calls = _calls(population, n_trials if names else 0, np.random.default_rng(seed))
    # With no limit, a warning names every statistic that it is about.
    with warnings.catch_warnings(), mock.patch.object(cautions, "_MOST_NAMED", 1 << 30):
        warnings.simplefilter("ignore")
        for number, (given, segments) in enumerate(calls):
            settings = {"rng": number, "n_resamples": 256} | options
            for key, row in _rows(given | settings, segments, names):
                found[key].append(row)
    columns = {key: np.array(rows).T for key, rows in found.items()}
    return {
        (who, metric): Case(truths[who][metric], *own[:3], own[3:5], own[5] > 0)
        for (who, metric), own in columns.items()
    }
