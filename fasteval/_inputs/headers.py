"""Which class each column of a frame of scores is named after."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, TypeAlias, cast

from fasteval._inputs.arrays import Array
from fasteval._inputs.cells import converted
from fasteval._inputs.classes import Classes, declared_classes
from fasteval._inputs.containers import Headed, column_names, field_names, only_column
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.limits import require_few_classes
from fasteval._inputs.partitioned import BatchColumn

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
    if isinstance(table, Headed | BatchColumn):
        return None if table.headers is None else list(table.headers)
    if not hasattr(type(table), "columns"):
        return field_names(table)
    return field_names(only_column(table)) or [str(name) for name in column_names(table)]


def are_default_names(names: Sequence[str]) -> bool:
    """Whether the columns only have the numbers that pandas or Polars gives to unnamed ones."""
    return all(name in (str(i), f"column_{i}") for i, name in enumerate(names))


def arrange(scores: Mapping[str, Any], classes: Classes, *, is_declared: bool) -> Arrangement:
    """Match each model's columns to the classes. `is_declared` says that `labels` was given."""
    labels = list(classes.labels)
    headers = {name: h for name, frame in scores.items() if (h := Header.of(frame, labels))}
    named = {name: h.classes for name, h in headers.items() if h.classes and h.classes != labels}
    if is_declared:
        for name in named:
            raise InputError(
                f"The columns of `{name}` are {listing(headers[name].names)}, but `labels` has the "
                f"classes in the order {listing(labels)}. Put both in the same order."
            )
        return Arrangement(classes, {}, headers)
    # Where every model spells out the same order, the classes take it, and no scores are copied.
    if (
        len(named) == len(scores)
        and len({tuple(order) for order in named.values()}) == 1
        and all(header.is_exact for header in headers.values())
        and not classes.is_declared
    ):
        labels = next(iter(named.values()))
        positive = None if classes.positive is None else labels.index(classes.pos_label)
        return Arrangement(replace(classes, labels=tuple(labels), positive=positive), {}, headers)
    orders = {}
    for name, own in named.items():
        column_of = {label: column for column, label in enumerate(own)}
        orders[name] = tuple(column_of[label] for label in labels)
    return Arrangement(classes, orders, headers)


def in_order(scores: Array, order: Order | None) -> Array:
    return scores if order is None else scores[:, order]


def classes_named(names: Sequence[str], labels: Sequence[Any]) -> list[Any] | None:
    """The class of each name, whatever its case, numeric type, or common prefix and suffix."""
    return with_absent_classes(names, labels) if len(names) == len(labels) else None


def with_absent_classes(names: Sequence[str], labels: Sequence[Any]) -> list[Any] | None:
    """Like `classes_named`, but a name may also stand for a class that is not among `labels`."""
    label_of = {spelling(label): label for label in labels}
    if not len(names) >= len(labels) == len(label_of):
        return None
    folded = [name.casefold() for name in names]
    n_before, n_after = n_shared(folded), n_shared([name[::-1] for name in folded])
    probes = range(len(names) - len(labels) + 1)  # One of so many names must be a label's.
    # The labels may share a prefix or a suffix themselves, so the shortest cuts are tried first.
    for start in range(n_before + 1):
        for cut in range(n_after + 1):
            if any(spelling(folded[i][start : len(folded[i]) - cut]) in label_of for i in probes):
                cores = [name[start : len(name) - cut] for name in folded]
                keys = list(map(spelling, cores))
                if set(keys) >= set(label_of) and len(set(keys)) == len(keys):
                    texts = (name[start : len(name) - cut] for name in names)
                    return _typed([label_of.get(*pair) for pair in zip(keys, texts, strict=True)])
    return None


def _typed(labels: list[Any]) -> list[Any] | None:
    """Beside classes that are numbers, those from names must be numbers too."""
    if all(isinstance(label, str) for label in labels):
        return labels
    keys = [spelling(label) if isinstance(label, str) else label for label in labels]
    if any(isinstance(key, str) for key in keys):
        return None
    return [int(key) if isinstance(key, Decimal) else key for key in keys]


def without_affixes(names: Sequence[str]) -> list[str]:
    """The names less the prefix and the suffix that they all share."""
    start, cut = n_shared(names), n_shared([name[::-1] for name in names])
    return [name[start : len(name) - cut] for name in names]


def spelling(label: Any) -> Any:
    """A normal form of a label, in which "Yes" equals "yes ", and 1 equals "1.0" and True."""
    text = str(label).strip().casefold().replace(" ", "_")
    return Decimal(text) if _NUMBER.fullmatch(text) else _TRUTH_VALUES.get(text, text)


def n_shared(names: Sequence[Sequence[str]]) -> int:
    """The length of the common prefix."""
    differing = (i for i, letters in enumerate(zip(*names, strict=False)) if len(set(letters)) > 1)
    return next(differing, min(map(len, names)))


def label_names(table: Any, name: str, labels: Any) -> list[Any] | None:
    """The labels' names, from `labels` or else from the table's headers. None if it has none."""
    if labels is not None:
        return list(declared_classes(labels, None).labels)
    if (names := _names(table)) is None:
        return None
    if len(set(names)) < len(names):
        raise InputError(
            f"The columns of `{name}` are {listing(names)}. Give each label a name of its own, or "
            "name them with `labels`."
        )
    numbers = list(range(len(names)))
    # The truth came first without names, so its columns go by their numbers.
    return numbers if name != "y_true" and set(names) == set(map(str, numbers)) else names


def order_in(table: Any, name: str, labels: Sequence[Any] | None) -> list[int] | None:
    """Each label's column in a frame, or None unless its headers name the labels."""
    names = header_names(table)
    if not names or not labels or len(names) != len(labels):
        return None
    if _names(table) is None and set(names) != set(map(str, labels)):
        return None
    return order_of(names, labels, f"The columns of `{name}`")


def order_of(names: Sequence[str], labels: Sequence[Any], subject: str) -> list[int] | None:
    """Each label's position in `names`, or None if the names are unrelated to the labels."""
    texts = [str(label) for label in labels]
    if sorted(names) == sorted(texts):
        return [names.index(text) for text in texts]
    if (named := classes_named(names, labels)) is not None:
        return [named.index(label) for label in labels]
    if (named := classes_named(texts, names)) is not None:
        return [names.index(own) for own in named]
    if (named := classes_named(names, cores := without_affixes(texts))) is not None:
        return [named.index(core) for core in cores]
    if any(own in texts and own != text for own, text in zip(names, texts, strict=True)):
        raise InputError(
            f"{subject} are {listing(names)}, but the labels are {listing(labels)}. Give both the "
            "same names, or the same order."
        )
    return None


def reordered(frame: Any, order: Sequence[int]) -> Any:
    if isinstance(frame, BatchColumn):
        return frame.reordered(order)
    if isinstance(frame, Headed) or field_names(only_column(frame)):
        table, names = converted(frame, "table", "label scores"), header_names(frame) or []
        return Headed(cast(Array, table)[:, list(order)], tuple(names[place] for place in order))
    if hasattr(type(frame), "column_names"):
        return frame.select(order)
    return frame[[frame.columns[place] for place in order]]


def classes_of(n_labels: int, labels: Sequence[Any] | None) -> Classes:
    require_few_classes(n_labels, "y_true")
    if labels is not None and len(labels) != n_labels:
        raise InputError(
            f"The labels are {listing(labels)}, but `y_true` has {n_labels:,} columns. Name each "
            "column once in `labels`."
        )
    return Classes(tuple(labels or range(n_labels)), None, is_multilabel=True)


def _names(table: Any) -> list[str] | None:
    """None for an array, and for a frame whose columns were only numbered by its library."""
    names = header_names(table) or []
    return None if are_default_names(names) else names
