"""A stretch of one column as DuckDB delivers it: numbers, or text that is not yet decoded."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fasteval._cli.files.names import tidied
from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded, code_type, factorize, objects

_WORD = 8
_FIRST_ROWS = 1024  # which usually show every value
_LONGEST_BY_WORDS = 64
# Overwrites all but a word's first bytes with 0xFF, which no UTF-8 text holds.
_FILL_AFTER = np.array([256**_WORD - 256**count for count in range(_WORD + 1)], np.uint64)


@dataclass(frozen=True)
class Numbers:
    """`data` is 0 where `null`."""

    data: Array
    null: Array

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Any) -> "Numbers":
        return Numbers(self.data[rows], self.null[rows])

    def tolist(self) -> list[str]:
        """The cells as text, with "" for null and NaN."""
        missing = self.null | (self.data != self.data)
        return np.where(missing, "", self.data.astype(str)).tolist()

    def coded(self) -> Coded:
        """The cells as coded text."""
        coded = factorize(self.data)
        texts = Numbers(coded.values, np.zeros(len(coded.values), bool)).tolist()
        if not self.null.any():
            return Coded(coded.codes, objects(texts))
        codes = np.where(self.null, len(texts), coded.codes.astype(np.int64))
        return _distinct(codes, [*texts, ""]).trimmed()


@dataclass(frozen=True)
class Texts:
    """Row i is the UTF-8 text `data[starts[i]:stops[i]]`. A null is empty."""

    data: Array
    starts: Array
    stops: Array

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> "Texts":
        return Texts(self.data, self.starts[rows], self.stops[rows])

    def tolist(self) -> list[str]:
        spans, data = zip(self.starts.tolist(), self.stops.tolist(), strict=True), self.data.data
        return [tidied(str(data[start:stop], "utf-8")) for start, stop in spans]

    def coded(self) -> Coded:
        """The cells as coded text. Compares eight bytes at a time, and decodes each value once."""
        lengths = self.stops - self.starts
        if not len(self) or lengths.max() > _LONGEST_BY_WORDS:
            return factorize(objects(self.tolist()))
        padded = np.concatenate([self.data, np.zeros(_LONGEST_BY_WORDS + _WORD, np.uint8)])
        word_at = np.ndarray(len(padded) - _WORD + 1, "<u8", padded, strides=(1,))

        def words(start: int) -> Coded:
            fill = _FILL_AFTER.take(lengths - start, mode="clip")
            return _code_words(word_at[start:][self.starts] | fill)

        coded = words(0)
        for start in range(_WORD, lengths.max(), _WORD):
            following = words(start)
            coded = factorize(coded.codes * np.int64(len(following.values)) + following.codes)
        return _distinct(coded.codes, self[first_rows(coded)].tolist())


Vector: TypeAlias = Numbers | Texts


def first_rows(column: Coded) -> Array:
    """The first row that holds each value."""
    rows = np.full(len(column.values), len(column))
    for stop in _FIRST_ROWS, len(column):
        codes = column.codes[:stop]
        np.minimum.at(rows, codes, np.arange(len(codes)))
        if (rows < len(column)).all():
            break
    return rows


def _code_words(words: Array) -> Coded:
    """Where the first rows already show every value, there is no need to sort the rest."""
    values = np.unique(words[:_FIRST_ROWS])
    codes = np.searchsorted(values[:-1], words)
    return Coded(codes, values) if (values.take(codes) == words).all() else factorize(words)


def _distinct(codes: Array, texts: list[str]) -> Coded:
    merged = factorize(objects(texts))
    return Coded(merged.codes.astype(code_type(len(merged.values)))[codes], merged.values)
