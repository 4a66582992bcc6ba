"""The numbers, against scikit-learn and brute force."""

import numpy as np
import pytest

import fasteval as fe
from fasteval._validation import scoring
from fasteval._validation.optimism import blend
from tests.validation.estimators import Answers, Nearest

pytest.importorskip("sklearn")

from scipy import sparse
from sklearn import metrics as skm
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import LeaveOneOut, TimeSeriesSplit, cross_val_predict, cross_validate
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

SHARED = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "mcc": "matthews_corrcoef",
    "f1_macro": "f1_macro",
    "precision_weighted": "precision_weighted",
    "log_loss": "neg_log_loss",
}
BINARY = {name: name for name in ("recall", "f1", "jaccard", "roc_auc", "average_precision")}
BINARY["brier"] = "neg_brier_score"
MULTICLASS = {"roc_auc_macro": "roc_auc_ovr", "roc_auc_weighted": "roc_auc_ovr_weighted"}


def assert_as_cross_validate(model, X, y, scorers, **options):
    v = fe.validate({"m": model}, X, y, metrics=list(scorers), rng=1, **options)
    expected = cross_validate(model, X, y, cv=v.splits, scoring=scorers, error_score="raise")
    for name, scorer in scorers.items():
        scores = expected[f"test_{name}"] * (-1 if str(scorer).startswith("neg_") else 1)
        assert v["m", name].scores == pytest.approx(scores, abs=1e-12), name
        assert v["m", name].value == pytest.approx(scores.mean(), abs=1e-12)
    return v


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"cv": 2, "n_repeats": 2},
        {"cv": "holdout", "n_repeats": 2},
        {"cv": "bootstrap", "n_splits": 2},
        {"cv": 3, "groups": np.arange(120) // 4},
        {"cv": TimeSeriesSplit(2)},
    ],
)
def test_scores_equal_cross_validate(make, n_classes, options):
    scorers = SHARED | (BINARY if n_classes == 2 else MULTICLASS)
    assert_as_cross_validate(LogisticRegression(), *make(120, n_classes), scorers, **options)


@pytest.mark.parametrize("model", [SVC(), GaussianNB(), KNeighborsClassifier()])
@pytest.mark.parametrize("pos_label", ["fraud", "ok"])
def test_either_text_label_can_be_positive(make, model, pos_label):
    X, y = make()
    methods = ("decision_function", "predict_proba")
    scorers = {
        "roc_auc": "roc_auc",
        "f1": skm.make_scorer(skm.f1_score, pos_label=pos_label),
        "average_precision": skm.make_scorer(
            skm.average_precision_score, response_method=methods, pos_label=pos_label
        ),
    }
    labels = np.array(["ok", "fraud"], object)[y]
    # One at a time: cross_validate reuses one scorer's column for another with another pos_label.
    for name in reversed(scorers):
        one = {name: scorers[name]}
        v = assert_as_cross_validate(model, X, labels, one, cv=2, pos_label=pos_label)
    held = v.predictions("m")
    assert held.y_true.tolist() == labels[held.row].tolist()
    pooled = skm.roc_auc_score(held.y_true == pos_label, held.y_score)
    assert v["m", "roc_auc"].out_of_fold == pytest.approx(pooled)


def test_metrics_that_favour_no_class_need_no_pos_label(make):
    X, y = make()
    scorers = {"roc_auc": "roc_auc", "log_loss": "neg_log_loss", "accuracy": "accuracy"}
    model = LogisticRegression(class_weight={"a": 3, "b": 1})
    assert_as_cross_validate(model, X, np.array(["a", "b"])[y].tolist(), scorers, cv=3)


@pytest.mark.parametrize("form", [sparse.coo_matrix, sparse.csc_array, np.asfortranarray, list])
def test_forms_of_x(make, form):
    X, y = make()
    assert_as_cross_validate(LogisticRegression(), form(X), y, {"roc_auc": "roc_auc"}, cv=3)


def test_texts(make):
    X, y = make()
    texts = [" ".join(f"w{i}v{round(value) + 9}" for i, value in enumerate(row)) for row in X]
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    assert_as_cross_validate(model, texts, y, {"roc_auc": "roc_auc"}, cv=3)


@pytest.mark.parametrize("cv", ["holdout", fe.OutOfBag(3)])
def test_precomputed_kernel(make, cv):
    X, y = make()
    scorers = {"accuracy": "accuracy", "roc_auc": "roc_auc"}
    assert_as_cross_validate(make_pipeline(SVC(kernel="precomputed")), X @ X.T, y, scorers, cv=cv)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_keep_their_columns_and_pair_by_position(make, library):
    module = pytest.importorskip(library)
    X, y = make()
    frame, labels = module.DataFrame(dict(zip("abc", X.T, strict=True))), module.Series(y)
    if library == "pandas":
        frame.index = np.arange(120)[::-1] // 2
        labels = labels.astype("category").set_axis(np.arange(120) + 7)
    model = make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), GaussianNB())
    v = fe.validate({"m": model}, frame, labels, cv=3, rng=0)
    assert v.scores() == fe.validate({"m": GaussianNB()}, X[:, :2], y, cv=3, rng=0).scores()


@pytest.mark.parametrize("labels", [[False, True], [-1, 1], [0.0, 1.0], np.array([0, 1], object)])
def test_usual_labels_have_a_positive_class(make, labels):
    X, y = make()
    options = {"cv": 2, "rng": 0, "metrics": ["f1", "average_precision"]}
    v = fe.validate(GaussianNB(), X, [labels[code] for code in y], **options)
    assert v.scores() == fe.validate(GaussianNB(), X, y, **options).scores()


@pytest.mark.parametrize("missing", [0, 1, 2])
@pytest.mark.parametrize("model", [GaussianNB(), RidgeClassifier()])
def test_columns_follow_the_classes_when_training_lacks_one(make, model, missing):
    X, y = make(120, 3)
    train, test = np.flatnonzero(y[:60] != missing), np.arange(60, 120)
    with pytest.warns(fe.StatisticalWarning, match=rf"\({missing}\) have no training row"):
        v = fe.validate({"m": model}, X, y, cv=[(train, test)], metrics="roc_auc_macro")
    model.fit(X[train], y[train])
    if hasattr(model, "predict_proba"):
        columns = model.predict_proba(X[test]).T
    else:
        columns = np.outer([-1, 1], model.decision_function(X[test]))
    areas = [
        skm.roc_auc_score(y[test] == label, column)
        for label, column in zip(model.classes_, columns, strict=True)
    ]
    assert v["m", "roc_auc_macro"].value == pytest.approx(np.mean([*areas, 0.5]))


def test_columns_follow_the_estimators_own_order(make):
    X, y = make()
    model = Answers(predict_proba=lambda n: np.tile([0.9, 0.1], (n, 1)))
    model.classes_ = [1, 0]
    held = fe.validate({"m": model}, X, y, cv=2, metrics="brier").predictions("m")
    assert set(held.y_proba) == {0.9}


def test_the_mean_of_folds_is_not_the_pooled_value():
    class Echo(Nearest):
        def decision_function(self, X):
            return X[:, 0]

    X, folds = np.array([[0.4], [0.3], [0.8], [0.7]]), [([2, 3], [0, 1]), ([0, 1], [2, 3])]
    score = fe.validate(Echo(), X, [1, 0, 1, 0], cv=folds, metrics="roc_auc")["Echo", "roc_auc"]
    assert (score.value, score.out_of_fold, score.std) == (1, 0.75, 0)


@pytest.mark.parametrize("cv", ["loo", "auto", LeaveOneOut()])
def test_leave_one_out_reports_the_pooled_value(make, cv):
    X, y = make(20)
    v = fe.validate({"m": GaussianNB()}, X, y, cv=cv)
    predicted = cross_val_predict(GaussianNB(), X, y, cv=LeaveOneOut())
    assert v["m", "f1"].value == pytest.approx(skm.f1_score(y, predicted))
    assert v["m", "accuracy"].scores.tolist() == (predicted == y).tolist()
    assert "Mean" not in repr(v)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "discrimination_slope"])
@pytest.mark.parametrize(
    "options", [{"cv": "loo"}, {"cv": LeaveOneOut()}, {"cv": "loo", "groups": np.arange(12) // 3}]
)
def test_leave_one_out_refuses_to_rank(make, metric, options):
    with pytest.raises(fe.InputError, match=f"biases '{metric}'"):
        fe.validate(DummyClassifier(), *make(12), metrics=metric, **options)


@pytest.mark.parametrize(
    ("n_rows", "n_positives", "n_folds"), [(30, 15, 10), (30, 3, 3), (90, 4, 4)]
)
def test_auto_ranks_within_folds_that_hold_both_classes(n_rows, n_positives, n_folds):
    X, y = np.zeros((n_rows, 1)), np.arange(n_rows) < n_positives
    (score,) = fe.validate(DummyClassifier(), X, y, cv="auto", metrics="roc_auc", rng=0)
    assert score.scores.tolist() == [0.5] * n_folds


def test_forecasts_of_each_next_row_are_ranked_together(make):
    X, y = make(40)
    cv = [(range(row), [row]) for row in range(20, 40)]
    (score,) = fe.validate(GaussianNB(), X, y, cv=cv, metrics="roc_auc")
    risks = [
        GaussianNB().fit(X[train], y[train]).predict_proba(X[test])[0, 1] for train, test in cv
    ]
    assert score.value == pytest.approx(skm.roc_auc_score(y[20:], risks))


def test_a_rare_class_leaves_the_mean_undefined_but_not_the_pooled_value(make, recwarn):
    X, y = make()[0], np.arange(120) < 3
    v = fe.validate({"m": Nearest()}, X, y, metrics="recall", rng=0)
    assert [warning.category for warning in recwarn] == [fe.UndefinedMetricWarning]
    assert "NaN on 7 of 10 splits" in v.warnings[0]
    held, score = v.predictions("m"), v["m", "recall"]
    assert np.isnan([score.value, score.std]).all()
    assert score.n_undefined == 7
    assert score.out_of_fold == skm.recall_score(held.y_true, held.y_pred)


def test_one_fit_a_split_and_one_batch_of_matrices(make):
    fits, shapes = [], []

    class Counting(Nearest):
        def fit(self, X, y):
            fits.append(len(y))
            super().fit(X, y)

    def cost(cm):
        shapes.append(cm.matrix.shape)
        return 5 * cm.fn + cm.fp

    metrics = [fe.Metric("cost", cost, higher_is_better=False), "f1", "mcc"]
    v = fe.validate({"m": Counting()}, *make(), cv=4, n_repeats=2, metrics=metrics)
    assert fits == [90] * 8
    assert (8, 2, 2) in shapes
    held = v.predictions("m")
    costs = np.where(held.y_true == 1, 5, 1) * (held.y_true != held.y_pred)
    assert v["m", "cost"].scores.tolist() == np.bincount(held.split, costs).tolist()
    assert v["m", "cost"].higher_is_better is False


def test_many_classes_are_counted_in_several_batches(make, monkeypatch):
    options = {"cv": 7, "rng": 0, "metrics": ["accuracy", "kappa"]}
    whole = fe.validate(Nearest(), *make(120, 3), **options)
    monkeypatch.setattr(scoring, "_MOST_CELLS", 20)
    parts = fe.validate(Nearest(), *make(120, 3), **options)
    assert (parts.scores(), parts.to_json()) == (whole.scores(), whole.to_json())


def test_632_against_the_definition(make):
    X, y = make(45, 3)
    model = KNeighborsClassifier(3)
    v = fe.validate({"m": model}, X, y, cv=fe.OutOfBag(6, 0), metrics=["error", "accuracy", "mcc"])
    misses = {}
    for train, test in v.splits:
        for row, label in zip(test, model.fit(X[train], y[train]).predict(X[test]), strict=True):
            misses.setdefault(row, []).append(label != y[row])
    assert len(misses) < len(y)
    fitted = model.fit(X, y).predict(X)
    e, g = np.mean(fitted != y), np.mean(fitted[:, None] != y)
    big_e = np.mean([np.mean(row) for row in misses.values()])
    assert e < big_e < g
    weight = 0.632 / (1 - 0.368 * (big_e - e) / (g - e))
    assert v["m", "error"].point632 == pytest.approx(0.368 * e + 0.632 * big_e)
    assert v["m", "error"].point632plus == pytest.approx((1 - weight) * e + weight * big_e)
    assert v["m", "accuracy"].point632plus == pytest.approx(1 - v["m", "error"].point632plus)
    assert v["m", "mcc"].point632 is None


@pytest.mark.parametrize(
    ("errors", "expected"),
    [((0.4, 0.7, 0.5), 783 / 1250), ((0.3, 0.2, 0.5), 0.2368), ((0.5, 0.6, 0.5), 0.5632)],
)
def test_632_plus_clips_the_overfitting_rate(errors, expected):
    assert blend(*errors)[1] == pytest.approx(expected)


def test_632_plus_sees_through_one_neighbour_on_noise():
    X, y = np.random.default_rng(0).normal(size=(400, 3)), np.arange(400) % 2
    score = fe.validate({"m": Nearest()}, X, y, cv="bootstrap", n_splits=20, rng=0)["m", "accuracy"]
    assert score.point632 == pytest.approx(0.684, abs=0.04)
    assert score.point632plus == pytest.approx(0.5, abs=0.06)


def test_log_loss_clips_every_model_alike():
    from sklearn.tree import DecisionTreeClassifier

    class InSinglePrecision(DecisionTreeClassifier):
        def predict_proba(self, X):
            return super().predict_proba(X).astype(np.float32)

    X, y = np.random.default_rng(0).normal(size=(200, 1)), np.arange(200) % 2
    models = {"double": DecisionTreeClassifier(), "single": InSinglePrecision()}
    found = fe.validate(models, X, y, cv=2, metrics=["log_loss", "error"], rng=0)
    expected = -np.log(np.finfo(np.float32).eps) * found["double", "error"].value
    assert [found[name, "log_loss"].value for name in models] == pytest.approx([expected] * 2, 1e-5)
