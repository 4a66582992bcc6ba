"""Files whose values have types and may be nested: Parquet, Arrow and JSON."""

import json
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fasteval._inputs.arrow import Cells
from fasteval._inputs.errors import InputError, require
from fasteval._inputs.limits import table_bytes
from fasteval._tables.cells import from_values
from fasteval._tables.source import File, TableFile, Workspace, batch_rows

_BATCH_ROWS = 1 << 20
_LINES_WITH_EVERY_KEY = 10_000
_DEEPEST = 32  # Keys that are nested further get no name.
_BLOCK = 1 << 20  # characters
# Numbers stay as they are written, so that long integers are not rounded.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode

_Path = tuple[str, ...]


class _Nested(TableFile):
    def name_paths(self, paths: Iterable[_Path]) -> None:
        """Name each nested field by its path, as in doc.label, unless a column has that name."""
        paths = list(paths)
        taken = {path[0] for path in paths if len(path) == 1}
        self.paths = [path for path in paths if len(path) == 1 or ".".join(path) not in taken]
        self.names = [".".join(path) for path in self.paths]
        self._fields: dict[_Path, list[str]] = {}
        for path, name in zip(self.paths, self.names, strict=True):
            self._fields.setdefault(path[:-1], []).append(name)

    def fields_of(self, name: str) -> list[str]:
        index = self.find(name) if self.has(name) else None
        return self._fields.get(self.paths[index], []) if isinstance(index, int) else []


class _Typed(_Nested):
    def has_type(self, name: str) -> bool:
        return isinstance(self.find(name), int)  # A folder such as site=1 states none.

    def fields(self, batch: Any, columns: list[int]) -> list[Cells]:
        paths = (self.paths[column] for column in columns)
        return [
            pc.struct_field(batch[top], rest) if rest else self._typed(batch, top)
            for top, *rest in paths
        ]

    def _typed(self, batch: Any, name: str) -> Cells:
        """A column. Periods and intervals are bare numbers until pandas has told Arrow of them."""
        field = batch.schema.field(name)
        if not (field.metadata or {}).get(b"ARROW:extension:name", b"").startswith(b"pandas."):
            return batch[name]
        require("pandas.core.arrays.arrow.extension_types")
        kind = pa.ipc.read_schema(pa.schema([field]).serialize())[0].type
        return kind.wrap_array(batch[name]) if kind != field.type else batch[name]


def _field_paths(fields: Iterable[Any]) -> Iterator[_Path]:
    for field in fields:
        yield (field.name,)
        if pa.types.is_struct(field.type):
            yield from ((field.name, *path) for path in _field_paths(field.type))


class Parquet(_Typed):
    def __init__(self, file: File, workspace: Workspace) -> None:
        super().__init__(file, workspace)
        with file.reading(), self._open() as parquet:
            self.name_paths(_field_paths(parquet.schema_arrow))
            self._length: int = parquet.metadata.num_rows
            coded = {f.name for f in parquet.schema_arrow if pa.types.is_dictionary(f.type)}
            self._codable = {leaf.path for leaf in parquet.schema} - coded

    def known_length(self) -> int:
        return self._length

    def batches(
        self, columns: list[int], classes: Collection[str], few: Collection[int | str]
    ) -> Iterator[list[Cells]]:
        names = [self.names[column] for column in columns]
        # Text with few values is decoded once for each of them, and not for each row. Asking that
        # of a column of categories would lose their order, and a nested column has no such form.
        coded = {self.names[i] for i in columns if i in few} & self._codable
        with self._open(list(coded)) as parquet:
            for batch in parquet.iter_batches(self._batch_rows(parquet, names), columns=names):
                yield self.fields(batch, columns)

    def _open(self, coded: list[str] | None = None) -> Any:
        import pyarrow.parquet

        # Without a buffer, each row group is held whole, however large it is.
        options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
        return pyarrow.parquet.ParquetFile(
            pa.OSFile(str(self.file.path)), read_dictionary=coded, **options
        )

    def _batch_rows(self, parquet: Any, names: list[str]) -> int:
        if not self._length:
            return _BATCH_ROWS
        group, prefixes = parquet.metadata.row_group(0), tuple(f"{name}." for name in names)
        chunks = map(group.column, range(group.num_columns))
        n_values = sum(c.num_values for c in chunks if f"{c.path_in_schema}.".startswith(prefixes))
        return batch_rows(n_values / max(group.num_rows, 1), least=1000)


class Arrow(_Typed):
    """Arrow's file format, which is Feather's too, or its stream format."""

    def __init__(self, file: File, workspace: Workspace, is_stream: bool) -> None:
        super().__init__(file, workspace)
        self._opener = pa.ipc.open_stream if is_stream else pa.ipc.open_file
        with file.reading(), pa.OSFile(str(file.path)) as stream:
            schema = self._opener(stream).schema
        self._tops = schema.names
        self.name_paths(_field_paths(schema))

    def batches(
        self, columns: list[int], classes: Collection[str], few: Collection[int | str]
    ) -> Iterator[list[Cells]]:
        with pa.OSFile(str(self.file.path)) as stream:
            tops = {self.paths[column][0] for column in columns}
            wanted = [index for index, name in enumerate(self._tops) if name in tops]
            reader = self._opener(stream, options=pa.ipc.IpcReadOptions(included_fields=wanted))
            if hasattr(reader, "get_batch"):
                reader = map(reader.get_batch, range(reader.num_record_batches))
            for batch in reader:
                batch.validate(full=True)  # Nothing else checks this format's offsets.
                for start in range(0, len(batch), _BATCH_ROWS):
                    yield self.fields(batch.slice(start, _BATCH_ROWS), columns)


class Json(_Nested):
    """An object on each line, or one array of objects.

    pyarrow's reader is not used: it refuses a key whose type varies, and rounds long integers.
    """

    def __init__(self, file: File, workspace: Workspace, is_array: bool) -> None:
        super().__init__(file, workspace)
        self._decode = json.loads if workspace.sequences else _decode  # Items need their types.
        self._array = self._whole_array() if is_array else None
        shape: dict[str, Any] = {}
        first = list(islice((row for rows in self._blocks() for row in rows), 2))
        if len(first) == 1 and {type(own) for own in first[0].values()} in ({list}, {dict}):
            raise InputError(
                f"{file.name} is one JSON object, which seems to hold whole columns. Give an "
                'object for each row, as pandas does with orient="records".'
            )
        for row in islice((row for rows in self._blocks() for row in rows), _LINES_WITH_EVERY_KEY):
            _add_keys(shape, row)
        self.name_paths(_key_paths(shape))
        if not self.names:
            raise InputError(f"{file.name} is empty. It needs a JSON object on each line.")

    def batches(
        self, columns: list[int], classes: Collection[str], few: Collection[int | str]
    ) -> Iterator[list[Cells]]:
        lists = self.find_all(self.workspace.sequences)
        readers = [partial(self._lists, own) if own in lists else from_values for own in columns]
        for rows in self._blocks():
            pairs = zip(readers, columns, strict=True)
            yield [read(_values_at(self.paths[column], rows)) for read, column in pairs]

    def _lists(self, column: int, values: list[Any]) -> Cells:
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            raise InputError(
                f"In {self.file.name}, {self.names[column]!r} does not hold lists of one type "
                f"({error}). Give every row a list, all of text or all of numbers."
            ) from None

    def locate(self, row: int) -> str:
        if self._array is not None:
            return f"item {row + 1}"
        return f"line {next(islice(self._numbered_lines(), row, None))[0]}"

    def _whole_array(self) -> list[Any]:
        with self.file.open_text(self.workspace.dialect.encoding) as text:
            whole = text.read(most := table_bytes(whole=False) // 3)  # Its objects take far more.
        if len(whole) == most:
            raise InputError(
                f"{self.file.name} is a JSON array of over {most // 10**6} MB, which "
                "would have to be held whole. Save it as JSON Lines or Parquet."
            )
        try:
            rows: list[Any] = self._decode(whole)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.file.name} is not valid JSON. {error}.") from None
        for number, row in enumerate(rows, 1):
            if not isinstance(row, dict):
                raise InputError(f"In {self.file.name}, item {number} is not a JSON object.")
        return rows

    def _blocks(self) -> Iterator[list[dict[str, Any]]]:
        if self._array is not None:
            yield self._array
            return
        dialect = self.workspace.dialect
        with self.file.open_text(dialect.encoding) as text:
            for _ in range(dialect.skip_rows or 0):
                text.readline()
            while block := text.readlines(_BLOCK):
                lines = [line for line in block if not line.isspace()]
                rows = self._decoded(f"[{','.join(lines)}]")  # 3 times as fast as line by line
                if rows is None or len(rows) != len(lines) or set(map(type, rows)) - {dict}:
                    raise self._broken_line()
                yield rows

    def _numbered_lines(self) -> Iterator[tuple[int, str]]:
        dialect = self.workspace.dialect
        with self.file.open_text(dialect.encoding) as text:
            lines = islice(enumerate(text, 1), dialect.skip_rows, None)
            yield from ((number, line) for number, line in lines if line.strip())

    def _broken_line(self) -> InputError:
        broken = (own for own in self._numbered_lines() if type(self._decoded(own[1])) is not dict)
        number, line = next(broken, (1, ""))
        return InputError(
            f"In {self.file.name}, line {number} is not a JSON object: {line.strip()[:60]!r}. "
            "Give one whole object on each line, or one array of objects."
        )

    def _decoded(self, text: str) -> Any:
        try:
            return self._decode(text)
        except (ValueError, RecursionError):
            return None


def _add_keys(shape: dict[str, Any], row: dict[str, Any], depth: int = 1) -> None:
    for key, value in row.items():
        inner = shape.setdefault(key, {})
        if type(value) is dict and depth < _DEEPEST:
            _add_keys(inner, value, depth + 1)


def _key_paths(shape: dict[str, Any]) -> Iterator[_Path]:
    for key, inner in shape.items():
        yield (key,)
        yield from ((key, *path) for path in _key_paths(inner))


def _values_at(path: _Path, values: list[Any]) -> list[Any]:
    for key in path:
        values = [value.get(key) if type(value) is dict else None for value in values]
    return values
