"""How rows stand for observations: their weights, frequencies and groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array
from fasteval._inputs.coded import Coded, factorize
from fasteval._inputs.errors import InputError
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
