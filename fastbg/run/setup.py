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
from fastbg.activity.regions import Zones
from fastbg.io.cdnet import CdnetFolder
from fastbg.io.reader import longest_gap
from fastbg.io.source import Source
from fastbg.pictures import display_range, to_rgb
from fastbg.streaming.chunks import Chunk

#: Frames read to choose the values that show as black and white.
_LEVEL_FRAMES = 8


@dataclass(frozen=True)
class Setup:
    """The frames' form and clock, and what is watched in them."""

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
    monitor: Monitor  #: with the regions and the lines; it is fed only if an output needs it
    scored: range | None  #: the frames that a CDnet folder scores
    outage: float  #: a longer gap in time between frames ends all objects and events

    @classmethod
    def of(cls, source: Source, first: Chunk, watch: dict[str, Any], *, tracks: bool) -> Setup:
        """Describe a run from its first chunk. A CDnet folder's ROI joins the ignored areas."""
        video = first.video
        shape = video.shape[1:3]
        width, height = source.full_size or shape[::-1]
        sample = video[:: len(video) // _LEVEL_FRAMES + 1]
        levels = display_range(sample[..., :3] if sample.ndim == 4 else sample)
        cdnet = CdnetFolder.at(Path(source.input)) if isinstance(source.input, str) else None
        roi = cdnet.roi(shape) if cdnet else None
        ignored = [] if watch.get("ignore") is None else [watch["ignore"]]
        ignored += [~roi] if roi is not None and not roi.all() else []

        def scene() -> Array:
            return to_rgb(np.median(sample, axis=0).astype(video.dtype), levels)

        zones = Zones.of(shape, watch.get("regions"), ignored, (height, width), scene)
        scale = watch.get("scale", source.pixel_size)
        across, down, unit = pixel_size(scale)
        outage = longest_gap(source.period) if source.is_camera else math.inf
        options: dict[str, Any] = watch | {"regions": zones, "ignore": None, "scale": scale}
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
            monitor=Monitor(shape, tracks=tracks, outage=outage, **options),
            scored=cdnet.scored() if cdnet else None,
            outage=outage,
        )

    @property
    def zones(self) -> Zones:
        return self.monitor.zones

    @property
    def lines(self) -> tuple[Line, ...]:
        return self.monitor.lines
