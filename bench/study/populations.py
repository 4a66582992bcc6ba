"""Populations from which test sets are drawn, each with two models whose metrics are known.

Every row has a latent normal value for each model, which is carried through its class's quantile
function to a marker. Groups and similar models share parts of the latent values. That makes rows
and models depend on one another, and leaves the true value of every metric as it was.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from scipy import special, stats

from bench.study.truths import AT_A_COUNT, BINARY, IN_GROUPS, MULTICLASS, OVER_CLASSES, Masses

MARKERS = np.sinh(np.linspace(-6, 6, 60_001))
TINY = 1e-300  # A mass of this size keeps the precision defined in an empty tail.


def mixture(*parts):
    """The distribution function of (share, distribution) pairs."""
    return lambda x: sum(share * law.cdf(x) for share, law in parts)


@dataclass(frozen=True)
class Law:
    """Each class's distribution function of a marker, and the marker that scores one half."""

    negative: Callable
    positive: Callable
    cut: float


def binormal(auc, spread=1.0):
    shift = np.hypot(1, spread) * special.ndtri(auc)
    return Law(stats.norm.cdf, stats.norm(shift, spread).cdf, shift / (1 + spread))


def exponential(auc):
    mean = auc / (1 - auc)
    return Law(stats.expon.cdf, stats.expon(0, mean).cdf, min(np.log(mean) + 0.5, 4))


def student(shift, df):
    return Law(stats.t(df).cdf, stats.t(df, shift).cdf, shift / 2)


def gumbel(shift):
    return Law(stats.gumbel_r.cdf, stats.gumbel_r(shift).cdf, 0.7 * shift)


def logistic(shift):
    return Law(stats.logistic.cdf, stats.logistic(shift).cdf, shift / 2)


def laplace(shift):
    return Law(stats.laplace.cdf, stats.laplace(shift).cdf, shift / 2)


def mislabelled(positives, negatives, shift):
    """These shares of each class look just like the other class."""
    low, high = stats.norm(), stats.norm(shift)
    return Law(
        mixture((1 - negatives, low), (negatives, high)),
        mixture((positives, low), (1 - positives, high)),
        shift / 2,
    )


def equal(n_groups, size):
    return lambda rng: np.full(n_groups, size)


def zipf(n_groups, largest, power=1.0):
    return lambda rng: np.ceil(largest / np.arange(1, n_groups + 1) ** power).astype(int)


def power_law(n_groups, power, largest=1000):
    sizes = np.arange(1, largest + 1)
    return lambda rng: rng.choice(sizes, n_groups, p=sizes**-power / (sizes**-power).sum())


def lognormal_sizes(n_groups, median, sigma):
    return lambda rng: np.ceil(median * rng.lognormal(0, sigma, n_groups)).astype(int)


def lognormal(sigma):
    return lambda rng, n: rng.lognormal(0, sigma, n)


def pareto(shape):
    return lambda rng, n: 1 + rng.pareto(shape, n)


def two_weights(share, weight):
    return lambda rng, n: np.where(rng.random(n) < share, weight, 1.0)


@dataclass(frozen=True)
class Binary:
    """Two classes, and models "a" and "b", which are equally good unless "b" is damaged.

    Attributes:
        rows: Their number, or a function that draws the sizes of groups.
        gain, offset: The score is the sigmoid of gain * (marker - cut) + offset.
        step: Markers are rounded to a multiple of this, as on an ordinal scale.
        within: The correlation of two rows of one group.
        pure: Whether each group holds one class.
        harder: How far the markers of a group's positives fall each time that its size doubles.
        between: The correlation of the two models, on the share `differing` of the rows.
        damaged: The share of rows, of both classes alike, to which "b" gives the score `damage`.
        options: Passed to fasteval.
    """

    kind: str
    law: Law
    rows: int | Callable
    prevalence: float = 0.3
    gain: float = 1.5
    offset: float = 0.0
    step: float = 0.0
    within: float = 0.3
    pure: bool = False
    harder: float = 0.0
    weights: Callable | None = None
    between: float = 0.7
    differing: float = 1.0
    damaged: float = 0.0
    damage: float = 0.001
    options: dict = field(default_factory=dict)

    @cached_property
    def _tables(self):
        """Each class's distribution function, and the score of each stretch between markers."""
        cdfs = [np.concatenate([[0], f(MARKERS[1:-1]), [1]]) for f in self._laws]
        markers = (MARKERS[1:] + MARKERS[:-1]) / 2
        return cdfs, self._score(markers)

    @property
    def _laws(self):
        return self.law.negative, self.law.positive

    @property
    def threshold(self):
        return float(special.expit(self.offset))

    def _score(self, marker):
        marker = marker - self.law.cut
        if self.step:
            marker = (np.floor(marker / self.step) + 0.5) * self.step
        # The arc keeps the scores of far markers distinct, which a bare sigmoid would round to 1.
        logit = self.gain * marker + self.offset
        beyond = np.maximum(abs(logit) - 15, 0)
        return special.expit(logit - np.sign(logit) * (beyond - np.arcsinh(beyond)))

    def masses(self, model="a"):
        cdfs, scores = self._tables
        if self.harder:
            rng = np.random.default_rng(0)
            sizes = np.concatenate([self.rows(rng) for _ in range(5000)])
            shares = np.bincount(np.log2(sizes).astype(int), sizes) / sizes.sum()
            falls = self.harder * np.arange(len(shares))[:, None]
            cdfs = cdfs[0], shares @ np.interp(MARKERS + falls, MARKERS, cdfs[1])
        damaged = self.damaged * (model == "b")
        scores, place = np.unique(np.append(scores, self.damage), return_inverse=True)
        negative, positive = (
            share * np.bincount(place, np.append((1 - damaged) * np.diff(cdf), damaged))
            for cdf, share in zip(cdfs, (1 - self.prevalence, self.prevalence), strict=True)
        )
        kept = np.flatnonzero(positive + negative > 0)[::-1]
        return Masses(scores[kept], positive[kept], negative[kept], self.threshold)

    def truths(self, model="a"):
        masses, formulas = self.masses(model), BINARY
        if callable(self.rows) and not (self.pure or self.harder):
            formulas = formulas | IN_GROUPS
        if not (callable(self.rows) or self.weights):
            formulas = formulas | {name: partial(f, n=self.rows) for name, f in AT_A_COUNT.items()}
        return {name: float(truth(masses)) for name, truth in formulas.items()}

    @cached_property
    def youden_thresholds(self):
        """The thresholds above the first of these, and up to the second, are the best."""
        masses = self.masses()
        best = (masses.tpr - masses.fpr).argmax()
        return masses.score[best + 1], masses.score[best]

    def draw(self, rng):
        """The arguments of `fasteval.compare`."""
        sizes = self.rows(rng) if callable(self.rows) else np.ones(self.rows, int)
        groups = np.repeat(np.arange(len(sizes)), sizes)
        n = len(groups)
        truth = (rng.random(len(sizes))[groups] if self.pure else rng.random(n)) < self.prevalence

        def latent():
            shared = rng.normal(size=(2, len(sizes)))[truth.astype(int), groups]
            return np.sqrt(self.within) * shared + np.sqrt(1 - self.within) * rng.normal(size=n)

        first = latent()
        second = self.between * first + np.sqrt(1 - self.between**2) * latent()
        second = np.where(rng.random(n) < self.differing, second, first)
        fall = self.harder * np.log2(sizes).astype(int)[groups] * truth
        a, b = (self._score(self._markers(values, truth) - fall) for values in (first, second))
        return {
            "y_true": truth,
            "y_score": {"a": a, "b": np.where(rng.random(n) < self.damaged, self.damage, b)},
            "threshold": self.threshold,
            "groups": groups if callable(self.rows) else None,
            "sample_weight": self.weights and self.weights(rng, n),
            **self.options,
        }

    def _markers(self, latent, truth):
        markers, shares = np.empty(len(truth)), special.ndtr(latent)
        for rows, cdf in zip((~truth, truth), self._tables[0], strict=True):
            markers[rows] = np.interp(shares[rows], cdf, MARKERS)
        return markers


@dataclass(frozen=True)
class Multiclass:
    """Class shares fall as rank ** -power, and recall from `best` to `worst`.

    A wrong prediction is a class drawn by its share, which may by luck be the right one.
    """

    kind: str
    n_classes: int
    rows: int
    best: float
    worst: float
    power: float = 1.0
    options: dict = field(default_factory=dict)

    @property
    def _shares(self):
        shares = np.arange(1, self.n_classes + 1) ** -self.power
        return shares / shares.sum()

    @property
    def _skills(self):
        return np.linspace(self.best, self.worst, self.n_classes)

    def truths(self, model="a"):
        shares, skills = self._shares, self._skills
        matrix = np.diag(shares * skills) + np.outer(shares * (1 - skills), shares)
        return {name: float(truth(matrix)) for name, truth in MULTICLASS.items()}

    def draw(self, rng):
        truth, *guesses = rng.choice(self.n_classes, (3, self.rows), p=self._shares)
        first, other, switch = rng.random((3, self.rows))
        lucks = first, np.where(switch < 0.5, first, other)
        models = {
            name: np.where(luck < self._skills[truth], truth, guess)
            for name, luck, guess in zip("ab", lucks, guesses, strict=True)
        }
        labels = list(range(self.n_classes))
        return {"y_true": truth, "y_pred": models, "labels": labels, **self.options}


@dataclass(frozen=True)
class ScoredClasses(Multiclass):
    """Each class has a score: noise, plus a shift from `best` to `worst` in the class's own rows.

    The second model's shifts are `second` times the first's.
    """

    second: float = 1.0
    noise: stats.rv_continuous = stats.norm

    def _shifts(self, model):
        return self._skills * (self.second if model == "b" else 1)

    def truths(self, model="a"):
        cuts, shares = MARKERS[::-1], self._shares
        rest = np.diff(self.noise.sf(cuts), prepend=0) + TINY
        classes = [
            Masses(cuts, p * np.diff(self.noise.sf(cuts - shift), prepend=0), (1 - p) * rest, 0)
            for p, shift in zip(shares, self._shifts(model), strict=True)
        ]
        return {name: float(truth(classes)) for name, truth in OVER_CLASSES.items()}

    def draw(self, rng):
        truth = rng.choice(self.n_classes, self.rows, p=self._shares)
        is_own = truth[:, None] == np.arange(self.n_classes)
        shared, *own = rng.normal(size=(3, *is_own.shape))
        models = {
            name: self.noise.ppf(special.ndtr(0.8 * shared + 0.6 * latent))
            + is_own * self._shifts(name)
            for name, latent in zip("ab", own, strict=True)
        }
        labels = list(range(self.n_classes))
        return {"y_true": truth, "y_score": models, "labels": labels, **self.options}
