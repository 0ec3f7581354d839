"""Principal component pursuit (Candes, Li, Ma and Wright), by Lin, Chen and Ma's inexact ALM."""

from typing import Unpack

from numpy.typing import ArrayLike

from fastbg._core.clip import Clip, Common
from fastbg.linalg.lowrank import MatrixStep
from fastbg.linalg.spectral import soft
from fastbg.methods.common import method
from fastbg.methods.matrix import IALM_MU0, IALM_RHO, MatrixProblem
from fastbg.methods.solver import MAX_ITER
from fastbg.scene.separation import Separation


@method
def pcp(
    video: ArrayLike,
    *,
    sparsity: float = 1.0,
    rho: float = IALM_RHO,
    tol: float | None = None,
    max_iter: int = MAX_ITER,
    **common: Unpack[Common],
) -> Separation:
    """Minimise `|B|_* + lam |F|_1` subject to `D = B + F`.

    Examples:
        >>> matrix, low_rank, _ = fastbg.datasets.planted(80, 80, rank=2)
        >>> np.allclose(fastbg.pcp(matrix).background, low_rank, atol=1e-3)
        True

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`, or a matrix of one frame a row. NaN is missing.
        sparsity: `lam`, in units of `1 / sqrt(max(m, n))`. More gives a sparser foreground.
        rho: The growth of mu in each iteration. Nearer 1 is slower, and ends nearer the minimum.
        tol: The residual and the change at which to stop, relative to the norm of the data.
            By default 1e-4, or 1e-8 for a plain float64 matrix.
        max_iter: The most iterations. Stopping there warns.
    """
    problem = MatrixProblem(Clip.of(video, common, matrix=True), sparsity, tol, max_iter)
    schedule = problem.schedule(IALM_MU0 / problem.unit, rho)
    step = MatrixStep(problem.data, soft, tol=problem.tol)
    return problem.result("pcp", problem.solve(step, schedule), schedule)
