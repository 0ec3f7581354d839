"""A generated video, with its true masks and background."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import require_frame_size, require_positive
from fastbg._core.memory import require_memory
from fastbg.datasets.stage import Stage
from fastbg.errors import InputError
from fastbg.metrics import MOTION

#: Options that make each kind of hard scene, as in `Scene(**KINDS["water"])`. They combine.
KINDS: dict[str, dict[str, Any]] = {
    "plain": {},
    "empty": {"objects": 0},
    "hard_shadows": {"shadow": 0.5},
    "soft_shadows": {"shadow": 0.2, "shadow_softness": 1.0},
    "water": {"water": 1.0},
    "foliage": {"foliage": 1.0},
    "rain": {"rain": 1.0},
    "crowd": {"objects": 60, "object_size": 0.6},
    "resting": {"rest": (0.15, 0.85)},
    "ghost": {"rest": (0.0, 0.3)},
    "slow": {"speed": 0.1},
    "small": {"object_size": 0.02},
    "faint": {"contrast": 8.0},
    "switch": {"switch": 0.6},
    "step": {"step": 1.5},
    "ramp": {"ramp": 1.5},
    "clouds": {"clouds": 0.4},
    "jitter": {"jitter": 2.0, "roll": 0.3},
    "pan": {"pan": 0.5},
    "zoom": {"zoom": 1.5},
}


@dataclass(frozen=True)
class Scene:
    """A street with people and cars, drawn from a seed. Arrays are built on first use.

    Iterating gives the frames one by one, in constant memory.

    Attributes:
        frames: The length of the video.
        height: In pixels.
        width: In pixels.
        colour: RGB frames, `(H, W, 3)`, or else grey ones, `(H, W)`.
        seed: The same seed gives the same video.
        noise: The deviation of the sensor's noise, in grey levels.
        objects: How many people and cars cross the scene, again and again.
        object_size: The height of a person, as a share of the frame's. Under 8 pixels, objects
            are squares of exactly that side.
        speed: The typical speed, in frame widths per 100 frames.
        contrast: If given, objects are just this many grey levels brighter than what they cover.
        rest: The first object stands still between these two shares of the video's length.
        shadow: The share of the light that cast shadows take away.
        shadow_softness: From 0 for sharp shadows to 1 for blurred ones.
        water: The strength of the waves on a canal that replaces the road; 1 is a breeze.
        foliage: The strength of the wind in large trees; 1 is a breeze.
        rain: The density of the streaks; 1 is a shower.
        switch: Halfway through, a lamp goes out that gave up to this share of the light.
        step: Halfway through, the brightness is multiplied by this.
        ramp: The left half's brightness drifts to this multiple by the end.
        clouds: The share of the light that passing clouds take away.
        jitter: The deviation of the camera's shake, in pixels.
        roll: The deviation of the camera's rotation, in degrees.
        pan: How far the camera pans over the video, in frame widths.
        zoom: The magnification at the end, 1 or more.

    Examples:
        >>> scene = fastbg.datasets.Scene(40, 48, 64, shadow=0.5)
        >>> scene.video.shape, np.unique(scene.labels).tolist()
        ((40, 48, 64, 3), [0, 50, 255])
    """

    frames: int = 100
    height: int = 240
    width: int = 320
    _: KW_ONLY
    colour: bool = True
    seed: int = 0
    noise: float = 2.0
    objects: int = 4
    object_size: float = 0.25
    speed: float = 1.0
    contrast: float | None = None
    rest: tuple[float, float] | None = None
    shadow: float = 0.0
    shadow_softness: float = 0.0
    water: float = 0.0
    foliage: float = 0.0
    rain: float = 0.0
    switch: float = 0.0
    step: float = 1.0
    ramp: float = 1.0
    clouds: float = 0.0
    jitter: float = 0.0
    roll: float = 0.0
    pan: float = 0.0
    zoom: float = 1.0

    def __post_init__(self) -> None:
        require_positive(
            frames=self.frames, height=self.height, width=self.width, object_size=self.object_size
        )
        require_frame_size(self.height, self.width)
        shares = ("shadow", "shadow_softness", "switch", "clouds", "object_size")
        for name in (f.name for f in fields(self) if f.name not in ("contrast", "rest")):
            low, high = int(name == "zoom"), 1 if name in shares else math.inf
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} is {getattr(self, name)}; pass {low} to {high}")
        if self.rest is not None and not 0 <= self.rest[0] <= self.rest[1] <= 1:
            raise InputError(f"rest is {self.rest}; pass a start and an end from 0 to 1")

    @property
    def video(self) -> Array:
        """`(T, H, W, 3)` or `(T, H, W)` uint8."""
        return self._whole[0]

    @property
    def labels(self) -> Array:
        """`(T, H, W)` in CDnet's values: 255 on objects, 50 on their shadows, else 0."""
        return self._whole[1]

    @cached_property
    def mask(self) -> Array:
        """`(T, H, W)` booleans, true on objects."""
        return self.labels == MOTION

    @cached_property
    def background(self) -> Array:
        """The video without objects, shadows, rain or noise."""
        return self._render(0, self.frames, empty=True)[0]

    @cached_property
    def still(self) -> Array:
        """The first frame of `background`."""
        return self._render(0, 1, empty=True)[0][0]

    def render(self, start: int, stop: int) -> tuple[Array, Array]:
        """Return `video[start:stop]` and `labels[start:stop]`, without building the rest."""
        start, stop, _ = slice(start, stop).indices(self.frames)
        return self._render(start, max(start, stop), empty=False)

    def __iter__(self) -> Iterator[Array]:
        return (self.render(t, t + 1)[0][0] for t in range(self.frames))

    @cached_property
    def _whole(self) -> tuple[Array, Array]:
        return self.render(0, self.frames)

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self)

    def _render(self, start: int, stop: int, *, empty: bool) -> tuple[Array, Array]:
        shape = (stop - start, self.height, self.width)
        channels = 3 if self.colour else 1
        require_memory(math.prod(shape) * (channels + 1))
        video, labels = np.empty((*shape, channels), np.uint8), np.zeros(shape, np.uint8)
        self._stage.film(start, video, labels, empty=empty)
        return (video if self.colour else video[..., 0]), labels
