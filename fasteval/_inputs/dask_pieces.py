"""Dask columns as delayed pieces that pair by position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.columns import require_equal_lengths


@dataclass(frozen=True)
class Pieces:
    """By column: its delayed pieces and, where Dask knows them, their lengths."""

    delayed: Mapping[str, Sequence[Any]]
    lengths: Mapping[str, Sequence[int]]

    @classmethod
    def of(cls, columns: Mapping[str, Any]) -> "Pieces":
        frames = {name: column for name, column in columns.items() if hasattr(column, "divisions")}
        delayed, lengths = _of_frames(frames) if frames else {}, {}
        for name, array in columns.items():
            if name not in frames:
                whole_rows = array.rechunk({1: -1}) if array.ndim == 2 else array
                # Optimized one by one, arrays would each repeat the work that they share.
                delayed[name] = list(whole_rows.to_delayed(optimize_graph=False).ravel())
                if not np.isnan(array.chunks[0]).any():
                    lengths[name] = array.chunks[0]
        return cls({name: delayed[name] for name in columns}, lengths)

    def side_by_side(self) -> list[tuple[Any, ...]] | None:
        """The partitions, if the columns may well be cut alike, which saves measuring them."""
        if len(set(self.lengths.values())) > 1 or len(set(map(len, self.delayed.values()))) > 1:
            return None
        return list(zip(*self.delayed.values(), strict=True))

    def aligned(self) -> list[tuple[Any, ...]]:
        """The partitions, cut wherever any column is. Unknown lengths take a pass."""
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


def _of_frames(columns: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    """Columns of one frame are computed together.

    Apart, each would read the files again, and repeat a merge or shuffle, which leaves the rows
    in another order each time.
    """
    import dask.dataframe
    from dask.dataframe.dask_expr._expr import are_co_aligned

    families: list[dict[str, Any]] = []
    for name, column in columns.items():
        for family in families:
            other = next(iter(family.values()))
            if other.npartitions == column.npartitions and are_co_aligned(other.expr, column.expr):
                family[name] = column
                break
        else:
            families.append({name: column})
    pieces: dict[str, Sequence[Any]] = {}
    for family in families:
        together = dask.dataframe.map_partitions(
            _together,
            *family.values(),
            meta=(None, object),
            align_dataframes=False,
            enforce_metadata=False,
        ).to_delayed()
        pieces |= {name: [piece[i] for piece in together] for i, name in enumerate(family)}
    return pieces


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
