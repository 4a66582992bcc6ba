"""ROC curves, precision-recall curves, and metrics against the threshold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
    room,
)
from fasteval._present.plots.thinning import thinned

_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_LIMITS = (-0.02, 1.02)
_MOST_IN_A_LEGEND = 6
_LINE = "fasteval-line"


class Line(NamedTuple):
    """`x` ascends. `dots` are drawn on their own, as (x, y)."""

    label: str
    x: Array
    y: Array
    dots: tuple[Array, Array] | None = None


class Ribbon(NamedTuple):
    label: str
    x: Array
    low: Array
    high: Array


class Mark(NamedTuple):
    label: str
    x: float
    y: float


def draw_roc(
    ax: "Axes | None", lines: Sequence[Line], ribbon: Ribbon | None = None, mark: Mark | None = None
) -> Axes:
    """The ribbon and the mark belong to the last line."""
    ax = _square(
        ax, lines, "False positive rate (1 - specificity)", "True positive rate (sensitivity)"
    )
    _draw_chance(ax, "Chance", 0, 1)
    colour = _draw_lines(ax, lines, "default")
    if ribbon:
        label, x, low, high = ribbon
        ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0, label=literal(label))
        if lines[-1].dots:  # a band at a single rate has no width to fill
            ax.vlines(x, low, high, color=colour, linewidth=1)
    _draw_mark(ax, mark, colour)
    return _with_legend(ax, "lower right")


def draw_precision_recall(
    ax: "Axes | None", lines: Sequence[Line], prevalence: float, mark: Mark | None = None
) -> Axes:
    """In steps, whose area is the average precision. A straight line would promise too much."""
    ax = _square(ax, lines, "Recall (sensitivity)", "Precision")
    _draw_chance(ax, f"Chance ({prevalence:.3g})", prevalence, prevalence)
    _draw_mark(ax, mark, _draw_lines(ax, lines, "steps-pre"))
    return _with_legend(ax, "best")


def draw_thresholds(
    ax: "Axes | None", lines: Sequence[Line], y_label: str, mark: tuple[str, float] | None = None
) -> Axes:
    """Each value holds from its threshold down to the next one."""
    ax = axes_for(ax, 5.4, 4 + _legend_height(lines))
    ax.set(xlabel="Threshold (positive from this score up)", ylabel=literal(y_label))
    _draw_lines(ax, lines, "steps-pre")
    if mark:
        ax.axvline(mark[1], color=ink(ax), linestyle=":", linewidth=1.2, label=literal(mark[0]))
    return _with_legend(ax, "best")


def _square(ax: "Axes | None", lines: Sequence[Line], x_label: str, y_label: str) -> Axes:
    ax = axes_for(ax, 4.8, 4.7 + _legend_height(lines))
    ax.set(xlabel=x_label, ylabel=y_label, xlim=_LIMITS, ylim=_LIMITS)
    return ax


def _legend_height(lines: Sequence[Line]) -> float:
    return 0.2 * (len(lines) + 2) if _is_bulky([line.label for line in lines]) else 0


def _is_bulky(labels: Sequence[str]) -> bool:
    """Whether a legend of these lines would hide them, were it within the axes."""
    return len(labels) > _MOST_IN_A_LEGEND or (len(labels) > 2 and inches(labels) > 2.4)


def _draw_chance(ax: Axes, label: str, left: float, right: float) -> None:
    if all(line.get_label() != label for line in ax.lines):
        # Enough points to stay true on a logarithmic axis.
        x = [0, *(10 ** (power / 8) for power in range(-72, 1))]
        y = [left + (right - left) * share for share in x]
        ax.plot(x, y, color=GREY, linestyle=":", linewidth=1, label=label, scalex=False)


def _draw_lines(ax: Axes, lines: Sequence[Line], drawstyle: str) -> str:
    """Each differs from those already there in colour and in dashes. Returns the last colour."""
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
    return colour


def _labels_of_lines(ax: Axes) -> list[str]:
    return [str(line.get_label()) for line in ax.lines if str(line.get_gid()).startswith(_LINE)]


def _draw_mark(ax: Axes, mark: Mark | None, colour: str) -> None:
    if mark:
        style: dict[str, Any] = {"color": colour, "markeredgecolor": ink(ax), "markersize": 7}
        ax.plot(mark.x, mark.y, "D", zorder=3, clip_on=False, label=literal(mark.label), **style)


def _with_legend(ax: Axes, place: Any) -> Axes:
    entries = zip(*ax.get_legend_handles_labels(), strict=True)
    handles, labels = zip(*sorted(entries, key=lambda e: e[1].startswith("Chance")), strict=True)
    if not _is_bulky(_labels_of_lines(ax)):
        ax.legend(handles, labels, loc=place, fontsize=TEXT_SIZE)
    else:  # under the axis label, whatever the size of the axes
        below: dict[str, Any] = {"bbox_to_anchor": (0.5, 0), "borderaxespad": 4.5}
        ax.legend(handles, labels, loc="upper center", fontsize=TEXT_SIZE, frameon=False, **below)
        room(ax)
    return ax
