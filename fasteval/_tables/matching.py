"""Which rows of several tables belong together, by a key or by position.

Both ways also put in `sides` the rows that --where keeps, and the rows that they return are those.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
import pyarrow as pa

from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import distinct
from fasteval._inputs.coding import folded
from fasteval._inputs.errors import InputError, plural
from fasteval._tables.cells import as_strings
from fasteval._tables.groups import identifiers
from fasteval._tables.reader import rows_of
from fasteval._tables.source import Chunk, TableFile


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

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).rows)

    def at(self, rows: Array, model: str | None = None) -> "Side":
        columns = {name: rows_of(chunk, rows) for name, chunk in self.columns.items()}
        is_wanted = None if self.is_wanted is None else self.is_wanted[rows]
        return Side(self.files, self.argument, model or self.model, columns, is_wanted)


def rows_by_position(
    sides: list[Side], shared: Sequence[str], truths: Sequence[str]
) -> list[Array]:
    """A side that lacks the column of --where is filtered like another of its length."""
    masks = {len(side): side.is_wanted for side in sides if side.is_wanted is not None}
    for index, side in enumerate(sides):
        mask = masks.get(len(side)) if side.is_wanted is None else side.is_wanted
        sides[index] = side if mask is None else side.at(np.flatnonzero(mask))
    for side in sides[1:]:
        if len(side) != len(sides[0]):
            raise InputError(
                f"Without --on, rows pair by position, but {sides[0].name} has "
                f"{plural(len(sides[0]), 'row')} and {side.name} has {len(side):,}. Give --on "
                "the column that names each row."
            )
    for name in shared:
        having = [side for side in sides if name in side.columns]
        codes = shared_codes([side.columns[name] for side in having])
        for side, own in zip(having[1:], codes[1:], strict=True):
            is_key = _is_reordered(codes[0], own)
            # In a file that is laid out otherwise, the truth's name may be a prediction's.
            is_alike = side.files[0].names == having[0].files[0].names
            is_truth = is_alike and folded(name) in map(folded, truths)
            if is_key or (is_truth and _is_shuffled(codes[0], own)):
                cell = side.columns[name].cell(row := int(np.argmax(own != codes[0])))
                raise InputError(
                    f"Without --on, rows pair by position, but they seem to be in different "
                    f"orders. {cell}, where {having[0].name} has "
                    f"{having[0].columns[name].cell(row).text!r}. Give --on "
                    f"{name if is_key else 'the columns that name each row'}."
                )
    return [np.arange(len(side)) for side in sides]


def rows_by_key(sides: list[Side], keys: Sequence[str], drop_missing: bool) -> list[Array]:
    """For each side, its row in each row of the join, or -1."""
    codes = _key_codes(sides, keys)
    # A key that --where removes from one side is removed from those that lack that column.
    n_keys = max(int(own.max(initial=0)) for own in codes) + 1
    is_out = np.zeros(n_keys, bool)
    for side, own in zip(sides, codes, strict=True):
        if side.is_wanted is not None:
            counts = [np.bincount(own[rows], minlength=n_keys) for rows in (..., side.is_wanted)]
            is_out |= (counts[0] > 0) & (counts[1] == 0)
    for index, side in enumerate(sides):
        is_kept = ~is_out[codes[index]] if side.is_wanted is None else side.is_wanted
        if not is_kept.all():
            sides[index], codes[index] = side.at(np.flatnonzero(is_kept)), codes[index][is_kept]
        _refuse_repeats(sides[index], keys[0], codes[index])
    rows = np.full((len(sides), n_keys), -1)
    for own, places in zip(codes, rows, strict=True):
        places[own] = np.arange(len(own))
    for side, own, places in zip(sides[1:], codes[1:], rows[1:], strict=True):
        is_lone, is_spare = places[codes[0]] < 0, rows[0, own] < 0
        if is_lone.any() or is_spare.any():
            _report_unmatched(sides[0], is_lone, side, is_spare, keys[0], drop_missing)
    spare = np.flatnonzero((rows[0] < 0) & (rows >= 0).any(axis=0))
    return list(rows[:, np.append(codes[0], spare)])


def _key_codes(sides: Sequence[Side], keys: Sequence[str]) -> list[Array]:
    """Each side's keys as shared codes. A key with an empty cell matches no other."""
    columns = (np.concatenate(shared_codes([side.columns[key] for side in sides])) for key in keys)
    joint = next(columns)
    is_empty = joint < 0
    for codes in columns:
        joint = distinct(joint * (codes.max() + 2) + codes + 1)[0].astype(np.int64)
        is_empty |= codes < 0
    joint[is_empty] = joint.max() + 1 + np.arange(np.count_nonzero(is_empty))
    return np.split(joint, list(accumulate(map(len, sides)))[:-1])


def _refuse_repeats(side: Side, key: str, codes: Array) -> None:
    if (counts := np.bincount(codes)).max(initial=0) > 1:
        is_repeated = counts[codes] > 1
        n_keys = plural(len(np.unique(codes[is_repeated])), "key")
        raise InputError(
            f"{_first(side, key, is_repeated)}, a key that is repeated: "
            f"{int(is_repeated.sum()):,} rows of {side.name} share {n_keys}. Give --on the "
            "columns that together name each row once, or choose among the rows with --where."
        )


def _report_unmatched(
    main: Side, is_lone: Array, other: Side, is_spare: Array, key: str, drop: bool
) -> None:
    counts = (
        f"The keys of {int(is_lone.sum()):,} of {plural(len(is_lone), 'row')} of {main.name} "
        f"and {int(is_spare.sum()):,} of {len(is_spare):,} of {other.name} have no match"
    )
    if drop and not is_lone.all():
        main.files[0].workspace.notes.append(f"{counts}, so their other cells are missing.")
        return
    first = _first(main, key, is_lone) if is_lone.any() else _first(other, key, is_spare)
    remedy = "Check --on." if is_lone.all() else "Add them, or give --drop-missing."
    raise InputError(f"{counts}. {first}, for one. {remedy}")


def _first(side: Side, key: str, where: Array) -> str:
    return str(side.columns[key].cell(int(where.argmax())))


def _is_reordered(first: Array, second: Array) -> bool:
    """Whether two columns of distinct values hold mostly the same ones, in different places."""
    if min(first.min(), second.min()) < 0 or any(np.bincount(c).max() > 1 for c in (first, second)):
        return False
    n_moved = np.count_nonzero(np.isin(second, first) & (first != second))
    return bool(n_moved and 2 * np.count_nonzero(np.isin(second, first)) > len(first))


def _is_shuffled(first: Array, second: Array) -> bool:
    return not np.array_equal(first, second) and np.array_equal(np.sort(first), np.sort(second))


def shared_codes(chunks: Sequence[Chunk]) -> list[Array]:
    """The cells of some chunks as shared codes, with -1 for an empty one. They match as ids do."""
    parts = [chunk.cells for chunk in chunks]
    if len({cells.type for cells in parts}) > 1:  # Only text holds every other type's values.
        parts = [
            cells if pa.types.is_floating(cells.type) else as_strings(cells) for cells in parts
        ]
    found = list(map(identifiers, parts))
    joint = distinct(np.concatenate([own.keys for own in found]))[0].astype(np.int64)
    codes = np.split(joint, list(accumulate(map(len, parts)))[:-1])
    for own, ids in zip(codes, found, strict=True):
        if ids.empty is not None:
            own[ids.empty] = -1
    return codes
