"""How curves and the spread of scores are read off rows and resamples."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fasteval._api.band import FEW_ROWS, MOST_FOCI, CurveQuantiles, Trace
from fasteval._engine.ranked import RankedRows, RankingSampler, units_of
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array, ratio
from fasteval._kernels import sweep
from fasteval._kernels.steps import POSITIVE
from fasteval._metrics.calibration import net_benefit
from fasteval._metrics.calibration_fits import Smoother
from fasteval._metrics.calibration_grid import Outcomes, Risks
from fasteval._rows.counting import count_codes
from fasteval._rows.order import ALL_RUNS
from fasteval._rows.sample import Design, Sample
from fasteval._rows.sheets import OBSERVED, CellSums, Ranking, Sheets, Sweep
from fasteval._rows.summands import YES_OR_NO, Entries, Terms
from fasteval._show.plots.curves import RiskShares

# A curve's heights, and a function that builds its `Trace`, which is called only for a band.
Traced = tuple[Array, Callable[[Settings], Trace]]

_ROUNDING = 1e-12

_N_BINS, _N_POINTS = 40, 10
_LEFT_OUT = 0.025  # the share of either class that may lie beyond the end of an axis
_ENDS = (1.0, 2.0, 3.0, 4.0, 5.0, 10.0)


def precision_recall(ranked: RankedRows, recalls: Array) -> Traced:
    """Rows that tie at the threshold count in proportion, as on the diagonal of an ROC curve."""
    positives, negatives = ranked.observed.totals()
    recalls = np.maximum(recalls, _ROUNDING)
    value = _precisions(ranked.observed, recalls, OBSERVED)[:, 0]

    def widened(quantiles: CurveQuantiles) -> tuple[Array, Array]:
        called = recalls * quantiles.positives / np.maximum(value, _ROUNDING)
        low, high = quantiles.at_least_binomial(value, np.maximum(called * (value > 0), 1))
        # Near a recall of 1, the sample may well lack the lowest-scoring positives. They would
        # bring the precision down to the prevalence, so the lower bound reaches that far.
        share = np.array(positives / (positives + negatives))
        floor, _ = quantiles.binomial(share, quantiles.positives / float(share))
        low = np.where(recalls**quantiles.positives > quantiles.tail, np.minimum(low, floor), low)
        return np.clip(low, 0, value), np.clip(high, value, 1)

    def trace(settings: Settings) -> Trace:
        foci = list(recalls * positives) if len(recalls) <= MOST_FOCI else []
        sampled = ranked.for_curve(ALL_RUNS, settings, foci, ())
        return Trace(value, sampled, lambda s: _precisions(sampled.ranking, recalls, s), widened)

    return value, trace


def _precisions(ranking: Ranking, recalls: Array, sheets: Sheets) -> Array:
    positives, negatives = Sweep(ranking, sheets).totals
    # With the classes swapped, the height of the ROC curve is the false positives at each recall.
    swapped = replace(ranking, flags=ranking.flags ^ np.uint8(POSITIVE))
    totals, limits = sheets.by_sheet(negatives, positives), recalls * (1 - _ROUNDING)
    fp = swapped.sweep(sweep.curve_at, sheets, len(recalls), totals, limits)
    tp = limits[:, None] * positives
    return ratio(tp, tp + fp)


def decision(ranked: RankedRows, thresholds: Array) -> Traced:
    stops = np.array([ranked.n_reaching(own) for own in thresholds[::-1].tolist()])
    lengths = np.diff(stops, prepend=0, append=len(ranked.order.flags))
    cells = np.arange(0, 2 * len(lengths), 2, dtype=np.int32).repeat(lengths)
    cells += ranked.order.flags & POSITIVE
    observed = count_codes(cells, 2 * len(lengths), ranked.design.observed_weights)[:, None]

    def counts(sums: Array) -> tuple[Array, Array, Array]:
        running = sums.reshape(len(lengths), 2, -1).cumsum(axis=0)
        return running[-2::-1, 1], running[-2::-1, 0], running[-1].sum(axis=0)

    def benefits(sums: Array) -> Array:
        return net_benefit(*counts(sums), thresholds[:, None])

    value = benefits(observed)[:, 0]

    def widened(quantiles: CurveQuantiles) -> tuple[Array, Array]:
        """Where few rows of a class are treated, widen the band by Wilson intervals."""
        tp, fp, total = (own.ravel() for own in counts(observed))
        n, odds = float(ranked.sizes.effective[-1]), thresholds / (1 - thresholds)
        gain, loss = tp / total, fp / total
        (least_gain, most_gain), (least_loss, most_loss) = (
            quantiles.binomial(own, n) for own in (gain, loss)
        )
        is_few = np.minimum(gain, loss) * n < FEW_ROWS
        low = value - is_few * np.hypot(gain - least_gain, odds * (most_loss - loss))
        high = value + is_few * np.hypot(most_gain - gain, odds * (loss - least_loss))
        return np.minimum(quantiles.low, low), np.minimum(np.maximum(quantiles.high, high), 1)

    def trace(settings: Settings) -> Trace:
        if ranked.design.is_independent:
            (used,) = observed[:, 0].nonzero()
            design = Design(frequency=observed[used, 0].astype(np.int64))
            rows = (Terms(used, len(observed)), used & 1, design)
        else:
            rows = (Terms(cells, len(observed)), cells & 1, ranked.design)
        sampled, tally = _tallied(*rows, settings, is_binned=ranked.is_pooled)
        return Trace(value, sampled, lambda sheets: benefits(tally.sums(sheets)), widened)

    return value, trace


def calibration(ranked: RankedRows, risks: Risks, at: Array) -> Traced:
    """`at` must lie within the range of the `risks`."""
    smoother = Smoother(risks)
    value, nodes = smoother.curve(at), smoother.nodes
    between = np.stack([np.interp(at, nodes, own) for own in np.eye(len(nodes))], axis=1)
    is_read = between.any(axis=0)

    def widened(quantiles: CurveQuantiles) -> tuple[Array, Array]:
        trials = between @ smoother.effective_shares() * float(ranked.sizes.effective[-1])
        low, high = quantiles.at_least_binomial(value.clip(0, 1), trials)
        least, most = quantiles.as_a_share(value.clip(0, 1))
        low, high = np.minimum(low, least), np.maximum(high, most)
        return np.minimum(low.clip(0, 1), value), np.maximum(high.clip(0, 1), value)

    def trace(settings: Settings) -> Trace:
        design, is_binned = ranked.design, ranked.is_pooled
        if design.is_independent:
            points, positive = risks.weights.nonzero()
            entries = Entries(risks.probabilities[points], positive.astype(np.uint8))
            design = Design(frequency=risks.weights[points, positive].round().astype(np.int64))
        else:
            entries = Entries(ranked.scores(), ranked.order.flags & POSITIVE)
        terms = Terms(*smoother.terms(entries))
        sampled, tally = _tallied(terms, entries.positive, design, settings, is_binned=is_binned)

        def heights(sheets: Sheets) -> Array:
            moves = smoother.moves(tally.sums(sheets))[is_read]
            return value[:, None] + between[:, is_read] @ moves

        return Trace(value, sampled, heights, widened)

    return value, trace


def risks_of(ranked: RankedRows) -> Risks:
    frequency = ranked.design.frequency
    n = ranked.n_rows if frequency is None else int(frequency.sum())
    positive = ranked.order.flags & POSITIVE
    return Risks.of(Outcomes(ranked.scores(), positive, ranked.design.observed_weights, n))


def _tallied(
    terms: Terms, positive: Array, design: Design, settings: Settings, *, is_binned: bool
) -> tuple[RankingSampler, CellSums]:
    """What to draw for these rows, and the tally of their terms under those draws."""
    units, slots = units_of(design, positive.astype(np.uint8), 2 if settings.stratify else None)
    tally = terms.tally(Sample(positive, YES_OR_NO, ()), slots, design.drawn_weights)
    tally = tally if design.groups is None else tally.by_unit(len(units))
    return RankingSampler(units, Ranking(positive), None, is_binned), tally


def upper_end(ranked: RankedRows) -> float:
    """A round probability that few rows exceed, at which an axis can end."""
    positions, tp, fp = ranked.observed.landmarks.T
    passed = np.maximum(tp / tp[-1], fp / fp[-1]).searchsorted(_LEFT_OUT, "right") - 1
    place = int(positions[max(passed, 0)])
    highest = float(ranked.order.scale.scores(ranked.order.keys[place : place + 1])[0])
    if highest < 1e-300:
        return 1.0
    decade = math.floor(math.log10(highest))
    ends = (float(f"{end}e{decade}") for end in _ENDS)
    return min(next(end for end in ends if end > highest), 1.0)


def edges_for(models: Sequence[RankedRows], *, are_probabilities: bool) -> Array:
    """Histogram edges that suit all the models. Scores that are a few integers get a bin each."""
    if are_probabilities:
        return np.linspace(0, max(map(upper_end, models)), _N_BINS + 1)
    columns = (rows.turned(rows.scores()) for rows in models)
    finite = [scores[np.isfinite(scores)] for scores in columns]
    ends = [end for scores in finite if len(scores) for end in scores[[0, -1]].tolist()] or [0]
    low, high = min(ends), max(ends)
    if high - low <= 2 * _N_BINS and all((own == own.round()).all() for own in finite):
        return np.arange(low - 0.5, high + 1)
    return np.linspace(low - (low == high) / 2, high + (low == high) / 2, _N_BINS + 1)


def histogram_of(ranked: RankedRows, edges: Array) -> RiskShares:
    """Scores beyond the edges count in the outer bins."""
    if ranked.is_negated:
        mirror = histogram_of(replace(ranked, is_negated=False), -edges[::-1])
        return RiskShares(edges, mirror.shares[:, ::-1])
    stops = (-ranked.scores()).searchsorted(-edges[-2:0:-1], "right")
    lengths = np.diff(stops, prepend=0, append=len(ranked.order.flags))
    cells = np.arange(0, 2 * len(lengths), 2).repeat(lengths) + (ranked.order.flags & POSITIVE)
    weights = ranked.design.observed_weights
    sums = np.bincount(cells, weights if len(weights) else None, 2 * len(lengths))
    by_class = sums.reshape(-1, 2)[::-1].T
    return RiskShares(edges, by_class / by_class.sum(axis=1, keepdims=True))


def binned_points(risks: Risks) -> tuple[Array, Array]:
    """The mean probability and the share of positives in each decile. Ties are never split."""
    weights = risks.weights.sum(axis=1)
    middles = (weights.cumsum() - weights / 2) / weights.sum()
    _, tenths = np.unique(np.minimum(middles * _N_POINTS // 1, _N_POINTS - 1), return_inverse=True)
    totals, expected, observed = (
        np.bincount(tenths, own)
        for own in (weights, weights * risks.probabilities, risks.weights[:, 1])
    )
    return expected / totals, observed / totals
