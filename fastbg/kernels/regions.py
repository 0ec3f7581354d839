"""Connected regions of a mask, held as horizontal runs."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.filters import dilate

#: The pixels that are searched for runs at once.
_STRETCH = 4096
#: Times a word whose one set bit is the lowest of a byte, this has that byte's number on top.
_BYTE_NUMBERS = np.uint64(0x0001020304050607)


@serial
def find_runs(mask: Array, runs: Array) -> int:
    """Write the `(y, x_start, x_stop)` of each run of nonzero pixels, and return their count.

    `runs` is int32, with room for `H * (W + 1) // 2` rows.
    """
    flat, width = mask.reshape(-1), mask.shape[1]
    flips = np.empty(_STRETCH + 8, np.uint8)
    words = flips.view(np.uint64)  # so that eight unchanging pixels are passed in one step
    count = y = start = 0
    inside = False
    for first in range(0, len(flat) + 1, _STRETCH):
        pixels = flat[first : first + _STRETCH]
        found = np.uint8(inside)
        for i in range(len(pixels)):
            found |= pixels[i]
        if not found:
            continue
        for i in range(len(pixels) - 1):
            flips[i + 1] = (pixels[i] != 0) != (pixels[i + 1] != 0)
        for i in range(8):
            flips[len(pixels) + i] = 0
        flips[0] = (len(pixels) > 0 and pixels[0] != 0) != inside
        if 0 < len(pixels) < _STRETCH:
            flips[len(pixels)] = pixels[len(pixels) - 1] != 0
        for at in range(len(pixels) // 8 + 1):
            word = words[at]
            while word:
                lowest = word & (~word + np.uint64(1))
                stop = first + 8 * at + int(np.int64(lowest * _BYTE_NUMBERS >> np.uint64(56)))
                while inside and start < stop:  # a run ends with its row
                    while start >= (y + 1) * width:
                        y += 1
                    end = min(stop, (y + 1) * width)
                    runs[count, 0], runs[count, 1] = y, start - y * width
                    runs[count, 2], count, start = end - y * width, count + 1, end
                word, start, inside = word ^ lowest, stop, not inside
    return count


@inner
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


@serial
def regions_of(mask: Array) -> tuple[Array, Array, int]:
    """Return a mask's runs, the region of each, and the number of regions."""
    runs = np.empty((mask.shape[0] * ((mask.shape[1] + 1) // 2), 3), np.int32)
    count = find_runs(mask, runs)
    labels = np.empty(count, np.int32)
    return runs[:count], labels, label_runs(runs, count, labels)


@serial
def runs_by_region(runs: Array, labels: Array, regions: int) -> tuple[Array, Array]:
    """Return the runs in order of region, and the `regions + 1` bounds between their groups."""
    starts, ordered = np.zeros(regions + 2, np.int64), np.empty((len(runs), 3), np.int64)
    for label in labels:
        starts[label + 2] += 1
    for region in range(regions):
        starts[region + 2] += starts[region + 1]
    for run, label in enumerate(labels):  # which moves each start down by one place
        for k in range(3):
            ordered[starts[label + 1], k] = runs[run, k]
        starts[label + 1] += 1
    return ordered, starts[:-1]


@inner
def paint_runs(runs: Array, labels: Array, values: Array, out: Array) -> None:
    """Set the pixels of each region whose value is not negative to that value."""
    for run in range(len(runs)):
        value, y, first = values[labels[run]], runs[run, 0], np.uint64(runs[run, 1])
        for i in range(runs[run, 2] - runs[run, 1] if value >= 0 else 0):
            out[y, first + np.uint64(i)] = value


@serial
def region_peaks(runs: Array, labels: Array, regions: int, values: Array) -> Array:
    """Return each region's largest value."""
    peaks = np.zeros(regions, np.int32)
    for run in range(len(runs)):
        peak, y, first = np.uint8(0), runs[run, 0], np.uint64(runs[run, 1])
        for i in range(runs[run, 2] - runs[run, 1]):
            peak = max(peak, values[y, first + np.uint64(i)])
        peaks[labels[run]] = max(peaks[labels[run]], peak)
    return peaks


@serial
def region_boxes(runs: Array, labels: Array, regions: int) -> Array:
    """Return each region's top, bottom, left, right and area. The ends are exclusive."""
    boxes = np.zeros((regions, 5), np.int64)
    for run in range(len(runs)):
        box = labels[run]
        if boxes[box, 4] == 0:
            boxes[box, 0], boxes[box, 2] = runs[run, 0], runs[run, 1]
        boxes[box, 1] = runs[run, 0] + 1
        boxes[box, 2] = min(boxes[box, 2], runs[run, 1])
        boxes[box, 3] = max(boxes[box, 3], runs[run, 2])
        boxes[box, 4] += runs[run, 2] - runs[run, 1]
    return boxes


@serial
def fill_holes(mask: Array, evidence: Array, least: float) -> None:
    """Set to 1 each enclosed region of zeros whose mean evidence is above `least`."""
    height, width = mask.shape
    gaps = np.empty((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            gaps[y, x] = mask[y, x] == 0
    runs, labels, regions = regions_of(gaps)
    boxes, values = region_boxes(runs, labels, regions), np.full(regions, -1, np.int32)
    sums = np.zeros(regions, np.int64)
    for run, label in enumerate(labels):
        top, bottom, left, right, area = boxes[label]
        if top > 0 and bottom < height and left > 0 and right < width:
            for x in range(runs[run, 1], runs[run, 2]):
                sums[label] += evidence[runs[run, 0], x]
            values[label] = 1 if sums[label] > least * area else -1
    paint_runs(runs, labels, values, mask)


@serial
def _cover(state: Array, highest: int, radius: int, out: Array) -> None:
    found = np.uint8(0)
    for y in range(state.shape[0]):
        for x in range(state.shape[1]):
            out[y, x] = (state[y, x] != 0) & (state[y, x] <= np.uint8(highest))
            found |= out[y, x]
    if found:
        dilate(out, radius, np.int64(1))
        fill_holes(out, state, -1.0)


@kernel
def cover(states: Array, highest: int, radius: int, out: Array) -> None:
    """Write 1 on the values from 1 to `highest`, within `radius` of them, and in their holes."""
    for i in prange(len(states)):
        _cover(states[i], highest, radius, out[i])


@kernel
def drop_small(labels: Array, label: int, min_area: float) -> None:
    """Erase, in place, the regions of this label that have fewer pixels than `min_area`."""
    _, height, width = labels.shape
    for i in prange(len(labels)):
        objects = np.empty((height, width), np.uint8)
        for y in range(height):
            for x in range(width):
                objects[y, x] = labels[i, y, x] == label
        runs, regions, count = regions_of(objects)
        boxes = region_boxes(runs, regions, count)
        verdicts = np.empty(count, np.int32)
        for region in range(count):
            verdicts[region] = 0 if boxes[region, 4] < min_area else -1
        paint_runs(runs, regions, verdicts, labels[i])
