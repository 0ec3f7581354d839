"""Events, from the objects of each frame."""

from dataclasses import dataclass
from typing import Any

from fastbg.activity.records import Event, Sighting
from fastbg.activity.tracker import TIME_MARGIN, Moment


@dataclass
class _Ongoing:
    id: int
    start: Moment
    end: Moment
    present: set[int]  #: its identities that may be seen again
    departed: int = 0  #: the count of the others
    peak_frame: int = 0
    peak_area: int = -1


class EventFinder:
    """Keeps one event open for each region, until a frame finds it quiet for over `max_gap`."""

    def __init__(self, max_gap: float) -> None:
        self.max_gap = max_gap + TIME_MARGIN
        self.ongoing: dict[str, _Ongoing] = {}
        self.started = 0

    def step(self, moment: Moment, sightings: list[Sighting]) -> list[Event]:
        """Take one frame's objects, and return the events that have ended."""
        areas: dict[str, int] = {}
        for seen in sightings:
            if seen.region not in self.ongoing:
                self.started += 1
                self.ongoing[seen.region] = _Ongoing(self.started, moment, moment, set())
            self.ongoing[seen.region].present.add(seen.id)
            areas[seen.region] = areas.get(seen.region, 0) + seen.area
        for region, area in areas.items():
            event = self.ongoing[region]
            event.end = moment
            if area > event.peak_area:
                event.peak_frame, event.peak_area = moment.frame, area
        quiet = [r for r, e in self.ongoing.items() if moment.clock - e.end.clock > self.max_gap]
        return [self._close(region) for region in quiet]

    def finish(self) -> list[Event]:
        """End every open event."""
        return [self._close(region) for region in list(self.ongoing)]

    def forget_all_but(self, identities: set[int]) -> None:
        """Keep a mere count of the other identities, so that a long event takes no more memory."""
        for event in self.ongoing.values():
            event.departed += len(event.present - identities)
            event.present &= identities

    def state(self) -> dict[str, Any]:
        ongoing = [(r, vars(e) | {"present": sorted(e.present)}) for r, e in self.ongoing.items()]
        return {"started": self.started, "ongoing": ongoing}

    def restore(self, state: dict[str, Any]) -> None:
        self.started = state["started"]
        self.ongoing = {region: _Ongoing(**fields) for region, fields in state["ongoing"]}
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
