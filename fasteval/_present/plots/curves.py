"""ROC curves, precision-recall curves, and metrics against the threshold."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._present.plots.canvas import (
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
)
from fasteval._present.plots.thinning import thinned

_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_LIMITS = (-0.02, 1.02)
_MOST_IN_A_LEGEND = 6
_HANDLE = 0.4  # inches of a legend before its text
_LINE, _MARK, GUIDE = "fasteval-line", "fasteval-mark", "fasteval-guide"
_NARROW, _SMALL_TEXT = 3.2, 7.0  # in inches and in points


class Line(NamedTuple):
    """`x` ascends. `dots` are drawn on their own, as (x, y), and so is the `mark`."""

    label: str
    x: Array
    y: Array
    dots: tuple[Array, Array] | None = None
    mark: "Mark | None" = None


class Ribbon(NamedTuple):
    label: str
    x: Array
    low: Array
    high: Array


class Mark(NamedTuple):
    label: str
    x: float
    y: float


def draw_roc(ax: "Axes | None", lines: Sequence[Line], ribbon: Ribbon | None = None) -> Axes:
    """The ribbon belongs to the last line."""
    ax = _square(
        ax, lines, "False positive rate (1 - specificity)", "True positive rate (sensitivity)"
    )
    _draw_chance(ax, "Chance", 0, 1)
    draw_lines(ax, lines, ribbon)
    return with_legend(ax, "lower right")


def draw_precision_recall(
    ax: "Axes | None",
    lines: Sequence[Line],
    prevalence: float,
    ribbon: Ribbon | None = None,
    drawstyle: str = "steps-pre",
) -> Axes:
    """Draw in steps by default: their area is the average precision, which lines overstate."""
    ax = _square(ax, lines, "Recall (sensitivity)", "Precision")
    _draw_chance(ax, f"Chance ({prevalence:.3g})", prevalence, prevalence)
    draw_lines(ax, lines, ribbon, drawstyle)
    return with_legend(ax, "best")


def draw_thresholds(
    ax: "Axes | None",
    lines: Sequence[Line],
    y_label: str,
    mark: tuple[str, float] | None = None,
    *,
    falls: bool = False,
) -> Axes:
    """Draw metrics as steps against the threshold. `falls` says that low scores are positive."""
    ax = axes_for(ax, 5.4, 4 + legend_height(lines))
    x_label = f"Threshold (positive from this score {'down' if falls else 'up'})"
    ax.set(xlabel=x_label, ylabel=literal(y_label))
    draw_lines(ax, lines, drawstyle="steps-post" if falls else "steps-pre")
    if mark:
        ax.axvline(mark[1], color=ink(ax), linestyle=":", linewidth=1.2, label=literal(mark[0]))
    return with_legend(ax, "best")


def _square(ax: "Axes | None", lines: Sequence[Line], x_label: str, y_label: str) -> Axes:
    ax = axes_for(ax, 4.8, 4.7 + legend_height(lines))
    ax.set(xlabel=x_label, ylabel=y_label, xlim=_LIMITS, ylim=_LIMITS)
    return ax


def legend_height(lines: Sequence[Line]) -> float:
    return 0.2 * (len(lines) + 2) if _is_bulky([line.label for line in lines]) else 0


def _is_bulky(labels: Sequence[str]) -> bool:
    """Whether a legend of these lines would hide them, were it within the axes."""
    return len(labels) > _MOST_IN_A_LEGEND or (len(labels) > 2 and inches(labels) > 2.8)


def _draw_chance(ax: Axes, label: str, left: float, right: float) -> None:
    # A straight line curves on a logarithmic axis, so it needs more than its two ends.
    x = [0, *(10 ** (power / 8) for power in range(-72, 1))]
    draw_guide(ax, label, x, [left + (right - left) * share for share in x])


def draw_guide(ax: Axes, label: str, x: Any, y: Any, dashes: Any = ":") -> None:
    """Draw a grey reference line, unless the axes have it already."""
    if not any(own.get_label() == label and np.array_equal(own.get_ydata(), y) for own in ax.lines):
        ax.plot(x, y, color=GREY, ls=dashes, linewidth=1, label=label, scalex=False, gid=GUIDE)


def draw_lines(
    ax: Axes, lines: Sequence[Line], ribbon: Ribbon | None = None, drawstyle: str = "default"
) -> None:
    """Draw each line in the next colour and dash pattern. The ribbon belongs to the last line."""
    for index, line in enumerate(lines, len(_labels_of_lines(ax))):
        colour = COLOURS[index % len(COLOURS)]
        ax.plot(
            *thinned(line.x, line.y),
            color=colour,
            linestyle=_DASHES[index % len(_DASHES)],
            linewidth=1.6,
            drawstyle=drawstyle,
            label=literal(line.label),
            gid=f"{_LINE}-{index}",
        )
        if line.dots:
            ax.plot(*line.dots, "o", color=colour, markersize=4)
        if ribbon and line is lines[-1]:
            label, x, low, high = ribbon
            ax.fill_between(x, low, high, color=colour, alpha=0.2, lw=0, label=literal(label))
            if line.dots and line.dots[0] is line.x:  # a band at one point has no width to fill
                ax.vlines(x, low, high, color=colour, linewidth=1)
        _draw_mark(ax, line.mark, colour)


def _labels_of_lines(ax: Axes) -> list[str]:
    return [str(line.get_label()) for line in ax.lines if str(line.get_gid()).startswith(_LINE)]


def _draw_mark(ax: Axes, mark: Mark | None, colour: str) -> None:
    if mark:
        style: dict[str, Any] = {"color": colour, "markeredgecolor": ink(ax), "markersize": 7}
        style |= {"label": literal(mark.label), "gid": _MARK}
        ax.plot(mark.x, mark.y, "D", zorder=3, clip_on=False, **style)


def with_legend(ax: Axes, place: Any) -> Axes:
    """Add the legend, with marks and guides last and once each. Narrow axes get smaller text."""
    entries: dict[tuple[int, Any], tuple[Any, str]] = {}
    for index, (own, label) in enumerate(zip(*ax.get_legend_handles_labels(), strict=True)):
        rank = {_MARK: 1, GUIDE: 2}.get(str(own.get_gid()), 0)
        entries.setdefault((rank, label if rank else index), (own, label))
    handles, labels = zip(
        *(entries[key] for key in sorted(entries, key=itemgetter(0))), strict=True
    )
    style: dict[str, Any] = {"fontsize": TEXT_SIZE}
    if ax.bbox.width / ax.figure.dpi < _NARROW:
        style = {"fontsize": _SMALL_TEXT, "handlelength": 1.8, "labelspacing": 0.3}
    if not _is_bulky(_labels_of_lines(ax)):
        ax.legend(handles, labels, loc=place, **style)
    else:  # A bulky legend goes under the axis label, whatever the size of the axes.
        fitting = TEXT_SIZE * axes_size(ax)[0] / POINTS_PER_INCH / (inches(labels) + _HANDLE)
        style["fontsize"] = max(min(style["fontsize"], fitting), LEAST_TEXT_SIZE)
        style |= {"bbox_to_anchor": (0.5, 0), "borderaxespad": 4.5 * TEXT_SIZE / style["fontsize"]}
        ax.legend(handles, labels, loc="upper center", frameon=False, **style)
        axes_size(ax)
    return ax
