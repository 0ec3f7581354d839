"""From the scores of blocks to the labels of pixels, in a window around each group of seeds."""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.evidence import (
    FrameNoise,
    Tolerances,
    Weighing,
    Window,
    cut_out,
    tolerance,
    weigh,
)
from fastbg.kernels.filters import box_blur_bytes, dilate
from fastbg.kernels.ghosts import BODY, SEED, SPOT, Voting, judge_regions
from fastbg.kernels.outline import OBJECT, Outlining, outline
from fastbg.kernels.regions import region_peaks, regions_of, runs_by_region
from fastbg.kernels.residuals import LitFrame
from fastbg.kernels.seeds import SCORE_UNIT, Baseline
from fastbg.kernels.shadows import Shading, find_shadows


class Grouping(NamedTuple):
    """`scene.tuning` explains these."""

    seed: float
    body: float
    steepness: float
    edge: float
    body_tolerances: float
    spot_tolerances: float
    companion: float
    seed_evidence: float


class Rules(NamedTuple):
    grouping: Grouping
    weighing: Weighing
    voting: Voting
    shading: Shading
    outlining: Outlining


class ScoredBlocks(NamedTuple):
    """What is known of the blocks of one frame, or of each of several along a first axis."""

    summary: Array
    scores: Array
    disturbance: Array
    allowed: Array  #: empty, or over squares of the radius: 0 where no region may lie


class Lengths(NamedTuple):
    """The scale of a scene, in pixels and in levels."""

    radius: int
    dark: float  #: the level of the still's dark end
    span: float  #: levels from there to its bright end
    white: float  #: the level at which the camera may saturate


@inner
def _area(runs: Array) -> int:
    area = 0
    for _, start, stop in runs:
        area += stop - start
    return area


@inner
def _mean_size(summary: Array, y: int, x: int) -> float:
    square = np.float32(0)
    for c in range(len(summary) // 3):
        square += summary[c, y, x] * summary[c, y, x]
    return np.sqrt(square)


@inner
def _size(summary: Array, y: int, x: int) -> float:
    """Return the size of a block's residual, in its strongest spot or on the whole."""
    return max(_mean_size(summary, y, x), summary[len(summary) - 1, y, x])


@inner
def _ratio(summary: Array, brightness: Array, y: int, x: int) -> float:
    """Return a block's mean residual over its brightness, which a light changes smoothly."""
    return _mean_size(summary, y, x) / (brightness[y, x] + max(summary[0, y, x], 0) / 2 + 1)


@inner
def _least_around(summary: Array, brightness: Array, y: int, x: int) -> float:
    """Return the least ratio of the blocks two steps away."""
    least, (rows, columns) = np.inf, brightness.shape
    for down, across in ((-2, 0), (2, 0), (0, -2), (0, 2)):
        row, column = min(max(y + down, 0), rows - 1), min(max(x + across, 0), columns - 1)
        least = min(least, _ratio(summary, brightness, row, column))
    return least


@inner
def _tolerances(
    scored: ScoredBlocks,
    runs: Array,
    brightness: Array,
    gain: float,
    lengths: Lengths,
    rules: Rules,
) -> Tolerances:
    """Return the tolerances for a group of blocks. Without an outline it has no contrast."""
    summary = scored.summary
    contrast = lumas = highest = drop = light = 0.0
    dark = gain * lengths.dark
    for y, start, stop in runs:
        for x in range(start, stop):
            if scored.scores[y, x] > SCORE_UNIT * rules.grouping.body:
                size, ratio = _size(summary, y, x), _ratio(summary, brightness, y, x)
                if size > contrast:
                    contrast, light = size, gain * brightness[y, x]
                if ratio > drop:
                    drop = max(drop, ratio - _least_around(summary, brightness, y, x))
                    highest = max(highest, ratio)
                lumas = max(lumas, summary[len(summary) - 1, y, x], size / 4)
                dark = min(dark, gain * brightness[y, x] + summary[0, y, x])
    # The span is one of brightness, so a contrast in depth or colour counts for less.
    rule, span = rules.weighing, max(gain * lengths.span, lumas)
    pedestal = rule.pedestal * span
    usual = np.hypot(rule.floor * span, rule.shade * (light - dark + pedestal))
    strength = min(1.0, rule.contrast_share * contrast / usual) ** 2
    contrast = (
        contrast if drop > min(rules.grouping.steepness * highest, rules.grouping.edge) else 0.0
    )
    return Tolerances(
        contrast,
        dark - pedestal,
        pedestal,
        strength * rule.shade,
        max(strength * rule.floor * span, rule.smear * contrast),
    )


@serial
def _graded(
    scored: ScoredBlocks,
    runs: Array,
    brightness: Array,
    gain: float,
    tolerances: Tolerances,
    rule: Grouping,
) -> Array:
    """Return the row and column of each block that is not tolerated, and its grade.

    That is 1 if it may hold a seed, and 2 if it may hold a spot too.
    """
    blocks, count = np.empty((_area(runs), 3), np.int64), 0
    for y, start, stop in runs:
        for x in range(start, stop):
            score = scored.scores[y, x] / SCORE_UNIT
            if score > rule.body:
                size = _size(scored.summary, y, x)
                seed = score > rule.seed and size > rule.companion * tolerances.contrast
                size /= tolerance(tolerances, gain * brightness[y, x])
                blocks[count, 0], blocks[count, 1] = y, x
                grade = (size > rule.body_tolerances) + (size > rule.spot_tolerances)
                blocks[count, 2] = grade * seed
                count += grade > 0
    return blocks[:count]


@inner
def _window_around(blocks: Array, side: int, height: int, width: int) -> Window:
    """Return the box of some blocks in raster order, with one to spare."""
    first = last = blocks[0, 1]
    for i in range(len(blocks)):
        first, last = min(first, blocks[i, 1]), max(last, blocks[i, 1])
    top, left = max(blocks[0, 0] - 1, 0) * side, max(first - 1, 0) * side
    bottom, right = (blocks[len(blocks) - 1, 0] + 2) * side, (last + 2) * side
    return Window(top, left, min(bottom, height) - top, min(right, width) - left)


@serial
def _mark(
    blocks: Array,
    window: Window,
    evidence: Array,
    mean: Array,
    allowed: Array,
    radius: int,
    rules: Rules,
) -> Array:
    """Return the states of a window's pixels: bodies, and seeds and spots in its seed blocks."""
    side, state = 2 * radius, np.empty_like(evidence)
    threshold = np.uint8(255 * rules.outlining.threshold)
    sure = np.uint8(255 * rules.grouping.seed_evidence)
    seeded, done = np.zeros(window.width + side, np.uint8), 0
    for y in range(window.height):
        if y % side == 0:
            seeded.fill(0)
            while done < len(blocks) and blocks[done, 0] * side == window.top + y:
                x = blocks[done, 1] * side - window.left
                stop = x + side
                while x < stop:  # too short to vectorise
                    seeded[np.uint64(x)], x = blocks[done, 2], x + 1
                done += 1
        for x in range(window.width):
            body = np.uint8(BODY) if mean[y, x] > threshold else np.uint8(0)
            spot = np.uint8(SPOT) if (seeded[x] > 1) & (evidence[y, x] > sure) else body
            state[y, x] = np.uint8(SEED) if (seeded[x] != 0) & (mean[y, x] > sure) else spot
        for x in range(window.width if len(allowed) else 0):
            if state[y, x]:
                state[y, x] *= allowed[(window.top + y) // radius, (window.left + x) // radius]
    return state


@inner
def _paste(values: Array, window: Window, keep: int, out: Array) -> None:
    """Windows may overlap, so each only raises what is there, and `keep` prevails."""
    kept = np.uint8(keep)
    for y in range(window.height if len(out) else 0):
        row = out[window.top + y, window.left :]
        for x in range(window.width):
            either = (row[x] == kept) | (values[y, x] == kept)
            row[x] = kept if either else max(row[x], values[y, x])


@serial
def _label_frame(
    pixels: LitFrame,
    scored: ScoredBlocks,
    baseline: Baseline,
    gain: float,
    lengths: Lengths,
    rules: Rules,
    share: tuple[int, int],
    outputs: tuple[Array, Array, Array],
) -> None:
    """Of so many shares of the windows, label one."""
    states, evidences, labels = outputs
    (mine, shares), radius, busy = share, lengths.radius, np.empty_like(scored.scores)
    for y in range(busy.shape[0]):
        for x in range(busy.shape[1]):
            busy[y, x] = scored.scores[y, x] > np.uint8(SCORE_UNIT * rules.grouping.body)
    dilate(busy, np.int64(1), np.int64(1))
    runs, groups, count = regions_of(busy)
    peaks = region_peaks(runs, groups, count, scored.scores)
    ordered, starts = runs_by_region(runs, groups, count)
    for out in outputs:
        out.fill(0)
    loads = np.zeros(shares, np.int64)
    for group in range(count):
        if peaks[group] <= SCORE_UNIT * rules.grouping.seed:
            continue
        own = ordered[starts[group] : starts[group + 1]]
        lightest = 0
        for other in range(shares):
            lightest = other if loads[other] < loads[lightest] else lightest
        loads[lightest] += _area(own)
        if lightest != mine:
            continue
        tolerances = _tolerances(scored, own, baseline.brightness, gain, lengths, rules)
        blocks = _graded(scored, own, baseline.brightness, gain, tolerances, rules.grouping)
        if not (tolerances.contrast and len(blocks)):
            continue
        window = _window_around(blocks, 2 * radius, pixels.levels.shape[1], labels.shape[1])
        differences, lit = cut_out(pixels, window, 4 * radius, lengths.white, tolerances)
        noise = FrameNoise(
            baseline.variances, baseline.detail, scored.disturbance, max(gain * gain, 1.0)
        )
        evidence, guide = weigh(differences, lit, noise, window, tolerances, radius, rules.weighing)
        mean = np.empty_like(evidence)
        box_blur_bytes(evidence, radius, mean)
        state = _mark(blocks, window, evidence, mean, scored.allowed, radius, rules)
        judge_regions(differences, lit, mean, radius, rules.voting, state)
        _paste(state, window, np.int64(255), states)
        _paste(evidence, window, np.int64(255), evidences)
        if len(labels):
            shaded = find_shadows(differences, lit, state, radius, rules.shading)
            found = outline(evidence, guide, state, shaded, radius, rules.outlining)
            _paste(found, window, np.int64(OBJECT), labels)


@kernel
def label_frames(
    pixels: LitFrame,
    frames: ScoredBlocks,
    baseline: Baseline,
    gains: Array,
    lengths: Lengths,
    grouping: Grouping,
    weighing: Weighing,
    voting: Voting,
    shading: Shading,
    outlining: Outlining,
    states: Array,
    evidence: Array,
    labels: Array,
) -> None:
    """Write each pixel's state and evidence, and its label. An output with no rows is left out.

    If the outputs have several pictures for each frame, each gets a share of its windows.
    The rules come one by one, since a parallel loop takes no tuple of tuples.
    """
    levels, stills, lighting, black_errors = pixels
    summaries, scores, disturbances, allowed = frames
    shares = len(labels) // len(levels)
    for task in prange(len(labels)):
        i, share = divmod(np.int64(task), shares)
        lit = LitFrame(levels[i], stills[i % len(stills)], lighting[i], black_errors[i])
        scored = ScoredBlocks(summaries[i], scores[i], disturbances[i], allowed[i])
        rules = Rules(grouping, weighing, voting, shading, outlining)
        outputs = states[task], evidence[task], labels[task]
        _label_frame(
            lit, scored, baseline, float(gains[i]), lengths, rules, (share, shares), outputs
        )
