"""The models in order, with the ranks that each could truly have."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from fasteval._api.plots import reference_for
from fasteval._api.result import Findings
from fasteval._inputs.arrays import Array
from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import InputError, NotInResult, suggestion
from fasteval._intervals import methods
from fasteval._intervals.estimate import Difference, Estimate, entry_of
from fasteval._intervals.finish import limits_of_a_difference
from fasteval._intervals.pairs import AllPairs
from fasteval._intervals.runs import RecipePairs
from fasteval._metrics.definition import MetricSpec
from fasteval._show.plots.canvas import Axes, draw_forest, short_name, short_names
from fasteval._show.result import Row
from fasteval._show.table import Figure, Table

_MOST_DRAWN = 60


@dataclass(frozen=True, repr=False, eq=False)
class Standing(Estimate):
    """A model's `Estimate`, with its place on a `Leaderboard`.

    Attributes
    ----------
    model : object
        Its name.
    rank : int
        1 is the best. Models with equal values share the better rank.
    rank_low, rank_high : int
        The best and the worst rank that it could truly have. They hold for all models at once.

    Examples
    --------
    >>> right = {name: [1] * n + [0] * (200 - n) for name, n in dict(a=150, b=180, c=181).items()}
    >>> b = fe.compare(y_score=right, metrics="mean", rng=0).leaderboard()["b"]
    >>> b.value, b.rank, b.rank_low, b.rank_high
    (0.9, 2, 1, 2)
    """

    model: Any
    rank: int
    rank_low: int
    rank_high: int

    def to_dicts(self) -> list[Row]:
        (row,) = super().to_dicts()
        return [{n: getattr(self, n) for n in ("model", "rank", "rank_low", "rank_high")} | row]

    def _shown(self) -> Row:
        ranks = Figure(self._ranks) if self.method != "none" else None
        own = {"rank": self.rank, "could be": ranks, "model": str(self.model)}
        return own | super()._shown()

    @property
    def _ranks(self) -> str:
        low, high = self.rank_low, self.rank_high
        return str(low) if low == high else f"{low} to {high}"


@dataclass(frozen=True, repr=False, eq=False)
class Leaderboard(Findings):
    """The models in order, as `Comparison.leaderboard` returns them.

    `board["new"]` is a `Standing`, and `board["new", "old"]` a `Difference`. Iterating gives every
    standing, the best first.

    Attributes
    ----------
    warnings : tuple of str
        Those of the comparison.
    n_omitted : int
        The rows that were left out for a missing value.
    n_ignored : int
        The rows or cells that were left out for `ignore_index`.

    Examples
    --------
    >>> right = {name: [1] * n + [0] * (200 - n) for name, n in dict(a=150, b=180, c=181).items()}
    >>> board = fe.compare(y_score=right, metrics="mean", rng=0).leaderboard()
    >>> board.models, round(board["b", "a"].value, 2)
    (['c', 'b', 'a'], 0.15)
    """

    _standings: Sequence[Standing]
    _differences: Sequence[Difference]
    _pair_table: Array | None

    @property
    def metric(self) -> str:
        """The metric that the models are ranked by."""
        return self._specs[0].name

    @property
    def models(self) -> list[Any]:
        """All the models, the best first."""
        return [standing.model for standing in self]

    def __getitem__(self, key: Any) -> Any:
        models = self._pairs.models
        if key in models:
            return self._standings[self.models.index(key)]
        for model in key if isinstance(key, tuple) and len(key) == 2 else [key]:
            if model not in models:
                raise NotInResult(f"There is no model {model!r}. {suggestion(model, models)}")
        if key[0] == key[1]:
            raise NotInResult(f"A difference needs two models, not {key[0]!r} twice.")
        return self._pairs.between(*(np.array([models.index(own)]) for own in key))[0]

    def __iter__(self) -> Iterator[Standing]:
        return iter(self._standings)

    def __len__(self) -> int:
        return len(self._standings)

    def pairs(self) -> list[Difference]:
        """Every model's difference from each that stands below it.

        Returns
        -------
        list of Difference
        """
        places = map(self._pairs.models.index, self.models)
        return self._pairs.between(*np.transpose(list(combinations(places, 2))))

    def to_dicts(self) -> list[Row]:
        """A row for each model, the best first.

        Returns
        -------
        list of dict
        """
        return self._rows(self._standings)

    @with_shared_options
    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw each model's interval, with the ranks that it could have.

        Returns
        -------
        matplotlib.axes.Axes
        """
        shown, entries = self._standings[:_MOST_DRAWN], []
        for name, own in zip(short_names(own.model for own in shown), shown, strict=True):
            entry = entry_of("", name, own)
            rank = own.rank if own.method == "none" else own._ranks
            entries.append(entry._replace(text=f"{entry.text}, rank {rank}"))
        caption = short_name(self.metric)
        if any(entry.low <= entry.high for entry in entries):
            caption += f", with {100 * self._settings.confidence_level:.10g}% interval"
        if len(shown) < len(self):
            caption += f"\nThe best {len(shown)} of {len(self):,} models are shown."
        return draw_forest(
            ax, entries, caption, reference_for(self, self._specs[0], shown[0]).value
        )

    @cached_property
    def _pairs(self) -> AllPairs | RecipePairs:
        return _all_pairs(self, self._specs[0], self._differences, self._pair_table)

    def _tables(self) -> Sequence[Table]:
        rows = [standing._shown() | {"metric": None, "method": None} for standing in self]
        lower = " (lower is better)" * (not self._specs[0].higher_is_better)
        title = f"Leaderboard by {self.metric}{lower}, on {self._about_the_data()}"
        notes = self._notes(self._standings) + methods.wide_notes(self._standings)
        if self._standings[0].method != "none":
            level = f"{100 * self._settings.confidence_level:.10g}%"
            notes.insert(0, f"The ranges of ranks all hold at once, with {level} confidence.")
        return [Table.from_dicts(rows, title, notes)]

    def _methods(self) -> list[str]:
        is_max_t = self._settings.n_resamples and not self._options.get("runs")
        adjustment = methods.MAX_T if is_max_t else methods.HOLM
        tests = methods.of_tests(self._differences, "all pairs" * (len(self) > 2), adjustment)
        ranges = "A model's range of ranks leaves out only those that these tests rule out."
        return [
            *self._design(self._standings),
            f"{len(self)} models were ranked by {self.metric} on the same rows.",
            *methods.of_intervals(self._standings),
            *methods.of_intervals(self._differences, "differences in "),
            *tests,
            *[ranges] * bool(tests),
        ]


def leaderboard(
    findings: Findings, spec: MetricSpec, differences: Sequence[Difference], table: Array | None
) -> Leaderboard:
    """A model's rank is limited by the models that are shown to be better, and to be worse."""
    if spec.higher_is_better is None:
        raise InputError(f"{spec.name!r} is neither better high nor low. Rank by another `metric`.")
    pairs = _all_pairs(findings, spec, differences, table)
    leads = pairs.values if spec.higher_is_better else -pairs.values
    beats = (leads > 0) & (pairs.adjusted <= 1 - findings._settings.confidence_level)
    n_models, standings = len(leads), []
    for index, (model, own) in enumerate(zip(pairs.models, pairs.own, strict=True)):
        standings.append(
            Standing(
                **{field.name: getattr(own, field.name) for field in fields(own)},
                model=model,
                rank=n_models if math.isnan(own.value) else 1 + int((leads[:, index] > 0).sum()),
                rank_low=1 + int(beats[:, index].sum()),
                rank_high=n_models - int(beats[index].sum()),
            )
        )
    board = Leaderboard(
        findings.warnings,
        findings.n_omitted,
        findings._options,
        findings._settings,
        (spec,),
        {None: findings._sizes[None]},
        sorted(standings, key=lambda standing: standing.rank),
        differences,
        table,
        n_ignored=findings.n_ignored,
        _columns=findings._columns,
    )
    board._set(_pairs=pairs)
    return board


def _all_pairs(
    findings: Findings, spec: MetricSpec, differences: Sequence[Difference], table: Array | None
) -> AllPairs | RecipePairs:
    if "runs" in findings._options and table is not None:
        return RecipePairs(differences, table, limits_of_a_difference(spec))
    sizes = findings._sizes[None]
    rows = sizes.effective_rows()
    span = spec.definition.span(len(sizes.classes))
    n_rows = max(sizes.behind(spec, np.append(rows, rows.sum())), 1)
    is_bounded = math.isfinite(span) and (spec.needs != "results" or spec.proportion)
    unseen = min(span, 1) / n_rows if is_bounded else 0.0
    return AllPairs(differences, table, unseen, limits_of_a_difference(spec), findings._settings)
