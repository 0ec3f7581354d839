"""Frames held against their backgrounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.blocks import summarise
from fastbg.kernels.residuals import LitFrame, learn_still, light_stills, subtract_frame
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

    @classmethod
    def in_even_light(cls, grid: Grid, scale: Scale, levels: Array, stills: Array) -> Comparison:
        """Compare frames with uint16 stills that need no lighting."""
        count, channels = levels.shape[:2]
        lighting = np.ones((count, channels + 1, grid.cells[0], grid.width), np.float32)
        lighting[:, channels] = 0
        gains = np.ones(count, np.float32)
        return cls(grid, scale, levels, stills.astype("f4"), lighting, gains)

    def at(self, frames: slice | Array) -> Comparison:
        """Return the comparison of some of the frames, which are in order."""
        if isinstance(frames, np.ndarray) and len(frames) == len(self.levels):
            return self  # and no copy of them all
        stills = self.stills if len(self.stills) == 1 else self.stills[frames]
        levels, lighting, gains = self.levels[frames], self.lighting[frames], self.gains[frames]
        return Comparison(self.grid, self.scale, levels, stills, lighting, gains)

    @property
    def _operands(self) -> tuple[Array, Array, Array, int, float]:
        return self.levels, self.stills, self.lighting, self.grid.cell, float(self.scale.white)

    def backgrounds(self) -> Array:
        """Return the levels that the frames would have if they were empty."""
        backgrounds = np.empty_like(self.levels)
        light_stills(*self._operands, backgrounds)
        return backgrounds

    @cached_property
    def lit(self) -> LitFrame:
        """The frames and their backgrounds, as kernels take them."""
        # The exposure was also applied to the pedestal, which no light touches.
        usual = np.minimum(np.maximum(self.gains, 1 / _USUAL_GAIN), _USUAL_GAIN)
        black_errors = np.abs(self.gains / usual - 1) * np.float32(self.scale.pedestal)
        return LitFrame(self.levels, self.stills, self.lighting, black_errors)

    def residuals(self) -> Array:
        """Return `(n, C, H, W)`, as `subtract_row` has them."""
        count, channels, height, width = self.levels.shape
        out, frames = np.empty((count, height, channels, width), np.float32), self.lit
        for i in range(count):
            frame = LitFrame(*(field[i % len(field)] for field in frames))
            subtract_frame(frame, self.grid.cell, float(self.scale.white), out[i])
        return out.swapaxes(1, 2)

    def summaries(self) -> Array:
        """Return those of `kernels.blocks`."""
        count, channels = self.levels.shape[:2]
        out = np.empty((count, 3 * channels + 1, *self.grid.blocks), np.float32)
        summarise(self.lit, self.grid.block, float(self.scale.white), self.scale.halved, out)
        return out

    def visible(self, hidden: Array | None = None) -> Array:
        """Tell for each block whether the frames show it, by its first pixel."""
        first = np.s_[..., :: self.grid.block, :: self.grid.block]
        known = (self.levels[:, 0][first] > 0) & (self.stills[:, 0][first] > 0)
        return known if hidden is None else known & (hidden[first] == 0)

    def learn_still(self, hidden: Array, counts: Array, memory: float) -> None:
        """Fold the pixels that are not hidden into the still and its `counts`, in place."""
        learn_still(*self._operands, hidden, float(memory), counts)
