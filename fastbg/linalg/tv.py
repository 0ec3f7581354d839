"""Total variation of the background, as a term of the ADMM loop."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.tv import average, tv_step

#: Dual steps in each iteration. The dual is kept, so they add up over the iterations.
DUAL_STEPS = 5


class TotalVariation:
    """`weight * TV(B)`, for each channel of each frame of `(T, C, H, W)` video."""

    def __init__(self, video: Array, weight: float) -> None:
        self._weight = weight
        self._width = video.shape[3]
        planes, pixels = self._shape = len(video) * video.shape[1], video[0, 0].size
        self._duals = np.zeros((planes, 2, self._width + pixels), video.dtype)
        self._state = np.zeros((2, planes, pixels), video.dtype)
        self._state[1] = video.reshape(self._shape)

    def blend(self, target: Array, out: Array) -> None:
        average(self._state[1], target.reshape(self._shape), out.reshape(self._shape))

    def update(self, low_rank: Array, mu: float, next_mu: float) -> float:
        constants = np.array([self._weight / mu, mu / next_mu], low_rank.dtype)
        planes, sums = low_rank.reshape(self._shape), np.empty(self._shape[0])
        tv_step(planes, self._width, DUAL_STEPS, constants, self._duals, self._state, sums)
        return float(sums.sum())
