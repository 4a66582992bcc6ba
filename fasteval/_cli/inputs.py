"""From the flags that say where the files are, and how they are written, to their tables."""

import codecs
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fasteval._cli.files.join import Join
from fasteval._cli.files.opening import open_sources
from fasteval._cli.files.source import Dialect, TableFile
from fasteval._cli.files.table import open_files
from fasteval._cli.flags import CommonFlags
from fasteval._inputs.errors import InputError

_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " "}


def dialect_from(flags: CommonFlags) -> Dialect:
    delimiter = flags.delimiter and _SPELLED_OUT.get(flags.delimiter.lower(), flags.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"--delimiter must be one character, 'tab' or 'space', not {delimiter!r}.")
    if delimiter and not delimiter.isascii():  # pyarrow splits on a single byte.
        raise InputError(
            f"--delimiter must be an ASCII character, not {delimiter!r}. Replace it in the file "
            "with a comma or a tab."
        )
    if flags.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {flags.decimal!r}.")
    quote = "" if (flags.quote or "").lower() == "none" else flags.quote
    if quote and (len(quote) != 1 or not quote.isascii() or quote in f"{delimiter or ','} \r\n"):
        raise InputError(f"--quote must be 'none' or a mark such as \" or ', not {quote!r}.")
    encoding = _encoding(flags.encoding)
    return Dialect(
        delimiter, flags.decimal, flags.skip_rows, encoding, quote, flags.no_header, flags.sheet
    )


@contextmanager
def open_tables(
    flags: CommonFlags, names: Sequence[str], drop_missing: bool, n_jobs: int | None = None
) -> Iterator[Sequence[TableFile | Join]]:
    """The tables to read in turn: one for each file or, with --join, the single joined table."""
    if bool(flags.join) != (flags.on is not None):
        raise InputError("Give --join and --on together: the other file, and the key in both.")
    if flags.on is None:
        with open_files(flags.files, names, dialect_from(flags), n_jobs) as sources:
            yield sources
        return
    # A column may be written STEM.COLUMN.
    names = [flags.on, *names, *(name.partition(".")[2] for name in names)]
    with open_files(flags.files, names, dialect_from(flags), n_jobs) as sources:
        others = open_sources(flags.join or [], names, sources[0].workspace)
        yield [Join(sources, others, flags.on, drop_missing)]


def _encoding(name: str | None) -> str | None:
    """The checked name of an encoding. UTF-8 gives None, because it needs no converted copy."""
    if name is None:
        return None
    try:
        "text".encode(name)
    except (LookupError, UnicodeError):
        raise InputError(
            f"--encoding {name!r} is not known. Common ones are utf-8, cp1252, latin-1 and utf-16."
        ) from None
    return None if codecs.lookup(name).name in ("utf-8", "utf-8-sig") else name
