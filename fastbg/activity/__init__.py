"""From masks to answers: what moved, where and when."""

from fastbg.activity.monitor import Monitor, find_events, find_objects
from fastbg.activity.records import Activity, Event, Sighting
from fastbg.activity.tables import Table, write_events, write_objects

__all__ = [
    "Activity",
    "Event",
    "Monitor",
    "Sighting",
    "Table",
    "find_events",
    "find_objects",
    "write_events",
    "write_objects",
]
