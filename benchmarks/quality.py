"""Mask quality on labelled footage: beside the peers, without each stage, and on altered copies."""

import contextlib
import csv
import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import fastbg
from benchmarks.harness import online_masks, print_table, print_tables
from fastbg._core.arrays import Array
from fastbg.linalg.admm import Solution
from fastbg.metrics import score
from fastbg.scene import tuning

SUITES = ("scenes", "hard", "wallflower", "moving")


def _no_cut(detector: Any, time: int, *_: object) -> int:
    detector.time = time
    return time


def _plain_pca(brightness: Array, *, weights: Array, **_: object) -> Solution:
    """Leave the weighted data as it is, so that its principal components are the patterns."""
    return Solution(brightness * weights[..., None], [], True)


#: What switches each stage off: options, or constants of `fastbg.scene`.
ABLATIONS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "alignment": {"stabilize": False},
    "shots": {"cuts.CutDetector._judge": _no_cut},
    "choice of frames for the still": {"still.CHOSEN_SHARE": 1},
    "ghost removal": {"fitting.GHOST_ROUNDS": 0},
    "STRPCA's lighting patterns": {"lighting.RANK": 0},
    "the solver, for a weighted PCA": {"lighting.solve_strpca": _plain_pca},
    "the solver's patch graph": {"spatial": 0},
    "the solver's frame graph": {"temporal": 0},
    "refits without the objects": {"fitting.REFITS": 0},
    "the graph of places that look alike": {
        "tuning.GUESSING": tuning.GUESSING._replace(over_alike=1e9)
    },
    "the allowance for sway": {"tuning.FLOORS": tuning.FLOORS._replace(most_sway=1.0)},
    "the evidence's graph": {"tuning.OUTLINING": tuning.OUTLINING._replace(longest_edge=0.0)},
    "cast shadows": {"tuning.SHADING": tuning.SHADING._replace(bias=-math.inf)},
}

Labelled = tuple[Array, Array, Array]  # a video, the numbers of its labelled frames, the labels


@cache
def load(folder: Path) -> Labelled:
    with np.load(folder / "truth.npz") as truth:
        return fastbg.read(folder / "video.mp4"), truth["frames"], truth["labels"]


def peers(suite: Path) -> dict[str, dict[str, float]]:
    with (suite / "peers.tsv").open(newline="") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    return {row.pop("scene"): {peer: float(f) for peer, f in row.items()} for row in rows}


def f_measure(scene: Labelled, masks_of: Callable[[Array], Any]) -> float:
    video, numbers, labels = scene
    return score(np.asarray(masks_of(video))[numbers], labels).f_measure


def batch_masks(video: Array, **options: Any) -> Array:
    return fastbg.strpca(video, **options).mask


def scenes(data: Path) -> None:
    for suite in SUITES:
        rows = {}
        for name, others in peers(data / suite).items():
            ours = [f_measure(load(data / suite / name), m) for m in (batch_masks, online_masks)]
            rows[name] = [*ours, *others.values()]
        rows["mean"] = np.mean(list(rows.values()), axis=0)
        table = ([name, *map("{:.3f}".format, f)] for name, f in rows.items())
        print_table(["scene", "strpca", "online", *others], table, f"F on {suite}")


def ablation(data: Path) -> None:
    folders = [data / suite / name for suite in SUITES for name in peers(data / suite)]
    suites = np.array([folder.parent.name for folder in folders])

    def rows() -> Iterator[list[object]]:
        whole = None
        for stage, changes in ABLATIONS.items():
            options = {key: value for key, value in changes.items() if "." not in key}
            with contextlib.ExitStack() as patches:
                for key in changes.keys() - options:
                    patches.enter_context(patch(f"fastbg.scene.{key}", changes[key]))
                f = np.array([f_measure(load(x), partial(batch_masks, **options)) for x in folders])
            whole = f if whole is None else whole
            worst = (f - whole).argmin()
            loss = f"{folders[worst].name}, {f[worst] - whole[worst]:+.3f}" if changes else ""
            yield [stage, *(f"{f[suites == suite].mean():.3f}" for suite in SUITES), loss]

    print_table(["switched off", *SUITES, "worst loss"], rows(), "Ablation")


def resize(factor: float, video: Array, numbers: Array, labels: Array) -> Labelled:
    import cv2

    def each(pictures: Array, how: int) -> Array:
        return np.stack(
            [cv2.resize(p, None, fx=factor, fy=factor, interpolation=how) for p in pictures]
        )

    how = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return each(video, how), numbers, each(labels, cv2.INTER_NEAREST_EXACT)


def add_noise(deviation: float, video: Array, numbers: Array, labels: Array) -> Labelled:
    normal = partial(np.random.default_rng(0).standard_normal, video.shape[1:], np.float32)
    noisy = [
        (frame + deviation * normal()).round().clip(0, 255).astype(np.uint8) for frame in video
    ]
    return np.stack(noisy), numbers, labels


def cut_to_30(video: Array, numbers: Array, labels: Array) -> Labelled:
    """Keep the 30 frames around the labelled frame with the most foreground."""
    busiest = numbers[(labels == 255).sum(axis=(1, 2)).argmax()]
    first = np.clip(busiest - 15, 0, len(video) - 30)
    kept = (numbers >= first) & (numbers < first + 30)
    return video[first : first + 30], numbers[kept] - first, labels[kept]


ALTERATIONS: dict[str, Callable[..., Labelled]] = {
    "none": lambda *scene: scene,
    "flipped": lambda video, numbers, labels: (video[:, :, ::-1], numbers, labels[:, :, ::-1]),
    "reversed in time": lambda video, numbers, labels: (video[::-1], -1 - numbers, labels),
    "halved in size": partial(resize, 0.5),
    "doubled in size": partial(resize, 2.0),
    "noise of 5 levels added": partial(add_noise, 5),
    "noise of 10 levels added": partial(add_noise, 10),
    "grey": lambda video, *truth: (video @ np.float32([0.299, 0.587, 0.114]), *truth),
    "cut to 30 frames": cut_to_30,
}


def alterations(data: Path) -> None:
    folders = [data / SUITES[0] / name for name in peers(data / SUITES[0])]
    rows = (
        [name, f"{np.mean([f_measure(alter(*load(x)), batch_masks) for x in folders]):.3f}"]
        for name, alter in ALTERATIONS.items()
    )
    print_table(["alteration", "mean F"], rows, "Altered copies of the scenes")


def online(data: Path) -> None:
    folders = [data / SUITES[0] / name for name in peers(data / SUITES[0])]

    def row(options: dict[str, Any]) -> list[object]:
        f = {x.name: f_measure(load(x), partial(online_masks, **options)) for x in folders}
        return [options or "defaults", f"{np.mean(list(f.values())):.3f}", f"{f['clouds']:.3f}"]

    choices = [{}, {"basis_update": "gradient"}, {"modes": (1, 2, 3)}]
    print_table(["options", "mean F", "clouds"], map(row, choices), "Forms of O-STRPCA")


if __name__ == "__main__":
    print_tables(__doc__, scenes, ablation, alterations, online)
