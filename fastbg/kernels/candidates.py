"""A first, quick reading of the evidence: which regions are objects, and which are ghosts.

A ghost is a place where the object is in the still, and the frame shows what was behind it.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.filters import box_blur_bytes, dilate
from fastbg.kernels.regions import fill_holes, paint_runs, region_peaks, regions_of

# The states of a pixel. From 1 to GHOST it is in a ghost, and the higher, the surer.
GHOST, BODY, SPOT, SEED = 200, 253, 254, 255
#: The planes of `thresholds`.
SEEDS, SPOTS, LONE = range(3)
#: Evidence, of 255, above which a pixel is foreground.
THRESHOLD = 115
#: How much more of a region's outline must lie in the still than in the frame, from 0 to 1.
_GHOST_MARGIN = 0.15
#: An outline counts only where the evidence outside it is below this. Elsewhere it may just
#: follow the background's own edge, under an object that matches one side.
_CLEAR = 80
#: The vote of such an outline: repairing the still up to it would probably leave a seam.
_UNCLEAR = np.float32(-0.2)
#: Outline, in radii, that a verdict is diluted by, since a short outline proves little.
_OUTLINE_DOUBT = 16


@inner
def _mark(evidence: Array, mean: Array, thresholds: Array, state: Array) -> np.bool_:
    """Mark bodies, seeds and spots, and tell whether there is a seed or a spot."""
    height, width = evidence.shape
    strongest, nothing = np.uint8(0), np.uint8(0)
    for y in range(height):
        beside = y + 1 if y + 1 < height else max(y - 1, 0)
        for x in range(width):
            body = np.uint8(BODY) if mean[y, x] > THRESHOLD else nothing
            lone = np.uint8(SPOT) if evidence[y, x] > thresholds[LONE, y, x] else body
            state[y, x] = np.uint8(SEED) if mean[y, x] > thresholds[SEEDS, y, x] else lone
        for x in range(width - 1):
            upper = min(evidence[y, x], evidence[y, x + 1])
            least = min(upper, min(evidence[beside, x], evidence[beside, x + 1]))
            state[y, x] = max(
                state[y, x], np.uint8(SPOT) if least > thresholds[SPOTS, y, x] else nothing
            )
        for x in range(width):
            strongest = max(strongest, state[y, x])
    return strongest >= SPOT


@inner
def _outline_vote(
    planes: Array, still: Array, y: int, x: int, out_y: int, out_x: int
) -> np.float32:
    """Compare the step from inside to outside: 1 if it is all in the still, -1 in the frame."""
    in_frame = in_still = np.float32(0)
    inside, outside = (np.uint64(y), np.uint64(x)), (np.uint64(out_y), np.uint64(out_x))
    for c in range(4):  # a fixed bound unrolls
        if c < len(planes):
            here, there = (
                np.float32(planes[c, inside[0], inside[1]]),
                np.float32(planes[c, outside[0], outside[1]]),
            )
            if here * there * still[c, inside[0], inside[1]] * still[c, outside[0], outside[1]] > 0:
                in_frame += abs(here - there) / (here + there)
                here, there = still[c, inside[0], inside[1]], still[c, outside[0], outside[1]]
                in_still += abs(here - there) / (here + there)
    return (in_still - in_frame) / (in_still + in_frame + np.float32(0.002))


@inner
def _run_votes(
    planes: Array, still: Array, mean: Array, state: Array, run: Array, radius: int, tally: Array
) -> None:
    """Add the votes, and their number, along the part of the outline that a run touches."""
    height, width = state.shape
    y, start, stop = run[0], run[1], run[2]
    depth = min(radius, (stop - start - 1) // 2)
    for inside, outside in ((start + depth, start - 1 - radius), (stop - 1 - depth, stop + radius)):
        if 0 <= outside < width and not state[y, outside]:
            clear = mean[y, outside] < _CLEAR
            tally[0] += _outline_vote(planes, still, y, inside, y, outside) if clear else _UNCLEAR
            tally[1] += 1
    for way in (-1, 1):
        outside, inside = y + way * (radius + 1), min(max(y - way * radius, 0), height - 1)
        for x in range(start, stop if 0 <= outside < height else start, 2):
            if not (state[y + way, x] or state[outside, x]):
                row = inside if state[inside, x] else y
                clear = mean[outside, x] < _CLEAR
                tally[0] += 2 * (
                    _outline_vote(planes, still, row, x, outside, x) if clear else _UNCLEAR
                )
                tally[1] += 2


@serial
def _sum_up_cells(mean: Array, cell: int, out: Array) -> None:
    height, width = mean.shape
    columns = np.zeros(width, np.uint8)
    for y in range(height):
        for x in range(width):
            columns[x] = max(columns[x], mean[y, x])
        if y % cell == cell - 1 or y == height - 1:
            for column in range(out.shape[2]):
                peak = np.uint8(0)
                for x in range(column * cell, min((column + 1) * cell, width)):
                    peak, columns[x] = max(peak, columns[x]), 0
                middle = (y - y % cell + y + 1) // 2, min(column * cell + cell // 2, width - 1)
                out[0, y // cell, column], out[1, y // cell, column] = mean[middle], peak


@inner
def _confine(allowed: Array, side: int, state: Array) -> None:
    for y in range(state.shape[0]):
        for column in range(allowed.shape[1]):
            x = column * side
            while not allowed[y // side, column] and x < min((column + 1) * side, state.shape[1]):
                state[y, x] = 0
                x += 1


@serial
def _judge(
    planes: Array, still: Array, mean: Array, radius: int, ghosts: bool, state: Array
) -> None:
    """Erase the regions that hold no seed or spot, and perhaps mark the ghosts."""
    runs, labels, regions = regions_of(state)
    strongest = region_peaks(runs, labels, regions, state)
    tallies = np.zeros((regions, 2))
    for run in range(len(runs) if ghosts else 0):
        if strongest[labels[run]] >= SPOT:
            _run_votes(planes, still, mean, state, runs[run], radius, tallies[labels[run]])
    verdicts = np.empty(regions, np.int32)
    for i in range(regions):
        ghost = tallies[i, 0] / (tallies[i, 1] + _OUTLINE_DOUBT * radius)
        verdicts[i] = int(ghost * GHOST) if ghost > _GHOST_MARGIN else -1
        verdicts[i] = verdicts[i] if strongest[i] >= SPOT else 0
    paint_runs(runs, labels, verdicts, state)


@kernel
def find_candidates(
    levels: Array,
    stills: Array,
    evidence: Array,
    thresholds: Array,
    steady: Array,
    radius: int,
    cell: int,
    ghosts: bool,
    states: Array,
    cells: Array,
) -> None:
    """Write each pixel's state, and each cell's blurred evidence at its middle and peak.

    `thresholds` is `(3, H, W)`: what blurred evidence must pass to be a seed, and what all of 2x2
    pixels, or one alone, must pass to be a spot.
    `steady` is empty, or `(n, h, w)` over squares of `radius`: 0 where no region may lie. Without
    `ghosts`, every region is an object.
    """
    for i in prange(len(levels)):
        mean = np.empty(evidence.shape[1:], np.uint8)
        box_blur_bytes(evidence[i], radius, mean)
        _sum_up_cells(mean, cell, cells[i])
        if _mark(evidence[i], mean, thresholds, states[i]):
            if len(steady):
                _confine(steady[i], radius, states[i])
            _judge(levels[i], stills[np.int64(i) % len(stills)], mean, radius, ghosts, states[i])
        else:
            states[i].fill(0)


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
    """Write 1 on the states up to `highest`, within `radius` of them, and in their holes."""
    for i in prange(len(states)):
        _cover(states[i], highest, radius, out[i])
