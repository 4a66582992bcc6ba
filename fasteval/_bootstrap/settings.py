"""The options that `evaluate`, `compare` and `bootstrap_confusion` share, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.errors import InputError
from fasteval._inputs.limits import MOST_RESAMPLES
from fasteval._inputs.options import choice, flag, fraction, seed_from, thread_count, whole_number


@dataclass(frozen=True)
class Settings:
    n_resamples: int
    confidence_level: float
    method: str
    stratify: bool
    approximate: bool
    seed: int
    n_jobs: int | None
    progress: bool | None
    widens_thresholds: bool = True  # A result stored without this keeps the intervals that it had.

    @classmethod
    def checked(
        cls,
        *,
        n_resamples: Any,
        stratify: Any,
        rng: Any,
        n_jobs: Any,
        progress: Any,
        confidence_level: Any = 0.95,
        method: Any = "percentile",
        approximate: Any = False,
    ) -> "Settings":
        thread_count(n_jobs)
        method = choice(method, "method", ("auto", "bca", "percentile", "analytic"))
        n_resamples = whole_number(n_resamples, "n_resamples", least=0, most=MOST_RESAMPLES)
        return cls(
            0 if method == "analytic" else n_resamples,
            fraction(confidence_level, "confidence_level"),
            method,
            flag(stratify, "stratify"),
            _may_approximate(approximate),
            seed_from(rng),
            n_jobs,
            None if progress is None else flag(progress, "progress"),
        )

    @property
    def n_threads(self) -> int:
        return thread_count(self.n_jobs)

    @property
    def is_analytic(self) -> bool:
        return self.method == "analytic"

    @property
    def needs_jackknife(self) -> bool:
        return self.n_resamples > 0 and self.method in ("auto", "bca")

    def as_options(self) -> dict[str, Any]:
        return {
            "n_resamples": self.n_resamples,
            "confidence_level": self.confidence_level,
            "method": self.method,
            "stratify": self.stratify,
            "approximate": "auto" if self.approximate else False,
        }


def _may_approximate(value: Any) -> bool:
    if isinstance(value, str) and value.lower() == "auto":
        return True
    if isinstance(value, bool | np.bool_) and not value:
        return False
    raise InputError(f'`approximate` must be "auto" or False, not {value!r}.')
