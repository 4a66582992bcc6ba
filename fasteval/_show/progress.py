"""A progress bar on stderr that appears only when someone has been kept waiting."""

import sys
import time
from typing import Any, Self

from fasteval._inputs.options import flag

_PATIENCE_SECONDS = 2.0


class Progress:
    """A context manager. `show` is the user's `progress`: always, never, or None to decide here."""

    def __init__(self, description: str, total: float | None, show: bool | None) -> None:
        self._description, self._total, self._done = description, total, 0.0
        self._bar: Any = None
        if show is None:
            wait = _PATIENCE_SECONDS if _someone_is_watching() else float("inf")
        else:
            wait = 0.0 if flag(show, "progress") else float("inf")
        self._due = time.monotonic() + wait if _is_stderr_open() else float("inf")
        self._transient = show is None

    def advance(self, amount: float = 1) -> None:
        self._done += amount
        if self._bar is None and time.monotonic() >= self._due:
            self._open()
        if self._bar is not None:
            self._bar.update(self._task, completed=self._done)

    def __enter__(self) -> Self:
        self.advance(0)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _open(self) -> None:
        import rich.console
        import rich.progress

        self._bar = rich.progress.Progress(
            console=rich.console.Console(stderr=True),
            transient=self._transient,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task(self._description, total=self._total, completed=self._done)
        self._bar.start()


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (_is_stderr_open() and sys.stderr.isatty())


def _is_stderr_open() -> bool:
    return sys.stderr is not None and not getattr(sys.stderr, "closed", False)
