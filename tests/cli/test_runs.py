"""Files as runs leave them: several keys or none, long tables, and a file for each model."""

import csv
import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

RNG, N = np.random.default_rng(0), 120
Y = RNG.integers(0, 2, N)
SHARED = {
    "id": np.arange(N),
    "task": np.repeat(["a", "b"], N // 2),
    "q": np.arange(N) % (N // 2),
    "split": RNG.choice(["test", "dev"], N),
    "y": Y,
}
SCORES = {"old": RNG.normal(Y, 1.5), "new": RNG.normal(Y, 0.7)}
IS_TEST, ALL = SHARED["split"] == "test", np.full(N, True)
AUC = "--metric roc_auc --resamples 0 --format json"
EACH = "--model-per-file --truth y --score p"
LONG = "--model model --truth y --score p"


def auc(scores, rows=ALL):
    positives, negatives = scores[rows & (Y == 1)], scores[rows & (Y == 0)]
    return pytest.approx(np.mean(positives[:, None] > negatives))


def write(path, columns, rows=...):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    columns = {name: own[rows] for name, own in columns.items()}
    if path.endswith(".parquet"):
        pq.write_table(pa.table(columns), path)
        return
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    write(f"{root}/wide.csv", SHARED | SCORES)
    write(f"{root}/truth.csv", SHARED)
    for model, scores in SCORES.items():
        columns, order = SHARED | {"p": scores}, RNG.permutation(N)
        write(f"{root}/runs/{model}/predictions.csv", columns)
        write(f"{root}/bare_{model}.csv", {"p": scores})
        write(f"{root}/ranks_{model}.csv", {"p": scores.argsort().argsort()})
        write(f"{root}/keyed_{model}.csv", {"id": SHARED["id"], "p": scores}, order)
        write(f"{root}/no_id_{model}.csv", {k: v for k, v in columns.items() if k != "id"}, order)
        for task in "ab":
            rows = order[SHARED["task"][order] == task]
            write(f"{root}/tasks/{model}/{task}-{model}.csv", columns, rows)
            write(f"{root}/parts/{model}/{task}.parquet", columns, rows)
    long = {name: np.tile(own, 2) for name, own in SHARED.items()}
    long |= {"model": np.repeat(list(SCORES), N), "p": np.concatenate(list(SCORES.values()))}
    write(f"{root}/long.csv", long)
    write(f"{root}/long.parquet", long, RNG.permutation(2 * N))
    write(f"{root}/short.csv", long, slice(-1))
    return root


@pytest.fixture
def command(run, folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda line: run(*line.split(maxsplit=2), AUC)


@pytest.mark.parametrize(
    ("line", "rows"),
    [
        ("wide.csv --score old --where split=test", IS_TEST),
        ("wide.csv --score old --where split=test task=a", IS_TEST & (SHARED["task"] == "a")),
        ("wide.csv --score old --where split=test --where split=dev", ALL),
        ("wide.csv --score old --where q=1.0 q=2 q=3 q=4", np.isin(SHARED["q"], [1, 2, 3, 4])),
        ("long.parquet --score p --where model=old", ALL),
        ("truth.csv --score p --join bare_old.csv", ALL),
        ("truth.csv --score p --join bare_old.csv --where split=test", IS_TEST),
        ("truth.csv --score p --join keyed_old.csv --on id --where split=test", IS_TEST),
    ],
)
def test_one_model(command, line, rows):
    (row,) = command(f"evaluate {line} --truth y").json["rows"]
    assert (row["value"], row["n"]) == (auc(SCORES["old"], rows), rows.sum())


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("no_id_old.csv --join no_id_new.csv --on task q", "no_id_{}"),
        ("runs/old/predictions.csv --join runs/new/predictions.csv", "{}/predictions"),
        ("tasks/old/*.csv --join tasks/new/*.csv --on id", "{}"),
        ("parts/old --join parts/new --on task --on q", "{}"),
    ],
)
def test_a_column_is_named_by_as_much_of_its_path_as_tells_it_apart(command, line, name):
    old, new = map(name.format, SCORES)
    scores = f"--score {old}.p --score {new}.p"
    assert f"'{old}.y', '{new}.y'" in command(f"compare {line} --truth y {scores}").err
    (row,) = command(f"compare {line} --truth {old}.y {scores}").json["rows"]
    assert [row["baseline_value"], row["model_value"]] == list(map(auc, SCORES.values()))


@pytest.mark.parametrize(
    ("line", "rows"),
    [
        (f"runs/old/predictions.csv runs/new/predictions.csv {EACH}", ALL),
        (f"runs/*/predictions.csv {EACH} --baseline old", ALL),
        (f"tasks/old/* tasks/new/* {EACH} --on id --where split=test", IS_TEST),
        (f"parts/old parts/new {EACH} --on task q", ALL),
        (f"parts/* {EACH} --on id --baseline old", ALL),
        (f"ranks_old.csv ranks_new.csv {EACH} --join truth.csv", ALL),
        (f"keyed_old.csv keyed_new.csv {EACH} --join truth.csv --on id", ALL),
        (f"long.csv {LONG}", ALL),
        (f"long.csv {LONG} --where split=test", IS_TEST),
        (f"long.parquet {LONG} --on task q --baseline old --group q", ALL),
        (f"short.csv {LONG} --on id --drop-missing", SHARED["id"] < N - 1),
    ],
)
def test_models_in_files_or_in_a_long_table(command, line, rows):
    (row,) = command(f"compare {line}").json["rows"]
    assert (row["baseline"], row["model"], row["n"]) == ("old", "new", rows.sum())
    assert [row["baseline_value"], row["model_value"]] == [auc(s, rows) for s in SCORES.values()]


@pytest.mark.parametrize("line", ["wide.csv --truth y --score old --score new", f"long.csv {LONG}"])
def test_one_model_whose_low_scores_are_positive(command, line):
    (row,) = command(f"compare {line} --lower-is-positive-for new").json["rows"]
    assert [row["baseline_value"], row["model_value"]] == [auc(SCORES["old"]), auc(-SCORES["new"])]


ONE = "--truth y --score p"
BY_POSITION = "no_id_old.csv --join no_id_new.csv --truth no_id_old.y"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"evaluate long.csv {ONE} --where split=tset", "Did you mean 'test'"),
        (f"evaluate long.csv {ONE} --where splt=test", "Did you mean 'split'"),
        (f"evaluate long.csv {ONE} --where split!=test", "COLUMN=VALUE"),
        (f"evaluate long.csv {ONE} --where id=0 task=b", "No row meets every condition"),
        (f"evaluate long.csv {ONE} --on id", "--join"),
        (f"evaluate long.csv {ONE}", "each 'id' has 2 rows, one for each 'model'"),
        (f"evaluate truth.csv {ONE} --join keyed_old.csv", "Give --on id"),
        (f"evaluate truth.csv {ONE} --join keyed_old.csv --group truth.id", "Give --on id"),
        ("evaluate bare_old.csv --join long.csv --truth y --score bare_old.p", "has 120 rows"),
        (f"evaluate {BY_POSITION} --score no_id_new.p", "different orders"),
        (f"evaluate {BY_POSITION} --score no_id_new.p --on q", "a key that is repeated"),
        (f"compare long.parquet {LONG}", "Give --on id"),
        (f"compare short.csv {LONG} --on id", "--drop-missing"),
        (f"compare long.csv {LONG} --on id --weight p", "must be the same for every model"),
        (f"compare long.csv {LONG} --where model=old", "has 1: 'old'"),
        (f"compare long.csv {LONG} --lower-is-positive-for nwe", "Did you mean 'new'"),
        (f"compare long.csv {LONG} --model-per-file", "either with --model"),
        ("compare long.csv --model model --truth y --score y", "compared with itself"),
        (f"compare long.csv {EACH}", "two or more different files"),
        (f"compare runs/*/predictions.csv {EACH} --gate roc_auc=0.01", "--baseline"),
    ],
)
def test_refusals(command, line, message):
    outcome = command(line)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_log_with_each_question_once_for_each_filter(run, save):
    rows = (f"{i},{name},{int(i < n)}\n" for i in range(20) for name, n in (("a", 5), ("b", 15)))
    path = save("doc_id,filter,ok\n" + "".join(rows))
    flags = "--score ok --metric mean --resamples 0 --format json"
    assert "one for each 'filter'" in run("evaluate", path, flags).err
    for more, expected in ("--where filter=b", [0.75]), ("--by filter", [0.5, 0.25, 0.75]):
        assert [row["value"] for row in run("evaluate", path, flags, more).json["rows"]] == expected


def test_other_forms_of_such_a_log(run, save):
    def log(name, *tasks, n_lost=0):
        rows = [f"{i},{t},{f},{i % 2}\n" for t, n, fs in tasks for f in fs for i in range(n)]
        return save("doc_id,task,filter,ok\n" + "".join(rows[n_lost:]), name)

    flags, task = "--score ok --metric mean --resamples 0", ("t", 20, "ab")
    for command, path, more in [
        ("evaluate", log("1.csv", task, ("u", 20, "ab")), "--by task"),
        ("evaluate", log("2.csv", task, ("u", 90, "c")), "--by task"),
        ("evaluate", log("3.csv", task, n_lost=1), ""),
        ("compare", log("4.csv", task), [log("5.csv", task), "--model-per-file"]),
    ]:
        assert "one for each 'filter'" in run(command, path, more, flags).err
        assert run(command, path, more, flags, "--where filter=b").code == 0
    one_each = log("6.csv", ("t", 20, "a"), ("u", 30, "b"))
    assert run("evaluate", one_each, flags, "--by task").code == 0


def test_a_wildcard_passes_over_unfinished_parts(run, tmp_path):
    write(f"{tmp_path}/a.parquet", SHARED | SCORES)
    write(f"{tmp_path}/_temporary/0/a.parquet", SHARED | SCORES)
    for path in (tmp_path, tmp_path / "**/*.parquet"):
        assert run("evaluate", path, "--truth y --score old", AUC).json["rows"][0]["n"] == N


def test_a_loss_is_ranked_only_in_a_given_direction(run, save):
    path = save("set,m,loss\n" + "".join(f"d{i},a,{i}\nd{i},b,{i + 1}\n" for i in range(6)))
    flags = "--dataset set --model m --value loss --format json"
    assert "--higher-is-better" in run("rank", path, flags).err
    for flag, best in ("--higher-is-better", "b"), ("--lower-is-better", "a"):
        rows = run("rank", path, flags, flag).json["rows"]
        assert {row["model"] for row in rows if row.get("best")} == {best}
