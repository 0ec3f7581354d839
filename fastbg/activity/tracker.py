"""Objects and their identities, one frame at a time."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.activity.records import Sighting
from fastbg.activity.regions import Zones
from fastbg.kernels import tracks as k
from fastbg.kernels.regions import find_runs, label_runs

#: How far beyond its own size an object may stray in one frame, as a share of the diagonal.
_SLACK = 0.02
#: Times are sums of rounded steps, so durations are compared with this margin, in seconds.
TIME_MARGIN = 1e-6


class Moment(NamedTuple):
    """When a frame was taken. `clock` is like `time`, but never runs backwards."""

    frame: int
    time: float
    clock: float


class Tracker:
    """Links blobs into objects. A frame is held back until each of its blobs has lasted or gone."""

    def __init__(self, zones: Zones, min_area: float, min_duration: float) -> None:
        height, width = zones.shape
        self.zones = zones
        self.min_area = min_area / math.prod(zones.scale)
        self.min_duration = min_duration - TIME_MARGIN
        self.slack = max(_SLACK * math.hypot(height, width), 2.0)
        self.runs = np.empty((height * (width + 1) // 2, 3), np.int32)
        self.labels = np.empty(len(self.runs), np.int32)
        self.tracks = np.zeros((0, k.TRACK_COLUMNS))
        self.counters = np.zeros(2, np.int64)
        self.held: deque[tuple[Moment, list[list[float]]]] = deque()
        self.identities: dict[float, int] = {}  # by serial number

    def step(
        self, mask: Array, moment: Moment, min_frames: int
    ) -> Iterator[tuple[Moment, list[Sighting]]]:
        """Take a C-ordered uint8 mask, and yield the frames that are now decided."""
        blobs = self._blobs(mask)
        partner = np.empty(len(self.tracks), np.int64)
        k.match_blobs(self.tracks, blobs, self.slack, partner)
        out = np.zeros((len(self.tracks) + len(blobs) + 1, k.TRACK_COLUMNS))
        limits = min_frames, self.min_duration
        count, undecided = k.advance_tracks(
            self.tracks, blobs, partner, moment.clock, *limits, self.counters, out
        )
        self.tracks = out[:count]
        rows = blobs.tolist()
        self.identities.update((r[k.SERIAL], int(r[k.IDENTITY])) for r in rows if r[k.IDENTITY])
        self.held.append((moment, rows))
        return self.release(keep=undecided)

    def release(self, keep: int = 0) -> Iterator[tuple[Moment, list[Sighting]]]:
        """Yield all held frames but the last `keep`, without the blobs that did not last."""
        while len(self.held) > keep:
            moment, rows = self.held.popleft()
            lasting = (row for row in rows if row[k.SERIAL] in self.identities)
            yield moment, sorted(self._sighting(moment, row) for row in lasting)

    def forget_departed(self) -> set[int]:
        """Drop the identities that cannot be reported again, and return the others."""
        serials = {row[k.SERIAL] for _, rows in self.held for row in rows}
        serials.update(self.tracks[:, k.SERIAL].tolist())
        self.identities = {s: known for s, known in self.identities.items() if s in serials}
        return set(self.identities.values())

    def state(self) -> dict[str, Any]:
        return {
            "tracks": self.tracks.tolist(),
            "counters": self.counters.tolist(),
            "held": list(self.held),
            "identities": list(self.identities.items()),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.tracks = np.array(state["tracks"], np.float64).reshape(-1, k.TRACK_COLUMNS)
        self.counters = np.array(state["counters"], np.int64)
        self.held = deque((Moment(*moment), rows) for moment, rows in state["held"])
        self.identities = dict(state["identities"])

    def _blobs(self, mask: Array) -> Array:
        count = find_runs(mask & self.zones.watched, self.runs)
        blobs = np.zeros((label_runs(self.runs, count, self.labels), k.BLOB_COLUMNS))
        if count == 0:
            return blobs
        k.measure_blobs(self.runs[:count], self.labels, self.zones.index, blobs)
        blobs = blobs[blobs[:, k.AREA] >= self.min_area]
        return blobs[blobs[:, k.Y].argsort(kind="stable")]

    def _sighting(self, moment: Moment, row: list[float]) -> Sighting:
        down, across = self.zones.scale
        left, top = round(row[k.LEFT] * across), round(row[k.TOP] * down)
        return Sighting(
            moment.frame,
            moment.time,
            self.identities[row[k.SERIAL]],
            self.zones.names[int(row[k.REGION])],
            left,
            top,
            round(row[k.RIGHT] * across) - left,
            round(row[k.BOTTOM] * down) - top,
            round(row[k.X] * across, 2),
            round(row[k.Y] * down, 2),
            round(row[k.AREA] * across * down),
        )
