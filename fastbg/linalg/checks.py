"""Checks on the arguments of the solvers and the graphs."""

import math
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import real_array
from fastbg._core.memory import require_memory
from fastbg.errors import InputError


def require_count(least: int = 1, **values: int) -> None:
    """Refuse each named option that is not a whole number, `least` or more."""
    for name, value in values.items():
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} is {value!r}; pass a whole number, {least} or more")


def require_weight(**values: float) -> None:
    """Refuse each named option that is not a finite number, 0 or more."""
    for name, value in values.items():
        if not 0 <= value < math.inf:
            raise InputError(f"{name} is {value}; pass a finite number, 0 or more")


def require_window(window: int | None) -> None:
    """Refuse a search window that has no centre, or nothing around it."""
    if window is not None and (not isinstance(window, Integral) or window < 3 or window % 2 == 0):
        raise InputError(
            f"window is {window!r}; pass an odd side of 3 or more, or None for the whole frame"
        )


def finite_floats(values: ArrayLike, name: str) -> Array:
    """Return `values` in the dtype that the algebra works in."""
    array = real_array(values, name)
    if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        raise InputError(f"{name} holds NaN or infinities; fill them in first")
    dtype = np.dtype(np.float64 if array.dtype.kind == "f" and array.itemsize >= 8 else np.float32)
    require_memory(array.size * dtype.itemsize)
    return array.astype(dtype, copy=False)
