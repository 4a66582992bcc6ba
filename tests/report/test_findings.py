"""The sentence at the top of a page is true."""

import numpy as np
import pytest

import fasteval as fe
from tests.plots.common import sample

pytestmark = pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")

TRUTH = np.arange(100) % 2


def with_errors(n):
    return np.where(np.arange(100) < n, 1 - TRUTH, TRUTH)


def compared(errors, metric="accuracy", **options):
    predictions = {name: with_errors(n) for name, n in errors.items()}
    return fe.compare(TRUTH, y_pred=predictions, metrics=metric, rng=0, **options)


def test_an_evaluation_gives_its_first_metric(text_of):
    ev = fe.evaluate(TRUTH, y_pred=with_errors(20), metrics=["error", "recall"], method="analytic")
    assert text_of(ev).finding == (  # Wilson's interval for 20 of 100
        "On 100 rows, 50 positive (1), error (lower is better) is 0.200 "
        "(95% interval 0.133 to 0.289)."
    )


def test_what_is_missing_is_said(text_of):
    ev = fe.evaluate(TRUTH, y_pred=with_errors(20), n_resamples=0)
    assert text_of(ev).finding.endswith("accuracy is 0.8000 (no interval).")
    assert text_of(fe.evaluate([1, 1], y_score=[0.1, 0.2])).finding.endswith("is undefined.")
    assert text_of(fe.t_test([1, 1], [0, 0], method="paired")).finding.endswith("is undefined.")


def test_segments_give_their_range_and_gaps(text_of):
    by = np.repeat(["all wrong", "right", "single"], [20, 79, 1])
    ev = fe.evaluate(TRUTH, y_pred=with_errors(20), by=by, metrics="tnr", n_resamples=0)
    assert (
        "Across 3 segments, tnr runs from 0.0000 (no interval) in all wrong to 1.0000 "
        "(no interval) in right, and is undefined in 1 of them."
    ) in text_of(ev).text


@pytest.mark.parametrize("metric", ["accuracy", "error"])
@pytest.mark.parametrize(
    ("errors", "relation"),
    [
        (5, "better than"),
        (40, "worse than"),
        (18, "not clearly different from"),
        (20, "not clearly"),
    ],
)
def test_better_follows_the_metrics_direction(text_of, metric, errors, relation):
    assert f"new is {relation} " in text_of(compared({"old": 20, "new": errors}, metric)).finding


def test_a_difference_needs_the_adjusted_p(text_of):
    # Six discordant rows, all one way: McNemar's p is 2 / 64, and twice that after Holm.
    assert "new is better than old" in text_of(compared({"old": 20, "new": 14})).finding
    finding = text_of(compared({"old": 20, "new": 14, "same": 20})).finding
    assert "new is not clearly different from old" in finding
    assert "Holm p = 0.0625" in finding


def test_many_models_are_grouped(text_of):
    assert text_of(compared({"old": 20, "a": 1, "b": 2, "c": 60, "d": 21})).finding == (
        "In accuracy, a and b are better than old; c is worse than old; "
        "d is not clearly different from old."
    )


def test_an_untested_or_undefined_difference_claims_nothing(text_of):
    finding = text_of(compared({"old": 20, "new": 2}, "f1", n_resamples=0)).finding
    assert "new is not tested against old: 0.9800 against 0.8000" in finding
    cmp = fe.compare(TRUTH, y_pred={"old": TRUTH, "new": 0 * TRUTH}, metrics="precision")
    assert "new is not comparable with old: undefined against 1.0" in text_of(cmp).finding


@pytest.mark.parametrize(("higher", "best", "worst"), [(True, "a", "b"), (False, "b", "a")])
def test_a_ranking_follows_its_direction(text_of, higher, best, worst):
    board = fe.Scoreboard({"a": np.arange(1, 9), "b": [0] * 8}, higher_is_better=higher)
    assert text_of(board).finding == (
        f"Of 2 models on 8 data sets, {best} has the best mean rank, 1.00. By Wilcoxon tests with "
        f"Holm's correction at 0.05, {best} is better than {worst}."
    )
    assert f"By Nemenyi's test, {best} is better than {worst}." in text_of(board.friedman()).text
    assert f"{best} wins on 8, ties on 0 and loses on 0" in text_of(board.win_tie_loss()).finding


def test_a_tie_has_no_winner(text_of):
    page = text_of(fe.Scoreboard({"a": [1, 2], "b": [2, 1]}))
    assert "a and b share the best mean rank" in page.finding
    assert "no pair that was tested is shown to differ" in page.finding
    assert "Too few data sets" in page.text


def test_counts_and_curves(text_of):
    cm = fe.Confusion.from_counts(tp=9, fn=10, fp=6, tn=15)
    assert text_of(cm).finding.startswith("24 of 40 predictions are right, an accuracy of 0.6 ")
    truth, score = sample()
    area = (score[truth][:, None] > score[~truth]).mean()
    assert f"ROC curve is {area:.4g}," in text_of(fe.roc_curve(truth, score)).finding


def test_a_validation_names_its_leader_with_its_interval(text_of):
    dummy = pytest.importorskip("sklearn.dummy").DummyClassifier
    models = {name: dummy(strategy="constant", constant=c) for name, c in (("no", 0), ("yes", 1))}
    truth = np.arange(40) % 4 == 0
    v = fe.validate(models, np.zeros((40, 1)), truth * 1, cv=2, metrics=["error", "precision"])
    page = text_of(v)
    low, high = v["no", "error"].low, v["no", "error"].high
    assert page.finding == (
        "Over 2 splits, no has the lowest mean error (lower is better) of 2 models, 0.2500 "
        f"(95% interval {low:.4f} to {high:.4f})."
    )
    assert "mean precision of 2 models, 0.2500 (" in page.text
    assert "It is undefined for no." in page.text
    assert "Against no in error, no model is shown to differ." in page.text
    assert str(v.seed) in page.pieces
    assert "of yes is 0.7500 (95% interval" in text_of(v["yes", "error"]).finding
    assert text_of(v.predictions("no")).finding == "no gets 30 of 40 held-out predictions right."


def test_a_classification_report_leads_with_the_whole_and_its_worst_class(text_of):
    # Every cat is found, so dogs have the lowest recall and cats the lowest precision.
    truth = ["cat"] * 10 + ["dog"] * 50 + ["eel"] * 40
    predicted = ["cat"] * 30 + ["dog"] * 30 + ["eel"] * 40
    finding = text_of(fe.classification_report(truth, predicted, rng=0, n_resamples=200)).finding
    assert finding.startswith("On 100 rows of 3 classes, accuracy is 0.80")
    assert " and f1_macro is 0.75" in finding
    assert "The worst class is cat, whose f1 is 0.50" in finding
    ev = fe.evaluate(truth, y_pred=predicted, metrics=["mcc", "fnr[*]", "accuracy"], n_resamples=0)
    finding = text_of(ev).finding
    assert finding.startswith("On 100 rows of 3 classes, mcc is")
    assert "The worst class is dog, whose fnr is 0.4" in finding


def test_a_threshold_on_logits_is_called_a_probability(text_of):
    logits = np.random.default_rng(0).normal(TRUTH)
    ev = fe.evaluate(TRUTH, y_score=logits, logits=True, threshold=0.3, rng=0)
    assert "(probability >= 0.3)" in text_of(ev).seen


@pytest.mark.filterwarnings("ignore::fasteval.UndefinedMetricWarning")
def test_a_model_without_a_value_is_no_rival_for_the_lead(text_of):
    models = {"a": with_errors(2), "b": with_errors(40), "silent": 0 * TRUTH}
    board = fe.compare(TRUTH, y_pred=models, metrics="precision", rng=0).leaderboard()
    assert text_of(board).finding.endswith("3 models, clearly. It is undefined for silent.")
