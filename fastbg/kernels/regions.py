"""Connected regions of a mask, held as horizontal runs."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.filters import dilate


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
def runs_of(runs: Array, labels: Array, region: int) -> Array:
    """Return the runs of one region."""
    count = 0
    for run in range(len(runs)):
        count += labels[run] == region
    own, count = np.empty((count, 3), np.int64), 0
    for run in range(len(runs)):
        if labels[run] == region:
            for k in range(3):
                own[count, k] = runs[run, k]
            count += 1
    return own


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


@inner
def enclosed(box: Array, height: int, width: int) -> bool:
    """Tell whether one of `region_boxes` is clear of the border."""
    return box[0] > 0 and box[1] < height and box[2] > 0 and box[3] < width


@serial
def fill_holes(mask: Array) -> None:
    """Set to 1 each region of zeros that does not touch the border."""
    height, width = mask.shape
    gaps = np.empty((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            gaps[y, x] = mask[y, x] == 0
    runs, labels, regions = regions_of(gaps)
    boxes = region_boxes(runs, labels, regions)
    values = np.empty(regions, np.int32)
    for i in range(regions):
        values[i] = 1 if enclosed(boxes[i], height, width) else -1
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
        fill_holes(out)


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
