"""How often the default intervals of multilabel metrics hold the truth.

Run it as `python -m bench.multilabel_coverage [SAMPLES]`. The truth is the value of 400,000 rows.
"""

import sys
import warnings

import numpy as np
from scipy import special

import fasteval as fe

METRICS = ["roc_auc_macro", "roc_auc_micro", "roc_auc_weighted", "average_precision_macro"]
METRICS += ["f1_macro", "f1_micro", "hamming_loss", "accuracy", "log_loss"]
SHARES = np.geomspace(0.04, 0.4, 8)
OPTIONS = {"logits": True, "multilabel": True, "threshold": 0.3, "nan_policy": "omit", "n_jobs": 1}

# By name: the rows, the rows in a group, and the share of cells that are missing.
CASES = {
    "300 rows": (300, 1, 0),
    "2,000 rows, a fifth of the cells missing": (2000, 1, 0.2),
    "100 groups of 10": (1000, 10, 0),
}


def draw(rng, n, group_size, missing):
    """A row's labels go together, as do its errors, and a group shares that part of both."""
    shared = rng.normal(size=(2, n // group_size, 1)).repeat(group_size, axis=1)
    latent, noise = 0.7 * shared + 0.51**0.5 * rng.normal(size=(2, n, len(SHARES)))
    truth = (latent < special.ndtri(SHARES)).astype(float)
    logits = special.logit(SHARES) + 1.5 * (1.5 * truth - 0.75 + noise)
    truth[rng.random(truth.shape) < missing] = np.nan
    groups = np.arange(n) // group_size if group_size > 1 else None
    return {"y_true": truth, "y_score": logits, "groups": groups}


def main(n_samples):
    rng = np.random.default_rng(0)
    warnings.simplefilter("ignore", fe.StatisticalWarning)
    for name, (n, group_size, missing) in CASES.items():
        population = draw(rng, 400_000, 1, missing)
        truth = list(
            map(float, fe.evaluate(**population, metrics=METRICS, n_resamples=0, **OPTIONS))
        )
        held = np.zeros(len(METRICS))
        for _ in range(n_samples):
            columns = draw(rng, n, group_size, missing)
            found = fe.evaluate(**columns, metrics=METRICS, n_resamples=512, rng=rng, **OPTIONS)
            held += [own.low <= true <= own.high for own, true in zip(found, truth, strict=True)]
        print(name, dict(zip(METRICS, (100 * held / n_samples).round(1).tolist(), strict=True)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
