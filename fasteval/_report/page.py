"""`report`: from a result to its page, and the page to a file."""

import base64
import io
import os
import secrets
import shutil
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import resources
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
from fasteval._inputs.errors import InputError, StatisticalWarning, require
from fasteval._intervals.estimate import Estimate
from fasteval._intervals.gaps import Gap
from fasteval._intervals.pooled import Pooled
from fasteval._metrics.confusion import Confusion
from fasteval._report import counts, significance, testset
from fasteval._report.contents import PageContents, Picture
from fasteval._report.significance import of_held_out, of_score, of_validation
from fasteval._report.testset import of_contrast, of_gap, of_gate, of_leaderboard
from fasteval._show.plots.canvas import OFFSCREEN
from fasteval._show.result import Result
from fasteval._show.table import Table, printable
from fasteval._significance.bayesian import BayesianTest, BayesianTests
from fasteval._significance.friedman import Friedman, Nemenyi, RankGap
from fasteval._significance.hodges_lehmann import Interval
from fasteval._significance.lookups import ModelMeans
from fasteval._significance.null import WilcoxonNull
from fasteval._significance.pairwise import PairTest, Pairwise, Tally, WinTieLoss
from fasteval._significance.scoreboard import Scoreboard
from fasteval._significance.summary import Summary
from fasteval._significance.t_test import TTestResult
from fasteval._significance.wilcoxon import WilcoxonResult
from fasteval._validation.score import Score
from fasteval._validation.scoring import HeldOut
from fasteval._validation.validation import Validation

_PAGES: dict[type, Callable[[Any], PageContents]] = {
    Confusion: counts.of_confusion,
    Curve: counts.of_curve,
    Point: counts.of_point,
    Band: counts.of_band,
    CurveEstimate: counts.of_curve_estimate,
    Evaluation: testset.of_evaluation,
    Comparison: testset.of_comparison,
    Contrast: of_contrast,
    Gap: of_gap,
    Gate: of_gate,
    Leaderboard: of_leaderboard,
    Pooled: testset.of_pooled,
    Estimate: testset.of_estimate,
    Validation: of_validation,
    Score: of_score,
    HeldOut: of_held_out,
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
_MOST_ROWS = 600
_MOST_WARNINGS = 50
_CSS_PIXELS_PER_INCH = 96


def report(result: Result, path: str | os.PathLike[str], *, notes: Sequence[str] = ()) -> None:
    """Write one self-contained HTML page: the finding, warnings, pictures, tables and method.

    Parameters
    ----------
    result : Result
        Any result of fasteval.
    path : str or path-like
        The file. If the write fails, a file that was there stays as it was.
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
    ...     fe.report(fe.wilcoxon([3, 1, -2, 5, 4, 6]), page, notes=["Six data sets."])
    ...     "Six data sets." in page.read_text("utf-8")
    True
    """
    if not isinstance(result, (Scoreboard, *_PAGES)):
        raise InputError(
            f"`result` must be a result of fasteval, such as evaluate() returns, not a "
            f"{type(result).__name__}. The call is report(result, path)."
        )
    write_page(result, path, [notes] if isinstance(notes, str) else notes)


def write_page(
    result: Result,
    path: str | os.PathLike[str],
    notes: Sequence[str],
    derived: Sequence[Result] = (),
    reword: Callable[[str], str] = str,
) -> None:
    """Write the page. The findings and pictures of the `derived` results come first.

    `reword` is applied to each warning, so that the command line can name its flags.
    """
    target = _checked(path)
    _write(_page(result, notes, derived, reword).encode(errors="backslashreplace"), target)


def _contents(result: Result, derived: Sequence[Result] = ()) -> PageContents:
    contents = next(make(result) for kind, make in _PAGES.items() if isinstance(result, kind))
    for other in reversed(derived):
        more = _contents(other)
        contents = replace(
            contents,
            findings=[*more.findings, *contents.findings],
            pictures=[*more.pictures, *contents.pictures],
            extras=[other, *contents.extras],
        )
    return contents


def _page(
    result: Result, notes: Sequence[str], derived: Sequence[Result], reword: Callable[[str], str]
) -> str:
    jinja2 = require("jinja2", extra="plot")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", StatisticalWarning)  # the page lists them
        result = result.summary() if isinstance(result, Scoreboard) else result
        contents = _contents(result, derived)
    results = [result, *contents.extras]
    issued = [text for part in results for text in getattr(part, "warnings", ())]
    issued += contents.warnings
    listed = list(dict.fromkeys(map(reword, issued)))
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    template = resources.files("fasteval._report").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        title=contents.title,
        findings=[*contents.findings, *map(str, notes)],
        warnings=listed[:_MOST_WARNINGS],
        n_warnings=len(listed),
        pictures=[_image(picture) for picture in contents.pictures],
        tables=[_shown(table, issued).to_html() for part in results for table in part._preview()],
        method={name: repr(value) for name, value in contents.method.items()},
        version=__version__,
    )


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
    if len(table.rows) <= _MOST_ROWS:
        return table
    footer = table.rows[table.rules[-1] :] if table.rules else []
    note = f"The first {_MOST_ROWS} of {len(table.rows) - len(footer):,} rows are shown."
    rows = [*table.rows[:_MOST_ROWS], *footer]
    return replace(table, rows=rows, rules=[_MOST_ROWS], notes=[note, *table.notes])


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
