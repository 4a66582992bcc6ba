"""Estimates as one flat mapping of text to floats, for a tracker such as MLflow."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from fasteval._intervals.estimate import Difference, Estimate

_LONGEST_PART = 60  # Three such parts and a suffix fit MLflow's 250 characters.
_SUFFIXES = ("_low", "_high", "_difference", "_pvalue")


def flat_dict(owned: Iterable[tuple[Any, Estimate]]) -> dict[str, float]:
    """`owned` pairs each estimate with its model, which is None where there is only one."""
    owned = list(owned)
    models = _keys(model for model, _ in owned)
    segments = _keys(estimate.segment for _, estimate in owned)
    metrics = _keys((estimate.metric for _, estimate in owned), _SUFFIXES)
    flat = {}
    for model, estimate in owned:
        path = (models.get(model), segments.get(estimate.segment), metrics[estimate.metric])
        key = "/".join(filter(None, path)) + "_difference" * isinstance(estimate, Difference)
        flat[key] = estimate.value
        if estimate.method != "none":
            flat |= {f"{key}_low": float(estimate.low), f"{key}_high": float(estimate.high)}
        if isinstance(estimate, Difference) and estimate.test != "none":
            flat[f"{key}_pvalue"] = float(estimate.pvalue)
    return flat


def _keys(names: Iterable[Any], suffixes: tuple[str, ...] = ()) -> Mapping[Any, str]:
    """Each name's part of a key. One that is too long or ambiguous gets a digest as a suffix."""
    plain = {name: _spelled(name) for name in dict.fromkeys(names) if name is not None}
    counts = Counter(key.lower() for key in plain.values())  # Some trackers' files ignore case.
    keys = {}
    for name, key in plain.items():
        is_clear = counts[key.lower()] == 1 and not key.lower().endswith(suffixes)
        if not (is_clear and 0 < len(key) <= _LONGEST_PART):
            digest = hashlib.blake2b(ascii(name).encode(), digest_size=6).hexdigest()
            key = f"{key[:_LONGEST_PART]}-{digest}"
        keys[name] = key
    return keys


def _spelled(name: Any) -> str:
    text = "_".join(map(str, name)) if isinstance(name, tuple) else str(name)
    # A part of a path that starts with a dot could be read as a parent folder.
    return re.sub(r"[^\w.\- ]+", "_", text).lstrip(". ").rstrip(" _")
