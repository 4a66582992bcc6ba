"""DeLong, Wilson, Clopper-Pearson, Tango, McNemar and Holm, and the values of other tools."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import fasteval as fe
from tests.counts.common import close
from tests.oracles import AVERAGES
from tests.testset.common import quiet, rival, scored

pytestmark = quiet

Z = stats.norm.ppf(0.975)


def delong_variance(y, *models):
    """Of one AUC, or of the second less the first, from every pair of rows."""
    wins = [(np.sign(s[y == 1, None] - s[y == 0]) + 1) / 2 for s in models]
    wins = wins[0] if len(wins) == 1 else wins[1] - wins[0]
    return sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))


@given(st.lists(st.tuples(*[st.integers(0, 5)] * 2, st.integers(1, 3)), min_size=4, max_size=20))
def test_delong(rows):
    old, new, copies = np.array(rows).T
    y = np.arange(len(rows)) % 2
    long = [column.repeat(copies) for column in (y, old, new)]
    for (truth, a, b), options in [(long, {}), ((y, old, new), {"frequency": copies})]:
        e = fe.evaluate(truth, y_score=a, method="analytic", **options)["roc_auc"]
        (d,) = fe.compare(truth, y_score={"old": a, "new": b}, method="analytic", **options)
        assert e.standard_error**2 == close(delong_variance(*long[:2]))
        assert d.model_estimate.standard_error**2 == close(delong_variance(*long[::2]))
        assert d.standard_error**2 == close(delong_variance(*long))
        for found, least in ((e, 0), (d, -1)):
            reach = Z * found.standard_error or np.nan
            expected = np.clip([found.value - reach, found.value + reach], least, 1)
            assert [found.low, found.high] == close(expected)
            assert (found.method, len(found.replicates)) == ("delong", 0)


@pytest.mark.parametrize(("right", "n"), [(0, 1), (0, 9), (1, 9), (9, 19), (12, 12), (970, 1000)])
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_wilson(right, n, level):
    options = {"metrics": ["sensitivity", "fnr"], "method": "analytic", "confidence_level": level}
    ev = fe.evaluate([1, 1, 0], y_pred=[1, 0, 1], frequency=[right, n - right, 5], **options)
    for e, successes in zip(ev, (right, n - right), strict=True):
        expected = stats.binomtest(successes, n).proportion_ci(level, "wilson")
        assert ([e.low, e.high], e.method) == (close(list(expected)), "wilson")


def test_wilson_counts_each_proportions_own_trials():
    terms = {"accuracy": (24, 45), "error": (21, 45), "specificity": (15, 26), "fpr": (11, 26)}
    terms |= {"precision": (9, 20), "npv": (15, 25), "prevalence": (19, 45)}
    cells = {"y_pred": [1, 0, 1, 0], "frequency": [9, 10, 11, 15]}
    for e in fe.evaluate([1, 1, 0, 0], **cells, metrics=list(terms), method="analytic"):
        expected = stats.binomtest(*terms[e.metric]).proportion_ci(method="wilson")
        assert [e.low, e.high] == close(list(expected))


@pytest.mark.parametrize("method", ["bca", "percentile"])
def test_twelve_of_twelve_get_clopper_pearson(method):
    y = [0, 1] * 6
    right, wrong = fe.evaluate(y, y_pred=y, metrics=["accuracy", "error"], method=method)
    assert [right.low, right.high] == close([0.7353515306029488, 1])
    assert [wrong.low, wrong.high] == close([0, 1 - 0.7353515306029488])
    assert right.method == wrong.method == "clopper-pearson"


def tango_score(gains, losses, n, difference):
    """The score statistic, with the nuisance parameter found by maximizing the likelihood."""

    def misfit(q):
        shares = [q + difference, q, 1 - 2 * q - difference]
        return -np.dot([gains, losses, n - gains - losses], np.log(shares))

    limits = max(0, -difference), (1 - difference) / 2
    q = optimize.minimize_scalar(misfit, bounds=limits, options={"xatol": 1e-12}).x
    return (gains - losses - n * difference) / np.sqrt(n * (2 * q + difference * (1 - difference)))


@pytest.mark.parametrize(
    ("gains", "losses", "n"), [(12, 4, 80), (0, 5, 30), (3, 3, 7), (0, 0, 40), (86, 150, 1600)]
)
def test_tango_and_mcnemar(gains, losses, n):
    options = {
        "y_pred": {"old": [0, 1, 1], "new": [1, 0, 1]},
        "frequency": [gains, losses, n - gains - losses],
        "metrics": ["accuracy", "error"],
    }
    d, mirrored = fe.compare([1, 1, 1], method="analytic", **options)
    scores = [tango_score(gains, losses, n, bound) for bound in (d.low, d.high)]
    assert (scores, d.method) == (pytest.approx([Z, -Z], rel=1e-5), "tango")
    assert [mirrored.low, mirrored.high] == close([-d.high, -d.low])
    exact = stats.binomtest(gains, gains + losses).pvalue if gains + losses else 1
    for method in ("analytic", "auto", "bca", "percentile"):
        for d in fe.compare([1, 1, 1], method=method, **options):
            assert (d.pvalue, d.test) == (close(exact), "mcnemar")


@pytest.mark.parametrize("name", ["groups", "sample_weight"])
def test_mcnemar_needs_independent_rows_of_equal_weight(name):
    y, old = scored(100)
    options = {"threshold": 0.5, "metrics": "accuracy", name: np.arange(100) // 2 + 1}
    (d,) = fe.compare(y, y_score={"old": old, "new": rival(old)}, **options)
    assert d.test == "bootstrap"


def test_holm_is_over_the_models_within_a_metric_and_segment():
    y, old = scored(300)
    models = {"old": old} | {f"m{i}": rival(old, 0.05 * i, i) for i in range(1, 5)}
    options = {"threshold": 0.5, "by": np.arange(300) % 2, "method": "analytic"}
    cmp = fe.compare(y, y_score=models, **options)
    assert cmp.metrics == ["roc_auc", "accuracy"]
    for metric in cmp.metrics:
        for segment in (None, 0, 1):
            family = sorted((cmp[m, metric, segment] for m in cmp.models), key=lambda d: d.pvalue)
            steps = np.maximum.accumulate([d.pvalue for d in family] * np.arange(4, 0, -1))
            assert [d.pvalue_adjusted for d in family] == close(np.minimum(steps, 1))


def numbers(columns, name):
    return np.array(columns[name], float)


def evaluated(inputs, columns, **options):
    scores, truth = numbers(columns, inputs["score"]), columns[inputs["truth"]]
    return fe.evaluate(truth, y_score=scores, pos_label=inputs["positive"], rng=0, **options)


def compared(inputs, columns, **options):
    models = {model: numbers(columns, inputs[f"score_{model}"]) for model in "ba"}
    truth = columns[inputs["truth"]]
    (d,) = fe.compare(truth, y_score=models, pos_label=inputs["positive"], **options)
    return d


def test_delong_in_proc(cases):
    for inputs, columns, values in cases("auc_delong"):
        (e,) = evaluated(inputs, columns, method="analytic")
        expected = [values[key] for key in ("auc", "ci_low", "ci_high", "variance", "n_positive")]
        assert [e.value, e.low, e.high, e.standard_error**2, e.n_positive] == close(expected)
    for inputs, columns, values in cases("delong_paired"):
        d = compared(inputs, columns, method="analytic")
        expected = [values[key] for key in ("diff_ci_low", "diff_ci_high", "z", "p_two_sided")]
        assert [d.low, d.high, d.value / d.standard_error, d.pvalue] == close(expected)


def test_mcnemar_in_r_and_statsmodels(cases):
    for inputs, columns, values in cases("mcnemar"):
        thresholds = {model: inputs[f"threshold_{model}"] for model in "ab"}
        d = compared(inputs, columns, threshold=thresholds, metrics="accuracy")
        assert d.pvalue == close(values["p_exact"])
        assert d.value * d.n == close(values["only_a_correct"] - values["only_b_correct"])


def test_bootstrap_in_proc(cases):
    options = {"metrics": "roc_auc", "method": "percentile", "stratify": True}
    for inputs, columns, values in cases("auc_bootstrap"):
        (e,) = evaluated(inputs, columns, n_resamples=20_000, **options)
        expected = [values[key] for key in ("ci_low", "median", "ci_high")]
        found = [e.low, np.median(e.replicates), e.high]
        assert found == pytest.approx(expected, abs=0.2 * e.standard_error)


def test_losses_in_scikit_learn(cases):
    for inputs, columns, values in cases("probability"):
        ev = evaluated(inputs, columns, metrics=list(values))
        assert {e.metric: e.value for e in ev} == close(values)


def test_four_classes_in_scikit_learn(cases):
    ((inputs, columns, of_labels),) = cases("multiclass_labels", "scikit-learn")
    ((_, _, of_scores),) = cases("multiclass_scores", "scikit-learn")
    expected = {name: of_labels[name] for name in ("accuracy", "balanced_accuracy", "mcc", "kappa")}
    expected |= {name: of_scores[name] for name in ("brier", "log_loss")}
    for average in AVERAGES:
        expected |= {f"{n}_{average}": of_labels[average][n] for n in ("precision", "recall", "f1")}
        expected[f"roc_auc_{average}"] = of_scores["auc_ovr"][average]
        expected[f"average_precision_{average}"] = of_scores["average_precision"][average]
    truth, labels = columns[inputs["truth"]], inputs["classes"]
    scores = np.transpose([numbers(columns, name) for name in inputs["probability_columns"]])
    options = {"y_pred": columns["pred"], "y_score": scores, "labels": labels, "n_resamples": 200}
    ev = fe.evaluate(truth, metrics=list(expected), **options)
    assert {e.metric: e.value for e in ev} == close(expected)
    assert all(e.low < e.value < e.high for e in ev)
    for label, area in zip(labels, of_scores["auc_ovr"]["per_class"], strict=True):
        (e,) = fe.evaluate(truth, metrics="roc_auc", pos_label=label, **options)
        assert e.value == close(area)
