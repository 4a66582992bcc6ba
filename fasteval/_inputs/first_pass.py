"""The pass that checks every partition, and raises the error that the rows would give in memory."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import require_few_classes
from fasteval._inputs.coded import objects
from fasteval._inputs.columns import Columns, Fault, inspect_columns, raise_first, require_rows
from fasteval._inputs.partitioned import Given, Partitions, Summary
from fasteval._inputs.weights import require_usable_totals, weight_totals, without_weightless


@dataclass(frozen=True)
class _Part:
    """What the pass has found in one or more partitions.

    `n_kept` counts rows of weight 0 too. `summary` is None where no row is left.
    """

    n_kept: int
    n_omitted: int
    faults: tuple[Fault, ...]
    totals: dict[str, float]
    labels: dict[str, dict[Any, None]]
    summary: Any


def first_pass(
    partitions: Partitions,
    given: Given,
    nan_policy: str,
    summarize: Callable[[Columns], Summary],
    merge: Callable[[Summary, Summary], Summary],
) -> tuple[Summary, dict[str, Array], int]:
    """The merged summary, the distinct values of each column of labels, and the rows omitted."""
    whole = partitions.summarize(partial(_inspect, summarize, nan_policy), partial(_merge, merge))
    raise_first(whole.faults, given)
    require_rows(whole.n_kept, whole.n_omitted)
    require_usable_totals(whole.totals)
    found = {name: objects(list(values)) for name, values in whole.labels.items()}
    return whole.summary, found, whole.n_omitted


def _inspect(summarize: Callable[[Columns], Any], nan_policy: str, _: int, given: Given) -> _Part:
    columns = inspect_columns(given, nan_policy)
    if columns.faults or not columns.n_rows:
        return _Part(columns.n_rows, columns.n_omitted, columns.faults, {}, {}, None)
    weighty = without_weightless(columns)
    labels = {}
    for name, column in weighty.coded.items():
        if name in given and given[name][1] == "label":  # `by` may be given in parts.
            require_few_classes(len(column.values), name)
            labels[name] = dict.fromkeys(column.values.tolist())
    summary = summarize(weighty) if weighty.n_rows else None
    return _Part(columns.n_rows, columns.n_omitted, (), weight_totals(weighty), labels, summary)


def _merge(merge: Callable[[Any, Any], Any], left: _Part, right: _Part) -> _Part:
    labels = {name: left.labels.get(name, {}) | values for name, values in right.labels.items()}
    for name, values in labels.items():
        require_few_classes(len(values), name)
    totals = Counter(left.totals)
    totals.update(right.totals)
    n_before = left.n_kept + left.n_omitted
    faults = (*left.faults, *(replace(f, position=f.position + n_before) for f in right.faults))
    summaries = [part.summary for part in (left, right) if part.summary is not None]
    return _Part(
        left.n_kept + right.n_kept,
        left.n_omitted + right.n_omitted,
        faults,
        dict(totals),
        left.labels | labels,
        merge(*summaries) if len(summaries) == 2 else next(iter(summaries), None),
    )
