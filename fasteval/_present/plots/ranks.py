"""The critical-difference diagram (Demšar, 2006)."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import plural
from fasteval._present.plots.canvas import (
    COLOURS,
    GREY,
    TEXT_SIZE,
    Axes,
    axes_for,
    axes_size,
    inches,
    ink,
    literal,
    set_caption,
    short_names,
)

_MOST_PAIRS_NAMED = 6
_BAR_PITCH = 0.45  # in rows of names
_LEAST_GAP = 0.012  # between two models' lines, as a share of the axis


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
    spans, unjoined = bars(alike), alike.copy()
    for first, last in spans:
        unjoined[first : last + 1, first : last + 1] = False
    caption = f"A bar joins models that were not found to differ ({test})."
    pairs = [(a, b) for a, b in combinations(range(len(names)), 2) if unjoined[a, b]]
    if len(pairs) > _MOST_PAIRS_NAMED:
        caption += f"\nNor were {plural(len(pairs), 'pair')} that no bar can join: see the table."
    elif pairs:
        named = "; ".join(f"{names[a]} and {names[b]}" for a, b in pairs)
        caption += f"\nNor were these, which no bar can join: {named}."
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
    levels = _levels(spans)
    first_row = 1.5 + _BAR_PITCH * (max(levels, default=-1) + 1)
    rows = first_row + np.concatenate([np.arange(n_left), np.arange(k - n_left)[::-1]])
    depth = first_row + n_left + (-0.4 if critical_difference is None else 1.2)
    width = min(3.6 + 0.08 * k, 8) + inches(texts[:n_left]) + inches(texts[n_left:])
    ax = axes_for(ax, width, 1.1 + len(caption) / 400 + 0.22 * depth)

    end = max(k, 1 + (critical_difference or 0))
    left, right = 1 - 0.05 * (end - 1), end + 0.05 * (end - 1)
    places = _spread(ranks, min(_LEAST_GAP, 0.5 / k) * (end - 1))
    for index, (rank, x, row) in enumerate(zip(ranks, places, rows, strict=True)):
        edge = left if index < n_left else right
        ax.plot([rank, x, x, edge], [0, 0.5, row, row], color=GREY, linewidth=0.9)
    for (first, last), level in zip(spans, levels, strict=True):
        joined = places[first : last + 1]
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


def _spread(ranks: Array, gap: float) -> Array:
    """Move the models' lines at least `gap` apart, so that a bar can end between close ranks."""
    steps = gap * np.arange(len(ranks))
    pushed_right = np.maximum.accumulate(ranks - steps)
    pushed_left = np.minimum.accumulate((ranks - steps)[::-1])[::-1]
    return (pushed_right + pushed_left) / 2 + steps


def _levels(spans: Sequence[tuple[int, int]]) -> list[int]:
    """The highest level at which each bar stays clear of the others."""
    ends: dict[int, int] = {}
    levels = []
    for first, last in spans:
        level = next((level for level, end in ends.items() if end + 1 < first), len(ends))
        ends[level] = last
        levels.append(level)
    return levels
