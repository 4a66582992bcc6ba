"""One model's result on one metric."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import Caveats, InputError, listing, plural
from fasteval._inputs.options import choice
from fasteval._show.result import Result, Row
from fasteval._show.table import Figure, Table, format_number, with_bounds
from fasteval._significance.hodges_lehmann import Alternative
from fasteval._significance.t_test import TTestResult, t_test
from fasteval._significance.wilcoxon import WilcoxonResult, wilcoxon

SplitTest: TypeAlias = Literal["corrected", "paired", "pooled", "welch", "wilcoxon"]
_METHODS = ("corrected", "paired", "pooled", "welch", "wilcoxon")

CORRECTED, DOUBLED = "corrected t", "doubled variance"


@dataclass(frozen=True, repr=False, eq=False)
class Score(Result):
    """One metric of one model, over the splits of a `Validation`.

    `float(score)` is its value, and a format such as `f"{score:.2f}"` adds the interval.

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
    low, high : float
        The confidence interval of `value`, or NaN if there is none. It is for the method's mean
        over training sets of this size or, after a single hold-out, for the one fitted model.
    method : str
        "corrected t" over splits, "doubled variance" under leave-one-out, that of an `Estimate`
        for a single hold-out, or "none".
    confidence_level : float
        How often the interval should hold the true value.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[i] for i in range(40)], [0] * 30 + [1] * 10
    >>> (score,) = fe.validate(DummyClassifier(), X, y, cv=2, metrics="accuracy", rng=0)
    >>> score.value, score.scores.tolist()
    (0.75, [0.75, 0.75])
    >>> f"{score:.2f}"
    '0.75 (0.53 to 0.89)'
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
    low: float = math.nan
    high: float = math.nan
    method: str = "none"
    confidence_level: float = 0.95
    _doubt: str = ""  # why the interval is unreliable, or withheld

    def __float__(self) -> float:
        return self.value

    def __format__(self, form: str) -> str:
        return with_bounds(self, form)

    @property
    def value(self) -> float:
        """The mean over the splits, NaN if any is. Under leave-one-out, `out_of_fold`."""
        return float(self.scores.mean()) if self.summary == "mean" else self.out_of_fold

    @property
    def std(self) -> float:
        """The sample standard deviation of `scores`. Splits overlap, so it is no standard error."""
        usable = len(self.scores) > 1 and np.isfinite(self.scores).all()
        return float(self.scores.std(ddof=1)) if usable else math.nan

    @property
    def n_undefined(self) -> int:
        """How many of `scores` are NaN."""
        return int(np.isnan(self.scores).sum())

    def to_dicts(self) -> list[Row]:
        names = ["model", "metric", "value", "summary", "std", "out_of_fold"]
        names += ["point632", "point632plus", "low", "high", "method"]
        counts = {"n_splits": len(self.scores), "n_undefined": self.n_undefined}
        corrected = self.optimism_corrected
        more = {} if corrected is None else {"optimism_corrected": corrected}
        return [{name: getattr(self, name) for name in names} | counts | more]

    def _tables(self) -> Sequence[Table]:
        return [Table.from_dicts([self._shown()], notes=doubts([self]))]

    def _shown(self) -> Row:
        """The row as it is printed."""
        has_splits = self.summary == "mean" and len(self.scores) > 1
        alone = "Held out" if self.summary == "mean" else "Out-of-fold"
        others = {"SD of splits": self.std, "Out-of-fold": self.out_of_fold} if has_splits else {}
        corrected = {".632": self.point632, ".632+": self.point632plus}
        corrected["Corrected"] = self.optimism_corrected
        return {
            "Model": str(self.model),
            "Metric": self.metric,
            "Mean of splits" if has_splits else alone: figure(self.value),
            **interval_cell(self.low, self.high, self.confidence_level),
            **{header: figure(value) for header, value in (others | corrected).items()},
        }


def figure(value: float | None) -> Figure | None:
    return None if value is None else Figure(format_number(value, 4))


def interval_cell(low: float, high: float, level: float) -> Row:
    text = f"{format_number(low, 4)} to {format_number(high, 4)}"
    return {f"{100 * level:.10g}% interval": Figure(text) if low <= high else None}


def doubts(scores: Iterable[Score]) -> list[str]:
    """A sentence for each reason why some intervals are missing or unreliable."""
    metrics: dict[tuple[bool, str], dict[str, None]] = {}
    for score in scores:
        if score._doubt and not math.isnan(score.value):  # NaN has had its warning.
            metrics.setdefault((score.low <= score.high, score._doubt), {})[score.metric] = None
    return [
        f"{'Unreliable' if has_one else 'No'} interval for {listing(names)}: {reason}."
        for (has_one, reason), names in metrics.items()
    ]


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
    subject = f"{first.model} - {second.model} in {first.metric}"
    if method == "corrected":
        test = t_test(x, y, method=method, test_train_ratio=ratio, alternative=alternative)
        return replace(test, _subject=subject)
    caveats = Caveats()
    repeats = " They also test the same rows, so its p-value is far too small." * repeated
    caveats.add(
        f"The {method} test treats the splits as independent, but they share training rows, so it "
        f'rejects too often.{repeats} Use `method="corrected"`.'
    )
    if method == "wilcoxon":
        ranked = UncorrectedWilcoxon(**vars(wilcoxon(x, y, alternative=alternative)))
        return replace(ranked, warnings=caveats.issue(), _subject=subject)
    result = UncorrectedT(**vars(t_test(x, y, method=method, alternative=alternative)))
    return replace(result, warnings=result.warnings + caveats.issue(), _subject=subject)
