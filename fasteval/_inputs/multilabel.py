"""Tables with a column for each label: their names and their order."""

from collections.abc import Sequence
from typing import Any

from fasteval._inputs.classes import Classes, declared_classes, require_few_classes
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.headers import classes_named, header_names


def label_names(table: Any, name: str, labels: Any) -> list[Any] | None:
    """From `labels` or, without them, from the table's headers."""
    if labels is not None:
        return list(declared_classes(labels, None).labels)
    if (names := _names(table)) and len(set(names)) < len(names):
        raise InputError(
            f"The columns of `{name}` are {listing(names)}. Give each label a name of its own, or "
            "name them with `labels`."
        )
    return names


def lined_up(table: Any, name: str, labels: Sequence[Any] | None) -> Any:
    """A frame whose headers name the labels, with its columns in their order."""
    names = _names(table)
    if not names or not labels or len(names) != len(labels):
        return table
    order = order_of(names, labels, f"The columns of `{name}`")
    if order == list(range(len(names))):
        return table
    is_arrow = hasattr(type(table), "column_names")
    return table.select(order) if is_arrow else table[[table.columns[place] for place in order]]


def order_of(names: Sequence[str], labels: Sequence[Any], subject: str) -> list[int]:
    """Each label's place among as many names. Names of another kind pair by position."""
    texts = [str(label) for label in labels]
    if sorted(names) == sorted(texts):
        return [names.index(text) for text in texts]
    if (named := classes_named(names, labels)) is not None:
        return [named.index(label) for label in labels]
    if (named := classes_named(texts, names)) is not None:
        return [names.index(own) for own in named]
    if any(own in texts and own != text for own, text in zip(names, texts, strict=True)):
        raise InputError(
            f"{subject} are {listing(names)}, but the labels are {listing(labels)}. Give both the "
            "same names, or the same order."
        )
    return list(range(len(names)))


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
    return None if all(n in (str(i), f"column_{i}") for i, n in enumerate(names)) else names
