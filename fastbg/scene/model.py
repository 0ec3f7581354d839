"""The model of one scene: its still image, its lighting patterns and its noise."""

import math
from dataclasses import dataclass

import numpy as np

from fastbg._core.arrays import Array
from fastbg.linalg.admm import Solution
from fastbg.scene.comparison import Comparison, Grain
from fastbg.scene.grain import measure_grain
from fastbg.scene.levels import Grid, Scale, Survey, as_levels
from fastbg.scene.lighting import Ratios, Solver, learn_patterns
from fastbg.scene.noise import Noise
from fastbg.scene.still import first_still, remove_ghosts, steady_parts

#: Rounds of removing ghosts, and of learning without the objects. More change little.
GHOST_ROUNDS, REFITS = 2, 2
#: To rise above a codec's bursts, objects are taken to have at least this share of the span.
CODEC_CONTRAST = 0.2
#: Frames that a scene is learnt from: as many as fit in the bytes given, within these limits.
MOST_SAMPLES, _FEWEST_SAMPLES, _SAMPLE_BYTES = 64, 20, 250e6


def sample_size(grid: Grid, channels: int) -> int:
    """Return how many frames to learn from."""
    fitting = int(_SAMPLE_BYTES / (2 * channels * grid.height * grid.width))
    return min(max(fitting, _FEWEST_SAMPLES), MOST_SAMPLES)


@dataclass
class Backdrop:
    """What a frame would show if it were empty: a still image, and how its lighting varies."""

    grid: Grid
    scale: Scale
    still: Array  #: `(1, C, H, W)` float32 levels
    patterns: Array  #: `(rank, cells)`, orthonormal
    survey: Survey  #: of the still
    grain: Grain
    strength: float = 1.0  #: of the objects, as `Noise.strength` gives it

    @classmethod
    def of(cls, grid: Grid, scale: Scale, still: Array) -> "Backdrop":
        """Start from a still alone."""
        patterns = np.empty((0, math.prod(grid.cells)), np.float32)
        return cls(grid, scale, still, patterns, grid.survey(as_levels(still)), Grain())

    def resurvey(self) -> None:
        """Take note of changes to the still."""
        self.survey = self.grid.survey(as_levels(self.still))

    def light(self, levels: Array, ratios: Ratios) -> Comparison:
        """Light the still for each frame."""
        lighting = ratios.lighting(self.patterns, self.grid, self.strength)
        return Comparison(self.grid, self.scale.white, levels, self.still, lighting)

    def compare(self, levels: Array, ratios: Ratios) -> Comparison:
        """Light the still for each frame, and smooth the frames' grain."""
        return self.light(levels, ratios).smoothed(self.grain)


def first_noise(
    sample: Comparison, scale: Scale, *, even: bool = False
) -> tuple[Noise, Grain, Comparison]:
    """Guess the noise of unsmoothed frames. Return it with their grain, and them smoothed."""
    noise = Noise.guess(sample, even=even)
    grain = measure_grain(sample, scale, noise.contrast)
    if grain.passes:
        sample = sample.smoothed(grain)
        noise = Noise.guess(sample, even=even)
    if grain.coded:
        noise.contrast = max(noise.contrast, CODEC_CONTRAST * scale.span)
    noise.grain = grain.deviation
    return noise, grain, sample


def _guess(backdrop: Backdrop, levels: Array, ratios: Ratios) -> tuple[Noise, Comparison]:
    noise, backdrop.grain, sample = first_noise(backdrop.light(levels, ratios), backdrop.scale)
    noise.contrast = max(noise.contrast, ratios.contrast(backdrop.survey))
    return noise, sample


def fit_scene(
    levels: Array,
    grid: Grid,
    scale: Scale,
    solver: Solver,
    still: Array | None = None,
    *,
    ghosts: bool = True,
) -> tuple[Backdrop, Noise, Solution]:
    """Learn a scene from a sample of its aligned frames, in order of time.

    A `still` that is given is refined in place. Without `ghosts`, it is trusted to hold none.
    """
    survey = grid.survey(levels)
    still = first_still(levels, survey, grid) if still is None else still
    backdrop = Backdrop.of(grid, scale, still)
    ratios = Ratios.of(survey, backdrop.survey)
    noise, sample = _guess(backdrop, levels, ratios)
    steady = steady_parts(survey.greys, ratios.exposures)
    for _ in range(GHOST_ROUNDS if ghosts else 0):
        found, cells = remove_ghosts(sample, noise.detector(grid, still, scale, 1.0), steady)
        if found:
            backdrop.resurvey()
            ratios = Ratios.of(survey, backdrop.survey)
            noise, sample = _guess(backdrop, levels, ratios)
        noise.note_activity(cells)
        if not found:
            break
    backdrop.patterns, solution = learn_patterns(ratios, solver)
    backdrop.strength = noise.strength(grid, still[0], scale)
    for refit in range(REFITS):
        ratios = Ratios.of(survey, backdrop.survey) if refit else ratios
        sample = backdrop.compare(levels, ratios)
        noise.refit(sample, noise.detector(grid, still, scale, 1.0), follow=True)
        backdrop.resurvey()
    return backdrop, noise, solution
