"""How each segment differs from a reference segment, or from all the rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fasteval._api.plots import chosen_metrics, plot_over_time
from fasteval._api.result import Findings, LazyMapping, shortened
from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import segment_text
from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import Caveats, InputError, NotInResult, listing, plural
from fasteval._inputs.options import flag
from fasteval._intervals import methods
from fasteval._intervals.estimate import Estimate, entry_of
from fasteval._intervals.gaps import Gap, Gaps, gaps
from fasteval._intervals.rules import BootstrapScore, quietly, unwidened
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import MetricLike
from fasteval._metrics.scales import scale_of
from fasteval._show.plots.canvas import Axes, draw_forest, short_name, short_names
from fasteval._show.result import Row
from fasteval._show.table import Table
from fasteval._stored.state import Field, keyed_by

_MOST_DRAWN, _LEAST_DRAWN_FOR_A_METRIC = 60, 5
_FEWEST_UNITS = 5  # Resampling fewer rows or groups says nothing of their spread.


@dataclass(frozen=True, repr=False, eq=False)
class Contrast(Findings):
    """How each segment differs from a reference, as `Evaluation.contrast` returns it.

    `contrast["recall", "North"]` is that segment's `Gap`. Iterating gives every gap: by metric, and
    worst first or, where a metric has no better direction, largest first.

    Attributes
    ----------
    reference : object or None
        The segment that the others are set against, or None for all the rows.
    warnings : tuple of str
        Those of the evaluation, and then the contrast's own.
    n_omitted : int
        The rows that were left out for a missing value.
    n_ignored : int
        The rows or cells that were left out for `ignore_index`.

    Examples
    --------
    >>> right = [1] * 90 + [0] * 10 + [1] * 70 + [0] * 30
    >>> ev = fe.evaluate(y_score=right, metrics="mean", by=["a"] * 100 + ["b"] * 100, rng=0)
    >>> [(gap.segment, round(gap.value, 2)) for gap in ev.contrast()]
    [('b', -0.1), ('a', 0.1)]
    """

    reference: Any
    _gaps: Mapping[tuple[str, Any], Gap]

    _STORED = (Field("_gaps", "gaps", keyed_by("metric", "segment")),)

    @property
    def segments(self) -> list[Any]:
        """The values of `by` that are set against the reference, sorted."""
        return _peers(self, self.reference)

    def __getitem__(self, key: tuple[MetricLike, Any]) -> Gap:
        if not isinstance(key, tuple) or len(key) != 2:
            example = f"[{self.metrics[0]!r}, {self.segments[0]!r}]"
            raise NotInResult(f"Look up a metric and a segment, as in {example}, not {key!r}.")
        found = self._gaps.get((self._metric(key[0]), self._segment(key[1])))
        if found is None:
            raise NotInResult(
                f"{key[1]!r} has no gap: only {listing(self.segments)} do. The reference's own "
                "value is the .baseline_estimate of any segment's gap."
            )
        return found

    def __iter__(self) -> Iterator[Gap]:
        return iter(self._gaps.values())

    def to_dicts(self) -> list[Row]:
        """A row for each metric and segment.

        Returns
        -------
        list of dict
        """
        return self._rows(list(self))

    @with_shared_options
    def plot(
        self, ax: "Axes | None" = None, *, metrics: MetricLike | Sequence[MetricLike] | None = None
    ) -> Axes:
        """Draw a forest plot of the gaps, worst first, or a line if the segments are times.

        Parameters
        ----------
        metrics : str, Metric or a sequence of them, optional
            Which to draw; by default all.

        Returns
        -------
        matplotlib.axes.Axes
        """
        chosen, entries = chosen_metrics(self, metrics), []
        first = next(iter(self))
        reference = (
            "all rows" if self.reference is None else short_name(segment_text(self.reference))
        )
        caption = f"{'Ratio to' if first.is_ratio else 'Difference from'} {reference}"
        owned = [(None, gap) for gap in self if gap.metric in chosen]
        if drawn := plot_over_time(ax, self, owned, caption, float(first.is_ratio)):
            return drawn
        scales = {spec.name: scale_of(spec) for spec in self._specs}
        most = max(_MOST_DRAWN // len(chosen), _LEAST_DRAWN_FOR_A_METRIC)
        for metric, heading in zip(chosen, short_names(chosen), strict=True):
            own = [gap for gap in self if gap.metric == metric][:most]
            names = short_names(segment_text(gap.segment) for gap in own)
            entries += [
                entry_of(heading, name, gap)._replace(
                    scale=None if gap.is_ratio else scales[metric]
                )
                for name, gap in zip(names, own, strict=True)
            ]
        if any(entry.low <= entry.high for entry in entries):
            caption += f", with {100 * first.confidence_level:.10g}% interval"
        if most < len(self.segments):
            caption += f"\nThe first {most} of {len(self.segments):,} segments are shown."
        return draw_forest(ax, entries, caption, float(first.is_ratio))

    def _tables(self) -> Sequence[Table]:
        return [self._table_of(list(self), [])]

    def _preview(self) -> Sequence[Table]:
        """A long contrast shows only the worst segments of each metric."""
        most = max(120 // len(self._specs), _LEAST_DRAWN_FOR_A_METRIC)
        if len(self.segments) <= most:
            return self._tables()
        kept = [gap for i, gap in enumerate(self) if i % len(self.segments) < most]
        note = f"The first {most} of {len(self.segments):,} segments are shown for each metric."
        return [shortened(self._table_of(kept, [note]))]

    def _table_of(self, shown: Sequence[Gap], notes: list[str]) -> Table:
        if len(self.segments) > 1 and any(gap.test != "none" for gap in shown):
            segments = plural(len(self.segments), "segment")
            notes.append(f"The adjusted p allows for the {segments}; the interval does not.")
        rows = [gap._shown() for gap in shown]
        table = Table.from_dicts(rows, shown[0]._title, notes + self._notes(shown))
        starts = [i for i in range(1, len(shown)) if shown[i].metric != shown[i - 1].metric]
        return replace(table, rules=starts if len(self.segments) > 1 else ())

    def _methods(self) -> list[str]:
        gaps, n_segments = list(self), len(self.segments)
        reference = "all the rows" if self.reference is None else segment_text(self.reference)
        family = f"the {n_segments:,} segments of each metric" * (n_segments > 1)
        adjustment = methods.MAX_T if gaps[0]._is_max_t else methods.HOLM
        return [
            *self._design(gaps),
            f"Each segment was set against {reference}.",
            *methods.of_intervals([gap.model_estimate for gap in gaps]),
            *methods.of_intervals(gaps, "ratios of " if gaps[0].is_ratio else "differences in "),
            *methods.of_tests(gaps, family, adjustment),
        ]


def contrast(
    findings: Findings, estimates: Mapping[tuple[str, Any], Estimate], reference: Any, ratio: Any
) -> Contrast:
    """`estimates` are by metric and segment."""
    is_ratio, reference = flag(ratio, "ratio"), _checked_reference(findings, reference)
    settings, caveats = findings._settings, Caveats()
    places: dict[tuple[str, Any], tuple[Gaps, int]] = {}
    if settings.n_resamples and next(iter(estimates.values()))._n_units is None:
        raise InputError(
            "This evaluation was stored when each segment was resampled apart, so its segments "
            "cannot be contrasted. Compute it again."
        )
    totals = [name for name in findings.metrics if estimates[name, None]._counts_rows]
    if reference is None and totals:
        raise InputError(
            f"{totals[0]!r} counts rows, so every segment differs from all the rows by its size "
            "alone. Name a `reference` segment, or use a rate, as in '@share=0.1'."
        )
    segments = _peers(findings, reference)
    for spec in findings._specs:
        other = estimates[spec.name, reference]
        parts = [estimates[spec.name, segment] for segment in segments]
        has_enough = _has_enough(findings, spec, other)
        testable = np.array([has_enough and _has_enough(findings, spec, part) for part in parts])
        own = gaps(parts, other, testable, spec, settings, is_ratio=is_ratio)
        _explain(own, caveats)
        order = _worst_first(own, spec.higher_is_better).tolist()
        places |= {(spec.name, segments[index]): (own, index) for index in order}
    found = LazyMapping([list(places)], partial(_gap, list(places.values())))
    return Contrast(
        findings.warnings + caveats.issue(),
        findings.n_omitted,
        findings._options,
        settings,
        findings._specs,
        findings._sizes,
        reference,
        found,
        n_ignored=findings.n_ignored,
        _columns=findings._columns,
    )


def _checked_reference(findings: Findings, reference: Any) -> Any:
    if len(findings.segments) < 2:
        raise InputError(
            "A contrast needs two or more segments. Evaluate with `by`, a column whose values vary."
        )
    if reference is None and findings._settings.is_analytic:
        raise InputError(
            '`method="analytic"` has formulas only for segments that share no rows. Name a '
            '`reference` segment, or use `method="auto"`.'
        )
    try:
        wanted = findings._segment(reference)
    except NotInResult as error:
        raise NotInResult(f"`reference` is not a segment. {error}") from None
    reference = next(segment for segment in findings._sizes if segment == wanted)
    if not _peers(findings, reference):
        raise InputError(f"{reference!r} is its column's only segment. Name another `reference`.")
    return reference


def _peers(findings: Findings, reference: Any) -> list[Any]:
    """A reference of one breakdown is no yardstick for another's segments, which overlap it."""
    others = [own for own in findings._sizes if own is not None and own != reference]
    if reference is None or findings._options["crossed"]:
        return others
    return [own for own in others if own[0] == reference[0]]


def _gap(places: Sequence[tuple[Gaps, int]], place: int) -> Gap:
    own, index = places[place]
    return own[index]


def _has_enough(findings: Findings, spec: MetricSpec, estimate: Estimate) -> bool:
    sizes = findings._sizes[estimate.segment]
    has_units = sizes.behind(spec, sizes.units) >= _FEWEST_UNITS or (
        sizes.is_independent and not isinstance(unwidened(estimate._at_any_level()), BootstrapScore)
    )
    return has_units and not estimate._is_withheld


@quietly
def _worst_first(own: Gaps, higher_is_better: bool | None) -> Array:
    """The order of the gaps, with NaN last."""
    value = own.finished.statistics.value
    change = np.log(value) if own.is_ratio else value
    gain = -abs(change) if higher_is_better is None else change if higher_is_better else -change
    return np.argsort(gain, kind="stable")


def _explain(own: Gaps, caveats: Caveats) -> None:
    """Warn of gaps that lack a value or an interval although their estimates have one."""
    other, metric = own.reference, own.reference.metric
    is_known = ~np.isnan([part.value + other.value for part in own.parts])
    lacks_value = np.isnan(own.finished.statistics.value)
    undefined, untested = (
        [own.parts[index].segment for index in np.flatnonzero(is_known & lacks).tolist()]
        for lacks in (lacks_value, ~lacks_value & (own.finished.chosen < 0))
    )
    if undefined:
        caveats.undefined(
            f"The ratio of {metric} is NaN for {listing(undefined)}: a ratio needs a reference "
            "above 0 and a value that is not negative. Take the difference instead."
        )
    if untested and other.method != "none":
        caveats.undefined(
            f"The gap in {metric} has no interval or p-value for {listing(untested)}: there are "
            "too few rows or groups, or too little variation, to judge it by. Merge small segments."
        )
