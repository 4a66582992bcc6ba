"""From whatever users pass as columns to checked arrays.

Checks yield `Fault` records instead of raising, so that the faults of many partitions can be
merged into the one error that the same rows would give in memory.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.cells import OF_LABELS, Kind, Problem, converted, flattened, inspected
from fasteval._inputs.coded import (
    PART,
    Coded,
    combined,
    objects,
    sorted_segments,
    sorted_values,
    uncrossed,
)
from fasteval._inputs.containers import is_missing
from fasteval._inputs.errors import InputError, plural
from fasteval._inputs.limits import MOST_CLASSES, MOST_OBSERVATIONS, WEIGHT_TOTALS
from fasteval._inputs.options import choice
from fasteval._inputs.pairing import require_same_order
from fasteval._inputs.periods import require_times

Given: TypeAlias = Mapping[str, tuple[Any, Kind]]  # by argument name; None is an absent column
# From an argument's name, a row and the item in it, a sentence that finds the cell in a file.
Cite: TypeAlias = Callable[[str, int, int], str | None]

MISSING = 2  # This marks a cell of multilabel truth that is left out.

_REMEDIES = {
    "missing": 'Fill them in, or leave them out with `nan_policy="omit"`.',
    "non-numeric": "Convert the column to numbers first.",
    "infinite": "Replace them with finite numbers.",
    "non-binary": "With `multilabel=True` a label is 0 or 1, or missing where it is not known.",
    "negative": "Weights and frequencies must be 0 or more.",
    "fractional": "Labels name classes. Pass scores or probabilities as `y_score`.",
    "non-whole": "A frequency counts observations. Pass other weights as `sample_weight`.",
    "oversized": "They do not fit in 64 bits. Rank or rescale them first.",
}

_NAMES = ("sample_weight", "frequency")


class Rules(NamedTuple):
    """The options that say how columns are read. `breakdowns` names uncrossed columns of `by`."""

    nan_policy: str = "raise"
    ignore_index: Any = None
    multidim: bool = False
    logits: bool = False
    n_threads: int = 1
    breakdowns: tuple[Any, ...] = ()
    period: str | None = None


@dataclass(frozen=True)
class Fault:
    """The values in one column that have one problem. The first is `item` of row `position`."""

    column: str
    problem: str
    count: int
    position: int
    value: object
    item: int = 0

    def message(self, remedy: str | None = None, cite: Cite | None = None) -> str:
        remedy = remedy or _REMEDIES[self.problem]
        if cell := cite and cite(self.column, self.position, self.item):
            problem = (
                "where one is needed" if self.problem == "missing" else f"which is {self.problem}"
            )
            others = f" (the first of {self.count:,} such cells)" * (self.count > 1)
            return f"{cell}, {problem}{others}. {remedy}"
        shown = "" if self.problem == "missing" else f" ({self.value!r})"
        return (
            f"`{self.column}` has {plural(self.count, f'{self.problem} value')}, the first at "
            f"position {self.position}{shown}. {remedy}"
        )


@dataclass(frozen=True)
class LeftOut:
    """The rows that are not evaluated, for a missing value or for `ignore_index`.

    `unscored` counts, by argument name, the rows or cells that a model lacks although the truth and
    the first model have them.
    """

    n_omitted: int = 0
    n_ignored: int = 0
    unscored: Counter[str] = field(default_factory=Counter)
    are_cells: bool = False

    def __add__(self, other: "LeftOut") -> "LeftOut":
        return LeftOut(
            self.n_omitted + other.n_omitted,
            self.n_ignored + other.n_ignored,
            self.unscored + other.unscored,
            self.are_cells or other.are_cells,
        )

    def notes(self, ignored_unit: str | None = None) -> list[str]:
        unit = "cell" if self.are_cells else "row"
        omitted, ignored = (
            plural(self.n_omitted, unit),
            plural(self.n_ignored, ignored_unit or unit),
        )
        notes = [f"{omitted} with a missing value left out."] * bool(self.n_omitted)
        return notes + [f"{ignored} with the ignored label left out."] * bool(self.n_ignored)


@dataclass(frozen=True)
class Columns:
    """Columns of equal length, by argument name. Usable only where there are no `faults`.

    `n_given` counts the rows as they came, before any were left out or taken apart into cells.
    """

    coded: dict[str, Coded]
    numeric: dict[str, Array]
    n_rows: int
    n_given: int
    left_out: LeftOut = LeftOut()
    faults: tuple[Fault, ...] = ()

    def kept(self, keep: Array) -> "Columns":
        """The rows of a mask or of an array of positions."""
        return replace(
            self,
            coded={name: column[keep].trimmed() for name, column in self.coded.items()},
            numeric={name: column[keep] for name, column in self.numeric.items()},
            n_rows=int(np.count_nonzero(keep)) if keep.dtype == bool else len(keep),
        )


_STRICT = Rules()


def read_columns(given: Given, rules: Rules = _STRICT, cite: Cite | None = None) -> Columns:
    """Check columns that pair by position, or raise `InputError`."""
    columns = inspect_columns(given, rules)
    raise_first(columns.faults, given, cite)
    require_rows(columns.n_rows, columns.left_out)
    return columns


def required(column: Any, name: str) -> Any:
    if column is None:
        raise InputError(f"`{name}` is None. Give a column with a value for each row.")
    return column


def read_numbers(values: Any, name: str, *, missing: str = "Remove those entries.") -> Array:
    """One column of finite numbers, for a function that has no `nan_policy`."""
    columns = inspect_columns({name: (() if values is None else values, "number")})
    for fault in columns.faults:
        raise InputError(fault.message(missing if fault.problem == "missing" else None))
    if not columns.n_rows:
        raise InputError(f"`{name}` is empty. Give at least one value.")
    return columns.numeric[name]


def raise_first(faults: Iterable[Fault], names: Iterable[str], cite: Cite | None = None) -> None:
    """Raise for the first column's first kind of fault, counted over all of `faults`."""
    columns, problems = list(names), list(_REMEDIES)
    ordered = sorted(
        faults, key=lambda f: (columns.index(f.column), problems.index(f.problem), f.position)
    )
    if ordered:
        first = ordered[0]
        alike = (f for f in ordered if (f.column, f.problem) == (first.column, first.problem))
        raise InputError(replace(first, count=sum(f.count for f in alike)).message(cite=cite))


def require_rows(n_rows: int, left_out: LeftOut | None = None) -> None:
    if n_rows:
        return
    if left_out and left_out.n_omitted:
        rows = plural(left_out.n_omitted, "row")
        raise InputError(f"All {rows} have a missing value, so none is left.")
    if left_out and left_out.n_ignored:
        raise InputError("Every true label is `ignore_index`, so no row is left.")
    raise InputError("The input is empty. Give at least one row.")


def require_equal_lengths(lengths: Mapping[str, int]) -> None:
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"`{name}` has {length:,}" for name, length in lengths.items())
        raise InputError(f"The columns differ in length: {found}. Give one value for each row.")


def inspect_columns(given: Given, rules: Rules = _STRICT, first_row: int = 0) -> Columns:
    """Convert the columns and list their faults. Raises only for a wrong shape, type or index.

    With `multidim`, each cell becomes a row. Its group, unless given, is the number of its own row,
    counted from `first_row`.
    """
    omit = choice(rules.nan_policy, "nan_policy", ("raise", "omit")) == "omit"
    given = {name: pair for name, pair in given.items() if pair[0] is not None}
    require_same_order({name: values for name, (values, _) in given.items()})
    read, problems, row_of, n_given = _read(given, rules)
    ignored = _ignored(read.get("y_true"), rules.ignore_index)
    gaps: dict[str, Array] = {}
    faults = []
    for name, own in problems.items():
        for problem in _beside(own, ignored):
            if problem.name == "missing" and omit:
                is_by_row = problem.where.ndim > 1 and given[name][1] not in OF_LABELS
                gaps[name] = np.asarray(problem.where.any(axis=1)) if is_by_row else problem.where
            else:
                faults.append(_fault(name, problem, row_of))
    if faults:
        return Columns({}, {}, n_given, n_given, faults=tuple(faults))
    if row_of is not None and "groups" not in read:
        read["groups"] = row_of + np.int64(first_row) if first_row else row_of
    coded = {name: own for name, own in read.items() if isinstance(own, Coded)}
    numeric = {name: own for name, own in read.items() if not isinstance(own, Coded)}
    n_rows, unscored = len(next(iter(read.values()))), _unscored(gaps, given)
    n_ignored = 0 if ignored is None else int(np.count_nonzero(ignored))
    if tables := {n: own for n, own in numeric.items() if n in given and given[n][1] in OF_LABELS}:
        masks = [gaps.pop(name) for name in tables if name in gaps]
        is_empty = _any([*masks, ignored])
        numeric |= {name: _filled(own, given[name][1], is_empty) for name, own in tables.items()}
        if is_empty is not None:
            numeric["y_true"][is_empty] = MISSING
            gaps["y_true"] = np.asarray(is_empty.all(axis=1))
        ignored = None if ignored is None else np.asarray(ignored.all(axis=1))
    columns = Columns(coded, numeric, n_rows, n_given)
    if (is_out := _any([*gaps.values(), ignored])) is not None:
        columns = columns.kept(~is_out)
    n_omitted = n_rows - columns.n_rows - (0 if ignored is None else int(np.count_nonzero(ignored)))
    coded = {name: _sorted(own, name, given[name][1]) for name, own in columns.coded.items()}
    if parts := [coded.pop(name) for name in list(coded) if name.startswith(PART)]:
        coded["by"] = uncrossed(parts, rules.breakdowns) if rules.breakdowns else combined(parts)
    left_out = LeftOut(n_omitted, n_ignored, unscored, rules.multidim)
    return replace(columns, coded=coded, left_out=left_out)


def _read(
    given: Given, rules: Rules
) -> tuple[dict[str, Array | Coded], dict[str, list[Problem]], Array | None, int]:
    """The columns, their problems, with `multidim` the row of each cell, and the number of rows."""
    cells, row_of, n_rows = flattened(given) if rules.multidim else ({}, None, 0)
    read, problems, lengths = {}, {}, {}
    for name, (values, kind) in given.items():
        column = converted(cells.get(name, values), name, kind, rules.n_threads, rules.period)
        lengths[name] = n_rows if name in cells else len(column)
        require_equal_lengths(lengths if row_of is not None else {})
        column = column if row_of is None or name in cells else column[row_of]
        are_logits = rules.logits and name.startswith("y_score")
        read[name], problems[name] = inspected(column, kind, are_logits=are_logits)
    require_equal_lengths(lengths)
    cut = {n: own for n, own in read.items() if given[n][1] in ("segment", "feature")}
    if rules.period and cut:
        require_times(cast(Any, cut.values()), next(iter(cut)).partition("[")[0])
    if tables := {name: read[name] for name, (_, kind) in given.items() if kind in OF_LABELS}:
        _require_equal_widths(tables)
    return read, problems, row_of, next(iter(lengths.values()))


def _ignored(truth: Array | Coded | None, ignore_index: Any) -> Array | None:
    """The rows, or the cells of several labels, whose truth is `ignore_index`. None if none is."""
    if ignore_index is None or truth is None:
        return None
    if not isinstance(truth, Coded):
        return where if (where := truth == ignore_index).any() else None
    labels = {code: own for code, own in enumerate(truth.values.tolist()) if not is_missing(own)}
    for code in (code for code, label in labels.items() if label == ignore_index):
        return np.asarray(truth.codes == code)
    # It need not occur, so nothing else would show that it is of another type than the labels.
    text = str(ignore_index).removesuffix(".0")
    for label in (own for own in labels.values() if str(own).removesuffix(".0") == text):
        raise InputError(
            f"`ignore_index` is {ignore_index!r}, but `y_true` holds {label!r}. Give it as that."
        )
    return None


def _beside(problems: list[Problem], ignored: Array | None) -> list[Problem]:
    """The problems outside what is ignored, where any value may stand."""
    if ignored is None:
        return problems
    masks = {1: ignored if ignored.ndim == 1 else ignored.all(axis=1)}
    masks[2] = ignored[:, None] if ignored.ndim == 1 else ignored
    problems = [own._replace(where=own.where & ~masks[own.where.ndim]) for own in problems]
    return [own for own in problems if own.where.any()]


def _fault(name: str, problem: Problem, row_of: Array | None) -> Fault:
    row, *item = map(int, np.unravel_index(problem.where.argmax(), problem.where.shape))
    value = np.asarray(problem.source[row : row + 1])[(0, *item)]
    value = value.item() if isinstance(value, np.generic) else value
    position = row if row_of is None else int(row_of[row])
    return Fault(name, problem.name, int(problem.where.sum()), position, value, *item)


def _unscored(gaps: Mapping[str, Array], given: Given) -> Counter[str]:
    if not gaps:
        return Counter()
    outputs = [name for name in given if name.startswith("y_") and name != "y_true"]
    first = [name for name in outputs if name.partition("[")[2] == outputs[0].partition("[")[2]]
    lacking = _any([gaps.get(name) for name in ("y_true", *first)])
    return +Counter(
        {
            name: int(np.count_nonzero(gaps[name] if lacking is None else gaps[name] & ~lacking))
            for name in outputs
            if name in gaps
        }
    )


def _any(masks: Iterable[Array | None]) -> Array | None:
    present = [mask for mask in masks if mask is not None]
    return reduce(np.logical_or, present) if present else None


def _require_equal_widths(tables: Mapping[str, Any]) -> None:
    n_labels = tables["y_true"].shape[1]
    for name, table in tables.items():
        if table.shape[1] != n_labels:
            raise InputError(
                f"`y_true` has {plural(n_labels, 'label')}, but `{name}` has "
                f"{plural(table.shape[1], 'column')}. Give it one for each label, or one column "
                "of lists."
            )


def _filled(table: Array, kind: Kind, is_empty: Array | None) -> Array:
    """The table with 0 in its empty cells. Marks become bytes, stored column by column."""
    if is_empty is not None:
        table = np.where(is_empty, table.dtype.type(0), table).view(table.dtype)
    return np.asarray(table, np.uint8, order="F") if kind == "marks" else table


def _sorted(column: Coded, name: str, kind: Kind) -> Coded:
    # Features need no order, and too many classes are refused later.
    if kind == "feature" or (kind == "label" and len(column.values) > MOST_CLASSES):
        return column
    if column.values.dtype != object:
        return column.recoded(np.arange(len(column.values)), column.values)
    is_segment = kind == "segment"
    ordered = sorted_segments(column.values) if is_segment else sorted_values(column.values, name)
    rank = {value: position for position, value in enumerate(ordered)}
    return column.recoded(np.array([rank[v] for v in column.values], np.int64), objects(ordered))


def weighty_rows(columns: Columns) -> Array | None:
    """Which rows have neither weight 0 nor frequency 0, or None if all of them do."""
    given = [columns.numeric[name] for name in _NAMES if name in columns.numeric]
    if all(column.all() for column in given):
        return None
    return np.logical_and.reduce([column > 0 for column in given])


def without_weightless(columns: Columns) -> Columns:
    """Drop the rows of weight or frequency 0, which must count exactly as if they were absent."""
    keep = weighty_rows(columns)
    return columns if keep is None else columns.kept(keep)


def weight_totals(columns: Columns) -> dict[str, float]:
    with np.errstate(over="ignore"):
        present = (name for name in _NAMES if name in columns.numeric)
        return {name: float(columns.numeric[name].sum(dtype=float)) for name in present}


def require_usable_totals(totals: dict[str, float]) -> None:
    """`totals` come from `weight_totals`, after weightless rows have gone."""
    if 0 in totals.values():
        names = "` or `".join(totals)
        raise InputError(f"`{names}` is 0 in every row, so nothing is left to evaluate.")
    if totals.get("frequency", 0) > MOST_OBSERVATIONS:
        raise InputError(
            f"`frequency` adds up to {totals['frequency']:.3g}, and counts are exact only up to "
            f"{MOST_OBSERVATIONS:.3g}. If these are weights, pass them as `sample_weight`."
        )
    least, most = WEIGHT_TOTALS
    if not least <= totals.get("sample_weight", 1) <= most:
        raise InputError(
            f"`sample_weight` adds up to {totals['sample_weight']:.3g}. Multiply it by a constant, "
            f"so that the total lies between {least:g} and {most:g}."
        )


def checked_weights(columns: Columns) -> Columns:
    """The columns without weightless rows, once the totals are known to be usable."""
    columns = without_weightless(columns)
    require_usable_totals(weight_totals(columns))
    return columns
