"""Calibration plots, decision curves, and how the scores are spread in each class."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._present.plots.canvas import (
    COLOURS,
    GREY,
    TEXT_SIZE,
    Axes,
    axes_for,
    inches,
    ink,
    literal,
)
from fasteval._present.plots.curves import (
    GUIDE,
    Line,
    Ribbon,
    draw_guide,
    draw_lines,
    legend_height,
    with_legend,
)

_STRIP = 0.085  # the height of a histogram under a calibration plot, as a share of the y range
_MOST_STRIPS = 3
_HALF_ROW = 0.42
_BELOW_ZERO = 0.15  # how far a decision curve's axis goes below 0, as a share of its top


class RiskShares(NamedTuple):
    """`shares` has a row for the negatives and one for the positives, which each add up to 1."""

    edges: Array
    shares: Array


def draw_calibration(
    ax: "Axes | None",
    lines: Sequence[Line],
    histograms: Sequence[RiskShares],
    top: float,
    ribbon: Ribbon | None = None,
) -> Axes:
    """Draw calibration curves up to a probability of `top`.

    If there are few models, each gets a strip of histograms under the curves.
    """
    ax = axes_for(ax, 4.8, 5.1 + legend_height(lines))
    before = [own for own in ax.patches if str(own.get_gid()).startswith("fasteval-strip")]
    right, highest = top, max(top, *(np.nanmax(own.y, initial=0) for own in lines))
    highest = min(max([highest, *(own.dots[1].max() for own in lines if own.dots)]), 1.05)
    if before:
        right, highest = max(right, ax.get_xlim()[1] / 1.02), max(highest, ax.get_ylim()[1] / 1.02)
    draw_guide(ax, "Ideal", [0, 1], [0, 1])
    draw_lines(ax, lines, ribbon)
    first = len(before) // 2
    shown = histograms if first + len(histograms) <= _MOST_STRIPS else []
    height = _STRIP * highest / (1 if len(lines) == 1 else 1.5)
    floor = ax.get_ylim()[0] if before else -0.03 * highest
    for index, (edges, shares) in enumerate(shown, first):
        colour = COLOURS[index % len(COLOURS)]
        scaled = RiskShares(edges, shares / shares.max(axis=1, keepdims=True))
        _draw_mirrored(ax, scaled, floor - height, height, colour, "fasteval-strip")
        floor -= 2.15 * height
    if shown and not before:
        middle = -0.03 * highest - height
        for text, side in (("Positives", 1), ("Negatives", -1)):
            at = (1.01 * right, middle + side * 0.6 * height)
            behind = {"color": ax.get_facecolor(), "alpha": 0.7, "pad": 0.5, "linewidth": 0}
            style: dict[str, Any] = {"fontsize": TEXT_SIZE - 2.5, "color": ink(ax), "bbox": behind}
            ax.text(*at, text, ha="right", va="center", **style)
    ax.set(xlabel="Predicted probability", ylabel="Observed proportion")
    ticks = ax.xaxis.get_major_locator().tick_values(0, highest)
    ax.set_yticks([tick for tick in ticks if 0 <= tick <= 1.02 * highest])
    ax.set(xlim=(-0.02 * right, 1.02 * right), ylim=(floor, 1.02 * highest))
    return with_legend(ax, "upper left")


def draw_decision(
    ax: "Axes | None",
    lines: Sequence[Line],
    prevalence: float,
    top: float,
    ribbon: Ribbon | None = None,
) -> Axes:
    """Draw decision curves up to a threshold of `top`.

    The axis ends a little below 0, because a strategy with a negative net benefit is of no use.
    """
    ax = axes_for(ax, 4.8, 4.2 + legend_height(lines))
    highest = max(prevalence, 0 if ribbon is None else np.nanmax(ribbon.high, initial=0))
    if any(own.get_gid() == GUIDE for own in ax.lines):
        top, highest = max(top, ax.get_xlim()[1]), max(highest, ax.get_ylim()[1] / 1.05)
    x = np.linspace(0, (prevalence + highest) / (1 + highest), 200)[:-1]
    draw_guide(ax, "Treat all", x, prevalence - (1 - prevalence) * x / (1 - x), (0, (4, 2)))
    draw_guide(ax, "Treat none", [0, 1], [0, 0])
    draw_lines(ax, lines, ribbon)
    ax.set(xlabel="Threshold probability", ylabel="Net benefit")
    lowest = min([-_BELOW_ZERO * highest, *(1.1 * own.mark.y for own in lines if own.mark)])
    ax.set(xlim=(0, top), ylim=(lowest, 1.05 * highest))
    return with_legend(ax, "upper right" if prevalence < 0.45 * top else "best")


def draw_distributions(
    ax: "Axes | None",
    names: Sequence[str],
    histograms: Sequence[RiskShares],
    classes: Sequence[str],
    x_label: str,
    marks: Sequence[tuple[str, float] | None],
) -> Axes:
    """A row for each model, with the positives above its line and the negatives below."""
    is_alone = len(names) == 1
    ax = axes_for(ax, 4.4 + inches(names), 3.2 if is_alone else 1.2 + 1.1 * len(names))
    for row, (histogram, mark) in enumerate(zip(histograms, marks, strict=True)):
        height = histogram.shares.max() if is_alone else _HALF_ROW
        bars = _draw_mirrored(ax, histogram, -row, height, COLOURS[0])
        for own, name in zip(bars, classes[::-1], strict=True):
            own.set_label(literal(name))
        if mark:
            style: dict[str, Any] = {"color": ink(ax), "linestyle": ":", "linewidth": 1.2}
            ends = [-row - height, -row + height]
            ax.plot([mark[1]] * 2, ends, label=literal(mark[0]), gid=GUIDE, **style)
    ax.set_xlabel(x_label)
    if is_alone:
        ax.set(ylabel="Share of the class", ylim=(-1.1 * height, 1.1 * height))
        ax.yaxis.set_major_formatter(lambda share, _: literal(f"{100 * abs(share):.4g}%"))
        ax.set_title(literal(names[0]), fontsize=TEXT_SIZE)
    else:
        ax.set_yticks(-np.arange(len(names)), list(map(literal, names)), fontsize=TEXT_SIZE)
        ax.set_ylim(0.5 - len(names), 0.5)
        ax.yaxis.set_tick_params(length=0)
    return with_legend(ax, "best")


def _draw_mirrored(
    ax: Axes,
    histogram: RiskShares,
    middle: float,
    height: float,
    colour: str,
    gid: str | None = None,
) -> list[Any]:
    """Draw the positives upwards in colour and the negatives downwards in grey, on one scale."""
    edges, shares = histogram
    heights = shares[::-1] * np.array([[height], [-height]]) / shares.max()
    return [
        ax.stairs(middle + own, edges, baseline=middle, fill=True, color=fill, alpha=0.75, gid=gid)
        for own, fill in zip(heights, (colour, GREY), strict=True)
    ]
