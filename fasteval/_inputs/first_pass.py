"""The pass that checks every partition, and raises the error that the rows would give in memory."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import objects
from fasteval._inputs.columns import (
    Cite,
    Columns,
    Fault,
    Given,
    LeftOut,
    Rules,
    raise_first,
    require_rows,
)
from fasteval._inputs.limits import require_few_classes
from fasteval._inputs.partitioned import Partitions, Summary, inspect_partition
from fasteval._inputs.weights import require_usable_totals, weight_totals, without_weightless


@dataclass(frozen=True)
class _Part:
    """What the pass has found in one or more partitions.

    `n_kept` counts rows of weight 0 too. `summary` is None where no row is left.
    """

    n_given: int
    n_kept: int
    left_out: LeftOut
    faults: tuple[Fault, ...]
    totals: dict[str, float]
    labels: dict[str, dict[Any, None]]
    summary: Any


def first_pass(
    partitions: Partitions,
    given: Given,
    rules: Rules,
    cite: Cite | None,
    summarize: Callable[[Columns], Summary],
    merge: Callable[[Summary, Summary], Summary],
) -> tuple[Summary, dict[str, Array], LeftOut]:
    """The merged summary, the distinct values of each column of labels, and the rows left out."""
    whole = partitions.summarize(partial(_inspect, summarize, rules), partial(_merge, merge))
    raise_first(whole.faults, given, cite)
    require_rows(whole.n_kept, whole.left_out)
    require_usable_totals(whole.totals)
    found = {name: objects(list(values)) for name, values in whole.labels.items()}
    return whole.summary, found, whole.left_out


def _inspect(summarize: Callable[[Columns], Any], rules: Rules, index: int, given: Given) -> _Part:
    columns = inspect_partition(given, rules, index)
    counts = (columns.n_given, columns.n_rows, columns.left_out)
    if columns.faults or not columns.n_rows:
        return _Part(*counts, columns.faults, {}, {}, None)
    weighty = without_weightless(columns)
    labels = {}
    for name, column in weighty.coded.items():
        if name in given and given[name][1] == "label":  # `by` may be given in parts.
            require_few_classes(len(column.values), name)
            labels[name] = dict.fromkeys(column.values.tolist())
    summary = summarize(weighty) if weighty.n_rows else None
    return _Part(*counts, (), weight_totals(weighty), labels, summary)


def _merge(merge: Callable[[Any, Any], Any], left: _Part, right: _Part) -> _Part:
    labels = {name: left.labels.get(name, {}) | values for name, values in right.labels.items()}
    for name, values in labels.items():
        require_few_classes(len(values), name)
    totals = Counter(left.totals)
    totals.update(right.totals)
    n_before = left.n_given
    faults = (*left.faults, *(replace(f, position=f.position + n_before) for f in right.faults))
    summaries = [part.summary for part in (left, right) if part.summary is not None]
    return _Part(
        left.n_given + right.n_given,
        left.n_kept + right.n_kept,
        left.left_out + right.left_out,
        faults,
        dict(totals),
        left.labels | labels,
        merge(*summaries) if len(summaries) == 2 else next(iter(summaries), None),
    )
