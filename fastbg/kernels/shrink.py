"""The element-wise steps of the ADMM loop, each fused into one pass.

Arrays are `(rows, n)`. The multiplier is held divided by mu.
"""

import numpy as np

from fastbg.arrays import Array
from fastbg.kernels.jit import kernel, prange, serial


@serial
def soft(value: float, threshold: float) -> float:
    """Move `value` towards 0 by `threshold`, and stop at 0."""
    return value - min(max(value, -threshold), threshold)


@kernel
def low_rank_target(data: Array, sparse: Array, multiplier: Array, out: Array) -> None:
    """Write the array whose singular values are shrunk next."""
    for row in prange(len(data)):
        for i in range(data.shape[1]):
            out[row, i] = data[row, i] - sparse[row, i] + multiplier[row, i]


@serial
def _sparse_row(
    data: Array,
    low_rank: Array,
    sparse: Array,
    multiplier: Array,
    weights: Array,
    pull: Array,
    constants: Array,
    sums: Array,
) -> None:
    threshold, pull_scale, damping, decay = constants[0], constants[1], constants[2], constants[3]
    zero = threshold - threshold  # of the data's dtype, so that the loop stays in it
    residual = change = zero
    support = np.int32(0)
    for i in range(len(data)):
        known = weights[i] > 0
        gap = data[i] - low_rank[i]
        new = damping * soft(gap + multiplier[i] + pull_scale * pull[i], threshold * weights[i])
        # A missing value follows the low-rank part, and has no foreground.
        new = new if known else zero
        error = gap - new if known else zero
        moved = new - sparse[i] if known else gap
        if not known:
            data[i] = low_rank[i]
        sparse[i] = new
        multiplier[i] = (multiplier[i] + error) * decay
        residual += error * error
        change += moved * moved
        support = np.int32(support + np.int32(new != 0))
    sums[0], sums[1], sums[2] = residual, change, support


@kernel
def sparse_step(
    data: Array,
    low_rank: Array,
    sparse: Array,
    multiplier: Array,
    weights: Array,
    pull: Array,
    constants: Array,
    sums: Array,
) -> None:
    """Update the sparse part and the multiplier in place.

    `weights` and `pull` may have fewer rows, each serving a run of the data's. `constants` holds
    the threshold, the factors on `pull` and on the result, and the old mu over the new. Each row
    of `sums` gets the squared residual, the squared change and the count of nonzero values.
    """
    rows = len(data)
    for row in prange(rows):
        _sparse_row(
            data[row],
            low_rank[row],
            sparse[row],
            multiplier[row],
            weights[row * len(weights) // rows],
            pull[row * len(pull) // rows],
            constants,
            sums[row],
        )
