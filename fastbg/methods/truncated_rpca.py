"""Robust PCA with the truncated nuclear norm, by the two-step scheme of Chen, Zhao and Cao."""

from typing import Unpack

from numpy.typing import ArrayLike

from fastbg._core.clip import Clip, Common, require_positive
from fastbg.errors import InputError
from fastbg.linalg.admm import Iteration, Solution, distance, norm
from fastbg.linalg.checks import require_count
from fastbg.linalg.lowrank import TruncatedStep
from fastbg.methods.common import method
from fastbg.methods.matrix import IALM_MU0, IALM_RHO, MatrixProblem
from fastbg.methods.solver import MAX_ITER
from fastbg.scene.separation import Separation

#: The outer tolerance over the inner. Below it, outer steps only trade noise between B and F.
_OUTER_SLACK = 30


@method
def truncated_rpca(
    video: ArrayLike,
    *,
    rank: int = 1,
    outer_tol: float | None = None,
    sparsity: float = 1.0,
    rho: float = IALM_RHO,
    tol: float | None = None,
    max_iter: int = MAX_ITER,
    **common: Unpack[Common],
) -> Separation:
    """Minimise `sum_{i > r} s_i(B) + lam |F|_1` subject to `D = B + F`.

    The outer step fixes the leading r singular vectors of B. The inner step solves the convex
    problem that is left. They alternate until B stops changing.

    Examples:
        >>> matrix, low_rank, _ = fastbg.datasets.planted(80, 80, rank=2)
        >>> np.allclose(fastbg.truncated_rpca(matrix, rank=2).background, low_rank, atol=1e-3)
        True

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`, or a matrix of one frame a row. NaN is missing.
        rank: `r`, the number of singular values that go free. Keep it at or below the true
            rank: spare ones go on to fit the foreground.
        outer_tol: The change in B between outer steps at which to stop, relative to the norm of
            the data. By default 30 times `tol`.
        sparsity: `lam`, in units of `1 / sqrt(max(m, n))`. More gives a sparser foreground.
        rho: The growth of mu in each iteration.
        tol: As for `pcp`.
        max_iter: The most inner iterations in all. Stopping there warns.
    """
    require_count(rank=rank)
    require_positive(outer_tol=outer_tol)
    clip = Clip.of(video, common, matrix=True)
    frames, values = len(clip.frames), clip.frames[0].size
    if rank >= min(frames, values):
        raise InputError(
            f"rank is {rank}, which leaves nothing to penalise in {frames} frames of {values} "
            f"values; pass a rank below {min(frames, values)}, or more data"
        )
    problem = MatrixProblem(clip, sparsity, tol, max_iter, extra_arrays=1)
    problem.start_clear_of_errors()
    schedule = problem.schedule(IALM_MU0 / problem.unit, rho)
    outer_tol = outer_tol or _OUTER_SLACK * problem.tol

    history: list[Iteration] = []
    low_rank, size, converged = problem.start, norm(problem.data), False
    while not converged and len(history) < max_iter:
        step = TruncatedStep(low_rank, rank, tol=problem.tol)
        inner = problem.solve(step, schedule, spent=len(history))
        history += inner.history
        if not inner.converged:  # a run that was cut short is worse than the last whole one
            low_rank = inner.low_rank if low_rank is problem.start else low_rank
            break
        converged = distance(inner.low_rank, low_rank) <= outer_tol * size
        low_rank = inner.low_rank
    solution = Solution(low_rank, history, converged)
    return problem.result("truncated_rpca", solution, schedule, rank=rank, outer_tol=outer_tol)
