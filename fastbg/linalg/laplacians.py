"""STRPCA's two graphs, as SciPy matrices.

Each vertex chooses its k nearest others, with weights `exp(-d^2 / (2 sigma^2))`, where sigma is the
mean distance to a chosen neighbour. With W the mean of those weights and their transpose, and Deg
its row sums, the Laplacian is `I - Deg^-1/2 W Deg^-1/2`.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fastbg._core.arrays import Array
from fastbg._core.clip import frame_layout
from fastbg._core.memory import require_memory
from fastbg._core.threads import thread_limit
from fastbg.errors import InputError
from fastbg.linalg.checks import finite_floats, require_count, require_window
from fastbg.linalg.graphs import (
    NEIGHBOURS,
    PATCH_SIZE,
    WINDOW,
    FrameGraph,
    WholeFrameGraph,
    WindowGraph,
    patch_graph_bytes,
)
from fastbg.linalg.layout import planar


def _laplacian(edges: sparse.sparray) -> sparse.csr_array:
    """Return `I - A`, given each of A's edges in one direction."""
    laplacian = sparse.csr_array(sparse.eye_array(edges.shape[0]) - edges - edges.T)
    laplacian.eliminate_zeros()
    return laplacian


def _listed(index: Array, weights: Array) -> sparse.coo_array:
    rows = np.repeat(np.arange(len(index)), index.shape[1])
    return sparse.coo_array((weights.ravel(), (rows, index.ravel())), shape=(len(index),) * 2)


def _unit_video(frames: Array) -> Array:
    """Lay frames out for the graphs, at a scale whose squares neither overflow nor vanish."""
    layout = frame_layout(frames.shape, matrix=True, min_frames=1)
    return planar(frames.reshape(layout), max(frames.max(), -frames.min()) or 1.0)


def frame_graph(
    video: ArrayLike,
    *,
    neighbours: int = NEIGHBOURS,
    exact: bool | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> sparse.csr_array:
    """Return the `(T, T)` normalised Laplacian of the graph that joins similar frames.

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`, or a matrix of one frame a row.
        neighbours: How many others each frame chooses.
        exact: False searches with PyNNDescent. By default, that is for over 2,000 frames.
        seed: For PyNNDescent.
        threads: The most threads to use.

    Examples:
        >>> video = np.stack([np.full((8, 8, 3), level, np.uint8) for level in (10, 200, 12, 202)])
        >>> laplacian = fastbg.linalg.frame_graph(video, neighbours=1)
        >>> np.argwhere(laplacian.toarray() < 0).tolist()  # dark joins dark, and bright bright
        [[0, 2], [1, 3], [2, 0], [3, 1]]
    """
    require_count(neighbours=neighbours)
    require_count(0, seed=seed)
    with thread_limit(threads):
        frames = _unit_video(finite_floats(video, "the video"))
        if len(frames) == 1:
            return sparse.csr_array((1, 1))
        graph = FrameGraph.of(frames, neighbours, exact=exact, seed=seed)
    return _laplacian(_listed(graph.index, graph.weights))


def patch_graph(
    frame: ArrayLike,
    *,
    neighbours: int = NEIGHBOURS,
    patch_size: int = PATCH_SIZE,
    window: int | None = WINDOW,
    seed: int = 0,
    threads: int | None = None,
) -> sparse.csr_array:
    """Return the `(H W, H W)` normalised Laplacian of the graph that joins similar pixels.

    Pixels are numbered row by row, and compared by the patches around them, mirrored at the border.

    Args:
        frame: `(H, W)` or `(H, W, C)`.
        neighbours: How many others each pixel chooses.
        patch_size: The side of a patch, in pixels.
        window: The odd side of the square that is searched. `None` searches the whole frame, with
            PyNNDescent if it has over 2,000 pixels.
        seed: For PyNNDescent.
        threads: The most threads to use.

    Examples:
        >>> frame = np.zeros((8, 8, 3), np.uint8)
        >>> frame[4:] = 200  # pixels 32 to 63
        >>> laplacian = fastbg.linalg.patch_graph(frame, neighbours=2, patch_size=1)
        >>> laplacian.shape, laplacian[:32, :32].nnz > 32, laplacian[:32, 32:].nnz  # none crosses
        ((64, 64), True, 0)
    """
    require_count(neighbours=neighbours, patch_size=patch_size)
    require_count(0, seed=seed)
    require_window(window)
    picture = finite_floats(frame, "the frame")
    if picture.ndim not in (2, 3):
        raise InputError(f"the frame has shape {picture.shape}; pass (H, W) or (H, W, C)")
    with thread_limit(threads):
        video = _unit_video(picture[None])
        pixels = video[0, 0].size
        if pixels == 1:
            return sparse.csr_array((1, 1))
        require_memory(2 * patch_graph_bytes(video.shape, neighbours, patch_size, window))
        if window is None:
            whole = WholeFrameGraph.of(video, neighbours, patch_size, seed)
            return _laplacian(_listed(whole.index[0], whole.weights[0]))
        graph = WindowGraph.of(video, neighbours, patch_size, window)
    edge, pixel = np.nonzero(graph.weights[0])
    ends = pixel, pixel + graph.shifts[edge]
    return _laplacian(sparse.coo_array((graph.weights[0, edge, pixel], ends), shape=(pixels,) * 2))
