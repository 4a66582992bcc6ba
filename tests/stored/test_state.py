"""Results pickle as plain, versioned states, and reopen as they were."""

import copy
import inspect
import json
import pickle
import subprocess
import sys
import warnings
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import fasteval as fe
from fasteval._show.result import Result
from tests.stored.cases import CASES, evaluate, made, numbers, resampled_numbers
from tests.stored.common import names_in, reopened


def everything(result):
    """As text, in which NaN equals NaN."""
    return json.dumps([numbers(result), resampled_numbers(result), repr(result)])


def from_state(kind, state):
    result = kind.__new__(kind)
    result.__setstate__(state)
    return result


@pytest.mark.parametrize("name", CASES)
def test_reopens_the_same(name):
    assert everything(reopened(made(name))) == everything(made(name))


@pytest.mark.parametrize("name", CASES)
def test_names_only_public_classes_and_no_group(name):
    data = pickle.dumps(made(name))
    assert b"example.org" not in data
    assert b"other_attributes" not in data
    for module, kind in names_in(data):
        is_public = module == "fasteval" and kind in fe.__all__
        # Once Dask is imported, it has tblib pickle every exception.
        others = {"numpy", "tblib", *sys.stdlib_module_names}
        assert is_public or module.partition(".")[0] in others


def test_numbers_that_name_groups_are_not_kept():
    secret = 0x1122334455667700
    ev = evaluate(groups=secret + np.arange(160) // 2, n_resamples=0)
    assert secret.to_bytes(8, sys.byteorder)[1:-1] not in pickle.dumps(ev)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_protocol(protocol):
    ev = made("evaluation with everything")
    assert everything(reopened(ev, protocol)) == everything(ev)


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("name", ["evaluation with groups", "comparison", "summary"])
def test_copies(name, clone):
    assert everything(clone(made(name))) == everything(made(name))


def test_every_result_class_is_public():
    for name in fe.__all__:
        value = getattr(fe, name)
        assert not inspect.isclass(value) or (value.__module__, value.__name__) == (
            "fasteval",
            name,
        )

    def leaves(kind):
        children = [child for child in kind.__subclasses__() if child.__module__ == "fasteval"]
        children = [child for child in children if "<locals>" not in child.__qualname__]
        return [leaf for child in children for leaf in leaves(child)] or [kind]

    assert [k for k in leaves(Result) if getattr(fe, k.__name__, None) is not k] == []


@pytest.mark.parametrize(
    "name", ["evaluation with groups", "comparison", "summary", "validation by the bootstrap"]
)
def test_draws_the_same_report(name, tmp_path):
    pytest.importorskip("matplotlib")
    pytest.importorskip("jinja2")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fe.StatisticalWarning)
        fe.report(made(name), tmp_path / "first.html")
        fe.report(reopened(made(name)), tmp_path / "second.html")
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "second.html").read_bytes()


@given(st.data(), st.sampled_from(["f2", "f4", "f8", "i1", "i8", "u1", "u8", "?"]))
def test_the_state_holds_the_rows_in_order_of_score(data, dtype):
    finite = {"allow_nan": False, "allow_infinity": False}
    scores = data.draw(hnp.arrays(dtype, st.integers(2, 12), elements=finite))
    y = np.append([False, True], data.draw(hnp.arrays(bool, len(scores) - 2)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fe.StatisticalWarning)
        ev = evaluate(y, y_score=scores, metrics="roc_auc")
    rows = ev.__getstate__()["sorted_rows"]
    expected = sorted(zip(scores.tolist(), y.tolist(), strict=True), key=lambda r: (-r[0], r[1]))
    assert list(zip(rows["scores"].tolist(), rows["is_positive"].tolist(), strict=True)) == expected
    assert everything(reopened(ev)) == everything(ev)


def test_a_function_that_cannot_be_pickled_is_left_out():
    errors = fe.Metric("errors", lambda cm: cm.fn + cm.fp, higher_is_better=False)
    y = np.arange(200) % 2
    worse = np.where(np.arange(200) < 80, 1 - y, y)
    models = {"old": np.where(np.arange(200) < 30, 1 - y, y), "new": worse}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fe.StatisticalWarning)
        cmp = reopened(fe.compare(y, y_pred=models, metrics=errors, rng=0))
    assert (cmp["new", errors].value, cmp.gate({errors: 1}).verdict) == (50, "fail")


def test_a_newer_version_is_refused():
    state = made("curve").__getstate__()
    assert state["version"] == 2
    with pytest.raises(fe.InputError, match=r"Curve was stored in version 3.*Upgrade fasteval"):
        from_state(fe.Curve, state | {"version": 3})


def test_a_field_from_a_newer_release_is_refused():
    state = made("evaluation").__getstate__()
    inner = {"sorted_rows": state["sorted_rows"] | {"unheard_of": True}}
    for change in ({"unheard_of": True}, inner):
        with pytest.raises(fe.InputError, match=r"newer version.*'unheard_of'.*Upgrade fasteval"):
            from_state(fe.Evaluation, state | change)


def test_a_field_that_was_added_later_takes_its_default():
    @dataclass(frozen=True, repr=False, eq=False)
    class Later(fe.Interval):
        __module__ = "fasteval"
        is_ratio: bool = False
        _notes: list = field(default_factory=list)

    later = from_state(Later, made("interval").__getstate__())
    assert (later.value, later.is_ratio, later._notes) == (made("interval").value, False, [])
    assert later.__getstate__()["notes"] == []


def test_an_absent_inner_field_takes_its_default():
    state = made("evaluation").__getstate__()
    del state["sorted_rows"]["weights"], state["options"]["threshold"]
    ev = from_state(fe.Evaluation, state)
    assert ev.options == made("evaluation").options
    assert resampled_numbers(ev) == resampled_numbers(made("evaluation"))


def test_an_absent_field_without_a_default_is_named():
    state = made("interval").__getstate__()
    del state["low"]
    with pytest.raises(fe.InputError, match="Interval lacks its 'low'"):
        from_state(fe.Interval, state)


class Titled(fe.Confusion):
    def __init__(self, title):
        super().__init__([[1, 2], [3, 4]], [0, 1])
        vars(self)["_title"] = title


def test_a_users_subclass_keeps_its_own_attributes():
    twin = reopened(Titled("Trial"))
    assert (type(twin), twin._title, twin.tp) == (Titled, "Trial", 4)


def test_importing_the_package_stays_light():
    code = "import sys, fasteval; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
