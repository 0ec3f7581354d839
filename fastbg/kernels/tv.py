"""Anisotropic total variation, by Beck and Teboulle's fast gradient projection on the dual.

Planes are flattened. A dual is `(2, width + pixels)`: the edges to the right and the edges down,
each after `width` zeros, which stand for the edges above the first row.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import kernel, prange, serial
from fastbg.kernels.sums import dot


@serial
def _primal(target: Array, dual: Array, width: int, weight: float, out: Array) -> None:
    own, left = np.uint64(width), np.uint64(width - 1)
    for i in range(np.uint64(len(out))):
        divergence = dual[0, i + own] - dual[0, i + left] + dual[1, i + own] - dual[1, i]
        out[i] = target[i] + weight * divergence


@serial
def _ascend(image: Array, shift: int, factors: Array, dual: Array, ahead: Array) -> None:
    """Step the edges of one direction along the image's gradient, clip them and extrapolate."""
    rate, momentum, one = factors[0], factors[1], factors[2]
    there, edge = np.uint64(shift), np.uint64(len(dual) - len(image))
    for i in range(np.uint64(len(image) - shift)):
        new = min(max(ahead[edge + i] + rate * (image[there + i] - image[i]), -one), one)
        ahead[edge + i] = new + momentum * (new - dual[edge + i])
        dual[edge + i] = new


@serial
def _denoise(target: Array, width: int, weight: float, steps: int, dual: Array, out: Array) -> None:
    """Minimise `weight TV(out) + |out - target|^2 / 2`, starting from `dual` and updating it."""
    ahead, factors = dual.copy(), np.empty(3, target.dtype)
    right, down, right_ahead, down_ahead = dual[0], dual[1], ahead[0], ahead[1]
    t = 1.0
    for _ in range(steps):
        next_t = (1 + np.sqrt(1 + 4 * t * t)) / 2
        factors[0], factors[1], factors[2] = 1 / (8 * weight), (t - 1) / next_t, 1
        _primal(target, ahead, width, weight, out)
        _ascend(out, 1, factors, right, right_ahead)
        for last in range(2 * width - 1, len(right), width):  # no edge joins one row to the next
            right[last] = right_ahead[last] = 0
        _ascend(out, width, factors, down, down_ahead)
        t = next_t
    _primal(target, dual, width, weight, out)


@kernel
def tv_step(
    low_rank: Array,
    width: int,
    steps: int,
    constants: Array,
    duals: Array,
    state: Array,
    sums: Array,
) -> None:
    """Update the smooth copy of each plane of `low_rank`, `(planes, pixels)`, and its multiplier.

    `constants` holds TV's weight over mu, and the old mu over the new. `state` is
    `(2, planes, pixels)`: the multiplier over mu, and the copy plus that. `sums` gets each copy's
    squared distance from its plane.
    """
    weight, decay, pixels = constants[0], constants[1], low_rank.shape[1]
    for plane in prange(len(low_rank)):
        target, copy = np.empty(pixels, low_rank.dtype), np.empty(pixels, low_rank.dtype)
        for i in range(pixels):
            target[i] = low_rank[plane, i] - state[0, plane, i]
        _denoise(target, width, weight, steps, duals[plane], copy)
        for i in range(pixels):
            error = copy[i] - low_rank[plane, i]
            multiplier = (state[0, plane, i] + error) * decay
            state[0, plane, i], state[1, plane, i] = multiplier, copy[i] + multiplier
            target[i] = error
        sums[plane] = dot(target, target)


@kernel
def average(one: Array, other: Array, out: Array) -> None:
    """Write the mean of two `(rows, n)` arrays."""
    for row in prange(len(out)):
        for i in range(out.shape[1]):
            out[row, i] = (one[row, i] + other[row, i]) * np.float32(0.5)
