"""The result of validating estimators."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import InputError, NotInResult, listing, plural, suggestion
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import OF_LABELS, MetricLike, find_metric
from fasteval._metrics.stored import CLASSES, METRICS
from fasteval._show.plots.canvas import Axes, Entry, draw_forest, short_names
from fasteval._show.result import Result, Row
from fasteval._show.table import Figure, Table, format_number
from fasteval._significance.hodges_lehmann import Alternative
from fasteval._significance.t_test import TTestResult
from fasteval._significance.wilcoxon import WilcoxonResult
from fasteval._stored.state import Field, keyed_by
from fasteval._validation.outputs import Outputs
from fasteval._validation.score import Score, SplitTest, compare_scores
from fasteval._validation.scoring import HeldOut
from fasteval._validation.splits import Splits


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Result):
    """Models' scores on shared splits, as `validate` returns them.

    `v[model, metric]` is a `Score`, and iterating gives them all.

    Attributes
    ----------
    splits : Splits
        The (train, test) pairs of row positions.
    seed : int
        The `rng` that repeats the run.
    warnings : tuple of str
        The warnings that the run issued.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = [[i] for i in range(40)], [0] * 20 + [1] * 20
    >>> models = {"bayes": GaussianNB(), "prior": DummyClassifier()}
    >>> v = fe.validate(models, X, y, cv=4, metrics="roc_auc", rng=0)
    >>> [(score.model, score.value) for score in v]
    [('bayes', 1.0), ('prior', 0.5)]
    """

    splits: Splits
    seed: int
    warnings: tuple[str, ...]
    _title: str
    _options: dict[str, Any]
    _specs: tuple[MetricSpec, ...]  # without users' functions, which may not pickle
    _scores: dict[tuple[Any, str], Score]
    _outputs: dict[Any, Outputs]
    _truth: Array
    _labels: Array
    _classes: Classes
    _is_corrected: bool = False  # whether a Score with no correction has had it withheld

    _STORED = (
        Field("_specs", "metrics", METRICS),
        Field("_scores", "scores", keyed_by("model", "metric")),
        Field("_outputs", "predictions"),
        Field("_truth", "true_classes"),
        Field("_classes", "classes", CLASSES),
    )

    @property
    def models(self) -> tuple[Any, ...]:
        """The models' names, in the order given."""
        return tuple(self._outputs)

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics, as they were spelled."""
        return tuple(spec.name for spec in self._specs)

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that repeat the run, with "auto" resolved. A splitter is described."""
        return copy.deepcopy(self._options)

    @property
    def test_train_ratio(self) -> float:
        """Test rows over distinct training rows, which the corrected t test needs."""
        return self.splits.test_train_ratio

    def __getitem__(self, key: tuple[Any, MetricLike]) -> Score:
        if not isinstance(key, tuple) or len(key) != 2:
            raise NotInResult(f"Give a model and a metric, as in {list(next(iter(self._scores)))}.")
        model, wanted = self._model(key[0]), key[1]
        metric = find_metric(wanted, self._specs)
        if metric is None:
            name = getattr(wanted, "name", wanted)
            raise NotInResult(
                f"{name!r} is not among the metrics. {suggestion(name, self.metrics)}"
            )
        return self._scores[model, metric]

    def __iter__(self) -> Iterator[Score]:
        return iter(self._scores.values())

    def __contains__(self, key: Any) -> bool:
        try:
            self[key]
        except NotInResult:
            return False
        return True

    def predictions(self, model: Any) -> HeldOut:
        """One model's predictions for each test row of each split.

        Parameters
        ----------
        model : object
            Its name.

        Returns
        -------
        HeldOut
        """
        outputs = self._outputs[self._model(model)]
        rows, positive = self.splits.held_out, self._classes.positive
        column = positive if len(self._classes) == 2 and positive is not None else slice(None)
        scores, probabilities = (
            outputs[need][:, column] if need in outputs else None
            for need in ("scores", "probabilities")
        )
        return HeldOut(
            model=model,
            labels=self._classes.labels,
            split=np.repeat(np.arange(len(self.splits)), np.diff(self.splits.bounds)),
            row=rows,
            y_true=self._labels[self._truth[rows]],
            y_pred=self._labels[outputs["labels"]],
            y_score=scores,
            y_proba=probabilities,
        )

    def scores(self, *, dataset: Any = None) -> list[Row]:
        """A row for each model and split, with each metric, for `Scoreboard.from_frame`.

        Parameters
        ----------
        dataset : optional
            A name to put in every row, so that several runs' rows can be joined.

        Returns
        -------
        list of dict
        """
        named, metrics = {} if dataset is None else {"dataset": dataset}, self.metrics
        rows = []
        for model in self.models:
            table = np.column_stack([self._scores[model, metric].scores for metric in metrics])
            rows += [
                {**named, "model": model, "split": split, **dict(zip(metrics, values, strict=True))}
                for split, values in enumerate(table.tolist())
            ]
        return rows

    def test(
        self,
        model: Any,
        other: Any,
        *,
        metric: MetricLike | None = None,
        method: SplitTest = "corrected",
        alternative: Alternative = "two-sided",
    ) -> TTestResult | WilcoxonResult:
        """Test the difference between two models over the splits.

        Parameters
        ----------
        model, other : object
            Their names. The difference is `model` less `other`.
        metric : str or Metric, optional
            By default the only metric, or else "accuracy".
        method : {"corrected", "paired", "pooled", "welch", "wilcoxon"}, default "corrected"
            "corrected" is Nadeau and Bengio's t test. The others ignore that splits overlap, so
            they reject too often, and have no interval.
        alternative : {"two-sided", "greater", "less"}, default "two-sided"
            "greater" is that `model` has the larger scores.

        Returns
        -------
        TTestResult, UncorrectedT or UncorrectedWilcoxon

        Raises
        ------
        InputError
            If there is only one split, or the metric is undefined on some split.
        """
        if metric is None:
            metric = self.metrics[0] if len(self.metrics) == 1 else OF_LABELS
        first, second = self[model, metric], self[other, metric]
        repeated = bool(np.bincount(self.splits.held_out).max() > 1)
        return compare_scores(
            first, second, method, alternative, self.test_train_ratio, repeated=repeated
        )

    @with_shared_options
    def plot(
        self, ax: "Axes | None" = None, *, metrics: MetricLike | Sequence[MetricLike] | None = None
    ) -> Axes:
        """Draw each model's score on each split, and their mean.

        Parameters
        ----------
        metrics : str, Metric or a sequence of them, optional
            Which to draw; by default all.

        Returns
        -------
        matplotlib.axes.Axes
        """
        wanted = self.metrics if metrics is None else metrics
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        chosen: Any = wanted if several else [wanted]
        scores = [self[model, metric] for metric in chosen for model in self.models]
        if not scores:
            raise InputError("`metrics` is empty. Name at least one, or leave it out for all.")
        return _plot_splits(ax, scores)

    def to_dicts(self) -> list[Row]:
        return [row for score in self for row in score.to_dicts()]

    def _model(self, name: Any) -> Any:
        if name not in self.models:
            raise NotInResult(f"There is no model {name!r}. {suggestion(name, self.models)}")
        return name

    def _tables(self) -> Sequence[Table]:
        columns = {"Mean of splits": "value", "SD of splits": "std", "Out-of-fold": "out_of_fold"}
        notes = ["Out-of-fold is the value on all held-out rows together."]
        if next(iter(self)).summary != "mean":
            columns = {"Out-of-fold": "out_of_fold"}
        elif len(self.splits) == 1:
            columns, notes = {"Held out": "value"}, []
        else:
            notes.append("The splits share rows, so their SD gives no standard error.")
        columns |= {".632": "point632", ".632+": "point632plus"}
        if any(score.optimism_corrected is not None for score in self):
            columns["Corrected"] = "optimism_corrected"
            notes.append(
                "Corrected is the score of the fit on all rows, less its optimism (Harrell)."
            )
        withheld = dict.fromkeys(s.model for s in self if s.optimism_corrected is None)
        if self._is_corrected and withheld:
            notes.append(
                f"Harrell's correction is withheld for {listing(withheld)}. It flatters a model "
                "that memorizes its rows, and so does .632."
            )
        if (threshold := self._options.get("threshold")) is not None:
            notes.append(f"A score of {threshold} or more predicts the positive class.")
        rows = [
            {"Model": str(score.model), "Metric": score.metric}
            | {header: _figure(getattr(score, name)) for header, name in columns.items()}
            for score in self
        ]
        if self._classes.positive is not None:
            notes.append(f"Positive class: {self._classes.pos_label}.")
        return [Table.from_dicts(rows, self._title, [*notes, *self.warnings])]


def _figure(value: float | None) -> Figure | None:
    return None if value is None else Figure(format_number(value, 4))


def _plot_splits(ax: "Axes | None", scores: Sequence[Score]) -> Axes:
    """Draw a line for each score. Scores of the same metric must be adjacent."""
    n_splits, is_mean = len(scores[0].scores), scores[0].summary == "mean"
    has_dots = is_mean and n_splits > 1  # the score of one left-out row says nothing
    metrics, models = short_names(s.metric for s in scores), short_names(s.model for s in scores)
    entries = []
    for metric, model, score in zip(metrics, models, scores, strict=True):
        text = format_number(score.value, 4)
        if has_dots and score.n_undefined:
            text += f" (on {plural(score.n_undefined, 'split')})"
        dots = score.scores[np.isfinite(score.scores) & has_dots]
        entries.append(Entry(metric, model, text, score.value, dots=dots, is_overall=True))
    caption = f"{n_splits:,} splits (dots) and their mean (diamond)"
    return draw_forest(ax, entries, caption if has_dots else "Value on all held-out rows")
