"""The best threshold: on the data, inside resamples and out of bag."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from fasteval._engine.search import ThresholdSearch, parse_criterion
from fasteval._inputs.classes import Classes
from fasteval._kernels.lanes import LANES
from fasteval._rows.order import sort_scores
from fasteval._rows.sheets import Ranking, Sheets
from tests.counts.common import close
from tests.oracles import LABEL_METRICS
from tests.testset.common import (
    DESIGNS,
    SIGMAS,
    curves,
    design,
    observed_weights,
    quiet,
    row_resamples,
    scored,
)

pytestmark = quiet

COST = fe.Metric("cost", lambda cm: cm.fp + 3 * cm.fn, higher_is_better=False)
CRITERIA = [
    *(name for name in LABEL_METRICS if name not in ("prevalence", "selection_rate")),
    *("closest", "f1_macro", "precision_weighted", "npv_macro", "lr_positive_macro", COST),
]
B = 3000


def assert_matches_the_curve(y, scores, options):
    ev = fe.evaluate(y, y_score=scores, n_resamples=0, **options)
    curve = fe.roc_curve(y, scores, sample_weight=observed_weights(options, len(y)))
    for criterion in CRITERIA:
        try:
            expected = curve.best_threshold(criterion)
        except fe.InputError:
            with pytest.raises(fe.InputError, match="no best threshold"):
                ev.best_threshold(criterion)
            continue
        best = ev.best_threshold(criterion)
        assert (best.index, best.threshold) == (expected.index, expected.threshold), criterion
        assert best.confusion.matrix == close(expected.confusion.matrix)
        rates = [expected.sensitivity, expected.specificity]
        assert [best.sensitivity, best.specificity] == close(rates)


@given(st.lists(st.integers(0, 6), min_size=2, max_size=16), st.sampled_from(DESIGNS))
def test_equals_the_curves_on_few_rows(scores, names):
    y = np.arange(len(scores)) % 2
    assert_matches_the_curve(y, np.array(scores), design(names, y))


@pytest.mark.parametrize("names", ["plain", "frequency", "groups sample_weight"])
@pytest.mark.parametrize("gap", [-1, 0, 1.5])
@pytest.mark.parametrize("digits", [1, None])
def test_equals_the_curves_on_many_rows(names, gap, digits):
    y, scores = scored(900, gap=gap, digits=digits)
    assert_matches_the_curve(y, scores, design(names, y))


@pytest.mark.parametrize("names", ["plain", "sample_weight", "groups sample_weight"])
@pytest.mark.parametrize("gap", [0, 1.5])
def test_equals_the_curves_inside_resamples(names, gap):
    y, scores = scored(400, gap=gap, digits=3)
    options = design(names, y)
    weights = options.pop("sample_weight", np.ones(400))
    counts = row_resamples(y, options, LANES)
    order = sort_scores(scores, y.astype(np.uint8), keep_rows=True, n_threads=1)
    ranking = Ranking(order.flags, order.rows, weights[order.rows])
    sheets = Sheets(counts.T.astype(np.uint8, order="C")[None], np.empty((1, 0, LANES)))
    thresholds = np.append(np.inf, scores[order.rows])
    drawn = [fe.roc_curve(y, scores, sample_weight=own * weights) for own in counts[:8]]
    for criterion in CRITERIA:
        search = ThresholdSearch(ranking, parse_criterion(criterion), Classes((0, 1), 1))
        found = thresholds[search.places(sheets)[:8].astype(int)]
        assert found.tolist() == [c.best_threshold(criterion).threshold for c in drawn], criterion


def flat(cm):
    return np.minimum(cm.tp, 1)


def gapped(cm):
    return np.where(cm.tp > 0.4 * (cm.tp + cm.fn), cm.tp / (cm.fp + 1), np.nan)


def wavy(cm):
    return np.sin(cm.tp / 7) * np.cos(cm.fp / 5)


def odds(cm):
    return np.where(cm.fp > 0, cm.tp / cm.fp, np.nan)


def precision_of_enough(cm):
    return np.where(cm.tp + cm.fp >= 20, cm.tp / (cm.tp + cm.fp), np.nan)


@pytest.mark.parametrize("function", [flat, gapped, wavy, odds, precision_of_enough])
@pytest.mark.parametrize(("n", "digits"), [(9, 9), (63, 9), (2000, 1), (2000, 9)])
def test_every_resample_finds_what_trying_all_thresholds_does(function, n, digits):
    y, scores = scored(n, digits=digits)
    counts = np.random.default_rng(n).poisson(1, (3 * LANES, n))
    order = sort_scores(scores, y.astype(np.uint8), keep_rows=True, n_threads=1)
    narrow = counts.reshape(3, LANES, n).transpose(0, 2, 1).astype(np.uint8, order="C")
    criterion = parse_criterion(fe.Metric("mine", function))
    given = (Ranking(order.flags, order.rows), criterion, Classes((0, 1), 1))
    search = ThresholdSearch(*given, is_monotone=function is not wavy)
    found = search.places(Sheets(narrow, np.empty((3, 0, LANES))))

    called = scores >= np.append(np.inf, np.unique(scores)[::-1])[:, None]
    tp, fp = ((counts * side).astype(float) @ called.T for side in (y == 1, y == 0))
    with np.errstate(all="ignore"):
        merits = function(SimpleNamespace(tp=tp, fp=fp, fn=tp[:, -1:] - tp))
    first = (merits >= np.fmax.reduce(merits, axis=1)[:, None]).argmax(axis=1)
    is_defined = (tp[:, -1] > 0) & (fp[:, -1] > 0) & ~np.isnan(merits).all(axis=1)
    np.testing.assert_equal(found, np.where(is_defined, called.sum(axis=1)[first], np.nan))


@pytest.mark.parametrize("criterion", ["npv", "lr_negative", "mcc", "lr_positive_macro"])
def test_rounding_of_weights_does_not_define_an_undefined_criterion(criterion):
    for seed in range(25):
        y, scores = scored(500, gap=-0.3, seed=seed)
        weights = design("sample_weight", y, seed)
        best = fe.evaluate(y, y_score=scores, n_resamples=0, **weights).best_threshold(criterion)
        assert best.index == fe.roc_curve(y, scores, **weights).best_threshold(criterion).index


def in_a_loop(y, scores, options, criterion):
    """Each resample's best threshold, and its (right, all) weights out of bag in each class."""
    if "frequency" in options and "groups" not in options:
        rows = np.arange(len(y)).repeat(options["frequency"])
        y, scores = y[rows], scores[rows]
        options = {k: v if k == "stratify" else v[rows] for k, v in options.items()}
        del options["frequency"]
    weights = row_resamples(y, options, B)
    thresholds, tp, fp = curves(y, scores, weights)
    tpr, fpr = tp / tp[:, -1:], fp / fp[:, -1:]
    merits = {
        "youden": tpr - fpr,
        "closest": -np.hypot(1 - tpr, fpr),
        "f1": 2 * tp / (tp + fp + tp[:, -1:]),
    }[criterion]
    best = thresholds[merits.round(12).argmax(1)]
    left_out = (weights == 0) * observed_weights(options, len(y))
    right = (scores >= best[:, None]) == y
    return best, [((left_out * right) @ (y == c), left_out @ (y == c)) for c in (1, 0)]


@pytest.mark.parametrize("criterion", ["youden", "closest", "f1"])
@pytest.mark.parametrize("names", DESIGNS)
def test_interval_and_out_of_bag_rates(criterion, names):
    y, scores = scored(90, digits=2)
    options = design(names, y)
    settings = {"n_resamples": B, "confidence_level": 0.8, "method": "percentile", "rng": 0}
    ev = fe.evaluate(y, y_score=scores, **settings, **options)
    best = ev.best_threshold(criterion)
    thresholds, sides = in_a_loop(y, scores, options, criterion)
    for rate, (right, total) in zip(best.out_of_bag, sides, strict=True):
        expected = right.sum() / total.sum()
        error = (right - expected * total).std() / total.mean() * np.sqrt(2 / B)
        assert rate == pytest.approx(expected, abs=SIGMAS * error)
    slack = SIGMAS * np.sqrt(2 * 0.1 * 0.9 / B)
    for bound, share in ((best.low, 0.1), (best.high, 0.9)):
        assert bound in scores
        assert np.mean(thresholds < bound) - slack < share < np.mean(thresholds <= bound) + slack


def test_youden_is_too_good_on_the_data_that_chose_it(asah):
    y, scores = asah
    best = fe.evaluate(y, y_score=scores, n_resamples=10_000, rng=0).best_threshold("youden")
    assert best.threshold == 0.22
    assert best.sensitivity + best.specificity - 1 == pytest.approx(0.44, abs=0.005)
    assert sum(best.out_of_bag) - 1 == pytest.approx(0.37, abs=0.02)


def test_warnings():
    y = np.arange(200) % 2
    with pytest.warns(fe.UndefinedMetricWarning, match="resamples agree"):
        best = fe.evaluate(y, y_score=y, n_resamples=200).best_threshold()
    assert [best.threshold, best.low, best.high, *best.out_of_bag] == close(
        [1, np.nan, np.nan, 1, 1]
    )
    y, scores = scored(50, share=0.04)
    for criterion in ("youden", "f1"):
        best = fe.evaluate(y, y_score=scores, rng=0).best_threshold(criterion)
        assert best.n_undefined / 2000 == pytest.approx(0.96**50, abs=0.04)
        assert f"leaves out {best.n_undefined} of" in best.warnings[0]
