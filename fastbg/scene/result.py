"""The result of a `SceneModel`, and so of `strpca`, of streaming and of the online model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip
from fastbg._core.memory import require_memory
from fastbg.kernels.outline import OBJECT, SHADOW
from fastbg.scene.background import Background
from fastbg.scene.separation import Separation, within_dtype

if TYPE_CHECKING:
    from fastbg.scene.model import SceneModel


class Shot(NamedTuple):
    """Consecutive frames, and the background that they were held against."""

    frames: range
    background: Background | None  #: None for frames that show no scene that is known
    motions: Array  #: `(len(frames), 2, 3)`


class SceneSeparation(Separation):
    """A `Separation` that keeps a model of each shot in place of a background video.

    Attributes:
        shadow: Booleans like `mask`, true on the cast shadows that were left out of it. `strpca`
            keeps them only with `shadows=True`, and otherwise has None here.
        shots: The ranges of frames that share a background: between cuts, switches and long camera
            moves, and at most a span long.
        model: The `SceneModel` of the main scene.
    """

    def __init__(
        self,
        clip: Clip,
        labels: Array,
        shots: Sequence[Shot],
        model: SceneModel | None,
        parameters: Mapping[str, Any],
        *,
        shadows: bool = True,
        converged: bool = True,
    ) -> None:
        """`labels` is `(T, H, W)`, as `kernels.outline` names them, and is taken over.

        Without `shadows`, it must hold none.
        """
        history = model._state.history if model else ()
        super().__init__(
            clip,
            clip.frames[:0],
            method="strpca",
            parameters=parameters,
            converged=converged,
            history=history,
        )
        self._labels, self._shots, self.model = labels, shots, model
        self._main = model._state.background if model else None  # the model may learn on
        if not shadows:
            self.shadow, self.mask = None, clip.restore(labels.view(bool))

    @property
    def shots(self) -> list[range]:
        return [shot.frames for shot in self._shots]

    @cached_property
    def mask(self) -> Array:
        """`(T, H, W)` booleans, true on moving objects."""
        return self._clip.restore(self._labels == OBJECT)

    @cached_property
    def shadow(self) -> Array | None:
        return self._clip.restore(self._labels == SHADOW)

    def _build_background(self) -> Array:
        self._require_video()
        floats = self._background_as(self._clip.dtype)
        return within_dtype(floats, self._clip.frames, floats)

    def _background_as(self, dtype: np.dtype) -> Array:
        frames = self._clip.frames
        require_memory(frames.size * dtype.itemsize)
        out = np.empty(frames.shape, dtype)
        for numbers, background, motions in self._shots:
            part = slice(numbers.start, numbers.stop)
            if background is None:
                out[part] = frames[part]
            else:
                background.render(frames[part], motions, out[part])
        return out

    def _build_still(self) -> Array:
        return self._main.picture() if self._main else self._clip.frames[0].astype(self._clip.dtype)


class FrameSeparation(SceneSeparation):
    """The result for a single frame: its arrays have no axis of time.

    `mask` and `shadow` are `(H, W)`. Later updates of the model change none of the arrays.
    """


def joined(clip: Clip, frames: Sequence[FrameSeparation]) -> SceneSeparation:
    """Return the results for each of a clip's frames as one."""
    labels = np.concatenate([frame._labels for frame in frames])
    shots = [frame._shots[0]._replace(frames=range(t, t + 1)) for t, frame in enumerate(frames)]
    clip = replace(clip, options=frames[-1]._clip.options)
    return SceneSeparation(clip, labels, shots, frames[-1].model, frames[-1].parameters)
