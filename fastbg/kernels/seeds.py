"""The cheap test: which blocks of a frame stand out of the noise, at any scale."""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.blocks import BLOCK, PEAK, PIXEL, WIDE
from fastbg.kernels.filters import box_blur_bytes
from fastbg.kernels.median import select
from fastbg.kernels.residuals import is_chroma

#: A block's score is its distance from the background in deviations, times this, in uint8.
SCORE_UNIT = 8
#: The blocks of each kind that tell a frame's disturbance.
PROBES = 96
#: The quantile that is taken of them, and its value for the square of normal noise and for the
#: mean of a few such squares.
_PROBE_SHARE, _OF_SQUARE, _OF_MEAN = 0.4, 0.275, 0.8
_RIPPLE_UNIT = np.float32(32)
_ZERO, _ONE = np.float32(0), np.float32(1)


class Baseline(NamedTuple):
    """What is known of each block of a scene."""

    variances: Array  #: of the planes of a summary, while no object is there
    clutter: Array  #: the same with an allowance for rare changes, which a seed must pass too
    detail: Array  #: the still's mean squared step nearby
    brightness: Array  #: the still's
    probes: Array  #: `(2, PROBES)` flat indices of plain blocks, and of the most detailed


class Seeding(NamedTuple):
    """`scene.tuning` explains these."""

    covered_quanta: float
    covered_share: float
    edge_gain: float
    light_error: float
    slope_error: float
    uneven_error: float
    exposure_error: float
    chroma_share: float
    spot_weight: float
    ripple_reach: float
    most_ripple: float


@serial
def _disturbance(
    summary: Array, baseline: Baseline, quantum: float, rule: Seeding, out: Array
) -> None:
    """Write, for each scale, the variance that this frame adds everywhere and per unit of detail.

    A keyframe, a refocus or a tremor shows in most of the places that look alike. So does an object
    that fills the frame, but that also changes their mean brightness.
    """
    channels, size = len(summary) // 3, baseline.detail.size
    planes, variances = summary.reshape(-1, size), baseline.variances.reshape(-1, size)
    clutter = baseline.clutter.reshape(-1, size)
    detail, excess = baseline.detail.reshape(-1), np.empty((len(out), PROBES), np.float32)
    for detailed, probes in enumerate(baseline.probes):
        for k, i in enumerate(probes):
            spread = rule.covered_share * planes[PIXEL * channels, i]
            bare = abs(planes[WIDE * channels, i]) <= max(rule.covered_quanta * quantum, spread)
            for scale in range(len(out)):
                square = planes[scale * channels, i] ** 2
                square /= _OF_SQUARE if scale < PIXEL else _OF_MEAN
                known = max(variances[scale * channels, i], clutter[scale * channels, i])
                more = max(square - known, 0) * bare
                excess[scale, k] = min(rule.edge_gain * more / detail[i], 1) if detailed else more
        for scale in range(len(out)):
            out[scale, detailed] = select(excess[scale], _PROBE_SHARE)


@inner
def _light_errors(
    lighting: Array, gain: float, side: int, brightness: Array, rule: Seeding, out: Array
) -> None:
    """Write how far off each block's background may be: the more it is relit, the further."""
    rows, columns = out.shape
    overall, share = np.float32(rule.exposure_error * abs(gain - 1)), np.float32(rule.light_error)
    unevenness, gains = _ZERO, lighting[0, :, :: 4 * side]
    for y in range(gains.shape[0]):
        for x in range(gains.shape[1]):
            unevenness += abs(gains[y, x] - gain)
    overall += np.float32(rule.uneven_error * unevenness / gains.size)
    for y in range(0, rows, 2):  # a cell of the lighting has 2x2 blocks
        row, uncertainty = lighting[0, y // 2], lighting[len(lighting) - 1, y // 2]
        for x in range(columns):
            at = np.uint64(min(x * side + side // 2, len(row) - 1))
            out[y, x] = (
                share * abs(row[at] - gain)
                + np.float32(rule.slope_error) * uncertainty[at]
                + overall
            )
        for x in range(columns if y + 1 < rows else 0):
            out[y + 1, x] = out[y, x] * brightness[y + 1, x]
        for x in range(columns):
            out[y, x] *= brightness[y, x]


@serial
def _distances(
    summary: Array,
    light_errors: Array,
    baseline: Baseline,
    gain: float,
    added: Array,
    rule: Seeding,
) -> Array:
    """Return each block's distance from the background, at the scale that has the most."""
    channels, size = len(summary) // 3, light_errors.size
    planes, variances = summary.reshape(-1, size), baseline.clutter.reshape(-1, size)
    detail, errors = baseline.detail.reshape(-1), light_errors.reshape(-1)
    best, sums = np.zeros(size, np.float32), np.empty(size, np.float32)
    for scale in (BLOCK, WIDE, PEAK):
        sums.fill(0)
        flat, steep = added[scale, 0], added[scale, 1]
        for plane in range(scale * channels, min((scale + 1) * channels, len(planes))):
            values, own = planes[plane], variances[plane]
            share = np.float32(rule.chroma_share if is_chroma(plane % channels, channels) else 1)
            for i in range(size):
                variance = gain * own[i] + share * (
                    flat + steep * detail[i] + errors[i] * errors[i]
                )
                sums[i] += values[i] * values[i] / variance
        for i in range(size):
            distance = np.sqrt(sums[i])
            # Every block has a peak, so only its excess over the usual one counts.
            excess = np.float32(rule.spot_weight) * (distance - _ONE)
            best[i] = max(best[i], excess if scale == PEAK else distance)
    return best


@serial
def _ripples(summary: Array, baseline: Baseline, gain: float, added: Array, rule: Seeding) -> Array:
    """Return how much the pixels around each block scatter, as in a gust, against the usual."""
    channels = len(summary) // 3
    pixels, means = summary[PIXEL * channels].reshape(-1), summary[WIDE * channels].reshape(-1)
    variances, detail = baseline.clutter[PIXEL * channels].reshape(-1), baseline.detail.reshape(-1)
    both = np.empty((2, *baseline.detail.shape), np.uint8)
    own, flat, steep = both[0].reshape(-1), added[PIXEL, 0], added[PIXEL, 1]
    for i in range(len(own)):
        scatter = max(pixels[i] * pixels[i] - means[i] * means[i], _ZERO)
        ripple = np.sqrt(scatter / (gain * variances[i] + flat + steep * detail[i]))
        own[i] = np.int32(_RIPPLE_UNIT * min(ripple, np.float32(rule.most_ripple)))
    box_blur_bytes(both[0], int(rule.ripple_reach), both[1])
    return both[1].reshape(-1)


@inner
def _scores(distances: Array, ripples: Array, sensitivity: float, out: Array) -> None:
    unit = np.float32(SCORE_UNIT * sensitivity)
    for i in range(len(out)):
        score = unit * distances[i] / max(np.float32(ripples[i]) / _RIPPLE_UNIT, _ONE)
        out[i] = np.int32(min(score, np.float32(255)))


@kernel
def score_blocks(
    summaries: Array,
    lighting: Array,
    gains: Array,
    side: int,
    quantum: float,
    sensitivity: float,
    baseline: Baseline,
    rule: Seeding,
    disturbances: Array,
    scores: Array,
) -> None:
    """Write each frame's `(scales, 2)` disturbance, and the score of each of its blocks."""
    for i in prange(len(summaries)):
        summary, added = summaries[i], disturbances[i]
        errors = np.empty(baseline.detail.shape, np.float32)
        amplification = max(gains[i] * gains[i], _ONE)
        _disturbance(summary, baseline, quantum, rule, added)
        _light_errors(lighting[i], gains[i], side, baseline.brightness, rule, errors)
        distances = _distances(summary, errors, baseline, amplification, added, rule)
        ripples = _ripples(summary, baseline, amplification, added, rule)
        _scores(distances, ripples, sensitivity, scores[i].reshape(-1))
