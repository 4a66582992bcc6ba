"""Reading the wanted columns once, to hold them whole or to give them in batches."""

import mmap
import pickle
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from fasteval._inputs.arrays import Array, concatenate
from fasteval._inputs.arrow import taken
from fasteval._inputs.coded import Coded, concatenated, looked_up
from fasteval._inputs.coding import number_in
from fasteval._inputs.containers import Headed, side_by_side
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._inputs.limits import batch_bytes, is_in_memory
from fasteval._inputs.partitioned import BatchColumn, Batches
from fasteval._kernels.threads import in_threads
from fasteval._show.progress import Progress
from fasteval._tables.cells import coded, tidied
from fasteval._tables.column import Column
from fasteval._tables.numbers import NumberColumn, check_decimal_marks
from fasteval._tables.source import CellSource, Chunk, Chunks, TableFile, no_room

_MOST_REMEMBERED = 1000
_LEAST_MAPPED = 1 << 22  # Each map holds a file descriptor, so a batch must have few.
_LEAST_TO_JUDGE = 100_000  # rows, from whose size that of the rest is estimated

_LARGE_BLOCK, _CACHE_LINE = 30_000_000, 64

# Several columns under one key are those of classes or labels, and become one array.
Wanted: TypeAlias = Mapping[str, Column[Any] | list[Column[Any]]]
_Part: TypeAlias = list[Any]  # what each column parsed of one chunk


@dataclass(frozen=True)
class Where:
    """By column, the values to keep. A row needs one of them in each of these columns."""

    values: dict[str, list[str]]
    _matched: set[tuple[str, str]] = field(default_factory=set)
    _seen: dict[str, set[str]] = field(default_factory=dict)

    @classmethod
    def parsed(cls, conditions: Sequence[str]) -> "Where":
        values: dict[str, list[str]] = {}
        for condition in conditions:
            name, sign, value = condition.partition("=")
            if not sign or name.endswith(("!", "<", ">")):
                raise InputError(
                    f"--where takes COLUMN=VALUE, as in split=test, not {condition!r}."
                )
            values.setdefault(name.strip(), []).append(tidied(value))
        return cls(values)

    @property
    def names(self) -> list[str]:
        return list(self.values)

    def mask(self, name: str, chunk: Chunk) -> Array:
        column = coded(chunk.cells)
        texts, seen = column.values.tolist(), self._seen.setdefault(name, set())
        seen.update(texts[: max(_MOST_REMEMBERED - len(seen), 0)])
        meanings, is_kept = list(map(_meaning, texts)), np.zeros(len(texts), np.uint8)
        for value in self.values[name]:
            if any(is_equal := [own == _meaning(value) for own in meanings]):
                is_kept |= is_equal
                self._matched.add((name, value))
        return looked_up(is_kept, column.codes).view(bool)

    def require_matches(self) -> None:
        for name, values in self.values.items():
            for value in values:
                if (name, value) not in self._matched:
                    advice = suggestion(value, sorted(self._seen.get(name, ())))
                    raise InputError(f"--where: no row has {value!r} in column {name!r}. {advice}")


def _meaning(text: str) -> Any:
    """Numbers and truth values match however they are spelled, and other text only as it is."""
    number = number_in(text)
    return {"true": 1, "false": 0}.get(text.lower(), text) if number is None else number


def rows_of(chunk: Chunk, rows: Array) -> Chunk:
    """Some rows of a chunk. A row of -1 gives an empty cell."""
    if len(rows) == len(chunk.rows) and np.array_equal(rows, np.arange(len(rows))):
        return chunk
    present, rows = rows >= 0, np.maximum(rows, 0)
    places = rows + chunk.rows.start if isinstance(chunk.rows, range) else chunk.rows[rows]
    return replace(chunk, rows=places, cells=taken(chunk.cells, rows, present))


class Filtered(CellSource):
    is_repeatable = True

    def __init__(self, file: TableFile, where: Where) -> None:
        self._file, self._where = file, where
        self.name, self.names = file.name, file.names

    def has(self, name: str) -> bool:
        return self._file.has(name)

    def find_all(self, names: Sequence[str]) -> Sequence[Any]:
        return self._file.find_all(names)

    def fields_of(self, name: str) -> list[str]:
        return self._file.fields_of(name)

    def scan(
        self, names: Sequence[str], classes: Collection[str] = (), few: Collection[str] = ()
    ) -> Iterator[Chunks]:
        tested = self._where.names
        for part in self._file.scan([*tested, *names], classes, {*few, *set(tested) - set(names)}):
            masks = list(map(self._where.mask, tested, part))
            if len(rows := np.flatnonzero(np.logical_and.reduce(masks))):
                yield [rows_of(chunk, rows) for chunk in part[len(tested) :]]

    def finish(self, n_rows: int) -> None:
        self._where.require_matches()
        if not n_rows:
            raise InputError("No row meets every condition of --where. Leave one out.")


@dataclass(frozen=True)
class ReadOptions:
    """How to read. Up to `most_bytes` of columns are held, and `cleanup` outlasts any batches."""

    most_bytes: int
    cleanup: ExitStack
    n_threads: int = 1
    progress: bool | None = None


def read_columns(
    sources: Sequence[CellSource],
    wanted: Wanted,
    reading: ReadOptions,
    classes: Collection[str] = (),
) -> tuple[dict[str, Any], list[str]]:
    """The columns by key, each a `BatchColumn` if they are too large, and any warnings.

    `classes` are the user's labels.
    """
    columns = [column for entry in wanted.values() for column in _listed(entry)]
    scan = _Scan(sources, columns, classes, reading.n_threads)
    parts, n_rows = _Parts(reading, scan.parts if sources[0].is_repeatable else None), 0
    stated = sum(source.known_length() for source in sources)
    with Progress("Reading", stated or None, reading.progress and None) as progress:
        for length, chunks, part in scan:
            for column, chunk, parsed in zip(columns, chunks, part, strict=True):
                column.inspect(chunk, parsed)
            n_rows += length
            # Rows that will not fit go to the file from the start.
            parts.add(part, n_rows / stated if _LEAST_TO_JUDGE <= n_rows < stated else 1)
            progress.advance(length)
    sources[0].finish(n_rows)
    check_decimal_marks([column for column in columns if isinstance(column, NumberColumn)])
    warnings = [
        warning
        for index, column in enumerate(columns)
        for warning in column.settle(_column_of(parts, index))
    ]

    def converted(part: _Part) -> dict[str, Any]:
        found = iter([column.convert(parsed) for column, parsed in zip(columns, part, strict=True)])
        return {
            key: side_by_side([next(found) for _ in entry])
            if isinstance(entry, list)
            else next(found)
            for key, entry in wanted.items()
        }

    first = converted(next(iter(parts)))
    row_bytes = _n_bytes(first) / len(next(iter(first.values())))
    if parts.is_held and n_rows * row_bytes <= reading.most_bytes:
        whole = _joined(list(map(converted, parts.drained())))
        pa.default_memory_pool().release_unused()
        return {key: _named(whole[key], entry) for key, entry in wanted.items()}, warnings
    # glibc maps fresh pages for each of a batch's arrays, which is slow, until it has freed one
    # large block. So allocate such a block and drop it.
    np.empty(_LARGE_BLOCK, np.uint8)
    size = max(int(batch_bytes(row_bytes) / row_bytes), 1)
    batches = Batches(lambda: _in_batches(map(converted, parts), size), parts.may_change)
    return {key: _named(batches.column(key), entry) for key, entry in wanted.items()}, warnings


def _listed(entry: Column[Any] | list[Column[Any]]) -> list[Column[Any]]:
    return entry if isinstance(entry, list) else [entry]


def _column_of(parts: Iterable[_Part], index: int) -> Iterator[Any]:
    for part in parts:
        yield part[index]


def _named(values: Any, entry: Column[Any] | list[Column[Any]]) -> Any:
    """The column with the names of its items, and the order of its categories."""
    first, *others = _listed(entry)
    headers = tuple(own.name for own in (first, *others)) if others else first.headers
    if isinstance(values, BatchColumn):
        return replace(values, headers=headers, order=first.order)
    if isinstance(values, Coded):
        return replace(values, order=first.order)
    return Headed(values, headers) if headers and isinstance(values, np.ndarray) else values


@dataclass(frozen=True)
class _Scan:
    """A pass over the sources. It yields each chunk's length, its cells and what they parse to."""

    sources: Sequence[CellSource]
    columns: Sequence[Column[Any]]
    classes: Collection[str]
    n_threads: int

    def __iter__(self) -> Iterator[tuple[int, Chunks, _Part]]:
        return in_threads(self._parsed, self._prepared(), self.n_threads)

    def parts(self) -> Iterator[_Part]:
        return (part for _, _, part in self)

    def _prepared(self) -> Iterator[tuple[int, Chunks]]:
        names = [column.name for column in self.columns]
        few = {column.name for column in self.columns if column.has_few_values}
        for source in self.sources:
            for chunks in source.scan(names, self.classes, few):
                pairs = zip(self.columns, chunks, strict=True)
                yield len(chunks[0].rows), [column.prepare(chunk) for column, chunk in pairs]

    def _parsed(self, prepared: tuple[int, Chunks]) -> tuple[int, Chunks, _Part]:
        pairs = zip(self.columns, prepared[1], strict=True)
        return *prepared, [column.parse(chunk) for column, chunk in pairs]


class _Spilled(NamedTuple):
    """Where a part lies in the temporary file: its arrays' buffers, and then the rest of it."""

    start: int
    size: int
    buffers: list[slice]
    head_size: int


class _Parts:
    """Parsed chunks: in memory while they fit, and then in a temporary file that has no name.

    They are far smaller than text, and far quicker to read. Where the temporary folder has no room
    or is itself in memory, a source that allows it is read `again` for each pass.
    """

    def __init__(self, reading: ReadOptions, again: Callable[[], Iterator[_Part]] | None) -> None:
        self._reading, self._again = reading, again
        self._held: list[_Part] = []
        self._file: IO[bytes] | None = None
        self._spilled: list[_Spilled] = []
        self._n_bytes = 0
        self.is_held, self.may_change = True, False

    def add(self, part: _Part, share: float) -> None:
        """`share` is that of the rows read so far, or 1 if their number is not known."""
        if self.may_change:
            return
        self._held.append(part)
        self._n_bytes += _n_bytes(part) if self.is_held else 0
        if not self.is_held or self._n_bytes > share * self._reading.most_bytes:
            self.is_held = False
            self._spill()

    def drained(self) -> Iterator[_Part]:
        self._held.reverse()
        while self._held:
            yield self._held.pop()

    def __iter__(self) -> Iterator[_Part]:
        if self.may_change and self._again:
            yield from self._again()
        yield from self._held
        yield from map(self._loaded, self._spilled)

    def _written(self, part: _Part) -> _Spilled:
        assert self._file is not None
        buffers: list[pickle.PickleBuffer] = []
        head = pickle.dumps(part, 5, buffer_callback=buffers.append)
        start, spans = self._aligned(mmap.ALLOCATIONGRANULARITY), []
        for buffer in buffers:
            first = self._aligned(_CACHE_LINE) - start
            spans.append(slice(first, first + self._file.write(buffer.raw())))
        self._file.write(head)
        return _Spilled(start, self._file.tell() - start, spans, len(head))

    def _aligned(self, step: int) -> int:
        assert self._file is not None
        self._file.write(bytes(-self._file.tell() % step))
        return self._file.tell()

    def _loaded(self, own: _Spilled) -> _Part:
        """A large part's arrays are views of the file, which saves copying them."""
        assert self._file is not None
        if own.size < _LEAST_MAPPED:
            self._file.seek(own.start)
            view = memoryview(self._file.read(own.size))
        else:
            where = {"access": mmap.ACCESS_READ, "offset": own.start}
            view = memoryview(mmap.mmap(self._file.fileno(), own.size, **where))
        return pickle.loads(view[-own.head_size :], buffers=[view[span] for span in own.buffers])

    def _spill(self) -> None:
        try:
            if self._again and self._file is None and is_in_memory(tempfile.gettempdir()):
                raise OSError
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="fasteval-")  # noqa: SIM115
                self._reading.cleanup.callback(self._close)
            self._spilled += map(self._written, self.drained())
            self._file.flush()
        except OSError as error:
            if self._again is None:
                raise no_room("The rows of a stream that is too large for memory", error) from None
            self._held, self._spilled, self.may_change = [], [], True
            self._close()

    def _close(self) -> None:
        with suppress(OSError):  # A disk that was full fails once more, on the rest of the buffer.
            if self._file is not None:
                self._file.close()


def _n_bytes(value: Any) -> int:
    sizes: list[int] = []
    inline = pickle.dumps(
        value, 5, buffer_callback=lambda buffer: sizes.append(buffer.raw().nbytes)
    )
    return len(inline) + sum(sizes)


def _joined(pieces: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Join the pieces, emptying them column by column so that only one column is held twice."""
    return {key: _concatenate([piece.pop(key) for piece in pieces]) for key in list(pieces[0])}


def _concatenate(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], Coded):
        return concatenated(parts)
    if not isinstance(parts[0], np.ndarray):
        return _of_one_type(parts)
    if len({part.shape[1:] for part in parts}) > 1:
        raise InputError(
            "A column holds lists of different lengths. Give every row as many scores."
        )
    return concatenate(parts)


def _of_one_type(parts: Sequence[Any]) -> Any:
    """Arrow arrays as one column. Parts may differ in type, as where one has only whole numbers."""
    try:
        tables = [pa.table([part], [""]) for part in parts]
        return pa.concat_tables(tables, promote_options="permissive")[0]
    except pa.ArrowException:
        kinds = listing(dict.fromkeys(str(part.type) for part in parts))
        raise InputError(f"A column's rows differ in type: {kinds}. Give them one type.") from None


def _in_batches(pieces: Iterable[dict[str, Any]], size: int) -> Iterator[dict[str, Any]]:
    """Batches of `size` rows, however the sources happen to divide the rows."""
    held: list[dict[str, Any]] = []
    room = size
    for piece in pieces:
        start, length = 0, len(next(iter(piece.values())))
        while start < length:
            stop = min(length, start + room)
            held.append({key: column[start:stop] for key, column in piece.items()})
            start, room = stop, room - (stop - start)
            if not room:
                yield _joined(held)
                held, room = [], size
    if held:
        yield _joined(held)
