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
    """Send warnings to their thread's `noting`. Around threads, it also undoes their races."""
    with warnings.catch_warnings():
        warnings.showwarning = _note
        yield


@contextmanager
def noting() -> Iterator[Notices]:
    """Like catch_warnings(record=True), which would mix up the records of threads."""
    outer = getattr(_this_thread, "notices", None)
    notices: Notices = {}
    _this_thread.notices = notices
    try:
        with diverted_warnings():
            yield notices
    finally:
        _this_thread.notices = outer


def pass_on(name: Any, fits: Sequence[Notices], caveats: Caveats) -> None:
    """One warning for each place that warned, in its own category."""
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
