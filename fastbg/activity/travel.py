"""Which objects may start an event: not a clock's digits, nor a cobweb that stirs in place."""

import heapq
import math
from typing import Any, NamedTuple

from fastbg.activity.records import Sighting

#: An object counts at once if its area over its length is this share of the frame's diagonal,
#: and it fills this share of its box, which a slanting thread does not.
_SOLID, _FILLED = 0.03, 0.25
#: Any other must get its own length away from where it was first seen, and this share more.
_LEEWAY = 0.015
#: The fewest seconds in which it can show that.
_BRIEFEST = 0.3
#: Seconds for which the place of a thing that stirs is remembered.
_MEMORY = 3.0
#: The most things whose places are held against each piece.
_MOST_THREADS = 32


class _Stirring(NamedTuple):
    """An object that has not left its place."""

    x: float  #: where it was first seen
    y: float
    length: float  #: the diagonal of its largest box so far
    box: tuple[int, int, int, int]  #: that box's left, top, right and bottom
    latest: tuple[float, float]  #: where it was last seen
    hop: float  #: its longest step from one sighting to the next
    since: float  #: the clock when it was first seen,
    seen: float  #: and when last


class Travel:
    """Tells for each identity, from its sightings so far, whether it is more than a stirring."""

    def __init__(self, shape: tuple[int, ...], solid: float = _SOLID) -> None:
        self._diagonal, self._solid = math.hypot(*shape[:2]), solid
        self._stirring: dict[int, _Stirring] = {}
        self._clock = 0.0
        self._longest: list[_Stirring] = []  # found once in a step, if needed
        self.counted: set[int] = set()

    def step(self, clock: float, sightings: list[Sighting]) -> None:
        """Add to `counted` the identities that prove solid, or have travelled."""
        self._clock, self._longest = clock, []
        for seen in sightings:
            if seen.id in self.counted:
                continue
            length = math.hypot(seen.width, seen.height)
            box = seen.left, seen.top, seen.left + seen.width, seen.top + seen.height
            place = seen.x, seen.y
            thing = self._stirring.pop(seen.id, None) or _Stirring(
                seen.x, seen.y, 0, box, place, 0, clock, clock
            )
            hop = max(thing.hop, math.dist(place, thing.latest))
            thing = thing._replace(latest=place, hop=hop, seen=clock)
            if length > thing.length:
                thing = thing._replace(length=length, box=box)
            filled = seen.area >= _FILLED * seen.width * seen.height
            solid = filled and seen.area / length >= self._solid * self._diagonal
            if solid or self._has_left(thing, seen):
                self.counted.add(seen.id)
            else:
                self._stirring[seen.id] = thing

    def _has_left(self, thing: _Stirring, seen: Sighting) -> bool:
        leeway = _LEEWAY * self._diagonal
        # Specks that come and go can pass for one thing that hops, so the longest hop is left out.
        distance = math.hypot(seen.x - thing.x, seen.y - thing.y) - thing.hop
        if distance <= thing.length + leeway or self._clock - thing.since < _BRIEFEST:
            return False
        self._longest = self._longest or heapq.nlargest(
            _MOST_THREADS,
            self._stirring.values(),
            key=lambda other: other.length * (self._clock - other.seen <= _MEMORY),
        )
        # A piece of a thread swings far for its size, but not out of the whole thread's place.
        return not any(
            other.length > 2 * thing.length
            and self._clock - other.seen <= _MEMORY
            and other.box[0] - leeway <= seen.x <= other.box[2] + leeway
            and other.box[1] - leeway <= seen.y <= other.box[3] + leeway
            for other in self._longest
        )

    def forget_all_but(self, identities: set[int]) -> None:
        """Drop what can no longer matter."""
        self.counted &= identities
        self._stirring = {
            identity: thing
            for identity, thing in self._stirring.items()
            if identity in identities or self._clock - thing.seen <= _MEMORY
        }

    def state(self) -> dict[str, Any]:
        return {
            "counted": sorted(self.counted),
            "stirring": list(self._stirring.items()),
            "clock": self._clock,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.counted, self._clock = set(state["counted"]), state["clock"]
        self._stirring = {identity: _Stirring(*thing) for identity, thing in state["stirring"]}
