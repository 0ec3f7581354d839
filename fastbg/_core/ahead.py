"""Compiling the kernels of a job before it starts, on every core.

Numba compiles one function at a time in a process. So other processes fill the cache on disk, each
taking the next function that none has claimed, and this one loads from there.
"""

import gc
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numba
from llvmlite import binding as llvm

from fastbg._core.arrays import Progress
from fastbg._core.cache import claimed, is_kept, is_ready
from fastbg._core.jit import thread_count

#: More processes would only wait for the largest kernel.
_MOST_WORKERS = 4
#: Fewer functions are compiled sooner than processes are started.
_FEWEST_SHARED = 4
#: Seconds between two looks at the cache.
_POLL = 0.25

#: Is told how many of the missing functions have been compiled.
watcher: ContextVar[Progress] = ContextVar("fastbg_watcher", default=lambda *_: None)


class Call(NamedTuple):
    """A compiled function by its name, with the types of its arguments."""

    name: str
    signature: tuple[Any, ...]

    @classmethod
    def of(cls, function: Callable[..., Any], *examples: object) -> Call:
        """Describe a call with arguments like these, under the present limit on threads."""
        name = f"{function.__module__}:{function.__name__}"
        if hasattr(function, "run_serial"):
            name += ".run_serial" if thread_count() == 1 else ".run_parallel"
        return cls(name, tuple(map(numba.typeof, examples)))

    @property
    def function(self) -> Any:
        return resolve_name(self.name)

    def is_ready(self) -> bool:
        return is_ready(self.function, self.signature)


def prepare(calls: Iterable[Call], workers: int) -> None:
    """Make these calls ready, so that none waits for the compiler. The slowest should be first."""
    if numba.config.DISABLE_JIT:
        return
    calls = list(dict.fromkeys(calls))
    missing = [call for call in calls if not call.is_ready()]
    pending = missing.copy()

    def report() -> None:
        pending[:] = [call for call in pending if not call.is_ready()]
        watcher.get()(len(missing) - len(pending), len(missing))

    # A program that embeds Python, or is frozen, would itself be started again.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    worthwhile = workers > 1 and len(missing) >= _FEWEST_SHARED
    if worthwhile and is_python and is_kept(missing[0].function):
        _share_out(missing, min(workers, _MOST_WORKERS), report)
    for call in calls:
        if call in missing and not call.is_ready():
            report()
        call.function.compile(call.signature)
    if missing:
        report()


def _share_out(calls: list[Call], count: int, report: Callable[[], None]) -> None:
    """Whatever the workers fail to do is left for the caller."""
    command = [sys.executable, "-P", "-m", __name__]
    settings = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    settings["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with suppress(OSError), ExitStack() as running:
        workers = []
        for _ in range(count):
            worker = subprocess.Popen(
                command, stdin=subprocess.PIPE, env=os.environ | settings, **quiet
            )
            workers.append(running.enter_context(worker))
            running.callback(worker.kill)
            assert worker.stdin
            with worker.stdin:
                pickle.dump([tuple(call) for call in calls], worker.stdin)
        while any(worker.poll() is None for worker in workers):
            report()
            time.sleep(_POLL)


def _work(calls: Iterable[Call]) -> None:
    gc.disable()  # it would search the compiler's many objects again and again
    # Unrolling loops of unknown length is slow, and gains little on our short rows.
    llvm.set_option("fastbg", "-unroll-runtime=false")
    for call in calls:
        with claimed(call.function, call.signature, wait=False) as ours:
            if ours and not call.is_ready():
                call.function.compile(call.signature)


if __name__ == "__main__":
    _work(map(Call._make, pickle.load(sys.stdin.buffer)))
    os._exit(0)  # without freeing those objects one by one
