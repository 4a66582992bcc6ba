"""How often default 95% intervals hold the truth: python -m bench.coverage [SET ...] [--write]."""

import argparse
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

import numpy as np
from scipy import stats

from bench.results import DOCS, markdown, replace_section
from bench.study.sets import SETS
from bench.study.trials import DIFFERENCE, OWN, PASS, REJECTION, YARDSTICKS, study
from bench.study.truths import FAMILIES

_LEAST_QUIET, _MOST_COVERAGE, _WIDEST = 50, 0.98, 1.1
_TARGETS = {OWN: 0.93, DIFFERENCE: 0.93, REJECTION: 0.07, PASS: 0.04}


def rates_of(name, population, n_trials, metrics):
    return study(SETS[name][population], n_trials, metrics=metrics)


def misses(kind, rate):
    """Whether it is on the wrong side of its target by more than simulation error."""
    side = "less" if kind in (OWN, DIFFERENCE) else "greater"
    test = rate.n_quiet and stats.binomtest(rate.n_hits, rate.n_quiet, _TARGETS[kind], side)
    return bool(test) and test.pvalue < 0.025


def percent(rates, field="n_hits", out_of="n_quiet"):
    part, whole = (sum(getattr(rate, name) for rate in rates) for name in (field, out_of))
    return f"{100 * part / whole:.1f}" if whole else ""


def spread(rates):
    shares = [100 * r.n_hits / r.n_quiet for r in rates if r.n_quiet >= _LEAST_QUIET]
    return f"{percent(rates)} ({min(shares):.0f} to {max(shares):.0f})" if shares else ""


def table(name, found):
    by_kind = defaultdict(lambda: defaultdict(list))
    for population, rates in found.items():
        for (kind, _), rate in rates.items():
            by_kind[SETS[name][population].kind][kind].append(rate)
    rows = [
        [
            title,
            *(spread(own[kind]) for kind in _TARGETS),
            percent(own[OWN] + own[DIFFERENCE], "n_quiet", "n_calls"),
        ]
        for title, own in by_kind.items()
    ]
    header = ["Populations", "A model's own", "A difference", "False rejections", "False passes"]
    missed = [
        f'{metric} ({kind}) in "{population}", {percent([rate])}'
        for population, rates in found.items()
        for (kind, metric), rate in rates.items()
        if kind in _TARGETS and rate.n_quiet >= _LEAST_QUIET and misses(kind, rate)
    ]
    n_cases = sum(kind in _TARGETS for rates in found.values() for kind, _ in rates)
    note = f"Of {n_cases:,} cases, {len(missed)} miss their target by more than simulation error"
    note += f": {'; '.join(missed)}." if missed else "."
    note += beside_the_textbook(found) if name == "binormal" else ""
    return f"{markdown([*header, 'No warning'], rows)}\n\n{note}"


def beside_the_textbook(found):
    """What the coverage costs in width, and where it is higher than it need be."""
    cases = [
        (f'{metric} ({kind}) in "{population}"', rates[kind, metric], rate)
        for population, rates in found.items()
        for kind, yardstick in YARDSTICKS.items()
        for (own_kind, metric), rate in rates.items()
        if own_kind == yardstick and rate.n_quiet >= _LEAST_QUIET and rate.width > 0
    ]
    if not cases:
        return ""
    large = [(name, ours, theirs) for name, ours, theirs in cases if ", 100 " not in name]
    ratios = [ours.width / theirs.width for _, ours, theirs in large]
    wide = [
        f"{name}, {ratio:.2f} times, covering {percent([ours])} against {percent([theirs])}"
        for (name, ours, theirs), ratio in zip(large, ratios, strict=True)
        if ratio > _WIDEST
    ]
    high = [(name, ours, theirs) for name, ours, theirs in cases if is_high(ours)]
    for name, ours, theirs in high:
        print(f"{name}: {percent([ours])}, {ours.width / theirs.width:.2f} times as wide")
    return (
        f"\n\nFrom 300 rows up, the bootstrap score interval is {np.median(ratios):.2f} times as "
        f"wide as the yardstick in the median of {len(large)} cases. It is over 10% wider in "
        f"{len(wide)}{': ' * bool(wide)}{'; '.join(wide)}.\n\nOf the {len(cases)} cases at all "
        f"sizes, it covers clearly over 98% in {len(high)}, and the yardstick does in "
        f"{sum(is_high(theirs) for _, _, theirs in cases)}."
    )


def is_high(rate):
    return stats.binomtest(rate.n_hits, rate.n_quiet, _MOST_COVERAGE, "greater").pvalue < 0.025


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["held-out", "binormal"], help=", ".join(SETS))
    parser.add_argument("--trials", type=int, default=400, help="for each population")
    parser.add_argument("--family", choices=FAMILIES, default="core", help="which metrics")
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/coverage.md")
    arguments = parser.parse_args()
    for name in arguments.sets:
        with ProcessPoolExecutor(arguments.jobs) as pool:
            options = repeat(arguments.trials), repeat(FAMILIES[arguments.family])
            found = pool.map(rates_of, repeat(name), SETS[name], *options)
            text = table(name, dict(zip(SETS[name], found, strict=True)))
        print(f"{name}\n\n{text}\n")
        if arguments.write and name != "development":
            replace_section(DOCS / "coverage.md", f"{name} {arguments.family}", text)


if __name__ == "__main__":
    main()
