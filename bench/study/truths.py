"""The metrics that the study covers, each with its true value in a population.

To add a metric, add a line to `CORE`, `DECISIONS` or `MULTICLASS`. Nothing here calls fasteval.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

EPSILON = np.finfo(float).eps


@dataclass(frozen=True)
class Masses:
    """A whole population: the shares of all rows that are positive and negative at each score.

    The scores are distinct probabilities in descending order.
    """

    score: np.ndarray
    positive: np.ndarray
    negative: np.ndarray
    threshold: float

    @property
    def prevalence(self):
        return self.positive.sum()

    @property
    def tpr(self):
        return self.positive.cumsum() / self.positive.sum()

    @property
    def fpr(self):
        return self.negative.cumsum() / self.negative.sum()

    @property
    def precision(self):
        return self.positive.cumsum() / (self.positive + self.negative).cumsum()

    @property
    def cells(self):
        """The shares of true positives, false positives, false negatives and true negatives."""
        above = self.score >= self.threshold
        return [m[side].sum() for side in (above, ~above) for m in (self.positive, self.negative)]

    def mean(self, of_positive, of_negative):
        return self.positive @ of_positive + self.negative @ of_negative

    def height(self, fpr):
        """Of the ROC curve."""
        return np.interp(fpr, np.append(0, self.fpr), np.append(0, self.tpr))

    def area(self, max_fpr=1.0):
        """Under the ROC curve, on McClish's scale."""
        x = np.concatenate([[0], self.fpr[self.fpr < max_fpr], [max_fpr]])
        y = np.concatenate([[0], self.tpr[self.fpr < max_fpr], [self.height(max_fpr)]])
        area, chance = np.diff(x) @ (y[1:] + y[:-1]) / 2, max_fpr**2 / 2
        return (1 + (area - chance) / (max_fpr - chance)) / 2

    def found_within(self, share):
        """The share of all rows that are positive and among that share of the highest."""
        rows = np.append(0, (self.positive + self.negative).cumsum())
        return np.interp(share, rows, np.append(0, self.positive.cumsum()))

    def fit(self, *, has_slope):
        """The last coefficient of a logistic fit on the logit, or with it as the offset."""
        logit, mass = (
            special.logit(self.score.clip(EPSILON, 1 - EPSILON)),
            self.positive + self.negative,
        )
        terms = np.vander(logit, 1 + has_slope, increasing=True)
        found = np.zeros(1 + has_slope)
        for _ in range(200):
            risk = special.expit(terms @ found + logit * (not has_slope))
            information = terms.T * (mass * risk * (1 - risk)) @ terms
            step = np.linalg.solve(information, (self.positive - mass * risk) @ terms)
            found += step.clip(-1, 1)
            if abs(step).max() < 1e-10:
                break
        return found[-1]


def of_cells(formula):
    return lambda p: formula(*p.cells)


def surprise(probability):
    return -np.log(np.clip(probability, EPSILON, 1 - EPSILON))


def mcc(tp, fp, fn, tn):
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


def kappa(tp, fp, fn, tn):
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def brier(p):
    return p.mean((1 - p.score) ** 2, p.score**2)


def log_loss(p):
    return p.mean(surprise(p.score), surprise(1 - p.score))


def entropy(p):
    return special.entr([p.prevalence, 1 - p.prevalence]).sum()


def ece(p):
    gaps = p.positive - p.score * (p.positive + p.negative)
    return abs(np.bincount(np.ceil(10 * p.score).clip(1).astype(int), gaps)).sum()


def net_benefit(p, threshold=0.3):
    return (p.positive - p.negative * threshold / (1 - threshold))[p.score >= threshold].sum()


CORE = {
    "roc_auc": Masses.area,
    "average_precision": lambda p: p.positive @ p.precision / p.prevalence,
    "roc_auc@max_fpr=0.2": lambda p: p.area(0.2),
    "ks": lambda p: (p.tpr - p.fpr).max(),
    "sensitivity@specificity=0.8": lambda p: p.tpr[p.fpr <= 0.2].max(initial=0),
    "specificity@sensitivity=0.6": lambda p: 1 - p.fpr[p.tpr >= 0.6].min(),
    "precision@recall=0.6": lambda p: p.precision[p.tpr >= 0.6].max(),
    "accuracy": of_cells(lambda tp, fp, fn, tn: tp + tn),
    "sensitivity": of_cells(lambda tp, fp, fn, tn: tp / (tp + fn)),
    "specificity": of_cells(lambda tp, fp, fn, tn: tn / (tn + fp)),
    "precision": of_cells(lambda tp, fp, fn, tn: tp / (tp + fp)),
    "balanced_accuracy": of_cells(lambda tp, fp, fn, tn: (tp / (tp + fn) + tn / (tn + fp)) / 2),
    "f1": of_cells(lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn)),
    "mcc": of_cells(mcc),
    "kappa": of_cells(kappa),
    "lr_positive": of_cells(lambda tp, fp, fn, tn: tp / (tp + fn) * (tn + fp) / fp),
    "lr_negative": of_cells(lambda tp, fp, fn, tn: fn / (tp + fn) * (tn + fp) / tn),
    "brier": brier,
    "log_loss": log_loss,
}
DECISIONS = {
    "selection_rate": of_cells(lambda tp, fp, fn, tn: tp + fp),
    "cost@fn=5": of_cells(lambda tp, fp, fn, tn: 5 * fn + fp),
    "dor": of_cells(lambda tp, fp, fn, tn: tp * tn / (fp * fn)),
    "ppv@prevalence=0.2": of_cells(
        lambda tp, fp, fn, tn: 1 / (1 + 4 * fp / (fp + tn) * (tp + fn) / tp)
    ),
    "npv@prevalence=0.2": of_cells(
        lambda tp, fp, fn, tn: 1 / (1 + fn / (tp + fn) * (tn + fp) / tn / 4)
    ),
    "recall@precision=0.5": lambda p: p.tpr[p.precision >= 0.5].max(initial=0),
    "lift@share=0.2": lambda p: p.found_within(0.2) / 0.2 / p.prevalence,
    "precision@share=0.2": lambda p: p.found_within(0.2) / 0.2,
    "recall@share=0.2": lambda p: p.found_within(0.2) / p.prevalence,
    "oe_ratio": lambda p: p.prevalence / p.mean(p.score, p.score),
    "calibration_intercept": lambda p: p.fit(has_slope=False),
    "calibration_slope": lambda p: p.fit(has_slope=True),
    "ece": ece,
    "scaled_brier": lambda p: 1 - brier(p) / (p.prevalence * (1 - p.prevalence)),
    "normalized_entropy": lambda p: log_loss(p) / entropy(p),
    "nagelkerke_r2": lambda p: np.expm1(2 * (log_loss(p) - entropy(p))) / np.expm1(-2 * entropy(p)),
    "discrimination_slope": lambda p: p.mean(p.score / p.prevalence, -p.score / (1 - p.prevalence)),
    "net_benefit@threshold=0.3": net_benefit,
    "standardized_net_benefit@threshold=0.3": lambda p: net_benefit(p) / p.prevalence,
    "fdr": of_cells(lambda tp, fp, fn, tn: fp / (tp + fp)),
    "false_omission_rate": of_cells(lambda tp, fp, fn, tn: fn / (tn + fn)),
}
BINARY = CORE | DECISIONS
# For a fixed number n of unweighted rows.
AT_A_COUNT = {
    "precision@rows=30": lambda p, n: p.found_within(30 / n) * n / 30,
    "recall@rows=30": lambda p, n: p.found_within(30 / n) / p.prevalence,
}
# For groups that are all alike. Within one, the two classes' markers are independent.
IN_GROUPS = {"group_auc": Masses.area}

# Each takes the population's confusion matrix, with the true classes in rows.
MULTICLASS = {
    "accuracy": np.trace,
    "balanced_accuracy": lambda m: (m.diagonal() / m.sum(1)).mean(),
    "precision_macro": lambda m: (m.diagonal() / m.sum(0)).mean(),
    "f1_macro": lambda m: (2 * m.diagonal() / (m.sum(0) + m.sum(1))).mean(),
    "f1_weighted": lambda m: (2 * m.diagonal() / (m.sum(0) + m.sum(1))) @ m.sum(1),
    "kappa": lambda m: 1 - (1 - np.trace(m)) / (1 - m.sum(0) @ m.sum(1)),
}


def averaged(truth, average):
    def of_classes(classes):
        weights = [p.prevalence for p in classes] if average == "weighted" else None
        return np.average([truth(p) for p in classes], weights=weights)

    return of_classes


# Each takes a list of `Masses`, of each class against the rest.
MEAN_CURVES = {
    f"{metric}_{average}": averaged(CORE[metric], average)
    for metric in ("roc_auc", "average_precision", "ks")
    for average in ("macro", "weighted")
}
MEAN_POINTS = {
    metric.replace("@", "_macro@"): averaged(BINARY[metric], "macro")
    for metric in (
        "sensitivity@specificity=0.8",
        "precision@recall=0.6",
        "recall@precision=0.5",
        "precision@share=0.2",
    )
}
OVER_CLASSES = MEAN_CURVES | MEAN_POINTS

METRICS = list(BINARY | AT_A_COUNT | IN_GROUPS | MULTICLASS | OVER_CLASSES)
FITS = ["calibration_intercept", "calibration_slope"]
# The metrics on which gates are tried, each with the sign of a gain.
GATED = dict.fromkeys(["roc_auc", "average_precision", "f1", "mcc", "accuracy"], 1)
GATED |= {"roc_auc_macro": 1, "f1_macro": 1, "log_loss": -1, "brier": -1}
