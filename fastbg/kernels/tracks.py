"""A track: an ellipse with a velocity and a look, and how it learns from a sighting."""

import math
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner
from fastbg.kernels.blobs import SHAPE, Record
from fastbg.kernels.recognition import LOOK, learn_look

#: `vx` and `vy` are pixels a frame, and `spread` is the variance of its steps about them. The
#: counts are of frames: those it was seen in, and the latest in which it was not, or not alone.
#: `parent` is the track that it broke from, and `cut` whether the picture's edge cuts it.
#: `gone_x` and `gone_y` sum its steps alone, and `whole` is its largest area of late.
TRACK = np.dtype(
    [
        *SHAPE,
        *((name, "f8") for name in ("vx", "vy", "spread", "whole", "gone_x", "gone_y")),
        *((name, "i8") for name in ("serial", "parent", "seen", "missed", "shared", "cut")),
        *LOOK,
    ]
)
#: In place of a track's index: a blob has none, or has become a piece of another blob.
NONE, JOINED = -1, -2
#: Sightings after which a track's shape is known well enough to share a blob, or to have pieces.
ESTABLISHED = 3
#: The least variance of a track's steps, in square pixels.
LEAST_SPREAD = 0.5


class Row(NamedTuple):
    """What is reported of a track in one frame, in the mask's pixels."""

    serial: int
    left: float
    top: float
    right: float
    bottom: float
    x: float
    y: float
    area: float
    region: int
    contrast: float
    parent: int
    core_x: float
    core_y: float
    missed: int  #: frames for which the blob that it shares has had no room for it

    @property
    def length(self) -> float:
        return max(self.right - self.left, self.bottom - self.top)


ROW = np.dtype(list(Row.__annotations__.items()))


class Linking(NamedTuple):
    """`activity.linker` explains these."""

    reward: float
    newcomer: float
    gate: float
    wobble: float
    straying: float
    crowding: float
    size_cost: float
    look_cost: float
    velocity_gain: float
    shared_gain: float
    spread_gain: float
    shape_gain: float
    look_gain: float
    drag: float
    partial: float
    swelling: float
    waning: float
    covered: float
    room: float
    inertia: float
    turning: float
    visible: float
    piece_reach: float
    piece_gap: float
    piece_area: float
    broken_area: float
    small_piece: float
    fragment: float
    least_travel: float
    rejoining: float


class Step(NamedTuple):
    """What depends on the frame."""

    height: int
    width: int
    pace: float  #: its period over that of the one before
    reach: float  #: pixels that an object of unknown speed may have moved
    min_frames: int  #: sightings in a row, after which a track outlives a miss
    max_misses: int  #: in a row, that it then outlives
    serial: int  #: the last that was given
    penned: bool  #: whether each region is an arena, which nothing leaves


@inner
def is_established(track: Record, step: Step) -> bool:
    return track.seen >= max(step.min_frames, ESTABLISHED)


@inner
def is_cut(blob: Record, step: Step) -> bool:
    return min(blob.left, blob.top, step.width - blob.right, step.height - blob.bottom) <= 0


@inner
def may_enter(track: Record, blob: Record, step: Step) -> bool:
    """Only an object that touches its last place changes region: no fly jumps to the next dish."""
    x, y = track.x - track.vx, track.y - track.vy
    wide, tall = 2 * math.sqrt(track.xx), 2 * math.sqrt(track.yy)
    across = blob.left - wide <= x <= blob.right + wide
    touches = across and blob.top - tall <= y <= blob.bottom + tall
    return blob.region == track.region or (touches and not step.penned)


@inner
def move(track: Record, seen: Record, gain: float, rule: Linking) -> None:
    """Go from where a track was expected to where it was seen."""
    dx, dy, steps = seen.x - track.x, seen.y - track.y, track.missed + 1
    miss = (dx * dx + dy * dy) / (2 * steps)
    if track.seen == 1:
        gain, track.spread = 1.0, LEAST_SPREAD + 0.05 * miss + 0.02 * track.area
    elif gain >= rule.velocity_gain:
        track.spread = max(track.spread + rule.spread_gain * (miss - track.spread), LEAST_SPREAD)
    track.vx, track.vy = track.vx + gain * dx / steps, track.vy + gain * dy / steps
    track.x, track.y, track.region, track.missed = seen.x, seen.y, seen.region, 0
    track.seen += 1


@inner
def learn(track: Record, blob: Record, scatter: Array, rule: Linking) -> None:
    """Take on the shape and the look of a blob that is all the track's own."""
    gain, look_gain = max(rule.shape_gain, 1 / track.seen), max(rule.look_gain, 1 / track.seen)
    change, growth = gain * (blob.area - track.area), math.log(blob.area / track.area)
    # A sudden change of size is another object, or a cover, unless it is at the picture's edge.
    sudden = track.seen > ESTABLISHED and not track.cut and abs(growth) > rule.partial
    most = rule.swelling * track.area if sudden else math.inf
    track.area += min(max(change, -most), most)
    track.whole = max(track.area, track.whole * (1 - rule.waning))
    if not sudden:
        # The ellipse is always the latest, or that of an object that turns would become round.
        scale = track.area / blob.area
        track.xx, track.xy, track.yy = scale * blob.xx, scale * blob.xy, scale * blob.yy
        learn_look(track, blob.look, look_gain, scatter)


@inner
def report(track: Record, seen: Record, row: Record) -> None:
    row.serial, row.region, row.contrast = track.serial, seen.region, seen.contrast
    row.left, row.top, row.right, row.bottom = seen.left, seen.top, seen.right, seen.bottom
    row.x, row.y, row.area, row.parent = seen.x, seen.y, seen.area, track.parent
    row.core_x, row.core_y, row.missed = seen.core_x, seen.core_y, track.missed
