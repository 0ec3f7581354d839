"""The experiments of the compressed DMD paper, on the footage at hand."""

from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

import fastbg
from benchmarks.harness import labelled, parser, print_table, race
from fastbg.datasets import Scene
from fastbg.methods.dmd.sketch import Sensing

#: Batches, by scene and first frame. What stands in that frame decides which fit is better.
BUSY_START = ("highway", 800), ("canoe", 980), ("highwayI", 0), ("peds", 0)
EMPTY_START = ("canoe", 800), ("office", 550), ("hall", 0), ("ibm", 0), ("caviar2", 0)
_SEEDS = 10


def clips(data, batches):
    return [labelled(data / "scenes" / name, start, start + 200) for name, start in batches]


def still(method, video, **options):
    return method(video, **options).still


def selection_rows(batches):
    paper = {"fit": "first"}
    variants = {
        "cdmd, zero mode, first frame": partial(fastbg.cdmd, selection="zero", **paper),
        "cdmd, OMP, first frame (the paper)": partial(fastbg.cdmd, **paper),
        "dmd, OMP, first frame": partial(fastbg.dmd, **paper),
        "cdmd, zero mode, median": partial(fastbg.cdmd, selection="zero"),
        "cdmd, OMP, median (the default)": fastbg.cdmd,
        "cdmd, cross-validated, median": partial(fastbg.cdmd, selection="cv"),
        "dmd, OMP, median": fastbg.dmd,
    }
    for name, method in variants.items():
        scores = [f_measure(method(video).mask) for video, f_measure in batches]
        yield name, *scores, np.mean(scores)


def sensing_rows(video, f_measure):
    for sensing in get_args(Sensing):
        cheap = sensing in ("sparse", "pixel")
        for samples in (100, 1000) if cheap or sensing == "gaussian" else (1000,):
            run = partial(fastbg.cdmd, video, sensing=sensing, samples=samples)
            scores = [f_measure(run(seed=seed).mask) for seed in range(_SEEDS if cheap else 2)]
            (seconds,) = race({"": lambda run=run: run().still}, budget=0.5).values()
            spread = f"{np.std(scores, ddof=1):.3f}" if cheap else ""
            yield sensing, samples, len(video) / seconds, np.mean(scores), spread


def resolution_rows():
    for height, width in (240, 320), (480, 720), (720, 1280), (1080, 1920):
        video = Scene(200, height, width, colour=False).video
        jobs = {name: partial(still, getattr(fastbg, name), video) for name in ("cdmd", "dmd")}
        compressed, exact = race(jobs, budget=2).values()
        yield f"{width}x{height}", 200 / compressed, 200 / exact, exact / compressed


def main(data: Path) -> None:
    for title, batches in ("holds objects", BUSY_START), ("is empty, or nearly", EMPTY_START):
        print_table(
            ["", *(f"{name} {start}" for name, start in batches), "mean"],
            selection_rows(clips(data, batches)),
            f"DMD: F by the choice of modes, where the first frame {title}",
        )
    ((highway, f_measure),) = clips(data, BUSY_START[:1])
    print_table(
        ["sensing", "samples", "frames/s", "mean F", "deviation over seeds"],
        sensing_rows(np.ascontiguousarray(highway[..., 1]), f_measure),
        "DMD: sensing matrices, on highway in grey; speed is without masks",
    )
    print_table(
        ["size", "cdmd frames/s", "dmd frames/s", "ratio"],
        resolution_rows(),
        "DMD: the still image of 200 generated grey frames",
    )


if __name__ == "__main__":
    main(parser(__doc__).parse_args().data)
