"""Swarms: specks that leave no block bare, such as a dish of colloids.

Over time they would pass for noise. But noise strays both ways, while specks are all dark or all
bright, and between them lies plain ground that tells the true noise.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg.scene import tuning
from fastbg.scene.appearance import PLACE
from fastbg.scene.comparison import Comparison
from fastbg.scene.frames import evenly
from fastbg.scene.planes import enlarged, sorted_around

_NORMAL_QUARTILE = 0.6745


def _moments(pictures: Array, side: int) -> Array:
    """Return each square's typical skew and robust deviation, from a quarter of its pixels."""
    count, height, width = pictures.shape
    thin = np.pad(pictures, ((0, 0), (0, -height % side), (0, -width % side)), "symmetric")
    squares = thin.reshape(count, -1, side, thin.shape[2] // side, side)[:, :, ::2, :, ::2]
    squares = squares.swapaxes(2, 3).astype(np.float32, order="C")
    values = np.sort(squares.reshape(*squares.shape[:3], -1))
    lower, middle, upper = (values[..., quarter * values.shape[-1] // 4] for quarter in (1, 2, 3))
    deviations = (upper - lower) / np.float32(2 * _NORMAL_QUARTILE)
    values -= middle[..., None]
    powers = values * values
    skews = (powers * values).mean(axis=-1) / (powers.mean(axis=-1) + 1) ** 1.5
    return np.sort([skews, deviations], axis=1)[:, count // 2]


def between_specks(sample: Comparison) -> Array:
    """Return for each block the variance between the specks of a swarm, or infinity without one."""
    rule, block = tuning.SWARMS, sample.grid.block
    side = block * max(PLACE, rule.side // block)
    few = sample.at(evenly(0, len(sample.levels), rule.frames))
    # The frames show that there are specks, and the residuals that they move.
    skews = _moments(few.levels[:, :3].sum(axis=1, dtype=np.int32), side)[0]
    moving, deviations = _moments(few.residuals()[:, 0], side)
    skews = np.sign(skews) * np.sqrt(np.maximum(skews * moving, 0))
    skews, deviations = sorted_around(np.array([skews, deviations]), rule.reach)
    quarter = skews.shape[-1] // 4
    swarming = (skews[..., quarter] > rule.skew) | (skews[..., -1 - quarter] < -rule.skew)
    variances = np.where(swarming, deviations[..., 2 * quarter] ** 2, np.float32(np.inf))
    return enlarged(variances, side // block, sample.grid.blocks)
