"""The passes over every pixel, each of which compares frames with the lit still.

`stills` is `(1 or n, C, H, W)` float32 levels, `lighting` is as `fit_lighting` writes it, and
`cell` is the side of its cells in pixels. Work goes in bands, one row of cells high,
so that a band of the model stays in cache for all frames.
"""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange

_LARGEST = np.float32(32767)
#: A still is saturated above this share of white.
_SATURATED = np.float32(0.96)
_ZERO, _ONE = np.float32(0), np.float32(1)


class _Row(NamedTuple):
    """A row of pixels, and where it lies among the lighting's rows."""

    y: np.uint64
    upper: np.uint64
    lower: np.uint64
    blend: np.float32  #: the lower row's share
    white: np.float32


@inner
def _row_at(lighting: Array, y: int, cell: int, white: float) -> _Row:
    below, past = divmod(y + cell // 2, cell)
    upper, lower = np.uint64(max(below - 1, 0)), np.uint64(min(below, lighting.shape[1] - 1))
    return _Row(np.uint64(y), upper, lower, np.float32((past + 0.5) / cell), np.float32(white))


@inner
def _gain(lighting: Array, row: _Row, plane: int, x: int) -> float:
    upper, lower = lighting[plane, row.upper, x], lighting[plane, row.lower, x]
    return upper + row.blend * (lower - upper)


@inner
def _compare(planes: Array, still: Array, lighting: Array, row: _Row, c: int, x: int) -> tuple:
    """Return a value's background, and its residual, which is 0 if either is unknown."""
    level = np.float32(planes[c, row.y, x])
    background = min(still[c, row.y, x] * _gain(lighting, row, c, x), max(row.white, level))
    return background, level - background if level * background > 0 else _ZERO


@inner
def _compare_unclipped(
    planes: Array, still: Array, lighting: Array, row: _Row, c: int, x: int
) -> tuple:
    """Do `_compare`, but where the still is saturated, the scene may be brighter than it shows."""
    background, residual = _compare(planes, still, lighting, row, c, x)
    room = (
        max(row.white - background, _ZERO) if still[c, row.y, x] > _SATURATED * row.white else _ZERO
    )
    return background, residual - min(max(residual, _ZERO), room)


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
def _stored(residual: np.float32) -> np.int32:
    return np.int32(min(max(residual, -_LARGEST), _LARGEST))


@inner
def _subtract_colours(
    planes: Array, still: Array, lighting: Array, row: _Row, black_error: float, out: Array
) -> None:
    for x in range(planes.shape[2]):
        lit_red, red = _compare_unclipped(planes, still, lighting, row, 0, x)
        lit_green, green = _compare_unclipped(planes, still, lighting, row, 1, x)
        lit_blue, blue = _compare_unclipped(planes, still, lighting, row, 2, x)
        luma, warmth, tint = opponent(red, green, blue)
        light, lit_warmth, lit_tint = opponent(lit_red, lit_green, lit_blue)
        slack = _gain(lighting, row, len(planes), x) * light + black_error
        excused = min(max(luma, -slack), slack) / (light + _ONE)
        out[0, row.y, x] = _stored(luma - excused * light)
        out[1, row.y, x] = _stored(warmth - excused * lit_warmth)
        out[2, row.y, x] = _stored(tint - excused * lit_tint)


@inner
def _subtract_plane(
    planes: Array, still: Array, lighting: Array, row: _Row, c: int, black_error: float, out: Array
) -> None:
    lit = np.float32(c < 3)
    for x in range(planes.shape[2]):
        light, residual = _compare_unclipped(planes, still, lighting, row, c, x)
        slack = lit * (_gain(lighting, row, len(planes), x) * light + black_error)
        out[c, row.y, x] = _stored(residual - min(max(residual, -slack), slack))


@kernel
def subtract_stills(
    levels: Array,
    stills: Array,
    lighting: Array,
    cell: int,
    white: float,
    black_errors: Array,
    out: Array,
) -> None:
    """Write int16 residuals, less what the lighting's uncertainty and each `black_error` excuse.

    Three colours become their `opponent` planes.
    """
    colours = 3 if levels.shape[1] >= 3 else 0
    for band in prange(lighting.shape[2]):
        first, stop = np.int64(band) * cell, min((np.int64(band) + 1) * cell, levels.shape[2])
        for i in range(len(levels)):
            planes, still, light = levels[i], stills[i % len(stills)], lighting[i]
            for y in range(first, stop):
                row = _row_at(light, y, cell, white)
                if colours:
                    _subtract_colours(planes, still, light, row, black_errors[i], out[i])
                for c in range(colours, len(planes)):
                    _subtract_plane(planes, still, light, row, c, black_errors[i], out[i])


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
            step = rates[x] * _compare(planes, still, lighting, row, c, x)[1]
            still[c, y, x] = old + (step if old > 0 else level) / _gain(lighting, row, c, x)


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
                row = _row_at(light, y, cell, white)
                _learn_row(planes, stills[0], light, row, hidden[i], memory, rates, counts)


@kernel
def light_stills(
    levels: Array, stills: Array, lighting: Array, cell: int, white: float, out: Array
) -> None:
    """Write the background of each frame, as levels."""
    for i in prange(len(levels)):
        planes, still, light = levels[i], stills[np.int64(i) % len(stills)], lighting[i]
        for y in range(planes.shape[1]):
            row = _row_at(light, y, cell, white)
            for c in range(len(planes)):
                for x in range(planes.shape[2]):
                    background = _compare(planes, still, light, row, c, x)[0]
                    out[i, c, y, x] = np.int32(background + np.float32(0.5))
