"""Objects and events from masks, a chunk at a time or all at once."""

import math
from collections.abc import Iterable
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import real_array, require_positive
from fastbg.activity.events import EventFinder
from fastbg.activity.records import Activity, Event, Sighting
from fastbg.activity.regions import Areas, Zones
from fastbg.activity.tracker import TIME_MARGIN, Moment, Tracker
from fastbg.activity.travel import Travel
from fastbg.errors import InputError
from fastbg.metrics import foreground

_STATE_VERSION = 2
#: By default an object must be seen in this many frames, which rain and insects seldom are,
_MIN_FRAMES = 3
#: or in as many as span these seconds: at a low frame rate, a passer-by is seen only once.
_FLICKER = 0.25


class Monitor:
    """Finds objects and events in masks that arrive in chunks, in bounded memory.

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
            that flash. By default they do not, since clocks and cobwebs are such things.
        rate: Frames a second, for masks that come without times.
        source_shape: The video's `(H, W)`, if the masks were made from a resized copy. Regions,
            `min_area` and all results are then in the video's pixels.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        *,
        regions: Areas | None = None,
        ignore: Areas | None = None,
        min_area: float = 0,
        min_frames: int | None = None,
        min_duration: float = 0.0,
        max_gap: float = 1.0,
        in_place: bool = False,
        rate: float = 25.0,
        source_shape: tuple[int, ...] | None = None,
    ) -> None:
        require_positive(min_frames=min_frames, rate=rate)
        limits = {"min_area": min_area, "min_duration": min_duration, "max_gap": max_gap}
        for name, value in limits.items():
            if not 0 <= value < math.inf:
                raise InputError(f"{name} is {value}; pass a finite number, 0 or more")
        self._zones = Zones.of(shape, regions, ignore, source_shape or shape)
        self._tracker = Tracker(self._zones, min_area, min_duration)
        self._events = EventFinder(max_gap)
        self._travel = Travel(source_shape or shape)
        self._rate, self._min_frames, self._in_place = rate, min_frames, in_place
        self._last: Moment | None = None

    @property
    def region_names(self) -> tuple[str, ...]:
        """The names that results can carry."""
        return self._zones.names

    def update(
        self, masks: ArrayLike, times: ArrayLike | None = None, frames: ArrayLike | None = None
    ) -> Activity:
        """Take the next masks, and return what is now certain.

        Args:
            masks: `(T, H, W)`, or one `(H, W)`. Booleans, 0 and 1, or 8-bit with objects above 127.
            times: Each mask's time in seconds.
            frames: Each mask's frame number, if they do not simply count up from 0.
        """
        stack = self._checked(masks)
        first = self._last.frame + 1 if self._last else 0
        numbers = _per_frame(frames, np.arange(first, first + len(stack)), "frames").astype(int)
        seconds = _per_frame(times, numbers / self._rate, "times").astype(float).round(6)
        activity = Activity([], [])
        for mask, number, time in zip(stack, numbers.tolist(), seconds.tolist(), strict=True):
            period = max(time - self._last.time, 0) if self._last else 1 / self._rate
            self._last = Moment(number, time, self._last.clock + period if self._last else 0.0)
            spanning = math.ceil((_FLICKER - TIME_MARGIN) / max(period, _FLICKER / _MIN_FRAMES))
            pixels, needed = foreground(mask).view(np.uint8), int(self._min_frames or spanning)
            self._collect(self._tracker.step(pixels, self._last, needed), activity)
        identities = self._tracker.forget_departed()
        self._events.forget_all_but(identities)
        self._travel.forget_all_but(identities)
        return activity

    def finish(self) -> Activity:
        """Return the rest, at the end of the video."""
        activity = Activity([], [])
        self._collect(self._tracker.release(), activity)
        activity.events.extend(self._events.finish())
        return activity

    def state(self) -> dict[str, Any]:
        """Return a snapshot that `json` can store, for `restore`."""
        parts = {
            "tracker": self._tracker.state(),
            "events": self._events.state(),
            "travel": self._travel.state(),
        }
        return {"version": _STATE_VERSION, "zones": self._zones.digest, "last": self._last, **parts}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from the `state` of a monitor that was built with the same options."""
        if state.get("version") == 1:
            state = _from_version_1(state)
        if state.get("version") != _STATE_VERSION:
            raise InputError("the saved state is from another version of fastbg; start afresh")
        if state["zones"] != self._zones.digest:
            raise InputError("the regions have changed since the state was saved; start afresh")
        self._last = state["last"] and Moment(*state["last"])
        self._tracker.restore(state["tracker"])
        self._events.restore(state["events"])
        self._travel.restore(state["travel"])

    def _checked(self, masks: ArrayLike) -> Array:
        stack = real_array(masks, "the mask")
        if stack.ndim > 3 or stack.shape[-2:] != self._zones.shape:
            raise InputError(
                f"the masks have shape {stack.shape}; "
                f"pass frames of {self._zones.shape}, time first"
            )
        return stack if stack.ndim == 3 else stack[None]

    def _collect(self, decided: Iterable[tuple[Moment, list[Sighting]]], into: Activity) -> None:
        for moment, sightings in decided:
            into.objects.extend(sightings)
            self._travel.step(moment.clock, sightings)
            counted = {seen.id for seen in sightings} if self._in_place else self._travel.counted
            into.events.extend(self._events.step(moment, sightings, counted))


def _from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Version 1 counted every object, so those that it knew go on counting."""
    counted = [identity for _, identity in state["tracker"]["identities"]]
    travel = {"counted": counted, "stirring": [], "clock": 0.0}
    return state | {"version": 2, "travel": travel, "events": state["events"] | {"waiting": []}}


def _per_frame(given: ArrayLike | None, default: Array, name: str) -> Array:
    values = default if given is None else np.atleast_1d(real_array(given, name))
    if values.shape != default.shape or not np.isfinite(values).all():
        raise InputError(f"{name} must hold one finite number for each of {len(default)} masks")
    return values


class _Options(TypedDict, total=False):
    regions: Areas | None
    ignore: Areas | None
    min_area: float
    min_frames: int | None
    min_duration: float
    max_gap: float
    in_place: bool
    rate: float
    source_shape: tuple[int, ...] | None


def find_objects(
    masks: ArrayLike, times: ArrayLike | None = None, **options: Unpack[_Options]
) -> list[Sighting]:
    """Return the box, centroid, area and identity of each object in each frame.

    Args:
        masks: `(T, H, W)`, such as `Separation.mask`.
        times: Each frame's time in seconds. By default they follow from `rate`, which is 25.
        **options: `regions`, `ignore`, `min_area`, `min_duration` and the others of `Monitor`.
    """
    return _watch(masks, times, options).objects


def find_events(
    masks: ArrayLike, times: ArrayLike | None = None, **options: Unpack[_Options]
) -> list[Event]:
    """Return the stretches of time with objects, for each region, in order of start.

    Args:
        masks: `(T, H, W)`, such as `Separation.mask`.
        times: Each frame's time in seconds. By default they follow from `rate`, which is 25.
        **options: `regions`, `ignore`, `min_area`, `min_duration` and the others of `Monitor`.
    """
    return sorted(_watch(masks, times, options).events)


def _watch(masks: ArrayLike, times: ArrayLike | None, options: _Options) -> Activity:
    stack = real_array(masks, "the mask")
    if stack.ndim != 3:
        raise InputError(f"the masks have shape {stack.shape}; pass (T, H, W), as Separation.mask")
    monitor = Monitor(stack.shape[1:], **options)
    most, rest = monitor.update(stack, times), monitor.finish()
    return Activity(most.objects + rest.objects, most.events + rest.events)
