"""One call for each answer, from all of a video's masks."""

from typing import TypedDict, Unpack

from numpy.typing import ArrayLike

from fastbg._core.clip import real_array
from fastbg.activity.lines import Lines
from fastbg.activity.measures import Scale
from fastbg.activity.monitor import MIN_FRAMES, Monitor
from fastbg.activity.records import Activity, Crossing, Event, Sighting, Track
from fastbg.activity.regions import Areas
from fastbg.errors import InputError


class _Options(TypedDict, total=False):
    regions: Areas | None
    ignore: Areas | None
    min_area: float
    min_frames: int | None
    min_duration: float
    max_gap: float
    in_place: bool
    count: int | None
    per_region: bool
    scale: Scale | None
    rate: float
    source_shape: tuple[int, ...] | None


def find_objects(
    masks: ArrayLike,
    times: ArrayLike | None = None,
    *,
    video: ArrayLike | None = None,
    **options: Unpack[_Options],
) -> list[Sighting]:
    """Return the box, centroid, area and identity of each object in each frame.

    Args:
        masks: `(T, H, W)`, such as `Separation.mask`.
        times: Each frame's time in seconds. By default they follow from `rate`, which is 25.
        video: The frames, so that objects are also told apart by their looks.
        **options: `regions`, `ignore`, `min_area`, `count` and the others of `Monitor`.
    """
    return _watch(masks, times, video, options).objects


def find_events(
    masks: ArrayLike,
    times: ArrayLike | None = None,
    *,
    video: ArrayLike | None = None,
    **options: Unpack[_Options],
) -> list[Event]:
    """Return the stretches of time with objects, for each region, in order of start.

    The arguments are those of `find_objects`.
    """
    return sorted(_watch(masks, times, video, options).events)


def find_tracks(
    masks: ArrayLike,
    times: ArrayLike | None = None,
    *,
    video: ArrayLike | None = None,
    **options: Unpack[_Options],
) -> list[Track]:
    """Return each identity's times, distance, speed and time in each region, in order of identity.

    The arguments are those of `find_objects`. `scale="0.5cm"` gives real units.
    """
    return sorted(_watch(masks, times, video, options, tracks=True).tracks)


def find_crossings(
    masks: ArrayLike,
    times: ArrayLike | None = None,
    *,
    lines: Lines,
    video: ArrayLike | None = None,
    **options: Unpack[_Options],
) -> list[Crossing]:
    """Return each crossing of the `lines`, with its direction, in order of frame.

    `lines` is a text file, or the two `(x, y)` ends of each line by its name. The other arguments
    are those of `find_objects`.
    """
    crossings = _watch(masks, times, video, options, lines=lines).crossings
    return sorted(crossings, key=lambda crossing: crossing.frame)


def _watch(
    masks: ArrayLike,
    times: ArrayLike | None,
    video: ArrayLike | None,
    options: _Options,
    *,
    lines: Lines | None = None,
    tracks: bool = False,
) -> Activity:
    stack = real_array(masks, "the mask")
    if stack.ndim != 3:
        raise InputError(f"the masks have shape {stack.shape}; pass (T, H, W), as Separation.mask")
    if len(stack) < MIN_FRAMES and not options.get("min_frames"):  # or nothing could last
        options = options | {"min_frames": 1}
    monitor = Monitor(stack.shape[1:], lines=lines, tracks=tracks, **options)
    activity = monitor.update(stack, times, video=video)
    for records, rest in zip(activity, monitor.finish(), strict=True):
        records.extend(rest)  # type: ignore[attr-defined]
    return activity
