"""Seeds, failures and warnings, wherever the fits run."""

import os
import time
import traceback
import warnings

import numpy as np
import pytest

import fasteval as fe
from tests.validation.estimators import Fails, GlobalGuesser, Grumbler, Guesser, Nearest

pytest.importorskip("sklearn")

import joblib
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeClassifier


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["sequential", "threading", "loky", "dask"])
def backend(request):
    options = {"n_jobs": 2}
    if request.param == "dask":
        options = {"client": request.getfixturevalue("cluster")}
    with joblib.parallel_config(backend=request.param, **options):
        yield request.param


def test_the_same_rng_gives_the_same_result(make, backend):
    search = GridSearchCV(ExtraTreeClassifier(), {"max_depth": [2, 9]}, cv=KFold(2, shuffle=True))
    models = {"pipe": make_pipeline(ExtraTreeClassifier()), "search": search, "own": Guesser()}
    options = {"cv": "bootstrap", "n_splits": 4, "rng": 3}
    v = fe.validate(models, *make(), **options)
    with joblib.parallel_config(backend="sequential"):
        reordered = fe.validate(dict(reversed(models.items())), *make(), **options)
    for score in v:
        assert score.to_dicts() == reordered[score.model, score.metric].to_dicts()
    assert search.cv.random_state is search.estimator.random_state is None
    assert not hasattr(search, "best_params_")


def test_draws_from_the_global_stream_repeat_and_leave_it_alone(make):
    before = np.random.get_state(legacy=False)["state"]  # noqa: NPY002
    one, two = (fe.validate(GlobalGuesser(), *make(), n_jobs=n, rng=0) for n in (None, 2))
    assert one.scores() == two.scores()
    np.testing.assert_equal(np.random.get_state(legacy=False)["state"], before)  # noqa: NPY002


def test_each_split_gets_its_own_seed_unless_the_user_set_one(make):
    seeded = Guesser()
    seeded.random_state = 5
    cv = [(np.arange(60), np.arange(60, 120))] * 2
    v = fe.validate({"free": Guesser(), "seeded": seeded}, *make(), cv=cv, rng=0)
    assert not np.array_equal(*v.predictions("free").y_pred.reshape(2, -1))
    assert np.array_equal(*v.predictions("seeded").y_pred.reshape(2, -1))


def test_warnings_reach_the_caller_once(make, backend):
    shower = warnings.showwarning
    with pytest.warns(FutureWarning, match=r"\(model 'loud', 10 of 10 fits\)") as caught:
        v = fe.validate({"quiet": Nearest(), "loud": Grumbler()}, *make(), rng=0)
    assert v.warnings == tuple(str(warning.message) for warning in caught)
    assert [warning.filename for warning in caught] == [__file__]
    assert (f"process {os.getpid()} " in v.warnings[0]) == (backend in ("sequential", "threading"))
    assert warnings.showwarning is shower


def test_the_callers_filters_apply(make, backend, recwarn):
    warnings.filterwarnings("ignore", "no convergence")
    fe.validate(Grumbler(), *make(), cv=2, rng=0)
    assert not [warning for warning in recwarn if warning.category is FutureWarning]


def test_both_dask_workers_fit(make, cluster, tmp_path):
    class Signing(Nearest):
        def fit(self, X, y):
            (tmp_path / str(os.getpid())).touch()
            time.sleep(0.1 if len(list(tmp_path.iterdir())) < 2 else 0)
            super().fit(X, y)

    with cluster.as_current(), joblib.parallel_config(backend="dask"):
        v = fe.validate({"m": Signing()}, *make(), n_repeats=5, rng=0)
    assert {int(path.name) for path in tmp_path.iterdir()} == set(cluster.run(os.getpid).values())
    assert v.scores() == fe.validate({"m": Nearest()}, *make(), n_repeats=5, rng=0).scores()


# Last, because a failure makes joblib start new workers.
@pytest.mark.parametrize(
    ("backend", "awkward"),
    [("sequential", False), ("threading", True), ("dask", False), ("dask", True), ("loky", False)],
    indirect=["backend"],
)
def test_a_failure_names_the_model_and_the_split(backend, awkward):
    X, y = np.arange(12.0)[::-1, None], np.arange(12) % 2
    with pytest.raises(fe.InputError, match="Model 'bad' failed on split 2") as caught:
        fe.validate({"good": Nearest(), "bad": Fails(awkward)}, X, y, cv=KFold(3))
    cause = caught.value.__cause__
    assert "this and that" in str(cause) if awkward else isinstance(cause, ZeroDivisionError)
    assert "in fit" in "".join(traceback.format_exception(cause))


def test_a_backend_that_returns_all_results_at_once(make):
    with joblib.parallel_config(backend="multiprocessing", n_jobs=1):
        v = fe.validate(Guesser(), *make(), rng=0)
    assert v.scores() == fe.validate(Guesser(), *make(), rng=0).scores()
