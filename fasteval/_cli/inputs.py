"""From the flags that say where the files are, and how they are written, to `Files`."""

import codecs

import pyarrow as pa

from fasteval._cli.flags import CommonFlags
from fasteval._inputs.errors import InputError
from fasteval._tables.files import Files
from fasteval._tables.source import Dialect

_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " "}


def files_from(flags: CommonFlags, drop_missing: bool, n_threads: int | None = None) -> Files:
    if n_threads:
        pa.set_cpu_count(n_threads)
    lists = (flags.join or (), flags.on or (), flags.where or ())
    return Files(flags.files, _dialect(flags), *lists, drop_missing=drop_missing)


def spelled_out(mark: str | None) -> str | None:
    return mark and _SPELLED_OUT.get(mark.lower(), mark)


def _dialect(flags: CommonFlags) -> Dialect:
    delimiter = spelled_out(flags.delimiter)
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
