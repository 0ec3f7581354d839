"""The one way that fastbg compiles and launches loops.

Each of Numba's portable threading layers has a fatal case: OpenMP after `fork`, and workqueue
under two Python threads. So every kernel has a serial build, which takes over whenever the thread
pool is not ours to use.

Arithmetic is strict IEEE, except in `summing` functions. Numba optimises a function anew in each
caller, so with `fastmath` the two builds would round differently, and so would a process that
compiles a kernel and one that loads it from the cache.
"""

import functools
import multiprocessing
import os
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numba
from numba import prange
from numba.core.cpu_options import ParallelOptions
from numba.core.registry import CPUDispatcher
from numba.np.ufunc import parallel as numba_pool

from fastbg._core.cache import cache_optional, claimed, use_cache
from fastbg._core.drafts import use_drafts

__all__ = ["inner", "kernel", "kernel_threads", "prange", "serial", "summing", "thread_count"]


# Only explicit `prange` loops go parallel. Rewriting array expressions too is slow to compile.
_PRANGE_ONLY = ParallelOptions(False)
_PRANGE_ONLY.enabled = _PRANGE_ONLY.prange = True

#: Seconds for which a kernel with no serial build at hand waits for the pool.
_PATIENCE = 2.0

#: The limit on threads in a `sharing_lane`.
_SHARING = -1

_requested_threads: ContextVar[int | None] = ContextVar("fastbg_threads", default=None)
_pool_lock = threading.Lock()
# A worker that imports fastbg late may have inherited a pool that its parent started.
_pool_inherited = multiprocessing.parent_process() is not None and numba_pool._is_initialized


def _note_fork() -> None:
    global _pool_inherited, _pool_lock
    _pool_inherited, _pool_lock = True, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def thread_count() -> int:
    """Return how many threads a kernel launched from here may use."""
    if _pool_inherited:
        return 1
    available: int = numba.config.NUMBA_NUM_THREADS
    return max(min(_requested_threads.get() or available, available), 1)


@contextmanager
def kernel_threads(count: int | None) -> Iterator[None]:
    """Limit the kernels launched from this thread. `None` keeps the limit in force."""
    token = _requested_threads.set(count or _requested_threads.get())
    try:
        yield
    finally:
        _requested_threads.reset(token)


@functools.cache
def _start_pool() -> None:
    """Start Numba's threads, and undo its fixing of the host's start method."""
    start_method = multiprocessing.get_start_method(allow_none=True)
    numba.get_num_threads()
    if start_method is None:
        multiprocessing.set_start_method(None, force=True)


def sharing_lanes() -> int:
    """Return how many threads may be in parallel kernels at once, within the host's limit."""
    if thread_count() == 1:
        return 1
    _start_pool()
    if numba.threading_layer() == "workqueue":
        return 1
    return min(thread_count(), int(numba.get_num_threads()))


@contextmanager
def sharing_lane() -> Iterator[None]:
    """Keep the kernels of a thread of our own on that thread, with no serial builds to compile."""
    numba.set_num_threads(1)
    with kernel_threads(_SHARING):
        yield


@contextmanager
def lend_pool() -> Iterator[None]:
    """Keep the pool for another library's parallel Numba code, which has no serial build."""
    if _pool_inherited and numba_pool._is_initialized and numba.threading_layer() == "omp":
        raise RuntimeError('OpenMP cannot run after fork; start this process with "spawn"')
    with _pool_lock, cache_optional():
        _start_pool()  # first, since importing PyNNDescent overrules the host's choice of layer
        yield


class _Entry(CPUDispatcher):
    """A function that Python calls. Compiled code gets its `callee`, if it has one."""

    callee: CPUDispatcher | None = None

    @property
    def _numba_type_(self) -> Any:
        return numba.types.Dispatcher(self.callee or self)

    def compile(self, signature: Any) -> Any:
        if self.targetoptions.get("parallel"):
            _start_pool()  # or Numba would
        with claimed(self, signature):
            return super().compile(signature)


def _compile(function: Callable[..., Any], *, entry: bool = True, **options: Any) -> Any:
    """Only an `entry` is cached, with its callees in it."""
    if numba.config.DISABLE_JIT:
        return function
    shared = {
        "nopython": True,
        "nogil": True,
        "fastmath": False,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": not entry,
    }
    dispatcher = (_Entry if entry else CPUDispatcher)(function, {}, shared | options)
    use_drafts(dispatcher)
    if entry:
        use_cache(dispatcher)
    return dispatcher


def serial[R](function: Callable[..., R], **options: Any) -> Callable[..., R]:
    """Compile a single-threaded function, for kernels or Python to call."""
    entry = _compile(function, **options)
    entry.callee = _compile(function, entry=False, **options)
    return entry


def inner[R](function: Callable[..., R]) -> Callable[..., R]:
    """Compile a function that allocates nothing, and that only compiled code may call.

    It counts no references to its arrays, which would cost more than a short loop.
    """
    return _compile(function, entry=False, _nrt=False)


def summing[R](function: Callable[..., R]) -> Callable[..., R]:
    """Compile a function whose floating-point sums may be reordered, so that they vectorise."""
    return serial(function, _nrt=False, fastmath={"reassoc", "nsz"}, forceinline=True)


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function whose `prange` loops run in parallel. Only Python can call it.

    Its result must not depend on the thread count, so sum into one slot per iteration.
    """
    source: Any = function
    copy = types.FunctionType(source.__code__, source.__globals__, None, source.__defaults__)
    copy.__qualname__ = f"{source.__qualname__}_serial"  # the name keys the disk cache
    run_serial = _compile(copy)
    run_parallel = _compile(function, parallel=_PRANGE_ONLY)

    @functools.wraps(function)
    def launch(*args: P.args, **kwargs: P.kwargs) -> R:
        if _requested_threads.get() == _SHARING:
            return run_parallel(*args, **kwargs)
        threads = thread_count()
        # A turn at the pool comes far sooner than a serial build is compiled.
        patience = 0 if getattr(run_serial, "overloads", True) else _PATIENCE
        if threads == 1 or not _pool_lock.acquire(timeout=patience):
            return run_serial(*args, **kwargs)
        try:
            _start_pool()
            host_threads = numba.get_num_threads()
            if threads >= host_threads:
                return run_parallel(*args, **kwargs)
            numba.set_num_threads(threads)
            try:
                return run_parallel(*args, **kwargs)
            finally:
                numba.set_num_threads(host_threads)
        finally:
            _pool_lock.release()

    vars(launch).update(run_serial=run_serial, run_parallel=run_parallel)
    return launch
