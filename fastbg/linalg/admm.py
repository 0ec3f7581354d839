"""The one ADMM loop, which splits data into a low-rank part B and a sparse part F.

    minimise  penalty(B) + lam |weights * F|_1 + sum(g F' L F) + tv TV(B)    with  data = B + F

Arrays are C-ordered `(T, C, H, W)`, of float32 or float64.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fastbg._core.arrays import Array, Progress
from fastbg._core.lanes import spread
from fastbg.kernels.shrink import sparse_step
from fastbg.linalg.graphs import Graph
from fastbg.linalg.layout import frame_spans
from fastbg.linalg.lowrank import LowRankStep

#: The errors fall about as 1 / mu, so by default mu stops at this many times mu0 / tol.
_MU_HEADROOM = 1e3


class Iteration(NamedTuple):
    """One iteration of a solver. Norms are relative to the norm of the data."""

    residual: float  #: how far the constraints are from holding
    change: float  #: how far the split moved
    rank: int  #: of the background; tubal rank, without an unshrunk mean, for the tensor methods
    mu: float  #: the weight of the constraints


class Solution(NamedTuple):
    """What the loop returns."""

    low_rank: Array
    history: list[Iteration]
    converged: bool


@dataclass(frozen=True)
class Schedule:
    """How mu grows, and when the loop stops."""

    mu0: float
    rho: float
    tol: float
    max_iter: int
    mu_max: float | None = None

    def after(self, mu: float) -> float:
        """Return the next iteration's mu."""
        return min(mu * self.rho, self.mu_max or self.mu0 * _MU_HEADROOM / self.tol)

    def iterations_after(self, last: Iteration) -> int:
        """Guess how many iterations are left, if the errors fall as fast as mu grows."""
        excess = max(last.residual / self.tol, last.change / self.tol, 1)
        return math.ceil(math.log(excess, max(self.rho, 1 + 1 / self.max_iter)))


class BackgroundTerm(Protocol):
    """A second penalty on B, which acts on a copy of B."""

    def blend(self, target: Array, out: Array) -> None:
        """Write the mean of the copy's target for B and the data's."""

    def update(self, low_rank: Array, mu: float, next_mu: float) -> float:
        """Update the copy and its multiplier, and return its squared distance from B."""


def norm(array: Array) -> float:
    """Return the Frobenius norm, without a temporary and without float32's drift."""
    rows = array.reshape(len(array), -1)
    return math.sqrt(np.vecdot(rows, rows).sum(dtype=np.float64))


def distance(video: Array, other: Array) -> float:
    """Return the Frobenius norm of a difference, a few frames at a time."""
    other = np.broadcast_to(other, video.shape)
    return math.hypot(*spread(lambda span: norm(video[span] - other[span]), frame_spans(video)))


def admm(
    data: Array,
    low_rank_step: LowRankStep,
    lam: float,
    schedule: Schedule,
    *,
    start: Array | None = None,
    weights: Array | None = None,
    graphs: Sequence[tuple[float, Graph]] = (),
    smoothing: BackgroundTerm | None = None,
    progress: Progress | None = None,
) -> Solution:
    """Run the loop.

    The graph terms get no copy of F. They are linearised about the last F, which turns their
    linear systems into one product with each graph, and leaves the minimum where it was.

    Args:
        data: Finite values. Where a weight is 0 they are a first guess, and are overwritten.
        low_rank_step: The proximal step of the penalty on B.
        lam: The weight of the L1 term.
        schedule: How mu grows, and when to stop.
        start: The first B. By default, the data.
        weights: `(T, C, H, W)` or `(T, 1, H, W)` factors on `lam`. 0 marks a missing value.
        graphs: Each graph on F, after its weight g.
        smoothing: A second penalty on B.
        progress: Called after each iteration.
    """
    size = norm(data)
    low_rank = np.zeros(data.shape, data.dtype)
    if size == 0:
        return Solution(low_rank, [], True)
    target = (data if start is None else start).copy()
    sparse = data - target

    def rows(array: Array) -> Array:
        return array.reshape(-1, data.shape[2] * data.shape[3])

    one_plane = (1, 1, *data.shape[2:])
    weights = np.ones(one_plane, data.dtype) if weights is None else weights
    pull = np.zeros(data.shape if graphs else one_plane, data.dtype)
    stiffness = 2 * sum(g for g, _ in graphs)
    state = rows(data), rows(low_rank), rows(sparse), rows(target), rows(weights), rows(pull)
    sums = np.empty((len(state[0]), 3))
    history: list[Iteration] = []
    mu = schedule.mu0
    while len(history) < schedule.max_iter:
        next_mu = schedule.after(mu)
        if smoothing:
            smoothing.blend(target, low_rank)
            rank = low_rank_step(low_rank, 1 / (2 * mu), low_rank)
            copy_error = smoothing.update(low_rank, mu, next_mu)
        else:
            rank, copy_error = low_rank_step(target, 1 / mu, low_rank), 0.0

        if history and graphs:
            pull.fill(0)
            for g, graph in graphs:
                graph.add_neighbours(sparse, 2 * g, pull)
        constants = lam / mu, 1 / mu, mu / (mu + stiffness), mu / next_mu
        sparse_step(*state, np.array(constants, data.dtype), sums)

        error, moved, support = sums.sum(axis=0)
        last = Iteration(math.sqrt(error + copy_error) / size, math.sqrt(moved) / size, rank, mu)
        history.append(last)
        left = min(schedule.iterations_after(last), schedule.max_iter - len(history))
        if progress:
            progress(len(history), len(history) + left)
        if max(last.residual, last.change) <= schedule.tol:
            # A background of nothing under a foreground of everything is no split.
            stuck = support > data.size / 2 and not low_rank.any()
            return Solution(low_rank, history, not stuck)
        mu = next_mu
    return Solution(low_rank, history, False)
