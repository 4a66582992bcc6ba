"""A threshold in the fewest digits that make the same classifier."""

import math
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import Any

import numpy as np

_DOUBLE_DIGITS = 17


def shortest_threshold(threshold: Any, below: Any, dtype: np.dtype[Any] | None = None) -> str:
    """A number that `threshold` reaches and the next lower score, `below`, does not.

    A typed number is compared in the precision of the scores. If their `dtype` is not known, the
    text must serve every type that could have held these two.
    """
    if not isinstance(threshold, float) or not math.isfinite(threshold):
        return str(threshold)
    with np.errstate(over="ignore"):
        kinds: list[Any] = [
            kind
            for kind in (np.float16, np.float32, np.float64)
            if float(kind(threshold)) == threshold and float(kind(below)) == below
        ]
        if dtype is not None:
            kinds = [dtype.type if dtype.kind == "f" else np.float64]
        for digits in range(1, _DOUBLE_DIGITS):
            for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR):
                number = float(Context(digits, rounding).plus(Decimal(threshold)))
                if all(below < float(kind(number)) <= threshold for kind in kinds):
                    return repr(number).removesuffix(".0")
    return repr(threshold)
