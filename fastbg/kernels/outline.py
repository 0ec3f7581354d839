"""The exact outline of each object, found in a window around its candidate regions.

Evidence is averaged over a graph that joins pixels whose ratio to the background is alike. That
carries it into the camouflaged parts of an object, and drains it from soft shadows and halos,
which no edge divides from the background.
"""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, serial
from fastbg.kernels.evidence import ALIKE
from fastbg.kernels.filters import box_blur_bytes, dilate
from fastbg.kernels.ghosts import BODY, SEED, SPOT
from fastbg.kernels.regions import fill_holes, paint_runs, region_peaks, regions_of

#: The labels of pixels, besides 0.
OBJECT, SHADOW = 1, 2
_ONE = np.float32(1)


class Outlining(NamedTuple):
    """`scene.tuning` explains these."""

    threshold: float
    longest_edge: float
    bare: float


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
    # One loop serves every number of planes. Depth is the last, and grey counts only once.
    first, middle, last = guide[0], guide[channels // 2], guide[channels - 1]
    unit = np.float32(1 / (ALIKE**2 * (3 if channels == 1 else 1)))
    for i in range(edges):
        there = np.uint64(i) + shift
        squares = _squared(first[i], first[there]) + _squared(middle[i], middle[there])
        gap = _ONE + (squares + _squared(last[i], last[there])) * unit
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
def outline(
    evidence: Array, guide: Array, state: Array, shaded: Array, radius: int, rule: Outlining
) -> Array:
    """Return a window's labels. Its evidence and states are used up."""
    out = np.empty_like(state)
    raw = evidence.reshape(-1)
    seeds = state.reshape(-1)
    mask = out.reshape(-1)
    in_shade = shaded.reshape(-1)
    threshold = np.uint8(255 * rule.threshold)
    for i in range(len(raw)):
        keep = (in_shade[i] == 0) & ((seeds[i] == 0) | (seeds[i] >= BODY))
        in_shade[i] &= raw[i] > threshold
        raw[i], seeds[i] = (raw[i], seeds[i]) if keep else (np.uint8(0), np.uint8(0))
        mask[i] = raw[i] > threshold
    # An object too small to hold a seed would not survive smoothing, so it keeps its raw pixels.
    runs, labels, regions = regions_of(out)
    small, smooth = region_peaks(runs, labels, regions, state), evidence.copy()
    smooth_on_graph(smooth, guide, int(rule.longest_edge * radius))
    box_blur_bytes(smooth, max(radius // 2, 1), out)
    for i in range(len(raw)):
        mask[i] = mask[i] > threshold
    large_runs, large_labels, large_regions = regions_of(out)
    large = region_peaks(large_runs, large_labels, large_regions, state)
    for i in range(large_regions):
        large[i] = -1 if large[i] == SEED else 0
    paint_runs(large_runs, large_labels, large, out)
    dilate(out, radius, np.int64(1))
    dilate(out, radius, np.int64(0))
    fill_holes(out, evidence, 255 * rule.bare)  # but not those that show bare background
    kept = region_peaks(runs, labels, regions, out)
    for i in range(regions):
        small[i] = 1 if small[i] == SPOT or (small[i] == SEED and not kept[i]) else -1
    paint_runs(runs, labels, small, out)
    for i in range(len(raw)):
        mask[i] = OBJECT if mask[i] else SHADOW * in_shade[i]
    return out
