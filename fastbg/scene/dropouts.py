"""Rows that a lost packet has left flat, or has smeared down from the last good one."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastbg._core.arrays import Array
from fastbg.kernels.survey import CELL, band_texture
from fastbg.scene.frames import Grid, Scale, Survey
from fastbg.scene.still import most_typical

#: A band is lost if it keeps less than this share of its usual vertical texture. An object, however
#: plain and wide, keeps more: it has shading and noise.
_LOST_TEXTURE = 0.05
#: A band whose mean relative step is below this, or so many quanta, has no texture to lose.
_FAINTEST_STEP, _FAINTEST_QUANTA = 0.002, 0.25
#: This share of each row in a lost band is off by at least so much of its brightness.
_CHANGED_SHARE, _VISIBLE = 0.3, 0.02


def _bands(survey: Survey) -> Array:
    """Return `(n, rows, 4)`: the vertical texture in each quarter of each band of two cells."""
    count, rows, _ = survey.greys.shape
    bands = np.empty((count, max(rows - 2 * CELL, 0), 4), np.float32)
    band_texture(survey.greys, bands)
    return bands


class IntactRows(NamedTuple):
    """What a scene's rows look like while none is lost."""

    texture: Array  #: of each band
    grey: Array  #: a pooled picture

    @classmethod
    def of(cls, survey: Survey, scale: Scale) -> IntactRows:
        """Take what most of each band has in most of these pictures. That is no object's."""
        texture = np.sort(np.sort(_bands(survey))[..., 1], axis=0)[len(survey.greys) // 2]
        # Steps that 8 bits would wipe out are no sign that a frame must have any.
        brightness = float(np.nan_to_num(survey.colours[:, :3]).mean()) + 1
        quantum = max(scale.quantum, scale.span / 255)
        faintest = max(_FAINTEST_STEP, _FAINTEST_QUANTA * quantum / brightness)
        texture *= texture > faintest * 2 * CELL * survey.greys.shape[2] / 4
        return cls(texture, survey.greys[most_typical(survey.greys)])


def blank_dropouts(
    levels: Array, survey: Survey, intact: IntactRows, grid: Grid
) -> tuple[Array, Survey]:
    """Return the frames and their survey, with the rows that were lost as missing data."""
    lost = _bands(survey) @ np.ones(4, np.float32) < 4 * _LOST_TEXTURE * intact.texture
    if not lost.any():
        return levels, survey
    # Rows beyond the frame's edge have no texture either, and nor has plain ground.
    changed = np.abs(survey.greys / intact.grey - 1) > _VISIBLE
    suspect = changed.mean(axis=2) > _CHANGED_SHARE
    lost &= sliding_window_view(suspect, 2 * CELL + 1, axis=1).all(axis=2)
    if not lost.any():
        return levels, survey
    levels = levels.copy()
    for frame, row in zip(*np.nonzero(lost), strict=True):
        # Damage starts and ends within a row of the codec's blocks, so a little more goes.
        levels[frame, :, max(row - CELL, 0) * grid.radius : (row + 4 * CELL) * grid.radius] = 0
    return levels, grid.survey(levels)
