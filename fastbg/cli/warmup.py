"""`fastbg warmup`: compile ahead of time."""

import argparse
from typing import Any

from fastbg.cli.console import compile_notice, progress_bar, say


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "warmup",
        help="compile now, so that no later run has to",
        description="Compile every method for this machine, as when building a container image.",
    )
    parser.add_argument(
        "--common", action="store_true", help="only strpca and online, for 8-bit video"
    )
    parser.set_defaults(handler=_warmup)


def _warmup(arguments: argparse.Namespace) -> None:
    from fastbg.precompile import warmup

    with compile_notice(), progress_bar("warming up", None, unit="step") as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        warmup(common=arguments.common, progress=report)
    say("ready")
