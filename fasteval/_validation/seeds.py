"""Seeds for whatever the user left unseeded, all derived from the run's one seed."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def derived_seeds(seed: int, stream: int, count: int) -> list[int]:
    """32-bit seeds, as scikit-learn takes. Stream 0 makes the splits, and i + 1 fits split i."""
    return np.random.SeedSequence(seed, spawn_key=(stream,)).generate_state(count).tolist()


def is_splitter(value: Any) -> bool:
    return hasattr(value, "split") and not isinstance(value, str | bytes | type)


def is_unseeded(value: Any) -> bool:
    return getattr(value, "random_state", 0) is None


def seeded_splitter(splitter: Any, seed: int) -> Any:
    """A splitter that gives the same splits on every run. The user's is left as it was."""
    if not hasattr(splitter, "random_state"):
        return splitter
    twin = copy.copy(splitter)
    twin.random_state = seed if is_unseeded(splitter) else copy.deepcopy(splitter.random_state)
    return twin


@contextmanager
def global_stream(seed: int) -> Iterator[None]:
    """Seed NumPy's global stream, for draws that no parameter reaches, and then put it back.

    Threads share that stream, so only a process's main thread may do this.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    state = np.random.get_state(legacy=False)  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
