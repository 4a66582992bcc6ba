"""Fit every model on every split, wherever joblib runs them."""

import pickle
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import Caveats, InputError, plural
from fasteval._show.progress import Progress
from fasteval._validation.data import Data, derived_seeds, global_stream
from fasteval._validation.models import NamedEstimator
from fasteval._validation.optimism import Optimism
from fasteval._validation.outputs import Outputs, at_rows, joined, predict
from fasteval._validation.splits import Splits

# The first message from each (category, file, line). Later ones differ only in their figures.
Notices: TypeAlias = dict[tuple[type[Warning], str, int], str]

_this_thread = threading.local()


@dataclass(frozen=True, eq=False)
class FitPlan:
    """What all fits share."""

    models: Sequence[NamedEstimator]
    data: Data
    needs: tuple[str, ...]
    seed: int
    threshold: Any

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends an argument once, not with every task, if it is over 1 kB.
        return 1024 + self.data.truth.nbytes


@dataclass(frozen=True)
class FitOutputs:
    """One model's held-out outputs, and those for all the rows when trained on all of them."""

    held_out: Outputs
    apparent: Outputs | None


class _FitError(Exception):
    """Carries a message and the original error, as `__cause__` does not leave a process."""

    def __reduce__(self) -> tuple[Any, ...]:
        from joblib import wrap_non_picklable_objects

        message, error = self.args
        try:
            pickle.loads(pickle.dumps(wrap_non_picklable_objects(error, keep_wrapper=False)))
        except Exception:  # it would break the pool of workers on its way back
            error = RuntimeError(f"{type(error).__name__}: {error}")
        return _FitError, (message, error)


def fit_all(
    plan: FitPlan,
    splits: Splits,
    *,
    optimism: Optimism | None,
    n_jobs: int | None,
    progress: bool | None,
    caveats: Caveats,
) -> list[FitOutputs]:
    """Each model's outputs on the test rows of all the splits.

    With `optimism`, each fit predicts every row, and each model is fitted once more on all rows.
    """
    from joblib.parallel import get_active_backend

    # These wrappers of joblib also take scikit-learn's settings to the workers.
    from sklearn.utils.parallel import Parallel, delayed

    n_models, task, apparent = len(plan.models), delayed(_fit), optimism is not None
    every_row = np.arange(len(plan.data))

    def tasks() -> Iterator[Any]:
        # The models take turns, so that a broken one fails early.
        for split in range(len(splits) + apparent):
            train, test = splits[split] if split < len(splits) else (every_row, every_row)
            place = f"split {split}" if split < len(splits) else "all rows, for its apparent score"
            for model in range(n_models):
                yield task(plan, model, split, place, train, every_row if apparent else test)

    # The progress bar needs results one by one, which the multiprocessing backend cannot give.
    in_one_go = type(get_active_backend()[0]).__name__ == "MultiprocessingBackend"
    parallel = Parallel(n_jobs, return_as="list" if in_one_go else "generator")
    done: list[tuple[Outputs, Notices]] = []
    bar = Progress("Fitting", n_models * (len(splits) + apparent), progress)
    try:
        with bar, _diverted_warnings():
            for outcome in parallel(tasks()):
                done.append(outcome)
                split, is_pending = divmod(len(done), n_models)
                if optimism and not is_pending and split <= len(splits):
                    (train, test), latest = splits[split - 1], done[-n_models:]
                    optimism.add(train, [outputs for outputs, _ in latest])
                    done[-n_models:] = [(at_rows(own, test), notices) for own, notices in latest]
                bar.advance()
    except _FitError as failure:
        message, error = failure.args
        if error.__traceback__ is None:  # joblib has brought the worker's traceback as text
            error.__cause__ = failure.__cause__
        raise InputError(message) from error
    fits = []
    for index, model in enumerate(plan.models):
        outputs, notices = zip(*done[index::n_models], strict=True)
        _pass_on(model.name, notices, caveats)
        fits.append(FitOutputs(joined(outputs[: len(splits)]), outputs[-1] if apparent else None))
    return fits


def _fit(
    plan: FitPlan, index: int, split: int, place: str, train: Array, test: Array
) -> tuple[Outputs, Notices]:
    model, data = plan.models[index], plan.data
    seed, *seeds = derived_seeds(plan.seed, split + 1, 1 + len(model.unseeded))
    columns = train if model.takes_kernel else None
    try:
        with _noting() as notices, global_stream(seed):
            estimator, X = model.fit(data, train, seeds), data.features(test, columns)
            outputs = predict(
                estimator, X, len(test), data.classes, data.y(train), plan.needs, plan.threshold
            )
    except Exception as error:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        message = f"Model {model.name!r} failed on {place}: {kind}{str(error).rstrip('.')}."
        raise _FitError(message, error) from error
    return outputs, notices


@contextmanager
def _diverted_warnings() -> Iterator[None]:
    """Send each warning to the `_noting` block of the thread that raised it.

    `catch_warnings` is not thread-safe, so threads that use it can leave the wrong handler behind.
    One more such block around all the threads puts the original one back.
    """
    with warnings.catch_warnings():
        warnings.showwarning = _note
        yield


@contextmanager
def _noting() -> Iterator[Notices]:
    """Record this thread's warnings. catch_warnings(record=True) would mix up the threads."""
    outer = getattr(_this_thread, "notices", None)
    notices: Notices = {}
    _this_thread.notices = notices
    try:
        with _diverted_warnings():
            yield notices
    finally:
        _this_thread.notices = outer


def _pass_on(name: Any, fits: Sequence[Notices], caveats: Caveats) -> None:
    """Add one warning for each line of code that warned in a model's fits, in its category."""
    for place in dict.fromkeys(place for notices in fits for place in notices):
        messages = [notices[place] for notices in fits if place in notices]
        origin = f"model {name!r}, {len(messages):,} of {plural(len(fits), 'fit')}"
        caveats.add(f"{' '.join(messages[0].split())} ({origin})", place[0])


def _note(
    message: Any,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: Any = None,
    line: Any = None,
) -> None:
    notices = getattr(_this_thread, "notices", None)
    if notices is None:
        print(warnings.formatwarning(message, category, filename, lineno), end="", file=sys.stderr)
        return
    try:
        category(str(message))
    except TypeError:  # it cannot be raised again from a message alone
        category = UserWarning
    notices.setdefault((category, filename, lineno), str(message))
