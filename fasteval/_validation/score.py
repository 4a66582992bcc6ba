"""One model's result on one metric."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._present.result import Result, Row


@dataclass(frozen=True, repr=False, eq=False)
class Score(Result):
    """One metric of one model, over the splits of a `Validation`.

    Attributes
    ----------
    model : object
        The model's name.
    metric : str
        The metric, spelled as it was asked for.
    scores : ndarray
        The value on each split, NaN where it is undefined.
    out_of_fold : float
        The value on all held-out rows together.
    summary : {"mean", "out_of_fold"}
        What `value` is. It is "out_of_fold" under leave-one-out.
    higher_is_better : bool or None
        The metric's direction, or None if it has none.
    point632, point632plus : float or None
        Under the bootstrap, the .632 and .632+ estimates of accuracy or error.
    optimism_corrected : float or None
        Under the bootstrap, Harrell's estimate for the model that is fitted on all the rows: its
        score on them, less the optimism. It is None for a model that memorizes its rows.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[i] for i in range(40)], [0] * 30 + [1] * 10
    >>> (score,) = fe.validate(DummyClassifier(), X, y, cv=2, metrics="accuracy", rng=0)
    >>> score.value, score.scores.tolist()
    (0.75, [0.75, 0.75])
    """

    model: Any
    metric: str
    scores: Array
    out_of_fold: float
    summary: str
    higher_is_better: bool | None
    point632: float | None = None
    point632plus: float | None = None
    optimism_corrected: float | None = None

    @property
    def value(self) -> float:
        """The mean over the splits, NaN if any is. Under leave-one-out, `out_of_fold`."""
        return float(self.scores.mean()) if self.summary == "mean" else self.out_of_fold

    @property
    def std(self) -> float:
        """The sample standard deviation of `scores`. It gives no interval, as splits overlap."""
        usable = len(self.scores) > 1 and np.isfinite(self.scores).all()
        return float(self.scores.std(ddof=1)) if usable else math.nan

    @property
    def n_undefined(self) -> int:
        """How many of `scores` are NaN."""
        return int(np.isnan(self.scores).sum())

    def to_dicts(self) -> list[Row]:
        names = ["model", "metric", "value", "summary", "std", "out_of_fold"]
        names += ["point632", "point632plus"]
        counts = {"n_splits": len(self.scores), "n_undefined": self.n_undefined}
        corrected = self.optimism_corrected
        more = {} if corrected is None else {"optimism_corrected": corrected}
        return [{name: getattr(self, name) for name in names} | counts | more]
