"""The result of `find_slices`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

from fasteval._api.result import Findings
from fasteval._inputs.containers import is_number
from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import NotInResult, plural, require
from fasteval._intervals import methods
from fasteval._intervals.estimate import Difference, Estimate, entry_of
from fasteval._show.plots.canvas import Axes, Entry, draw_forest, short_name, short_names
from fasteval._show.result import Row
from fasteval._show.table import Figure, Table, format_pvalue, strict_json

if TYPE_CHECKING:
    import polars

_MOST_DRAWN, _LONGEST_DRAWN = 60, 60


@dataclass(frozen=True, repr=False, eq=False)
class Slice(Difference):
    """A `Difference` between a slice and the other rows, or between two models within a slice.

    Attributes
    ----------
    where : dict
        By column, the slice's value, or `(low, high)` for the numbers from `low` to below `high`.
    segment : str
        The same in words.
    low, high : float
        The bounds hold for all the slices tried at once, so they allow for this one being chosen.
    pvalue_adjusted : float
        It allows for every slice tried, by Bonferroni's method.
    model, baseline : object
        The two models' names, or None for one model.
    model_estimate, baseline_estimate : Estimate
        The values in the slice and in the other rows, or those of the two models in the slice.
        Their own intervals do not allow for the search.
    n, n_positive : int
        Those of the slice.

    Examples
    --------
    >>> right, site = [1, 0] * 50 + [1] * 190 + [0] * 10, ["a"] * 100 + ["b", "c"] * 100
    >>> (worst,) = fe.find_slices(y_score=right, metric="mean", features={"site": site}, rng=0)
    >>> worst.where, round(worst.value, 2), worst.high < 0
    ({'site': 'a'}, -0.45, True)
    """

    where: Any = None

    @classmethod
    def _of(cls, found: Difference, where: dict[Any, Any], is_paired: bool) -> "Slice":
        text = where_text(where)
        own = replace(found.model_estimate, segment=text)
        other = replace(found.baseline_estimate, segment=text if is_paired else "(other rows)")
        given = {field.name: getattr(found, field.name) for field in fields(Difference)}
        given |= {"segment": text, "n": own.n, "n_positive": own.n_positive, "where": where}
        given |= {"model_estimate": own, "baseline_estimate": other}
        if not is_paired:
            given.update(model=None, baseline=None)
        return cls(**given)

    def to_dicts(self) -> list[Row]:
        return [{"where": dict(self.where)} | super().to_dicts()[0]]

    def to_polars(self) -> "polars.DataFrame":
        return _in_polars(self.to_dicts())

    def _tables(self) -> Sequence[Table]:
        title = f"{self.metric}: {_subject(self.model, self.baseline)}"
        return [Table.from_dicts([self._shown()], title)]

    def _shown(self) -> Row:
        names = ("value", "other rows") if self.model is None else ("challenger", "baseline")
        own, other = (self._figure(e.value) for e in (self.model_estimate, self.baseline_estimate))
        return {
            "slice": self.segment,
            "n": self.n,
            names[0]: own,
            names[1]: other,
            "difference": self._figure(self.value),
            **self._shown_interval(),
            "adjusted p": self._pvalue_figure(self.pvalue_adjusted),
        }

    def _pvalue_figure(self, pvalue: float) -> Figure:
        return Figure("<1e-99" if pvalue < 1e-99 else format_pvalue(pvalue))


@dataclass(frozen=True, repr=False, eq=False)
class Slices(Findings):
    """The slices that are shown to be worse, as `find_slices` returns them.

    Iterating gives each `Slice`, the strongest evidence first, and `slices[0]` is the first. There
    may be none.

    Attributes
    ----------
    n_tried : int
        The slices that were large enough to be tried.
    overall : Estimate or Difference
        The metric, or the two models' difference, in all the rows.
    warnings : tuple of str
        Reasons to distrust the result.
    n_omitted : int
        The rows that were left out for a missing value.
    n_ignored : int
        The rows or cells that were left out for `ignore_index`.

    Examples
    --------
    >>> right, site = [1, 1, 1, 0, 1] * 60, ["a", "b", "c"] * 100
    >>> slices = fe.find_slices(y_score=right, metric="mean", features={"site": site}, rng=0)
    >>> list(slices), slices.n_tried
    ([], 3)
    """

    n_tried: int
    overall: Estimate
    _found: tuple[Slice, ...]

    @property
    def segments(self) -> list[Any]:
        """Each slice in words."""
        return [own.segment for own in self]

    def __getitem__(self, place: Any) -> Any:
        if not isinstance(place, slice) and place not in range(-len(self), len(self)):
            raise NotInResult(
                f"There is no slice {place!r}. They count from 0, and {len(self):,} were found."
            )
        return self._found[place]

    def __iter__(self) -> Iterator[Slice]:
        return iter(self._found)

    def __contains__(self, key: Any) -> bool:
        return any(key is own or key in (own.where, own.segment) for own in self)

    def __len__(self) -> int:
        return len(self._found)

    def to_dicts(self) -> list[Row]:
        """A row for each slice, with its `where`. In Polars, that is text in JSON.

        Returns
        -------
        list of dict
        """
        return self._rows(self._found)

    def to_polars(self) -> "polars.DataFrame":
        return _in_polars(self.to_dicts())

    @with_shared_options
    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw a forest plot of the slices' differences.

        Returns
        -------
        matplotlib.axes.Axes
        """
        shown = self._found[:_MOST_DRAWN]
        names = short_names((own.segment for own in shown), _LONGEST_DRAWN)
        entries = [entry_of("", name, own) for name, own in zip(names, shown, strict=True)]
        subject = _subject(*(own and short_name(own) for own in self._models))
        caption = f"{short_name(self.metrics[0])}: {subject}\n{self._about_the_search()}"
        if len(shown) < len(self):
            caption += f"\nThe first {len(shown)} of {len(self):,} are shown."
        return draw_forest(ax, entries or [Entry("", "(none)", "", math.nan)], caption, 0.0)

    @property
    def _models(self) -> tuple[Any, Any]:
        return getattr(self.overall, "model", None), getattr(self.overall, "baseline", None)

    def _methods(self) -> list[str]:
        model, baseline = self._models
        against = (
            "was set against the other rows" if model is None else f"set {model} against {baseline}"
        )
        return [
            *self._design([self.overall, *self]),
            f"Slices fixed the values of up to {self._options['max_columns']:,} of the columns "
            f"{methods.in_words(map(str, self._options['features']))}, and each of the "
            f"{self.n_tried:,} that were large enough {against}.",
            "They were screened on 63 resamples, and the strongest were resampled in full.",
            *methods.of_intervals(self._found, "differences in "),
            "P-values and intervals were adjusted for all those slices, by Bonferroni's method.",
            "A slice was reported only if it was also worse without the rows of stronger ones.",
        ]

    def _about_the_search(self) -> str:
        tried = f"{plural(self.n_tried, 'slice')} tried"
        if not self._found:
            return f"None of the {tried} is shown to be worse."
        return f"Intervals and p-values allow for the {tried}."

    def _tables(self) -> Sequence[Table]:
        overall, title = self.overall, f"{self.metrics[0]}: {_subject(*self._models)}"
        what = "difference" if isinstance(overall, Difference) else "value"
        notes = [self._about_the_search()]
        if len(self) == self._options["n_slices"]:
            notes.append(
                f"The search stopped at {plural(len(self), 'slice')}, so there may be more."
            )
        notes.append(
            f"In all {self._about_the_data()}, the {what} is {entry_of('', '', overall).text}."
        )
        rows = [own._shown() for own in self] or [{"slice": "(none)"}]
        return [Table.from_dicts(rows, title, notes + self._notes([overall, *self]))]


def _subject(model: Any, baseline: Any) -> str:
    return "each slice less the other rows" if model is None else f"{model} less {baseline}"


def where_text(where: dict[Any, Any]) -> str:
    return ", ".join(_condition(*pair) for pair in where.items())


def _condition(column: Any, value: Any) -> str:
    if not (isinstance(value, tuple) and len(value) == 2 and all(map(is_number, value))):
        return f"{column} = {value}"
    digits = next((n for n in range(4, 17) if len({f"{own:.{n - 1}g}" for own in value}) > 1), 17)
    low, high = (
        f"{own:.0f}" if own % 1 == 0 or abs(own) >= 1e4 else f"{own:.{digits}g}" for own in value
    )
    if value[0] == -math.inf:
        return f"{column} < {high}"
    return f"{column} >= {low}" if value[1] == math.inf else f"{low} <= {column} < {high}"


def _in_polars(rows: Sequence[Row]) -> "polars.DataFrame":
    """A struct cannot hold a range in one row and a missing value's name in the next."""
    rows = [row | {"where": strict_json(row["where"])} for row in rows]
    return require("polars").DataFrame(rows, infer_schema_length=None, strict=False)
