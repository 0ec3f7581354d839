"""Cutting a clip into shots, each of which one still image can serve.

A shot ends at a cut or a light switch, when the light has halved or doubled, or when the camera
has travelled far.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.scene.align import (
    CLEAR_BENEFIT,
    FAIR_BENEFIT,
    SLIGHT_BENEFIT,
    STILL,
    Alignment,
    Tracker,
    corner_shifts,
    then,
)
from fastbg.scene.levels import Grid, Survey
from fastbg.scene.lighting import Ratios

#: Frames between the probes that are looked at, and the fewest probes of a short clip.
_PROBE_STEP, _FEWEST_PROBES = 8, 16
#: Shares of cells that two pictures have in common: across a cut, and within a steady shot.
UNRELATED, STEADY = 0.2, 0.45
#: A new scene is believed once this many probes in a row resemble the one before. An object
#: that fills the frame keeps changing.
SETTLED = 3
#: The camera's travel that ends a shot, as a share of the frame.
TRAVEL_LIMIT = 0.15
#: The share of a picture's light that must halve or double to end a shot. An object changes less.
_RELIT_SHARE = 0.75
#: Frames. A shorter shot could not be learnt, and joins a neighbour.
SHORTEST = 6


def relit(first: Survey, second: Survey) -> bool:
    """Tell whether most of the light in either picture has halved or doubled in the other."""
    brighter = np.fmax(first.colours[0, 0], second.colours[0, 0])
    changed = brighter > 2 * np.fmin(first.colours[0, 0], second.colours[0, 0])
    return bool(brighter[changed].sum() > _RELIT_SHARE * np.nansum(brighter))


def travel(motions: Array, grid: Grid) -> Array:
    """Return how far each motion takes a corner, as a share of the frame."""
    shares = np.abs(corner_shifts(motions, grid)) / np.array([[grid.width], [grid.height]])
    return shares.max(axis=(-2, -1))


class Shots(NamedTuple):
    """The shots of a clip, and the rough path of its camera."""

    ranges: list[range]
    poses: Array  #: `(T, 2, 3)` motions from the first frame


def _cut_between(survey: Callable[[Array], Survey], before: int, after: int) -> int:
    """Return the frame from which on all are more like `after` than like `before`."""
    colours = np.log(survey(np.arange(before, after + 1)).colours)
    old, new = (np.nansum(np.abs(colours - colours[end]), axis=(1, 2, 3)) for end in (0, -1))
    return int(before + 1 + np.flatnonzero(old <= new)[-1])


def _smooth_path(probes: Array, poses: Array, count: int) -> Array:
    """Interpolate between the probes' poses, after a running median has taken out the shake."""
    if (poses == STILL).all():
        return np.broadcast_to(STILL, (count, 2, 3))
    padded = np.pad(poses.reshape(-1, 6), ((2, 2), (0, 0)), mode="edge")
    steady = np.median(np.lib.stride_tricks.sliding_window_view(padded, 5, axis=0), axis=-1)
    path = [np.interp(np.arange(count), probes, column) for column in steady.T]
    return np.stack(path, axis=-1).reshape(count, 2, 3)


def _join_short(starts: list[int], count: int) -> list[range]:
    kept = [0]
    for start in starts:
        if start - kept[-1] >= SHORTEST and count - start >= SHORTEST:
            kept.append(start)
    return [range(start, stop) for start, stop in pairwise([*kept, count])]


class Watch:
    """Follows a sequence of pictures, and tells when they show another scene."""

    def __init__(self, first: Survey, grid: Grid, *, stabilize: bool) -> None:
        self._grid, self._stabilize = grid, stabilize
        self._previous, self._key_pose, self._motion = first, STILL, STILL
        self._moving = False
        self._start(first)

    @property
    def pose(self) -> Array:
        """The motion from the first picture to the latest."""
        return then(self._key_pose, self._motion)

    def _start(self, glance: Survey) -> None:
        self._key = self._anchor = glance
        self._key_pose, self._motion = self.pose, STILL
        self._tracker = Tracker.of(glance.greys[0], self._grid.reach)
        self._settled = 0
        self._texture = 0.0  # that the anchor shares with the one before

    def _followed(self, glance: Survey) -> bool:
        """Update the motion from the key picture, and tell whether the camera was seen to move."""
        before, was_moving = self._motion, self._moving
        found = self._tracker.align(glance.greys, before[None])
        self._moving = found.benefits[0] > (FAIR_BENEFIT if was_moving else CLEAR_BENEFIT)
        if self._moving or found.steady[0]:
            self._motion = found.motions[0]
        elif was_moving:
            # The key picture is lost from sight, but the last one may not be.
            found = self._from(self._previous, glance)
            self._moving = found.benefits[0] > SLIGHT_BENEFIT
            self._motion = then(before, found.motions[0]) if self._moving else before
        return self._moving

    def _from(self, earlier: Survey, glance: Survey) -> Alignment:
        return Tracker.of(earlier.greys[0], self._grid.reach).align(glance.greys, STILL[None])

    def _shifted(self, earlier: Survey, glance: Survey) -> bool:
        """Tell whether a picture is an earlier one, seen by a camera that has moved."""
        return self._stabilize and self._from(earlier, glance).benefits[0] > CLEAR_BENEFIT

    def _continues(self, glance: Survey) -> bool:
        alike = Ratios.of(glance, self._previous).likeness[0] >= STEADY
        return alike or self._shifted(self._previous, glance)

    def step(self, glance: Survey) -> int | None:
        """Take the next picture. If a new shot has begun, return how many pictures ago."""
        moved = self._stabilize and self._followed(glance)
        began = None
        ratios = Ratios.of(glance, self._anchor)
        related = moved or ratios.resemblance(self._texture)[0] >= UNRELATED
        if related or self._shifted(self._anchor, glance):
            self._anchor, self._settled, self._texture = glance, 0, float(ratios.texture[0])
            began = 0 if relit(glance, self._key) else None
        elif not self._continues(glance):
            self._settled = 0
        else:
            self._settled += 1
            began = SETTLED if self._settled == SETTLED else None
        if moved and travel(self._motion, self._grid) > TRAVEL_LIMIT:
            began = 0
        if began is not None:
            self._start(glance)
        self._previous = glance
        return began


def find_shots(
    survey: Callable[[Array], Survey], count: int, grid: Grid, *, stabilize: bool
) -> Shots:
    """Cut `count` frames into shots. `survey` summarises the frames whose numbers it is given."""
    step = min(max(count // _FEWEST_PROBES, 1), _PROBE_STEP)
    probes = np.unique(np.append(np.arange(0, count, step), count - 1))

    def glances() -> Iterator[Survey]:
        for block in grid.blocks(len(probes)):
            frames = survey(probes[block])
            yield from (frames.at(slice(i, i + 1)) for i in range(len(frames.greys)))

    pending = glances()
    watch = Watch(next(pending), grid, stabilize=stabilize)
    starts, poses = [], [STILL]
    for index, glance in enumerate(pending, 1):
        began = watch.step(glance)
        if began == 0:
            starts.append(int(probes[index]))
        elif began:  # a change may take a few probes to settle
            first = index - began
            starts.append(_cut_between(survey, probes[max(first - SETTLED, 0)], probes[first + 1]))
        poses.append(watch.pose)
    return Shots(_join_short(starts, count), _smooth_path(probes, np.array(poses), count))
