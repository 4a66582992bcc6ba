"""The base of the results of a test set: look-ups, and notes on how they were made."""

import hashlib
import itertools
import math
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from operator import getitem
from typing import Any, ClassVar, TypeVar

import numpy as np

from fasteval._api.stored import OPTIONS, RESAMPLING, SAMPLE_SIZES
from fasteval._engine.ranked import KeptRows, RankedRows
from fasteval._engine.sizes import SampleSizes
from fasteval._engine.task import Settings
from fasteval._inputs.coded import segment_names, segment_text
from fasteval._inputs.columns import LeftOut
from fasteval._inputs.errors import NotInResult, plural, suggestion
from fasteval._inputs.periods import as_time, start_of
from fasteval._intervals import methods
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._metrics.definition import EVERY_CLASS, MetricSpec
from fasteval._metrics.names import find_metric
from fasteval._metrics.stored import METRICS
from fasteval._show.described import Described
from fasteval._show.result import Row
from fasteval._show.table import Table
from fasteval._stored.state import Field

E = TypeVar("E", bound=Estimate)

_LONGEST_PART = 60  # Three such parts and a suffix fit MLflow's 250 characters.
_SUFFIXES = ("_low", "_high", "_difference", "_pvalue")

MOST_ROWS_SHOWN = 120

Value = TypeVar("Value")


def worst_first(specs: Iterable[MetricSpec], estimates: Iterable[E]) -> list[E]:
    """The estimates in turns: the worst of each model and metric, then the next worst, and so on.

    The classes of a metric share its turn, and their overall values have a turn of their own. Each
    turn takes the worst by interval and the worst by value. The first alone would miss a small
    segment that is ruined, and the second would lose a clear loss among the noise of small ones.
    """
    by_name, listed = {spec.name: spec for spec in specs}, list(estimates)
    kinds = {
        name: spec if spec.label is None else replace(spec, label=EVERY_CLASS)
        for name, spec in by_name.items()
    }
    overall = {own.metric: own.value for own in listed if own.segment is None}
    losses = [_losses(own, by_name[own.metric], overall[own.metric]) for own in listed]
    peers: dict[Any, list[int]] = {}
    for i, own in enumerate(listed):
        key = getattr(own, "model", None), kinds[own.metric], own.segment is None
        peers.setdefault(key, []).append(i)
    turns = [(math.inf, False, 0)] * len(listed)
    for members in peers.values():
        for way in range(2):
            known = sorted((-losses[i][way], i) for i in members if not math.isnan(losses[i][way]))
            for turn, (_, i) in enumerate(known):
                turns[i] = min(turns[i], (turn, listed[i].segment is not None, way))
        if len(members) == 1 and listed[members[0]].segment is None:
            turns[members[0]] = (0, False, 0)  # even if it is NaN
    return [listed[i] for i in sorted(range(len(listed)), key=turns.__getitem__)]


def worst_segments(specs: Iterable[MetricSpec], estimates: Iterable[Estimate]) -> list[Any]:
    """The segments of these estimates, in the order of `worst_first`."""
    ranked = worst_first(specs, estimates)
    return list(dict.fromkeys(own.segment for own in ranked if own.segment is not None))


def _losses(own: Estimate, spec: MetricSpec, overall: float) -> tuple[float, float]:
    """The least loss that the interval allows, and the loss itself, up to a common constant."""
    if isinstance(own, Difference) and own._is_lost:
        return math.nan, math.inf
    if spec.higher_is_better is None:  # Then the furthest from the usual counts as the worst.
        usual = 0 if isinstance(own, Difference) else overall
        return max(own.low - usual, usual - own.high), abs(own.value - usual)
    return (-own.high, -own.value) if spec.higher_is_better else (own.low, own.value)


def flat_dict(owned: Iterable[tuple[Any, Estimate]]) -> dict[str, float]:
    """`owned` pairs each estimate with its model, which is None where there is only one."""
    owned = list(owned)
    models = _keys(model for model, _ in owned)
    segments = _keys(estimate.segment for _, estimate in owned)
    metrics = _keys((estimate.metric for _, estimate in owned), _SUFFIXES)
    flat = {}
    for model, estimate in owned:
        path = (models.get(model), segments.get(estimate.segment), metrics[estimate.metric])
        key = "/".join(filter(None, path)) + "_difference" * isinstance(estimate, Difference)
        flat[key] = estimate.value
        if estimate.method != "none":
            flat |= {f"{key}_low": float(estimate.low), f"{key}_high": float(estimate.high)}
        if isinstance(estimate, Difference) and estimate.test != "none":
            flat[f"{key}_pvalue"] = float(estimate.pvalue)
    return flat


def _keys(names: Iterable[Any], suffixes: tuple[str, ...] = ()) -> Mapping[Any, str]:
    """Each name's part of a key. One that is too long or ambiguous gets a digest as a suffix."""
    plain = {name: _spelled(name) for name in dict.fromkeys(names) if name is not None}
    counts = Counter(key.lower() for key in plain.values())  # Some trackers' files ignore case.
    keys = {}
    for name, key in plain.items():
        is_clear = counts[key.lower()] == 1 and not key.lower().endswith(suffixes)
        if not (is_clear and 0 < len(key) <= _LONGEST_PART):
            digest = hashlib.blake2b(ascii(name).encode(), digest_size=6).hexdigest()
            key = f"{key[:_LONGEST_PART]}-{digest}"
        keys[name] = key
    return keys


def _spelled(name: Any) -> str:
    text = "_".join(map(str, name)) if isinstance(name, tuple) else str(name)
    # A part of a path that starts with a dot could be read as a parent folder.
    return re.sub(r"[^\w.\- ]+", "_", text).lstrip(". ").rstrip(" _")


class LazyMapping(Mapping[Any, Value]):
    """Values under each combination of some names, which are made when they are looked at.

    `make` takes the names' positions. Iteration runs through the last list of names slowest.
    """

    def __init__(self, names: Sequence[Sequence[Any]], make: Callable[..., Value]) -> None:
        self._names, self._make, self._made = names, make, dict[Any, Value]()

    @cached_property
    def _places(self) -> list[dict[Any, int]]:
        return [dict(zip(own, count())) for own in self._names]

    def __getitem__(self, key: Any) -> Value:
        if key not in self._made:
            parts = key if len(self._names) > 1 else (key,)
            self._made[key] = self._make(*map(getitem, self._places, parts))
        return self._made[key]

    def __iter__(self) -> Iterator[Any]:
        if len(self._names) == 1:
            return iter(self._names[0])
        return (key[::-1] for key in itertools.product(*self._names[::-1]))

    def __len__(self) -> int:
        return math.prod(map(len, self._names))


@dataclass(frozen=True, repr=False, eq=False)
class Findings(Described):
    """`_sizes` are by segment, with None for the overall result."""

    warnings: tuple[str, ...]
    n_omitted: int
    _options: Mapping[str, Any]
    _settings: Settings
    _specs: tuple[MetricSpec, ...]
    _sizes: Mapping[Any, SampleSizes]
    n_ignored: int = field(default=0, kw_only=True)
    _columns: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    _STORED: ClassVar[tuple[Field, ...]] = (
        Field("_options", "options", OPTIONS),
        Field("_settings", "resampling", RESAMPLING),
        Field("_specs", "metrics", METRICS),
        Field("_sizes", "sample_sizes", SAMPLE_SIZES),
    )

    @property
    def seed(self) -> int:
        """Pass it as `rng` to repeat the result."""
        return self._settings.seed

    @property
    def options(self) -> dict[str, Any]:
        """The options in effect. One that takes a column says whether it was given."""
        return deepcopy(dict(self._options)) | self._settings.as_options()

    @property
    def columns(self) -> dict[str, Any]:
        """By argument, the names that its columns had in `data`, or as series or in a frame."""
        return deepcopy(dict(self._columns))

    @property
    def metrics(self) -> list[str]:
        """The metrics, spelled as they were asked for."""
        return [spec.name for spec in self._specs]

    @property
    def segments(self) -> list[Any]:
        """The values of `by`, sorted or in the order of its categories."""
        return [segment for segment in self._sizes if segment is not None]

    @abstractmethod
    def __getitem__(self, key: Any) -> Any: ...

    def __contains__(self, key: Any) -> bool:
        try:
            return self[key] is not None
        except NotInResult:
            return False

    def _in_order(self, kept: KeptRows, model: Any = None) -> RankedRows:
        """A model's rows by score, which know how to turn a threshold into the user's units."""
        falls = self._options.get("lower_is_positive", False)
        return replace(
            kept.sorted(), is_negated=bool(falls[model] if isinstance(falls, dict) else falls)
        )

    def _metric(self, wanted: Any) -> str:
        name = find_metric(wanted, self._specs)
        if name is None:
            raise NotInResult(f"This result has no {wanted!r}. {suggestion(wanted, self.metrics)}")
        return name

    def _spec(self, wanted: Any) -> MetricSpec:
        """The metric of that name, or the first for None."""
        return self._specs[0 if wanted is None else self.metrics.index(self._metric(wanted))]

    def _segment(self, wanted: Any = None) -> Any:
        if isinstance(wanted, list):  # JSON turns the tuple of a combined segment into a list.
            wanted = tuple(wanted)
        if isinstance(wanted, np.generic):
            (wanted,) = segment_names(np.array([wanted]))
        if not isinstance(wanted, Hashable) or wanted not in self._sizes:
            if period := self._options["period"]:  # Any time finds the period that holds it.
                parts = wanted if isinstance(wanted, tuple) else (wanted,)
                parts = tuple(start_of(t, period) if (t := as_time(p)) else p for p in parts)
                wanted = parts if isinstance(wanted, tuple) else parts[0]
            # A date is found by its text too, and the text that a file gave by its value.
            alike = [own for own in self.segments if segment_text(own) == segment_text(wanted)]
            if len(alike) == 1:
                return alike[0]
            advice = suggestion(wanted, self.segments) if self.segments else "`by` was not given."
            raise NotInResult(f"This result has no segment {wanted!r}. {advice}")
        return wanted

    def _rows(self, estimates: Sequence[Estimate]) -> list[Row]:
        rows = [estimate.to_dicts()[0] for estimate in estimates]
        if any(estimate.error_bound for estimate in estimates):
            return [row | {"error_bound": row.get("error_bound", 0.0)} for row in rows]
        return rows

    def _table(
        self, estimates: Sequence[Estimate], rows: list[Row], title: str, notes: Sequence[str]
    ) -> Table:
        """A table in which each segment starts under a rule and shows its counts."""
        starts = [
            i for i in range(1, len(rows)) if estimates[i].segment != estimates[i - 1].segment
        ]
        if self.segments:
            rows = [
                row
                | {"segment": row["segment"] or "(all)" * (e.segment is None)}
                | {"n": e.n, "positive": e.n_positive}
                for e, row in zip(estimates, rows, strict=True)
            ]
        elif of_a_class := {spec.name for spec in self._specs if spec.label is not None}:
            rows = [
                row | {"positive": e.n_positive if e.metric in of_a_class else None}
                for e, row in zip(estimates, rows, strict=True)
            ]
        table = Table.from_dicts(rows, title, notes)
        has_blocks = len(starts) + 1 < len(rows)
        return replace(table, rules=starts if has_blocks else ())

    def _preview(self) -> Sequence[Table]:
        return [shortened(table) for table in self._tables()]

    def _worst(self, estimates: list[E]) -> tuple[list[E], list[str]]:
        """As many of the worst as a preview has room for, in their order, and any note on that."""
        if len(estimates) <= (most := MOST_ROWS_SHOWN):
            return estimates, []
        kept = set(map(id, worst_first(self._specs, estimates)[:most]))
        note = f"{most} of {len(estimates):,} results are shown: the worst of each metric."
        return [own for own in estimates if id(own) in kept], [note]

    @property
    def _unit(self) -> str:
        return "cell" if self._options["multidim"] else "row"

    def _about_the_data(self) -> str:
        sizes = self._sizes[None]
        text = plural(sizes.n, "observation" if self._options["frequency"] else self._unit)
        if sizes.classes.is_multilabel:
            return f"{text} with {plural(len(sizes.classes), 'label')}"
        if len(sizes.classes) == 1 and sizes.n_positive is None:
            return text
        if sizes.n_positive is None:
            return f"{text} of {len(sizes.classes):,} classes"
        return f"{text}, {sizes.n_positive:,} positive ({sizes.classes.pos_label})"

    def _about_the_models(self) -> list[str]:
        threshold, notes = self._options["threshold"], []
        falls = self._options.get("lower_is_positive", False)
        score = "probability" if self._options.get("logits") else "score"
        if isinstance(threshold, dict):
            each = ", ".join(f"{value} for {model}" for model, value in threshold.items())
            notes.append(
                f"Predicted positive {'up to' if falls is True else 'from'} a {score} of {each}."
            )
        elif threshold is not None:
            notes.append(
                f"Predicted positive where {score} {'<=' if falls is True else '>='} {threshold}."
            )
        if isinstance(falls, dict):
            falling = ", ".join(str(model) for model, own in falls.items() if own)
            notes.append(f"For {falling}, it is a lower score that means positive.")
        elif falls and threshold is None:
            notes.append("A lower score means positive.")
        if runs := self._options.get("runs"):
            counts = ", ".join(f"{len(own)} of {recipe}" for recipe, own in runs.items())
            kind = "paired runs" if self._options["paired_runs"] else "runs"
            notes.append(f"Means over {kind} ({counts}). Intervals allow for runs and rows.")
        return notes

    def _resamples(self) -> str:
        units = "whole rows" if self._options["multidim"] else "the rows"
        units = "whole groups" if self._options["groups"] else units
        how = ", within each class" * self._settings.stratify
        how += ", weighted" * self._options["sample_weight"]
        return f"{plural(self._settings.n_resamples, 'resample')} of {units}{how}"

    def _notes(self, estimates: Sequence[Estimate]) -> list[str]:
        notes = self._about_the_models()
        if self._settings.n_resamples:
            notes.append(f"{self._resamples()}; seed {self.seed}.")
        if all(are_binned := ["bins" in estimate._scheme for estimate in estimates]):
            notes.append("Neighbouring scores were resampled as one, in bins.")
        elif any(are_binned):
            notes.append("Where the method says bins, neighbouring scores were resampled as one.")
        if bound := max(estimate.error_bound for estimate in estimates):
            notes.append(f"Values read from bins of scores are within {bound:.1e} of exact.")
        return notes + self._about_what_is_left_out()

    def _design(self, estimates: Sequence[Estimate]) -> list[str]:
        """The sentences of `describe_methods` that all results share."""
        sizes, data = self._sizes[None], self._about_the_data()
        # Groups that were dealt into buckets were never counted, and their number is an estimate.
        if self._options["groups"] and not any("buckets" in own._scheme for own in estimates):
            data += f", in {plural(int(sizes.units[-1]), 'group')}"
        if segments := len(self._sizes) - 1:
            data += f", which were also taken as {plural(segments, 'segment')}"
        found = [f"The test set had {data}.", *["Rows were weighted."] * sizes.is_weighted]
        found += self._about_the_models() + self._about_what_is_left_out()
        if self._settings.n_resamples:
            found.append(f"The bootstrap drew {self._resamples()} (seed {self.seed}).")
        return found + methods.of_approximations(estimates)

    def _about_what_is_left_out(self) -> list[str]:
        notes = []
        if (background := self._options["background"]) is not None:
            notes.append(f"Averages leave out the background, {background}.")
        if self._options["nan_policy"] == "omit" and (
            n_missing := self._sizes[None].n_missing_cells
        ):
            notes.append(f"{plural(n_missing, 'missing cell')} left out, each of its own label.")
        ignored = "cell" if self._options.get("multilabel") else None
        left_out = LeftOut(self.n_omitted, self.n_ignored, are_cells=self._options["multidim"])
        return notes + left_out.notes(ignored)


def shortened(table: Table) -> Table:
    if len(table.rows) <= MOST_ROWS_SHOWN:
        return table
    note = f"The first {MOST_ROWS_SHOWN} of {len(table.rows):,} rows are shown."
    return replace(table, rows=table.rows[:MOST_ROWS_SHOWN], notes=[note, *table.notes])
