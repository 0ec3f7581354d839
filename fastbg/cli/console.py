"""What the commands tell the user, on stderr."""

import functools
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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
    """Explain the wait, once, if a kernel has to be compiled."""
    from numba.core import event

    from fastbg._core.cache import is_kept

    class Notice(event.Listener):
        def on_start(self, started: Any) -> None:
            function = started.data["dispatcher"]
            if function.py_func.__module__.startswith("fastbg."):
                _say_compiling(is_kept(function))

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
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
