"""What the comparisons share: side-by-side timing, memory, Markdown tables, footage and MOG2."""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import fastbg
from fastbg._core.arrays import Array
from fastbg.metrics import score


def race(
    jobs: Mapping[str, Callable[[], object]], *, rounds: int = 3, budget: float = 10.0
) -> dict[str, float]:
    """Return each job's best wall time in seconds. They take turns, so they share any noise.

    A job sits out once it has used `budget` seconds. Compile before the race, on a small input.
    """
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            if sum(times[name]) < budget:
                start = time.perf_counter()
                job()
                times[name].append(time.perf_counter() - start)
    return {name: min(seconds) for name, seconds in times.items()}


def peak_bytes(job: Callable[[], object]) -> int:
    """Return the most memory that `job` had allocated at once, NumPy's and Numba's included."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print a Markdown table, each row as it arrives. Floats get three significant digits."""
    if title:
        print(f"### {title}\n")
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)
    print()


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"
    return str(value)


def mog2_masks(video: Iterable[Array]) -> list[Array]:
    """Return the masks of OpenCV's MOG2 with its defaults and a 5x5 median filter.

    They are uint8, with 127 on shadows, which `fastbg.metrics.score` reads as background.
    """
    import cv2

    model = cv2.createBackgroundSubtractorMOG2()
    return [cv2.medianBlur(model.apply(frame), 5) for frame in video]


def online_masks(video: Iterable[Array], **options: Any) -> list[Array]:
    """Return the masks of `OnlineSTRPCA`, fed one frame at a time."""
    model = fastbg.OnlineSTRPCA(**options)
    return [model.update(frame).mask for frame in video]


def frame_seconds(video: Array, rounds: int = 3) -> Array:
    """Return the time of each online update: its least in several runs, to leave out noise."""
    seconds = np.empty((rounds, len(video)))
    for row in seconds:
        model = fastbg.OnlineSTRPCA()
        for t, frame in enumerate(video):
            start = time.perf_counter()
            model.update(frame).mask  # noqa: B018
            row[t] = time.perf_counter() - start
    return seconds.min(axis=0)


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser that takes the footage folder as `--data`."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, default=Path("../shared/data"), help="the footage")
    return arguments


def print_tables(description: str | None, *tables: Callable[[Path], None]) -> None:
    """Run the functions that the command line names, or all, each on the footage folder."""
    by_name = {table.__name__: table for table in tables}
    arguments = parser(description)
    arguments.add_argument("tables", nargs="*", default=by_name, help=f"of: {' '.join(by_name)}")
    options = arguments.parse_args()
    for name in options.tables:
        by_name[name](options.data)


def labelled(folder: Path, start: int = 0, stop: int | None = None) -> tuple[Array, Callable]:
    """Return frames `start` to `stop` of a scene's folder, and a function from masks to their F."""
    video = fastbg.read(folder / "video.mp4", start=start, stop=stop)
    with np.load(folder / "truth.npz") as truth:
        numbers = truth["frames"] - start
        inside = (numbers >= 0) & (numbers < len(video))
        numbers, labels = numbers[inside], truth["labels"][inside]
    return video, lambda masks: score(np.asarray(masks)[numbers], labels).f_measure
