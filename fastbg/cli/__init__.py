"""The `fastbg` command, and the one place that turns errors into a line and an exit status.

Each subcommand is a module with `add_parser(subparsers)`, which sets `handler` to a function
that takes the parsed arguments and returns the exit status. Heavy imports go inside it.
"""

import argparse
import atexit
import gc
import os
import signal
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from types import FrameType

from fastbg import __version__
from fastbg.cli.console import (
    EXPECTED_ERRORS,
    FAILED,
    INTERRUPTED,
    UsageError,
    describe,
    log_shown,
    say,
)

_COMMANDS: list[str] = ["demo", "run", "score", "compare", "warmup"]


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the whole command."""
    parser = argparse.ArgumentParser(
        prog="fastbg", description="Split video into background and moving objects."
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        import_module(f"fastbg.cli.{command}").add_parser(subparsers)
    return parser


def _interrupt(_: int, frame: FrameType | None) -> None:
    """Raise Ctrl-C, but not within an import, which may turn it into any other error."""
    if any("importlib._bootstrap" in f.f_code.co_filename for f, _ in traceback.walk_stack(frame)):
        os.write(2, b"fastbg: interrupted\n")
        os._exit(INTERRUPTED)
    raise KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command. Return 0, 1 for a failure, 2 for a wrong call, or 130 for Ctrl-C."""
    if argv is None:  # the process is ours
        signal.signal(signal.SIGINT, _interrupt)
        atexit.register(gc.freeze)  # skips a slow last search of Numba's objects
        # Between kernels, OpenMP's threads would spin on the cores that the decoder needs.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in every call; more only spin
        gc.set_threshold(50_000)  # imports make many objects, and no garbage
    try:
        arguments = build_parser().parse_args(argv)
        with warnings.catch_warnings(), log_shown():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            return arguments.handler(arguments) or 0
    except UsageError as error:
        say(str(error))
        return UsageError.status
    except BrokenPipeError:  # as in `fastbg score ... | head`
        return FAILED
    except EXPECTED_ERRORS as error:
        say(describe(error))
        return FAILED
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
