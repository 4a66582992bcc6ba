"""What only a real process shows: its imports, its pipes and its streams' encodings."""

import os
import re
import signal
import subprocess
import sys

import pytest
import typer

import fasteval as fe
from fasteval._cli.app import app
from tests.cli.conftest import EXAMPLE

GATE = "--truth diagnosis --positive malignant --score logistic --score naive_bayes"
GATE += " --gate roc_auc=0"
FAILING_GATE = ["compare", EXAMPLE, *GATE.split(), "--seed", "1"]


def fasteval(*arguments, python=(), **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    command = [sys.executable, *python, "-m", "fasteval", *arguments]
    return subprocess.run(command, cwd=EXAMPLE.parents[1], encoding="utf-8", **options)


def with_imports(*arguments):
    done = fasteval(*arguments, python=["-X", "importtime"])
    assert done.returncode == 0, done.stderr[-2000:]
    modules = set(re.findall(r"\| +(\S+)$", done.stderr, re.MULTILINE))
    assert "typer" in modules
    return done.stdout, modules


@pytest.mark.parametrize("command", [[], ["evaluate"], ["compare"], ["rank"]])
def test_help_has_an_example_and_loads_nothing_heavy(command):
    printed, modules = with_imports(*command, "--help")
    assert re.search(rf"Examples?:\s+fasteval {''.join(command)}", printed)
    assert not modules & {"numba", "numpy", "pyarrow"}


def test_version():
    printed, modules = with_imports("--version")
    assert printed == f"fasteval {fe.__version__}\n"
    assert "numba" not in modules


def test_a_run_loads_no_data_frames():
    flags = "--truth diagnosis --positive malignant --score logistic --by size"
    printed, modules = with_imports("evaluate", EXAMPLE, *flags.split())
    assert "roc_auc" in printed
    assert "\x1b" not in printed
    assert not modules & {"pandas", "polars", "scipy.stats", "matplotlib"}


def test_cached_kernels_load_without_the_compiler():
    flags = ["--truth=diagnosis", "--positive=malignant", "--score=logistic", "--seed=0"]
    compiled, _ = with_imports("evaluate", EXAMPLE, *flags)
    cached, modules = with_imports("evaluate", EXAMPLE, *flags)
    assert cached == compiled
    assert "scipy.linalg" not in modules


def test_a_closed_pipe_is_quiet_and_keeps_the_verdict():
    reading, writing = os.pipe()
    os.close(reading)
    done = fasteval(*FAILING_GATE, stdout=writing)
    os.close(writing)
    assert done.returncode == 3
    assert all(line.startswith("Warning: ") for line in done.stderr.splitlines())


@pytest.fixture
def ctrl_c():
    """A job in the background starts with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", -15)])
def test_a_stopped_run_is_quiet_and_leaves_no_copy(tmp_path, ctrl_c, name, code):
    if name == "SIGTERM" and sys.platform != "linux":
        pytest.skip("only Linux reads a copy that has no name")
    with subprocess.Popen(
        [sys.executable, "-m", "fasteval", "evaluate", "-", "--truth", "y", "--pred", "y"],
        cwd=EXAMPLE.parents[1],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        process.stdin.write(b"y\n" + b"1\n" * 2**20)  # returns once most of it has been read
        process.send_signal(getattr(signal, name))
        assert (process.communicate()[1], process.returncode) == (b"", code)
    assert not any(tmp_path.iterdir())


def test_piped_text_is_utf8_whatever_the_locale():
    command = "evaluate - --truth y --pred p --by z --resamples 0 --metric accuracy"
    done = fasteval(
        *command.split(),
        input="y,p,z\n1,1,東京\n0,0,東京\n",
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert "東京" in done.stdout


def test_every_flag_is_documented():
    page = EXAMPLE.with_name("command-line.md").read_text("utf-8")
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    assert {flag for flag in flags if not re.search(f"`{flag}[ `]", page)} == {"files"}


@pytest.mark.skipif(sys.platform == "win32", reason="closes descriptors after a fork")
@pytest.mark.parametrize("closed", [[1], [0, 1, 2]])
def test_closed_streams_keep_the_verdict(closed):
    done = fasteval(*FAILING_GATE, preexec_fn=lambda: [os.close(number) for number in closed])
    assert done.returncode == 3
    assert "Traceback" not in done.stderr


def test_a_closed_standard_input_is_an_empty_file(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    done = run("evaluate", "-", "--truth y --score s")
    sys.stdin.close()
    assert done.code == 2
    assert "standard input" in done.err


def test_a_required_flag_is_enforced(run):
    done = run("evaluate", EXAMPLE, "--score logistic")
    assert done.code == 2
    assert "Missing option '--truth'" in done.err
