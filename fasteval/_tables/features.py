"""Columns of features, each of which holds either numbers or categories."""

import shlex
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasteval._inputs.arrays import Array
from fasteval._inputs.arrow import is_numeric, selected
from fasteval._inputs.coded import Coded
from fasteval._inputs.errors import InputError
from fasteval._inputs.partitioned import require_in_memory
from fasteval._tables.categories import NameColumn, refuse_vectors
from fasteval._tables.cells import coded, plain, written_out
from fasteval._tables.files import FileTable
from fasteval._tables.numbers import MISSING_FEATURES, NumberColumn, numbers_in
from fasteval._tables.reader import ReadOptions

_MOST_LEVELS = 20  # A column of so few values, such as 0, 1, 2 and 3+, may be categories.
_MOST_SLIPS = 0.1  # Among numbers, text in up to this share of the cells is a slip.
_NO_VALUE = MISSING_FEATURES - {"none"}  # Among words, "none" is one of them.


def read_features(
    table: FileTable, names: Sequence[str], reading: ReadOptions
) -> tuple[Array, Array, list[str]]:
    """The features as numbers, a mask of the columns that code categories, and any warnings.

    A missing value is NaN. Categories are numbered in alphabetical order.
    """
    is_text = _hold_text(table, names)
    wanted = {
        name: NameColumn(name) if text else NumberColumn(name, "feature")
        for name, text in zip(names, is_text, strict=True)
    }
    columns, warnings = table.columns(wanted, reading)
    require_in_memory({name: (own, "number") for name, own in columns.items()}, "validate")
    features = np.empty((len(columns[names[0]]), len(names)))
    for place, (name, reader) in enumerate(wanted.items()):
        if isinstance(reader, NameColumn):
            features[:, place] = _numbered(columns[name])
            warnings += reader.about_look_alikes(list(filter(_is_present, reader.found)))
            continue
        features[:, place] = np.ma.filled(columns[name].astype(float), np.nan)
        if (is_infinite := np.isinf(features[:, place])).any():
            cell = table.cite({name: [name]}, name, int(is_infinite.argmax()), 0)
            raise InputError(f"{cell}, which no model can fit. Correct it, or empty the cell.")
    return features, np.array(is_text), warnings


def _hold_text(table: FileTable, names: Sequence[str]) -> list[bool]:
    """Which columns are categories. Numbers with a few slips are not, so that those are refused."""
    n_numbers, n_words = np.zeros((2, len(names)), int)
    levels: list[set[str]] = [set() for _ in names]
    for chunks in (part for source in table.sources for part in source.scan(names)):
        for place, chunk in enumerate(chunks):
            refuse_vectors(chunk, f"add --drop {shlex.quote(chunk.column)}")
            if is_numeric((cells := written_out(plain(chunk.cells))).type):
                # Truth values are categories, as they are in a text file.
                n_words[place] += pa.types.is_boolean(cells.type)
                continue
            is_odd = numbers_in(cells, is_plain=chunk.source.dialect is None)[1]
            n_numbers[place] += np.count_nonzero(~is_odd)
            levels[place].update(pc.unique(cells)[: _MOST_LEVELS + 1].to_pylist())
            if is_odd.any():
                odd = coded(selected(cells, is_odd))
                is_word = np.array([text.lower() not in MISSING_FEATURES for text in odd.values])
                n_words[place] += np.count_nonzero(is_word[odd.codes])
    are_few = np.array([len(own) <= _MOST_LEVELS for own in levels])
    return ((n_words > 0) & (are_few | (n_words > _MOST_SLIPS * (n_words + n_numbers)))).tolist()


def _is_present(text: str | None) -> bool:
    return text is not None and text.lower() not in _NO_VALUE


def _numbered(column: Coded) -> Array:
    texts = column.values.tolist()
    places = {text: place for place, text in enumerate(sorted(filter(_is_present, texts)))}
    return np.array([places.get(text, np.nan) for text in texts])[column.codes]
