"""Tables as authors keep them: with losses, summary rows, other columns and gaps."""

import statistics
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe

pytestmark = pytest.mark.filterwarnings("ignore:Too few data sets")
WIDE = {"dataset": ["wine", "iris", "sonar"], "tree": [0.7, 0.9, 0.6], "svm": [0.8, 0.9, 0.7]}
LONG = {"model": "model", "value": "score", "split": "fold"}


def long_board(header, sign=1, **options):
    rows = [{"dataset": d, "m": m, header: sign * v} for d in "xy" for m, v in [("a", 1), ("b", 2)]]
    return fe.Scoreboard.from_frame(rows, model="m", value=header, **options)


@pytest.mark.parametrize(
    "header",
    [
        *("log_loss", "LogLoss", "logloss", "val/loss", "Test error (%)", "error_rate", "brier"),
        *("BrierScore", "RMSE", "fpr", "fnr_macro", "cost@fn=5", "ece@bins=15", "hamming_loss"),
        *("cross-entropy", "lr_negative", "negative log likelihood", "false negative rate"),
        *("lr_negative_macro", "1 - accuracy", "mean_rank", "false_positives", "inference_time"),
    ],
)
def test_a_loss_needs_its_direction(header):
    with pytest.raises(fe.InputError, match="higher_is_better=False"):
        long_board(header)
    assert long_board(header, higher_is_better=False).ranks()["a"] == 1
    assert long_board(header, higher_is_better=True).ranks()["a"] == 2
    assert long_board(header, sign=-1).ranks()["a"] == 1


@pytest.mark.parametrize(
    "header",
    [
        *("accuracy", "score", "neg_log_loss", "recall@fpr=0.01", "tpr_at_fpr", "scaled_brier"),
        *("1 - error", "brier_skill_score", "error_reduction", "d2_log_loss_score", "precision", 0),
        *("mean_reciprocal_rank", "rank_correlation", "negative_predictive_value", "top 1 acc"),
    ],
)
def test_other_names_are_quiet(header):
    assert long_board(header).higher_is_better is True


def test_a_wide_table_is_refused_only_if_every_model_names_a_loss():
    with pytest.raises(fe.InputError, match="'svm_error', 'tree_error' are names of"):
        fe.Scoreboard({"svm_error": [0.1], "tree_error": [0.2]})
    assert not fe.Scoreboard({"focal_loss": [0.9], "baseline": [0.8]}).warnings


@pytest.mark.parametrize(
    "name",
    [
        *("Mean", "Average_Rank", "AverageRank", "Avg. rank", "Wins", "#Wins", "No. of wins"),
        *("W/T/L", "W/T/L against svm", "Win/Draw/Loss", "Total:", "Mean (128 data sets)", "All"),
        *("Mean ± std", "Std. dev.", "Median accuracy", "p-value", "Geometric mean", "1st place"),
        *("Average over 30 datasets", "**Mean**", "Best count", "1-to-1 wins", "MEAN_RANK"),
        *("First places", "Ranked first", "#First", "No. of first"),
    ],
)
def test_a_summary_row_is_named(name):
    table = {"dataset": ["x", "y", name], "a": [0.9, 0.8, "2/0/0"], "b": [0.7, 0.6, None]}
    for read in (
        lambda: fe.Scoreboard.from_frame(table, nan_policy="omit"),
        lambda: fe.Scoreboard({"a": [1, 2, 3], "b": [2, 3, 4]}, datasets=table["dataset"]),
    ):
        with pytest.raises(fe.InputError, match="looks like a summary") as raised:
            read()
        assert repr(name) in str(raised.value)


def test_data_sets_with_similar_names_are_ranked():
    names = ["Wine", "twins", "rank_2", "SumOfSines", "mean-shift", "Best Buy", "Data", "7", "ALL"]
    assert not fe.Scoreboard({"a": range(9), "b": range(9)}, datasets=names).warnings
    assert not fe.Scoreboard({"a": [1, 2], "b": [2, 1]}, datasets=["max", "mean"]).warnings
    board = fe.Scoreboard({"a": [1, 2], "b": [2, 1]}, datasets=["first", "second"])
    assert board.datasets == ("first", "second")


def test_summary_rows_are_found_wherever_they_stand():
    with pytest.raises(fe.InputError, match="rows 'Average_Rank', 'Wins' look like"):
        fe.Scoreboard.from_frame(WIDE | {"dataset": ["Average_Rank", "Wins", "y"]})


def test_the_published_tables_have_no_summary_rows(reference_table):
    names = list(dict.fromkeys(reference_table("ucr128_deep_learning.csv")["dataset_name"]))
    assert not fe.Scoreboard({"a": range(128), "b": range(128)}, datasets=names).warnings


def test_indexes_in_another_order():
    pd = pytest.importorskip("pandas")
    x = pd.Series([0.9, 0.8, 0.7, 0.5], index=list("ABCD"))
    y = x * 0.9
    calls = [
        lambda y: fe.Scoreboard({"a": x, "b": y}),
        lambda y: fe.Scoreboard.from_frame({"dataset": list("ABCD"), "a": x, "b": y}),
        lambda y: fe.wilcoxon(x, y),
        lambda y: fe.t_test(x, y, method="paired"),
        lambda y: fe.t_test(x, y, method="corrected", test_train_ratio=0.25),
    ]
    for call in calls:
        assert repr(call(y)) == repr(call(y.to_numpy()))
        with pytest.raises(fe.InputError, match="same index labels"):
            call(y[::-1])
        with pytest.raises(fe.InputError, match=r"3 of their 4 index labels .* 'D' is beside 'E'"):
            call(y.rename({"D": "E"}))
    assert not fe.t_test(x, y[::-1], method="welch").warnings


@pytest.mark.parametrize("lacking", [(0, 7), (7, 3), (2, 5)])
def test_numbered_series_that_lack_different_data_sets(lacking):
    pd = pytest.importorskip("pandas")
    x, y = (pd.Series(np.linspace(0.5, 0.9, 8)).drop(row) for row in lacking)
    for call in (fe.wilcoxon, lambda x, y: fe.Scoreboard({"a": x, "b": y})):
        with pytest.raises(fe.InputError, match="6 of their 7 index labels"):
            call(x, y)


def test_the_index_and_the_name_of_a_series_are_read():
    pd = pytest.importorskip("pandas")
    x = pd.Series([0.9, 0.8, 0.85], index=["x", "y", "Mean"], name="log_loss")
    with pytest.raises(fe.InputError, match="'Mean' looks like a summary"):
        fe.Scoreboard({"a": x, "b": x})
    with pytest.raises(fe.InputError, match="'log_loss' is the name of a loss"):
        fe.Scoreboard({"a": x[:2], "b": x[:2]})


def test_models_picks_columns_in_its_order():
    table = WIDE | {"source": ["UCI", None, "UCI"], "": [0.5, 0.1, 0.2]}
    board = fe.Scoreboard.from_frame(table, models=["svm", "tree"])
    assert board.models == ("svm", "tree")
    assert board.scores.T.tolist() == [WIDE["svm"], WIDE["tree"]]


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (["svn", "tree"], "Did you mean 'svm'"),
        (["dataset", "tree"], "not a model"),
        ("svm", "2 or more"),
        ([], "2 or more"),
        (["svm", "tree", "svm"], "each once"),
    ],
)
def test_bad_models(models, message):
    with pytest.raises(fe.InputError, match=message):
        fe.Scoreboard.from_frame(WIDE, models=models)


CELLS = [(dataset, fold, model) for dataset in "xyz" for fold in range(3) for model in "abc"]
SCORE = dict(zip(CELLS, np.random.default_rng(0).random(27).tolist(), strict=True))


@given(
    st.sets(st.sampled_from(CELLS[3:]), max_size=8),
    st.sampled_from(["absent", "long", "wide"]),
    st.sampled_from([None, ["c", "a"]]),
)
def test_omit_keeps_what_every_model_has(gaps, form, models):
    cell = {key: None if key in gaps else value for key, value in SCORE.items()}
    if form == "wide":
        options = {"split": "fold"}
        rows = [
            {"dataset": d, "fold": f} | {m: cell[d, f, m] for m in "abc"} for d, f, _ in CELLS[::3]
        ]
    else:
        options = LONG
        rows = [{"dataset": d, "fold": f, "model": m, "score": cell[d, f, m]} for d, f, m in CELLS]
        rows = [row for row in rows if form == "long" or row["score"] is not None]
    ranked = models or "abc"
    folds = {d: [f for f in range(3) if all(cell[d, f, m] for m in ranked)] for d in "xyz"}
    with warnings.catch_warnings(action="ignore"):
        board = fe.Scoreboard.from_frame(rows, **options, models=models, nan_policy="omit")
    assert board.datasets == tuple(d for d in "xyz" if folds[d])
    for dataset in board.datasets:
        for model in ranked:
            expected = statistics.fmean(cell[dataset, f, model] for f in folds[dataset])
            assert board.means()[model, dataset] == pytest.approx(expected)


def test_omit_says_what_it_dropped():
    table = {"dataset": list("xxyyzz"), "fold": [0, 1] * 3, "a": [1, 2, 3, 4, 5, 6]}
    table["b"] = [2, np.nan, np.nan, np.nan, 4, 4]
    with pytest.raises(fe.InputError, match='nan_policy="omit"'):
        fe.Scoreboard.from_frame(table, split="fold")
    with pytest.warns(fe.StatisticalWarning, match=r"'b'.*1 data set \('y'\) and 1 split of 'x'\."):
        board = fe.Scoreboard.from_frame(table, split="fold", nan_policy="omit")
    assert board.warnings[0] in board.to_latex()
    with pytest.raises(fe.InputError, match="'b' has the fewest, 0 of 6"):
        fe.Scoreboard.from_frame(table | {"b": [None] * 6}, split="fold", nan_policy="omit")
    assert not fe.Scoreboard.from_frame(WIDE, nan_policy="omit").warnings


def test_spread_is_the_sample_standard_deviation():
    rows = [
        {"dataset": d, "fold": f, "model": m, "score": SCORE[d, f, m]} for d, f, m in CELLS[:21]
    ]
    board = fe.Scoreboard.from_frame(rows, **LONG)
    for result in (board, board.summary()):
        for dataset, _, model in CELLS[:18]:
            scores = [SCORE[dataset, fold, model] for fold in range(3)]
            cell = f"{statistics.mean(scores):.4f} ± {statistics.stdev(scores):.4f}"
            assert cell in result.to_markdown(spread=True)
            assert cell.replace("±", r"$\pm$") in result.to_latex(spread=True)
        assert "±" not in result.to_markdown()
    assert "±" not in board.to_markdown(spread=True).splitlines()[6]  # "z" has one split
    with pytest.raises(fe.InputError, match="`spread` needs several scores"):
        fe.Scoreboard.from_frame(WIDE).to_latex(spread=True)


def test_with_a_baseline_a_summary_prints_only_its_pairs():
    summary = fe.Scoreboard({name: [1, 2, k] for k, name in enumerate("abcd")}).summary(
        baseline="b"
    )
    pairs = [line.split()[:2] for line in repr(summary).splitlines() if line[1:3] == "  "]
    assert [pair for pair in pairs if pair[0] in "abcd"] == [["a", "b"], ["c", "b"], ["d", "b"]] * 2


PAPER = dict(zip("ABC", np.random.default_rng(0).uniform(70, 95, (3, 6)).round(1), strict=True))
CELLS_OF_PAPER = np.array(list(PAPER.values()))
SETS = {"dataset": list("uvwxyz")}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Mean", CELLS_OF_PAPER.mean(axis=0)),
        ("Avg.", CELLS_OF_PAPER.mean(axis=0).round(1)),
        ("Best", CELLS_OF_PAPER.max(axis=0)),
        ("Std", CELLS_OF_PAPER.std(axis=0)),
        ("n_samples", [150, 178, 208, 90, 70, 80]),
        ("#Classes", [3, 3, 2, 10, 2, 5]),
        ("m", [150, 178, 208, 4000, 768, 80]),
    ],
)
def test_a_column_that_is_no_model(name, values):
    table = PAPER | {name: values}
    for read in (lambda: fe.Scoreboard(table), lambda: fe.Scoreboard.from_frame(SETS | table)):
        with pytest.raises(fe.InputError, match=f"'{name}' would be ranked among the models"):
            read()
    assert fe.Scoreboard.from_frame(SETS | table, models=list(table)).models == tuple(table)


@pytest.mark.parametrize("name", ["mean", "Average", "max", "10 features", "InceptionTime", "SD"])
def test_a_model_may_have_a_similar_name(name):
    assert name in fe.Scoreboard(PAPER | {name: [80.1, 71.3, 90.2, 85.5, 77, 93.1]}).models


def test_a_column_that_is_no_data_set():
    table = {"model": list("uvwxyz")} | PAPER
    for name, values in {"Params (M)": PAPER["A"], "Year": range(2015, 2021)}.items():
        with pytest.raises(fe.InputError, match="among the data sets"):
            fe.Scoreboard.from_frame(table | {name: values}, model="model")
    assert "Year" in fe.Scoreboard.from_frame(table | {"Year": PAPER["A"]}, model="model").datasets
    with pytest.raises(fe.InputError, match=r"'ECE' is the name of a loss.* apart"):
        fe.Scoreboard.from_frame(table | {"ECE": PAPER["A"]}, model="model")


@pytest.mark.parametrize("mark", ["↓", r"$\downarrow$", "(lower is better)"])
def test_a_down_arrow_marks_a_loss(mark):
    marked = {f"{name} {mark}": own for name, own in PAPER.items()}
    by_model = {"model": list("uvwxyz")} | marked
    for read in (
        lambda **how: fe.Scoreboard(marked, **how),
        lambda **how: fe.Scoreboard({"a": [1, 2, 3], "b": [2, 3, 4]}, datasets=list(marked), **how),
        lambda **how: fe.Scoreboard.from_frame(by_model, model="model", **how),
        lambda **how: long_board(f"score {mark}", **how),
    ):
        with pytest.raises(fe.InputError, match="higher_is_better=False"):
            read()
        assert read(higher_is_better=False).higher_is_better is False
    with pytest.raises(fe.InputError, match="'D ↑' as a gain"):
        fe.Scoreboard.from_frame(
            by_model | {"D ↑": PAPER["A"]}, model="model", higher_is_better=True
        )


def test_a_column_of_metrics_names_a_loss():
    def read(metric):
        rows = [{"dataset": d, "m": m, "metric": metric, "v": 0.1} for d in "xy" for m in "ab"]
        return fe.Scoreboard.from_frame(rows, model="m", value="v")

    assert read("accuracy").higher_is_better
    assert read(None).higher_is_better
    with pytest.raises(fe.InputError, match="'error' is the name of a loss"):
        read("error")


def test_fractions_beside_percentages():
    table = PAPER | {"new": PAPER["A"] / 100}
    with pytest.raises(fe.InputError, match="'new' look like fractions"):
        fe.Scoreboard(table)
    assert fe.Scoreboard.from_frame(SETS | table, models=list(table)).ranks()["new"] == 4
    assert fe.Scoreboard(PAPER | {"guess": [0.1, 1, 0.1, 0.5, 0.1, 0]}).ranks()["guess"] == 4


@pytest.mark.parametrize("name", ["TIES", "Best-of-N", "MinMax", "DRAW", "No labels"])
def test_a_model_that_is_named_like_a_summary_or_a_fact(name):
    scores = np.random.default_rng(0).uniform(0.6, 0.95, (4, 10))
    assert name in fe.Scoreboard(dict(zip(["a", "b", name, "c"], scores, strict=True))).models


def test_a_setting_that_names_a_loss_does_not_turn_an_accuracy():
    table = {"dataset": list("abcdef") * 2, "model": ["x"] * 6 + ["y"] * 6}
    table |= {"criterion": ["gini"] * 6 + ["log_loss"] * 6, "accuracy": np.linspace(0.6, 0.9, 12)}
    assert fe.Scoreboard.from_frame(table, model="model", value="accuracy").higher_is_better
