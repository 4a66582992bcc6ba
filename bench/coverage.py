"""How good the default 95% intervals are: python -m bench.coverage [SET] [--write]."""

import argparse
from collections import defaultdict

import numpy as np
from scipy import stats

from bench.results import DOCS, markdown, replace_section
from bench.study.real import REAL
from bench.study.sets import SETS
from bench.study.trials import DIFFERENCE, SECOND, study
from bench.study.truths import FITS, GATED, METRICS

_LEAST_QUIET, _LEAST_COVERAGE, _MOST_PASSES = 50, 0.93, 0.04
_SCORES_PER_TRIAL = 2500  # Larger populations get fewer trials, down to a quarter.


def cases_of(population, n_trials, **options):
    """The second model has cases of its own only where it is another kind of learner."""
    given = population.draw(np.random.default_rng(0))
    size = (given.get("y_score") or given["y_pred"])["a"].size
    n_trials = int(n_trials * np.clip(_SCORES_PER_TRIAL / size, 0.25, 1))
    # A calibration fit costs more than all the other metrics together.
    found = study(population, n_trials // 3, FITS, **options)
    found |= study(population, n_trials, [m for m in METRICS if m not in FITS], **options)
    return {key: own for key, own in found.items() if key[0] != SECOND or population.kind == REAL}


def _judged(cases):
    return {key: own for key, own in cases.items() if own.n_quiet >= _LEAST_QUIET}


def _coverages(cases, is_paired):
    """For each case, its hits and its quiet calls."""
    return {
        key: (own.n_hits, own.n_quiet)
        for key, own in _judged(cases).items()
        if (key[1] == DIFFERENCE) == is_paired
    }


def _false_passes(cases):
    """For each model that truly loses, how often it passed a margin of just that loss."""
    return {
        key: (int(own.passes(GATED[key[2]]).sum()), own.n_quiet)
        for key, own in _judged(cases).items()
        if key[1] == DIFFERENCE and own.truth * GATED.get(key[2], 0) < 0
    }


def _pooled(counts):
    if not counts:
        return ""
    hits, calls = np.transpose(list(counts.values()))
    shares = 100 * hits / calls
    return f"{100 * hits.sum() / calls.sum():.1f} ({shares.min():.0f} to {shares.max():.0f})"


def _misses(counts, target, side):
    """The cases on the wrong side of the target, by a one-sided test at 2.5%."""
    return [
        f'`{metric}` of {who} in "{population}", {100 * hits / calls:.0f}'
        for (population, who, metric), (hits, calls) in counts.items()
        if stats.binomtest(hits, calls, target, side).pvalue < 0.025
    ]


def coverage_table(cases, populations):
    by_kind = defaultdict(dict)
    for key, own in cases.items():
        by_kind[populations[key[0]].kind][key] = own
    rows = [
        [
            kind,
            *map(_pooled, (_coverages(own, False), _coverages(own, True), _false_passes(own))),
            f"{100 * np.concatenate([one.is_quiet for one in own.values()]).mean():.1f}",
        ]
        for kind, own in sorted(by_kind.items(), key=lambda pair: pair[0] != REAL)
    ]
    header = ["Populations", "A model's own", "A difference", "False passes", "No warning"]
    covered, passed = _coverages(cases, False) | _coverages(cases, True), _false_passes(cases)
    low, high = _misses(covered, _LEAST_COVERAGE, "less"), _misses(passed, _MOST_PASSES, "greater")
    notes = [
        f"Of {len(counts):,} {what} by more than simulation error{': ' * bool(missed)}"
        f"{'; '.join(missed)}."
        for counts, what, missed in (
            (covered, f"cases, {len(low)} cover under 93%", low),
            (passed, f"losing models, {len(high)} pass over 4% of the time", high),
        )
    ]
    return f"{markdown(header, rows)}\n\n{' '.join(notes)}"


def price_table(ours, theirs):
    """The default beside BCa, on the same real test sets, whether BCa warns or not."""
    keys = [key for key in _judged(ours) if key in theirs]
    theirs = {key: theirs[key]._replace(is_quiet=ours[key].is_quiet) for key in keys}
    paired = [key for key in keys if key[1] == DIFFERENCE]
    fair = [
        key
        for key in paired
        if theirs[key].n_hits >= _LEAST_COVERAGE * theirs[key].n_quiet
        and abs(ours[key].truth) > ours[key].spread
    ]
    losses = [key for key in paired if key[2] in ("log_loss", "brier")]
    clear = [key for key in losses if abs(ours[key].truth) > 6 * ours[key].spread]
    gated = [key for key in paired if key[2] in GATED]

    def column(cases):
        def score(chosen):
            scored = [key for key in chosen if np.isfinite(theirs[key].low).all()]
            ratios = [cases[key].interval_score / theirs[key].interval_score for key in scored]
            return f"{stats.gmean(ratios):.2f}"

        def percent(shares):
            return f"{100 * np.mean(list(shares)):.0f}%"

        coverages = np.array([cases[key].n_hits / cases[key].n_quiet for key in keys])
        return {
            "Mean coverage": percent(coverages),
            "Cases that cover under 90%": percent(coverages < 0.9),
            "Interval score of a model's own": score(set(keys) - set(paired)),
            "Interval score of a difference": score(paired),
            "Power, where BCa covers 93%": percent(cases[key].power for key in fair),
            "Power for a loss that differs by six standard errors or more": percent(
                cases[key].power for key in clear
            ),
            "Passes of a gate that would pass 80% if it knew the true spread": percent(
                cases[key].good_passes(GATED[key[2]]).mean() for key in gated
            ),
        }

    default, bca = column(ours), column(theirs)
    return markdown(["", "Default", "BCa"], [[name, default[name], bca[name]] for name in default])


def run(populations, n_trials, **options):
    """Cases by (population, who, metric)."""
    return {
        (name, *key): case
        for name, population in populations.items()
        for key, case in cases_of(population, n_trials, **options).items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", default="held-out", choices=SETS)
    parser.add_argument("--trials", type=int, default=240, help="for each population")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/coverage.md")
    arguments = parser.parse_args()
    populations = SETS[arguments.set]
    real = {name: own for name, own in populations.items() if own.kind == REAL}
    cases = run(populations, arguments.trials)
    tables = {
        "coverage": coverage_table(cases, populations),
        "price": price_table(cases, run(real, arguments.trials, method="bca")),
    }
    for name, text in tables.items():
        print(f"{text}\n")
        if arguments.write and arguments.set == "held-out":
            replace_section(DOCS / "coverage.md", name, text)


if __name__ == "__main__":
    main()
