import csv
import io
import re

import pytest

import fasteval as fe

SCORES = {
    "log_reg": [0.9, 0.8, 0.7, 0.85, 0.6, 0.75, 0.95, 0.65],
    "A&B": [0.8, 0.7, 0.7, 0.8, 0.65, 0.6, 0.9, 0.5],
}
NAMES = ["007", "7", "NA", "=1+1", "e", "f", "g", "h"]
WIDE = "dataset,log_reg,A&B\n" + "".join(
    f"{name},{a},{b}\n" for name, a, b in zip(NAMES, *SCORES.values(), strict=True)
)
LONG = "Model;Dataset;Fold;Acc;Seconds\n" + "".join(
    f"{model};{name};{fold};{str(score + shift).replace('.', ',')};n/a\n"
    for fold, shift in enumerate([0.001, -0.001, 0])
    for sign, (model, scores) in zip((1, -1), SCORES.items(), strict=True)
    for name, score in zip(NAMES, (s + (sign - 1) * shift for s in scores), strict=True)
)
LONG_FLAGS = "--dataset dataset --model model --value acc --split fold"


def section(outcome, name):
    return [row for row in outcome.json["rows"] if row["section"] == name]


def record(outcome):
    (pair,) = section(outcome, "pair")
    return pair["model"], pair["wins"], pair["ties"], pair["losses"]


def test_a_loss_ranked_upwards_is_refused(run, save):
    table, flags = save(LONG.replace("Acc", "Log_loss")), LONG_FLAGS.replace("acc", "log_loss")
    assert "Give --lower-is-better" in run("rank", table, flags).err
    assert "name of a loss" not in run("rank", table, f"{flags} --lower-is-better").err


def test_a_wide_table(run, save):
    outcome = run("rank", save(WIDE), "--dataset dataset --format json")
    assert outcome.code == 0
    assert record(outcome) == ("log_reg", 6, 1, 1)
    assert list(dict.fromkeys(row["dataset"] for row in section(outcome, "score"))) == NAMES
    assert outcome.json["version"] == fe.__version__


def test_a_long_table_with_splits(run, save):
    path = save(LONG)
    assert record(run("rank", path, LONG_FLAGS, "--format json")) == ("log_reg", 6, 1, 1)
    flags = "--format json --test corrected --test-train-ratio 0.5 --alpha 1e-9"
    assert record(run("rank", path, LONG_FLAGS, flags)) == ("log_reg", 0, 8, 0)


def test_direction_and_baseline(run, save):
    flags = "--dataset dataset --format json"
    assert record(run("rank", save(WIDE), flags, "--lower-is-better")) == ("log_reg", 1, 1, 6)
    assert record(run("rank", save(WIDE), flags, "--baseline log_reg")) == ("A&B", 1, 1, 6)


def test_an_unnamed_column_is_an_index_unless_it_is_asked_for(run, save):
    clean = run("rank", save(WIDE), "--dataset dataset --format csv")
    lines = WIDE.splitlines(keepends=True)
    indexed = "".join(f"{index or ''},{line}" for index, line in enumerate(lines))
    assert run("rank", save(indexed), "--dataset dataset --format csv") == clean
    assert (
        run("rank", save(WIDE.removeprefix("dataset")), ["--dataset", ""], "--format csv") == clean
    )


def test_names_stay_text_in_every_format(run, save):
    def printed(form):
        return run("rank", save(WIDE), "--dataset dataset --format", form).out

    assert r"log\_reg" in printed("latex")
    assert r"A\&B" in printed("latex")
    assert "**0.9" in printed("markdown")
    assert "'=1+1" in {row["dataset"] for row in csv.DictReader(io.StringIO(printed("csv")))}


def test_a_long_table_is_printed_in_full(run, save):
    rows = "".join(f"set{i},{i % 7},{i % 5}\n" for i in range(150))
    printed = run("rank", save("dataset,a,b\n" + rows), "--dataset dataset").out
    assert all(f"set{i} " in printed for i in range(150))


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (WIDE + "Average,0.8,0.7\n", "--dataset dataset", "'Average' in row 10"),
        (WIDE + "i,0.8,\n", "--dataset dataset", "'A&B' has no value in row 10"),
        (WIDE, "--dataset dataset --model log_reg", "both --model and --value"),
        (WIDE, "--dataset dataset --baseline logreg", "Did you mean 'log_reg'"),
        (LONG, "--dataset dataset", "Without --model and --value"),
        (LONG, "--dataset dataset --model model --value acc", "--split"),
        (LONG, f"{LONG_FLAGS} --test corrected", "--test-train-ratio"),
    ],
    ids=range(7),
)
def test_bad_input(run, save, content, flags, message):
    outcome = run("rank", save(content), flags)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_the_published_table(run, reference_folder):
    outcome = run(
        "rank", reference_folder / "demsar2006_auc.csv", "--dataset dataset --format json"
    )
    ranks = [row["mean_rank"] for row in section(outcome, "model")]
    assert ranks == pytest.approx([3.143, 2.000, 2.929, 1.929], abs=5e-4)


def means_of(outcome):
    return {row["model"]: row["mean"] for row in outcome.json["rows"] if row["section"] == "model"}


@pytest.mark.parametrize("spread", ["(0.2)", " (± 0.2)", " ± 0.2", "+/-1e-3", r"$\pm$.2"])
@pytest.mark.parametrize("delimiter", [",", ";", " | "])
def test_only_the_first_number_of_a_cell_counts(run, save, spread, delimiter):
    rows = [["set", "a", "b"], ["x", f"91.0{spread}", "88"], ["y", "75", f"76.0{spread}"]]
    text = "".join(delimiter.join(row) + "\n" for row in rows)
    path = save(text.replace(".", ",") if delimiter == ";" else text)
    outcome = run("rank", path, "--dataset set --format json")
    assert means_of(outcome) == {"a": 83, "b": 82}
    assert any("only the first number" in warning for warning in outcome.json["warnings"])


def test_other_columns_and_missing_results(run, save):
    path = save("set,source,a,b\nx,UCI,3,1\ny,UCI,-,2\nz,own,5,3\n")
    assert "--only" in run("rank", path, "--dataset set").err
    assert "--drop-missing" in run("rank", path, "--dataset set --only a b").err
    outcome = run("rank", path, "--dataset set --only a --only b --drop-missing --format json")
    assert means_of(outcome) == {"a": 4, "b": 2}
    assert any("'y'" in warning for warning in outcome.json["warnings"])


@pytest.mark.parametrize("row", ["Average_Rank,1,2", "Wins,3,0", "W/T/L,3/0/0,0/0/3"])
def test_a_summary_is_no_data_set(run, save, row):
    outcome = run("rank", save(f"set,a,b\nx,3,1\ny,4,2\nz,5,3\n{row}\n"), "--dataset set")
    assert f"{row.partition(',')[0]!r} looks like a summary" in outcome.err


def test_spread_and_bayesian_tests(run, save):
    cells = [(s, f, 10 * s + 2 * f + 5, 10 * s + f) for s in range(8) for f in range(3)]
    path = save("set,fold,a,b\n" + "".join("d{},{},{},{}\n".format(*row) for row in cells))
    flags = "--dataset set --split fold --spread --seed 1"
    assert re.search(r" 7(\.0*)? ± 2\b", run("rank", path, flags).out)
    for rope, likely in ((1, "p_better"), (10, "p_equivalent")):
        row = run("rank", path, flags, f"--rope {rope} --format json").json["rows"][-1]
        assert (row["section"], row[likely] > 0.99) == ("bayesian", True)


def test_a_row_for_each_model(run, save):
    path = save("model,Average,sums,poems\nant,55,50,60\nbee,45,40,50\ncat,41,41,-\n")
    flags = "--model model --format json"
    assert "--drop Average" in run("rank", path, flags).err
    assert means_of(run("rank", path, flags, "--drop Average --only ant bee")) == {
        "ant": 55,
        "bee": 45,
    }
    found = means_of(run("rank", path, flags, "--drop Average --drop-missing"))
    assert found == {"ant": 50, "bee": 40, "cat": 41}


def test_a_file_for_each_model(run, save, tmp_path):
    save("folds:,0,1\niris,90,92\nwine,80,84\n", "svm_acc.csv")
    save("folds:,1,0\nwine,70,74\niris,91,95\n", "tree_acc.csv")
    flags = "--model-per-file --dataset folds: --format json"
    assert means_of(run("rank", tmp_path / "*.csv", flags)) == {"svm": 86.5, "tree": 82.5}
    assert means_of(run("rank", tmp_path / "*.csv", flags, "--value 1")) == {
        "svm": 88,
        "tree": 80.5,
    }


def test_files_of_several_metrics_or_of_a_loss_are_not_ranked_blindly(run, save):
    first = save("task,test_accuracy,error\na,0.9,0.1\nb,0.8,0.2\n", "svm.csv")
    flags = [[save("task,test_accuracy,error\na,0.7,0.3\nb,0.6,0.4\n", "tree.csv")]]
    flags.append("--model-per-file --dataset task --format json")
    assert "--value" in run("rank", first, *flags).err
    assert "--lower-is-better" in run("rank", first, *flags, "--drop test_accuracy").err
    found = means_of(run("rank", first, *flags, "--value test_accuracy"))
    assert found == pytest.approx({"svm": 0.85, "tree": 0.65})


@pytest.mark.parametrize(
    ("content", "flags", "remedy"),
    [
        ("set,a,b,Average\nx,91,93,92\ny,70,80,75\n", "--dataset set", "--only a b"),
        ("set,n_samples,a,b\nx,150,91,93\ny,178,70,80\n", "--dataset set", "--only a b"),
        ("m,Params,x,y\na,25.6,91,70\nb,86.1,93,80\n", "--model m", "--drop Params"),
        ("set,a ↓,b ↓\nx,91,93\ny,70,80\n", "--dataset set", "--lower-is-better"),
        (
            "set,m,Metric,v\nx,a,error,91\nx,b,error,93\ny,a,,70\ny,b,error,80\n",
            "--dataset set --model m --value v",
            "--lower-is-better",
        ),
    ],
    ids=range(5),
)
def test_a_papers_table_is_refused_with_what_mends_it(run, save, content, flags, remedy):
    refused = run("rank", save(content), flags)
    assert (refused.code, remedy.split()[0] in refused.err) == (2, True)
    found = means_of(run("rank", save(content), flags, remedy, "--format json"))
    assert list(found.values()) == [80.5, 86.5]


def test_a_file_for_each_model_says_what_its_columns_are(run, save):
    first = save("task,metric,n_samples,v\na,rmse,150,0.1\nb,rmse,90,0.2\n", "svm.csv")
    flags = [[save("task,metric,n_samples,v\na,rmse,150,0.3\nb,rmse,90,0.4\n", "tree.csv")]]
    flags.append("--model-per-file --dataset task")
    assert "include 'n_samples'" in run("rank", first, *flags, "--drop metric").err
    assert "'rmse' is the name of a loss" in run("rank", first, *flags, "--value v").err
    assert run("rank", first, *flags, "--value v --lower-is-better").code == 0
