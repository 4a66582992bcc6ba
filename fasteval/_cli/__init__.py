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
    """A scheduler may close the standard streams, but still needs the exit code and the report."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def _start_quickly() -> None:
    """Collect garbage less often: a short run is mostly imports, whose objects are never freed."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # OpenBLAS's idle threads spin, and the kernels use their own thread pool.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
