"""The result of `compare`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, Literal, cast

import numpy as np

from fasteval._api import across
from fasteval._api.band import Band, roc_band
from fasteval._api.class_table import class_columns, class_tables
from fasteval._api.curve import Curve
from fasteval._api.curve_estimate import (
    RISK_KINDS,
    CurveEstimate,
    CurveKind,
    Shown,
    curve_estimate,
    plot_risks,
    point_of,
)
from fasteval._api.gate import Gate, gate
from fasteval._api.leaderboard import Leaderboard, leaderboard
from fasteval._api.plots import plot_curves, plot_estimates, refuse_unless
from fasteval._api.recipes import checked_runs, mean_confusions, recipe_differences
from fasteval._api.result import Findings, flat_dict
from fasteval._api.stored import SORTED_ROWS
from fasteval._engine.evidence import Skill
from fasteval._engine.ranked import KeptRows, RankedRows
from fasteval._inputs.arrays import Array
from fasteval._inputs.documented import Column, with_shared_options
from fasteval._inputs.errors import InputError, NotInResult, suggestion
from fasteval._inputs.options import choice, flag
from fasteval._intervals import methods
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.pooled import Pooled
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.names import AREAS, MetricLike, find_metric
from fasteval._show.plots.canvas import Axes
from fasteval._show.result import Row
from fasteval._show.table import Table
from fasteval._stored.state import Field, dict_of, keyed_by


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Findings):
    """Each model's differences from the baseline, as `compare` returns them.

    `cmp["new", "roc_auc"]` is a `Difference`, and `cmp["new", "roc_auc", "North"]` one for a
    segment. `in` tests a key, and iterating gives every difference, the overall ones first.

    Attributes
    ----------
    baseline : object
        The model that the others are set against.
    warnings : tuple of str
        The warnings that the call issued.
    n_omitted : int
        The rows that were left out for a missing value.
    n_ignored : int
        The rows or cells that were left out for `ignore_index`.

    Examples
    --------
    >>> truth = [0, 1] * 200
    >>> models = {"old": [0, 1, 0, 0] * 100, "new": [0, 1] * 190 + [1, 0] * 10}
    >>> cmp = fe.compare(truth, y_pred=models, metrics="accuracy", rng=0)
    >>> cmp.baseline, round(cmp["new", "accuracy"].value, 2)
    ('old', 0.2)
    """

    baseline: Any
    _differences: Mapping[tuple[Any, str, Any], Difference]
    _outlines: Mapping[Any, Curve]  # enough of each model's ROC curve to draw it, if they have one
    _pair_tables: Mapping[str, Array] = field(default_factory=dict)
    _kept: Mapping[Any, KeptRows] = field(default_factory=dict)
    _confusions: Mapping[Any, Confusion] = field(default_factory=dict)
    _unscored: Mapping[Any, int] = field(default_factory=dict)  # rows that a model alone lacks
    _skills: Mapping[Any, Sequence[float]] = field(default_factory=dict)  # where there is no curve

    _STORED = (
        Field("_differences", "differences", keyed_by("model", "metric", "segment")),
        Field("_outlines", "curves"),
        Field("_kept", "sorted_rows", dict_of(SORTED_ROWS)),
    )
    _RETIRED = ("has_default_metrics",)

    @property
    def models(self) -> list[Any]:
        """The models other than the baseline."""
        overall = takewhile(lambda key: key[2] is None, self._differences)
        return list(dict.fromkeys(model for model, _, _ in overall))

    def __getitem__(self, key: Any) -> Difference:
        if not isinstance(key, tuple) or len(key) not in (2, 3):
            example = f"[{self.models[0]!r}, {self.metrics[0]!r}]"
            raise NotInResult(f"Look up a model and a metric, as in {example}, not {key!r}.")
        model, metric, *segment = key
        found = self._differences.get((model, self._metric(metric), self._segment(*segment)))
        if found is None and model == self.baseline:
            raise NotInResult(
                f"{model!r} is the baseline, so it has no difference. Its own value is the "
                ".baseline_estimate of any other model's difference."
            )
        if found is None:
            raise NotInResult(f"There is no model {model!r}. {suggestion(model, self.models)}")
        return found

    def __iter__(self) -> Iterator[Difference]:
        return iter(self._differences.values())

    def gate(
        self,
        margins: Mapping[MetricLike, float | str],
        *,
        segment_margins: Mapping[MetricLike, float | str] | None = None,
    ) -> Gate:
        """Whether each model is no worse than the baseline, in several metrics and segments.

        "fail": some loss, overall or in a segment, is shown to be beyond its margin, after
        Bonferroni's correction for all the checks. Otherwise "pass" if every overall loss is shown
        to be within its margin by a reliable interval, and else "inconclusive". A segment too small
        to tell blocks a pass only if its loss is overwhelming, or only the challenger is NaN. No
        model passes that lacks an output where the baseline has one.

        Parameters
        ----------
        margins : mapping
            The largest loss to accept in each metric: a number in its own units, or a share of
            the size of the baseline's value, such as "1%".
        segment_margins : mapping, optional
            The same within each segment; by default `margins`. An empty one checks no segment.

        Returns
        -------
        Gate

        Raises
        ------
        InputError
            If a metric has no better direction, a margin is negative or so large that no model
            could fail, a relative margin meets a baseline of 0, the baseline is clearly below
            chance, or the comparison has no intervals.

        Examples
        --------
        >>> import fasteval as fe
        >>> truth = [0, 1] * 200
        >>> models = {"old": [0, 1, 0, 0] * 100, "new": [0, 1] * 190 + [1, 0] * 10}
        >>> cmp = fe.compare(truth, y_pred=models, rng=0)
        >>> cmp.gate({"accuracy": 0.01, "sensitivity": "2%"}).verdict
        'pass'
        """
        skill, matrix = self._skill(self.baseline), self._confusions.get(self.baseline)
        return gate(
            self, self._differences, margins, segment_margins, self._unscored, skill, matrix
        )

    def _skill(self, model: Any) -> Skill | None:
        sizes = self._sizes[None]
        if model in self._outlines and (positive := sizes.classes.positive) is not None:
            sides = sizes.sides(sizes.rows, positive)
            return (
                Skill(float(self._outlines[model].metric("roc_auc")), *sides)
                if min(sides)
                else None
            )
        return Skill(*self._skills[model]) if model in self._skills else None

    def leaderboard(self, metric: MetricLike | None = None) -> Leaderboard:
        """All the models in order, with every pair's difference and the ranks each could have.

        A model's best rank is 1 plus the number of models shown to be better, allowing for all the
        pairs by the largest standardised replicate (Mogstad and others, 2023).

        Parameters
        ----------
        metric : str or Metric, optional
            The metric to rank by; by default the first.

        Returns
        -------
        Leaderboard

        Raises
        ------
        InputError
            If the metric has no better direction.

        Examples
        --------
        >>> import fasteval as fe
        >>> right = {"a": [1, 1, 1, 0] * 50, "b": [1, 1, 0, 1] * 50, "c": [1, 0, 0, 0] * 50}
        >>> board = fe.compare(y_score=right, metrics="mean", rng=0).leaderboard()
        >>> [(own.model, own.rank_low, own.rank_high) for own in board]
        [('a', 1, 2), ('b', 1, 2), ('c', 3, 3)]
        """
        spec = self._spec(metric)
        differences = [self._differences[model, spec.name, None] for model in self.models]
        return leaderboard(self, spec, differences, self._pair_tables.get(spec.name))

    def over_runs(self, runs: Mapping[Any, Sequence[Any]], *, paired: bool = False) -> "Comparison":
        """Compare training recipes, of which these models are the runs.

        A recipe's value is the mean over its runs. Intervals and tests allow for both other runs
        and other rows, and so do the gate and the leaderboard.

        Parameters
        ----------
        runs : mapping
            Each recipe's models. The first recipe is the baseline.
        paired : bool, default False
            Whether the runs in the same position belong together, as by a seed or a training set.

        Returns
        -------
        Comparison

        Raises
        ------
        InputError
            If a recipe has one run, a model is named twice, or there are no resamples.

        Examples
        --------
        >>> import fasteval as fe
        >>> counts = dict(a1=700, a2=740, a3=720, b1=760, b2=710, b3=750)
        >>> right = {name: [1] * n + [0] * (1000 - n) for name, n in counts.items()}
        >>> cmp = fe.compare(y_score=right, metrics="mean", rng=0)
        >>> gain = cmp.over_runs({"a": ["a1", "a2", "a3"], "b": ["b1", "b2", "b3"]})["b", "mean"]
        >>> f"{gain:.2f}"
        '0.02 (-0.04 to 0.08)'
        """
        if "runs" in self._options:
            raise InputError("These models are recipes already. Start from the runs' comparison.")
        if not self._settings.n_resamples:
            raise InputError(
                'Recipes need resamples. Compare with `n_resamples` above 0, and not "analytic".'
            )
        paired = flag(paired, "paired")
        runs = checked_runs(runs, [self.baseline, *self.models], paired)
        baseline = next(iter(runs))
        if self.n_omitted and self.baseline not in runs[baseline]:
            raise InputError(
                "Rows were left out, and a gate must know which recipe lacked them. Compare with "
                f"one of the runs of {baseline!r} as the `baseline`."
            )
        segments = [None, *self.segments]
        found, tables = recipe_differences(self._differences, self._specs, segments, runs, paired)
        skills = [skill for model in runs[baseline] if (skill := self._skill(model))]
        return replace(
            self,
            baseline=baseline,
            _options={**self._options, "baseline": baseline, "runs": runs, "paired_runs": paired},
            _differences=found,
            _pair_tables=tables,
            _outlines={},
            _kept={},
            _skills={baseline: tuple(np.mean(skills, axis=0).tolist())} if skills else {},
            _confusions=mean_confusions(self._confusions, runs),
            _unscored={r: max(self._unscored.get(m, 0) for m in own) for r, own in runs.items()},
        )

    def mean_of_segments(self, model: Any, metric: MetricLike | None = None) -> Difference:
        """The plain mean of a model's differences in the segments, as in `Evaluation`.

        Parameters
        ----------
        model : object
            Any model but the baseline.
        metric : str or Metric, optional
            By default the first.

        Returns
        -------
        Difference
            Its two estimates are the models' own means. Its p-value is not adjusted.
        """
        found = across.mean_of_segments(self, metric, lambda *key: self[model, *key])
        return cast(Difference, found)

    def pool(self, model: Any, metric: MetricLike | None = None) -> Pooled:
        """A model's differences in the segments as a sample, as in `Evaluation.pool`.

        Parameters
        ----------
        model : object
            Any model but the baseline.
        metric : str or Metric, optional
            By default the first.

        Returns
        -------
        Pooled
            On the metric's own scale.
        """
        return across.pool(self, metric, lambda *key: self[model, *key])

    def roc_band(
        self, model: Any, fpr: float | Column | None = None, *, simultaneous: bool = False
    ) -> Band:
        """One model's overall ROC curve with a confidence band, as `Evaluation.roc_band` gives.

        Parameters
        ----------
        model : object
            Any of the models, the baseline included.
        fpr : float or array_like, optional
            The false positive rates at which to read it; by default 0, 0.01, ..., 1.
        simultaneous : bool, default False
            Whether the band holds at all of them at once, not at each on its own.

        Returns
        -------
        Band
        """
        return roc_band(self._rows_of(model), self._settings, fpr, simultaneous)

    def curve(
        self,
        kind: CurveKind,
        model: Any,
        at: float | Column | None = None,
        *,
        simultaneous: bool = False,
    ) -> CurveEstimate:
        """One model's overall curve with a confidence band, as `Evaluation.curve` gives.

        Parameters
        ----------
        kind : {"precision_recall", "calibration", "decision"}
            Precision against recall, the smoothed share of positives against the predicted
            probability, or net benefit against the threshold.
        model : object
            Any of the models, the baseline included.
        at : float or array_like, optional
            The recalls, probabilities or thresholds at which to read it; by default about 100.
        simultaneous : bool, default False
            Whether the band holds at all of them at once, not at each on its own.

        Returns
        -------
        CurveEstimate

        Raises
        ------
        InputError
            If there are no scores, a class never occurs, or a calibration or decision curve is
            asked of scores that are not probabilities.

        Examples
        --------
        >>> import fasteval as fe
        >>> truth, risk = [0, 0, 1, 0, 1] * 50, [0.1, 0.2, 0.3, 0.6, 0.9] * 50
        >>> cmp = fe.compare(truth, y_score={"old": [p / 2 for p in risk], "new": risk})
        >>> cmp.curve("decision", "new", [0.2, 0.5]).value.round(2)
        array([0.3, 0. ])
        """
        ranked = self._rows_of(model)
        return curve_estimate(ranked, self._settings, kind, at, simultaneous, model=model)

    @with_shared_options
    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: Literal[
            "differences",
            "estimates",
            "roc",
            "precision_recall",
            "calibration",
            "decision",
            "distribution",
        ] = "differences",
        metrics: MetricLike | Sequence[MetricLike] | None = None,
        point: float | Mapping[Any, float] | None = None,
    ) -> Axes:
        """Draw the differences, the estimates, or every model's curve.

        Parameters
        ----------
        kind : str, default "differences"
            A forest plot of the "differences" or of the models' own "estimates", or all the
            models' overall curves: "roc", "precision_recall", "calibration" or "decision", or the
            "distribution" of their scores in each class.
        metrics : str, Metric or sequence of them, optional
            Which to draw in a forest plot; by default all.
        point : float or mapping, optional
            A threshold to mark on the curves, or one by model.

        Returns
        -------
        matplotlib.axes.Axes
        """
        forests = ("differences", "estimates")
        picture = choice(kind, "kind", (*forests, *AREAS, *RISK_KINDS))
        refuse_unless(picture, forests, metrics=metrics)
        refuse_unless(picture, (*AREAS, *RISK_KINDS), point=point)
        if picture == "differences":
            return plot_estimates(ax, self, [(d.model, d) for d in self], metrics)
        if picture == "estimates":
            return plot_estimates(ax, self, self._own_estimates(), metrics, list(self))
        self._require_curves()
        given = point if isinstance(point, Mapping) else dict.fromkeys(self._outlines, point)
        points = {
            model: point_of(own, self._rows_of(model))
            for model, own in given.items()
            if own is not None
        }
        if picture in RISK_KINDS:
            shown = [
                Shown(model, self._rows_of(model), points.get(model)) for model in self._outlines
            ]
            return plot_risks(ax, picture, shown, self._settings, None)
        area = find_metric(AREAS[picture], self._specs)
        own = self._own_estimates()
        areas = {model: e for model, e in own if e.metric == area and e.segment is None}
        named = [(model, curve, areas.get(model)) for model, curve in self._outlines.items()]
        return plot_curves(ax, picture, named, point=list(map(points.get, self._outlines)))

    def to_dicts(self) -> list[Row]:
        """A row for each model other than the baseline, metric and segment.

        Returns
        -------
        list of dict
        """
        return self._rows(list(self))

    def to_flat_dict(self) -> dict[str, float]:
        """Each model's values, and its differences from the baseline, under text keys.

        Returns
        -------
        dict
            As `Evaluation.to_flat_dict` gives, under each model: "new/roc_auc", and
            "new/roc_auc_difference" with its "_low", "_high" and "_pvalue".
        """
        return flat_dict([*self._own_estimates(), *((d.model, d) for d in self)])

    def _require_curves(self) -> None:
        if "runs" in self._options:
            raise InputError("A recipe has no one curve. Draw those of its runs' comparison.")
        if not self._outlines:
            raise InputError(
                "This comparison holds no curves. They need `y_score`, and one class to "
                "set against the rest. Or draw each model with fasteval.roc_curve(...).plot(ax)."
            )

    def _rows_of(self, model: Any) -> RankedRows:
        self._require_curves()
        if model not in (models := list(self._outlines)):
            raise NotInResult(f"There is no model {model!r}. {suggestion(model, models)}")
        if not self._kept:
            raise InputError(
                "This comparison was stored by an earlier release, without the scores that such a "
                "curve needs. Compare the models again."
            )
        return self._in_order(self._kept[model], model)

    def _own_estimates(self, of: Sequence[Difference] = ()) -> list[tuple[Any, Estimate]]:
        """Each model with its own Estimate, the baseline first within a metric and segment."""
        own = {}
        for d in of or self:
            own[d.baseline, d.metric, d.segment] = d.baseline_estimate
            own[d.model, d.metric, d.segment] = d.model_estimate
        return [(model, estimate) for (model, _, _), estimate in own.items()]

    def _tables(self) -> Sequence[Table]:
        return self._tables_of(list(self), [])

    def _preview(self) -> Sequence[Table]:
        return self._tables_of(*self._worst(list(self)))

    def _tables_of(self, differences: list[Difference], notes: list[str]) -> Sequence[Table]:
        own = self._own_estimates(differences)
        own_rows = [
            {"segment": None, "metric": None, "model": str(model)} | estimate._shown()
            for model, estimate in own
        ]
        unadjusted = {"Holm p": None} if len(self.models) == 1 else {}
        rows = [difference._shown() | unadjusted for difference in differences]
        title = f"Differences from {self.baseline}"
        below = notes + self._notes(list(self)) + methods.wide_notes(differences)
        tested = self._table(differences, rows, title, below)
        if class_columns(self):
            return [*class_tables(self, self._own_estimates(), [], is_short=bool(notes)), tested]
        estimates = [estimate for _, estimate in own]
        above = notes + methods.wide_notes(estimates)
        return [self._table(estimates, own_rows, self._about_the_data(), above), tested]

    def _methods(self) -> list[str]:
        differences, n_models = list(self), len(self.models)
        family = f"the {n_models} models within each metric and segment" * (n_models > 1)
        return [
            *self._design(differences),
            f"Each model was compared with the baseline, {self.baseline}, on the same rows.",
            *methods.of_intervals([own for _, own in self._own_estimates(differences)]),
            *methods.of_intervals(differences, "differences in "),
            *methods.of_tests(differences, family, methods.HOLM),
        ]
