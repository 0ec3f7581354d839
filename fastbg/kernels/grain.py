"""Smoothing of sensor noise that leaves the background's texture and objects' edges sharp."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.levels import TOP_LEVEL

#: Residuals are clipped to this, so that their differences fit in int16.
_LARGEST = 16000


@inner
def _smooth_row(residuals: Array, y: int, step: int, limit: int, out: Array) -> None:
    """Move each residual to the mean of itself and its 8 neighbours, `step` away.

    Neighbours further than `limit` from it count as equal to it.
    """
    height = len(residuals)
    rows = residuals[max(y - step, 0)], residuals[y], residuals[min(y + step, height - 1)]
    for x in range(len(out) - 2 * step):
        centre = rows[1][np.uint64(x + step)]
        pull = np.int16(0)
        for row in range(3):
            for column in range(3):
                gap = np.int16(rows[row][np.uint64(x + column * step)] - centre)
                near = (gap <= np.int16(limit)) & (gap >= np.int16(-limit))
                pull = np.int16(pull + (gap if near else np.int16(0)))
        out[np.uint64(x + step)] = centre + np.int16(np.int32(np.int32(pull) * 7282) >> 16)  # 1 / 9


@serial
def _smooth_plane(levels: Array, grain: float, passes: int, backgrounds: Array) -> None:
    height, width = levels.shape
    residuals = np.zeros((2, height, width + 4), np.int16)
    for y in range(height):
        for x in range(width):
            gap = np.int32(np.int32(levels[y, x]) - np.int32(backgrounds[y, x]))
            residuals[0, y, x + 2] = gap if levels[y, x] and abs(gap) < _LARGEST else 0
    for done in range(passes):
        limit = int(min(4 * grain / (1 + done), _LARGEST / 4))
        for y in range(height):
            _smooth_row(residuals[done], y, done + 1, limit, residuals[1 - done, y])
    for y in range(height):
        for x in range(width):
            level, background = np.int32(levels[y, x]), np.int32(backgrounds[y, x])
            smooth = np.int32(background + residuals[passes % 2, y, x + 2])
            usable = (
                (level != 0) & (background != 0) & (abs(np.int32(level - background)) < _LARGEST)
            )
            backgrounds[y, x] = (
                min(max(smooth, np.int32(1)), np.int32(TOP_LEVEL)) if usable else level
            )


@kernel
def smooth_grain(levels: Array, grain: float, passes: int, backgrounds: Array) -> None:
    """Add to each background its frame's residual, after one or two passes of smoothing.

    `grain` is the noise's standard deviation. Steps of more than four times that are kept.
    """
    channels = levels.shape[1]
    for plane in prange(len(levels) * channels):
        i, c = divmod(np.int64(plane), channels)
        _smooth_plane(levels[i, c], grain, passes, backgrounds[i, c])
