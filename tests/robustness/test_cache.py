"""Importing, and compiling on first use, wherever the cache is or is not."""

import os
import shutil

import pytest

from tests.robustness.common import ROOT, SMALL_CALL, finish, start

pytestmark = pytest.mark.large


def test_importing_does_not_load_numba():
    code = "import sys, fasteval; fasteval.InputError; print('numba' in sys.modules)"
    assert finish(start(code))[0] == "False"


def test_processes_start_together_on_a_cold_cache(tmp_path):
    """Each needs its own version of one kernel first, and then the others' from the cache."""
    code = """
import fasteval as fe, numpy as np
for k in {}:
    truth, predicted = np.arange(600) % k[0], np.arange(600) % k[1]
    print(fe.confusion_matrix(truth, predicted).matrix.trace() == (truth == predicted).sum())
"""
    sizes, cold = [(3, 3), (300, 300), (2, 2)], {"NUMBA_CACHE_DIR": tmp_path}
    processes = [start(code.format(sizes[i:] + sizes[:i]), cold) for i in range(3)]
    assert [finish(process) for process in processes] == [("True\nTrue\nTrue", "")] * 3
    files = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}
    assert len(files) >= 3
    assert finish(start(code.format(sizes), cold))[0] == "True\nTrue\nTrue"
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")} == files


def test_a_second_process_loads_the_kernel_and_compiles_nothing(tmp_path):
    """The cache rests on Numba's private names, and it forgives every error in using them."""
    code = f"""
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    {SMALL_CALL}
print("compiled" if recorder.buffer else "loaded")
"""
    runs = [finish(start(code, {"NUMBA_CACHE_DIR": tmp_path})) for _ in range(2)]
    assert runs == [("1\ncompiled", ""), ("1\nloaded", "")]


def test_no_cache_folder_is_writable(tmp_path):
    """A file stands where each folder would go, which stops root too."""
    copy = tmp_path / "fasteval"
    shutil.copytree(ROOT / "fasteval", copy, ignore=shutil.ignore_patterns("__pycache__"))
    blocker = copy / "_kernels" / "__pycache__"
    blocker.touch()
    folders = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], blocker / "cache")
    out, errors = finish(start(f"{SMALL_CALL}; print(fe.__file__)", folders, cwd=tmp_path))
    assert (out.splitlines(), errors) == (["1", str(copy / "__init__.py")], "")
    assert not list(tmp_path.rglob("*.nbi"))


def test_only_the_first_run_says_on_a_terminal_that_it_is_compiling(tmp_path):
    pty = pytest.importorskip("pty")
    for n_notices in 1, 0:
        screen, terminal = pty.openpty()
        finish(start(SMALL_CALL, {"NUMBA_CACHE_DIR": tmp_path}, stderr=terminal))
        os.write(terminal, b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += os.read(screen, 4096)
        os.close(terminal)
        os.close(screen)
        assert shown.count(b"compiling") == n_notices


def test_a_damaged_cache_is_written_anew(tmp_path):
    folder = {"NUMBA_CACHE_DIR": tmp_path}
    finish(start(SMALL_CALL, folder))
    for pattern, length in [("*.nbc", 0), ("*.nbi", 40)]:
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(file.read_bytes()[:length])
        assert finish(start(SMALL_CALL, folder)) == ("1", "")
        assert file.stat().st_size > length
    file.unlink()
    file.mkdir()  # in the way of both reading and writing
    assert finish(start(SMALL_CALL, folder)) == ("1", "")


def test_kernels_compile_when_the_users_own_functions_are_not_to(tmp_path):
    code = """
import fasteval as fe, numba
print(fe.roc_curve([0, 1, 0, 1], [1, 2, 3, 4]).metric("roc_auc"))
print(numba.njit(own := lambda: 0) is own)
"""
    environment = {"NUMBA_DISABLE_JIT": 1, "NUMBA_CACHE_DIR": tmp_path}
    assert finish(start(code, environment)) == ("0.75\nTrue", "")


def test_a_closed_standard_error_stops_nothing(tmp_path):
    code = f"""
import sys; sys.stderr.close()
{SMALL_CALL}
for show in None, True:
    print(fe.bootstrap_confusion([0, 1] * 50, y_pred=[0, 1] * 50, progress=show).fp.sum())
"""
    assert finish(start(code, {"NUMBA_CACHE_DIR": tmp_path}))[0] == "1\n0\n0"
