"""Draw ROC, precision-recall, calibration and decision curves, and distributions of risk."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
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
    stacked_axes,
    thinned,
)

_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_LIMITS = (-0.02, 1.02)
_MOST_IN_A_LEGEND = 6
_HANDLE = 0.4  # inches of a legend before its text
_LINE, _MARK, GUIDE = "fasteval-line", "fasteval-mark", "fasteval-guide"
_NARROW, _SMALL_TEXT = 3.2, 7.0  # in inches and in points

_STRIP = 0.085  # the height of a histogram under a calibration plot, as a share of the y range
_MOST_STRIPS = 3
_HALF_ROW = 0.42
_BELOW_ZERO = 0.15  # how far a decision curve's axis goes below 0, as a share of its top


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
    scales: Sequence[Mapping[str, Line]],
    mark: tuple[str, float] | None = None,
    *,
    falls: bool = False,
) -> Axes:
    """Draw metrics as steps against the threshold, with a panel for those of each scale.

    `falls` says that low scores are positive.
    """
    legends = sum(legend_height(list(lines.values())) for lines in scales)
    ax = axes_for(ax, 5.4, 2 + 2 * len(scales) + legends)
    for panel, lines in zip(stacked_axes(ax, len(scales)), scales, strict=True):
        panel.set_ylabel(literal(next(iter(lines)) if len(lines) == 1 else "Value"))
        draw_lines(panel, list(lines.values()), drawstyle="steps-post" if falls else "steps-pre")
        if mark:
            panel.axvline(mark[1], color=ink(ax), ls=":", linewidth=1.2, label=literal(mark[0]))
        if lines is scales[-1]:
            panel.set_xlabel(f"Threshold (positive from this score {'down' if falls else 'up'})")
        with_legend(panel, "best", is_inside=len(scales) > 1)
    return ax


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


def with_legend(ax: Axes, place: Any, *, is_inside: bool = False) -> Axes:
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
    if is_inside or not _is_bulky(_labels_of_lines(ax)):
        ax.legend(handles, labels, loc=place, **style)
    else:  # A bulky legend goes under the axis label, whatever the size of the axes.
        fitting = TEXT_SIZE * axes_size(ax)[0] / POINTS_PER_INCH / (inches(labels) + _HANDLE)
        style["fontsize"] = max(min(style["fontsize"], fitting), LEAST_TEXT_SIZE)
        style |= {"bbox_to_anchor": (0.5, 0), "borderaxespad": 4.5 * TEXT_SIZE / style["fontsize"]}
        ax.legend(handles, labels, loc="upper center", frameon=False, **style)
        axes_size(ax)
    return ax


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
            own.set_label(literal(name) * (not row))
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
