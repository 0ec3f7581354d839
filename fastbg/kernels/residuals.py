"""Frames against the lit still, pixel by pixel.

`stills` is `(1 or n, C, H, W)` float32 levels, `lighting` is as `fit_lighting` writes it, and
`cell` is the side of its cells in pixels.
"""

from typing import Any, NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial

#: A still is saturated above this share of white.
_SATURATED = np.float32(0.96)
_ZERO, _ONE = np.float32(0), np.float32(1)


class LitFrame(NamedTuple):
    """A frame with what makes its background, or several along a first axis."""

    levels: Array
    still: Array
    lighting: Array
    black_error: Any  #: the levels by which black may be off


class _Row(NamedTuple):
    """A row of pixels, and where it lies among the lighting's rows."""

    y: np.uint64
    upper: np.uint64
    lower: np.uint64
    blend: np.float32  #: the lower row's share
    white: np.float32


@inner
def row_at(lighting: Array, y: int, cell: int, white: float) -> _Row:
    below, past = divmod(y + cell // 2, cell)
    upper, lower = np.uint64(max(below - 1, 0)), np.uint64(min(below, lighting.shape[1] - 1))
    return _Row(np.uint64(y), upper, lower, np.float32((past + 0.5) / cell), np.float32(white))


@inner
def _gain(lighting: Array, row: _Row, plane: int, x: int) -> float:
    upper, lower = lighting[plane, row.upper, x], lighting[plane, row.lower, x]
    return upper + row.blend * (lower - upper)


@inner
def _compare(level: float, lit: float, white: float) -> tuple:
    """Return a value's background, and its residual, which is 0 if either is unknown."""
    background = min(lit, max(white, level))
    return background, level - background if level * background > 0 else _ZERO


@inner
def opponent(red: float, green: float, blue: float) -> tuple:
    """Return the luma and two chromas, whose noises are nearly independent."""
    luma = (red + green + blue) * np.float32(1 / 3)
    return luma, (red - blue) * np.float32(0.5), (green - luma) * np.float32(3**0.5 / 2)


@inner
def is_chroma(plane: int, channels: int) -> bool:
    """Tell whether a plane of residuals is a chroma, and not the luma, a depth or a second dye."""
    return 0 < plane < 3 <= channels


@inner
def _compare_unclipped(frame: LitFrame, row: _Row, c: int, x: int) -> tuple:
    """Do `_compare`, but where the still is saturated, the scene may be brighter than it shows."""
    level, still = np.float32(frame.levels[c, row.y, x]), frame.still[c, row.y, x]
    background, residual = _compare(level, still * _gain(frame.lighting, row, c, x), row.white)
    room = max(row.white - background, _ZERO) if still > _SATURATED * row.white else _ZERO
    return background, residual - min(max(residual, _ZERO), room)


@inner
def subtract_row(frame: LitFrame, row: _Row, left: int, count: int, out: Array) -> None:
    """Write `(C, count)` residuals from `left` on, less what the lighting's uncertainty excuses.

    They are whole levels, so what is excused is exactly 0. Three colours become `opponent` planes.
    """
    channels, first = len(frame.levels), np.uint64(left)
    colours = 3 if channels >= 3 else 0
    for i in range(count if colours else 0):
        x = first + np.uint64(i)
        lit_red, red = _compare_unclipped(frame, row, np.int64(0), x)
        lit_green, green = _compare_unclipped(frame, row, np.int64(1), x)
        lit_blue, blue = _compare_unclipped(frame, row, np.int64(2), x)
        luma, warmth, tint = opponent(red, green, blue)
        light, lit_warmth, lit_tint = opponent(lit_red, lit_green, lit_blue)
        slack = _gain(frame.lighting, row, channels, x) * light + frame.black_error
        excused = min(max(luma, -slack), slack) / (light + _ONE)
        out[0, i] = np.trunc(luma - excused * light)
        out[1, i] = np.trunc(warmth - excused * lit_warmth)
        out[2, i] = np.trunc(tint - excused * lit_tint)
    for c in range(colours, channels):
        for i in range(count):
            x = first + np.uint64(i)
            light, residual = _compare_unclipped(frame, row, c, x)
            slack = _gain(frame.lighting, row, channels, x) * light + frame.black_error
            slack *= np.float32(c < 3)  # no light touches depth
            out[c, i] = np.trunc(residual - min(max(residual, -slack), slack))


@serial
def subtract_frame(frame: LitFrame, cell: int, white: float, out: Array) -> None:
    """Do `subtract_row` on a whole frame, into `(H, C, W)`."""
    for y in range(len(out)):
        subtract_row(
            frame, row_at(frame.lighting, y, cell, white), np.int64(0), out.shape[2], out[y]
        )


@inner
def _learn_row(
    planes: Array,
    still: Array,
    lighting: Array,
    row: _Row,
    hidden: Array,
    memory: float,
    rates: Array,
    counts: Array,
) -> None:
    y = row.y
    for x in range(len(rates)):
        seen = _ONE if (hidden[y, x] == 0) & (planes[0, y, x] != 0) else _ZERO
        count = min(counts[y, x] + seen, np.float32(memory))
        counts[y, x], rates[x] = count, seen / max(count, _ONE)
    for c in range(len(planes)):
        for x in range(len(rates)):
            old, level = still[c, y, x], np.float32(planes[c, y, x])
            gain = _gain(lighting, row, c, x)
            step = rates[x] * _compare(level, old * gain, row.white)[1]
            still[c, y, x] = old + (step if old > 0 else level) / gain


@kernel
def learn_still(
    levels: Array,
    stills: Array,
    lighting: Array,
    cell: int,
    white: float,
    hidden: Array,
    memory: float,
    counts: Array,
) -> None:
    """Fold the pixels that are not `hidden` into the one still, a running mean, in place.

    Each pixel's count of frames stops at `memory`.
    """
    for band in prange(lighting.shape[2]):
        rates = np.empty(levels.shape[3], np.float32)
        first, stop = np.int64(band) * cell, min((np.int64(band) + 1) * cell, levels.shape[2])
        for i in range(len(levels)):
            planes, light = levels[i], lighting[i]
            for y in range(first, stop):
                row = row_at(light, y, cell, white)
                _learn_row(planes, stills[0], light, row, hidden[i], memory, rates, counts)


@kernel
def light_stills(
    levels: Array, stills: Array, lighting: Array, cell: int, white: float, out: Array
) -> None:
    """Write the background of each frame, as levels."""
    for i in prange(len(levels)):
        planes, still, light = levels[i], stills[np.int64(i) % len(stills)], lighting[i]
        for y in range(planes.shape[1]):
            row = row_at(light, y, cell, white)
            for c in range(len(planes)):
                for x in range(planes.shape[2]):
                    lit = still[c, y, x] * _gain(light, row, c, x)
                    background = _compare(np.float32(planes[c, y, x]), lit, row.white)[0]
                    out[i, c, y, x] = np.int32(background + np.float32(0.5))
