"""What every fit is given: rows of the checked features, labels and groups, and its seeds."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.cells import Kind
from fasteval._inputs.classes import Classes, find_classes
from fasteval._inputs.coded import Coded
from fasteval._inputs.columns import inspect_columns, require_equal_lengths, require_rows
from fasteval._inputs.errors import InputError

_REMEDIES = {
    "missing": "Fill them in, or remove those rows.",
    "fractional": "Labels name classes, and only classifiers can be validated.",
}


@dataclass(frozen=True)
class Data:
    """`truth` holds indexes into `classes`. `labels` holds the classes as estimators see them."""

    X: Any
    truth: Array
    labels: Array
    classes: Classes
    groups: Coded | None

    def __len__(self) -> int:
        return len(self.truth)

    def y(self, rows: Array) -> Array:
        return self.labels.take(self.truth.take(rows))

    def features(self, rows: Array, columns: Array | None = None) -> Any:
        """A copy of some rows, by position. `columns` are for a precomputed kernel."""
        from sklearn.utils import _safe_indexing  # public, despite its name

        if columns is not None:
            return _safe_indexing(self.features(rows), columns, axis=1)
        if type(self.X) is np.ndarray and self.X.flags.c_contiguous:
            return self.X.take(rows, axis=0)  # several times faster than indexing on short rows
        return _safe_indexing(self.X, rows)


def read_data(X: Any, y: Any, groups: Any, pos_label: Any) -> Data:
    from sklearn.utils import indexable

    if y is None:
        raise InputError("`y` is None. Give the class of each row.")
    if getattr(y, "ndim", 1) == 2 and y.shape[1] > 1:
        raise InputError(f"`y` has shape {y.shape}. Give one column with the class of each row.")
    column = read_categories(y, "y", "label")
    grouping = None if groups is None else read_categories(groups, "groups", "key")
    lengths = {"X": count_rows(X), "y": len(column)}
    require_equal_lengths(lengths if grouping is None else lengths | {"groups": len(grouping)})
    if len(column.values) < 2:
        raise InputError(
            f"`y` holds only the class {column.values.tolist()[0]!r}. Give rows of two or more."
        )
    classes = find_classes({"y": column.values}, None, pos_label)
    # scikit-learn refuses numbers and booleans in an array of objects.
    labels = np.array(column.values.tolist()) if column.values.dtype == object else column.values
    return Data(indexable(X)[0], np.array(classes.encode(column)), labels, classes, grouping)


def read_categories(values: Any, name: str, kind: Kind) -> Coded:
    columns = inspect_columns({name: (values, kind)})
    for fault in columns.faults:
        raise InputError(fault.message(_REMEDIES[fault.problem]))
    require_rows(columns.n_rows)
    return columns.coded[name]


def count_rows(X: Any) -> int:
    shape = getattr(X, "shape", ())
    if shape and isinstance(shape[0], int):
        return shape[0]
    if isinstance(X, Sequence) and not isinstance(X, str | bytes):
        return len(X)
    hint = " Make a data frame of its columns." if isinstance(X, Mapping) else ""
    raise InputError(
        "`X` must be an array, a sparse matrix, a data frame or a list, in memory and with a row "
        f"for each label, not a {type(X).__name__}.{hint}"
    )


def derived_seeds(seed: int, stream: int, count: int) -> list[int]:
    """32-bit seeds, as scikit-learn takes. Stream 0 makes the splits, and i + 1 fits split i."""
    return np.random.SeedSequence(seed, spawn_key=(stream,)).generate_state(count).tolist()


@contextmanager
def global_stream(seed: int) -> Iterator[None]:
    """Seed NumPy's global stream, for draws that no parameter reaches, and then put it back.

    Threads share that stream, so only a process's main thread may do this.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    state = np.random.get_state(legacy=False)  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
