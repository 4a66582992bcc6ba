"""Opening the FILE arguments. The first bytes decide the format, since a pipe has no suffix."""

import glob
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from fasteval._cli.files.delimited import Delimited
from fasteval._cli.files.source import File, TableFile, Workspace
from fasteval._cli.files.structured import Arrow, Json, Parquet
from fasteval._inputs.errors import InputError, suggestion

_GZIP = b"\x1f\x8b"
_PARQUET = re.compile(rb"PAR1[\x00-\x1f]")
_ARROW_FILE, _ARROW_STREAM = b"ARROW1\0", b"\xff\xff\xff\xff"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


def open_sources(
    arguments: Sequence[str], wanted: Sequence[str], space: Workspace
) -> list[TableFile]:
    """A table for each file. The `wanted` column names help to find its header row."""
    files = [file for argument in arguments for file in _files(argument, space)]
    seen: set[Path] = set()
    for file in files:
        if file.path.resolve() in seen:
            raise InputError(f"{file.name} is given twice, so its rows would count twice.")
        seen.add(file.path.resolve())
    return [_source(file, wanted, space) for file in files]


def _files(argument: str, space: Workspace) -> list[File]:
    if argument == "-":
        return [_file("standard input", space.saved(sys.stdin.buffer))]
    path = Path(argument)
    if path.is_dir():
        example = path / "**" / "*.parquet"
        raise InputError(f"{argument} is a folder. Name its files, as in '{example}'.")
    if path.is_file():
        return [_file(argument, path)]
    if path.exists():  # a pipe can be read only once
        with path.open("rb") as stream:
            return [_file(argument, space.saved(stream))]
    matches = sorted(glob.glob(str(path.expanduser()), recursive=True))
    if files := [_file(match, Path(match)) for match in matches if Path(match).is_file()]:
        return files
    if "://" in argument:
        raise InputError(f"{argument} is not a local file. Download it first.")
    nearest = suggestion(path.name, glob.glob("*", root_dir=path.parent))
    hint = nearest if nearest.startswith("Did you mean") else ""
    if not hint and argument.isidentifier():
        hint = "If it is a column or a metric, repeat its flag: each takes one value."
    raise InputError(f"No file matches {argument}. {hint}".rstrip())


def _file(name: str, path: Path) -> File:
    with path.open("rb") as stream:
        return File(name, path, gzipped=stream.read(2) == _GZIP)


def _source(file: File, wanted: Sequence[str], space: Workspace) -> TableFile:
    with file.open() as stream:
        start = stream.read(1024)
        stream.seek(0)
        if _PARQUET.match(start) or start.startswith((_ARROW_FILE, _ARROW_STREAM)):
            file = File(file.name, space.saved(stream)) if file.gzipped else file
            if _PARQUET.match(start):
                return Parquet(file, space)
            return Arrow(file, space, is_stream=start.startswith(_ARROW_STREAM))
    if start.startswith(_WORKBOOKS):
        from fasteval._cli.files.workbook import open_sheet

        return open_sheet(file, space, wanted)
    json = _JSON.match(start.decode(space.dialect.encoding or "utf-8-sig", "replace"))
    if json or {".jsonl", ".ndjson"} & set(file.path.suffixes):
        return Json(file, space, is_array=bool(json and json[1]))
    return Delimited(file, space, wanted)
