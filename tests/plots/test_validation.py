import numpy as np
import pytest

import fasteval as fe
from tests.plots.common import NAMES, assert_legible, sample


def validated(n=60, **options):
    tree = pytest.importorskip("sklearn.tree").DecisionTreeClassifier
    truth, score = sample(n)
    models = {name: tree(max_depth=1 + 5 * i) for i, name in enumerate(NAMES[:2])}
    return fe.validate(models, score[:, None], truth, rng=0, **options)


def test_each_split_is_a_dot_in_its_models_row(ax):
    v = validated(cv=4, metrics=["accuracy", "recall"])
    assert {"recall", *v.models} <= set(assert_legible(v.plot(ax, metrics="tpr")))
    for row, model in enumerate(v.models, 1):
        dots, bar, mean = (line for line in ax.lines if np.abs(line.get_ydata()[0] - row) < 0.5)
        assert dots.get_xdata().tolist() == v[model, "recall"].scores.tolist()
        assert list(bar.get_xdata()) == [v[model, "recall"].low, v[model, "recall"].high]
        assert mean.get_xdata() == pytest.approx([np.mean(dots.get_xdata())])
    with pytest.raises(fe.InputError, match="'f1' is not among"):
        v.plot(ax, metrics=["f1"])


def test_leave_one_out_has_only_its_pooled_value(ax):
    v = validated(12, cv="loo", metrics="accuracy")
    chance, *drawn = (list(line.get_xdata()) for line in v.plot(ax).lines)
    truth = v.predictions(v.models[0]).y_true
    assert chance[0] == pytest.approx(max(truth.mean(), 1 - truth.mean()))
    assert drawn == [own for s in v for own in ([s.low, s.high], [s.out_of_fold])]


def test_the_roc_curve_has_the_mean_area_of_the_splits(ax):
    v = validated(200, cv=4, metrics="roc_auc")
    lines = [line for line in v.plot(ax, kind="roc").lines if "AUC" in line.get_label()]
    for line, score in zip(lines, v, strict=True):
        assert np.trapezoid(line.get_ydata(), line.get_xdata()) == pytest.approx(
            score.value, abs=1e-3
        )
        assert f"{score.value:.3f}" in line.get_label()
    with pytest.raises(fe.InputError, match="'roc_auc' among"):
        validated(cv=2, metrics="accuracy").plot(ax, kind="roc")


def test_each_model_has_a_panel_of_its_matrix(ax):
    v = validated(cv=2, metrics="accuracy")
    for model, panel in zip(v.models, v.plot(kind="confusion").figure.axes, strict=True):
        counts = [int(text.get_text().split()[0]) for text in panel.texts]
        assert counts == v.confusion(model).matrix.ravel().tolist()
    with pytest.raises(fe.InputError, match="with `model`"):
        v.plot(ax, kind="confusion")
