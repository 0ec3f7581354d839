"""Medians and quantiles over time."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial

_UNKNOWN = np.float32(np.inf)


@inner
def _sort_columns(rows: Array) -> None:
    count, width = rows.shape
    for a in range(count):  # a sorting network, so that it vectorises across the columns
        for b in range(a + 1, count):
            for x in range(width):
                rows[a, x], rows[b, x] = min(rows[a, x], rows[b, x]), max(rows[a, x], rows[b, x])


@inner
def _middle(rows: Array, out: Array) -> None:
    """Write each column's lower median, leaving out infinities, or 0 if there is nothing else."""
    count, width = rows.shape
    _sort_columns(rows)
    for x in range(width):
        out[x] = 0
    for a in range((count + 1) // 2):
        for x in range(width):
            out[x] = rows[a, x] if rows[2 * a, x] < _UNKNOWN else out[x]


@serial
def _chosen_band(
    levels: Array, gains: Array, chosen: Array, side: int, band: int, out: Array
) -> None:
    channels, height, width = out.shape
    blocks, count = chosen.shape
    rows = np.empty((count, width), np.float32)
    for c in range(channels):
        for y in range(band * side, min((band + 1) * side, height)):
            for block in range(blocks):
                first = np.uint64(block * side)
                for k in range(count):
                    frame = chosen[block, k]
                    gain = gains[frame, c]
                    for i in range(min(side, width - block * side)):
                        level = levels[frame, c, y, first + np.uint64(i)]
                        rows[k, first + np.uint64(i)] = level * gain if level else _UNKNOWN
            _middle(rows, out[c, y])


@kernel
def median_of_chosen(levels: Array, gains: Array, chosen: Array, side: int, out: Array) -> None:
    """Write each pixel's median over the few frames that `chosen` lists for its block.

    Each frame's channels are first multiplied by their `gains`.
    """
    for band in prange(len(chosen)):
        _chosen_band(levels, gains, chosen[band], side, np.int64(band), out)


@kernel
def median_of_columns(rows: Array, out: Array) -> None:
    """Write the median of each column, leaving out NaN."""
    tile = 64  # columns gathered at once, so that each cache line is read once
    count, width = rows.shape
    for block in prange((width + tile - 1) // tile):
        first = np.int64(block) * tile
        columns = np.empty((min(tile, width - first), count), rows.dtype)
        for row in range(count):
            for i in range(len(columns)):
                columns[i, row] = rows[row, first + i]
        for i in range(len(columns)):
            out[first + i] = np.nanmedian(columns[i])


@kernel
def quantiles_of_squares(values: Array, known: Array, shares: Array, out: Array) -> None:
    """Write `(shares, planes, h, w)`: quantiles over a few `(planes, h, w)` of their squares.

    Those that are not `known` are left out. If all are, the quantile is 0.
    """
    count, planes, height, width = values.shape
    for task in prange(planes * height):
        plane, y = divmod(np.int64(task), height)
        rows, counts = np.empty((count, width), np.float32), np.zeros(width, np.int32)
        for i in range(count):
            for x in range(width):
                square = values[i, plane, y, x] * values[i, plane, y, x]
                rows[i, x] = square if known[i, y, x] else _UNKNOWN
                counts[x] += known[i, y, x]
        _sort_columns(rows)
        for k in range(len(shares)):
            for x in range(width):
                out[k, plane, y, x] = rows[int(shares[k] * counts[x]), x] if counts[x] else 0


@inner
def select(values: Array, share: float) -> np.float32:
    """Return the value with this share of the few `values` below it. Counting vectorises."""
    rank, best = np.int32(share * len(values)), np.float32(-np.inf)
    for i in range(len(values)):
        below = np.int32(0)
        for j in range(len(values)):
            below = np.int32(below + np.int32(values[j] < values[i]))
        best = max(best, values[i]) if below <= rank else best
    return best
