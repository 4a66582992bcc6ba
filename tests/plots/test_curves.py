import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import binary_dilation

import fasteval as fe
from fasteval._show.plots.canvas import thinned
from tests.plots.common import line, sample, words


def counted(truth, score, weight, thresholds):
    above = score >= np.asarray(thresholds)[:, None]
    return above @ (weight * truth), above @ (weight * ~truth)


def test_weighted_curves_and_chance_match_counting(new_axes):
    truth, score = sample()
    weight = 1.0 + 3 * truth + (score > 1)
    tp, fp = counted(truth, score, weight, [np.inf, *np.unique(score)[::-1]])
    curve = fe.roc_curve(truth, score, sample_weight=weight)
    drawn = line(curve.plot(new_axes()), "AUC").get_xydata()
    np.testing.assert_allclose(drawn, np.column_stack([fp / fp[-1], tp / tp[-1]]))

    ax = curve.plot(new_axes(), kind="precision_recall")
    precision = tp[1:] / (tp + fp)[1:]
    area = np.diff(tp) / tp[-1] @ precision
    steps = line(ax, f"AP {area:.3f}").get_path().vertices
    assert np.trapezoid(steps[:, 1], steps[:, 0]) == pytest.approx(area)
    np.testing.assert_allclose(line(ax, "Chance").get_ydata(), np.average(truth, weights=weight))


def test_a_metric_is_drawn_right_between_thresholds_too(ax):
    truth, score = sample(60)
    fe.roc_curve(truth, score).plot(ax, kind="threshold", metrics=["precision", "recall"])
    corners = line(ax, "precision").get_path().vertices
    level = np.flatnonzero(np.diff(corners[:, 0]) > 0)
    tp, fp = counted(truth, score, 1, (corners[level, 0] + corners[level + 1, 0]) / 2)
    assert len(level) == 59
    np.testing.assert_allclose(corners[level, 1], tp / (tp + fp))


def test_models_share_axes_with_one_chance_line(ax):
    for seed, label in enumerate(["old", "new"]):
        assert fe.roc_curve(*sample(seed=seed)).plot(ax, label=label) is ax
    assert [text.get_text()[:6] for text in ax.get_legend().texts] == ["old (A", "new (A", "Chance"]
    old, new = line(ax, "old"), line(ax, "new")
    assert old.get_color() != new.get_color()
    assert old.get_linestyle() != new.get_linestyle()


def test_the_band_and_the_point_are_those_given(new_axes):
    truth, score = sample()
    ev = fe.evaluate(truth, y_score=score, n_resamples=400, rng=0)
    band, point = ev.roc_band([0.5, 0.1, 0.3]), ev.best_threshold("f1")
    for ax in (ev.plot(new_axes(), kind="roc", band=band), band.plot(new_axes())):
        corners = set(map(tuple, ax.collections[0].get_paths()[0].vertices))
        assert corners == {
            *zip(band.fpr, band.low, strict=True),
            *zip(band.fpr, band.high, strict=True),
        }
    called = score >= point.threshold
    places = {
        "roc": (called[~truth].mean(), called[truth].mean()),
        "precision_recall": (called[truth].mean(), truth[called].mean()),
        "threshold": (point.threshold, 0),
    }
    for kind, place in places.items():
        mark = line(ev.plot(new_axes(), kind=kind, point=point), "Best threshold (f1)")
        assert tuple(mark.get_xydata()[0]) == pytest.approx(place)


def test_a_comparison_gives_each_model_its_own_curve_and_area(ax):
    truth, score = sample()
    scores = {"good": score, "bad": -score}
    fe.compare(truth, y_score=scores, baseline="bad", n_resamples=0).plot(ax, kind="roc")
    for name, values in scores.items():
        area = (values[truth][:, None] > values[~truth]).mean()
        x, y = line(ax, f"{name} (AUC {area:.3f})").get_data()
        assert np.trapezoid(y, x) == pytest.approx(area)


def test_a_family_is_joined_in_the_order_of_its_area(ax):
    counts = fe.Confusion.from_counts(tp=[9, 5, 7], fn=[1, 5, 3], fp=[6, 1, 4], tn=[4, 9, 6])
    drawn = line(fe.Curve(counts).plot(ax), "AUC 0.745").get_xydata()
    assert drawn.tolist() == [[0, 0], [0.1, 0.5], [0.4, 0.7], [0.6, 0.9], [1, 1]]
    with pytest.raises(fe.InputError, match="`thresholds`"):
        fe.Curve(counts).plot(ax, kind="threshold")


def test_a_threshold_just_below_one_is_not_called_one(ax):
    curve = fe.roc_curve([0, 1, 1], [0.2, 0.999999, 1.0])
    assert "Best threshold (closest): 0.999999" in words(
        curve.plot(ax, point=curve.best_threshold())
    )


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([1, 8]))
def test_thinning_keeps_every_columns_extremes_and_gaps(seed, crowding):
    rng = np.random.default_rng(seed)
    x, y = np.sort(rng.random(60_000) ** crowding), rng.standard_cauchy(60_000)
    x[[0, -1]], y[rng.integers(len(y), size=5)] = (0, 1), np.nan
    few_x, few_y = thinned(x, y)
    assert len(few_x) < 25_000
    np.testing.assert_array_equal(few_x[np.isnan(few_y)], x[np.isnan(y)])
    columns = np.arange(512) / 512
    for extreme in (np.fmin, np.fmax):
        expected = extreme.reduceat(y, x.searchsorted(columns))
        np.testing.assert_array_equal(
            extreme.reduceat(few_y, few_x.searchsorted(columns)), expected
        )


@pytest.mark.parametrize("kind", ["roc", "precision_recall", "threshold"])
@pytest.mark.parametrize("source", ["curve", "evaluation"])
def test_a_long_curve_looks_like_all_of_its_points(new_axes, kind, source):
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    truth, score = sample(300_000)
    truth &= np.arange(len(truth)) % 20 == 0  # rare positives make precision jagged
    order = np.argsort(-score)
    tp, fp = (np.append(0, np.cumsum(side[order])) for side in (truth, ~truth))
    precision = tp[1:] / (tp + fp)[1:]
    everything = {
        "roc": (fp / fp[-1], tp / tp[-1]),
        "precision_recall": (tp / tp[-1], np.append(precision[0], precision)),
        "threshold": (score[order][::-1], precision[::-1]),
    }
    result = fe.roc_curve(truth, score)
    if source == "evaluation":
        result = fe.evaluate(truth, y_score=score, n_resamples=0)
    ax = result.plot(new_axes(), kind=kind, metrics="precision" if kind == "threshold" else None)
    canvas, drawn = FigureCanvasAgg(ax.figure), ax.lines[-1]
    assert len(drawn.get_xdata()) < 25_000
    ax.get_legend().remove()

    def inked():
        canvas.draw()
        red, _, blue, _ = np.array(canvas.buffer_rgba(), int).T
        return blue - red > 60

    thin = inked()
    drawn.set_data(*everything[kind])
    full = inked()
    assert full.sum() > 1000
    for one, other in ((thin, full), (full, thin)):
        assert not (one & ~binary_dilation(other, np.ones((3, 3)))).any()  # within a pixel


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "precision-recall"}, "Did you mean 'precision_recall'"),
        ({"label": "a"}, "`label` has no effect"),
        ({"kind": "roc", "metrics": "f1"}, "`metrics` has no effect"),
        ({"kind": "roc", "band": True}, "what roc_band"),
        ({"kind": "roc", "point": "youden"}, "what best_threshold"),
        ({"kind": "threshold", "metrics": "roc_auc"}, "does not change with the threshold"),
        ({"metrics": "f1"}, "has no 'f1'"),
        ({"metrics": []}, "is empty"),
        ({"ax": "roc"}, "`ax` must be"),
    ],
)
def test_bad_options_are_refused_before_anything_is_drawn(ax, options, message):
    truth, score = sample()
    with pytest.raises(fe.InputError, match=message):
        fe.evaluate(truth, y_score=score, n_resamples=0).plot(**{"ax": ax} | options)
    assert not ax.has_data()


def test_there_is_no_curve_without_scores_or_both_classes(ax):
    truth, score = sample()
    with pytest.raises(fe.InputError, match="`y_score`"):
        fe.evaluate(truth, y_pred=score > 0, n_resamples=0).plot(ax, kind="roc")
    with pytest.raises(fe.InputError, match="`y_score`"):
        fe.compare(truth, y_pred={"a": truth, "b": score > 0}, n_resamples=0).plot(ax, kind="roc")
    with pytest.warns(fe.UndefinedMetricWarning):
        curve = fe.roc_curve([1, 1], [0.1, 0.2])
    with pytest.raises(fe.InputError, match="no row is truly negative"):
        curve.plot(ax)
