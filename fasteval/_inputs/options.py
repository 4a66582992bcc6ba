"""Checks of scalar options."""

import numbers
import secrets
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError, suggestion
from fasteval._inputs.limits import usable_cores

Seed: TypeAlias = "int | np.integer | np.random.Generator | np.random.RandomState | None"

# Drawn seeds stay below 2^32, so they survive JSON and suit scikit-learn's `random_state`.
_DRAWN_SEEDS = 2**32


Option = TypeVar("Option", bound=str)


def choice(value: Option, name: str, options: Sequence[str]) -> Option:
    """One of `options`, given in any letter case."""
    if isinstance(value, str) and value.lower() in options:
        return cast(Option, value.lower())
    raise InputError(f"`{name}` cannot be {value!r}. {suggestion(value, options)}")


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"`{name}` must be True or False, not {value!r}.")
    return bool(value)


def whole_number(value: object, name: str, *, least: int, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"`{name}` must be a whole number, not {value!r}.")
    number = int(value)
    if number < least or (most is not None and number > most):
        allowed = f"at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise InputError(f"`{name}` must be {allowed}, not {number:,}.")
    return number


def real_number(value: object, name: str) -> float:
    """Any number but NaN."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value != value:
        raise InputError(f"`{name}` must be a number, not {value!r}.")
    try:
        return float(value)
    except OverflowError:
        raise InputError(f"`{name}` is beyond the range of a double. Rescale it.") from None


def fraction(value: object, name: str) -> float:
    """A number strictly between 0 and 1."""
    number = real_number(value, name)
    if not 0 < number < 1:
        hint = f" For {number:g}%, give {number / 100:g}." if 1 < number < 100 else ""
        raise InputError(f"`{name}` must lie between 0 and 1, not {number:g}.{hint}")
    return number


def seed_from(rng: object) -> int:
    """The integer that repeats a run: `rng` itself, or a draw from it or from the system."""
    if rng is None:
        return secrets.randbelow(_DRAWN_SEEDS)
    if isinstance(rng, np.random.Generator):
        return int(rng.integers(_DRAWN_SEEDS))
    if isinstance(rng, np.random.RandomState):
        return int(rng.randint(_DRAWN_SEEDS, dtype=np.int64))
    return whole_number(rng, "rng", least=0)


def thread_count(n_jobs: object) -> int:
    """None is every core that the process may use; negatives count back, as in joblib."""
    if n_jobs is None:
        return usable_cores()
    wanted = whole_number(n_jobs, "n_jobs", least=-1024, most=1024)
    if wanted == 0:
        raise InputError("`n_jobs` cannot be 0. Give 1 or more, or leave it out for every core.")
    return wanted if wanted > 0 else max(1, usable_cores() + 1 + wanted)


def negated_scores(scores: Array) -> Array:
    """Negate scores of any type exactly. Subtracting from 0 avoids a negative zero."""
    if scores.dtype.kind == "f":
        return (0 - scores).view(scores.dtype)
    if len(scores) and max(int(scores.max()), -int(scores.min())) >= 2**63:
        raise InputError(
            "`lower_is_positive` needs whole scores to be under 2^63 in size. Rank them first."
        )
    return -scores.astype(np.int64)


def negated(threshold: Any) -> Any:
    """Negate one or more thresholds. A float keeps its type, which decides how it compares."""
    if threshold is None:
        return None
    return -int(threshold) if isinstance(threshold, np.integer | np.bool_) else 0 - threshold
