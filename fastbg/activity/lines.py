"""Counting lines, and the objects that cross them."""

import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.clip import real_array
from fastbg.activity.identities import Decided
from fastbg.activity.outlines import check_reach, read_outlines
from fastbg.activity.records import Crossing, Sighting
from fastbg.errors import InputError

#: A text file, or the two `(x, y)` ends of each line by its name.
type Lines = str | os.PathLike[str] | Mapping[str, ArrayLike]

_EXAMPLE = "write a name, a colon and two x,y ends, as in 'gate: 0,150 320,150'"
#: An object has left a line once its box is so many pixels clear of it.
_CLEAR = 2.0
#: Two objects crossed together if they part within so many seconds, and stay apart for so many.
_TOGETHER, _APART = 3.0, 0.5


class Line(NamedTuple):
    """A counting line, in the input's pixels."""

    name: str
    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def normal(self) -> tuple[float, float]:
        length = math.hypot(self.x1 - self.x0, self.y1 - self.y0)
        return (self.y0 - self.y1) / length, (self.x1 - self.x0) / length

    def direction(self, side: float) -> str:
        """Name the way to the positive side, or the negative one, as it looks in the picture."""
        across, down = (side * part for part in self.normal)
        if abs(down) >= abs(across):
            return "down" if down > 0 else "up"
        return "right" if across > 0 else "left"

    def spans(self, x: float, y: float) -> bool:
        """Tell whether a point lies between the ends."""
        dx, dy = self.x1 - self.x0, self.y1 - self.y0
        return 0 <= (x - self.x0) * dx + (y - self.y0) * dy <= dx * dx + dy * dy


def read_lines(lines: Lines | None, shape: tuple[int, ...]) -> tuple[Line, ...]:
    """Check the lines for a frame of this `(H, W)`."""
    if isinstance(lines, str | os.PathLike):
        named = read_outlines(Path(lines), "line", _EXAMPLE)
    elif isinstance(lines, Mapping | None):
        named = [(str(name), ends, f"line {name!r}") for name, ends in (lines or {}).items()]
    else:
        raise InputError("pass the lines by name, as in {'gate': [(0, 150), (320, 150)]}")
    found: dict[str, Line] = {}
    for name, given, where in named:
        ends = real_array(given, where).astype(float)
        if ends.shape != (2, 2) or not np.isfinite(ends).all() or (ends[0] == ends[1]).all():
            raise InputError(f"{where} does not have two different ends; {_EXAMPLE}")
        if name in found:
            raise InputError(f"{where} repeats the name {name!r}; give each line its own")
        line = found[name] = Line(name, *ends.ravel().tolist())
        corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * shape[1::-1]
        sides = (corners - ends[0]) @ line.normal
        beside = (ends.max(axis=0) <= 0).any() or (ends.min(axis=0) >= shape[1::-1]).any()
        if beside or sides.min() >= 0 or sides.max() <= 0 or ends.max() <= 1:
            raise InputError(
                f"{where} does not cross the {shape[1]}x{shape[0]} frame; "
                "give x,y in pixels from the top left corner"
            )
        check_reach(ends, shape, where, strict=False)  # a line may well be drawn long
    return tuple(found.values())


class _Approach(NamedTuple):
    """How one object stands to one line."""

    side: int  #: that it was last clear of the line on, or first seen on
    x: float
    y: float
    offset: float  #: of its centroid from the line
    #: If that is on the other side: the frame and time when it got there, between the line's ends.
    passed: tuple[int, float] | None = None
    arrived: tuple[int, float] | None = None  #: the same for the crossing that led to `side`


class LineCounter:
    """A crossing counts once the object is clear of the line on the other side, or is gone.

    So one that hovers on the line counts once, or not at all if it goes back. Two that cross as one
    blob count as two, if they part soon after and stay apart.
    """

    def __init__(self, lines: tuple[Line, ...]) -> None:
        self._lines, self._normals = lines, [line.normal for line in lines]
        self._approaches: dict[int, list[_Approach]] = {}
        self._owed: dict[int, tuple[float, list[Crossing]]] = {}  # with the clock when they are due

    def step(self, frame: Decided) -> list[Crossing]:
        if not self._lines:
            return []
        crossings: list[Crossing] = []
        for seen in frame.sightings:
            if not seen.inferred:
                crossings += self._cross(seen)
                if seen.id in self._owed and frame.moment.clock >= self._owed[seen.id][0]:
                    crossings += self._owed.pop(seen.id)[1]
        for identity, parent in frame.parted:
            shared = self._shared(identity, parent, frame.moment.time - _TOGETHER)
            self._owed[identity] = frame.moment.clock + _APART, list(shared)
        return crossings + self._close(frame.ended)

    def _cross(self, seen: Sighting) -> Iterator[Crossing]:
        before = self._approaches.get(seen.id)
        after = self._approaches[seen.id] = []
        for k, line in enumerate(self._lines):
            now = _moved(seen, line, self._normals[k], before[k] if before else None)
            after.append(now)
            if before and now.side != before[k].side and now.arrived:
                yield Crossing(line.name, line.direction(now.side), seen.id, *now.arrived)

    def _shared(self, identity: int, parent: int, since: float) -> Iterator[Crossing]:
        """Yield the crossings that a new object has lately made as a part of another."""
        pairs = (self._approaches.get(key, ()) for key in (identity, parent))
        for line, own, other in zip(self._lines, *pairs, strict=False):
            moment = other.arrived if other.side == own.side else other.passed
            if moment and moment[1] > since and not (own.passed or own.arrived):
                yield Crossing(line.name, line.direction(own.side), identity, *moment)

    def _close(self, identities: list[int]) -> list[Crossing]:
        crossings = []
        for identity in identities:
            self._owed.pop(identity, None)
            for line, last in zip(self._lines, self._approaches.pop(identity, ()), strict=False):
                if last.passed:
                    direction = line.direction(-last.side)
                    crossings.append(Crossing(line.name, direction, identity, *last.passed))
        return crossings

    def finish(self) -> list[Crossing]:
        return self._close(sorted(self._approaches))

    def state(self) -> dict[str, Any]:
        return {"approaches": list(self._approaches.items()), "owed": list(self._owed.items())}

    def restore(self, state: dict[str, Any]) -> None:
        self._approaches = {key: [_Approach(*a) for a in each] for key, each in state["approaches"]}
        self._owed = {
            key: (due, [Crossing(*c) for c in each]) for key, (due, each) in state["owed"]
        }


def _moved(
    seen: Sighting, line: Line, normal: tuple[float, float], was: _Approach | None
) -> _Approach:
    """Return how an object stands to a line after this sighting."""
    across, down = normal
    offset = (seen.x - line.x0) * across + (seen.y - line.y0) * down
    here = 1 if offset > 0 else -1
    if was is None or here == was.side:
        return _Approach(here, seen.x, seen.y, offset, None, was.arrived if was else None)
    passed = was.passed
    if (was.offset > 0) != (offset > 0):
        share = was.offset / (was.offset - offset)
        between = line.spans(was.x + share * (seen.x - was.x), was.y + share * (seen.y - was.y))
        passed = (seen.frame, seen.time) if between else None
    if abs(offset) > (abs(across) * seen.width + abs(down) * seen.height) / 2 + _CLEAR:
        return _Approach(here, seen.x, seen.y, offset, None, passed)
    return _Approach(was.side, seen.x, seen.y, offset, passed, was.arrived)
