"""Scores that run the wrong way."""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, ratio
from fasteval._intervals.rules import critical_value

CHANCE = 0.5
REVERSED = (
    "The AUC is below 0.5: these scores run the wrong way, so no threshold of them is of use as "
    "it stands. Check which class is positive, and whether `lower_is_positive` should be set."
)
# The command line puts its flags into warnings, but prints a table's notes as they are.
REVERSED_NOTE = f"{REVERSED} On the command line, that is --lower-is-positive."

_FAR_BELOW = 0.4


def is_below_chance(auc: Any, positives: Any, negatives: Any, level: float = 0.95) -> Any:
    """Judge an AUC that has no interval by the Mann-Whitney variance of useless scores."""
    spread = np.sqrt(ratio(positives + negatives + 1, 12 * positives * negatives))
    return auc + critical_value(level) * spread < CHANCE


def is_weighted_below_chance(auc: float, gains: Array, losses: Array) -> bool:
    """The same test at Kish's effective sizes, from each step's weights of the two classes.

    A step of tied rows counts as one row, so an AUC far below chance counts at any size.
    """
    if not _FAR_BELOW <= auc < CHANCE:
        return auc < _FAR_BELOW
    positives, negatives = (1 / float(((w / w.sum()) ** 2).sum()) for w in (gains, losses))
    return bool(is_below_chance(auc, positives, negatives))
