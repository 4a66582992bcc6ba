"""How much an interval allows for a row that the sample may have missed."""

from typing import TypeVar

import numpy as np

from fasteval._inputs.arrays import Array

# An unseen row counts half once its effect is this many standard errors.
ONSET, ONSET_OF_A_DIFFERENCE, ONSET_OF_A_GATE = 2.0, 3.5, 1.5

Numbers = TypeVar("Numbers", float, Array)


def slope_for(effect: Numbers, error: Numbers, onset: float) -> Numbers:
    """The row's whole effect where that dwarfs the standard error, and none where it is small."""
    with np.errstate(over="ignore"):
        return effect / (1 + (onset * error / np.maximum(effect, 1e-300)) ** 4)
