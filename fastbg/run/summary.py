"""What a run remembers for its heat map and its report, in bounded memory."""

import base64
import io
import math
from collections import defaultdict
from typing import Any

import numpy as np
from PIL import Image

from fastbg._core.arrays import Array
from fastbg.activity import Activity, Event, Sighting, Track
from fastbg.pictures import overlay, to_rgb
from fastbg.run.setup import Setup
from fastbg.streaming.part import Part

#: The timeline has at most this many bars. When they run out, neighbours merge.
_MAX_BARS = 1200
#: The report lists the first events, and shows pictures of the largest.
MAX_LISTED, MAX_PICTURED = 1000, 120
_THUMBNAIL = 320, 240
#: It draws the longest paths, with at most so many points, at least this share of the width apart.
MAX_PATHS, _PATH_POINTS, _PATH_STEP = 200, 1000, 0.003
#: The colours of the heat map, from rare to frequent.
HEAT = np.array([(70, 20, 140), (200, 40, 110), (250, 130, 30), (255, 250, 170)])


def jpeg_address(picture: Array, size: tuple[int, int]) -> str:
    """Return an RGB picture, shrunk to fit `size`, as a `data:` address."""
    image = Image.fromarray(picture)
    image.thumbnail(size)
    image.save(encoded := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


class Heat:
    """Counts, for each pixel, the frames in which it is foreground."""

    def __init__(self, counts: Array) -> None:
        self.counts = counts

    def add(self, masks: Array) -> None:
        for start in range(0, len(masks), 255):  # sums in 8 bits are several times faster
            self.counts += masks[start : start + 255].view(np.uint8).sum(axis=0, dtype=np.uint8)

    def over(self, still: Array, levels: tuple[float, float]) -> Array:
        """Return the counts in colour over a dimmed still. The root shows rare visits too."""
        heat = np.sqrt(self.counts / np.float32(max(self.counts.max(), 1)), dtype=np.float32)
        stops = np.linspace(0, 1, len(HEAT))
        palette = np.stack([np.interp(np.arange(256) / 255, stops, c) for c in HEAT.T], axis=-1)
        shades = (heat * 255).astype(np.uint8)
        opacity = np.where(self.counts > 0, np.minimum(0.4 + 2 * heat, 0.9), 0)
        dimmed = 0.6 * to_rgb(still, levels).mean(axis=2, dtype=np.float32)
        colours = (channel[shades] for channel in palette.T.astype(np.float32))
        return np.dstack([(dimmed + opacity * (c - dimmed)).astype(np.uint8) for c in colours])


class Summary:
    """The timeline, the events, their pictures, the paths, and the totals of regions and lines.

    Its attributes are plain values, so `vars(summary)` is its state.
    """

    def __init__(self) -> None:
        self.bars: list[list[float]] = []  # a start time, and the most foreground in any frame
        self.frames_per_bar = 1
        self.frames = 0
        self.events: list[Any] = []
        self.pictured: list[list[Any]] = []  # an event and its picture
        self.best: dict[str, list[Any]] = {}  # for each region's open event: area and picture
        self.totals: dict[str, list[float]] = {}  # for each region: events, objects and seconds
        self.paths: dict[str, list[list[float]]] = {}  # by identity
        self.tracks: list[Any] = []  # of those paths that have ended
        self.track_count = 0
        self.crossings: dict[str, dict[str, int]] = {}  # by line and direction

    def add_masks(self, part: Part) -> None:
        for mask, time in zip(part.mask, part.times.tolist(), strict=True):
            if self.frames == _MAX_BARS * self.frames_per_bar:
                pairs = zip(self.bars[::2], self.bars[1::2], strict=True)
                self.bars = [[first[0], max(first[1], second[1])] for first, second in pairs]
                self.frames_per_bar *= 2
            if self.frames % self.frames_per_bar == 0:
                self.bars.append([time, 0.0])
            self.bars[-1][1] = max(self.bars[-1][1], np.count_nonzero(mask) / mask.size)
            self.frames += 1

    def add_activity(self, activity: Activity, part: Part | None, setup: Setup) -> dict[int, bytes]:
        """Take what the monitor reports, and return a JPEG picture for each event that has one.

        Pictures are of the latest part, if it is at hand.
        """
        pictures = {}
        self._add_paths(activity, _PATH_STEP * setup.full_shape[1])
        for crossing in activity.crossings:
            counts = self.crossings.setdefault(crossing.line, {})
            counts[crossing.direction] = counts.get(crossing.direction, 0) + 1
        seen: dict[str, dict[int, list[Sighting]]] = defaultdict(lambda: defaultdict(list))
        for sighting in activity.objects:
            if not sighting.inferred:
                seen[sighting.region][sighting.frame].append(sighting)
        for event in activity.events:
            frames = seen[event.region]
            own = [frames.pop(number) for number in list(frames) if number <= event.end_frame]
            self._keep_best(event.region, own, event.start_frame, part, setup)
            if best := self.best.get(event.region):
                pictures[event.id] = base64.b64decode(best[1].partition(",")[2])
            self._add_event(event, setup.period)
        for region, frames in seen.items():
            if frames:
                start = setup.monitor._event_start(region)
                self._keep_best(region, list(frames.values()), start, part, setup)
        return pictures

    def _add_paths(self, activity: Activity, step: float) -> None:
        for seen in activity.objects:
            path, point = self.paths.setdefault(str(seen.id), []), [seen.x, seen.y]
            if not seen.inferred and (not path or math.dist(path[-1], point) > step):
                path.append(point)
                if len(path) > _PATH_POINTS:
                    del path[1::2]
        self.track_count += len(activity.tracks)
        tracks = [Track(*track) for track in self.tracks] + activity.tracks
        self.tracks = sorted(tracks, key=lambda track: (-track.distance, track.id))
        for track in self.tracks[MAX_PATHS:]:
            self.paths.pop(str(track.id), None)
        del self.tracks[MAX_PATHS:]

    def _keep_best(
        self,
        region: str,
        frames: list[list[Sighting]],
        start: float,
        part: Part | None,
        setup: Setup,
    ) -> None:
        frames = [sightings for sightings in frames if sightings[0].frame >= start]
        if not frames or part is None:
            return

        def worth(sightings: list[Sighting]) -> int:
            at_hand = sightings[0].frame >= part.numbers[0]
            return sum(sighting.area for sighting in sightings) if at_hand else 0

        busiest = max(frames, key=worth)
        if region not in self.best or worth(busiest) > self.best[region][0]:
            self.best[region] = [worth(busiest), _thumbnail(busiest, part, setup)]

    def _add_event(self, event: Event, period: float) -> None:
        totals = self.totals.setdefault(event.region, [0, 0, 0.0])
        totals[0] += 1
        totals[1] += event.objects
        totals[2] += event.end_time - event.start_time + period
        if len(self.events) < MAX_LISTED:
            self.events.append(event)
        if event.region in self.best:
            self.pictured.append([event, self.best.pop(event.region)[1]])
        if len(self.pictured) > MAX_PICTURED:
            self.pictured.remove(min(self.pictured, key=lambda item: Event(*item[0]).peak_area))


def _thumbnail(sightings: list[Sighting], part: Part, setup: Setup) -> str:
    """Picture these objects of one frame, closer up if they are small."""
    t = int(np.searchsorted(part.numbers, sightings[0].frame))
    corners = [((s.left, s.top), (s.left + s.width, s.top + s.height)) for s in sightings]
    boxes = np.rint(np.array(corners) / setup.zones.scale[::-1]).astype(int)
    own = np.zeros(setup.zones.shape, bool)
    for (left, top), (right, bottom) in boxes:
        own[top:bottom, left:right] = part.mask[t, top:bottom, left:right]
    low, high = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
    frame = np.array(setup.zones.shape[::-1])
    zoom = max(1.0, *(1.5 * (high - low) / _THUMBNAIL))
    size = np.minimum(zoom * np.array(_THUMBNAIL), frame).astype(int)
    left, top = np.clip((low + high - size) / 2, 0, frame - size).astype(int)
    window = slice(top, top + size[1]), slice(left, left + size[0])
    return jpeg_address(overlay(part.video[t][window], own[window], setup.levels), _THUMBNAIL)
