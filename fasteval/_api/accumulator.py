"""An evaluation whose rows arrive in batches, on one worker or several."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from fasteval._api.batch_options import Options
from fasteval._api.batches import Batch, Seen, joined, n_rows, read_batch, unsqueezed
from fasteval._api.evaluate import evaluation_of
from fasteval._api.evaluation import Evaluation
from fasteval._api.request import Request
from fasteval._api.run import Run, require_room, run
from fasteval._engine.running import RunningSegments
from fasteval._engine.streamed import SEGMENTS, streamed
from fasteval._inputs.arrays import stretches
from fasteval._inputs.columns import Given, LeftOut, require_usable_totals
from fasteval._inputs.documented import (
    Column,
    Frame,
    IntervalMethod,
    NanPolicy,
    Period,
    with_shared_options,
)
from fasteval._inputs.errors import Caveats, InputError, listing, plural
from fasteval._inputs.extents import Contents, Extent, Signs
from fasteval._inputs.limits import held_bytes
from fasteval._inputs.options import Seed
from fasteval._inputs.partitioned import is_partitioned, open_partitions
from fasteval._inputs.score_columns import Excerpt
from fasteval._metrics.names import MetricLike
from fasteval._show.progress import Progress
from fasteval._stored.state import AS_IS, Field, Form, Plain, Stored, dict_of, fields_of, record

MOST_HELD = 1_000_000

_MOST_SCORES_HELD = 1 << 24
_NARROW_BYTES = 5  # A label takes one byte, and a float32 score takes four.
_MOST_BATCHES_HELD = 4096  # More are joined, as each array's overhead outweighs a small batch.
_COLUMNS = (
    "y_true",
    "y_pred",
    "y_score",
    "y_confidence",
    "sample_weight",
    "frequency",
    "groups",
    "by",
)


@dataclass(frozen=True)
class _Summarized:
    """The rows that are no longer held. `classes` is None unless the sums depend on them."""

    segments: RunningSegments
    contents: Contents
    classes: tuple[Any, ...] | None
    score_type: str | None


def _plain(kind: Any, *names: str) -> Form:
    return fields_of(kind, **dict.fromkeys(names, AS_IS))


def _restore_extent(plain: Plain) -> Any:
    """The older key `row_sum_error` holds any error, even one that rounding explains."""
    plain = dict(plain)
    if (error := plain.pop("row_sum_error", 0)) > max(0.01, 0.005 * plain["width"]):
        plain["excess_error"] = error
    return _EXTENT.restore(plain)


_EXTENT = _plain(
    Extent, "width", "lowest", "highest", "excess_error", "is_binary", "n_from_0_to_1", "are_shares"
)
_SIGNS = fields_of(
    Signs,
    counts=dict_of(Form(dict, Counter)),
    excerpt=_plain(Excerpt, "keys", "truth", "scores", "quota"),
    votes=AS_IS,
)
_CONTENTS = fields_of(Contents, extents=dict_of(Form(_EXTENT.store, _restore_extent)), signs=_SIGNS)
_FOLDED = fields_of(
    _Summarized, segments=SEGMENTS, contents=_CONTENTS, classes=AS_IS, score_type=AS_IS
)
_SEEN = _plain(
    Seen,
    *("columns", "width", "headers", "score_type", "labels", "segments", "totals", "n_omitted"),
    *("n_ignored", "orders", "names", "n_sequences", "breakdowns"),
)
_HELD = Form(lambda held: joined(held) if held else {}, lambda batch: [batch] if batch else [])


def _most_rows(batch: Batch, folded: _Summarized | None) -> int:
    """How many such rows to hold. A fold rewrites the histograms, so narrow rows wait for more."""
    row_bytes = sum(own.nbytes for own in batch.values()) // n_rows(batch)
    most = 2 * MOST_HELD if folded and row_bytes <= _NARROW_BYTES else MOST_HELD
    return max(min(most, held_bytes() // row_bytes), 1)


def _restore_options(given: Plain) -> Options:
    """An option that an older state lacks takes its default."""
    return record(dict, Accumulator).restore(given)._options


@with_shared_options
class Accumulator(Stored):
    """Takes rows in batches, in bounded memory, and gives an `Evaluation` of them all.

    `acc + other` merges two that have the same options, apart from `rng`, `n_jobs` and `progress`,
    which come from the left. An accumulator pickles, so workers can send theirs.

    Parameters
    ----------
    metrics : str, Metric or a sequence of them, optional
        By default the usual ones for what is given. Each must take only one pass over the rows.
    approximate : {"auto"}, default "auto"
        It cannot be False, since the rows are not kept.

    Raises
    ------
    InputError
        If the options conflict, or a metric needs more than one pass.

    Notes
    -----
    Up to 1,000,000 rows, the values are exact. Beyond that, a metric of a ranking comes from a
    histogram, and is within its `error_bound` of the exact value whatever the order of the batches.

    Examples
    --------
    >>> import fasteval as fe
    >>> acc = fe.Accumulator(metrics="roc_auc", n_resamples=0)
    >>> acc.update([0, 0], y_score=[0.1, 0.4])
    >>> acc.update([1, 1], y_score=[0.35, 0.8])
    >>> acc.result()["roc_auc"].value
    0.75
    """

    _options: Options
    _seen: Seen
    _held: list[Batch]
    _n_held: int
    _folded: _Summarized | None

    _STORED = (
        Field("_options", "options", Form(lambda options: options.given, _restore_options)),
        Field("_seen", "seen", _SEEN),
        Field("_held", "rows", _HELD),
        Field("_folded", "summary", _FOLDED),
    )

    def __init__(
        self,
        *,
        threshold: float | None = None,
        lower_is_positive: bool = False,
        logits: bool = False,
        multilabel: bool = False,
        multidim: bool = False,
        ignore_index: Any = None,
        background: Any = None,
        metrics: MetricLike | Sequence[MetricLike] | None = None,
        crossed: bool = True,
        period: Period | None = None,
        n_resamples: int = 2000,
        confidence_level: float = 0.95,
        method: IntervalMethod = "auto",
        stratify: bool = False,
        approximate: Literal["auto"] = "auto",
        pos_label: Any = None,
        labels: Sequence[Any] | None = None,
        nan_policy: NanPolicy = "raise",
        rng: Seed = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self._options = Options.checked(
            threshold=threshold,
            lower_is_positive=lower_is_positive,
            logits=logits,
            multilabel=multilabel,
            multidim=multidim,
            ignore_index=ignore_index,
            background=background,
            metrics=metrics,
            crossed=crossed,
            period=period,
            n_resamples=n_resamples,
            confidence_level=confidence_level,
            method=method,
            stratify=stratify,
            approximate=approximate,
            pos_label=pos_label,
            labels=labels,
            nan_policy=nan_policy,
            rng=rng,
            n_jobs=n_jobs,
            progress=progress,
        )
        self._seen, self._held, self._n_held, self._folded = Seen(), [], 0, None

    @with_shared_options
    def update(
        self,
        y_true: Column | Frame | None = None,
        *,
        y_pred: Column | Frame | None = None,
        y_score: Column | Frame | None = None,
        y_confidence: Column | None = None,
        data: Any = None,
        sample_weight: Column | None = None,
        frequency: Column | None = None,
        groups: Column | None = None,
        by: Column | Mapping[Any, Column] | Frame | None = None,
    ) -> None:
        """Add a batch. One that is refused leaves the accumulator as it was.

        Every batch must have the same columns, which are copied. Classes and segments may first
        appear in any batch, and a group may span batches.

        Parameters
        ----------
        y_true : array_like, optional
            The true labels. A mean of each row's own result needs none.

        Raises
        ------
        InputError
            If the batch has a bad value, or does not fit the options or the earlier batches.
        """
        columns = (y_true, y_pred, y_score, y_confidence, sample_weight, frequency, groups, by)
        given = {_COLUMNS[i]: column for i, column in enumerate(columns) if column is not None}
        options, seen = self._options, self._seen
        if by is None and options.given["period"]:
            raise InputError("`period` cuts the times in `by`. Give each batch's times as `by`.")
        if data is None and not options.given["multidim"]:
            batch = seen.routine_batch(given, as_probabilities=options.needs_probabilities)
            if batch is not None:
                self._add(seen, [batch], n_rows(batch), self._folded)
                return
        n_axes = 1 + options.given["multidim"] + options.given["multilabel"]
        request = options.request(unsqueezed(given, n_axes), data)
        with request.opened(n_threads=options.settings.n_threads):
            request.warn()
            if not is_partitioned(request.given):
                self._take(request, request.given, 0)
                return
            twin, n_before = copy.copy(self), 0
            for part in open_partitions(request.given, map):
                twin._take(request, part, n_before)
                n_before += len(next(iter(part.values()))[0])
        vars(self).update(vars(twin))

    def _take(self, request: Request, given: Given, n_before: int) -> None:
        batch, new, extent = read_batch(request, given, n_before, self._seen)
        seen = self._seen | new
        is_new = (seen.labels, seen.score_type) != (self._seen.labels, self._seen.score_type)
        is_odd = extent and (extent.excess_error or not 0 <= extent.lowest <= extent.highest <= 1)
        if batch and (is_new or is_odd):
            self._check(seen, extent, self._folded)
        self._add(seen, [batch] if batch else [], n_rows(batch), self._folded)

    def result(self) -> Evaluation:
        """The evaluation of all the rows so far. More batches may follow.

        Returns
        -------
        Evaluation

        Raises
        ------
        InputError
            If there are no rows, or their classes do not fit the metrics.
        """
        options, seen = self._options, self._seen
        if not seen.columns:
            message = "The accumulator has no rows. Add some with update()."
            if seen.n_omitted:
                message += f" {plural(seen.n_omitted, 'row')} had a missing value."
            raise InputError(message)
        caveats, settings = Caveats(), options.settings
        left_out = LeftOut(seen.n_omitted, seen.n_ignored)
        if self._folded is None:
            found = run(options.request_for(seen, joined(self._held)), settings)
            return evaluation_of(found._replace(left_out=left_out))
        require_usable_totals(dict(seen.totals))
        folded = self._fold(seen, self._held, self._folded) if self._held else self._folded
        task, request = options.task(seen, folded.contents), options.request_for(seen)
        require_room(task, len(seen.segments), settings)
        with Progress("Resampling", 1, settings.progress) as bar:
            recipe = options.recipe(replace(task, segment_orders=request.segment_orders), seen)
            reduced = streamed(folded.segments, recipe, seen.score_type)
            found = Run.of(request, settings, left_out, reduced, caveats, bar.advance)
        return evaluation_of(found._replace(warnings=caveats.issue()))

    def __add__(self, other: "Accumulator") -> "Accumulator":
        if not isinstance(other, Accumulator):
            return NotImplemented
        self._options.require_alike(other._options)
        seen, left, right = self._seen | other._seen, self._folded, other._folded
        folded = left or right
        if seen.columns:
            self._check(seen, None, left, right)
        if left and right:
            recipe = self._options.recipe(self._options.task_so_far(seen, None)[0], seen)
            segments = recipe.merged(left.segments, right.segments)
            folded = replace(left, segments=segments, contents=left.contents | right.contents)
        merged = copy.copy(self)
        merged._add(seen, other._held, other._n_held, folded)
        return merged

    def __radd__(self, other: Any) -> "Accumulator":
        """For `sum`, which starts from 0."""
        return copy.copy(self) if type(other) is int and not other else NotImplemented

    def __copy__(self) -> "Accumulator":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _held=list(self._held))
        return twin

    def __repr__(self) -> str:
        n_folded = self._folded.segments[None].n_rows if self._folded else 0
        return f"<Accumulator of {plural(self._n_held + n_folded, 'row')}>"

    def _add(self, seen: Seen, new: list[Batch], n_new: int, folded: _Summarized | None) -> None:
        """Hold or fold the new rows. The state changes last, so an error leaves it as it was."""
        n_held = self._n_held + n_new
        may_be_full = n_held > (MOST_HELD if seen.width == 1 else 0)
        if (may_be_full and n_held > _most_rows((new or self._held)[-1], folded)) or (
            n_held * seen.width > _MOST_SCORES_HELD and self._may_fold_early(seen, folded)
        ):
            folded = self._fold(seen, self._held + new, folded)
            self._seen, self._held, self._n_held, self._folded = seen, [], 0, folded
            return
        self._held += new
        self._seen, self._n_held, self._folded = seen, n_held, folded
        if len(self._held) > _MOST_BATCHES_HELD:
            self._held = [joined(self._held)]

    def _may_fold_early(self, seen: Seen, folded: _Summarized | None) -> bool:
        """Whether wide rows may be folded before there are `MOST_HELD` of them.

        Folding keeps sums exact, so it is allowed once the classes are known, unless some metric
        needs a ranking.
        """
        if folded:
            return True
        task, is_known = self._options.task_so_far(seen, None)
        has_all = len(set().union(*seen.labels.values())) == seen.width
        is_declared = self._options.given["labels"] is not None or task.classes.is_multilabel
        return is_known and (has_all or is_declared) and not task.rankings

    def _check(self, seen: Seen, extent: Extent | None, *parts: _Summarized | None) -> None:
        """Refuse rows that do not fit the options, or the sums that have been made."""
        options = self._options
        classes = options.task_so_far(seen, extent)[0].classes.labels
        reads_type = options.needs_probabilities or options.given["threshold"] is not None
        for folded in filter(None, parts):
            if folded.classes not in (None, classes):
                raise InputError(
                    f"The rows so far were summed for the classes {listing(folded.classes or ())}, "
                    f"and now there are {listing(classes)}. Start again, and list them in `labels`."
                )
            if reads_type and folded.score_type != seen.score_type:
                raise InputError(
                    f"The scores so far were summed as {folded.score_type}, and these are "
                    f"{seen.score_type}, which meets a threshold or a clip differently. Give every "
                    "batch's `y_score` the same type."
                )

    def _fold(
        self, seen: Seen, batches: Sequence[Batch], folded: _Summarized | None
    ) -> _Summarized:
        options, rows = self._options, joined(batches)
        size = min(_most_rows(rows, folded) * 5 // 4, 2 * _MOST_SCORES_HELD // seen.width)
        for part in stretches(n_rows(rows), size):
            batch = {name: own[part] for name, own in rows.items()}
            if seen.scores:
                batch[seen.scores] = batch[seen.scores].astype(seen.score_type, copy=False)
            request = options.request_for(seen, batch)
            columns = request.read()
            contents = request.surveyor(is_whole=False)(columns)
            task, is_known = options.task_so_far(seen, contents.extents.get(seen.scores or ""))
            recipe = options.recipe(task, seen)
            if recipe.has_fixed_classes and not is_known:
                raise InputError(
                    "The rows are too many to hold, so the classes must be known, for "
                    "`stratify` or for a column of scores for each, but some have not appeared. "
                    "Start again, and list them in `labels`."
                )
            segments = recipe.with_rows(folded.segments if folded else {}, task.sample(columns, 0))
            classes = task.classes.labels if recipe.has_fixed_classes else None
            contents = folded.contents | contents if folded else contents
            folded = _Summarized(segments, contents, classes, seen.score_type)
        assert folded is not None
        return folded
