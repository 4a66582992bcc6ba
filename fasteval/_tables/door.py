"""A call's columns, which may be names in a table, and the options that say how to read them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.cells import Kind, converted
from fasteval._inputs.classes import Classes, find_classes, single_label
from fasteval._inputs.coded import objects
from fasteval._inputs.coding import require_single_classes
from fasteval._inputs.columns import Cite, Columns, Rules, checked_weights, read_columns
from fasteval._inputs.containers import category_order, column_names
from fasteval._inputs.errors import InputError, listing, suggestion, warn
from fasteval._inputs.headers import Header, with_absent_classes
from fasteval._inputs.limits import table_bytes
from fasteval._inputs.options import choice, flag
from fasteval._inputs.partitioned import BatchColumn, is_dask, is_partitioned
from fasteval._tables.frames import (
    frame_columns,
    gathered,
    is_frame,
    require_columns,
    require_fixed_order,
)


class Names(NamedTuple):
    """Stands for one or several columns of `data`, until that is read."""

    names: tuple[str, ...]


def checked_rules(
    nan_policy: Any, ignore_index: Any, multidim: Any = False, logits: Any = False
) -> Rules:
    return Rules(
        choice(nan_policy, "nan_policy", ("raise", "omit")),
        single_label(ignore_index, "ignore_index"),
        flag(multidim, "multidim"),
        flag(logits, "logits"),
    )


@dataclass(kw_only=True)
class Inputs:
    """Columns are added under their arguments' names, and are there to `read` once it is `opened`.

    Attributes:
        names: By argument, the name or names that its columns have in their table.
        orders: By argument, the categories of each column that is ordered.
        segment_keys: The arguments' names of the columns of `by`.
        reread: If the columns were read before, any that this made, such as the rows of cells.
            Sequences are then flat already, and an ignored cell is NaN.
        notes: The warnings from reading files.
        is_file: Whether the columns come from files, whose lists of scores have no headers.
        needs_names: Whether several columns of scores are refused unless something gives their
            classes.
    """

    rules: Rules
    data: Any = None
    labels: Any = None
    pos_label: Any = None
    background: Any = None
    given: dict[str, tuple[Any, Kind]] = field(default_factory=dict)
    names: dict[str, Any] = field(default_factory=dict)
    orders: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    segment_keys: list[str] = field(default_factory=list)
    reread: dict[str, tuple[Any, Kind]] | None = None
    notes: list[str] = field(default_factory=list)
    cite: Cite | None = None
    is_file: bool = False
    needs_names: bool = False

    def add(self, name: str, column: Any, kind: Kind) -> None:
        if self.data is not None and (names := listed_names(column)):
            if len(set(names)) < len(names):
                raise InputError(f"`{name}` names a column twice: {listing(names)}. Keep one.")
            self.names[name] = names[0] if len(names) == 1 else list(names)
            column = Names(names)
        elif own := _own_names(column):
            self.names[name] = own
        self.given[name] = (column, kind)
        self.segment_keys += [name] * (kind == "segment")

    def by_name(self, columns: Any) -> Any:
        """Where a frame would give columns by name, a list of names in `data` does too."""
        names = None if self.data is None or isinstance(columns, str) else listed_names(columns)
        if names and len(set(names)) < len(names):
            raise InputError(f"The columns {listing(names)} include one twice. Name each once.")
        return dict(zip(names, names, strict=True)) if names else columns

    @contextmanager
    def opened(
        self, *, whole: bool = False, n_threads: int = 1, progress: bool | None = None
    ) -> Iterator[Self]:
        """Put columns in place of names. Any that come in batches last as long as the block.

        `whole` says that the call is better served by rows in memory, so it may take more of that.
        """
        self.rules = self.rules._replace(n_threads=n_threads)
        named = {key: own.names for key, (own, _) in self.given.items() if isinstance(own, Names)}
        if self.data is not None and not named:
            raise InputError(
                "`data` is given, but no argument names a column of it. Give the columns' names as "
                "text, or leave it out."
            )
        with ExitStack() as cleanup:
            if named:
                # Arrays beside the table pair with it by position, which takes all its rows.
                beside = {
                    key: own
                    for key, (own, _) in self.given.items()
                    if own is not None and key not in named
                }
                if beside and is_dask(self.data) and is_frame(self.data):
                    require_fixed_order(self.data, beside)
                columns = self._columns(named, whole or bool(beside), cleanup, progress)
                self.given |= {key: (own, self.given[key][1]) for key, own in columns.items()}
                if beside and is_partitioned(self.given):
                    raise InputError(
                        f"`{next(iter(beside))}` is not a column of `data`, and rows that are on "
                        "Dask or too large for memory cannot be paired with others by position. "
                        "Add it to the table, and give its name."
                    )
            for key, (column, kind) in self.given.items():
                if kind in ("label", "segment") and (order := category_order(column)):
                    self.orders[key] = order
            yield self

    def _columns(
        self, named: Mapping[str, Sequence[str]], whole: bool, cleanup: ExitStack, progress: Any
    ) -> dict[str, Any]:
        data = self.data
        if is_frame(data):
            most = table_bytes(whole=True)
            data = gathered(data, named, most) if whole and is_dask(data) else data
            return frame_columns(data, named, most)
        # These import pyarrow, which takes longer than evaluating a million rows.
        from fasteval._tables import column, files, reader
        from fasteval._tables.frames import Stream

        reading = reader.ReadOptions(
            table_bytes(whole=whole), cleanup, self.rules.n_threads, progress
        )
        kinds = {key: self.given[key][1] for key in named}
        paths = data if isinstance(data, list | tuple) else [data]
        if paths and all(isinstance(path, str | os.PathLike) for path in paths):
            cleanup.enter_context(files.flags_explained())
            wanted = [name for names in named.values() for name in names]
            lists = [name for key in named if self._has_sequences(key) for name in named[key]]
            request = files.Files(list(map(os.fspath, paths)), sequences=lists)
            data = cleanup.enter_context(files.open_files(request, wanted))
        if isinstance(data, files.FileTable):
            options = files.ClassOptions(self.labels, self.pos_label, self.background)
            found = data.read(named, kinds, self.rules, options, reading)
            self.labels, self.pos_label, self.background = found.classes
            self.rules = self.rules._replace(ignore_index=found.ignore_index)
            self.notes, self.cite, self.is_file = found.notes, found.cite, True
            self.needs_names = data.files.is_command
            for key, (own, kind) in self.given.items():
                if found.unsorted and kind == "scores" and not self.needs_names:
                    _require_named(found.columns.get(key, own), key, found.unsorted)
            return found.columns
        stream = Stream(data)
        require_columns(stream.names, named)
        typed: dict[str, Any] = {
            key: [column.TypedColumn(name, "number") for name in names]
            if len(names) > 1
            else column.TypedColumn(
                names[0],
                None if self._has_sequences(key) else kinds[key],
                self.rules.period,
            )
            for key, names in named.items()
        }
        return reader.read_columns([stream], typed, reading)[0]

    def _has_sequences(self, key: str) -> bool:
        return self.rules.multidim and key.startswith("y_")

    def read(self) -> Columns:
        if self.reread is None:
            return checked_weights(read_columns(self.given, self.rules, self.cite))
        rules = Rules("omit", n_threads=self.rules.n_threads, breakdowns=self.rules.breakdowns)
        return checked_weights(read_columns(self.given | self.reread, rules))

    def warn(self) -> None:
        """Issue the notes, for a result that keeps no warnings."""
        for note in self.notes:
            warn(note)

    @property
    def settled(self) -> list[Any]:
        """The labels that an argument names, so that they are no mistake."""
        named = (self.pos_label, self.background, self.rules.ignore_index)
        return [single_label(label) for label in named if label is not None]

    @property
    def segment_orders(self) -> list[tuple[Any, ...] | None]:
        """The `orders` for `sorted_segments`."""
        orders, breakdowns = (
            [self.orders.get(key) for key in self.segment_keys],
            self.rules.breakdowns,
        )
        if not breakdowns:
            return orders
        pairs = zip(breakdowns, orders, strict=True)
        return [breakdowns, tuple((column, value) for column, own in pairs for value in own or ())]

    def classes(self, found: Mapping[str, Array], implied: Sequence[Any] | None = None) -> Classes:
        """The classes, from the distinct values of each column of labels and any `implied` ones."""
        if self.labels is None:
            require_single_classes(found["y_true"].tolist(), self.settled)
            found = found if implied is None else {**found, "y_score": objects(implied)}
        order = self.orders.get("y_true", ())
        return self.with_background(find_classes(found, self.labels, self.pos_label, order))

    def with_background(self, classes: Classes) -> Classes:
        """An ignored label that is still predicted, or has scores, is left out of averages too."""
        background = single_label(self.background, "background")
        if background is not None and background not in classes.labels:
            raise InputError(
                f"`background` is {background!r}, which is not a class. "
                f"{suggestion(background, classes.labels)} If it does not occur, list it in "
                "`labels`."
            )
        named = [background] if classes.is_multilabel else [background, self.rules.ignore_index]
        labels = tuple(label for label in classes.labels if label is not None and label in named)
        if labels and len(labels) == len(classes):
            raise InputError("Every class is `background` or ignored, so none is left to average.")
        return replace(classes, background=labels)


def _require_named(scores: Any, name: str, classes: list[Any]) -> None:
    """A frame would pair unnamed columns with these classes as text, and a file as numbers."""
    if scores is None or ((header := Header.of(scores, classes)) and header.classes):
        return
    if header and with_absent_classes(header.names, classes):
        return
    if isinstance(scores, BatchColumn):
        scores = scores.of(next(scores.batches.read()))
    if is_dask(scores) or np.ndim(converted(scores, name, "scores")) < 2:
        return
    raise InputError(
        f"The classes are numbers stored as text, so the columns of `{name}` may be in the order "
        f"{listing(classes)} or {listing(sorted(classes, key=str))}. Give their order with "
        "`labels`, or name them after the classes."
    )


def listed_names(column: Any) -> tuple[str, ...] | None:
    """The names in a text or a list of texts, or None for anything else."""
    names = [column] if isinstance(column, str) else column
    is_list = isinstance(names, list | tuple) or type(names).__name__ == "Index"
    is_names = is_list and len(names) and all(isinstance(name, str) for name in names)
    return tuple(names) if is_names else None


def _own_names(column: Any) -> Any:
    """The name of a series or those of a frame's columns, if they are text."""
    if type(column).__name__ == "DataFrame" or hasattr(type(column), "column_names"):
        return list(listed_names(column_names(column)) or ())
    return (
        column.name if type(column).__name__ == "Series" and isinstance(column.name, str) else None
    )
