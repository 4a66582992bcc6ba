"""Square tables in colour: the confusion matrix, and wins, ties and losses."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._present.plots.canvas import (
    LEAST_TEXT_SIZE,
    POINTS_PER_INCH,
    TEXT_SIZE,
    Axes,
    axes_for,
    axes_size,
    inches,
    set_caption,
    set_names,
    short_names,
)
from fasteval._present.table import format_number

MOST_WRITTEN = 50  # A grid with more rows than this has no text in its cells.
_MOST_WITH_ZEROS = 10
_MOST_PIXELS = 500
_LONGEST_NAME = 28
_NO_VALUE = "#dddddd"


def draw_confusion(
    ax: "Axes | None", counts: Array, shares: Array, labels: Sequence[Any], note: str = ""
) -> Axes:
    """Each cell has its count and its share of the row, as far as there is space."""
    cells = {}
    if len(labels) <= MOST_WRITTEN:
        written = (counts > 0) | (len(labels) <= _MOST_WITH_ZEROS)
        for row, column in np.argwhere(written).tolist():
            count = format_number(counts[row, column].item())
            cells[row, column] = f"{count}\n{_percent(shares[row, column])}".strip()
    names = short_names(labels, _LONGEST_NAME)
    ax = _draw_grid(ax, shares, "Blues", names, names, cells, "Share of the true class (%)")
    ax.set_ylabel("True class", fontsize=TEXT_SIZE)
    _write_cells(ax, cells, "Predicted class", note)
    return ax


def draw_tallies(
    ax: "Axes | None", tallies: Array, models: Sequence[Any], others: Sequence[Any], note: str = ""
) -> Axes:
    """`tallies` is (models, others, 3): wins, ties and losses, all 0 for a pair not compared."""
    totals = tallies.sum(axis=-1)
    points = tallies[..., 0] + tallies[..., 1] / 2
    shares = np.divide(points, totals, out=np.full(totals.shape, np.nan), where=totals > 0)
    cells = {
        (row, column): "/".join(map(str, tallies[row, column]))
        for row, column in np.argwhere(totals * (len(models) <= MOST_WRITTEN)).tolist()
    }
    names = short_names([*models, *others], _LONGEST_NAME)
    rows, columns = names[: len(models)], names[len(models) :]
    ax = _draw_grid(ax, shares, "RdBu", rows, columns, cells, "Won, a tie as half (%)")
    ax.set_ylabel("Wins/ties/losses of", fontsize=TEXT_SIZE)
    _write_cells(ax, cells, "Against", note)
    return ax


def _draw_grid(
    ax: "Axes | None",
    shares: Array,
    colours: str,
    rows: Sequence[str],
    columns: Sequence[str],
    cells: dict[tuple[int, int], str],
    key: str,
) -> Axes:
    size = TEXT_SIZE if len(rows) <= 15 else 6.5
    cell = max(0.3, inches(_longest(cells), size) + 0.1) if cells else 9 / len(rows)
    width, height = max(2.8, cell * len(columns)), max(2.8, min(cell, 0.45) * len(rows))
    slanted = inches(columns) * (inches(columns) > 0.9 * width / len(columns))
    ax = axes_for(ax, width + inches(rows) + 1.5, height + slanted + 0.8)
    extent = (-0.5, len(columns) - 0.5, len(rows) - 0.5, -0.5)
    image = ax.imshow(
        100 * _pooled(shares),
        cmap=colours,
        vmin=0,
        vmax=100,
        aspect="auto",
        interpolation="nearest",
        extent=extent,
    )
    image.set_cmap(image.get_cmap().with_extremes(bad=_NO_VALUE))
    ax.grid(False)
    thickness = 10 / axes_size(ax)[0]
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1 + thickness, 0, thickness, 1)))
    bar.set_label(key, fontsize=TEXT_SIZE)
    bar.ax.tick_params(labelsize=TEXT_SIZE)
    _name_ticks(ax.yaxis, rows, axes_size(ax)[1])
    width = axes_size(ax)[0]
    fits = inches(columns) * POINTS_PER_INCH <= 0.92 * width / len(columns)
    _name_ticks(ax.xaxis, columns, width, rotation=0 if fits else 90)
    _name_ticks(ax.yaxis, rows, axes_size(ax)[1])  # upright names below leave less room
    return ax


def _pooled(shares: Array) -> Array:
    """Shrink a grid with more cells than pixels. Each block keeps its maximum, so peaks show."""
    starts = np.arange(0, len(shares), math.ceil(len(shares) / _MOST_PIXELS))
    if len(starts) == len(shares):
        return shares
    return np.fmax.reduceat(np.fmax.reduceat(shares, starts), starts[starts < shares.shape[1]], 1)


def _name_ticks(axis: Any, names: Sequence[str], length: float, **style: Any) -> None:
    """Label every tick if the names fit in `length` points, and otherwise every n-th."""
    pitch = length / len(names)
    step = math.ceil(1.25 * (LEAST_TEXT_SIZE if len(names) <= MOST_WRITTEN else TEXT_SIZE) / pitch)
    set_names(axis, names, min(TEXT_SIZE, step * pitch / 1.25), step, **style)


def _write_cells(ax: Axes, cells: dict[tuple[int, int], str], label: str, note: str) -> None:
    """Write as much in the cells as is legible: everything, their first lines, or nothing."""
    set_caption(ax, f"{label}\n{note}".strip())
    (left, right), (bottom, top), (width, height) = ax.get_xlim(), ax.get_ylim(), axes_size(ax)
    width, height = width / (right - left), height / (bottom - top)
    image: Any = ax.images[-1]
    for texts in (cells, {place: text.partition("\n")[0] for place, text in cells.items()}):
        n_lines = 1 + any("\n" in text for text in texts.values())
        widest = inches(_longest(texts)) * POINTS_PER_INCH / TEXT_SIZE or 1
        size = min(TEXT_SIZE + 2, 0.88 * width / widest, height / (1.35 * n_lines))
        if size < LEAST_TEXT_SIZE or not texts:
            continue
        fills = image.to_rgba(image.get_array())
        for (row, column), text in texts.items():
            is_dark = fills[row, column, :3] ** 2.2 @ (0.2126, 0.7152, 0.0722) < 0.27
            style: dict[str, Any] = {"color": "white" if is_dark else "black", "usetex": False}
            ax.text(
                column, row, text, size=size, ha="center", va="center", in_layout=False, **style
            )
        return
    if cells or bottom - top > MOST_WRITTEN:
        set_caption(ax, f"{label} (the cells are too small for their counts)\n{note}".strip())


def _longest(cells: dict[tuple[int, int], str]) -> list[str]:
    return sorted({line for text in cells.values() for line in text.split("\n")}, key=len)[-20:]


def _percent(share: float) -> str:
    """A share as a percentage, which is never rounded to 0% or 100%."""
    if math.isnan(share):
        return ""
    if 0 < share <= 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
