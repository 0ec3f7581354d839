"""What the five matrix methods share: the clip as a matrix, and the way to a result."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip, require_positive
from fastbg.linalg.admm import BackgroundTerm, Schedule, Solution, admm, norm
from fastbg.linalg.layout import interleaved, prepare
from fastbg.linalg.lowrank import LowRankStep, MatrixStep, as_matrix, matrix_lambda
from fastbg.linalg.spectral import gram_bytes, largest_singular_value
from fastbg.methods.solver import (
    LOOP_ARRAYS,
    MAX_ITER,
    TOL,
    require_arrays,
    require_schedule,
    separation,
)
from fastbg.scene.separation import Separation

#: Lin, Chen and Ma's first mu, over the largest singular value, and its growth.
IALM_MU0, IALM_RHO = 1.25, 1.5
#: The tolerance for a plain float64 matrix, which is often meant to be recovered exactly.
MATRIX_TOL = 1e-8
#: A leading component with this share of the energy is the background, and dwarfs the objects.
_DOMINANT_SHARE = 0.9
#: The tolerance of a convex split that only serves as a start.
_START_TOL = 1e-4


def _before_the_gap(values: Array) -> float:
    """Return the value before the steepest drop, among those that a start resolves."""
    if not values[0]:
        return 0.0
    resolved = np.maximum(np.append(values, 0), 10 * _START_TOL * values[0])
    return float(values[np.argmax(resolved[:-1] / resolved[1:])])


class MatrixProblem:
    """A clip as the matrix D of one frame a row, scaled to about [0, 1].

    Attributes:
        data: D, as `(T, C, H, W)`.
        start: The first B.
        lam: The weight of the L1 term.
        unit: The singular value that each method's constants are relative to: the largest of D,
            or the weakest clear one of a start from PCP.
        tol: The tolerance, with its default resolved.
    """

    def __init__(
        self, clip: Clip, sparsity: float, tol: float | None, max_iter: int, extra_arrays: int = 0
    ) -> None:
        require_positive(sparsity=sparsity)
        require_schedule(tol, max_iter, None)
        side = min(len(clip.frames), clip.frames[0].size)
        require_arrays(clip, LOOP_ARRAYS + extra_arrays, gram_bytes(side))
        self.clip, self._sparsity, self._max_iter = clip, sparsity, max_iter
        self._extra_arrays = extra_arrays
        self.data, self._weights = prepare(clip.frames, clip.scale)
        if self._weights is not None:
            # The minimum would paint a lost frame or a dead pixel black. Keep its first guess.
            dead = ~self._weights.any(axis=0)
            self._weights[~self._weights.any(axis=(1, 2, 3))] = 1
            self._weights[:, dead] = 1
        self.start = self.data
        self.lam = sparsity * matrix_lambda(self.data.shape)
        self.unit = largest_singular_value(as_matrix(self.data)) or 1.0
        self.tol = tol or (MATRIX_TOL if clip.ndim == 2 and clip.dtype == np.float64 else TOL)

    def start_clear_of_errors(self) -> None:
        """Start from PCP's background, unless D is video that its own plainly dominates.

        A nonconvex penalty keeps the components that it starts with. On a dark field, or under
        gross errors, the leading components of D are not the background's. In a plain matrix,
        the ones that matter may be of any strength.
        """
        if self.clip.ndim > 2 and self.unit**2 >= _DOMINANT_SHARE * norm(self.data) ** 2:
            return
        require_arrays(self.clip, LOOP_ARRAYS + self._extra_arrays)  # D is held, and `start` is new
        step = MatrixStep(self.data, tol=_START_TOL)
        self.start = admm(
            self.data,
            step,
            self.lam,
            Schedule(IALM_MU0 / self.unit, IALM_RHO, _START_TOL, MAX_ITER),
            weights=self._weights,
            progress=lambda _, total: self.clip.report(0, total),
        ).low_rank
        self.unit = _before_the_gap(step.values[0]) or self.unit

    def schedule(self, mu0: float, rho: float) -> Schedule:
        """Return the schedule that starts at `mu0`."""
        require_schedule(self.tol, self._max_iter, rho)
        return Schedule(mu0, rho, self.tol, self._max_iter)

    def solve(
        self,
        step: LowRankStep,
        schedule: Schedule,
        smoothing: BackgroundTerm | None = None,
        *,
        spent: int = 0,
    ) -> Solution:
        """Run the ADMM loop, after `spent` of the iterations went to earlier runs."""
        return admm(
            self.data,
            step,
            self.lam,
            replace(schedule, max_iter=schedule.max_iter - spent),
            start=self.start,
            weights=self._weights,
            smoothing=smoothing,
            progress=lambda done, total: self.clip.report(spent + done, spent + total),
        )

    def result(self, name: str, solution: Solution, schedule: Schedule, **own: Any) -> Separation:
        """Put a solution back into the video's units."""
        parameters = {"sparsity": self._sparsity, "lam": self.lam, **own, **asdict(schedule)}
        restored = solution._replace(low_rank=interleaved(solution.low_rank, self.clip.scale))
        return separation(self.clip, restored, name, parameters)
