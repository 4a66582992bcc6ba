"""What all pictures share: their axes, their colours, and users' text."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from fasteval._inputs.errors import InputError, require
from fasteval._present.escaping import latex_text, printable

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
