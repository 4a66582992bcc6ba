"""Results repeat, stay as they are, pickle and convert."""

import copy
import datetime
import json
import pickle

import numpy as np
import pytest

import fasteval as fe
from tests.testset.common import DESIGNS, design, quiet, rival, scored

pytestmark = quiet

Y, OLD = scored(200)
NEW, BY = rival(OLD), np.where(np.arange(200) % 2, "a_b", "<i>|&")
ROW = [
    "metric",
    "segment",
    "value",
    "low",
    "high",
    "standard_error",
    "method",
    "n",
    "n_positive",
    "n_undefined",
]


def everything(y, old, new, **options):
    ev = fe.evaluate(y, y_score=old, threshold=0.5, **options)
    cmp = fe.compare(y, y_score={"old": old, "new": new}, threshold=0.5, **options)
    results = [ev, cmp, ev.roc_band(simultaneous=True), *map(ev.best_threshold, ("youden", "f1"))]
    batch = fe.bootstrap_confusion(y, y_score=old, thresholds=[0.3, 0.6], **options)
    arrays = [batch.matrix, *(e.replicates for e in (*ev, *cmp))]
    return [result.to_json() for result in results] + [array.tobytes() for array in arrays]


@pytest.mark.parametrize("names", ["plain", "frequency stratify", "groups sample_weight"])
def test_the_same_for_any_number_of_threads(names):
    y, old = scored(20_000, digits=5)
    options = design(names, y) | {"n_resamples": 200, "rng": 7}
    one, three = (everything(y, old, rival(old), n_jobs=n, **options) for n in (1, 3))
    assert one == three


def test_the_seed_is_recorded_and_matters():
    for rng in (None, np.random.default_rng(0), np.random.RandomState(0), 2**70):
        ev = fe.evaluate(Y, y_score=OLD, rng=rng)
        assert fe.evaluate(Y, y_score=OLD, rng=ev.seed).to_json() == ev.to_json()
        assert fe.evaluate(Y, y_score=OLD, rng=ev.seed + 1).to_json() != ev.to_json()
        assert ev.roc_band().seed == ev.best_threshold().seed == ev.seed
    batch = fe.bootstrap_confusion(Y, y_score=OLD, n_resamples=3)
    again = fe.bootstrap_confusion(Y, y_score=OLD, n_resamples=3, rng=batch.seed)
    assert (batch.matrix == again.matrix).all()


@pytest.mark.parametrize("names", DESIGNS)
def test_inputs_are_neither_changed_nor_kept(names):
    options = design(names, Y) | {"y": Y.astype(np.uint8), "old": OLD.copy(), "new": NEW.copy()}
    columns = [value for value in options.values() if isinstance(value, np.ndarray)]
    before = copy.deepcopy(columns)
    everything(**options, n_resamples=70)
    assert all(a.flags.writeable and (a == b).all() for a, b in zip(columns, before, strict=True))
    del options["new"]
    ev = fe.evaluate(options.pop("y"), y_score=options.pop("old"), n_resamples=70, **options)
    band = ev.roc_band().to_json()
    for column in columns:
        column[:] = 1
    assert ev.roc_band().to_json() == band


def make_results():
    cost = fe.Metric("cost", lambda cm: cm.fp + 5 * cm.fn, higher_is_better=False)
    options = {"threshold": 0.5, "metrics": ["roc_auc", "Recall", cost], "by": BY, "rng": 0}
    ev = fe.evaluate(Y, y_score=OLD, **options)
    cmp = fe.compare(Y, y_score={"old": OLD, "new": NEW, 3: OLD}, **options)
    empty = fe.evaluate([0, 0], y_score=[1, 2])
    bare = fe.evaluate(Y, y_score=OLD, n_resamples=0)
    return {
        "evaluation": ev,
        "comparison": cmp,
        "estimate": ev["cost"],
        "difference": cmp[3, "roc_auc"],
        "band": ev.roc_band(),
        "threshold": ev.best_threshold(cost),
        "infinite threshold": ev.best_threshold("specificity"),
        "undefined": empty,
        "undefined band": empty.roc_band(),
        "no resamples": bare,
        "threshold without resamples": bare.best_threshold(),
        "analytic": fe.compare(Y, y_score={"old": OLD, "new": NEW}, method="analytic"),
    }


@pytest.fixture(scope="module")
def results():
    return make_results()


def test_every_output_form(results):
    for name, result in results.items():
        rows = result.to_dicts()
        plain = (str, int, float, type(None))
        assert all(type(value) in plain for row in rows for value in row.values()), name
        parsed = json.loads(result.to_json(), parse_constant=pytest.fail)
        assert [list(row) for row in parsed] == [list(row) for row in rows]
        assert len(repr(result).splitlines()) > min(len(rows), 20)
        assert "|" in result.to_markdown()
        assert r"\begin{tabular}" in result.to_latex()
        assert "<table" in result._repr_html_()
        assert "<i>" not in result._repr_html_()


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames(results, library):
    module = pytest.importorskip(library)
    for result in results.values():
        frame, rows = getattr(result, f"to_{library}")(), result.to_dicts()
        assert (len(frame), list(frame.columns)) == (len(rows), list(rows[0]))
    given = module.DataFrame({"y": Y, "by": BY, "old": OLD, "new": NEW})
    cmp = fe.compare(given["y"], y_score=given[["old", "new"]], by=given["by"], rng=0)
    assert cmp.to_json() == fe.compare(Y, y_score={"old": OLD, "new": NEW}, by=BY, rng=0).to_json()


def test_results_pickle_and_stay_immutable(results):
    for result in results.values():
        for same in (result, pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
            assert (repr(same), same.to_json()) == (repr(result), result.to_json())
            with pytest.raises(AttributeError):
                same.low = 0
            arrays = [value for value in vars(same).values() if isinstance(value, np.ndarray)]
            assert not any(array.flags.writeable for array in arrays)
    ev, cmp = (pickle.loads(pickle.dumps(results[name])) for name in ("evaluation", "comparison"))
    assert ev.roc_band().to_json() == results["band"].to_json()
    assert cmp.gate({"cost": 1}).to_json() == results["comparison"].gate({"cost": 1}).to_json()
    ev.options["metrics"].clear()
    assert ev.options["metrics"] == ev.metrics == ["roc_auc", "Recall", "cost"]


def test_rows_and_lookups(results):
    ev, cmp = results["evaluation"], results["comparison"]
    assert list(ev.to_dicts()[0]) == ROW
    assert {*ROW, "model", "baseline", "pvalue", "pvalue_adjusted"} <= set(cmp.to_dicts()[0])
    assert (len(ev.to_dicts()), len(cmp.to_dicts())) == (9, 18)
    assert ev["tpr", "a_b"] is ev["sensitivity", "a_b"]
    assert (ev["tpr", "a_b"].metric, ev["tpr", "a_b"].n) == ("Recall", 100)
    assert cmp["new", "tpr", "a_b"].baseline_estimate.value == ev["tpr", "a_b"].value
    assert "roc_auc" in ev
    assert ("roc_auc", "west") not in ev
    for result, key, message in [
        (ev, "roc_aux", "roc_auc"),
        (ev, ("roc_auc", "ab"), "a_b"),
        (cmp, "roc_auc", "a model and a metric"),
        (cmp, ("old", "roc_auc"), "baseline"),
        (cmp, ("newer", "roc_auc"), "'new'"),
    ]:
        with pytest.raises(KeyError, match=message):
            result[key]


def test_a_comparison_contains_what_it_can_look_up(results):
    assert ("new", "roc_auc") in results["comparison"]
    assert ("new", "mcc") not in results["comparison"]


@pytest.mark.parametrize(
    ("by", "segments"),
    [
        ([False, True], [False, True]),
        ([0.5, -1.5], [-1.5, 0.5]),
        (["", "x"], ["", "x"]),
        (
            np.array(["2020-01-01", "2021-01-01"], "datetime64[ns]"),
            [datetime.datetime(2020, 1, 1), datetime.datetime(2021, 1, 1)],
        ),
    ],
)
def test_segments_of_any_type(by, segments):
    column = np.tile(by, 100)
    ev = fe.evaluate(Y, y_score=OLD, by=column, method="analytic")
    assert ev.segments == segments
    assert [ev["roc_auc", key].n for key in (None, *segments, column[0])] == [200, 100, 100, 100]
    assert len(json.loads(ev.to_json())) == 3


def test_a_progress_bar_goes_to_stderr_only_when_asked(capsys):
    fe.evaluate(Y, y_score=OLD)
    assert tuple(capsys.readouterr()) == ("", "")
    fe.evaluate(Y, y_score=OLD, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "Resampling" in err
