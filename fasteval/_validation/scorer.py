"""A metric as a scorer for scikit-learn's searches and cross-validation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._api.score import one_metric
from fasteval._inputs.classes import find_classes
from fasteval._inputs.columns import read_columns, require_equal_lengths, required
from fasteval._inputs.errors import InputError, UndefinedMetricWarning, warn
from fasteval._inputs.weights import checked_weights, weighty_rows
from fasteval._metrics.names import MetricLike
from fasteval._metrics.scorer import observed_values
from fasteval._rows.design import Design
from fasteval._rows.keys import checked_threshold
from fasteval._rows.sample import Predictions, Sample
from fasteval._stored.state import Stored
from fasteval._validation.data import count_rows
from fasteval._validation.outputs import predict, read_threshold
from fasteval._validation.scoring import read_metrics, require_predictions, with_a_positive


@dataclass(frozen=True)
class MetricScorer(Stored):
    """What `scorer` returns. Call it with a fitted estimator, `X`, `y` and any `sample_weight`.

    Attributes
    ----------
    metric, threshold, pos_label
        As they were given to `scorer`.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0], [1], [2]], [0, 0, 1]
    >>> fe.scorer("accuracy")(DummyClassifier().fit(X, y), X, y, sample_weight=[1, 2, 1])
    0.75
    """

    metric: MetricLike
    threshold: Any = None
    pos_label: Any = None

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        columns = read_columns(
            {"y": (required(y, "y"), "label"), "sample_weight": (sample_weight, "weight")}
        )
        require_equal_lengths({"X": count_rows(X), "y": columns.n_rows})
        found = {"y": columns.coded["y"].values}
        # Adding the classes that the estimator was trained on gives every fold the same classes.
        learnt = {"classes_": np.asarray(getattr(estimator, "classes_", found["y"]))}
        classes = find_classes(found | learnt, None, self.pos_label)
        (spec,) = read_metrics([self.metric], classes)
        threshold = read_threshold(self.threshold, classes)
        try:
            (output,) = predict(
                estimator, X, columns.n_rows, classes, found["y"], [spec.needs], threshold
            ).values()
        except InputError as error:
            raise InputError(f"{type(estimator).__name__} cannot be scored: {error}.") from None
        model = Predictions(labels=output) if spec.needs == "labels" else Predictions(scores=output)
        kept, columns = weighty_rows(columns), checked_weights(columns)
        weights = columns.numeric.get("sample_weight")
        sample = Sample(
            classes.encode(columns.coded["y"]),
            classes if spec.needs == "labels" else with_a_positive(classes),
            [model if kept is None else model[np.flatnonzero(kept)]],
            Design(None if weights is None else weights.astype(float)),
        )
        value = float(observed_values([spec], sample)[0])
        if math.isnan(value):
            warn(f"{spec.name} is NaN: {spec.why_undefined()}.", UndefinedMetricWarning)
        return value if spec.higher_is_better else -value

    def _accept_sample_weight(self) -> bool:
        """scikit-learn calls this when a search has several scorers."""
        return True


def scorer(
    metric: MetricLike, *, threshold: float | None = None, pos_label: Any = None
) -> MetricScorer:
    """A metric as scikit-learn's `scoring`. It is negated where lower is better.

    Parameters
    ----------
    metric : str or Metric
        One metric that has a better direction. It reads what it would read in `validate`.
    threshold : float, optional
        For a metric of labels and two classes, the probability from which a row is predicted
        positive, in place of `predict`.
    pos_label : optional
        The positive class, unless the labels are 0/1, -1/1 or False/True.

    Returns
    -------
    MetricScorer

    Raises
    ------
    InputError
        If the metric has no better direction, or `threshold` is given for a metric of scores.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    >>> fe.scorer("brier")(DummyClassifier().fit(X, y), X, y)
    -0.25
    """
    # A search turns a scorer's error into NaN, so the arguments are checked here and not later.
    spec = one_metric(metric)
    require_predictions(spec)
    if spec.higher_is_better is None:
        raise InputError(
            f"{spec.name!r} has no better direction, so a search cannot maximize it. Choose "
            "another metric, or measure it with fasteval.validate."
        )
    if threshold is not None and spec.needs != "labels":
        raise InputError(
            f"{spec.name!r} reads {spec.needs}, so `threshold` would change nothing. Leave it out."
        )
    return MetricScorer(
        metric, None if threshold is None else checked_threshold(threshold), pos_label
    )
