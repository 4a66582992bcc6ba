"""Draw matrices, and models over many data sets."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import plural
from fasteval._show.plots.canvas import (
    COLOURS,
    GREY,
    LEAST_TEXT_SIZE,
    POINTS_PER_INCH,
    TEXT_SIZE,
    Axes,
    axes_for,
    axes_size,
    inches,
    ink,
    literal,
    set_caption,
    set_names,
    short_names,
)
from fasteval._show.table import format_number

MOST_WRITTEN = 50  # A grid with more rows than this has no text in its cells.
_MOST_WITH_ZEROS = 10
_MOST_PIXELS = 500
_LONGEST_NAME = 28
_NO_VALUE = "#dddddd"

_MOST_PAIRS_NAMED = 6
_BAR_PITCH = 0.45  # in rows of names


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


def bars(alike: Array) -> list[tuple[int, int]]:
    """The first and last index of each maximal run of models in which no pair differs.

    Every pair in a run is checked, because a pairwise test need not follow the order of the mean
    ranks.
    """
    found, last = [], 0
    for first in range(len(alike)):
        reached = last = max(last, first)
        while last + 1 < len(alike) and alike[first : last + 1, last + 1].all():
            last += 1
        if last > reached:
            found.append((first, last))
    return found


def _bars_over_ties(alike: Array, ranks: Array) -> list[tuple[int, int]]:
    """Models of one mean rank share a line, so a bar joins all of them or none."""
    starts = np.flatnonzero(np.diff(ranks, prepend=-1))
    ends = np.append(starts[1:], len(ranks)) - 1
    merged = np.logical_and.reduceat(np.logical_and.reduceat(alike, starts), starts, axis=1)
    is_whole = merged.diagonal()
    runs = bars(merged & is_whole & is_whole[:, None])
    for place in np.flatnonzero(is_whole & (ends > starts)).tolist():
        if not any(first <= place <= last for first, last in runs):
            runs.append((place, place))
    return sorted((int(starts[first]), int(ends[last])) for first, last in runs)


def draw_groups(
    ax: "Axes | None",
    models: Sequence[Any],
    ranks: Array,
    alike: Array,
    test: str,
    critical_difference: float | None = None,
) -> Axes:
    """Draw the diagram with bars. `alike[i, j]` says that models i and j do not clearly differ."""
    order = np.argsort(ranks, kind="stable")
    names, alike = short_names(models[index] for index in order), alike[np.ix_(order, order)]
    spans, unjoined = _bars_over_ties(alike, ranks[order]), alike.copy()
    for first, last in spans:
        unjoined[first : last + 1, first : last + 1] = False
    caption = f"A bar joins models that were not found to differ ({test})."
    pairs = [(a, b) for a, b in combinations(range(len(names)), 2) if unjoined[a, b]]
    if len(pairs) > _MOST_PAIRS_NAMED:
        caption += f"\nThe table has {plural(len(pairs), 'more such pair')}, which no bar can join."
    elif pairs:
        named = "; ".join(f"{names[a]} and {names[b]}" for a, b in pairs)
        caption += f"\nAlso not found to differ, but no bar can join: {named}."
    return _draw(ax, names, ranks[order], spans, caption, critical_difference)


def draw_against_baseline(
    ax: "Axes | None", models: Sequence[Any], ranks: Array, baseline: int, differs: Array, test: str
) -> Axes:
    """Draw the diagram without bars, since the models were tested only against the baseline."""
    names = [
        f"{name}{' *' * bool(d)}" for name, d in zip(short_names(models), differs, strict=True)
    ]
    names[baseline] += ", baseline"
    order = np.argsort(ranks, kind="stable")
    caption = f"* differs from the baseline ({test})."
    return _draw(ax, [names[index] for index in order], ranks[order], [], caption, None)


def _draw(
    ax: "Axes | None",
    names: Sequence[str],
    ranks: Array,
    spans: Sequence[tuple[int, int]],
    caption: str,
    critical_difference: float | None,
) -> Axes:
    k, n_left = len(names), math.ceil(len(names) / 2)
    texts = [f"{name} ({rank:.2f})" for name, rank in zip(names, ranks, strict=True)]
    levels = _levels(spans, ranks)
    first_row = 1.5 + _BAR_PITCH * (max(levels, default=-1) + 1)
    rows = first_row + np.concatenate([np.arange(n_left), np.arange(k - n_left)[::-1]])
    depth = first_row + n_left + (-0.4 if critical_difference is None else 1.2)
    width = min(3.6 + 0.08 * k, 8) + inches(texts[:n_left]) + inches(texts[n_left:])
    ax = axes_for(ax, width, 1.1 + len(caption) / 400 + 0.22 * depth)

    end = max(k, 1 + (critical_difference or 0))
    left, right = 1 - 0.05 * (end - 1), end + 0.05 * (end - 1)
    for index, (rank, row) in enumerate(zip(ranks, rows, strict=True)):
        edge = left if index < n_left else right
        ax.plot([rank, rank, edge], [0, row, row], color=GREY, linewidth=0.9)
    for (first, last), level in zip(spans, levels, strict=True):
        joined = ranks[first : last + 1]
        heights = np.full(len(joined), 0.9 + _BAR_PITCH * level)
        ax.plot(joined, heights, "o-", color=COLOURS[0], lw=3, ms=4, solid_capstyle="butt")
    if critical_difference is not None:
        ax.plot([1, 1 + critical_difference], [depth - 1] * 2, "|-", color=ink(ax), linewidth=1.2)
        label = f"Critical difference: {critical_difference:.2f}"
        ax.text(1, depth - 0.7, label, size=TEXT_SIZE - 1, va="top")

    ax.set(xlim=(left, right), ylim=(depth, 0))
    ax.grid(False)
    ax.set_xticks(range(1, k + 1, math.ceil(k / 12)))
    ax.xaxis.tick_top()
    ax.tick_params(axis="x", labelsize=TEXT_SIZE)
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    ax.spines["top"].set(visible=True, bounds=(1, k))
    ax.set_title("Mean rank (1 is the best)", fontsize=TEXT_SIZE)
    other_side = ax.secondary_yaxis("right")
    other_side.spines["right"].set_visible(False)
    size = min(TEXT_SIZE, 0.7 * axes_size(ax)[1] / depth)
    for side, part in ((ax, slice(n_left)), (other_side, slice(n_left, None))):
        side.yaxis.set_ticks(rows[part], [literal(text) for text in texts[part]])
        side.yaxis.set_tick_params(length=0, labelsize=size)
    set_caption(ax, caption)
    return ax


def _levels(spans: Sequence[tuple[int, int]], ranks: Array) -> list[int]:
    """The highest level at which each bar stays clear of the others."""
    ends: dict[int, float] = {}
    levels, gap = [], 0.04 * len(ranks)
    for first, last in spans:
        level = next((level for level, end in ends.items() if end + gap < ranks[first]), len(ends))
        ends[level] = ranks[last]
        levels.append(level)
    return levels


def draw_pair(
    ax: "Axes | None", models: Sequence[Any], y: Array, x: Array, outcomes: Array, title: str
) -> Axes:
    """A point for each data set. An outcome is 1 where the model of `y` wins, and -1 for `x`'s."""
    ax, (first, second) = axes_for(ax, 4.8, 4.9), short_names(models)
    low, high = min(x.min(), y.min()), max(x.max(), y.max())
    margin = 0.05 * (high - low) or 0.5
    limits = (low - margin, high + margin)
    ax.plot(limits, limits, color=GREY, linestyle=":", linewidth=1)
    for outcome, label, marker, colour in (
        (1, f"{first} wins", "^", COLOURS[0]),
        (0, "Ties", "o", GREY),
        (-1, f"{second} wins", "v", COLOURS[1]),
    ):
        own = outcomes == outcome
        text = literal(f"{label} ({own.sum():,})")
        ax.plot(x[own], y[own], marker, color=colour, alpha=0.75, markersize=5, mew=0, label=text)
    ax.set(xlim=limits, ylim=limits, xlabel=literal(second), ylabel=literal(first), aspect="equal")
    ax.set_title(literal(title), fontsize=TEXT_SIZE)
    ax.legend(loc="best", fontsize=TEXT_SIZE)
    return ax
