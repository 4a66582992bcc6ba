"""What a reader with two minutes sees, and that the drawings agree with the numbers."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fasteval as fe
from tests.report.conftest import Page

pytestmark = pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")

N = 8000
RANDOM = np.random.default_rng(0)
LOG_ODDS = RANDOM.normal(-1, 1.5, N)
RISK = 1 / (1 + np.exp(-LOG_ODDS))
Y = (RANDOM.random(N) < RISK) * 1
SITE = np.char.add("site ", (np.arange(N) % 20).astype(str))
NEW = np.where(SITE == "site 7", np.roll(RISK, 1), RISK**1.01)
FEW = {"n_resamples": 256, "rng": 0}


@pytest.fixture(scope="module")
def cmp():
    models = {"old": RISK, "new": NEW}
    return fe.compare(Y, y_score=models, by=SITE, metrics=["roc_auc", "brier"], **FEW)


def decimals(texts):
    return {len(digits) for text in texts for digits in re.findall(r"\d\.(\d+)", text)}


def test_a_gate_shows_its_failures_and_folds_the_rest(cmp, text_of):
    gate = cmp.gate({"roc_auc": 0.05, "brier": 0.02})
    page = text_of(gate)
    assert len(page.open_rows) < 10
    assert len(page.rows) - len(page.open_rows) == len(gate.checks) == 42
    failed = [row for row in page.open_rows if "fail" in row.texts]
    assert [row.texts[0] for row in failed] == ["site 7", "site 7"]
    assert failed == [row for row in page.open_rows if "bad" in row.classes]
    auc, brier = failed
    assert max(auc.at["interval"]) < auc.at["limit"][0] < auc.at["reference"][0]
    assert min(brier.at["interval"]) > brier.at["limit"][0] > brier.at["reference"][0]
    assert all(len(decimals(row.texts)) == 1 for row in page.rows)


def test_a_loss_has_one_sign_in_the_gate_and_in_its_comparison(cmp, text_of):
    page = text_of([cmp.gate({"roc_auc": 0.05}), cmp])
    loss = f"{-cmp['new', 'roc_auc', 'site 7'].value:.3f}"
    signs = re.findall(f"(-?){re.escape(loss)}\\b", page.text)
    assert len(signs) >= 4
    assert set(signs) == {"-"}


def test_an_inconclusive_check_is_named(text_of):
    old = np.arange(200) >= 20
    cmp = fe.compare(y_score={"old": old, "new": np.roll(old, 10)}, metrics="mean", **FEW)
    gate = cmp.gate({"mean": 0.01})
    seen = text_of(gate).seen
    assert "Inconclusive on all rows: mean is 0.900 for new and 0.900 for old." in seen
    assert f"About {gate.checks[0]['size_needed']:,} rows would settle it." in seen


def test_a_pass_names_a_segment_that_only_the_number_of_checks_excuses(text_of):
    rows = np.arange(N)
    old = rows >= 2000
    new = np.where(SITE == "site 7", rows >= 2320, old) | (rows < 40)
    gate = fe.compare(y_score={"old": old, "new": new}, by=SITE, metrics="mean", **FEW).gate(
        {"mean": 0.015}
    )
    assert gate.verdict == "pass"
    seen = text_of(gate).seen
    assert re.findall("Inconclusive in (site \\d+)", seen) == ["site 7"]
    assert "Among 21 checks that may be chance" in seen


def test_a_bad_segment_is_named_and_marked_but_an_unlucky_one_is_not(text_of):
    page = text_of(fe.evaluate(Y, y_score=NEW, by=SITE, metrics="roc_auc", **FEW))
    assert "roc_auc is clearly worse in site 7 (" in page.seen
    assert [row.texts[0] for row in page.open_rows if "worse" in row.texts] == ["site 7"]
    assert "worse" not in text_of(fe.evaluate(Y, y_score=RISK, by=SITE, **FEW)).text


@pytest.mark.parametrize(
    ("n", "slope", "shift", "is_named"),
    [(N, 1, 0, False), (N, 1.1, 0, False), (40, 1, 0.5, False), (N, 2, 0, True), (N, 1, -1, True)],
)
def test_only_marked_and_clear_miscalibration_is_named(text_of, n, slope, shift, is_named):
    risk = 1 / (1 + np.exp(-shift - slope * LOG_ODDS[:n]))
    page = text_of(fe.evaluate(Y[:n], y_score=risk, **FEW))
    found = re.search(r"where they average ([\d.]+)%, ([\d.]+)% of the rows", page.seen)
    assert bool(found) == is_named
    assert "est threshold" not in page.text
    if found:
        tenths = np.argsort(risk).reshape(10, -1)
        dots = 100 * np.column_stack([risk[tenths].mean(axis=1), Y[tenths].mean(axis=1)])
        assert abs(dots - np.array(found.groups(), float)).max(axis=1).min() <= 0.5


def test_a_risk_model_shows_its_risks_unfolded(page_of):
    page = page_of(fe.evaluate(Y[:300], y_score=RISK[:300], n_resamples=0))
    assert "The scores of the positives" in page.seen
    assert "Sensitivity and specificity at each" in page.text
    assert "Sensitivity and specificity at each" not in page.seen


def test_a_table_of_classes_leads_with_the_whole_and_names_the_weakest(text_of):
    truth = np.arange(600) % 6
    predicted = np.where((truth == 4) & (np.arange(600) < 300), 0, truth)
    page = text_of(fe.classification_report(truth, predicted, **FEW))
    assert "[" not in page.finding
    assert re.search(r"The recall runs from 0.500 \(.*?\) for class 4 to", page.seen)


def test_several_results_share_a_title_and_their_findings_come_first(cmp, text_of):
    frame = {"ill": Y[:12], "<i>": RISK[:12]}
    ev = fe.evaluate(
        "ill", y_score="<i>", data=pytest.importorskip("pandas").DataFrame(frame), **FEW
    )
    page = text_of((cmp.leaderboard(), ev), title="</title><script>")
    assert page.pieces[0] == page.pieces[2] == "</title><script>"
    assert not {"script", "i"} & set(dict(page.tags))
    assert {own["href"] for tag, own in page.tags if tag == "a"} == {"#result-1", "#result-2"}
    assert page.seen.index("On 12 rows") < page.seen.index("Standings")
    assert "Columns: ill (truth); <i> (scores)." in page.seen
    assert f"In 2: {ev.warnings[0]}" in page.seen
    assert ev.describe_methods() in page.seen


def test_a_wide_table_is_continued_and_loses_no_cell(text_of):
    scores = {f"model {i}": [i / 100 + 0.1234, 0.4321] for i in range(30)}
    page = text_of(fe.Scoreboard(scores, datasets=["iris", "wine"]))
    assert page.pieces.count("iris") == page.pieces.count("wine") > 2
    assert all(f"{own[0]:.4f}" in page.pieces for own in scores.values())


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-5, 5), min_size=12, max_size=40),
    st.sampled_from([1e-9, 1e-3, 1, 1e12]),
    st.sampled_from([0, 1000]),
)
def test_the_drawings_keep_the_order_of_the_numbers(tmp_path_factory, values, unit, offset):
    by, path = np.arange(len(values)) % 3, tmp_path_factory.getbasetemp() / "drawn.html"
    ev = fe.evaluate(y_score=(np.array(values) + offset) * unit, metrics="mean", by=by, **FEW)
    fe.report(ev, path)
    rows = Page(path.read_text("utf-8")).rows[1:]
    assert len(rows) == 4
    marks = [(ev["mean"].value, rows[0].at["reference"][0])]
    for row in rows:
        own = ev["mean", None if row.texts[0] == "All rows" else int(row.texts[0])]
        assert ("interval" in row.at) == (own.low <= own.high)
        marks += zip((own.low, own.high), row.at.get("interval", ()), strict=False)
    places = [place for _, place in sorted(marks)]
    assert places == sorted(places)
    assert 0 <= places[0] <= places[-1] <= 100
