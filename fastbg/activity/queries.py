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

    Examples:
        >>> masks = np.zeros((3, 48, 64), bool)
        >>> masks[:, 10:20, 30:36] = True
        >>> [(seen.frame, seen.id, seen.x, seen.area) for seen in fastbg.find_objects(masks)]
        [(0, 1, 33.0, 60), (1, 1, 33.0, 60), (2, 1, 33.0, 60)]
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

    Examples:
        >>> masks = np.zeros((100, 48, 64), bool)
        >>> masks[10:20, 10:30, 10:30] = masks[70:90, 20:40, 40:60] = True
        >>> [(event.start_frame, event.end_frame) for event in fastbg.find_events(masks)]
        [(10, 19), (70, 89)]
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

    Examples:
        >>> masks = np.zeros((21, 48, 64), bool)
        >>> for t in range(21):
        ...     masks[t, 20:28, 2 * t : 2 * t + 8] = True  # 40 pixels in all
        >>> (track,) = fastbg.find_tracks(masks, scale="0.5cm")
        >>> track.frames_seen, round(track.distance), track.unit
        (21, 20, 'cm')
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

    Examples:
        >>> masks = np.zeros((21, 48, 64), bool)
        >>> for t in range(21):
        ...     masks[t, 20:28, 2 * t : 2 * t + 8] = True
        >>> fastbg.find_crossings(masks, lines={"gate": [(23, 0), (23, 48)]})
        [Crossing(line='gate', direction='right', id=1, frame=10, time=0.4)]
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
