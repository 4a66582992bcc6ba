"""The pages of significance tests and scoreboards."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from fasteval._inputs.errors import plural
from fasteval._report.contents import (
    PageContents,
    Picture,
    attributes,
    in_words,
    number,
    p_is,
    within,
)
from fasteval._significance.bayesian import BayesianTest, BayesianTests
from fasteval._significance.friedman import Friedman, Nemenyi, RankGap
from fasteval._significance.hodges_lehmann import Interval
from fasteval._significance.lookups import ModelMeans
from fasteval._significance.null import WilcoxonNull
from fasteval._significance.pairwise import PairTest, Pairwise
from fasteval._significance.summary import Summary, plot_pair
from fasteval._significance.t_test import TTestResult
from fasteval._significance.wilcoxon import WilcoxonResult
from fasteval._significance.win_tie_loss import Tally, WinTieLoss

_SIDES = {"two-sided": "two-sided", "greater": "one-sided, x > y", "less": "one-sided, x < y"}


def of_summary(summary: Summary) -> PageContents:
    parts = [
        of_pairwise(summary.pairwise),
        of_friedman(summary.friedman),
        of_win_tie_loss(summary.win_tie_loss),
    ]
    method = {"higher_is_better": summary._scores.higher_is_better}
    for part in parts:
        method |= part.method
    headline = f"{_best_rank(summary.ranks)} {parts[0].findings[0]}"
    pictures = [*parts[0].pictures, *(own.folded() for part in parts[1:] for own in part.pictures)]
    best = sorted(summary.ranks, key=summary.ranks.__getitem__)[:2]
    draw = partial(plot_pair, scores=summary._scores, models=best)
    pictures.insert(1, Picture("The two models of best mean rank, on each data set", draw))
    return PageContents("Ranking", [headline, parts[1].findings[0]], pictures, method)


def of_pairwise(tests: Pairwise) -> PageContents:
    wins = [(t.better, t.other if t.better == t.model else t.model) for t in tests if t.significant]
    side = "" if tests._alternative == "two-sided" else "one-sided "
    start = f"By {side}Wilcoxon tests with Holm's correction at {tests.alpha:g}"
    picture = Picture.of("Mean ranks, and the pairwise Wilcoxon tests", tests)
    method = attributes(tests, "baseline", "alpha") | {"alternative": tests._alternative}
    return PageContents(
        "Pairwise comparisons", [_pairs(start, wins, len(tests))], [picture], method
    )


def of_bayesian_tests(tests: BayesianTests) -> PageContents:
    clearest = max(tests, key=lambda test: max(test.p_better, test.p_worse))
    findings = [
        *of_bayesian_test(clearest).findings,
        f"Scores within {number(tests.rope)} of each other count as equivalent.",
    ]
    if len(tests) > 1:
        findings[0] += f" None of the {len(tests):,} pairs differs more clearly."
    method = attributes(tests, "rope", "baseline") | {"rng": tests.seed}
    return PageContents("Bayesian signed-rank tests", findings, method=method)


def of_bayesian_test(test: BayesianTest) -> PageContents:
    test = test if test.p_better >= test.p_worse else test._reversed()
    finding = (
        f"Against {test.other}, {test.model} is better with probability {test.p_better:.3f}, "
        f"equivalent with {test.p_equivalent:.3f} and worse with {test.p_worse:.3f}."
    )
    return PageContents("Bayesian signed-rank test", [finding])


def of_friedman(test: Friedman) -> PageContents:
    verb = "finds" if test.pvalue <= test.alpha else "does not show"
    findings = [
        f"Friedman's test {verb} that the models' mean ranks differ ({p_is(test.pvalue)}).",
        _best_rank(test.mean_ranks),
        *of_nemenyi(test.nemenyi).findings,
    ]
    picture = Picture.of("Mean ranks, and Nemenyi's critical difference", test)
    method = attributes(test, "alpha", "tie_correction")
    return PageContents("Friedman test", findings, [picture], method)


def of_nemenyi(gaps: Nemenyi) -> PageContents:
    found = [gap if gap.rank_difference < 0 else gap._reversed() for gap in gaps if gap.significant]
    wins = [(gap.model, gap.other) for gap in found]
    return PageContents("Nemenyi test", [_pairs("By Nemenyi's test", wins, len(gaps))])


def of_win_tie_loss(tallies: WinTieLoss) -> PageContents:
    widest = max(tallies, key=lambda tally: abs(tally.wins - tally.losses))
    (finding,) = of_tally(widest if widest.wins >= widest.losses else widest._reversed()).findings
    if len(tallies) > 1:
        finding += f" None of the {len(tallies):,} pairs is more one-sided, and p is not adjusted."
    picture = Picture.of("On how many data sets each model wins, ties and loses", tallies)
    method = attributes(tallies, "test", "alpha")
    if tallies.test == "corrected":
        method["test_train_ratio"] = tallies._test_train_ratio
    return PageContents("Wins, ties and losses", [finding], [picture], method)


def of_tally(tally: Tally) -> PageContents:
    datasets = plural(tally.wins + tally.ties + tally.losses, "data set")
    finding = (
        f"Against {tally.other}, {tally.model} wins on {tally.wins:,}, ties on {tally.ties:,} and "
        f"loses on {tally.losses:,} of {datasets} (sign test {p_is(tally.pvalue)})."
    )
    return PageContents("Wins, ties and losses", [finding])


def of_pair_test(test: PairTest) -> PageContents:
    outcome = f"finds {test.better} better" if test.significant else "does not show a difference"
    finding = (
        f"Between {test.model} and {test.other}, the Wilcoxon test {outcome} "
        f"(Holm {p_is(test.pvalue_adjusted)})."
    )
    return PageContents("Wilcoxon test", [finding], method=attributes(test, "method"))


def of_rank_gap(gap: RankGap) -> PageContents:
    finding = (
        f"The mean rank of {gap.model} minus that of {gap.other} is {number(gap.rank_difference)} "
        f"(Nemenyi {p_is(gap.pvalue)}). Rank 1 is the best."
    )
    return PageContents("Nemenyi test", [finding])


def of_means(means: ModelMeans) -> PageContents:
    if means._name == "mean_rank":
        return PageContents("Mean ranks", [_best_rank(means)])
    low, high = (number(extreme(means.values())) for extreme in (min, max))
    datasets = plural(len(means._datasets), "data set")
    return PageContents("Means", [f"Over {datasets}, the models' means run from {low} to {high}."])


def of_wilcoxon(test: WilcoxonResult) -> PageContents:
    finding = (
        f"The {test.method} Wilcoxon test of {test._subject} on "
        f"{plural(test.n, 'non-zero pair')} gives {p_is(test.pvalue)} "
        f"({_SIDES[test.alternative]}), with rank sums of "
        f"{number(test.t_plus)} above zero and {number(test.t_minus)} below."
    )
    method = attributes(test, "method", "alternative", "zero_method")
    return PageContents("Wilcoxon signed-rank test", [finding], method=method)


def of_t_test(test: TTestResult) -> PageContents:
    outcome = f"gives {p_is(test.pvalue)} ({_SIDES[test.alternative]})"
    finding = (
        f"The mean of {test._subject} is {number(test.mean_difference)}, and the "
        f"{test.method} t test {'is undefined' if math.isnan(test.pvalue) else outcome}."
    )
    return PageContents("t test", [finding], method=attributes(test, "method", "alternative"))


def of_interval(interval: Interval) -> PageContents:
    numbers = interval.confidence_level, interval.value, interval.low, interval.high
    finding = f"The estimate of x - y is {within('interval', *numbers)}."
    method = attributes(interval, "method", "confidence_level")
    return PageContents("Confidence interval", [finding], method=method)


def of_null(null: WilcoxonNull) -> PageContents:
    critical = null.critical_value(0.05)
    outcome = "never rejects"
    if critical is not None:
        outcome = f"rejects when the smaller rank sum is at most {number(critical)}"
    finding = f"With {plural(null.n, 'rank')}, the two-sided Wilcoxon test at 0.05 {outcome}."
    return PageContents("Null distribution of the signed-rank statistic", [finding])


def _best_rank(ranks: ModelMeans) -> str:
    best = min(ranks.values())
    leaders = [model for model, rank in ranks.items() if rank == best]
    return (
        f"Of {len(ranks):,} models on {plural(len(ranks._datasets), 'data set')}, "
        f"{in_words(leaders)} {'has' if len(leaders) == 1 else 'share'} the best mean rank, "
        f"{best:.2f}."
    )


def _pairs(start: str, wins: Sequence[tuple[Any, Any]], n_pairs: int) -> str:
    """`wins` holds the better and the worse model of each pair that differs."""
    if not wins:
        return f"{start}, no pair that was tested is shown to differ."
    beaten: dict[Any, list[Any]] = {}
    for better, worse in wins:
        beaten.setdefault(better, []).append(worse)
    leaders = sorted(beaten, key=lambda model: -len(beaten[model]))
    clauses = "; ".join(f"{m} is better than {in_words(beaten[m])}" for m in leaders[:2])
    if n_pairs == 1:
        return f"{start}, {clauses}."
    count = f"{len(wins):,} of {n_pairs:,} pairs {'differs' if len(wins) == 1 else 'differ'}"
    return f"{start}, {count}{'. Among them,' if len(leaders) > 2 else ':'} {clauses}."
