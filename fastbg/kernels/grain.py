"""Smoothing of sensor noise that leaves the background's texture and objects' edges sharp."""

import numpy as np

from fastbg.arrays import Array
from fastbg.kernels.jit import inner, kernel, prange, serial
from fastbg.kernels.levels import TOP_LEVEL


@inner
def _smooth_row(residuals: Array, y: int, step: int, limit: float, out: Array) -> None:
    """Average each residual with those of its 8 neighbours, `step` away, within `limit` of it."""
    height = len(residuals)
    rows = residuals[max(y - step, 0)], residuals[y], residuals[min(y + step, height - 1)]
    for x in range(len(out) - 2 * step):
        centre = rows[1][np.uint64(x + step)]
        total = count = np.float32(0)
        for row in range(3):
            for column in range(3):
                other = rows[row][np.uint64(x + column * step)]
                near = abs(other - centre) <= limit
                total += other if near else np.float32(0)
                count += np.float32(1) if near else np.float32(0)
        out[np.uint64(x + step)] = total / count


@serial
def _smooth_plane(levels: Array, grain: float, passes: int, backgrounds: Array) -> None:
    height, width = levels.shape
    # The margins, like missing values, are NaN, which is near to nothing.
    residuals = np.empty((2, height, width + 4), np.float32)
    for y in range(height):
        for x in range(width + 4):
            residuals[0, y, x] = residuals[1, y, x] = np.nan
        for x in range(width):
            level, background = np.float32(levels[y, x]), np.float32(backgrounds[y, x])
            residuals[0, y, x + 2] = level - background if level * background > 0 else np.nan
    for done in range(passes):
        limit = np.float32(4 * grain / (1 + 1.5 * done))
        for y in range(height):
            _smooth_row(residuals[done], y, done + 1, limit, residuals[1 - done, y])
    for y in range(height):
        for x in range(width):
            level = np.float32(backgrounds[y, x]) + residuals[passes % 2, y, x + 2]
            bounded = min(max(level, np.float32(1)), np.float32(TOP_LEVEL))
            backgrounds[y, x] = np.int32(bounded) if level == level else levels[y, x]


@kernel
def smooth_grain(levels: Array, grain: float, passes: int, backgrounds: Array) -> None:
    """Add to each background its frame's residual, after one or two passes of smoothing.

    `grain` is the noise's standard deviation. Steps of more than four times that are kept.
    """
    channels = levels.shape[1]
    for plane in prange(len(levels) * channels):
        i, c = divmod(np.int64(plane), channels)
        _smooth_plane(levels[i, c], grain, passes, backgrounds[i, c])
