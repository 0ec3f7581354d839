"""What is reported. The records are named tuples, so `pandas.DataFrame(records)` works."""

from typing import NamedTuple


class Sighting(NamedTuple):
    """One object in one frame. Positions are pixels from the frame's top left corner.

    Attributes:
        frame: The frame's number, from 0.
        time: The frame's time in seconds.
        id: The object's identity, from 1, which it keeps from frame to frame.
        region: The region that holds most of it, or "" if none were named.
        left: The first column of its box.
        top: The first row of its box.
        width: Of its box.
        height: Of its box.
        x: Of its centroid. The centre of the first pixel is at 0.5.
        y: Of its centroid.
        area: Its number of pixels.
    """

    frame: int
    time: float
    id: int
    region: str
    left: int
    top: int
    width: int
    height: int
    x: float
    y: float
    area: int


class Event(NamedTuple):
    """A stretch of time with objects in one region.

    Attributes:
        id: The event's number, from 1, in order of start.
        region: The region's name, or "" if none were named.
        start_frame: The first frame with an object.
        end_frame: The last frame with one.
        start_time: The time of the first, in seconds.
        end_time: The time of the last.
        objects: How many identities took part.
        peak_frame: The frame in which they covered most.
        peak_area: How many pixels that was.
    """

    id: int
    region: str
    start_frame: int
    end_frame: int
    start_time: float
    end_time: float
    objects: int
    peak_frame: int
    peak_area: int


class Activity(NamedTuple):
    """Sightings in order of frame and identity, and events in the order that they ended."""

    objects: list[Sighting]
    events: list[Event]
