"""Labels that are probably not what they seem: predictions in another coding, and padding."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.coded import Coded
from fasteval._inputs.columns import Columns, is_number
from fasteval._inputs.errors import listing, plural
from fasteval._inputs.headers import spelling

LabelCounts: TypeAlias = Mapping[str, Counter[Any]]  # by argument name, with "y_true" among them

_REAL_SHARE = 0.05
_BEYOND_CHANCE = 10  # predictions of a class that the truth of a small sample may just lack
_LEAST_AT_THE_ENDS = 6
_NEGATIVE_PADDING = (-100, -99, -999, -9999)
_POSITIVE_PADDING = (255, 999, 9999, 65535)
_TEXT_PADDING = ("-100", "[PAD]", "<pad>", "<PAD>")
_HOW_TO_DROP = (
    'Remove those rows from every column, or make the label missing and give `nan_policy="omit"`.'
)


def count_labels(columns: Columns, *, is_whole: bool) -> LabelCounts:
    """How many observations have each label, in each column of labels.

    If these are all the rows (`is_whole`), their distinct labels usually rule out any warning, and
    then nothing is counted.
    """
    coded = {name: column for name, column in columns.coded.items() if name.startswith("y_")}
    if is_whole:
        found = {name: set(column.values.tolist()) for name, column in coded.items()}
        truth = found.pop("y_true")
        if all(own <= truth for own in found.values()) and _padding(truth, found) is None:
            return {}
    return {name: _counts(own, columns.numeric.get("frequency")) for name, own in coded.items()}


def coding_warnings(counts: LabelCounts) -> Iterator[str]:
    """Warnings of padding and of mismatched codings. They do not apply if `labels` was given."""
    if not counts:
        return
    truth = counts["y_true"]
    predictions = {name: own for name, own in counts.items() if name != "y_true"}
    if (padding := _padding(truth, predictions)) is not None:
        yield (
            f"`y_true` holds {padding!r} in {plural(truth[padding], 'row')}, which looks "
            f"like padding but is counted as a class. {_HOW_TO_DROP}"
        )
    for name, predicted in predictions.items():
        unseen = Counter({label: n for label, n in predicted.items() if label not in truth})
        if unseen and _is_coded_otherwise(truth, predicted, unseen):
            yield (
                f"{unseen.total():,} of the {predicted.total():,} predictions in `{name}` name "
                f"a class that `y_true` never has: {_listed(unseen)}, where the truth has "
                f"{_listed(truth)}. They all count as errors. Code both columns alike or, if the "
                "classes are right, list them all in `labels`."
            )


def padding_advice(truth: Array) -> str:
    """What to add to an error about the classes, if one of them looks like padding."""
    padding = _padding(truth.tolist(), {})
    if padding is None:
        return ""
    return f" The label {padding!r} looks like padding. {_HOW_TO_DROP}"


def _counts(column: Coded, frequency: Array | None) -> Counter[Any]:
    counts = np.zeros(len(column.values))
    if len(counts) == 2 and frequency is None:
        ones = np.count_nonzero(column.codes)
        counts += len(column) - ones, ones
    else:
        for rows in stretches(len(column), 1 << 18):
            weights = None if frequency is None else frequency[rows].astype(float)
            counts += np.bincount(column.codes[rows], weights, len(counts))
    return Counter(dict(zip(column.values.tolist(), map(int, counts), strict=True)))


def _is_coded_otherwise(truth: Counter[Any], predicted: Counter[Any], unseen: Counter[Any]) -> bool:
    """Whether the predicted labels that the truth lacks (`unseen`) point to another coding."""
    # By Good and Turing, about as many new rows fall in unseen classes as there are classes seen
    # once. So a small sample of many classes may lack most of them by chance alone.
    n_single = sum(n == 1 for n in truth.values())
    spellings = set(map(spelling, truth))
    n_respelled = sum(n for label, n in unseen.items() if spelling(label) in spellings)
    if n_respelled >= max(n_single, 1):
        return True
    if len(truth) == len(unseen) == 1:  # a test set of one class, and errors on it
        return False
    if {frozenset(truth), frozenset(predicted)} == {frozenset({0, 1}), frozenset({-1, 1})}:
        return True
    if len(unseen) == len(predicted) > 1 and not n_single:
        return True
    if _is_shifted(truth, predicted):
        return True
    return unseen.total() >= max(_REAL_SHARE * predicted.total(), _BEYOND_CHANCE + 3 * n_single)


def _is_shifted(truth: Counter[Any], predicted: Counter[Any]) -> bool:
    """Whether one column numbers its classes from 0 and the other from 1.

    Only the lowest and the highest label can show this, as the columns share all the others.
    """
    if not all(map(is_number, (*truth, *predicted))):
        return False
    lower, upper = sorted((truth, predicted), key=min)
    return (
        (min(lower), min(upper), max(lower) + 1) == (0, 1, max(upper))
        and min(lower[0], upper[max(upper)]) > 1
        and lower[0] + upper[max(upper)] >= _LEAST_AT_THE_ENDS
    )


def _padding(truth: Collection[Any], predictions: Mapping[str, Collection[Any]]) -> Any:
    """A usual mark for "no label" that stands apart from the other classes, or None."""
    for mark in (*_TEXT_PADDING, *_NEGATIVE_PADDING, -1, *_POSITIVE_PADDING):
        if mark not in truth:
            continue
        if isinstance(mark, str):
            return mark
        others = [label for label in truth if label != mark]
        if not others or not all(map(is_number, others)):
            continue
        if mark in _NEGATIVE_PADDING:
            if min(others) >= -1 and (-mark not in others or len(others) > 2):
                return mark
        # -1 and the positive marks can be real classes, but a model would then predict them.
        elif min(others) >= 0 and not any(mark in own for own in predictions.values()):
            is_dense = len(others) > max(max(others) / 2, 2 if mark == -1 else 1)
            if is_dense and (mark == -1 or max(others) < 0.8 * mark):
                return mark
    return None


def _listed(labels: Collection[Any]) -> str:
    return listing(sorted(int(label) if isinstance(label, float) else label for label in labels))
