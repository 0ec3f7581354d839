"""STRPCA inside the scene pipeline: the method to use."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.caching import cached_property
from fastbg._core.clip import Clip, Common, require_memory, require_positive
from fastbg.errors import InputError
from fastbg.kernels.outline import OBJECT, SHADOW
from fastbg.linalg.checks import require_count, require_weight, require_window
from fastbg.methods.common import method
from fastbg.scene.lighting import Solver
from fastbg.scene.pipeline import Shot, label_clip
from fastbg.separation import Separation

_DEFAULT = Solver()


class SceneSeparation(Separation):
    """The result of `strpca`, which keeps a model of each shot in place of a background video.

    Attributes:
        shadow: With `shadows=True`, `(T, H, W)` booleans that are true on cast shadows.
        shots: The ranges of frames between cuts, light switches and long camera moves.
    """

    def __init__(
        self, clip: Clip, labels: Array, shots: list[Shot], parameters: dict[str, Any]
    ) -> None:
        self._shots = shots
        main = self._main_shot
        super().__init__(
            clip,
            clip.frames[:0],
            method="strpca",
            parameters=parameters,
            converged=all(shot.solution.converged for shot in shots),
            history=main.solution.history,
        )
        self.shots = [shot.frames for shot in shots]
        self.shadow = clip.restore(labels == SHADOW) if parameters["shadows"] else None
        labels &= OBJECT
        self.mask = clip.restore(labels.view(bool))

    @cached_property
    def _main_shot(self) -> Shot:
        return max(self._shots, key=lambda shot: len(shot.frames))

    def _build_background(self) -> Array:
        frames = self._clip.frames
        require_memory(frames.size * self._clip.dtype.itemsize)
        background = np.empty(frames.shape, self._clip.dtype)
        for shot in self._shots:
            shot.write_backgrounds(frames, background)
        return background

    def _build_still(self) -> Array:
        return self._main_shot.still(self._clip.frames)


@method
def strpca(
    video: ArrayLike,
    *,
    stabilize: bool = True,
    shadows: bool = False,
    history: ArrayLike | None = None,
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

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`.
        stabilize: Follow a camera that shakes, pans or zooms.
        shadows: Also keep the cast shadows that were left out of the masks, as `shadow`.
        history: Earlier frames of the same recording, to learn from. They get no masks.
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
    require_positive(sparsity=sparsity, tol=tol)
    require_weight(spatial=spatial, temporal=temporal)
    require_count(neighbours=neighbours, patch_size=patch_size, max_iter=max_iter)
    require_window(window)
    solver = Solver(sparsity, spatial, temporal, neighbours, patch_size, window, tol, max_iter)
    require_memory(clip.frames[..., 0].size * (1 + shadows))
    labels, shots = label_clip(clip, past, solver, stabilize=stabilize)
    parameters = {"stabilize": stabilize, "shadows": shadows, **solver._asdict()}
    return SceneSeparation(clip, labels, shots, parameters)
