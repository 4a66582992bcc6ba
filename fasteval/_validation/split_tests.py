"""Tests between two models' scores on the same splits."""

from dataclasses import replace
from typing import Literal, NoReturn, TypeAlias

from fasteval._inputs.errors import Caveats, InputError, plural
from fasteval._inputs.options import choice
from fasteval._significance.interval import Alternative
from fasteval._significance.t_test import TTestResult, t_test
from fasteval._significance.wilcoxon import WilcoxonResult, wilcoxon
from fasteval._validation.score import Score

SplitTest: TypeAlias = Literal["corrected", "paired", "pooled", "welch", "wilcoxon"]
_METHODS = ("corrected", "paired", "pooled", "welch", "wilcoxon")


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
