"""All that is known of one scene, and the one way from frames to their labels."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array, Progress
from fastbg.kernels.outline import OBJECT, SHADOW
from fastbg.linalg.admm import Iteration
from fastbg.scene.background import Background, Registered
from fastbg.scene.camera import IDENTITY, MOVING_SHARE, Alignment
from fastbg.scene.comparison import Comparison
from fastbg.scene.detector import Detector, Evidence
from fastbg.scene.finish import finish_labels
from fastbg.scene.lighting import RANK
from fastbg.scene.noise import Noise
from fastbg.scene.online_solver import BasisLearning, OnlineSolver
from fastbg.scene.options import SceneOptions

#: The frames that a scene has learnt from when its noise and its still are settled.
MATURE = 256
#: A few frames understate the noise, so tolerances start twice as wide and halve the excess in
#: this many frames.
CAUTION = 2


class Observation(NamedTuple):
    """What a model makes of a few frames."""

    labels: Array  #: `(n, H, W)` at the frames' own size, as `kernels.outline` names them
    alignment: Alignment
    registered: Registered
    compared: Comparison
    evidence: Evidence

    @property
    def lost(self) -> bool:
        """Whether nothing at all is left of the frames."""
        return not (self.registered.survey.colours > 0).any()


class Memory(NamedTuple):
    """What only learning frame by frame needs."""

    solver: OnlineSolver
    lightings: Array  #: `(RANK, cells)` rows that sum up the lighting seen so far
    ages: Array  #: `(2, H, W)` frames for which each pixel has been hidden, and been a ghost
    counts: Array  #: `(H, W)` frames that each pixel of the still has learnt from

    @classmethod
    def start(
        cls, background: Background, lightings: Array, counts: Array, learning: BasisLearning
    ) -> Memory:
        grid = background.grid
        rows = np.zeros((RANK, math.prod(grid.cells)), np.float32)
        rows[: len(lightings)] = lightings
        ages = np.zeros((2, grid.height, grid.width), np.float32)
        return cls(OnlineSolver.start(grid.cells, learning), rows, ages, counts)


def derive_detector(
    options: SceneOptions, background: Background, noise: Noise, age: int, shakiness: float
) -> Detector:
    """Return the tolerances for a scene of this age."""
    caution = CAUTION / (CAUTION + age) if age < MATURE else 0
    return Detector.of(
        noise,
        background.appearance,
        background.grid,
        background.scale,
        options.sensitivity / (1 + caution),
        mended=age >= MATURE,
        youth=max(1 - age / MATURE, 0),
        shakiness=shakiness,
    )


@dataclass(frozen=True)
class SceneState:
    """It never changes: learning returns another, which shares most of its arrays."""

    options: SceneOptions
    background: Background
    noise: Noise
    detector: Detector
    memory: Memory
    origin: Array  #: the pose of the canvas
    motion: Array  #: from the canvas to the latest frame
    drift: Array  #: the running mean of that
    shakiness: float  #: the share of recent frames that had clearly moved
    age: int  #: frames learnt from
    trusted: bool  #: whether the still came from the user, and so holds no object
    history: tuple[Iteration, ...] = ()
    converged: bool = True

    def refreshed(self) -> SceneState:
        """Derive the tolerances anew from the noise."""
        known = self.options, self.background, self.noise, self.age, self.shakiness
        return replace(self, detector=derive_detector(*known))

    def observe(
        self,
        frames: Array,
        guesses: Array,
        *,
        ghosts: bool = True,
        out: Array | None = None,
        kept: int = OBJECT | SHADOW,
    ) -> Observation:
        """Label `(n, H, W, C)` frames, given their rough motions. `ghosts` get no label.

        With `out`, the `kept` labels go there, and nothing is gathered to learn from.
        """
        background, scale = self.background, self.background.scale
        levels = scale.load(frames)
        survey = background.canvas.frame.survey(levels)
        if self.options.stabilize:
            moving = self.shakiness >= MOVING_SHARE
            alignment = background.camera.locate(survey.greys, guesses, moving=moving)
        else:
            never = np.zeros(len(frames), bool)
            alignment = Alignment(np.repeat(IDENTITY[None], len(frames), 0), never, never)
        motions, canvas = alignment.motions, background.canvas
        # Enlarging needs the levels as they are.
        spent = levels.copy() if scale.halved and not canvas.holds_as_is(motions) else levels
        registered = background.register(spent, motions, survey)
        compared = background.light(registered)
        planes = ["labels", "states"] if out is None else ["labels"]
        evidence = self.detector.read(compared, ghosts=ghosts, planes=planes)
        labels = canvas.unwarp(evidence.labels, motions)
        out = np.empty(frames.shape[:3], np.uint8) if out is None else out
        finish_labels(labels, levels, frames, scale, self.options.min_area, out, kept)
        return Observation(out, alignment, registered, compared, evidence)

    def detect(
        self,
        frames: Array,
        guesses: Array,
        labels: Array,
        progress: Progress | None = None,
        kept: int = OBJECT | SHADOW,
    ) -> Array:
        """Write the labels of any number of frames, block by block, and return their motions."""
        motions, ghosts = np.empty_like(guesses), not self.trusted

        def label(batch: slice) -> int:
            seen = self.observe(
                frames[batch], guesses[batch], ghosts=ghosts, out=labels[batch], kept=kept
            )
            motions[batch] = seen.alignment.motions
            return batch.stop

        for done in self.background.canvas.frame.map_batches(label, len(frames)):
            if progress:
                progress(done, len(frames))
        return motions
