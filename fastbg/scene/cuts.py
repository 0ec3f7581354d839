"""The one cut detector: which scene each frame shows, and roughly where the camera points.

A *scene* ends at a cut, a light switch or a switch to infrared, and may come back later. Within it,
a *view* ends when the light has slowly halved or doubled, or when the camera has travelled far.
One still image can serve a view.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.scene.camera import IDENTITY, Alignment, Camera, compose, travel
from fastbg.scene.frames import Grid, Scale, Survey
from fastbg.scene.lighting import Ratios

#: Frames between two that are looked at, while nothing happens.
PROBE_STEP = 8
#: Shares of cells that two pictures have in common: across a cut, and within a steady shot.
UNRELATED, STEADY = 0.2, 0.45
#: Frames. A shorter view cannot be learnt.
SHORTEST = 6
#: A cut changes the picture this many times as much as any of so many steps before it did.
_OUTSTANDING, _RECENT_STEPS = 2, 12
#: The camera's travel that ends a view, as a share of the frame.
TRAVEL_LIMIT = 0.15
#: The share of a picture's light that must halve or double to end a view. An object changes less.
_RELIT_SHARE = 0.75
#: A change is of the camera or the light, and no object's, if it has this share of the cells.
_BROAD_SHARE = 0.3
#: Differences of log brightness: the least that shows, and that of a switch to another lamp.
_VISIBLE, _LAMP_STEP = 0.02, 0.07
#: The share of its texture that a scene keeps under another lamp.
_SAME_TEXTURE = 0.65
#: Two scenes have less than this share of it in common.
_TRACE = 0.06
#: Scenes that are remembered, in case they come back.
_REMEMBERED = 4
#: Frames. A younger scene may be only a passing state of an earlier one, such as a flash.
_PASSING = 48

#: Returns an `(H, W, C)` frame, as `kernel_ready` gives it.
type Loader = Callable[[], Array]


class Verdict(NamedTuple):
    """What a frame shows."""

    time: int
    scene: int
    view: int
    pose: Array  #: the motion from the scene's first frame
    since: int  #: the time from which this holds; earlier than `time` if the scene came slowly


class _Step(NamedTuple):
    resemblance: float
    change: float  #: the median change of log brightness that no exposure explains
    texture: float
    cut: bool  #: unless the camera has moved
    recoloured: bool
    outstanding: bool  #: whether the change is far above those of the latest steps

    @property
    def steady(self) -> bool:
        return self.resemblance >= STEADY and not (self.cut or self.recoloured)


@dataclass
class KnownScene:
    """What one scene is known by."""

    scene: int
    view: int
    scale: Scale
    grid: Grid
    key: Survey  #: the view's first frame
    key_pose: Array
    anchor: Survey  #: a recent frame that showed the scene
    anchor_time: int
    key_time: int
    age: int = 0  #: frames for which it has been in sight
    motion: Array = field(default_factory=IDENTITY.copy)  #: from the key to the latest frame
    moving: bool = False
    texture: float = 0.0  #: the share of it that one anchor has in common with the next
    changes: list[float] = field(default_factory=list)  #: of its latest steps

    @cached_property
    def camera(self) -> Camera:
        return Camera.of(self.key.greys[0], self.grid.radius)

    @property
    def pose(self) -> Array:
        return compose(self.key_pose, self.motion)

    def survey(self, frame: Array) -> Survey:
        return self.grid.survey(self.scale.load(frame[None]))

    def is_replaced_in(self, survey: Survey) -> bool:
        """Tell whether the last of the key frame has gone, as in a wipe, which the anchor follows.

        One that had gone at once, or before the latest anchor, showed only a passing state.
        """
        if self.anchor_time - self.key_time < _PASSING or (self.motion != IDENTITY).any():
            return False

        def shows_key(seen: Survey) -> bool:
            # Clouds keep only their brightness, and a scene at dawn only its texture.
            ratios = Ratios.of(seen, self.key)
            return ratios.likeness[0] >= STEADY or ratios.texture[0] >= _TRACE * self.texture

        return not shows_key(survey) and shows_key(self.anchor)

    def step(self, survey: Survey, earlier: Survey) -> _Step:
        """Compare a frame with an earlier one of this scene."""
        ratios = Ratios.of(survey, earlier)
        changes = np.sort(np.abs(ratios.local_brightness()[0]), axis=None)
        low, change = (float(changes[int(share * len(changes))]) for share in (_BROAD_SHARE, 0.5))
        resemblance = float(ratios.resemblance(self.texture)[0])
        # A shaking camera and a leaf before the lens change much in every frame.
        outstanding = change >= _OUTSTANDING * max(self.changes, default=0)
        calm = len(self.changes) > 1 and max(self.changes) < _LAMP_STEP
        lit_anew = calm and low > _VISIBLE and change > _LAMP_STEP
        # Another lamp shows the same texture, which an object would hide.
        lit_anew &= bool(ratios.texture[0] >= _SAME_TEXTURE * self.texture)
        no_signal = change > _LAMP_STEP and not np.ptp(earlier.greys)
        cut = outstanding and (resemblance < UNRELATED or lit_anew or no_signal)
        texture = float(ratios.texture[0])
        return _Step(
            resemblance, change, texture, cut, recoloured(ratios, survey, earlier), outstanding
        )


@dataclass
class CutDetector:
    """Is shown frames in order. A verdict is final, unless a later one's `since` reaches it."""

    stabilize: bool
    data_range: float | None
    patience: int  #: frames for which a steady thing may hide the scene before it is a new one
    known: list[KnownScene] = field(default_factory=list)  #: the scene in sight comes first
    previous: Survey | None = None
    time: int = 0  #: of `previous`
    settled: int = 0  #: the time since which the scene has been hidden, by one steady thing
    views: int = 0  #: how many there have been; a scene has the number of its first

    def see(self, time: int, frame: Array, skipped: Sequence[Loader] = ()) -> list[Verdict]:
        """Return the verdict on a frame, after those on any `skipped` ones just before it.

        They are judged only if something happened among them.
        """
        verdicts, since = [], time
        if not self.known:
            self.begin(time, frame)
        else:
            assert self.previous is not None
            survey = self.known[0].survey(frame)
            step = self.known[0].step(survey, self.previous)
            # What keeps passing before the lens is unsteady at every step, and hides no cut.
            usual = not (step.outstanding or step.recoloured or self.known[0].moving)
            if skipped and not (step.steady or usual):
                for then, load in enumerate(skipped, time - len(skipped)):
                    verdicts += self.see(then, load())
                return verdicts + self.see(time, frame)
            since = self._judge(time, frame, survey, step)
        return [self.verdict(since)]

    def verdict(self, since: int) -> Verdict:
        """Return the verdict on the latest frame."""
        current = self.known[0]
        return Verdict(self.time, current.scene, current.view, current.pose, since)

    def begin(self, time: int, frame: Array) -> None:
        """Start a scene. The others are remembered, the passing ones least."""
        lasting = sorted(self.known, key=lambda known: known.age < _PASSING)
        self.known = [self._view(time, frame, self.views, IDENTITY), *lasting[: _REMEMBERED - 1]]
        self.time = self.settled = time

    def _view(self, time: int, frame: Array, scene: int, pose: Array) -> KnownScene:
        scale = Scale.of([frame], self.data_range)
        grid = scale.grid(frame.shape)
        key = self.previous = grid.survey(scale.load(frame[None]))
        self.views += 1
        return KnownScene(scene, self.views - 1, scale, grid, key, pose, key, time, time)

    def _judge(self, time: int, frame: Array, survey: Survey, step: _Step) -> int:
        """Put first the scene that a frame shows, and return the time since which it does."""
        assert self.previous is not None
        current, previous, elapsed = self.known[0], self.previous, time - self.time
        self.previous, self.time = survey, time
        moved = self.stabilize and self._follow(survey, previous)
        # An object takes more than one frame to fill the picture.
        cut = step.cut and elapsed == 1 and not (moved or self._shifted(previous, survey))
        cut |= step.recoloured
        kept = step if previous is current.anchor else current.step(survey, current.anchor)
        if not cut and kept.resemblance >= UNRELATED and current.is_replaced_in(survey):
            current.anchor, current.anchor_time = current.key, current.key_time
            kept = current.step(survey, current.key)
        in_sight = not cut and (
            moved or kept.resemblance >= UNRELATED or self._shifted(current.anchor, survey)
        )
        if (not in_sight or current.age < _PASSING) and self._recall(time, frame, in_sight):
            return time
        if in_sight or step.resemblance < STEADY:
            self.settled = time
        if cut or (not in_sight and relit(survey, current.anchor, 1 - _BROAD_SHARE)):
            self.begin(time, frame)
            return time
        current.changes = [*current.changes[1 - _RECENT_STEPS :], step.change]
        if in_sight:
            current.age += elapsed
            self._keep_up(time, frame, survey, kept.texture)
            # Only now is it known how much texture the first step should have kept.
            third = current.age == time - current.key_time == 2 and not moved
            if third and Ratios.of(survey, current.key).resemblance(step.texture)[0] < UNRELATED:
                del self.known[0]
                self.begin(time, frame)
                return time - 1
        return self.give_up(frame, self.patience)

    def give_up(self, frame: Array, patience: int) -> int:
        """Start a scene with the latest frame, if that has been steady so long. Say since when."""
        since = self.settled
        if self.time - since < patience:
            return self.time
        self.begin(self.time, frame)
        return since

    def _keep_up(self, time: int, frame: Array, survey: Survey, texture: float) -> None:
        current = self.known[0]
        far = current.moving and travel(current.motion, current.grid) > TRAVEL_LIMIT
        if time - current.key_time >= SHORTEST and (far or relit(survey, current.key)):
            self.known[0] = view = self._view(time, frame, current.scene, current.pose)
            view.age, view.moving, view.changes = current.age, current.moving, current.changes
        elif current.moving or time - current.anchor_time >= min(PROBE_STEP, current.age):
            current.anchor, current.anchor_time = survey, time
            current.texture = max(texture, (texture + 3 * current.texture) / 4)

    def _follow(self, survey: Survey, previous: Survey) -> bool:
        """Update the motion from the key frame, and tell whether the camera was seen to move."""
        current = self.known[0]
        found = current.camera.locate(survey.greys, current.motion[None])
        motion = found.motions[0]
        if current.moving and not found.moved[0] and (motion != IDENTITY).any():
            # The key frame is lost from sight, but the last one may not be.
            found = self._align(previous, survey)
            motion = compose(motion, found.motions[0])
        current.motion, current.moving = motion, bool(found.moved[0])
        return current.moving

    def _align(self, earlier: Survey, survey: Survey) -> Alignment:
        camera = Camera.of(earlier.greys[0], self.known[0].grid.radius)
        return camera.locate(survey.greys, IDENTITY[None])

    def _shifted(self, earlier: Survey, survey: Survey) -> bool:
        """Tell whether a picture is an earlier one, seen by a camera that has moved."""
        return self.stabilize and bool(self._align(earlier, survey).moved[0])

    def _recall(self, time: int, frame: Array, older: bool) -> bool:
        """Go back to an earlier scene, perhaps only to an `older` one, if the frame shows it."""
        for index, known in enumerate(self.known[1:], 1):
            if older and known.age <= self.known[0].age:
                continue
            survey = known.survey(frame)
            step = known.step(survey, known.anchor)
            if step.steady or (not step.recoloured and self._shifted(known.anchor, survey)):
                self.known.insert(0, self.known.pop(index))
                self.previous, self.settled = survey, time
                return True
        return False


def broadly_changed(logs: Array, earlier: Array) -> bool:
    """Tell whether `(1, C, rows, columns)` log ratios have changed as widely as at any cut."""
    changed = np.abs(logs[0] - earlier[0]).max(axis=0) > 2 * _VISIBLE
    return np.count_nonzero(changed) > _BROAD_SHARE * changed.size


def relit(first: Survey, second: Survey, breadth: float = _BROAD_SHARE) -> bool:
    """Tell whether most of the light in either picture has halved or doubled in the other."""
    brighter = np.fmax(first.colours[0, 0], second.colours[0, 0])
    changed = brighter > 2 * np.fmin(first.colours[0, 0], second.colours[0, 0])
    broad = np.count_nonzero(changed) > breadth * changed.size
    return broad and bool(brighter[changed].sum() > _RELIT_SHARE * np.nansum(brighter))


def _tinted(survey: Survey) -> float:
    """Return the share of cells whose colour is not the picture's usual one."""
    colours = survey.colours[0, :3]
    logs = np.log(np.fmax(colours.reshape(len(colours), -1), 1))
    chroma = logs - logs.sum(axis=0) / len(logs)
    usual = np.sort(chroma)[:, chroma.shape[1] // 2, None]
    return np.count_nonzero(np.abs(chroma - usual).max(axis=0) > _VISIBLE) / chroma.shape[1]


def recoloured(ratios: Ratios, survey: Survey, earlier: Survey) -> bool:
    """Tell whether one of two pictures is in colour, and the other is grey."""
    changes = np.ptp(ratios.logs[0, :3], axis=0)
    if np.count_nonzero(changes > _VISIBLE) < _BROAD_SHARE * changes.size:
        return False
    least, most = sorted(map(_tinted, (survey, earlier)))
    return most > _BROAD_SHARE / 2 and least < most / 10
