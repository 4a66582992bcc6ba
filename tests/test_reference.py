"""The generated pages are current, and the docstrings that they come from are complete."""

import inspect
import pydoc
import re
import runpy
from dataclasses import is_dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import NoReturn, get_args, get_origin

import pytest

import fasteval as fe
from fasteval._inputs import limits

DOCS = Path(__file__).parents[1] / "docs"
script = SimpleNamespace(**runpy.run_path(str(DOCS / "make_reference.py")))


@pytest.mark.parametrize("name", ["reference.md", "metrics.md"])
def test_the_page_is_current(name):
    is_current = (DOCS / name).read_text("utf-8") == script.pages()[name]
    assert is_current, "Run: python docs/make_reference.py"


def test_a_metric_without_a_table_is_refused():
    page = (DOCS / "metrics.md").read_text("utf-8")
    with pytest.raises(LookupError, match="budgets"):
        script.metrics(page.replace("<!-- generated table: budgets -->", ""))


@pytest.mark.parametrize("limit", ["MOST_SEGMENTS", "MOST_RESAMPLES", "MOST_SORTED"])
def test_the_limits_are_current(limit):
    assert f"| {getattr(limits, limit):,} " in (DOCS / "limits.md").read_text("utf-8")


def described(value, heading):
    return {
        name for entry in script.entries_of(value, heading) if entry.text for name in entry.names
    }


def gaps_of_call(function):
    """What the docstring of a function or a method lacks, or has but should not."""
    sections = script.sections_of(function)
    names = {parameter.name for parameter in script.parameters_of(function)}
    gaps = sorted(names ^ described(function, "Parameters"))
    gaps += ["a summary"] * (not sections[""].strip())
    returns = inspect.signature(function).return_annotation not in (None, NoReturn)
    if returns and not inspect.isclass(function) and not {"Returns", "Yields"} & set(sections):
        gaps.append("Returns")
    return gaps


def fields_of(cls):
    bases = [base for base in cls.__mro__ if base.__module__.partition(".")[0] == "fasteval"]
    return {name for b in bases for name in inspect.get_annotations(b) if not name.startswith("_")}


def gaps_of(value):
    gaps = ["an example"] * (">>>" not in script.sections_of(value).get("Examples", ""))
    if not inspect.isclass(value):
        return gaps + gaps_of_call(value)
    is_constructed = "Parameters" in script.sections_of(value)
    if is_constructed or (
        inspect.isfunction(vars(value).get("__init__")) and not is_dataclass(value)
    ):
        gaps += gaps_of_call(value)
    owners, headings = [value, *script.public_bases(value)], ["Parameters", "Attributes"]
    gaps += sorted(
        fields_of(value).difference(*(described(o, h) for o in owners for h in headings))
    )
    for name, member in script.members_of(value).items():
        if not script.is_property(member):
            gaps += [f"{gap} of {name}" for gap in gaps_of_call(member)]
        elif not member.__doc__:
            gaps.append(name)
    return gaps


@pytest.mark.parametrize("name", script.PUBLIC)
def test_the_docstring_is_complete(name):
    assert gaps_of(script.PUBLIC[name]) == []


def test_omissions_are_found():
    class Thin(fe.Interval):
        """A summary."""

        __module__ = "fasteval"
        width: float

        def scaled(self, factor) -> float:
            """A summary.

            Parameters
            ----------
            scale : float
                It has since been renamed.
            """

    gaps = ["an example", "width", "factor of scaled", "scale of scaled", "Returns of scaled"]
    assert gaps_of(Thin) == gaps


def types_in(annotation):
    yield get_origin(annotation) or annotation
    for argument in get_args(annotation):
        yield from types_in(argument)


@pytest.mark.parametrize("name", script.PUBLIC)
def test_every_returned_type_is_exported(name):
    value = script.PUBLIC[name]
    calls, annotations = [value], []
    if inspect.isclass(value):
        members = [*script.members_of(value).values(), getattr(value, "__getitem__", None)]
        calls = [getattr(member, "fget", member) for member in members]
        annotations = [
            a for n, a in inspect.get_annotations(value).items() if n in fields_of(value)
        ]
    annotations += [getattr(call, "__annotations__", {}).get("return") for call in calls]
    classes = {own for a in annotations for own in types_in(a) if inspect.isclass(own)}
    assert {own for own in classes if own.__module__.startswith("fasteval")} <= {
        *script.PUBLIC.values()
    }


@pytest.mark.parametrize("name", fe.__all__)
def test_help_opens_without_private_fields(name):
    page = pydoc.render_doc(getattr(fe, name), renderer=pydoc.plaintext)
    opening = page.partition(inspect.getdoc(getattr(fe, name)).splitlines()[0])[0]
    assert not re.search(r"\b_[a-z]\w*:", opening)
