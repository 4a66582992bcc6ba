"""How kernels are compiled and cached."""

import hashlib
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

from fasteval._kernels.threads import uninterrupted

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing. Without Numba's runtime, no reference counting enters their loops,
# where its calls would spill every vector register: the sweeps are eight times slower with it.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def helper(function: Function) -> Function:
    """A function that kernels call. It is compiled into them, and Python cannot call it."""
    with _jit_enabled():
        compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def kernel(*, writes: str = "") -> Callable[[Function], Function]:
    """Compile a function on first use. `writes` names the arrays that it changes.

    Every other array is typed as read-only and made contiguous, so that pandas' read-only
    columns and strided views share one compiled version with plain arrays.
    """

    def decorate(function: Function) -> Function:
        written = [name in writes.split() for name in inspect.signature(function).parameters]
        versions: dict[tuple[Any, ...], Callable[..., Any]] = {}

        # Numba tells arrays apart faster than Python can, but it would also convert scalars.
        by_python_types: dict[tuple[type, ...], Any] = {}

        @wraps(function)
        def call(*arguments: Any) -> Any:
            types = tuple(map(type, arguments))
            if (dispatcher := by_python_types.get(types)) is not None:
                try:
                    return dispatcher(*arguments)
                except TypeError:  # An array is of a new type, or strided, which will recur.
                    if not all(v.flags.c_contiguous for v in arguments if type(v) is np.ndarray):
                        by_python_types[types] = None
            values = [
                np.ascontiguousarray(own) if isinstance(own, np.ndarray) and not out else own
                for own, out in zip(arguments, written, strict=True)
            ]
            key = tuple((v.dtype, v.ndim) if isinstance(v, np.ndarray) else type(v) for v in values)
            if key not in versions:
                uninterrupted(lambda: add_version(key, values))
            return versions[key](*values)

        def add_version(key: tuple[Any, ...], values: list[Any]) -> None:
            with global_compiler_lock:
                if key in versions:
                    return
                version = _compile(function, tuple(map(_numba_type, values, written)))
                shared = by_python_types.setdefault(tuple(map(type, values)), version)
                for signature, compiled in list(version.overloads.items()):
                    if shared is not None and signature not in shared.overloads:
                        shared.add_overload(compiled)
                versions[key] = version

        call.versions = versions  # type: ignore[attr-defined]
        return cast(Function, call)

    return decorate


def _numba_type(value: Any, written: bool) -> Any:
    if isinstance(value, np.ndarray):
        element = numba.from_dtype(value.dtype)
        return numba.types.Array(element, value.ndim, "C", readonly=not written, aligned=False)
    return numba.typeof(value)


def _compile(function: Any, signature: tuple[Any, ...]) -> Any:
    # Numba names cache files after the function. A name for each signature and processor keeps
    # processes that start together, perhaps on a shared disk, from overwriting each other's
    # versions, and the sources' digest in it catches an edit to a helper in another file.
    config = numba.config
    processor = (config.CPU_NAME or llvmlite.binding.get_host_cpu_name(), config.CPU_FEATURES)
    identity = f"{signature}{processor}{_sources_digest()}{config.BOUNDSCHECK}"
    twin = FunctionType(function.__code__, function.__globals__, function.__name__)
    twin.__qualname__ = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
    with _jit_enabled(), event.install_listener("numba:compile", _Announcement()):
        dispatcher = numba.njit(**_OPTIONS)(twin)
        with suppress(RuntimeError):  # No cache folder is writable.
            dispatcher._cache = _ForgivingCache(twin)
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Compile even under NUMBA_DISABLE_JIT, since plain Python cannot run these kernels."""
    with global_compiler_lock:
        disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so none of its faults may stop a run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba's public method first imports all that its compiler might need, SciPy's linear
            # algebra too. That is a third of a short run, and compiled kernels use none of it.
            return self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # Saving reads the index, which may still be damaged.
            super().save_overload(signature, compiled)


@cache
def _sources_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _Announcement(event.Listener):  # type: ignore[misc]
    """Tells a person at a terminal, once, why the first run is slow."""

    made = threading.Event()

    def on_start(self, _: object) -> None:
        is_open = sys.stderr is not None and not getattr(sys.stderr, "closed", False)
        if not self.made.is_set() and is_open and sys.stderr.isatty():
            self.made.set()
            print("fasteval: compiling kernels for first use (a few seconds)...", file=sys.stderr)

    def on_end(self, _: object) -> None:
        pass
