"""Files as one table: which they are, how they fit together, and what each column of them holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from fasteval._inputs.cells import GROUPS, OF_LABELS, Kind
from fasteval._inputs.classes import declared_classes, single_label
from fasteval._inputs.columns import Cite, Rules
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.multilabel import label_names
from fasteval._tables.categories import SegmentColumn
from fasteval._tables.column import Column, TypedColumn
from fasteval._tables.groups import GroupColumn, refuse_repeated_items
from fasteval._tables.join import Join, Roles
from fasteval._tables.label_sets import LabelSetColumn, LabelSets
from fasteval._tables.labels import ClassReader
from fasteval._tables.numbers import NumberColumn
from fasteval._tables.opening import matching_tables, open_sources
from fasteval._tables.reader import ReadOptions, Wanted, read_columns
from fasteval._tables.sides import Side, model_names
from fasteval._tables.source import CellSource, Dialect, Workspace
from fasteval._tables.where import Filtered, Where


@dataclass(frozen=True)
class Files:
    """What the command line's flags say of the files. A path in Python has only `paths`.

    Attributes:
        model: The column that names each row's model, in a long table.
        truths, outputs: The true and the predicted columns, which a join by position checks.
        needs_names: Whether several columns of scores are refused unless something gives their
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
    needs_names: bool = False


class ClassOptions(NamedTuple):
    labels: Any
    pos_label: Any
    background: Any


class Found(NamedTuple):
    """The columns by argument, and the options that name classes, in the files' own types."""

    columns: dict[str, Any]
    classes: ClassOptions
    ignore_index: Any
    notes: list[str]
    cite: Cite


@contextmanager
def open_files(files: Files, names: Sequence[str]) -> Iterator["FileTable"]:
    """The table, which stays readable within the block. `names` are columns that it has."""
    where = Where.parsed(files.where)
    with ExitStack() as cleanup:
        space = Workspace(files.dialect, cleanup)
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
        roles = Roles(files.on, files.model, _spellings(files.truths), _spellings(files.outputs))
        join = Join(sides, columns, roles, where, files.drop_missing)
        yield FileTable(files, [join], space, join.models)


def _spellings(names: Sequence[str]) -> list[str]:
    """What the columns may be called in their own files, since one may be written STEM.COLUMN."""
    return [name[dot.end() :] for name in names for dot in re.finditer(r"^|\.", name)]


def _sides(files: Files, open_: Any) -> list[Side]:
    if files.model_per_file:
        paths = matching_tables(files.paths[0]) if len(files.paths) == 1 else files.paths
        pairs = zip(paths, model_names(paths), strict=True)
        sides = [Side(open_([path]), path, model) for path, model in pairs]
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
            by = [names[0] for key, names in named.items() if kinds[key] == "segment"]
            for source in self.sources:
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
        return Found(columns, options, ignored, notes, partial(self.cite, named))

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
    if kind == "segment":
        return SegmentColumn(name)
    if kind in GROUPS:
        return GroupColumn(name, lasting=kind != "group")
    if kind in ("weight", "frequency"):
        return NumberColumn(name, "frequency" if kind == "frequency" else "weight")
    return NumberColumn(name, takes_booleans=not has_truth)
