"""Keeping a scene up to date, one frame at a time."""

import copy
from dataclasses import replace

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.ages import age_pixels
from fastbg.kernels.levels import TOP_LEVEL
from fastbg.scene.camera import IDENTITY, compose, travel
from fastbg.scene.frames import PEDESTAL, Scale, as_levels
from fastbg.scene.grain import measure_grain
from fastbg.scene.lighting import RANK, Ratios, weighted_patterns
from fastbg.scene.noise import USUAL, contrast_of, nearby
from fastbg.scene.state import Observation, SceneState

#: Frames. Until this age a scene learns at every step; see the paces below.
YOUNG, MATURE = 48, 256
#: Frames between two steps of learning, and between two refreshes of the tolerances: before a
#: scene is mature, and after.
_YOUNG_PACE, _OLD_PACE = (4, 16), (8, 64)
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
#: Frames over which the camera's unrest is averaged.
_RECENT = 16
#: The change of a frame's brightest value at which the levels are set anew.
_RESCALE = 2.0
#: The camera's travel, as a share of the frame, at which the canvas follows it.
_FOLLOW = 0.04


def refreshed(state: SceneState) -> SceneState:
    """Derive the tolerances anew from the noise."""
    background, noise = state.background, state.noise
    caution = _CAUTION / (_CAUTION + state.age) if state.age < MATURE else 0
    grid, still, scale = background.grid, background.still, background.scale
    detector = noise.detector(grid, still, scale, state.options.sensitivity / (1 + caution))
    background = replace(background, strength=noise.strength(grid, still[0], scale))
    return replace(state, background=background, detector=detector)


def learn_frame(state: SceneState, frame: Array, seen: Observation) -> SceneState:
    """Count a `(1, H, W, C)` frame that `state` observed, and learn from it whatever is due."""
    if seen.lost:
        return state
    frame_grid = state.background.canvas.frame
    age, motion = state.age + 1, seen.alignment.motions[0]
    unrest = state.unrest + (float(seen.alignment.clearly[0]) - state.unrest) / _RECENT
    drift = state.drift + (motion - state.drift) / _RECENT
    state = replace(state, age=age, motion=motion, drift=drift, unrest=unrest)
    learn_every, refresh_every = _YOUNG_PACE if age <= MATURE else _OLD_PACE
    refreshing = age % refresh_every == 0
    if state.background.strength < 1:  # a faint scene, whose light or camera may have begun to move
        needed = seen.registered.ratios.contrast(state.background.survey)
        if needed > state.noise.contrast:
            state = refreshed(replace(state, noise=replace(state.noise, contrast=1.5 * needed)))
    if age < YOUNG or age % _SOLVE_EVERY == 0:
        state = _learn_lighting(state, seen.registered.ratios, always=refreshing)
    if age % learn_every == 0:
        state = _learn_pixels(state, seen, learn_every)
    if refreshing:
        state = _learn_noise(state, frame, seen)
        share = refresh_every / _EXPOSURE_MEMORY
        state = _exposed(state, frame, share * seen.registered.ratios.exposures)
    if seen.alignment.clearly[0] and travel(np.array([motion, drift]), frame_grid).min() > _FOLLOW:
        state = _followed(state, frame)
    return state


def _learn_lighting(state: SceneState, ratios: Ratios, *, always: bool) -> SceneState:
    brightness, trust = ratios.local_brightness()[0], ratios.trust[0]
    if not always and np.mean(trust * brightness**2) <= _UNEVEN_LIGHT**2:
        return state
    memory, options = state.memory, state.options
    solver = copy.deepcopy(memory.solver)
    low_rank = solver.step(brightness, trust, options.solver, options.learning)
    fields = np.concatenate([np.float32(_KEEP) * memory.lightings, low_rank.reshape(1, -1)])
    patterns, lightings = weighted_patterns(fields)
    lightings = np.pad(lightings, ((0, RANK - len(lightings)), (0, 0)))
    return replace(
        state,
        background=replace(state.background, patterns=patterns),
        memory=memory._replace(solver=solver, lightings=lightings),
    )


def _learn_pixels(state: SceneState, seen: Observation, elapsed: int) -> SceneState:
    grid, evidence, hold = state.background.grid, seen.evidence, state.options.hold
    still, ages = state.background.still.copy(), state.memory.ages.copy()
    noise = replace(state.noise, moments=state.noise.moments.copy())
    hidden, ghosts = evidence.hidden(grid.radius), evidence.ghosts(grid.radius)
    strong = nearby(evidence.cells[0, 1]).max(axis=0) > _STRONG
    holds = np.where(strong, np.float32(hold), np.float32(min(_WEAK_HOLD, hold)))
    limits = holds.repeat(grid.cell, axis=1), grid.cell, _GHOST_FRAMES
    age_pixels(ghosts[0], elapsed, *limits, hidden[0], ages, still[0])
    compared = replace(seen.compared, stills=still)
    compared.learn(hidden, noise.moments, memory=MEMORY / elapsed, follow=True)
    # Track a quantile of each cell's evidence, except under objects that rest.
    survey, latest = seen.registered.survey, state.memory.latest
    rising = evidence.cells[0] > 255 * noise.activity
    resting = Ratios.of(survey, latest).trust[0] > _RESTING
    steps = _ACTIVITY_RATE * elapsed * np.where(rising, np.where(resting, 0, USUAL), USUAL - 1)
    noise.activity = np.maximum(noise.activity + steps, 0, dtype=np.float32)
    memory = state.memory._replace(ages=ages, latest=survey)
    return replace(
        state, background=replace(state.background, still=still), noise=noise, memory=memory
    )


def _learn_noise(state: SceneState, frame: Array, seen: Observation) -> SceneState:
    background, compared = state.background, seen.compared
    if background.scale.halved:
        detail = background.detail.copy()
        detail.learn(
            background.scale.load_whole(frame), seen.alignment.motions, compared.backgrounds()
        )
        background = replace(background, detail=detail)
    noise = replace(state.noise, darkenings=_KEEP * state.noise.darkenings)
    noise.note_darkenings(compared, seen.evidence)
    noise.contrast = max(_KEEP * noise.contrast, contrast_of(*compared.residuals()))
    noise.grain = measure_grain(compared, background.scale, noise.contrast)
    return replace(state, background=background, noise=noise)


def _exposed(state: SceneState, frame: Array, exposures: Array) -> SceneState:
    """Brighten the still, and take on the frame's range and, if need be, its levels."""
    background, noise, old = state.background, state.noise, state.background.scale
    light = np.maximum(background.still - np.float32(PEDESTAL * old.white), 0)
    still = background.still + light * np.expm1(exposures)[..., None, None]
    scale = Scale.of(frame, state.options.data_range)
    factors = (scale.per_unit / old.per_unit).astype(np.float32)
    offsets = ((old.black - scale.black) * scale.per_unit).astype(np.float32)
    factor = float(factors[0])
    if 1 / _RESCALE < factor < _RESCALE:
        scale = replace(old, span=scale.span / factor, white=(scale.white - offsets[0]) / factor)
    else:
        moved = still * factors[:, None, None] + offsets[:, None, None]
        still = np.where(still > 0, moved.clip(1, TOP_LEVEL), np.float32(0))
        pairs = np.append(1, np.outer(factors, factors)[np.tril_indices(len(factors))])
        noise = replace(
            noise,
            moments=noise.moments * pairs.astype(np.float32)[:, None, None],
            contrast=factor * noise.contrast,
            grain=noise.grain._replace(deviation=factor * noise.grain.deviation),
        )
    background = replace(background, scale=scale, still=still)
    return refreshed(replace(state, background=background, noise=noise))


def _followed(state: SceneState, frame: Array) -> SceneState:
    """Move the canvas to where the camera points now. The frame fills in what is new."""
    background, motion, noise = state.background, state.motion, state.noise
    canvas, scale = background.canvas, background.scale
    still = canvas.moved(as_levels(background.still), motion)
    fresh = canvas.warp(scale.load(frame), IDENTITY[None])
    gains = np.exp(Ratios.of(canvas.grid.survey(fresh), canvas.grid.survey(still)).exposures)
    still = np.where(still > 0, still, fresh / gains[..., None, None])
    nearest = canvas.nearest(motion)
    moments = noise.moments.reshape(len(noise.moments), -1).take(nearest, axis=1)
    moments[0] = np.minimum(moments[0], _CAUTION)  # resampling has blurred it, so it learns fast
    ages = state.memory.ages.reshape(2, -1).take(nearest, axis=1)
    detail = background.detail.blank(canvas, scale, frame.shape[1:])
    state = replace(
        state,
        background=replace(background, still=still, detail=detail),
        noise=replace(noise, moments=moments),
        memory=state.memory._replace(ages=ages),
        origin=compose(state.origin, motion),
        motion=IDENTITY,
        drift=IDENTITY,
    )
    return refreshed(state)
