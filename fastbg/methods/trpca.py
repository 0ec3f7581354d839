"""Tensor robust PCA (Lu, Feng, Chen, Liu, Lin and Yan): STRPCA without its graphs."""

from typing import Unpack

from numpy.typing import ArrayLike

from fastbg._core.clip import Clip, Common
from fastbg.methods.common import method
from fastbg.methods.solver import MAX_ITER, TENSOR_SPARSITY, TOL, solve_tensor
from fastbg.scene.separation import Separation


@method
def trpca(
    video: ArrayLike,
    *,
    sparsity: float = TENSOR_SPARSITY,
    shrink_mean: bool = False,
    rho: float | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    **common: Unpack[Common],
) -> Separation:
    """Minimise `|B|_TNN + lam |F|_1` subject to `X = B + F`.

    Examples:
        >>> scene = fastbg.datasets.Scene(20, 24, 32, speed=4)
        >>> result = fastbg.trpca(scene.video)
        >>> result.converged, fastbg.metrics.score(result.mask, scene.mask).f_measure > 0.8
        (True, True)

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`. Each channel is its own tensor. NaN is missing.
        sparsity: `lam`, in units of Lu's `1 / sqrt(max(H, W) T)`. More gives a sparser foreground.
        shrink_mean: Penalise the mean picture too. With `sparsity=1`, that is Lu's problem.
        rho: The growth of mu in each iteration. Nearer 1 is slower, and ends nearer the minimum.
            By default 1.2, or 1.05 for a `tol` under 1e-6.
        tol: The residual and the change at which to stop, relative to the norm of the data.
        max_iter: The most iterations. Stopping there warns.
    """
    return solve_tensor(
        Clip.of(video, common),
        "trpca",
        sparsity=sparsity,
        spatial=0.0,
        temporal=0.0,
        shrink_mean=shrink_mean,
        rho=rho,
        tol=tol,
        max_iter=max_iter,
    )
