"""docs/reference.md has every public name, signature, argument and member, as they are today."""

import inspect
import re
from pathlib import Path

import pytest

import fasteval as fe
from fasteval._inputs import limits
from fasteval._present.result import Result

PAGE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text("utf-8")
PUBLIC = {name: getattr(fe, name) for name in fe.__all__}  # this also loads every result class

# Users meet these only as another class, whose entry must hold their members.
UNNAMED = {"Findings", "Pair", "Pairs", "PaperTable", "UncorrectedT", "UncorrectedWilcoxon"}
CONSTRUCTED = {"Confusion", "Curve", "Metric", "OutOfBag", "Scoreboard"}


def descendants(cls):
    for child in cls.__subclasses__():
        if child.__module__.partition(".")[0] == "fasteval":
            yield child
            yield from descendants(child)


CLASSES = [Result, *dict.fromkeys(descendants(Result)), fe.Metric, fe.OutOfBag]
NAMED = [cls for cls in CLASSES if cls.__name__ not in UNNAMED]


def entry(cls, page):
    """The section or the table row of a class."""
    title = "Every result" if cls is Result else f"`{cls.__name__}`"
    found = re.search(rf"^#+ {title}\n(?:(?!#).*\n)*|^\| {title} \|.*", page, re.MULTILINE)
    return found[0] if found else ""


def members(cls):
    """Its public attributes and methods, less those that a named base class has too."""
    own = {
        name
        for base in cls.__mro__
        if base.__module__.partition(".")[0] == "fasteval"
        for name in (*vars(base), *inspect.get_annotations(base))
        if not name.startswith("_")
    }
    if cls is fe.OutOfBag:
        own |= {name for name in vars(cls()) if not name.startswith("_")}
    return own.difference(*(members(base) for base in cls.__mro__[1:] if base in NAMED))


def gaps_of_call(name, function, text, page):
    """The signature must be in `text`, and each argument on its own somewhere in the page."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    call = name + str(inspect.Signature(parameters)).replace("'", '"')
    gaps = [] if call in " ".join(text.split()) else [call]
    return gaps + [f"`{p.name}` of {name}" for p in parameters if f"`{p.name}`" not in page]


def gaps_of_class(cls, page):
    text = entry(cls, page)
    gaps = [] if text else [cls.__name__]
    for name in sorted(members(cls)):
        member = getattr(cls, name, None)
        if inspect.isroutine(member):
            gaps += gaps_of_call(f".{name}", member, text, page)
        elif f"`.{name}`" not in text:
            gaps.append(f"{cls.__name__}.{name}")
    return gaps


def gaps_of_name(name, page):
    value = PUBLIC[name]
    if inspect.isclass(value) and issubclass(value, Exception):
        return [] if f"\n| `fe.{name}` |" in page else [name]
    if inspect.isclass(value) and name not in CONSTRUCTED:
        return [] if f"`{name}`" in page else [name]
    return gaps_of_call(f"fe.{name}", value, page, page)


def all_gaps(page):
    of_names = [gap for name in PUBLIC for gap in gaps_of_name(name, page)]
    return of_names + [gap for cls in NAMED for gap in gaps_of_class(cls, page)]


def test_nothing_is_missing():
    assert all_gaps(PAGE) == []


def test_every_name_on_the_page_exists():
    assert set(re.findall(r"\bfe\.(\w+)", PAGE)) <= set(dir(fe))


@pytest.mark.parametrize("limit", ["MOST_SEGMENTS", "MOST_RESAMPLES", "MOST_SORTED"])
def test_the_limits_are_current(limit):
    assert f"| {getattr(limits, limit):,} " in PAGE.partition("## Limits")[2]


@pytest.mark.parametrize(
    ("removed", "gap"),
    [
        ("fe.wilcoxon_null(n)", "fe.wilcoxon_null(n)"),
        (", margin=None", ".verdict(metric=None, margin=None)"),
        ("`zero_method`", "`zero_method` of fe.wilcoxon"),
        ("`.n_zero`", "WilcoxonResult.n_zero"),
        ("`.segments`", "Comparison.segments"),
        ("| `RankGap` ", "RankGap"),
    ],
)
def test_an_omission_is_found(removed, gap):
    assert gap in all_gaps(PAGE.replace(removed, ""))
