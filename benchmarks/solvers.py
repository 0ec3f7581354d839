"""The ADMM methods beside their plain NumPy twins, and `pcp` beside its peers.

Everything gets the same grey float32 frames of highway and every core. At full size the twins
take minutes: name some methods, or pass --shrink.
"""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import fastbg
from benchmarks.harness import parser, peak_bytes, print_table, race
from fastbg._core.arrays import Array
from tests.naive import solvers as twins
from tests.naive.objectives import objective

#: How many frames each method is timed on.
FRAMES = {
    "trpca": 100,
    "strpca_admm": 100,
    "pcp": 200,
    "truncated_rpca": 200,
    "wnnm": 200,
    "gamma_rpca": 200,
    "ellp_tv": 200,
}
TOL = 1e-4


def timed(job: Callable[[], Array]) -> tuple[float, Array]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def apart(background: Array, other: Array) -> str:
    return f"{np.linalg.norm(background - other) / np.linalg.norm(other):.1e}"


def twin_rows(names: list[str], video: Array) -> Iterator[list[object]]:
    for name in names:
        clip = video[: FRAMES[name]]
        ours = partial(getattr(fastbg, name), clip, tol=TOL, data_range=1)
        result = ours()  # compiles
        seconds = race({name: lambda ours=ours: ours().background})[name]
        twin_seconds, twin = timed(partial(getattr(twins, name), clip, tol=TOL))
        values = (objective(name, result.parameters, clip, b) for b in (result.background, twin))
        yield [
            f"`{name}`",
            len(clip),
            seconds,
            twin_seconds,
            f"{twin_seconds / seconds:.1f}x",
            *(f"{value:.6g}" for value in values),
            apart(result.background, twin),
        ]


def peer_rows(video: Array) -> Iterator[list[object]]:
    from pyrpca import rpca_pcp_ialm
    from rpca import RobustPCA

    columns = twins.matrix(video)  # pyrpca's SVD is far faster on a tall matrix than on a wide one

    def pyrpca(matrix: Array) -> Array:
        return rpca_pcp_ialm(matrix, 1 / math.sqrt(max(matrix.shape)), tol=TOL, verbose=False)[0].T

    def accaltproj() -> Array:
        with contextlib.redirect_stdout(None):
            model = RobustPCA(n_components=2, tol=TOL, verbose=False).fit(columns.T)
        return model.low_rank_ + model.mean_

    def ours() -> Array:
        return fastbg.pcp(video, tol=TOL).background.reshape(len(video), -1)

    background = ours()
    seconds = race({"pcp": ours})["pcp"]
    yield ["`fastbg.pcp`", seconds, "", peak_bytes(ours) / 1e6, ""]
    peers = {
        "pyrpca, float32": partial(pyrpca, columns),
        "pyrpca, float64": partial(pyrpca, columns.astype(np.float64)),
        "rpca (AccAltProj, rank 2: another problem)": accaltproj,
    }
    for name, job in peers.items():
        runs = []  # these allocate few arrays, so tracing them costs no time to speak of
        peak = peak_bytes(lambda job=job, runs=runs: runs.append(timed(job)))
        peer_seconds, theirs = runs[0]
        yield [
            name,
            peer_seconds,
            f"{peer_seconds / seconds:.1f}x",
            peak / 1e6,
            apart(background, theirs),
        ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="*", help=f"any of: peers {' '.join(FRAMES)}")
    arguments.add_argument("--shrink", type=int, default=1, help="keep every n-th row and column")
    options = arguments.parse_args()
    names = options.names or ["peers", *FRAMES]
    grey = fastbg.read(options.data / "scenes/highway/video.mp4", start=800, stop=1000, grey=True)
    video = grey[:, :: options.shrink, :: options.shrink] / np.float32(255)
    size = f"{video.shape[2]}x{video.shape[1]}, tolerance {TOL:g}"
    if "peers" in names:
        header = ["", "seconds", "over `pcp`", "peak MB", "backgrounds apart"]
        print_table(header, peer_rows(video), f"`pcp` and its peers, {len(video)} frames of {size}")
    if methods := [name for name in names if name != "peers"]:
        header = ["method", "frames", "seconds", "twin's seconds", "speed-up"]
        header += ["objective", "twin's objective", "backgrounds apart"]
        print_table(header, twin_rows(methods, video), f"The solvers and their twins, {size}")


if __name__ == "__main__":
    main()
