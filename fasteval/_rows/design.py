"""How rows stand for observations: their weights, frequencies and groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array
from fasteval._inputs.coded import Coded, factorize
from fasteval._inputs.columns import is_number
from fasteval._inputs.errors import InputError
from fasteval._kernels.buckets import hash_spans
from fasteval._rows.picking import pick
from fasteval._rows.sheets import product


@dataclass(frozen=True)
class Design:
    """Each column is None if absent. `groups` holds an integer that identifies each row's group."""

    weights: Array | None = None
    frequency: Array | None = None
    groups: Array | None = None

    def __getitem__(self, rows: Any) -> "Design":
        return Design(*(pick(c, rows) for c in (self.weights, self.frequency, self.groups)))

    @property
    def is_independent(self) -> bool:
        """Whether observations that look alike are interchangeable."""
        return self.weights is None and self.groups is None

    @property
    def has_columns(self) -> bool:
        return not self.is_independent or self.frequency is not None

    @property
    def observed_weights(self) -> Array:
        """What each row weighs in the data as they are; empty for 1."""
        weights = NOTHING if self.weights is None else self.weights
        return weights if self.frequency is None else product(self.frequency.astype(float), weights)

    @property
    def drawn_weights(self) -> Array:
        """What each row weighs for one draw of its unit; empty for 1."""
        if self.groups is not None:
            return self.observed_weights
        return NOTHING if self.weights is None else self.weights

    @cached_property
    def coded_groups(self) -> Coded:
        """The groups, numbered from 0."""
        assert self.groups is not None
        return factorize(self.groups)

    def class_of_each_group(self, truth: Array) -> Array:
        codes = self.coded_groups.codes
        classes = np.empty(len(self.coded_groups.values), truth.dtype)
        classes[codes] = truth
        if len(mixed := np.flatnonzero(classes[codes] != truth)):
            raise mixed_group(f"that of row {mixed[0]:,}", " (rows count from 0)")
        return classes


def mixed_group(which: str, aside: str = "") -> InputError:
    return InputError(
        f"`stratify=True` needs each group to hold one class, but {which} holds several{aside}. "
        "Leave it out."
    )


def group_keys(groups: Coded | Array, *, is_whole: bool) -> Array:
    """A number for each row's group.

    Unless these are all the rows, it depends only on the group's value, so that it is the same in
    every partition and process, whatever the column's type there.
    """
    if not isinstance(groups, Coded):
        return groups.astype(np.int64, copy=False) if groups.dtype == np.uint64 else groups
    if is_whole:
        return groups.codes
    if groups.values.dtype.kind in "biumM":
        return groups.values.astype(np.int64).take(groups.codes)
    values = groups.values.tolist()
    texts = values if set(map(type, values)) == {str} else [str(value) for value in values]
    letters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    keys = np.empty(len(values), np.uint64)
    hash_spans(letters, np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts))), keys)
    for place, value in enumerate(values if texts is not values else ()):
        if is_number(value) and -(2**63) <= value < 2**64 and int(value) == value:
            keys[place] = int(value) % 2**64
    return keys.view(np.int64).take(groups.codes)
