"""The command line: flags in, files read, the library called, results out."""

from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `fasteval` with these arguments, or else with the process's own, and exit."""
    from fasteval._cli.app import app

    app(arguments, prog_name="fasteval")
