"""How often default 95% intervals hold the truth: python -m bench.coverage [--trials N] [--write].

A trial compares two equally good models, so it gives a model's own interval and the interval and
test of a true null. It also gives the first model's ROC band and best threshold.
"""

import argparse
import itertools
import re
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

import fasteval as fe
from bench.binormal import Population
from bench.results import DOCS, markdown, replace_section
from fasteval._testset import cautions

BAND, THRESHOLD = "simultaneous band", "Youden threshold"


class Cell(NamedTuple):
    n_rows: int
    prevalence: float
    auc: float
    grouped: bool


class Outcome(NamedTuple):
    """`is_hit` is None where there is no interval."""

    is_hit: bool | None
    is_warned: bool


SIZES = [(100, 0.3), (100, 0.1), (300, 0.3), (300, 0.1), *((10_000, p) for p in (0.3, 0.1, 0.01))]
CELLS = [
    Cell(*size, auc, grouped)
    for grouped, auc, size in itertools.product((False, True), (0.8, 0.95), SIZES)
]


def outcome(low, high, truth, is_warned):
    return Outcome(bool(low <= truth <= high) if low <= high else None, is_warned)


def trial(cell, truths, rng):
    """Outcomes by (table, row). A trial in which a class is absent has none."""
    population = Population(cell.prevalence, cell.auc)
    truth, first, second, groups = population.draw(rng, cell.n_rows, cell.grouped)
    if not truth.any():
        return {}
    options = {"groups": groups, "rng": rng, "n_jobs": 1, "progress": False}
    compared = fe.compare(
        truth,
        y_score={"a": first, "b": second},
        threshold=population.threshold,
        metrics=list(truths),
        n_resamples=2000 if cell.n_rows < 1000 else 1000,  # which halves the study's time
        **options,
    )
    said, found = " ".join(compared.warnings), {}
    for metric, value in truths.items():
        difference = compared["b", metric]
        own, name = difference.baseline_estimate, re.escape(metric)
        warned = bool(re.search(rf"(?<![\w@]){name} for 'a'", said))
        found["own", metric] = outcome(own.low, own.high, value, warned)
        warned |= f"difference in {metric} for" in said
        found["difference", metric] = outcome(difference.low, difference.high, 0, warned)
        found["rejection", metric] = Outcome(difference.pvalue <= 0.05, warned)

    evaluation = fe.evaluate(truth, y_score=first, metrics="roc_auc", **options)
    band, point = evaluation.roc_band(simultaneous=True), evaluation.best_threshold("youden")
    curve = population.tpr(band.fpr)
    holds = bool(((band.low <= curve) & (curve <= band.high)).all())
    found["own", BAND] = Outcome(holds, bool(band.warnings))
    best = population.threshold
    found["own", THRESHOLD] = outcome(point.low, point.high, best, bool(point.warnings))
    return found


def study(cell, n_trials):
    """By (table, row): the share of intervals that hit, and the share of trials that warn."""
    warnings.simplefilter("ignore", fe.StatisticalWarning)
    cautions._MOST_NAMED = 1000  # so that a warning names every metric that it is about
    truths = Population(cell.prevalence, cell.auc).truths()
    rng, outcomes = np.random.default_rng(CELLS.index(cell)), defaultdict(list)
    for _ in range(n_trials):
        for key, found in trial(cell, truths, rng).items():
            outcomes[key].append(found)
    figures = {}
    for key, found in outcomes.items():
        hits = [one.is_hit for one in found if one.is_hit is not None]
        figures[key] = (np.mean(hits), np.mean([one.is_warned for one in found]))
    return figures


def shown(table, rate, warned):
    """In bold if it misses its target, and marked if some or nearly all calls warn."""
    percent = round(100 * rate, 1)
    is_weak = percent > 7 if table == "rejection" else not 93 <= percent <= 98
    text = f"**{percent}**" if is_weak else str(percent)
    return text + ("" if warned < 0.1 else "°" if warned < 0.9 else "†")


def tables(figures, table):
    blocks = []
    for (grouped, auc), group in itertools.groupby(CELLS, lambda cell: (cell.grouped, cell.auc)):
        cells = list(group)
        title = f"AUC {auc}, {'groups' if grouped else 'rows'}"
        header = [title, *(f"{cell.n_rows:,}, {cell.prevalence:.0%}" for cell in cells)]
        names = [name for kind, name in figures[cells[0]] if kind == table]
        rows = [
            [name if " " in name else f"`{name}`"]
            + [shown(table, *figures[cell][table, name]) for cell in cells]
            for name in names
        ]
        blocks.append(markdown(header, rows))
    return "\n\n".join(blocks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000, help="for each cell")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/coverage.md")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        found = pool.map(study, CELLS, itertools.repeat(arguments.trials))
        figures = dict(zip(CELLS, found, strict=True))
    for table in ("own", "difference", "rejection"):
        print(f"{table}\n\n{tables(figures, table)}\n")
        if arguments.write:
            replace_section(DOCS / "coverage.md", table, tables(figures, table))


if __name__ == "__main__":
    main()
