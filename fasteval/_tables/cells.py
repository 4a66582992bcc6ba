"""A file's cells as the numbers and texts that the columns' rules work on."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasteval._inputs import arrow
from fasteval._inputs.arrays import Array
from fasteval._inputs.arrow import Cells, as_array, is_list, is_null, is_numeric, scattered
from fasteval._inputs.categories import code_arrow
from fasteval._inputs.coded import Coded, concatenated, objects


def tidied(text: str) -> str:
    """The text without invisible differences: it is stripped, and its accents are composed."""
    return unicodedata.normalize("NFC", text.strip())


def plain(cells: Cells) -> Cells:
    """Simplify any Arrow type to numbers, lists of numbers, or text.

    Lists that all have one item are replaced by those items.
    """
    if _is_named_by_pandas(cells.type):
        return arrow.taken(from_values((names := coded(cells)).values.tolist()), names.codes)
    cells = arrow.without_views(arrow.stored(cells))
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return plain(arrow.decoded(cells))
    if is_numeric(kind) or kind in (pa.string(), pa.large_string()):
        return cells
    if is_list(kind):
        if pc.unique(pc.list_value_length(cells).drop_null()).to_pylist() in ([], [1]):
            return plain(scattered(cells.flatten(), ~is_null(cells)))
        if is_numeric(kind.value_type):
            return cells
    elif not pa.types.is_nested(kind) and "binary" not in str(kind):
        text = cells.cast(pa.string())
        return replaced(text, r"\.0+(Z|[-+]\d+)?$", r"\1") if pa.types.is_temporal(kind) else text
    return written_out(cells)


def written_out(cells: Cells) -> Cells:
    """Nested cells as text, such as [1, 2]. Other cells stay as they are."""
    if not (pa.types.is_nested(cells.type) or "binary" in str(cells.type)):
        return cells
    return from_values(cells.to_pylist())


def from_values(values: Sequence[Any]) -> Cells:
    """Python's values as text. None becomes a null, and so does a list that holds only None."""
    texts = [value if type(value) is str else _text(value) for value in values]
    cells = arrow.from_texts(texts, errors="backslashreplace")
    if "" not in texts:
        return cells
    return null_unless(cells, np.array([value not in (None, [None]) for value in values]))


def _text(value: Any) -> str:
    if isinstance(value, list):
        return _text(value[0]) if len(value) == 1 else f"[{', '.join(map(_list_item, value))}]"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _list_item(value: Any) -> str:
    if value is None:
        return "null"
    needs_quotes = isinstance(value, str) and re.search(r"""[,'"\[\]]""", value)
    return json.dumps(value, ensure_ascii=False) if needs_quotes else _text(value)


def null_unless(cells: Cells, present: Array) -> Cells:
    return arrow.taken(cells, np.arange(len(cells)), present)


def holds(text: Cells, character: str) -> bool:
    """A quick search of the text's whole buffer. False means that no cell has the character."""
    return bool((arrow.spans(text)[2] == ord(character)).any())


def matches(text: Cells, pattern: str) -> Array:
    return as_array(pc.match_substring_regex(text, pattern))


def replaced(text: Cells, pattern: str, replacement: str) -> Cells:
    return pc.replace_substring_regex(text, pattern, replacement)


def coded(cells: Cells) -> Coded:
    """The cells as coded text, with "" for null and NaN."""
    return as_texts(typed(cells))


def typed(cells: Cells) -> Coded:
    """The cells as coded values, which keep their type unless they are nested."""
    if pa.types.is_nested(arrow.stored(cells).type) and not _is_named_by_pandas(cells.type):
        cells = written_out(plain(cells))
    return code_arrow(cells).trimmed()


def as_texts(column: Coded) -> Coded:
    return respelled(column.codes, texts_of(column))


def texts_of(column: Coded) -> list[str]:
    """The text of each of the column's values."""
    values = column.values.tolist() if column.values.dtype == object else column.values
    texts = (_text(value) if isinstance(value, bytes) else str(value) for value in values)
    return ["" if gap else tidied(own) for own, gap in zip(texts, column.is_missing(), strict=True)]


def respelled(codes: Array, texts: Sequence[Any]) -> Coded:
    """A coded column in which code i means `texts[i]`. Codes with equal texts are merged."""
    return concatenated([Coded(codes, objects(texts))])


def _is_named_by_pandas(kind: Any) -> bool:
    return bool(getattr(kind, "extension_name", "").startswith("pandas."))


def as_strings(cells: Cells) -> Cells:
    return written_out(cells).cast(pa.large_string())
