"""What a frame would show if it were empty: a still image, and how its lighting varies."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.scene.appearance import Appearance
from fastbg.scene.camera import Camera, Canvas, displaced
from fastbg.scene.comparison import Comparison
from fastbg.scene.detail import Detail
from fastbg.scene.dropouts import IntactRows, blank_dropouts
from fastbg.scene.frames import Grid, Scale, Survey, as_levels
from fastbg.scene.lighting import Ratios


class Registered(NamedTuple):
    """Frames that are laid on a still's canvas."""

    levels: Array
    survey: Survey
    ratios: Ratios  #: to the still


@dataclass(frozen=True)
class Background:
    """It never changes, so a result can keep the one that it was found with."""

    scale: Scale
    canvas: Canvas
    still: Array  #: `(1, C, H, W)` float32 levels; 0 is unknown
    detail: Detail
    #: `(rank, cells)`, orthonormal
    patterns: Array = field(default_factory=lambda: np.empty((0, 0), np.float32))

    @cached_property
    def grid(self) -> Grid:
        return self.canvas.grid

    @cached_property
    def survey(self) -> Survey:
        return self.grid.survey(as_levels(self.still))

    @cached_property
    def appearance(self) -> Appearance:
        return Appearance.of(self.survey, self.grid)

    @cached_property
    def camera(self) -> Camera:
        radius = self.grid.radius
        return Camera.of(self.canvas.crop(self.survey.greys[0], radius), radius, still=True)

    @cached_property
    def _headroom(self) -> Array:
        """The log of the gain at which each cell begins to saturate."""
        return np.log(np.float32(0.9 * self.scale.white) / self.survey.colours[0, :3].max(axis=0))

    @cached_property
    def _intact_rows(self) -> IntactRows:
        return IntactRows.of(self.survey, self.scale)

    def register(self, levels: Array, motions: Array, survey: Survey | None = None) -> Registered:
        """Lay frames on the canvas, without the rows that they lost.

        The levels are used up, and so is their `survey`, if that is at hand.
        """
        if survey is None or self.canvas.margins != (0, 0):
            levels = self.canvas.lay(levels, motions)
            survey = self.grid.survey(levels)
        elif len(moved := displaced(motions)):
            levels[moved] = laid = self.canvas.lay(levels[moved], motions[moved])
            for summary, part in zip(survey, self.grid.survey(laid), strict=True):
                summary[moved] = part
        levels, survey = blank_dropouts(levels, survey, self._intact_rows, self.grid)
        return self.measure(levels, survey)

    def measure(self, levels: Array, survey: Survey) -> Registered:
        """Measure the light of frames that lie on the canvas."""
        return Registered(levels, survey, Ratios.of(survey, self.survey))

    def light(self, frames: Registered) -> Comparison:
        """Light the still for each frame."""
        patterns = self.patterns.reshape(-1, math.prod(self.grid.cells))
        lighting = frames.ratios.lighting(patterns, self._headroom, self.grid)
        gains = np.exp(frames.ratios.exposures[:, 0])
        return Comparison(self.grid, self.scale, frames.levels, self.still, lighting, gains)

    def render(self, frames: Array, motions: Array, out: Array) -> None:
        """Write the backgrounds of `(n, H, W, C)` frames, in their own units."""

        def render(block: slice) -> None:
            compared = self.light(self.register(self.scale.load(frames[block]), motions[block]))
            lit = self.detail.backgrounds(compared.backgrounds(), motions[block])
            self.scale.to_units(lit, frames[block], out[block])

        list(self.detail.canvas.frame.map_batches(render, len(frames)))

    def picture(self) -> Array:
        """Return the still as an `(H, W, C)` picture in the frames' units."""
        return self.scale.to_units(self.detail.still(self.still))
