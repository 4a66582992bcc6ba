"""The base of the results that can say how they were made."""

from abc import abstractmethod

from fasteval import __version__
from fasteval._show.result import Result


class Described(Result):
    def describe_methods(self) -> str:
        """A paragraph for a paper: the version, the design, and each method with its source.

        Returns
        -------
        str
        """
        version = f"Results were computed with fasteval {__version__}."
        return " ".join(dict.fromkeys([version, *self._methods()]))

    @abstractmethod
    def _methods(self) -> list[str]:
        """The sentences that follow the version."""
