import numpy as np
import pytest

import fasteval as fe
from tests.counts.common import close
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

B = 2000
RATES = np.arange(1, 8) / 10 + 1e-6 * np.pi  # never on a vertical stretch of a curve


def heights(y, scores, weights):
    _, tp, fp = curves(y, scores, weights)
    return np.array([np.interp(RATES, f / f[-1], t / t[-1]) for t, f in zip(tp, fp, strict=True)])


@pytest.mark.parametrize("names", DESIGNS)
def test_band_against_row_resampling(names):
    y, scores = scored(400, gap=0.7, digits=2)
    options = design(names, y)
    ev = fe.evaluate(y, y_score=scores, n_resamples=B, confidence_level=0.9, rng=0, **options)
    band, joint = ev.roc_band(RATES), ev.roc_band(RATES, simultaneous=True)
    (observed,) = heights(y, scores, observed_weights(options, 400)[None])
    assert band.tpr == pytest.approx(observed, abs=1e-9)
    drawn = heights(y, scores, row_resamples(y, options, B))
    slack = SIGMAS * np.sqrt(2 * 0.1 * 0.9 / B)
    inside = (band.low <= drawn) & (drawn <= band.high)
    assert (inside.mean(0) > 0.9 - slack).all()
    assert inside.mean() < 0.96
    assert 0.9 - slack < ((joint.low <= drawn) & (drawn <= joint.high)).all(1).mean() < 0.97
    assert (joint.low < band.low).all()
    assert (joint.high > band.high).all()


def test_default_rates_and_the_ends():
    y, scores = scored(100, gap=3)
    ev = fe.evaluate(y, y_score=scores, rng=0)
    for band in (ev.roc_band(), ev.roc_band(simultaneous=True)):
        assert band.fpr == close(np.linspace(0, 1, 101))
        assert (
            np.diff([np.zeros(101), band.low, band.tpr, band.high, np.ones(101)], axis=0) >= 0
        ).all()
        assert (band.low < band.high)[:-1].all()  # also where every resample is at 1
        assert (band.low[0], band.low[-1]) == (0, 1)


def test_rates_keep_their_order_and_reach_the_top_of_a_step():
    y, scores = scored(100)
    ev = fe.evaluate(y, y_score=scores, metrics=["tpr@fpr=0.1", "tpr@fpr=0"], rng=0)
    band = ev.roc_band([0.1, 0, 0.1])
    assert band.fpr.tolist() == [0.1, 0, 0.1]
    assert band.tpr == close([ev[f"tpr@fpr={rate}"].value for rate in (0.1, 0, 0.1)])
    assert ev.roc_band(0.1).to_dicts() == band.to_dicts()[:1]


def test_a_band_warns_of_few_rows_and_lost_classes():
    y, scores = scored(50, share=0.04)
    with pytest.warns(fe.StatisticalWarning):
        band = fe.evaluate(y, y_score=scores, rng=0).roc_band()
    assert band.n_undefined / 2000 == pytest.approx(0.96**50, abs=0.04)
    assert "leaves out" in band.warnings[0]
    assert "only 2 rows" in band.warnings[1]
