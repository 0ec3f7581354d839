"""Ghosts: places where the object is in the still, and the frame shows what was behind it.

The outline of such a difference is sharp in the still, and not in the frame.
"""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, serial
from fastbg.kernels.regions import paint_runs, region_peaks, regions_of

# The states of a pixel. From 1 to GHOST it is in a ghost, and the higher, the surer.
GHOST, BODY, SPOT, SEED = 200, 253, 254, 255


class Voting(NamedTuple):
    """`scene.tuning` explains these."""

    margin: float
    clear: float
    unclear: float
    doubt: float


@inner
def _vote(differences: Array, lit: Array, y: int, x: int, out_y: int, out_x: int) -> np.float32:
    """Compare the step from inside to outside: 1 if it is all in the still, -1 in the frame."""
    in_frame = in_still = np.float32(0)
    here, there = (np.uint64(y), np.uint64(x)), (np.uint64(out_y), np.uint64(out_x))
    for c in range(4):  # a fixed bound unrolls
        if c < len(lit):
            step = lit[c, here[0], here[1]] - lit[c, there[0], there[1]]
            change = differences[c, here[0], here[1]] - differences[c, there[0], there[1]]
            in_still, in_frame = in_still + step * step, in_frame + (step + change) ** 2
    in_still, in_frame = np.sqrt(in_still), np.sqrt(in_frame)
    return (in_still - in_frame) / (in_still + in_frame + np.float32(1))


@inner
def _run_votes(
    differences: Array,
    lit: Array,
    mean: Array,
    state: Array,
    run: Array,
    radius: int,
    rule: Voting,
    tally: Array,
) -> None:
    """Add the votes, and their number, along the part of the outline that a run touches."""
    height, width = state.shape
    y, start, stop = run[0], run[1], run[2]
    depth = min(radius, (stop - start - 1) // 2)
    for inside, outside in ((start + depth, start - 1 - radius), (stop - 1 - depth, stop + radius)):
        if 0 <= outside < width and not state[y, outside]:
            clear = mean[y, outside] < 255 * rule.clear
            tally[0] += _vote(differences, lit, y, inside, y, outside) if clear else rule.unclear
            tally[1] += 1
    for way in (-1, 1):
        outside, inside = y + way * (radius + 1), min(max(y - way * radius, 0), height - 1)
        for x in range(start, stop if 0 <= outside < height else start, 2):
            if not (state[y + way, x] or state[outside, x]):
                row = inside if state[inside, x] else y
                clear = mean[outside, x] < 255 * rule.clear
                tally[0] += 2 * (
                    _vote(differences, lit, row, x, outside, x) if clear else rule.unclear
                )
                tally[1] += 2


@serial
def judge_regions(
    differences: Array, lit: Array, mean: Array, radius: int, rule: Voting, state: Array
) -> None:
    """Erase the regions that hold no seed or spot, and mark the ghosts.

    `mean` is the blurred evidence.
    """
    runs, labels, regions = regions_of(state)
    strongest = region_peaks(runs, labels, regions, state)
    tallies = np.zeros((regions, 2))
    for run in range(len(runs) if rule.margin < 1 else 0):
        if strongest[labels[run]] >= SPOT:
            _run_votes(differences, lit, mean, state, runs[run], radius, rule, tallies[labels[run]])
    verdicts = np.empty(regions, np.int32)
    for i in range(regions):
        ghost = tallies[i, 0] / (tallies[i, 1] + rule.doubt * radius)
        verdicts[i] = int(ghost * GHOST) if ghost > rule.margin else -1
        verdicts[i] = verdicts[i] if strongest[i] >= SPOT else 0
    paint_runs(runs, labels, verdicts, state)
