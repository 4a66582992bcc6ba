"""Confusion matrices, one at a time or in batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, ratio, read_only
from fasteval._inputs.classes import Classes, declared_classes
from fasteval._inputs.columns import LeftOut
from fasteval._inputs.documented import Column, with_shared_options
from fasteval._inputs.errors import InputError, UndefinedMetricWarning, listing, plural, warn
from fasteval._inputs.limits import MOST_OBSERVATIONS, WEIGHT_TOTALS, require_memory
from fasteval._inputs.options import whole_number
from fasteval._metrics.definition import Given, MetricSpec
from fasteval._metrics.margins import Margins
from fasteval._metrics.names import MetricLike, parse_metric
from fasteval._metrics.stored import CLASSES
from fasteval._show.plots.canvas import Axes
from fasteval._show.plots.grids import MOST_WRITTEN, draw_confusion
from fasteval._show.result import Result, Row
from fasteval._show.table import Figure, Table, format_number
from fasteval._stored.state import Field

_MOST_CLASSES_SHOWN, _MISTAKES_SHOWN, _CLASSES_DRAWN_OF_MANY = 30, 20, 16
MOST_CLASSES_PRINTED = 10  # of a matrix that comes unasked, beside other results
_BYTES_IN_A_ROW = 400  # roughly the size of one row's dict and its values

_SLACK = 0.05  # A rate with a pseudo-count, such as tp / (tp + fp + 1), is still a rate.


@with_shared_options
class Confusion(Result):
    """Counts with the truth in rows and the predictions in columns, after any leading axes.

    Matrices of the same classes can be added with `+` and compared with `==`. `batch[i]` picks
    matrices by their leading axes, and `np.asarray(cm)` gives the counts.

    Parameters
    ----------
    matrix : array_like
        Counts or weights of shape (..., K, K).
    labels : sequence
        The K classes in the matrix's order. It is required, as textbooks differ on the order.

    Attributes
    ----------
    matrix : ndarray
        The counts, read-only.
    n_omitted : int
        The rows that were left out for a missing value.
    n_ignored : int
        Those that were left out for `ignore_index`.
    seed : int or None
        From `bootstrap_confusion`, the `rng` that repeats the batch.

    Examples
    --------
    >>> cm = fe.Confusion([[8, 2], [1, 9]], ["ill", "well"], pos_label="ill")
    >>> cm.tp, cm.fn, cm.metric("sensitivity")
    (8, 2, 0.8)
    """

    matrix: Array
    n_omitted: int
    n_ignored: int = 0
    seed: int | None = None
    _classes: Classes
    _are_cells: bool = False

    _STORED = (Field("_classes", "classes", CLASSES),)

    def __init__(
        self, matrix: Column, labels: Sequence[Any] | None = None, *, pos_label: Any = None
    ):
        if labels is None:
            raise InputError(
                "`labels` must give the order of the classes in the matrix, since textbooks "
                "differ. For two classes, Confusion.from_counts(tp=, fn=, fp=, tn=) needs none."
            )
        classes = declared_classes(labels, pos_label)
        counts = _checked_counts(matrix, "matrix")
        if counts.shape[-2:] != (len(classes), len(classes)):
            raise InputError(
                f"`matrix` has shape {counts.shape}, but {plural(len(classes), 'label')} need a "
                f"shape that ends in ({len(classes)}, {len(classes)})."
            )
        self._set(matrix=_checked_totals(counts), _classes=classes, n_omitted=0)

    @classmethod
    def from_counts(
        cls, *, tp: float | Column, fn: float | Column, fp: float | Column, tn: float | Column
    ) -> "Confusion":
        """Make a matrix of two classes, 0 and 1, held as `[[tn, fp], [fn, tp]]`.

        Parameters
        ----------
        tp, fn, fp, tn : float or array_like
            The true positives, false negatives, false positives and true negatives. Arrays make a
            batch of matrices.

        Returns
        -------
        Confusion
        """
        named = {"tn": tn, "fp": fp, "fn": fn, "tp": tp}
        counts = [_checked_counts(value, name) for name, value in named.items()]
        try:
            counts = list(np.broadcast_arrays(*counts))
        except ValueError:
            shapes = ", ".join(f"`{n}` {c.shape}" for n, c in zip(named, counts, strict=True))
            raise InputError(
                f"The counts differ in shape: {shapes}. Give them one shape."
            ) from None
        matrix = np.stack(counts, -1).reshape(*counts[0].shape, 2, 2)
        return trusted(_checked_totals(matrix), Classes((0, 1), 1))

    @property
    def labels(self) -> list[Any]:
        """The classes, in the order of the rows and columns."""
        return list(self._classes.labels)

    @property
    def pos_label(self) -> Any:
        """The positive class, or None."""
        return self._classes.pos_label

    @property
    def tp(self) -> Any:
        """True positives. With more than two classes and no positive one, a count for each."""
        return self._count("tp")

    @property
    def fp(self) -> Any:
        """False positives, shaped like `tp`."""
        return self._count("fp")

    @property
    def fn(self) -> Any:
        """False negatives, shaped like `tp`."""
        return self._count("fn")

    @property
    def tn(self) -> Any:
        """True negatives, shaped like `tp`."""
        return self._count("tn")

    def metric(self, metric: MetricLike) -> Any:
        """A metric of predicted labels. An undefined value is NaN, with a warning.

        Parameters
        ----------
        metric : str or Metric
            Such as "f1", "f1_macro" or "recall[dog]".

        Returns
        -------
        float or ndarray
            A number for each matrix. With more than two classes and no positive one, a metric of
            one class without an average has a last axis of classes, as `recall[*]` always does.

        Raises
        ------
        InputError
            If the metric needs scores.
        """
        spec = parse_metric(metric)
        values = label_metric(self, spec)
        if n_undefined := np.count_nonzero(np.isnan(values)):
            place = f" in {n_undefined:,} of {values.size:,} cases" if values.ndim else ""
            warn(f"{spec.name} is NaN{place}: {spec.why_undefined()}.", UndefinedMetricWarning)
        return values if values.ndim else float(values)

    def most_confused(self, n: int = 10) -> list[Row]:
        """The largest cells off the diagonal, largest first. Empty cells are left out.

        Parameters
        ----------
        n : int, default 10
            The most cells to list. Equal ones come in the order of the classes.

        Returns
        -------
        list of dict
            The `truth`, the `predicted` class and the `count` of each, as in `to_dicts`.

        Examples
        --------
        >>> import fasteval as fe
        >>> cm = fe.Confusion([[8, 1, 0], [3, 7, 0], [0, 2, 9]], ["cat", "dog", "fox"])
        >>> cm.most_confused(1)
        [{'truth': 'dog', 'predicted': 'cat', 'count': 3}]
        """
        n = whole_number(n, "n", least=0)
        if self.matrix.ndim > 2:
            raise InputError(
                f"This is a batch of shape {self.matrix.shape[:-2]}. Pick one matrix, as in "
                "batch[0].most_confused()."
            )
        labels = self._classes.labels
        return [
            {"truth": labels[i], "predicted": labels[j], "count": self.matrix[i, j].item()}
            for i, j in _largest_mistakes(self.matrix, n)
        ]

    @with_shared_options
    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw the counts and their shares of each row; for resamples, those of the mean matrix.

        Of more than 50 classes, it draws those with the largest cells off the diagonal.

        Returns
        -------
        matplotlib.axes.Axes
        """
        if not self._has_picture():
            raise InputError(
                f"This is a batch of shape {self.matrix.shape[:-2]}. Pick one matrix, as in "
                "batch[0].plot(), or draw a family of them with fasteval.Curve(batch).plot()."
            )
        counts, note = self.matrix, ""
        if counts.ndim > 2:
            counts, note = counts.mean(axis=0), f"Mean of {plural(len(counts), 'resample')}"
        totals, labels = counts.sum(axis=1, keepdims=True), self.labels
        if len(labels) > MOST_WRITTEN and (kept := _most_confused_classes(counts)):
            note = f"The {len(kept)} most confused of {len(labels):,} classes\n{note}".strip()
            counts, totals = counts[np.ix_(kept, kept)], totals[kept]
            labels = [labels[index] for index in kept]
        return draw_confusion(ax, counts, ratio(counts, totals), labels, note)

    def to_dicts(self) -> list[Row]:
        """A row for each cell. In a batch, "index" is the matrix's place.

        Returns
        -------
        list of dict
        """
        require_room_for_rows(self.matrix.size, "Read `.matrix` instead.")
        labels, rows = self._classes.labels, []
        for index in np.ndindex(self.matrix.shape[:-2]):
            place = {"index": index[0] if len(index) == 1 else list(index)} if index else {}
            for truth, counts in zip(labels, self.matrix[index].tolist(), strict=True):
                rows += [
                    {**place, "truth": truth, "predicted": predicted, "count": value}
                    for predicted, value in zip(labels, counts, strict=True)
                ]
        return rows

    def __add__(self, other: object) -> "Confusion":
        if isinstance(other, int) and other == 0:  # so that sum() works
            return self
        if not isinstance(other, Confusion):
            return NotImplemented
        if other._classes != self._classes:
            raise InputError(
                f"The matrices differ in their classes: {listing(self.labels)} (positive: "
                f"{self.pos_label!r}) and {listing(other.labels)} (positive: {other.pos_label!r}). "
                "Make both with the same `labels` and `pos_label`."
            )
        try:
            total = _checked_totals(_checked_counts(self.matrix + other.matrix, "matrix"))
        except ValueError as error:
            raise InputError(f"The matrices cannot be added: {error}") from None
        return trusted(total, self._classes, self._left_out + other._left_out)

    __radd__ = __add__

    def __getitem__(self, index: Any) -> "Confusion":
        """Matrices of a batch, by their leading axes."""
        leading = index if isinstance(index, tuple) else (index,)
        if self.matrix.ndim == 2 and any(part is not None and part is not ... for part in leading):
            raise InputError("This is one matrix, not a batch. For a count, index `.matrix`.")
        return trusted(self.matrix[(*leading, slice(None), slice(None))], self._classes)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Confusion):
            return NotImplemented
        return self._classes == other._classes and np.array_equal(self.matrix, other.matrix)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype=dtype, copy=copy)

    def _has_picture(self) -> bool:
        return self.matrix.ndim == 2 or (self.matrix.ndim == 3 and self.seed is not None)

    def _count(self, name: str) -> Any:
        if len(self._classes) == 2:
            positive = self._classes.require_positive(name)
            is_true, is_called = name in ("tp", "fn"), name in ("tp", "fp")
            counts = self.matrix[..., int(is_true == positive), int(is_called == positive)]
        else:
            counts = getattr(Margins.of_matrix(self.matrix), name)
            if len(self._classes) < 2 or self._classes.positive is not None:
                counts = counts[..., self._classes.require_positive(name)]
        return read_only(counts) if counts.ndim else counts.item()

    def _tables(self) -> Sequence[Table]:
        if self.matrix.ndim > 2:
            return super()._tables()
        require_room_for_rows(self.matrix.size, "Read `.matrix` instead.")
        return [self._grid(self.matrix, "Confusion matrix")]

    def _preview(self) -> Sequence[Table]:
        leading = self.matrix.shape[:-2]
        table = self._grid if len(self._classes) <= _MOST_CLASSES_SHOWN else self._mistakes
        if not leading:
            return [table(self.matrix, "Confusion matrix")]
        mean = self.matrix.sum(axis=tuple(range(len(leading)))) / max(1, np.prod(leading))
        return [table(mean, f"Mean of a batch of confusion matrices of shape {leading}")]

    def _grid(self, matrix: Array, title: str) -> Table:
        names = [str(label) for label in self._classes.labels]
        rows = [[name, *row] for name, row in zip(names, matrix.tolist(), strict=True)]
        return Table(["truth / predicted", *names], rows, title, self._notes())

    def _mistakes(self, matrix: Array, title: str) -> Table:
        """A list of the largest errors, in place of a grid that would be too wide to read."""
        labels, totals = self._classes.labels, matrix.sum(axis=1)
        rows = [
            [str(labels[i]), str(labels[j]), matrix[i, j].item(), _share(matrix[i, j], totals[i])]
            for i, j in _largest_mistakes(matrix, _MISTAKES_SHOWN)
        ]
        right, total = (format_number(own.item()) for own in (matrix.trace(), totals.sum()))
        note = f"{right} of {total} are on the diagonal. `.matrix` holds every cell."
        title = f"{title}, {len(labels):,} classes: the largest cells off the diagonal"
        columns = ["truth", "predicted", "count", "share of the true class"]
        return Table(columns, rows, title, [note, *self._notes()])

    def _notes(self) -> list[str]:
        notes = [] if self.pos_label is None else [f"Positive class: {self.pos_label}."]
        return notes + self._left_out.notes()

    @property
    def _left_out(self) -> LeftOut:
        return LeftOut(self.n_omitted, self.n_ignored, are_cells=self._are_cells)


def _share(count: Any, total: Any) -> Figure:
    return Figure(f"{100 * count / total:.3g}%")


def _largest_mistakes(matrix: Array, n: int) -> list[tuple[int, int]]:
    """The rows and columns of the largest cells that are off the diagonal and not empty."""
    rows, columns = np.nonzero(matrix)
    rows, columns = rows[rows != columns], columns[rows != columns]
    largest = np.argsort(-matrix[rows, columns], kind="stable")[:n]
    return list(zip(rows[largest].tolist(), columns[largest].tolist(), strict=True))


def _most_confused_classes(matrix: Array) -> list[int]:
    """Both classes of each of the largest mistakes, so that they lie beside each other."""
    kept: dict[int, None] = {}
    for pair in _largest_mistakes(matrix, _CLASSES_DRAWN_OF_MANY**2):
        if len(kept.keys() | set(pair)) > _CLASSES_DRAWN_OF_MANY:
            break
        kept |= dict.fromkeys(pair)
    return list(kept)


def require_room_for_rows(n_rows: int, remedy: str) -> None:
    require_memory(n_rows * _BYTES_IN_A_ROW, f"A table of {n_rows:,} entries", remedy)


def trusted(matrix: Array, classes: Classes, left_out: LeftOut | None = None) -> Confusion:
    """A Confusion around counts that we made ourselves, so with no check and no copy."""
    confusion = object.__new__(Confusion)
    confusion._set(matrix=matrix, _classes=classes, n_omitted=0)
    if left_out:
        confusion._set(n_omitted=left_out.n_omitted, n_ignored=left_out.n_ignored)
        confusion._set(_are_cells=left_out.are_cells)
    return confusion


def label_metric(confusion: Confusion, spec: MetricSpec) -> Array:
    """What `Confusion.metric` returns, as an array and without its warning."""
    if spec.custom:
        return _custom_metric(confusion, spec)
    if spec.needs == "labels":
        spec.definition.check(spec, Given(confusion._classes))
    return np.asarray(spec.definition.of_matrix(spec, confusion.matrix, confusion._classes))


def _custom_metric(confusion: Confusion, spec: MetricSpec) -> Array:
    assert spec.custom is not None
    with np.errstate(divide="ignore", invalid="ignore"):
        values = _unmasked(spec.custom.function(confusion))
    if values.shape != confusion.matrix.shape[:-2] or values.dtype.kind not in "biuf":
        raise InputError(
            f"The function of the metric {spec.name!r} must return one number for each matrix, "
            f"shape {confusion.matrix.shape[:-2]}, but returned {values.dtype} of shape "
            f"{values.shape}. Index the matrix from the end, as in cm.matrix[..., 0, 1]."
        )
    return values.astype(float)


def _unmasked(values: Any) -> Array:
    masked = np.ma.is_masked(values)
    return np.asarray(np.ma.filled(values.astype(float), np.nan) if masked else values)


def _checked_totals(matrix: Array) -> Array:
    """The matrices, in float64 if sums of their integers might overflow."""
    totals = matrix.sum(axis=(-2, -1), dtype=float)
    if ((totals > 0) & (totals < WEIGHT_TOTALS[0])).any():
        raise InputError(
            f"The counts of a matrix add up to less than {WEIGHT_TOTALS[0]:g}. "
            "Multiply them by a constant."
        )
    return matrix.astype(float, copy=False) if (totals > MOST_OBSERVATIONS).any() else matrix


def _checked_counts(values: Any, name: str) -> Array:
    """A copy in int64, or else in float64."""
    try:
        counts = _unmasked(values)
        if counts.dtype == object:  # as from a frame of nullable integers
            counts = np.array(counts.tolist())
        whole = counts.dtype.kind in "biu" and counts.max(initial=0) < 2**53
        counts = counts.astype(np.int64 if whole else float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be a regular array of numbers: {error}") from None
    wrong = ~((counts >= 0) & (counts <= WEIGHT_TOTALS[1]))
    if wrong.any():
        raise InputError(
            f"`{name}` holds {counts[wrong][0]}, but counts must lie from 0 to "
            f"{WEIGHT_TOTALS[1]:g} and cannot be missing."
        )
    return counts


def counting_rows(specs: Sequence[MetricSpec], observed: Sequence[Confusion]) -> frozenset[str]:
    """The names of those metrics. A user's function is tried on twice the `observed` counts."""

    def is_a_rate(spec: MetricSpec, cm: Confusion) -> bool:
        once, twice = label_metric(trusted(np.stack([cm.matrix, 2 * cm.matrix]), cm._classes), spec)
        return bool(np.isclose(twice, once, rtol=_SLACK, atol=0, equal_nan=True))

    def counts_rows(spec: MetricSpec) -> bool:
        if spec.custom is None:
            return spec.definition.counts_rows
        return not (observed and all(is_a_rate(spec, cm) for cm in observed))

    return frozenset(spec.name for spec in specs if counts_rows(spec))
