"""Frames held against their backgrounds."""

from dataclasses import dataclass

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.blocks import summarise
from fastbg.kernels.residuals import learn_still, light_stills, subtract_stills
from fastbg.scene.frames import Grid, Scale

#: The noise that is learnt covers exposures within this factor.
_USUAL_GAIN = 1.15


@dataclass(frozen=True)
class Comparison:
    """Frames with the stills and the lighting that make their backgrounds."""

    grid: Grid
    scale: Scale
    levels: Array  #: `(n, C, H, W)` uint16
    stills: Array  #: `(1 or n, C, H, W)` float32
    lighting: Array  #: `(n, C + 1, rows, W)`
    gains: Array  #: `(n,)` float32: the exposure of each frame as a whole

    def at(self, frames: slice | Array) -> Comparison:
        """Return the comparison of some of the frames, which are in order."""
        if isinstance(frames, np.ndarray) and len(frames) == len(self.levels):
            return self  # and no copy of them all
        stills = self.stills if len(self.stills) == 1 else self.stills[frames]
        levels, lighting, gains = self.levels[frames], self.lighting[frames], self.gains[frames]
        return Comparison(self.grid, self.scale, levels, stills, lighting, gains)

    def parts(self) -> list[Comparison]:
        """Cut the frames into batches that fit in cache."""
        return [self.at(batch) for batch in self.grid.batches(len(self.levels))]

    @property
    def _operands(self) -> tuple[Array, Array, Array, int, float]:
        return self.levels, self.stills, self.lighting, self.grid.cell, float(self.scale.white)

    def backgrounds(self) -> Array:
        """Return the levels that the frames would have if they were empty."""
        backgrounds = np.empty_like(self.levels)
        light_stills(*self._operands, backgrounds)
        return backgrounds

    def residuals(self) -> tuple[Array, Array]:
        """Return the residuals of `kernels.residuals`, and the summaries of `kernels.blocks`."""
        count, channels = self.levels.shape[:2]
        residuals = np.empty(self.levels.shape, np.int16)
        # The exposure was also applied to the pedestal, which no light touches.
        unusual = self.gains / self.gains.clip(1 / _USUAL_GAIN, _USUAL_GAIN)
        black_errors = np.abs(unusual - 1) * np.float32(self.scale.pedestal)
        subtract_stills(*self._operands, black_errors, residuals)
        summaries = np.empty((count, 3 * channels + 1, *self.grid.blocks), np.float32)
        summarise(residuals, self.grid.block, self.scale.halved, summaries)
        return residuals, summaries

    def visible(self, hidden: Array | None = None) -> Array:
        """Tell for each block whether the frames show it, by its first pixel."""
        first = np.s_[..., :: self.grid.block, :: self.grid.block]
        known = (self.levels[:, 0][first] > 0) & (self.stills[:, 0][first] > 0)
        return known if hidden is None else known & (hidden[first] == 0)

    def learn_still(self, hidden: Array, counts: Array, memory: float) -> None:
        """Fold the pixels that are not hidden into the still and its `counts`, in place."""
        learn_still(*self._operands, hidden, float(memory), counts)
