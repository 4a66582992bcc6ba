"""Slow, plain answers in whole numbers and fractions."""

from collections import Counter
from fractions import Fraction
from itertools import product

import pytest

ALTERNATIVES = ("two-sided", "greater", "less")
ZERO_METHODS = ("wilcox", "pratt", "zsplit")


def close(expected, rel=1e-9):
    """Relative only, so that a far tail cannot pass by being small."""
    return pytest.approx(float(expected), rel=rel, abs=0)


def mid_ranks(values):
    return [
        sum(other < value for other in values) + Fraction(values.count(value) + 1, 2)
        for value in values
    ]


def by_enumeration(differences, zero_method="wilcox"):
    """T+, T- and the p-value for each alternative, from every pattern of signs."""
    kept = [d for d in differences if d or zero_method != "wilcox"]
    ranked = list(zip(kept, mid_ranks([abs(d) for d in kept]), strict=True))
    shared = sum(rank for d, rank in ranked if not d) / 2 if zero_method == "zsplit" else 0
    plus, minus = (sum(rank for d, rank in ranked if d * sign > 0) for sign in (1, -1))
    sums = [sum(signs) for signs in product(*((0, int(2 * rank)) for d, rank in ranked if d))]
    greater = Fraction(sum(total >= 2 * plus for total in sums), len(sums))
    less = Fraction(sum(total <= 2 * plus for total in sums), len(sums))
    pvalues = {"greater": greater, "less": less, "two-sided": min(1, 2 * min(greater, less))}
    return plus + shared, minus + shared, pvalues


def subset_counts(weights, limit):
    """How many subsets have each sum up to `limit`."""
    counts = Counter({0: 1})
    for weight in weights:
        counts.update({s + weight: ways for s, ways in counts.items() if s + weight <= limit})
    return counts


def walsh_averages(values):
    return sorted((a + b) / 2 for i, a in enumerate(values) for b in values[i:])
