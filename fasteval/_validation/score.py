"""One model's result on one metric."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import Caveats, InputError, plural
from fasteval._inputs.options import choice
from fasteval._show.result import Result, Row
from fasteval._significance.hodges_lehmann import Alternative
from fasteval._significance.t_test import TTestResult, t_test
from fasteval._significance.wilcoxon import WilcoxonResult, wilcoxon

SplitTest: TypeAlias = Literal["corrected", "paired", "pooled", "welch", "wilcoxon"]
_METHODS = ("corrected", "paired", "pooled", "welch", "wilcoxon")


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


class _NoInterval:
    def confidence_interval(self, confidence_level: float = 0.95) -> NoReturn:
        """Refused, since it would treat splits that share training rows as independent.

        Parameters
        ----------
        confidence_level : float, default 0.95
            Not used.

        Raises
        ------
        InputError
            Always.
        """
        raise InputError(
            "This test treats the splits as independent, but they share rows, so its interval "
            'would be too narrow. Use `method="corrected"`.'
        )


class UncorrectedT(_NoInterval, TTestResult):
    """The outcome of a t test that ignores the overlap of the splits, and so has no interval.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = [[i % 7] for i in range(40)], [i % 7 > 2 for i in range(40)]
    >>> models = {"sharp": GaussianNB(), "blurred": GaussianNB(var_smoothing=100)}
    >>> v = fe.validate(models, X, y, cv=4, metrics="brier", rng=0)
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=fe.StatisticalWarning):
    ...     v.test("sharp", "blurred", method="paired").mean_difference < 0
    True
    """


class UncorrectedWilcoxon(_NoInterval, WilcoxonResult):
    """The outcome of a signed-rank test that ignores the overlap of the splits. It has no interval.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = [[i % 7] for i in range(40)], [i % 7 > 2 for i in range(40)]
    >>> models = {"sharp": GaussianNB(), "blurred": GaussianNB(var_smoothing=100)}
    >>> v = fe.validate(models, X, y, cv=4, metrics="brier", rng=0)
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=fe.StatisticalWarning):
    ...     v.test("sharp", "blurred", method="wilcoxon").pvalue
    0.125
    """


def compare_scores(
    first: Score,
    second: Score,
    method: SplitTest,
    alternative: Alternative,
    ratio: float,
    *,
    repeated: bool,
) -> TTestResult | WilcoxonResult:
    """Test `first` against `second`. `repeated` says that some row is in several test sets."""
    method = choice(method, "method", _METHODS)
    if len(first.scores) < 2:
        raise InputError(
            "A test between splits needs at least 2, and there is 1. Give `n_repeats`, or pass "
            "the held-out predictions to fasteval.compare."
        )
    for score in (first, second):
        if score.n_undefined:
            raise InputError(
                f"{score.metric} of {score.model!r} is NaN on {score.n_undefined:,} of "
                f"{plural(len(score.scores), 'split')}, so it cannot be tested. Choose another "
                "`metric`, or validate with larger test sets."
            )
    x, y = first.scores, second.scores
    if method == "corrected":
        return t_test(x, y, method=method, test_train_ratio=ratio, alternative=alternative)
    caveats = Caveats()
    repeats = " They also test the same rows, so its p-value is far too small." * repeated
    caveats.add(
        f"The {method} test treats the splits as independent, but they share training rows, so it "
        f'rejects too often.{repeats} Use `method="corrected"`.'
    )
    if method == "wilcoxon":
        ranked = UncorrectedWilcoxon(**vars(wilcoxon(x, y, alternative=alternative)))
        return replace(ranked, warnings=caveats.issue())
    result = UncorrectedT(**vars(t_test(x, y, method=method, alternative=alternative)))
    return replace(result, warnings=result.warnings + caveats.issue())
