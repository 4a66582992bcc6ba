"""From the FILE argument to sources. A file's first bytes give its format, not its name."""

import glob
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from fasteval._cli.files.delimited import Delimited
from fasteval._cli.files.source import File, Source, Workspace
from fasteval._cli.files.structured import JsonLines, Parquet
from fasteval._inputs.errors import InputError, suggestion

_GZIP = b"\x1f\x8b"
_OTHER_FORMATS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive. Save its table as CSV",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed, and not with gzip. Decompress it first",
    rb"ARROW1|\x93NUMPY|\x89HDF|SQLite format|%PDF|\x80[\x02-\x05]": (
        "not CSV, TSV, Parquet or JSON Lines. Save the table in one of those formats"
    ),
}


def open_sources(arguments: Sequence[str], wanted: Sequence[str], space: Workspace) -> list[Source]:
    """`wanted` are the column names by which a header is known."""
    files = [file for argument in arguments for file in _files(argument, space)]
    seen: set[Path] = set()
    for file in files:
        if file.path.resolve() in seen:
            raise InputError(f"{file.name} is given twice, so its rows would count twice.")
        seen.add(file.path.resolve())
    return [_source(file, wanted, space) for file in files]


def _files(argument: str, space: Workspace) -> list[File]:
    if argument == "-":
        return [_saved("standard input", sys.stdin.buffer, space)]
    path = Path(argument)
    if path.is_dir():
        raise InputError(f"{argument} is a folder. Name its files, as in '{path / '*.parquet'}'.")
    if path.is_file():
        return [_file(argument, path)]
    if path.exists():  # a pipe can be read only once
        with path.open("rb") as stream:
            return [_saved(argument, stream, space)]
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


def _saved(name: str, stream: IO[bytes], space: Workspace) -> File:
    path = space.new_path()
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return _file(name, path)


def _file(name: str, path: Path) -> File:
    with path.open("rb") as stream:
        return File(name, path, gzipped=stream.read(2) == _GZIP)


def _source(file: File, wanted: Sequence[str], space: Workspace) -> Source:
    with file.open() as stream:
        start = stream.read(1024)
        while file.gzipped and stream.read(1 << 22):
            pass  # DuckDB does not always notice a cut-off file or a wrong checksum
    if re.match(rb"PAR1[\x00-\x1f]", start):
        return Parquet(file, space)
    for signature, problem in _OTHER_FORMATS.items():
        if re.match(signature, start):
            raise InputError(f"{file.name} is {problem}.")
    text = start.decode(space.dialect.encoding or "utf-8", "replace")
    if re.match(r'\ufeff?\s*(\[\s*)?\{\s*"', text) or re.search(
        r"\.(jsonl|ndjson)", file.path.name
    ):
        return JsonLines(file, space)
    return Delimited(file, space, wanted)
