"""What every result can do, given its rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING, Any, TypeAlias

from fasteval._inputs.errors import require
from fasteval._show.table import Table, fixed_decimals, strict_json
from fasteval._stored.state import Stored

if TYPE_CHECKING:
    import pandas
    import polars

Row: TypeAlias = dict[str, Any]

_MOST_EXACT_INTEGER = 2**53


# A subclass is a `@dataclass(frozen=True, repr=False, eq=False)`, or calls `_set` from its own
# `__init__`. It writes `to_dicts`, and `_tables` where people want another layout than programs.
# `Stored` says how it pickles.
class Result(Stored, ABC):
    """What every result can do. It is immutable, it pickles, and it prints as a table.

    This base class is not exported. A long result prints shortened, but converts in full.

    Examples
    --------
    >>> fe.wilcoxon_null(1).to_dicts()[0]
    {'t': 0.0, 'pmf': 0.5, 'cdf': 0.5, 'sf': 0.5}
    """

    @abstractmethod
    def to_dicts(self) -> list[Row]:
        """The result as rows of plain Python values.

        Returns
        -------
        list of dict
        """

    def to_json(self, *, indent: int | None = None) -> str:
        """The rows as strict JSON. NaN is null, and infinities are "Infinity" and "-Infinity".

        Parameters
        ----------
        indent : int, optional
            The spaces for each level of nesting; by default it is all on one line.

        Returns
        -------
        str
        """
        return strict_json(self.to_dicts(), indent)

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows as a pandas data frame.

        Returns
        -------
        pandas.DataFrame
        """
        pandas, rows = require("pandas"), self.to_dicts()
        frame = pandas.DataFrame(rows)
        for name in frame.select_dtypes(float):
            # Beside None, pandas turns integers into floats, which would merge long ids.
            values = [row.get(name) for row in rows]
            if any(isinstance(value, int) and abs(value) > _MOST_EXACT_INTEGER for value in values):
                frame[name] = pandas.Series(values, dtype=object)
        return frame

    def to_polars(self) -> "polars.DataFrame":
        """The rows as a Polars data frame. A column of times and other values becomes text.

        Returns
        -------
        polars.DataFrame
        """
        polars, rows = require("polars"), self.to_dicts()
        for name in dict.fromkeys(name for row in rows for name in row):
            if cells := _of_one_type([row.get(name) for row in rows]):
                rows = [row | {name: cell} for row, cell in zip(rows, cells, strict=True)]
        return polars.DataFrame(rows, infer_schema_length=None, strict=False)

    def to_markdown(self, *, digits: int | None = None) -> str:
        """The printed tables in Markdown.

        Parameters
        ----------
        digits : int, optional
            A fixed number of decimals for everything but p-values.

        Returns
        -------
        str
        """
        with fixed_decimals(digits):
            return "\n\n".join(table.to_markdown() for table in self._tables())

    def to_latex(self, *, digits: int | None = None) -> str:
        """The printed tables as LaTeX `tabular` environments, which need no package.

        Parameters
        ----------
        digits : int, optional
            A fixed number of decimals for everything but p-values.

        Returns
        -------
        str
        """
        with fixed_decimals(digits):
            return "\n\n".join(table.to_latex() for table in self._tables())

    def _tables(self) -> Sequence[Table]:
        """The result laid out in full for people."""
        return [Table.from_dicts(self.to_dicts())]

    def _preview(self) -> Sequence[Table]:
        """What a terminal or a notebook shows. A result of many rows shortens it."""
        return self._tables()

    def __repr__(self) -> str:
        return "\n\n".join(table.to_text() for table in self._preview())

    def _repr_html_(self) -> str:
        return "".join(table.to_html() for table in self._preview())

    def __post_init__(self) -> None:
        self._set(**vars(self))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A {type(self).__name__} is immutable, so {name!r} cannot be set.")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"A {type(self).__name__} is immutable, so {name!r} must stay.")


def _of_one_type(cells: Sequence[Any]) -> list[Any] | None:
    """Cells that Polars can hold in one column, or None if these will do.

    Times in several zones are given in UTC, and times among other values as text.
    """
    parts = [part for cell in cells for part in (cell if isinstance(cell, tuple) else [cell])]
    parts = [part for part in parts if part is not None]
    if not any(isinstance(part, date | time | timedelta) for part in parts):
        return None
    is_mixed = len({(type(own), getattr(own, "tzinfo", None) is None) for own in parts}) > 1
    if not is_mixed and len({str(getattr(own, "tzinfo", None)) for own in parts}) == 1:
        return None

    def converted(cell: Any) -> Any:
        if isinstance(cell, tuple):
            return tuple(map(converted, cell))
        if isinstance(cell, datetime) and not is_mixed:
            return cell.astimezone(UTC)
        return None if cell is None else str(cell)

    return list(map(converted, cells))
