"""What a page shows and says of scores that are probabilities."""

import math
from collections.abc import Sequence

import numpy as np

from fasteval._api.curve_estimate import (
    curve_estimate,
    without_band,
)
from fasteval._engine.ranked import RankedRows
from fasteval._engine.task import Settings
from fasteval._report.contents import (
    Alert,
)

RISK_KINDS: Sequence[str] = ("calibration", "roc", "distribution", "decision", "precision_recall")
SCORE_KINDS: Sequence[str] = ("roc", "precision_recall", "distribution")

# Miscalibration is marked if the odds are off by this factor, and the probability by this much.
_MARKED_ODDS, _MARKED_GAP = 1.5, 0.05


def miscalibration(whose: str, ranked: RankedRows, settings: Settings) -> list[Alert]:
    """Name the dot of the calibration plot that is most clearly off, if any is far off.

    The curve must agree with its dot, since a smoother can stray where the rows are few.
    """
    curve = without_band(ranked, settings, "calibration")
    x, seen = curve._binned_points or np.empty((2, 0))
    odds, due = seen * (1 - x), x * (1 - seen)
    least = min(_MARKED_GAP, curve.prevalence / 2, (1 - curve.prevalence) / 2)
    is_marked = (np.maximum(odds, due) > _MARKED_ODDS * np.minimum(odds, due)) & (
        abs(seen - x) >= least
    )
    if not is_marked.any():
        return []
    band = curve_estimate(ranked, settings, "calibration", simultaneous=True)
    low, high = (np.interp(x, band.x, bound) for bound in (band.low, band.high))
    beyond = np.where(is_marked, np.where(seen > x, low - x, x - high), np.nan)
    if not (beyond > 0).any():
        return []
    at = int(np.nanargmax(beyond))
    digits = max(-1 - math.floor(math.log10(abs(seen[at] - x[at]))), 0)
    text = (
        f"As probabilities, {whose} are markedly miscalibrated: where they average "
        f"{x[at]:.{digits}%}, {seen[at]:.{digits}%} of the rows are positive."
    )
    return [Alert("warning", text)]
