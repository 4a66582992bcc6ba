"""Columns of one Dask frame keep their rows together, or are refused."""

import numpy as np
import pytest

import fasteval as fe

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")

N = 1200
TRUTH = np.random.default_rng(0).integers(0, 20, N)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """Parquet files, whose partitions Dask joins up according to the columns that it reads."""
    left = pd.DataFrame({"id": range(N), "y": TRUTH, "copy": TRUTH, "a": 0.5, "b": 0.5, "c": 0.5})
    right = pd.DataFrame({"id": range(N), "p": TRUTH, "d": 0.5})
    frames = []
    for frame in left, right.sample(frac=1, random_state=0, ignore_index=True):
        folder = tmp_path_factory.mktemp("table")
        dd.from_pandas(frame, npartitions=4).to_parquet(folder)
        frames.append(dd.read_parquet(folder))
    return frames


@pytest.fixture(params=["disk", "tasks", "broadcast", "shuffle", "stages"])
def mixed(request, tables):
    """A frame whose `y` and `p` are equal in every row."""
    left, right = tables
    if request.param == "shuffle":
        return left.rename(columns={"copy": "p"}).shuffle("id", shuffle_method="disk")
    if request.param == "stages":
        frame = left.rename(columns={"copy": "p"})
        return frame.shuffle("id", shuffle_method="tasks", max_branch=2)
    if request.param == "broadcast":
        return left.merge(right, on="id", shuffle_method="tasks", broadcast=True)
    return left.merge(right, on="id", shuffle_method=request.param, broadcast=False)


def mapped(frame, name):
    return frame.map_partitions(lambda part: part[name], meta=(name, int))


def assert_paired(truth, predicted, n=N):
    matrix = fe.confusion_matrix(truth, predicted).matrix
    assert matrix.trace() == matrix.sum() == n


def test_series_of_a_merged_or_shuffled_frame(mixed):
    assert_paired(mixed.y, mapped(mixed, "p"))
    assert_paired(mixed.y, mixed.p.repartition(npartitions=2))
    kept = mixed[mixed.id >= 200]
    assert_paired(kept.y, kept.p, N - 200)


def test_arrays_with_a_shuffle_each_are_refused_and_the_advice_works(mixed):
    for truth in mixed.y, mixed.y.values:
        with pytest.raises(fe.InputError, match=r"`y_true` and `y_pred` do not .* \.persist\(\)"):
            fe.confusion_matrix(truth, mixed.p.values)
    kept = mixed.persist()
    assert_paired(kept.y.values, kept.p.values)
    assert_paired(kept.y, kept.p.values)


def test_series_that_were_persisted_apart_are_refused_and_the_frame_works(tables):
    frame = tables[0].shuffle("id", shuffle_method="disk")
    with pytest.raises(fe.InputError, match="`data"):
        fe.confusion_matrix(frame.y.persist(), frame["copy"].persist())
    assert fe.confusion_matrix("y", "copy", data=frame).matrix.trace() == N


def test_slices_of_one_array_share_its_shuffle(mixed):
    both = mixed[["y", "p"]].values
    assert_paired(both[:, 0], both[:, 1])


def test_resampling_a_merged_frame_over_several_passes(tables):
    merged = tables[0].merge(tables[1], on="id", shuffle_method="disk", broadcast=False)
    noise = merged.map_partitions(lambda part: part.p + part.id % 7, meta=("s", int))
    found = fe.evaluate(merged.y > 9, y_score=noise, metrics="roc_auc", n_resamples=400, rng=0)
    exact = fe.evaluate(TRUTH > 9, y_score=TRUTH + np.arange(N) % 7, metrics="roc_auc", rng=0)
    assert found["roc_auc"].value == pytest.approx(exact["roc_auc"].value)
    assert found["roc_auc"].standard_error == pytest.approx(
        exact["roc_auc"].standard_error, rel=0.2
    )


def test_frames_without_a_shuffle(tables):
    frame, _ = tables
    assert_paired(frame.y, mapped(frame, "copy"))
    assert_paired(frame.y, frame["copy"].repartition(npartitions=7))
    assert_paired(frame.y.values, mapped(frame, "copy").values)
    assert_paired(frame[frame.id >= 200].y, mapped(frame, "copy")[frame.id >= 200], N - 200)


def test_only_the_columns_needed_are_read():
    asked = []

    def read(number, columns=None):
        asked.append(columns)
        frame = pd.DataFrame({"y": TRUTH, "p": TRUTH, "text": "long"})
        return frame[columns or frame.columns]

    frame = dd.from_map(read, range(3), meta=read(0)[:0])
    asked.clear()
    assert_paired(frame.y, frame.p, 3 * N)
    assert [sorted(columns) for columns in asked] == [["p", "y"]] * 3


def test_an_array_taken_in_a_given_order_is_no_shuffle():
    order = np.random.default_rng(0).permutation(N)
    assert_paired(da.from_array(TRUTH, chunks=400)[order], da.from_array(TRUTH[order], chunks=400))


@pytest.mark.parametrize("join", [False, True])
def test_arrays_of_a_shuffle_between_workers_are_refused(tables, join):
    pytest.importorskip("distributed")
    left, right = tables
    with dask.config.set({"dataframe.shuffle.method": "p2p"}):
        frame = left.merge(right, on="id", broadcast=False) if join else left.shuffle("id")
        with pytest.raises(fe.InputError, match="persist"):
            fe.confusion_matrix(frame.y.values, frame.a.values)
