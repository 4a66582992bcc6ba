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
        dots, mean = (line for line in ax.lines if np.abs(line.get_ydata()[0] - row) < 0.5)
        assert dots.get_xdata().tolist() == v[model, "recall"].scores.tolist()
        assert mean.get_xdata() == pytest.approx([np.mean(dots.get_xdata())])
    with pytest.raises(fe.InputError, match="'f1' is not among"):
        v.plot(ax, metrics=["f1"])


def test_leave_one_out_has_only_its_pooled_value(ax):
    v = validated(12, cv="loo", metrics="accuracy")
    drawn = [line.get_xdata().tolist() for line in v.plot(ax).lines]
    assert drawn == [[score.out_of_fold] for score in v]
