"""The one pass over all pixels that compressed DMD needs."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import kernel, prange

#: Values summed at once: their float32 totals stay in the first-level cache.
_TILE = 4096


@kernel
def add_weighted_rows(rows: Array, weights: Array, out: Array) -> None:
    """Add `weights @ rows` to a float32 vector, with no float copy of the integer rows."""
    for tile in prange((len(out) + _TILE - 1) // _TILE):
        start = tile * _TILE
        total = out[start : start + _TILE]
        for t in range(len(rows)):
            row, weight = rows[t, start : start + _TILE], weights[t]
            for j in range(len(total)):
                total[j] += weight * np.float32(row[j])
