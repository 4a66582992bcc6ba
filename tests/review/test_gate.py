import math

import numpy as np
import pytest
from scipy import stats

import fasteval as fe
from tests.stored.common import reopened
from tests.stored.test_releases import NAMES, opened
from tests.testset.common import quiet, rival, scored

MARGINS = {"roc_auc": 0.01, "log_loss": "2%"}


def compared(n=12_000, n_segments=12, **options):
    """`local` gains a little everywhere, and loses much in segment 3."""
    rng = np.random.default_rng(0)
    y, by, noise = rng.random(n) < 0.3, np.arange(n) % n_segments, rng.normal(size=n)
    gaps = {"old": 1.5, "better": 1.6, "local": np.where(by == 3, 1.0, 1.55)}
    scores = {
        name: 1 / (1 + np.exp(0.85 - 1.5 * (gap * (y - 0.5) + noise + 0.05 * rng.normal(size=n))))
        for name, gap in gaps.items()
    }
    options = {"metrics": list(MARGINS), "by": by, "rng": 0, "n_resamples": 256} | options
    return fe.compare(y, y_score=scores, **options)


@pytest.fixture(scope="module")
def cmp():
    return compared()


def test_a_loss_in_one_segment_fails_that_model_alone(cmp):
    gate = cmp.gate(MARGINS)
    assert (gate.verdict, bool(gate), gate.models) == ("fail", False, ["better", "local"])
    assert (gate["better"].verdict, bool(gate["better"]), gate["local"].verdict) == (
        "pass",
        True,
        "fail",
    )
    assert len(gate.checks) == 2 * 2 * 13
    failed = [(row["model"], row["segment"]) for row in gate.checks if row["verdict"] == "fail"]
    assert failed == [("local", 3)] * 2
    assert cmp.gate(MARGINS, segment_margins={"roc_auc": 0.2})
    assert len(cmp.gate(MARGINS, segment_margins={}).checks) == 4
    assert reopened(gate)["local"].to_json() == gate["local"].to_json()


def test_each_check_has_its_margin_and_bound(cmp):
    for row in cmp.gate(MARGINS).checks:
        own = cmp[row["model"], row["metric"], row["segment"]]
        is_loss = row["metric"] == "log_loss"
        assert row["loss"] == (own.value if is_loss else -own.value)
        assert row["margin"] == pytest.approx(
            0.02 * own.baseline_estimate.value if is_loss else 0.01
        )
        least, most = (own.low, own.high) if is_loss else (-own.high, -own.low)
        if row["verdict"] == "fail":
            assert row["margin"] < row["bound"] < least
        else:
            assert row["bound"] >= most
            assert (row["bound"] <= row["margin"]) == (row["verdict"] == "pass")


def test_a_failure_allows_for_the_number_of_checks():
    """DeLong's bounds can be worked out by hand."""
    cmp = compared(6000, 6, method="analytic", metrics="roc_auc")
    own, gate = cmp["local", "roc_auc", 3], cmp.gate({"roc_auc": 0.01})
    for found, n_checks in (gate, 14), (gate["local"], 7):
        (row,) = (row for row in found.checks if row["verdict"] == "fail")
        reach = stats.norm.isf(0.025 / n_checks) * own.standard_error
        assert row["bound"] == pytest.approx(-own.value - reach)


@pytest.mark.parametrize(("margin", "settled"), [(0.03, "pass"), (0.01, "fail")])
def test_the_rows_that_it_asks_for_settle_a_check(margin, settled):
    def gate(times):
        models = {"old": [1, 1, 0], "new": [1, 0, 1]}
        counts = np.rint(times * np.array([460, 25, 15]))
        return fe.compare(y_score=models, frequency=counts, metrics="mean").gate({"mean": margin})

    (row,) = gate(1).checks
    assert (row["verdict"], row["n"]) == ("inconclusive", 500)
    assert f"about {row['size_needed']:,}" in str(gate(1))
    assert gate(1.05 * row["size_needed"] / 500).verdict == settled
    assert gate(0.7 * row["size_needed"] / 500).verdict == "inconclusive"


@quiet
def test_a_segment_of_one_user_with_a_slight_loss_is_listed_and_does_not_block():
    users, digit = np.minimum(np.arange(20_100), 20_000), np.arange(20_100) % 10
    models = {"old": digit > 1, "new": digit > np.where(users == 20_000, 2, 0)}
    by = np.where(users == 20_000, "tiny", "large")
    gate = fe.compare(y_score=models, metrics="mean", by=by, groups=users, rng=0).gate(
        {"mean": 0.01}
    )
    assert gate.verdict == "pass"
    assert "tiny" in str(gate).partition("Too small to tell")[2]


@quiet
@pytest.mark.parametrize("margin", [0, 0.01])
def test_the_comment_is_short_and_leads_with_the_verdict(margin):
    y, p = scored(1500)
    models = {"old": p} | {f"m{i}": rival(p, 0.1 * i, i) for i in (1, 4, 5)}
    by = np.char.add("@team|*", (np.arange(1500) ** 3 // 1500**2 // 50).astype(str))
    cmp = fe.compare(y, y_score=models, metrics=["brier", "ks"], by=by, n_resamples=128, rng=0)
    text = cmp.gate(dict.fromkeys(cmp.metrics, margin)).to_markdown()
    assert len(cmp.segments) == 30
    assert text.startswith("**Verdict: fail.**")
    assert len(text.splitlines()) < 50
    assert "Warning: " in text
    assert "@team" not in text
    assert r"team\|\*" in text


@quiet
def test_an_undefined_metric_is_inconclusive():
    cmp = fe.compare(
        [0, 1] * 50, y_pred={"old": [0, 1] * 50, "new": [0] * 100}, metrics="precision"
    )
    gate = cmp.gate({"precision": "1%"})
    assert gate.verdict == "inconclusive"
    assert math.isnan(gate.checks[0]["bound"])
    assert "unknown" in str(gate)


@quiet
def test_a_comparison_of_the_first_release_can_be_gated():
    old = [own for own in (opened(name, 1) for name in NAMES[1]) if isinstance(own, fe.Comparison)]
    old = [own for own in old if own.options["n_resamples"] and "roc_auc" in own.metrics]
    checks = [row for own in old for row in own.gate({"roc_auc": 0.45}, segment_margins={}).checks]
    assert {row["reason"] for row in checks} == {
        "it takes 100 resamples to place its bounds, not 64"
    }


@pytest.mark.parametrize(
    ("margins", "more", "message"),
    [
        (0.01, None, "must map each metric"),
        ({}, None, "is empty"),
        ({"f1": 0.01}, None, "has no 'f1'"),
        ({"prevalence": 0.01}, None, "neither better high nor low"),
        ({"fpr": "1%"}, None, "baseline's fpr is 0"),
        ({"recall": 0.1, "tpr": 0.2}, None, "two margins"),
        ({"recall": 0.1}, {"recall": 0.2}, "needs segments"),
        *(
            ({"recall": bad}, None, "a margin is")
            for bad in (-1, "1", "x%", "-1%", math.inf, math.nan, True, None)
        ),
    ],
)
def test_bad_input(margins, more, message):
    models = {"old": [0, 1] * 50, "new": [0, 1, 1, 0] * 25}
    cmp = fe.compare([0, 1] * 50, y_pred=models, metrics=["recall", "fpr", "prevalence"], rng=0)
    with pytest.raises(fe.InputError, match=message):
        cmp.gate(margins, segment_margins=more)


def test_the_baseline_has_no_gate_and_a_gate_needs_intervals(cmp):
    with pytest.raises(fe.NotInResult, match="not a challenger"):
        cmp.gate(MARGINS)["old"]
    with pytest.raises(fe.InputError, match="needs intervals"):
        compared(300, 1, n_resamples=0).gate(MARGINS)


@quiet
def test_a_margin_for_every_class_checks_each():
    y = np.arange(900) % 3
    models = {"old": y, "new": np.where(np.arange(900) % 6 == 2, 0, y)}
    metrics = ["recall[*]", "precision[*]", "accuracy"]
    cmp = fe.compare(y, y_pred=models, metrics=metrics, n_resamples=200, rng=0)
    verdicts = {row["metric"]: row["verdict"] for row in cmp.gate({"recall[*]": 0.05}).checks}
    assert verdicts == {"recall[0]": "pass", "recall[1]": "pass", "recall[2]": "fail"}
    with pytest.raises(fe.NotInResult, match="f1"):
        cmp.gate({"f1[*]": 0.05})


def test_a_segment_that_fails_is_not_said_to_be_too_small_to_block():
    old = np.arange(400) % 10 > 0
    models = {"old": old, "same": old, "worse": old & (np.arange(400) >= 100)}
    by = np.repeat(["north", "south"], 200)
    gate = fe.compare(y_score=models, metrics="mean", by=by, rng=0).gate({"mean": 0.001})
    verdicts = {row["verdict"] for row in gate.checks if row["segment"] == "north"}
    (untold,) = [line for line in str(gate).splitlines() if "not blocking" in line]
    assert verdicts == {"fail", "inconclusive"}
    assert ("north" in untold, "south" in untold) == (False, True)
