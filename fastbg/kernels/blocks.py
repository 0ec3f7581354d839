"""The residual of each block of pixels at several scales, and the running means of its squares.

A summary is `(3 * C + 1, rows, columns)`. For the C planes of the residual it has the means of
each block, then those blurred over 3x3 blocks, then the root mean square of its pixels. The last
is its strongest spot: the largest mean of any 2x2 pixels of the first plane. In halved frames,
where such a spot has shrunk, any two pixels may be one.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.residuals import LitFrame, row_at, subtract_row
from fastbg.kernels.survey import add_groups

#: The scales, which have C planes each but for the last.
BLOCK, WIDE, PIXEL, PEAK = SCALES = 0, 1, 2, 3
_ZERO, _QUARTER = np.float32(0), np.float32(0.25)
#: This times the sum of two pixels is as noisy as the mean of four.
_PAIR = np.float32(8**-0.5)
#: The rows of blocks in one task.
_BAND = 12


@inner
def _means(sums: Array, side: int, out: Array) -> None:
    for x in range(len(out)):
        out[x] = 0
    add_groups(sums, side, out)
    for x in range(len(out)):
        out[x] *= np.float32(1 / (side * side))


@inner
def _add_powers(values: Array, sums: Array, squares: Array) -> None:
    for x in range(len(values)):
        sums[x] += values[x]
        squares[x] += values[x] * values[x]


@serial
def _peaks(spots: Array, side: int, out: Array) -> None:
    """Write the largest of each `side` values. They are used up."""
    pairs = np.empty(len(spots) // 2, np.float32)
    for x in range(len(pairs)):
        pairs[x] = max(spots[2 * x], spots[2 * x + 1])
    for offset in range(side // 2):
        for x in range(len(pairs) - offset):
            spots[x] = max(spots[x] if offset else _ZERO, pairs[np.uint64(x + offset)])
    for x in range(len(out)):
        out[x] = spots[np.uint64(x * (side // 2))]


@inner
def _add_spots(upper: Array, lower: Array, halved: bool, spots: Array) -> None:
    for x in range(len(upper) - 1):
        down, across = upper[x] + lower[x], upper[x] + upper[x + 1]
        spot = _QUARTER * abs(across + lower[x] + lower[x + 1])
        pair = _PAIR * max(abs(down), abs(across)) if halved else _ZERO
        spots[x] = max(spots[x], spot, pair)


@serial
def _summarise_band(
    frame: LitFrame, rows: range, side: int, white: float, halved: bool, out: Array
) -> None:
    """Summarise some rows of blocks. Their residuals are made row by row, and not kept."""
    (channels, height, width), columns = frame.levels.shape, out.shape[2]
    # For each column of pixels: the sums of the planes, the sums of their squares, and the spots.
    space = np.zeros((2 * channels + 1, len(rows), columns * side), np.float32)
    residuals = np.empty((2, channels, width), np.float32)  # of a row, and of the one above
    top, bottom = rows.start * side, rows.stop * side
    for y in range(top, min(bottom + 1, height)):  # spots reach one row further
        here, above, i = residuals[y % 2], residuals[1 - y % 2], (y - top) // side
        subtract_row(frame, row_at(frame.lighting, y, 2 * side, white), np.int64(0), width, here)
        for c in range(channels if y < bottom else 0):
            _add_powers(here[c], space[c, i], space[channels + c, i])
        if y > top:
            _add_spots(above[0], here[0], halved, space[-1, (y - 1 - top) // side])
    sums, flat = space.reshape(len(space), -1), out.reshape(len(out), -1)
    first, last = rows.start * columns, rows.stop * columns
    for c in range(channels):
        roots = flat[PIXEL * channels + c, first:last]
        _means(sums[c], side, flat[c, first:last])
        _means(sums[channels + c], side, roots)
        for x in range(len(roots)):
            roots[x] = np.sqrt(roots[x])
    _peaks(sums[-1], side, flat[PEAK * channels, first:last])


@inner
def _blur_row(plane: Array, row: int, padded: Array, out: Array) -> None:
    rows, columns = plane.shape
    above, here, below = plane[max(row - 1, 0)], plane[row], plane[min(row + 1, rows - 1)]
    for x in range(columns):
        padded[x + 1] = above[x] + here[x] + here[x] + below[x]
    padded[0], padded[columns + 1] = padded[1], padded[columns]
    for x in range(columns):
        out[x] = (padded[x] + padded[x + 1] + padded[x + 1] + padded[x + 2]) * np.float32(1 / 16)


@serial
def _widen(summaries: Array, channels: int) -> None:
    padded = np.empty(summaries.shape[3] + 2, np.float32)
    for i in range(len(summaries)):
        summary = summaries[i]
        for c in range(channels):
            for row in range(summary.shape[1]):
                _blur_row(summary[c], row, padded, summary[WIDE * channels + c, row])


@kernel
def summarise(frames: LitFrame, side: int, white: float, halved: bool, out: Array) -> None:
    """Write each frame's summary, for blocks of an even `side`. Beyond the frame lie zeros."""
    levels, stills, lighting, black_errors = frames
    count, rows = len(levels), out.shape[2]
    for task in prange(-(-rows // _BAND) * count):
        band, i = divmod(np.int64(task), count)  # so a band of the still stays in cache
        own = range(band * _BAND, min((band + 1) * _BAND, rows))
        frame = LitFrame(levels[i], stills[i % len(stills)], lighting[i], black_errors[i])
        _summarise_band(frame, own, side, white, halved, out[i])
    _widen(out, levels.shape[1])


@kernel
def sum_squares(summaries: Array, weights: Array, limits: Array, out: Array) -> None:
    """Write the sums over frames of the squares of each plane of `limits`, each cut to that."""
    planes, rows, columns = limits.shape
    for task in prange(planes):
        plane = np.int64(task)
        sums, limit = out[plane].reshape(-1), limits[plane].reshape(-1)
        sums.fill(0)
        for i in range(len(summaries)):
            values, weight = summaries[i, plane].reshape(-1), weights[i].reshape(-1)
            for k in range(rows * columns):
                sums[k] += np.float32(weight[k]) * min(values[k] * values[k], limit[k])
