"""Repeat the four papers' experiments on the footage at hand. Name some to run only those."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import fastbg
from benchmarks import papers_dmd
from benchmarks.harness import labelled, parser, print_table
from fastbg._core.arrays import Array
from fastbg.datasets import planted
from fastbg.io.images import read_image

#: Grey levels. The papers do not say how they threshold, so each result gets the best of these.
THRESHOLDS = (0.25, 1, 5, 10, 15, 20, 25, 30, 40, 50)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)

Clip = tuple[Array, Callable]


def grey(folder: Path, start: int, stop: int) -> Clip:
    video, f_of = labelled(folder, start, stop)
    return video @ LUMA, f_of


def scores(method: Callable, clip: Clip) -> list[float]:
    """Return F by the best threshold on the foreground, and F by `segment`."""
    video, f_of = clip
    result = method(video, data_range=255)
    size = np.abs(result.foreground)
    return [max(f_of(size > threshold) for threshold in THRESHOLDS), f_of(result.mask)]


def score_table(
    title: str, first: str, methods: dict[str, Callable], clips: dict[str, Clip]
) -> None:
    header = [first, *(f"{name}, {by}" for name in clips for by in ("threshold", "`segment`"))]
    rows = (
        [name, *(f for clip in clips.values() for f in scores(method, clip))]
        for name, method in methods.items()
    )
    print_table(header, rows, title)


def recovery(_: Path) -> None:
    def rows() -> Iterator[list[object]]:
        for side in 200, 600, 1000, 1300:
            rank = side // 20
            matrix, low_rank, _ = planted(side, side, rank=rank, corrupt=0.05)
            row: list[object] = [side, rank]
            for method in fastbg.pcp, partial(fastbg.truncated_rpca, rank=rank):
                start = time.perf_counter()
                result = method(matrix, tol=1e-7)
                error = np.linalg.norm(result.background - low_rank) / np.linalg.norm(low_rank)
                row += [f"{error:.1e}", result.history[-1].rank, time.perf_counter() - start]
            yield row

    columns = [f"{m} {what}" for m in ("PCP", "truncated") for what in ("error", "rank", "seconds")]
    print_table(["side", "rank", *columns], rows(), "Planted recovery, 5% corrupt, tolerance 1e-7")


def few_frames(data: Path) -> None:
    video = fastbg.read(data / "scenes/hall/video.mp4") @ LUMA
    truth = read_image(data / "scenes/hall/background.png") @ LUMA
    samples = {
        "every 8th": video[::8][:35],
        "frames 40-74": video[40:75],
        "frames 150-184": video[150:185],
    }
    rows = (
        [
            name,
            *(
                np.std(getattr(fastbg, name)(v).background - truth, mean=0)
                for v in samples.values()
            ),
        ]
        for name in ("pcp", "truncated_rpca", "median")
    )
    title = "Backgrounds from 35 frames of hall: root-mean-square error in grey levels"
    print_table(["method", *samples], rows, title)


def ellp(data: Path) -> None:
    highway = {"highway": grey(data / "scenes/highway", 800, 1000)}
    methods = {
        "PCP": fastbg.pcp,
        "WNNM": fastbg.wnnm,
        "LRl1TV": partial(fastbg.ellp_tv, penalty="nuclear"),
        "gamma-RPCA": fastbg.gamma_rpca,
        "eLLp-L1": partial(fastbg.ellp_tv, tv=0),
        "eLLp-L1-TV": fastbg.ellp_tv,
    }
    office = {"office": grey(data / "scenes/office", 500, 700)}
    score_table("eLLp-L1-TV and its baselines: F", "method", methods, highway | office)

    lam = highway["highway"][0][0].size ** -0.5
    taus = {
        f"{tau:.2g}": partial(fastbg.ellp_tv, tv=tau / lam)
        for tau in (0.1 * lam, 0.001, 0.005, 0.01, 0.1)
    }
    score_table("eLLp-L1-TV by its absolute tau: F", "tau", taus, highway)
    powers = {f"{p:g}": partial(fastbg.ellp_tv, p=p) for p in (0.1, 0.3, 0.5, 0.8, 1)}
    score_table("eLLp-L1-TV by p: F", "p", powers, highway)


def as_printed(video: Array, *, lu: bool, **common: float) -> fastbg.Separation:
    """STRPCA with the paper's constants, but optionally with Lu's lam."""
    lus = (max(video.shape[1:]) * len(video)) ** -0.5
    lam = lus if lu else max(video.shape) ** -0.5
    weights = {"sparsity": lam / lus, "spatial": 0.9 / lam, "temporal": 1.5 / lam}
    return fastbg.strpca_admm(
        video, **weights, shrink_mean=True, mu0=0.01, mu_max=10, tol=1e-3, **common
    )


def ablation(data: Path) -> None:
    def around_its_label(folder: Path) -> Clip:
        with np.load(folder / "truth.npz") as truth:
            stop = int(truth["frames"][0]) + 1
        return grey(folder, max(stop - 120, 0), stop)

    highway = grey(data / "scenes/highway", 800, 900)
    wallflower = [around_its_label(f.parent) for f in sorted(data.glob("wallflower/*/truth.npz"))]
    methods = {
        "STRPCA": fastbg.strpca_admm,
        "S-TRPCA": partial(fastbg.strpca_admm, temporal=0),
        "T-TRPCA": partial(fastbg.strpca_admm, spatial=0),
        "TRPCA": fastbg.trpca,
        "SRPCA": partial(fastbg.strpca_admm, tensor=False),
        "STRPCA as printed": partial(as_printed, lu=False),
        "STRPCA as printed, but Lu's lam": partial(as_printed, lu=True),
    }
    rows = (
        [name, *scores(method, highway), *np.mean([scores(method, c) for c in wallflower], axis=0)]
        for name, method in methods.items()
    )
    columns = [f"{n}, {by}" for n in ("highway", "Wallflower") for by in ("threshold", "`segment`")]
    print_table(["variant", *columns], rows, "STRPCA's ablation: F")


def calibration(data: Path) -> None:
    video, f_of = grey(data / "scenes/highway", 800, 900)
    half = video[:, ::2, ::2], lambda masks: f_of(masks.repeat(2, axis=1).repeat(2, axis=2))
    changes: list[tuple[str, dict[str, float]]] = [
        ("trpca", {}),
        ("trpca", {"sparsity": 1}),
        ("trpca", {"shrink_mean": True}),
        ("wnnm", {}),
        ("wnnm", {"weight": 0.01}),
        ("gamma_rpca", {}),
        ("gamma_rpca", {"gamma": 0.01}),
    ]
    methods = {
        f"{name} {own or ''}": partial(getattr(fastbg, name), **own) for name, own in changes
    }
    score_table("Our defaults and the papers': F", "method", methods, {"highway": half})


EXPERIMENTS = {
    "recovery": recovery,
    "few-frames": few_frames,
    "ellp": ellp,
    "ablation": ablation,
    "calibration": calibration,
    "dmd": papers_dmd.main,
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="*", default=EXPERIMENTS, help=" ".join(EXPERIMENTS))
    options = arguments.parse_args()
    warnings.simplefilter("always", fastbg.ConvergenceWarning)
    for name in options.names:
        EXPERIMENTS[name](options.data)


if __name__ == "__main__":
    main()
