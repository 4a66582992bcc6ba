"""Calibration plots, decision curves, distributions, and the ROC curves of segments."""

import numpy as np
import pytest

import fasteval as fe
from tests.plots.common import NAMES, assert_legible, line, words
from tests.testset.common import quiet
from tests.testset.test_calibration import lowess, near, risks

pytestmark = quiet

Y, P = risks(400)
KINDS = ["calibration", "decision", "distribution"]


@pytest.fixture(scope="module")
def ev():
    return fe.evaluate(Y, y_score=P, by=np.resize(["North", "South"], 400), rng=0)


def heights(bars):
    values, _, baseline = bars.get_data()
    return abs(values - baseline)


def test_a_calibration_plot(ev, ax):
    ev.curve("calibration").plot(ax)
    x, y = line(ax, "Calibration").get_data()
    assert y[[0, 20, -1]] == near(lowess(Y, P, np.ones(400), x[[0, 20, -1]]), 1e-3)
    (dots,) = (own for own in ax.lines if own.get_marker() == "o")
    tenths = P.argsort().reshape(10, -1)
    assert dots.get_xydata() == near(np.column_stack([P[tenths].mean(1), Y[tenths].mean(1)]))
    for bars, side in zip(ax.patches, (1, 0), strict=True):
        counts = np.histogram(P[side == Y], bars.get_data().edges)[0]
        assert heights(bars) / heights(bars).sum() == near(counts / counts.sum())
    assert {"Ideal", "95% pointwise band", "Positives", "Negatives"} <= set(words(ax))


def test_a_decision_curve(ev, ax):
    ev.plot(ax, kind="decision", point=0.2)
    x, y = line(ax, "Treat all").get_data()
    assert y == near(Y.mean() - (1 - Y.mean()) * x / (1 - x))
    benefit = ((P >= 0.2) * np.where(Y, 1, -0.25)).mean()
    assert line(ax, "Threshold: 0.2").get_xydata()[0] == near([0.2, benefit])


def test_a_falling_marker_keeps_its_units(ax):
    grades, weights = (10 - 10 * P).astype(int), np.arange(400) % 3 + 0.5
    ev = fe.evaluate(
        Y, y_score=grades, lower_is_positive=True, sample_weight=weights, n_resamples=0
    )
    ev.plot(ax, kind="distribution", point=6)
    for bars, side in zip(ax.patches, (1, 0), strict=True):
        rows = side == Y
        sums = np.histogram(grades[rows], bars.get_data().edges, weights=weights[rows])[0]
        assert heights(bars) == near(sums / weights[rows].sum())
    assert line(ax, "Threshold: 6").get_xdata()[0] == 6


@pytest.mark.parametrize("kind", [*KINDS, "roc"])
def test_each_fits_a_column_of_a_journal(kind, ev, new_axes):
    cmp = fe.compare(Y, y_score={NAMES[0]: P, NAMES[1]: P**2}, n_resamples=100, rng=0)
    assert_legible(ev.plot(new_axes(3.5, 3.5), kind=kind, point=0.3))
    texts = assert_legible(cmp.plot(new_axes(3.5, 3.5), kind=kind, point=0.3))
    assert all(any(text.startswith(name) for text in texts) for name in NAMES[:2])
    assert texts.count("Threshold: 0.3") == 1


@pytest.mark.parametrize("is_folded", [False, True])
def test_each_segment_has_its_curve_and_interval(is_folded, ax, request):
    if is_folded:
        request.getfixturevalue("folded")
    ev = fe.evaluate(Y, y_score=P, by=np.resize(["North", "South"], 400), rng=0)
    ev.plot(ax, kind="roc", segments=True)
    for name in ev.segments:
        auc, drawn = ev["roc_auc", name], line(ax, name)
        assert drawn.get_label() == f"{name} (AUC {auc.value:.3f} [{auc.low:.3f}, {auc.high:.3f}])"
        assert np.trapezoid(*drawn.get_data()[::-1]) == near(auc.value, 1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "decision", "segments": True}, "`segments` has no effect"),
        ({"kind": "roc", "segments": "North"}, "True or a list"),
        ({"kind": "roc", "segments": ["East"]}, "no segment 'East'"),
        ({"kind": "roc", "segments": True, "point": 0.5}, "belong to the overall curve"),
        ({"kind": "decision", "point": "best"}, "or a threshold"),
        ({"kind": "decision", "point": np.nan}, "point"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(ev, ax, options, message):
    with pytest.raises((fe.InputError, KeyError), match=message):
        ev.plot(ax, **options)


def test_a_band_must_be_of_the_same_curve(ev, ax):
    with pytest.raises(fe.InputError, match=r"what curve\('decision'\) returns"):
        ev.plot(ax, kind="decision", band=ev.curve("calibration"))


@pytest.mark.parametrize("scores", [[0.3] * 4, [0.0] * 4, [0, 1, 1, 1], [1e-300, 1e-200, 0, 0]])
def test_degenerate_scores_can_be_drawn(scores, new_axes):
    ev = fe.evaluate([0, 1, 0, 1], y_score=scores, n_resamples=100, rng=0)
    for kind in KINDS:
        ax = ev.plot(new_axes(), kind=kind, band=None if kind == "distribution" else ev.curve(kind))
        assert np.diff([ax.get_xlim(), ax.get_ylim()]).min() > 0
