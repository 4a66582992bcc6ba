"""Which class each column of a frame of scores is named after."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.containers import column_names
from fasteval._inputs.errors import Caveats, InputError, listing

Order: TypeAlias = tuple[int, ...]  # for each class, the column that holds its scores

_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?")
_TRUTH_VALUES = {"false": 0, "true": 1}


@dataclass(frozen=True)
class Header:
    """The names of a frame's columns, and the class that each names (None if they name none).

    `is_exact` says that the names are spelled exactly as the labels are.
    """

    names: list[str]
    classes: list[Any] | None
    is_exact: bool

    @classmethod
    def of(cls, scores: Any, labels: Sequence[Any]) -> "Header | None":
        """None for an array, and for a frame whose columns were only numbered by its library."""
        if (names := header_names(scores)) is None:
            return None
        label_of = {str(label): label for label in labels}
        if sorted(names) == sorted(label_of):
            return cls(names, [label_of[name] for name in names], True)
        if len(names) < 2 or are_default_names(names):
            return None
        return cls(names, classes_named(names, labels), False)


@dataclass(frozen=True)
class Arrangement:
    """The classes, and how the columns of scores, by argument name, line up with them.

    `orders` has an entry only where a model's columns are not in the order of the classes.
    """

    classes: Classes
    orders: Mapping[str, Order]
    headers: Mapping[str, Header]


def header_names(table: Any) -> list[str] | None:
    """The names of a frame's columns as text, or None if the table is not a frame."""
    if not hasattr(type(table), "columns"):
        return None
    return [str(name) for name in column_names(table)]


def are_default_names(names: Sequence[str]) -> bool:
    """Whether the columns only have the numbers that pandas or Polars gives to unnamed ones."""
    return all(name in (str(i), f"column_{i}") for i, name in enumerate(names))


def arrange(
    scores: Mapping[str, Any], classes: Classes, caveats: Caveats, *, is_declared: bool
) -> Arrangement:
    """Match each model's columns to the classes. `is_declared` says that `labels` was given."""
    labels = list(classes.labels)
    headers = {name: h for name, frame in scores.items() if (h := Header.of(frame, labels))}
    named = {name: h.classes for name, h in headers.items() if h.classes and h.classes != labels}
    if is_declared:
        for name in named:
            if headers[name].is_exact:
                raise InputError(f"{_conflict(name, headers[name].names, labels)}.")
            caveats.add(loose_conflict(name, headers[name].names, labels))
        return Arrangement(classes, {}, headers)
    # Where every model spells out the same order, the classes take it, and no scores are copied.
    if (
        len(named) == len(scores)
        and len({tuple(order) for order in named.values()}) == 1
        and all(header.is_exact for header in headers.values())
    ):
        labels = next(iter(named.values()))
        positive = None if classes.positive is None else labels.index(classes.pos_label)
        return Arrangement(Classes(tuple(labels), positive), {}, headers)
    orders = {}
    for name, own in named.items():
        column_of = {label: column for column, label in enumerate(own)}
        orders[name] = tuple(column_of[label] for label in labels)
    return Arrangement(classes, orders, headers)


def in_order(scores: Array, order: Order | None) -> Array:
    return scores if order is None else scores[:, order]


def classes_named(names: Sequence[str], labels: Sequence[Any]) -> list[Any] | None:
    """The class of each name, whatever its case, numeric type, or common prefix and suffix."""
    label_of = {spelling(label): label for label in labels}
    if not len(names) == len(labels) == len(label_of):
        return None
    folded = [name.casefold() for name in names]
    n_before, n_after = _n_shared(folded), _n_shared([name[::-1] for name in folded])
    # The labels may share a prefix or a suffix themselves, so the shortest cuts are tried first.
    for start in range(n_before + 1):
        for cut in range(n_after + 1):
            if spelling(folded[0][start : len(folded[0]) - cut]) in label_of:
                cores = [spelling(name[start : len(name) - cut]) for name in folded]
                if set(cores) == set(label_of):
                    return [label_of[core] for core in cores]
    return None


def spelling(label: Any) -> Any:
    """A normal form of a label, in which "Yes" equals "yes ", and 1 equals "1.0" and True."""
    text = str(label).strip().casefold().replace(" ", "_")
    return Decimal(text) if _NUMBER.fullmatch(text) else _TRUTH_VALUES.get(text, text)


def loose_conflict(name: str, names: Sequence[str], labels: Sequence[Any]) -> str:
    return f"{_conflict(name, names, labels)}. As it is, `labels` decides."


def _conflict(name: str, names: Sequence[str], labels: Sequence[Any]) -> str:
    return (
        f"The columns of `{name}` are {listing(names)}, but the classes are in the order "
        f"{listing(labels)}. Put both in the same order"
    )


def _n_shared(names: Sequence[str]) -> int:
    """The length of the common prefix."""
    differing = (i for i, letters in enumerate(zip(*names, strict=False)) if len(set(letters)) > 1)
    return next(differing, min(map(len, names)))
