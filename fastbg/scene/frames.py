"""The units and the lengths in which the scene stage works, whatever the video's own."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastbg._core.arrays import Array, cast
from fastbg._core.clip import spread_sample, value_range
from fastbg._core.lanes import map_batches
from fastbg.kernels.halving import load_halved
from fastbg.kernels.levels import TOP_LEVEL, Units, load_levels
from fastbg.kernels.survey import CELL, survey

#: Level 0 lies this share of the brightness below black, which keeps ratios of dark pixels calm.
PEDESTAL = 0.04
#: 0 is black if it lies within this many spans below the picture. Data with a larger offset, such
#: as temperatures, get a black of their own, this many spans below.
_SPANS_TO_ZERO, _SPANS_TO_BLACK = 10, 4
#: Under a steady light nothing shows where black is, and beyond this many spans 0 is unlikely to
#: be. It is put this many spans below, so that objects keep their contrast.
_SPANS_OF_HAZE, _SPANS_TO_NEAR_BLACK = 1.5, 0.25
#: Values further than this many spans above the picture are clipped.
_SPANS_TO_TOP = 100
#: The top level is this many times the brightest value seen, for what has not been seen yet.
_HEADROOM = 4.0
#: Frames that a scale is fitted to.
_SCALE_FRAMES = 16
#: With fewer distinct values, their spacing is the scene's contrast and not a quantisation step.
#: Whole numbers of this size or more still have a step of 1.
_QUANTISED_VALUES = 16
#: The side of a square frame in which the radius is one pixel.
_SIDE_PER_RADIUS = 140
#: Frames of this many pixels or more are worked on at half size: a camera's finest detail is
#: mostly noise, and a quarter of the pixels is four times as fast.
HALVED_PIXELS = 640 * 480
#: Pixels in a batch: the stages' arrays for them fit in the last-level cache.
_BLOCK_PIXELS = 2_500_000
#: The most pixels in all lanes together, so that memory does not grow with the cores.
_LANE_PIXELS = 8 * _BLOCK_PIXELS


@dataclass(frozen=True)
class Scale:
    """The map from a video's values to levels."""

    black: Array  #: for each channel, the value at level 0
    per_unit: Array  #: for each channel, levels in one unit of the video
    span: float  #: levels from the picture's dark end to its bright end
    white: float  #: the level at which the camera may saturate
    quantum: float  #: levels between neighbouring values, or 0
    halved: bool  #: whether each level is the mean of 2x2 pixels

    @classmethod
    def of(cls, frames: Array | Sequence[Array], data_range: float | None) -> Scale:
        """Fit the map to some `(H, W, C)` frames.

        Three channels are colours, and share a map. Any other, such as depth, has its own.
        """
        frames = [frames[i] for i in evenly(0, len(frames), _SCALE_FRAMES)]
        channels = frames[0].shape[2]
        colours = 3 if channels >= 3 else 1
        groups = [slice(0, colours), slice(colours, channels)][: 1 + (channels > colours)]
        black, per_unit = np.empty((2, channels), np.result_type(frames[0].dtype, np.float32))
        for group in reversed(groups):
            pictures = [frame[..., group] for frame in frames]
            ends = [(np.fmin.reduce(p, axis=None), np.fmax.reduce(p, axis=None)) for p in pictures]
            values = np.concatenate([spread_sample(p, 30_000 // len(frames)) for p in pictures])
            low, high = value_range(_without_strays(values))
            if not high > low:
                low, high = value_range(np.array(ends))
            low, high = np.nan_to_num([low, high])
            span = data_range or high - low or abs(high) or 1.0
            top = np.fmin(np.fmax.reduce(ends, axis=None), high + _SPANS_TO_TOP * span)
            zero = low - (_SPANS_TO_BLACK if low > 0 else 0.25) * span
            zero = 0.0 if 0 <= low <= _SPANS_TO_ZERO * span else zero
            if group.start == 0 and low > _SPANS_OF_HAZE * span and _steady(pictures, span):
                zero = low - _SPANS_TO_NEAR_BLACK * span
            zero -= PEDESTAL * max(high - zero, span)
            reach = min(_HEADROOM * (top - zero), high + _SPANS_TO_TOP * span - zero)
            gain = TOP_LEVEL / max(reach, _HEADROOM * span)
            black[group], per_unit[group] = zero, gain
        steps = np.diff(np.unique(values[~np.isnan(values)]).astype(np.float64))
        whole = frames[0].dtype.kind in "iu" and max(abs(low), abs(high)) >= _QUANTISED_VALUES
        quantum = steps.min() if len(steps) >= _QUANTISED_VALUES else float(whole)
        halved = is_halved(frames[0].shape)
        quantum /= 1 + halved  # rounding errors average out as noise does
        span, white, quantum = (float(length * gain) for length in (span, top - zero, quantum))
        return cls(black, per_unit, span, white, quantum, halved)

    @property
    def pedestal(self) -> float:
        """The level of black."""
        return PEDESTAL * min(self.white, _SPANS_TO_ZERO * self.span)

    @property
    def units(self) -> Units:
        """The map, as kernels take it."""
        return Units(self.black, self.per_unit)

    def grid(self, shape: tuple[int, ...]) -> Grid:
        """Return the size at which `(H, W, C)` frames are worked on."""
        return Grid.of(*(-(-side // (1 + self.halved)) for side in shape[:2]))

    def load(self, frames: Array | Sequence[Array]) -> Array:
        """Return the `(n, C, H, W)` levels of frames that are as `kernel_ready` gives them."""
        shape = frames[0].shape
        grid = self.grid(shape)
        levels = np.empty((len(frames), shape[2], grid.height, grid.width), np.uint16)
        convert = load_halved if self.halved else load_levels
        if isinstance(frames, np.ndarray):
            convert(frames, self.units, levels)
        else:
            for frame, out in zip(frames, levels, strict=True):
                convert(frame[None], self.units, out[None])
        return levels

    def load_whole(self, frames: Array | Sequence[Array]) -> Array:
        """Return the levels of frames at their own size."""
        return replace(self, halved=False).load(frames)

    def to_units(self, levels: Array, unknown: Any = np.nan, out: Array | None = None) -> Array:
        """Return `(..., C, H, W)` levels as `(..., H, W, C)` in the video's units.

        They are floats, unless `out` is not. Missing levels take their values from `unknown`.
        """
        interleaved = np.moveaxis(levels, -3, -1)
        out = np.empty(interleaved.shape, self.black.dtype) if out is None else out
        for c, (black, per_unit) in enumerate(zip(self.black, self.per_unit, strict=True)):
            for picture in np.ndindex(out.shape[:-3]):  # one at a time stays in cache
                values = interleaved[picture][..., c] / per_unit + black
                out[picture][..., c] = cast(values, out.dtype)
        if not levels.all():
            np.copyto(out, unknown, where=interleaved == 0, casting="unsafe")
        return out


class Survey(NamedTuple):
    """Small summaries of frames. Means over missing values are NaN."""

    greys: Array  #: `(n, h, w)` pictures, pooled over squares whose side is the radius
    colours: Array  #: `(n, C, rows, columns)` mean levels of each cell

    def at(self, frames: slice | Array) -> Survey:
        """Return the summaries of some of the frames."""
        return Survey(self.greys[frames], self.colours[frames])


@dataclass(frozen=True)
class Grid:
    """The size of a picture, and the lengths that grow with it."""

    height: int
    width: int
    radius: int  #: pixels over which evidence is pooled, gaps are closed and outlines are blurred

    @classmethod
    def of(cls, height: int, width: int) -> Grid:
        """Choose the radius for frames of this size."""
        return cls(height, width, max(1, round(math.sqrt(height * width) / _SIDE_PER_RADIUS)))

    @property
    def cell(self) -> int:
        """The side, in pixels, of the squares that have one lighting and one activity."""
        return CELL * self.radius

    @cached_property
    def cells(self) -> tuple[int, int]:
        """The rows and columns of cells."""
        return -(-self.height // self.cell), -(-self.width // self.cell)

    @property
    def pooled(self) -> tuple[int, int]:
        """The rows and columns of a picture that is pooled over squares of the radius."""
        return -(-self.height // self.radius), -(-self.width // self.radius)

    @property
    def block(self) -> int:
        """The side of the squares that share one noise: half a cell."""
        return 2 * self.radius

    @cached_property
    def blocks(self) -> tuple[int, int]:
        """The rows and columns of blocks."""
        return -(-self.height // self.block), -(-self.width // self.block)

    def map_batches[R](self, function: Callable[[slice], R], count: int) -> Iterator[R]:
        """Yield a function of each batch of `count` frames, in order. Threads share the work."""
        size = 4 * max(1, min(_BLOCK_PIXELS // (4 * self.height * self.width), 16))
        return map_batches(function, count, size, _LANE_PIXELS // (self.height * self.width))

    def survey(self, levels: Array) -> Survey:
        """Summarise `(n, C, H, W)` levels."""
        greys = np.empty((len(levels), *self.pooled), np.float32)
        colours = np.empty((*levels.shape[:2], *self.cells), np.float32)
        survey(levels, self.radius, greys, colours)
        return Survey(greys, colours)


def is_halved(shape: tuple[int, ...]) -> bool:
    """Tell whether `(H, W, ...)` frames are worked on at half size."""
    return shape[0] * shape[1] >= HALVED_PIXELS


def _steady(pictures: list[Array], span: float) -> bool:
    """Tell whether these are enough pictures, with the same brightness and the same texture."""
    if len(pictures) < _SCALE_FRAMES:
        return False
    thin = np.nan_to_num(
        np.array([p[:: len(p) // 32 + 1, :: len(p) // 32 + 1] for p in pictures], "f8")
    )
    thin = thin.reshape(len(thin), -1)
    lasting = np.median(np.abs(np.diff(thin, axis=0)))
    return bool(max(np.ptp(np.median(thin, axis=1)), 4 * lasting) < _SPANS_TO_NEAR_BLACK * span)


def _without_strays(values: Array) -> Array:
    """Leave out glare, and the negative numbers that stand for "no reading".

    Those lie beyond a gap that is many times the range of all the rest.
    """
    ordered = np.sort(values[~np.isnan(values)].astype(np.float64))
    tail = len(ordered) // 10
    rest = ordered[tail : len(ordered) - tail]
    if np.count_nonzero(np.diff(rest)) < _QUANTISED_VALUES:
        return values
    gaps = np.flatnonzero(np.diff(ordered) > _SPANS_TO_ZERO * (rest[-1] - rest[0]))
    below, above = gaps[(gaps < tail) & (ordered[gaps] < 0) & (rest[0] >= 0)], gaps[gaps >= tail]
    return ordered[below.max(initial=-1) + 1 : above.min(initial=len(ordered)) + 1]


def as_levels(values: Array) -> Array:
    """Round float levels to uint16."""
    rounded = values + np.float32(0.5)
    return rounded.clip(None, np.float32(TOP_LEVEL), out=rounded).astype(np.uint16)


def evenly(first: int, stop: int, count: int) -> Array:
    """Return up to `count` frame numbers spread over `range(first, stop)`, its ends included."""
    return np.unique(
        np.linspace(first, stop - 1, min(count, stop - first)).round().astype(np.int64)
    )
