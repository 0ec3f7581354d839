"""eLLp-L1-TV: robust PCA with the extended LLp rank and a total variation on the background."""

import math
from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip, Common, require_positive
from fastbg.errors import InputError
from fastbg.linalg.checks import require_weight
from fastbg.linalg.lowrank import MatrixStep
from fastbg.linalg.spectral import soft
from fastbg.linalg.tv import TotalVariation
from fastbg.methods.common import method
from fastbg.methods.matrix import MatrixProblem
from fastbg.methods.solver import MAX_ITER
from fastbg.scene.separation import Separation

#: The first mu, over the largest singular value, and its growth. The paper gives neither.
MU0, RHO = 2.5, 1.3
#: Copies of the video for the TV term: the smooth copy, its multiplier and two duals.
_TV_ARRAYS = 4


def ellp_rule(values: Array, step: float, previous: Array, p: float, gamma: float) -> Array:
    """Shrink each value by the penalty's slope at its previous result. A zero never returns."""
    x = previous / gamma
    with np.errstate(divide="ignore"):
        slopes = p / (math.log(2) * (x ** (1 - p) + x))
    return np.maximum(values - step * slopes, 0)


@method
def ellp_tv(
    video: ArrayLike,
    *,
    p: float = 0.8,
    gamma: float = 0.5,
    tv: float = 0.1,
    penalty: Literal["ellp", "nuclear"] = "ellp",
    sparsity: float = 1.0,
    rho: float = RHO,
    tol: float | None = None,
    max_iter: int = MAX_ITER,
    **common: Unpack[Common],
) -> Separation:
    """Minimise `sum_i log2(1 + s_i(B)^p) + lam |F|_1 + tau TV(B)` subject to `D = B + F`.

    D is measured in units of gamma, which makes the penalty the paper's at any size and scale.

    Examples:
        >>> scene = fastbg.datasets.Scene(20, 24, 32, speed=4)
        >>> result = fastbg.ellp_tv(scene.video)
        >>> result.converged, fastbg.metrics.score(result.mask, scene.mask).f_measure > 0.8
        (True, True)

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`, or a matrix of one frame a row. NaN is missing.
        p: Above 0, and up to 1. Near 0 the penalty is the rank.
        gamma: Where the penalty bends, in units of the weakest singular value that is clearly
            background: in ordinary video, the largest.
        tv: `tau`, in units of `lam`. 0 gives the baseline eLLp-L1. In a plain matrix, the
            variation is along each row.
        penalty: `"nuclear"` gives the baseline LRl1TV.
        sparsity: `lam`, in units of `1 / sqrt(max(m, n))`. More gives a sparser foreground.
        rho: The growth of mu in each iteration.
        tol: As for `pcp`.
        max_iter: The most iterations. Stopping there warns.
    """
    require_positive(gamma=gamma)
    require_weight(tv=tv)
    if not 0 < p <= 1:
        raise InputError(f"p is {p}; pass a number above 0, up to 1")
    if penalty not in ("ellp", "nuclear"):
        raise InputError(f"penalty is {penalty!r}; pass 'ellp' or 'nuclear'")
    clip = Clip.of(video, common, matrix=True)
    problem = MatrixProblem(clip, sparsity, tol, max_iter, _TV_ARRAYS if tv else 0)
    problem.start_clear_of_errors()
    schedule = problem.schedule(MU0 / problem.unit, rho)

    def reweighted(values: Array, step: float) -> Array:
        # The first step's input is the first B.
        previous = shrink.values[:, : values.shape[1]] if shrink.values.any() else values
        return ellp_rule(values, step, previous, p, gamma * problem.unit)

    shrink = MatrixStep(problem.data, reweighted if penalty == "ellp" else soft, tol=problem.tol)
    smoothing = TotalVariation(problem.start, tv * problem.lam) if tv else None
    solution = problem.solve(shrink, schedule, smoothing)
    return problem.result("ellp_tv", solution, schedule, p=p, gamma=gamma, tv=tv, penalty=penalty)
