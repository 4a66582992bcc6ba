"""Draw estimates over time, each series as a line with its band."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import require
from fasteval._show.plots.canvas import (
    COLOURS,
    GREY,
    TEXT_SIZE,
    Axes,
    axes_for,
    literal,
    set_caption,
)

MOST_SERIES = len(COLOURS)

_MOST_MARKED = 120


class Series(NamedTuple):
    """`times` ascend. `figures` has the rows value, low and high, with NaN where there is none."""

    label: str
    times: Sequence[dt.date]
    figures: Array


def draw_timeline(
    ax: "Axes | None", series: Sequence[Series], y_label: str, caption: str, reference: float | None
) -> Axes:
    ax, dates = axes_for(ax, 7.2, 4), require("matplotlib.dates", extra="plot")
    if reference is not None:
        ax.axhline(reference, color=GREY, linestyle=":", linewidth=1)
    for (label, times, figures), colour in zip(series, COLOURS, strict=False):
        x, (value, low, high) = np.array(times), np.where(np.isfinite(figures), figures, np.nan)
        size = 3.5 if len(x) <= _MOST_MARKED else 1
        ax.plot(x, value, "o-", color=colour, markersize=size, label=literal(label))
        ax.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=1)
    zone = getattr(series[0].times[0], "tzinfo", None)
    locator = dates.AutoDateLocator(zone, minticks=2, maxticks=8)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))
    ax.set_ylabel(literal(y_label), fontsize=TEXT_SIZE)
    ax.tick_params(labelsize=TEXT_SIZE)
    ax.grid(color=GREY, alpha=0.2, linewidth=0.6)
    ax.spines[["right", "top"]].set_visible(False)
    ax.legend(fontsize=TEXT_SIZE)
    set_caption(ax, caption)
    return ax
