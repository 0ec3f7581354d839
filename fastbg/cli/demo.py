"""`fastbg demo`: a generated scene, end to end, with its score."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from fastbg.cli.compare import unused
from fastbg.cli.console import UsageError, compile_notice, say
from fastbg.errors import InputError

_FRAMES, _RATE = 200, 25


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "demo",
        help="try fastbg on a generated scene",
        description="Draw a street scene, find its objects, and score the masks against the truth.",
    )
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="OUT", help="a new folder (default: fastbg-demo)")
    add("--scene", default="plain", metavar="KIND", help="such as water, clouds, jitter or resting")
    add("--method", default="strpca", metavar="NAME", help="as for 'fastbg run'")
    parser.set_defaults(handler=_demo)


def _demo(arguments: argparse.Namespace) -> int:
    from fastbg.cli import main
    from fastbg.datasets import KINDS
    from fastbg.evaluation.scoring import LABELS
    from fastbg.methods.table import METHODS

    for option, choices in ("scene", KINDS), ("method", METHODS):
        if getattr(arguments, option) not in choices:
            raise UsageError(f"--{option} must be one of {', '.join(choices)}")
    folder = arguments.output or unused(Path("fastbg-demo"))
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: is not empty; name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    video, truth = folder / "street.mp4", folder / LABELS
    say(f"drawing {video}")
    with compile_notice():
        _write_scene(KINDS[arguments.scene], video, truth)
    saved = "masks,overlay,objects,events,report"
    for command in (
        ["run", str(video), "-o", str(folder), "--method", arguments.method, "--save", saved],
        ["score", str(folder), str(truth)],
    ):
        say(f"$ fastbg {shlex.join(command)}")
        if status := main(command):
            return status
    say(f"open {folder / 'report.html'}, or play {folder / 'overlay.mp4'}")
    return 0


def _write_scene(options: dict[str, Any], video: Path, truth: Path) -> None:
    from contextlib import closing

    import numpy as np

    from fastbg.datasets import Scene
    from fastbg.io.encode import Mp4Writer
    from fastbg.io.source import Frame

    scene = Scene(_FRAMES, **options)
    with closing(Mp4Writer(video, scene.still, 1 / _RATE, 0.0, 0)) as writer:
        writer.write(Frame(image, t, t / _RATE) for t, image in enumerate(scene.video))
    np.savez_compressed(truth, frames=np.arange(_FRAMES), labels=scene.labels)
