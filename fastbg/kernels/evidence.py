"""The evidence of each pixel in a window around some seeds.

A difference is tolerated if it is within the noise, or small beside the contrast of what is in the
window: strong objects bring halos, ringing and soft shadows, and faint ones do not.
"""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, serial
from fastbg.kernels.blocks import BLOCK, PIXEL
from fastbg.kernels.filters import box_blur
from fastbg.kernels.residuals import LitFrame, is_chroma, opponent, row_at, subtract_row
from fastbg.kernels.sums import total

#: The step in the guide at which an edge of the graph keeps a quarter of its weight.
ALIKE = 7.0
_ONE = np.float32(1)
#: The floats in a vector.
_LANES = 8


class Weighing(NamedTuple):
    """`scene.tuning` explains these."""

    deviations: float
    shade: float
    floor: float
    chroma: float
    smear: float
    contrast_share: float
    pedestal: float
    faint: float
    blurred_share: float
    guide_noise: float
    least_step: float


class Window(NamedTuple):
    """A box of whole blocks, cut to the frame."""

    top: int
    left: int
    height: int
    width: int


class Tolerances(NamedTuple):
    """What is tolerated in a window, noise aside."""

    contrast: float  #: its largest residual
    black: float  #: the level of the darkest thing known, less the pedestal
    pedestal: float
    shade: float  #: the tolerated share of the brightness above black
    floor: float  #: the tolerated levels


class FrameNoise(NamedTuple):
    """The noise of a scene's blocks, as one frame has it."""

    variances: Array
    detail: Array
    disturbance: Array
    amplification: float  #: of the variances, by the exposure


@inner
def tolerance(tolerances: Tolerances, brightness: float) -> float:
    """Return the change of luma that is tolerated at this level."""
    shade = tolerances.shade * (brightness - tolerances.black)
    return np.sqrt(tolerances.floor**2 + shade**2)


@serial
def cut_out(
    frame: LitFrame, window: Window, cell: int, white: float, tolerances: Tolerances
) -> tuple[Array, Array]:
    """Return a window's residuals, and its background above black, as `opponent` planes."""
    (channels, _, width), left = frame.levels.shape, np.uint64(window.left)
    size = window.height * window.width
    # Rows are worked on to a whole number of vectors. Each runs on into the next, which then
    # overwrites that, and the last one into the next plane, which it must not.
    count = min(-(-window.width // _LANES) * _LANES, width - window.left)
    both = np.empty((2, channels, size), np.float32)
    changes, lit, residuals = both[0], both[1], np.empty((channels, count), np.float32)
    least, black = np.float32(tolerances.pedestal / 2), np.float32(tolerances.black)
    for y in range(window.height):
        row, first = row_at(frame.lighting, window.top + y, cell, white), y * window.width
        subtract_row(frame, row, window.left, count, residuals)
        start, length = np.uint64(first), min(count, size - first)
        for c in range(channels):
            for x in range(length):
                changes[c, start + np.uint64(x)] = residuals[c, x]
                lit[c, start + np.uint64(x)] = frame.levels[c, row.y, left + np.uint64(x)]
    for i in range(size if channels >= 3 else 0):
        luma, warmth, tint = opponent(lit[0, i], lit[1, i], lit[2, i])
        lit[0, i], lit[1, i], lit[2, i] = luma, warmth - changes[1, i], tint - changes[2, i]
    for i in range(size):
        lit[0, i] = max(lit[0, i] - changes[0, i] - black, least)
    for c in range(3 if channels >= 3 else 1, channels):
        for i in range(size):
            lit[c, i] = lit[c, i] - changes[c, i]
    shape = channels, window.height, window.width
    return changes.reshape(shape), lit.reshape(shape)


@inner
def _spread(
    noise: FrameNoise, scale: int, c: int, row: int, first: int, side: int, out: Array
) -> None:
    """Write the variance of each block in a row, from the `first` on, for each of its pixels."""
    variances = noise.variances[scale * (len(noise.variances) // 3) + c, row]
    flat, steep = noise.disturbance[scale, 0], noise.disturbance[scale, 1]
    for column in range(len(out) // side):
        at, x = np.uint64(first + column), column * side
        variance = (
            np.float32(noise.amplification) * variances[at] + flat + steep * noise.detail[row, at]
        )
        while x < (column + 1) * side:  # too short to vectorise
            out[np.uint64(x)], x = variance, x + 1


@serial
def _distances(
    differences: Array,
    lit: Array,
    noise: FrameNoise,
    scale: int,
    window: Window,
    tolerances: Tolerances,
    side: int,
    rule: Weighing,
    out: Array,
) -> float:
    """Raise `out` to the squared Mahalanobis distances, and return the typical deviation of luma.

    The tolerated covariance is diagonal, plus a shading along the background's own colour.
    """
    channels, height, width = differences.shape
    weights = np.empty((channels, -(-width // side) * side), np.float32)
    sums, precision, blocks = np.empty((3, width), np.float32), 0.0, 0
    least = max(tolerances.floor, rule.blurred_share * tolerances.contrast if scale == BLOCK else 0)
    for y in range(height):
        for c in range(channels if y % side == 0 else 0):
            _spread(
                noise, scale, c, (window.top + y) // side, window.left // side, side, weights[c]
            )
            for x in range(0, width if c == 0 else 0, side):
                precision, blocks = precision + 1 / weights[c, x], blocks + 1
            floor = np.float32((least * (rule.chroma if is_chroma(c, channels) else 1)) ** 2)
            for x in range(width):
                weights[c, x] = _ONE / (np.float32(rule.deviations**2) * weights[c, x] + floor)
        for x in range(width):
            sums[0, x], sums[1, x], sums[2, x] = 0, 0, 1
        for c in range(channels):
            shade = np.float32(tolerances.shade if c == 0 or is_chroma(c, channels) else 0)
            for x in range(width):
                weighted, shading = differences[c, y, x] * weights[c, x], shade * lit[c, y, x]
                sums[0, x] += weighted * differences[c, y, x]
                sums[1, x] += weighted * shading
                sums[2, x] += weights[c, x] * shading * shading
        for x in range(width):
            distance = sums[0, x] - sums[1, x] * sums[1, x] / sums[2, x]
            # Blurring has softened the edges, and squaring makes them steep again.
            out[y, x] = max(out[y, x], distance * distance if scale == BLOCK else distance)
    return np.sqrt(blocks / precision)


@serial
def weigh(
    differences: Array,
    lit: Array,
    noise: FrameNoise,
    window: Window,
    tolerances: Tolerances,
    radius: int,
    rule: Weighing,
) -> tuple[Array, Array]:
    """Return the evidence, from 0 to 255, and the int8 guide: the differences over the light.

    The evidence is `d / (1 + d)` for a squared distance `d`. Where objects are faint, that of
    their blurred differences counts too.
    """
    channels, height, width = differences.shape
    distances, where = np.zeros((height, width), np.float32), (window, tolerances, 2 * radius, rule)
    deviation = _distances(differences, lit, noise, np.int64(PIXEL), *where, distances)
    if tolerances.contrast < rule.faint * deviation:
        blurred = np.empty_like(differences)
        for c in range(channels):
            box_blur(differences[c], radius, blurred[c])
        _distances(blurred, lit, noise, np.int64(BLOCK), *where, distances)
    evidence, guide = np.empty((height, width), np.uint8), np.empty(differences.shape, np.int8)
    flat, out = distances.reshape(-1), evidence.reshape(-1)
    for i in range(len(flat)):
        out[i] = np.int32(np.float32(255) * flat[i] / (_ONE + flat[i]))
    light, changes = lit[0].reshape(-1), differences.reshape(channels, -1)
    brightness = total(light) / len(light)
    step = np.hypot(
        tolerance(tolerances, brightness + tolerances.black), rule.guide_noise * deviation
    )
    unit = np.float32(ALIKE / max(step / brightness, rule.least_step))
    for i in range(len(flat)):
        flat[i] = unit / (light[i] + np.float32(0.5) * max(changes[0, i], -light[i]))
    for c in range(channels):
        plane = guide[c].reshape(-1)
        for i in range(len(flat)):
            plane[i] = np.int32(
                min(max(changes[c, i] * flat[i], np.float32(-127)), np.float32(127))
            )
    return evidence, guide
