"""The online update of a low-rank basis."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import kernel, prange


@kernel
def update_basis(
    samples: Array,
    coefficients: Array,
    inverse: Array,
    rates: tuple[float, float, float],
    cross: Array,
    basis: Array,
) -> None:
    """Fold `(m, n)` samples and their `(r, n)` coefficients into `cross`, then move `basis`.

    `rates` holds the forgetting factor, the ridge and the step. With a step of 0 the basis becomes
    `cross @ inverse`, the closed form. Otherwise it takes one step down the samples' gradient.
    """
    forget, ridge, step = rates
    rank, count = coefficients.shape
    for row in prange(len(basis)):
        for k in range(rank):
            cross[row, k] *= forget
            for j in range(count):
                cross[row, k] += samples[row, j] * coefficients[k, j]
        if step == 0:
            for k in range(rank):
                basis[row, k] = 0
                for other in range(rank):
                    basis[row, k] += cross[row, other] * inverse[other, k]
            continue
        for j in range(count):
            error, length = np.float64(samples[row, j]), ridge
            for k in range(rank):
                error -= basis[row, k] * coefficients[k, j]
                length += coefficients[k, j] * coefficients[k, j]
            for k in range(rank):
                basis[row, k] += step * error * coefficients[k, j] / length
