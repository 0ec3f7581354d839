"""The totals of each identity: its times, its distance and its time in each region."""

import math
import re
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from fastbg.activity.identities import Decided
from fastbg.activity.records import Moment, Track
from fastbg.errors import InputError

#: A path is smoothed over about this many seconds.
_SMOOTHING = 0.1
#: An object has moved once it is so many pixels from where it last had, this share of the root
#: of its area, and so many deviations of its smoothed jitter.
_LEAST_STEP, _STEP_SHARE, _JITTERS = 1.0, 0.04, 6.5
#: The frames that the jitter is averaged over.
_JITTER_FRAMES = 50
#: How far two steps of white noise undo each other, in its variances.
_BACK_OF_NOISE = 2.4
#: It is at rest if that takes more than so many seconds, and frames.
_REST, _REST_FRAMES = 0.5, 3


class PixelSize(NamedTuple):
    """The size of one pixel of the input."""

    across: float
    down: float
    unit: str


#: Text such as "0.5cm", or the width and height of a pixel with their unit.
type Scale = str | tuple[float, float, str]


def pixel_size(scale: Scale | None) -> PixelSize:
    """Read a scale. Without one, lengths are in pixels."""
    size = PixelSize(1.0, 1.0, "px") if scale is None else None
    if isinstance(scale, tuple | list) and len(scale) == 3:
        size = PixelSize(*scale)
    elif found := re.fullmatch(
        r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) ?([^\W\d_]+)\s*", str(scale)
    ):
        size = PixelSize(float(found[1]), float(found[1]), found[2])
    if size is None or not (0 < size.across < math.inf and 0 < size.down < math.inf):
        raise InputError(
            f"the scale is {scale!r}; give the size of one pixel with its unit, as in 0.5cm"
        )
    return size._replace(unit=re.sub("[µμ]", "u", size.unit))  # which any spreadsheet reads


@dataclass
class _Path:
    start: Moment
    end: Moment
    region: str  #: its latest
    seen: int = 0
    distance: float = 0.0
    moving: float = 0.0
    regions: dict[str, float] = field(default_factory=dict)  #: seconds, up to `end`
    recent: list[list[float]] = field(default_factory=list)  #: x, y and clock, still to be averaged
    anchor: list[float] = field(default_factory=list)  #: x, y and clock where it last had moved
    jitter: float = 0.0  #: the variance of its position
    least: float = 0.0  #: the step that counts
    was_moving: bool = False


def _window(period: float) -> int:
    """Return the odd number of frames that a path is averaged over."""
    half = round(_SMOOTHING / 2 / period - 0.01) if period else 0  # a tie goes down
    return min(2 * half + 1, _JITTER_FRAMES + 1)


class TrackMeter:
    """Takes each frame's sightings, and gives a `Track` for each identity that has ended."""

    def __init__(self, size: PixelSize, regions: tuple[str, ...]) -> None:
        self._size, self._regions = size, [name for name in regions if name]
        self._paths: dict[int, _Path] = {}

    def step(self, frame: Decided) -> list[Track]:
        moment, window = frame.moment, _window(frame.moment.period)
        for seen in frame.sightings:
            path = self._paths.get(seen.id)
            if path is None:
                path = self._paths[seen.id] = _Path(moment, moment, seen.region)
            stay = moment.clock - path.end.clock
            path.regions[path.region] = path.regions.get(path.region, 0.0) + stay
            path.end, path.region = moment, seen.region
            if not seen.inferred:
                self._advance(path, [*frame.cores[seen.id], moment.clock], seen.area, window)
        return [self._close(identity) for identity in frame.ended if identity in self._paths]

    def _advance(self, path: _Path, place: list[float], area: int, window: int) -> None:
        recent = path.recent
        recent.append(place)
        path.seen += 1
        if len(recent) >= 3:
            # Jitter steps back and forth, which a path seldom does.
            (x0, y0, _), (x1, y1, _), (x2, y2, _) = recent[-3:]
            back = max((x1 - x0) * (x1 - x2) + (y1 - y0) * (y1 - y2), 0) / _BACK_OF_NOISE
            path.jitter += (back - path.jitter) / min(path.seen - 2, _JITTER_FRAMES)
        noise = _JITTERS * math.sqrt(path.jitter / window)
        path.least = max(_LEAST_STEP, _STEP_SHARE * math.sqrt(area), noise)
        del recent[: -max(window, 2)]
        if len(recent) >= max(window, 2):
            x = y = clock = 0.0
            for point in recent[-window:]:
                x, y, clock = x + point[0], y + point[1], clock + point[2]
            self._reach(path, [x / window, y / window, clock / window])
        elif not path.anchor:
            path.anchor = recent[0]

    def _reach(self, path: _Path, place: list[float], *, last: bool = False) -> None:
        """Add the step to a place, unless it is within the jitter."""
        x, y, clock = path.anchor = path.anchor or place
        across, down, seconds = place[0] - x, place[1] - y, place[2] - clock
        brisk = seconds <= max(_REST, _REST_FRAMES * path.end.period)
        if math.hypot(across, down) > path.least or (last and brisk and path.was_moving):
            path.distance += math.hypot(across * self._size.across, down * self._size.down)
            path.moving += seconds if brisk else path.end.period
            path.anchor, path.was_moving = place, brisk

    def _close(self, identity: int) -> Track:
        path = self._paths.pop(identity)
        if path.was_moving:
            self._reach(path, path.recent[-1], last=True)
        # The last frame lasts as long as the one before it.
        path.regions[path.region] = path.regions.get(path.region, 0.0) + path.end.period
        present = sum(path.regions.values())
        moving = min(path.moving + path.end.period * path.was_moving, present)
        return Track(
            id=identity,
            start_frame=path.start.frame,
            end_frame=path.end.frame,
            start_time=path.start.time,
            end_time=path.end.time,
            frames_seen=path.seen,
            time_present=round(present, 6),
            time_moving=round(moving, 6),
            time_resting=round(present - moving, 6),
            distance=float(f"{path.distance:.7g}"),
            mean_speed=float(f"{path.distance / (present or math.inf):.7g}"),
            unit=self._size.unit,
            time_in={name: round(path.regions.get(name, 0.0), 6) for name in self._regions},
        )

    def finish(self) -> list[Track]:
        return [self._close(identity) for identity in sorted(self._paths)]

    def state(self) -> list[Any]:
        return [(identity, asdict(path)) for identity, path in self._paths.items()]

    def restore(self, state: list[Any]) -> None:
        self._paths = {identity: _Path(**fields) for identity, fields in state}
        for path in self._paths.values():
            path.start, path.end = Moment(*path.start), Moment(*path.end)
