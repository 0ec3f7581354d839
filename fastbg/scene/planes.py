"""Filters over the last two axes of small arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastbg._core.arrays import Array
from fastbg.kernels.filters import box_blur


def blurred(planes: Array, radius: int) -> Array:
    """Return the float32 mean of the square around each value."""
    planes = np.ascontiguousarray(planes, np.float32)
    out = np.empty_like(planes)
    for index in np.ndindex(planes.shape[:-2]):
        box_blur(planes[index], radius, out[index])
    return out


def highest_nearby(planes: Array, radius: int = 1) -> Array:
    """Return the largest value in the square around each one."""
    for _ in range(2 * radius):
        wider = planes.copy()
        np.maximum(wider[..., 1:, :], planes[..., :-1, :], out=wider[..., 1:, :])
        np.maximum(wider[..., :-1, :], planes[..., 1:, :], out=wider[..., :-1, :])
        planes = wider.swapaxes(-1, -2)
    return np.ascontiguousarray(planes)


def sorted_around(planes: Array, radius: int) -> Array:
    """Return the values in the square around each one of `(n, h, w)`, sorted along a new axis."""
    side, beyond = 2 * radius + 1, ((0, 0), (radius, radius), (radius, radius))
    around = sliding_window_view(np.pad(planes, beyond, "symmetric"), (side, side), axis=(1, 2))
    return np.sort(around.reshape(*planes.shape, -1))


def enlarged(planes: Array, factor: int, shape: Sequence[int]) -> Array:
    """Repeat the values, and cut the planes to the last two of `shape`."""
    wide = planes.repeat(factor, axis=-1)[..., : shape[-1]]
    return np.ascontiguousarray(wide.repeat(factor, axis=-2)[..., : shape[-2], :])
