"""Keeping a scene up to date, one frame at a time."""

import copy
from dataclasses import replace

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import kernel_threads
from fastbg.kernels.ages import age_pixels
from fastbg.kernels.levels import TOP_LEVEL
from fastbg.kernels.seeds import SCORE_UNIT
from fastbg.scene import tuning
from fastbg.scene.camera import IDENTITY, MOVING_SHARE, compose, travel
from fastbg.scene.frames import Scale, as_levels
from fastbg.scene.lighting import RANK, Ratios, weighted_patterns
from fastbg.scene.noise import Noise
from fastbg.scene.planes import blurred, highest_nearby
from fastbg.scene.state import CAUTION, MATURE, Observation, SceneState

#: Frames. Until this age a scene learns its lighting at every step.
YOUNG = 48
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
#: Frames for which a weak object is held.
_WEAK_HOLD = 24
#: The share of the lighting that outlives a refresh.
_KEEP = 0.98
#: Frames in which the still takes on the exposure: slower than clouds, faster than dusk.
_EXPOSURE_MEMORY = 300
#: Frames over which the camera's shakiness is averaged.
_RECENT = 16
#: The change of a frame's brightest value at which the levels are set anew.
_RESCALE = 2.0
#: The camera's travel, as a share of the frame, at which the canvas follows it.
_FOLLOW = 0.04


def learn_frame(state: SceneState, frame: Array, seen: Observation) -> SceneState:
    """Count a `(1, H, W, C)` frame that `state` observed, and learn from it whatever is due."""
    if seen.lost:
        return state
    frame_grid = state.background.canvas.frame
    age, motion = state.age + 1, seen.alignment.motions[0]
    shakiness = state.shakiness + (float(seen.alignment.clearly[0]) - state.shakiness) / _RECENT
    drift = state.drift + (motion - state.drift) / _RECENT
    state = replace(state, age=age, motion=motion, drift=drift, shakiness=shakiness)
    learn_every, refresh_every = _YOUNG_PACE if age <= MATURE else _OLD_PACE
    refreshing = age % refresh_every == 0
    if age < YOUNG or age % _SOLVE_EVERY == 0:
        state = _learn_lighting(state, seen.registered.ratios, always=refreshing)
    if age % learn_every == 0:
        state = _learn_pixels(state, seen, learn_every)
    if (age + 1) % refresh_every == 0:  # apart from the rest, so that no frame takes long
        state = _learn_detail(state, frame, seen)
    if refreshing:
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
    with kernel_threads(1):  # its pictures are tiny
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
    background, evidence, hold = state.background, seen.evidence, state.options.hold
    still = background.still.copy()
    ages, counts = state.memory.ages.copy(), state.memory.counts.copy()
    hidden, ghosts, side = evidence.hidden(), evidence.ghosts(), background.grid.block
    scores = highest_nearby(evidence.scores[0], 3) / SCORE_UNIT
    ghost_shares = np.float32(_GHOST_FRAMES / _WEAK_HOLD) * (scores <= tuning.LEARNING.weak)
    ghost_shares, holds = ghost_shares.repeat(side, axis=1), (float(hold), float(_GHOST_FRAMES))
    age_pixels(ghosts[0], ghost_shares, side, elapsed, *holds, hidden[0], ages, still[0])
    compared = replace(seen.compared, stills=still)
    # Leaves that were once taken for an object would otherwise never be learnt.
    scale = background.scale
    stirring = state.noise.swaying(scale) & (scores < tuning.LEARNING.stirring)
    # A moving camera or a changing exposure lowers all scores, so objects would pass for weak.
    steady = (
        state.shakiness < MOVING_SHARE and abs(np.log(compared.gains[0])) < tuning.OUTLIERS.most
    )
    covered = blurred(hidden[0, ::side, ::side], int(tuning.FLOORS.sway_reach))
    stirring &= (covered < tuning.LEARNING.stirring_share) & steady
    visible = compared.visible(hidden) | (stirring & compared.visible())
    noise = state.noise.learnt(evidence.summaries, visible, scale, MEMORY / elapsed)
    compared.learn_still(hidden, counts, MEMORY / elapsed)
    memory = state.memory._replace(ages=ages, counts=counts)
    return replace(state, background=replace(background, still=still), noise=noise, memory=memory)


def _learn_detail(state: SceneState, frame: Array, seen: Observation) -> SceneState:
    background = state.background
    if not background.scale.halved:
        return state
    detail, whole = background.detail.copy(), background.scale.load_whole(frame)
    detail.learn(whole, seen.alignment.motions, seen.compared.backgrounds())
    return replace(state, background=replace(background, detail=detail))


def _exposed(state: SceneState, frame: Array, exposures: Array) -> SceneState:
    """Brighten the still, and take on the frame's range and, if need be, its levels."""
    background, noise, old = state.background, state.noise, state.background.scale
    light = np.maximum(background.still - np.float32(old.pedestal), 0)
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
        squares = np.r_[np.tile(factors, 3), factors[0]][:, None, None] ** 2
        noise = Noise(squares * noise.variances, noise.counts, squares[0] * noise.between)
    background = replace(background, scale=scale, still=still)
    return replace(state, background=background, noise=noise).refreshed()


def _followed(state: SceneState, frame: Array) -> SceneState:
    """Move the canvas to where the camera points now. The frame fills in what is new."""
    background, motion, noise = state.background, state.motion, state.noise
    canvas, scale = background.canvas, background.scale
    still = canvas.moved(as_levels(background.still), motion)
    fresh = canvas.lay(scale.load(frame), IDENTITY[None], moved=True)
    gains = np.exp(Ratios.of(canvas.grid.survey(fresh), canvas.grid.survey(still)).exposures)
    still = np.where(still > 0, still, fresh / gains[..., None, None])
    nearest = canvas.nearest(motion)
    # Resampling has blurred the still, so it learns fast.
    counts = np.minimum(state.memory.counts.take(nearest), CAUTION)
    side = canvas.grid.block
    rows, columns = np.divmod(nearest[::side, ::side], canvas.grid.width)
    blocks = rows // side, columns // side
    variances, seen, between = (np.ascontiguousarray(planes[..., *blocks]) for planes in noise)
    ages = state.memory.ages.reshape(2, -1).take(nearest, axis=1)
    detail = background.detail.blank(canvas, scale, frame.shape[1:])
    state = replace(
        state,
        background=replace(background, still=still, detail=detail),
        noise=Noise(variances, np.minimum(seen, CAUTION), between),
        memory=state.memory._replace(ages=ages, counts=counts),
        origin=compose(state.origin, motion),
        motion=IDENTITY,
        drift=IDENTITY,
    )
    return state.refreshed()
