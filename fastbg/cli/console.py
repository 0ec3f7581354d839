"""What the commands tell the user, on stderr."""

import functools
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from fastbg.errors import InputError

FAILED = 1
INTERRUPTED = 130
#: Errors that are the input's or the machine's fault, and so need no traceback.
EXPECTED_ERRORS = (InputError, OSError, MemoryError)


class UsageError(Exception):
    """A wrong call that argparse cannot see, such as two options that clash."""

    status = 2


def describe(error: BaseException) -> str:
    """Return an expected error as one line."""
    if isinstance(error, MemoryError):
        return "out of memory; try smaller frames or shorter chunks"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def say(message: str) -> None:
    """Print one line. Control characters, as in a file's name, are shown and not obeyed."""
    from tqdm import tqdm

    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in message)
    tqdm.write(f"fastbg: {line}", file=sys.stderr)


def progress_bar(label: str, total: int | None, *, quiet: bool = False, unit: str = "frame") -> Any:
    """Return a tqdm bar, which draws only on a terminal."""
    from tqdm import tqdm

    return tqdm(desc=label, total=total, unit=unit, leave=False, disable=quiet or None)


@functools.cache  # so once in a process
def _say_compiling(kept: bool) -> None:
    say(
        "compiling for this machine; later runs start at once"
        if kept
        else "compiling, as every run will until NUMBA_CACHE_DIR names a folder that can be written"
    )


@contextmanager
def compile_notice() -> Iterator[None]:
    """Explain the wait, once, if a kernel has to be compiled, and show how far that is."""
    from numba.core import event

    from fastbg._core.ahead import watcher
    from fastbg._core.cache import is_kept
    from fastbg.kernels.sums import total

    class Notice(event.Listener):
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"].py_func.__module__.startswith("fastbg."):
                _say_compiling(is_kept(total))

        def on_end(self, _: object) -> None:
            pass

    bars: list[Any] = []

    def show(done: int, count: int) -> None:
        _say_compiling(is_kept(total))
        if not bars:
            bars.append(shown.enter_context(progress_bar("compiling", count, unit="kernel")))
        bars[0].update(done - bars[0].n)
        bars[0].refresh()
        if done == count:
            bars.pop().close()

    with ExitStack() as shown, event.install_listener("numba:compile", Notice()), watcher.set(show):
        yield


@contextmanager
def log_shown() -> Iterator[None]:
    """Print what the library logs, such as a camera's outages, as the command's own lines."""

    class Shown(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.getMessage())

    log = logging.getLogger("fastbg")
    log.addHandler(handler := Shown())
    try:
        yield
    finally:
        log.removeHandler(handler)
