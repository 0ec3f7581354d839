"""The online model: masks for one frame at a time, from a camera or an endless recording."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import Options, frame_layout, kernel_ready, real_array, require_positive
from fastbg._core.jit import kernel_threads, thread_count
from fastbg._core.threads import check_threads, thread_limit
from fastbg.errors import InputError
from fastbg.online import state
from fastbg.online.result import FrameSeparation
from fastbg.online.scene import EARLY_FRAMES, FITS, HEADROOM, LiveScene, Settings, Sight
from fastbg.online.solver import Learning
from fastbg.scene.align import SHAKY_SHARE, Canvas
from fastbg.scene.finish import finish_labels
from fastbg.scene.levels import Scale, evenly
from fastbg.scene.lighting import Solver
from fastbg.scene.shots import STEADY, TRAVEL_LIMIT, UNRELATED, relit, travel
from fastbg.separation import Separation

#: Below this many pixels, waking other threads for one frame costs more than it saves.
_THREADED_PIXELS = 600_000
#: Frames for which the scene may be out of sight before it is given up, if `hold` allows.
_PATIENCE = 200
#: Frames between two checks that the levels still suit the picture's brightness.
_RESCALE_EVERY = 128


class OnlineSTRPCA:
    """Finds the moving objects in each frame as it arrives, in constant time and memory.

    Args:
        start: A picture of the empty scene, or the result of a batch method on the same scene.
            By default the model starts from its first frame.
        hold: The frames for which a stopped object stays foreground.
        frozen: Learn nothing more. The attribute of this name can be set at any time.
        sensitivity: Above 1 finds fainter objects, below 1 gives fewer false ones.
        min_area: Drop objects of fewer pixels than this.
        stabilize: Follow a camera that shakes.
        basis_update: How O-STRPCA moves its basis: by the "closed" form or a "gradient" step.
        modes: The unfoldings that it averages: 1 for columns, 2 for rows, 3 for whole frames.
        data_range: The distance from black to white. By default it is estimated.
        threads: The most threads to use. By default, every core.
    """

    def __init__(
        self,
        start: Separation | ArrayLike | None = None,
        *,
        hold: int = 2000,
        frozen: bool = False,
        sensitivity: float = 1.0,
        min_area: int | None = None,
        stabilize: bool = True,
        basis_update: Literal["closed", "gradient"] = "closed",
        modes: Sequence[int] = (3,),
        data_range: float | None = None,
        threads: int | None = None,
    ) -> None:
        require_positive(hold=hold)
        check_threads(threads)
        if basis_update not in ("closed", "gradient"):
            raise InputError(f'basis_update is {basis_update!r}; pass "closed" or "gradient"')
        if np.ndim(modes) != 1 or not len(modes) or not set(modes) <= {1, 2, 3}:
            raise InputError(f"modes is {modes!r}; pass a tuple of one or more of 1, 2 and 3")
        self.frozen = frozen
        self._options = Options(sensitivity, min_area, data_range=data_range, threads=threads)
        learning = Learning(basis_update, tuple(sorted(set(map(int, modes)))))
        self._settings = Settings(sensitivity, int(hold), stabilize, Solver(), learning)
        self._shape: tuple[int, ...] | None = None
        self._dtype: np.dtype | None = None
        #: The scene in view, then the one before it, which a light switch may bring back.
        self._scenes: list[LiveScene] = []
        self._lost = 0  # frames for which the scene has been out of sight
        self._likeness = 1.0  # of the last frame to the scene
        if start is not None:
            self._start_from(start)

    @property
    def parameters(self) -> dict[str, Any]:
        """The model's options, as plain Python values."""
        options, settings = self._options, self._settings
        return {
            "hold": settings.hold,
            "frozen": bool(self.frozen),
            "sensitivity": float(options.sensitivity),
            "min_area": options.min_area and int(options.min_area),
            "stabilize": bool(settings.stabilize),
            "basis_update": settings.learning.form,
            "modes": list(settings.learning.modes),
            "data_range": options.data_range and float(options.data_range),
        }

    @property
    def still(self) -> Array:
        """The empty scene as it is now known, as floats in the shape and units of a frame."""
        if self._shape is None:
            raise InputError("the model has seen no frame yet; call update first")
        backdrop, detail = self._scenes[0].backdrop, self._scenes[0].detail
        with kernel_threads(1):
            return backdrop.scale.to_units(detail.still(backdrop.still)).reshape(self._shape)

    def update(self, frame: ArrayLike) -> FrameSeparation:
        """Separate the next `(H, W)` or `(H, W, C)` frame, and learn from it."""
        picture = np.array(real_array(frame, "the frame"))  # cameras reuse their buffers
        ready = self._checked(picture, picture.dtype)
        small = ready.size < _THREADED_PIXELS * ready.shape[3]
        threads = self._options.threads or thread_count()
        with kernel_threads(1 if small else threads):
            sight = self._find_scene(ready)
            scene, settings = self._scenes[0], self._settings
            # Even a frozen model must first see a little of the noise.
            if scene.young and not (self.frozen and scene.age >= FITS[0]):
                scene.given |= bool(self.frozen)
                with thread_limit(threads):
                    sight = scene.warm_up(sight, settings)
                scene.age += bool(self.frozen)
            scene.heed_change(sight, settings)
            grid = scene.backdrop.grid
            compared = scene.backdrop.compare(sight.levels, sight.ratios)
            reading = compared.read(scene.detector)
            labels = Canvas(grid).lift(reading.outline(grid.reach, scene.shadow), sight.motion)
            scale, min_area = scene.backdrop.scale, self._options.min_area
            labels = finish_labels(labels, sight.unmoved, ready, np.arange(1), scale, min_area)
            result = FrameSeparation(
                picture, labels[0], compared, sight.motion, scale, scene.detail
            )
            if not self.frozen:
                scene.learn(sight, compared, reading, settings)
        return result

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
        ready = kernel_ready(picture, "the frame").reshape(layout)
        self._shape, self._dtype = picture.shape, dtype
        return ready

    def _scale_of(self, frame: Array) -> Scale:
        return Scale.of(frame, np.arange(1), self._options.data_range, HEADROOM)

    def _begin(self, picture: Array, *, given: bool = False) -> None:
        """Start a scene. The last one is remembered, unless it was only a passing state."""
        scene = LiveScene.start(picture, self._scale_of(picture), self._settings, given=given)
        former = [old for old in self._scenes if old.given or not old.young][:1]
        self._scenes = [scene, *former]

    def _start_from(self, start: Separation | ArrayLike) -> None:
        result = start if isinstance(start, Separation) else None
        given = start.still if isinstance(start, Separation) else start
        picture = real_array(given, "the starting picture")
        with thread_limit(self._options.threads):
            self._begin(self._checked(picture, None), given=True)
            if result:
                clip, scene = result._clip, self._scenes[0]
                frames = (
                    clip.frames[i : i + 1]
                    for i in evenly(0, len(clip.frames), 2 * len(EARLY_FRAMES))
                )
                sights = [scene.sight(f, stabilize=self._settings.stabilize) for f in frames]
                scene.fit(np.concatenate([sight.levels for sight in sights]), self._settings)
                scene.age = FITS[-1]

    def _find_scene(self, frame: Array) -> Sight:
        """Put first the scene that the frame shows: the same, the former one, or a new one."""
        stabilize = self._settings.stabilize
        if not self._scenes:
            self._begin(frame)
        scene = self._scenes[0]
        if scene.age % _RESCALE_EVERY == _RESCALE_EVERY - 1 and not (self.frozen or self._lost):
            scene.rescale(self._scale_of(frame), self._settings)
        sight = scene.sight(frame, stabilize=stabilize)
        if self.frozen:
            return sight
        before, self._likeness = self._likeness, scene.resemblance(sight)
        self._lost = self._lost + 1 if self._likeness < UNRELATED else 0
        if len(self._scenes) > 1 and (self._lost or scene.young):
            recalled = self._scenes[1].sight(frame, stabilize=stabilize)
            if self._scenes[1].resemblance(recalled) >= STEADY:
                self._scenes = self._scenes[1:] if scene.young else self._scenes[::-1]
                self._lost, self._likeness = 0, 1.0
                return recalled
        abrupt = before >= STEADY and scene.shake < SHAKY_SHARE  # a hard jolt is no cut
        cut = self._lost and (abrupt or relit(sight.survey, scene.backdrop.survey))
        if (
            cut
            or self._lost > min(_PATIENCE, self._settings.hold)
            or (scene.shake > 0.5 and travel(sight.motion[0], scene.backdrop.grid) > TRAVEL_LIMIT)
        ):
            self._begin(frame)
            self._lost, self._likeness = 0, 1.0
            return self._scenes[0].sight(frame, stabilize=stabilize)
        return sight

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a .npz file. An interrupted save leaves the old file as it was."""
        header = {
            "parameters": self.parameters,
            "shape": self._shape,
            "dtype": self._dtype and self._dtype.str,
            "scale_dtypes": [scene.backdrop.scale.black.dtype.str for scene in self._scenes],
            "lost": self._lost,
            "likeness": self._likeness,
        }
        state.write(Path(path), header, dict(state.flatten(self._scenes, "scenes")))

    @classmethod
    def load(cls, path: str | PathLike[str], *, threads: int | None = None) -> "OnlineSTRPCA":
        """Read a model that goes on exactly as the saved one would have."""
        check_threads(threads)
        header, arrays = state.read(Path(path))
        try:
            model = cls(**header["parameters"], threads=threads)
            model._lost, model._likeness = int(header["lost"]), float(header["likeness"])
            for index, dtype in enumerate(header["scale_dtypes"]):
                blank = model._checked(np.zeros(header["shape"], dtype), None)
                with kernel_threads(1):
                    template = LiveScene.start(
                        blank, model._scale_of(blank), model._settings, given=False
                    )
                scene = state.restore(template, f"scenes.{index}", arrays)
                if (scene.backdrop.grid, scene.detail.canvas, scene.backdrop.scale.halved) != (
                    template.backdrop.grid,
                    template.detail.canvas,
                    template.backdrop.scale.halved,
                ):
                    raise ValueError("its sizes disagree")
                model._scenes.append(scene)
            model._dtype = header["dtype"] and np.dtype(header["dtype"])
        except (KeyError, TypeError, ValueError) as error:
            raise state.damaged(Path(path), error) from error
        return model
