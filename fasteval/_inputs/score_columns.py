"""Whether columns of scores behave like those of the classes that they are taken for."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from fasteval._inputs.arrays import Array, mid_ranks, spread, stretches
from fasteval._inputs.coded import Coded, factorize
from fasteval._inputs.columns import MISSING, Columns
from fasteval._inputs.errors import InputError, first_few, listing
from fasteval._inputs.headers import Arrangement, Header
from fasteval._inputs.limits import MOST_OBSERVATIONS

_MOST_SCANNED = 1 << 15
_ROWS = 2048
_LEAST_PER_CLASS = 8
_MOST_COLUMNS_KEPT = 64
_TALLIED = 10
_MEMBERS, _MANY_GROUPS = 16, 256

_CLEAR = 4.0  # standard deviations, which chance exceeds about three times in 100,000
_FAR_BETTER = 1.5  # times as many rows whose own class has the highest score
_OPPOSED = -0.9  # a rank correlation
_MOST_MOVES_NAMED = 5
_ROWS_SAMPLED, _MOST_LABELS_CHECKED, _LEAST_ROWS = 1024, 256, 12
_BY_CHANCE = 1e-3
_ROUNDED = 0.02  # the most by which two probabilities of two decimals fall short


@dataclass(frozen=True)
class Excerpt:
    """Rows of the truth, and of each model that has a score for every class.

    Attributes:
        keys: The share of its partition that was scanned before each row. A merge keeps the rows
            with the lowest keys, so each partition contributes in proportion to its size.
        scores: By argument name. A very wide table is reduced to each row's argmax.
        quota: The most rows of one class.
    """

    keys: Array
    truth: Array
    scores: Mapping[str, Array]
    quota: int

    @classmethod
    def of(cls, columns: Columns) -> "Excerpt | None":
        """The excerpt of these rows, or None if no model has several columns of scores."""
        wide = {name: scores for name, scores in columns.numeric.items() if scores.ndim == 2}
        if not wide:
            return None
        width = max(scores.shape[1] for scores in wide.values())
        quota, truth = max(_ROWS // width, _LEAST_PER_CLASS), columns.coded["y_true"]
        rows = spread(columns.n_rows, _MOST_SCANNED)
        groups = columns.numeric.get("groups")
        frequency = columns.numeric.get("frequency")
        if groups is None and frequency is not None and frequency.mean() >= _TALLIED:
            ends = np.cumsum(frequency, dtype=float)  # Such a table has too few rows to go by.
            places = spread(int(min(ends[-1], MOST_OBSERVATIONS)), _MOST_SCANNED)
            rows = ends.searchsorted(places, "right")
        members = rows[:, None] if groups is None else _by_group(rows, groups, truth)
        kept = _first_of_each(truth.codes[members[:, 0]], quota)
        members = members[kept]
        scores = {name: _reduced(own, members) for name, own in wide.items()}
        return cls(
            (kept + 0.5) / max(columns.n_rows, len(rows)),
            np.asarray(truth[members[:, 0]]),
            scores,
            quota,
        )

    def __or__(self, other: "Excerpt") -> "Excerpt":
        keys, truth = np.append(self.keys, other.keys), np.append(self.truth, other.truth)
        rows = np.argsort(keys, kind="stable")
        rows = rows[_first_of_each(factorize(truth[rows]).codes, self.quota)]
        scores = {
            name: np.concatenate([own, other.scores[name]])[rows]
            for name, own in self.scores.items()
        }
        return Excerpt(keys[rows], truth[rows], scores, self.quota)


def places_in_class(codes: Array) -> Array:
    """For each row, how many earlier rows have its code."""
    order = np.argsort(codes.astype(np.uint16), kind="stable")  # 16 bits sort by radix
    sizes = np.bincount(codes)
    places = np.empty(len(codes), np.int64)
    places[order] = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


def _first_of_each(codes: Array, quota: int) -> Array:
    return np.flatnonzero(places_in_class(codes) < quota)


def _by_group(rows: Array, groups: Array, truth: Coded) -> Array:
    """For each class in each group, some of its rows, which stand for it by their mean.

    The rows of a group are alike, and one by one would pass for more evidence than they are.
    """
    coded = factorize(groups[rows])
    cells = coded.codes.astype(np.int64) * len(truth.values) + truth.codes[rows]
    order = np.argsort(cells, kind="stable")
    _, starts, sizes = np.unique(cells[order], return_index=True, return_counts=True)
    n_members = _MEMBERS if len(coded.values) < _MANY_GROUPS else 1
    members = order[starts[:, None] + sizes[:, None] * np.arange(n_members) // n_members]
    return np.asarray(rows[members[np.argsort(members[:, 0])]])


def _reduced(scores: Array, members: Array) -> Array:
    def mean(rows: Array) -> Array:
        return scores[rows[:, 0]] if rows.shape[1] == 1 else scores[rows].mean(axis=1, dtype=float)

    if scores.shape[1] <= _MOST_COLUMNS_KEPT:
        return mean(members)
    parts = stretches(len(members), 128)
    return np.concatenate([mean(members[part]).argmax(axis=1) for part in parts])


def require_class_scores(
    excerpt: Excerpt, arrangement: Arrangement, *, is_declared: bool, are_logits: bool
) -> None:
    """Refuse two models taken for one, and columns in another order than the classes."""
    labels = arrangement.classes.labels
    truth = arrangement.classes.encode(factorize(excerpt.truth)).astype(np.int64)
    if truth.min() == truth.max():
        return
    for name, scores in excerpt.scores.items():
        header = arrangement.headers.get(name)
        if are_logits and scores.ndim == 2:  # A softmax ignores what a row's logits share.
            scores = np.exp(np.subtract(scores, scores.max(axis=1, keepdims=True), dtype=float))
            scores /= scores.sum(axis=1, keepdims=True)
        elif len(labels) == 2 and _are_two_markers(truth, scores, header):
            raise InputError(
                f"The two columns of `{name}` would be one model's scores for the classes "
                f"{listing(labels)}, but they do not behave so: one should fall as the other "
                "rises. To set two models or markers against each other, use compare. If they are "
                "one model's logits, set `logits=True`."
            )
        class_of = np.argsort(arrangement.orders.get(name, range(len(labels))))
        better = (
            None if is_declared else _better_pairing(truth, class_of[_votes(scores)], len(labels))
        )
        if better is None:
            continue
        moves = [
            f"column {header.names[column] if header else column!r} fits {labels[better[now]]!r}, "
            f"not {labels[now]!r}"
            for column, now in enumerate(class_of)
            if better[now] != now
        ]
        remedy = (
            "Check the names of the columns, and how the truth is coded. If both are right, list "
            "the classes in `labels`."
            if header and header.classes
            else f"If the columns are in the order {listing(labels[i] for i in better[class_of])}, "
            "say so with `labels`, which also settles any other order."
        )
        raise InputError(
            f"Another pairing of the columns of `{name}` with the classes fits far better: "
            f"{first_few(moves, _MOST_MOVES_NAMED)}. {remedy}"
        )


def confidence_votes(columns: Columns) -> dict[str, int]:
    """Whether a score looks like the probability of whichever class was predicted.

    That is never below 1 / K, and unlike a score for one class it does not tell the predictions
    apart.
    """
    votes, truth = {}, columns.coded["y_true"]
    for name, predicted in columns.coded.items():
        own = name.replace("y_pred", "y_score", 1)
        scores = columns.numeric.get(own)
        if own == name or scores is None or scores.ndim > 1:
            continue
        rows = spread(len(scores), _ROWS_SAMPLED)
        sample, codes, k = scores[rows], predicted.codes[rows], max(len(predicted.values), 2)
        if sample.max() <= 0 or sample.min() > 1:  # It may be a log-probability, or a percentage.
            is_right = np.equal(*(np.asarray(one[rows], object) for one in (predicted, truth)))
            if _rises_where_right(sample.astype(float), codes, is_right):
                sample = np.exp(sample.astype(float)) if sample.max() <= 0 else sample / 100
        message = (
            f"`{own}` looks like the confidence in `{name}`, not a score for the positive class: "
            "it is high whichever class is predicted. Give it as `y_confidence`. If it is a score, "
            f"leave out `{name}`, or evaluate the two apart."
        )
        if not 1 / k <= sample.min() <= sample.max() <= 1:
            votes[message] = -len(scores)
        elif len(rows) >= _LEAST_ROWS and len(present := np.unique(codes)) > 1:
            sides = ((sample[codes == code], sample[codes != code]) for code in present)
            is_mixed = all(
                one.mean() <= rest.max() and one.min() < rest.mean() for one, rest in sides
            )
            votes[message] = len(scores) if is_mixed and np.ptp(sample) else 0
    return votes


def _rises_where_right(scores: Array, predicted: Array, is_right: Array) -> bool:
    """Whether it does so in two predicted classes, as a score for one class would in only one."""
    sides = (np.column_stack([scores, is_right])[predicted == own] for own in np.unique(predicted))
    z = [_standardized(own).prod(axis=1).sum() / math.sqrt(len(own)) for own in sides]
    return sum(own > _CLEAR / 2 for own in z) >= 2


def class_score_votes(columns: Columns) -> dict[str, int]:
    """Whether a confidence in one of two classes looks like the probability of a fixed class.

    That tells the predictions apart. So may a confidence, but if one threshold t made them, then
    those in one class are at least t and those in the other at least 1 - t.
    """
    votes = {}
    for own in (own for own in columns.numeric if own.startswith("y_confidence")):
        name, rows = own.replace("y_confidence", "y_pred", 1), spread(columns.n_rows, _MOST_SCANNED)
        if name in columns.numeric:
            codes = columns.numeric[name][rows]
        elif len({*columns.coded[name].values, *columns.coded["y_true"].values}) == 2:
            codes = columns.coded[name].codes[rows]
        else:
            continue
        sample = columns.numeric[own][rows]
        sides = sample[codes == 0], sample[codes != 0]
        if not all(map(len, sides)):
            continue
        low, high = (side.astype(float) for side in sorted(sides, key=np.mean))
        is_score = low.max() <= high.min() and low.min() + high.min() < 1 - _ROUNDED
        is_score = is_score and low.min() < high.max() and not _may_be_drawn(low, high)
        votes[
            f"`{own}` looks like the probability of one class, not the confidence in `{name}`: it "
            "is high where that class is predicted, and low elsewhere. Give it as `y_score`."
        ] = columns.n_rows * (1 if is_score else -1)
    return votes


def _may_be_drawn(low: Array, high: Array) -> bool:
    """Whether each prediction may have been sampled with its confidence, as an LLM's is.

    It tests the number of each class, and then calibration as Spiegelhalter (1986) does.
    """
    chances = np.append(low, high)
    weights = np.stack([np.repeat([1, -1], [len(low), len(high)]), 1 - 2 * chances])
    surprise, variance = weights @ (1 - chances), weights**2 @ (chances * (1 - chances))
    return bool((surprise**2 <= _CLEAR**2 * (variance + 0.5)).all())


def label_order_votes(columns: Columns, falling: Collection[str]) -> dict[str, int]:
    """Whether a model's columns for several labels clearly follow one another's truth.

    `falling` names the scores that are lower for a positive.
    """
    rows, labels = spread(columns.n_rows, _ROWS_SAMPLED), slice(_MOST_LABELS_CHECKED)
    groups = columns.numeric.get("groups")
    groups = None if groups is None else factorize(groups[rows]).codes
    marks = columns.numeric["y_true"][rows, labels]
    is_known = marks != MISSING
    shares = (marks == 1).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
    truth, votes = _standardized(np.where(is_known, marks, shares)), {}
    for name, table in columns.numeric.items():
        if name.startswith(("y_pred", "y_score")) and len(rows) >= _LEAST_ROWS:
            sign = -1 if name in falling else 1
            fits = _labels_fitted(truth, sign * _standardized(table[rows, labels]), groups)
            moves = [f"column {column} fits label {label}" for column, label in fits.items()]
            if moves:
                votes[
                    f"The columns of `{name}` seem to be in another order than the labels of "
                    f"`y_true`. Counting from 0, {first_few(moves, _MOST_MOVES_NAMED)}. Put both "
                    "in the same order, or give both as frames whose columns are named after the "
                    "labels."
                ] = columns.n_rows
    return votes


def _labels_fitted(truth: Array, scores: Array, groups: Array | None) -> dict[int, int]:
    """By column, the label that it fits clearly better than its own, where two or more trade."""
    n, k = truth.shape
    fits = truth.T @ scores
    best, own = fits.argmax(axis=0), np.maximum(np.diag(fits), 0)
    gain = fits[best, np.arange(k)] - np.maximum(own, own[best])
    # Bernstein's bound on a gain by chance holds for rare labels and for outlying scores too.
    largest = abs(truth).max(axis=0)[best] * abs(scores).max(axis=0)
    least = 2 * math.log(k / _BY_CHANCE**0.5)
    is_clear = (gain > 0) & (gain**2 > least * (n + largest * gain / 3))
    # The rows of a group are alike, so the gain must also be common to the groups.
    if groups is not None:
        for column in np.flatnonzero(is_clear):
            by_row = (truth[:, best[column]] - truth[:, column]) * scores[:, column]
            gains = np.bincount(groups, by_row)
            is_clear[column] = gains.sum() ** 2 > least * (gains @ gains)
    moved = {int(column): int(best[column]) for column in np.flatnonzero(is_clear)}
    # A strong column may fit a related label whose own column is weak, but then that one stays.
    return moved if moved.keys() & moved.values() else {}


def _are_two_markers(truth: Array, scores: Array, header: Header | None) -> bool:
    """Whether two columns look like two models' scores, and not like one model's two classes."""
    first, second = mid_ranks(scores[:, 0]), mid_ranks(scores[:, 1])
    # One column never rises as the other does, as with p and 1 - p.
    if (np.diff(first[np.lexsort((-first, second))]) <= 0).all():
        return False
    first, second, truth = _standardized(np.stack([first, second, truth], axis=1)).T
    n, correlation = len(truth), float(np.mean(first * second))
    if correlation < _OPPOSED:
        return False
    if header and not header.classes:
        return True
    # Two logits need not mirror each other, but they lean to opposite classes about equally.
    weak, strong = sorted((float(first @ truth) / n, float(second @ truth) / n), key=abs)
    if weak * strong < -(strong**2) / 4:
        return False
    lean = abs(weak + strong) / math.sqrt(2 + 2 * correlation)
    return max(lean, correlation) * math.sqrt(n - 1) > _CLEAR


def _standardized(scores: Array) -> Array:
    with np.errstate(all="ignore"):
        centred = scores.astype(float)
        centred -= centred.mean(axis=0)
        scaled = centred / np.sqrt(np.square(centred).mean(axis=0))
    return np.where(np.isfinite(scaled), scaled, 0)


def _votes(scores: Array) -> Array:
    """Each row's highest column in z-scores, as a rare class may never have the top raw score."""
    return scores if scores.ndim == 1 else _standardized(scores).argmax(axis=1)


def _better_pairing(truth: Array, votes: Array, k: int) -> Array | None:
    """The class that each class's scores fit best, or None unless that is clearly better."""
    if np.count_nonzero(truth != votes) < _CLEAR**2:
        return None
    best = _best_pairing(truth, votes, k)
    gain = _gain(truth, votes, best)
    # The best of k! pairings gains something by chance, so the bound allows for all of them.
    if gain > math.sqrt(_CLEAR**2 + 2 * math.lgamma(k + 1)):
        return best
    if gain < _CLEAR:
        return None
    # A smaller gain counts if the pairing chosen on half of the rows also gains on the other half.
    half = places_in_class(truth) % 2 == 0
    chosen = _best_pairing(truth[half], votes[half], k)
    return best if _gain(truth[~half], votes[~half], chosen) > _CLEAR else None


def _best_pairing(truth: Array, votes: Array, k: int) -> Array:
    """Pair voted with true classes greedily, by how far their counts exceed those of chance."""
    cells, counts = np.unique(votes * k + truth, return_counts=True)
    voted, true = np.divmod(cells, k)
    chance = np.bincount(votes)[voted] * np.bincount(truth)[true] / len(truth)
    excess = counts - chance + (voted == true) / 2  # a tie goes to the pairing as it stands
    order = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > 0)]
    unmoved = zip(range(k), range(k), strict=True)
    pairing, free = np.full(k, -1), set(range(k))
    for vote, label in (*zip(voted[order].tolist(), true[order].tolist(), strict=True), *unmoved):
        if label in free and pairing[vote] < 0:
            pairing[vote] = label
            free.remove(label)
    pairing[pairing < 0] = sorted(free)
    return pairing


def _gain(truth: Array, votes: Array, pairing: Array) -> float:
    """McNemar's z for the pairing against the present one, or 0 unless it is far better."""
    before, after = votes == truth, pairing[votes] == truth
    won, lost = np.count_nonzero(after & ~before), np.count_nonzero(before & ~after)
    if not won:
        return 0.0
    # Even a useless model gains if its favourite column goes to the commonest class.
    sizes = np.bincount(truth, minlength=len(pairing))
    luck = max(float((sizes[pairing[votes]] - sizes[votes]).mean()), 0)
    return (won - lost - luck) / math.sqrt(won + lost) if won - luck > _FAR_BETTER * lost else 0.0
