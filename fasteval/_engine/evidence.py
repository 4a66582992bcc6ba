"""What intervals need to know of the rows besides their replicates, as arrays of plain numbers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple, cast

import numpy as np

from fasteval._engine.scorer import Scorer
from fasteval._engine.sizes import SampleSizes
from fasteval._engine.source import Job, in_column_chunks
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import Array, by_segment, ratio, spread, stretches
from fasteval._inputs.columns import MISSING
from fasteval._kernels.steps import CLOSES, POSITIVE
from fasteval._metrics.areas import auc_influence, auc_variances
from fasteval._metrics.definition import RowEffect
from fasteval._metrics.ranking import ranking_of
from fasteval._rows.counting import count_matrix
from fasteval._rows.order import Order, Sorted, edges_at, percentiles
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.scores import Locator
from fasteval._rows.sheets import OBSERVED, Ranking, Sweep
from fasteval._rows.summands import Ranked, cell_by_cell

_CLEAR_TREND = 2.2  # standard errors
_MOST_ROWS_COUNTED = 3  # The rows of one group say little more than a few of them do.
_UNEVEN, _VERY_UNEVEN, _ENOUGH_HEAVY_GROUPS = 3, 10, 150
_EXCERPT_ROWS, _EXCERPT_SCORES = 20_000, 1 << 17
_NO_VARIATION = 1e-12
_FEW_ROWS = 1 << 12
_DELONG_BINS = 1 << 17


@dataclass(frozen=True)
class Evidence:
    """Each array has a first axis of kinds, and ends in the axes model and segment.

    Attributes:
        counts: By metric, the successes and the trials of a proportion of independent rows.
        changes: By metric, the trials that each model gains on the baseline, and that it loses.
        variances: DeLong's, of each model's AUC and of its difference from the baseline's.
        effects: By metric, the fields of its `RowEffect`.
        may_lack_heavy_groups: By segment alone, whether larger groups than any seen could matter.
        clustering: From 0 to 1, how far mistakes come by whole groups. It has no axis of kinds.
    """

    sizes: SampleSizes
    counts: Array | None = None
    changes: Array | None = None
    variances: Array | None = None
    effects: Array | None = None
    may_lack_heavy_groups: Array | None = None
    clustering: Array | None = None

    @classmethod
    def of(
        cls,
        task: Task,
        settings: Settings,
        sizes: SampleSizes,
        observed: Sequence[Scorer],
        excerpt: Sample | None,
    ) -> "Evidence":
        """`observed` has each model's scorer, and `excerpt` some or all of the rows."""
        counts = effects = heavy = clustering = None
        if sizes.is_independent and settings.has_intervals and task.metrics.proportions:
            counts = np.stack([scorer.fractions() for scorer in observed], axis=2)
        if settings.is_auto:
            heavy = _may_lack_heavy_groups(sizes, excerpt)
        if settings.is_auto and excerpt is not None:
            effects = no_effects(task, excerpt.n_segments)
            for row, spec in task.metrics.of_scores:
                effects[:, row] = spec.definition.row_effect(spec, excerpt)
            clustering = _clustering(excerpt) if sizes.is_grouped else None
        return cls(
            sizes, counts, effects=effects, may_lack_heavy_groups=heavy, clustering=clustering
        )


def no_effects(task: Task, n_segments: int) -> Array:
    return np.zeros((len(RowEffect._fields), len(task.specs), len(task.models), n_segments))


def excerpt_of(n_rows: int, sample: Sample) -> list[Sample]:
    """This part's share of a bounded excerpt of `n_rows` rows, in a list to add to the others'.

    The rows are spread evenly. Each model's extremes, which they would miss, are added.
    """
    share = min(_EXCERPT_ROWS, _EXCERPT_SCORES // sample.width) / n_rows
    if share >= 1:
        return [replace(sample, by=None)]
    columns = [m.scores for m in sample.models if m.scores is not None and m.scores.ndim == 1]
    extremes = [find(own) for own in columns for find in (np.argmin, np.argmax)]
    with np.errstate(invalid="ignore", over="ignore"):
        extremes += [abs(np.subtract(own, columns[0], dtype=float)).argmax() for own in columns[1:]]
    rows = np.sort(
        np.append(spread(len(sample), math.ceil(share * len(sample))), np.array(extremes, int))
    )
    return [replace(sample, by=None)[rows]]


def _may_lack_heavy_groups(sizes: SampleSizes, excerpt: Sample | None) -> Array:
    """Where groups are very uneven, a trend with their size can be large and yet not show."""
    n_groups, effective = sizes.units[-1], sizes.effective[-1]
    is_uneven = sizes.is_grouped & (
        effective < np.minimum(n_groups / _UNEVEN, _ENOUGH_HEAVY_GROUPS)
    )
    is_very = effective < np.minimum(n_groups / _VERY_UNEVEN, _ENOUGH_HEAVY_GROUPS / 2)
    if excerpt is None or not (is_uneven & ~is_very).any():
        return is_uneven
    return is_uneven & (is_very | _has_size_trend(excerpt))


def _has_size_trend(sample: Sample) -> Array:
    """Whether the first model clearly does better or worse on larger groups, in either class."""
    sample = cell_by_cell(sample) if sample.classes.is_multilabel else sample
    groups, positive = sample.design.coded_groups.codes, sample.classes.positive
    outcomes = _outcomes(sample, sample.models[0])
    sizes, found = np.log(np.bincount(groups)), np.zeros(sample.n_segments, bool)
    segments = np.zeros(len(sizes), int)
    segments[groups] = sample.segment_codes
    total = partial(np.bincount, segments, minlength=sample.n_segments)
    for rows in (sample.truth == positive, sample.truth != positive):
        counts, sums = (
            np.bincount(groups[rows], own, len(sizes)) for own in (None, outcomes[rows])
        )
        weights, means = np.minimum(counts, _MOST_ROWS_COUNTED), sums / np.maximum(counts, 1)
        x, y = (
            own - ratio(total(weights * own), total(weights))[segments] for own in (sizes, means)
        )
        found |= total(weights * x * y) ** 2 > _CLEAR_TREND**2 * total((weights * x * y) ** 2)
    return found


def _outcomes(sample: Sample, model: Predictions) -> Array:
    """How the model did on each row: the rank of its score, or else whether its label is right."""
    if model.scores is None:
        return np.asarray(np.equal(model.called(sample.classes), sample.truth))
    positive = sample.classes.positive
    scores = model.scores_for(
        sample.truth if positive is None and model.scores.ndim > 1 else positive
    )
    return percentiles(scores, sample.starts_among())


def _clustering(sample: Sample) -> Array:
    """The correlation between the mistakes of two rows of one group and class."""
    kinds, n_kinds = np.zeros(len(sample), np.intp), 2
    if sample.classes.is_multilabel:
        kinds, n_kinds = 2 * np.nonzero(sample.truth != MISSING)[1], 2 * len(sample.classes)
        sample = cell_by_cell(sample)
    kinds = kinds + (sample.truth == sample.classes.positive)
    groups, frequency = sample.design.coded_groups, sample.design.frequency
    counts = np.ones(len(sample)) if frequency is None else frequency.astype(float)
    strata = kinds + n_kinds * sample.segment_codes.astype(int)
    cells = kinds + n_kinds * groups.codes.astype(int)
    n_others = np.bincount(cells, counts)[cells] - 1
    total = partial(by_segment, np.add, starts=sample.starts_among())
    found = []
    for model in sample.models:
        outcomes = _outcomes(sample, model)
        means = ratio(np.bincount(strata, counts * outcomes), np.bincount(strata, counts))
        own = outcomes - means[strata]
        others = np.bincount(cells, counts * own)[cells] - own
        shared, most = total(counts * own * others), total(counts * own * own * n_others)
        # A sample that cannot show the correlation is taken to have the worst.
        correlation = np.where(most > _NO_VARIATION, ratio(shared, most), 1).clip(0, 1)
        # Two rows are both far out less often than their ranks agree.
        found.append(correlation ** (1 if model.scores is None or model.is_binary else 3))
    return np.stack(found)


class Skill(NamedTuple):
    """A model's AUC, with the number of rows that hold a positive and that hold a negative."""

    auc: float
    n_positive: float
    n_negative: float


def skills_of(sample: Sample | None) -> list[Skill]:
    """By model, the pooled AUC of all its columns, each ranked apart, if it has several.

    It comes from an excerpt, and serves only to tell a baseline that is below chance.
    """
    if sample is None or len(sample.models) < 2:
        return []
    tables = [own.labels if own.scores is None else own.scores for own in sample.models]
    if any(own is None or own.ndim < 2 for own in tables):
        return []
    rows = spread(len(sample), max(_EXCERPT_SCORES // sample.width, 1))
    truth, k = sample.truth[rows], len(sample.classes)
    marks = truth.T if sample.classes.is_multilabel else np.arange(k)[:, None] == truth
    sides, starts = np.stack([marks == 1, marks == 0]), len(rows) * np.arange(k + 1)
    counts, found = sides.sum(axis=2), []
    for table in tables:
        ranks = percentiles(cast(Array, table)[rows].T.ravel(), starts).reshape(k, -1)
        positive, negative = (sides * ranks).sum(axis=2) / np.maximum(counts, 1)
        weights = counts.min(axis=0)
        auc = 0.5 + ratio(weights @ (negative - positive), weights.sum())
        found.append(Skill(float(auc), *sides.any(axis=1).sum(axis=1).tolist()))
    return found


def matrices_of(sample: Sample) -> Array:
    """Confusion matrices of shape (models, classes, classes); integers unless rows are weighted."""
    design = sample.design
    weights = design.observed_weights if len(design.observed_weights) else None
    decisions = map(sample.decisions, sample.models)
    found = [count_matrix(truth, called, len(k), weights) for truth, called, k in decisions]
    return np.array(found, np.int64 if design.weights is None else float)


def has_changes(task: Task, settings: Settings, *, is_independent: bool) -> bool:
    """Whether some differences have a formula that counts the rows on which models differ."""
    is_paired = len(task.models) > 1 and settings.has_intervals
    return is_paired and is_independent and bool(task.metrics.paired)


def changes_of(task: Task, sample: Sample) -> Array:
    """`Evidence.changes`, which is NaN for a metric whose trials cannot be paired."""
    found = np.full((2, len(task.specs), len(task.models), sample.n_segments), np.nan)
    sample = _merged(sample)
    for row, successes, counts in _successes(task, sample):
        changed = np.stack([successes & ~successes[0], ~successes & successes[0]])
        found[:, row] = by_segment(np.add, changed * counts, sample.starts_among())
    return found


def gains_of(task: Task, sample: Sample) -> Array:
    """By metric and pair of models, the rows where the one succeeds and the other fails."""
    found = np.full((len(task.specs), *[len(task.models)] * 2), np.nan)
    for row, successes, counts in _successes(task, _merged(sample)):
        both = np.zeros(found.shape[1:])
        for rows in stretches(len(counts), 1 << 14):
            part = successes[:, rows].astype(float)
            both += np.einsum("ik,jk->ij", part * counts[rows], part)
        found[row] = both.diagonal()[:, None] - both
    return found


def pair_tables(task: Task, gains: Array | None, variances: Array | None) -> dict[int, Array]:
    """`Overall.pair_tables`, from `gains_of` all the rows and their `DeLong.pairs`."""
    tables = {
        row: variances for row, spec in task.metrics if variances is not None and ranking_of(spec)
    }
    return tables | {row: gains[row] for row, _ in task.metrics.paired if gains is not None}


def _merged(sample: Sample) -> Sample:
    is_long = (
        sample.n_segments == 1 and len(sample) > _FEW_ROWS and not sample.classes.is_multilabel
    )
    return replace(sample, by=None).cells() if is_long else sample


def _successes(task: Task, sample: Sample) -> Iterator[tuple[int, Array, Array]]:
    """Each paired proportion's row, its successes by model and row, and the rows' frequencies."""
    frequency = sample.design.frequency
    counts = np.ones(len(sample), np.uint8) if frequency is None else frequency
    for row, spec in task.metrics.paired:
        yield (
            row,
            np.stack([spec.definition.outcomes(spec, sample, m) for m in sample.models]),
            counts,
        )


class DeLong(NamedTuple):
    """The variances of AUCs and of their differences (DeLong, DeLong and Clarke-Pearson, 1988).

    They are NaN unless there are two rows of each class.

    Attributes:
        own: By model and segment.
        pairs: Of each model's AUC less each other's, by segment.
    """

    own: Array
    pairs: Array

    @classmethod
    def of(cls, rankings: Sequence[Ranking], squares: Array | None = None) -> "DeLong":
        """From each model's observed ranking. Several models also need their `paired_squares`."""
        totals = Sweep(rankings[0], OBSERVED).totals
        own = np.stack([auc_variances(ranking, totals) for ranking in rankings])
        squares = 0 * own[None] if squares is None else squares
        return cls(*(ratio(one * totals, totals - 1).sum(axis=-2) for one in (own, squares)))

    @classmethod
    def of_rows(cls, orders: Sequence[Order], sample: Sample, key: Ranked) -> "DeLong":
        rankings = [order.ranking(weights=sample.design.observed_weights) for order in orders]
        if len(orders) == 1:
            return cls.of(rankings)
        influences = map(partial(_row_influences, len(sample)), orders, rankings)
        return cls.of(rankings, paired_squares(influences, sample, key))

    @property
    def variances(self) -> Array:
        """As `Evidence` holds them."""
        return np.stack([self.own, self.pairs[0]])


def least_of_variances(variances: Array) -> Array:
    """By model and segment, the least of its standard error and half that of each difference."""
    own, paired = variances[0], np.where(variances[1] > 0, variances[1] / 4, np.nan)
    paired[0] = np.fmin.reduce(paired[1:], initial=np.inf)
    return np.sqrt(np.fmin(own, paired))


def squares_job(key: Ranked, rankings: Sequence[Sorted]) -> Job:
    """A job that computes `paired_squares`, looking up each row's influence by its bin."""
    tables = []
    for rows in rankings:
        totals = rows.ranking.totals()
        marks = (np.linspace(0, own, _DELONG_BINS + 1)[1:] for own in totals)
        edges = edges_at(rows.ranking, *marks)
        tables.append(
            (rows.locator(edges.positions), auc_influence(edges.ranking, totals)[:, ::-1].ravel())
        )
    return Job(partial(_squares, key, tables), parts=in_column_chunks)


def _squares(key: Ranked, tables: Sequence[tuple[Locator, Array]], sample: Sample) -> Array:
    def influences(model: Predictions, table: tuple[Locator, Array]) -> Array:
        scores, positive, rows = key.entries(sample, model)
        found = np.zeros(len(sample))
        found[slice(None) if rows is None else rows] = table[1][table[0].places(scores, positive)]
        return found

    return paired_squares(map(influences, sample.models, tables), sample, key)


def paired_squares(influences: Iterable[Array], sample: Sample, key: Ranked) -> Array:
    """The sums of squared differences in the rows' influence, by two models, class and segment."""
    models, frequency = list(influences), sample.design.frequency
    _, positive, rows = key.entries(sample, sample.models[0])
    negative = np.ones(len(sample), np.uint8)
    negative[slice(None) if rows is None else rows] -= positive
    squares = np.zeros((len(models), len(models), 2, sample.n_segments))
    for i, j in combinations(range(len(models)), 2):
        gaps = (1 if frequency is None else frequency) * (models[i] - models[j]) ** 2
        squares[i, j] = squares[j, i] = sample.count(negative, 2, gaps)
    return squares


def _row_influences(n_rows: int, order: Order, ranking: Ranking) -> Array:
    closes = (order.flags & CLOSES) > 0
    by_step = auc_influence(ranking, Sweep(ranking, OBSERVED).totals)
    influences = np.zeros(n_rows)
    influences[order.rows] = by_step[np.cumsum(closes) - closes, ~order.flags & POSITIVE]
    return influences
