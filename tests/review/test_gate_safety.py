"""A gate passes only what it has seen to be safe, and stands in the way of nothing else."""

import pickle

import numpy as np
import pytest

import fasteval as fe
from tests.stored.common import reopened
from tests.testset.common import quiet

pytestmark = quiet

N = 12_000
ROWS, AUC = np.arange(N), {"roc_auc": 0.01}
Y, NOISE = ROWS % 3 == 0, np.random.default_rng(0).normal(size=N)
OLD, BETTER = 1.5 * Y + NOISE, 1.9 * Y + NOISE


def compared(new=BETTER, old=OLD, **options):
    options = {"metrics": "roc_auc", "n_resamples": 256, "rng": 0} | options
    return fe.compare(Y, y_score={"old": old, "new": new}, **options)


def blocking(gate):
    return [row["segment"] for row in gate.checks if row["blocks"]]


def test_only_the_model_that_left_rows_unscored_is_held_back():
    models = {
        "old": np.where(ROWS < 10, np.nan, OLD),
        "whole": BETTER,
        "alike": np.where(ROWS < 10, np.nan, BETTER),
        "gappy": np.where(ROWS < 25, np.nan, BETTER),
    }
    truth = np.where(ROWS == 20, np.nan, Y)
    cmp = fe.compare(truth, y_score=models, nan_policy="omit", n_resamples=256, rng=0)
    for gate in cmp.gate(AUC), reopened(cmp).gate(AUC), reopened(cmp.gate(AUC)):
        assert [gate[model].verdict for model in gate.models] == ["pass", "pass", "inconclusive"]
        assert "gappy cannot pass in roc_auc: it left 14 rows unscored" in str(gate)
        assert gate["gappy"].checks[0]["size_needed"] is None


def test_missing_labels_hold_back_a_model_whose_interval_is_a_formula():
    models = {"old": (OLD > 0.75) * 1.0, "new": np.where(ROWS % 100, BETTER > 0.95, np.nan)}
    cmp = fe.compare(Y * 1.0, y_pred=models, metrics="accuracy", nan_policy="omit", rng=0)
    assert cmp["new", "accuracy"].low > 0
    assert "left 120 rows unscored" in cmp.gate({"accuracy": 0.01}).checks[0]["reason"]


def test_unscored_rows_are_counted_over_partitions():
    dd, pd = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    table = pd.DataFrame({"y": Y, "old": OLD, "new": np.where(ROWS % 100, BETTER, np.nan)})
    options = {"nan_policy": "omit", "n_resamples": 256, "rng": 0}
    cmp = fe.compare("y", y_score=["old", "new"], data=dd.from_pandas(table, 3), **options)
    assert "left 120 rows unscored" in cmp.gate(AUC).checks[0]["reason"]


def test_rows_with_no_segment_still_count():
    by = np.where(ROWS < 2000, None, "known")
    gate = compared(np.where(ROWS < 2000, NOISE, BETTER), by=by, nan_policy="omit").gate(AUC)
    assert "(missing)" in blocking(gate)


def test_a_segment_blocks_where_only_the_challenger_is_undefined():
    options = {"by": ROWS < 300, "metrics": "precision", "threshold": 1.0}
    silent = np.where(ROWS < 300, -9, BETTER - 0.2)
    gate = compared(silent, **options).gate({"precision": 0.01})
    assert (gate.verdict, blocking(gate)) == ("inconclusive", [True])
    assert "undefined for the challenger" in str(gate)
    assert compared(silent, np.where(ROWS < 300, -9, OLD), **options).gate({"precision": 0.01})


@pytest.mark.parametrize(("size", "groups"), [(700, ROWS // 100), (21, None)])
def test_a_small_segment_blocks_if_it_is_ruined(size, groups):
    by, old = np.where(size > ROWS, "small", "rest"), 2.5 * Y + NOISE
    new = 3.5 * Y + NOISE
    assert compared(new, old, by=by, groups=groups).gate({"roc_auc": 0.1})
    ruined = compared(np.where(size > ROWS, -new, new), old, by=by, groups=groups)
    gate = ruined.gate({"roc_auc": 0.1})
    assert (gate.verdict, blocking(gate)) == ("inconclusive", ["small"])
    assert "inconclusive, blocks" in str(gate)
    assert "not blocking" not in str(gate)


@pytest.mark.parametrize("size", [3, 12])
def test_many_small_segments_of_equal_models_do_not_block(size):
    new = 1.5 * Y + np.random.default_rng(size).normal(size=N)
    metrics = ["roc_auc", "precision", "mcc", "accuracy"]
    cmp = compared(new, by=np.minimum(ROWS // size, 60), metrics=metrics, threshold=0.75)
    gate = cmp.gate(dict.fromkeys(metrics, 0.05))
    assert sum(row["loss"] > 0.2 for row in gate.checks) > 10
    assert gate.verdict == "pass"


def test_too_few_resamples_give_no_pass():
    assert compared(n_resamples=100).gate(AUC)
    (row,) = compared(n_resamples=99).gate(AUC).checks
    assert (row["verdict"], row["bound"] < 0) == ("inconclusive", True)
    assert "it takes 100 resamples" in row["reason"]


def test_an_unreliable_interval_gives_no_pass():
    cmp = compared(groups=ROWS % 7)
    assert cmp["new", "roc_auc"].low > -0.2
    (row,) = cmp.gate({"roc_auc": 0.2}).checks
    assert row["verdict"] == "inconclusive"
    assert "only 7 groups" in row["reason"]


def test_a_model_at_its_margin_in_classes_of_one_row_does_not_pass():
    y = np.r_[np.repeat(np.arange(20), 100), np.arange(20, 26)]
    skill = np.where(y >= 20, 0.7 - 0.02 * 26 / 6, 0.7)
    for seed in range(5):
        luck = np.random.default_rng(seed).random(len(y))
        models = {"old": np.where(luck < 0.7, y, y - 1), "new": np.where(luck < skill, y, y - 1)}
        models = {name: own % 26 for name, own in models.items()}
        cmp = fe.compare(y, y_pred=models, metrics="balanced_accuracy", n_resamples=256, rng=0)
        assert not cmp.gate({"balanced_accuracy": 0.02})


@pytest.mark.parametrize(
    ("margins", "more", "message"),
    [
        ({"roc_auc": 1}, None, "for 1 in 100, give 0.01"),
        ({"roc_auc": 0.5}, None, "a coin replace a perfect model"),
        ({"accuracy": "100%"}, None, "no model could fail"),
        ({"accuracy": 0.9}, None, "no model could fail"),
        (AUC, {"accuracy": 2}, "In `segment_margins`, no model could fail"),
    ],
)
def test_a_margin_that_no_model_could_fail_is_refused(margins, more, message):
    cmp = compared(by=ROWS % 2, metrics=["roc_auc", "accuracy"], threshold=0.75)
    with pytest.raises(fe.InputError, match=message):
        cmp.gate(margins, segment_margins=more)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "accuracy", "mcc"])
def test_a_baseline_below_chance_is_refused(metric):
    threshold = -0.75 if metric in ("accuracy", "mcc") else None
    cmp = compared(NOISE, -OLD, metrics=metric, threshold=threshold)
    with pytest.raises(fe.InputError, match=r"clearly below .* `pos_label`"):
        cmp.gate({metric: 0.01})


def test_a_useless_baseline_is_not_refused():
    truth, verdicts = np.arange(100) < 10, set()
    for seed in range(100):
        scores = dict(zip("ab", np.random.default_rng(seed).random((2, 100)), strict=True))
        options = {"metrics": ["roc_auc", "mcc"], "threshold": 0.8, "n_resamples": 128, "rng": 0}
        cmp = fe.compare(truth, y_score=scores, **options)
        verdicts.add(cmp.gate(dict.fromkeys(cmp.metrics, 0.01)).verdict)
    assert "inconclusive" in verdicts


@pytest.mark.filterwarnings("ignore::fasteval.UndefinedMetricWarning")
def test_a_segment_that_the_metric_cannot_check_is_named_as_such():
    rng = np.random.default_rng(0)
    y, by = np.arange(6000) % 3 == 0, np.full(6000, "rest")
    by[np.flatnonzero(y)[:200]] = "sick"
    old = 1 / (1 + np.exp(1 - 2 * y - rng.normal(size=6000)))
    models = {"old": old, "new": np.where(by == "sick", old / 2, np.where(y, old**0.5, old))}
    cmp = fe.compare(y, y_score=models, metrics=["roc_auc", "log_loss"], by=by, rng=0)
    text = str(cmp.gate({"roc_auc": 0.02}))
    assert "Not checked, as the baseline has no value there: roc_auc in sick." in text
    assert "Too small" not in text
    assert cmp.gate({"roc_auc": 0.02, "log_loss": 0.02}).verdict == "fail"


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
@pytest.mark.parametrize("n_groups", [10, 20, 6000])
@pytest.mark.parametrize(
    ("kind", "metric"),
    [
        *(("binary", metric) for metric in ("log_loss", "average_precision", "f1")),
        ("recipes", "log_loss"),
        *(("multilabel", metric) for metric in ("f1_macro", "average_precision_macro")),
        ("marks", "f1_macro"),
        ("classes", "log_loss"),
    ],
)
def test_no_coin_passes_against_an_inverted_baseline(kind, metric, n_groups):
    rng, is_wide = np.random.default_rng(0), kind in ("multilabel", "marks")
    marks = rng.random((6000, 4) if is_wide else 6000) < 0.3
    truth = rng.integers(4, size=6000) if kind == "classes" else marks
    marks = np.eye(4)[truth] if kind == "classes" else marks

    def verdict(sign):
        options = {"groups": np.arange(6000) % n_groups, "metrics": metric, "multilabel": is_wide}
        odds = {
            f"{name}{run}": skill * (marks - 0.5) + rng.normal(size=marks.shape)
            for name, skill in (("old", 2 * sign), ("new", 2 * (sign > 0)))
            for run in range(1 + (kind == "recipes"))
        }
        if kind == "classes":
            options["labels"] = [0, 1, 2, 3]
        if kind == "marks":
            options["y_pred"] = {name: own > 0 for name, own in odds.items()}
        else:
            options |= {
                "y_score": odds,
                "logits": True,
                "threshold": 0.5 if "f1" in metric else None,
            }
        cmp = fe.compare(truth, **options, n_resamples=256, rng=0)
        if kind == "recipes":
            cmp = cmp.over_runs({name: [f"{name}0", f"{name}1"] for name in ("old", "new")})
        try:
            gate = pickle.loads(pickle.dumps(cmp)).gate({metric: 0.3 if kind == "recipes" else 0.1})
        except fe.InputError as error:
            return str(error)
        return gate.checks[0]["reason"] or gate.verdict

    assert "of chance" in verdict(-1)
    assert verdict(1) == "pass"


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
@pytest.mark.filterwarnings("ignore::fasteval.UndefinedMetricWarning")
@pytest.mark.parametrize("metric", ["balanced_accuracy", "recall_macro", "roc_auc_macro"])
def test_a_segment_that_lacks_one_class_of_many_is_not_passed_over(metric):
    rng = np.random.default_rng(0)

    def gate(n_lacking, skill, **margins):
        truth, is_lacking = rng.integers(5, size=12_000), np.arange(12_000) < n_lacking
        truth[is_lacking] %= 4
        noise, hints = rng.normal(size=(12_000, 5)), np.eye(5)[truth]
        new = noise + np.where(is_lacking, skill, 3)[:, None] * hints
        given = {"y_score": {"old": noise + 1.5 * hints, "new": new}, "by": is_lacking}
        cmp = fe.compare(truth, **given, metrics=[metric, "accuracy"], n_resamples=256, rng=0)
        return cmp.gate({metric: 0.01}, **margins)

    ruined, other = gate(600, 0), {"segment_margins": {"accuracy": 0.01}}
    assert ruined.verdict == "inconclusive"
    assert "`segment_margins`" in str(ruined)
    assert [gate(600, skill, **other).verdict for skill in (0, 3)] == ["fail", "pass"]
    assert gate(20, 3).verdict == "pass"
