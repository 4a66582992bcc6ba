"""The tables of a join, each held whole, and the names that tell them apart."""

import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from fasteval._inputs.arrays import Array
from fasteval._inputs.arrow import Cells
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.headers import n_shared
from fasteval._tables.cells import coded, written_out
from fasteval._tables.source import CellSource, Chunk, TableFile
from fasteval._tables.where import rows_of

_MOST_MODELS = 1000


@dataclass
class Side:
    """One of the tables: the files of one argument, or one `model`'s rows of a long table.

    `columns` hold their cells whole, and `is_wanted` marks the rows that --where keeps.
    """

    files: Sequence[TableFile]
    argument: str
    model: str | None = None
    columns: dict[str, Chunk] = field(default_factory=dict)
    is_wanted: Array | None = None

    @property
    def name(self) -> str:
        name = self.files[0].name if len(self.files) == 1 else self.argument
        return name if self.model is None else f"the model {self.model!r} ({name})"

    @property
    def prefixes(self) -> list[str]:
        """What may stand before one of its columns' names, from the shortest to the longest."""
        if self.model is not None:
            return [self.model]
        parts = PurePath(self.argument).parts
        paths = ["/".join(parts[-n:]) for n in range(1, len(parts) + 1)]
        stems = [os.path.splitext(path.removesuffix(".gz"))[0] for path in paths]
        return [*(_without_wildcards(stem) for stem in stems), *stems, *paths]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).rows)

    def at(self, rows: Array, model: str | None = None) -> "Side":
        columns = {name: rows_of(chunk, rows) for name, chunk in self.columns.items()}
        is_wanted = None if self.is_wanted is None else self.is_wanted[rows]
        return Side(self.files, self.argument, model or self.model, columns, is_wanted)


def model_names(paths: Sequence[str]) -> list[str]:
    """The part of each path that differs from the others."""
    stems = [os.path.splitext(PurePath(path).as_posix().removesuffix(".gz"))[0] for path in paths]
    words = [re.split(r"(?=[-/_.])|(?<=[-/_.])", stem) for stem in stems]
    start = n_shared(words)
    cut = n_shared([own[start:][::-1] for own in words])
    names = [_without_wildcards("".join(own[start : len(own) - cut])) for own in words]
    names = names if all(names) else [_without_wildcards(PurePath(stem).name) for stem in stems]
    names = names if len(set(names)) == len(names) else list(paths)
    if len(set(names)) < max(len(names), 2):
        raise InputError(
            f"--model-per-file needs two or more different files, but has {listing(paths)}."
        )
    return names


def _without_wildcards(text: str) -> str:
    return re.sub(r"[-/_.]*\*+", "", text).strip("-/_.")


def by_model(table: Side, column: str) -> list[Side]:
    """Each model's rows of a long table, in order of first appearance."""
    if table.is_wanted is not None:  # --where may leave out whole models.
        codes = coded(table.columns[column].cells).codes
        table = table.at(np.flatnonzero(np.bincount(codes, table.is_wanted)[codes]))
    models = coded(table.columns[column].cells)
    if "" in (names := models.values.tolist()):
        cell = table.columns[column].cell(int(np.argmax(models.codes == names.index(""))))
        raise InputError(f"{cell}, where --model needs a name. Fill it in.")
    if not 2 <= len(names) <= _MOST_MODELS:
        raise InputError(
            f"--model needs from 2 to {_MOST_MODELS:,} models, but column {column!r} has "
            f"{len(names):,}: {listing(names)}. Name the column that holds the models' names."
        )
    rows = np.split(
        np.argsort(models.codes, kind="stable"), np.bincount(models.codes).cumsum()[:-1]
    )
    return [
        table.at(own, name)
        for own, name in sorted(zip(rows, names, strict=True), key=lambda pair: pair[0][0])
    ]


class _Stacked(CellSource):
    """Finds the cells of chunks that were put end to end."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._places = [(chunk.source, chunk.rows) for chunk in chunks]
        self._starts = list(accumulate((len(chunk.rows) for chunk in chunks), initial=0))
        self.dialect = next(filter(None, (chunk.source.dialect for chunk in chunks)), None)

    def place(self, row: int) -> str:
        index = bisect_right(self._starts, row) - 1
        source, rows = self._places[index]
        return source.place(int(rows[row - self._starts[index]]))


def end_to_end(chunks: Sequence[Chunk]) -> Chunk:
    """One column's chunks end to end. Where their types differ, they all become text."""
    parts = [chunk.cells for chunk in chunks]
    if len({cells.type for cells in parts}) > 1 or parts[0].type == pa.string():
        parts = list(map(as_text, parts))
    cells = pa.concat_arrays(parts)
    return Chunk(chunks[0].column, _Stacked(chunks), range(len(cells)), cells)


def as_text(cells: Cells) -> Cells:
    return written_out(cells).cast(pa.large_string())
