"""The STRPCA problem of Alawode and Javed, on arrays.

minimise  |B|_TNN + lam |F|_1 + g1 sum_j f_j' Ls_j f_j + g2 tr(F Lt F')    with  X = B + F
"""

import math

from fastbg._core.arrays import Array, Progress
from fastbg._core.jit import kernel_threads
from fastbg._core.lanes import BLOCK_VALUES
from fastbg.linalg.admm import Schedule, Solution, admm, distance, norm
from fastbg.linalg.graphs import (
    NEIGHBOURS,
    PATCH_SIZE,
    WINDOW,
    FrameGraph,
    Graph,
    WholeFrameGraph,
    WindowGraph,
)
from fastbg.linalg.layout import interleaved, planar, prepare
from fastbg.linalg.lowrank import MatrixStep, TubalStep, matrix_lambda, tensor_lambda

#: The paper's g1 and g2, taken as multiples of lam.
SPATIAL, TEMPORAL = 0.9, 1.5
#: The paper's growth of mu. At 1.5, slow objects are frozen into the background.
RHO = 1.2
#: The first threshold on F, lam / mu0, in root mean squares of what is shrunk. Much lower, and
#: objects start in B and never get out; much higher, and the first iterations do nothing.
_FIRST_THRESHOLD = 4.0


def solve_strpca(
    data: Array,
    *,
    sparsity: float,
    spatial: float = SPATIAL,
    temporal: float = TEMPORAL,
    weights: Array | None = None,
    guide: Array | None = None,
    shrink_mean: bool = False,
    tensor: bool = True,
    neighbours: int = NEIGHBOURS,
    patch_size: int = PATCH_SIZE,
    window: int | None = WINDOW,
    scale: float = 1.0,
    mu0: float | None = None,
    rho: float = RHO,
    mu_max: float | None = None,
    tol: float,
    max_iter: int,
    seed: int = 0,
    progress: Progress | None = None,
) -> Solution:
    """Return the low-rank part of `data`, in its shape and units, the history and convergence.

    Nothing is checked and nothing warns: `fastbg.strpca_admm` is the public face of this solver,
    and documents the other options.

    Args:
        data: `(T, H, W, C)`, of two or more frames. NaN is missing.
        weights: `(T, H, W)` factors on the L1 term. 0 is missing.
        guide: `(T, H, W, any)` finite values to build the graphs from, in place of `data`.
        scale: The data are divided by this for the solve.
    """
    # Waking other threads would cost a small problem more than it saves.
    with kernel_threads(1 if data.size <= BLOCK_VALUES else None):
        video, weights = prepare(data, scale, weights)
        lam = sparsity * (tensor_lambda if tensor else matrix_lambda)(video.shape)
        source = video if guide is None else planar(guide, 1.0)
        graphs: list[tuple[float, Graph]] = []
        if spatial and video[0, 0].size > 1:
            pixels: Graph = (
                WindowGraph.of(source, neighbours, patch_size, window)
                if window
                else WholeFrameGraph.of(source, neighbours, patch_size, seed)
            )
            graphs.append((spatial * lam, pixels))
        if temporal:
            graphs.append((temporal * lam, FrameGraph.of(source, neighbours, seed=seed)))

        step = (
            TubalStep(video, shrink_mean=shrink_mean, tol=tol)
            if tensor
            else MatrixStep(video, tol=tol)
        )
        mu0 = mu0 or lam / (
            _FIRST_THRESHOLD * _amplitude(video, centred=tensor and not shrink_mean)
        )
        schedule = Schedule(mu0, rho, tol, max_iter, mu_max)
        solution = admm(
            video, step, lam, schedule, weights=weights, graphs=graphs, progress=progress
        )
        del graphs, step, source, video
        return solution._replace(low_rank=interleaved(solution.low_rank, scale))


def _amplitude(video: Array, *, centred: bool) -> float:
    """Return the root mean square of what the low-rank step shrinks."""
    size = distance(video, video.mean(axis=0)) if centred else norm(video)
    return size / math.sqrt(video.size) or 1.0
