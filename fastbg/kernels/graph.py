"""Graphs held as lists of nearest neighbours: their weights, and products with them.

`index` and `weights` are `(graphs, vertices, k)`. An entry stands for the edge in both directions.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import kernel, prange, serial

#: The most that d^2 / (2 sigma^2) may be, so that no weight underflows and cuts a vertex off.
MAX_EXPONENT = 60.0
#: Columns that one thread takes through every edge, while they are in its cache.
_COLUMNS = 1024


@serial
def _weigh(index: Array, distances: Array, degrees: Array, weights: Array) -> None:
    vertices, k = index.shape
    total = 0.0
    for vertex in range(vertices):
        degrees[vertex] = 0
        for j in range(k):
            total += distances[vertex, j]
    sigma = total / (vertices * k)
    for vertex in range(vertices):
        for j in range(k):
            exponent = 0.5 * (distances[vertex, j] / sigma) ** 2 if sigma > 0 else 0.0
            weights[vertex, j] = np.exp(-min(exponent, MAX_EXPONENT))
            degrees[vertex] += weights[vertex, j]
            degrees[index[vertex, j]] += weights[vertex, j]
    for vertex in range(vertices):
        for j in range(k):
            weights[vertex, j] /= np.sqrt(degrees[vertex] * degrees[index[vertex, j]])


@kernel
def knn_weights(index: Array, distances: Array, degrees: Array, weights: Array) -> None:
    """Write the Gaussian weights of the edges, normalised by the degrees at both ends.

    `degrees` is `(graphs, vertices)` of float64 scratch.
    """
    for graph in prange(len(index)):
        _weigh(index[graph], distances[graph], degrees[graph], weights[graph])


@kernel
def add_row_neighbours(index: Array, weights: Array, values: Array, out: Array) -> None:
    """Add `A @ values` to `out`, both `(vertices, n)`, for one graph's `(vertices, k)` lists."""
    columns = values.shape[1]
    for block in prange((columns + _COLUMNS - 1) // _COLUMNS):
        start = np.uint64(block * _COLUMNS)  # unsigned indices let the loops vectorise
        stop = np.uint64(min((block + 1) * _COLUMNS, columns))
        for vertex in range(len(index)):
            for j in range(index.shape[1]):
                other, weight = index[vertex, j], weights[vertex, j]
                for i in range(start, stop):
                    out[vertex, i] += weight * values[other, i]
                for i in range(start, stop):
                    out[other, i] += weight * values[vertex, i]


@kernel
def add_pixel_neighbours(
    index: Array, weights: Array, factor: float, values: Array, out: Array
) -> None:
    """Add `factor * A[t] @ values[t, c]` to `out[t, c]`, both `(graphs, channels, vertices)`."""
    for graph in prange(len(index)):
        for channel in range(values.shape[1]):
            for vertex in range(index.shape[1]):
                for j in range(index.shape[2]):
                    other, weight = index[graph, vertex, j], factor * weights[graph, vertex, j]
                    out[graph, channel, vertex] += weight * values[graph, channel, other]
                    out[graph, channel, other] += weight * values[graph, channel, vertex]
