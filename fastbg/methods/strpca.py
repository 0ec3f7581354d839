"""STRPCA inside the scene pipeline: the method to use."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.clip import Clip, Common, checked_picture
from fastbg._core.memory import require_memory
from fastbg.errors import InputError
from fastbg.methods.common import method
from fastbg.scene.batch import Fitter, separate_runs
from fastbg.scene.lighting import Solver
from fastbg.scene.options import SceneOptions
from fastbg.scene.result import SceneSeparation
from fastbg.scene.sampling import runs_of

_DEFAULT = Solver()


@method
def strpca(
    video: ArrayLike,
    *,
    stabilize: bool = True,
    shadows: bool = False,
    history: ArrayLike | None = None,
    still: ArrayLike | None = None,
    sparsity: float = _DEFAULT.sparsity,
    spatial: float = _DEFAULT.spatial,
    temporal: float = _DEFAULT.temporal,
    neighbours: int = _DEFAULT.neighbours,
    patch_size: int = _DEFAULT.patch_size,
    window: int = _DEFAULT.window,
    tol: float = _DEFAULT.tol,
    max_iter: int = _DEFAULT.max_iter,
    **common: Unpack[Common],
) -> SceneSeparation:
    """Find the moving objects in a video. No parameter needs tuning.

    The background is a still image times a lighting of low tubal rank, which STRPCA (Alawode and
    Javed) separates from the objects. The parameters from `sparsity` on are that solver's.

    Examples:
        >>> scene = fastbg.datasets.Scene(40, 48, 64)
        >>> result = fastbg.strpca(scene.video)
        >>> result.mask.shape, result.still.shape
        ((40, 48, 64), (48, 64, 3))
        >>> fastbg.metrics.score(result.mask, scene.mask).f_measure > 0.8
        True

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`.
        stabilize: Follow a camera that shakes, pans or zooms.
        shadows: Also keep the cast shadows that were left out of the masks, as `shadow`.
        history: Earlier frames of the same recording, to learn from. They get no masks.
        still: A picture of the empty scene. With it, objects that never move are found too.
        sparsity: The weight of the L1 term, as a multiple of Lu's lambda.
        spatial: The weight of the patch graph, as a multiple of the L1 term's.
        temporal: The weight of the frame graph, likewise.
        neighbours: The neighbours of each vertex in both graphs.
        patch_size: The side of a patch, in cells of the lighting.
        window: The side of the square in which a patch's neighbours are sought, in cells.
        tol: The relative residual at which the solver stops.
        max_iter: The most iterations of the solver.
    """
    earlier = history is not None and np.size(history) > 0
    clip = Clip.of(video, common, min_frames=1 if earlier else 3)
    past = clip.frames[:0]
    if history is not None and earlier:
        past = Clip.of(history, common, min_frames=1).frames
        if (past.shape[1:], past.dtype) != (clip.frames.shape[1:], clip.frames.dtype):
            raise InputError("the frames of history must have the video's shape and dtype")
    solver = Solver(sparsity, spatial, temporal, neighbours, patch_size, window, tol, max_iter)
    options = SceneOptions.of(clip.options, stabilize=stabilize, solver=solver)
    require_memory(clip.frames[..., 0].size * (1 + 2 * shadows))
    fitter = Fitter(options, checked_picture(still, clip.frames[0]))
    runs = map(fitter.fit, runs_of(clip.frames, options, past))
    result = separate_runs(clip, runs, shadows=shadows)
    fitter.finish()
    return result
