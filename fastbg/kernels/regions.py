"""Connected regions of a mask, held as horizontal runs."""

import numpy as np

from fastbg.arrays import Array
from fastbg.kernels.jit import serial


@serial
def find_runs(mask: Array, runs: Array) -> int:
    """Write the `(y, x_start, x_stop)` of each run of nonzero pixels, and return their count.

    `runs` is int32, with room for `H * (W + 1) // 2` rows.
    """
    height, width = mask.shape
    flips = np.zeros((width // 8 + 1) * 8, np.uint8)
    words = flips.view(np.uint64)  # so that eight unchanging pixels are passed in one step
    count = 0
    for y in range(height):
        flips[0] = mask[y, 0] != 0
        for x in range(width - 1):
            flips[x + 1] = (mask[y, x] != 0) != (mask[y, x + 1] != 0)
        flips[width] = mask[y, width - 1] != 0
        inside = False
        for word in range(len(words)):
            if words[word] == 0:
                continue
            for x in range(8 * word, 8 * word + 8):
                if flips[x]:
                    runs[count, 0] = y
                    runs[count, 1 + inside] = x
                    count += inside
                    inside = not inside
    return count


@serial
def _root(parents: Array, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@serial
def label_runs(runs: Array, count: int, labels: Array) -> int:
    """Number the 8-connected regions from 0 in raster order, and return how many there are."""
    above = 0
    for run in range(count):
        labels[run] = run
        y, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
        while runs[above, 0] < y - 1 or (runs[above, 0] == y - 1 and runs[above, 2] < start):
            above += 1
        other = above
        while runs[other, 0] == y - 1 and runs[other, 1] <= stop:
            mine, theirs = _root(labels, run), _root(labels, other)
            labels[max(mine, theirs)] = min(mine, theirs)
            other += 1
    regions = 0
    for run in range(count):  # a parent comes before its children, so it is renumbered first
        if labels[run] == run:
            labels[run] = regions
            regions += 1
        else:
            labels[run] = labels[labels[run]]
    return regions
