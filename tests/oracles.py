"""Every metric from its textbook definition, by brute force in exact fractions.

Nothing here is shared with fasteval. Inside, None stands for an undefined value.
"""

import math
import sys
from fractions import Fraction
from itertools import combinations, pairwise

PER_CLASS_METRICS = [
    "sensitivity", "specificity", "fpr", "fnr", "precision", "npv", "f1", "fbeta@beta=2",
    "jaccard", "youden", "lr_positive", "lr_negative", "prevalence", "selection_rate", "dor",
    "ppv@prevalence=0.1", "npv@prevalence=0.1", "cost@fn=5", "fdr", "false_omission_rate",
]  # fmt: skip
OVERALL_METRICS = ["accuracy", "error", "balanced_accuracy", "mcc", "kappa"]
ORDINAL_METRICS = ["kappa@weights=linear", "kappa@weights=quadratic"]
LABEL_METRICS = OVERALL_METRICS + PER_CLASS_METRICS
RANKING_METRICS = [
    "roc_auc", "roc_auc@max_fpr=0.1", "average_precision", "ks", "sensitivity@specificity=0.9",
    "sensitivity@fpr=0.25", "specificity@sensitivity=0.9", "precision@recall=0.8",
    "recall@precision=0.6",
]  # fmt: skip
BUDGET_METRICS = [
    f"{name}@{budget}"
    for name in ("precision", "recall", "lift")
    for budget in ("rows=5", "share=0.3")
]
WHOLE_TABLE_METRICS = ["accuracy@top=2", "roc_auc_ovo"]  # these need a column for each class
LOSS_METRICS = ["brier", "log_loss"]  # these need scores from 0 to 1
SCORE_METRICS = RANKING_METRICS + LOSS_METRICS
AVERAGES = ["macro", "micro", "weighted"]

_ALIASES = {"recall": "sensitivity", "tpr": "sensitivity", "tnr": "specificity", "ppv": "precision"}


def with_average(name, average):
    """with_average("fbeta@beta=2", "macro") is "fbeta_macro@beta=2"."""
    base, at, parameter = name.partition("@")
    return f"{base}_{average}{at}{parameter}"


def label_value(name, truth, predicted, weights=None, labels=None, positive=1):
    """`labels` default to those that occur, or to 0 and 1 if no others do."""
    base, average, key, number = _parse(name)
    rows = _rows(truth, predicted, weights)
    if labels is None:
        labels = {label for row in rows for label in row[:2]}
        labels = [0, 1] if labels <= {0, 1} else sorted(labels)
    if key == "weights":
        return _float(_weighted_kappa(rows, list(labels), {"linear": 1, "quadratic": 2}[number]))
    if base in OVERALL_METRICS:
        return _float(_overall(base, rows, labels))

    def of_class(label):
        return [(true == label, called == label, weight) for true, called, weight in rows]

    def value(binary):
        return _binary(base, key, number, binary)

    return _float(_averaged(value, of_class, labels, average, positive))


def score_value(name, truth, scores, weights=None):
    """`truth` is 0 or 1, and `scores` are for class 1."""
    base, _, key, number = _parse(name)
    rows = _rows(truth, scores, weights)
    if base in LOSS_METRICS:
        both = [(int(true), [1 - Fraction(p), Fraction(p)], weight) for true, p, weight in rows]
        return _float(_loss(base, both))
    return _float(_ranking(base, key, number, rows))


def class_scores_value(name, truth, scores, weights=None, positive=None):
    """`scores` has a column for each class, and `truth` and `positive` are column indexes."""
    base, average, key, number = _parse(name)
    rows = _rows(truth, scores, weights)
    if base in LOSS_METRICS:
        return _float(_loss(base, rows))
    if key == "top":
        chances = [_chance_in_the_top(true, given, number) for true, given, _ in rows]
        return _float(_mean(chances, [weight for _, _, weight in rows]))
    if base == "roc_auc_ovo":
        return _float(_hand_and_till(rows, len(scores[0])))

    def of_class(label):
        return [(true == label, given[label], weight) for true, given, weight in rows]

    def value(binary):
        return _ranking(base, key, number, binary)

    return _float(_averaged(value, of_class, range(len(scores[0])), average, positive))


def group_auc(truth, scores, groups, weights=None):
    """`truth` is 0 or 1."""
    by_group = {}
    for (true, score, weight), (_, group, _) in zip(
        _rows(truth, scores, weights), _rows(truth, groups, weights), strict=True
    ):
        by_group.setdefault(group, []).append((true, score, weight))
    areas = [_ranking("roc_auc", "", None, rows) for rows in by_group.values()]
    sizes = [sum(weight for _, _, weight in rows) for rows in by_group.values()]
    return _float(_mean(areas, [s * (a is not None) for a, s in zip(areas, sizes, strict=True)]))


def curve_points(truth, scores, weights=None):
    """(threshold, tp, fp) at infinity and then at every distinct score, descending."""
    return _points(_rows(truth, scores, weights))


def _parse(name):
    base, _, parameter = name.partition("@")
    stem, _, average = base.rpartition("_")
    base, average = (stem, average) if average in AVERAGES else (base, None)
    key, _, number = parameter.partition("=")
    number = Fraction(number) if number and key != "weights" else number
    return _ALIASES.get(base, base), average, key, number


def _rows(truth, output, weights):
    def plain(column):
        return column.tolist() if hasattr(column, "tolist") else list(column)

    weights = [1] * len(truth) if weights is None else plain(weights)
    rows = zip(plain(truth), plain(output), weights, strict=True)
    return [(true, given, w if isinstance(w, int) else Fraction(w)) for true, given, w in rows if w]


def _float(value):
    return math.nan if value is None else float(value)


def _over(top, bottom):
    return None if top is None or not bottom else Fraction(top) / bottom


def _mean(values, weights):
    pairs = [(value, weight) for value, weight in zip(values, weights, strict=True) if weight]
    if any(value is None for value, _ in pairs):
        return None
    return _over(sum(value * weight for value, weight in pairs), sum(weights))


def _averaged(value, of_class, labels, average, positive):
    if average is None:
        return value(of_class(positive))
    problems = [of_class(label) for label in labels]
    if average == "micro":
        return value([row for problem in problems for row in problem])
    support = [sum(weight for true, _, weight in problem if true) for problem in problems]
    return _mean(map(value, problems), support if average == "weighted" else [1] * len(problems))


def _binary(name, key, number, rows):
    tp, fn, fp, tn = (
        sum(weight for true, called, weight in rows if (true, called) == cell)
        for cell in [(True, True), (True, False), (False, True), (False, False)]
    )
    tpr, fnr = _over(tp, tp + fn), _over(fn, tp + fn)
    tnr, fpr = _over(tn, tn + fp), _over(fp, tn + fp)
    if key == "prevalence":
        if None in (tpr, tnr):
            return None
        tp, fn, fp, tn = number * tpr, number * fnr, (1 - number) * fpr, (1 - number) * tnr
    if name == "cost":
        return _over(number * fn + fp, tp + fn + fp + tn)
    square = number**2 if key == "beta" else 1
    f_score = _over((1 + square) * tp, square * (tp + fn) + tp + fp)
    return {
        "sensitivity": tpr,
        "specificity": tnr,
        "fpr": fpr,
        "fnr": fnr,
        "precision": _over(tp, tp + fp),
        "npv": _over(tn, tn + fn),
        "fdr": _over(fp, tp + fp),
        "false_omission_rate": _over(fn, tn + fn),
        "f1": f_score,
        "fbeta": f_score,
        "jaccard": _over(tp, tp + fp + fn),
        "youden": None if None in (tpr, tnr) else tpr + tnr - 1,
        "lr_positive": _over(tpr, fpr),
        "lr_negative": _over(fnr, tnr),
        "dor": _over(tp * tn, fp * fn),
        "prevalence": _over(tp + fn, tp + fn + fp + tn),
        "selection_rate": _over(tp + fp, tp + fn + fp + tn),
    }[name]


def _overall(name, rows, labels):
    total = sum(weight for _, _, weight in rows)
    if not total:
        return None

    def share(condition):
        return _over(sum(w for true, called, w in rows if condition(true, called)), total)

    agreement = share(lambda true, called: true == called)
    in_truth = [share(lambda true, _, k=k: true == k) for k in labels]
    predicted = [share(lambda _, called, k=k: called == k) for k in labels]
    chance = sum(a * b for a, b in zip(in_truth, predicted, strict=True))
    if name == "balanced_accuracy":
        right = [share(lambda true, called, k=k: true == called == k) for k in labels]
        return _mean(map(_over, right, in_truth), [1] * len(right))
    if name == "kappa":
        return _over(agreement - chance, 1 - chance)
    if name == "mcc":  # the correlation between the rows' one-hot vectors
        variances = (1 - sum(p * p for p in in_truth)) * (1 - sum(p * p for p in predicted))
        square = _over((agreement - chance) ** 2, variances)
        return None if square is None else math.copysign(math.sqrt(square), agreement - chance)
    return {"accuracy": agreement, "error": 1 - agreement}[name]


def _weighted_kappa(rows, labels, power):
    def cost(true, called):
        return abs(labels.index(true) - labels.index(called)) ** power

    seen = sum(weight * cost(true, called) for true, called, weight in rows)
    by_chance = sum(u * v * cost(true, called) for true, _, u in rows for _, called, v in rows)
    share = _over(seen * sum(weight for _, _, weight in rows), by_chance)
    return None if share is None else 1 - share


def _chance_in_the_top(true, given, k):
    places = [i for i, score in enumerate(sorted(given, reverse=True)) if score == given[true]]
    return Fraction(sum(place < k for place in places), len(places))


def _hand_and_till(rows, n_classes):
    def area(own, other):
        pair = [(true == own, given[own], w) for true, given, w in rows if true in (own, other)]
        return _ranking("roc_auc", "", None, pair)

    pairs = [_mean([area(i, j), area(j, i)], [1, 1]) for i, j in combinations(range(n_classes), 2)]
    return _mean(pairs, [1] * len(pairs))


def _among_the_highest(name, key, number, rows):
    total, positives = sum(w for _, _, w in rows), sum(w for true, _, w in rows if true)
    taken, found = min(number, total) if key == "rows" else number * total, 0
    for true, score, weight in rows:
        above = sum(w for _, other, w in rows if other > score)
        tied = sum(w for _, other, w in rows if other == score)
        found += true * weight * min(max(Fraction(taken - above) / tied, 0), 1)
    precision = _over(found, taken)
    lift = _over(precision, _over(positives, total))
    return {"precision": precision, "sensitivity": _over(found, positives), "lift": lift}[name]


def _points(rows):
    return [
        (
            threshold,
            sum(weight for true, score, weight in rows if true and score >= threshold),
            sum(weight for true, score, weight in rows if not true and score >= threshold),
        )
        for threshold in [math.inf, *sorted({score for _, score, _ in rows}, reverse=True)]
    ]


def _ranking(name, key, number, rows):
    if key in ("rows", "share"):
        return _among_the_highest(name, key, number, rows)
    positives = [(score, weight) for true, score, weight in rows if true]
    negatives = [(score, weight) for true, score, weight in rows if not true]
    if not positives or not negatives:
        return None
    p, n = (sum(weight for _, weight in side) for side in (positives, negatives))
    if name == "roc_auc" and not key:
        halves = sum(u * v * ((a > b) + (a >= b)) for a, u in positives for b, v in negatives)
        return _over(halves, 2 * p * n)
    points = {t: (_over(fp, n), _over(tp, p), _over(tp, tp + fp)) for t, tp, fp in _points(rows)}
    rates = list(points.values())
    if name == "roc_auc":
        return _mcclish(rates, number)
    if name == "average_precision":
        return sum(weight * points[score][2] for score, weight in positives) / p
    if name == "ks":
        return max(abs(tpr - fpr) for fpr, tpr, _ in rates)
    if key == "precision":
        return max((tpr for _, tpr, precision in rates[1:] if precision >= number), default=0)
    if name == "sensitivity":
        most = {"fpr": number, "specificity": 1 - number}[key]
        return max(tpr for fpr, tpr, _ in rates if fpr <= most)
    if name == "specificity":
        return max(1 - fpr for fpr, tpr, _ in rates if tpr >= number)
    assert name == "precision", name
    return max(precision for _, tpr, precision in rates[1:] if tpr >= number)


def _mcclish(rates, limit):
    area = 0
    for (left, low, _), (right, high, _) in pairwise(rates):
        if left < min(right, limit):
            width = min(right, limit) - left
            area += width * (low + (high - low) * width / (right - left) / 2)
    chance = limit**2 / 2
    return (1 + (area - chance) / (limit - chance)) / 2


def _loss(name, rows):
    def loss(true, given):
        if name == "log_loss":
            epsilon = sys.float_info.epsilon
            return Fraction(-math.log(min(max(given[true], epsilon), 1 - epsilon)))
        total = sum((Fraction(p) - (k == true)) ** 2 for k, p in enumerate(given))
        return total / 2 if len(given) == 2 else total

    return _mean([loss(true, given) for true, given, _ in rows], [w for _, _, w in rows])
