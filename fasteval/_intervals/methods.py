"""The methods behind a result in words, with their sources, for a paper."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from fasteval._inputs.errors import plural

_INTERVALS = {
    "bootstrap score": "the bootstrap score interval",
    "wilson": "the score interval of Wilson (1927)",
    "clopper-pearson": "the exact interval of Clopper and Pearson (1934)",
    "tango": "the score interval of Tango (1998) for paired proportions",
    "koopman": "the score interval of Koopman (1984) for a ratio of proportions",
    "cornfield": "the score interval of Cornfield (1956) for an odds ratio",
    "delong": "the normal interval with the variance of DeLong, DeLong and Clarke-Pearson (1988)",
    "bca": "the bias-corrected and accelerated bootstrap interval (Efron, 1987)",
    "percentile": "the bootstrap percentile interval (Efron, 1981)",
    "runs and rows": "the sum of the variance between runs and the bootstrap's variance over rows, "
    "with the degrees of freedom of Welch (1947)",
    "mean of segments": "the mean of the segments' own bounds, at a critical value reduced by the "
    "ratio of the mean's standard error to theirs",
    "mover": "the method of variance estimates recovery (Zou and Donner, 2008), applied to the two "
    "estimates' own intervals",
}
_TESTS = {
    "mcnemar": "the exact form of the test of McNemar (1947)",
    "tango": "the score test of Tango (1998)",
    "delong": "the test of DeLong, DeLong and Clarke-Pearson (1988)",
}
_INVERSION = "inverting the interval"
_DEFAULT = (
    "The bootstrap score interval is fasteval's own, and is set out in its manual. It extends the "
    "score interval of Wilson (1927) with the bootstrap's standard error (Efron, 1979), and allows "
    "for bias, skewness, few units and a row that the sample may lack."
)
_MOST_NAMED = 8

MAX_T = "the bootstrap max-t method (Westfall and Young, 1993)"
HOLM = "the method of Holm (1979)"


class Reported(Protocol):
    """What the sentences read of an `Estimate`, which itself uses them."""

    @property
    def metric(self) -> str: ...
    @property
    def method(self) -> str: ...
    @property
    def confidence_level(self) -> float: ...
    @property
    def error_bound(self) -> float: ...
    @property
    def _scheme(self) -> tuple[str, ...]: ...
    @property
    def _why_wide(self) -> str: ...


class Tested(Reported, Protocol):
    @property
    def test(self) -> str: ...


def in_words(names: Iterable[str], most: int = _MOST_NAMED) -> str:
    *rest, last = own = list(dict.fromkeys(names))
    if len(own) > most:
        rest, last = own[: most - 1], plural(len(own) - most + 1, "other metric")
    return f"{', '.join(rest)} and {last}" if rest else last


def _by_source(pairs: Iterable[tuple[str, Reported]]) -> dict[str, str]:
    metrics: dict[str, list[str]] = {}
    for source, estimate in pairs:
        metrics.setdefault(source, []).append(estimate.metric)
    return {source: in_words(own) for source, own in metrics.items()}


def of_intervals(estimates: Sequence[Reported], subject: str = "") -> list[str]:
    """A sentence for each method. `subject`, such as "differences in ", precedes the metrics."""
    named = ((own.method.partition(" (")[0], own) for own in estimates if own.method != "none")
    sources = _by_source((_INTERVALS.get(name, name), own) for name, own in named)
    if not sources:
        return []
    level = f"{100 * estimates[0].confidence_level:.10g}%"
    return [
        f"Two-sided {level} confidence intervals for {subject}{metrics} came from {source}."
        for source, metrics in sources.items()
    ] + [_DEFAULT] * (_INTERVALS["bootstrap score"] in sources)


def of_tests(differences: Sequence[Tested], family: str, adjustment: str) -> list[str]:
    """`family` is what the p-values were adjusted for, or "" if there was only one."""
    tested = [own for own in differences if own.test != "none"]
    sources = _by_source((_TESTS.get(own.test, _INVERSION), own) for own in tested)
    found = [f"Two-sided p-values for {own} came from {source}." for source, own in sources.items()]
    if tested and family:
        found.append(f"Adjusted p-values allow for {family}, by {adjustment}.")
    return found


def of_approximations(estimates: Sequence[Reported]) -> list[str]:
    schemes, found = {name for own in estimates for name in own._scheme}, []
    if "buckets" in schemes:
        found.append("Units were dealt at random into buckets, which were resampled.")
    if "bins" in schemes:
        found.append("Neighbouring scores were resampled as one, in bins.")
    if bound := max(own.error_bound for own in estimates):
        found.append(f"Values read from bins are within {bound:.1e} of exact.")
    return found


def of_a_band(curve: str, method: str, level: float, seed: int, *, simultaneous: bool) -> list[str]:
    if method == "none":
        return [f"The {curve} was computed without a band."]
    kind = "simultaneous" if simultaneous else "pointwise"
    found = [
        f"The {curve} has a {kind} {100 * level:.10g}% band, which is {_INTERVALS['percentile']} "
        f"at each point (seed {seed}), widened by {_INTERVALS['wilson']} where events are few."
    ]
    if simultaneous:
        found.append(
            "Its quantiles are those within which that share of the resampled curves stay "
            "throughout (Mandel and Betensky, 2008)."
        )
    return found + ["Neighbouring scores were resampled as one, in bins."] * ("(" in method)


def of_a_threshold(criterion: str, method: str, level: float, seed: int) -> list[str]:
    found = [f"The threshold is the best of all the scores by the criterion {criterion!r}."]
    if method != "none":
        found.append(
            f"It was chosen again in each resample (seed {seed}). Its {100 * level:.10g}% interval "
            f"is {_INTERVALS['percentile']}, which the default method widens where few rows lie "
            "on the wrong side. Out-of-bag rates are those of each resample's threshold on the "
            "rows that it left out."
        )
    return found


def wide_notes(estimates: Iterable[Reported]) -> list[str]:
    """Why some bounds lie much further out than their standard errors suggest."""
    causes = _by_source((cause, own) for own in estimates if (cause := own._why_wide))
    return [f"Bounds of {metrics} reach far to allow for {own}." for own, metrics in causes.items()]
