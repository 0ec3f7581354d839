"""A video's rate and times, from timestamps that may be absent, stray or start again."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

#: Seconds. A clock that goes back further has started again, as in joined recordings.
_MAX_DISORDER = 0.2
#: A stated rate may be so far from the timestamps', and still be believed.
_RATE_TOLERANCE = 0.1
#: A step of so many usual ones is a pause, and no part of the rate.
_PAUSE = 4


class Clock:
    """Turns timestamps into rising seconds from 0."""

    def __init__(self, period: float) -> None:
        self.period = period
        self.now = -period
        self.offset = self.former_offset = -math.inf

    def read(self, stamp: float | None) -> float:
        if stamp is None:
            self.now += self.period
            return round(self.now, 6)
        if stamp + self.former_offset > self.now - _MAX_DISORDER:
            self.offset = self.former_offset  # it was one stray frame, and no new start
        if stamp + self.offset < self.now - _MAX_DISORDER:
            self.former_offset, self.offset = self.offset, self.now + self.period - stamp
        self.now = max(self.now, stamp + self.offset)
        return round(self.now, 6)


def without_leaps[T](
    stamped: Iterable[tuple[T, float | None]],
) -> Iterator[tuple[T, float | None]]:
    """Put a timestamp that leaps ahead of both its neighbours between them."""
    before = math.inf
    for this, following in pairwise(chain(stamped, [None])):
        assert this
        (item, stamp), after = this, following[1] if following else None
        if stamp is not None and after is not None and before <= after < stamp - _MAX_DISORDER:
            stamp = (before + after) / 2
        before = before if stamp is None else stamp
        yield item, stamp


def measured_rate(stamps: Sequence[float], tick: float, stated: Iterable[float]) -> float | None:
    """Return the first of the `stated` rates that these timestamps bear out, or else their own."""
    steps = np.diff(np.sort(stamps))
    if not steps.any():
        return next(iter(stated), None)
    steps = steps[steps <= _PAUSE * np.median(steps[steps > 0])]
    span = float(steps.sum())
    fitting = (r for r in stated if abs(len(steps) / r - span) <= _RATE_TOLERANCE * span + tick)
    return next(fitting, len(steps) / span)
