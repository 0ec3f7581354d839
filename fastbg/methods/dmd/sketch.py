"""The sensing matrices, and the inner products of the frames that they compress.

NumPy draws every matrix, so a seed gives the same one on any device. None is held whole, and each
keeps a frame's length on average.
"""

import functools
import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fastbg._core.arrays import Array
from fastbg.device import namespace, to_host
from fastbg.methods.dmd.pixels import Pixels

Sensing = Literal["sparse", "pixel", "gaussian", "uniform", "bernoulli", "srft"]

#: The columns of a dense matrix that are drawn at once. Changing it changes what a seed draws.
_DENSE_WIDTH = 2048


@dataclass(frozen=True)
class Sketch:
    """A random matrix of `samples` rows."""

    sensing: Sensing
    samples: int
    seed: int

    def measure(self, pixels: Pixels) -> Any:
        """Return the measurements of each frame and, in a last row, of the median picture."""
        if self.sensing in ("sparse", "pixel"):
            return self._sparse(pixels)
        if self.sensing == "srft":
            return self._fourier(pixels)
        return _total(pixels.blocks(functools.partial(self._dense, pixels), _DENSE_WIDTH))

    def _sparse(self, pixels: Pixels) -> Any:
        rng = np.random.default_rng(self.seed)
        entries = 1 if self.sensing == "pixel" else max(round(math.log(pixels.size)), 1)
        shape = (self.samples, entries)
        columns = rng.choice(pixels.size, shape, replace=math.prod(shape) > pixels.size)
        signs = rng.choice([-1.0, 1.0], shape) * math.sqrt(pixels.size / math.prod(shape))
        columns.sort(axis=1)  # so that each pass below reads one part of the frame
        return _total(
            pixels.read_with_median(columns[:, entry]) * pixels.put(signs[:, entry], pixels.dtype)
            for entry in range(entries)
        )

    def _dense(self, pixels: Pixels, columns: slice) -> Any:
        rng = np.random.default_rng([self.seed, columns.start])
        shape = (columns.stop - columns.start, self.samples)
        entries: Array
        if self.sensing == "gaussian":
            entries = rng.standard_normal(shape, np.float32)
        elif self.sensing == "uniform":
            entries = (rng.random(shape, np.float32) - 0.5) * math.sqrt(12)
        else:
            entries = 2 * rng.integers(2, size=shape, dtype=np.int8) - 1
        product = pixels.read_with_median(columns) @ pixels.put(entries, pixels.dtype)
        return product / math.sqrt(self.samples)

    def _fourier(self, pixels: Pixels) -> Any:
        """Take a few rows of one long DFT, by short FFTs of its decimated parts and twiddles."""
        xp = pixels.xp
        dtype = xp.complex128 if pixels.dtype == xp.float64 else xp.complex64
        length = _DENSE_WIDTH * math.ceil(pixels.size / _DENSE_WIDTH)
        rows = np.random.default_rng(self.seed).choice(length, self.samples, replace=False)

        def part(columns: slice) -> Any:
            rng = np.random.default_rng([self.seed, columns.start, 1])
            phases = np.exp(2j * np.pi * rng.random(columns.stop - columns.start))
            mixed = pixels.read_with_median(columns) * pixels.put(phases, dtype)
            short = xp.take(
                xp.fft.fft(mixed, n=_DENSE_WIDTH), pixels.put(rows % _DENSE_WIDTH), axis=1
            )
            twiddles = np.exp(-2j * np.pi * rows * (columns.start // _DENSE_WIDTH) / length)
            return short * pixels.put(twiddles / math.sqrt(self.samples), dtype)

        measured = _total(pixels.blocks(part, _DENSE_WIDTH))
        return xp.concat([xp.real(measured), xp.imag(measured)], axis=1)


def inner_products(pixels: Pixels, sketch: Sketch | None, folds: int) -> Array:
    """Return `(folds, T + 1, T + 1)`: of the frames and their median, over each share of values.

    With no sketch, the values are the pixels themselves.
    """
    if sketch is not None:
        return to_host(_gram(sketch.measure(pixels), folds))
    return to_host(_total(pixels.blocks(lambda cut: _gram(pixels.read_with_median(cut), folds))))


def _gram(block: Any, folds: int) -> Any:
    xp, width = namespace(block), block.shape[1]
    # In single precision, singular values under a thousandth of the largest would be lost.
    block = xp.astype(block, xp.float64, copy=False)
    shares = (block[:, n * width // folds : (n + 1) * width // folds] for n in range(folds))
    return xp.stack([share @ xp.matrix_transpose(share) for share in shares])


def _total(terms: Iterable[Any]) -> Any:
    return functools.reduce(operator.add, terms)
