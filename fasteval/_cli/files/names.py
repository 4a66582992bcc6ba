"""Matching the column names that a user typed to those in a file."""

import unicodedata
from collections.abc import Sequence

from fasteval._inputs.errors import InputError, listing, suggestion


def tidied(text: str) -> str:
    """The text without invisible differences: it is stripped, and its accents are composed."""
    return unicodedata.normalize("NFC", text.strip())


def folded(text: str) -> str:
    """A key that ignores letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def find_column(wanted: str, names: Sequence[str], file: str, hint: str = "") -> int:
    """The position of the one column that is spelled most like `wanted`."""
    for spelling in (str, tidied, folded):
        found = [index for index, name in enumerate(names) if spelling(name) == spelling(wanted)]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{file} has {len(found)} columns named {wanted!r} "
                f"({listing(names[index] for index in found)}). Give each its own name."
            )
    nearest = suggestion(wanted, [name.strip() for name in names])
    raise InputError(f"{file} has no column {wanted!r}. {nearest} {hint}".rstrip())
