"""What is particular to Dask: its collections, its schedulers and a cluster that loses a worker."""

import os
import signal

import numpy as np
import pytest

import fasteval as fe
from tests.partitioned.common import (
    as_arrays,
    as_batches,
    assert_agree,
    assert_identical,
    call,
    pick,
    rows,
)

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")


@pytest.mark.parametrize("dtype", ["category", "string", "object", "Int64", "boolean", "Float64"])
def test_labels_with_gaps(dtype):
    values = ["no", "yes"] if dtype in ("category", "string", "object") else [False, True]
    columns = rows(300)
    frame = pd.DataFrame({"y": pd.Series(np.take(values, columns["y_true"])).astype(dtype)})
    frame["score"] = pd.array((columns["y_score"] * 9).astype(int), "Int64")
    frame["by"] = pd.Categorical(np.sort(columns["by"]), ["west", "south", "north"])
    frame.loc[[150, 299], "y"] = frame.loc[7, "score"] = None

    def evaluate(f, **options):
        columns = {"y_true": f.y, "y_score": f.score, "by": f.by}
        return call(fe.evaluate, columns, pos_label=values[1], n_resamples=0, **options)

    lazy = dd.from_pandas(frame, npartitions=4)
    assert_agree(*(evaluate(f, nan_policy="omit") for f in (lazy, frame)))
    with pytest.raises(fe.InputError, match="2 missing values, the first at position 150"):
        evaluate(lazy)


def test_columns_pair_by_position_however_they_are_cut():
    truth = np.random.default_rng(0).integers(0, 3, 120)
    padded = da.from_array(np.append(np.full(60, -1), truth), chunks=60)
    series = dd.from_pandas(pd.Series(truth, index=np.arange(120)[::-1]), npartitions=3, sort=False)
    cuts = [da.from_array(truth, chunks=7), da.from_array(truth, chunks=40), padded[padded >= 0]]
    for other in [*cuts, series]:
        for columns in (cuts[1], other), (other, series):
            assert np.array_equal(fe.confusion_matrix(*columns), np.diag(np.bincount(truth)))


def test_a_frame_is_read_once_a_pass_and_its_rows_stay_together():
    """As after a shuffle, the rows of a partition come in another order each time."""
    reads = []

    def read(number, columns=None):
        reads.append(number)
        truth = np.random.default_rng().permutation(100) % 2
        return pd.DataFrame({"y": truth, "p": truth, "other": 0})[columns or ["y", "p", "other"]]

    frame = dd.from_map(lambda n, columns=None: read(n, columns), range(3), meta=read(0)[:0])
    reads.clear()
    assert fe.confusion_matrix(frame.y, frame.p > 0).metric("accuracy") == 1
    assert sorted(reads) == [0, 1, 2]


def test_frames_of_models_and_of_class_probabilities(tmp_path):
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], 300)
    frame = pd.DataFrame(scores, columns=list("cab")).assign(y=list("abc") * 100)
    dd.from_pandas(frame, npartitions=5).to_parquet(tmp_path)
    frames = dd.read_parquet(tmp_path), frame
    assert_agree(*(fe.evaluate(f.y, y_score=f[list("cab")], n_resamples=0) for f in frames))
    assert_agree(*(fe.compare(f.y == "a", y_score=f[["a", "b"]], n_resamples=0) for f in frames))


def test_columns_that_do_not_fit_together():
    y = da.from_array(np.arange(100) % 2, chunks=30)
    frame = dd.from_pandas(pd.DataFrame({"y": np.arange(100) % 2}), npartitions=4)
    for columns, words in [
        ((y, y[:-1]), "`y_true` has 100, `y_pred` has 99"),
        ((frame.y, frame.y[frame.y > 0]), "`y_true` has 100, `y_pred` has 50"),
        ((y, np.zeros(100)), "`y_pred` is in memory"),
        ((y, y.sum()), "`y_pred` must be a column"),
        ((frame.y, frame.y.sum()), "`y_pred` (must be a column|is in memory)"),
        ((y[:0], y[:0]), "The input is empty"),
    ]:
        with pytest.raises(fe.InputError, match=words):
            fe.confusion_matrix(*columns)
    with pytest.raises(fe.InputError, match="would have to gather every row"):
        fe.roc_curve(y, y)


def test_schedulers_and_batches_give_the_same_result(few_bins):
    columns = pick(rows(2000), "frequency", "groups", "by")
    columns["y_score"] = columns["y_score"].round(2)
    results = []
    for scheduler in "synchronous", "threads":
        with dask.config.set(scheduler=scheduler):
            results.append(call(fe.evaluate, as_arrays(columns), n_resamples=64, rng=0))
    assert_identical(*results)
    batched = call(fe.evaluate, as_batches(columns), n_resamples=64, rng=0)
    np.testing.assert_allclose(
        batched["roc_auc"].replicates, results[0]["roc_auc"].replicates, equal_nan=False
    )


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def generated(visit=lambda number: None):
    """Two similar models on 200,000 rows that only the workers ever hold."""

    def part(number):
        visit(number)
        random = np.random.default_rng(number)
        y, noise = random.random(25_000) < 0.3, random.normal(size=(2, 25_000))
        return np.stack([y, y + noise[0], y + noise[0] + 0.02 * noise[1]], axis=1)

    parts = [da.from_delayed(dask.delayed(part)(i), (25_000, 3), float) for i in range(8)]
    y, old, new = da.concatenate(parts).T
    return y, {"old": old, "new": new}


def test_arrays_share_the_work_that_makes_them():
    visits = []
    y, scores = generated(visits.append)
    fe.confusion_matrix(y, scores["old"] > scores["new"])
    assert sorted(visits) == list(range(8))


@pytest.mark.large
@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_cluster_gives_the_same_result_although_a_worker_is_killed(client, tmp_path):
    caller = os.getpid()

    def visit(number):
        assert os.getpid() != caller
        (tmp_path / f"worker {os.getpid()}").touch()
        with (tmp_path / f"part {number}").open("ab") as visits:
            visits.write(b".")
            is_fatal = number == 5 and visits.tell() == 3  # in the first pass that resamples
        if is_fatal:
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    def compare(y, scores):
        cost = fe.Metric("cost", lambda cm: cm.fn / cm.tp)
        metrics = ["roc_auc", "average_precision", cost]
        return fe.compare(y, y_score=scores, metrics=metrics, threshold=1, n_resamples=128, rng=0)

    before = set(client.run(os.getpid).values())
    with dask.config.set(scheduler=client):
        found = compare(*generated(visit))
    assert (tmp_path / "killed").exists()
    assert before <= {int(path.name.split()[1]) for path in tmp_path.glob("worker *")}
    assert_identical(found, compare(*generated()))


@pytest.mark.large
def test_a_cluster_raises_the_same_errors(client):
    y = da.from_array(np.arange(40) % 2, chunks=10)
    with dask.config.set(scheduler=client):
        with pytest.raises(fe.InputError, match="20 missing values, the first at position 1"):
            fe.evaluate(y, y_score=da.where(y, np.nan, 0))
        with pytest.raises(fe.InputError, match="`y_pred` must be one column"):
            fe.confusion_matrix(y, da.stack([y, y], axis=1))


@pytest.mark.large
def test_a_call_in_memory_inside_a_worker(client):
    def job():
        y = np.arange(2000) % 2
        return fe.evaluate(y, y_score=y + np.sin(np.arange(2000)), n_resamples=200, rng=0)

    assert_identical(client.submit(job).result(), job())
