"""Thread limits for the length of one call."""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral

from threadpoolctl import ThreadpoolController

from fastbg._core.jit import kernel_threads
from fastbg.errors import InputError


@functools.cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, which must be loaded to be seen)

    return ThreadpoolController().select(user_api="blas")


def _release_blas() -> None:
    """Let any thread set the limit: threadpoolctl 3.8 heeds only the last one that did."""
    for library in _blas().lib_controllers:
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread(force=True)


class _SingleThreadedBlas:
    """Holds BLAS at one thread, because its idle threads spin and starve the kernels.

    The limit is process-wide, so overlapping calls are counted and the last one restores it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limit = ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.limit.enter_context(_blas().limit(limits=1))
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                _release_blas()
                self.limit.close()
                _release_blas()

    def renew_lock(self) -> None:
        self.lock = threading.Lock()  # the thread that held it does not exist in a forked child


_single_threaded_blas = _SingleThreadedBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_single_threaded_blas.renew_lock)


def check_threads(threads: int | None) -> None:
    """Refuse a thread count that is not `None` or a positive integer."""
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise InputError(f"threads is {threads!r}; pass 1 or more, or None for every core")


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Run kernels on at most `threads` threads and BLAS on one, then restore both."""
    check_threads(threads)
    with kernel_threads(threads), _single_threaded_blas:
        yield
