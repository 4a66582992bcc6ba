"""What all pictures share: their axes, their colours, and users' text."""

import math
import textwrap
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array
from fasteval._inputs.errors import InputError, require
from fasteval._show.table import latex_text, printable

_COLUMNS = 4096
# The columns are evenly spaced, with finer ones on the left in case the axis is logarithmic.
_EDGES = np.union1d(np.linspace(0, 1, _COLUMNS + 1), np.geomspace(1e-9, 1, _COLUMNS // 2))

if TYPE_CHECKING:
    import matplotlib.axes

Axes: TypeAlias = "matplotlib.axes.Axes"

OFFSCREEN: Any = object()  # Pass this as `ax` for a new figure that pyplot does not manage.

# Okabe and Ito's colours, without the yellow that is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"
TEXT_SIZE = 9.0
LEAST_TEXT_SIZE = 4.5
POINTS_PER_INCH = 72

_LONGEST_NAME = 36

_ROW_INCHES = 0.24
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """Keep the first, last, lowest and highest point of each narrow column. `x` must ascend.

    Those four cover the same pixels as all of the column's points, so spikes survive. So do gaps,
    where `y` is NaN.
    """
    if len(x) <= _COLUMNS:
        return x, y
    edges = x.searchsorted(x[0] * (1 - _EDGES) + x[-1] * _EDGES)
    gaps = np.flatnonzero(np.diff(np.isnan(y))) + 1
    bounds = np.unique(np.concatenate([[0, len(x)], edges, gaps])).tolist()
    kept = []
    for start, stop in pairwise(bounds):
        column = y[start:stop]
        kept += [start, stop - 1, start + column.argmin(), start + column.argmax()]
    points = np.unique(kept)
    return x[points], y[points]


def axes_for(ax: "Axes | None", width: float, height: float) -> Axes:
    """The given axes, or else those of a new figure of that many inches."""
    if ax is None or ax is OFFSCREEN:
        make = _library("pyplot").figure if ax is None else _library("figure").Figure
        return make(figsize=(width, height), layout="constrained").add_subplot()
    if not isinstance(ax, _library("axes").Axes):
        raise InputError(
            f"`ax` must be one matplotlib Axes, or None for a new figure, not {ax!r:.60}. "
            "Other options go by keyword, as in plot(kind='roc')."
        )
    return ax


def panels(ax: "Axes | None", n: int, width: float, height: float) -> list[Axes]:
    """A new figure of `n` axes of that many inches, in rows of three. `ax` is None or OFFSCREEN."""
    n_rows, n_columns = math.ceil(n / 3), min(n, 3)
    first = axes_for(ax, width * n_columns, height * n_rows)
    figure = first.figure
    first.remove()
    grid = figure.add_gridspec(n_rows, n_columns)
    return [figure.add_subplot(grid[place]) for place in range(n)]


def axes_size(ax: Axes) -> tuple[float, float]:
    """Lay out the figure for its current labels, and give the axes' width and height in points."""
    figure: Any = ax.figure.figure  # the root, if the axes are in a subfigure
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    elif (
        all(other.get_subplotspec() for other in figure.axes)
        and ax.figure is figure
        and _spills(ax)
    ):
        _library("layout_engine").TightLayoutEngine().execute(figure)
    ax.apply_aspect()
    scale = POINTS_PER_INCH / figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def _spills(ax: Axes) -> bool:
    """Whether the labels leave the figure, or reach into other axes' labels."""
    drawn: Any = ax.get_tightbbox()
    others: list[Any] = [other.get_tightbbox() for other in ax.figure.axes if other is not ax]
    is_inside = ax.figure.bbox.count_contains(drawn.corners()) == 4
    return not is_inside or any(box and drawn.overlaps(box) for box in others)


def short_names(names: Iterable[Any], longest: int = _LONGEST_NAME) -> list[str]:
    """Long names lose their middle. Different names that then look alike are numbered."""
    texts = [printable(str(name)).encode(errors="backslashreplace").decode() for name in names]
    kept = (longest - 1) // 2
    cut = {t: t if len(t) <= longest else f"{t[:kept]}…{t[-kept:]}" for t in texts}
    uses, seen = Counter(cut.values()), Counter[str]()
    for text, short in cut.items():
        seen[short] += 1
        cut[text] = short if uses[short] == 1 else f"{short} #{seen[short]}"
    return [cut[text] for text in texts]


def short_name(name: Any) -> str:
    return short_names([name])[0]


def literal(text: str) -> str:
    """Escaped for matplotlib, which reads $...$ as mathematics and hides a label like _name.

    Escaping, unlike a property of the text, survives a legend or ticks that are made anew.
    """
    settings = _library().rcParams
    if settings["text.usetex"]:
        return "\n".join(map(latex_text, text.split("\n")))
    escaped = text.replace("$", r"\$") if settings["text.parse_math"] else text
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + escaped


def inches(texts: Iterable[str], size: float = TEXT_SIZE) -> float:
    """The width of the widest line of the texts."""
    font = _library("font_manager").FontProperties(size=size)
    measure = _library("textpath").text_to_path.get_text_width_height_descent
    lines = {line for text in texts for line in text.split("\n") if line}
    return max((measure(line, font, False)[0] for line in lines), default=0) / POINTS_PER_INCH


def set_names(axis: Any, names: Sequence[str], size: float, step: int = 1, **style: Any) -> None:
    """A name at each of 0, 1, 2, ..., or at every `step`-th, with no tick mark."""
    axis.set_ticks(range(0, len(names), step), [literal(name) for name in names[::step]], **style)
    axis.set_tick_params(length=0, labelsize=size)


def set_caption(ax: Axes, text: str) -> None:
    """The label under the axes, wrapped to their width."""
    per_line = max(24, int(axes_size(ax)[0] / (0.56 * TEXT_SIZE)))
    lines = [textwrap.fill(line, per_line) for line in text.split("\n")]
    ax.set_xlabel(literal("\n".join(lines)), fontsize=TEXT_SIZE)
    axes_size(ax)


def ink(ax: Axes) -> Any:
    """The colour of the axes' frame, which shows on their background in any style."""
    return ax.yaxis.label.get_color()


def _library(module: str = "") -> Any:
    return require(f"matplotlib.{module}".rstrip("."), extra="plot")


class Entry(NamedTuple):
    """One line of a forest plot, with `name` on its left and `text` on its right.

    A heading is drawn wherever `group` changes. Each `scale` has an axis of its own, and a dotted
    line crosses the entry at its `reference`.
    """

    group: str
    name: str
    text: str
    value: float
    low: float = math.nan
    high: float = math.nan
    dots: Array = NOTHING
    is_overall: bool = False
    scale: Hashable = None
    reference: float = math.nan


def draw_forest(
    ax: "Axes | None", entries: Sequence[Entry], caption: str, reference: float | None = None
) -> Axes:
    """`reference` is that of all the entries. Several scales are drawn in inset axes."""
    scales: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        scales.setdefault(entry.scale, []).append(entry)
    names: list[str] = []
    texts: list[str] = []
    parts, headings = [], []
    for own in scales.values():
        start, gap = len(names), [""] * (len(scales) > 1)  # The gap holds the axis.
        left, right, rows, bold = _rows(own)
        parts.append((own, [start + row for row in rows], start - 0.6, start + len(left) - 0.4))
        headings += [start + row for row in bold]
        names, texts = [*names, *left, *gap], [*texts, *right, *gap]
    width = 3.7 + inches(names) * 1.15 + inches(texts)
    pitch = _ROW_INCHES * (1 + 0.2 * (len(scales) > 1))
    ax = axes_for(ax, width, 0.9 + 0.1 * caption.count("\n") + pitch * (len(names) + 1))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.spines[["left", "right", "top"]].set_visible(False)
    beside = ax.secondary_yaxis("right")
    beside.spines["right"].set_visible(False)
    size = min(TEXT_SIZE, (0.7 if len(scales) == 1 else 0.5) * axes_size(ax)[1] / len(names))
    if len(scales) > 1:
        ax.set_xticks([])
        ax.spines["bottom"].set_visible(False)
    for own, rows, top, bottom in parts:
        panel = ax
        if len(scales) > 1:
            box = (0, top + 0.2, 1, bottom - top - 0.2)
            panel = ax.inset_axes(box, transform=ax.get_yaxis_transform())
            panel.set(ylim=(bottom, top + 0.2), yticks=[])
            panel.spines[["left", "right", "top"]].set_visible(False)
            panel.tick_params(axis="x", length=2, pad=1.5)
        panel.tick_params(axis="x", labelsize=TEXT_SIZE if panel is ax else size)
        _draw_entries(panel, own, rows, reference)
    set_names(ax.yaxis, names, size)
    set_names(beside.yaxis, texts, size)
    labels = ax.get_yticklabels()
    for row in headings:
        labels[row].set_fontweight("bold")
    set_caption(ax, caption)
    return ax


def stacked_axes(ax: Axes, n: int) -> list[Axes]:
    """`n` inset axes that fill `ax` from the top and share their x, or `ax` itself if `n` is 1."""
    if n == 1:
        return [ax]
    ax.set_axis_off()
    panels: list[Axes] = []
    for place in range(n):
        box = (0, 1 - (place + 1) / n, 1, 0.9 / n)
        panels.append(ax.inset_axes(box, sharex=panels[0] if panels else None))
        panels[-1].tick_params(labelbottom=place == n - 1)
    return panels


def _draw_entries(
    ax: Axes, entries: Sequence[Entry], rows: Sequence[int], reference: float | None
) -> None:
    own = [entry.reference if reference is None else reference for entry in entries]
    if len(set(own)) == 1 and math.isfinite(own[0]):
        ax.axvline(own[0], color=GREY, linestyle=":", linewidth=1.2)
    else:
        for row, at in zip(rows, own, strict=True):
            if math.isfinite(at):
                ax.plot([at, at], [row - 0.5, row + 0.5], color=GREY, ls=":", linewidth=1.2)
    for row, entry in zip(rows, entries, strict=True):
        _draw_entry(ax, row, entry)
    ax.locator_params(axis="x", nbins=5)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.grid(axis="x", color=GREY, alpha=0.2, linewidth=0.6)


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
