"""`report`: from a result to its page, and the page to a file."""

import base64
import io
import os
import secrets
import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib import resources
from itertools import accumulate
from pathlib import Path
from typing import Any

from fasteval import __version__
from fasteval._api.band import Band
from fasteval._api.comparison import Comparison
from fasteval._api.contrast import Contrast
from fasteval._api.curve import Curve
from fasteval._api.curve_estimate import CurveEstimate
from fasteval._api.evaluation import Evaluation
from fasteval._api.gate import Gate
from fasteval._api.leaderboard import Leaderboard
from fasteval._api.point import Point
from fasteval._api.slices import Slice, Slices
from fasteval._inputs.errors import InputError, StatisticalWarning, require
from fasteval._intervals.estimate import Estimate
from fasteval._intervals.gaps import Gap
from fasteval._intervals.pooled import Pooled
from fasteval._metrics.confusion import Confusion
from fasteval._report import comparison, counts, evaluation, gate, significance, testset, validation
from fasteval._report.contents import PageContents, Picture, in_words
from fasteval._report.forest import MOST_ROWS
from fasteval._report.grid import grids_of
from fasteval._show.plots.canvas import OFFSCREEN
from fasteval._show.result import Result
from fasteval._show.table import Table, printable
from fasteval._significance.bayesian import BayesianTest, BayesianTests
from fasteval._significance.friedman import Friedman, Nemenyi, RankGap
from fasteval._significance.hodges_lehmann import Interval
from fasteval._significance.lookups import ModelMeans
from fasteval._significance.null import WilcoxonNull
from fasteval._significance.pairwise import PairTest, Pairwise
from fasteval._significance.scoreboard import Scoreboard
from fasteval._significance.summary import Summary
from fasteval._significance.t_test import TTestResult
from fasteval._significance.wilcoxon import WilcoxonResult
from fasteval._significance.win_tie_loss import Tally, WinTieLoss
from fasteval._validation.score import Score
from fasteval._validation.scoring import HeldOut
from fasteval._validation.validation import ByDataset, Validation

_PAGES: dict[type, Callable[[Any], PageContents]] = {
    Confusion: counts.of_confusion,
    Curve: counts.of_curve,
    Point: counts.of_point,
    Band: counts.of_band,
    CurveEstimate: counts.of_curve_estimate,
    Evaluation: evaluation.of_evaluation,
    Comparison: comparison.of_comparison,
    Contrast: testset.of_contrast,
    Gap: testset.of_gap,
    Slices: testset.of_slices,
    Slice: testset.of_slice,
    Gate: gate.of_gate,
    Leaderboard: testset.of_leaderboard,
    Pooled: testset.of_pooled,
    Estimate: testset.of_estimate,
    Validation: validation.of_validation,
    ByDataset: validation.of_datasets,
    Score: validation.of_score,
    HeldOut: validation.of_held_out,
    Summary: significance.of_summary,
    Pairwise: significance.of_pairwise,
    PairTest: significance.of_pair_test,
    BayesianTests: significance.of_bayesian_tests,
    BayesianTest: significance.of_bayesian_test,
    Friedman: significance.of_friedman,
    Nemenyi: significance.of_nemenyi,
    RankGap: significance.of_rank_gap,
    WinTieLoss: significance.of_win_tie_loss,
    Tally: significance.of_tally,
    ModelMeans: significance.of_means,
    WilcoxonResult: significance.of_wilcoxon,
    TTestResult: significance.of_t_test,
    Interval: significance.of_interval,
    WilcoxonNull: significance.of_null,
}
_MOST_WARNINGS, _MOST_PICTURES_OPEN, _MOST_ROWS_OPEN = 50, 4, 24
_ROLES = {
    "y_true": "truth",
    "y_pred": "predictions",
    "y_score": "scores",
    "y_confidence": "confidence",
    "by": "segments",
    "sample_weight": "weights",
}
_CSS_PIXELS_PER_INCH = 96


def report(
    result: Result | Sequence[Result],
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Write one self-contained HTML page: the finding, what supports it, and the methods.

    Parameters
    ----------
    result : Result or list of them
        Any result of fasteval. Of several, all the findings come first.
    path : str or path-like
        The file. If the write fails, a file that was there stays as it was.
    title : str, optional
        The page's heading; by default the kind of result.
    notes : sequence of str, optional
        Sentences of your own, to follow the finding.

    Raises
    ------
    ImportError
        Without the `plot` extra.
    OSError
        If the file cannot be written.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     page = pathlib.Path(folder, "test.html")
    ...     fe.report(fe.wilcoxon([3, 1, -2, 5, 4, 6]), page, title="Six data sets")
    ...     "<h1>Six data sets</h1>" in page.read_text("utf-8")
    True
    """
    is_list = isinstance(result, list | tuple)
    results: list[Any] = list(result) if isinstance(result, list | tuple) else [result]
    if not results:
        raise InputError("`result` is empty. Give at least one result to report.")
    for own in results:
        if not isinstance(own, (Scoreboard, *_PAGES)):
            raise InputError(
                "`result` must be a result of fasteval, such as evaluate() returns, or a list of "
                f"them, not a {'list with a ' * is_list}{type(own).__name__}. The call is "
                "report(result, path)."
            )
    if not isinstance(title, str | None):
        raise InputError(f"`title` must be text, not {title!r:.60}.")
    write_page(results, path, title, [notes] if isinstance(notes, str) else notes)


def write_page(
    results: Sequence[Result],
    path: str | os.PathLike[str],
    title: str | None,
    notes: Sequence[str],
    reword: Callable[[str], str] = str,
) -> None:
    """`reword` is applied to each warning, so that the command line can name its flags."""
    target = _checked(path)
    _write(_page(results, title, notes, reword).encode(errors="backslashreplace"), target)


def _contents(result: Result) -> PageContents:
    return next(make(result) for kind, make in _PAGES.items() if isinstance(result, kind))


def _page(
    results: Sequence[Result], title: str | None, notes: Sequence[str], reword: Callable[[str], str]
) -> str:
    jinja2 = require("jinja2", extra="plot")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", StatisticalWarning)  # the page lists them
        sections = [_section(r.summary() if isinstance(r, Scoreboard) else r) for r in results]
    kinds = list(dict.fromkeys(section["contents"].title for section in sections))
    concerned: dict[str, dict[int, None]] = {}
    for number, section in enumerate(sections, 1):
        section["heading"] = f"{number}. {section['contents'].title}"
        for text in section["warnings"]:
            concerned.setdefault(reword(text), {})[number] = None
    listed = [
        text if len(own) == len(sections) else f"In {in_words(list(own))}: {text}"
        for text, own in concerned.items()
    ]
    folder = resources.files("fasteval._report")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: folder.joinpath(name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    page: str = environment.get_template("page.html").render(
        title=title or " · ".join(kinds),
        sections=sections,
        notes=list(map(str, notes)),
        warnings=listed[:_MOST_WARNINGS],
        n_warnings=len(listed),
        version=__version__,
    )
    return page.lstrip()


def _section(result: Result) -> dict[str, Any]:
    """One result's part of the page. A few pictures and rows stay open, and the rest is folded."""
    contents = _contents(result)
    issued = [*getattr(result, "warnings", ()), *contents.warnings]
    opened = [own for own in contents.pictures if not own.is_folded][:_MOST_PICTURES_OPEN]
    tables = [_shown(table, issued) for table in result._preview()] if contents.has_tables else []
    room = 0 if contents.forests else _MOST_ROWS_OPEN // (3 if opened else 1)
    n_open = sum(n <= room for n in accumulate(len(table.rows) for table in tables))
    describe = getattr(result, "describe_methods", str)
    return {
        "contents": contents,
        "warnings": issued,
        "data": " ".join(filter(None, [contents.data, _about_columns(result)])),
        "images": list(map(_image, opened)),
        "folded_images": [_image(own) for own in contents.pictures if own not in opened],
        "grids": [grid for table in tables[:n_open] for grid in grids_of(table)],
        "folded_grids": [grid for table in tables[n_open:] for grid in grids_of(table)],
        "methods": describe(),
        "options": {name: repr(value) for name, value in contents.method.items()},
    }


def _about_columns(result: Result) -> str:
    """Such as "Columns: label (truth); old and new (scores)."."""
    by_role: dict[str, list[Any]] = {}
    for argument, names in getattr(result, "_columns", {}).items():
        role = argument.partition("[")[0]
        by_role.setdefault(_ROLES.get(role, role), []).extend(_flat(names))
    parts = [f"{in_words(names)} ({role})" for role, names in by_role.items() if names]
    return f"Columns: {'; '.join(parts)}." * bool(parts)


def _flat(names: Any) -> list[Any]:
    if isinstance(names, Mapping | list | tuple):
        inner = names.values() if isinstance(names, Mapping) else names
        return [name for own in inner for name in _flat(own)]
    return [names] * (names is not None)


def _image(picture: Picture) -> dict[str, Any]:
    """A PNG at twice the size shown, to stay sharp. An SVG would differ from run to run."""
    figure: Any = picture.draw(OFFSCREEN).figure
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=2 * _CSS_PIXELS_PER_INCH, metadata={"Software": None})
    width = round(figure.get_figwidth() * _CSS_PIXELS_PER_INCH)
    data = base64.b64encode(png.getvalue()).decode()
    return {"caption": picture.caption, "width": width, "data": data}


def _shown(table: Table, issued: list[str]) -> Table:
    """The table without its warnings, which the page lists apart, and shortened if it is long."""
    table = replace(
        table, notes=[note for note in table.notes if note.removeprefix("Warning: ") not in issued]
    )
    if len(table.rows) <= MOST_ROWS:
        return table
    footer = table.rows[table.rules[-1] :] if table.rules else []
    note = f"The first {MOST_ROWS} of {len(table.rows) - len(footer):,} rows are shown."
    rows = [*table.rows[:MOST_ROWS], *footer]
    return replace(table, rows=rows, rules=[MOST_ROWS], notes=[note, *table.notes])


def _checked(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"`path` must be a file name, such as 'report.html', not {path!r:.60}.")
    target = Path(os.path.realpath(os.path.expanduser(path)))  # a link keeps pointing at the page
    if target.exists() and not target.is_file():
        raise InputError(f"`path` is {str(path)!r}, which is not a file. Name one, as in 'a.html'.")
    if not target.parent.is_dir():
        raise InputError(f"`path` is in {str(target.parent)!r}, which is not a folder. Create it.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"`path` is {str(path)!r}, which is read-only. Name another file.")
    return target


def _write(page: bytes, target: Path) -> None:
    """Write a draft and rename it over the target, so that the page is never half written."""
    draft = target.with_name(f".fasteval-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(page)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        draft.unlink(missing_ok=True)
