"""The exact outline of each object, found in a window around its candidate regions.

Evidence is averaged over a graph that joins pixels whose ratio to the background is alike. That
carries it into the camouflaged parts of an object, and drains it from soft shadows and halos,
which no edge divides from the background.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.candidates import BODY, SEED, SPOT, THRESHOLD
from fastbg.kernels.filters import box_blur_bytes, dilate
from fastbg.kernels.regions import fill_holes, paint_runs, region_boxes, region_peaks, regions_of

#: The labels that `outline_objects` writes, besides 0.
OBJECT, SHADOW = 1, 2
#: The step in each channel of the guide at which an edge keeps a quarter of its weight.
_ALIKE = 7.0
#: How far a shadow's guide may lie from the scene's usual one, in brightness and in colour.
_SHADOW_DEPTH, _SHADOW_TINT = 11.0, 6.0
_ZERO, _ONE = np.float32(0), np.float32(1)


@inner
def _copy_window(plane: Array, top: int, left: int, out: Array) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = plane[top + y, np.uint64(left + x)]


@inner
def _squared(first: int, second: int) -> np.float32:
    gap = np.float32(np.int32(first - second))
    return gap * gap


@inner
def _average_neighbours(
    values: Array, guide: Array, step: int, row: int, weights: Array, out: Array
) -> None:
    """Average each of the flat `values` with the two that lie `step` away, by likeness of guide.

    If `row` is not 0, no edge may cross a multiple of it.
    """
    channels, size = guide.shape
    edges = max(size - step, 0)
    shift = np.uint64(step)
    # One loop serves every number of channels: grey counts three times, and depth is the last.
    first, middle, last = guide[0], guide[channels // 2], guide[channels - 1]
    for i in range(edges):
        there = np.uint64(i) + shift
        squares = _squared(first[i], first[there]) + _squared(middle[i], middle[there])
        gap = _ONE + (squares + _squared(last[i], last[there])) * np.float32(1 / (3 * _ALIKE**2))
        weights[i] = _ONE / (gap * gap)
    for i in range(size - edges):
        weights[np.uint64(edges + i)] = 0
    for end in range(row, size + 1 if row else 0, max(row, 1)):
        for i in range(min(step, row)):
            weights[np.uint64(end - 1 - i)] = 0
    for i in range(min(step, size)):
        out[i] = (values[i] + weights[i] * values[np.uint64(i) + shift]) / (_ONE + weights[i])
    for i in range(edges):
        here = np.uint64(i) + shift
        total = values[here] + weights[i] * values[i] + weights[here] * values[here + shift]
        out[here] = total / (_ONE + weights[i] + weights[here])


@serial
def smooth_on_graph(evidence: Array, guide: Array, longest: int) -> None:
    """Average `(h, w)` evidence in place over edges of 1, 2, 4, ... up to `longest` pixels."""
    width = evidence.shape[1]
    flat, flat_guide = evidence.reshape(-1), guide.reshape(len(guide), -1)
    size = len(flat)
    values = np.zeros(size + longest * width, np.float32)
    spare = np.zeros(len(values), np.float32)
    weights = np.empty(size, np.float32)
    for i in range(size):
        values[i] = flat[i]
    step = 1
    while 2 * step <= longest:
        step *= 2
    while step and longest:
        _average_neighbours(values, flat_guide, step, width, weights, spare)
        _average_neighbours(spare, flat_guide, step * width, np.int64(0), weights, values)
        step //= 2
    for i in range(size):
        flat[i] = np.int32(values[i] + np.float32(0.5))


@serial
def _shadow_pixels(guide: Array, shadow: Array, radius: int, out: Array) -> None:
    """Mark the areas that are evenly darkened as the scene's shadows are, and their rims."""
    channels, size = min(len(guide), 3), out.size
    planes, core = guide.reshape(len(guide), -1), out.reshape(-1)
    depth, tint = np.zeros(size, np.float32), np.zeros(size, np.float32)
    usual = _ZERO
    for c in range(channels):
        usual += shadow[c] / np.float32(channels)
        for i in range(size):
            depth[i] += np.float32(planes[c, i]) / np.float32(channels)
    for c in range(channels):
        for i in range(size):
            tint[i] = max(tint[i], abs(np.float32(planes[c, i]) - depth[i] * shadow[c] / usual))
    for i in range(size):
        core[i] = (abs(depth[i] - usual) < _SHADOW_DEPTH) & (tint[i] < _SHADOW_TINT)
    dilate(out, radius, np.int64(0))
    dilate(out, 2 * radius, np.int64(1))
    for i in range(size):
        lighter = (usual - 1.3 * _SHADOW_DEPTH < depth[i]) & (depth[i] < _SHADOW_TINT)
        core[i] &= lighter & (tint[i] < 1.5 * _SHADOW_TINT)


@serial
def _outline_window(
    evidence: Array,
    guide: Array,
    state: Array,
    shadow: Array,
    radius: int,
    longest: int,
    out: Array,
) -> None:
    raw, seeds, mask = evidence.reshape(-1), state.reshape(-1), out.reshape(-1)
    shaded = np.zeros(evidence.shape, np.uint8)
    in_shade = shaded.reshape(-1)
    if shadow[0] < 0:
        _shadow_pixels(guide, shadow, radius, shaded)
    for i in range(len(raw)):
        keep = (in_shade[i] == 0) & ((seeds[i] == 0) | (seeds[i] >= BODY))
        in_shade[i] &= raw[i] > THRESHOLD
        raw[i], seeds[i] = (raw[i], seeds[i]) if keep else (np.uint8(0), np.uint8(0))
        mask[i] = raw[i] > THRESHOLD
    # An object too small to hold a seed would not survive smoothing, so it keeps its raw pixels.
    runs, labels, regions = regions_of(out)
    small = region_peaks(runs, labels, regions, state)
    smooth_on_graph(evidence, guide, longest)
    box_blur_bytes(evidence, max(radius // 2, 1), out)
    for i in range(len(raw)):
        mask[i] = mask[i] > THRESHOLD
    large_runs, large_labels, large_regions = regions_of(out)
    large = region_peaks(large_runs, large_labels, large_regions, state)
    for i in range(large_regions):
        large[i] = -1 if large[i] == SEED else 0
    paint_runs(large_runs, large_labels, large, out)
    dilate(out, radius, np.int64(1))
    dilate(out, radius, np.int64(0))
    fill_holes(out)
    for i in range(regions):
        small[i] = 1 if small[i] == SPOT else -1
    paint_runs(runs, labels, small, out)
    for i in range(len(raw)):
        mask[i] = OBJECT if mask[i] else SHADOW * in_shade[i]


@serial
def _windows(state: Array, side: int) -> Array:
    """Return boxes, in squares of `side`, that hold the objects with one square to spare."""
    height, width = state.shape
    busy = np.zeros((-(-height // side), -(-width // side)), np.uint8)
    runs, _, _ = regions_of(state)
    for run in range(len(runs)):
        if state[runs[run, 0], runs[run, 1]] >= BODY:
            for column in range(runs[run, 1] // side, (runs[run, 2] - 1) // side + 1):
                busy[runs[run, 0] // side, column] = 1
    dilate(busy, np.int64(1), np.int64(1))
    runs, labels, regions = regions_of(busy)
    return region_boxes(runs, labels, regions)


@serial
def _outline_frame(
    evidence: Array,
    guide: Array,
    state: Array,
    shadow: Array,
    radius: int,
    longest: int,
    out: Array,
) -> None:
    height, width = state.shape
    side = 3 * radius
    out.fill(0)
    for box in _windows(state, side):
        top, left = box[0] * side, box[2] * side
        shape = min(box[1] * side, height) - top, min(box[3] * side, width) - left
        near = np.empty((3, *shape), np.uint8)
        near_evidence, near_state, labels = near[0], near[1], near[2]
        near_guide = np.empty((len(guide), *shape), np.int8)
        _copy_window(evidence, top, left, near_evidence)
        _copy_window(state, top, left, near_state)
        for c in range(len(guide)):
            _copy_window(guide[c].view(np.uint8), top, left, near_guide[c].view(np.uint8))
        _outline_window(near_evidence, near_guide, near_state, shadow, radius, longest, labels)
        for y in range(shape[0]):
            for x in range(shape[1]):
                known = out[top + y, np.uint64(left + x)]  # windows may overlap
                out[top + y, np.uint64(left + x)] = known if known == OBJECT else labels[y, x]


@kernel
def outline_objects(
    evidence: Array,
    guide: Array,
    states: Array,
    shadow: Array,
    radius: int,
    longest: int,
    out: Array,
) -> None:
    """Label the objects and shadows of each frame.

    `shadow` is the usual guide of a cast shadow, or zeros. The graph's longest edge has
    `longest` pixels.
    """
    for i in prange(len(states)):
        _outline_frame(evidence[i], guide[i], states[i], shadow, radius, longest, out[i])


@kernel
def drop_small(labels: Array, min_area: float) -> None:
    """Erase, in place, the objects of fewer pixels than `min_area`."""
    _, height, width = labels.shape
    for i in prange(len(labels)):
        objects = np.empty((height, width), np.uint8)
        for y in range(height):
            for x in range(width):
                objects[y, x] = labels[i, y, x] == OBJECT
        runs, regions, count = regions_of(objects)
        boxes = region_boxes(runs, regions, count)
        verdicts = np.empty(count, np.int32)
        for region in range(count):
            verdicts[region] = 0 if boxes[region, 4] < min_area else -1
        paint_runs(runs, regions, verdicts, labels[i])
