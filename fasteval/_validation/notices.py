"""Warnings raised during a fit, kept for the caller wherever the fit ran."""

import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from fasteval._inputs.errors import Caveats, plural

# The first message from each (category, file, line). Later ones differ only in their figures.
Notices: TypeAlias = dict[tuple[type[Warning], str, int], str]

_this_thread = threading.local()


@contextmanager
def diverted_warnings() -> Iterator[None]:
    """Send each warning to the `noting` block of the thread that raised it.

    `catch_warnings` is not thread-safe, so threads that use it can leave the wrong handler behind.
    One more such block around all the threads puts the original one back.
    """
    with warnings.catch_warnings():
        warnings.showwarning = _note
        yield


@contextmanager
def noting() -> Iterator[Notices]:
    """Record this thread's warnings. catch_warnings(record=True) would mix up the threads."""
    outer = getattr(_this_thread, "notices", None)
    notices: Notices = {}
    _this_thread.notices = notices
    try:
        with diverted_warnings():
            yield notices
    finally:
        _this_thread.notices = outer


def pass_on(name: Any, fits: Sequence[Notices], caveats: Caveats) -> None:
    """Add one warning for each line of code that warned in a model's fits, in its category."""
    for place in dict.fromkeys(place for notices in fits for place in notices):
        messages = [notices[place] for notices in fits if place in notices]
        origin = f"model {name!r}, {len(messages):,} of {plural(len(fits), 'fit')}"
        caveats.add(f"{' '.join(messages[0].split())} ({origin})", place[0])


def _note(
    message: Any,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: Any = None,
    line: Any = None,
) -> None:
    notices = getattr(_this_thread, "notices", None)
    if notices is None:
        print(warnings.formatwarning(message, category, filename, lineno), end="", file=sys.stderr)
        return
    try:
        category(str(message))
    except TypeError:  # it cannot be raised again from a message alone
        category = UserWarning
    notices.setdefault((category, filename, lineno), str(message))
