"""The passes over every pixel, each of which compares frames with the lit still.

`stills` is `(1 or n, C, H, W)` float32 levels, `lighting` is as `fit_lighting` writes it, and
`cell` is the side of its cells in pixels. Work goes in bands, from the middle of one row of cells to
the middle of the next, so that a band of the model stays in cache for all frames.
"""

import numpy as np

from fastbg.arrays import Array
from fastbg.kernels.jit import kernel, prange, serial

#: A guide is `(frame - background) / (frame + background)`, times this, in int8.
GUIDE_SCALE = 127
_ZERO, _ONE = np.float32(0), np.float32(1)


@serial
def _widen(lighting: Array, band: int, cell: int, out: Array) -> None:
    """Interpolate, to full width, the two rows of cells that lie above and below a band."""
    planes, rows, columns = lighting.shape
    step = np.float32(1 / cell)
    for plane in range(planes):
        for side in range(2):
            row = min(max(band - 1 + side, 0), rows - 1)
            for column in range(columns + 1):
                left = lighting[plane, row, max(column - 1, 0)]
                rise = (lighting[plane, row, min(column, columns - 1)] - left) * step
                # Sixteen at a time is one vector; the next cell overwrites the excess.
                for first in range(0, cell, 16):
                    start = left + rise * np.float32(first + 0.5)
                    for i in range(16):
                        at = np.uint64(column * cell + first + i)
                        out[side, plane, at] = start + rise * np.float32(i)


@serial
def _band_space(lighting: Array, cell: int, width: int) -> tuple[Array, Array]:
    """Allocate room for `_widen`, and for the gains, background and residual of one row."""
    planes, _, columns = lighting.shape[1:]
    strips = np.empty((2, planes, (columns + 1) * cell + 16), np.float32)
    return strips, np.empty((3, planes, width), np.float32)


@serial
def _compare_row(
    planes: Array, still: Array, strips: Array, cell: int, white: float, y: int, out: Array
) -> None:
    """Write one row's gains (and doubt), background and residual, which is 0 where unknown."""
    channels, _, width = planes.shape
    down = np.float32(((y + cell // 2) % cell + 0.5) / cell)
    shift = np.uint64(cell // 2)
    for c in range(channels + 1):
        for x in range(width):
            upper, lower = strips[0, c, np.uint64(x) + shift], strips[1, c, np.uint64(x) + shift]
            out[0, c, x] = upper + down * (lower - upper)
    for c in range(channels):
        for x in range(width):
            level = np.float32(planes[c, y, x])
            background = min(still[c, y, x] * out[0, c, x], max(np.float32(white), level))
            out[1, c, x] = background
            out[2, c, x] = level - background if level * background > 0 else _ZERO


@serial
def _weigh_row(row: Array, precision: Array, y: int, sums: Array, evidence: Array) -> None:
    """Turn a row's residual into `z2 / (1 + z2)`, for its squared Mahalanobis distance `z2`."""
    channels, width = row.shape[1] - 1, row.shape[2]
    lit = min(channels, 3)
    for x in range(width):
        sums[0, x], sums[1, x], sums[2, x] = 0, 1, 0
    for c in range(lit):
        for x in range(width):
            sums[0, x] += row[2, c, x] * row[1, c, x]
            sums[1, x] += row[1, c, x] * row[1, c, x]
    for x in range(width):  # the part of the residual that the doubt in the lighting explains
        doubt = row[0, channels, x]
        sums[0, x] = min(max(sums[0, x] / sums[1, x], -doubt), doubt)
    for c in range(lit):
        for x in range(width):
            row[2, c, x] -= sums[0, x] * row[1, c, x] if row[2, c, x] != 0 else _ZERO
    term = 0
    for a in range(channels):
        for b in range(a + 1):
            for x in range(width):
                sums[2, x] += precision[term, y, x] * row[2, a, x] * row[2, b, x]
            term += 1
    for x in range(width):
        distance = max(sums[2, x], _ZERO)
        evidence[y, x] = np.int32(np.float32(255) * distance / (_ONE + distance))


@serial
def _evidence_band(
    levels: Array,
    stills: Array,
    lighting: Array,
    cell: int,
    white: float,
    precision: Array,
    band: int,
    evidence: Array,
    guide: Array,
) -> None:
    frames, channels, height, width = levels.shape
    strips, row = _band_space(lighting, cell, width)
    sums = np.empty((3, width), np.float32)
    for i in range(frames):
        _widen(lighting[i], band, cell, strips)
        planes, still, out = levels[i], stills[i % len(stills)], evidence[i]
        for y in range(max(band * cell - cell // 2, 0), min(band * cell + cell // 2, height)):
            _compare_row(planes, still, strips, cell, white, y, row)
            for c in range(channels):
                for x in range(width):
                    both = np.float32(2) * row[1, c, x] + row[2, c, x] + _ONE
                    guide[i, c, y, x] = np.int32(np.float32(GUIDE_SCALE) * row[2, c, x] / both)
            _weigh_row(row, precision, y, sums, out)


@kernel
def weigh_evidence(
    levels: Array,
    stills: Array,
    lighting: Array,
    cell: int,
    white: float,
    precision: Array,
    evidence: Array,
    guide: Array,
) -> None:
    """Write each pixel's evidence of an object, from 0 to 255, and the guide that outlines it.

    `precision` holds the lower triangle of the inverse covariance, doubled off the diagonal.
    """
    for band in prange(lighting.shape[2] + 1):
        _evidence_band(
            levels, stills, lighting, cell, white, precision, np.int64(band), evidence, guide
        )


@serial
def _learn_band(
    levels: Array,
    stills: Array,
    lighting: Array,
    cell: int,
    white: float,
    hidden: Array,
    rates: tuple[float, float],
    band: int,
    moments: Array,
) -> None:
    frames, channels, height, width = levels.shape
    strips, row = _band_space(lighting, cell, width)
    rate = np.empty(width, np.float32)
    memory, follow = np.float32(rates[0]), np.float32(rates[1])
    for i in range(frames):
        _widen(lighting[i], band, cell, strips)
        planes, still = levels[i], stills[i % len(stills)]
        for y in range(max(band * cell - cell // 2, 0), min(band * cell + cell // 2, height)):
            _compare_row(planes, still, strips, cell, white, y, row)
            for x in range(width):
                seen = (hidden[i, y, x] == 0) & (planes[0, y, x] != 0)
                count = min(moments[0, y, x] + (_ONE if seen else _ZERO), memory)
                moments[0, y, x] = count
                rate[x] = _ONE / count if seen else _ZERO
            term = 1
            for a in range(channels):
                for b in range(a + 1):
                    for x in range(width):
                        product = row[2, a, x] * row[2, b, x]
                        moments[term, y, x] += rate[x] * (product - moments[term, y, x])
                    term += 1
            for c in range(channels if follow else 0):
                for x in range(width):
                    known = still[c, y, x] + follow * rate[x] * row[2, c, x] / row[0, c, x]
                    first = np.float32(planes[c, y, x]) / row[0, c, x]
                    still[c, y, x] = max(known, _ONE) if still[c, y, x] > 0 else first


@kernel
def learn_background(
    levels: Array,
    stills: Array,
    lighting: Array,
    cell: int,
    white: float,
    hidden: Array,
    rates: tuple[float, float],
    moments: Array,
) -> None:
    """Fold the pixels that are not `hidden` into running means, in place.

    `moments` holds a count, then the lower triangle of the residual's mean outer product. `rates`
    holds the most that the count may reach, then 1 to update the still too or 0 to leave it.
    """
    for band in prange(lighting.shape[2] + 1):
        _learn_band(levels, stills, lighting, cell, white, hidden, rates, np.int64(band), moments)


@serial
def _residual_frame(
    planes: Array, still: Array, lighting: Array, cell: int, white: float, out: Array
) -> None:
    channels, height, width = planes.shape
    strips, row = _band_space(lighting[None], cell, width)
    columns = np.zeros((3, width), np.float32)
    for band in range(lighting.shape[1] + 1):
        _widen(lighting, band, cell, strips)
        for y in range(max(band * cell - cell // 2, 0), min(band * cell + cell // 2, height)):
            _compare_row(planes, still, strips, cell, white, y, row)
            for c in range(min(channels, 3)):
                for x in range(width):
                    square = row[2, c, x] * row[2, c, x]
                    columns[0, x] += square
                    columns[1, x] += _ONE if planes[c, y, x] else _ZERO
                    columns[2, x] = max(columns[2, x], square)
            if y % cell < cell - 1 and y < height - 1:
                continue
            for column in range(out.shape[2]):
                total = count = peak = _ZERO
                for x in range(column * cell, min((column + 1) * cell, width)):
                    total, count = total + columns[0, x], count + columns[1, x]
                    peak = max(peak, columns[2, x])
                    columns[0, x] = columns[1, x] = columns[2, x] = 0
                out[0, y // cell, column], out[1, y // cell, column] = total / count, peak


@kernel
def residual_sizes(
    levels: Array, stills: Array, lighting: Array, cell: int, white: float, out: Array
) -> None:
    """Write `(n, 2, rows, columns)`: each cell's mean and largest squared residual."""
    for i in prange(len(levels)):
        still = stills[np.int64(i) % len(stills)]
        _residual_frame(levels[i], still, lighting[i], cell, white, out[i])


@serial
def _light_frame(
    planes: Array, still: Array, lighting: Array, cell: int, white: float, out: Array
) -> None:
    channels, height, width = planes.shape
    strips, row = _band_space(lighting[None], cell, width)
    for band in range(lighting.shape[1] + 1):
        _widen(lighting, band, cell, strips)
        for y in range(max(band * cell - cell // 2, 0), min(band * cell + cell // 2, height)):
            _compare_row(planes, still, strips, cell, white, y, row)
            for c in range(channels):
                for x in range(width):
                    out[c, y, x] = np.int32(row[1, c, x] + np.float32(0.5))


@kernel
def light_stills(
    levels: Array, stills: Array, lighting: Array, cell: int, white: float, out: Array
) -> None:
    """Write the background of each frame, as levels."""
    for i in prange(len(levels)):
        still = stills[np.int64(i) % len(stills)]
        _light_frame(levels[i], still, lighting[i], cell, white, out[i])
