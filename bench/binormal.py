"""Test sets from the binormal model, whose metrics are known exactly."""

from dataclasses import dataclass

import numpy as np
from scipy import integrate, special, stats

ROWS_PER_GROUP = 3
WITHIN_GROUP = 0.5  # the correlation of two scores of one group
BETWEEN_MODELS = 0.7  # the correlation of two models' scores of one row

_Z = stats.norm


@dataclass(frozen=True)
class Population:
    """A marker is N(0, 1) in negatives and N(shift, 1) in positives. Scores are its posterior."""

    prevalence: float
    auc: float

    @property
    def shift(self):
        return np.sqrt(2) * special.ndtri(self.auc)

    @property
    def threshold(self):
        """The score halfway between the classes, where the marker is shift / 2."""
        return self.prevalence

    def score(self, marker):
        return special.expit(
            special.logit(self.prevalence) + self.shift * (marker - self.shift / 2)
        )

    def draw(self, rng, n_rows, grouped):
        """The truth, two equally good models' scores, and the groups. A group has one class."""
        groups = np.arange(n_rows) // (ROWS_PER_GROUP if grouped else 1)
        n_groups = groups[-1] + 1
        truth = (rng.random(n_groups) < self.prevalence)[groups]

        def noise():
            shared, own = rng.normal(size=n_groups)[groups], rng.normal(size=n_rows)
            return np.sqrt(WITHIN_GROUP) * shared + np.sqrt(1 - WITHIN_GROUP) * own

        first = noise()
        second = BETWEEN_MODELS * first + np.sqrt(1 - BETWEEN_MODELS**2) * noise()
        scores = [self.score(marker + self.shift * truth) for marker in (first, second)]
        return truth, *scores, groups if grouped else None

    def tpr(self, fpr):
        return special.ndtr(self.shift + special.ndtri(fpr))

    def truths(self):
        p, shift = self.prevalence, self.shift
        rate = special.ndtr(shift / 2)  # both the sensitivity and the specificity
        tp, fn, fp, tn = p * rate, p * (1 - rate), (1 - p) * (1 - rate), (1 - p) * rate

        def precision(marker):
            hits = p * special.ndtr(shift - marker)
            return hits / (hits + (1 - p) * special.ndtr(-marker))

        def mean(of_positive, of_negative):
            sides = ((of_positive, p, shift), (of_negative, 1 - p, 0))
            return sum(w * _Z.expect(f, loc=m, lb=m - 7, ub=m + 7) for f, w, m in sides)

        partial = integrate.quad(self.tpr, 0, 0.2)[0]
        return {
            "roc_auc": self.auc,
            "average_precision": mean(precision, lambda x: 0) / p,
            "roc_auc@max_fpr=0.2": (1 + (partial - 0.02) / 0.18) / 2,
            "ks": 2 * rate - 1,
            "sensitivity@specificity=0.8": self.tpr(0.2),
            "specificity@sensitivity=0.6": special.ndtr(shift - special.ndtri(0.6)),
            "precision@recall=0.6": precision(shift - special.ndtri(0.6)),
            "accuracy": rate,
            "sensitivity": rate,
            "precision": tp / (tp + fp),
            "balanced_accuracy": rate,
            "f1": 2 * tp / (2 * tp + fp + fn),
            "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * p * (1 - p) * (tn + fn)),
            "lr_positive": rate / (1 - rate),
            "brier": mean(lambda x: (1 - self.score(x)) ** 2, lambda x: self.score(x) ** 2),
            "log_loss": mean(lambda x: -np.log(self.score(x)), lambda x: -np.log1p(-self.score(x))),
        }
