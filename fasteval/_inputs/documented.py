"""The options that several public functions share: their types, and their one description."""

import inspect
import re
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar

from numpy.typing import ArrayLike


class _Frame(Protocol):
    @property
    def columns(self) -> Any: ...


# pandas, Polars, Arrow, Dask and tensor columns all have the `__array__` that ArrayLike asks for.
if TYPE_CHECKING:
    Column: TypeAlias = ArrayLike | Collection[Any]
    Frame: TypeAlias = _Frame
else:  # help() would spell out the whole union for each argument, but it prints these by name.
    Column, Frame = TypeVar("Column"), TypeVar("Frame")
IntervalMethod: TypeAlias = Literal["auto", "bca", "percentile", "analytic"]
NanPolicy: TypeAlias = Literal["raise", "omit"]
Period: TypeAlias = Literal["hour", "day", "week", "month", "year"]

_SHARED = """
y_true : array_like
    The true labels.
y_pred : array_like, optional
    The predicted labels.
y_score : array_like, optional
    Scores, where higher means positive, or a column of probabilities for each class.
y_confidence : array_like, optional
    Beside `y_pred`, the probability of the predicted class. With two classes it gives the scores,
    and with more it gives "ece".
data : table or path, optional
    A table whose columns the other arguments name: a pandas, Polars, Arrow or Dask frame, a lazy
    query, an Arrow stream, or a file, glob or Parquet folder. A large one is read in batches.
threshold : float, optional
    Without `y_pred`, `score >= threshold` predicts the positive class.
lower_is_positive : bool, default False
    For a marker that falls with disease: `score <= threshold` predicts the positive class.
    Thresholds stay in the marker's own units.
logits : bool, default False
    Whether the scores are logits, for a sigmoid or, with a column for each class, a softmax.
    `threshold` is then a probability.
multilabel : bool, default False
    Whether `y_true` has a column of 0 and 1 for each label, as `y_pred` and `y_score` then do.
    Their headers, or `labels`, name the columns. Rows are resampled whole.
multidim : bool, default False
    Whether each row is a sequence or an image, with any scores of classes on one more, last axis.
    Cells are counted, and rows are resampled whole.
ignore_index : optional
    A true label, such as -100, whose rows or cells are left out.
background : optional
    A class whose errors count, but which averages and `[*]` leave out.
metrics : str, Metric or a sequence of them, optional
    Names such as "roc_auc" or "f1_macro"; by default the usual ones for what is given.
by : array_like, mapping or data frame, optional
    A column of segments, each of which also gets a result. Several columns give the combinations
    that occur, as tuples. A missing value is the segment "(missing)".
crossed : bool, default True
    If False, each column of `by` is a breakdown of its own, and a segment is `(column, value)`.
    The breakdowns share one draw, and one gate covers them all.
period : {"hour", "day", "week", "month", "year"}, optional
    Times in `by` become the start of their hour, or the first date of their period, in their own
    zone. Weeks start on Monday. Text must be written as in 2024-03-31 or 2024-03-31T14:05:00Z.
n_resamples : int, default 2000
    The number of bootstrap resamples. 0 gives values alone.
confidence_level : float, default 0.95
    How often an interval should hold the true value.
method : {"auto", "bca", "percentile", "analytic"}, default "auto"
    How intervals are found. "auto" takes the method that covers best for each metric.
stratify : bool, default False
    Whether each resample keeps every class's size, as if the prevalence were known.
groups : array_like, optional
    Each row's patient or user. The rows of a group are resampled together.
sample_weight : array_like, optional
    A weight for each row, which still counts as one observation.
frequency : array_like, optional
    How many identical observations each row stands for.
approximate : {"auto", False}, default "auto"
    Whether large data may be resampled through bins and buckets. The result's `method` says so.
pos_label : optional
    The positive class, unless the labels are 0/1, -1/1 or False/True.
labels : sequence, optional
    All the classes, in the order of any columns of scores; by default those found, sorted or in the
    order of the truth's categories.
nan_policy : {"raise", "omit"}, default "raise"
    Whether a row with a missing value is an error, or is left out.
rng : int, Generator or RandomState, optional
    The seed, or a generator to draw one from. The result records the seed in any case.
n_jobs : int, optional
    The number of threads. None and -1 are every core that the process may use, and -2 is all but
    one. The result does not depend on it.
progress : bool, optional
    Whether to show a bar; by default once a terminal or a notebook has waited two seconds.
ax : matplotlib.axes.Axes, optional
    Where to draw; by default on a new figure.
"""
_ENTRY = re.compile(r"^(\w+)(?: :.*)?\n(?:    .*\n|\n(?=    ))*", re.MULTILINE)
_SECTION = re.compile(
    r"(?<=^Parameters\n-{10}\n).*?(?=^\n[\w ]+\n---|\Z)", re.MULTILINE | re.DOTALL
)

Documented = TypeVar("Documented", bound=Callable[..., Any])


def with_shared_options(function: Documented) -> Documented:
    """Complete the Parameters section of a function or a class, in the order of its signature.

    An entry that the docstring has itself wins over the shared one. Where all are shared, the
    docstring may go straight to Returns.
    """

    def completed(section: re.Match[str]) -> str:
        entries = {found[1]: found[0] for found in _ENTRY.finditer(_SHARED + section[0])}
        return "".join(entries.get(name, "") for name in inspect.signature(function).parameters)

    if function.__doc__:  # `python -OO` drops docstrings.
        text = inspect.cleandoc(function.__doc__) + "\n"
        if not _SECTION.search(text):
            text = text.replace("\nReturns\n-", "\nParameters\n----------\n\nReturns\n-", 1)
        function.__doc__ = _SECTION.sub(completed, text, 1)
    return function
