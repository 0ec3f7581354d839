"""One scene as a live camera sees it: the batch pipeline's model, kept up to date."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.ages import age_pixels
from fastbg.kernels.levels import TOP_LEVEL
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
from fastbg.scene.detail import Detail
from fastbg.scene.grain import measure_grain
from fastbg.scene.levels import Scale, Survey
from fastbg.scene.lighting import RANK, Ratios, Solver, principal_patterns
from fastbg.scene.model import CODEC_CONTRAST, Backdrop, first_noise, fit_scene
from fastbg.scene.noise import USUAL, Noise, contrast_of, nearby

#: The ages, in frames, at which a young scene is fitted anew by the batch method.
FITS = (3, 12, 48)
#: Fits up to this age choose the still afresh.
_CHOOSING = 12
#: The frames of a young scene that are kept for that. They thin out, as recent frames are alike.
EARLY_FRAMES = (0, 1, 2, 5, 8, 11, 15, 19, 24, 29, 34, 39, 43, 47)
#: Frames between two steps of learning, and between two refreshes of the tolerances: in a young
#: scene, and once it is this old.
_YOUNG_PACE, _OLD_PACE, _OLD = (4, 16), (8, 64), 256
#: Frames between two steps of O-STRPCA while the local lighting is off by more than this, in log
#: brightness. A young scene then takes one at each frame, and an even one at each refresh.
_SOLVE_EVERY, _UNEVEN_LIGHT = 8, 0.03
#: Frames that the still and the noise remember.
MEMORY = 400
#: Frames for which a ghost must be seen before the still gives way.
_GHOST_FRAMES = 8
#: What has no evidence above this nearby is drift and not an object, and is held only so long.
_STRONG, _WEAK_HOLD = 0.85 * 255, 24
#: How far a cell's activity may move in one frame.
_ACTIVITY_RATE = 0.01
#: A cell that is trusted this much to show what it showed at the last step is at rest.
_RESTING = 0.8
#: The share of the contrast, the shadows' tallies and the lighting that outlives a refresh.
_KEEP = 0.98
#: Frames in which the still takes on the exposure: slower than clouds, faster than dusk.
_EXPOSURE_MEMORY = 300
#: A few frames understate the noise, so tolerances start twice as wide and halve the excess in
#: this many frames.
_CAUTION = 4
#: Frames over which the camera's shaking, and the share of matching texture, are averaged.
_RECENT = 16
#: Room above a frame's brightest value, and the change of it at which the levels are set anew.
HEADROOM, _RESCALE = 8.0, 3.0


class Settings(NamedTuple):
    """The options of an online model that its scenes need."""

    sensitivity: float
    hold: int
    stabilize: bool
    solver: Solver
    learning: Learning


class Sight(NamedTuple):
    """One frame, laid on a scene's still."""

    frame: Array  #: `(1, H, W, C)`, as it came
    unmoved: Array  #: its levels
    levels: Array  #: those, on the still
    survey: Survey
    ratios: Ratios
    motion: Array  #: `(1, 2, 3)`


@dataclass
class LiveScene:
    """Everything that is known of one scene."""

    backdrop: Backdrop
    detail: Detail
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
    texture: float = 0.0  #: the share of it that recent frames had in common with the still
    age: int = 0  #: frames learnt from
    given: bool = False  #: whether the still came from the user, and so needs no fitting

    @classmethod
    def start(cls, picture: Array, scale: Scale, settings: Settings, *, given: bool) -> "LiveScene":
        """Take a `(1, H, W, C)` picture as the still."""
        grid = scale.grid(picture)
        levels = scale.load(picture, np.arange(1))
        backdrop = Backdrop.of(grid, scale, levels.astype(np.float32))
        noise = Noise.guess(backdrop.compare(levels, Ratios.of(backdrop.survey, backdrop.survey)))
        detail = Detail.blank(Canvas(grid), scale, picture.shape[1:])
        if scale.halved:
            detail = detail.learnt(scale.load_whole(picture, np.arange(1)), STILL[None], levels)
        return cls(
            backdrop,
            detail,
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

    @property
    def young(self) -> bool:
        """Whether fits by the batch method are still to come."""
        return self.age < FITS[-1]

    def sight(self, frame: Array, *, stabilize: bool) -> Sight:
        """Align a `(1, H, W, C)` frame with the still, and compare their lighting."""
        grid, motion = self.backdrop.grid, STILL[None]
        levels = unmoved = self.backdrop.scale.load(frame, np.arange(1))
        survey = grid.survey(levels)
        if stabilize:
            found = self.tracker.align(survey.greys, self.motion)
            self.shake += (float(found.benefits[0] > CLEAR_BENEFIT) - self.shake) / _RECENT
            proof = CLEAR_BENEFIT if self.young and not self.given else FAIR_BENEFIT
            if found.benefits[0] > (SLIGHT_BENEFIT if self.shake > SHAKY_SHARE else proof):
                motion = found.motions
            elif found.benefits[0] < 0 and self.shake > 1 / _RECENT:
                motion = self.motion  # the search failed, and the camera had moved
            if (motion != STILL).any():
                levels = Canvas(grid).place(levels, motion)
                survey = grid.survey(levels)
        self.motion = motion
        return Sight(
            frame, unmoved, levels, survey, Ratios.of(survey, self.backdrop.survey), motion
        )

    def resemblance(self, sight: Sight) -> float:
        """Return the share of a frame that shows this scene."""
        return float(sight.ratios.resemblance(self.texture)[0])

    def fit(self, levels: Array, settings: Settings) -> None:
        """Learn from several aligned frames at once, as the batch method does."""
        grid, scale = self.backdrop.grid, self.backdrop.scale
        # Later fits keep the still, or an object that came and stopped would outvote it.
        still = self.backdrop.still.copy() if self.given or self.age >= _CHOOSING else None
        self.backdrop, self.noise, solution = fit_scene(
            levels, grid, scale, settings.solver, still, ghosts=not self.given
        )
        self.lightings[:] = 0
        self._note_lightings(solution.low_rank.reshape(len(levels), -1))
        self._refresh(settings)

    def warm_up(self, sight: Sight, settings: Settings) -> Sight:
        """Keep a young scene's frames and fit them now and then. Return the sight, up to date."""
        if self.age in EARLY_FRAMES:
            self.early = np.concatenate([self.early, sight.levels])
        if self.age + 1 in FITS:
            self.fit(self.early, settings)
            sight = sight._replace(ratios=Ratios.of(sight.survey, self.backdrop.survey))
        elif self.age + 1 < FITS[0]:
            frame = self.backdrop.light(sight.levels, sight.ratios)
            self.noise, self.backdrop.grain, _ = first_noise(frame, self.backdrop.scale, even=True)
            self._refresh(settings)
        if self.age + 1 == FITS[-1]:
            self.early = self.early[:0].copy()
        return sight

    def rescale(self, scale: Scale, settings: Settings) -> None:
        """Take on the range of a recent frame and, if the levels no longer suit it, its levels."""
        backdrop, old = self.backdrop, self.backdrop.scale
        factors = (scale.per_unit / old.per_unit).astype(np.float32)
        offsets = ((old.black - scale.black) * scale.per_unit).astype(np.float32)
        factor = float(factors[0])
        if 1 / _RESCALE < factor < _RESCALE:
            white = (scale.white - float(offsets[0])) / factor
            backdrop.scale = replace(old, span=scale.span / factor, white=white)
            return
        still = backdrop.still * factors[:, None, None] + offsets[:, None, None]
        backdrop.still = np.where(backdrop.still > 0, still.clip(1, TOP_LEVEL), np.float32(0))
        backdrop.scale = scale
        backdrop.grain = backdrop.grain._replace(deviation=factor * backdrop.grain.deviation)
        pairs = np.outer(factors, factors)[np.tril_indices(len(factors))]
        self.noise.moments[1:] *= pairs[:, None, None]
        self.noise.contrast, self.noise.grain = (
            factor * self.noise.contrast,
            factor * self.noise.grain,
        )
        backdrop.resurvey()
        self._refresh(settings)

    def heed_change(self, sight: Sight, settings: Settings) -> None:
        """Widen at once the tolerances of a faint scene whose light or camera has begun to move."""
        if self.backdrop.strength < 1:
            needed = sight.ratios.contrast(self.backdrop.survey)
            if (sight.motion != STILL).any():  # resampling errs at edges, much as a codec does
                needed = max(needed, CODEC_CONTRAST * self.backdrop.scale.span)
            if needed > self.noise.contrast:
                self.noise.contrast = 1.5 * needed  # room for it to go on changing
                self._refresh(settings)

    def learn(self, sight: Sight, frame: Comparison, reading: Reading, settings: Settings) -> None:
        """Count a frame, and learn from it whatever is due."""
        self.age += 1
        self.texture += (float(sight.ratios.texture[0]) - self.texture) / _RECENT
        learn_every, refresh_every = _YOUNG_PACE if self.age <= _OLD else _OLD_PACE
        refreshing = self.age % refresh_every == 0
        if self.young or self.age % _SOLVE_EVERY == 0:
            brightness, trust = sight.ratios.local_brightness()[0], sight.ratios.trust[0]
            if refreshing or np.mean(trust * brightness**2) > _UNEVEN_LIGHT**2:
                low_rank = self.solver.step(brightness, trust, settings.solver, settings.learning)
                self._note_lightings(low_rank.reshape(1, -1))
        if self.age % learn_every == 0:
            self._learn_pixels(frame, reading, learn_every, settings.hold)
            self._note_activity(sight, reading, learn_every)
        if refreshing:
            backdrop, noise = self.backdrop, self.noise
            if backdrop.scale.halved:
                whole = backdrop.scale.load_whole(sight.frame, np.arange(1))
                self.detail = self.detail.learnt(whole, sight.motion, frame.backgrounds())
            noise.darkenings *= _KEEP
            noise.note_darkenings(frame, reading)
            noise.contrast = max(_KEEP * noise.contrast, contrast_of(*frame.residuals()))
            backdrop.grain = measure_grain(frame, backdrop.scale, noise.contrast)
            noise.grain = backdrop.grain.deviation
            share = refresh_every / _EXPOSURE_MEMORY
            backdrop.still *= np.exp(share * sight.ratios.exposures)[..., None, None]
            backdrop.resurvey()
            self._refresh(settings)

    def _refresh(self, settings: Settings) -> None:
        """Derive anew what every frame reads."""
        backdrop, grid = self.backdrop, self.backdrop.grid
        sensitivity = settings.sensitivity / (1 + _CAUTION / (_CAUTION + self.age))
        self.detector = self.noise.detector(grid, backdrop.still, backdrop.scale, sensitivity)
        backdrop.strength = self.noise.strength(grid, backdrop.still[0], backdrop.scale)
        self.shadow = self.noise.shadow()
        self.tracker = Tracker.of(backdrop.survey.greys[0], grid.reach)

    def _learn_pixels(self, frame: Comparison, reading: Reading, elapsed: int, hold: int) -> None:
        backdrop, grid = self.backdrop, self.backdrop.grid
        backdrop.still = backdrop.still.copy()  # results that were handed out keep the old one
        hidden, ghosts = reading.hidden(grid.reach), reading.ghosts(grid.reach)
        strong = nearby(reading.cells[0, 1]).max(axis=0) > _STRONG
        holds = np.where(strong, np.float32(hold), np.float32(min(_WEAK_HOLD, hold)))
        limits = holds.repeat(grid.cell, axis=1), grid.cell, _GHOST_FRAMES
        expired = age_pixels(ghosts[0], elapsed, *limits, hidden[0], self.ages, backdrop.still[0])
        frame = replace(frame, stills=backdrop.still)
        frame.learn(hidden, self.noise.moments, memory=MEMORY / elapsed, follow=True)
        if expired > grid.cell**2:
            backdrop.resurvey()

    def _note_lightings(self, fields: Array) -> None:
        fields = np.concatenate([np.float32(_KEEP) * self.lightings, fields])
        patterns = principal_patterns(fields)
        strengths = np.linalg.norm(patterns @ fields.T, axis=1, keepdims=True)
        self.lightings[:] = 0
        self.lightings[: len(patterns)] = strengths * patterns
        self.backdrop.patterns = patterns

    def _note_activity(self, sight: Sight, reading: Reading, elapsed: int) -> None:
        """Track a quantile of each cell's evidence, except under objects that rest."""
        rising = reading.cells[0] > 255 * self.noise.activity
        resting = Ratios.of(sight.survey, self.latest).trust[0] > _RESTING
        steps = _ACTIVITY_RATE * elapsed * np.where(rising, np.where(resting, 0, USUAL), USUAL - 1)
        self.noise.activity = np.maximum(self.noise.activity + steps, 0, dtype=np.float32)
        self.latest = sight.survey
