"""The low-rank steps of the ADMM loop. Video is `(T, C, H, W)`."""

import math
from typing import Protocol

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.lanes import for_each
from fastbg.linalg.spectral import Rule, Shrinker, column_blocks, left_singular, soft, wide

#: Singular values under this share of the largest may be float32's rounding.
_NOISE_FLOOR = 1e-6


class LowRankStep(Protocol):
    """The proximal step of a penalty on the background."""

    def __call__(self, target: Array, step: float, out: Array) -> int:
        """Shrink `target` into `out`, which may be the same array, and return its rank."""


def matrix_lambda(shape: tuple[int, ...]) -> float:
    """Return the L1 weight of Candes, Li, Ma and Wright, for one frame a row."""
    return 1 / math.sqrt(max(shape[0], math.prod(shape[1:])))


def tensor_lambda(shape: tuple[int, ...]) -> float:
    """Return the L1 weight of Lu et al."""
    return 1 / math.sqrt(max(shape[2:]) * shape[0])


def as_matrix(video: Array) -> Array:
    """View the video as a stack of one matrix, with one frame a row."""
    return video.reshape(1, len(video), -1)


class MatrixStep:
    """Applies a rule to the singular values of the matrix with one frame a row."""

    def __init__(self, video: Array, rule: Rule = soft, *, tol: float) -> None:
        self._shrink = Shrinker(as_matrix(video), rule, tol=tol)
        self.values = self._shrink.values  #: `(1, n)`, updated by each call

    def __call__(self, target: Array, step: float, out: Array) -> int:
        self._shrink(as_matrix(target), step, as_matrix(out))
        return int(np.count_nonzero(self.values))


class TubalStep:
    """The t-SVT of each channel: soft-thresholds every slice of its spectrum over time."""

    def __init__(self, video: Array, *, shrink_mean: bool, tol: float) -> None:
        from fastbg.linalg.fourier import TimeTransform  # matrix methods need not load FFTW

        self._transform = TimeTransform(video.shape, video.dtype)
        shrunk = self._transform.spectrum[0 if shrink_mean else 1 :]
        self._slices = shrunk.reshape(-1, *video.shape[2:])
        self._shrink = Shrinker(self._slices, soft, tol=tol)

    def __call__(self, target: Array, step: float, out: Array) -> int:
        self._transform.forward(target)
        self._shrink(self._slices, step, self._slices)
        self._transform.inverse(out)
        return int(np.count_nonzero(self._shrink.values.any(axis=0)))


class TruncatedStep(MatrixStep):
    """The step of `|B|_* - <G, B>`, where G is `U V'` for the leading vectors of an earlier B."""

    def __init__(self, earlier: Array, rank: int, *, tol: float) -> None:
        super().__init__(earlier, soft, tol=tol)
        matrix = wide(as_matrix(earlier))
        values, vectors = (a[0, ..., :rank] for a in left_singular(matrix))
        # Past the rank of B its vectors are arbitrary, so G leaves them out.
        real = values > _NOISE_FLOOR * values[0]
        self._left = vectors[:, real]
        self._right = (self._left / values[real]).T.astype(matrix.dtype) @ matrix[0]

    def __call__(self, target: Array, step: float, out: Array) -> int:
        matrix, shifted = wide(as_matrix(target))[0], wide(as_matrix(out))[0]
        left = self._left * step

        def shift(columns: slice) -> None:
            np.add(matrix[:, columns], np.dot(left, self._right[:, columns]), shifted[:, columns])

        for_each(shift, column_blocks(matrix))
        return super().__call__(out, step, out)
