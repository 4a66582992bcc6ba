"""Dask columns as delayed pieces that pair by position."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from fasteval._inputs.columns import require_equal_lengths
from fasteval._inputs.errors import InputError

# The inner tasks of a frame's shuffles and joins. A persisted frame has none of them.
_SHUFFLE_TASK = re.compile(
    r"zpartd-|(shuffle|hash-join)-transfer-|inter-broadcastjoin-|split-(\w+shuffle|stage)-"
)


@dataclass(frozen=True)
class Pieces:
    """Each column's delayed pieces and, where Dask knows them, their lengths."""

    delayed: Mapping[str, Sequence[Any]]
    lengths: Mapping[str, Sequence[int]]

    @classmethod
    def of(cls, columns: Mapping[str, Any]) -> "Pieces":
        frames = {name: column for name, column in columns.items() if hasattr(column, "divisions")}
        _require_persisted_together(frames)
        delayed, lengths = _of_frames(frames) if frames else {}, {}
        for name, array in columns.items():
            if name not in frames:
                whole_rows = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
                # Optimized one by one, arrays would each repeat the work that they share.
                delayed[name] = list(whole_rows.to_delayed(optimize_graph=False).ravel())
                if not np.isnan(array.chunks[0]).any():
                    lengths[name] = array.chunks[0]
        delayed = {name: delayed[name] for name in columns}
        if len(frames) < len(columns):
            _require_same_shuffles(delayed)
        return cls(delayed, lengths)

    def side_by_side(self) -> list[tuple[Any, ...]] | None:
        """The partitions as they are, or None if the columns are known to be cut differently."""
        if len(set(self.lengths.values())) > 1 or len(set(map(len, self.delayed.values()))) > 1:
            return None
        return list(zip(*self.delayed.values(), strict=True))

    def aligned(self) -> list[tuple[Any, ...]]:
        """Partitions that are cut wherever any column is. Finding unknown lengths takes a pass."""
        import dask

        unknown = {
            name: [dask.delayed(len)(piece) for piece in pieces]
            for name, pieces in self.delayed.items()
            if name not in self.lengths
        }
        lengths = {**self.lengths, **dask.compute(unknown)[0]}
        edges = {name: np.cumsum([0, *lengths[name]]) for name in self.delayed}
        require_equal_lengths({name: int(stops[-1]) for name, stops in edges.items()})
        common = np.unique(np.concatenate(list(edges.values()))).tolist()
        return [
            tuple(_rows(pieces, edges[name], *span) for name, pieces in self.delayed.items())
            for span in zip(common, common[1:] or [0], strict=False)
        ]


def _require_persisted_together(columns: Mapping[str, Any]) -> None:
    """Refuse series that were persisted one by one, since each had its own run of any shuffle.

    Nothing is left to show whether there was one. With known divisions, the index would.
    """
    persisted = {
        name: {own._name for own in column.expr.walk() if type(own).__name__ == "FromGraph"}
        for name, column in columns.items()
        if not column.known_divisions
    }
    for first, other in combinations(persisted, 2):
        if (persisted[first] or persisted[other]) and not persisted[first] & persisted[other]:
            raise InputError(
                f"`{first}` and `{other}` were not persisted together, so after a merge or a "
                "shuffle their rows may be in different orders. Pass their frame as `data` and "
                "name the columns, or persist the frame and then take its series."
            )


def shuffles_behind(piece: Any) -> set[Any]:
    """The names of the tasks that shuffle rows on the way to a delayed partition."""
    tasks = {key[0] if isinstance(key, tuple) else key for key in piece.__dask_graph__()}
    return {task for task in tasks if _SHUFFLE_TASK.match(str(task))}


def _require_same_shuffles(pieces: Mapping[str, Sequence[Any]]) -> None:
    """Refuse columns that come from different runs of a shuffle.

    Dask optimizes an array when it is made from a frame, which gives it a shuffle of its own.
    """
    shuffles = {name: shuffles_behind(own[0]) for name, own in pieces.items()}
    first, *others = shuffles
    if differing := [name for name in others if shuffles[name] != shuffles[first]]:
        raise InputError(
            f"`{first}` and `{differing[0]}` do not come from the same run of a Dask merge or "
            "shuffle, so their rows may be in different orders. Pass their frame as `data` and "
            "name the columns, or call .persist() on the frame before you take arrays from it."
        )


def _of_frames(columns: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    """The delayed pieces of frames' columns. Those of one frame are computed together.

    Dask's optimizer reads only the columns needed. But it may repeat a merge or a shuffle for each
    column, with the rows in another order each time, so it only sees frames that have none.
    """
    pieces = {name: column.to_delayed(optimize_graph=False) for name, column in columns.items()}
    families: dict[tuple[frozenset[Any], int], list[str]] = {}
    for name, own in pieces.items():
        first, last = _sources(own[0]), _sources(own[-1])
        if len(first) > 1 or len(last) > 1:
            return pieces
        families.setdefault((first | last, len(own)), []).append(name)
    if any(ours & theirs for (ours, _), (theirs, _) in combinations(families, 2)):
        return pieces
    for family in families.values():
        if together := _optimized_together([columns[name] for name in family]):
            pieces |= {name: [piece[i] for piece in together] for i, name in enumerate(family)}
    return pieces


def _optimized_together(columns: Sequence[Any]) -> Sequence[Any] | None:
    """A tuple of the columns for each partition, or None if the optimizer reads them apart."""
    import dask.dataframe

    together = dask.dataframe.map_partitions(
        _together, *columns, meta=(None, object), align_dataframes=False, enforce_metadata=False
    )
    try:
        # Tuning joins up files by the columns read from them, so it can cut two reads differently.
        with dask.config.set({"optimization.tune.active": False}):
            pieces: Sequence[Any] = together.to_delayed()
    except AssertionError:  # Dask's way to say that the columns' partitions no longer match
        return None
    return pieces if len(_sources(pieces[0])) == 1 else None


def _sources(piece: Any) -> frozenset[Any]:
    """The keys of the tasks that a piece starts from."""
    from dask.optimization import cull

    _, dependencies = cull(dict(piece.__dask_graph__()), [piece.key])
    return frozenset(key for key, needed in dependencies.items() if not needed)


def _together(*pieces: Any) -> tuple[Any, ...]:
    return pieces


def _rows(pieces: Sequence[Any], edges: Any, start: int, stop: int) -> Any:
    """The delayed rows from start to stop, which lie within one piece."""
    import dask

    index = min(int(np.searchsorted(edges, start, "right")) - 1, len(pieces) - 1)
    if (edges[index], edges[index + 1]) == (start, stop):
        return pieces[index]
    return dask.delayed(_slice_rows)(pieces[index], start - edges[index], stop - edges[index])


def _slice_rows(piece: Any, start: int, stop: int) -> Any:
    return getattr(piece, "iloc", piece)[start:stop]
