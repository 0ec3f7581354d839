"""The one model of a scene, under every way of using STRPCA."""

import copy
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip, Common, checked_picture
from fastbg._core.threads import thread_limit
from fastbg.errors import InputError
from fastbg.scene import storage
from fastbg.scene.fitting import fit_view
from fastbg.scene.options import HOLD, SceneOptions
from fastbg.scene.result import SceneSeparation, Shot
from fastbg.scene.sampling import runs_of
from fastbg.scene.state import SceneState
from fastbg.scene.updating import learn_frame


class SceneModel:
    """What one camera sees when nothing is there, and how far that strays by itself.

    `strpca` fits one to each scene of a video, and `OnlineSTRPCA` keeps one up to date. Get one
    from `fit`, from `load`, or as the `model` of a result.

    Examples:
        >>> scene = fastbg.datasets.Scene(80, 48, 64)
        >>> model = fastbg.SceneModel.fit(scene.video[:60])
        >>> masks = model.detect(scene.video[60:]).mask
        >>> masks.shape, fastbg.metrics.score(masks, scene.mask[60:]).f_measure > 0.7
        ((20, 48, 64), True)
    """

    def __init__(self, state: SceneState, shape: tuple[int, ...]) -> None:
        self._state, self._shape = state, shape

    @classmethod
    def fit(
        cls,
        video: ArrayLike,
        *,
        still: ArrayLike | None = None,
        sensitivity: float = 1.0,
        min_area: int | None = None,
        stabilize: bool = True,
        hold: int = HOLD,
        data_range: float | None = None,
        threads: int | None = None,
    ) -> Self:
        """Learn the main scene of a video. It is the `model` that `strpca` would give.

        Args:
            video: `(T, H, W)` or `(T, H, W, C)`.
            still: A picture of the empty scene. With it, objects that never move are found too.
            sensitivity: Above 1 finds fainter objects, below 1 gives fewer false ones.
            min_area: Drop objects of fewer pixels than this.
            stabilize: Follow a camera that shakes.
            hold: The frames for which `update` keeps a stopped object in the foreground.
            data_range: The distance from black to white. By default it is estimated.
            threads: The most threads to use. By default, every core.
        """
        common = Common(sensitivity=sensitivity, min_area=min_area, data_range=data_range)
        clip = Clip.of(video, common)
        options = SceneOptions.of(clip.options, stabilize=stabilize, hold=hold)
        with thread_limit(threads):
            runs = runs_of(clip.frames, options)
            main = max(runs, key=lambda run: run.sample.rank).sample
            state = fit_view(main, options, checked_picture(still, clip.frames[0]))
        if still is not None and not state.trusted:
            raise InputError(OTHER_SCENE)
        return cls(state, clip.frame_shape)

    @property
    def parameters(self) -> dict[str, Any]:
        """The options that it was fitted with, as plain Python values."""
        return self._state.options.plain()

    @property
    def still(self) -> Array:
        """The empty scene, as floats in the shape and units of a frame."""
        with thread_limit(1):
            return self._state.background.picture().reshape(self._shape)

    def detect(self, video: ArrayLike, *, threads: int | None = None) -> SceneSeparation:
        """Find the objects in frames of this scene. The model does not change.

        Each frame is judged by itself, so the masks do not depend on how a video is cut up.
        """
        clip, state = self._clip(video, threads), self._state
        labels = np.empty(clip.frames.shape[:3], np.uint8)
        with thread_limit(threads):
            motions = state.detect(
                clip.frames, np.repeat(state.motion[None], len(labels), 0), labels
            )
        shot = Shot(range(len(labels)), state.background, motions)
        return SceneSeparation(clip, labels, [shot], self.copy(), self.parameters)

    def update(self, video: ArrayLike, *, threads: int | None = None) -> SceneSeparation:
        """Do `detect`, and learn from each frame in turn. Nothing else changes a model."""
        clip, shots = self._clip(video, threads), []
        labels = np.empty(clip.frames.shape[:3], np.uint8)
        with thread_limit(threads):
            for t in range(len(labels)):
                frame, state = clip.frames[t : t + 1], self._state
                seen = state.observe(frame, state.motion[None])
                labels[t] = seen.labels[0]
                shots.append(Shot(range(t, t + 1), state.background, seen.alignment.motions))
                self._state = learn_frame(state, frame, seen)
        return SceneSeparation(clip, labels, shots, self.copy(), self.parameters)

    def copy(self) -> Self:
        """Return a model that learns on by itself."""
        return copy.copy(self)

    def _clip(self, video: ArrayLike, threads: int | None) -> Clip:
        clip = Clip.of(video, {"threads": threads}, min_frames=1)
        if clip.frame_shape != self._shape:
            raise InputError(
                f"the video has frames of {clip.frame_shape}, and this model has {self._shape}; "
                "pass such frames with time first, or one as frame[None]"
            )
        return clip

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a .npz file. An interrupted save leaves the old file as it was."""
        header = {"parameters": self.parameters, "shape": self._shape}
        storage.write(Path(path), "fastbg.SceneModel", header, [self._state], {})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a saved model, or the scene that a saved `OnlineSTRPCA` had in sight."""
        with storage.read(Path(path)) as stored:
            if not stored.scenes:
                raise ValueError("it has seen no frame")
            return cls(stored.scenes[0], tuple(stored.header["shape"]))

    def __repr__(self) -> str:
        return f"<SceneModel of {self._shape} frames>"


OTHER_SCENE = "the still does not show the video's scene; take it with the same camera, unmoved"
