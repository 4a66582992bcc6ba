import json
import pickle

import numpy as np
import pytest
from scipy import stats

import fasteval as fe
from tests.validation.estimators import Guesser, Nearest

pytest.importorskip("sklearn")

from sklearn.naive_bayes import GaussianNB

MODELS = {"bayes": GaussianNB(), "guess": Guesser()}


@pytest.fixture(scope="module")
def repeated(make):
    metrics = ["accuracy", "recall", fe.Metric("cost", lambda cm: cm.fn + cm.fp)]
    return fe.validate(MODELS, *make(), cv=5, n_repeats=2, metrics=metrics, rng=0)


def test_look_ups(repeated):
    assert repeated["bayes", "tpr"] is repeated["bayes", "recall"]
    assert ("bayes", "cost") in repeated
    assert ("bayes", "f1") not in repeated
    for key, message in [
        (("bays", "recall"), "Did you mean 'bayes'"),
        (("bayes", "acuracy"), "Did you mean 'accuracy'"),
        ("bayes", "a model and a metric"),
    ]:
        with pytest.raises(KeyError, match=message) as failure:
            repeated[key]
        assert isinstance(failure.value, fe.InputError)
    with pytest.raises(fe.InputError, match="Did you mean 'guess'"):
        repeated.predictions("gues")


def test_pickles_with_a_lambda_and_stays_immutable(repeated):
    v = pickle.loads(pickle.dumps(repeated))
    assert (repr(v), v.scores()) == (repr(repeated), repeated.scores())
    with pytest.raises(AttributeError):
        v.seed = 1
    for array in (v["bayes", "cost"].scores, v.predictions("bayes").row):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    v.options["metrics"].clear()
    v.splits[0][1][:] = 0
    assert v.options == repeated.options
    assert v.splits[0][1].tolist() == repeated.splits[0][1].tolist()


@pytest.mark.parametrize("cv", ["holdout", "auto", 3, "bootstrap"])
def test_options_repeat_an_unseeded_run(make, cv):
    v = fe.validate(Guesser(), *make(), cv=cv, metrics="error")
    options = json.loads(json.dumps(v.options))
    assert options["rng"] == v.seed
    assert fe.validate(Guesser(), *make(), **options).scores() == v.scores()


def test_rows_and_tables(repeated):
    scores = repeated["bayes", "accuracy"].scores
    row = json.loads(repeated.to_json())[0]
    assert (row["model"], row["summary"], row["n_splits"]) == ("bayes", "mean", 10)
    assert (row["value"], row["std"]) == pytest.approx((scores.mean(), scores.std(ddof=1)))
    for text in (repr(repeated), repeated.to_markdown(), repeated._repr_html_()):
        assert "Mean of splits" in text
        assert f"{scores.mean():.4f}" in text


def test_predictions_as_rows(make):
    X, y = make(60, 3)
    v = fe.validate({"m": GaussianNB()}, X, y, cv="holdout", metrics="log_loss")
    ((train, test),) = v.splits
    expected = GaussianNB().fit(X[train], y[train]).predict_proba(X[test])
    rows = v.predictions("m").to_dicts()
    assert [row["row"] for row in rows] == test.tolist()
    assert [row["y_proba_2"] for row in rows] == expected[:, 2].tolist()
    assert "The first 10 are shown" in repr(v.predictions("m"))


def test_corrected_test(repeated):
    d = repeated["bayes", "accuracy"].scores - repeated["guess", "accuracy"].scores
    error = np.sqrt(d.var(ddof=1) * (1 / 10 + 1 / 4))
    t = repeated.test("bayes", "guess")
    assert t.pvalue == pytest.approx(2 * stats.t.sf(abs(d.mean()) / error, 9))
    assert t.confidence_interval().low == pytest.approx(d.mean() - stats.t.ppf(0.975, 9) * error)
    assert repeated.test("bayes", "guess", alternative="greater").pvalue == t.pvalue / 2


@pytest.mark.parametrize("method", ["paired", "pooled", "welch", "wilcoxon"])
def test_uncorrected_tests_always_warn_and_give_no_interval(make, repeated, method):
    with pytest.warns(fe.StatisticalWarning, match="far too small"):
        result = repeated.test("bayes", "guess", metric="tpr", method=method)
    x, y = (repeated[model, "recall"].scores for model in MODELS)
    plain = fe.wilcoxon(x, y) if method == "wilcoxon" else fe.t_test(x, y, method=method)
    assert pickle.loads(pickle.dumps(result)).to_dicts() == plain.to_dicts()
    with pytest.warns(fe.StatisticalWarning, match="rejects too often"):
        once = fe.validate(MODELS, *make(), cv=5, rng=0).test("bayes", "guess", method=method)
    assert "rejects too often" in str(once)
    with pytest.raises(fe.InputError, match="too narrow"):
        once.confidence_interval()


@pytest.mark.parametrize(("cv", "message"), [("holdout", "at least 2"), ("loo", "NaN on 10 of 20")])
def test_what_cannot_be_tested(make, cv, message):
    v = fe.validate({1: Nearest(), 2: Guesser()}, *make(20), cv=cv, metrics="recall", rng=0)
    with pytest.raises(fe.InputError, match=message):
        v.test(1, 2)


def test_scores_lead_to_a_scoreboard(make):
    runs = {seed: fe.validate(MODELS, *make(seed=seed), cv=4, rng=0) for seed in range(4)}
    board = fe.Scoreboard.from_frame(
        [row for name, v in runs.items() for row in v.scores(dataset=name)],
        model="model",
        value="accuracy",
        split="split",
        test_train_ratio=runs[0].test_train_ratio,
    )
    assert board.means()["bayes", 2] == pytest.approx(runs[2]["bayes", "accuracy"].value)
    wins = sum(v.test("bayes", "guess").pvalue <= 0.2 for v in runs.values())
    assert board.win_tie_loss(test="corrected", alpha=0.2)["bayes", "guess"].wins == wins > 0


def test_progress_goes_to_stderr(make, capsys):
    fe.validate(Nearest(), *make(), progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err


@pytest.mark.parametrize("method", ["paired", "wilcoxon"])
def test_an_uncorrected_test_shows_its_warning_under_the_table(repeated, method):
    with pytest.warns(fe.StatisticalWarning, match="far too small"):
        result = repeated.test("bayes", "guess", metric="accuracy", method=method)
    assert "far too small" in result.to_markdown()
