"""What is reported. The records are named tuples, so `pandas.DataFrame(records)` works."""

from typing import NamedTuple

#: Times are sums of rounded steps, so durations are compared with this margin, in seconds.
TIME_MARGIN = 1e-6


class Moment(NamedTuple):
    """When a frame was taken. `clock` is like `time`, but never runs backwards."""

    frame: int
    time: float
    clock: float
    period: float = 0.0  #: the seconds since the frame before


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
        inferred: True if it was not seen, and the row stands for it only because of `count`.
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
    inferred: bool = False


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


class Track(NamedTuple):
    """The totals of one identity. Times are in seconds.

    Attributes:
        id: The identity.
        start_frame: The first frame with a row for it.
        end_frame: The last.
        start_time: The time of the first.
        end_time: The time of the last.
        frames_seen: In how many frames it was seen.
        time_present: From the start of the first frame to the end of the last.
        time_moving: The part of that in which it moved.
        time_resting: The rest.
        distance: The length of its path, without jitter.
        mean_speed: That over the time present.
        unit: Of the distance: "px", unless a scale was given. The speed is in that unit a second.
        time_in: The time that it spent in each named region.
    """

    id: int
    start_frame: int
    end_frame: int
    start_time: float
    end_time: float
    frames_seen: int
    time_present: float
    time_moving: float
    time_resting: float
    distance: float
    mean_speed: float
    unit: str
    time_in: dict[str, float]


class Crossing(NamedTuple):
    """One object's crossing of one line.

    Attributes:
        line: The line's name.
        direction: "up", "down", "left" or "right", as it looks in the picture.
        id: The object's identity.
        frame: The first frame in which its centroid was across for good.
        time: That frame's time in seconds.
    """

    line: str
    direction: str
    id: int
    frame: int
    time: float


class Activity(NamedTuple):
    """Sightings in order of frame and identity, and the others in the order that they ended."""

    objects: list[Sighting]
    events: list[Event]
    tracks: list[Track]
    crossings: list[Crossing]
