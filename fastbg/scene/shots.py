"""Cutting a clip into shots, each of which one still image can serve.

A shot ends at a cut or a light switch, when the light has halved or doubled, or when the camera
has travelled far.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastbg.arrays import Array
from fastbg.scene.align import CLEAR_BENEFIT, STILL, Tracker, corner_shifts, then
from fastbg.scene.levels import Grid, Survey
from fastbg.scene.lighting import Ratios

#: Frames between the probes that are looked at, and the fewest probes of a short clip.
_PROBE_STEP, _FEWEST_PROBES = 8, 16
#: Shares of cells that two pictures have in common: across a cut, and within a steady shot.
UNRELATED, STEADY = 0.15, 0.5
#: The change of log exposure, and the travel as a share of the frame, that end a shot.
_EXPOSURE_LIMIT, TRAVEL_LIMIT = math.log(2), 0.15
#: Frames. A shorter shot could not be learnt, and joins a neighbour.
SHORTEST = 6


def likeness(ratios: Ratios) -> Array:
    """Return the share of each frame's cells that show the reference, in about the same light."""
    same = (ratios.trust > 0.3) & (np.abs(ratios.logs[:, 0]) < _EXPOSURE_LIMIT)
    return same.sum(axis=(1, 2)) / np.maximum(np.count_nonzero(ratios.trust, axis=(1, 2)), 1)


def relit(ratios: Ratios) -> Array:
    """Tell for each frame whether it shows the reference under a far brighter or dimmer light."""
    return (np.abs(ratios.exposures[:, 0]) > _EXPOSURE_LIMIT) & (ratios.trust.mean((1, 2)) > 0.1)


def travel(motions: Array, grid: Grid) -> Array:
    """Return how far each motion takes a corner, as a share of the frame."""
    shares = np.abs(corner_shifts(motions, grid)) / np.array([[grid.width], [grid.height]])
    return shares.max(axis=(-2, -1))


class Shots(NamedTuple):
    """The shots of a clip, and the rough path of its camera."""

    ranges: list[range]
    poses: Array  #: `(T, 2, 3)` motions from the first frame


def _cut_between(survey: Callable[[Array], Survey], before: int, after: int) -> int:
    """Return the first frame that is more like `after` than like `before`."""
    frames = survey(np.arange(before, after + 1))
    old, new = (likeness(Ratios.of(frames, frames.at(end))) for end in (slice(1), slice(-1, None)))
    return before + 1 + int(np.argmax(new[1:] >= old[1:]))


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
    key = previous = next(pending)
    tracker, key_pose, motion = Tracker(key.greys[0], grid.reach), STILL, STILL
    starts, poses, was_steady = [], [STILL], True
    for (before, number), glance in zip(pairwise(probes), pending, strict=True):
        moved = False
        if stabilize:
            found = tracker.align(glance.greys, motion[None])
            moved = found.benefits[0] >= CLEAR_BENEFIT
            motion = found.motions[0] if moved or found.benefits[0] == 0 else motion
        poses.append(then(key_pose, motion))
        ratios = Ratios.of(glance, key)
        alike = likeness(ratios)[0]
        if alike < STEADY:
            alike = likeness(Ratios.of(glance, previous))[0]
        cut = was_steady and alike < UNRELATED and not moved
        was_steady = alike >= STEADY or moved
        if cut or relit(ratios)[0] or travel(motion, grid) > TRAVEL_LIMIT:
            starts.append(_cut_between(survey, before, number) if cut else int(number))
            key, key_pose, motion = glance, poses[-1], STILL
            tracker = Tracker(key.greys[0], grid.reach)
        previous = glance
    return Shots(_join_short(starts, count), _smooth_path(probes, np.array(poses), count))
