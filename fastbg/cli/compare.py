"""`fastbg compare`: methods side by side, with time, memory, F and a contact sheet."""

import argparse
import json
from itertools import count, dropwhile, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastbg.cli.console import EXPECTED_ERRORS, FAILED, UsageError, describe, say
from fastbg.errors import InputError

if TYPE_CHECKING:
    from fastbg._core.arrays import Array
    from fastbg.evaluation.scoring import Truth
    from fastbg.streaming.plan import Plan

_FORMAT_VERSION = 1
#: The solvers hold many copies of a clip, and the papers use about this many frames.
_FRAMES = 200


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "compare",
        help="try methods side by side",
        description="Print each method's time, memory and F on one clip, and draw a contact sheet.",
    )
    add = parser.add_argument
    add("input", metavar="INPUT", help="a video, a stack, or a folder of frames")
    add("--truth", type=Path, help="labels, as for 'fastbg score'; a CDnet folder brings its own")
    add("--methods", metavar="A,B", help="names, with commas between (default: all)")
    add("--start", type=int, metavar="N", help="the first frame (default: 0, or where labels are)")
    add("--frames", type=int, default=_FRAMES, metavar="N", help="how many (default: %(default)s)")
    add("--resize", type=float, metavar="FACTOR", help="work on smaller frames")
    add("--grey", "--gray", action="store_true", help="use the brightness only")
    add("--threads", type=int, metavar="N", help="the most threads to use")
    add("-o", "--output", type=Path, metavar="PNG", help="the contact sheet (default: compare.png)")
    add("--force", action="store_true", help="replace the contact sheet if it exists")
    add("--json", action="store_true", help="print JSON in place of the table")
    parser.set_defaults(handler=_compare)


def unused(path: Path) -> Path:
    """Return `path`, or if that is taken, the first free one of name-2, name-3 and so on."""
    numbered = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(name for name in numbered if not name.exists() and not name.is_symlink())


def _compare(arguments: argparse.Namespace) -> int:
    import numpy as np

    from fastbg import pictures
    from fastbg._core.files import write_whole
    from fastbg.evaluation.trials import trial
    from fastbg.io.reader import resized

    plans, sheet, truth = _plans(arguments), _sheet_path(arguments), _truth(arguments)
    video, numbers, full_size = _read(arguments, truth)
    if truth:  # find out now, not after the first method, if the labels do not fit
        truth.tally(zip(numbers, repeat(np.zeros(full_size[::-1], bool))), partial=True)
    size = f"{video.shape[2]}x{video.shape[1]}"
    say(f"comparing on frames {numbers[0]} to {numbers[-1]}, {size}; compilation is not timed")
    if not arguments.json:
        print(f"{'method':15}{'seconds':>9}{'frames/s':>10}{'MiB':>8}" + f"{'F':>7}" * bool(truth))
    report, tiles, shown = {}, [], None
    levels = pictures.display_range(video)
    for plan in plans:
        try:
            result = trial(plan, video)
        except EXPECTED_ERRORS as error:
            say(f"{plan.method}: {describe(error)}")
            continue
        row = {name: getattr(result, name) for name in ("seconds", "peak_bytes", "converged")}
        if truth:
            masks = zip(numbers, (resized(mask, full_size) for mask in result.mask), strict=True)
            row["f_measure"] = truth.tally(masks, partial=True).score.f_measure
        report[plan.method] = row
        if not arguments.json:
            print(_line(plan.method, row, len(video)), flush=True)
        shown = shown or [pictures.busiest_frame(result.mask), len(video) // 4, 3 * len(video) // 4]
        overlays = [
            (f"frame {numbers[t]}", pictures.overlay(video[t], result.mask[t], levels))
            for t in sorted(set(shown))
        ]
        caption = plan.method + (f", F {row['f_measure']:.3f}" if truth else "")
        tiles.append([(caption, pictures.to_rgb(result.still, levels)), *overlays])
    if arguments.json:
        clip = {"first_frame": numbers[0], "frames": len(video)}
        print(json.dumps({"format_version": _FORMAT_VERSION, **clip, "methods": report}, indent=2))
    if tiles:
        write_whole(sheet, pictures.contact_sheet(tiles))
        say(f"the contact sheet is {sheet}")
    return FAILED if len(report) < len(plans) else 0


def _line(method: str, row: dict[str, Any], frames: int) -> str:
    line = f"{method:15}{row['seconds']:9.3f}{frames / row['seconds']:10.0f}"
    line += f"{row['peak_bytes'] / 2**20:8.0f}"
    line += f"{row['f_measure']:7.3f}" if "f_measure" in row else ""
    return line + ("" if row["converged"] else "  did not converge")


def _plans(arguments: argparse.Namespace) -> list[Plan]:
    from fastbg._core.threads import check_threads
    from fastbg.methods.table import METHODS
    from fastbg.streaming.plan import Plan

    if arguments.frames < 3 or (arguments.start or 0) < 0:
        raise UsageError("--frames must be 3 or more, and --start 0 or more")
    names = dict.fromkeys((arguments.methods or "").replace(",", " ").split()) or METHODS
    try:
        check_threads(arguments.threads)
        return [Plan(name, {"threads": arguments.threads}) for name in names]
    except InputError as error:
        raise UsageError(str(error)) from None


def _sheet_path(arguments: argparse.Namespace) -> Path:
    default = Path("compare.png")
    sheet: Path = arguments.output or (default if arguments.force else unused(default))
    if sheet.suffix.lower() != ".png":
        raise UsageError(f"{sheet}: the contact sheet is a PNG; end its name in .png")
    if not sheet.parent.is_dir():
        raise InputError(f"{sheet.parent}: no such folder for the contact sheet")
    if sheet.exists():
        names = (Path(name) for name in (arguments.input, arguments.truth) if name)
        place = sheet.resolve()
        if any(place.is_relative_to(n.resolve()) or place.match(str(n.resolve())) for n in names):
            raise InputError(f"{sheet}: is among the inputs; name another file")
        if not arguments.force:
            raise InputError(f"{sheet}: exists; name another file, or pass --force")
    return sheet


def _truth(arguments: argparse.Namespace) -> Truth | None:
    from fastbg.evaluation.scoring import Truth
    from fastbg.io.cdnet import CdnetFolder

    if arguments.truth:
        return Truth.at(arguments.truth)
    cdnet = CdnetFolder.at(Path(arguments.input))
    return Truth.at(cdnet.path) if cdnet and cdnet.groundtruth else None


def _read(
    arguments: argparse.Namespace, truth: Truth | None
) -> tuple[Array, list[int], tuple[int, int]]:
    """Return the frames, their numbers, and their `(width, height)` before any resizing."""
    import numpy as np

    from fastbg._core.memory import require_memory
    from fastbg.evaluation.trials import best_window
    from fastbg.io.source import Source

    start = arguments.start
    if start is None:
        start = (
            best_window([number for number, _ in truth] or [0], arguments.frames) if truth else 0
        )
    source = Source(arguments.input, resize=arguments.resize, grey=arguments.grey)
    frames = []
    for frame in islice(dropwhile(lambda frame: frame.number < start, source), arguments.frames):
        frames.append(frame)
        require_memory(2 * len(frames) * frame.image.nbytes)
    source.warn()
    if len(frames) < 3:
        raise InputError(f"{source.name}: has fewer than 3 frames from {start} on; start earlier")
    assert source.full_size is not None
    video = np.stack([frame.image for frame in frames])
    return video, [frame.number for frame in frames], source.full_size
