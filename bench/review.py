"""The error rates of contrasts, gates, leaderboards and sample sizes, by simulation.

python -m bench.review [contrast|gate|leaderboard|size ...] [--trials N] [--write]
"""

import argparse
import warnings
from statistics import NormalDist

import numpy as np

import fasteval as fe
from bench.results import DOCS, markdown, replace_section

ALPHA = 0.05
SEGMENT_CASES = [  # segments, rows in each, prevalence, separation, design
    (20, 200, 0.3, 1.5, ""),
    (20, 200, 0.1, 3.0, ""),
    (20, 200, 0.3, 1.5, "users"),
    (20, 200, 0.1, 3.0, "users"),
    (20, 200, 0.3, 1.5, "weights"),
    (20, 200, 0.2, 3.0, "weights"),
    (20, 200, 0.3, 1.5, "uneven"),
    (200, 100, 0.3, 1.5, ""),
    (200, 100, 0.3, 3.0, ""),
]
SEGMENT_METRICS = ["roc_auc", "recall", "f1", "log_loss"]


def percent(flags):
    return f"{100 * np.mean(flags):.1f}%"


def one_thread(rng):
    return {"rng": int(rng.integers(2**32)), "n_jobs": 1}


def segmented(rng, n_segments, size, prevalence, separation, design, damage=0.0):
    n = n_segments * size
    by = np.arange(n) % n_segments
    if design == "uneven":
        shares = 1 / np.arange(1, n_segments + 1) ** 1.5
        by = rng.choice(n_segments, n, p=shares / shares.sum())
    y, noise, options = rng.random(n) < prevalence, rng.normal(size=n), {"by": by}
    if design == "users":  # They span the segments, and some are harder than others.
        options["groups"] = rng.integers(0, n // 10, n)
        noise = 0.8 * noise + 0.6 * rng.normal(size=n // 10)[options["groups"]] * (2 * y - 1)
    if design == "weights":
        options["sample_weight"] = rng.lognormal(0, 0.8, n)
    margin = separation * (y - 0.5) * (1 - damage * (by == 1)) + noise
    return y, 1 / (1 + np.exp(-separation * margin)), options


def contrast(rng, trials):
    for case in SEGMENT_CASES:
        alarms, covered, found = [], [], []
        for trial in range(trials if case[0] < 100 else trials // 2):
            is_damaged = trial % 10 == 9
            y, p, options = segmented(rng, *case, damage=is_damaged)
            options |= one_thread(rng) | {"metrics": SEGMENT_METRICS, "threshold": 0.5}
            ev = fe.evaluate(y, y_score=p, **options)
            if is_damaged:
                found.append(ev.contrast()["roc_auc", 1].pvalue_adjusted < ALPHA)
                continue
            both = [
                [g for g in c if g.metric == m]
                for c in (ev.contrast(), ev.contrast(0))
                for m in ev.metrics
            ]
            alarms.append([any(g.pvalue_adjusted < ALPHA for g in own) for own in both])
            covered.append([np.mean([not (g.low > 0 or g.high < 0) for g in own]) for own in both])
        rates = np.mean(alarms, axis=0).reshape(2, -1).max(axis=0)
        name = "{} x {}, prevalence {}, separation {}".format(*case) + f", {case[4]}" * bool(
            case[4]
        )
        lowest = np.mean(covered, axis=0).min()
        yield (
            name,
            str(len(alarms)),
            *(percent(rate) for rate in rates),
            percent(lowest),
            percent(found),
        )


def challengers(rng, n, losses, is_grouped):
    """Each loses its AUC in each of 10 segments. The baseline's is 0.85."""
    y, by, groups = rng.random(n) < 0.3, np.arange(n) % 10, rng.integers(0, n // 5, n)
    shared = rng.normal(size=n)
    if is_grouped:
        shared = 0.8 * shared + 0.6 * rng.normal(size=n // 5)[groups] * (2 * y - 1)
    scores = {}
    for name, loss in {"old": np.zeros(10), **losses}.items():
        gaps = np.array([2**0.5 * NormalDist().inv_cdf(0.85 - own) for own in loss])
        scores[name] = (
            gaps[by] * (y - 0.5) + 0.98 * shared + (1 - 0.98**2) ** 0.5 * rng.normal(size=n)
        )
    return y, scores, {"by": by, "groups": groups if is_grouped else None}


def accuracy_at(auc):
    return NormalDist().cdf(NormalDist().inv_cdf(auc) / 2**0.5)


def gate(rng, trials):
    margins = {"roc_auc": 0.01, "accuracy": accuracy_at(0.85) - accuracy_at(0.84)}
    even, one = np.full(10, 0.01), np.eye(10)[3]
    cases = {
        "Three equal challengers": dict.fromkeys("abc", 0 * even),
        "Three that lose the margin everywhere": dict.fromkeys("abc", even),
        "One that loses the margin everywhere": {"a": even},
        "One that loses twice the margin": {"a": 2 * even},
        "One that loses 0.08 in one segment": {"a": 0.08 * one},
    }
    for name, losses in cases.items():
        for is_grouped in (False, True):
            verdicts = []
            for _ in range(trials // 2):
                y, scores, options = challengers(rng, 10_000, losses, is_grouped)
                options |= one_thread(rng) | {"metrics": list(margins), "threshold": 0}
                verdicts.append(fe.compare(y, y_score=scores, **options).gate(margins).verdict)
            rates = (percent(np.equal(verdicts, own)) for own in ("pass", "inconclusive", "fail"))
            yield name + ", with users" * is_grouped, str(len(verdicts)), *rates


def leaderboard(rng, trials):
    for kind in ("0/1", "0/1 in passages", "grades", "heavy-tailed losses"):
        for step in (0.0, 0.02):
            holds, covered = [], []
            for _ in range(trials):
                groups = np.arange(500) // 5 if "passages" in kind else np.arange(500)
                own = rng.normal(size=(10, 500))[:, groups] + rng.normal(size=(10, 500))
                skill = own + rng.normal(size=500)[groups] - 10 * step * np.arange(10)[:, None]
                results = {
                    "grades": np.clip(np.round(skill + 4), 1, 5),
                    "heavy-tailed losses": np.exp(-0.7 * skill),
                }
                board = fe.compare(
                    y_score=dict(enumerate(results.get(kind, skill > -1))),
                    metrics="mean_loss" if "losses" in kind else "mean",
                    groups=groups if "passages" in kind else None,
                    **one_thread(rng),
                ).leaderboard()
                if step:
                    holds.append(all(s.rank_low <= s.model + 1 <= s.rank_high for s in board))
                else:  # Equal models could have any rank.
                    holds.append(all((s.rank_low, s.rank_high) == (1, 10) for s in board))
                    covered.append(board[3, 7].low <= 0 <= board[3, 7].high)
            name = f"{kind}, {'evenly spaced' if step else 'equal'}"
            yield name, str(trials), percent(holds), percent(covered) if covered else ""


def paired(rng, n, metric, is_grouped):
    n_rows, groups = (5 * n, np.arange(5 * n) // 5) if is_grouped else (n, np.arange(n))
    y = rng.random(n_rows) < 0.3
    shared, own = rng.normal(size=n_rows), rng.normal(size=n)[groups] * (2 * y - 1)
    scores = {"old": 1.5 * (y - 0.5) + shared, "new": 1.75 * (y - 0.5) + shared + 0.4 * own}
    options = {"groups": groups if is_grouped else None, "n_resamples": 1000, **one_thread(rng)}
    return fe.compare(y, y_score=scores, threshold=0, metrics=metric, **options)["new", metric]


def size(rng, trials):
    for metric in ("roc_auc", "accuracy", "f1"):
        for is_grouped in (False, True):
            effect = paired(rng, 400_000, metric, is_grouped).value
            widths, detected = [], []
            for _ in range(trials):  # Each study has its own pilot, as in practice.
                pilot = paired(rng, 200 if is_grouped else 1000, metric, is_grouped)
                n = pilot.model_estimate.sample_size(width=0.03)
                own = paired(rng, n, metric, is_grouped).model_estimate
                widths.append((own.high - own.low) / 0.03)
                n = pilot.sample_size(effect=effect)
                detected.append(paired(rng, n, metric, is_grouped).pvalue < ALPHA)
            name = metric + ", with users" * is_grouped
            yield name, str(trials), f"{np.mean(widths):.3f}", percent(detected)


STUDIES = {
    contrast: ("Segments x rows", "Trials", *SEGMENT_METRICS, "Lowest coverage", "Bad one found"),
    gate: ("Challengers", "Trials", "Pass", "Inconclusive", "Fail"),
    leaderboard: ("Results of 10 models", "Trials", "All ranks hold", "A pair's coverage"),
    size: ("Metric", "Trials", "Width over that asked", "Power"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*")
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--write", action="store_true", help="put the tables in docs/coverage.md")
    given = parser.parse_args()
    warnings.simplefilter("ignore", fe.StatisticalWarning)
    for study, header in STUDIES.items():
        if study.__name__ in (given.studies or [study.__name__]):
            rows = []
            for row in study(np.random.default_rng(0), given.trials):
                print(*row, sep=" | ", flush=True)
                rows.append(row)
            if given.write:
                replace_section(DOCS / "coverage.md", study.__name__, markdown(header, rows))


if __name__ == "__main__":
    main()
