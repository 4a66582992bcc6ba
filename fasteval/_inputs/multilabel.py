"""Tables with a column for each label: their names and their order."""

from collections.abc import Sequence
from typing import Any, cast

from fasteval._inputs.arrays import Array
from fasteval._inputs.batches import BatchColumn
from fasteval._inputs.cells import converted
from fasteval._inputs.classes import Classes, declared_classes
from fasteval._inputs.containers import Headed, field_names, only_column
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.headers import are_default_names, classes_named, header_names, without_affixes
from fasteval._inputs.limits import require_few_classes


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
