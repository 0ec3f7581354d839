"""What moved, from masks that come a chunk at a time."""

import copy
import logging
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import frame_ready, real_array, require_positive
from fastbg.activity.events import EventFinder
from fastbg.activity.identities import Count, Decided, Identities
from fastbg.activity.lines import LineCounter, Lines, read_lines
from fastbg.activity.linker import Linker
from fastbg.activity.measures import Scale, TrackMeter, pixel_size
from fastbg.activity.migration import from_version_1
from fastbg.activity.records import TIME_MARGIN, Activity, Moment, Sighting
from fastbg.activity.regions import Areas, Zones
from fastbg.activity.travel import Travel
from fastbg.errors import InputError
from fastbg.metrics import foreground, threshold_for

_STATE_VERSION = 2
#: By default an object must be seen in this many frames, which rain and insects seldom are,
MIN_FRAMES = 3
#: or in as many as span these seconds: at a low frame rate, a passer-by is seen only once.
_FLICKER = 0.25
#: The most identities that a count may ask for. Each has a row in every frame.
MAX_COUNT = 10_000


class Monitor:
    """Finds objects, events, tracks and crossings in chunks of masks, in bounded memory.

    The result does not depend on how the masks are cut. Use one monitor for each video.

    Args:
        shape: The masks' `(H, W)`.
        regions: Where to look: the path of a text file or an image, a mapping from names to
            polygons of `(x, y)` or to boolean masks, or a list of those. By default, everywhere.
        ignore: Where not to look, in the same forms.
        min_area: Drop objects of fewer pixels.
        min_frames: Drop objects that are not seen in this many frames in a row. By default 3,
            falling to 2 at 8 frames a second and to 1 at 4.
        min_duration: Drop objects whose first and last frames are fewer seconds apart.
        max_gap: An event ends after this many seconds with no object.
        in_place: Let small things that never leave their place start events too, such as cells
            that flash. By default they do not, since clocks and cobwebs are such things. It
            also keeps the faint ones among the objects.
        count: The number of objects in a closed arena. There are then exactly so many identities,
            each with a row in every frame.
        per_region: Each region is an arena with `count` objects. A count of 1 implies that for
            regions that do not touch.
        lines: Counting lines: a text file, or the two `(x, y)` ends of each by its name.
        tracks: Also measure each identity's distance and times.
        scale: The size of one pixel of the video for those, such as "0.5cm".
        rate: Frames a second, for masks that come without times.
        source_shape: The video's `(H, W)`, if the masks were made from a resized copy. Regions,
            `min_area` and all results are then in the video's pixels.
        outage: No object or event lasts over a gap of more seconds between two masks.

    Examples:
        >>> masks = np.zeros((100, 48, 64), bool)
        >>> masks[40:60, 10:30, 10:30] = True
        >>> monitor = fastbg.activity.Monitor((48, 64))
        >>> found = [monitor.update(masks[:50]), monitor.update(masks[50:]), monitor.finish()]
        >>> [(event.start_frame, event.end_frame) for each in found for event in each.events]
        [(40, 59)]
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        *,
        regions: Areas | Zones | None = None,
        ignore: Areas | None = None,
        min_area: float = 0,
        min_frames: int | None = None,
        min_duration: float = 0.0,
        max_gap: float = 1.0,
        in_place: bool = False,
        count: int | None = None,
        per_region: bool = False,
        lines: Lines | None = None,
        tracks: bool = False,
        scale: Scale | None = None,
        rate: float = 25.0,
        source_shape: tuple[int, ...] | None = None,
        outage: float = math.inf,
    ) -> None:
        require_positive(min_frames=min_frames, rate=rate)
        limits = {"min_area": min_area, "min_duration": min_duration, "max_gap": max_gap}
        for name, value in limits.items():
            if not 0 <= value < math.inf:
                raise InputError(f"{name} is {value}; pass a finite number, 0 or more")
        if not isinstance(regions, Zones):
            regions = Zones.of(shape, regions, ignore, source_shape or shape)
        self.zones = regions
        self.lines = read_lines(lines, self.zones.source_shape)
        self._count = _count(count, per_region, self.zones)
        penned = bool(self._count and self._count.per_region)
        self._linker = Linker(self.zones, min_area, penned=penned)
        self._identities = Identities(self.zones, min_duration, self._count)
        self._events = EventFinder(max_gap)
        self._travel = Travel(self.zones.source_shape)
        self._meter = TrackMeter(pixel_size(scale), self.zones.names)
        self._counter = LineCounter(self.lines)
        self._rate, self._min_frames, self._in_place = rate, min_frames, in_place
        self._measuring, self._outage = tracks, outage
        self._threshold = 0.0
        self._last: Moment | None = None

    @property
    def region_names(self) -> tuple[str, ...]:
        """The names that results can carry."""
        return self.zones.names

    def update(
        self,
        masks: ArrayLike,
        times: ArrayLike | None = None,
        frames: ArrayLike | None = None,
        *,
        video: ArrayLike | None = None,
    ) -> Activity:
        """Take the next masks, and return what is now certain.

        Args:
            masks: `(T, H, W)`, or one `(H, W)`. Booleans, 0 and 1, or 8-bit with objects above 127.
            times: Each mask's time in seconds.
            frames: Each mask's frame number, if they do not simply count up from 0.
            video: The masks' frames. With them, objects are also told apart by their looks.
        """
        stack = self._checked(masks)
        self._threshold = max(self._threshold, threshold_for(stack))
        pictures = None if video is None else _pictures(video, np.shape(masks))
        first = self._last.frame + 1 if self._last else 0
        numbers = _per_frame(frames, np.arange(first, first + len(stack)), "frames").astype(int)
        seconds = _per_frame(times, numbers / self._rate, "times").astype(float).round(6)
        activity = Activity([], [], [], [])
        for t, (number, time) in enumerate(zip(numbers.tolist(), seconds.tolist(), strict=True)):
            moment = self._moment(number, time)
            if self._last and time - self._last.time > self._outage:
                self._end(activity, for_good=False)
                moment = moment._replace(period=self._last.period)
            self._last = moment
            mask = foreground(stack[t], self._threshold).view(np.uint8)
            picture = None if pictures is None else frame_ready(pictures[t])
            min_frames = int(self._min_frames or _default_min_frames(moment.period))
            linked = self._linker.step(mask, picture, moment.period, min_frames)
            judged = None if self._in_place else picture
            self._collect(self._identities.step(moment, linked, min_frames, judged), activity)
        identities = self._identities.remaining()
        self._events.forget_all_but(identities)
        self._travel.forget_all_but(identities)
        return activity

    def undecided(self, since: int = 0) -> list[Sighting]:
        """Return the sightings that are held back, from a frame's number on, to show them live.

        `update` or `finish` returns them later. Until then, more may join them, and two objects
        that have just touched may change identities.
        """
        return self._identities.held(since)

    def _event_start(self, region: str) -> float:
        """Return the first frame of a region's event in progress, or infinity without one."""
        event = self._events.ongoing.get(region)
        return event.start.frame if event else math.inf

    def finish(self) -> Activity:
        """Return the rest, at the end of the video."""
        activity = self._remainder()
        if unseen := self._identities.never_seen():
            logging.getLogger("fastbg").warning(
                "counted objects that were never seen: %d, from id %d; "
                "check the count and the regions, or give a picture of the empty scene",
                len(unseen),
                unseen[0],
            )
        return activity

    def _remainder(self) -> Activity:
        self._end(activity := Activity([], [], [], []), for_good=True)
        return activity

    def interrupt(self) -> Activity:
        """End what is in progress, at a gap in the video. Only counted identities last."""
        self._end(activity := Activity([], [], [], []), for_good=False)
        return activity

    def number_after(self, objects: int, events: int) -> None:
        """Give new identities and events higher numbers than these."""
        self._identities.given = max(self._identities.given, objects)
        self._events.started = max(self._events.started, events)

    def _parts(self) -> dict[str, Any]:
        return {
            "linker": self._linker,
            "identities": self._identities,
            "events": self._events,
            "travel": self._travel,
            "meter": self._meter,
            "crossings": self._counter,
        }

    def state(self) -> dict[str, Any]:
        """Return a snapshot that `json` can store, for `restore`."""
        parts = {name: part.state() for name, part in self._parts().items()}
        return {"version": _STATE_VERSION, "zones": self.zones.digest, "last": self._last, **parts}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from the `state` of a monitor that was built with the same options."""
        if state.get("version") == 1:
            state = from_version_1(state)
        if state.get("version") != _STATE_VERSION:
            raise InputError("the saved state is from another version of fastbg; start afresh")
        if state["zones"] != self.zones.digest:
            raise InputError("the regions have changed since the state was saved; start afresh")
        self._last = state["last"] and Moment(*state["last"])
        for name, part in self._parts().items():
            part.restore(copy.deepcopy(state[name]))  # for they go on in its lists

    def _checked(self, masks: ArrayLike) -> Array:
        stack = real_array(masks, "the mask")
        if stack.ndim > 3 or stack.shape[-2:] != self.zones.shape:
            raise InputError(
                f"the masks have shape {stack.shape}; pass frames of {self.zones.shape}, time first"
            )
        return stack if stack.ndim == 3 else stack[None]

    def _moment(self, frame: int, time: float) -> Moment:
        if self._last is None:
            return Moment(frame, time, 0.0, 1 / self._rate)
        period = max(time - self._last.time, 0)
        return Moment(frame, time, self._last.clock + period, period)

    def _end(self, into: Activity, *, for_good: bool) -> None:
        self._collect(self._identities.release(), into)
        into.events.extend(self._events.finish())
        if for_good or not self._count:
            into.tracks.extend(self._meter.finish())
            into.crossings.extend(self._counter.finish())
        if not (for_good or self._count):
            self._identities.forget()
            self._linker.forget()

    def _collect(self, decided: Iterable[Decided], into: Activity) -> None:
        for frame in decided:
            into.objects.extend(frame.sightings)
            into.crossings.extend(self._counter.step(frame))
            if self._measuring:
                into.tracks.extend(self._meter.step(frame))
            moment, seen = frame.moment, [row for row in frame.sightings if not row.inferred]
            self._travel.step(moment.clock, seen)
            counted = {sighting.id for sighting in seen} if self._in_place else self._travel.counted
            into.events.extend(self._events.step(moment, seen, counted))


def _default_min_frames(period: float) -> int:
    return math.ceil((_FLICKER - TIME_MARGIN) / max(period, _FLICKER / MIN_FRAMES))


def _count(count: int | None, per_region: bool, zones: Zones) -> Count | None:
    if count is None:
        if per_region:
            raise InputError("per_region needs a count, the number of objects in each region")
        return None
    if not isinstance(count, int | np.integer) or not 0 < count <= MAX_COUNT:
        raise InputError(f"the count is {count!r}; pass a whole number from 1 to {MAX_COUNT:,}")
    per_region = per_region or (count == 1 and zones.are_apart())
    if per_region and count * len(zones.names) > MAX_COUNT:
        raise InputError(
            f"the count is {count} in each of {len(zones.names)} regions; "
            f"at most {MAX_COUNT:,} can be followed"
        )
    return Count(int(count), per_region)


def _pictures(video: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Return the frames of masks of this shape, time first."""
    frames = real_array(video, "the video")
    if frames.shape[: len(shape)] != shape or frames.ndim > len(shape) + 1:
        raise InputError(f"the video has shape {frames.shape}, but the masks have {shape}")
    return frames if len(shape) == 3 else frames[None]


def _per_frame(given: ArrayLike | None, default: Array, name: str) -> Array:
    values = default if given is None else np.atleast_1d(real_array(given, name))
    if values.shape != default.shape or not np.isfinite(values).all():
        raise InputError(f"{name} must hold one finite number for each of {len(default)} masks")
    return values
