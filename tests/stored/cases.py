"""One small result of every kind and design, and the numbers that can be read from each.

The fixtures of each version are made from these, so those that `IN_VERSION` lists for it use only
calls that it had.
"""

import dataclasses
import datetime
import warnings
from collections.abc import Mapping
from functools import cache
from operator import attrgetter

import numpy as np
import pytest

import fasteval as fe

N = 160
_random = np.random.default_rng(0)
Y = (_random.random(N) < 0.4).astype(int)
SCORE = _random.normal(size=N) + 1.2 * Y
OTHER = SCORE + _random.normal(size=N)
TIED = SCORE.round(1)
WEIGHTS = _random.exponential(size=N) * (_random.random(N) < 0.9)
FREQUENCY = _random.integers(0, 4, N)
GROUPS = np.array([f"patient{i}@example.org" for i in _random.integers(0, 50, N)])
SITES = np.array(["north", "south"])[_random.integers(0, 2, N)]
ANIMALS = np.array(["cat", "dog", "eel"])[_random.integers(0, 3, N)]
GUESSES = np.where(_random.random(N) < 0.6, ANIMALS, ANIMALS[::-1])
CHANCES = _random.dirichlet([1, 1, 1], N)
FOLDS = (_random.normal(0.8, 0.02, (3, 7, 4)) + np.array([0, 0.01, 0.05])[:, None, None]).round(3)
MODELS = {"old": OTHER, "new": SCORE, "noise": SCORE[::-1]}
RISK = 1 / (1 + np.exp(0.8 - SCORE))
TAGS = (CHANCES + _random.normal(0, 0.2, (N, 3)) > 0.4).astype(float)
MISSES = fe.Metric("misses", attrgetter("fn"), higher_is_better=False)


def evaluate(y=Y, **options):
    return fe.evaluate(y, **{"y_score": SCORE, "n_resamples": 64, "rng": 1} | options)


def compare(y=Y, **options):
    return fe.compare(y, **{"y_score": MODELS, "n_resamples": 64, "rng": 2} | options)


def in_partitions(column):
    return pytest.importorskip("dask.array").from_array(column, chunks=len(column) // 3)


def pooled():
    """So many distinct scores that bins hold several."""
    random = np.random.default_rng(1)
    y = (random.random(70_000) < 0.02).astype(int)
    score = (random.normal(size=len(y)) + 2 * y).astype(np.float32)
    return evaluate(in_partitions(y), y_score=in_partitions(score), metrics="roc_auc")


def board(**options):
    rows = [
        {"model": "abc"[model], "dataset": f"set {dataset}", "fold": fold, "score": score}
        for (model, dataset, fold), score in np.ndenumerate(FOLDS)
    ]
    return fe.Scoreboard.from_frame(
        rows, model="model", value="score", split="fold", test_train_ratio=1 / 3, **options
    )


def validate(y=Y, **options):
    pytest.importorskip("sklearn")
    from sklearn.naive_bayes import GaussianNB
    from sklearn.tree import DecisionTreeClassifier

    models = {"bayes": GaussianNB(), "tree": DecisionTreeClassifier(max_depth=2)}
    return fe.validate(models, np.column_stack([SCORE, OTHER])[: len(y)], y, rng=3, **options)


def raised(call):
    with pytest.raises(fe.InputError) as caught:
        call()
    return caught.value.with_traceback(None)


def scores_as(values, dtype):
    return lambda: evaluate(y_score=values.astype(dtype), metrics="roc_auc")


def batch(n_rows, seed):
    """Rows with text groups and segments. Few distinct scores keep a summary of them small."""
    random = np.random.default_rng(seed)
    user = random.integers(0, 60, n_rows)
    y = random.random(n_rows) < 0.2 + user / 150
    names = np.array([f"{'usér 用户 😀'[i % 9 :]}{i}@example.org" for i in range(60)])
    return {
        "y_true": np.where(y, "ill", "well"),
        "y_score": (1 / (1 + np.exp(1 - y * user / 20 - random.normal(size=n_rows)))).round(1),
        "groups": names[user],
        "by": np.array(["north", "south"])[user % 2],
    }


def accumulator(n_rows):
    metrics = ["roc_auc", "recall@fpr=0.2", "f1", "brier"]
    options = {"pos_label": "ill", "threshold": 0.5, "n_resamples": 200, "rng": 5}
    found = fe.Accumulator(metrics=metrics, **options)
    found.update(**batch(n_rows, seed=0))
    return found


def accumulator_of_classes(n_rows):
    found, rows = fe.Accumulator(metrics=["f1_macro", "log_loss"], rng=6), np.arange(n_rows) % N
    weights = WEIGHTS[rows]
    found.update(ANIMALS[rows], y_score=CHANCES[rows], sample_weight=weights, groups=GROUPS[rows])
    return found


def scorer():
    pytest.importorskip("sklearn")
    return fe.scorer("cost@fn=5", threshold=0.3)


CASES = {
    # These come first, because importing Dask makes every exception pickle through tblib.
    "input error": lambda: raised(lambda: fe.roc_curve([0, 1], [1])),
    "failed look-up": lambda: raised(lambda: made("evaluation")["kappa"]),
    "warning": lambda: fe.StatisticalWarning("Too few rows."),
    "undefined warning": lambda: fe.UndefinedMetricWarning("No positives."),
    "evaluation": evaluate,
    "evaluation of ties": lambda: evaluate(y_score=TIED, threshold=0.5, stratify=True),
    "evaluation of labels": lambda: evaluate(y_score=None, y_pred=SCORE > 0.5),
    "evaluation with groups": lambda: evaluate(groups=GROUPS, n_jobs=1, progress=False),
    "evaluation with weights": lambda: evaluate(y_score=TIED, sample_weight=WEIGHTS),
    "evaluation with frequency": lambda: evaluate(frequency=FREQUENCY, approximate=False),
    "evaluation with everything": lambda: evaluate(
        np.where(Y, "ill", "well"),
        y_score=np.where(np.arange(N) == 5, np.nan, TIED),
        pos_label="ill",
        threshold=np.float32(0.3),
        metrics=["ROC_AUC", "recall@fpr=0.2", "tpr", MISSES],
        groups=GROUPS,
        sample_weight=WEIGHTS,
        frequency=FREQUENCY,
        by=SITES,
        nan_policy="omit",
        confidence_level=0.9,
    ),
    "evaluation by date": lambda: evaluate(
        by=[datetime.date(2020, 1, 1 + i % 2) for i in range(N)]
    ),
    "evaluation of classes": lambda: evaluate(ANIMALS, y_score=CHANCES, y_pred=GUESSES),
    "evaluation of one class against the rest": lambda: evaluate(
        ANIMALS, y_score=CHANCES, pos_label="dog", metrics=["roc_auc", "log_loss"]
    ),
    "evaluation where 0 is positive": lambda: evaluate(y_score=-SCORE, pos_label=0),
    "analytic evaluation": lambda: evaluate(metrics="roc_auc", method="analytic"),
    "evaluation without resamples": lambda: evaluate(n_resamples=0),
    "float16 scores": scores_as(SCORE, np.float16),
    "float32 scores": scores_as(TIED, np.float32),
    "extended scores": scores_as(1 + SCORE.astype(np.longdouble) * 1e-17, np.longdouble),
    "boolean scores": scores_as(SCORE > 0.5, bool),
    "int8 scores": scores_as(10 * SCORE, np.int8),
    "huge int64 scores": scores_as((10 * SCORE).astype(np.int64) - 2**62, np.int64),
    "huge uint64 scores": scores_as((10 * SCORE + 99).astype(np.uint64) + 2**63 - 99, np.uint64),
    "partitions": lambda: evaluate(in_partitions(Y), y_score=in_partitions(TIED)),
    "partitions with pooled scores": pooled,
    "partitions with groups and weights": lambda: evaluate(
        in_partitions(Y),
        y_score=in_partitions(SCORE),
        groups=in_partitions(GROUPS),
        sample_weight=in_partitions(WEIGHTS),
    ),
    "estimate": lambda: made("evaluation")["roc_auc"],
    "band": lambda: made("evaluation").roc_band([0.3, 0.1], simultaneous=True),
    "best threshold": lambda: made("evaluation").best_threshold(MISSES),
    "out-of-bag rates": lambda: made("evaluation").best_threshold().out_of_bag,
    "comparison": compare,
    "comparison with everything": lambda: compare(
        threshold={"old": 0.4, "new": 0.5, "noise": 0},
        baseline="noise",
        metrics=["roc_auc", "f1", MISSES],
        groups=GROUPS,
        sample_weight=WEIGHTS,
        by=SITES,
    ),
    "comparison of classes": lambda: compare(
        ANIMALS, y_score=None, y_pred={1: GUESSES, 2: GUESSES[::-1]}, frequency=FREQUENCY
    ),
    "analytic comparison": lambda: compare(metrics="roc_auc", method="analytic"),
    "comparison of partitions": lambda: compare(
        in_partitions(Y), y_score={"old": in_partitions(OTHER), "new": in_partitions(TIED)}
    ),
    "difference": lambda: made("comparison")["new", "roc_auc"],
    "confusion": lambda: fe.confusion_matrix(ANIMALS, GUESSES, sample_weight=WEIGHTS),
    "resampled confusions": lambda: fe.bootstrap_confusion(
        Y, y_score=SCORE, thresholds=[0, 1], n_resamples=3, groups=GROUPS, rng=4
    ),
    "curve": lambda: fe.roc_curve(Y, SCORE.round()),
    "weighted curve": lambda: fe.roc_curve(Y, SCORE.round(), sample_weight=WEIGHTS),
    "family of classifiers": lambda: fe.Curve(made("curve").confusion),
    "point": lambda: made("curve").best_threshold("youden"),
    "wilcoxon": lambda: fe.wilcoxon(TIED[:30], zero_method="pratt"),
    "wilcoxon null": lambda: fe.wilcoxon_null([1, 2.5, 2.5, 4, 5, 6]),
    "t test": lambda: fe.t_test(SCORE, OTHER, method="welch", alternative="less"),
    "interval": lambda: made("t test").confidence_interval(0.9),
    "scoreboard": lambda: fe.Scoreboard(
        {"a": [0.1 + 0.2, 0.5, 0.7], "b": [0.3, 0.4, 0.9]}, higher_is_better=False
    ),
    "scoreboard of splits": board,
    "summary": lambda: board().summary(test="corrected", baseline="a"),
    "model means": lambda: board().means(),
    "win-tie-loss": lambda: board().win_tie_loss(test="paired"),
    "tally": lambda: board().win_tie_loss()["c", "a"],
    "pairwise": lambda: board().pairwise(),
    "pair test": lambda: board().pairwise()["a", "c"],
    "friedman": lambda: board().friedman(),
    "nemenyi": lambda: board().friedman().nemenyi,
    "rank gap": lambda: board().friedman().nemenyi["a", "c"],
    "validation": lambda: validate(
        n_splits=3, n_repeats=2, groups=GROUPS, metrics=["accuracy", "roc_auc", "brier", MISSES]
    ),
    "validation by the bootstrap": lambda: validate(ANIMALS, cv=fe.OutOfBag(3), metrics="accuracy"),
    "validation by leave-one-out": lambda: validate(Y[:12], cv="loo", metrics="accuracy"),
    "score": lambda: made("validation by the bootstrap")["tree", "accuracy"],
    "held out": lambda: made("validation").predictions("tree"),
    "splits": lambda: made("validation by the bootstrap").splits,
    "uncorrected t test": lambda: made("validation").test("bayes", "tree", method="paired"),
    "uncorrected wilcoxon": lambda: made("validation").test("bayes", "tree", method="wilcoxon"),
    "metric": lambda: MISSES,
    "splitter": lambda: fe.OutOfBag(2, random_state=5),
}
IN_VERSION = {1: list(CASES)}
CASES |= {
    "bayesian tests": lambda: board().bayesian(0.01, baseline="a", rng=0),
    "bayesian test": lambda: made("bayesian tests")["a", "c"],
    "evaluation by two columns": lambda: evaluate(
        threshold=0.5, metrics=["roc_auc", "recall"], by={"site": SITES, "high": OTHER > 0}
    ),
    "evaluation of a falling marker": lambda: evaluate(
        y_score=-TIED, lower_is_positive=True, threshold=-0.5
    ),
    "evaluation of logits": lambda: evaluate(logits=True, metrics=["roc_auc", "log_loss"]),
    "evaluation of risks": lambda: evaluate(
        y_score=RISK, metrics=["calibration_slope", "oe_ratio", "ece", "net_benefit@threshold=0.3"]
    ),
    "evaluation of ratios": lambda: evaluate(threshold=0.5, metrics=["lr_positive", "dor"]),
    "evaluation of results": lambda: evaluate(None, y_score=Y, metrics="mean", groups=GROUPS),
    "evaluation of each class": lambda: evaluate(ANIMALS, y_score=CHANCES, metrics="recall[*]"),
    "multilabel evaluation": lambda: evaluate(
        np.where(np.arange(N)[:, None] == [3, 5, 8], np.nan, TAGS),
        y_score=CHANCES,
        multilabel=True,
        labels=["sea", "sky", "tree"],
        threshold=0.4,
        nan_policy="omit",
    ),
    "evaluation of a table": lambda: fe.evaluate(
        fe.Confusion.from_counts(tp=9, fn=10, fp=10, tn=15), n_resamples=64, rng=1
    ),
    "curve estimate": lambda: made("evaluation of risks").curve("calibration", [0.2, 0.5]),
    "contrast": lambda: made("evaluation by two columns").contrast(),
    "contrast of ratios": lambda: made("evaluation by two columns").contrast(
        ("north", True), ratio=True
    ),
    "gap": lambda: made("contrast")["recall", ("south", False)],
    "comparison by site": lambda: compare(metrics="roc_auc", by=SITES, n_resamples=400),
    "gate": lambda: made("comparison by site").gate({"roc_auc": "2%"}),
    "leaderboard": lambda: made("comparison by site").leaderboard(),
    "standing": lambda: made("leaderboard")["new"],
    "scorer": scorer,
    "held accumulator": lambda: accumulator(500),
    "folded accumulator": lambda: accumulator(1_000_100),
    "folded accumulator of classes": lambda: accumulator_of_classes(1_200_000),
}
IN_VERSION[2] = list(CASES)
CASES |= {
    "evaluation of breakdowns": lambda: evaluate(
        by={"site": SITES, "day": np.datetime64("2020-01-01T00") + np.arange(N) // 3},
        crossed=False,
        period="day",
        threshold=0.5,
        metrics=["roc_auc", "lr_positive"],
    ),
    "contrast in a breakdown": lambda: made("evaluation of breakdowns").contrast(("site", "north")),
    "evaluation of sequences": lambda: fe.evaluate(
        np.where(np.arange(N) % 7, ANIMALS, "pad").reshape(-1, 4),
        y_pred=GUESSES.reshape(-1, 4),
        **{
            "multidim": True,
            "ignore_index": "pad",
            "background": "eel",
            "n_resamples": 64,
            "rng": 1,
        },
    ),
    "pooled": lambda: evaluate(by=ANIMALS).pool(),
    "mean of segments": lambda: made("comparison by site").mean_of_segments("new"),
    "recipes": lambda: compare(
        y_score=MODELS | {"tied": TIED}, metrics="roc_auc", n_resamples=128
    ).over_runs({"a": ["old", "noise"], "b": ["new", "tied"]}),
    "gate of recipes": lambda: made("recipes").gate({"roc_auc": 0.02}),
    "slices": lambda: fe.find_slices(
        y_score=np.where(SITES == "north", Y, 1), features={"site": SITES}, metric="mean", rng=0
    ),
    "slice": lambda: made("slices")[0],
    "threshold under a constraint": lambda: made("evaluation").best_threshold("recall@fpr=0.2"),
    "validation with intervals": lambda: validate(n_splits=3, metrics=["accuracy", "roc_auc"]),
    "folded accumulator with signs": lambda: accumulator_of_classes(1_100_000),
}
IN_VERSION["2-0.3.0"] = [name for name in CASES if name not in IN_VERSION[2]]


@cache
def made(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fe.StatisticalWarning)
        return CASES[name]()


def plain(value):
    """Anything that a result gives, as JSON can hold it. A result gives its public attributes."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if hasattr(value, "to_dicts"):
        names = (
            [f.name for f in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        )
        attributes = {name: getattr(value, name) for name in names if not name.startswith("_")}
        return plain(attributes | {"type": type(value).__name__, "rows": value.to_dicts()})
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if np.iterable(value) else str(value)


def attempt(call):
    try:
        return call()
    except fe.InputError:
        return "refused"


def _best(ev):
    best = ev.best_threshold("youden")
    return [best.index, best.threshold, best.sensitivity, best.specificity, best.confusion]


def _account(r):
    return [list(r), r.options, r.seed, r.metrics]


def _interval(test):
    return [test, attempt(test.confidence_interval)]


_READINGS = {
    "Evaluation": lambda ev: [
        ev,
        *_account(ev),
        [ev[metric, segment].value for metric in ev.metrics for segment in ev.segments],
        attempt(lambda: _best(ev)),
        attempt(lambda: ev.roc_band().tpr),
    ],
    "Comparison": lambda cmp: [cmp, *_account(cmp), cmp.models, cmp.segments],
    "Confusion": lambda cm: [cm, cm.labels, cm.pos_label, cm.seed, cm.metric("accuracy")],
    "Curve": lambda curve: [curve, curve.metric("roc_auc"), curve.best_threshold()],
    "WilcoxonResult": _interval,
    "TTestResult": _interval,
    "UncorrectedT": _interval,
    "UncorrectedWilcoxon": _interval,
    "WilcoxonNull": lambda null: [null, null.critical_value(0.2)],
    "Scoreboard": lambda b: [
        b,
        b.summary().to_dicts(),
        attempt(lambda: b.win_tie_loss(test="corrected").to_dicts()),
    ],
    "ModelMeans": lambda means: [means, means["b", "set 2"]],
    "Validation": lambda v: [
        v,
        *_account(v),
        v.scores(),
        [v.predictions(model) for model in v.models],
        attempt(lambda: v.test("bayes", "tree").to_dicts()),
    ],
    "Contrast": lambda gaps: [gaps, list(gaps), gaps.segments],
    "Slices": lambda slices: [slices, list(slices)],
    "Gate": lambda gate: [gate, bool(gate), gate.models],
    "Leaderboard": lambda board: [board, list(board), board.models],
    "Accumulator": lambda acc: [
        repr(acc),
        [[e.metric, e.segment, e.value, e.n] for e in acc.result()],
    ],
    "MetricScorer": lambda scorer: repr(scorer),
    "Splits": lambda splits: [splits, splits.test_train_ratio],
    "Metric": lambda m: [m.name, m.higher_is_better, made("curve").metric(m)],
    "OutOfBag": lambda cv: [cv.n_splits, cv.random_state, list(cv.split(np.zeros(6)))],
}


def numbers(result):
    """What a result holds, and what it computes without drawing resamples."""
    kind = type(result).__name__
    if isinstance(result, Exception):
        return [kind, str(result), isinstance(result, KeyError)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fe.StatisticalWarning)
        return plain([kind, _READINGS.get(kind, lambda r: r)(result)])


def resampled_numbers(result):
    """What an evaluation computes by drawing resamples of its rows."""
    if not isinstance(result, fe.Evaluation):
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fe.StatisticalWarning)
        band = attempt(lambda: result.roc_band([0.1, 0.3, 0.6]).to_dicts())
        return plain([band, attempt(lambda: result.best_threshold().to_dicts())])
