"""The result of validating estimators."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fasteval._api.plots import refuse_unless
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import InputError, NotInResult, listing, plural, suggestion
from fasteval._inputs.options import choice
from fasteval._metrics.confusion import MOST_CLASSES_PRINTED, Confusion, trusted
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import OF_LABELS, MetricLike, find_metric
from fasteval._metrics.scales import Reference, reference_of, scale_of
from fasteval._metrics.stored import CLASSES, METRICS
from fasteval._show.described import Described
from fasteval._show.plots.canvas import Axes
from fasteval._show.result import Result, Row
from fasteval._show.table import Table
from fasteval._significance.hodges_lehmann import Alternative
from fasteval._significance.t_test import TTestResult
from fasteval._significance.wilcoxon import WilcoxonResult
from fasteval._stored.state import Field, keyed_by
from fasteval._validation.outputs import Outputs
from fasteval._validation.score import (
    Score,
    SplitTest,
    compare_scores,
    doubts,
    figure,
    interval_cell,
)
from fasteval._validation.scoring import HeldOut
from fasteval._validation.shown import (
    difference_table,
    matrix_table,
    methods_in_words,
    plot_matrices,
    plot_roc,
    plot_scores,
    protocol_in_words,
    what_to_report,
)
from fasteval._validation.splits import Splits


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Described):
    """Models' scores on shared splits, as `validate` returns them.

    `v[model, metric]` is a `Score`, and iterating gives them all. It prints the scores with their
    intervals, each model's test against the first, and the confusion matrices.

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
    _differences: tuple[Row, ...] = ()  # each model's tests against the first
    _n_groups: int | None = None
    _preparation: str = ""  # what the command line did with the features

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

    def confusion(self, model: Any) -> Confusion:
        """One model's confusion matrix on the held-out rows, as the mean over any repeats.

        Parameters
        ----------
        model : object
            Its name.

        Returns
        -------
        Confusion
        """
        k, predicted = len(self._classes), self._outputs[self._model(model)]["labels"]
        cells = self._truth.take(self.splits.held_out) * np.int64(k) + predicted
        counts, repeats = np.bincount(cells, minlength=k * k).reshape(k, k), self._n_repeats
        return trusted(counts / repeats if repeats > 1 else counts, self._classes)

    @cached_property
    def _n_repeats(self) -> int:
        """Folds hold each row out equally often. Under other protocols each split is a repeat."""
        times = np.bincount(self.splits.held_out)
        is_drawn = self._options["cv"] in ("holdout", "bootstrap")
        is_even = not is_drawn and times[times > 0].min() == times.max()
        return int(times.max()) if is_even else len(self.splits)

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
        self,
        ax: "Axes | None" = None,
        *,
        kind: Literal["scores", "roc", "confusion"] = "scores",
        metrics: MetricLike | Sequence[MetricLike] | None = None,
        model: Any = None,
    ) -> Axes:
        """Draw the models' scores, ROC curves or confusion matrices.

        Parameters
        ----------
        kind : {"scores", "roc", "confusion"}, default "scores"
            "scores" has each split's score, and their mean with its interval. "roc" has the mean
            of the splits' curves, and of the classes' if there are more than two. It needs a
            metric of scores among the `metrics` of the run. "confusion" has a panel for each model.
        metrics : str, Metric or a sequence of them, optional
            For "scores": which to draw; by default all.
        model : object, optional
            The one model to draw; by default all.

        Returns
        -------
        matplotlib.axes.Axes
            Of several panels, the first.
        """
        kind = choice(kind, "kind", ("scores", "roc", "confusion"))
        refuse_unless(kind, ["scores"], metrics=metrics)
        models = self.models if model is None else (self._model(model),)
        if kind == "confusion":
            return plot_matrices(ax, {own: self.confusion(own) for own in models}, self._n_repeats)
        if kind == "roc":
            outputs = {own: self._outputs[own] for own in models}
            return plot_roc(ax, outputs, self._truth, self._classes, self.splits)
        wanted = self.metrics if metrics is None else metrics
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        chosen: Any = wanted if several else [wanted]
        scores = [self[own, metric] for metric in chosen for own in models]
        if not scores:
            raise InputError("`metrics` is empty. Name at least one, or leave it out for all.")
        return plot_scores(ax, scores, self._axis_of)

    def _axis_of(self, metric: str) -> tuple[Hashable, Reference]:
        """The metric's scale, and the value that it is read against."""
        spec, positive = self._specs[self.metrics.index(metric)], self._classes.positive
        shares = np.bincount(self._truth, minlength=len(self._classes)) / len(self._truth)
        is_known = positive is not None and spec.label is None
        prevalence = float(shares[positive]) if is_known else np.nan
        return scale_of(spec), reference_of(spec, prevalence, shares.tolist())

    def to_dicts(self) -> list[Row]:
        return [row for score in self for row in score.to_dicts()]

    def _model(self, name: Any) -> Any:
        if name not in self.models:
            raise NotInResult(f"There is no model {name!r}. {suggestion(name, self.models)}")
        return name

    def _tables(self) -> Sequence[Table]:
        tables = [Table.from_dicts([score._shown() for score in self], self._title, self._notes())]
        if len(self.models) > 1 and self._differences:
            tables.append(difference_table(self._differences, list(self)))
        if len(self._classes) <= MOST_CLASSES_PRINTED:
            matrices = {model: self.confusion(model) for model in self.models}
            tables.append(matrix_table(matrices, self._n_repeats))
        return tables

    def _notes(self) -> list[str]:
        notes = [what_to_report(list(self), self.splits), *doubts(self)]
        if next(iter(self)).summary == "mean" and len(self.splits) > 1:
            notes.append("Out-of-fold is the value on all held-out rows together.")
        if any(score.optimism_corrected is not None for score in self):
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
        if self._classes.positive is not None:
            notes.append(f"Positive class: {self._classes.pos_label}.")
        return [*notes, *filter(None, [self._preparation]), *self.warnings]

    def _methods(self) -> list[str]:
        groups = "" if self._n_groups is None else f" in {plural(self._n_groups, 'group')}"
        protocol = protocol_in_words(self._options, len(self.splits), bool(groups))
        return [
            f"We validated {', '.join(map(str, self.models))} "
            f"on {plural(len(self._truth), 'row')}{groups} of {len(self._classes):,} classes by "
            f"{protocol}, with seed {self.seed}.",
            *["No split divided a group."] * bool(groups),
            f"The metrics were {', '.join(self.metrics)}.",
            *methods_in_words(list(self), self._differences),
        ]


@dataclass(frozen=True, repr=False, eq=False)
class ByDataset(Result):
    """The command line's runs on several data sets, as one table."""

    runs: dict[str, Validation]
    ranked_by: str = ""

    def to_dicts(self) -> list[Row]:
        return [
            {"dataset": name} | row for name, run in self.runs.items() for row in run.to_dicts()
        ]

    def _tables(self) -> Sequence[Table]:
        rows = [
            {"Data set": name, "Model": str(score.model), "Metric": score.metric}
            | {"Value": figure(score.value)}
            | interval_cell(score.low, score.high, score.confidence_level)
            for name, run in self.runs.items()
            for score in run
        ]
        notes = [
            f"{name}: {note}"
            for name, run in self.runs.items()
            for note in (f"{run._title}.", *doubts(run))
        ]
        notes.append("Report each value with its interval.")
        notes += [f"The scoreboard is of {self.ranked_by}."] * bool(self.ranked_by)
        return [Table.from_dicts(rows, f"Validation on {len(self.runs):,} data sets", notes)]


ByDataset.__module__ = __name__  # No user is handed one, so it has no public name.
