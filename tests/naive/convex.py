"""The minima of the convex objectives, from an independent solver. Only tiny inputs will do."""

import cvxpy as cp
import numpy as np

from tests.naive.graphs import frame_graph, window_graph


def _tensor_nuclear_norm(b, shape, shrink_mean):
    frames, total = shape[0], 0
    for k in range(0 if shrink_mean else 1, frames // 2 + 1):
        wave = np.exp(-2j * np.pi * k * np.arange(frames) / frames)
        real, imag = (cp.reshape(part @ b, shape[1:], order="C") for part in (wave.real, wave.imag))
        if 2 * k % frames == 0:
            total += cp.normNuc(real)
        else:  # this real matrix has each singular value twice, which counts the conjugate slice
            total += cp.normNuc(cp.bmat([[real, -imag], [imag, real]]))
    return total / frames


def _quadratic_form(laplacian, f):
    values, vectors = np.linalg.eigh(laplacian.toarray())
    return cp.sum_squares((vectors * np.sqrt(values.clip(0))).T @ f)


def minimum(x, lam, *, tensor=False, shrink_mean=True, spatial=0, temporal=0, tv=0):
    """Return the least objective and its background, for grey `x` in which NaN is missing."""
    rows = x.reshape(len(x), -1)
    b = cp.Variable(rows.shape)
    f = cp.multiply(~np.isnan(rows), np.nan_to_num(rows) - b)
    total = _tensor_nuclear_norm(b, x.shape, shrink_mean) if tensor else cp.normNuc(b)
    total += lam * cp.sum(cp.abs(f))
    if temporal:
        total += temporal * lam * _quadratic_form(frame_graph(x), f)
    for t, frame in enumerate(x):
        if spatial:
            total += spatial * lam * _quadratic_form(window_graph(frame), f[t])
        if tv:
            picture = cp.reshape(b[t], frame.shape, order="C")
            total += tv * lam * sum(cp.sum(cp.abs(cp.diff(picture, axis=a))) for a in (0, 1))
    return cp.Problem(cp.Minimize(total)).solve("CLARABEL"), b.value.reshape(x.shape)
