"""The element-wise steps of the ADMM loop, fused into one pass.

Arrays are `(rows, n)`. The multiplier Y is not stored. It is implied by the target of the next
low-rank step, `data - sparse + Y / mu`, which saves an array and a pass.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import kernel, prange, serial, summing


@serial
def soft(value: float, threshold: float) -> float:
    """Move `value` towards 0 by `threshold`, and stop at 0."""
    return value - min(max(value, -threshold), threshold)


@summing
def _sparse_row(
    data: Array,
    low_rank: Array,
    sparse: Array,
    target: Array,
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
        multiplier = target[i] - data[i] + sparse[i]
        new = damping * soft(gap + multiplier + pull_scale * pull[i], threshold * weights[i])
        # A missing value follows the low-rank part, and has no foreground.
        new = new if known else zero
        error = gap - new if known else zero
        moved = new - sparse[i] if known else gap
        target[i] = data[i] - new + (multiplier + error) * decay if known else low_rank[i]
        sparse[i] = new
        if not known:
            data[i] = low_rank[i]
        residual += error * error
        change += moved * moved
        support = np.int32(support + np.int32(new != 0))
    sums[0], sums[1], sums[2] = residual, change, support


@kernel
def sparse_step(
    data: Array,
    low_rank: Array,
    sparse: Array,
    target: Array,
    weights: Array,
    pull: Array,
    constants: Array,
    sums: Array,
) -> None:
    """Update the sparse part and the target in place.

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
            target[row],
            weights[row * len(weights) // rows],
            pull[row * len(pull) // rows],
            constants,
            sums[row],
        )
