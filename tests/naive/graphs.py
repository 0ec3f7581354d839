"""STRPCA's graphs in plain NumPy and SciPy, with no loop over pixels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, sparse
from scipy.spatial.distance import cdist


def laplacian(index, distances):
    """The normalised Laplacian of lists of neighbours. An infinite distance is no neighbour."""
    rows, places = np.nonzero(np.isfinite(distances))
    d, count = distances[rows, places], len(index)
    sigma = d.mean() if len(d) else 0
    weights = np.exp(-(d**2) / (2 * sigma**2)) if sigma else np.ones(len(d))
    a = sparse.csr_array((weights, (rows, index[rows, places])), shape=(count, count))
    a = (a + a.T) / 2
    degrees = a.sum(axis=1)
    scale = sparse.diags_array(np.where(degrees > 0, degrees, np.inf) ** -0.5)
    return sparse.csr_array(sparse.diags_array((degrees > 0) * 1.0) - scale @ a @ scale)


def knn_graph(points, k=10):
    """Join each row of `points` to its k nearest."""
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    index = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return laplacian(index, np.take_along_axis(distances, index, axis=1))


def frame_graph(video, k=10):
    return knn_graph(video.reshape(len(video), -1), k)


def _padded(frame, size):
    margins = size // 2, (size - 1) // 2
    return np.pad(np.atleast_3d(frame).astype(float), (margins, margins, (0, 0)), "symmetric")


def whole_frame_graph(frame, k=10, size=8):
    patches = sliding_window_view(_padded(frame, size), (size, size), axis=(0, 1))
    return knn_graph(patches.reshape(frame.shape[0] * frame.shape[1], -1), k)


def window_graph(frame, k=10, size=8, window=7):
    height, width = frame.shape[:2]
    padded, reach = _padded(frame, size), range(-(window // 2), window // 2 + 1)
    offsets = [(dy, dx) for dy in reach for dx in reach if (dy, dx) != (0, 0)]
    y, x = np.ogrid[:height, :width]
    squares = []
    for dy, dx in offsets:
        step = ((padded - np.roll(padded, (-dy, -dx), axis=(0, 1))) ** 2).sum(axis=2)
        box = ndimage.uniform_filter(step, size)[size // 2 :, size // 2 :][:height, :width]
        inside = (y + dy >= 0) & (y + dy < height) & (x + dx >= 0) & (x + dx < width)
        squares.append(np.where(inside, box.clip(0) * size**2, np.inf).ravel())
    squares = np.stack(squares, axis=1)
    chosen = np.argpartition(squares, min(k, len(offsets)) - 1, axis=1)[:, :k]
    index = np.arange(height * width)[:, None] + (np.array(offsets) @ (width, 1))[chosen]
    return laplacian(index, np.sqrt(np.take_along_axis(squares, chosen, axis=1)))
