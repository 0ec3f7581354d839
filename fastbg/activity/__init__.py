"""From masks to answers: what moved, where, when and how far."""

from fastbg.activity.drawing import Annotator
from fastbg.activity.monitor import Monitor
from fastbg.activity.outlines import circle
from fastbg.activity.queries import find_crossings, find_events, find_objects, find_tracks
from fastbg.activity.records import Activity, Crossing, Event, Sighting, Track
from fastbg.activity.tables import Table, write_crossings, write_events, write_objects, write_tracks

__all__ = [
    "Activity",
    "Annotator",
    "Crossing",
    "Event",
    "Monitor",
    "Sighting",
    "Table",
    "Track",
    "circle",
    "find_crossings",
    "find_events",
    "find_objects",
    "find_tracks",
    "write_crossings",
    "write_events",
    "write_objects",
    "write_tracks",
]
