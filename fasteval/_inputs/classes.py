"""Which classes there are, in which order, and which one is positive."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, count
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded, sorted_values
from fasteval._inputs.containers import is_missing, python_values
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.limits import require_few_classes


@dataclass(frozen=True)
class Classes:
    """The class labels in order, and the index of the positive one, or None if that is unknown.

    `is_declared` says that the user gave the order. With `is_multilabel`, the labels name the
    columns of the truth, and a row may have any number of them. Averages leave out the labels in
    `background`.
    """

    labels: tuple[Any, ...]
    positive: int | None
    is_declared: bool = field(default=False, compare=False)
    is_multilabel: bool = False
    background: tuple[Any, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def pos_label(self) -> Any:
        return None if self.positive is None else self.labels[self.positive]

    @cached_property
    def by_text(self) -> dict[str, int]:
        """Each class's index, under the text by which a metric names it."""
        return {str(label): index for index, label in reversed(list(enumerate(self.labels)))}

    def named(self, texts: tuple[str, ...]) -> Array:
        """The indexes of the classes with these texts."""
        if texts == self._texts:
            return np.arange(len(self))
        return np.array([self.by_text[text] for text in texts])

    @cached_property
    def _texts(self) -> tuple[str, ...]:
        return tuple(map(str, self.labels))

    @cached_property
    def foreground(self) -> list[int]:
        """The indexes of the classes that averages cover."""
        return [index for index, label in enumerate(self.labels) if label not in self.background]

    def require_positive(self, purpose: str, alternative: str = "", advice: str = "") -> int:
        if self.positive is None:
            raise InputError(
                f"{purpose} depends on which class is positive, and the labels are "
                f"{listing(self.labels)}. Name it with `pos_label`{alternative}.{advice}"
            )
        return self.positive

    def against_the_rest(self) -> "Classes":
        """The two classes that a score and a threshold tell apart, the negative one first."""
        positive = self.labels[self.require_positive("The meaning of a high score")]
        others = [label for label in self.labels if label != positive]
        rest = others[0] if len(others) == 1 else f"not {positive}"
        return Classes((rest, positive), 1, background=self.background)

    def among(self, occurs: Array) -> "Classes":
        """Only the marked classes, which must include the positive one."""
        labels = tuple(compress(self.labels, occurs.tolist()))
        positive = None if self.positive is None else labels.index(self.pos_label)
        return replace(self, labels=labels, positive=positive)

    def encode(self, column: Coded) -> Array:
        """Each row's index into `labels`."""
        index = {label: position for position, label in enumerate(self.labels)}
        positions = np.array([index[value] for value in column.values.tolist()], np.int64)
        return column.recoded(positions, np.empty(len(self))).codes


def find_classes(
    found: Mapping[str, Array], labels: Any, pos_label: Any, order: Sequence[Any] = ()
) -> Classes:
    """The classes of a call. `found` holds the distinct values of each column of labels.

    Without `labels` they are sorted, or come in the `order` of the truth's ordered categories.
    """
    for name, values in found.items():
        require_few_classes(len(values), name)
    seen = {name: [_plain(value) for value in values.tolist()] for name, values in found.items()}
    if labels is not None:
        classes = declared_classes(labels, pos_label)
        known = set(classes.labels)
        for name, items in seen.items():
            if unknown := [value for value in items if value not in known]:
                raise InputError(
                    f"`{name}` holds {listing(unknown)}, which `labels` does not list "
                    f"({listing(classes.labels)}). Add them, or remove those rows."
                )
        return classes
    names = "` with `".join(seen)
    ordered = sorted_values(dict.fromkeys(v for items in seen.values() for v in items), names)
    require_few_classes(len(ordered), names)
    ordered, places = _completed(ordered, single_label(pos_label)), dict(zip(order, count()))
    ordered.sort(key=lambda label: places.get(label, len(places)))
    return replace(_with_positive(ordered, pos_label), is_declared=bool(places))


def declared_classes(labels: Any, pos_label: Any) -> Classes:
    """Classes in the order that the user gave."""
    if isinstance(labels, str | bytes | set | frozenset) or not np.iterable(labels):
        raise InputError(f"`labels` must be a list of the classes in order, not {labels!r}.")
    items = [single_label(label, "labels") for label in python_values(labels)]
    require_few_classes(len(items), "labels")
    if not items or len(set(items)) < len(items) or any(map(is_missing, items)):
        raise InputError(f"`labels` must name each class once, but is [{listing(items)}].")
    return replace(_with_positive(items, pos_label), is_declared=True)


def _plain(value: Any) -> Any:
    return int(value) if isinstance(value, float | np.floating) and value.is_integer() else value


def single_label(value: Any, name: str = "pos_label") -> Any:
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, tuple) or not isinstance(value, Hashable):
        raise InputError(f"`{name}` must hold single labels, not {value!r}.")
    if name != "labels" and value is not None and is_missing(value):
        raise InputError(f"`{name}` is {value!r}, a missing value. Give one of the labels.")
    return value


def _completed(labels: list[Any], pos_label: Any) -> list[Any]:
    """Where only one class occurs, add the other if it can be known."""
    if len(labels) != 1:
        return labels
    (only,) = labels
    if isinstance(only, bool) and pos_label in (None, False, True):
        return [False, True]
    if pos_label is not None and pos_label != only:
        comparable = isinstance(pos_label, str) == isinstance(only, str)
        return sorted_values([only, pos_label], "pos_label") if comparable else labels
    return [-1, 1] if only == -1 else [0, 1] if only in (0, 1) else labels


def _with_positive(labels: Sequence[Any], pos_label: Any) -> Classes:
    pos_label = single_label(pos_label)
    if pos_label is None:
        usual = 1 in labels and (set(labels) <= {0, 1} or set(labels) <= {-1, 1})
        return Classes(tuple(labels), labels.index(1) if usual else None)
    if pos_label not in labels:
        raise InputError(
            f"`pos_label` is {pos_label!r}, but the labels are {listing(labels)}. "
            "Give one of those."
        )
    return Classes(tuple(labels), labels.index(pos_label))
