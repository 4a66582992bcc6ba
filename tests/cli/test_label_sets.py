"""Sets of labels in a cell, and the flags that set labels aside."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

POINTS = "--truth y --resamples 0 --format json"
SETS = f"{POINTS} --multilabel --label-separator |"
NAMES = ["sea", "new york", "a, b", "it's", '5" disk', "7"]
ROWS = st.lists(st.tuples(*[st.lists(st.sampled_from(NAMES), unique=True)] * 2), max_size=5)


def values(outcome):
    return {row["metric"]: row["value"] for row in outcome.json["rows"]}


def as_csv(rows, spelled):
    text = io.StringIO()
    csv.writer(text).writerows([("n", "y", "p"), *((1, *map(spelled, row)) for row in rows)])
    return text.getvalue()


def as_parquet(rows):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), names=["y", "p"]), sink)
    return sink.getvalue().to_pybytes()


WRITERS = {
    "separated": lambda rows: as_csv(rows, " | ".join),
    "pandas": lambda rows: as_csv(rows, repr),
    "numpy": lambda rows: as_csv(rows, lambda labels: str(np.array(labels))),
    "JSON in a cell": lambda rows: as_csv(rows, json.dumps),
    "JSON Lines": lambda rows: "".join(json.dumps({"y": y, "p": p}) + "\n" for y, p in rows),
    "Parquet": as_parquet,
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@settings(max_examples=10)
@given(rows=ROWS)
def test_sets_however_they_are_written(run, save, write, rows):
    rows = [(NAMES, NAMES[:2]), ([], []), *rows]
    found = values(run("evaluate", save(write(rows)), SETS, "--pred p --metric recall[*]"))
    hits = {name: [name in p for y, p in rows if name in y] for name in NAMES}
    assert found == pytest.approx({f"recall[{name}]": np.mean(own) for name, own in hits.items()})


WITH_NULLS = {name: WRITERS[name] for name in ("JSON Lines", "Parquet")} | {
    "JSON": lambda rows: json.dumps([{"y": y, "p": p} for y, p in rows]),
    "pandas": lambda rows: as_csv(rows, lambda labels: "" if labels is None else repr(labels)),
}


@pytest.mark.parametrize("write", WITH_NULLS.values(), ids=WITH_NULLS)
@pytest.mark.parametrize("gap", [(["sea"], None), (None, ["sea"])])
def test_a_null_is_missing_and_an_empty_list_is_not(run, save, write, gap):
    path = save(write([gap, (["sea", "sky"], ["sea"]), (["sky"], []), ([], ["sky"])]))
    flags = "--pred p --metric f1_micro"
    assert "has no value in" in run("evaluate", path, SETS, flags).err
    outcome = run("evaluate", path, SETS, flags, "--drop-missing")
    assert (values(outcome), outcome.json["n_omitted"]) == ({"f1_micro": 2 / 5}, 1)


@pytest.mark.parametrize("form", ["JSON Lines", "Parquet"])
@pytest.mark.parametrize("gap", [[None], ["sea", None]])
def test_a_null_within_a_list_is_not_passed_over(run, save, form, gap):
    path = save(WRITERS[form]([(["sea"], gap), (["sea", "sky"], ["sea", "sky"])]))
    outcome = run("evaluate", path, SETS, "--pred p")
    assert (outcome.code, "missing" in outcome.err) == (2, True), outcome.err


def test_a_null_among_separated_labels_is_missing(run, save):
    path = save(WRITERS["JSON Lines"]([("sea|sky", "sea"), ("sky", ""), ("sea", None)]))
    outcome = run("evaluate", path, SETS, "--pred p --metric recall_micro --drop-missing")
    assert (values(outcome), outcome.json["n_omitted"]) == ({"recall_micro": 1 / 3}, 1)


def test_numbered_labels_are_in_numeric_order_and_may_be_positions(run, save):
    flags = f"{POINTS} --multilabel --label-separator space --metric recall[*]"
    found = values(run("evaluate", save("y,p\n2 10,[ 2 10]\n1 2,1\n"), flags, "--pred p"))
    assert list(found.items()) == [("recall[1]", 1), ("recall[2]", 0.5), ("recall[10]", 1)]
    path = save('y,s\n0 1,"[0.9, 0.8]"\n1,"[0.1, 0.2]"\n')
    found = values(run("evaluate", path, flags, "--score s --threshold 0.5 --background 0"))
    assert found == {"recall[1]": 0.5}


def test_scores_pair_with_labels_by_name_or_as_listed(run, save):
    path = save("y,p_sky,p_sea,a,b\nsea|sky,.9,.8,.9,.8\nsky,.7,.1,.7,.1\nsea,.1,.2,.1,.2\n")
    flags, expected = "--threshold 0.5 --metric recall[*]", {"recall[sea]": 0.5, "recall[sky]": 1}
    assert values(run("evaluate", path, SETS, flags, "--score p_sky --score p_sea")) == expected
    unnamed = "evaluate", path, SETS, flags, "--score a --score b"
    assert "in order, with --labels" in run(*unnamed).err
    assert values(run(*unnamed, "--labels sky,sea")) == expected


def test_a_row_that_a_joined_file_lacks_is_no_empty_set(run, save):
    other = ["--join", save("id,p\n1,sea\n2,\n", "other.csv")]
    flags = "--on id --pred p --drop-missing --metric recall_micro"
    outcome = run("evaluate", save("id,y\n1,sea|sky\n2,sky\n3,sea\n"), other, SETS, flags)
    assert (values(outcome), outcome.json["n_omitted"]) == ({"recall_micro": 1 / 3}, 1)


@pytest.mark.parametrize(
    ("cells", "flags", "message"),
    [
        ("sea|sky,sea", f"{POINTS} --multilabel", "--label-separator"),
        ("sea|sky,sea", f"{POINTS} --label-separator |", "needs --multilabel"),
        ("sea;sky,sea", SETS, "Check --label-separator"),
        ("sea sky,sea", SETS, "Check --label-separator"),
        ("sea|sky,Sea", SETS, "both 'Sea' and 'sea'"),
        ("sea|sky,NA", SETS, "'NA' in row 2"),
        ("sea|sand,sea", f"{SETS} --labels sea,sky", "'sand' is not in --labels"),
    ],
)
def test_refusals(run, save, cells, flags, message):
    outcome = run("evaluate", save(f"y,p\n{cells}\nsky,sky\n"), flags, "--pred p")
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize("names", [["O", "PER", "LOC", "PAD"], [0, 1, 2, -100]])
@pytest.mark.parametrize("n_bytes", [500, 10**6])
def test_ignored_rows_and_a_background(run, save, hold_only, names, n_bytes):
    metrics = pytest.importorskip("sklearn.metrics")
    hold_only(n_bytes)
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, 300)
    p = np.where(rng.random(300) < 0.6, y % 3, rng.integers(0, 3, 300))
    lines = (f"{names[a]},{'' if a == 3 else names[b]}\n" for a, b in zip(y, p, strict=True))
    flags = f"--pred p --ignore-index {names[3]} --background {names[0]}"
    asked = "--metric f1_macro --metric f1_micro"
    outcome = run("evaluate", save("y,p\n" + "".join(lines)), POINTS, flags, asked)
    assert outcome.json["n_ignored"] == np.sum(y == 3)
    for average in ("macro", "micro"):
        expected = metrics.f1_score(y[y < 3], p[y < 3], labels=[1, 2], average=average)
        assert values(outcome)[f"f1_{average}"] == pytest.approx(expected)


def test_a_misspelled_ignored_label_is_refused(run, save):
    outcome = run("evaluate", save("y,p\na,a\nb,a\nPAD,b\n"), POINTS, "--pred p --ignore-index pad")
    assert "'PAD' in row 4" in outcome.err


def test_the_confidence_of_the_predicted_class(run, save):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 100)
    probabilities = 1 / (1 + np.exp(-rng.normal(2 * y - 1, [[1], [2]])))
    rows = np.column_stack(
        [y, *(probabilities > 0.5), *np.maximum(probabilities, 1 - probabilities)]
    )
    path = save("y,p,q,c,d\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    expected = np.mean((probabilities - y) ** 2, axis=1)
    flags = "--pred p --pred-confidence c --metric brier"
    assert values(run("evaluate", path, POINTS, flags))["brier"] == pytest.approx(expected[0])
    (row,) = run("compare", path, POINTS, flags, "--pred q --pred-confidence d").json["rows"]
    assert [row["baseline_value"], row["model_value"]] == pytest.approx(expected)
