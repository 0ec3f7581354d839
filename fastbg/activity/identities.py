"""From tracks to identities: which tracks are objects, and which are one object seen again."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.activity.linker import Linked
from fastbg.activity.records import TIME_MARGIN, Moment, Sighting
from fastbg.activity.regions import Zones
from fastbg.activity.travel import Travel
from fastbg.kernels.tracks import Row

#: A track that stands out of its surroundings by this share of the frame's range is an object. A
#: fainter one must travel, or be this solid (see `Travel`): it may be a light, or a fold of cloth.
_STANDING, _SOLID = 0.11, 0.1
#: Seconds, and the most frames, for which the past is held back while a track may yet prove itself.
_TRIAL, _TRIAL_FRAMES = 3.0, 120
#: An object that vanishes inside the picture is awaited there for so many seconds: if it had
#: stood for the last so many, and otherwise.
_RESTING, _STOOD, _PASSING = 3600.0, 0.5, 10.0
#: It must have been seen so often, and not have dwindled to this share, as in the distance.
_FAMILIAR, _DWINDLED = 15, 0.3
#: It comes back within so many of its lengths, and this factor of its area.
_RETURN_LENGTHS, _RETURN_AREA = 1.5, 4.0
_MOST_AWAITED = 256
#: What breaks from an object with this share of its area had come along with it.
_COMPANION = 0.3
#: With a count, the first frames are held back for up to so many, until each identity is seen.
_BACKFILL = 2000
#: About how many values along each side of a frame tell its range.
_RANGE_SAMPLES = 24
_UNSEEN = Row(0, 0, 0, 0, 0, math.nan, math.nan, 0, 0, 0, 0, 0, 0, 0)


class Count(NamedTuple):
    """How many objects a closed arena holds."""

    each: int
    per_region: bool


class Decided(NamedTuple):
    """A frame whose identities are final."""

    moment: Moment
    sightings: list[Sighting]
    cores: dict[int, tuple[float, float]]  #: of those that were seen, as in `kernels.blobs`
    ended: list[int]  #: the identities that will not be seen again
    parted: list[tuple[int, int]]  #: new identities, each with the one that it had come along with


class _Held(NamedTuple):
    moment: Moment
    rows: dict[int, Row]  #: by identity, or by minus the serial number of a track that has none
    ended: list[int]
    parted: list[tuple[int, int]]


@dataclass
class _Candidate:
    """A track with no identity."""

    born: float  #: the clock then
    first: int  #: the number of frames before that
    seen: int = 0
    contrast: float = 0.0  #: summed over its sightings


@dataclass
class _Known:
    """An identity."""

    serial: int  #: of its track, or 0 while it is awaited
    latest: Row
    clock: float  #: of `latest`, or while it is awaited, when it will be given up
    place: tuple[float, float]  #: from which it has not gone its own length,
    since: float  #: since this clock
    largest: float = 0.0


def _value_range(picture: Array) -> float:
    """Return the range of a frame's values, but for the very ends."""
    down, across = (side // _RANGE_SAMPLES + 1 for side in picture.shape[:2])
    values = np.sort(picture[::down, ::across, :3], axis=None)
    values = values[np.isfinite(values)]
    ends = len(values) // 50
    return float(values[-1 - ends]) - float(values[ends]) if len(values) else 0.0


class Identities:
    """Takes each frame's tracks, and holds the frame back until their identities are decided."""

    def __init__(self, zones: Zones, min_duration: float, count: Count | None) -> None:
        self._zones, self._count, self._min_duration = zones, count, min_duration - TIME_MARGIN
        self._travel = Travel(zones.source_shape, _SOLID)
        self._held: deque[_Held] = deque()
        self._candidates: dict[int, _Candidate] = {}  # by serial number, the oldest first
        self._known: dict[int, _Known] = {}
        self._by_serial: dict[int, int] = {}
        self._awaited: list[int] = []
        self._released: dict[int, Row] = {}  # with a count, the last row of each identity
        self.given = self._frames = 0

    def step(
        self, moment: Moment, linked: Linked, min_frames: int, picture: Array | None
    ) -> Iterator[Decided]:
        """Take a frame, and yield those that are now decided.

        A track lasts after `min_frames` sightings. Without the `picture`, none counts as faint.
        """
        rows = list(map(Row._make, linked.rows.tolist()))
        self._held.append(_Held(moment, {self._key(row.serial): row for row in rows}, [], []))
        self._frames += 1
        for first, second, frames in linked.swaps:
            self._exchange(self._key(first), self._key(second), frames)
        lasting = []
        for key, row in self._held[-1].rows.items():
            if key > 0:
                self._note(self._known[key], row, moment.clock)
            elif self._has_lasted(-key, row, moment.clock, min_frames):
                lasting.append((-key, row))
        self._grant(
            moment, lasting, _value_range(picture) if lasting and picture is not None else 0.0
        )
        self._end(moment.clock, linked.ended)
        return self.release(keep=max(linked.unsettled, self._undecided(moment.clock, min_frames)))

    def _key(self, serial: int) -> int:
        """Return a track's key in `_Held.rows`."""
        return self._by_serial.get(serial, -serial)

    def _exchange(self, first: int, second: int, frames: int) -> None:
        """Undo the confusion of two keys in the latest held frames."""
        for held in islice(reversed(self._held), frames):
            rows = {
                new: held.rows.pop(old, None) for old, new in ((first, second), (second, first))
            }
            held.rows.update({key: row for key, row in rows.items() if row})

    def _note(self, known: _Known, row: Row, clock: float) -> None:
        known.latest, known.clock, known.largest = row, clock, max(known.largest, row.area)
        if math.dist(known.place, (row.x, row.y)) > row.length:
            known.place, known.since = (row.x, row.y), clock

    def _has_lasted(self, serial: int, row: Row, clock: float, min_frames: int) -> bool:
        candidate = self._candidates.get(serial)
        if candidate is None:
            candidate = self._candidates[serial] = _Candidate(clock, self._frames - 1)
        candidate.seen += 1
        candidate.contrast += row.contrast
        return candidate.seen >= min_frames and clock - candidate.born >= self._min_duration

    def _grant(self, moment: Moment, lasting: list[tuple[int, Row]], value_range: float) -> None:
        """Give identities to those lasting tracks that have proved to be objects."""
        # With a count, one that has travelled may take the identity of one that has not.
        watched = lasting + [
            (self._known[key].serial, row)
            for key, row in (self._held[-1].rows.items() if self._count else ())
            if key > 0
        ]
        if watched and (value_range or self._count):
            self._travel.step(moment.clock, [self._sighting(moment, *pair) for pair in watched])
        if self._count:
            lasting.sort(key=lambda pair: -pair[1].area)
        for serial, row in lasting:
            candidate, travelled = self._candidates[serial], serial in self._travel.counted
            if not (travelled or candidate.contrast >= _STANDING * value_range * candidate.seen):
                continue
            identity = self._returning(row) or self._vacant(row) or self._lost(row, travelled)
            if identity:
                self._name(serial, identity, row, moment.clock)

    def _name(self, serial: int, identity: int, row: Row, clock: float) -> None:
        """Give a track its identity, in the held frames too."""
        parent = 0 if identity in self._known else self._by_serial.get(row.parent)
        if parent and row.area > _COMPANION * self._known[parent].latest.area:
            self._held[-1].parted.append((identity, parent))
        if identity in self._awaited:
            self._awaited.remove(identity)
        elif identity in self._known:
            del self._by_serial[self._known[identity].serial]
        self._known[identity] = _Known(serial, row, clock, (row.x, row.y), clock, row.area)
        self._by_serial[serial] = identity
        for held in islice(reversed(self._held), self._frames - self._candidates.pop(serial).first):
            if -serial in held.rows:
                held.rows[identity] = held.rows.pop(-serial)

    def _returning(self, row: Row) -> int:
        """Return the awaited identity that vanished where this one appears, or 0."""

        def distance(identity: int) -> float:
            was, area = self._known[identity].latest, self._known[identity].largest
            alike = (
                was.region == row.region and area / _RETURN_AREA**2 < row.area < _RETURN_AREA * area
            )
            apart = math.hypot(row.x - was.x, row.y - was.y)
            return apart / max(was.length, row.length, math.sqrt(area)) if alike else math.inf

        nearest = min(self._awaited, key=distance, default=0)
        return nearest if nearest and distance(nearest) < _RETURN_LENGTHS else 0

    def _arena(self, region: int) -> range:
        """Return the identities that a count allows in a region."""
        assert self._count
        first = 1 + self._count.each * region * self._count.per_region
        return range(first, first + self._count.each)

    def _all_counted(self) -> range:
        return range(1, self._arena(len(self._zones.names) - 1).stop) if self._count else range(0)

    def _vacant(self, row: Row) -> int:
        """Return an identity that nothing has had yet, or 0 in a full arena."""
        if self._count:
            return next((i for i in self._arena(row.region) if i not in self._known), 0)
        self.given += 1
        return self.given

    def _lost(self, row: Row, travelled: bool) -> int:
        """Return the nearest identity of a full arena that is out of sight, or else idle, or 0."""
        arena, present = self._arena(row.region), self._held[-1].rows
        idle = [i for i in arena if travelled and self._known[i].serial not in self._travel.counted]

        def distance(identity: int) -> float:
            was = self._known[identity].latest
            return math.hypot(row.x - was.x, row.y - was.y)

        # An object that rests is not given up for a speck, or a reflection.
        choices = [i for i in arena if i not in present or present[i].missed] or idle
        alike = (i for i in choices if _RETURN_AREA * row.area > self._known[i].latest.area)
        return min(alike, key=distance, default=0)

    def _end(self, clock: float, tracks: Array) -> None:
        """Await the objects that vanished in the picture, and end those that will not return."""
        ended: list[int] = []
        for serial, area, seen, cut in tracks[["serial", "area", "seen", "cut"]].tolist():
            self._candidates.pop(serial, None)
            if identity := self._by_serial.pop(serial, 0):
                known = self._known[identity]
                near = not cut and seen >= _FAMILIAR and area > _DWINDLED * known.largest
                wait = _RESTING if known.clock - known.since >= _STOOD else _PASSING
                known.serial, known.clock = 0, known.clock + wait
                (self._awaited if near or self._count else ended).append(identity)
        if self._awaited and not self._count:
            waiting = [i for i in self._awaited if self._known[i].clock > clock][-_MOST_AWAITED:]
            ended += sorted(set(self._awaited) - set(waiting))
            self._awaited = waiting
        for identity in ended:
            del self._known[identity]
        self._held[-1].ended.extend(ended)

    def _undecided(self, clock: float, min_frames: int) -> int:
        """Return how many of the latest frames may yet get another identity."""
        if len(self._known) < len(self._all_counted()) and self._frames < _BACKFILL:
            return self._frames
        for candidate in self._candidates.values():
            age, frames = clock - candidate.born, self._frames - candidate.first
            on_trial = frames <= _TRIAL_FRAMES and age <= _TRIAL
            if on_trial or candidate.seen < min_frames or age <= self._min_duration:
                return frames
        return 0

    def release(self, keep: int = 0) -> Iterator[Decided]:
        """Yield all held frames but the last `keep`."""
        while len(self._held) > keep:
            moment, rows, ended, parted = self._held.popleft()
            sightings = self._seen(moment, rows)
            if self._count:
                self._released |= {key: row for key, row in rows.items() if key > 0}
                absent = (i for i in self._all_counted() if i not in rows)
                sightings = sorted(sightings + [self._inferred(moment, i) for i in absent])
            down, across = self._zones.scale
            cores = {
                key: (row.core_x * across, row.core_y * down)
                for key, row in rows.items()
                if key > 0
            }
            yield Decided(moment, sightings, cores, ended, parted)

    def forget(self) -> None:
        """Await nothing that has been seen so far."""
        self._candidates, self._known, self._by_serial, self._awaited = {}, {}, {}, []

    def held(self, since: int) -> list[Sighting]:
        """Return the sightings in the held frames from this frame's number on, as they stand."""
        recent = (held for held in self._held if held.moment.frame >= since)
        return [seen for moment, rows, *_ in recent for seen in self._seen(moment, rows)]

    def _seen(self, moment: Moment, rows: dict[int, Row]) -> list[Sighting]:
        return [self._sighting(moment, key, rows[key]) for key in sorted(rows) if key > 0]

    def _inferred(self, moment: Moment, identity: int) -> Sighting:
        """An object out of sight is where it was last seen, or else where it first will be."""
        if identity not in self._released and identity in self._known:
            ahead = (held.rows[identity] for held in self._held if identity in held.rows)
            self._released[identity] = next(ahead, self._known[identity].latest)
        if row := self._released.get(identity):
            return self._sighting(moment, identity, row)._replace(inferred=True)
        assert self._count
        home = self._zones.names[(identity - 1) // self._count.each]
        unseen = self._sighting(moment, identity, _UNSEEN)
        return unseen._replace(region=home if self._count.per_region else "", inferred=True)

    def never_seen(self) -> list[int]:
        """Return the identities that a count promises, and that no object has taken."""
        return [identity for identity in self._all_counted() if identity not in self._known]

    def _sighting(self, moment: Moment, identity: int, row: Row) -> Sighting:
        down, across = self._zones.scale
        left, top = round(row.left * across), round(row.top * down)
        return Sighting(
            moment.frame,
            moment.time,
            identity,
            self._zones.names[row.region],
            left,
            top,
            round(row.right * across) - left,
            round(row.bottom * down) - top,
            (row.x * across * 100 + 0.5) // 1 / 100,  # several times as fast as `round`
            (row.y * down * 100 + 0.5) // 1 / 100,
            round(row.area * across * down),
        )

    def remaining(self) -> set[int]:
        """Return the identities that may be reported again, and forget the tracks that will not."""
        self._travel.forget_all_but({*self._candidates, *self._by_serial})
        return {*self._known, *(identity for held in self._held for identity in held.ended)}

    def state(self) -> dict[str, Any]:
        return {
            "held": [(moment, list(rows.items()), *rest) for moment, rows, *rest in self._held],
            "candidates": [(serial, astuple(c)) for serial, c in self._candidates.items()],
            "known": [(identity, astuple(known)) for identity, known in self._known.items()],
            "awaited": list(self._awaited),
            "released": list(self._released.items()),
            "travel": self._travel.state(),
            "given": self.given,
            "frames": self._frames,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._held = deque(
            _Held(Moment(*moment), {key: Row(*row) for key, row in rows}, *rest)
            for moment, rows, *rest in state["held"]
        )
        self._candidates = {serial: _Candidate(*fields) for serial, fields in state["candidates"]}
        self._known = {
            identity: _Known(serial, Row(*latest), *rest)
            for identity, (serial, latest, *rest) in state["known"]
        }
        self._by_serial = {k.serial: identity for identity, k in self._known.items() if k.serial}
        self._released = {identity: Row(*row) for identity, row in state["released"]}
        self._awaited, self.given = state["awaited"], state["given"]
        self._frames = state["frames"]
        self._travel.restore(state["travel"])
