"""The residual of each block of pixels at several scales, and the running means of its squares.

A summary is `(3 * C + 1, rows, columns)`. For the C planes of the residual it has the means of
each block, then those blurred over 3x3 blocks, then the root mean square of its pixels. The last
is its strongest spot: the largest mean of any 2x2 pixels of the first plane. In halved frames,
where such a spot has shrunk, any two pixels may be one.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange
from fastbg.kernels.survey import add_groups

#: The scales, which have C planes each but for the last.
BLOCK, WIDE, PIXEL, PEAK = SCALES = 0, 1, 2, 3
_ZERO, _QUARTER = np.float32(0), np.float32(0.25)
#: This times the sum of two pixels is as noisy as the mean of four.
_PAIR = np.float32(8**-0.5)


@inner
def _means(sums: Array, side: int, out: Array) -> None:
    for x in range(len(out)):
        out[x] = 0
    add_groups(sums, side, out)
    for x in range(len(out)):
        out[x] *= np.float32(1 / (side * side))


@inner
def _summarise_row(planes: Array, row: int, side: int, space: Array, out: Array) -> None:
    channels, height, width = planes.shape
    first, stop = row * side, min((row + 1) * side, height)
    sums, squares = space[0], space[1]
    for c in range(channels):
        for x in range(len(sums)):
            sums[x] = squares[x] = 0
        for y in range(first, stop):
            for x in range(width):
                value = np.float32(planes[c, y, x])
                sums[x] += value
                squares[x] += value * value
        roots = out[PIXEL * channels + c, row]
        _means(sums, side, out[c, row])
        _means(squares, side, roots)
        for x in range(len(roots)):
            roots[x] = np.sqrt(roots[x])


@inner
def _peak_row(plane: Array, row: int, side: int, halved: bool, space: Array, peaks: Array) -> None:
    height, width = plane.shape
    pairs, spots = space[0], space[1]
    for x in range(len(spots)):
        pairs[x] = spots[x] = 0
    for y in range(row * side, min((row + 1) * side, height - 1)):
        for x in range(width):
            pairs[x] = np.float32(plane[y, x]) + np.float32(plane[y + 1, x])
        for x in range(width - 1):
            spots[x] = max(spots[x], _QUARTER * abs(pairs[x] + pairs[x + 1]))
        for x in range(width - 1 if halved else 0):
            across = np.float32(plane[y, x]) + np.float32(plane[y, x + 1])
            spots[x] = max(spots[x], _PAIR * max(abs(pairs[x]), abs(across)))
    for x in range(len(spots) - 1):
        pairs[x] = max(spots[x], spots[x + 1])
    for x in range(len(peaks)):
        peak = _ZERO
        for offset in range(0, side, 2):
            peak = max(peak, pairs[np.uint64(side * x + offset)])
        peaks[x] = peak


@inner
def _blur_row(plane: Array, row: int, padded: Array, out: Array) -> None:
    rows, columns = plane.shape
    above, here, below = plane[max(row - 1, 0)], plane[row], plane[min(row + 1, rows - 1)]
    for x in range(columns):
        padded[x + 1] = above[x] + here[x] + here[x] + below[x]
    padded[0], padded[columns + 1] = padded[1], padded[columns]
    for x in range(columns):
        out[x] = (padded[x] + padded[x + 1] + padded[x + 1] + padded[x + 2]) * np.float32(1 / 16)


@kernel
def summarise(residuals: Array, side: int, halved: bool, out: Array) -> None:
    """Write each frame's summary, for blocks of an even `side`. Beyond the frame lie zeros."""
    channels, rows, columns = residuals.shape[1], out.shape[2], out.shape[3]
    for i in prange(len(residuals)):
        space = np.zeros((2, columns * side + 1), np.float32)
        planes, summary, padded = residuals[i], out[i], np.empty(columns + 2, np.float32)
        for row in range(rows):
            _summarise_row(planes, row, side, space, summary)
            _peak_row(planes[0], row, side, halved, space, summary[PEAK * channels, row])
        for c in range(channels):
            for row in range(rows):
                _blur_row(summary[c], row, padded, summary[WIDE * channels + c, row])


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
