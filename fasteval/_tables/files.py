"""Files as one table: which they are, how they fit together, and what each column of them holds."""

import glob
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fasteval._inputs.cells import GROUPS, OF_LABELS, Kind
from fasteval._inputs.classes import declared_classes, single_label
from fasteval._inputs.columns import Cite, Rules
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._inputs.headers import label_names
from fasteval._tables.categories import SegmentColumn
from fasteval._tables.column import Column, TypedColumn
from fasteval._tables.delimited import Delimited
from fasteval._tables.groups import GroupColumn, refuse_repeated_items
from fasteval._tables.join import Join, Roles, model_names
from fasteval._tables.labels import ClassReader, LabelSetColumn, LabelSets
from fasteval._tables.matching import Side
from fasteval._tables.numbers import NumberColumn, looks_measured
from fasteval._tables.reader import Filtered, ReadOptions, Wanted, Where, read_columns
from fasteval._tables.source import FORMATS, CellSource, Dialect, File, TableFile, Workspace
from fasteval._tables.structured import Arrow, Json, Parquet

_GZIP = b"\x1f\x8b"
_PARQUET = re.compile(rb"PAR1[\x00-\x1f]")
_ARROW_FILE, _ARROW_STREAM = b"ARROW1\0", b"\xff\xff\xff\xff"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BOOKKEEPING = re.compile(r"_(temporary|SUCCESS|delta_log|(\w+_)?metadata|(started|committed)_.*)")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
# These are text, or start as text, but are no delimited tables: PDF, XML, HTML and Weka's ARFF.
_OTHER_TEXT = re.compile(
    rb"(\xef\xbb\xbf)?\s*(%PDF|<(\?xml|!doctype|html|table)\b|(%.*\n\s*)*@relation\s)",
    re.IGNORECASE,
)
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


def open_sources(
    arguments: Sequence[str], wanted: Sequence[str], space: Workspace
) -> list[TableFile]:
    """A table for each file. The `wanted` column names help to find its header row."""
    files = [file for argument in arguments for file in _files(argument, space)]
    seen: set[tuple[int, int]] = set()
    for file in files:
        status = file.path.stat()
        if status.st_ino and (status.st_dev, status.st_ino) in seen:
            raise InputError(f"{file.name} is given twice, so its rows would count twice.")
        seen.add((status.st_dev, status.st_ino))
    return [_source(file, wanted, space) for file in files]


def matching_tables(argument: str) -> list[str]:
    """The files that a glob matches, or else its folders. A folder gives what it holds."""
    pattern = os.path.expanduser(argument)
    if os.path.exists(pattern):
        pattern = os.path.join(glob.escape(pattern), "*")
    return _matches(pattern, os.path.isfile) or _matches(pattern, os.path.isdir) or [argument]


def files_by_model(arguments: Sequence[str]) -> dict[str, str]:
    """Each argument is a model or, if there is only one, each of its matches."""
    paths = matching_tables(arguments[0]) if len(arguments) == 1 else arguments
    return dict(zip(model_names(paths), paths, strict=True))


def _files(argument: str, space: Workspace) -> list[File]:
    if argument == "-":
        return [_file("standard input", space.saved("standard input", sys.stdin.buffer))]
    path = Path(argument) if os.path.exists(argument) else Path(argument).expanduser()
    if path.is_dir():
        return _parquet_folder(path)
    if path.is_file():
        return [_file(argument, path)]
    if path.exists():  # a pipe can be read only once
        with path.open("rb") as stream:
            return [_file(argument, space.saved(argument, stream))]
    if files := _matching(str(path)):
        return files
    if folders := _matches(str(path), os.path.isdir):
        return [file for folder in folders for file in _parquet_folder(Path(folder))]
    if "://" in argument:
        raise InputError(f"{argument} is not a local file. Download it first.")
    nearest = suggestion(path.name, glob.glob("*", root_dir=path.parent))
    hint = nearest if nearest.startswith("Did you mean") else ""
    if not hint and argument.isidentifier():
        hint = "If it is a column or a metric, repeat its flag: each takes one value."
    raise InputError(f"No file matches {argument}. {hint}".rstrip())


def _matching(pattern: str) -> list[File]:
    return [_file(match, Path(match)) for match in _matches(pattern, os.path.isfile)]


def _matches(pattern: str, is_wanted: Callable[[str], bool]) -> list[str]:
    """Like Spark and pyarrow, a wildcard passes over names such as _temporary and _SUCCESS."""
    spelled = [part for part in Path(pattern).parts if part.startswith("_")]
    return [
        match
        for match in sorted(glob.glob(pattern, recursive=True))
        if is_wanted(match)
        and all(
            any(fnmatch(part, own) for own in spelled)
            for part in Path(match).parts
            if _BOOKKEEPING.fullmatch(part)
        )
    ]


def _parquet_folder(folder: Path) -> list[File]:
    files = _matching(os.path.join(glob.escape(str(folder)), "**", "*"))
    files = [f for f in files if not any(p[0] == "_" for p in f.path.relative_to(folder).parts)]
    for file in files:
        with file.open() as stream:
            if not _PARQUET.match(stream.read(8)):
                raise InputError(
                    f"{folder} is a folder that holds more than Parquet files, such as "
                    f"{file.name}. Name its files, as in '{folder / '*'}{file.path.suffix}'."
                )
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet file in it.")
    return files


def _file(name: str, path: Path) -> File:
    with path.open("rb") as stream:
        return File(name, path, gzipped=stream.read(2) == _GZIP)


def _source(file: File, wanted: Sequence[str], space: Workspace) -> TableFile:
    with file.open() as stream:
        start = stream.read(1024)
        stream.seek(0)
        if _PARQUET.match(start) or start.startswith((_ARROW_FILE, _ARROW_STREAM)):
            file = File(file.name, space.saved(file.name, stream)) if file.gzipped else file
            if _PARQUET.match(start):
                return Parquet(file, space)
            return Arrow(file, space, is_stream=start.startswith(_ARROW_STREAM))
    if start.startswith(_WORKBOOKS):
        from fasteval._tables.workbook import open_sheet

        return open_sheet(file, space, wanted)
    if _OTHER_TEXT.match(start) or _is_binary(start, space.dialect):
        raise InputError(f"{file.name} is in a format that fasteval does not read. {FORMATS}")
    json = _JSON.match(start.decode(space.dialect.encoding or "utf-8-sig", "replace"))
    if json or {".jsonl", ".ndjson"} & set(file.path.suffixes):
        return Json(file, space, is_array=bool(json and json[1]))
    return Delimited(file, space, wanted)


def _is_binary(start: bytes, dialect: Dialect) -> bool:
    """Whether it has control bytes, and is not text with two or four bytes for each character."""
    is_wide = start.startswith((b"\xff\xfe", b"\xfe\xff")) or any(
        not start[side:16:2].strip(b"\0") and start[1 - side : 16 : 2].strip(b"\0")
        for side in (0, 1)
    )
    text = start.replace((dialect.delimiter or ",").encode(), b"")
    return not is_wide and len(_CONTROL.findall(text)) > 1


@dataclass(frozen=True)
class Files:
    """What the command line's flags say of the files. Python gives only `paths` and `sequences`.

    Attributes:
        model: The column that names each row's model, in a long table.
        truths, outputs: The true and the predicted columns, which a join by position checks.
        sequences: The columns whose lists are kept as they are, for `multidim`.
        is_command: Whether the command line reads them. Its output then spells segments as the
            files do, and several columns of scores are refused unless something gives their
            classes.
    """

    paths: Sequence[str]
    dialect: Dialect = field(default_factory=Dialect)
    join: Sequence[str] = ()
    on: Sequence[str] = ()
    where: Sequence[str] = ()
    model: str | None = None
    model_per_file: bool = False
    truths: Sequence[str] = ()
    outputs: Sequence[str] = ()
    label_separator: str | None = None
    drop_missing: bool = False
    sequences: Sequence[str] = ()
    is_command: bool = False


class ClassOptions(NamedTuple):
    labels: Any
    pos_label: Any
    background: Any


class Found(NamedTuple):
    """The columns by argument, and the options that name classes, in the files' own types.

    `unsorted` has the classes, if the files' text and the numbers that it spells differ in order.
    """

    columns: dict[str, Any]
    classes: ClassOptions
    ignore_index: Any
    notes: list[str]
    cite: Cite
    unsorted: list[Any]


@contextmanager
def open_files(
    files: Files, names: Sequence[str], *, every_column: bool = False
) -> Iterator["FileTable"]:
    """The table, which stays readable within the block. `names` are columns that it has.

    A join holds only those, unless `every_column` is wanted.
    """
    where = Where.parsed(files.where)
    with ExitStack() as cleanup:
        space = Workspace(files.dialect, cleanup, sequences=files.sequences)
        if not (files.join or files.model is not None or files.model_per_file):
            if files.on:
                raise InputError(
                    "--on matches the rows of several tables. Give the others with --join."
                )
            sources = open_sources(files.paths, [*names, *where.names], space)
            stacked = [Filtered(own, where) for own in sources] if where.names else sources
            yield FileTable(files, stacked, space)
            return
        own = [*files.on, *where.names, *([] if files.model is None else [files.model])]
        columns = [*_spellings(names), *own]
        sides = _sides(files, partial(open_sources, wanted=columns, space=space))
        if every_column:
            columns += [name for side in sides for name in side.files[0].names_without_index]
        roles = Roles(files.on, files.model, _spellings(files.truths), _spellings(files.outputs))
        join = Join(sides, columns, roles, where, files.drop_missing)
        yield FileTable(files, [join], space, join.models)


def _spellings(names: Sequence[str]) -> list[str]:
    """What the columns may be called in their own files, since one may be written STEM.COLUMN."""
    return [name[dot.end() :] for name in names for dot in re.finditer(r"^|\.", name)]


def _sides(files: Files, open_: Any) -> list[Side]:
    if files.model_per_file:
        by_model = files_by_model(files.paths)
        sides = [Side(open_([path]), path, model) for model, path in by_model.items()]
    else:
        sides = [Side(open_(files.paths), files.paths[0])]
    return sides + [Side(open_([path]), path) for path in files.join]


@contextmanager
def flags_explained() -> Iterator[None]:
    """For Python, where a message about a file's layout names flags that no argument stands for."""
    try:
        yield
    except InputError as error:
        if re.search(r"(?<!\S)--[a-z]", str(error)):
            error.args = (
                f"{error} Those are flags of the command line. In Python, read such a file with "
                "pandas or Polars, and give the frame as `data`.",
            )
        raise


@dataclass(frozen=True)
class FileTable:
    """Open files, whose `sources` are read in turn. A join is one source, and may have `models`."""

    files: Files
    sources: Sequence[CellSource]
    workspace: Workspace
    models: Sequence[str] = ()

    def read(
        self,
        named: Mapping[str, Sequence[str]],
        kinds: Mapping[str, Kind],
        rules: Rules,
        options: ClassOptions,
        reading: ReadOptions,
    ) -> Found:
        self.require_columns([name for names in named.values() for name in names])
        named = {key: self._with_fields(own, kinds[key]) for key, own in named.items()}
        is_of_classes = kinds.get("y_true") == "label" and not rules.multidim
        listed = () if options.labels is None else declared_classes(options.labels, None).labels
        others = (options.pos_label, options.background, rules.ignore_index)
        texts = [None if own is None else str(single_label(own)) for own in others]
        classes = ClassReader(list(map(str, listed)), *texts)
        sets = LabelSets(self.files.label_separator or "", list(map(str, listed)))
        wanted: dict[str, Any] = {}
        for key, names in named.items():
            if rules.multidim and key.startswith("y_"):
                made: list[Any] = [TypedColumn(name, None) for name in names]
            elif kinds[key] in ("segment", "feature"):
                is_number = kinds[key] == "feature" and self._holds_numbers(names[0])
                named_as = partial(
                    SegmentColumn, period=rules.period, as_spelled=self.files.is_command
                )
                made = list(map(NumberColumn if is_number else named_as, names))
            else:
                made = [
                    _column(name, kinds[key], classes, sets, "y_true" in named) for name in names
                ]
            if len(made) > 1 and not all(isinstance(own, NumberColumn) for own in made):
                raise InputError(f"`{key}` names {listing(names)}. Give one column.")
            is_table = kinds[key] in OF_LABELS and isinstance(made[0], NumberColumn)
            wanted[key] = made if len(made) > 1 or is_table else made[0]
            if key.startswith("y_score"):
                classes.scores.append(made)
        columns, notes = self.columns(wanted, reading, classes.named)
        for key in named:
            if sets.separator and kinds[key] == "label scores":
                sets.require_named(columns[key], key)
        if not any(kind in GROUPS for kind in kinds.values()):
            by = [names[0] for key, names in named.items() if kinds[key] in ("segment", "feature")]
            by += filter(None, [self.files.model])
            for source in (
                file
                for own in self.sources
                for file in (own.parts if isinstance(own, Join) else [own])
            ):
                refuse_repeated_items(source, by, has_truth="y_true" in named)
        ignored = rules.ignore_index
        if is_of_classes:
            positive, background, ignored = (own and classes.meaning(own) for own in texts)
            labels = [classes.meaning(str(label)) for label in listed] or None
            options = ClassOptions(labels, positive, background)
        else:
            ignored = _as_integer(ignored)
            # Labels that have no names of their own go by their numbers.
            if not listed and label_names(columns.get("y_true"), "y_true", None) is None:
                options = options._replace(background=_as_integer(options.background))
        cite = partial(self.cite, named)
        return Found(columns, options, ignored, notes, cite, classes.out_of_text_order())

    def columns(
        self, wanted: Wanted, reading: ReadOptions, classes: Sequence[str] = ()
    ) -> tuple[dict[str, Any], list[str]]:
        """The columns by key, and the warnings."""
        columns, warnings = read_columns(self.sources, wanted, reading, classes)
        return columns, [*self.workspace.notes, *warnings]

    def cite(self, named: Mapping[str, Sequence[str]], key: str, row: int, item: int) -> str | None:
        """Where a cell is, and what it holds. This reads its column again."""
        if key not in named:
            return None
        name = named[key][item if len(named[key]) > 1 else 0]
        for (chunk,) in (part for source in self.sources for part in source.scan([name])):
            if row < len(chunk.rows):
                return str(chunk.cell(row))
            row -= len(chunk.rows)
        return None

    def require_columns(self, names: Sequence[str]) -> None:
        """Report a missing column before a long file is read."""
        files = self.sources
        for source in files:
            try:
                source.find_all(names)
            except InputError as error:
                is_spread = all(any(file.has(name) for file in files) for name in names)
                if len(files) > 1 and is_spread and not any(all(map(f.has, names)) for f in files):
                    raise InputError(
                        f"{error} Several files are stacked, so each needs every column. To match "
                        "their rows instead, give the others with --join, and their key with --on."
                    ) from None
                raise

    def _holds_numbers(self, name: str) -> bool:
        """Whether a feature starts as a measurement does, and not as a few codes or names."""
        chunks = (chunk for source in self.sources for (chunk,) in source.scan([name]))
        return any(looks_measured(chunk) for chunk in islice(chunks, 1))

    def _with_fields(self, names: Sequence[str], kind: Kind) -> Sequence[str]:
        """A column of structs stands for its fields, where there may be several columns."""
        first = self.sources[0]
        may_be_wide = kind in ("scores", "marks", "label scores") and len(names) == 1
        return (may_be_wide and first.fields_of(names[0])) or names


def _as_integer(label: Any) -> Any:
    return int(label) if isinstance(label, str) and re.fullmatch(r"-?\d+", label) else label


def _column(
    name: str, kind: Kind, classes: ClassReader, sets: LabelSets, has_truth: bool
) -> Column[Any]:
    if kind == "label":
        return classes.column(name)
    if kind == "marks" and sets.separator:
        return LabelSetColumn(name, sets)
    if kind == "marks":
        return NumberColumn(name, "marks", takes_booleans=True)
    if kind in GROUPS:
        return GroupColumn(name, lasting=kind != "group")
    if kind in ("weight", "frequency"):
        return NumberColumn(name, "frequency" if kind == "frequency" else "weight")
    return NumberColumn(name, takes_booleans=not has_truth)
