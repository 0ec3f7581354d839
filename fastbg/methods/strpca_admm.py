"""STRPCA (Alawode and Javed), solved on the video as given."""

from typing import Unpack

from numpy.typing import ArrayLike

from fastbg._core.clip import Clip, Common, require_positive
from fastbg.linalg.checks import require_count, require_weight, require_window
from fastbg.linalg.graphs import NEIGHBOURS, PATCH_SIZE, WINDOW
from fastbg.linalg.strpca import SPATIAL, TEMPORAL
from fastbg.methods.common import method
from fastbg.methods.solver import MAX_ITER, TENSOR_SPARSITY, TOL, solve_tensor
from fastbg.scene.separation import Separation


@method
def strpca_admm(
    video: ArrayLike,
    *,
    sparsity: float | None = None,
    spatial: float = SPATIAL,
    temporal: float = TEMPORAL,
    tensor: bool = True,
    shrink_mean: bool = False,
    neighbours: int = NEIGHBOURS,
    patch_size: int = PATCH_SIZE,
    window: int | None = WINDOW,
    mu0: float | None = None,
    rho: float | None = None,
    mu_max: float | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    seed: int = 0,
    **common: Unpack[Common],
) -> Separation:
    """Minimise `|B|_TNN + lam |F|_1 + g1 sum_j f_j' Ls_j f_j + g2 tr(F Lt F')`, with `X = B + F`.

    This is the paper's problem at full resolution. For masks, use `fastbg.strpca`.

    Examples:
        >>> scene = fastbg.datasets.Scene(20, 24, 32, speed=4)
        >>> result = fastbg.strpca_admm(scene.video)
        >>> result.converged, fastbg.metrics.score(result.mask, scene.mask).f_measure > 0.8
        (True, True)

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`. Channels share the graphs. NaN is missing.
        sparsity: `lam`, in the units of `trpca` and by default 0.2, or with `tensor=False` in
            those of `pcp` and by default 1.
        spatial: `g1`, the weight of the patch graphs, in units of `lam`. 0 gives T-TRPCA.
        temporal: `g2`, the weight of the frame graph, in units of `lam`. 0 gives S-TRPCA.
        tensor: False gives SRPCA, with the nuclear norm of the matrix of frames.
        shrink_mean: Penalise the mean picture too, as the paper does.
        neighbours: How many neighbours each pixel and each frame chooses.
        patch_size: The side of the patches that are compared, in pixels.
        window: The odd side of the square searched for a pixel's neighbours. `None` searches the
            whole frame with PyNNDescent, as the paper does, which is far slower.
        mu0: The first mu, for data scaled to [0, 1]. By default it follows the data.
        rho: The growth of mu in each iteration. Nearer 1 is slower, and ends nearer the minimum.
            By default 1.2, or 1.05 for a `tol` under 1e-6.
        mu_max: The largest mu. By default it is out of reach.
        tol: The residual and the change at which to stop, relative to the norm of the data.
        max_iter: The most iterations. Stopping there warns.
        seed: For PyNNDescent.
    """
    require_weight(spatial=spatial, temporal=temporal)
    require_count(neighbours=neighbours, patch_size=patch_size)
    require_count(0, seed=seed)
    require_positive(mu0=mu0, mu_max=mu_max)
    require_window(window)
    if sparsity is None:
        sparsity = TENSOR_SPARSITY if tensor else 1.0
    return solve_tensor(
        Clip.of(video, common),
        "strpca_admm",
        sparsity=sparsity,
        spatial=spatial,
        temporal=temporal,
        tensor=tensor,
        shrink_mean=shrink_mean,
        neighbours=neighbours,
        patch_size=patch_size,
        window=window,
        mu0=mu0,
        rho=rho,
        mu_max=mu_max,
        tol=tol,
        max_iter=max_iter,
        seed=seed,
    )
