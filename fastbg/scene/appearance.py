"""What each block of a still looks like, and which places look alike."""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.seeds import PROBES
from fastbg.linalg.graphs import nearest
from fastbg.scene import tuning
from fastbg.scene.frames import Grid, Survey
from fastbg.scene.planes import highest_nearby

#: A place is a square of this many blocks each way: two cells.
PLACE = 4


def _block_means(pooled: Array) -> Array:
    pairs = pooled[::2] + pooled[1::2]
    return (pairs[:, ::2] + pairs[:, 1::2]) / 4


class Appearance(NamedTuple):
    """The first three fields are as in `kernels.seeds.Baseline`."""

    detail: Array
    brightness: Array
    probes: Array
    colours: Array  #: of each place
    dark: float  #: the level of the still's dark end
    span: float  #: levels from there to its bright end

    @classmethod
    def of(cls, still: Survey, grid: Grid) -> Appearance:
        (rows, columns), grey = grid.blocks, still.greys[0]
        beyond = (0, 2 * rows + 1 - len(grey)), (0, 2 * columns + 1 - grey.shape[1])
        grey = np.pad(grey, beyond, "edge")
        here = grey[:-1, :-1]
        steps = np.nan_to_num((grey[1:, :-1] - here) ** 2 + (grey[:-1, 1:] - here) ** 2)
        detail = highest_nearby(_block_means(steps)) + np.float32(1)
        brightness = np.nan_to_num(_block_means(here))
        known = np.flatnonzero(brightness) if brightness.any() else np.zeros(1, np.intp)
        by_detail = known[np.argsort(detail.ravel()[known], kind="stable")]
        shares = np.linspace([0, 0.8], [0.5, 1], PROBES, endpoint=False).T
        probes = np.ascontiguousarray(by_detail[(shares * len(known)).astype(np.intp)], np.int64)
        # More of the bright end is passed over, for lamps and glare.
        levels = np.sort(brightness.ravel()[known])
        dark, bright = float(levels[len(levels) // 200]), float(levels[-1 - len(levels) // 50])
        colours = np.nan_to_num(still.colours[0, :3, :: PLACE // 2, :: PLACE // 2])
        return cls(detail, brightness, probes, colours, dark, bright - dark)

    def alike(self) -> Array:
        """Return the kNN graph of the places: for each, the flat indices of those most like it."""
        rule, span = tuning.GUESSING, self.span + 1
        brightness = self.colours.mean(axis=0)
        texture = np.log(np.sqrt(self.detail[::PLACE, ::PLACE]) / span + rule.plain_step)
        tints = 3 * (self.colours - brightness) / span
        features = np.array(
            [rule.texture_weight * texture, (brightness - self.dark) / span, *tints]
        )
        if brightness.size == 1:
            return np.zeros((1, 1), np.int32)
        points = np.ascontiguousarray(features.reshape(len(features), -1).T, np.float32)
        return nearest(points, int(rule.alike), exact=None, seed=0)[0]
