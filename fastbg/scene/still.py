"""Pictures of the empty scene."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.lighting import FLAT
from fastbg.kernels.median import median_of_chosen, median_of_columns
from fastbg.kernels.survey import CELL, recurrence
from fastbg.scene import tuning
from fastbg.scene.frames import Grid, Survey
from fastbg.scene.lighting import Ratios
from fastbg.scene.planes import blurred, highest_nearby

#: The share of the sample that the first still is the median of, and the fewest frames.
CHOSEN_SHARE, FEWEST_CHOSEN = 0.13, 3
#: The side of the blocks whose texture is compared, in cells.
_BLOCK_CELLS = 2
#: What a frame's score loses for each unit of log brightness from the usual exposure.
_ODD_EXPOSURE = 0.2
#: A cell that is trusted more than this shows the same texture, so its change is one of light.
_LIT = 0.6


def temporal_median(frames: Array) -> Array:
    """Return the `(H, W, C)` median of `(T, H, W, C)` frames, leaving out NaN."""
    median = np.empty(frames.shape[1:], np.result_type(frames.dtype, np.float32))
    rows = np.ascontiguousarray(frames).reshape(len(frames), -1)
    median_of_columns(rows, median.reshape(-1))
    return median


def most_typical(greys: Array) -> int:
    """Return the index of the picture nearest to the median of all."""
    thin = np.nan_to_num(greys[:, ::4, ::4])
    return int(np.abs(thin - np.sort(thin, axis=0)[len(thin) // 2]).sum(axis=(1, 2)).argmin())


def first_still(levels: Array, survey: Survey, grid: Grid) -> Array:
    """Return `(1, C, H, W)` levels, made in each block of the frames whose texture recurs most.

    The background shows the same texture whenever it is seen, under any light. What covers it,
    even for most of the time, seldom looks the same twice.
    """
    rows, columns = (-(-count // _BLOCK_CELLS) for count in grid.cells)
    by_row = np.empty((rows, len(levels), columns), np.float32)
    recurrence(survey.greys, _BLOCK_CELLS * CELL, FLAT / 2, by_row)
    own = by_row.swapaxes(0, 1)
    near = blurred(own, 1)  # near and far neighbours decide for blocks without texture
    scores = own / 4 + near + blurred(blurred(near, 3), 3)
    unseen = np.isnan(survey.colours[:, 0]).astype(np.float32)
    for axis in (1, 2):
        unseen = np.add.reduceat(unseen, np.arange(0, unseen.shape[axis], _BLOCK_CELLS), axis)
    count = min(max(FEWEST_CHOSEN, int(CHOSEN_SHARE * len(levels))) | 1, len(levels))
    # Blocks take different frames, and must not be a patchwork of exposures or of local lights.
    ratios = Ratios.of(survey, survey.at(np.array([most_typical(survey.greys)])))
    exposures, changes = ratios.exposures, np.abs(ratios.local_brightness())
    relit = changes * ((ratios.trust > _LIT) & (changes > tuning.OUTLIERS.most))
    relit = highest_nearby(relit[:, ::_BLOCK_CELLS, ::_BLOCK_CELLS], 1)
    scores -= _ODD_EXPOSURE * (np.abs(exposures[:, :1, None]) + relit)
    chosen = np.argsort(10 * unseen - scores, axis=0, kind="stable")[:count]
    still = np.empty((1, *levels.shape[1:]), np.float32)
    chosen = np.ascontiguousarray(chosen.transpose(1, 2, 0))
    median_of_chosen(levels, np.exp(-exposures), chosen, _BLOCK_CELLS * grid.cell, still[0])
    return still
