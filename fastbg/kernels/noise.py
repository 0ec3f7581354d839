"""From the moments of the residual to the precision that weighs it."""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import kernel, prange, serial
from fastbg.kernels.filters import box_blur

_ONE = np.float32(1)


class Tolerances(NamedTuple):
    """The parts of the difference from the background that is not yet an object."""

    deviations: np.float32  #: of a pixel's own noise
    shade: np.float32  #: a share of the still's own colour
    floor: np.float32  #: levels along grey
    tint: np.float32  #: levels across it
    ringing: np.float32  #: levels, where the still's pixels nearby differ by as much


@serial
def _pool_term(moments: Array, term: int, radius: int, out: Array) -> None:
    _, height, width = moments.shape
    weighted = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            weighted[y, x] = moments[0, y, x] * (moments[term, y, x] if term else _ONE)
    box_blur(weighted, radius, out)


@serial
def _pool_steps(still: Array, radius: int, out: Array) -> None:
    """Write the mean squared step from each known pixel of a plane to the next, across and down."""
    height, width = still.shape
    squares = np.zeros((height, width), np.float32)
    for y in range(height - 1):
        for x in range(width - 1):
            here, right, below = still[y, x], still[y, x + 1], still[y + 1, x]
            square = (right - here) * (right - here) + (below - here) * (below - here)
            squares[y, x] = square if here * right * below > 0 else np.float32(0)
    box_blur(squares, radius, out)


@serial
def _invert_row(pooled: Array, still: Array, tolerances: Tolerances, y: int, out: Array) -> None:
    channels, _, width = still.shape
    matrix = np.empty((channels, channels, width), np.float32)
    factor = np.empty(width, np.float32)
    deviations, shade = np.square(tolerances.deviations), np.square(tolerances.shade)
    floor, tint = np.square(tolerances.floor), np.square(tolerances.tint)
    steps = pooled[len(pooled) - 1]
    lit = np.float32(min(channels, 3))
    term = 1
    for a in range(channels):
        for b in range(a + 1):
            along = shade if a < 3 else np.float32(0)
            # A little more on the diagonal keeps equal channels invertible in float32.
            margin = np.float32(1.001 if a == b else 1)
            least = (floor / np.float32(3) - tint / lit) * np.float32(a < 3) + tint * np.float32(
                a == b
            )
            ringing = np.square(tolerances.ringing) * np.float32(a == b < 3)
            for x in range(width):
                noise = deviations * pooled[term, y, x] / (pooled[0, y, x] + np.float32(0.5))
                noise += min(ringing, steps[y, x])
                matrix[a, b, x] = margin * (noise + along * still[a, y, x] * still[b, y, x]) + least
            for x in range(width if a != b else 0):
                matrix[b, a, x] = matrix[a, b, x]
            term += 1
    for pivot in range(channels):  # Gauss-Jordan in place, for a whole row of pixels at once
        for a in range(channels):
            row = (pivot + a) % channels
            for x in range(width):
                factor[x] = matrix[row, pivot, x]
                matrix[row, pivot, x] = row == pivot
            for b in range(channels):
                if row == pivot:
                    for x in range(width):
                        matrix[row, b, x] /= factor[x]
                else:
                    for x in range(width):
                        matrix[row, b, x] -= factor[x] * matrix[pivot, b, x]
    term = 0
    for a in range(channels):
        for b in range(a + 1):
            for x in range(width):
                out[term, y, x] = matrix[a, b, x] * np.float32(1 if a == b else 2)
            term += 1


@kernel
def invert_noise(
    moments: Array, still: Array, radius: int, tolerances: Tolerances, out: Array
) -> None:
    """Write the precision of the covariance that is tolerated at each pixel.

    The noise is pooled over `radius` pixels, and the steps over twice that.
    """
    terms, height, width = moments.shape
    pooled = np.empty((terms + 1, height, width), np.float32)
    for term in prange(terms + 1):
        if term < terms:
            _pool_term(moments, np.int64(term), radius, pooled[term])
        elif tolerances.ringing > 0:
            _pool_steps(still[0], 2 * radius, pooled[term])
        else:
            pooled[term].fill(0)
    for y in prange(height):
        _invert_row(pooled, still, tolerances, np.int64(y), out)
