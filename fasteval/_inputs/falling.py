"""Markers that fall with disease. They are negated on the way in, and thresholds on the way out."""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError


def negated_scores(scores: Array) -> Array:
    """Negate scores of any type exactly. Subtracting from 0 avoids a negative zero."""
    if scores.dtype.kind == "f":
        return (0 - scores).view(scores.dtype)
    if len(scores) and max(int(scores.max()), -int(scores.min())) >= 2**63:
        raise InputError(
            "`lower_is_positive` needs whole scores to be under 2^63 in size. Rank them first."
        )
    return -scores.astype(np.int64)


def negated(threshold: Any) -> Any:
    """Negate one or more thresholds. A float keeps its type, which decides how it compares."""
    if threshold is None:
        return None
    return -int(threshold) if isinstance(threshold, np.integer | np.bool_) else 0 - threshold
