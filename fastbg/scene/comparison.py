"""Frames held against their backgrounds, and what can be read from the difference."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.candidates import GHOST, SEED, cover, find_candidates
from fastbg.kernels.evidence import learn_background, light_stills, residual_sizes, weigh_evidence
from fastbg.kernels.grain import smooth_grain
from fastbg.kernels.outline import outline_objects
from fastbg.scene.frames import PEDESTAL, Grid

#: The longest edge of the graph that smooths the evidence, in radii.
LONGEST_EDGE = 4
#: Around an object, this many radii are kept out of what is learnt, for its faint parts.
_HIDDEN_MARGIN = 3
#: The noise that is learnt covers exposures within this factor.
USUAL_GAIN = 1.15
_EVERYWHERE = np.empty((0, 0, 0), bool)


class Grain(NamedTuple):
    """The noise that is new at every pixel and frame, and how much it is smoothed."""

    deviation: float = 0.0
    passes: int = 0
    coded: bool = False  #: whether a codec has frozen it, and so releases it in bursts


class Detector(NamedTuple):
    """What it takes for a difference to count as an object, at each pixel."""

    precision: Array  #: the lower triangle of the inverse of the tolerated covariance
    thresholds: Array  #: `(3, H, W)`: the evidence that a seed, a spot and a lone pixel must pass
    shadow: Array  #: the guide of the scene's cast shadows, or zeros


class Evidence(NamedTuple):
    """The evidence in some frames, and the candidate regions that it gives."""

    evidence: Array  #: `(n, H, W)`, from 0 to 255
    guide: Array  #: `(n, C, H, W)` relative differences from the background
    states: Array  #: `(n, H, W)`, as named in `kernels.candidates`
    cells: (
        Array  #: `(n, 2, rows, columns)` blurred evidence at the middle and the peak of each cell
    )

    def _covered(self, highest: int, margin: int) -> Array:
        covered = np.empty_like(self.states)
        cover(self.states, highest, margin, covered)
        return covered

    def hidden(self, radius: int) -> Array:
        """Return 1 where the still is not to be seen: on and around objects and ghosts."""
        return self._covered(SEED, _HIDDEN_MARGIN * radius)

    def ghosts(self, radius: int) -> Array:
        """Return 1 on and around ghosts."""
        return self._covered(GHOST, 2 * radius)

    def outline(self, radius: int, shadow: Array) -> Array:
        """Return the labels of `kernels.outline`."""
        labels, longest = np.empty_like(self.states), LONGEST_EDGE * radius
        outline_objects(self.evidence, self.guide, self.states, shadow, radius, longest, labels)
        return labels


@dataclass(frozen=True)
class Comparison:
    """Frames with the stills and the lighting that make their backgrounds."""

    grid: Grid
    white: float
    levels: Array  #: `(n, C, H, W)` uint16
    stills: Array  #: `(1 or n, C, H, W)` float32
    lighting: Array  #: `(n, C + 1, rows, W)`
    gains: Array  #: `(n,)` float32: the exposure of each frame as a whole
    raw: Array | None = None  #: the levels before smoothing, if they were smoothed

    def at(self, frames: slice) -> "Comparison":
        """Return the comparison of some of the frames."""
        stills = self.stills if len(self.stills) == 1 else self.stills[frames]
        raw = None if self.raw is None else self.raw[frames]
        levels, lighting, gains = self.levels[frames], self.lighting[frames], self.gains[frames]
        return Comparison(self.grid, self.white, levels, stills, lighting, gains, raw)

    def unsmoothed(self) -> "Comparison":
        """Undo `smoothed`, which lends the frames the still's finest texture."""
        return self if self.raw is None else replace(self, levels=self.raw, raw=None)

    def parts(self) -> list["Comparison"]:
        """Cut the frames into blocks that fit in cache."""
        return [self.at(block) for block in self.grid.blocks(len(self.levels))]

    @property
    def _operands(self) -> tuple[Array, Array, Array, int, float]:
        return self.levels, self.stills, self.lighting, self.grid.cell, float(self.white)

    def backgrounds(self) -> Array:
        """Return the levels that the frames would have if they were empty."""
        backgrounds = np.empty_like(self.levels)
        light_stills(*self._operands, backgrounds)
        return backgrounds

    def smoothed(self, grain: Grain) -> "Comparison":
        """Return the comparison with the sensor's noise smoothed."""
        if not grain.passes:
            return self
        levels = self.backgrounds()
        smooth_grain(self.levels, grain.deviation, grain.passes, levels)
        return replace(self, levels=levels, raw=self.levels)

    def residuals(self) -> tuple[Array, Array]:
        """Return the mean and the largest squared residual, each as `(n, rows, columns)`."""
        sizes = np.empty((len(self.levels), 2, *self.grid.cells), np.float32)
        residual_sizes(*self._operands, sizes)
        return sizes[:, 0], sizes[:, 1]

    def read(
        self, detector: Detector, steady: Array = _EVERYWHERE, *, ghosts: bool = True
    ) -> Evidence:
        """Weigh every pixel, and find the candidate objects and ghosts, where it is `steady`."""
        frames, channels, height, width = self.levels.shape
        evidence, states = np.empty((2, frames, height, width), np.uint8)
        guide = np.empty(self.levels.shape, np.int8)
        cells = np.empty((frames, 2, *self.grid.cells), np.uint8)
        unusual = self.gains / self.gains.clip(1 / USUAL_GAIN, USUAL_GAIN)
        pedestal = np.float32(PEDESTAL * self.white)
        weigh_evidence(
            *self._operands, (0,) * channels, unusual, pedestal, detector.precision, evidence, guide
        )
        lengths = self.grid.radius, self.grid.cell
        find_candidates(
            self.levels,
            self.stills,
            evidence,
            detector.thresholds,
            steady,
            *lengths,
            ghosts,
            states,
            cells,
        )
        return Evidence(evidence, guide, states, cells)

    def learn(self, hidden: Array, moments: Array, *, memory: float, follow: bool) -> None:
        """Fold the pixels that are not hidden into `moments` and, with `follow`, into the still."""
        learn_background(*self._operands, hidden, float(memory), follow, moments)
