"""`fastbg run`: its options. `run_plan` turns them into jobs, and `run_jobs` does those."""

import argparse
import ast
import math
import re
from pathlib import Path
from typing import Any

from fastbg.errors import InputError
from fastbg.methods.table import METHODS
from fastbg.run.catalogue import FORMATS, Output

_DEFAULT_METHOD = "(default: strpca, or online for a stream or a camera)"
_SAVE_HELP = (
    "what to write beside background.png and run.json, with commas between (default: masks): "
    + ", ".join(
        kind + (f"[.{'|.'.join(formats)}]" if len(formats) > 1 else "")
        for kind, formats in FORMATS.items()
    )
    + ", or all"
)


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="find the moving objects in videos",
        description="Split each input into background and moving objects, in bounded memory.",
    )
    parser.set_defaults(handler=_handle)
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="a video, TIFF stack or .npy file; a folder or pattern of videos or of frames; "
        "a CDnet folder or tree; a stream's address; or camera:0",
    )

    add = parser.add_argument_group("output").add_argument
    add(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="the folder for the results"
    )
    add("--save", type=_outputs, action="extend", metavar="WHAT", help=_SAVE_HELP)
    add(
        "--margin",
        type=_seconds,
        metavar="SECONDS",
        help="what a clip shows before and after its event (default: 1)",
    )
    add("--force", action="store_true", help="replace earlier results")
    add("--resume", action="store_true", help="go on with a stopped run, and skip finished ones")
    add("-q", "--quiet", action="store_true", help="print problems only")

    add = parser.add_argument_group("method").add_argument
    names = ", ".join(METHODS)
    add("--method", choices=METHODS, metavar="NAME", help=f"one of {names} {_DEFAULT_METHOD}")
    add("--sensitivity", type=float, help="above 1 finds fainter objects, below 1 fewer false ones")
    add(
        "--still",
        type=Path,
        metavar="PICTURE",
        help="the empty scene, so that what never moves is found too",
    )
    add("--shadows", action="store_const", const=True, help="label shadows 50 in the masks")
    add(
        "--no-stabilize",
        dest="stabilize",
        action="store_const",
        const=False,
        help="do not correct camera shake",
    )
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any other option of the method, as in Python: --set rank=2, --set hold=500",
    )

    add = parser.add_argument_group("reading").add_argument
    add(
        "--start", type=_place, metavar="WHEN", help="a frame from 0, or a time: 90s, 1:30, 2:00:00"
    )
    add("--stop", type=_place, metavar="WHEN", help="the frame or the time to stop before")
    add("--step", type=_count, metavar="N", help="read every Nth frame")
    add("--resize", type=_size, metavar="SIZE", help="work at a factor, 0.5, or a size, 640x360")
    add("--grey", "--gray", action="store_const", const=True, help="use the brightness only")
    add("--rate", "--fps", type=float, help="frames a second, in place of the input's own clock")
    add(
        "--reconnect",
        type=_seconds,
        metavar="SECONDS",
        help="give up on a camera that is down for so long (default: never)",
    )
    add("--depth", metavar="INPUT", help="depth frames to use beside the colour; 0 is missing")

    add = parser.add_argument_group("objects and events").add_argument
    add("--regions", type=Path, metavar="FILE", help="where to look: named polygons, or a picture")
    add("--ignore", type=Path, metavar="FILE", help="where not to look, in the same forms")
    add("--min-area", type=_amount, metavar="PIXELS", help="drop smaller objects")
    add(
        "--min-frames",
        type=_count,
        metavar="N",
        help="drop objects seen in fewer frames (default: 3, or fewer on a slow camera)",
    )
    add("--min-duration", type=_seconds, metavar="SECONDS", help="drop briefer objects")
    add(
        "--in-place",
        action="store_true",
        default=None,
        help="let small or faint things that stay in one place be objects and start events",
    )
    add("--max-gap", type=_seconds, metavar="SECONDS", help="quiet that ends an event (default: 1)")

    add = parser.add_argument_group("measuring").add_argument
    add("--count", type=_count, metavar="N", help="the number of animals in a closed arena")
    add("--per-region", action="store_true", default=None, help="each region holds --count animals")
    add("--scale", metavar="LENGTH", help="the size of one pixel of the input, such as 0.5cm")
    add(
        "--lines", type=Path, metavar="FILE", help="lines to count across: 'name: x,y x,y' for each"
    )

    add = parser.add_argument_group("resources").add_argument
    add("--threads", type=_count, metavar="N", help="the most threads to separate with")
    add(
        "--chunk",
        type=_count,
        metavar="N",
        help="frames separated at once (default: by their size)",
    )
    add("--device", default="cpu", metavar="NAME", help="cuda or cuda:N runs cdmd or dmd on a GPU")
    add("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")


def _handle(arguments: argparse.Namespace) -> int:
    from fastbg.cli.run_jobs import run_all

    return run_all(arguments)


def _outputs(text: str) -> list[Output]:
    words = [word for word in text.split(",") if word.strip()]
    every = [kind for kind in FORMATS if kind != "crossings"]  # those come with --lines
    kinds = [kind for word in words for kind in (every if word.strip() == "all" else [word])]
    try:
        return [Output.parse(kind) for kind in kinds]
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    spelled = value.capitalize() if value.lower() in ("true", "false", "none") else value
    try:
        return name.replace("-", "_"), ast.literal_eval(spelled)
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
        return name.replace("-", "_"), value


def _count(text: str) -> int:
    if not re.fullmatch(r"\d{1,15}", text) or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 1 or more")
    return int(text)


def _amount(text: str) -> float:
    if not re.fullmatch(r"\d{1,15}(\.\d*)?|\.\d+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, 0 or more")
    return float(text)


def _seconds(text: str) -> float:
    fields = text.removesuffix("s").split(":", 2)
    return math.fsum(_amount(field) * 60**power for power, field in enumerate(reversed(fields)))


def _place(text: str) -> int | float:
    """Return a frame as an int, or a time as a float."""
    return int(_amount(text)) if text.isdecimal() else _seconds(text)


def _size(text: str) -> float | tuple[int, int]:
    if size := re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text):
        return int(size[1]), int(size[2])
    if not 0 < (factor := _amount(text)) <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a factor up to 1, or WIDTHxHEIGHT")
    return factor
