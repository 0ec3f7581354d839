"""From the inner products of a batch's frames to its modes and the choice among them.

Every mode is a weighted sum of the frames, so nothing here needs a pixel.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from fastbg._core.arrays import Array

Selection = Literal["omp", "cv", "zero"]
Fit = Literal["median", "first"]

#: Shares of the measurements that cross-validation holds out in turn.
FOLDS = 5
#: Relative to the largest, smaller singular values are rounding error of float32 or their squares.
_NEGLIGIBLE = 1e-6
#: A slow mode turns by at most half a cycle in a batch, or grows or decays by at most e^pi.
_SLOW = math.pi


@dataclass(frozen=True)
class Settings:
    """The options that `dmd` and `cdmd` share; see there."""

    rank: int | None
    selection: Selection
    modes: int | None
    fit: Fit
    dynamic: bool
    batch: int
    dt: float


@dataclass(frozen=True)
class Spectrum:
    """The decomposition of one batch, slowest mode first. The arrays are NumPy's.

    Frame `start + t` is near the sum over the modes of `amplitude * eigenvalue**t * mode`.

    Attributes:
        start: The batch's first frame.
        stop: The frame after its last.
        eigenvalues: `(k,)` complex.
        frequencies: `log(eigenvalues) / dt`: the real part is growth, the imaginary one radians.
        amplitudes: `(k,)` complex, the least-squares fit of all modes to the first frame.
        coefficients: `(k,)` complex, the amplitudes in the background; 0 for modes left out.
        weights: `(k, stop - start)` complex. Each mode is this sum of the batch's frames.
    """

    start: int
    stop: int
    eigenvalues: Array
    frequencies: Array
    amplitudes: Array
    coefficients: Array
    weights: Array


def optimal_rank(values: Array, rows: int, columns: int) -> int:
    """Count the singular values above Gavish and Donoho's threshold for unknown noise."""
    c = min(rows, columns) / max(rows, columns)
    factor = 0.56 * c**3 - 0.95 * c**2 + 1.82 * c + 1.43
    return int(np.count_nonzero(values > factor * np.median(values[: min(rows, columns)])))


def decompose(folds: Array, samples: int, start: int, settings: Settings) -> Spectrum:
    """Decompose a batch, given `sketch.inner_products` of that many `samples`."""
    products = folds.sum(axis=0)
    count = len(products) - 1
    squares, vectors = np.linalg.eigh(products[: count - 1, : count - 1])
    values = np.sqrt(np.maximum(squares[::-1], 0))
    rank = settings.rank or max(optimal_rank(values, samples, count - 1), 1)
    rank = min(rank, int(np.count_nonzero(values > _NEGLIGIBLE * values[0])))
    inverse = vectors[:, ::-1][:, :rank] / values[:rank]  # V S^-1, so U = Y1 @ inverse
    eigenvalues, eigenvectors = np.linalg.eig(inverse.T @ products[: count - 1, 1:count] @ inverse)
    eigenvalues = eigenvalues.astype(complex)
    rates = np.log(np.where(eigenvalues == 0, np.finfo(float).tiny, eigenvalues))
    order = np.lexsort((rates.imag, abs(rates)))
    eigenvalues, rates = eigenvalues[order], rates[order]
    weights = np.zeros((rank, count), complex)
    weights[:, 1:] = (inverse @ eigenvectors[:, order]).T

    amplitudes = _solve(*_system(products, weights, 0), list(range(rank)))
    coefficients = np.zeros(rank, complex)
    usable = int(np.count_nonzero(abs(rates) * count <= _SLOW)) if settings.dynamic else rank
    if usable:
        target: int | Array = 0 if settings.fit == "first" else count  # the median is the last row
        if settings.dynamic and settings.fit != "first":
            target = eigenvalues[:usable, None] ** np.arange(count)
        systems = [_system(fold, weights[:usable], target) for fold in folds]
        coefficients[:usable] = _select(systems, settings)
    return Spectrum(
        start, start + count, eigenvalues, rates / settings.dt, amplitudes, coefficients, weights
    )


def _system(products: Array, weights: Array, target: int | Array) -> tuple[Array, Array]:
    """Return the normal equations for amplitudes that fit one row of the measurements.

    If `target` is each mode's factor in each frame, fit all frames (Jovanovic and others).
    """
    with_rows = weights.conj() @ products[:-1]
    overlaps = with_rows[:, :-1] @ weights.T
    if isinstance(target, np.ndarray):
        return overlaps * (target.conj() @ target.T), (target.conj() * with_rows[:, :-1]).sum(
            axis=1
        )
    return overlaps, with_rows[:, target]


def _solve(overlaps: Array, pull: Array, chosen: list[int]) -> Array:
    amplitudes = np.zeros_like(pull)
    amplitudes[chosen] = np.linalg.lstsq(overlaps[np.ix_(chosen, chosen)], pull[chosen])[0]
    return amplitudes


def pursue(overlaps: Array, pull: Array) -> Iterator[Array]:
    """Yield the amplitudes after each step of complex orthogonal matching pursuit."""
    lengths = np.sqrt(np.maximum(overlaps.diagonal().real, np.finfo(float).tiny))
    amplitudes, chosen = np.zeros_like(pull), list[int]()
    for _ in pull:
        correlation = abs(pull - overlaps @ amplitudes) / lengths
        correlation[chosen] = -1
        chosen.append(int(correlation.argmax()))
        yield (amplitudes := _solve(overlaps, pull, chosen))


def _select(systems: list[tuple[Array, Array]], settings: Settings) -> Array:
    overlaps, pull = (np.sum(parts, axis=0) for parts in zip(*systems, strict=True))
    count = min(settings.modes or len(pull), len(pull))
    if settings.selection == "zero":
        return _solve(overlaps, pull, list(range(count)))
    if settings.selection == "cv":
        # The held-out squared error, less a term that does not depend on the amplitudes.
        errors = np.array(
            [
                [
                    (b.conj() @ (held @ b - 2 * held_pull)).real
                    for b in islice(pursue(overlaps - held, pull - held_pull), count)
                ]
                for held, held_pull in systems
            ]
        )
        count = int(errors.sum(axis=0).argmin()) + 1
    return list(islice(pursue(overlaps, pull), count))[-1]
