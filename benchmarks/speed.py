"""`strpca` and the online model beside MOG2 and SuBSENSE, and where their time goes."""

import contextlib
import cProfile
import os
import pstats
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastbg
from benchmarks.harness import (
    frame_seconds,
    mog2_masks,
    online_masks,
    peak_bytes,
    print_table,
    print_tables,
    race,
)
from fastbg._core.arrays import Array
from fastbg._core.threads import thread_limit
from fastbg.datasets import KINDS, Scene
from fastbg.scene.updating import YOUNG

SIZES = {"160x120": (120, 160), "320x240": (240, 320), "720p": (720, 1280), "1080p": (1080, 1920)}
#: For each stage's kernel, the bytes that it must move and the operations that it must do, for
#: each pixel of a colour frame.
STAGES = {
    "load_levels": (9, 9),
    "survey": (7, 6),
    "summarise": (9, 75),
    "label_frames": (5, 50),
}
FIRST_RESULT = "import fastbg, numpy; fastbg.strpca(numpy.load('clip.npy')).mask"


def resized(video: Array, size: str, frames: int) -> Array:
    """Return that many frames of a video, from its end and played back and forth, at a size."""
    import cv2

    order = np.pad(np.arange(len(video))[-frames:], (0, max(frames - len(video), 0)), "reflect")
    out = np.empty((frames, *SIZES[size], 3), np.uint8)
    for frame, number in zip(out, order, strict=True):
        cv2.resize(video[number], SIZES[size][::-1], dst=frame)
    return out


def against_mog2(name: str, video: Array) -> list[object]:
    jobs = {
        "MOG2": partial(mog2_masks, video),
        "strpca": partial(fastbg.strpca, video),
        "one thread": partial(fastbg.strpca, video, threads=1),
        "online": partial(online_masks, video),
    }
    for job in list(jobs.values())[1:]:
        job.func(video[:60], **job.keywords)  # compiles
    seconds = race(jobs, budget=3.0)
    mog2 = seconds.pop("MOG2")
    size = "{2}x{1}".format(*video.shape)
    ratios = (f"{mog2 / taken:.1f}x" for taken in seconds.values())
    return [name, size, len(video), len(video) / mog2, *ratios]


def clips(data: Path) -> Iterator[tuple[str, Array]]:
    def scene(name: str) -> Array:
        return fastbg.read(data / "scenes" / name / "video.mp4")

    highway = scene("highway")
    yield "highway", highway
    for size, lengths in zip(
        SIZES, ([300, 3000], [30, 300, 3000], [300, 1000], [300]), strict=True
    ):
        for frames in lengths:
            yield "highway", resized(highway, size, frames)
    yield "highway, grey", np.ascontiguousarray(highway[..., 1])
    yield "office (quiet)", scene("office")
    yield "foliage (crowded)", scene("foliage")
    yield "fall (wind)", scene("fall")
    yield "traffic (shaking)", scene("traffic")
    yield "generated", Scene(1000).video
    yield "generated", Scene(1000, *SIZES["720p"]).video
    yield "generated, empty", Scene(1000, **KINDS["empty"]).video


def mog2(data: Path) -> None:
    header = ["clip", "size", "frames", "MOG2, frames/s", "strpca", "on one thread", "online"]
    rows = (against_mog2(*clip) for clip in clips(data))
    print_table(header, rows, "Speed as a multiple of MOG2's")


def latency(data: Path) -> None:
    highway = fastbg.read(data / "scenes" / "highway" / "video.mp4")

    def row(size: str) -> list[object]:
        seconds = frame_seconds(resized(highway, size, 400), rounds=2)
        median = np.median(seconds)
        return [
            size,
            1000 * median,
            *(f"{x.max() / median:.1f}x" for x in np.split(seconds, [YOUNG])),
        ]

    header = ["size", "median, ms", f"slowest of the first {YOUNG}", "slowest later"]
    print_table(header, map(row, list(SIZES)[1:]), "Single frames of the online model")


def subsense(data: Path) -> None:
    try:
        import pybgs
    except ImportError:
        print("SuBSENSE is left out: pybgs is not installed.\n")
        return
    video = fastbg.read(data / "scenes" / "highway" / "video.mp4", start=700)
    fastbg.strpca(video[:60]), online_masks(video[:60])

    def peer() -> None:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("config").mkdir()
            model = pybgs.SuBSENSE()
            for frame in video:
                model.apply(np.ascontiguousarray(frame[..., ::-1]))

    jobs = {"strpca": partial(fastbg.strpca, video), "online": partial(online_masks, video)}
    seconds = race({"SuBSENSE": peer, **jobs})
    rows = (
        [name, len(video) / s, f"{seconds['SuBSENSE'] / s:.0f}x"] for name, s in seconds.items()
    )
    print_table(["method", "frames/s", "against SuBSENSE"], rows, "1,000 frames of highway")


def scaling(data: Path) -> None:
    highway = fastbg.read(data / "scenes" / "highway" / "video.mp4")
    fastbg.strpca(highway[:60])
    memory = peak_bytes(partial(fastbg.strpca, highway)) - highway[..., 0].size
    print(f"strpca on highway peaks at {memory / 1e6:.0f} MB beyond the input and the masks.\n")

    def row(size: str, frames: int) -> list[object]:
        video = resized(highway, size, frames)
        seconds = race({n: partial(fastbg.strpca, video, threads=int(n)) for n in "12"})
        per_pixel = seconds["2"] / video[..., 0].size * 1e9
        return [size, frames, seconds["2"], per_pixel, f"{seconds['1'] / seconds['2']:.2f}x"]

    cases = [("320x240", 1000), ("320x240", 10_000), ("720p", 300), ("720p", 1000), ("1080p", 1000)]
    header = ["size", "frames", "seconds", "ns a pixel", "two threads against one"]
    print_table(header, (row(*case) for case in cases), "Scaling of strpca")


def stages(data: Path) -> None:
    video = fastbg.read(data / "scenes" / "highway" / "video.mp4")
    fastbg.strpca(video[:60], threads=1)
    source, target = np.ones((2, 2**22), np.uint8)
    square = np.ones((1000, 1000), np.float32)
    with thread_limit(1):
        rates = race(
            {"copy": partial(np.copyto, target, source), "multiply": lambda: square @ square}
        )
    per_byte, per_operation = rates["copy"] / 2 / source.size, rates["multiply"] / 2e9
    profile = cProfile.Profile()
    profile.runcall(fastbg.strpca, video, threads=1)
    timings: Any = pstats.Stats(profile)
    kernels = {key[2]: row[2] for key, row in timings.stats.items() if "kernels" in key[0]}
    each = 1e6 / len(video)

    def rows() -> Iterator[list[object]]:
        rest = timings.total_tt
        for name, (moved, operations) in STAGES.items():
            taken = kernels[name]
            bound = max(moved * per_byte, operations * per_operation) * video[..., 0].size
            rest -= taken
            yield [
                f"`{name}`",
                moved,
                operations,
                taken * each,
                bound * each,
                f"{taken / bound:.1f}x",
            ]
        yield ["lighting, alignment, fitting and Python", "", "", rest * each, "", ""]

    title = (
        f"Stages on highway, on one thread that moves {1e-9 / per_byte:.0f} GB/s "
        f"and does {1e-9 / per_operation:.0f} GFLOP/s"
    )
    header = ["stage", "bytes a pixel", "operations a pixel", "µs a frame", "bound, µs", "gap"]
    print_table(header, rows(), title)


def start(_: Path) -> None:
    """With `$EARLIER`, a checkout of another commit, that is timed too."""
    trees = {"now": Path(fastbg.__file__).parents[1], "earlier": os.environ.get("EARLIER")}

    def times(tree: Path) -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "clip.npy"), Scene().video)
            environment = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(tree)}
            run = partial(subprocess.run, cwd=folder, env=environment, check=True)
            return [
                race({"": partial(run, [sys.executable, "-c", code])}, rounds=rounds)[""]
                for code, rounds in (("import fastbg", 3), (FIRST_RESULT, 1), (FIRST_RESULT, 3))
            ]

    columns = {name: times(Path(tree).resolve()) for name, tree in trees.items() if tree}
    cases = "`import fastbg`", "first result ever, with compilation", "first result, from the cache"
    print_table(
        ["a new process", *(f"{name}, s" for name in columns)],
        zip(cases, *columns.values(), strict=True),
        "Start-up, with 100 generated frames of 320x240",
    )


if __name__ == "__main__":
    print_tables(__doc__, mog2, latency, subsense, scaling, stages, start)
