"""The passes over every pixel, each of which compares frames with the lit still.

`stills` is `(1 or n, C, H, W)` float32 levels, `lighting` is as `fit_lighting` writes it, and
`cell` is the side of its cells in pixels. Work goes in bands, one row of cells high,
so that a band of the model stays in cache for all frames.
"""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange

#: A guide is `(frame - background) / (frame + background)`, times this, in int8.
GUIDE_SCALE = 127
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
def _weigh_row(
    planes: Array,
    still: Array,
    lighting: Array,
    row: _Row,
    channels: tuple,
    gain: np.float32,
    pedestal: np.float32,
    precision: Array,
    out: Array,
) -> None:
    """Write `z2 / (1 + z2)`, for the squared Mahalanobis distance `z2` of each residual."""
    # A tuple's length is known at compile time, so the channels unroll and stay in registers.
    count = len(channels)
    # The exposure amplifies the noise. It was also applied to the pedestal, which no light touches.
    amplification, black_error = max(gain * gain, _ONE), abs(gain - _ONE) * pedestal
    for x in range(len(out)):
        along, length, total = _ZERO, _ONE, _ZERO
        for c in range(min(count, 3)):
            background, residual = _compare(planes, still, lighting, row, c, x)
            along, length = along + residual * background, length + background * background
            total += background
        slack = _gain(lighting, row, count, x) * length + black_error * total
        excused = min(max(along, -slack), slack) / length  # as a change of lighting
        distance = _ZERO
        for a in range(count):
            background, first = _compare(planes, still, lighting, row, a, x)
            first -= excused * background if (a < 3) & (first != 0) else _ZERO
            for b in range(count):
                if b <= a:
                    background, second = _compare(planes, still, lighting, row, b, x)
                    second -= excused * background if (b < 3) & (second != 0) else _ZERO
                    distance += precision[a * (a + 1) // 2 + b, row.y, x] * first * second
        distance = max(distance, _ZERO)
        out[x] = np.int32(np.float32(255) * distance / (amplification + distance))


@inner
def _guide_row(planes: Array, still: Array, lighting: Array, row: _Row, out: Array) -> None:
    for c in range(len(planes)):
        for x in range(planes.shape[2]):
            background, residual = _compare(planes, still, lighting, row, c, x)
            both = background + background + residual + _ONE
            out[c, row.y, x] = np.int32(np.float32(GUIDE_SCALE) * residual / both)


@kernel
def weigh_evidence(
    levels: Array,
    stills: Array,
    lighting: Array,
    cell: int,
    white: float,
    channels: tuple,
    gains: Array,
    pedestal: np.float32,
    precision: Array,
    evidence: Array,
    guide: Array,
) -> None:
    """Write each pixel's evidence of an object, from 0 to 255, and the guide that outlines it.

    `channels` is any tuple of that length, `gains` is each frame's exposure, and `pedestal` the
    level of black. `precision` holds the lower triangle of the inverse covariance,
    doubled off the diagonal.
    """
    for band in prange(lighting.shape[2]):
        first, stop = np.int64(band) * cell, min((np.int64(band) + 1) * cell, levels.shape[2])
        for i in range(len(levels)):
            planes, still, light = levels[i], stills[i % len(stills)], lighting[i]
            for y in range(first, stop):
                row = _row_at(light, y, cell, white)
                _weigh_row(
                    planes,
                    still,
                    light,
                    row,
                    channels,
                    gains[i],
                    pedestal,
                    precision,
                    evidence[i, y],
                )
                _guide_row(planes, still, light, row, guide[i])


@inner
def _learn_row(
    planes: Array,
    still: Array,
    lighting: Array,
    row: _Row,
    hidden: Array,
    memory: float,
    follow: bool,
    space: Array,
    moments: Array,
) -> None:
    channels, _, width = planes.shape
    y, rate = row.y, space[channels]
    for x in range(width):
        seen = _ONE if (hidden[y, x] == 0) & (planes[0, y, x] != 0) else _ZERO
        count = min(moments[0, y, x] + seen, np.float32(memory))
        moments[0, y, x], rate[x] = count, seen / max(count, _ONE)
    for a in range(channels):
        for x in range(width):
            space[a, x] = _compare(planes, still, lighting, row, a, x)[1]
        for b in range(a + 1):
            products = moments[1 + a * (a + 1) // 2 + b, y]
            for x in range(width):
                products[x] += rate[x] * (space[a, x] * space[b, x] - products[x])
        for x in range(width if follow else 0):
            old, level = still[a, y, x], np.float32(planes[a, y, x])
            step = rate[x] * space[a, x]
            still[a, y, x] = old + (step if old > 0 else level) / _gain(lighting, row, a, x)


@kernel
def learn_background(
    levels: Array,
    stills: Array,
    lighting: Array,
    cell: int,
    white: float,
    hidden: Array,
    memory: float,
    follow: bool,
    moments: Array,
) -> None:
    """Fold the pixels that are not `hidden` into running means, in place.

    `moments` holds a count, then the lower triangle of the residual's mean outer product. The
    count stops at `memory`. With `follow`, the still learns too.
    """
    for band in prange(lighting.shape[2]):
        space = np.empty((lighting.shape[1], levels.shape[3]), np.float32)
        first, stop = np.int64(band) * cell, min((np.int64(band) + 1) * cell, levels.shape[2])
        for i in range(len(levels)):
            planes, still, light = levels[i], stills[i % len(stills)], lighting[i]
            for y in range(first, stop):
                row = _row_at(light, y, cell, white)
                _learn_row(planes, still, light, row, hidden[i], memory, follow, space, moments)


@inner
def _size_row(
    planes: Array, still: Array, lighting: Array, row: _Row, cell: int, sums: Array, out: Array
) -> None:
    channels, height, width = planes.shape
    y = np.int64(row.y)
    for c in range(min(channels, 3)):
        for x in range(width):
            residual = _compare(planes, still, lighting, row, c, x)[1]
            sums[0, x] += residual * residual
            sums[1, x] += _ONE if planes[c, y, x] else _ZERO
        for x in range(width - 1):  # in pairs, to pass over hot pixels
            residual = _compare(planes, still, lighting, row, c, x)[1]
            beside = _compare(planes, still, lighting, row, c, x + 1)[1]
            sums[2, x] = max(sums[2, x], min(residual * residual, beside * beside))
    for column in range(out.shape[2] if y % cell == cell - 1 or y == height - 1 else 0):
        total = count = peak = _ZERO
        for x in range(column * cell, min((column + 1) * cell, width)):
            total, count, peak = total + sums[0, x], count + sums[1, x], max(peak, sums[2, x])
            sums[0, x] = sums[1, x] = sums[2, x] = 0
        out[0, y // cell, column], out[1, y // cell, column] = total / count, peak


@kernel
def residual_sizes(
    levels: Array, stills: Array, lighting: Array, cell: int, white: float, out: Array
) -> None:
    """Write `(n, 2, rows, columns)`: each cell's mean and largest squared residual."""
    for i in prange(len(levels)):
        sums = np.zeros((3, levels.shape[3]), np.float32)
        still = stills[np.int64(i) % len(stills)]
        for y in range(levels.shape[2]):
            row = _row_at(lighting[i], y, cell, white)
            _size_row(levels[i], still, lighting[i], row, cell, sums, out[i])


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
