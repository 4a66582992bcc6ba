"""Each library's way to do each job, imported late so that a process loads only its own."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench.data import THRESHOLDS


class Answer(NamedTuple):
    """What the agreement check compares.

    Attributes:
        resampled: Replicates or interval bounds of `value`, along the first axis.
        seconds: Given where the start of another program should not count.
    """

    value: Any
    resampled: Any = None
    seconds: float | None = None


def evaluate(data, n_resamples, metric="roc_auc", approximate=False, **options):
    import fasteval as fe

    columns = {name: getattr(data, own) for name, own in options.pop("columns", {}).items()}
    result = fe.evaluate(
        data.truth,
        y_score=data.scores,
        metrics=metric,
        n_resamples=n_resamples,
        approximate=approximate,
        **columns | options,
    )
    return Answer(result[metric].value, result[metric].replicates)


def compare(data, n_resamples, columns=None):
    import fasteval as fe

    given = {name: getattr(data, own) for name, own in (columns or {}).items()}
    models = {"old": data.scores, "new": data.rival}
    given |= {"n_resamples": n_resamples, "approximate": False}
    result = fe.compare(data.truth, y_score=models, metrics="roc_auc", **given)
    return Answer(result["new", "roc_auc"].value, result["new", "roc_auc"].replicates)


def best_threshold(data, n_resamples, is_custom):
    import fasteval as fe

    youden = fe.Metric("mine", lambda cm: cm.tp / (cm.tp + cm.fn) - cm.fp / (cm.fp + cm.tn))
    options = {"metrics": "roc_auc", "n_resamples": n_resamples, "rng": 0}
    result = fe.evaluate(data.truth, y_score=data.scores, **options)
    return Answer(result.best_threshold(youden if is_custom else "youden").threshold)


def matrix(data, _):
    import fasteval as fe

    return Answer(fe.confusion_matrix(data.truth, data.predicted).matrix)


def matrices(data, n_resamples):
    import fasteval as fe

    batch = fe.bootstrap_confusion(data.truth, y_pred=data.predicted, n_resamples=n_resamples)
    return Answer(None, batch.matrix)


def matrices_at_thresholds(data, n_resamples):
    import fasteval as fe

    batch = fe.bootstrap_confusion(
        data.truth, y_score=data.scores, thresholds=THRESHOLDS, n_resamples=n_resamples
    )
    return Answer(None, batch.matrix)


def wilcoxon(differences, _):
    import fasteval as fe

    return Answer(fe.wilcoxon(differences, method="exact").pvalue)


def command_line(path, _):
    flags = ["--truth", "diagnosis", "--positive", "malignant", "--score", "logistic"]
    printed = _python("-m", "fasteval", "evaluate", path, *flags, "--format", "json")
    return Answer(json.loads(printed)["rows"][0]["value"])


def sklearn_loop(data, n_resamples, metric="roc_auc_score", paired=False):
    from sklearn import metrics

    def of_rows(rows):
        truth, function = data.truth[rows], getattr(metrics, metric)
        value = function(truth, data.scores[rows])
        return function(truth, data.rival[rows]) - value if paired else value

    rng, n = np.random.default_rng(0), len(data.truth)
    replicates = [of_rows(rng.integers(n, size=n)) for _ in range(n_resamples)]
    return Answer(of_rows(slice(None)), replicates)


def sklearn_matrix(data, _):
    from sklearn.metrics import confusion_matrix

    return Answer(confusion_matrix(data.truth, data.predicted))


def numpy_matrix(data, _):
    return Answer(np.bincount(2 * data.truth + data.predicted).reshape(2, 2))


def sklearn_script(path, _):
    script = (
        "import sys, pandas; from sklearn.metrics import roc_auc_score;"
        "rows = pandas.read_csv(sys.argv[1]);"
        "print(roc_auc_score(rows.diagnosis == 'malignant', rows.logistic))"
    )
    return Answer(float(_python("-c", script, path)))


def rapidstats_score(data, n_resamples, metric="roc_auc"):
    import rapidstats

    if not n_resamples:
        return Answer(getattr(rapidstats.metrics, metric)(data.truth, data.scores))
    bootstrap = rapidstats.Bootstrap(iterations=n_resamples)
    low, value, high = getattr(bootstrap, metric)(data.truth, data.scores)
    return Answer(value, [low, high])


def rapidstats_matrices(data, n_resamples):
    import rapidstats

    found = rapidstats.Bootstrap(iterations=n_resamples).confusion_matrix(
        data.truth, data.predicted
    )
    low, value, high = np.transpose([found.tn, found.fp, found.fn, found.tp]).reshape(3, 2, 2)
    return Answer(value, [low, high])


def rapidstats_at_thresholds(data, n_resamples):
    import rapidstats

    cells = ["tn", "fp", "fn", "tp"]
    frame = rapidstats.Bootstrap(iterations=n_resamples).confusion_matrix_at_thresholds(
        data.truth, data.scores, thresholds=THRESHOLDS.tolist(), metrics=cells
    )
    found = {(row["threshold"], row["metric"]): row for row in frame.to_dicts()}
    low, value, high = (
        np.reshape([found[t, cell][part] for t in THRESHOLDS for cell in cells], (-1, 2, 2))
        for part in ("lower", "point", "upper")
    )
    return Answer(value, [low, high])


def scors_auc(data, n_resamples):
    """At its best: sorted once, with each resample as weights."""
    import scors

    if not n_resamples:
        return Answer(scors.roc_auc(data.truth, data.scores))
    order, rng, n = np.argsort(-data.scores), np.random.default_rng(0), len(data.truth)
    ranked = (data.truth[order], data.scores[order])
    counts = (np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(n_resamples))
    descending = scors.Order.DESCENDING
    replicates = [scors.roc_auc(*ranked, weights=c.astype(float), order=descending) for c in counts]
    return Answer(scors.roc_auc(*ranked, order=descending), replicates)


def mmu_matrix(data, _):
    import mmu

    return Answer(mmu.confusion_matrix(data.truth, data.predicted))


def scipy_wilcoxon(differences, _):
    from scipy import stats

    return Answer(stats.wilcoxon(differences, method="exact").pvalue)


def proc_interval(data, n_resamples):
    script = f"""
        x <- matrix(readBin(commandArgs(TRUE)[1], "double", {2 * len(data.truth)}), ncol = 2)
        curve <- pROC::roc(x[, 1], x[, 2], levels = 0:1, direction = "<")
        seconds <- system.time(found <- pROC::ci.auc(curve, method = "bootstrap",
            boot.n = {n_resamples}, boot.stratified = FALSE, progress = "none"))[["elapsed"]]
        cat(sprintf("%.17g", c(curve$auc, found[1], found[3], seconds)))
    """
    with tempfile.TemporaryDirectory() as folder:
        rows, source = Path(folder, "rows"), Path(folder, "interval.R")
        np.concatenate([data.truth, data.scores]).tofile(rows)
        source.write_text(script)
        printed = subprocess.check_output(["Rscript", source, rows], text=True)
    value, low, high, seconds = map(float, printed.split())
    return Answer(value, [low, high], seconds)


def validation(data, _, way):
    """The mean accuracy. The bare loop scores nothing, so it has no answer to check."""
    from bench import validation_overhead

    found = getattr(validation_overhead, way)(*data)
    if way == "with_scikit_learn":
        return Answer(found["test_accuracy"].mean())
    return Answer(found.to_dicts()[0]["value"] if way == "with_fasteval" else None)


def _python(*arguments):
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)
