"""A batch of frames as a matrix on any device, read in blocks so that it is never copied whole."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.lanes import BLOCK_VALUES, spans, spread
from fastbg.device import namespace
from fastbg.kernels.combine import add_weighted_rows

#: Values in one block on a device: enough to fill a GPU, at 256 MB as float32.
DEVICE_BLOCK_VALUES = 2**26
#: The median picture is taken over at most this many frames, spread over the batch.
_MEDIAN_FRAMES = 31


def median(stack: Any) -> Any:
    """Return the median along the first axis. The standard has no such function."""
    xp, count = namespace(stack), stack.shape[0]
    if count > 2:
        stack = xp.sort(stack, axis=0, stable=False)
    return (stack[(count - 1) // 2, ...] + stack[count // 2, ...]) / 2


class Pixels:
    """`(T, ...)` frames as a matrix of one frame a row."""

    def __init__(self, frames: Any) -> None:
        self.xp = xp = namespace(frames)
        self.matrix = xp.reshape(frames, (frames.shape[0], -1))
        self.count, self.size = self.matrix.shape
        self.dtype = xp.float64 if frames.dtype == xp.float64 else xp.float32
        self.is_float = xp.isdtype(frames.dtype, "real floating")

    def put(self, values: Array, dtype: Any = None) -> Any:
        """Return a NumPy array on the frames' device."""
        return self.xp.asarray(np.array(values), dtype=dtype, device=self.matrix.device)

    def blocks(self, function: Callable[[slice], Any], width: int | None = None) -> Iterator[Any]:
        """Yield `function(columns)` for each block of columns, in order."""
        if self.xp is np:
            return spread(function, spans(self.size, width or BLOCK_VALUES // self.count))
        return map(function, spans(self.size, width or DEVICE_BLOCK_VALUES // self.count))

    def read(self, columns: slice | Array, unseen: float = math.nan) -> Any:
        """Return these columns as floats. NaN becomes its pixel's mean, or if none, `unseen`."""
        xp = self.xp
        if isinstance(columns, slice):
            block = self.matrix[:, columns]
        else:
            block = xp.take(self.matrix, self.put(columns), axis=1)
        block = xp.astype(block, self.dtype, copy=False)
        if self.is_float and xp.any(missing := xp.isnan(block)):
            known = xp.sum(xp.astype(~missing, self.dtype), axis=0)
            total = xp.sum(xp.where(missing, xp.zeros_like(block), block), axis=0)
            mean = xp.where(known > 0, total / xp.clip(known, min=1.0), xp.full_like(total, unseen))
            block = xp.where(missing, mean, block)
        return block

    def read_with_median(self, columns: slice | Array) -> Any:
        """Return these columns with no NaN, and with one more row, the median over time."""
        block = self.read(columns, unseen=0.0)
        sample = block[:: math.ceil(self.count / _MEDIAN_FRAMES), :]
        return self.xp.concat([block, median(sample)[None, :]])

    def combine(self, weights: Array) -> Any:
        """Return `weights @ matrix`, one picture for each row of real weights."""
        if self.xp is np and not self.is_float and len(weights) == 1:
            picture = np.zeros((1, self.size), np.float32)
            add_weighted_rows(self.matrix, weights[0].astype(np.float32), picture[0])
            return picture
        left = self.put(weights, self.dtype)
        return self.xp.concat(list(self.blocks(lambda cut: left @ self.read(cut))), axis=1)
