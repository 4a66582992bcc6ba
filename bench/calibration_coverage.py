"""How often the intervals of the metrics of probabilities, and the bands, hold the truth.

python -m bench.calibration_coverage metrics 400
python -m bench.calibration_coverage bands 400
"""

import sys
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import expit

import fasteval as fe

_POPULATION = 3_000_000
_ROWS_PER_GROUP = 10
_METRICS = [
    *("ece", "ici", "oe_ratio", "calibration_intercept", "calibration_slope", "scaled_brier"),
    *("normalized_entropy", "nagelkerke_r2", "discrimination_slope", "net_benefit@threshold=0.2"),
]
_AT = {
    "precision_recall": np.linspace(0.05, 0.95, 19),
    "calibration": np.linspace(0.05, 0.5, 10),
    "decision": np.linspace(0.02, 0.6, 30),
}
# Each model's logit, from the true one.
_MODELS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "calibrated": lambda x: x,
    "slightly high": lambda x: x + 0.15,
    "overfitted": lambda x: 1.6 * x + 0.5,
    "wrong at the top": lambda x: np.where(x > 0, 3 * x, x),
}
# The rows, the mean of the true logit, and whether rows come in groups that share their luck.
_SAMPLES = [(200, -1.0, False), (2000, -1.0, False), (2000, -3.5, False), (1000, -1.0, True)]


def _draw(rng: np.random.Generator, n: int, mean: float, is_grouped: bool) -> tuple:
    logits, luck, design = rng.normal(mean, 1.2, n), rng.random(n), {}
    if is_grouped:
        groups = np.arange(n) // _ROWS_PER_GROUP
        luck, design = (
            np.where(rng.random(n) < 0.6, rng.random(n)[groups], luck),
            {"groups": groups},
        )
    scores = {name: expit(model(logits)) for name, model in _MODELS.items()}
    return luck < expit(logits), scores, design


def _population(mean: float, metrics: list[str]) -> dict[str, fe.Evaluation]:
    """Each score twice, weighted by its chance of either truth, so that no luck is left."""
    logits = np.random.default_rng(0).normal(mean, 1.2, _POPULATION // 2)
    truth, weights = np.arange(_POPULATION) < len(logits), expit(np.append(logits, -logits))
    options = {"metrics": metrics, "sample_weight": weights, "n_resamples": 1, "n_jobs": 1}
    return {
        name: fe.evaluate(truth, y_score=np.tile(expit(model(logits)), 2), **options)
        for name, model in _MODELS.items()
    }


def _of_metrics(n: int, mean: float, is_grouped: bool, n_trials: int) -> Iterator[str]:
    truths = {
        (model, metric): round(ev[metric].value, 6)
        for model, ev in _population(mean, _METRICS).items()
        for metric in _METRICS
    }
    held: dict[str, dict[str, list[bool]]] = {}
    for trial in range(n_trials):
        truth, scores, design = _draw(np.random.default_rng(trial + 1), n, mean, is_grouped)
        options = {"metrics": _METRICS, "n_resamples": 500, "rng": trial, "n_jobs": 1}
        for d in fe.compare(truth, y_score=scores, **design, **options):
            before, after = (truths[model, d.metric] for model in (d.baseline, d.model))
            found = [(d.model, d.model_estimate, after), (f"{d.model}, paired", d, after - before)]
            for name, e, true in [(d.baseline, d.baseline_estimate, before), *found]:
                held.setdefault(name, {}).setdefault(d.metric, []).append(e.low <= true <= e.high)
    for name, own in held.items():
        yield f"{name:26}" + "".join(f"{100 * np.mean(hits):7.1f}" for hits in own.values())


def _of_bands(n: int, mean: float, is_grouped: bool, n_trials: int) -> Iterator[str]:
    whole = _population(mean, ["brier"])["overfitted"]
    for kind, at in _AT.items():
        true, each, together = whole.curve(kind, at).value, [], []
        for trial in range(n_trials):
            truth, scores, design = _draw(np.random.default_rng(trial + 1), n, mean, is_grouped)
            options = {"metrics": "brier", "rng": trial, "n_jobs": 1, **design}
            ev = fe.evaluate(truth, y_score=scores["overfitted"], **options)
            for hits, simultaneous in ((each, False), (together, True)):
                band = ev.curve(kind, at, simultaneous=simultaneous)
                holds = (band.low <= true) & (true <= band.high)
                hits.append(np.where(np.isnan(band.value), np.nan, holds))
        shares, joint = 100 * np.nanmean(each, axis=0), 100 * np.nanmin(together, axis=1).mean()
        yield (
            f"{kind:18}pointwise {shares.mean():.1f} ({shares.min():.1f} to {shares.max():.1f}), "
            f"simultaneous {joint:.1f}"
        )


def main(subject: str, n_trials: int, samples: list[int]) -> None:
    warnings.simplefilter("ignore", fe.StatisticalWarning)
    if subject == "metrics":
        print(" " * 26 + "".join(f"{name.rpartition('ion_')[2][:6]:>7}" for name in _METRICS))
    for n, mean, is_grouped in [_SAMPLES[index] for index in samples] or _SAMPLES:
        print(f"{n:,} rows{' in groups' * is_grouped}, with a mean logit of {mean}")
        study = _of_metrics if subject == "metrics" else _of_bands
        print("\n".join(study(n, mean, is_grouped, n_trials)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), list(map(int, sys.argv[3:])))
