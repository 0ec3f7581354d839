"""Films a generated scene. Each frame depends only on its number, so any part can be redrawn."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from fastbg._core.arrays import Array
from fastbg.datasets import artwork
from fastbg.kernels.render import expose, paste, remap
from fastbg.metrics import MOTION, SHADOW

if TYPE_CHECKING:
    from fastbg.datasets.scene import Scene

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
#: Each row of each frame takes its noise from a random place in a pool of this many values.
_NOISE_POOL = 2**18
#: Shake is cut off at this many deviations, so that the view stays inside the painted world.
_SHAKE_LIMIT = 3
#: Independent random streams, so that one option does not change what another draws.
_STREET, _ACTORS, _LANES, _WIND, _CLOUDS, _RAIN, _SHAKE, _NOISE, _GRAIN = range(9)


@dataclass(frozen=True)
class _Actor:
    poses: list[Array]
    shadows: list[Array]
    velocity: float  #: pixels a frame; negative is leftwards
    lead: float  #: the share of a crossing done at frame 0
    pause: tuple[float, float]  #: the frames between which it stands still


class Stage:
    """The painted world of a scene, which is larger than the view if the camera moves."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        reach = math.hypot(scene.height, scene.width) / 2 * math.radians(scene.roll)
        self.margin = math.ceil(_SHAKE_LIMIT * (scene.jitter + reach))
        self.height = height = scene.height + 2 * self.margin
        self.width = width = round(scene.width * (1 + scene.pan)) + 2 * self.margin
        self.camera_moves = bool(self.margin or scene.pan or scene.zoom != 1)
        street, leaves = artwork.street(
            self._rng(_STREET), height, width, water=scene.water > 0, foliage=scene.foliage > 0
        )
        self.street = self._in_colours(street)
        self.actors = [self._cast(index) for index in range(scene.objects)]
        self.raindrop = self._in_colours(artwork.raindrop(height))
        pool = _NOISE_POOL + scene.width * 3
        self.noise = self._rng(_NOISE).standard_normal(pool, np.float32) * np.float32(scene.noise)
        if scene.water or scene.foliage:
            self.sway = leaves * np.float32(scene.foliage * height / 120)  # pixels
            self.sway[round(artwork.SHORE * height) + 1 :] = scene.water * height / 120
            self.wind = self._drifting(_WIND, height / 14)
        if scene.clouds:
            cover = 0.5 + 0.5 * np.tanh(1.5 * self._drifting(_CLOUDS, height / 2))
            self.daylight = 1 - np.float32(scene.clouds) * cover

    def film(self, start: int, video: Array, labels: Array, *, empty: bool) -> None:
        """Fill `(T, H, W, C)` video and zeroed labels from frame `start`, with actors or not."""
        canvas, view = np.empty_like(self.street), np.empty(video.shape[1:], np.float32)
        noise = np.zeros_like(self.noise) if empty else self.noise
        for t, (frame, truth) in enumerate(zip(video, labels, strict=True), start):
            marks = np.zeros(canvas.shape[:2], np.uint8) if self.camera_moves else truth
            self._paint_street(t, canvas)
            if not empty:
                self._paint_actors(t, canvas, marks)
                self._paint_rain(t, canvas, marks)
            self._light(t, canvas)
            if self.camera_moves:
                rows, columns = self._view(t)
                remap(canvas, rows, columns, view)
                nearest = (rows + 0.5).astype(np.int32) * self.width + (columns + 0.5).astype(int)
                marks.take(nearest, out=truth, mode="clip")
            seen = view if self.camera_moves else canvas
            offsets = self._rng(_GRAIN, t).integers(_NOISE_POOL, size=len(frame))
            expose(seen.reshape(len(frame), -1), noise, offsets, frame.reshape(len(frame), -1))

    def _rng(self, *stream: int) -> Generator:
        return np.random.default_rng([self.scene.seed, *stream])

    def _in_colours(self, picture: Array) -> Array:
        if not self.scene.colour:
            picture = np.dstack([picture[..., :3] @ _LUMA, picture[..., 3:]])
        return np.ascontiguousarray(picture, np.float32)

    def _drifting(self, stream: int, size: float) -> Array:
        """Return smooth noise twice the world's size, for `_window` to wander over."""
        return artwork.smooth_noise(self._rng(stream), 2 * self.height, 2 * self.width, size, size)

    def _window(self, field: Array, phase: float) -> Array:
        top = round(self.height * (1 + math.sin(0.618 * phase)) / 2)
        left = round(self.width * (1 + math.sin(phase)) / 2)
        return field[top : top + self.height, left : left + self.width]

    def _cast(self, index: int) -> _Actor:
        scene, rng = self.scene, self._rng(_ACTORS, index)
        heading = -1 if index % 2 else 1
        drawn = artwork.figure(rng, scene.object_size * scene.height, index + scene.seed)
        poses = [self._in_colours(pose[:, ::heading]) for pose in drawn]
        if scene.contrast is not None:
            for pose in poses:
                pose[..., :-1] = scene.contrast * pose[..., -1:]
        shadows = [artwork.shadow_of(p, scene.shadow_softness) for p in poses if scene.shadow]
        velocity = heading * scene.speed * scene.width / 100 * rng.uniform(0.7, 1.3)
        if index == 0 and scene.rest is not None:
            first, last = (share * scene.frames for share in scene.rest)
            lead = 0.5 - first * abs(velocity) / (self.width + poses[0].shape[1])
            return _Actor(poses, shadows, velocity, lead, (first, last))
        return _Actor(
            poses, shadows, velocity, (0.3 + 0.382 * index + rng.random() / 8) % 1, (0, 0)
        )

    def _place(self, index: int, t: int) -> tuple[float, float, int]:
        """Return the row of an actor's feet, its left column and its pose."""
        actor = self.actors[index]
        tall, wide = actor.poses[0].shape[:2]
        first, last = actor.pause
        walked = abs(actor.velocity) * (t - min(max(t - first, 0), last - first))
        lap, done = divmod(actor.lead + walked / (self.width + wide), 1)
        ground = artwork.SHORE if wide > tall else artwork.HORIZON  # cars keep to the road
        highest = min(max(ground * self.height + tall / 3, tall), self.height)
        enters, leaves = self._rng(_LANES, index, int(lap) % 2**32).random(2)
        feet = highest + (self.height - highest) * (enters + 0.3 * done * (leaves - enters))
        left = (done if actor.velocity > 0 else 1 - done) * (self.width + wide) - wide
        if len(actor.poses) == 1 and tall == wide:  # a square keeps its exact size and contrast
            feet, left = round(feet), round(left)
        return float(feet), float(left), int(2 * artwork.POSES * walked / tall) % len(actor.poses)

    def _paint_street(self, t: int, canvas: Array) -> None:
        if not (self.scene.water or self.scene.foliage):
            canvas[:] = self.street
            return
        grid = np.indices(canvas.shape[:2], np.float32)
        rows = grid[0] + self.sway * self._window(self.wind, t / 47 + 2)
        columns = grid[1] + self.sway * self._window(self.wind, t / 37)
        remap(self.street, rows, columns, canvas)

    def _paint_actors(self, t: int, canvas: Array, marks: Array) -> None:
        places = sorted((*self._place(index, t), index) for index in range(len(self.actors)))
        for feet, left, pose, index in places if self.scene.shadow else ():
            shade = self.actors[index].shadows[pose]
            paste(canvas, marks, shade, feet - 3, left - 1, float(self.scene.shadow), SHADOW)
        opacity = float(self.scene.contrast is None)
        for feet, left, pose, index in places:
            sprite = self.actors[index].poses[pose]
            paste(canvas, marks, sprite, feet - len(sprite), left, opacity, MOTION)

    def _paint_rain(self, t: int, canvas: Array, marks: Array) -> None:
        if drops := round(60 * self.scene.rain * self.width / self.height):
            for top, left in self._rng(_RAIN, t).random((drops, 2)) * canvas.shape[:2]:
                paste(canvas, marks, self.raindrop, top - len(self.raindrop) / 2, left, 1.0, 0)

    def _light(self, t: int, canvas: Array) -> None:
        scene, later = self.scene, 2 * t >= self.scene.frames
        gain: Array = np.full((1, 1), scene.step if later else 1, np.float32)
        across = np.linspace(0, 1, self.width, dtype=np.float32)
        if scene.ramp != 1:
            left_half = np.clip(0.5 + 5 * (0.5 - across), 0, 1)
            gain = gain * (1 + (scene.ramp - 1) * self._elapsed(t) * left_half)
        if scene.switch and later:
            down = np.linspace(0, 1, self.height, dtype=np.float32)[:, None]
            gain = gain * (1 - scene.switch / (1 + 4 * ((across - 0.3) ** 2 + (down - 0.4) ** 2)))
        if scene.clouds:
            gain = gain * self._window(self.daylight, t / 40)
        if gain.size > 1 or gain.item() != 1:
            for plane in np.moveaxis(canvas, 2, 0):
                plane *= gain

    def _elapsed(self, t: int) -> float:
        return t / max(self.scene.frames - 1, 1)

    def _view(self, t: int) -> tuple[Array, Array]:
        """Return the world's row and column under each pixel of a frame."""
        scene, elapsed = self.scene, self._elapsed(t)
        shake = self._rng(_SHAKE, t).standard_normal(3).clip(-_SHAKE_LIMIT, _SHAKE_LIMIT).tolist()
        angle, scale = math.radians(scene.roll * shake[2]), scene.zoom**-elapsed
        cos, sin = scale * math.cos(angle), scale * math.sin(angle)
        middle_y, middle_x = (scene.height - 1) / 2, (scene.width - 1) / 2
        y = np.arange(scene.height, dtype=np.float32)[:, None] - middle_y
        x = np.arange(scene.width, dtype=np.float32) - middle_x
        row = self.margin + middle_y + scene.jitter * shake[0]
        column = (
            self.margin + middle_x + scene.jitter * shake[1] + scene.pan * scene.width * elapsed
        )
        return (row + cos * y) + sin * x, (column - sin * y) + cos * x
