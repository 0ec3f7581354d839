"""Robust PCA with the gamma-norm as its rank (Kang, Peng and Cheng)."""

from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip, Common, require_positive
from fastbg.errors import InputError
from fastbg.linalg.lowrank import MatrixStep
from fastbg.methods.common import method
from fastbg.methods.matrix import MatrixProblem
from fastbg.methods.solver import MAX_ITER
from fastbg.scene.separation import Separation

RHO = 1.1
#: Rounds of reweighting in one low-rank step. Values that survive settle in two or three.
_ROUNDS = 10


def gamma_rule(values: Array, step: float, gamma: float) -> Array:
    """Shrink each value by the penalty's slope at its result, starting from a result of 0."""
    shrunk = np.zeros_like(values)
    for _ in range(_ROUNDS):
        shrunk = np.maximum(values - step * gamma * (1 + gamma) / (gamma + shrunk) ** 2, 0)
    return shrunk


@method
def gamma_rpca(
    video: ArrayLike,
    *,
    gamma: float = 0.1,
    cutoff: float = 0.5,
    sparsity: float = 1.0,
    rho: float = RHO,
    tol: float | None = None,
    max_iter: int = MAX_ITER,
    **common: Unpack[Common],
) -> Separation:
    """Minimise `sum_i (1 + g) s_i(B) / (g + s_i(B)) + lam |F|_1` subject to `D = B + F`.

    Examples:
        >>> matrix, low_rank, _ = fastbg.datasets.planted(80, 80, rank=2)
        >>> result = fastbg.gamma_rpca(matrix)
        >>> result.history[-1].rank, np.allclose(result.background, low_rank, atol=1e-3)
        (2, True)

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`, or a matrix of one frame a row. NaN is missing.
        gamma: `g`. Near 0 the penalty is the rank, and for large values the nuclear norm.
        cutoff: Sets the first mu, so that B starts from the singular values above this share of
            the weakest that is clearly background: in ordinary video, the largest. Few others
            join them later.
        sparsity: `lam`, in units of `1 / sqrt(max(m, n))`. More gives a sparser foreground.
        rho: The growth of mu in each iteration.
        tol: As for `pcp`.
        max_iter: The most iterations. Stopping there warns.
    """
    require_positive(gamma=gamma)
    if not 0 < cutoff < 1:
        raise InputError(f"cutoff is {cutoff}; pass a share between 0 and 1")
    problem = MatrixProblem(Clip.of(video, common, matrix=True), sparsity, tol, max_iter)
    problem.start_clear_of_errors()
    slope_at_zero = (1 + gamma) / gamma
    schedule = problem.schedule(slope_at_zero / (cutoff * problem.unit), rho)
    step = MatrixStep(problem.data, partial(gamma_rule, gamma=gamma), tol=problem.tol)
    solution = problem.solve(step, schedule)
    return problem.result("gamma_rpca", solution, schedule, gamma=gamma, cutoff=cutoff)
