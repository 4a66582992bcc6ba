import csv
import io
import shlex
import sys

import numpy as np
import pytest

import fasteval as fe

pytest.importorskip("sklearn")

from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

N = 120
QUICK = "--truth y --splits 3 --seed 0 --format json"


def columns(seed=0):
    rng = np.random.default_rng(seed)
    size, colour = rng.normal(size=N).round(3), rng.choice(["red", "blue", "None", ""], N)
    y = np.where(size + (colour == "red") + rng.normal(size=N) > 0, "cat", "dog")
    return {"size": np.where(rng.random(N) < 0.1, "?", size.astype(str)), "colour": colour, "y": y}


@pytest.fixture
def table(save):
    def write(given, name="data.csv"):
        text = io.StringIO()
        csv.writer(text).writerows([list(given), *zip(*given.values(), strict=True)])
        return save(text.getvalue(), name)

    return write


def test_text_and_gaps_give_scikit_learns_values(run, table):
    given = columns()
    found = run("validate", table({"": range(N)} | given), QUICK, "--model logistic").json
    X, y = np.empty((N, 2), object), given["y"]
    X[:, 0], X[:, 1] = np.char.replace(given["size"], "?", "nan").astype(float), given["colour"]
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    steps = make_column_transformer((numbers, [0]), (OneHotEncoder(), [1]))
    splits = fe.validate(
        GaussianNB(), np.arange(N)[:, None], y, cv=3, metrics="accuracy", rng=0
    ).splits
    names = ["accuracy", "f1_macro", "roc_auc"]
    expected = cross_validate(
        make_pipeline(steps, LogisticRegression()), X, y, cv=splits, scoring=names
    )
    rows = {row["metric"]: row for row in found["rows"]}
    for name in names:
        assert rows[name]["value"] == pytest.approx(expected[f"test_{name}"].mean())
        assert rows[name]["low"] < rows[name]["value"] < rows[name]["high"]
    assert (found["features"], found["warnings"]) == (["size", "colour"], [])
    assert sum(cell["count"] for cell in found["confusion"]) == N


def test_parquet_gives_what_its_text_does(run, table, parquet):
    text = table(columns() | {"flag": np.arange(N) % 3 == 0})
    typed = parquet(f"select * from read_csv('{text}', nullstr=['?', ''])")
    first, second = (run("validate", path, QUICK, "--model knn").json for path in (text, typed))
    assert first["rows"] == second["rows"]


IS_CAT = columns()["y"] == "cat"
NOISE = np.random.default_rng(1).random(N)


@pytest.mark.parametrize(
    ("name", "values", "problem"),
    [
        ("row", NOISE.argsort(), "identifies rows"),
        ("full name", [f"Doe {i}" for i in range(N)], "identifies rows"),
        ("caseId", (1e9 * NOISE).astype(int), "identifies rows"),
        ("sound", np.where(IS_CAT, "meow", "woof"), "gives the class away"),
        ("-code", 2 * (4 * NOISE).astype(int) + IS_CAT, "gives the class away"),
        ("bill", NOISE + IS_CAT, "gives the class away"),
        ("lives", np.where(IS_CAT, NOISE.astype(str), ""), "gives the class away"),
        ("gappy", np.where(NOISE < 0.2, "", IS_CAT.astype(str)), "gives the class away"),
    ],
)
def test_a_spoiling_column_is_refused_with_what_mends_it(run, table, name, values, problem):
    path, flags = table(columns() | {name: values}), f"{QUICK} --model bayes --metric accuracy"
    refused = run("validate", path, flags)
    assert refused.code == 2
    assert problem in refused.err
    remedy = shlex.split(refused.err.partition("Add ")[2].partition(" or, ")[0])
    assert run("validate", path, flags, remedy).json["features"] == ["size", "colour"]
    assert name in run("validate", path, flags, [f"--keep={name}"]).json["features"]


def test_honest_columns_pass_even_in_a_file_sorted_by_class(run, table):
    rng, y = np.random.default_rng(0), np.arange(40) // 20
    given = {f"x{i}": rng.normal(y, 1) for i in range(300)} | {"same": [1] * 40}
    given |= {f"n{i}": rng.integers(2 + 10 * i, size=40) for i in range(100)}
    outcome = run("validate", table(given | {"y": y}), QUICK, "--model bayes --metric accuracy")
    assert len(outcome.json["features"]) == 401


def patients(name, is_text=True, flipped=0.0, spread=0.05):
    """Five rows of each of 60 patients, whose features say nothing of the class."""
    rng, who = np.random.default_rng(0), np.arange(300) // 5
    given = {f"x{i}": rng.normal(size=60)[who] + rng.normal(0, spread, 300) for i in range(3)}
    y = rng.integers(2, size=60)[who] ^ (rng.random(300) < flipped)
    return given | {name: [f"P{i}" for i in who] if is_text else who, "y": y}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("patient", {}),
        ("who", {"flipped": 0.05}),
        ("who", {"spread": 0}),
        ("-chart", {"is_text": False, "flipped": 0.05}),
        ("PatientNo", {"is_text": False, "flipped": 0.1}),
    ],
)
def test_a_patient_is_a_group_and_dropping_it_does_not_help(run, table, name, options):
    path, flags = table(patients(name, **options)), f"{QUICK} --model tree --metric accuracy"
    for refused in (run("validate", path, flags), run("validate", path, flags, f"--drop={name}")):
        assert (refused.code, "Add --drop" in refused.err) == (2, False)
        remedy = refused.err.partition("Give ")[2].partition(" to keep")[0]
        assert remedy.replace("=", " ") == f"--group {name}"
    assert run("validate", path, flags, remedy).json["rows"][0]["value"] < 0.7


def test_a_patient_can_be_kept_or_dropped_where_that_is_sound(run, table):
    flags = f"{QUICK} --model bayes --metric accuracy"
    path = table(patients("who"))
    assert "who" in run("validate", path, flags, "--keep who").json["features"]
    assert "who" not in run("validate", path, flags, "--keep who --drop who").json["features"]
    assert run("validate", table(patients("who", spread=9)), flags, "--drop who").code == 0
    path = table(columns() | {"patient_id": np.arange(N) // 3})
    assert "--group patient_id" in run("validate", path, flags).err
    assert run("validate", path, flags, "--drop patient_id").code == 0


def test_a_strong_measurement_and_a_town_are_no_patients(run, table):
    rng = np.random.default_rng(0)
    age, town = rng.integers(20, 80, 600), rng.integers(40, size=600)
    y = (age - 50) / 3 + rng.normal(size=40)[town] + rng.logistic(size=600) > 0
    path = table({"age": age, "town": [f"t{i}" for i in town], "y": y})
    assert run("validate", path, QUICK, "--model bayes --metric accuracy").code == 0


@pytest.mark.parametrize("n_sites", [3, 10])
def test_few_groups_do_not_hide_a_leak(run, table, n_sites):
    site, flags = np.arange(N) % n_sites, f"{QUICK} --group site --model bayes --metric accuracy"
    honest = columns() | {"site": site, "beds": NOISE[site]}
    assert run("validate", table(honest), flags).code == 0
    by_site = {"y": site % 2, "leak": np.where(site % 2, "dead", "alive")}
    for leak in ({"leak": IS_CAT}, {"leak": NOISE + IS_CAT}, by_site):
        assert "'leak' gives the class away" in run("validate", table(honest | leak), flags).err


def test_copies_of_rows_are_refused(run, table):
    given = {name: np.tile(own, 2) for name, own in (columns() | {"noise": NOISE}).items()}
    refused = run("validate", table(given), QUICK)
    assert (refused.code, "copies" in refused.err, "--group" in refused.err) == (2, True, True)


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"size": ["1.5 kg", *NOISE[1:]]}, "", "'1.5 kg' in row 2"),
        ({"size": ["inf", *NOISE[1:]]}, "", "no model can fit"),
        ({"y": NOISE}, "", "Name a column of classes"),
        ({"y": ["", *columns()["y"][1:]]}, "", "--drop-missing"),
        ({"y": ["?", *columns()["y"][1:]]}, "", "missing label"),
        ({}, "--drop sise", "Did you mean 'size'"),
        ({}, "--drop size colour", "no column left"),
        ({}, "--model forrest", "Did you mean 'forest'"),
        ({}, "--model absent_module:Net", "PYTHONPATH"),
        ({}, "--model math:pi", "lacks fit or predict"),
        ({}, "--metric recall", "--positive"),
        ({}, "--test-size 0.3", "--test-size has no effect with --cv kfold"),
    ],
)
def test_refusals(run, table, change, flags, message):
    outcome = run("validate", table(columns() | change), QUICK, flags)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_rows_with_no_class_are_left_out_on_request(run, table):
    given, flags = columns(), f"{QUICK} --model bayes --metric accuracy"
    clean = run("validate", table({name: own[1:] for name, own in given.items()}), flags).json
    found = run(
        "validate", table(given | {"y": ["", *given["y"][1:]]}), flags, "--drop-missing"
    ).json
    assert (found["rows"], found["n_omitted"]) == (clean["rows"], 1)


OWN = """
import numpy as np

class Commonest:
    def fit(self, X, y):
        self.labels, self.counts = np.unique(y, return_counts=True)
        return self

    def predict(self, X):
        return np.full(len(X), self.labels[self.counts.argmax()])

fitted = Commonest().fit(None, ["cat", "dog", "dog"])
"""


def test_models_of_ones_own(run, table, save, tmp_path, monkeypatch):
    save(OWN, "own_models.py")
    monkeypatch.syspath_prepend(tmp_path)
    path, flags = table(columns()), f"{QUICK} --metric accuracy --model"
    names = "own_models:Commonest tree sklearn.tree:DecisionTreeClassifier"
    common, tree, same = (row["value"] for row in run("validate", path, flags, names).json["rows"])
    assert (common, tree) == (pytest.approx(max(IS_CAT.mean(), 1 - IS_CAT.mean())), same)
    assert "--pretrained" in run("validate", path, flags, "own_models:fitted").err


def test_it_names_its_extra(run, table, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    assert "'validate' extra" in run("validate", table(columns()), QUICK).err


def test_several_files_add_a_scoreboard(run, table, tmp_path):
    paths = [table(columns(1), "ant.csv"), table(columns(2) | {"id": range(N)}, "bee.csv")]
    flags, pattern = (
        "--truth y --splits 3 --seed 0 --model bayes tree --metric accuracy",
        tmp_path / "*.csv",
    )
    assert "Column 'id' of 'bee' identifies rows" in run("validate", pattern, flags).err
    found = run("validate", pattern, flags, "--drop id --format json").json
    alone = run("validate", paths[0], flags, "--format json").json
    assert found["rows"][:2] == [{"dataset": "ant"} | row for row in alone["rows"]]
    means = {row["model"]: row["mean"] for row in found["scoreboard"] if row["section"] == "model"}
    assert means["tree"] == pytest.approx(np.mean([row["value"] for row in found["rows"][1::2]]))
    assert run("validate", pattern, flags, "--drop id --format csv").out.startswith("dataset,model")
    assert "given twice" in run("validate", paths[0], [paths[0]], flags).err


def test_a_data_set_without_a_value_is_left_out_of_the_scoreboard(run, table):
    rare = columns() | {"y": ["eel", "eel", *columns()["y"][2:]]}
    paths = [
        table(own, f"{name}.csv") for name, own in {"a": rare, "b": rare, "c": columns()}.items()
    ]
    flags = QUICK, "--model bayes tree --metric roc_auc_macro"
    found = run("validate", paths[0], paths[2:], *flags).json
    assert {row["dataset"] for row in found["scoreboard"] if row["section"] == "score"} == {"c"}
    assert any("ranked without 1 data set ('a')" in warning for warning in found["warnings"])
    assert "scoreboard" not in run("validate", paths[0], paths[1:2], *flags).json


def test_reports(run, table, tmp_path):
    pytest.importorskip("matplotlib")
    pytest.importorskip("jinja2")
    paths, page = [table(columns(seed), f"{seed}.csv") for seed in (0, 1)], tmp_path / "page.html"
    flags = ["--truth y --splits 3 --seed 0 --model bayes tree --metric roc_auc --report", [page]]
    assert run("validate", paths[0], *flags).code == 0
    for part in (
        "95% interval",
        "Against bayes in roc_auc",
        "The ROC curve",
        "predictions of tree",
    ):
        assert part in page.read_text("utf-8")
    assert "W/T/L" in run("validate", paths[0], paths[1:], *flags).out
    assert "best mean rank" in page.read_text("utf-8")


def test_features_and_classes_in_two_files_give_the_result_of_one(run, table):
    given, flags = columns(), f"{QUICK} --model bayes"
    ids, order = np.array([f"row{i}" for i in range(N)]), np.random.default_rng(0).permutation(N)
    whole = run("validate", table(given), flags).json
    y = given.pop("y")
    classes = ["--join", table({"ID": ids[order], "y": y[order]}, "classes.csv")]
    assert run("validate", table({"id": ids} | given), classes, "--on id", flags).json == whole
    classes = ["--join", table({"": range(N), "y": y}, "classes.csv")]
    assert run("validate", table({"": range(N)} | given), classes, flags).json == whole
    assert "one data set" in run("validate", table(given), [table(given, "b")], classes, flags).err


def test_a_row_without_features_is_not_imputed(run, table):
    given = columns()
    classes = table({"id": range(N), "y": given.pop("y"), "size": np.arange(N) % 3}, "classes.csv")
    features = table({"id": range(5, N)} | {name: own[5:] for name, own in given.items()})
    command = "validate", classes, ["--join", features], QUICK, "--on id --model bayes"
    assert "5 of 120 rows" in run(*command).err
    found = run(*command, "--drop-missing --drop classes.size id").json
    assert (found["n_omitted"], found["features"]) == (5, ["data.size", "colour"])


@pytest.mark.parametrize("is_joined", [False, True])
def test_nested_columns(run, parquet, is_joined):
    path = parquet(
        "select i as id, [i % 3] as one, {'a': i % 5, 'b': {'c': i % 7}} as doc, map {'k': i % 3} "
        "as pairs, [i / 2, i / 3] as vector, {'y': i % 2, 'd': i % 11} as gold from range(60) t(i)"
    )
    other = ["--join", parquet("select i as id from range(60) t(i)", "ids.parquet"), "--on", "id"]
    flags = "--truth gold.y --model bayes --splits 3 --format json", other * is_joined, "--drop id"
    refused = run("validate", path, *flags)
    assert refused.code == 2
    assert "add --drop vector" in refused.err
    found = run("validate", path, *flags, "--drop vector --where one=1 --where one=2").json
    assert found["features"] == ["doc.a", "doc.b.c", "pairs", "gold.d"]
    assert sum(cell["count"] for cell in found["confusion"]) == 40
    found = run("validate", path, *flags, "--drop vector --drop doc").json
    assert found["features"] == ["one", "pairs", "gold.d"]


def test_a_category_that_all_but_settles_the_class_is_no_patient(run, table):
    rng = np.random.default_rng(0)
    hour = rng.integers(24, size=900)
    y = rng.random(900) < np.where(hour < 12, 0.93, 0.05)
    columns = {"hour": [f"{own:02}:00" for own in hour], "size": rng.normal(size=900), "y": y * 1}
    assert run("validate", table(columns), "--truth y --model bayes --splits 3 --seed 0").code == 0
