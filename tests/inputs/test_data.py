"""`data=` in each kind of table, held and streamed, against the same columns as arrays."""

import datetime
import decimal
import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import fasteval as fe
from fasteval._inputs import limits

N = 600
random = np.random.default_rng(0)
Y, K = random.integers(0, 2, N), random.integers(0, 3, N)
PETS = np.array(["cat", "dog", "fish"])
LOGITS = random.normal(size=(N, 3)) + 2 * np.eye(3)[K]
SHARES = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True)
COLUMNS = {
    "label": np.array(["ham", "spam"])[Y],
    "call": np.array(["ham", "spam"])[Y ^ (random.random(N) < 0.2)],
    "old": random.normal(size=N) + Y,
    'new "v2".*': (random.normal(size=N) + 2 * Y).astype(np.float32),
    "user": np.char.add("a rather long user name ", random.integers(0, 200, N).astype(str)),
    "country": np.array(["DE", "FR", "日本"])[random.integers(0, 3, N)],
    "weight": random.integers(1, 4, N),
    "pet": PETS[K],
    **{f"p_{pet}": SHARES[:, k] for k, pet in enumerate(PETS)},
    **{f"is_{pet}": (k == K).astype(int) for k, pet in enumerate(PETS)},
}
NEW, TABLE = 'new "v2".*', pa.table(COLUMNS)
SPAM = {"pos_label": "spam"}


def library(name):
    return pytest.importorskip(name)


def saved(write, table, path):
    write(table, path)
    return path


def in_parts(table, folder):
    for index, start in enumerate(range(0, len(table) or 1, 250)):
        pq.write_table(table.slice(start, 250), folder / f"part-{index}.parquet")
    return folder


def once(table, _):
    return pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(170)))


def as_pandas(table, _=None):
    library("pandas")
    return table.to_pandas()


def with_text_as(dtype):
    def make(table, _):
        frame = as_pandas(table)
        return frame.astype({f.name: dtype for f in table.schema if f.type == pa.string()})

    return make


TYPED = {
    "arrow": lambda table, _: pa.Table.from_batches(table.to_batches(170), table.schema),
    "pandas": as_pandas,
    "polars": lambda table, _: library("polars").from_arrow(table),
    "lazy": lambda table, _: library("polars").from_arrow(table).lazy(),
    "dataset": lambda table, folder: pa.dataset.dataset(in_parts(table, folder)),
    "stream": once,
    "folder": in_parts,
}
TABLES = TYPED | {
    "mapping": lambda table, _: table.to_pydict(),
    "objects": with_text_as(object),
    "categories": with_text_as("category"),
    "duckdb": lambda table, _: library("duckdb").from_arrow(table),
    "dask": lambda table, _: library("dask.dataframe").from_pandas(as_pandas(table), npartitions=2),
    "glob": lambda table, folder: str(in_parts(table, folder) / "*.parquet"),
    "csv": lambda table, folder: saved(pa.csv.write_csv, table, folder / "rows.csv"),
}


@pytest.fixture(params=[False, True], ids=["held", "streamed"])
def is_streamed(request, hold_only):
    if request.param:
        hold_only(3000)
    return request.param


@pytest.fixture(params=TABLES)
def make(request, tmp_path, is_streamed):
    """Each call gives the table anew, since a stream can be read only once."""
    return lambda table=TABLE: TABLES[request.param](table, tmp_path)


@pytest.fixture(params=TYPED)
def typed(request, tmp_path, is_streamed):
    return lambda **columns: TYPED[request.param](pa.table(columns), tmp_path)


def values(result):
    return {(e.metric, e.segment, e.n): pytest.approx(e.value) for e in result}


def test_a_comparison_by_user_and_country(make):
    options = SPAM | {"metrics": "roc_auc", "n_resamples": 500, "rng": 0}
    found = fe.compare(
        "label", y_score=["old", NEW], groups="user", by="country", data=make(), **options
    )
    users = np.unique(COLUMNS["user"], return_inverse=True)[1]
    models = {name: COLUMNS[name] for name in ("old", NEW)}
    expected = fe.compare(
        COLUMNS["label"], y_score=models, groups=users, by=COLUMNS["country"], **options
    )
    assert values(found) == values(expected)
    errors = [e.standard_error for e in expected]
    assert [e.standard_error for e in found] == pytest.approx(errors, rel=0.2)
    assert pickle.loads(pickle.dumps(found)).to_json() == found.to_json()


def test_columns_of_classes_and_of_labels(make):
    scores = ["p_fish", "p_cat", "p_dog"]
    loss = fe.score("log_loss", "pet", y_score=scores, data=make())
    assert loss == pytest.approx(-np.log(SHARES[np.arange(N), K]).mean())
    marks = ["is_cat", "is_dog", "is_fish"]
    brier = fe.score("brier", marks, y_score=scores, multilabel=True, data=make())
    assert brier == pytest.approx(np.mean((SHARES - np.eye(3)[K]) ** 2))


def test_weights_and_crossed_segments(make):
    options = {"metrics": "accuracy", "n_resamples": 0, "sample_weight": "weight"}
    found = fe.evaluate("label", y_pred="call", by=["country", "pet"], data=make(), **options)
    rows = (COLUMNS["country"] == "日本") & (K == 1)
    is_right = COLUMNS["label"] == COLUMNS["call"]
    expected = np.average(is_right[rows], weights=COLUMNS["weight"][rows])
    assert found["accuracy", ("日本", "dog")].value == pytest.approx(expected)


def test_counts_and_an_accumulator(make):
    expected = fe.confusion_matrix(COLUMNS["label"], COLUMNS["call"]).matrix
    assert fe.confusion_matrix("label", "call", data=make()).matrix.tolist() == expected.tolist()
    acc = fe.Accumulator(metrics="accuracy", n_resamples=0)
    for _ in range(2):
        acc.update("label", y_pred="call", groups="user", by="country", data=make())
    found = acc.result()["accuracy"]
    assert (found.n, found.value) == (2 * N, pytest.approx(expected.trace() / N))


@pytest.mark.parametrize("kind", TABLES)
def test_functions_that_need_every_row(kind, tmp_path, is_streamed):
    curve = fe.roc_curve("label", "old", data=TABLES[kind](TABLE, tmp_path), **SPAM)
    assert curve.metric("roc_auc") == fe.score("roc_auc", Y, y_score=COLUMNS["old"])
    data = TABLES[kind](TABLE, tmp_path)
    found = fe.bootstrap_confusion("label", y_pred="call", data=data, n_resamples=5, rng=0)
    expected = fe.bootstrap_confusion(
        COLUMNS["label"], y_pred=COLUMNS["call"], n_resamples=5, rng=0
    )
    assert found.matrix.tolist() == expected.matrix.tolist()


def test_a_gap_is_found_by_its_row_or_left_out(make):
    gaps = np.arange(N) == 431
    table = pa.table({"y": Y, "s": pa.array(COLUMNS["old"], mask=gaps)})
    with pytest.raises(fe.InputError, match=r"position 431|row 182 of|row 433"):
        fe.evaluate("y", y_score="s", data=make(table))
    found = fe.evaluate("y", y_score="s", data=make(table), nan_policy="omit", n_resamples=0)
    expected = fe.score("roc_auc", Y[~gaps], y_score=COLUMNS["old"][~gaps])
    assert (found["roc_auc"].n, found["roc_auc"].value) == (N - 1, pytest.approx(expected))


def test_a_misspelt_name_gets_a_suggestion(make):
    with pytest.raises(fe.InputError, match=r"'lable'.*'label'"):
        fe.evaluate("lable", y_score="old", data=make())


def test_an_array_beside_a_table(typed):
    found = fe.score("roc_auc", "y", y_score=COLUMNS["old"], data=typed(y=Y))
    assert found == fe.score("roc_auc", Y, y_score=COLUMNS["old"])


def test_a_table_without_rows(typed):
    with pytest.raises(fe.InputError, match=r"empty|no rows"):
        fe.evaluate("y", y_score="s", data=typed(y=Y[:0], s=COLUMNS["old"][:0]))


def test_a_query_computes_only_the_named_columns():
    pl = library("polars")
    query = pl.from_arrow(TABLE).lazy().with_columns(broken=pl.col("user").cast(pl.Int64))
    assert fe.score("roc_auc", "label", y_score="old", data=query, **SPAM) > 0.7


def test_a_result_remembers_its_columns():
    result = fe.evaluate("label", y_score="old", by="country", data=TABLE, n_resamples=0, **SPAM)
    names = {"y_true": "label", "y_score": "old", "by": "country"}
    assert pickle.loads(pickle.dumps(result)).columns == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_score": "old"}, "give the table as `data`"),
        ({"y_score": "old", "data": 3}, "`data` must be a data frame"),
        ({"y_score": ["old", "old"], "data": TABLE}, "twice"),
        ({"y_score": "user", "data": TABLE}, "non-numeric"),
        ({"y_score": "old", "data": "absent.parquet"}, "absent.parquet"),
        ({"y_true": Y, "y_score": Y, "data": TABLE}, "no argument names a column"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.evaluate(**{"y_true": "label"} | SPAM | options)


def segments(data):
    found = fe.evaluate("y", y_pred="y", by="by", metrics="accuracy", n_resamples=0, data=data)
    return [(e.segment, e.n) for e in found][1:]


NOON = datetime.datetime(2024, 3, 1, 12, tzinfo=datetime.UTC)


@pytest.mark.parametrize(
    ("pair", "kind"),
    [
        ([2**63 + 1, 2**63 + 2], pa.uint64()),
        ([NOON.date(), datetime.date(2024, 3, 2)], pa.date32()),
        ([NOON, NOON.replace(hour=13)], pa.timestamp("ns", "Asia/Tokyo")),
    ],
    ids=["large", "dates", "times"],
)
def test_segments_keep_their_type(typed, pair, kind):
    found = segments(typed(y=Y, by=pa.array(pair, kind).take(Y)))
    assert found == [(pair[0], np.sum(Y == 0)), (pair[1], np.sum(Y))]
    assert isinstance(found[0][0], type(pair[0]))
    assert getattr(found[0][0], "hour", 21) == 21


def test_ordered_categories_keep_their_order(typed):
    levels = ["low", "mid", "high"]
    column = pa.DictionaryArray.from_arrays(K.astype(np.int8), levels, ordered=True)
    data = typed(y=Y, by=column)
    if type(data).__module__.startswith("polars"):
        data = data.cast({"by": library("polars").Enum(levels)})
    assert segments(data) == list(zip(levels, np.bincount(K), strict=True))


def test_periods_keep_their_names(is_streamed):
    pd = library("pandas")
    months = pd.period_range("2024-01", periods=3, freq="M")
    frame = pd.DataFrame({"y": Y, "by": months[K]})
    for data in (frame, pa.table(frame), once(pa.table(frame), None)):
        assert [str(name) for name, _ in segments(data)] == ["2024-01", "2024-02", "2024-03"]


def test_a_struct_gives_its_classes_by_name(typed):
    scores = pa.StructArray.from_arrays(list(SHARES.T[::-1]), list(PETS[::-1]))
    data = typed(y=PETS[K], s=scores)
    assert fe.score("accuracy", "y", y_score="s", data=data) == np.mean(SHARES.argmax(axis=1) == K)


def test_lists_of_scores(typed):
    data = typed(y=K, s=list(SHARES))
    assert fe.score("accuracy", "y", y_score="s", data=data) == np.mean(SHARES.argmax(axis=1) == K)


def test_lists_of_tags(typed):
    truth, called = (np.array_split(own, 250) for own in (K, SHARES.argmax(axis=1)))
    data = typed(y=truth, p=called)
    found = fe.score("accuracy", "y", y_pred="p", multidim=True, data=data)
    assert found == np.mean(SHARES.argmax(axis=1) == K)


def test_half_floats_meet_a_threshold_in_their_own_precision(typed):
    data = typed(y=Y, s=np.where(Y, 0.1, 0.05).astype(np.float16))  # 0.1 is rounded down.
    assert fe.score("recall", "y", y_score="s", threshold=0.1, data=data) == 1


def segments_of(data):
    found = fe.evaluate("y", y_pred="y", by="by", data=data, metrics="accuracy", n_resamples=0)
    return [(type(own), own) for own in found.segments]


@pytest.mark.parametrize(
    ("form", "values"),
    [
        *((form, [True, False, None]) for form in ("csv", "ndjson", "json", "parquet", "ipc")),
        *(("parquet", own) for own in ([0.5, 10.0, 9.25], ["10", "9", None], ["true", "false"])),
    ],
)
def test_segments_from_a_path_have_a_frames_types(tmp_path, form, values):
    frame = pytest.importorskip("polars").DataFrame({"y": [0, 1] * len(values), "by": values * 2})
    getattr(frame, f"write_{form}")(tmp_path / "table")
    assert segments_of(tmp_path / "table") == segments_of(frame)


def write_lines(table, path):
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in table.to_pylist()))


TYPED_FILES = {"parquet": pq.write_table, "arrow": pa.feather.write_feather}
FILES = TYPED_FILES | {"jsonl": write_lines}
DIGITS = np.array(["1", "10", "2"])
WEAK = 0.97 * random.dirichlet([1] * 3, N) + 0.03 * np.eye(3)[K]


@pytest.mark.parametrize("form", TYPED_FILES)
@pytest.mark.parametrize(
    "scores", [["u", "v", "w"], "lists", WEAK], ids=["names", "lists", "array"]
)
def test_numbers_stored_as_text_leave_the_order_open(tmp_path, is_streamed, form, scores):
    table = pa.table({"y": DIGITS[K], "lists": list(WEAK), **dict(zip("uvw", WEAK.T, strict=True))})
    path = saved(TYPED_FILES[form], table, tmp_path / "table")
    with pytest.raises(fe.InputError, match=r"1, 2, 10 or 1, 10, 2.*`labels`"):
        fe.score("log_loss", "y", y_score=scores, data=path)
    loss = fe.score("log_loss", "y", y_score=scores, data=path, labels=list(DIGITS))
    assert loss == pytest.approx(-np.log(WEAK[np.arange(N), K]).mean())


@pytest.mark.parametrize(
    ("truth", "names"),
    [
        (DIGITS[K], ["p_1", "p_10", "p_2"]),
        (DIGITS[K[K < 2].repeat(2)[:N] + 1], ["p_1", "p_10", "p_2"]),
        (np.array(["1", "2", "3"])[K], "uvw"),
        (np.array([1, 2, 10])[K], "uvw"),
        (pa.DictionaryArray.from_arrays(K, DIGITS, ordered=True), "uvw"),
    ],
    ids=["named", "one absent", "one order", "integers", "ordered"],
)
def test_a_path_pairs_scores_as_its_frame_does(tmp_path, truth, names):
    table = pa.table({"y": truth, **dict(zip(names, WEAK.T, strict=True))})
    path = saved(pq.write_table, table, tmp_path / "table")
    found, expected = (fe.score("log_loss", "y", y_score=[*names], data=d) for d in (path, table))
    assert found == pytest.approx(expected)


def test_one_score_needs_no_order_of_the_classes(tmp_path, is_streamed):
    table = pa.table({"y": np.array(["9", "10"])[Y], "s": COLUMNS["old"]})
    path = saved(pq.write_table, table, tmp_path / "table")
    found = fe.score("recall", "y", y_score="s", threshold=0, pos_label="10", data=path)
    assert found == pytest.approx(np.mean(COLUMNS["old"][Y == 1] >= 0))


ODD_PAIRS = {
    "one item": pa.array([["a"], ["b"]]),
    "lists": pa.array([["a", "b"], []]),
    "struct": pa.array([{"a": 1, "b": "x"}, {"a": 1, "b": "y"}]),
    "map": pa.array([[("a", 1)], [("a", 1), ("b", 2)]], pa.map_(pa.string(), pa.int8())),
    "binary": pa.array([b"a", b"\xff\x00"]),
    "decimal": pa.array([decimal.Decimal("1.5"), decimal.Decimal("10.25")]),
    "duration": pa.array([datetime.timedelta(1), datetime.timedelta(2)]),
}


@pytest.mark.parametrize("form", FILES)
@pytest.mark.parametrize("kind", ODD_PAIRS)
def test_a_column_of_any_type_divides_the_rows(tmp_path, form, kind):
    table = pa.table({"y": Y, "p": Y ^ (K == 0), "by": ODD_PAIRS[kind].take(1 * (K == 0))})
    path = saved(FILES[form], table, tmp_path / "table")
    assert sorted(n for _, n in segments(path)) == sorted(np.bincount(K == 0))
    options = {"metric": "accuracy", "n_resamples": 200, "rng": 0}
    found = fe.find_slices("y", y_pred="p", features=["by"], data=path, **options)
    assert found.to_dicts()[0]["n"] == np.sum(K == 0)


@pytest.mark.parametrize("form", TYPED_FILES)
def test_an_embedding_is_no_segment(tmp_path, form):
    path = saved(FILES[form], pa.table({"y": Y, "by": list(LOGITS)}), tmp_path / "table")
    with pytest.raises(fe.InputError, match="'by' holds lists of numbers"):
        segments(path)


@pytest.mark.parametrize("tags", [np.arange(3), PETS, DIGITS], ids=["numbers", "text", "digits"])
def test_sequences_in_json(tmp_path, is_streamed, tags):
    cuts, called = [1, 1, *range(4, N, 3)], SHARES.argmax(axis=1)  # One row is empty.
    columns = {"y": tags[K], "p": tags[called], "s": SHARES}
    rows = {name: [row.tolist() for row in np.split(own, cuts)] for name, own in columns.items()}
    path = saved(write_lines, pa.table(rows), tmp_path / "rows.jsonl")
    found = fe.score("accuracy", "y", y_pred="p", multidim=True, data=path)
    assert found == pytest.approx(np.mean(called == K))
    loss = fe.score("log_loss", "y", y_score="s", multidim=True, data=path)
    assert loss == pytest.approx(-np.log(SHARES[np.arange(N), K]).mean())


def test_sequences_whose_type_differs_between_files(tmp_path):
    for name, scores in {"a": [0, 1], "b": [0.25, 0.5]}.items():
        write_lines(pa.table({"y": [[0, 1]] * 2, "s": [scores] * 2}), tmp_path / f"{name}.jsonl")
    options = {"y_score": "s", "multidim": True, "data": str(tmp_path / "*.jsonl")}
    assert fe.score("brier", "y", **options) == (0.25**2 + 0.5**2) / 4
    for text in ('{"y": ["a", "b"], "s": [0, 1]}\n', '{"y": [0, "b"], "s": [0, 1]}\n'):
        (tmp_path / "c.jsonl").write_text(2 * text)
        with pytest.raises(fe.InputError, match="one type"):
            fe.score("brier", "y", **options)


def test_a_dask_frame_is_gathered_where_its_rows_are_needed():
    frame, scores = TABLES["dask"](TABLE, None), COLUMNS["old"]
    found = fe.score("roc_auc", "label", y_score=scores, data=frame, **SPAM)
    assert found == fe.score("roc_auc", Y, y_score=scores)
    options = SPAM | {"metric": "roc_auc", "features": ["country", "pet"], "rng": 0}
    found, expected = (
        fe.find_slices("label", y_score="old", data=own, **options) for own in (frame, TABLE)
    )
    assert found.to_dicts() == expected.to_dicts()


def test_columns_that_cannot_be_paired_with_a_dask_frame():
    frame = TABLES["dask"](TABLE, None)
    with pytest.raises(fe.InputError, match="no fixed order"):
        fe.score("roc_auc", "label", y_score=COLUMNS["old"], data=frame.shuffle("user"), **SPAM)
    with pytest.raises(fe.InputError, match="`y_score` is not a column of `data`"):
        fe.score("roc_auc", "label", y_score=frame.old, data=frame, **SPAM)


@pytest.mark.parametrize("kind", ["dask", "arrow", "folder"])
def test_an_array_beside_a_table_that_is_too_large(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "usable_memory", lambda: 2000)
    with pytest.raises(fe.InputError, match="`y_true` is not a column of `data`"):
        fe.score("roc_auc", Y, y_score="old", data=TABLES[kind](TABLE, tmp_path))


def test_a_huge_dask_frame_is_refused_after_a_few_partitions(monkeypatch):
    part, read = as_pandas(TABLE), []
    frame = library("dask.dataframe").from_map(
        lambda index: read.append(index) or part, range(500), meta=part[:0]
    )
    monkeypatch.setattr(limits, "usable_memory", lambda: 100_000)
    with pytest.raises(fe.InputError, match="too large for memory"):
        fe.roc_curve("label", "old", data=frame, **SPAM)
    assert 0 < len(read) < 10


@pytest.mark.parametrize("crossed", [True, False])
@pytest.mark.parametrize("names", [["country", "pet"], None])
def test_a_multi_index_is_the_frame_of_its_levels(names, crossed):
    pd = library("pandas")
    index = pd.MultiIndex.from_arrays([COLUMNS["country"], COLUMNS["pet"]], names=names)
    frame = pd.DataFrame(dict(zip(names or (0, 1), (COLUMNS["country"], PETS[K]), strict=True)))
    options = {"y_score": COLUMNS["old"], "crossed": crossed, "n_resamples": 0}
    assert values(fe.evaluate(Y, by=index, **options)) == values(
        fe.evaluate(Y, by=frame, **options)
    )


def test_a_multi_index_of_groups():
    users = np.unique(COLUMNS["user"], return_inverse=True)[1]
    index = library("pandas").MultiIndex.from_arrays([users // 10, users % 10])
    found, expected = (
        fe.evaluate(Y, y_score=COLUMNS["old"], groups=own, rng=0)["roc_auc"]
        for own in (index, users)
    )
    assert found.standard_error == pytest.approx(expected.standard_error, rel=0.1)
