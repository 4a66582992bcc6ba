"""Labels that are not what they seem: another coding, padding, placeholders, or sets of labels.

Each check refuses. None applies if `labels` lists the classes.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.categories import MISSING_MARKS, UNKNOWN_MARKS
from fasteval._inputs.coded import Coded
from fasteval._inputs.columns import Columns
from fasteval._inputs.containers import is_number
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.headers import spelling

LabelCounts: TypeAlias = Mapping[str, Counter[Any]]  # by argument name, with "y_true" among them

_REAL_SHARE = 0.05
_BEYOND_CHANCE = 10  # predictions of a class that the truth of a small sample may just lack
_LEAST_AT_THE_ENDS = 6
_MOST_UNLUCKY = 50
_ALPHABET = 26
_NEGATIVE_PADDING = (-100, -99, -999, -9999)
_POSITIVE_PADDING = (255, 999, 9999, 65535)
_TEXT_PADDING = ("-100", "[PAD]", "<pad>", "<PAD>")
_NO_ANSWER = {"", "abstain", "invalid", "reject", *MISSING_MARKS, *UNKNOWN_MARKS}
_LIST_THEM = "list all the classes in `labels`."
# The pattern excludes 007 and 1E5, which are more likely codes than numbers.
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,40})([.,][0-9]+)?([eE][-+][0-9]{1,3})?")
_BRACKETED_LIST = re.compile(r"""[\[{]\s*(['"]).*\1\s*,\s*\1.*\1\s*[\]}]""")


def number_in(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def folded(text: str) -> str:
    """A key that ignores letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def look_alikes(texts: Collection[str]) -> Iterator[tuple[str, str]]:
    """Pairs of different texts that probably mean the same."""
    if len(texts) > _ALPHABET and all(len(text) == 1 for text in texts):
        return  # The classes are characters, whose case matters.
    first_of: dict[object, str] = {}
    for text in texts:
        number = number_in(text)
        first = first_of.setdefault(folded(text) if number is None else number, text)
        if first != text:
            yield first, text


def count_labels(columns: Columns, *, is_whole: bool) -> LabelCounts:
    """How many observations have each label, in each column of labels.

    If these are all the rows (`is_whole`) and every prediction names a true class, no check needs
    the counts, and each is given as 1.
    """
    coded = {name: column for name, column in columns.coded.items() if name.startswith("y_")}
    if is_whole:
        found = {name: Counter(column.values.tolist()) for name, column in coded.items()}
        if all(own.keys() <= found["y_true"].keys() for own in found.values()):
            return found
    return {name: _counts(own, columns.numeric.get("frequency")) for name, own in coded.items()}


def require_single_classes(truth: Collection[Any], settled: Collection[Any]) -> None:
    """The checks that no later rows could overturn. Other arguments name the `settled` labels."""
    if (mark := _padding(truth, [truth], settled)) is not None:
        raise _padded(mark)
    texts = [label for label in truth if isinstance(label, str)]
    for first, second in look_alikes(texts):
        raise InputError(
            f"`y_true` holds both {first!r} and {second!r}. Spell them alike or, if they differ, "
            f"{_LIST_THEM}"
        )
    _refuse_sets(texts, "y_true")


def require_alike_codings(
    counts: LabelCounts, settled: Collection[Any], *, has_class_scores: bool = False
) -> None:
    """The checks that need all the rows. With `has_class_scores`, each class has its own column."""
    if not counts:
        return
    truth = counts["y_true"]
    predictions = {name: own for name, own in counts.items() if name != "y_true"}
    if not has_class_scores:
        if (mark := _padding(truth, predictions.values(), settled)) is not None:
            raise _padded(mark)
        _refuse_placeholders(truth, predictions.values(), settled)
    for name, predicted in predictions.items():
        known = {*truth, *settled}
        unseen = Counter({label: n for label, n in predicted.items() if label not in known})
        if unseen and _is_coded_otherwise(truth, predicted, unseen):
            raise InputError(
                f"{unseen.total():,} of the {predicted.total():,} predictions in `{name}` name "
                f"a class that `y_true` never has: {_listed(unseen)}, where the truth has "
                f"{_listed(truth)}. Code both columns alike or, if the classes are right, list "
                "them all in `labels`."
            )
        if unseen:
            _refuse_sets([label for label in (*truth, *unseen) if isinstance(label, str)], name)


def padding_advice(truth: Array) -> str:
    """What to add to an error about the classes, if one of them looks like padding."""
    mark = _padding(truth.tolist(), [], ())
    return "" if mark is None else f" The label {mark!r} looks like padding. {_how_to_drop(mark)}"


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
    spellings = set(map(spelling, truth))
    if any(spelling(label) in spellings for label in unseen) and len(truth) <= _ALPHABET:
        return True
    # By Good and Turing, about as many new rows fall in unseen classes as there are classes seen
    # once. So a small sample of many classes may lack most of them by chance alone.
    n_single = sum(n == 1 for n in truth.values())
    if sum(n for label, n in unseen.items() if spelling(label) in spellings) > n_single:
        return True
    if len(truth) == len(unseen) == 1:  # a test set of one class, and errors on it
        return False
    if {frozenset(truth), frozenset(predicted)} == {frozenset({0, 1}), frozenset({-1, 1})}:
        return True
    # A few guesses among many classes may all miss the truth's, but then they have more labels.
    may_be_guesses = len(predicted) > len(truth) and predicted.total() < _MOST_UNLUCKY
    if len(unseen) == len(predicted) > 1 and not n_single and not may_be_guesses:
        return True
    if _is_shifted(truth, predicted):
        return True
    # A class that is only predicted, such as "abstain", is no fault unless it replaces a true one.
    lacking = [n for label, n in truth.items() if label not in predicted]
    foreign = [n for label, n in unseen.items() if folded(str(label)) not in _NO_ANSWER]
    n_replaced = sum(map(min, sorted(lacking, reverse=True), sorted(foreign, reverse=True)))
    return n_replaced >= max(_REAL_SHARE * predicted.total(), _BEYOND_CHANCE + 3 * n_single)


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


def _padding(
    truth: Collection[Any], predictions: Collection[Collection[Any]], settled: Collection[Any]
) -> Any:
    """A usual mark for "no label" that stands apart from the other classes, or None."""
    for mark in (*_TEXT_PADDING, *_NEGATIVE_PADDING, -1, *_POSITIVE_PADDING):
        if mark not in truth or mark in settled:
            continue
        if isinstance(mark, str):
            return mark
        others = [label for label in truth if label != mark]
        if not others or not all(type(own) is int or is_number(own) for own in others):
            continue
        if mark in _NEGATIVE_PADDING:
            if min(others) >= -1 and (-mark not in others or len(others) > 2):
                return mark
        # -1 and the positive marks can be real classes, but a model would then predict them.
        elif min(others) >= 0 and not any(mark in own for own in predictions):
            is_dense = len(others) > max(max(others) / 2, 2 if mark == -1 else 1)
            if is_dense and (mark == -1 or max(others) < 0.8 * mark):
                return mark
    return None


def _padded(mark: Any) -> InputError:
    return InputError(f"`y_true` holds {mark!r}, which looks like padding. {_how_to_drop(mark)}")


def _how_to_drop(mark: Any) -> str:
    return f"Leave those rows out with `ignore_index={mark!r}` or, if it is a class, {_LIST_THEM}"


def _refuse_placeholders(
    truth: Collection[Any], predictions: Collection[Collection[Any]], settled: Collection[Any]
) -> None:
    """A word such as "unknown" is a class if a model predicts it, or if it is one of only two."""
    for label in (own for own in truth if isinstance(own, str) and own not in settled):
        may_be_a_class = len(truth) <= 2 or any(label in own for own in predictions)
        word = folded(label).replace("_", " ")
        if not word or word in MISSING_MARKS or (word in UNKNOWN_MARKS and not may_be_a_class):
            raise InputError(
                f"`y_true` holds {label!r}, which looks like a mark for a missing label. "
                f"{_how_to_drop(label)}"
            )


def _refuse_sets(texts: Collection[str], name: str) -> None:
    if texts and (found := _label_set(texts)):
        raise InputError(
            f"`{name}` holds {found!r}, which looks like a set of labels. Give `multilabel=True` "
            "with a column of 0 and 1 for each label (on the command line, --label-separator makes "
            f"them) or, if it is one class, {_LIST_THEM}"
        )


def _label_set(texts: Collection[str]) -> str | None:
    """A text whose parts are labels themselves. The parts of a path, as in animal|cat, are not."""
    singles = set(texts)
    for separator in "|;, +":
        split = {text: [part.strip() for part in text.split(separator)] for text in texts}
        sets = {text: parts for text, parts in split.items() if len(parts) > 1 and all(parts)}
        found = [text for text, parts in sets.items() if singles.issuperset(parts)]
        if separator in "|;":
            firsts = {parts[0] for parts in sets.values()}
            found += [text for text, parts in sets.items() if firsts & set(parts[1:])]
        # Names such as "black bean" are often made of other names, but seldom most of them.
        if found and (separator in "|;," or len(found) > max(len(texts) / 4, 1)):
            return found[0]
    return next(filter(_BRACKETED_LIST.fullmatch, texts), None)


def _listed(labels: Iterable[Any]) -> str:
    return listing(sorted(int(label) if isinstance(label, float) else label for label in labels))
