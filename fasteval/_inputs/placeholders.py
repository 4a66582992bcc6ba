"""Words that stand for a value that nobody knows, and groups that are named by one."""

from functools import cache
from itertools import product
from string import ascii_uppercase

import numpy as np

from fasteval._inputs.arrays import Array, spread
from fasteval._inputs.categories import hashed
from fasteval._inputs.errors import InputError

# How R, pandas, spreadsheets and databases write a missing value, in lower case.
MISSING_MARKS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
# How people do. Each of these may also be a real class.
UNKNOWN_MARKS = frozenset(
    {
        *("?", "??", "-", "--", ".", "n.a.", "unk", "<unk>", "[unk]", "unknown", "not known"),
        *("missing", "(missing)", "unlabeled", "unlabelled", "no label", "pending", "tbd", "todo"),
        *("unsure", "undetermined", "indeterminate", "unspecified", "undefined", "not available"),
        *("not assessed", "not done", "not recorded", "not tested"),
    }
)

_ROWS_SAMPLED = 2048
_LEAST_SHARE = 0.01  # A smaller group hardly moves an interval, and may be a user called "null".
_LEAST_HASH = 2**32  # Smaller keys are integer ids.


def require_named_groups(keys: Array, *, lasting: bool) -> None:
    """Refuse a group such as "unknown", whose rows would be resampled as if they were one unit."""
    sample = keys[spread(len(keys), _ROWS_SAMPLED)]
    if not (abs(sample) >= _LEAST_HASH).any():
        return
    texts, marks = spellings(MISSING_MARKS | UNKNOWN_MARKS | {"", "none"}, lasting=lasting)
    found, counts = np.unique(sample[np.isin(sample, marks)], return_counts=True)
    for key in found[counts >= max(2, _LEAST_SHARE * len(sample))]:
        text = str(texts[marks == key][0])
        if text == "NA":  # Beside other codes of two letters, it is Namibia or North America.
            codes = np.array(list(map("".join, product(ascii_uppercase, repeat=2))))
            if np.isin(sample, hashed(codes, lasting=lasting)).all():
                continue
        raise InputError(
            f"`groups` holds {text!r}, which looks like a mark for a missing group. Give each such "
            'row an id of its own, or empty those cells and give `nan_policy="omit"`. If it is one '
            "real group, rename it."
        )


@cache
def spellings(words: frozenset[str], *, lasting: bool) -> tuple[Array, Array]:
    """The words in their usual letter cases, and the group key of each."""
    cases = (str, str.upper, str.title, str.capitalize, lambda word: word.replace("nan", "NaN"))
    texts = np.array(sorted({case(word) for word in words for case in cases}))
    return texts, hashed(texts, lasting=lasting)
