"""The t-product algebra of Kilmer and Martin, for real tensors of order three.

A tensor is `(T, H, W)`, or with `time_axis=-1` the papers' `(H, W, T)`. After an FFT over time,
each operation is its matrix namesake, slice by slice. float64 stays, and all else becomes float32.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import Options
from fastbg._core.lanes import spread
from fastbg._core.memory import require_memory
from fastbg._core.threads import thread_limit
from fastbg.errors import InputError
from fastbg.linalg.checks import finite_floats, require_weight
from fastbg.linalg.fourier import TimeTransform
from fastbg.linalg.lowrank import TubalStep


def _tensor(values: ArrayLike, time_axis: int) -> Array:
    """Return a time-first, C-ordered copy."""
    Options(time_axis=time_axis)
    tensor = finite_floats(values, "the tensor")
    if tensor.ndim != 3:
        raise InputError(f"the tensor has shape {tensor.shape}; pass one of three dimensions")
    require_memory(3 * tensor.nbytes)
    return np.moveaxis(tensor, time_axis, 0).copy()


def _slices(tensor: Array) -> list[Array]:
    """Return the spectrum's slices, without conjugates. Those that are their own come as reals."""
    spectrum = TimeTransform(tensor.shape, tensor.dtype).forward(tensor)
    return [s.real if 2 * k % len(tensor) == 0 else s for k, s in enumerate(spectrum)]


def _from_slices(slices: list[Array], frames: int, time_axis: int) -> Array:
    out = np.empty((frames, *slices[0].shape), slices[0].dtype)
    transform = TimeTransform(out.shape, out.dtype)
    np.stack(slices, out=transform.spectrum)
    return np.moveaxis(transform.inverse(out), 0, time_axis)


def t_product(
    a: ArrayLike, b: ArrayLike, *, time_axis: int = 0, threads: int | None = None
) -> Array:
    """Return the t-product: a matrix product whose entries are tubes, multiplied by convolution.

    Args:
        a: `(T, m, k)`.
        b: `(T, k, n)`.
        time_axis: 0, or -1 if the tubes lie along the last axis.
        threads: The most threads to use.

    Examples:
        >>> tube, delay = np.reshape([1, 2, 3], (3, 1, 1)), np.reshape([0, 1, 0], (3, 1, 1))
        >>> fastbg.linalg.t_product(tube, delay).ravel().round().tolist()
        [3.0, 1.0, 2.0]
    """
    left, right = _tensor(a, time_axis), _tensor(b, time_axis)
    if (len(left), left.shape[2]) != right.shape[:2]:
        raise InputError(
            f"tensors of {left.shape} and {right.shape}, time first, have no t-product; "
            "pass (T, m, k) and (T, k, n)"
        )
    require_memory(3 * left[..., 0].size * right.shape[2] * max(left.itemsize, right.itemsize))
    with thread_limit(threads):
        pairs = list(zip(_slices(left), _slices(right), strict=True))
        return _from_slices(list(spread(lambda p: p[0] @ p[1], pairs)), len(left), time_axis)


def t_transpose(tensor: ArrayLike, *, time_axis: int = 0) -> Array:
    """Transpose each frontal slice, and reverse the order of all but the first.

    Args:
        tensor: `(T, m, n)`.
        time_axis: 0, or -1 if the tubes lie along the last axis.

    Examples:
        >>> fastbg.linalg.t_transpose([[[1, 2]], [[3, 4]], [[5, 6]]]).tolist()
        [[[1.0], [2.0]], [[5.0], [6.0]], [[3.0], [4.0]]]
    """
    return np.moveaxis(np.roll(_tensor(tensor, time_axis)[::-1].mT, 1, axis=0), 0, time_axis)


def t_svd(
    tensor: ArrayLike, *, time_axis: int = 0, threads: int | None = None
) -> tuple[Array, Array, Array]:
    """Return U, S and V, whose t-product `U * S * t_transpose(V)` is the tensor.

    With r = min(m, n), U is `(T, m, r)` and V is `(T, n, r)`, both with orthonormal lateral slices.
    S is `(T, r, r)`, with diagonal frontal slices.

    Args:
        tensor: `(T, m, n)`.
        time_axis: 0, or -1 if the tubes lie along the last axis.
        threads: The most threads to use.

    Examples:
        >>> from fastbg.linalg import t_product, t_svd, t_transpose
        >>> tensor = np.random.default_rng(0).random((5, 4, 3))
        >>> u, s, v = t_svd(tensor)
        >>> s.shape, np.allclose(t_product(t_product(u, s), t_transpose(v)), tensor)
        ((5, 3, 3), True)
    """
    array = _tensor(tensor, time_axis)
    require_memory(6 * array.nbytes)
    with thread_limit(threads):
        parts = list(spread(lambda s: np.linalg.svd(s, full_matrices=False), _slices(array)))
        return (
            _from_slices([part.U for part in parts], len(array), time_axis),
            _from_slices([np.diag(part.S) for part in parts], len(array), time_axis),
            _from_slices([part.Vh.conj().T for part in parts], len(array), time_axis),
        )


def t_svt(
    tensor: ArrayLike, threshold: float, *, time_axis: int = 0, threads: int | None = None
) -> Array:
    """Return the B that minimises `threshold * tensor_nuclear_norm(B) + |B - tensor|^2 / 2`.

    Args:
        tensor: `(T, m, n)`.
        threshold: What each singular value of each slice of the unnormalised spectrum loses.
        time_axis: 0, or -1 if the tubes lie along the last axis.
        threads: The most threads to use.

    Examples:
        >>> tensor = np.diag([5.0, 1.0])[None]  # one slice, so its singular values are 5 and 1
        >>> np.allclose(fastbg.linalg.t_svt(tensor, 2), np.diag([3, 0]))
        True
    """
    require_weight(threshold=threshold)
    video = _tensor(tensor, time_axis)[:, None]
    with thread_limit(threads):
        TubalStep(video, shrink_mean=True, tol=0)(video, threshold, video)
    return np.moveaxis(video[:, 0], 0, time_axis)


def tensor_nuclear_norm(
    tensor: ArrayLike, *, time_axis: int = 0, threads: int | None = None
) -> float:
    """Return the mean nuclear norm of the T slices of the unnormalised spectrum (Lu et al.).

    Args:
        tensor: `(T, m, n)`.
        time_axis: 0, or -1 if the tubes lie along the last axis.
        threads: The most threads to use.

    Examples:
        >>> still = np.stack([np.diag([3.0, 4.0])] * 5)  # has the nuclear norm of one frame
        >>> round(fastbg.linalg.tensor_nuclear_norm(still), 6)
        7.0
    """

    def with_conjugate(matrix: Array) -> float:
        return math.fsum(np.linalg.svdvals(matrix)) * (2 if np.iscomplexobj(matrix) else 1)

    array = _tensor(tensor, time_axis)
    with thread_limit(threads):
        return sum(spread(with_conjugate, _slices(array))) / len(array)
