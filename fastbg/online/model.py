"""The online model: masks for one frame at a time, from a camera or an endless recording."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip, Options, frame_layout, kernel_ready, real_array
from fastbg._core.jit import kernel_threads, thread_count
from fastbg._core.labelled import has_mask
from fastbg._core.threads import check_threads, thread_limit
from fastbg.errors import InputError
from fastbg.online import saving
from fastbg.online.scenes import Scenes
from fastbg.scene import storage
from fastbg.scene.calls import prepare_scene
from fastbg.scene.camera import IDENTITY
from fastbg.scene.fitting import fit_view
from fastbg.scene.frames import evenly
from fastbg.scene.model import SceneModel
from fastbg.scene.options import HOLD, SceneOptions
from fastbg.scene.result import FrameSeparation, Shot
from fastbg.scene.sampling import Sample, Snapshot, sample_size
from fastbg.scene.separation import Separation, within_dtype
from fastbg.scene.state import MATURE, Memory, SceneState

#: Below this many pixels, waking other threads for one frame costs more than it saves.
_THREADED_PIXELS = 600_000


def frame_threads(shape: tuple[int, ...], threads: int | None) -> int | None:
    """Return the limit on threads for single frames of this shape."""
    return 1 if shape[0] * shape[1] < _THREADED_PIXELS else threads


class OnlineSTRPCA:
    """Finds the moving objects in each frame as it arrives, in constant time and memory.

    Args:
        start: A picture of the empty scene, a `SceneModel`, or the result of any method on the
            same scene. By default the model starts from its first frame.
        hold: The frames for which a stopped object stays foreground.
        frozen: Change in no way. The attribute of this name can be set at any time.
        sensitivity: Above 1 finds fainter objects, below 1 gives fewer false ones.
        min_area: Drop objects of fewer pixels than this.
        stabilize: Follow a camera that shakes, pans or zooms.
        basis_update: How O-STRPCA moves its basis: by the "closed" form or a "gradient" step.
        modes: The unfoldings that it averages: 1 for columns, 2 for rows, 3 for whole frames.
        data_range: The distance from black to white. By default it is estimated.
        threads: The most threads to use. By default, every core.

    Examples:
        >>> scene = fastbg.datasets.Scene(40, 48, 64)
        >>> model = fastbg.OnlineSTRPCA(scene.still)
        >>> masks = [model.update(frame).mask for frame in scene]
        >>> fastbg.metrics.score(masks, scene.mask).f_measure > 0.8
        True
    """

    def __init__(
        self,
        start: SceneModel | Separation | ArrayLike | None = None,
        *,
        hold: int = HOLD,
        frozen: bool = False,
        sensitivity: float = 1.0,
        min_area: int | None = None,
        stabilize: bool = True,
        basis_update: Literal["closed", "gradient"] = "closed",
        modes: Sequence[int] = (3,),
        data_range: float | None = None,
        threads: int | None = None,
    ) -> None:
        check_threads(threads)
        self.frozen = frozen
        self._common = Options(sensitivity, min_area, data_range=data_range, threads=threads)
        self._options = SceneOptions.of(
            self._common, stabilize=stabilize, hold=hold, basis_update=basis_update, modes=modes
        )
        self._shape: tuple[int, ...] | None = None
        self._dtype: np.dtype | None = None
        self._scenes = Scenes.of(self._options)
        if start is not None:
            with thread_limit(threads):
                self._scenes = Scenes.of(self._options, self._state_of(start))

    @property
    def parameters(self) -> dict[str, Any]:
        """The model's options, as plain Python values."""
        return {**self._options.plain(), "frozen": bool(self.frozen)}

    @property
    def model(self) -> SceneModel:
        """The scene in sight, as it is now known. Later updates do not change it."""
        state = self._scenes.current
        if state is None or self._shape is None:
            raise InputError("the model has seen no frame yet; call update first")
        return SceneModel(state, self._shape)

    @property
    def still(self) -> Array:
        """The empty scene as it is now known, as floats in the shape and units of a frame."""
        return within_dtype(self.model.still, np.empty(0, self._dtype))

    @property
    def _main_still(self) -> Array | None:
        """That of the remembered scene which has been in sight for longest."""
        state = max(self._scenes.states.values(), key=lambda state: state.age, default=None)
        return SceneModel(state, self._shape).still if state and self._shape else None

    def update(self, frame: ArrayLike) -> FrameSeparation:
        """Separate the next `(H, W)` or `(H, W, C)` frame, and learn from it."""
        return self._update(frame)

    def _update(self, frame: ArrayLike, cut: bool = False) -> FrameSeparation:
        """With `cut`, the frame is known to start a scene."""
        picture = np.array(real_array(frame, "the frame"))  # cameras reuse their buffers
        dtype = getattr(frame, "dtype", None) if has_mask(frame) else None
        ready = self._checked(picture, dtype := dtype or picture.dtype)
        common = replace(self._common, threads=frame_threads(picture.shape, self._common.threads))
        clip = Clip(ready, picture.ndim + 1, common, single=True)
        if ready.dtype.kind == "f" and np.isnan(np.fmax.reduce(ready, axis=None)):
            labels, shot = np.zeros(ready.shape[:3], np.uint8), Shot(range(1), None, IDENTITY[None])
            model = self.model if self._scenes.current else None
            return FrameSeparation(clip, labels, [shot], model, self.parameters)
        with self._kernels_for(ready[0]):
            if self.frozen and self._scenes.current:
                state, seen = self._scenes.observe(ready)
            else:
                state, seen = self._scenes.learn(ready, cut=cut)
                self._dtype = dtype
        shot = Shot(range(1), state.background, seen.alignment.motions)
        model = SceneModel(state, picture.shape)
        return FrameSeparation(clip, seen.labels, [shot], model, self.parameters)

    @contextmanager
    def _kernels_for(self, frame: Array) -> Iterator[None]:
        """Limit the threads as frames of this size want, and have those kernels compiled."""
        workers = self._common.threads or thread_count()
        with kernel_threads(frame_threads(frame.shape, self._common.threads)):
            prepare_scene(frame, workers, live=True)
            yield

    def _checked(self, picture: Array, dtype: np.dtype | None) -> Array:
        """Return a picture as `(1, H, W, C)` for the kernels. The first one fixes the format."""
        other_dtype = self._dtype is not None and self._dtype != dtype
        if other_dtype or self._shape not in (None, picture.shape):
            raise InputError(
                f"the frame has shape {picture.shape} and dtype {dtype}, but this model has "
                f"{self._shape} and {self._dtype or 'any'}; convert the frame, or use a new model"
            )
        if picture.ndim not in (2, 3):
            raise InputError(f"the frame has shape {picture.shape}; pass (H, W) or (H, W, C)")
        layout = frame_layout((1, *picture.shape), matrix=False, min_frames=1)
        ready = kernel_ready(picture, "the frame", may_be_blank=dtype is not None).reshape(layout)
        self._shape = picture.shape
        return ready

    def _state_of(self, start: SceneModel | Separation | ArrayLike) -> SceneState:
        options = self._options
        model = start if isinstance(start, SceneModel) else getattr(start, "model", None)
        if isinstance(model, SceneModel):
            self._shape, state = model._shape, model._state
            memory = Memory.start(
                state.background, state.memory.lightings, state.memory.counts, options.learning
            )
            return replace(state, options=options, memory=memory).refreshed()
        assert not isinstance(start, SceneModel)
        if isinstance(start, Separation):
            (picture,) = self._checked(real_array(start.still), None)
            frames, age = start._clip.frames, MATURE
        else:
            (picture,) = frames = self._checked(real_array(start, "the starting picture"), None)
            age = 0
        times = evenly(0, len(frames), sample_size(frames[0]))
        sample = Sample([Snapshot(t, frames[t], IDENTITY) for t in times])
        with self._kernels_for(frames[0]):
            return fit_view(sample, options, picture, age=age)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a .npz file. An interrupted save leaves the old file as it was."""
        dtype = None if self._dtype is None else self._dtype.str
        header = {"parameters": self.parameters, "shape": self._shape, "dtype": dtype}
        saving.write(Path(path), header, self._scenes)

    @classmethod
    def load(cls, path: str | PathLike[str], *, threads: int | None = None) -> OnlineSTRPCA:
        """Read a model that goes on exactly as the saved one would have."""
        check_threads(threads)
        with storage.read(Path(path)) as stored:
            header = stored.header
            model = cls(**header["parameters"], threads=threads)
            model._shape = header["shape"] and tuple(header["shape"])
            model._dtype = np.dtype(header["dtype"]) if header.get("dtype") else None
            model._scenes = saving.scenes_of(stored, model._options)
        return model
