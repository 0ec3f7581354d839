"""O-STRPCA (Alawode and Javed, section III-E), which learns the lighting one frame at a time.

For each picture x, it alternates between

    v = (U'U + l I)^-1 U'(x - f)
    h = (I + g1 Ls)^-1 f,  and t the same over a sliding window of past foregrounds
    f = soft((x - U v + h + t) / 3, lam / 6)

and then moves the basis U towards x - f.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.basis import Rates, update_basis
from fastbg.linalg.graphs import FrameGraph, WindowGraph
from fastbg.scene.lighting import RANK, Solver

#: Pictures in the sliding frame graph.
WINDOW = 12
#: The weight that the past keeps at each step, so that about 50 steps are remembered.
_FORGET = 0.98
#: The share of a sample's error that one gradient step removes.
_STEP = 0.5
#: lam, in log brightness: a cell that is off by half of this starts to count as an object.
_LAMBDA = 0.2
#: The iterations for one picture stop when f moves less than this, or after this many.
_SETTLED, _ITERATIONS = 0.01, 4


class BasisLearning(NamedTuple):
    """How the basis learns."""

    form: Literal["closed", "gradient"] = "closed"
    modes: tuple[int, ...] = (3,)  #: the samples are a picture's columns (1), rows (2) or all (3)


def _unfold(picture: Array, mode: int) -> Array:
    """Return the picture's samples as columns."""
    return picture if mode == 1 else picture.T if mode == 2 else picture.reshape(-1, 1)


def _fold(samples: Array, mode: int, shape: tuple[int, ...]) -> Array:
    return samples.T if mode == 2 else samples.reshape(shape)


def _waves(shape: tuple[int, ...], mode: int) -> Array:
    """Return the smoothest cosines as columns. A basis of zeros would never move."""
    down, across = (
        np.cos(np.outer(np.arange(RANK), np.arange(n) + 0.5) * np.pi / n) for n in shape
    )
    if mode != 3:
        return (down if mode == 1 else across).T
    pairs = [(y, total - y) for total in range(RANK) for y in range(total + 1)][:RANK]
    return np.stack([np.outer(down[y], across[x]).ravel() for y, x in pairs], axis=1)


@dataclass
class Basis:
    """The basis U of one unfolding, and the sums that it is fitted to."""

    vectors: Array  #: U, `(m, r)`
    gram: Array  #: the sum of v v'
    cross: Array  #: the sum of (x - f) v'

    @classmethod
    def start(cls, shape: tuple[int, ...], mode: int) -> Basis:
        """Start from faint smooth waves, as if each had been seen once."""
        vectors = np.ascontiguousarray(_waves(shape, mode))
        vectors *= 0.3 / math.sqrt(len(vectors))
        return cls(vectors, np.eye(RANK) * 0.1, vectors * 0.1)

    @property
    def ridge(self) -> float:
        """The l of the equations."""
        return 1 / math.sqrt(len(self.vectors))

    def projector(self) -> Array:
        """Return the matrix that takes samples to their coefficients."""
        return (
            np.linalg.inv(self.vectors.T @ self.vectors + self.ridge * np.eye(RANK))
            @ self.vectors.T
        )

    def learn(self, samples: Array, coefficients: Array, form: str) -> None:
        """Move towards the samples."""
        self.gram = _FORGET * self.gram + coefficients @ coefficients.T
        inverse = np.linalg.inv(self.gram + self.ridge * np.eye(RANK))
        rates = Rates(_FORGET, self.ridge, 0.0 if form == "closed" else _STEP)
        samples = np.ascontiguousarray(samples)
        update_basis(samples, coefficients, inverse, rates, self.cross, self.vectors)


@dataclass
class OnlineSolver:
    """The state of O-STRPCA on pictures of one size."""

    bases: list[Basis]  #: one for each mode
    pictures: Array  #: `(WINDOW, rows, columns)`, the latest last
    foregrounds: Array  #: likewise

    @classmethod
    def start(cls, shape: tuple[int, ...], learning: BasisLearning) -> OnlineSolver:
        """Start as if the window held nothing but even light."""
        window = np.zeros((WINDOW, *shape), np.float32)
        return cls([Basis.start(shape, mode) for mode in learning.modes], window, window.copy())

    def _past_pull(self, solver: Solver) -> Array:
        """Return the newest row of the frame graph's adjacency, times the past foregrounds."""
        graph = FrameGraph.of(self.pictures[:, None], solver.neighbours)
        pull = np.zeros_like(self.foregrounds[:, None])
        graph.add_neighbours(self.foregrounds[:, None], 1.0, pull)
        return pull[-1, 0]

    def step(self, picture: Array, trust: Array, solver: Solver, learning: BasisLearning) -> Array:
        """Learn from one picture, and return its low-rank part. Untrusted values are filled in."""
        self.pictures = np.concatenate([self.pictures[1:], picture[None]])
        self.foregrounds = np.concatenate([self.foregrounds[1:], np.zeros_like(picture[None])])
        pull = self._past_pull(solver)
        patches = picture.size > 1 and WindowGraph.of(
            picture[None, None], solver.neighbours, solver.patch_size, solver.window
        )
        modes = list(zip(learning.modes, self.bases, strict=True))
        projectors = [basis.projector() for basis in self.bases]
        sparse, smooth, low_rank = np.zeros((3, *picture.shape), np.float32)
        for _ in range(_ITERATIONS):
            clean = (low_rank + trust * (picture - sparse - low_rank)).astype(np.float64)
            fits = [
                p @ _unfold(clean, mode) for p, mode in zip(projectors, learning.modes, strict=True)
            ]
            low_rank = self._low_rank(modes, fits, picture.shape)
            # One Jacobi sweep an iteration is enough, since the last one's h is a warm start.
            pulled = sparse.copy()
            if patches:
                patches.add_neighbours(smooth[None, None], solver.spatial, pulled[None, None])
            smooth = pulled / np.float32(1 + solver.spatial)
            steady = (sparse + solver.temporal * pull) / (1 + solver.temporal)
            target = (picture - low_rank + smooth + steady) / 3
            previous, sparse = sparse, target - np.clip(target, -_LAMBDA / 6, _LAMBDA / 6)
            if np.abs(sparse - previous).max() < _SETTLED:
                break
        self.foregrounds[-1] = sparse
        for (mode, basis), fit in zip(modes, fits, strict=True):
            basis.learn(_unfold(clean, mode), fit, learning.form)
        return self._low_rank(modes, fits, picture.shape)

    @staticmethod
    def _low_rank(
        modes: list[tuple[int, Basis]], fits: list[Array], shape: tuple[int, ...]
    ) -> Array:
        parts = [
            _fold(b.vectors @ fit, mode, shape) for (mode, b), fit in zip(modes, fits, strict=True)
        ]
        return np.array(parts, np.float32).mean(axis=0)
