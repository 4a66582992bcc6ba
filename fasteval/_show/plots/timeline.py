"""Draw estimates over time, each series as a line with its band."""

import datetime as dt
import textwrap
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
    stacked_axes,
)

MOST_SERIES = len(COLOURS)

_MOST_MARKED = 120


class Series(NamedTuple):
    """`times` ascend. `figures` has the rows value, low and high, with NaN where there is none."""

    label: str
    times: Sequence[dt.date]
    figures: Array
    reference: float


def draw_timeline(
    ax: "Axes | None", scales: Sequence[Sequence[Series]], y_label: str, caption: str
) -> Axes:
    """The series of each scale share a panel."""
    ax, dates = axes_for(ax, 7.2, 1.6 + 2 * len(scales)), require("matplotlib.dates", extra="plot")
    zone, panels = getattr(scales[0][0].times[0], "tzinfo", None), stacked_axes(ax, len(scales))
    for panel, series in zip(panels, scales, strict=True):
        for at in sorted({own.reference for own in series if np.isfinite(own.reference)}):
            panel.axhline(at, color=GREY, linestyle=":", linewidth=1)
        for (label, times, figures, _), colour in zip(series, COLOURS, strict=False):
            x, (value, low, high) = np.array(times), np.where(np.isfinite(figures), figures, np.nan)
            size = 3.5 if len(x) <= _MOST_MARKED else 1
            panel.plot(x, value, "o-", color=colour, markersize=size, label=literal(label))
            panel.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=1)
        panel.set_ylabel(
            literal(textwrap.fill(y_label, 50 if panel is ax else 26)), fontsize=TEXT_SIZE
        )
        panel.tick_params(labelsize=TEXT_SIZE)
        panel.grid(color=GREY, alpha=0.2, linewidth=0.6)
        panel.spines[["right", "top"]].set_visible(False)
        panel.legend(fontsize=TEXT_SIZE)
    locator = dates.AutoDateLocator(zone, minticks=2, maxticks=8)
    panels[-1].xaxis.set_major_locator(locator)
    panels[-1].xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))
    for panel in panels[:-1]:
        panel.xaxis.get_offset_text().set_visible(False)
    set_caption(panels[-1], caption)
    return ax
