"""The online update of a low-rank basis."""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import kernel, prange


class Rates(NamedTuple):
    """How fast a basis moves."""

    forget: float  #: the weight that the past keeps
    ridge: float
    step: float  #: the share of a sample's error that a gradient step removes


@kernel
def update_basis(
    samples: Array,
    coefficients: Array,
    inverse: Array,
    rates: Rates,
    cross: Array,
    basis: Array,
) -> None:
    """Fold `(m, n)` samples and their `(r, n)` coefficients into `cross`, then move `basis`.

    With a step of 0 the basis becomes `cross @ inverse`, the closed form. Otherwise it takes one
    step down the samples' gradient.
    """
    forget, ridge, step = rates.forget, rates.ridge, rates.step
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
