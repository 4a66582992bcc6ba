"""From `cv` and its options to a source of (train, test) pairs."""

import numbers
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.columns import require_equal_lengths
from fasteval._inputs.documented import Column
from fasteval._inputs.errors import InputError, plural
from fasteval._inputs.options import Seed, choice, fraction, seed_from, whole_number
from fasteval._validation.data import Data, count_rows, read_categories
from fasteval._validation.models import is_splitter, seeded_splitter

_OPTIONS = {
    "holdout": ("n_splits", "n_repeats", "test_size"),
    "kfold": ("n_splits", "n_repeats"),
    "loo": (),
    "bootstrap": ("n_splits", "n_repeats"),
    "auto": ("n_repeats",),
}
_FEWEST_ROWS_FOR_FOLDS = 50
_MOST_ROWS_FOR_TEN_FOLDS = 100_000


class OutOfBag:
    """A scikit-learn splitter that trains on a bootstrap resample, and tests on the rows not drawn.

    Given `groups`, it draws whole groups. A draw that leaves nothing to test on is drawn again.

    Parameters
    ----------
    n_splits : int, default 200
        The number of resamples.
    random_state : int, Generator or RandomState, optional
        An integer gives the same splits on every call of `split`.

    Examples
    --------
    >>> train, test = next(fe.OutOfBag(random_state=0).split([[i] for i in range(10)]))
    >>> len(train), set(train) & set(test)
    (10, set())
    """

    __module__ = "fasteval"  # so that pickles name the public class

    def __init__(self, n_splits: int = 200, random_state: Seed = None) -> None:
        self.n_splits = whole_number(n_splits, "n_splits", least=1)
        if not isinstance(random_state, np.random.Generator | np.random.RandomState | None):
            random_state = whole_number(random_state, "random_state", least=0)
        self.random_state = random_state

    def split(
        self, X: Any, y: Column | None = None, groups: Column | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """Draw the resamples.

        Parameters
        ----------
        X : array_like
            The features, of which only the number of rows matters.
        y : array_like, optional
            Not used.
        groups : array_like, optional
            Each row's patient or user. The rows of a group are drawn together.

        Yields
        ------
        train, test : ndarray
            The positions of a resample's training rows, with repeats, and of its test rows.

        Raises
        ------
        InputError
            If there are fewer than two rows or groups.
        """
        rows = np.arange(count_rows(X))
        units = rows if groups is None else read_categories(groups, "groups", "key").codes
        require_equal_lengths({"X": len(rows), "groups": len(units)})
        n_units = int(units.max(initial=0)) + 1
        if n_units < 2:
            unit = "rows in `X`" if groups is None else "`groups`"
            raise InputError(f"The bootstrap needs at least 2 {unit}, so that one can be left out.")
        rng = np.random.default_rng(seed_from(self.random_state))
        for _ in range(self.n_splits):
            drawn = np.ones(n_units, int)
            while drawn.all():
                drawn = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
            copies = drawn[units]
            yield rows.repeat(copies), rows[copies == 0]

    def get_n_splits(
        self, X: Any = None, y: Column | None = None, groups: Column | None = None
    ) -> int:
        """The number of resamples.

        Parameters
        ----------
        X, y, groups : optional
            Not used. scikit-learn passes them to every splitter.

        Returns
        -------
        int
        """
        return self.n_splits

    def get_metadata_routing(self) -> Any:
        """Ask for `groups`, where scikit-learn's metadata routing is on.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def __repr__(self) -> str:
        return f"OutOfBag(n_splits={self.n_splits}, random_state={self.random_state!r})"


def grouped_folds(
    truth: Array, groups: Array, n_folds: int, n_repeats: int, seed: int
) -> Iterator[tuple[Array, Array]]:
    """Deal out the groups, each to the fold that has least of its classes so far.

    scikit-learn's StratifiedGroupKFold shuffles only among groups whose class counts are equally
    spread. Its repeats can therefore be copies, which a test would take for new evidence.
    """
    totals, sizes = np.bincount(truth), np.bincount(groups)
    cells, counts = np.unique(groups.astype(np.int64) * len(totals) + truth, return_counts=True)
    owners, classes = np.divmod(cells, len(totals))
    shares = counts / totals[classes]
    spans = [slice(*ends) for ends in pairwise(owners.searchsorted(np.arange(len(sizes) + 1)))]
    rng = np.random.default_rng(seed)
    for _ in range(n_repeats):
        held, n_rows = np.zeros((len(totals), n_folds)), np.zeros(n_folds, int)
        fold_of = np.empty(len(sizes), int)
        # Large groups tend to go first, so that small ones can even the folds out.
        for group in np.argsort(-np.bincount(owners, shares) * rng.random(len(sizes))):
            own, share = classes[spans[group]], shares[spans[group]]
            fold_of[group] = fold = np.lexsort((n_rows, share @ held[own]))[0]
            held[own, fold] += share
            n_rows[fold] += sizes[group]
        folds = fold_of[groups]
        for fold in range(n_folds):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


@dataclass(frozen=True)
class Protocol:
    """A way to split the data, and the (train, test) pairs that it gives.

    `options` are the arguments of `validate` that repeat it. `n_splits` is None if it is not known
    before the pairs are drawn.
    """

    title: str
    options: dict[str, Any]
    pairs: Iterable[Any]
    n_splits: int | None
    is_bootstrap: bool = False
    is_trusted: bool = True  # its pairs need no check


def choose_protocol(
    cv: Any, n_splits: Any, n_repeats: Any, test_size: Any, data: Data, seed: int, *, ranks: bool
) -> Protocol:
    """`ranks` says that some metric sets the scores of different rows against each other."""
    n_repeats = whole_number(n_repeats, "n_repeats", least=1)
    given = {
        "n_splits": n_splits,
        "n_repeats": n_repeats if n_repeats > 1 else None,
        "test_size": test_size,
    }
    if isinstance(cv, numbers.Number):
        _refuse_unused(given, ("n_repeats",), f"`cv={cv}`")
        return _folds(whole_number(cv, "cv", least=2), n_repeats, data, seed)
    if not isinstance(cv, str):
        protocol = _from_splitter(cv, data, seed) if is_splitter(cv) else _from_pairs(cv)
        _refuse_unused(given, (), "a `cv` that brings its own splits")
        return protocol
    name = choice(cv, "cv", list(_OPTIONS))
    _refuse_unused(given, _OPTIONS[name], f'`cv="{name}"`')
    if name == "loo" or (name == "auto" and len(data) < _FEWEST_ROWS_FOR_FOLDS and not ranks):
        return _leave_one_out(data)
    if name == "auto":
        n_folds = 3 if len(data) > _MOST_ROWS_FOR_TEN_FOLDS else 10
        most = _units_of_rarest_class(data) if ranks else _most_folds(data)
        return _folds(max(2, min(n_folds, most)), n_repeats, data, seed)
    if name == "kfold":
        n_folds = 10 if n_splits is None else whole_number(n_splits, "n_splits", least=2)
        return _folds(n_folds, n_repeats, data, seed)
    if n_splits is not None and n_repeats > 1:
        raise InputError(
            f'With `cv="{name}"`, `n_splits` and `n_repeats` both count the draws. Give only one.'
        )
    n_draws = given["n_repeats"] if n_splits is None else n_splits
    n_draws = None if n_draws is None else whole_number(n_draws, "n_splits", least=1)
    if name == "holdout":
        return _holdout(n_draws or 1, 0.25 if test_size is None else test_size, data, seed)
    return _bootstrap(n_draws or OutOfBag().n_splits, data, seed)


def _refuse_unused(given: Mapping[str, Any], used: Iterable[str], subject: str) -> None:
    for option, value in given.items():
        if value is not None and option not in used:
            takers = " or ".join(f'"{name}"' for name in _OPTIONS if option in _OPTIONS[name])
            raise InputError(
                f"`{option}` has no effect with {subject}. Leave it out, or set `cv` to {takers}."
            )


def _count_units(data: Data) -> int:
    """How many groups, or else rows, there are to share out."""
    if data.groups is None:
        return len(data)
    if len(data.groups.values) < 2:
        raise InputError("`groups` holds one group, which cannot be split. Give at least 2.")
    return len(data.groups.values)


def _most_folds(data: Data) -> int:
    return int(np.bincount(data.truth).max()) if data.groups is None else _count_units(data)


def _units_of_rarest_class(data: Data) -> int:
    """The most folds that can each hold every class, which a ranking needs."""
    k, truth = len(data.classes), data.truth
    if data.groups is not None:
        truth = np.unique(data.groups.codes.astype(np.int64) * k + truth) % k
    return int(np.bincount(truth).min())


def _folds(n_folds: int, n_repeats: int, data: Data, seed: int) -> Protocol:
    from sklearn.model_selection import RepeatedStratifiedKFold

    if data.groups is None:
        limit = "the largest class has {:,} rows"
        splitter = RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=n_repeats, random_state=seed)
        pairs = _without_rare_class_warning(splitter.split(data.truth, data.truth))
    else:
        limit = "there are {:,} groups"
        pairs = grouped_folds(data.truth, data.groups.codes, n_folds, n_repeats, seed)
    if n_folds > (most := _most_folds(data)):
        raise InputError(
            f"{n_folds:,} stratified folds are too many, as {limit.format(most)}. "
            'Give a smaller `n_splits` or, for metrics of labels, use `cv="loo"`.'
        )
    repeats = f"{n_repeats:,} x " if n_repeats > 1 else ""
    options = {"cv": "kfold", "n_splits": n_folds, "n_repeats": n_repeats}
    title = f"{repeats}{n_folds:,}-fold cross-validation"
    return Protocol(title, options, pairs, n_folds * n_repeats)


def _without_rare_class_warning(pairs: Iterator[Any]) -> Iterator[Any]:
    """Silence scikit-learn's warning of a rare class. Ours name the class and the metrics."""
    while True:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            pair = next(pairs, None)
        if pair is None:
            return
        yield pair


def _leave_one_out(data: Data) -> Protocol:
    from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut

    if data.groups is None:
        title, pairs = "Leave-one-out", LeaveOneOut().split(data.truth)
    else:
        title = "Leave-one-group-out"
        pairs = LeaveOneGroupOut().split(data.truth, groups=data.groups.codes)
    return Protocol(title, {"cv": "loo"}, pairs, _count_units(data))


def _holdout(n_draws: int, test_size: Any, data: Data, seed: int) -> Protocol:
    from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit

    size: float
    n_units = _count_units(data)
    if isinstance(test_size, numbers.Integral):
        size = whole_number(test_size, "test_size", least=1, most=n_units - 1)
    else:
        size = fraction(test_size, "test_size")
    kind = StratifiedShuffleSplit if data.groups is None else GroupShuffleSplit
    if data.groups is None and (counts := np.bincount(data.truth)).min() < 2:
        raise InputError(
            f"The class {data.classes.labels[counts.argmin()]!r} has 1 row, and a stratified "
            "hold-out needs 2. Remove it, or give scikit-learn's ShuffleSplit as `cv`."
        )
    groups = None if data.groups is None else data.groups.codes
    splitter = kind(n_draws, test_size=size, random_state=seed)
    pairs = _explained(splitter, (data.truth, data.truth, groups), "Change `test_size`.")
    title = "Hold-out" if n_draws == 1 else f"{n_draws:,} hold-outs"
    return Protocol(
        title, {"cv": "holdout", "n_repeats": n_draws, "test_size": size}, pairs, n_draws
    )


def _bootstrap(n_draws: int, data: Data, seed: int) -> Protocol:
    pairs = OutOfBag(n_draws, seed).split(data.truth, groups=data.groups)
    title = f"Out-of-bag bootstrap of {plural(n_draws, 'resample')}"
    options = {"cv": "bootstrap", "n_splits": n_draws}
    return Protocol(title, options, pairs, n_draws, is_bootstrap=True)


def _from_splitter(cv: Any, data: Data, seed: int) -> Protocol:
    groups = None if data.groups is None else np.asarray(data.groups)
    arguments = (data.X, data.labels[data.truth], groups)
    try:
        n_splits = cv.get_n_splits(*arguments) if hasattr(cv, "get_n_splits") else None
    except ValueError as error:
        raise _unsplittable(error, "Check the splitter and `groups`.") from error
    pairs = _explained(seeded_splitter(cv, seed), arguments, "Check the splitter and `groups`.")
    options = {"cv": " ".join(repr(cv).split())}
    return Protocol(
        type(cv).__name__, options, pairs, n_splits, isinstance(cv, OutOfBag), is_trusted=False
    )


def _from_pairs(cv: Any) -> Protocol:
    if not isinstance(cv, Iterable) or isinstance(cv, Mapping):
        raise InputError(
            f"`cv` must be one of {', '.join(map(repr, _OPTIONS))}, a number of folds, a splitter "
            f"such as KFold(5), or a list of (train, test) pairs, not {cv!r:.80}."
        )
    n_splits = len(cv) if isinstance(cv, Sized) else None
    return Protocol("Given splits", {"cv": "given splits"}, cv, n_splits, is_trusted=False)


def _explained(splitter: Any, arguments: tuple[Any, ...], remedy: str) -> Iterator[Any]:
    try:
        yield from splitter.split(*arguments)
    except ValueError as error:
        raise _unsplittable(error, remedy) from error


def _unsplittable(error: ValueError, remedy: str) -> InputError:
    return InputError(f"`cv` cannot split these data: {str(error).rstrip('.')}. {remedy}")
