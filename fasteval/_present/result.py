"""What every result can do, given its rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

from fasteval._inputs.errors import require
from fasteval._present.records import strict_json
from fasteval._present.table import Table, fixed_decimals
from fasteval._stored.state import Stored

Row: TypeAlias = dict[str, Any]


class Result(Stored, ABC):
    """An immutable result that prints as a table and converts to other forms.

    A subclass is a `@dataclass(frozen=True, repr=False, eq=False)`, or calls `_set` from its own
    `__init__`. It writes `to_dicts`, and `_tables` where people want another layout than programs.
    `Stored` says how it pickles.
    """

    @abstractmethod
    def to_dicts(self) -> list[Row]:
        """The result as rows of plain Python values."""

    def to_json(self, *, indent: int | None = None) -> str:
        """The rows as strict JSON: NaN is null, and infinities are strings."""
        return strict_json(self.to_dicts(), indent)

    def to_pandas(self) -> Any:
        """The rows as a pandas DataFrame."""
        return require("pandas").DataFrame(self.to_dicts())

    def to_polars(self) -> Any:
        """The rows as a Polars DataFrame."""
        return require("polars").DataFrame(self.to_dicts(), infer_schema_length=None, strict=False)

    def to_markdown(self, *, digits: int | None = None) -> str:
        """The printed tables in Markdown. `digits` fixes the decimals of all but p-values."""
        with fixed_decimals(digits):
            return "\n\n".join(table.to_markdown() for table in self._tables())

    def to_latex(self, *, digits: int | None = None) -> str:
        """The printed tables as LaTeX `tabular` environments, which need no package."""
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
