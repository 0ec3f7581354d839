"""Large frames are worked on at half size. These loops go there, and come back."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange
from fastbg.kernels.levels import TOP_LEVEL, Units, level_of

#: A square within this share of the background shows it.
_MATCH = np.float32(0.06)
#: A pixel leaves an object if its squared distance to a neighbour outside is below this share of
#: that to any inside. The margin keeps faint objects whole.
_NEARER = np.float32(0.5)


@inner
def _halve_row(sums: Array, black: Array, per_unit: Array, y: int, out: Array) -> None:
    channels, _, width = out.shape
    zero, gain = black[0] * np.float32(4), per_unit[0] / np.float32(4)
    # A constant stride is what lets the two common layouts vectorise.
    if channels == 1:
        for x in range(width):
            out[0, y, x] = level_of(sums[2 * x] + sums[2 * x + 1], zero, gain)
    elif channels == 3:
        for x in range(width):
            out[0, y, x] = level_of(sums[6 * x] + sums[6 * x + 3], zero, gain)
            out[1, y, x] = level_of(sums[6 * x + 1] + sums[6 * x + 4], zero, gain)
            out[2, y, x] = level_of(sums[6 * x + 2] + sums[6 * x + 5], zero, gain)
    else:
        for c in range(channels):
            for x in range(width):
                value = sums[2 * x * channels + c] + sums[(2 * x + 1) * channels + c]
                out[c, y, x] = level_of(value / np.float32(4), black[c], per_unit[c])


@kernel
def load_halved(frames: Array, units: Units, out: Array) -> None:
    """Do `load_levels` on the means of 2x2 squares. An odd last row or column counts twice."""
    _, height, width, channels = frames.shape
    black, per_unit = units.black, units.per_unit
    values, rows, band = width * channels, out.shape[2], 16
    bands = (rows + band - 1) // band
    for task in prange(len(frames) * bands):
        i, first = divmod(np.int64(task), bands)
        frame = frames[i].reshape(height, values)
        sums = np.empty(values + channels, black.dtype)
        for y in range(first * band, min((first + 1) * band, rows)):
            upper, lower = frame[2 * y], frame[min(2 * y + 1, height - 1)]
            for x in range(values):
                sums[x] = black.dtype.type(upper[x]) + black.dtype.type(lower[x])
            for c in range(channels):
                sums[values + c] = sums[values - channels + c]
            _halve_row(sums, black, per_unit, y, out[i])


@inner
def _trim(
    labels: Array, levels: Array, frame: Array, units: Units, y: int, x: int, out: Array
) -> None:
    """Clear those of a square's pixels that look like a square beside it that has no label."""
    channels, rows, columns = levels.shape
    for pixel in range(4):
        row, column = (
            min(2 * y + pixel // 2, len(out) - 1),
            min(2 * x + pixel % 2, out.shape[1] - 1),
        )
        inside = outside = np.float32(np.inf)
        for beside in range(4):  # the square itself, and the three that this pixel touches
            there_y = min(max(y + (beside // 2) * (2 * (pixel // 2) - 1), 0), rows - 1)
            there_x = min(max(x + (beside % 2) * (2 * (pixel % 2) - 1), 0), columns - 1)
            distance = np.float32(0)
            for c in range(4):  # a fixed bound unrolls
                if c < channels:
                    level = level_of(frame[row, column, c], units.black[c], units.per_unit[c])
                    gap = np.float32(level) - np.float32(levels[c, there_y, there_x])
                    distance += gap * gap
            if labels[there_y, there_x]:
                inside = min(inside, distance)
            else:
                outside = min(outside, distance)
        if outside < _NEARER * inside:
            out[row, column] = 0


@inner
def _enlarge_row(
    labels: Array, levels: Array, frame: Array, units: Units, y: int, out: Array
) -> None:
    rows, columns = labels.shape
    row, upper, lower = labels[y], out[2 * y], out[min(2 * y + 1, len(out) - 1)]
    found = row[columns - 1]
    upper[len(upper) - 1] = lower[len(upper) - 1] = found
    for x in range(len(upper) // 2):
        upper[2 * x] = upper[2 * x + 1] = row[x]
        found |= row[x]
    for x in range(len(upper)):
        lower[x] = upper[x]
    above, below = labels[max(y - 1, 0)], labels[min(y + 1, rows - 1)]
    for x in range(columns if found else 0):
        if row[x] and not (
            above[x] and below[x] and row[max(x - 1, 0)] and row[min(x + 1, columns - 1)]
        ):
            _trim(labels, levels, frame, units, y, x, out)


@kernel
def enlarge_labels(labels: Array, levels: Array, frames: Array, units: Units, out: Array) -> None:
    """Double the labels of halved `levels`, and fit their edges to the full-size frames."""
    rows = labels.shape[1]
    for task in prange(len(frames) * rows):
        i, y = divmod(np.int64(task), rows)
        _enlarge_row(labels[i], levels[i], frames[i], units, y, out[i])


@kernel
def learn_detail(
    levels: Array, backgrounds: Array, memory: float, counts: Array, ratios: Array
) -> None:
    """Where full-size levels show their half-size background, learn each one's share of it."""
    channels, height, width = ratios.shape
    for task in prange(channels * (height // 2)):
        c, y = divmod(np.int64(task), height // 2)
        rates, means = np.empty(width // 2, np.float32), np.empty(width // 2, np.float32)
        for i in range(len(levels)):
            upper, lower, count = levels[i, c, 2 * y], levels[i, c, 2 * y + 1], counts[c, y]
            for x in range(width // 2):
                a, b = np.float32(upper[2 * x]), np.float32(upper[2 * x + 1])
                d, e = np.float32(lower[2 * x]), np.float32(lower[2 * x + 1])
                mean = max((a + b + d + e) / np.float32(4), np.float32(1))
                seen = (abs(mean - np.float32(backgrounds[i, c, y, x])) < _MATCH * mean) & (
                    a * b * d * e > 0
                )
                count[x] = min(count[x] + np.float32(seen), np.float32(memory))
                rates[x], means[x] = np.float32(seen) / max(count[x], np.float32(1)), mean
            for half in range(2):
                row, out = levels[i, c, 2 * y + half], ratios[c, 2 * y + half]
                for x in range(width // 2):
                    out[2 * x] += rates[x] * (np.float32(row[2 * x]) / means[x] - out[2 * x])
                    out[2 * x + 1] += rates[x] * (
                        np.float32(row[2 * x + 1]) / means[x] - out[2 * x + 1]
                    )


@kernel
def add_detail(backgrounds: Array, ratios: Array, out: Array) -> None:
    """Write full-size levels: half-size `backgrounds` times the ratios of `learn_detail`."""
    channels, height, width = ratios.shape
    for task in prange(len(out) * channels):
        i, c = divmod(np.int64(task), channels)
        for y in range(height):
            for x in range(width):
                level = np.float32(backgrounds[i, c, y // 2, x // 2]) * ratios[c, y, x]
                out[i, c, y, x] = np.int32(min(level + np.float32(0.5), np.float32(TOP_LEVEL)))
