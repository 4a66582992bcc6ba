"""Write reference.md from the docstrings, and the tables of metrics.md from the definitions.

Run it after changing a public docstring or a metric, and to settle a merge conflict in its output.
"""

import inspect
import math
import re
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import fasteval as fe
from fasteval._metrics.definition import Definition
from fasteval._metrics.names import DEFINITIONS, FAMILIES, example_of
from fasteval._show.result import Result

DOCS = Path(__file__).parent

INTRODUCTION = """\
# API reference

<!-- make_reference.py writes this page from the docstrings. Edit those, and run it. -->

Every public name is here, and `help()` shows the same text. The [commands](command-line.md) and the
[limits](limits.md) have their own pages. Any call raises [`InputError`](#inputerror) for input that
it cannot use. The examples start from:

```py
>>> import fasteval as fe
```"""

# Each section's title, where the manual explains it, and its names in order.
SECTIONS = [
    (
        "One test set",
        "See the [guide](guide.md), [risk models](risk-model.md) and [segments](segments.md).",
        "evaluate Evaluation Estimate Band CurveEstimate BestThreshold OutOfBagRates Contrast Gap "
        "Pooled classification_report",
    ),
    (
        "Several models on one test set",
        "See [gating a model](release-gate.md) and [benchmarks of items](items.md).",
        "compare Comparison Difference Gate Leaderboard Standing",
    ),
    (
        "Where a model fails",
        "See [segments](segments.md#the-worst-slices).",
        "find_slices Slices Slice",
    ),
    (
        "Matrices, curves and metrics",
        "See [metrics](metrics.md) for their names and conventions.",
        "confusion_matrix bootstrap_confusion Confusion roc_curve Curve Point Metric",
    ),
    (
        "Training loops",
        "See [training loops](training-loops.md) and [networks](networks.md).",
        "score scorer MetricScorer Accumulator",
    ),
    (
        "Validating estimators",
        "See [validating estimators](validation.md).",
        "validate Validation Score HeldOut Splits UncorrectedT UncorrectedWilcoxon OutOfBag",
    ),
    (
        "Tests of two sets of scores",
        "See [which test answers which question](tests.md#which-test-answers-which-question).",
        "wilcoxon WilcoxonResult wilcoxon_null WilcoxonNull t_test TTestResult Interval",
    ),
    (
        "Many models on many data sets",
        "See [the worked example](tests.md#many-models-on-many-data-sets).",
        "Scoreboard Summary ModelMeans WinTieLoss Tally Pairwise PairTest Friedman Nemenyi RankGap "
        "BayesianTests BayesianTest",
    ),
    (
        "Every result",
        "See [pictures and reports](pictures.md) and [stored results](limits.md#stored-results).",
        "Result report",
    ),
    (
        "Errors and warnings",
        "See [warnings](guide.md#warnings).",
        "InputError NotInResult StatisticalWarning UndefinedMetricWarning",
    ),
]

PUBLIC: dict[str, Any] = {name: getattr(fe, name) for name in fe.__all__} | {"Result": Result}

_HEADING = re.compile(r"^([A-Z][\w ]+)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*)\n((?:    .*\n|\n(?=    ))*)", re.MULTILINE)
_LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")
_FEWEST_REPEATED = 4


class Entry(NamedTuple):
    """An item of a numpydoc list. One of Returns or Raises may have a type and no names."""

    names: tuple[str, ...]
    kind: str
    text: str


def sections_of(value: Any) -> dict[str, str]:
    """A docstring by its headings. What comes before the first is under ""."""
    opening, *rest = _HEADING.split((inspect.getdoc(value) or "") + "\n")
    return {"": opening} | dict(zip(rest[::2], rest[1::2], strict=True))


def entries_of(value: Any, heading: str) -> list[Entry]:
    entries = []
    for head, text in _ENTRY.findall(sections_of(value).get(heading, "")):
        names, colon, kind = head.partition(" : ")
        if not colon and heading not in ("Parameters", "Attributes"):
            names, kind = "", head
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        entries.append(Entry(tuple(names.split(", ")) if names else (), kind, "\n".join(lines)))
    return entries


def public_bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__[1:] if base in PUBLIC.values()]


def members_of(cls: type) -> dict[str, Any]:
    """The public methods and properties, less those that a public base class describes."""
    described = {base for public in public_bases(cls) for base in public.__mro__}
    members: dict[str, Any] = {}
    for base in cls.__mro__:
        if base.__module__.partition(".")[0] == "fasteval" and base not in described:
            for name, member in vars(base).items():
                if not name.startswith("_") and (is_property(member) or inspect.isroutine(member)):
                    members.setdefault(name, getattr(cls, name))
    inherited = {name for base in public_bases(cls) for name in dir(base)}
    return {name: own for name, own in members.items() if own.__doc__ or name not in inherited}


def is_property(member: Any) -> bool:
    return isinstance(member, property | cached_property)


def parameters_of(value: Any) -> list[inspect.Parameter]:
    return [own for own in inspect.signature(value).parameters.values() if own.name != "self"]


def _link(name: str) -> str:
    """The anchors of functions start with "fe", which keeps `score` apart from `Score`."""
    return f"[`{name}`](#{'fe' * name[0].islower()}{name.lower().replace('.', '')})"


def _has_heading(name: str) -> bool:
    """Whether it is a class or one of its methods. A function's name may be a plain word too."""
    owner, _, member = name.partition(".")
    if not inspect.isclass(PUBLIC.get(owner)):
        return False
    return not member or inspect.isroutine(members_of(PUBLIC[owner]).get(member))


def _prose(text: str) -> str:
    """Classes and methods in backticks become links, and what Markdown would swallow is escaped."""
    parts = re.split(r"(``.*?``|`.*?`)", text.strip(), flags=re.DOTALL)
    parts[::2] = [re.sub(r"<(?=\w)", "&lt;", part.replace("*", r"\*")) for part in parts[::2]]
    names = [part.strip("`") for part in parts[1::2]]
    parts[1::2] = [_link(n) if _has_heading(n) else f"`{n}`" for n in names]
    return "".join(parts)


def _bullet(entry: Entry) -> str:
    kind = re.sub(r"\b[A-Z]\w+", lambda m: f"`{m[0]}`" if m[0] in PUBLIC else m[0], entry.kind)
    names, kind = ", ".join(f"`{name}`" for name in entry.names), _prose(kind)
    head = f"{names} ({kind})" if names and kind else names or kind
    return f"- {head}:\n{_prose(entry.text)}".replace("\n", "\n  ").removesuffix(":\n  ")


def _listed(value: Any, heading: str, entries: list[Entry]) -> str:
    """Options that are word for word those of `evaluate` are only named."""
    shared = entries_of(fe.evaluate, "Parameters") if value is not fe.evaluate else []
    repeated = [entry for entry in entries if entry in shared]
    if len(repeated) < _FEWEST_REPEATED:
        repeated = []
    bullets = [_bullet(entry) for entry in entries if entry not in repeated]
    if len(bullets) == 1 and not entries[0].text:
        return f"**{heading}** {bullets[0].removeprefix('- ')}"
    if repeated:
        names = ", ".join(f"`{name}`" for entry in repeated for name in entry.names)
        bullets.append(f"- {names}:\n  As in {_link('evaluate')}.")
    return f"**{heading}**\n\n" + "\n".join(bullets)


def _signature(name: str, value: Any) -> str:
    """Without annotations, whose spelling depends on the versions of Python and NumPy."""
    bare = inspect.Signature([own.replace(annotation=own.empty) for own in parameters_of(value)])
    first, *others = f"{name}{bare}".replace("'", '"').split(", ")
    lines = [first]
    for part in others:
        if len(lines[-1]) + len(part) > 84:
            lines[-1] += ","
            lines.append(f"    {part}")
        else:
            lines[-1] += f", {part}"
    return "```text\n" + "\n".join(lines) + "\n```"


def _examples(text: str) -> list[str]:
    """The tests run these as docstrings, and would run a `pycon` block a second time."""
    blocks: list[str] = []
    for part in text.replace(">>> import fasteval as fe\n", "").strip().split("\n\n"):
        blocks.append(f"```py\n{part}\n```" if part.startswith(">>>") else _prose(part))
    return blocks


def _body(value: Any, properties: list[Entry]) -> list[str]:
    sections = sections_of(value)
    blocks = [_prose(sections.pop(""))]
    if inspect.isclass(value) and (bases := public_bases(value)) and bases[0] is not Result:
        blocks.append(f"It is a subclass of {_link(bases[0].__name__)}.")
    for heading in _LISTS:
        sections.pop(heading, None)
        if entries := entries_of(value, heading) + properties * (heading == "Attributes"):
            blocks.append(_listed(value, heading, entries))
    for heading, text in sections.items():
        if heading == "References":
            cited = re.split(r"^\.\. \[\w+\] ", text, flags=re.MULTILINE)
            text = "\n".join("- " + re.sub(r"\n +", "\n  ", c.strip()) for c in cited if c.strip())
        blocks += [
            f"**{heading}**",
            *(_examples(text) if heading == "Examples" else [_prose(text)]),
        ]
    return blocks


def _described(name: str) -> list[str]:
    value = PUBLIC[name]
    if not inspect.isclass(value):
        return [f"### `fe.{name}`", _signature(f"fe.{name}", value), *_body(value, [])]
    members = members_of(value)
    properties = [
        Entry((own,), "", re.sub(r"\n+", "\n", sections_of(member)[""].strip()))
        for own, member in members.items()
        if is_property(member)
    ]
    blocks = [f"### `{name}`"]
    if "Parameters" in sections_of(value):
        blocks.append(_signature(f"fe.{name}", value))
    blocks += _body(value, properties)
    for own, member in members.items():
        if not is_property(member):
            call = _signature(f"{name}.{own}", member)
            blocks += [f"#### `{name}.{own}`", call, *_body(member, [])]
    return blocks


def reference() -> str:
    placed = [name for _, _, names in SECTIONS for name in names.split()]
    if differing := set(placed) ^ set(PUBLIC):
        raise LookupError(f"SECTIONS and fasteval.__all__ differ in {sorted(differing)}.")
    contents = ["| Topic | Names |", "| --- | --- |"]
    blocks = []
    for title, pointer, names in SECTIONS:
        contents.append(f"| {title} | {', '.join(map(_link, names.split()))} |")
        blocks += [f"## {title}", pointer]
        blocks += [block for name in names.split() for block in _described(name)]
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *blocks]) + "\n"


def _table_of(definition: Definition) -> str:
    """The name of the table of metrics.md that lists it."""
    for name in ("budgets", "groups", "classes", "losses"):
        if definition in FAMILIES[name]:
            return name
    if definition.needs == "labels":
        return "labels of one class" if definition.per_class else "labels of all classes"
    return definition.needs


def _range(low: float, high: float) -> str:
    if math.isinf(low):
        return "any" if math.isinf(high) else f"up to {high:g}"
    return f"{low:g} and up" if math.isinf(high) else f"{low:g} to {high:g}"


def _row(definition: Definition) -> str:
    meaning, parameter = definition.meaning, definition.parameter
    cells = [
        ", ".join(f"`{name}`" for name in (example_of(definition), *definition.aliases)),
        f"{meaning}. `{parameter.name}` is {parameter.allowed}" if parameter else meaning,
        _range(*definition.bounds),
        {True: "higher", False: "lower", None: "neither"}[definition.higher_is_better],
        definition.undefined_when,
    ]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def metrics(page: str) -> str:
    """The page, with each table between its two markers written anew."""
    tables: dict[str, str] = {}
    header = "| Name | Definition | Range | Better | Undefined when |\n" + "| --- " * 5 + "|\n"
    for definition in DEFINITIONS.values():
        name = _table_of(definition)
        tables[name] = tables.get(name, header) + _row(definition)
    marked = re.compile(r"(<!-- generated table: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)
    page = marked.sub(lambda found: f"{found[1]}\n{tables.pop(found[2])}\n{found[3]}", page)
    if tables:
        raise LookupError(f"metrics.md has no marker for the tables {sorted(tables)}.")
    return page


def pages() -> dict[str, str]:
    written = (DOCS / "metrics.md").read_text("utf-8")
    return {"reference.md": reference(), "metrics.md": metrics(written)}


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_text(text, "utf-8", newline="\n")
