import numpy as np
import pytest

import fasteval as fe
from tests.validation.estimators import Answers, Nearest, Unfittable

pytest.importorskip("sklearn")

from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, LeavePOut
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X = np.random.default_rng(0).normal(size=(60, 2))
Y = np.arange(60) % 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": {}}, "a dict of one or more"),
        ({"estimators": [SVC()]}, "a dict of one or more"),
        ({"estimators": SVC}, r"instance: SVC\(\)"),
        ({"estimators": {"s": StandardScaler()}}, "'s'.* no predict method"),
        ({"estimators": SVC(kernel="precomputed")}, r"shape \(60, 60\)"),
        ({"X": X[1:]}, "`X` has 59, `y` has 60"),
        ({"X": {"a": Y}}, "Make a data frame"),
        ({"X": None}, "`X` must be"),
        ({"y": None}, "`y` is None"),
        ({"y": X}, "`y` has shape"),
        ({"y": X[:, 0]}, "only classifiers"),
        ({"y": [None, *Y[1:]]}, "1 missing value.*or remove those rows"),
        ({"y": Y * 0}, "only the class 0"),
        ({"y": ["a", "b"] * 30, "metrics": "f1"}, "'a', 'b'. Name it with `pos_label`"),
        ({"y": ["a", "b"] * 30, "metrics": "average_precision"}, "`pos_label`"),
        ({"y": np.arange(60) % 3, "metrics": "roc_auc"}, "roc_auc_macro"),
        ({"y": [2, *Y[1:]], "cv": "holdout"}, "class 2 has 1 row"),
        ({"groups": Y[1:]}, "`groups` has 59"),
        ({"groups": Y * 0}, "one group"),
        ({"groups": Y}, "there are 2 groups"),
        ({"groups": np.arange(60) % 7, "cv": KFold(3)}, "groups on both sides"),
        ({"metrics": "acuracy"}, "Did you mean 'accuracy'"),
        ({"metrics": fe.Metric("split", len)}, "Rename that metric"),
        ({"metrics": fe.Metric("cost", lambda cm: 1)}, "one number for each matrix"),
        ({"cv": "kfolds"}, "Did you mean 'kfold'"),
        ({"cv": None}, "`cv` must be one of"),
        ({"cv": KFold}, "`cv` must be one of"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 0.2}, "whole number"),
        ({"cv": 31}, "largest class has 30 rows"),
        ({"cv": KFold(61)}, "cannot split these data"),
        ({"cv": GroupKFold()}, "cannot split these data.*groups"),
        ({"cv": LeavePOut(20)}, "limit of 1,000,000 splits"),
        ({"n_repeats": 10**9}, "limit of 1,000,000 splits"),
        ({"n_repeats": 0}, "`n_repeats` must be at least 1"),
        ({"test_size": 0.2}, '`test_size` has no effect.*"holdout"'),
        ({"cv": 5, "n_splits": 3}, "`n_splits` has no effect"),
        ({"cv": "auto", "n_splits": 3}, "`n_splits` has no effect"),
        ({"cv": "loo", "n_repeats": 2}, "`n_repeats` has no effect"),
        ({"cv": KFold(), "n_repeats": 2}, "`n_repeats` has no effect"),
        ({"cv": "bootstrap", "n_splits": 2, "n_repeats": 2}, "Give only one"),
        ({"cv": "holdout", "test_size": 20.0}, "For 20%, give 0.2"),
        ({"cv": "holdout", "test_size": 60}, "from 1 to 59"),
        ({"cv": "holdout", "test_size": 0.001}, "Change `test_size`"),
        ({"cv": []}, "no splits"),
        ({"cv": ([0, 1, 2], [3, 4, 5])}, r"cv=\[\(train, test\)\]"),
        ({"cv": ([0, 1], [3, 4])}, r"cv=\[\(train, test\)\]"),
        ({"cv": [([0, 1], [2]), ([0, 1], [1, 2])]}, "Split 1 .* such as row 1"),
        ({"cv": [([0, 1], [2, 2])]}, "row 2 more than once"),
        ({"cv": [([0, 1], [])]}, "test rows .* are empty"),
        ({"cv": [([0, 1], [60])]}, "include 60"),
        ({"cv": [([0, -1], [59])]}, "include -1"),
        ({"cv": [([0, 1], [2.5])]}, "integer positions"),
        ({"cv": [([True, False], [5])]}, "mask of length 2"),
        ({"n_jobs": 0}, "`n_jobs` cannot be 0"),
        ({"progress": "yes"}, "`progress` must be"),
        ({"rng": -1}, "`rng` must be"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_refused_before_any_fit(options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.validate(**{"estimators": Unfittable(), "X": X, "y": Y} | options)


def test_splits_that_cannot_fit_in_memory_are_refused():
    y = np.arange(1_000_000) % 2
    with pytest.raises(fe.InputError, match="Ask for fewer splits"):
        fe.validate(Unfittable(), y, y, cv="bootstrap", n_splits=1_000_000)


def test_labels_of_an_index_are_not_taken_for_positions():
    frame = pytest.importorskip("pandas").DataFrame(X)
    assert len(fe.validate(Nearest(), frame, Y, cv=[(frame.index[:40], frame.index[40:])]).splits)
    frame = frame[::-1]
    with pytest.raises(fe.InputError, match="get_indexer"):
        fe.validate(Unfittable(), frame, Y, cv=[(frame.index[:40], frame.index[40:])])


@pytest.mark.parametrize(
    ("model", "metric", "message"),
    [
        (LinearRegression(), "accuracy", "the classes in `y` are 0, 1, 2"),
        (Answers(predict=lambda n: [0]), "accuracy", r"shape \(1,\) for 30 rows"),
        (Nearest(), "roc_auc_macro", "no predict_proba or decision_function"),
        (SVC(), "log_loss", "no predict_proba, which"),
        (SVC(decision_function_shape="ovo"), "roc_auc_macro", "pairs of classes"),
        (Answers(predict_proba=lambda n: np.full((n, 3), 0.9)), "log_loss", "misses 1 by 1.7"),
        (Answers(predict_proba=lambda n: np.ones((n, 2))), "brier", "a column for each class"),
        (Answers(predict_proba=lambda n: np.full((n, 3), 2)), "brier", "outside 0 to 1"),
        (Answers(predict_proba=lambda n: np.full((n, 3), np.nan)), "brier", "NaN or infinity"),
    ],
)
def test_unusable_answers(model, metric, message):
    with pytest.raises(fe.InputError, match=f"Model 'm' failed on split 0: .*{message}"):
        fe.validate({"m": model}, X, np.arange(60) % 3, cv=2, metrics=metric)


def test_indexes_in_another_order(make):
    pd = pytest.importorskip("pandas")
    features, labels = make(30)
    frame, labels = pd.DataFrame(features), pd.Series(labels)
    assert not fe.validate(Nearest(), frame[::-1], labels[::-1], cv=2, metrics="accuracy").warnings
    with pytest.raises(fe.InputError, match="`X` and `y` have the same index labels"):
        fe.validate(Nearest(), frame, labels[::-1], cv=2, metrics="accuracy")
