"""From masks to tracks: unbroken stretches of one object, each with a serial number."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastbg._core.ahead import Call
from fastbg._core.arrays import Array
from fastbg._core.clip import frame_ready
from fastbg.activity.regions import Zones
from fastbg.kernels.blobs import BLOB, LOOKS, measure_blobs, measure_looks
from fastbg.kernels.linking import link
from fastbg.kernels.recognition import Recognising, find_swaps
from fastbg.kernels.regions import find_runs, label_runs
from fastbg.kernels.tracks import ROW, TRACK, Linking, Step

LINKING = Linking(
    # A track and a blob are paired if that costs less than this, in log odds,
    reward=15.0,
    # or this much less for a track that has yet to last,
    newcomer=1.5,
    # and the blob is within this squared distance, in deviations, of where the track should be.
    gate=16.0,
    # That variance has this share of the object's own, since its outline changes. It grows by so
    # many times for each frame in which the track was missed, or shared a blob.
    wobble=0.25,
    straying=1.1,
    crowding=0.77,
    # The cost of the log ratio of the areas, and of unlike looks.
    size_cost=1.0,
    look_cost=0.71,
    # The weight of the latest frame in the velocity, in that while sharing a blob, in the variance
    # of the steps, in the area and in the look.
    velocity_gain=0.6,
    shared_gain=0.055,
    spread_gain=0.15,
    shape_gain=0.25,
    look_gain=0.08,
    # A track that is missed slows by this share in each frame.
    drag=0.087,
    # A blob whose log area is this far off the usual is partly hidden, or holds another object.
    # It then changes the usual area by at most this share, and teaches nothing else.
    partial=0.65,
    swelling=0.0054,
    # The area that its pieces are held against falls by at most this share a frame.
    waning=0.015,
    # A track with no blob of its own shares one that covers this share of it, or one close by
    # that has room for this share.
    covered=0.3,
    room=0.42,
    # There it keeps to its course with the weight of this share of its area, and turns this
    # readily. It counts as hidden if there is room for less than this share of it.
    inertia=0.33,
    turning=0.87,
    visible=0.17,
    # A piece lies within so many deviations of an object's ellipse, and within this share of its
    # size of the rest. Together they have at most so many times its usual area,
    piece_reach=6.5,
    piece_gap=0.27,
    piece_area=1.2,
    # or so many if the piece has over this share of the rest's.
    broken_area=0.87,
    small_piece=0.25,
    # A track with less than this share of a shared blob was only a piece, unless it has gone so
    # many of its deviations alone, and broke off longer ago than this share of `max_misses`.
    fragment=0.28,
    least_travel=2.5,
    rejoining=0.57,
)
#: An object of unknown speed may cover this share of the diagonal in a frame, and so much more in
#: a second, up to the last.
_REACH, _REACH_A_SECOND, _FURTHEST = 0.05, 0.6, 0.35
#: A track outlives being hidden for so many frames, or seconds if that is more, up to the last.
_MISSES, _MISSED_SECONDS, _MOST_MISSES = 15, 2.0, 120
#: It outlives this share of that if it was last seen at the picture's edge.
_LEAVING = 0.3
RECOGNISING = Recognising(
    # Tracks that have touched change places if their looks fit so much better that way,
    margin=0.6,
    # or by this much more if only one of them has been seen alone since.
    unseen=3.0,
    # Beyond this, one look is merely unlike another.
    unlike=1.5,
    # The weight of keeping to the course that it had before.
    course=2.0,
    # Frames alone, after which a track is settled.
    frames=5,
)


class Linked(NamedTuple):
    """What one frame brings."""

    rows: Array  #: of the tracks in sight
    ended: Array  #: the tracks that will not be seen again
    swaps: list[tuple[int, int, int]]  #: two serial numbers, confused for so many frames up to this
    unsettled: int  #: the latest frames that a later swap may reach


class Linker:
    """Takes masks in order. If they are `penned`, objects stay in their regions."""

    def __init__(self, zones: Zones, min_area: float, *, penned: bool = False) -> None:
        height, width = zones.shape
        self._zones = zones.walled() if penned else zones
        self._min_area = min_area / math.prod(zones.scale)
        self._runs = np.empty((height * (width + 1) // 2, 3), np.int32)
        self._labels = np.empty(len(self._runs), np.int32)
        self._tracks = np.zeros(0, TRACK)
        self._scatter = np.zeros(LOOKS)
        self._serial, self._period, self._penned = 0, 0.0, penned

    def step(self, mask: Array, frame: Array | None, period: float, min_frames: int) -> Linked:
        """Take a uint8 mask, and perhaps its `(H, W, C)` frame, `period` seconds after the last."""
        blobs, runs, labels = self._blobs(self._zones.within(mask), frame)
        period = period or self._period
        pace = min(max(period / self._period, 0.25), 4.0) if self._period else 1.0
        self._period = period
        if not (len(blobs) or len(self._tracks)):
            return Linked(np.zeros(0, ROW), self._tracks, [], 0)
        step = self._limits(len(blobs), pace, min_frames)
        tracks = np.zeros(len(self._tracks) + len(blobs), TRACK)
        tracks[: len(self._tracks)], rows = self._tracks, np.zeros(len(tracks), ROW)
        link(tracks, blobs, runs, labels, step, LINKING, self._scatter, rows)
        self._serial = max(self._serial, int(tracks["serial"].max()))
        allowed = step.max_misses * np.where(tracks["cut"], _LEAVING, 1)
        ended = tracks["missed"] > np.where(tracks["seen"] >= min_frames, allowed, 0)
        self._tracks = tracks[~ended & (tracks["serial"] > 0)]
        swaps, unsettled = [], 0
        if (met := self._tracks["peers"][:, 0] > 0).any():
            unsettled = min(int(self._tracks["alone"][met].max()), RECOGNISING.frames)
            swaps = self._recognise()
        return Linked(rows[(rows["serial"] > 0) & ~ended], tracks[ended], swaps, unsettled)

    def forget(self) -> None:
        """Drop every track."""
        self._tracks = self._tracks[:0]

    def _limits(self, blobs: int, pace: float, min_frames: int) -> Step:
        (height, width), period = self._zones.shape, self._period
        reach = math.hypot(height, width) * min(_REACH + _REACH_A_SECOND * period, _FURTHEST)
        # In a crowd, a longer step could not be told from a neighbour.
        reach = min(reach, 2 * math.sqrt(height * width / (blobs + 1)))
        misses = int(min(max(_MISSES, _MISSED_SECONDS / (period or 1)), _MOST_MISSES))
        return Step(height, width, pace, reach, min_frames, misses, self._serial, self._penned)

    def _recognise(self) -> list[tuple[int, int, int]]:
        swaps, tracks = [], self._tracks
        for pair in find_swaps(tracks, self._scatter, RECOGNISING):
            both = tracks[pair]
            tracks[pair] = both[::-1]
            for name in "serial", "look", "course", "peers":
                tracks[name][pair] = both[name]
            first, second = both["serial"].tolist()
            swaps.append((first, second, int(both["alone"][0])))
        return swaps

    def _blobs(self, mask: Array, frame: Array | None) -> tuple[Array, Array, Array]:
        count = find_runs(mask, self._runs)
        runs, labels = self._runs[:count], self._labels[:count]
        blobs = np.zeros(label_runs(self._runs, count, self._labels), BLOB)
        if count:
            measure_blobs(runs, labels, self._zones.index, blobs)
            if frame is not None:
                measure_looks(runs, labels, mask, frame, blobs)
            if self._min_area > 1:
                kept = blobs["area"] >= self._min_area
                numbers = np.where(kept, kept.cumsum() - 1, -1).astype(np.int32)
                blobs, labels = blobs[kept], numbers[labels]
        return blobs, runs, labels

    def state(self) -> dict[str, Any]:
        tracks = [
            {name: track[name].tolist() for name in TRACK.names or ()} for track in self._tracks
        ]
        numbers = {"serial": self._serial, "period": self._period}
        return {"tracks": tracks, "scatter": self._scatter.tolist(), **numbers}

    def restore(self, state: dict[str, Any]) -> None:
        self._tracks = np.zeros(len(state["tracks"]), TRACK)
        for track, fields in zip(self._tracks, state["tracks"], strict=True):
            for name, value in fields.items():
                track[name] = value
        self._scatter = np.array(state["scatter"], float).reshape(LOOKS)
        self._serial, self._period = state["serial"], state["period"]


def linking_calls(frame: Array) -> list[Call]:
    """Return the kernels that a `Linker` calls for frames like this one, the slowest first.

    `test_no_compile_interrupts_an_online_run` fails if they are out of step with the real calls.
    """
    tracks, blobs, rows = (np.zeros(1, dtype) for dtype in (TRACK, BLOB, ROW))
    runs, labels, mask = np.empty((1, 3), "i4"), np.empty(1, "i4"), np.empty((1, 1), "u1")
    step, scatter = Step(1, 1, 1.0, 1.0, 1, 1, 1, True), np.empty(LOOKS)
    return [
        Call.of(link, tracks, blobs, runs, labels, step, LINKING, scatter, rows),
        Call.of(measure_looks, runs, labels, mask, frame_ready(frame), blobs),
        Call.of(find_swaps, tracks, scatter, RECOGNISING),
        Call.of(measure_blobs, runs, labels, np.empty((1, 1), "i4"), blobs),
        Call.of(find_runs, mask, runs),
        Call.of(label_runs, runs, 1, labels),
    ]
