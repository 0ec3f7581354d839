"""One scene as a live camera sees it: the batch pipeline's model, kept up to date."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastbg.arrays import Array
from fastbg.kernels.ages import age_pixels
from fastbg.online.solver import Learning, OnlineSolver
from fastbg.scene.align import (
    CLEAR_BENEFIT,
    FAIR_BENEFIT,
    SHAKY_SHARE,
    SLIGHT_BENEFIT,
    STILL,
    Canvas,
    Tracker,
)
from fastbg.scene.comparison import Comparison, Detector, Reading
from fastbg.scene.grain import measure_grain
from fastbg.scene.levels import Grid, Scale, Survey
from fastbg.scene.lighting import RANK, Ratios, Solver, principal_patterns
from fastbg.scene.model import Backdrop, first_noise, fit_scene
from fastbg.scene.noise import USUAL, Noise, contrast_of, nearby

#: The ages, in frames, at which a young scene is fitted anew by the batch method, from all of
#: its frames or from every second one.
FITS = (3, 8, 20, 48)
EARLY_FRAMES = 24
#: After that, frames between two steps of learning, of the lighting, and of new tolerances.
LEARN_EVERY, SOLVE_EVERY, REFRESH_EVERY = 4, 8, 16
#: Steps of learning that the still and the noise remember.
MEMORY = 100
#: Frames for which a ghost must be seen before the still gives way.
GHOST_FRAMES = 8
#: How far a cell's activity may move in one step of learning.
ACTIVITY_RATE = 0.03
#: The share of the objects' contrast, the shadows' tallies and the lighting's energy that is
#: kept at each refresh.
_KEEP = 0.98
#: Room above the first frame's brightest value. A scene that outgrows it starts anew.
HEADROOM = 8.0


class Settings(NamedTuple):
    """The options of an online model that its scenes need."""

    sensitivity: float
    hold: int
    stabilize: bool
    solver: Solver
    learning: Learning


class Sight(NamedTuple):
    """One frame, laid on a scene's still."""

    levels: Array
    survey: Survey
    ratios: Ratios
    motion: Array  #: `(1, 2, 3)`


@dataclass
class LiveScene:
    """Everything that is known of one scene."""

    backdrop: Backdrop
    noise: Noise
    detector: Detector
    shadow: Array
    tracker: Tracker
    solver: OnlineSolver
    lightings: Array  #: `(RANK, cells)` rows that sum up the lighting seen so far
    ages: Array  #: `(2, H, W)` frames for which each pixel has been hidden, and been a ghost
    early: Array  #: the first frames' levels, until the last fit
    latest: Survey  #: of the frame that was last learnt from
    motion: Array  #: of the latest frame
    shake: float = 0.0  #: the share of recent frames that had clearly moved
    age: int = 0  #: frames learnt from
    given: bool = False  #: whether the still came from the user, and so needs no fitting

    @classmethod
    def start(cls, picture: Array, scale: Scale, settings: Settings, *, given: bool) -> "LiveScene":
        """Take a `(1, H, W, C)` picture as the still."""
        grid = Grid.of(*picture.shape[1:3])
        levels = scale.load(picture, np.arange(1))
        backdrop = Backdrop.of(grid, scale, levels.astype(np.float32))
        noise = Noise.guess(backdrop.compare(levels, Ratios.of(backdrop.survey, backdrop.survey)))
        return cls(
            backdrop,
            noise,
            noise.detector(grid, backdrop.still, scale, settings.sensitivity),
            noise.shadow(),
            Tracker.of(backdrop.survey.greys[0], grid.reach),
            OnlineSolver.start(grid.cells, settings.learning),
            np.zeros((RANK, math.prod(grid.cells)), np.float32),
            np.zeros((2, grid.height, grid.width), np.float32),
            levels[:0],
            backdrop.survey,
            STILL[None],
            given=given,
        )

    def sight(self, frame: Array, *, stabilize: bool) -> Sight:
        """Align a `(1, H, W, C)` frame with the still, and compare their lighting."""
        grid, motion = self.backdrop.grid, STILL[None]
        levels = self.backdrop.scale.load(frame, np.arange(1))
        survey = grid.survey(levels)
        if stabilize:
            found = self.tracker.align(survey.greys, self.motion)
            self.shake += (float(found.benefits[0] > CLEAR_BENEFIT) - self.shake) / 16
            fair = FAIR_BENEFIT if self.age > FITS[-1] or self.given else CLEAR_BENEFIT
            if found.benefits[0] > (SLIGHT_BENEFIT if self.shake > SHAKY_SHARE else fair):
                motion = found.motions
                levels = Canvas(grid).place(levels, motion)
                survey = grid.survey(levels)
        self.motion = motion
        return Sight(levels, survey, Ratios.of(survey, self.backdrop.survey), motion)

    def fit(self, levels: Array, settings: Settings) -> None:
        """Learn from several aligned frames at once, as the batch method does."""
        grid, scale = self.backdrop.grid, self.backdrop.scale
        still = self.backdrop.still.copy() if self.given else None
        self.backdrop, self.noise, solution = fit_scene(levels, grid, scale, settings.solver, still)
        self.lightings[:] = 0
        self._note_lightings(solution.low_rank.reshape(len(levels), -1))
        self.refresh(settings)

    def warm_up(self, sight: Sight, settings: Settings) -> None:
        """While the scene is young, keep its frames and fit them now and then."""
        if self.age >= FITS[-1]:
            return
        if self.age < EARLY_FRAMES // 2 or self.age % 3 == 2:
            self.early = np.concatenate([self.early, sight.levels])
        if self.age + 1 in FITS:
            self.fit(self.early, settings)
        elif self.age + 1 < FITS[0]:
            frame = self.backdrop.compare(sight.levels, sight.ratios).unsmoothed()
            self.noise, self.backdrop.grain, _ = first_noise(frame, self.backdrop.scale, even=True)
            self.refresh(settings)
        if self.age + 1 == FITS[-1]:
            self.early = self.early[:0].copy()

    def refresh(self, settings: Settings) -> None:
        """Derive anew what every frame reads."""
        backdrop, grid = self.backdrop, self.backdrop.grid
        # A few frames understate the noise, so a young scene asks for more.
        sensitivity = settings.sensitivity / (1 + CAUTION / (self.age + 3))
        self.detector = self.noise.detector(grid, backdrop.still, backdrop.scale, sensitivity)
        backdrop.strength = self.noise.strength(grid, backdrop.still[0], backdrop.scale)
        self.shadow = self.noise.shadow()
        self.tracker = Tracker.of(backdrop.survey.greys[0], grid.reach)

    def _note_lightings(self, fields: Array) -> None:
        fields = np.concatenate([np.float32(_KEEP) * self.lightings, fields])
        patterns = principal_patterns(fields)
        strengths = np.linalg.norm(patterns @ fields.T, axis=1, keepdims=True)
        self.lightings[:] = 0
        self.lightings[: len(patterns)] = strengths * patterns
        self.backdrop.patterns = patterns

    def _note_activity(self, sight: Sight, reading: Reading) -> None:
        """Track a quantile of each cell's evidence, except under objects that rest."""
        rising = reading.peaks[0] > 255 * self.noise.activity
        resting = Ratios.of(sight.survey, self.latest).trust[0] > RESTING
        steps = np.where(rising, np.where(resting, 0, USUAL), USUAL - 1)
        self.noise.activity = np.maximum(
            self.noise.activity + ACTIVITY_RATE * steps, 0, dtype=np.float32
        )
        self.latest = sight.survey

    def learn(self, sight: Sight, frame: Comparison, reading: Reading, settings: Settings) -> None:
        """Count a frame, and learn from it if its turn has come."""
        self.age += 1
        if self.age % SOLVE_EVERY == 0:
            brightness, trust = sight.ratios.local_brightness()[0], sight.ratios.trust[0]
            low_rank = self.solver.step(brightness, trust, settings.solver, settings.learning)
            self._note_lightings(low_rank.reshape(1, -1))
        if self.age % LEARN_EVERY:
            return
        backdrop, reach = self.backdrop, self.backdrop.grid.reach
        backdrop.still = backdrop.still.copy()  # results that were handed out keep the old one
        hidden, ghosts = reading.hidden(reach), reading.ghosts(reach)
        limits = np.where(
            nearby(reading.peaks[0]).max(axis=-1) > STRONG,
            settings.hold,
            min(WEAK_HOLD, settings.hold),
        )
        age_pixels(
            ghosts[0],
            LEARN_EVERY,
            GHOST_FRAMES,
            backdrop.grid.per_pixel(limits.astype(np.float32)),
            hidden[0],
            self.ages,
            backdrop.still[0],
        )
        replace(frame, stills=backdrop.still).learn(
            hidden, self.noise.moments, memory=MEMORY, follow=True
        )
        self._note_activity(sight, reading)
        if self.age % REFRESH_EVERY == 0:
            self.noise.darkenings *= _KEEP
            self.noise.note_darkenings(frame, reading)
            self.noise.contrast = max(_KEEP * self.noise.contrast, contrast_of(*frame.residuals()))
            backdrop.grain = measure_grain(frame, backdrop.scale.span, self.noise.contrast)
            # The still takes on the exposure, so that it follows day into night.
            backdrop.still *= np.exp(EXPOSURE_RATE * sight.ratios.exposures)[..., None, None]
        backdrop.resurvey()
        if self.age % REFRESH_EVERY == 0:
            self.refresh(settings)


RESTING = 0.8
EXPOSURE_RATE = np.float32(0.1)
CAUTION = 4
STRONG = 0.85 * 255
WEAK_HOLD = 48
