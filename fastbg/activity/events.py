"""Events, from the objects of each frame."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastbg.activity.records import TIME_MARGIN, Event, Moment, Sighting


@dataclass
class _Ongoing:
    id: int
    start: Moment
    end: Moment
    present: set[int]  #: its identities that may be seen again
    departed: int = 0  #: the count of the others
    peak_frame: int = 0
    peak_area: int = -1


class _Waiting(NamedTuple):
    """An identity in a region, until it counts."""

    since: Moment
    peak_frame: int
    peak_area: int


class EventFinder:
    """Keeps one event open for each region, until a frame finds it quiet for over `max_gap`."""

    def __init__(self, max_gap: float) -> None:
        self.max_gap = max_gap + TIME_MARGIN
        self.ongoing: dict[str, _Ongoing] = {}
        self.started = 0
        self.waiting: dict[tuple[int, str], _Waiting] = {}

    def step(
        self, moment: Moment, sightings: list[Sighting], counted: Container[int]
    ) -> list[Event]:
        """Take one frame's objects, and return the events that have ended.

        Only `counted` identities make an event, but it starts from when they were first seen.
        """
        areas: dict[str, int] = {}
        for seen in sightings:
            areas[seen.region] = areas.get(seen.region, 0) + seen.area
        for seen in sightings:
            area, key = areas[seen.region], (seen.id, seen.region)
            past = self.waiting.pop(key, None) or _Waiting(moment, moment.frame, area)
            if area > past.peak_area:
                past = _Waiting(past.since, moment.frame, area)
            if seen.id not in counted:
                self.waiting[key] = past
                continue
            if seen.region not in self.ongoing:
                self.started += 1
                self.ongoing[seen.region] = _Ongoing(self.started, moment, moment, set())
            event = self.ongoing[seen.region]
            event.present.add(seen.id)
            event.start, event.end = min(event.start, past.since), moment
            if (past.peak_area, -past.peak_frame) > (event.peak_area, -event.peak_frame):
                event.peak_frame, event.peak_area = past.peak_frame, past.peak_area
        quiet = [r for r, e in self.ongoing.items() if moment.clock - e.end.clock > self.max_gap]
        if quiet:  # the next event there must not reach back into this one
            self.waiting = {key: past for key, past in self.waiting.items() if key[1] not in quiet}
        return [self._close(region) for region in quiet]

    def finish(self) -> list[Event]:
        """End every open event."""
        self.waiting = {}
        return [self._close(region) for region in list(self.ongoing)]

    def forget_all_but(self, identities: set[int]) -> None:
        """Keep a mere count of the other identities, so that a long event takes no more memory."""
        for event in self.ongoing.values():
            event.departed += len(event.present - identities)
            event.present &= identities
        self.waiting = {key: past for key, past in self.waiting.items() if key[0] in identities}

    def state(self) -> dict[str, Any]:
        ongoing = [(r, vars(e) | {"present": sorted(e.present)}) for r, e in self.ongoing.items()]
        return {"started": self.started, "ongoing": ongoing, "waiting": list(self.waiting.items())}

    def restore(self, state: dict[str, Any]) -> None:
        self.started = state["started"]
        self.ongoing = {region: _Ongoing(**fields) for region, fields in state["ongoing"]}
        self.waiting = {
            (identity, region): _Waiting(Moment(*since), *peak)
            for (identity, region), (since, *peak) in state["waiting"]
        }
        for event in self.ongoing.values():
            event.start, event.end = Moment(*event.start), Moment(*event.end)
            event.present = set(event.present)

    def _close(self, region: str) -> Event:
        event = self.ongoing.pop(region)
        return Event(
            id=event.id,
            region=region,
            start_frame=event.start.frame,
            end_frame=event.end.frame,
            start_time=event.start.time,
            end_time=event.end.time,
            objects=event.departed + len(event.present),
            peak_frame=event.peak_frame,
            peak_area=event.peak_area,
        )
