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
    prior_outline: float
    novel: float


@inner
def _vote(
    differences: Array,
    lit: Array,
    mean: Array,
    inside: tuple[int, int],
    outside: tuple[int, int],
    weight: float,
    rule: Voting,
    tally: Array,
) -> None:
    """Add to the tally: a vote, the share of the step that is new, and a count.

    The vote is 1 if the step from inside to outside is all in the still, and -1 if in the frame.
    """
    in_frame = in_still = novel = np.float32(0)
    y, x = np.uint64(inside[0]), np.uint64(inside[1])
    out_y, out_x = np.uint64(outside[0]), np.uint64(outside[1])
    for c in range(4):  # a fixed bound unrolls
        if c < len(lit):
            step = lit[c, y, x] - lit[c, out_y, out_x]
            change = differences[c, y, x] - differences[c, out_y, out_x]
            in_still, in_frame = in_still + step * step, in_frame + (step + change) ** 2
            novel += change * change
    in_still, in_frame, novel = np.sqrt(in_still), np.sqrt(in_frame), np.sqrt(novel)
    vote = (in_still - in_frame) / (in_still + in_frame + np.float32(1))
    tally[0] += weight * (vote if mean[out_y, out_x] < 255 * rule.clear else rule.unclear)
    tally[1] += weight * novel / (novel + in_still + np.float32(1))
    tally[2] += weight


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
    """Take the votes along the part of the outline that a run touches."""
    height, width = state.shape
    y, start, stop = run[0], run[1], run[2]
    depth = min(radius, (stop - start - 1) // 2)
    for inside, outside in ((start + depth, start - 1 - radius), (stop - 1 - depth, stop + radius)):
        if 0 <= outside < width and not state[y, outside]:
            _vote(differences, lit, mean, (y, inside), (y, outside), 1.0, rule, tally)
    for way in (-1, 1):
        outside, inside = y + way * (radius + 1), min(max(y - way * radius, 0), height - 1)
        for x in range(start, stop if 0 <= outside < height else start, 2):
            if not (state[y + way, x] or state[outside, x]):
                row = inside if state[inside, x] else y
                _vote(differences, lit, mean, (row, x), (outside, x), 2.0, rule, tally)


@serial
def judge_regions(
    differences: Array, lit: Array, mean: Array, radius: int, rule: Voting, state: Array
) -> None:
    """Erase the regions that hold no seed or spot or bring no outline, and mark the ghosts.

    `mean` is the blurred evidence.
    """
    runs, labels, regions = regions_of(state)
    strongest = region_peaks(runs, labels, regions, state)
    tallies = np.zeros((regions, 3))
    for run in range(len(runs)):
        if strongest[labels[run]] >= SPOT:
            _run_votes(differences, lit, mean, state, runs[run], radius, rule, tallies[labels[run]])
    verdicts = np.empty(regions, np.int32)
    for i in range(regions):
        votes, novelty, count = tallies[i]
        ghost = votes / (count + rule.prior_outline * radius)
        outlined = strongest[i] == SPOT or novelty >= rule.novel * count
        verdict = int(ghost * GHOST) if ghost > rule.margin else -1 if outlined else 0
        verdicts[i] = verdict if strongest[i] >= SPOT else 0
    paint_runs(runs, labels, verdicts, state)
