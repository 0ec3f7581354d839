"""Rows that a lost packet has left flat, or has smeared down from the last good one."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastbg._core.arrays import Array
from fastbg.kernels.survey import CELL, row_texture
from fastbg.scene.frames import Grid, Survey

#: A band is lost if it keeps less than this share of its usual vertical texture. An object, however
#: plain and wide, keeps more: it has shading and noise.
_LOST_TEXTURE = 0.05
#: A band whose mean relative step is below this has no texture to lose.
_FAINTEST_STEP = 0.002
#: The share of each row that must be known for a band to be judged.
_KNOWN_SHARE = 0.4


def _bands(survey: Survey) -> Array:
    """Return `(n, rows, 4)`: the vertical texture in each quarter of each band of two cells."""
    steps = np.empty((*survey.greys.shape[:2], 4), np.float32)
    row_texture(survey.greys, steps)
    sums = np.cumsum(steps, axis=1)
    return sums[:, 2 * CELL :] - sums[:, : -2 * CELL]


def usual_texture(survey: Survey) -> Array:
    """Return what most of each band has in most of these pictures. That is no object's."""
    usual = np.sort(np.sort(_bands(survey))[..., 1], axis=0)[len(survey.greys) // 2]
    return usual * (usual > _FAINTEST_STEP * 2 * CELL * survey.greys.shape[2] / 4)


def blank_dropouts(levels: Array, survey: Survey, usual: Array, grid: Grid) -> tuple[Array, Survey]:
    """Return the frames and their survey, with the rows that were lost as missing data."""
    lost = _bands(survey) @ np.ones(4, np.float32) < 4 * _LOST_TEXTURE * usual
    if lost.any():  # what is missing already, as beyond the frame's edge, has no texture either
        known = (survey.greys > 0).mean(axis=2) > _KNOWN_SHARE
        lost &= sliding_window_view(known, 2 * CELL + 1, axis=1).all(axis=2)
    if not lost.any():
        return levels, survey
    levels = levels.copy()
    for frame, row in zip(*np.nonzero(lost), strict=True):
        # Damage starts and ends within a row of the codec's blocks, so a little more goes.
        levels[frame, :, max(row - CELL, 0) * grid.radius : (row + 4 * CELL) * grid.radius] = 0
    return levels, grid.survey(levels)
