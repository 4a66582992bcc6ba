"""Pictures with a line for each result: intervals as a forest plot, and scores by split."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array
from fasteval._present.plots.canvas import (
    COLOURS,
    GREY,
    TEXT_SIZE,
    Axes,
    axes_for,
    axes_size,
    inches,
    ink,
    set_caption,
    set_names,
)

_ROW_INCHES = 0.24
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class Entry(NamedTuple):
    """One line of a forest plot, with `name` on its left and `text` on its right.

    A heading is drawn wherever `group` changes.
    """

    group: str
    name: str
    text: str
    value: float
    low: float = math.nan
    high: float = math.nan
    dots: Array = NOTHING
    is_overall: bool = False


def draw_forest(
    ax: "Axes | None", entries: Sequence[Entry], caption: str, reference: float | None = None
) -> Axes:
    names, texts, rows, headings = _rows(entries)
    width = 3.7 + inches(names) * 1.15 + inches(texts)
    ax = axes_for(ax, width, 0.9 + 0.1 * caption.count("\n") + _ROW_INCHES * (len(names) + 1))
    if reference is not None:
        ax.axvline(reference, color=GREY, linestyle=":", linewidth=1)
    for row, entry in zip(rows, entries, strict=True):
        _draw_entry(ax, row, entry)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
    ax.tick_params(axis="x", labelsize=TEXT_SIZE)
    ax.grid(axis="x", color=GREY, alpha=0.2, linewidth=0.6)
    ax.spines[["left", "right", "top"]].set_visible(False)
    right = ax.secondary_yaxis("right")
    right.spines["right"].set_visible(False)
    size = min(TEXT_SIZE, 0.7 * axes_size(ax)[1] / len(names))
    set_names(ax.yaxis, names, size)
    set_names(right.yaxis, texts, size)
    labels = ax.get_yticklabels()
    for row in headings:
        labels[row].set_fontweight("bold")
    set_caption(ax, caption)
    return ax


def _rows(entries: Sequence[Entry]) -> tuple[list[str], list[str], list[int], list[int]]:
    """The text on either side of each row, then the rows of the entries and of the headings."""
    names: list[str] = []
    texts, rows, headings, group = [], [], [], ""
    for entry in entries:
        if entry.group != group:
            group = entry.group
            headings.append(len(names))
            names.append(group)
            texts.append("")
        rows.append(len(names))
        names.append(entry.name)
        texts.append(entry.text)
    return names, texts, rows, headings


def _draw_entry(ax: Axes, row: int, entry: Entry) -> None:
    colour = ink(ax) if entry.is_overall else COLOURS[0]
    if n_dots := len(entry.dots):
        # Spread evenly without a random number, so that equal scores do not hide each other.
        heights = row + 0.6 * ((np.arange(n_dots) * _GOLDEN_RATIO + 0.5) % 1 - 0.5)
        opacity = 0.55 if n_dots <= 50 else 0.25
        ax.plot(entry.dots, heights, "o", color=COLOURS[0], alpha=opacity, markersize=4, mew=0)
    if math.isfinite(entry.low) and math.isfinite(entry.high):
        ax.plot([entry.low, entry.high], [row, row], color=colour, solid_capstyle="butt")
    elif entry.low <= entry.high:
        _draw_unbounded(ax, row, entry, colour)
    if math.isfinite(entry.value):
        ax.plot(entry.value, row, "D" if entry.is_overall else "o", color=colour, markersize=5)


def _draw_unbounded(ax: Axes, row: int, entry: Entry, colour: str) -> None:
    """An arrow runs to the edge of the axes on each side that has no bound."""
    known = [x for x in (entry.low, entry.value, entry.high) if math.isfinite(x)]
    ax.plot(known, [row] * len(known), color=colour)
    for edge, bound in enumerate((entry.low, entry.high)):
        if known and math.isinf(bound):
            arrow = {"arrowstyle": "->", "color": colour, "linewidth": 1.5, "shrinkA": 0}
            ax.annotate("", (edge, row), (known[0], row), ("axes fraction", "data"), "data", arrow)
