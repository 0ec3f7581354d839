"""Type names shared by every layer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

#: Called as `progress(done, total)`. An exception raised in it cancels the work.
type Progress = Callable[[int, int], object]


def cast(values: Array, dtype: np.dtype) -> Array:
    """Return floats as the nearest values of `dtype`."""
    if dtype.kind == "f":
        return values.astype(dtype, copy=False)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    nearest = np.rint(values)
    return np.fmin(np.fmax(nearest, low, out=nearest), high, out=nearest).astype(dtype)
