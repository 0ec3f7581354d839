"""Nearest-neighbour graphs over frames and over patches.

Each is held as its normalised adjacency A, whose Laplacian is `I - A`. Video is `(T, C, H, W)`.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import lend_pool, thread_count
from fastbg._core.lanes import BLOCK_VALUES, for_each, spans
from fastbg._core.memory import require_memory
from fastbg.kernels import graph, patches
from fastbg.linalg.spectral import gram, gram_bytes

#: The paper's number of neighbours and side of a patch, in pixels.
NEIGHBOURS, PATCH_SIZE = 10, 8
#: The side of the search window, in pixels: 48 candidates for the 10 places.
WINDOW = 7
#: Up to this many points, exact search through the Gram matrix is as fast as PyNNDescent.
EXACT_POINTS = 2000


class Graph(Protocol):
    """A graph over the values of a video."""

    def add_neighbours(self, values: Array, factor: float, out: Array) -> None:
        """Add `factor * A @ values` to `out`. Both are C-ordered `(T, C, H, W)` of one dtype."""


def nearest(points: Array, k: int, *, exact: bool | None, seed: int) -> tuple[Array, Array]:
    """Return the indices of the `k` rows nearest to each row, and the distances to them."""
    count = len(points)
    k = min(k, count - 1)
    if exact is None:
        exact = count <= EXACT_POINTS
    if not exact and count > k + 1:
        return _approximate_nearest(points, k, seed)
    require_memory(gram_bytes(count))
    products = gram(points)
    lengths = products.diagonal()
    squares = lengths[:, None] + lengths - 2 * products
    # What is left between equal rows is rounding, which must not choose or weigh neighbours.
    squares[squares < 1e-13 * lengths.max()] = 0
    np.fill_diagonal(squares, np.inf)
    # Among equals the first wins. Only the few that can are put in order.
    rows, columns = np.nonzero(squares <= np.partition(squares, k - 1, axis=1)[:, [k - 1]])
    ranked = columns[np.lexsort((squares[rows, columns], rows))]
    index = ranked[np.searchsorted(rows, np.arange(count))[:, None] + np.arange(k)]
    return index.astype(np.int32), np.sqrt(np.take_along_axis(squares, index, axis=1))


def _approximate_nearest(points: Array, k: int, seed: int) -> tuple[Array, Array]:
    with lend_pool():
        from pynndescent import NNDescent  # slow to import, and slower to compile

        # One job: with more, the result depends on their number.
        search = NNDescent(points, n_neighbors=k + 1, random_state=seed, n_jobs=1)
    index, distances = search.neighbor_graph
    # Among equal points, a point need not be its own first neighbour.
    others = np.argsort(index == np.arange(len(points))[:, None], axis=1, kind="stable")[:, :k]
    index, distances = (np.take_along_axis(a, others, axis=1) for a in (index, distances))
    # A place that the search left empty repeats the nearest neighbour.
    found = index >= 0
    return np.where(found, index, index[:, :1]), np.where(found, distances, distances[:, :1])


def _edge_weights(index: Array, distances: Array) -> Array:
    weights = np.empty(index.shape)
    graph.knn_weights(index, distances.astype(np.float64), np.empty(index.shape[:2]), weights)
    return weights


def _padded(video: Array, patch_size: int) -> Array:
    margins = (patch_size // 2, (patch_size - 1) // 2)
    return np.pad(video.astype(np.float32), ((0, 0), (0, 0), margins, margins), mode="symmetric")


@dataclass(frozen=True)
class FrameGraph:
    """Joins each frame to the frames most like it."""

    index: Array  #: `(T, k)`
    weights: Array  #: `(T, k)`, each for both directions of its edge

    @classmethod
    def of(
        cls, video: Array, neighbours: int = NEIGHBOURS, *, exact: bool | None = None, seed: int = 0
    ) -> FrameGraph:
        """Build the graph of two or more frames."""
        index, distances = nearest(
            video.reshape(len(video), -1), neighbours, exact=exact, seed=seed
        )
        return cls(index, _edge_weights(index[None], distances[None])[0])

    def add_neighbours(self, values: Array, factor: float, out: Array) -> None:
        weights = (factor * self.weights).astype(values.dtype)
        rows = len(values), -1
        graph.add_row_neighbours(self.index, weights, values.reshape(rows), out.reshape(rows))


@dataclass(frozen=True)
class WindowGraph:
    """Joins each pixel to those with the most similar patches in a window around it."""

    shifts: Array  #: `(edges,)`, from a pixel to its candidate in the flattened frame
    weights: Array  #: `(T, edges, H * W)`

    @classmethod
    def of(
        cls,
        video: Array,
        neighbours: int = NEIGHBOURS,
        patch_size: int = PATCH_SIZE,
        window: int = WINDOW,
    ) -> WindowGraph:
        """Build the graph of each frame, of two or more pixels."""
        frames, channels, height, width = video.shape
        offsets = _half_window(window, height, width)
        shifts = offsets @ (width, 1)
        weights = np.zeros((frames, len(offsets), height * width), np.float32)

        def build(span: slice) -> None:
            part = weights[span]
            padded = _padded(video[span], patch_size).reshape(len(part), channels, -1)
            squares, sigmas = np.empty_like(part), np.empty(len(part))
            patches.patch_distances(padded, width, patch_size, offsets, squares)
            patches.choose_neighbours(
                squares, squares.view(np.int32), shifts, neighbours, part, sigmas
            )
            # Where sigma is 0 so is every chosen distance, and any divisor gives weights of 1.
            spread = np.maximum(2 * sigmas**2, 1e-30).astype(np.float32)[:, None, None]
            np.minimum(squares, spread * np.float32(graph.MAX_EXPONENT), out=squares)
            squares *= -1 / spread
            part *= np.exp(squares, out=squares)
            patches.normalise_planes(part, shifts)

        for_each(build, spans(frames, BLOCK_VALUES // weights[0].size))
        return cls(shifts, weights)

    def add_neighbours(self, values: Array, factor: float, out: Array) -> None:
        planes = *values.shape[:2], -1
        patches.add_plane_neighbours(
            self.weights,
            self.shifts,
            values.dtype.type(factor),
            values.reshape(planes),
            out.reshape(planes),
        )


def patch_graph_bytes(
    shape: tuple[int, ...], neighbours: int, patch_size: int, window: int | None
) -> int:
    """Return about the memory that the patch graphs of a video take, with their building."""
    frames, channels, height, width = shape
    if window is None:  # an index, a distance and a weight for each edge, and one frame's patches
        return height * width * (frames * neighbours * 32 + channels * patch_size**2 * 8)
    edges = min(window, 2 * height) * min(window, 2 * width) // 2
    padded = channels * (height + patch_size) * (width + patch_size)
    return 4 * (height * width * edges * (frames + thread_count()) + padded * thread_count())


def _half_window(window: int, height: int, width: int) -> Array:
    """List the offsets to later pixels, the closest first, so that they win ties."""
    down, across = min(window // 2, height - 1), min(window // 2, width - 1)
    offsets = [
        (y, x) for y in range(down + 1) for x in range(-across, across + 1) if (y, x) > (0, 0)
    ]
    return np.array(sorted(offsets, key=lambda offset: offset[0] ** 2 + offset[1] ** 2), np.int64)


@dataclass(frozen=True)
class WholeFrameGraph:
    """Joins each pixel to those with the most similar patches anywhere in its frame."""

    index: Array  #: `(T, H * W, k)`
    weights: Array  #: `(T, H * W, k)`, each for both directions of its edge

    @classmethod
    def of(
        cls, video: Array, neighbours: int = NEIGHBOURS, patch_size: int = PATCH_SIZE, seed: int = 0
    ) -> WholeFrameGraph:
        """Build the graph of each frame, of two or more pixels."""
        _, channels, height, width = video.shape
        points = np.empty((height, width, channels * patch_size**2), np.float32)
        found = []
        for frame in video:
            patches.extract_patches(_padded(frame[None], patch_size)[0], patch_size, points)
            found.append(
                nearest(points.reshape(height * width, -1), neighbours, exact=None, seed=seed)
            )
        index, distances = map(np.stack, zip(*found, strict=True))
        return cls(index, _edge_weights(index, distances))

    def add_neighbours(self, values: Array, factor: float, out: Array) -> None:
        planes = *values.shape[:2], -1
        graph.add_pixel_neighbours(
            self.index, self.weights, factor, values.reshape(planes), out.reshape(planes)
        )
