"""The odds ratio, predictive values at a prevalence, and cost: their intervals."""

import numpy as np
import pytest
from scipy import optimize, stats

import fasteval as fe
from tests.testset.common import design, quiet, scored

pytestmark = quiet

TABLES = [
    (9, 10, 10, 15),
    (40, 2, 1, 300),
    (12, 0, 3, 20),
    (12, 5, 0, 20),
    (0, 5, 3, 9),
    (7, 0, 0, 9),
]


def of_table(cells, metrics, **options):
    return fe.evaluate(
        [1, 1, 0, 0], y_pred=[1, 0, 1, 0], frequency=cells, metrics=metrics, rng=0, **options
    )


def pearson_p(cells, odds_ratio):
    """Of the counts against the likeliest pair of binomials with that odds ratio."""
    tp, fn, fp, tn = cells

    def expected(logit):
        tpr, fpr = stats.logistic.cdf([logit + np.log(odds_ratio), logit])
        return np.array([tpr, 1 - tpr, fpr, 1 - fpr]) * np.repeat([tp + fn, fp + tn], 2)

    logit = optimize.brentq(lambda logit: expected(logit)[::2].sum() - tp - fp, -30, 30)
    return stats.chisquare(cells, expected(logit), ddof=2).pvalue


@pytest.mark.parametrize("method", ["auto", "analytic"])
@pytest.mark.parametrize("cells", TABLES)
def test_the_odds_ratio_has_the_bounds_of_the_score_test(cells, method):
    tp, fn, fp, tn = cells
    (e,) = of_table(cells, "dor", method=method)
    assert e.method == "cornfield"
    assert (e.low == 0, e.high == np.inf) == (tp * tn == 0, fp * fn == 0)
    for bound in {e.low, e.high} - {0, np.inf}:
        assert pearson_p(cells, bound) == pytest.approx(0.05)


@pytest.mark.parametrize("cells", TABLES)
def test_predictive_values_follow_from_the_likelihood_ratios(cells):
    metrics = ["ppv@prevalence=0.2", "npv@prevalence=0.2", "lr_positive", "lr_negative"]
    ppv, npv, positive, negative = of_table(cells, metrics)
    with np.errstate(divide="ignore"):
        assert [ppv.low, ppv.high] == pytest.approx(
            1 / (1 + 4 / np.array([positive.low, positive.high]))
        )
    assert [npv.high, npv.low] == pytest.approx(4 / (4 + np.array([negative.low, negative.high])))
    assert ppv.low <= ppv.value <= ppv.high


def test_standard_errors_by_formula_match_the_resamples():
    cells, metrics = (900, 300, 500, 2000), ["dor", "ppv@prevalence=0.1", "npv@prevalence=0.1"]
    found, drawn = (of_table(cells, metrics, method=method) for method in ("analytic", "bca"))
    for own, other in zip(found, drawn, strict=True):
        assert own.standard_error == pytest.approx(other.standard_error, rel=0.08)


@pytest.mark.parametrize("cells", [(5, 0, 7, 0), (0, 5, 0, 7), (5, 3, 0, 0)])
def test_a_table_with_an_empty_margin_says_nothing_of_the_odds_ratio(cells):
    (e,) = of_table(cells, "dor", labels=[0, 1])
    assert np.isnan([e.value, e.low, e.high]).all()


def test_copies_within_a_group_add_no_evidence():
    y, scores = scored(400)
    options = {"threshold": 0.5, "metrics": ["dor", "ppv@prevalence=0.1"], "rng": 0}
    plain = fe.evaluate(y, y_score=scores, **options)
    copied = fe.evaluate(
        y.repeat(9), y_score=scores.repeat(9), groups=np.arange(3600) // 9, **options
    )
    for own, other in zip(copied, plain, strict=True):
        assert [own.low, own.high] == pytest.approx([other.low, other.high], rel=0.06)


def test_cost_allows_for_a_costly_miss_that_the_sample_lacks():
    (e,) = of_table((20, 0, 10, 970), "cost@fn=100")
    assert e.value == 0.01
    assert 0.2 < e.high < 0.5  # Up to 3 misses in 1,000 rows are likely enough.


def test_cost_chooses_a_threshold():
    y, scores = scored(300)
    options = design("sample_weight", y)
    costs = [options["sample_weight"] @ np.where(y, 4 * (scores < t), scores >= t) for t in scores]
    best = fe.evaluate(y, y_score=scores, rng=0, **options).best_threshold("cost@fn=4")
    assert best.low < best.threshold == scores[np.argmin(costs)] < best.high
