import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fasteval as fe
from tests.validation.estimators import Nearest

pytest.importorskip("sklearn")

from sklearn.dummy import DummyClassifier
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB

MODELS = {"bayes": GaussianNB(), "nearest": Nearest()}


def wilson(share, n, level=0.95):
    z = stats.norm.isf((1 - level) / 2)
    reach = z * math.sqrt(share * (1 - share) / n + z * z / (4 * n * n))
    return [(share + z * z / (2 * n) + side * reach) / (1 + z * z / n) for side in (-1, 1)]


@pytest.mark.parametrize("level", [0.95, 0.8])
@pytest.mark.parametrize(
    "options", [{"cv": 3}, {"cv": 5, "n_repeats": 6}, {"cv": "holdout", "n_repeats": 4}]
)
def test_splits_get_the_wider_of_nadeau_and_bengio_and_half_the_rows(make, options, level):
    v = fe.validate(
        MODELS, *make(200), metrics="accuracy", confidence_level=level, rng=0, **options
    )
    train, test = v.splits[0]
    for score in v:
        n, held = len(score.scores), v.predictions(score.model)
        error = score.scores.std(ddof=1) * math.sqrt(1 / n + v.test_train_ratio)
        low, high = stats.t.interval(level, n - 1, score.value, error)
        rows, first = np.unique(held.row, return_index=True)
        share = (held.y_true == held.y_pred)[first].mean()
        floor = np.array(wilson(share, len(rows) / 2, level)) - share + score.value
        expected = max(min(low, floor[0]), 0), min(max(high, floor[1]), 1)
        assert (score.low, score.high) == pytest.approx(expected)
        assert score.method == "corrected t"
    assert v.test_train_ratio == pytest.approx(len(test) / len(train), rel=0.02)


def test_leave_one_out_counts_each_row_as_half(make):
    (score,) = fe.validate(Nearest(), *make(60), cv="loo", metrics="accuracy")
    assert [score.low, score.high] == pytest.approx(wilson(score.value, 30))
    assert f"{score:.2f}" == f"{score.value:.2f} ({score.low:.2f} to {score.high:.2f})"
    assert float(score) == score.value


@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_hold_out_is_a_test_set(make, n_classes):
    X, y = make(400, n_classes)
    groups, area = np.arange(400) // 4, "roc_auc" if n_classes == 2 else "roc_auc_macro"
    models = {"sharp": GaussianNB(), "blurred": GaussianNB(var_smoothing=1)}
    metrics = [area, "brier", "mcc"]
    v = fe.validate(models, X, y, cv="holdout", metrics=metrics, groups=groups, rng=3)
    ((train, test),) = v.splits
    fits = {name: own.fit(X[train], y[train]) for name, own in models.items()}
    for metric in metrics:
        key, method = ("y_pred", "predict") if metric == "mcc" else ("y_score", "predict_proba")
        outputs = {name: getattr(own, method)(X[test]) for name, own in fits.items()}
        options = {"metrics": metric, "groups": groups[test], "rng": 3}
        own, score = (
            fe.evaluate(y[test], **{key: outputs["sharp"]}, **options)[metric],
            v["sharp", metric],
        )
        assert (score.value, score.low, score.high) == pytest.approx((own.value, own.low, own.high))
        assert score.method == own.method
        gap = fe.compare(y[test], **{key: outputs}, **options)["blurred", metric]
        assert f"{gap.low:.4f} to {gap.high:.4f}" in repr(v)


@pytest.mark.parametrize("options", [{}, {"cv": "loo"}, {"cv": "bootstrap", "n_splits": 5}])
def test_a_perfect_score_is_not_certain(options):
    y = np.arange(40) % 2
    (score,) = fe.validate(Nearest(), y[:, None] * 1.0, y, metrics="accuracy", rng=0, **options)
    assert (score.value, score.high) == (1, 1)
    assert score.low < 0.05 ** (1 / 40)


@settings(max_examples=8, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([2, 4]))
def test_bounds_hold_the_value_within_the_range(make, seed, cv):
    ranges = {"accuracy": (0, 1), "mcc": (-1, 1), "brier": (0, 1), "log_loss": (0, math.inf)}
    for score in fe.validate(GaussianNB(), *make(40, seed=seed), cv=cv, metrics=ranges, rng=seed):
        least, most = ranges[score.metric]
        assert least <= score.low < score.value < score.high <= most


def test_a_count_has_an_interval_on_the_scale_of_a_split(make):
    cost = fe.Metric("cost", lambda cm: cm.fn + cm.fp, higher_is_better=False)
    v = fe.validate({"m": GaussianNB()}, *make(200), cv=5, metrics=cost, rng=0)
    score = v["m", "cost"]
    assert score.high == pytest.approx(
        score.value + stats.t.ppf(0.975, 4) * score.std * math.sqrt(1 / 5 + 1 / 4)
    )
    v = fe.validate(DummyClassifier(), *make(200), cv=5, metrics=cost, rng=0)
    assert "No interval for 'cost': the held-out rows show no variation" in repr(v)


def test_two_groups_give_no_interval_and_say_why(make):
    v = fe.validate(Nearest(), *make(), cv=2, groups=np.arange(120) // 60, metrics="accuracy")
    (score,) = v
    assert (score.method, math.isnan(score.low), f"{score:.1f}") == (
        "none",
        True,
        f"{score.value:.1f}",
    )
    assert "No interval for 'accuracy'" in repr(v)
    assert "group" in repr(score)


@pytest.mark.parametrize("n_repeats", [1, 3])
def test_the_matrix_is_the_mean_over_repeats(make, n_repeats):
    X, y = make(90, 3)
    y = np.array(["ant", "bee", "cat"])[y]
    v = fe.validate({"m": GaussianNB()}, X, y, cv=3, n_repeats=n_repeats, rng=0)
    repeats = [v.splits[start : start + 3] for start in range(0, len(v.splits), 3)]
    matrices = [confusion_matrix(y, cross_val_predict(GaussianNB(), X, y, cv=cv)) for cv in repeats]
    assert v.confusion("m").matrix == pytest.approx(np.mean(matrices, axis=0))
    assert v.confusion("m").labels == ["ant", "bee", "cat"]
    drawn = fe.validate({"m": GaussianNB()}, X, y, cv="holdout", n_repeats=2, test_size=3, rng=0)
    assert drawn.confusion("m").matrix.sum() == 3


def test_text_classes_need_a_positive_one_only_for_a_metric_that_does(make):
    X, y = make()
    y = np.array(["ham", "spam"])[y]
    v = fe.validate(GaussianNB(), X, y, cv=3)
    assert v.metrics == ("accuracy", "balanced_accuracy", "f1_macro", "mcc")
    with pytest.raises(fe.InputError, match="pos_label"):
        fe.validate(GaussianNB(), X, y, metrics="recall")


def test_it_shows_its_work_under_the_users_names(make):
    v = fe.validate(MODELS, *make(), cv=5, n_repeats=2, metrics="accuracy", rng=0)
    test = pickle.loads(pickle.dumps(v.test("nearest", "bayes")))
    assert repr(test).startswith("t test of nearest - bayes in accuracy")
    for part in ("Differences from bayes", f"{test.pvalue:.3g}", "Report the mean", "on 96 rows"):
        assert part in repr(v)
    for part in (fe.__version__, "5-fold", "repeated 2 times", "120 rows", "Nadeau", "Holm"):
        assert part in v.describe_methods()
    alone = fe.validate(Nearest(), *make(), cv="holdout", metrics="accuracy").describe_methods()
    assert "25% of the rows" in alone
    assert "Nadeau" not in alone
    assert "Holm" not in alone


def test_the_interval_of_a_metric_that_small_folds_inflate():
    rng, n_covered = np.random.default_rng(0), 0
    for seed in range(10):
        y = rng.integers(2, size=300)
        X = rng.normal(y, 1)[:, None]  # The model is the true one, so it is nearly calibrated.
        v = fe.validate(GaussianNB(), X, y, metrics=["ece", "ks"], rng=seed)
        truths = 0.02, 2 * stats.norm.cdf(0.5) - 1
        n_covered += sum(own.low <= true <= own.high for own, true in zip(v, truths, strict=True))
    assert n_covered >= 18
    assert "inflate 'ece', 'ks'" in repr(v)
