"""Measuring the blobs of a mask, and linking them from frame to frame."""

import math

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import serial

#: The columns of a blob. Pixel `(i, j)` spans `j` to `j + 1`, so its centre is at `j + 0.5`.
LEFT, TOP, RIGHT, BOTTOM, X, Y, AREA, REGION = range(8)
#: Linking adds the track's serial number, and its identity, which is 0 until it has lasted.
SERIAL, IDENTITY = 8, 9
BLOB_COLUMNS = 10
#: A track is its latest blob, its velocity, its counts of frames and the time that it began.
VX, VY, SEEN, MISSED, AGE, BORN = range(10, 16)
TRACK_COLUMNS = 16

#: An identity survives this many frames of being hidden, or merged with another.
MAX_MISSED = 15
#: A hidden object must come back within this factor of its area.
_REAPPEARING_AREA = 4.0
#: A jump in area by this factor is a merge or a split, whose jump in centroid is not motion.
_STEADY_AREA = 1.5
#: The weight of the newest step in the velocity.
_VELOCITY_GAIN = 0.3
#: An object seen once has no velocity yet, and is given this many times the slack.
_UNKNOWN_SPEED = 2.5
#: Each round pairs the tracks and blobs that prefer each other. Three settle a dense crowd.
_ROUNDS = 3


@serial
def measure_blobs(runs: Array, labels: Array, zones: Array, blobs: Array) -> None:
    """Fill zeroed `blobs` from labelled runs. A blob's region is the zone of most of its pixels.

    An empty `zones` means that there is one region.
    """
    lead = np.zeros(len(blobs), np.int64)  # Boyer and Moore's majority vote
    for run in range(len(runs)):
        y, start, stop, label = runs[run, 0], runs[run, 1], runs[run, 2], labels[run]
        blob, length = blobs[label], stop - start
        if blob[AREA] == 0:
            blob[LEFT], blob[TOP] = start, y
        blob[LEFT], blob[RIGHT], blob[BOTTOM] = (
            min(blob[LEFT], start),
            max(blob[RIGHT], stop),
            y + 1,
        )
        blob[X] += length * (start + stop) / 2
        blob[Y] += length * (y + 0.5)
        blob[AREA] += length
        for x in range(start, stop if zones.size else start):
            if lead[label] == 0:
                blob[REGION] = zones[y, x]
            lead[label] += 1 if zones[y, x] == blob[REGION] else -1
    for label in range(len(blobs)):
        blobs[label, X] /= blobs[label, AREA]
        blobs[label, Y] /= blobs[label, AREA]


@serial
def _first_from(blobs: Array, y: float) -> int:
    low, high = 0, len(blobs)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if blobs[middle, Y] < y else (low, middle)
    return low


@serial
def _plausible(track: Array, blob: Array) -> bool:
    if track[MISSED] and abs(math.log(blob[AREA] / track[AREA])) > math.log(_REAPPEARING_AREA):
        return False
    # Only an object that touches its last place changes region: no fly jumps to the next dish.
    return blob[REGION] == track[REGION] or (
        max(blob[LEFT], track[LEFT]) <= min(blob[RIGHT], track[RIGHT])
        and max(blob[TOP], track[TOP]) <= min(blob[BOTTOM], track[BOTTOM])
    )


@serial
def match_blobs(tracks: Array, blobs: Array, slack: float, partner: Array) -> None:
    """Set `partner` to each track's blob, or -1. `blobs` is sorted by `Y`.

    A track looks around its predicted place, as far as its own size plus `slack` pixels.
    """
    suitor, offer = np.zeros(len(blobs), np.int64), np.zeros(len(blobs), np.float64)
    taken = np.zeros(len(blobs), np.int64)
    for t in range(len(tracks)):
        partner[t] = -1
    for _ in range(_ROUNDS):
        for b in range(len(blobs)):
            suitor[b] = -1
        for t in range(len(tracks)):
            if partner[t] >= 0:
                continue
            track, steps = tracks[t], tracks[t, MISSED] + 1
            x, y = track[X] + steps * track[VX], track[Y] + steps * track[VY]
            spare = slack
            if track[SEEN] == 1:
                spare = _UNKNOWN_SPEED * slack
            elif track[IDENTITY] == 0:
                spare = 1.0  # a newcomer has to keep to its course, as unrelated drops seldom do
            wide, tall = track[RIGHT] - track[LEFT] + spare, track[BOTTOM] - track[TOP] + spare
            best, lowest = -1, math.inf
            for b in range(_first_from(blobs, y - tall), _first_from(blobs, y + tall)):
                blob = blobs[b]
                if not taken[b] and abs(blob[X] - x) < wide and _plausible(track, blob):
                    cost = math.hypot((blob[X] - x) / wide, (blob[Y] - y) / tall)
                    cost += abs(math.log(blob[AREA] / track[AREA])) / 2
                    cost += 1.0 if track[IDENTITY] == 0 else track[MISSED] / MAX_MISSED
                    if cost < lowest:
                        best, lowest = b, cost
            if best >= 0 and (suitor[best] < 0 or lowest < offer[best]):
                suitor[best], offer[best] = t, lowest
        for b in range(len(blobs)):
            if suitor[b] >= 0:
                partner[suitor[b]], taken[b] = b, 1


@serial
def _follow(track: Array, blob: Array) -> None:
    growth = abs(math.log(blob[AREA] / track[AREA]))
    gain = 1.0 if track[SEEN] == 1 else _VELOCITY_GAIN * (growth < math.log(_STEADY_AREA))
    track[VX] += gain * ((blob[X] - track[X]) / (track[MISSED] + 1) - track[VX])
    track[VY] += gain * ((blob[Y] - track[Y]) / (track[MISSED] + 1) - track[VY])


@serial
def advance_tracks(
    tracks: Array,
    blobs: Array,
    partner: Array,
    clock: float,
    min_frames: int,
    min_duration: float,
    counters: Array,
    out: Array,
) -> tuple[int, int]:
    """Write the tracks that go on into zeroed `out`, and label `blobs` with theirs.

    `counters` holds the last serial number and identity given. Return how many tracks go on, and
    how many frames ago the oldest without an identity began, counting this one.
    """
    count = undecided = 0
    for source in range(len(tracks) + len(blobs)):
        track, is_new = out[count], source >= len(tracks)
        b = source - len(tracks) if is_new else partner[source]
        if is_new:
            if blobs[b, SERIAL]:
                continue
            counters[0] += 1
            track[SERIAL], track[BORN] = counters[0], clock
        else:
            settled = tracks[source, IDENTITY] > 0 or tracks[source, SEEN] >= min_frames
            patience = MAX_MISSED if settled else 0
            if b < 0 and tracks[source, MISSED] >= patience:
                continue
            for column in range(TRACK_COLUMNS):
                track[column] = tracks[source, column]
        track[AGE] += 1
        if b < 0:
            track[MISSED] += 1
        else:
            if not is_new:
                _follow(track, blobs[b])
            for column in range(SERIAL):
                track[column] = blobs[b, column]
            track[SEEN], track[MISSED] = track[SEEN] + 1, 0
            lasted = track[SEEN] >= min_frames and clock - track[BORN] >= min_duration
            if lasted and track[IDENTITY] == 0:
                counters[1] += 1
                track[IDENTITY] = counters[1]
            blobs[b, SERIAL], blobs[b, IDENTITY] = track[SERIAL], track[IDENTITY]
        if track[IDENTITY] == 0:
            undecided = max(undecided, int(track[AGE]))
        count += 1
    return count, undecided
