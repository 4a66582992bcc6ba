"""The errors and warnings that users see.

Messages put argument names in backticks, which lets the command line swap in its flags.
"""

import difflib
import importlib
import sys
import warnings
from collections.abc import Iterable
from types import FrameType, ModuleType

_MOST_LISTED = 10


class InputError(ValueError):
    """The input cannot be evaluated. The message names the cause and the remedy.

    It is a `ValueError`.

    Examples
    --------
    >>> try:
    ...     fe.confusion_matrix([0, 1, 1], [0, 1])
    ... except fe.InputError:
    ...     print("The lengths differ.")
    The lengths differ.
    """


class NotInResult(InputError, KeyError):
    """A result has no metric, model or segment of the name that was looked up.

    It is also a `KeyError`.

    Examples
    --------
    >>> try:
    ...     fe.Scoreboard({"svm": [91, 84], "tree": [85, 80]}).means()["svn"]
    ... except fe.NotInResult as error:
    ...     print(error)
    There is no model 'svn'. Did you mean 'svm'?
    """

    __str__ = InputError.__str__  # KeyError would quote the message


class StatisticalWarning(UserWarning):
    """A number was computed, but the data give a reason to distrust it.

    It is a `UserWarning`. A result keeps the text of each in its `warnings`.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=fe.StatisticalWarning):
    ...     tests = fe.Scoreboard({"svm": [91, 84], "tree": [85, 80]}).pairwise()
    >>> tests.warnings[0]
    'Too few data sets for any pair to reach significance: ...'
    """


class UndefinedMetricWarning(StatisticalWarning):
    """A metric or its interval has no value on these data, and is NaN.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=fe.UndefinedMetricWarning):
    ...     fe.confusion_matrix([0, 1, 1], [0, 0, 0]).metric("precision")
    nan
    """


# Pickles and tracebacks name a class by its module, which should be the public one.
for _public in (InputError, NotInResult, StatisticalWarning, UndefinedMetricWarning):
    _public.__module__ = "fasteval"


def warn(message: str, category: type[Warning] = StatisticalWarning) -> None:
    """Issue a warning that points at the user's line, however deep the call is."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("fasteval."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class Caveats:
    """Warnings gathered during a call, so that its result can keep them for the report."""

    def __init__(self) -> None:
        self._categories: dict[str, type[Warning]] = {}

    def add(self, message: str, category: type[Warning] = StatisticalWarning) -> None:
        self._categories[message] = category

    def undefined(self, message: str) -> None:
        self.add(message, UndefinedMetricWarning)

    def issue(self) -> tuple[str, ...]:
        """Warn once for each message, and return the messages."""
        for message, category in self._categories.items():
            warn(message, category)
        return tuple(self._categories)


def listing(values: Iterable[object]) -> str:
    """The first few values, quoted, for a message."""
    items = list(values)
    text = ", ".join(repr(item) for item in items[:_MOST_LISTED])
    rest = len(items) - _MOST_LISTED
    return f"{text} and {rest:,} more" if rest > 0 else text


def first_few(phrases: Iterable[str], most: int) -> str:
    """Distinct phrases between semicolons, and a count of those beyond the `most`."""
    distinct = list(dict.fromkeys(phrases))
    n_more = len(distinct) - most
    return "; ".join(distinct[:most]) + f"; and {n_more:,} more" * (n_more > 0)


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence with the names nearest to a mistyped one, or else with those that exist."""
    options = list(known)
    folded = {str(option).casefold(): option for option in options}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=3)
    if nearest:
        return f"Did you mean {' or '.join(repr(folded[match]) for match in nearest)}?"
    return f"Choose from {listing(options)}."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def require(module: str, *, extra: str | None = None) -> ModuleType:
    """Import an optional dependency, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        remedy = (
            f'Install fasteval\'s {extra!r} extra: pip install ".[{extra}]" in its source folder'
            if extra
            else f"Install it: pip install {package}"
        )
        raise ImportError(f"This needs {package}, which is not installed. {remedy}") from error
