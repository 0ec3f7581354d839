"""Large frames are worked on at half size. These loops go there, and come back."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.levels import TOP_LEVEL, Units, level_of
from fastbg.kernels.regions import find_runs

#: The halved rows in one task.
_BAND = 32
_ZERO, _ONE, _FAR = np.float32(0), np.float32(1), np.float32(1e30)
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


@serial
def _halve_band(frame: Array, black: Array, per_unit: Array, rows: range, out: Array) -> None:
    height, width, channels = frame.shape
    values, flat = width * channels, frame.reshape(height, width * channels)
    sums = np.empty(values + channels, black.dtype)
    for y in rows:
        upper, lower = flat[2 * y], flat[min(2 * y + 1, height - 1)]
        for x in range(values):
            sums[x] = black.dtype.type(upper[x]) + black.dtype.type(lower[x])
        for c in range(channels):
            sums[values + c] = sums[values - channels + c]
        _halve_row(sums, black, per_unit, y, out)


@serial
def _halve_rgb_band(frame: Array, black: Array, per_unit: Array, rows: range, out: Array) -> None:
    """Do `_halve_band` for three bytes a pixel. Their sums are moved in pairs, as 32 bits."""
    height, width, _ = frame.shape
    flat, sums = frame.reshape(height, 3 * width), np.empty(6 * out.shape[2], np.uint16)
    pairs, zero, gain = sums.view(np.int32), black[0] * np.float32(4), per_unit[0] / np.float32(4)
    for y in rows:
        upper, lower = flat[2 * y], flat[min(2 * y + 1, height - 1)]
        for x in range(3 * width):
            sums[x] = upper[x] + lower[x]
        for x in range(3 * width, len(sums)):
            sums[x] = sums[x - 3]
        for x in range(out.shape[2]):
            first, second, third = pairs[3 * x], pairs[3 * x + 1], pairs[3 * x + 2]
            out[0, y, x] = level_of(_low_and_high(first, second), zero, gain)
            out[1, y, x] = level_of(_low_and_high(third, first), zero, gain)
            out[2, y, x] = level_of(_low_and_high(second, third), zero, gain)


@inner
def _low_and_high(first: int, second: int) -> np.float32:
    return np.float32(np.int32((first & 0xFFFF) + (second >> 16)))


@kernel
def load_halved(frames: Array, units: Units, out: Array) -> None:
    """Do `load_levels` on the means of 2x2 squares. An odd last row or column counts twice."""
    black, per_unit, rows = units.black, units.per_unit, out.shape[2]
    bands, rgb = -(-rows // _BAND), frames.itemsize == 1 and frames.shape[3] == 3
    for task in prange(len(frames) * bands):
        i, band = divmod(np.int64(task), bands)
        own = range(band * _BAND, min((band + 1) * _BAND, rows))
        if rgb:
            _halve_rgb_band(frames[i], black, per_unit, own, out[i])
        else:
            _halve_band(frames[i], black, per_unit, own, out[i])


@inner
def _trim(
    labels: Array, levels: Array, frame: Array, units: Units, y: int, x: int, out: Array
) -> None:
    """Clear those of a square's pixels that look like a square beside it that has no label."""
    channels, rows, columns = levels.shape
    for pixel in range(4):
        down, across = pixel // 2, pixel % 2
        ys = np.uint64(y), np.uint64(min(max(y + 2 * down - 1, 0), rows - 1))
        xs = np.uint64(x), np.uint64(min(max(x + 2 * across - 1, 0), columns - 1))
        # The square itself, and the three that this pixel touches.
        right, below, corner = labels[ys[0], xs[1]], labels[ys[1], xs[0]], labels[ys[1], xs[1]]
        if min(right, below, corner):
            continue
        row = np.uint64(min(2 * y + down, len(out) - 1))
        column = np.uint64(min(2 * x + across, out.shape[1] - 1))
        to_own = to_right = to_below = to_corner = _ZERO
        for c in range(4):  # a fixed bound unrolls
            if c < channels:
                level = np.float32(
                    level_of(frame[row, column, c], units.black[c], units.per_unit[c])
                )
                to_own += (level - np.float32(levels[c, ys[0], xs[0]])) ** 2
                to_right += (level - np.float32(levels[c, ys[0], xs[1]])) ** 2
                to_below += (level - np.float32(levels[c, ys[1], xs[0]])) ** 2
                to_corner += (level - np.float32(levels[c, ys[1], xs[1]])) ** 2
        inside, outside = to_own, _FAR
        for label, distance in ((right, to_right), (below, to_below), (corner, to_corner)):
            labelled = np.float32(label != 0)  # a branch would be hard to predict
            inside = min(inside, distance + _FAR * (_ONE - labelled))
            outside = min(outside, distance + _FAR * labelled)
        out[row, column] *= outside >= _NEARER * inside


@serial
def _enlarge_band(
    labels: Array, levels: Array, frame: Array, units: Units, kept: int, own: range, out: Array
) -> None:
    (rows, columns), width = labels.shape, out.shape[1]
    edges, runs = np.zeros((1, columns), np.uint8), np.empty((columns, 3), np.int32)
    for y in own:
        row, upper, lower = labels[y], out[2 * y], out[min(2 * y + 1, len(out) - 1)]
        found, wanted = row[columns - 1], np.uint8(kept)
        upper[width - 1] = found & wanted
        for x in range(width // 2):
            upper[2 * x] = upper[2 * x + 1] = row[x] & wanted
            found |= row[x]
        for x in range(width):
            lower[x] = upper[x]
        if not found & wanted:
            continue
        above, below = labels[max(y - 1, 0)], labels[min(y + 1, rows - 1)]
        for x in range(columns):
            edges[0, x] = min(above[x], below[x])
        for x in range(columns - 1):
            edges[0, x] = min(edges[0, x], row[x + 1])
        for x in range(columns - 1):
            edges[0, x + 1] = min(edges[0, x + 1], row[x])
        for x in range(columns):
            edges[0, x] = (edges[0, x] == 0) & (row[x] & wanted != 0)
        for run in range(find_runs(edges, runs)):
            for x in range(runs[run, 1], runs[run, 2]):
                _trim(labels, levels, frame, units, y, np.int64(x), out)


@kernel
def enlarge_labels(
    labels: Array, levels: Array, frames: Array, units: Units, kept: int, out: Array
) -> None:
    """Double the `kept` labels of halved `levels`, and fit their edges to the full-size frames."""
    black, per_unit, rows = units.black, units.per_unit, labels.shape[1]
    bands = -(-rows // _BAND)
    for task in prange(len(frames) * bands):
        i, band = divmod(np.int64(task), bands)
        own = range(band * _BAND, min((band + 1) * _BAND, rows))
        _enlarge_band(labels[i], levels[i], frames[i], Units(black, per_unit), kept, own, out[i])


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
