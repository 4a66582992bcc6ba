"""The bootstrap as a scikit-learn splitter."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.columns import require_equal_lengths
from fasteval._inputs.documented import Column
from fasteval._inputs.errors import InputError
from fasteval._inputs.options import Seed, seed_from, whole_number
from fasteval._validation.data import count_rows, read_categories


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
