"""The examples in the README and in docs/ run, and print what the pages say."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

import fasteval as fe
from fasteval._cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OPTIONAL = {
    "dask", "distributed", "jinja2", "joblib", "matplotlib", "pandas", "polars", "pyarrow",
    "sklearn",
}  # fmt: skip

_BLOCK = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


@pytest.fixture
def run_page(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")

    def run(text, name):
        namespace = {"__name__": "__main__"}
        try:
            for block in _BLOCK.finditer(text):
                language, source = block.groups()
                line = text.count("\n", 0, block.start(2))
                if language == "python":
                    exec(compile("\n" * line + source, name, "exec"), namespace)
                elif language == "pycon":
                    run_doctest(source, namespace, name, line)
                elif language == "console":
                    run_console(source, capsys)
        except ImportError as error:
            skip_if_optional(error)
            raise

    return run


def skip_if_optional(error):
    while error is not None:
        if isinstance(error, ModuleNotFoundError) and str(error.name).split(".")[0] in OPTIONAL:
            pytest.skip(f"{error.name} is not installed")
        error = error.__cause__


class Runner(doctest.DocTestRunner):
    def report_unexpected_exception(self, out, test, example, exc_info):
        skip_if_optional(exc_info[1])
        super().report_unexpected_exception(out, test, example, exc_info)


def run_doctest(source, namespace, name, line):
    test = doctest.DocTestParser().get_doctest(source, {}, name, name, line)
    test.globs = namespace  # the parser would copy it
    report = []
    runner = Runner(verbose=False, optionflags=doctest.ELLIPSIS)
    failed, tried = runner.run(test, out=report.append, clear_globs=False)
    assert tried, f"{name}:{line}: a pycon block without >>>"
    assert not failed, "".join(report)


def run_console(source, capsys):
    commands = _COMMAND.findall(source)
    assert source.startswith("$ "), f"a console block starts with a command:\n{source}"
    code = None
    for (command, expected), (following, _) in zip(
        commands, [*commands[1:], ("", "")], strict=True
    ):
        if command == "echo $?":
            assert expected.strip() == str(code), f"the exit code was {code}"
            continue
        program, *arguments = shlex.split(command.replace("\\\n", ""), comments=True)
        assert program == "fasteval", f"only fasteval can be run; use an sh block for: {command}"
        if "--report" in arguments:
            pytest.importorskip("matplotlib")
            pytest.importorskip("jinja2")
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main(arguments)
        code, (out, err) = stopped.value.code or 0, capsys.readouterr()
        assert code == 0 or following == "echo $?", f"$ {command}\nexit code {code}\n{err}"
        pattern = ".*".join(map(re.escape, expected.strip().split("...")))
        assert re.fullmatch(pattern, out.strip(), re.DOTALL), f"$ {command}\nprinted:\n{out}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, run_page):
    run_page(page.read_text("utf-8"), str(page))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_prose_names_only_what_exists(page):
    assert set(re.findall(r"\bfe\.(\w+)", page.read_text("utf-8"))) <= set(dir(fe))


@pytest.mark.parametrize(
    ("language", "source", "message"),
    [
        ("python", "assert False, 'ran'", "ran"),
        ("pycon", ">>> 1 + 1\n3", "Expected"),
        ("console", "$ fasteval --version\nsomething else", "printed"),
        ("console", "$ fasteval rank absent.csv --dataset d", "exit code 2"),
        ("console", "$ fasteval rank absent.csv --dataset d\n$ echo $?\n0", "exit code was 2"),
    ],
)
def test_a_wrong_example_fails(run_page, language, source, message):
    with pytest.raises(AssertionError, match=message):
        run_page(f"```{language}\n{source}\n```\n", "page")


def test_a_missing_optional_package_skips_the_page(run_page):
    with pytest.raises(pytest.skip.Exception, match="polars"):
        run_page("```pycon\n>>> raise ModuleNotFoundError(name='polars')\n```\n", "page")
