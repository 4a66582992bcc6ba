"""Run kernels side by side.

Kernels are serial and release the GIL, and the pool lives for one call. Numba's own parallel
modes abort under Python threads or after a fork, and a lasting pool hangs after a fork.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_pool_thread = threading.local()  # `abandoned` is set once nobody waits for its outcome


def in_threads(
    function: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    n_threads: int,
    *,
    slow: bool = False,
) -> Iterator[Outcome]:
    """Like `map`, in order. Only a few tasks run ahead, so memory is bounded and Ctrl-C quick.

    `slow` tasks run in the pool even with one thread, since a caller inside a kernel misses Ctrl-C.
    """
    if n_threads <= 1 and not slow:
        for task in tasks:
            if hasattr(_pool_thread, "abandoned") and _pool_thread.abandoned.is_set():
                raise CancelledError  # Otherwise a long task would delay the interpreter's exit.
            yield function(task)
        return
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(
        n_threads, "fasteval", initializer=setattr, initargs=(_pool_thread, "abandoned", abandoned)
    )
    running: deque[Future[Outcome]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(function, task))
            if len(running) > 2 * n_threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


def uninterrupted(work: Callable[[], None]) -> None:
    """Do `work` where no signal's handler runs, so that Ctrl-C reaches the caller instead.

    LLVM calls back into Python while it compiles or loads a kernel, and an exception that is raised
    in such a callback is dropped.
    """
    main = threading.main_thread()
    # At exit the main thread counts as dead, and no pool can start.
    hears_signals = threading.current_thread() is main and main.is_alive()
    list(in_threads(lambda job: job(), [work], 1, slow=hears_signals))


class unlocked_property(cached_property[Outcome]):
    """A cached property without Python 3.11's lock, at which all instances' threads take turns."""

    if not TYPE_CHECKING:

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value
