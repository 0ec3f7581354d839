"""Time and memory as the specks, the regions, the events and the frames grow.

python -m benchmarks.growth [specks regions wells large]
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import fastbg
from benchmarks.files import PEAK, fill
from benchmarks.harness import print_table, print_tables, race
from fastbg.activity import Monitor
from fastbg.datasets import Scene
from fastbg.io.encode import Mp4Writer

FULL_HD = 1080, 1920


def specks(_: Path) -> None:
    def masks(count: int) -> np.ndarray:
        specked = np.zeros((20, *FULL_HD), bool)
        for frame, seed in zip(specked, range(20), strict=True):
            frame.flat[np.random.default_rng(seed).integers(frame.size, size=count)] = True
        return specked

    fastbg.find_objects(masks(50))

    def row(count: int) -> tuple:
        specked, began = masks(count), time.perf_counter()
        found = len(fastbg.find_objects(specked))  # dense specks line up by chance
        seconds = time.perf_counter() - began
        return count, found, seconds, 1e6 * seconds / (20 * count + found)

    header = "specks a frame", "rows found", "s for 20 frames", "µs a speck or row"
    print_table(header, map(row, (500, 5000, 50_000)), "Specks")


def plate(across: int, down: int) -> np.ndarray:
    """Return a picture of so many wells."""
    rows, columns = np.ogrid[: FULL_HD[0], : FULL_HD[1]]
    y, x = rows * down / FULL_HD[0] % 1 - 0.5, columns * across / FULL_HD[1] % 1 - 0.5
    return np.hypot(x, y) < 0.42


def regions(_: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        jobs = {}
        for across, down in (12, 8), (53, 30):
            Image.fromarray(plate(across, down)).save(path := Path(scratch, f"{across}.png"))
            jobs[across * down] = partial(Monitor, FULL_HD, regions=path)
        print_table(("painted regions", "s"), race(jobs).items(), "Regions")


def peak_of(video: np.ndarray, name: str, *options: str) -> float:
    """Return the MiB that `fastbg run` takes for these frames, in a file of this name."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, name)
        if path.suffix == ".npy":
            np.save(path, video)
        else:
            fill(Mp4Writer(path, video[0], 0.04, 0, 0), video)
        Image.fromarray(plate(12, 8)).save(Path(scratch, "wells.png"))
        call = [sys.executable, "-c", PEAK, "run", name, "-o", "out", "-q", *options]
        return int(subprocess.check_output(call, cwd=scratch).split()[0]) / 1024


def wells(_: Path) -> None:
    video = np.random.default_rng(0).integers(100, 104, (30, *FULL_HD, 1), np.uint8).repeat(3, 3)
    for t, row, column in np.ndindex(30, 8, 12):
        top, left = 135 * row + 60, 160 * column + 30 + 3 * t
        video[t, top : top + 14, left : left + 14] = 220
    rows = (
        (name, save, peak_of(video, name, "--regions", "wells.png", "--save", save))
        for name in ("copied.mp4", "encoded.npy")
        for save in ("events", "events,clips")
    )
    print_table(("input", "saved", "peak, MiB"), rows, "96 wells at once, in 30 frames of 1080p")


def large(_: Path) -> None:
    video = Scene(45, 540, 960).video.repeat(4, 1).repeat(4, 2)
    rows = ((save, peak_of(video, "a.mp4", "--save", save)) for save in ("masks", "all"))
    print_table(("saved", "peak, MiB"), rows, "45 frames of 4K")


if __name__ == "__main__":
    print_tables(__doc__, specks, regions, wells, large)
