"""The standard test of robust PCA."""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.errors import InputError


class Planted(NamedTuple):
    """A float64 `matrix`, and the `low_rank` and `sparse` parts that sum to it."""

    matrix: Array
    low_rank: Array
    sparse: Array


def planted(
    rows: int = 400, columns: int = 400, *, rank: int = 12, corrupt: float = 0.08, seed: int = 0
) -> Planted:
    """Draw a low-rank matrix with gross errors at random places.

    Args:
        rows: The number of rows.
        columns: The number of columns.
        rank: The rank of the low-rank part, a product of Gaussian factors with entries of
            variance 1.
        corrupt: The share of entries that get an error, uniform between -10 and 10.
        seed: The same seed gives the same matrix.

    Examples:
        >>> matrix, low_rank, sparse = fastbg.datasets.planted(50, 40, rank=3, corrupt=0.1)
        >>> print(matrix.shape, np.linalg.matrix_rank(low_rank), np.count_nonzero(sparse))
        (50, 40) 3 200
    """
    if not 1 <= rank <= min(rows, columns):
        raise InputError(f"rank is {rank}; a {rows}x{columns} matrix takes 1 to its shorter side")
    if not 0 <= corrupt <= 1:
        raise InputError(f"corrupt is {corrupt}; pass a share from 0 to 1")
    rng = np.random.default_rng(seed)
    low_rank = rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, columns)) / rank**0.5
    sparse = np.zeros((rows, columns))
    places = rng.choice(sparse.size, round(corrupt * sparse.size), replace=False)
    sparse.flat[places] = rng.uniform(-10, 10, len(places))
    return Planted(low_rank + sparse, low_rank, sparse)
