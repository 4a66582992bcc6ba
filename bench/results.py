"""The benchmarks' figures as tables and a chart, for the terminal and for docs/performance.md."""

import os
import platform
import re
import timeit
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench.cases import Case, Peer
from bench.peer import version

DOCS = Path(__file__).parents[1] / "docs"

_PACKAGES = (
    *("fasteval", "numba", "numpy", "scipy", "sklearn", "pandas"),
    *("rapidstats", "scors", "mmu", "pROC", "dask", "pyarrow", "polars", "polarbearings"),
    "sliceline",
)
_CHARTED = {"scikit-learn": "#0072B2", "rapidstats": "#E69F00", "scors": "#009E73"}
_CHARTED |= {"mmu": "#CC79A7", "pROC": "#56B4E9", "SciPy": "#D55E00"}


@dataclass(frozen=True)
class Ratio:
    case: Case
    peer: Peer
    ours: float
    theirs: float

    @property
    def times(self):
        return self.theirs / self.ours

    @property
    def is_short(self):
        return self.times < (self.peer.floor or 0)


@dataclass
class Results:
    """`files`, `scale` and `dask` have rows of what was measured, its figure and its target."""

    on_tables: list[Ratio] = field(default_factory=list)
    ratios: list[Ratio] = field(default_factory=list)
    files: list[tuple[str, str, str]] = field(default_factory=list)
    dask: list[tuple[str, str, str]] = field(default_factory=list)
    scale: list[tuple[str, str, str]] = field(default_factory=list)
    approximation: list[tuple[str, str, str]] = field(default_factory=list)
    text: list[tuple[str, ...]] = field(default_factory=list)
    missing: set[str] = field(default_factory=set)
    crashed: list[str] = field(default_factory=list)

    def tables(self):
        tables = {}
        header = ("Case", "fasteval", "Peer", "Its time", "Ratio", "Floor")
        if self.on_tables:
            tables["tables"] = markdown(header, _speed_rows(self.on_tables))
        if self.ratios:
            notes = ["† Scaled up from fewer resamples.", *self.crashed]
            if self.missing:
                notes.append(f"Not installed, so skipped: {', '.join(sorted(self.missing))}.")
            table = markdown(header, _speed_rows(self.ratios))
            tables["speed"] = "\n\n".join([table, " ".join(notes), machine()])
        for name in ("files", "scale", "dask"):
            if rows := getattr(self, name):
                tables[name] = markdown(("Case", "Measured", "Target"), rows)
        if self.text:
            header = ("Case", "With text", "With integers", "Ratio", "At most")
            tables["text"] = markdown(header, self.text)
        if self.approximation:
            header = ("Rows", "A model's own", "A difference's")
            tables["approximation"] = markdown(header, self.approximation)
        return tables

    def write(self):
        for name, table in self.tables().items():
            replace_section(DOCS / "performance.md", name, table)
        if self.ratios:
            self._chart().savefig(DOCS / "images" / "speed.png", dpi=110)

    def _chart(self):
        from matplotlib.figure import Figure

        shown = [r for r in self.ratios if r.peer.name in _CHARTED and "same" not in r.case.title]
        titles = list(dict.fromkeys(ratio.case.title for ratio in shown))
        figure = Figure(figsize=(9, 1.2 + 0.36 * len(titles)), layout="constrained")
        ax = figure.subplots()
        for (name, colour), marker in zip(_CHARTED.items(), "osD^vP", strict=True):
            if own := [ratio for ratio in shown if ratio.peer.name == name]:
                rows = [titles.index(ratio.case.title) for ratio in own]
                ax.scatter([r.times for r in own], rows, c=colour, marker=marker, label=name)
        ax.axvline(1, color="black", linewidth=1)
        ax.set(xscale="log", xlabel="The peer's time over fasteval's", axisbelow=True)
        ax.xaxis.set_major_formatter(lambda times, _: f"{rounded(times)} x")
        ax.set_yticks(range(len(titles)), titles, fontsize=8)
        ax.invert_yaxis()
        ax.grid(color="0.9")
        figure.legend(loc="outside upper right", ncols=len(_CHARTED), frameon=False, fontsize=9)
        return figure


def _speed_rows(ratios):
    previous = None
    for ratio in ratios:
        is_new, previous = ratio.case is not previous, ratio.case
        yield (
            ratio.case.title * is_new,
            duration(ratio.ours) * is_new,
            ratio.peer.name,
            duration(ratio.theirs) + " †" * (ratio.peer.n_resamples is not None),
            f"{rounded(ratio.times)} x" + " (missed)" * ratio.is_short,
            f"{rounded(ratio.peer.floor)} x" if ratio.peer.floor else "",
        )


def best_times(*calls, repeat=5):
    """The calls take turns, so that a busy moment does not fall on one alone."""
    rounds = [[timeit.timeit(own, number=1) for own in calls] for _ in range(repeat)]
    return np.min(rounds, axis=0).tolist()


def rounded(number):
    """Two significant digits, which is all that a noisy machine gives."""
    short = float(f"{number:.2g}")
    return f"{short:,.0f}" if short >= 10 else f"{short:g}"


def duration(seconds):
    if seconds < 1e-3:
        return f"{rounded(seconds * 1e6)} µs"
    return f"{rounded(seconds * 1e3)} ms" if seconds < 0.1 else f"{rounded(seconds)} s"


def markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def replace_section(page, name, text):
    """What stands between a page's two comments of that name."""
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    pattern = re.compile(f"{start}.*?{end}", re.DOTALL)
    new, count = pattern.subn(lambda _: f"{start}\n{text}\n{end}", page.read_text("utf-8"))
    assert count == 1, f"{page} has no section {name}"
    page.write_text(new, "utf-8")


def machine():
    from llvmlite import binding

    vectors = "AVX-512" if binding.get_host_cpu_features().get("avx512f") else "no AVX-512"
    versions = ", ".join(f"{name} {version(name)}" for name in _PACKAGES if version(name))
    return (
        f"{platform.machine()} ({binding.get_host_cpu_name()}, {vectors}), {os.cpu_count()} cores, "
        f"{platform.system()}, Python {platform.python_version()}; {versions}."
    )
