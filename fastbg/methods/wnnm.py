"""Robust PCA by weighted nuclear norm minimisation (Gu, Xie, Meng, Zuo, Feng and Zhang)."""

from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip, Common, require_positive
from fastbg.linalg.lowrank import MatrixStep
from fastbg.methods.common import method
from fastbg.methods.matrix import MatrixProblem
from fastbg.methods.solver import MAX_ITER
from fastbg.scene.separation import Separation

RHO = 1.3
#: The first step keeps the singular values above this share of the largest. The rest join as mu
#: grows, by which time F holds the gross errors that would otherwise join with them.
_FIRST_CUTOFF = 0.8


def wnnm_rule(values: Array, step: float, weight: float) -> Array:
    """Return the fixed point of shrinking each value by `step * weight` over its result."""
    discriminant = values**2 - 4 * step * weight
    return np.where(discriminant >= 0, (values + np.sqrt(np.abs(discriminant))) / 2, 0)


@method
def wnnm(
    video: ArrayLike,
    *,
    weight: float = 0.2,
    sparsity: float = 1.0,
    rho: float = RHO,
    tol: float | None = None,
    max_iter: int = MAX_ITER,
    **common: Unpack[Common],
) -> Separation:
    """Minimise `sum_i w_i s_i(B) + lam |F|_1` subject to `D = B + F`, with `w_i = c / s_i(B)`.

    Examples:
        >>> matrix, low_rank, _ = fastbg.datasets.planted(80, 80, rank=2)
        >>> result = fastbg.wnnm(matrix)
        >>> result.history[-1].rank, np.allclose(result.background, low_rank, atol=1e-3)
        (2, True)

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`, or a matrix of one frame a row. NaN is missing.
        weight: `c`, in units of the weakest singular value that is clearly background: in
            ordinary video, the largest. More gives a lower rank.
        sparsity: `lam`, in units of `1 / sqrt(max(m, n))`. More gives a sparser foreground.
        rho: The growth of mu in each iteration.
        tol: As for `pcp`.
        max_iter: The most iterations. Stopping there warns.
    """
    require_positive(weight=weight)
    problem = MatrixProblem(Clip.of(video, common, matrix=True), sparsity, tol, max_iter)
    problem.start_clear_of_errors()
    schedule = problem.schedule(4 * weight / (_FIRST_CUTOFF**2 * problem.unit), rho)
    step = MatrixStep(
        problem.data, partial(wnnm_rule, weight=weight * problem.unit), tol=problem.tol
    )
    return problem.result("wnnm", problem.solve(step, schedule), schedule, weight=weight)
