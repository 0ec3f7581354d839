"""What the writers of one run know about it before the first mask."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg.activity import Monitor
from fastbg.activity.lines import Line
from fastbg.activity.measures import pixel_size
from fastbg.activity.regions import Zones, polygons_in
from fastbg.io.cdnet import CdnetFolder
from fastbg.io.reader import longest_gap
from fastbg.io.source import Source
from fastbg.pictures import display_range, to_rgb
from fastbg.streaming.chunks import Chunk

#: Frames read to choose the values that show as black and white.
_LEVEL_FRAMES = 8


@dataclass(frozen=True)
class Setup:
    """The frames' form and clock, and the part of the picture that is watched."""

    like: Array  #: the first frame
    first_frame: int
    origin: float  #: the first frame's time
    period: float
    expected: int | None
    levels: tuple[float, float]
    has_clock: bool
    aspect: float  #: as in `Source`
    pixel_size: tuple[float, float, str] | None  #: of the masks
    full_shape: tuple[int, int]  #: height and width before resizing
    zones: Zones
    lines: tuple[Line, ...]
    outlines: dict[str, list[tuple[str, Array]]]  #: of `regions` and `ignore`, if they are text
    watch: dict[str, Any]  #: the options of a `Monitor`
    scored: range | None  #: the frames that a CDnet folder scores
    outage: float  #: a longer gap in time between frames ends all objects and events

    @classmethod
    def of(cls, source: Source, first: Chunk, watch: dict[str, Any]) -> Setup:
        """Describe a run from its first chunk. A CDnet folder's ROI joins the ignored areas."""
        video = first.video
        files = {name: watch.get(name) for name in ("regions", "ignore")}
        shape = video.shape[1:3]
        width, height = source.full_size or shape[::-1]
        sample = video[:: len(video) // _LEVEL_FRAMES + 1]
        levels = display_range(sample[..., :3] if sample.ndim == 4 else sample)
        cdnet = CdnetFolder.at(Path(source.input)) if isinstance(source.input, str) else None
        roi = cdnet.roi(shape) if cdnet else None
        ignored = [] if files["ignore"] is None else [files["ignore"]]
        ignored += [~roi] if roi is not None and not roi.all() else []

        def scene() -> Array:
            return to_rgb(np.median(sample, axis=0).astype(video.dtype), levels)

        zones = Zones.of(shape, files["regions"], ignored, (height, width), scene)
        scale = watch.get("scale", source.pixel_size)
        watch = {**watch, "regions": zones, "ignore": None, "scale": scale}
        monitor = Monitor(shape, **watch)  # which checks the options
        across, down, unit = pixel_size(scale)
        return cls(
            like=video[0].copy(),
            first_frame=int(first.numbers[0]),
            origin=float(first.times[0]),
            period=source.period,
            expected=source.expected,
            levels=levels,
            has_clock=source.known_rate is not None,
            aspect=source.aspect,
            pixel_size=(across * zones.scale[1], down * zones.scale[0], unit) if scale else None,
            full_shape=(height, width),
            zones=zones,
            lines=monitor.lines,
            outlines={name: found for name, file in files.items() if (found := polygons_in(file))},
            watch=watch,
            scored=cdnet.scored() if cdnet else None,
            outage=longest_gap(source.period) if source.is_camera else math.inf,
        )

    def monitor(self, *, tracks: bool) -> Monitor:
        """Return a new finder of objects and events."""
        return Monitor(self.zones.shape, tracks=tracks, outage=self.outage, **self.watch)
