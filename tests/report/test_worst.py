"""Whatever is shortened keeps the worst, and the finding names it."""

import numpy as np
import pytest

import fasteval as fe

pytestmark = pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")

N = 26_000
ROWS = np.arange(N)
Y, (NOISE, OTHER) = ROWS % 2 == 0, np.random.default_rng(0).normal(size=(2, N))
DAY = np.char.add("day ", np.char.zfill((ROWS // 200).astype(str), 3))
OLD, BETTER = 1.5 * Y + NOISE, 1.7 * Y + NOISE + 0.2 * OTHER
OPTIONS = {"metrics": "roc_auc", "n_resamples": 256, "rng": 0}


def drawn(result, **options):
    ax = pytest.importorskip("matplotlib.figure").Figure().add_subplot()
    return [label.get_text() for label in result.plot(ax, **options).get_yticklabels()]


def compared(new, **options):
    return fe.compare(Y, y_score={"old": OLD, "new": new}, **({"by": DAY} | OPTIONS | options))


def test_the_one_bad_day_is_in_the_finding_the_tables_and_the_plots(text_of):
    cmp = compared(np.where(DAY == "day 129", NOISE, BETTER))
    finding = text_of(cmp).finding
    assert "new is better than old" in finding
    loss = cmp["new", "roc_auc", "day 129"].value
    assert finding.endswith(f"130 segments, new is clearly worse in day 129 ({loss:.3f}).")
    assert (repr(cmp).count("day 129"), repr(cmp).count("(all)")) == (3, 3)
    assert "120 of 131 results" in repr(cmp)
    assert all("day 129" in drawn(cmp, kind=kind) for kind in ("differences", "estimates"))
    assert cmp.to_markdown().count("day ") == 3 * 130


@pytest.mark.parametrize(("n_resamples", "end"), [(256, ", which may be chance."), (0, ").")])
def test_the_unluckiest_day_of_an_equal_model_is_not_called_worse(text_of, n_resamples, end):
    cmp = compared(1.5 * Y + OTHER, n_resamples=n_resamples)
    finding, worst = text_of(cmp).finding, min(cmp, key=float)
    assert f"new loses most in {worst.segment} " in finding
    assert finding.endswith(end)


def test_a_day_on_which_only_the_challenger_is_undefined_is_the_worst(text_of):
    cmp = compared(np.where(DAY == "day 129", -9, BETTER), metrics="precision", threshold=0.8)
    assert "day 129 (undefined)" in text_of(cmp).finding
    assert "day 129" in drawn(cmp)


def test_neither_a_clear_loss_nor_a_small_ruined_segment_is_lost_among_noise():
    by = np.where(ROWS < 2400, ROWS // 4, np.where(ROWS < 10_000, 1000, 1001))
    luck = np.random.default_rng(1).random(N)
    old = (luck < 0.8) | (by == 599)
    new = np.where(ROWS < 2400, np.roll(luck, 1) < 0.7, luck < np.where(by == 1000, 0.76, 0.85))
    models = {"old": old, "new": new & (by != 599)}
    cmp = fe.compare(y_score=models, by=by, **(OPTIONS | {"metrics": "mean"}))
    assert sum(own.value < cmp["new", "mean", 1000].value for own in cmp) > 120
    assert {"599", "1000"} <= {line.partition(" ")[0] for line in repr(cmp).splitlines()}
    assert {"599", "1000"} <= set(drawn(cmp))


def test_an_evaluation_keeps_its_worst_segment_of_each_metric():
    scores = np.where(DAY == "day 129", -9, np.where(DAY == "day 128", 9, OLD))
    metrics = ["recall", "fpr", "prevalence"]
    ev = fe.evaluate(Y, y_score=scores, by=DAY, threshold=0.75, metrics=metrics, n_resamples=0)
    shown = [line.split()[:3] for line in repr(ev).splitlines()]
    assert ["day", "129", "recall"] in shown
    assert ["day", "128", "fpr"] in shown
    assert sum(line[:1] == ["(all)"] for line in shown) == 3


def test_a_long_table_of_classes_keeps_the_worst_class_and_the_summary():
    truth = np.arange(3000) % 150
    predicted = np.where(truth == 149, 0, truth)
    ev = fe.evaluate(truth, y_pred=predicted, metrics=["recall[*]", "accuracy"], n_resamples=0)
    assert "120 of 150 rows" in repr(ev)
    assert "\n149 " in repr(ev)
    assert "accuracy" in repr(ev)
