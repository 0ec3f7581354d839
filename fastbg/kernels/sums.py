"""Sums that vectorise, and that yet come out the same in whatever order they are taken.

They add float32 values in float64, so the rounding of the result hides the order.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import summing


@summing
def dot(first: Array, second: Array) -> np.float32:
    """Return the inner product of two float32 vectors."""
    result = 0.0
    for i in range(len(first)):
        result += np.float64(first[i]) * np.float64(second[i])
    return np.float32(result)


@summing
def total(values: Array) -> np.float32:
    """Return the sum of a float32 vector."""
    result = 0.0
    for i in range(len(values)):
        result += np.float64(values[i])
    return np.float32(result)
