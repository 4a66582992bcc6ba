"""Run the examples in the manual, and rewrite the outputs that have changed.

    python docs/refresh.py [PAGE ...]

A page's `python`, `pycon` and `console` blocks run in order, in a copy of docs/. An output may
leave out text with `...`, and is kept for as long as the rest of it matches.
"""

import doctest
import io
import os
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from fasteval._cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_STATEMENT = re.compile(r"^(>>> .*\n(?:\.\.\. .*\n)*)((?:(?!>>> ).*\n)*)", re.MULTILINE)
_HIDDEN_DIGITS = re.compile(r"\d\.\.\.")


def refreshed(text: str, name: str) -> str:
    """Return a page with the outputs that its examples print now."""
    namespace = {"__name__": "__main__"}

    def run(block: re.Match[str]) -> str:
        language, source = block.groups()
        if language == "python":
            line = text.count("\n", 0, block.start(2))
            exec(compile("\n" * line + source, name, "exec"), namespace)
        elif language == "pycon":
            return f"```pycon\n{_run_statements(source, namespace, name)}```"
        elif language == "console":
            return f"```console\n{_run_commands(source)}```"
        return block[0]

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "docs", "docs")
        return _BLOCK.sub(run, text)


def _run_statements(source: str, namespace: dict[str, Any], name: str) -> str:
    if not source.startswith(">>> "):
        raise ValueError(f"a pycon block starts with >>>:\n{source}")
    lines = []
    for statement, shown in _STATEMENT.findall(source):
        code = re.sub(r"(?m)^.{4}", "", statement)
        with redirect_stdout(io.StringIO()) as printed:
            exec(compile(code, name, "single"), namespace)
        lines += [statement, _output(shown, printed.getvalue())]
    return "".join(lines)


def _run_commands(source: str) -> str:
    if not source.startswith("$ "):
        raise ValueError(f"a console block starts with a command:\n{source}")
    commands = _COMMAND.findall(source)
    lines, code = [], 0
    for (command, shown), (following, _) in zip(commands, [*commands[1:], ("", "")], strict=True):
        if command == "echo $?":
            printed = f"{code}\n"
        else:
            code, printed, errors = _run_command(command)
            if code and following != "echo $?":
                raise ValueError(f"$ {command}\nexit code {code}\n{errors}")
        lines += [f"$ {command}\n", _output(shown, printed)]
    return "".join(lines)


def _run_command(command: str) -> tuple[int, str, str]:
    program, *arguments = shlex.split(command.replace("\\\n", ""), comments=True)
    if program != "fasteval":
        raise ValueError(f"only fasteval can be run; use an sh block for: {command}")
    # The command would turn a missing extra into an exit code.
    if "--report" in arguments:
        import jinja2  # noqa: F401
        import matplotlib  # noqa: F401
    if "validate" in arguments:
        import sklearn  # noqa: F401
    code = 0
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as errors:
        try:
            main(arguments)
        except SystemExit as stopped:
            code = int(stopped.code or 0)
    return code, printed.getvalue(), errors.getvalue()


def _output(shown: str, printed: str) -> str:
    matches = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
    return shown if matches and not _HIDDEN_DIGITS.search(shown) else printed


if __name__ == "__main__":
    os.environ["MPLBACKEND"] = "Agg"
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        before = page.read_text("utf-8")
        if (after := refreshed(before, str(page))) != before:
            page.write_text(after, "utf-8")
            print(f"Rewrote {page.name}")
