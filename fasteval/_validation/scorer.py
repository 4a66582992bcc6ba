"""A metric as a scorer for scikit-learn's searches and cross-validation."""

import sys
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn, Self, cast

import numpy as np

from fasteval._api.score import one_metric
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes, find_classes
from fasteval._inputs.columns import (
    Columns,
    checked_weights,
    read_columns,
    require_equal_lengths,
    required,
    weighty_rows,
)
from fasteval._inputs.errors import Caveats, InputError
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import MetricLike
from fasteval._rows.sample import Design, Predictions, Sample
from fasteval._rows.scores import checked_threshold
from fasteval._stored.state import Stored
from fasteval._validation.data import count_rows, read_categories
from fasteval._validation.outputs import NotFinite, predict, read_threshold
from fasteval._validation.scoring import (
    fold_score,
    read_metrics,
    require_predictions,
    with_a_positive,
)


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
    _weight_request: bool | str | None = field(default=True, init=False, repr=False, compare=False)

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        try:
            return self._of_estimator(estimator, X, y, sample_weight)
        except InputError as error:
            # A fit that diverged is one failed candidate, which a search rightly ranks last.
            if isinstance(error, NotFinite) or not are_errors_swallowed():
                raise
            return cast(float, Refusal(error))

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say which weights scikit-learn's metadata routing passes. By default it passes them.

        Parameters
        ----------
        sample_weight : bool, str or None
            False for none, a name for the metadata of that name, or None to make them an error.

        Returns
        -------
        MetricScorer
            This scorer.
        """
        self._set(_weight_request=sample_weight)
        return self

    def get_metadata_routing(self) -> Any:
        """What scikit-learn's metadata routing should pass to this scorer.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _of_estimator(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
        columns = _read(y, sample_weight)
        require_equal_lengths({"X": count_rows(X), "y": columns.n_rows})
        found = columns.coded["y"].values
        # Adding the classes that the estimator was trained on gives every fold the same classes.
        learnt = np.asarray(getattr(estimator, "classes_", found))
        classes = find_classes({"y": found, "classes_": learnt}, None, self.pos_label)
        (spec,) = read_metrics([self.metric], classes)
        threshold = read_threshold(self.threshold, classes)
        try:
            (output,) = predict(
                estimator, X, columns.n_rows, classes, found, [spec.needs], threshold
            ).values()
        except InputError as error:
            raise type(error)(f"{type(estimator).__name__} cannot be scored: {error}.") from None
        caveats = Caveats()
        value = self._sign * _value(spec, columns, classes, output, caveats)
        caveats.issue()
        return value

    # scikit-learn reads the names below. A search with several scorers asks for the first, and
    # TunedThresholdClassifierCV makes a scorer of its own from the others.

    def _accept_sample_weight(self) -> bool:
        return True

    def _get_metadata_request(self) -> Any:
        return self.get_metadata_routing()

    @property
    def _sign(self) -> int:
        return 1 if one_metric(self.metric).higher_is_better else -1

    @property
    def _kwargs(self) -> dict[str, Any]:
        return {} if self.pos_label is None else {"pos_label": self.pos_label}

    def _score_func(
        self, y_true: Any, y_pred: Any, *, pos_label: Any = None, sample_weight: Any = None
    ) -> float:
        if self.threshold is not None:
            raise InputError("The threshold is being tuned, so leave out the scorer's `threshold`.")
        if (spec := one_metric(self.metric)).needs != "labels":
            raise InputError(
                f"{spec.name!r} reads {spec.needs}, which no threshold changes. To tune one, give "
                "a `metric` of predicted labels."
            )
        columns = _read(y_true, sample_weight)
        said = read_categories(y_pred, "y_pred", "label")
        found = {"y": columns.coded["y"].values, "y_pred": said.values}
        classes = find_classes(found, None, pos_label)
        (spec,) = read_metrics([self.metric], classes)
        # The outermost thresholds always predict one class, which is no cause for a warning.
        return _value(spec, columns, classes, classes.encode(said), Caveats())


def _read(y: Any, sample_weight: Any) -> Columns:
    return read_columns(
        {"y": (required(y, "y"), "label"), "sample_weight": (sample_weight, "weight")}
    )


def _value(
    spec: MetricSpec, columns: Columns, classes: Classes, output: Array, caveats: Caveats
) -> float:
    model = Predictions(labels=output) if spec.needs == "labels" else Predictions(scores=output)
    kept, columns = weighty_rows(columns), checked_weights(columns)
    weights = columns.numeric.get("sample_weight")
    sample = Sample(
        classes.encode(columns.coded["y"]),
        classes if spec.needs == "labels" else with_a_positive(classes),
        [model if kept is None else model[np.flatnonzero(kept)]],
        Design(None if weights is None else weights.astype(float)),
    )
    return fold_score(spec, sample, caveats)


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


class Refusal:
    """Stands for a score, and raises the error as soon as it is read as a number or as text.

    scikit-learn turns an error in a scorer into NaN, and a search whose scores are all NaN takes
    its first candidate. A score that is no number does stop it, with a message that quotes it.
    """

    def __init__(self, error: InputError) -> None:
        self.error = error

    def __str__(self) -> NoReturn:
        raise self.error

    __float__ = __str__


def are_errors_swallowed() -> bool:
    """Whether the scorer that asks was called by the function that turns its errors into NaN."""
    frame: FrameType | None = sys._getframe(2)
    while frame and (module := frame.f_globals.get("__name__", "")).startswith("sklearn."):
        if module.startswith("sklearn.model_selection.") and frame.f_code.co_name == "_score":
            return True
        frame = frame.f_back
    return False
