"""Telling apart, by their looks, objects that have touched.

A track that has shared a blob has peers, any of which it may now be. It keeps its old look, and
gathers a fresh one while it is alone.
"""

import math
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, serial
from fastbg.kernels.blobs import COLOURS, LOOKS, Record

_PEERS = 4
#: The fields of a track. `alone` counts the frames in `fresh`, and `peers` holds serial numbers.
#: `course` is the velocity from before it had any, and the variance that has grown on that since.
LOOK = [
    ("look", "f8", (LOOKS,)),
    ("fresh", "f8", (LOOKS,)),
    ("course", "f8", (3,)),
    ("alone", "i8"),
    ("peers", "i8", (_PEERS,)),
]
#: The weight of each sighting in the scatter, and the most that it counts, in scatters.
_SCATTER_GAIN, _WILD = 0.02, 6.0
#: No log size is steadier than this variance, and no difference counts for more scatters than so.
_LEAST_SCATTER, _FURTHEST = 0.02**2, 60.0
#: The share of a track's spread by which its velocity may vary more, for each meeting.
_VEERING = 0.05


class Recognising(NamedTuple):
    """`activity.linker` explains these."""

    margin: float
    unseen: float
    unlike: float
    course: float
    frames: int


@inner
def look_distance(first: Array, second: Array, scatter: Array) -> float:
    """Compare two looks. `scatter` is the variance of one object's, from frame to frame."""
    colours, count, sizes = 0.0, 0, 0.0
    for i in range(LOOKS):
        square = (first[i] - second[i]) ** 2 / (scatter[i] + _LEAST_SCATTER * (i >= COLOURS))
        term = math.log(1 + min(square, _FURTHEST) / 4)
        if square < math.inf and i < COLOURS:
            colours, count = colours + term, count + 1
        elif square < math.inf:
            sizes += term
    return colours / max(count, 1) + sizes / (LOOKS - COLOURS)


@inner
def learn_look(track: Record, look: Array, gain: float, scatter: Array) -> None:
    """Fold in the look of a blob that is all the track's own."""
    track.alone += 1
    for i in range(LOOKS):
        change, known = look[i] - track.look[i], not math.isnan(look[i])
        if track.peers[0]:
            first = track.alone == 1 or math.isnan(track.fresh[i])
            step = (look[i] - track.fresh[i]) / track.alone if known else 0.0
            track.fresh[i] = look[i] if first else track.fresh[i] + step
        elif not math.isnan(change):
            track.look[i] += gain * change
            square = min(change * change, _WILD * scatter[i])
            scatter[i] = (
                scatter[i] + _SCATTER_GAIN * (square - scatter[i]) if scatter[i] else change**2
            )
        elif known:
            track.look[i] = look[i]


@inner
def _add_peer(track: Record, serial: int) -> None:
    """Put a peer first, and let the oldest go."""
    if not serial or serial == track.serial:
        return
    moved = serial
    for i in range(_PEERS):
        track.peers[i], moved = moved, track.peers[i]
        if moved == serial:
            break


@inner
def meet(track: Record, other: Record) -> None:
    """Note that a track shares a blob with another, and so may become it, or its peer."""
    if not track.peers[0]:
        track.course[0], track.course[1], track.course[2] = track.vx, track.vy, track.spread
    track.alone = 0
    track.course[2] += track.spread * _VEERING
    for i in range(_PEERS - 2, -1, -1):
        _add_peer(track, other.peers[i])
    _add_peer(track, other.serial)


@inner
def _swerve(track: Record, course: Array) -> float:
    return math.log(1 + ((track.vx - course[0]) ** 2 + (track.vy - course[1]) ** 2) / course[2] / 4)


@inner
def _gain_of_swap(track: Record, other: Record, scatter: Array, rule: Recognising) -> float:
    """Return how much better a track's fresh look fits the other's old one than its own.

    A look that fits neither is of something half hidden, and says nothing.
    """
    if not track.alone:
        return -rule.unseen
    own = min(look_distance(track.fresh, track.look, scatter), rule.unlike)
    others = look_distance(track.fresh, other.look, scatter)
    course = _swerve(track, track.course) - _swerve(track, other.course)
    return math.sqrt(track.alone) * (own - others) + rule.course * course


@inner
def _index_of(tracks: Array, serial: int) -> int:
    """Return where a serial number is among tracks in that order, or -1."""
    low, high = 0, len(tracks) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if tracks[middle].serial < serial else (low, middle)
    return low if tracks[low].serial == serial else -1


@serial
def find_swaps(tracks: Array, scatter: Array, rule: Recognising) -> Array:
    """Return the pairs of tracks that are each other, by index. Settle those alone for so long.

    The tracks are in order of serial number.
    """
    swaps, count = np.empty((len(tracks), 2), np.int64), 0
    taken = np.zeros(len(tracks), np.bool_)
    for t in range(len(tracks)):
        track, best, most = tracks[t], -1, rule.margin
        if taken[t]:
            continue
        for peer in track.peers:
            k = _index_of(tracks, peer) if peer and track.alone > 1 else -1
            if k >= 0 and tracks[k].peers[0] and not taken[k]:
                gain = _gain_of_swap(track, tracks[k], scatter, rule)
                gain += _gain_of_swap(tracks[k], track, scatter, rule)
                if gain > most:
                    best, most = k, gain
        if best >= 0:
            swaps[count, 0], swaps[count, 1], count = t, best, count + 1
            taken[t] = taken[best] = True
        elif track.alone >= rule.frames:
            for i in range(_PEERS):
                track.peers[i] = 0
    return swaps[:count]
