"""Checks of the flags that say how a file is written."""

import codecs

from fasteval._cli.files.source import Dialect
from fasteval._cli.flags import CommonFlags
from fasteval._inputs.errors import InputError

_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " "}


def dialect_from(flags: CommonFlags) -> Dialect:
    delimiter = flags.delimiter and _SPELLED_OUT.get(flags.delimiter.lower(), flags.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"--delimiter must be one character, 'tab' or 'space', not {delimiter!r}.")
    if flags.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {flags.decimal!r}.")
    return Dialect(delimiter, flags.decimal, flags.skip_rows, _encoding(flags.encoding))


def _encoding(name: str | None) -> str | None:
    """None for UTF-8, which is read without a copy."""
    if name is None:
        return None
    try:
        "text".encode(name)
    except (LookupError, UnicodeError):
        raise InputError(
            f"--encoding {name!r} is not known. Common ones are utf-8, cp1252, latin-1 and utf-16."
        ) from None
    return None if codecs.lookup(name).name in ("utf-8", "utf-8-sig") else name
