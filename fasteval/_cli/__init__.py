"""The command line: flags in, files read, the library called, results out."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `fasteval` with these arguments, or else with the process's own, and exit."""
    if arguments is None:
        _start_quickly()
    _replace_closed_streams()
    try:
        from fasteval._cli.app import app

        app(arguments, prog_name="fasteval")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _replace_closed_streams() -> None:
    """A scheduler may start us without them, and the exit code and the report still count."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def _start_quickly() -> None:
    """A short run is mostly imports, whose objects the collector would search again and again."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin; kernels have theirs
