"""Opening the FILE arguments. The first bytes decide the format, since a pipe has no suffix."""

import glob
import os
import re
import sys
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from pathlib import Path

from fasteval._inputs.errors import InputError, suggestion
from fasteval._tables.delimited import Delimited
from fasteval._tables.source import FORMATS, Dialect, File, TableFile, Workspace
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
