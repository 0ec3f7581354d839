"""Lighting: an exposure for each frame, low-rank patterns from STRPCA, and a local remainder."""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.lighting import fit_lighting, measure_lighting
from fastbg.linalg.admm import Solution
from fastbg.linalg.strpca import SPATIAL, TEMPORAL, solve_strpca
from fastbg.scene import tuning
from fastbg.scene.frames import Grid, Survey

#: The most patterns that are kept, as in the paper's online basis.
RANK = 10
#: A cell with less trust than this is missing data to the solver.
_COVERED = 0.3
#: A pattern is kept if it changes the log brightness by this much, in root mean square.
_FAINTEST_PATTERN = 0.003
#: A share of matching texture below this may be chance. Objects may hide all but one part in
#: this many of it before the resemblance falls.
_SOME_TEXTURE, _TEXTURE_SLACK = 0.1, 3


class Solver(NamedTuple):
    """The parameters of STRPCA on the lighting."""

    sparsity: float = 0.4
    spatial: float = SPATIAL
    temporal: float = TEMPORAL
    neighbours: int = 10
    patch_size: int = 3
    window: int = 5
    tol: float = 0.05
    max_iter: int = 16


class Ratios(NamedTuple):
    """How frames compare with a reference picture, cell by cell."""

    logs: Array  #: `(n, C, rows, columns)` log of frame over reference
    trust: Array  #: `(n, rows, columns)`, from 0 to 1, that the cell shows the same thing
    exposures: Array  #: `(n, C)` the most common log ratio
    likeness: Array  #: `(n,)` the share of cells that show the same thing, in about the same light
    texture: Array  #: `(n,)` the share of cells whose texture matches

    @classmethod
    def of(cls, frames: Survey, reference: Survey) -> Ratios:
        """Compare frames with the first picture of `reference`."""
        shape = frames.colours.shape
        ratios = cls(
            np.empty(shape, np.float32),
            np.empty((shape[0], *shape[2:]), np.float32),
            np.empty(shape[:2], np.float32),
            np.empty(shape[0], np.float32),
            np.empty(shape[0], np.float32),
        )
        measure_lighting(*frames, reference.greys[0], reference.colours[0], *ratios)
        return ratios

    def resemblance(self, usual_texture: float) -> Array:
        """Return the likeness, lowered if the texture that usually matches has gone.

        Two scenes can be alike in brightness nearly everywhere.
        """
        if usual_texture < _SOME_TEXTURE:
            return self.likeness
        return np.minimum(self.likeness, _TEXTURE_SLACK * self.texture / usual_texture)

    def local_brightness(self) -> Array:
        """Return the `(n, rows, columns)` log brightness that the exposure leaves."""
        local = self.logs[:, :3] - self.exposures[:, :3, None, None]
        return local.sum(axis=1) / local.shape[1]

    def lighting(self, patterns: Array, headroom: Array, grid: Grid) -> Array:
        """Return `(n, C + 1, rows, W)`: each channel's gain, then the uncertainty in it."""
        frames, channels, rows, _ = self.logs.shape
        lighting = np.empty((frames, channels + 1, rows, grid.width), np.float32)
        fit_lighting(*self[:3], headroom, patterns, tuning.OUTLIERS, grid.cell, lighting)
        return lighting


def principal_patterns(fields: Array) -> Array:
    """Return the orthonormal rows that span most of the rows of `fields`, the strongest first."""
    energies, mixes = np.linalg.eigh((fields @ fields.T).astype(np.float64))
    strong = np.flatnonzero(energies > _FAINTEST_PATTERN**2 * fields.size)[::-1][:RANK]
    return (mixes[:, strong] / np.sqrt(energies[strong])).T.astype(np.float32) @ fields


def weighted_patterns(fields: Array) -> tuple[Array, Array]:
    """Return the principal patterns, and them each times its strength in `fields`."""
    patterns = principal_patterns(fields)
    return patterns, patterns * np.linalg.norm(patterns @ fields.T, axis=1, keepdims=True)


def learn_patterns(ratios: Ratios, solver: Solver) -> tuple[Array, Solution]:
    """Split the brightness into lighting and objects by STRPCA, and return the lighting's patterns.

    A sharp picture is not of low tubal rank, but its lighting is. Cells that may be covered have
    a low weight on the L1 term, so the low-rank part is filled in there from the others.
    """
    brightness = ratios.local_brightness()[..., None]
    weights = np.where(ratios.trust > _COVERED, ratios.trust, np.float32(0))
    solution = solve_strpca(brightness, weights=weights, **solver._asdict())
    return principal_patterns(solution.low_rank.reshape(len(brightness), -1)), solution
