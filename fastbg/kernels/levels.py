"""Frames in the scene stage's working format, and their geometry.

Levels are planar `(n, C, H, W)` uint16, where 0 marks a missing value. Only `load_levels` sees
the caller's dtype, so every other kernel compiles once.
"""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial

TOP_LEVEL = 65535


class Units(NamedTuple):
    """The map from each channel's values to levels."""

    black: Array  #: the value at level 0
    per_unit: Array  #: levels in one unit of the video


@inner
def level_of(value: float, black: float, per_unit: float) -> int:
    """Return the level of a value."""
    level = np.float32((value - black) * per_unit) + np.float32(0.5)
    level = min(max(level, np.float32(1)), np.float32(TOP_LEVEL))
    return np.int32(level) if value == value else np.int32(0)  # type: ignore[return-value]


@serial
def _load_frame(frame: Array, black: Array, per_unit: Array, out: Array) -> None:
    values = frame.reshape(-1)
    planes = out.reshape(len(out), -1)
    channels, pixels = planes.shape
    zero, gain = black[0], per_unit[0]
    # A constant stride is what lets the two common layouts vectorise.
    if channels == 1:
        for i in range(pixels):
            planes[0, i] = level_of(values[i], zero, gain)
    elif channels == 3:
        for i in range(pixels):
            planes[0, i] = level_of(values[3 * i], zero, gain)
            planes[1, i] = level_of(values[3 * i + 1], zero, gain)
            planes[2, i] = level_of(values[3 * i + 2], zero, gain)
    else:
        for c in range(channels):
            for i in range(pixels):
                planes[c, i] = level_of(values[channels * i + c], black[c], per_unit[c])


@kernel
def load_levels(frames: Array, units: Units, out: Array) -> None:
    """Convert frames to levels. One or three channels share the first one's scale."""
    black, per_unit = units.black, units.per_unit
    for i in prange(len(frames)):
        _load_frame(frames[i], black, per_unit, out[i])


@inner
def _steps_within_pixel(fraction: float, drift: float, most: int) -> int:
    """Count the steps for which `fraction + step * drift` stays within [0, 1]."""
    room = 1.0 - fraction if drift > 0 else fraction
    return most if abs(drift) * most <= room else int(room / abs(drift)) + 1


@inner
def _warp_row(planes: Array, motion: Array, y: int, out: Array) -> None:
    channels, height, width = planes.shape
    drift_x, drift_y = motion[0, 0] - 1.0, motion[1, 0]
    x = 0
    # Over a span the whole-pixel offset is constant, so its loads are contiguous.
    while x < out.shape[2]:
        from_x = motion[0, 0] * x + motion[0, 1] * y + motion[0, 2]
        from_y = motion[1, 0] * x + motion[1, 1] * y + motion[1, 2]
        left, top = int(np.floor(from_x)), int(np.floor(from_y))
        span = _steps_within_pixel(from_x - left, drift_x, out.shape[2] - x)
        span = _steps_within_pixel(from_y - top, drift_y, span)
        if left < 0 or left >= width - 1 or top < 0 or top >= height - 1:
            span = min(span, -left) if left < 0 else span
            for c in range(channels):
                for i in range(span):
                    out[c, y, x + i] = 0
            x += span
            continue
        span = min(span, width - 1 - left)
        source, target = np.uint64(left), np.uint64(x)
        for c in range(channels):
            for i in range(span):
                steps = np.float32(np.int32(i))  # from 64 bits, that would not vectorise
                across = np.float32(from_x - left) + steps * np.float32(drift_x)
                down = np.float32(from_y - top) + steps * np.float32(drift_y)
                here, right = source + np.uint64(i), source + np.uint64(i + 1)
                a, b = np.float32(planes[c, top, here]), np.float32(planes[c, top, right])
                d, e = np.float32(planes[c, top + 1, here]), np.float32(planes[c, top + 1, right])
                upper, lower = a + across * (b - a), d + across * (e - d)
                level = np.int32(upper + down * (lower - upper) + np.float32(0.5))
                out[c, y, target + np.uint64(i)] = level if a * b * d * e > 0 else 0
        x += span


@inner
def _moves(motion: Array) -> bool:
    moves = False
    for axis in range(2):
        for column in range(3):
            moves |= motion[axis, column] != (axis == column)
    return moves


@inner
def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@serial
def _warp_frame(planes: Array, motion: Array, out: Array) -> None:
    if _moves(motion) or out.size != planes.size:
        for y in range(out.shape[1]):
            _warp_row(planes, motion, y, out)
    else:  # resampling would lose the last row and column
        _copy(planes.reshape(-1), out.reshape(-1))


@kernel
def warp_levels(levels: Array, motions: Array, out: Array) -> None:
    """Resample each frame at `motion @ (x, y, 1)`. What falls outside it is missing."""
    for i in prange(len(levels)):
        _warp_frame(levels[i], motions[i], out[i])


@serial
def _unwarp_frame(labels: Array, motion: Array, out: Array) -> None:
    height, width = labels.shape
    if not _moves(motion) and out.size == labels.size:
        _copy(labels.reshape(-1), out.reshape(-1))
        return
    busy = np.zeros(height + 1, np.int64)  # how many of the rows above hold a label
    for y in range(height):
        found = np.uint8(0)
        for x in range(width):
            found |= labels[y, x]
        busy[y + 1] = busy[y] + (found != 0)
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = 0
        first_x = np.float32(motion[0, 1] * y + motion[0, 2] + 0.5)
        first_y = np.float32(motion[1, 1] * y + motion[1, 2] + 0.5)
        last_y = first_y + motion[1, 0] * out.shape[1]
        top = min(max(int(min(first_y, last_y)) - 1, 0), height)
        bottom = min(max(int(max(first_y, last_y)) + 2, 0), height)
        for x in range(out.shape[1] if busy[bottom] > busy[top] else 0):
            from_x = first_x + np.float32(motion[0, 0]) * np.float32(np.int32(x))
            from_y = first_y + np.float32(motion[1, 0]) * np.float32(np.int32(x))
            if 0 <= from_x < width and 0 <= from_y < height:
                out[y, x] = labels[np.uint32(from_y), np.uint32(from_x)]


@kernel
def unwarp_labels(labels: Array, motions: Array, out: Array) -> None:
    """Give each pixel the label nearest to `motion @ (x, y, 1)`, or 0 if that lies outside."""
    for i in prange(len(labels)):
        _unwarp_frame(labels[i], motions[i], out[i])
