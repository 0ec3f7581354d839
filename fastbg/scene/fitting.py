"""Learning a view's background and noise from a sample of its frames."""

import math
from dataclasses import replace
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.linalg.admm import Solution
from fastbg.scene.background import Background
from fastbg.scene.camera import (
    IDENTITY,
    MOVING_SHARE,
    Camera,
    Canvas,
    compose,
    inverse,
    travel,
)
from fastbg.scene.cuts import STEADY, TRAVEL_LIMIT, UNRELATED, recoloured
from fastbg.scene.detail import DETAIL_FRAMES, Detail
from fastbg.scene.detector import Detector, guess_noise, refit_noise
from fastbg.scene.dropouts import IntactRows, blank_dropouts
from fastbg.scene.frames import Grid, Scale, Survey, evenly
from fastbg.scene.ghosts import remove_ghosts, steady_parts
from fastbg.scene.lighting import Ratios, Solver, learn_patterns, weighted_patterns
from fastbg.scene.noise import Noise
from fastbg.scene.options import SceneOptions
from fastbg.scene.sampling import Frames, Sample, Snapshot, sample_size
from fastbg.scene.state import MATURE, Memory, SceneState, derive_detector
from fastbg.scene.still import first_still, most_typical
from fastbg.scene.swarms import between_specks
from fastbg.scene.switches import mend_from_other_side, same_place

#: Rounds of removing ghosts, and of learning without the objects. More change little.
GHOST_ROUNDS, REFITS = 2, 3
#: Frames of other views may join the sample if the camera is within this share of the frame.
_BORROWED_TRAVEL = 3 * TRAVEL_LIMIT
#: A frame is flashed if its exposure is this far above that of those around it, in log brightness.
_FLASH = 0.25


class Aligned(NamedTuple):
    """The frames of a sample that are fit to learn from, on one canvas."""

    snapshots: list[Snapshot]
    motions: Array
    levels: Array
    survey: Survey


def motions_between(origin: Array, poses: Array) -> Array:
    """Return the rough motions from the frame with one pose to those with others."""
    if (poses == origin).all():
        return np.repeat(IDENTITY[None], len(poses), axis=0)
    return compose(inverse(origin), poses)


class _Reference:
    """The picture whose view the canvas has, and to which the sample is aligned."""

    def __init__(self, survey: Survey, origin: Array, scale: Scale, grid: Grid, stabilize: bool):
        self.survey, self.origin, self.scale, self.grid = survey, origin, scale, grid
        self.camera = Camera.of(survey.greys[0], grid.radius) if stabilize else None
        self.shakiness = 0.0

    def measure_shakiness(self, snapshots: list[Snapshot], survey: Survey) -> None:
        if self.camera:
            few = evenly(0, len(snapshots), DETAIL_FRAMES + 4)
            found = self.camera.locate(survey.greys[few], self.guesses(snapshots)[few])
            self.shakiness = float(found.clearly.mean())

    def guesses(self, snapshots: list[Snapshot]) -> Array:
        return motions_between(self.origin, np.array([g.pose for g in snapshots]).reshape(-1, 2, 3))

    def locate(self, snapshots: list[Snapshot], survey: Survey) -> Array:
        guesses, moving = self.guesses(snapshots), self.shakiness >= MOVING_SHARE
        return (
            self.camera.locate(survey.greys, guesses, moving=moving)[0] if self.camera else guesses
        )

    def alike(self, snapshots: list[Snapshot], most: int, texture: float) -> list[Snapshot]:
        """Return those of other views' frames that show this one."""
        near = np.flatnonzero(travel(self.guesses(snapshots), self.grid) < _BORROWED_TRAVEL)
        snapshots = [snapshots[i] for i in near[evenly(0, len(near), 2 * most)]]

        def show_it(block: slice) -> Array:
            levels = self.scale.load(Frames(snapshots[block]))
            motions = self.locate(snapshots[block], self.grid.survey(levels))
            ratios = Ratios.of(
                self.grid.survey(Canvas(self.grid).warp(levels, motions)), self.survey
            )
            return ratios.resemblance(texture) >= STEADY

        kept = list(compress(snapshots, chain(*self.grid.map_batches(show_it, len(snapshots)))))
        return [kept[i] for i in evenly(0, len(kept), most)]


def fit_view(
    sample: Sample,
    options: SceneOptions,
    still: Array | None = None,
    *,
    pose: Array | None = None,
    trusted: bool = True,
    age: int = MATURE,
) -> SceneState:
    """Learn a view.

    An `(H, W, C)` still, with its `pose` if that is known, is used if it shows that view. Unless it
    is `trusted`, it may hold objects.
    """
    reference, canvas, aligned = _align(sample, options)
    scale, shape = reference.scale, sample.own[0].frame.shape
    known = None if still is None else _known_still(still, pose, reference, canvas, aligned.survey)
    trusted &= known is not None
    start = first_still(aligned.levels, aligned.survey, canvas.grid) if known is None else known
    for neighbour in sample.neighbours if known is None else ():
        nearest_first = sorted(
            neighbour, key=lambda g: min(abs(g.time - o.time) for o in sample.own)
        )
        _mend_by(nearest_first, start, aligned, reference, canvas)
    background = Background(scale, canvas, start, Detail.blank(canvas, scale, shape))
    background, noise, counts, solution = _learn(
        background, aligned, options.solver, trusted=trusted
    )
    if scale.halved:
        background = _with_detail(background, aligned)
    lightings = weighted_patterns(solution.low_rank.reshape(len(solution.low_rank), -1))[1]
    return SceneState(
        options,
        background,
        noise,
        derive_detector(options, background, noise, age, reference.shakiness),
        Memory.start(background, lightings, counts, options.learning),
        reference.origin,
        IDENTITY,
        IDENTITY,
        reference.shakiness,
        age,
        trusted,
        tuple(solution.history),
        solution.converged,
    )


def _align(sample: Sample, options: SceneOptions) -> tuple[_Reference, Canvas, Aligned]:
    """Lay the sample, with the frames that it borrows, on the canvas of its most typical one."""
    own = sample.own
    scale, first = Scale.of(Frames(own), options.data_range), own[0].frame
    grid, size = scale.grid(first.shape), sample_size(first)
    levels = scale.load(Frames(own))
    survey = grid.survey(levels)
    travels = travel(motions_between(own[0].pose, own[-1].pose[None]), grid)[0] > TRAVEL_LIMIT / 2
    typical = len(own) // 2 if travels else most_typical(survey.greys)
    view = survey.at(slice(typical, typical + 1))
    reference = _Reference(view, own[typical].pose, scale, grid, options.stabilize)
    reference.measure_shakiness(own, survey)
    snapshots = own
    if sample.borrowed:
        texture = float(np.median(Ratios.of(survey, view).texture))
        borrowed = reference.alike(sample.borrowed, max(size // 2, size - len(own)), texture)
        own = [own[i] for i in evenly(0, len(own), size - len(borrowed))]
        snapshots = sorted(own + borrowed, key=lambda snapshot: snapshot.time)
        del levels
        levels = scale.load(Frames(snapshots))
        survey = grid.survey(levels)
    motions = reference.locate(snapshots, survey)
    canvas = Canvas(grid)
    if reference.shakiness >= MOVING_SHARE:
        times = {snapshot.time for snapshot in own}
        canvas = Canvas.around(grid, motions[[snapshot.time in times for snapshot in snapshots]])
    if not canvas.holds_as_is(motions):
        del levels  # loading them again costs less than holding both
        levels = _on_canvas(Frames(snapshots), motions, scale, canvas)
        survey = canvas.grid.survey(levels)
    aligned = Aligned(snapshots, motions, levels, survey)
    return reference, canvas, _sound(aligned, scale, canvas.grid)


def _on_canvas(frames: Frames, motions: Array, scale: Scale, canvas: Canvas) -> Array:
    grid = canvas.grid
    levels = np.empty((len(frames), frames[0].shape[2], grid.height, grid.width), np.uint16)

    def lay(block: slice) -> None:
        levels[block] = canvas.lay(scale.load(frames[block]), motions[block])

    list(grid.map_batches(lay, len(frames)))
    return levels


def _sound(sample: Aligned, scale: Scale, grid: Grid) -> Aligned:
    """Blank the rows that frames lost, and leave out the frames that are flashed or mostly lost."""
    intact = IntactRows.of(sample.survey, scale)
    levels, survey = blank_dropouts(sample.levels, sample.survey, intact, grid)
    sample = sample._replace(levels=levels, survey=survey)
    known = np.count_nonzero(survey.colours[:, 0] > 0, axis=(1, 2))
    brightness = np.log(np.nansum(survey.colours[:, 0], axis=(1, 2)) / np.maximum(known, 1) + 1)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(brightness, 4, "reflect"), 9)
    sound = (known > 0) & (brightness - np.median(around, axis=1) < _FLASH)
    if sound.all() or sound.sum() < 3:
        return sample
    snapshots = [snapshot for snapshot, ok in zip(sample.snapshots, sound, strict=True) if ok]
    return Aligned(snapshots, sample.motions[sound], levels[sound], survey.at(sound))


def _known_still(
    picture: Array, pose: Array | None, reference: _Reference, canvas: Canvas, sample: Survey
) -> Array | None:
    """Lay a picture of the empty scene on the canvas, in the sample's light, if it shows that."""
    scale, grid = reference.scale, reference.grid
    levels = scale.load([picture])
    motions = reference.locate(
        [Snapshot(0, picture, reference.origin if pose is None else pose)], grid.survey(levels)
    )
    levels = canvas.warp(levels, motions)
    survey = canvas.grid.survey(levels)
    ratios = Ratios.of(sample, survey)
    # Objects add texture to the frames, and noise to a single picture. What both have must match.
    lasting = np.median(Ratios.of(sample, sample).texture[1:]) if len(sample.greys) > 1 else 0
    texture = min(float(lasting), float(Ratios.of(survey, survey).texture[0]))
    shown = np.maximum(ratios.resemblance(texture), ratios.texture)
    best = slice(shown.argmax(), shown.argmax() + 1)
    if shown.max() < UNRELATED or recoloured(
        Ratios(*(r[best] for r in ratios)), sample.at(best), survey
    ):
        return None
    gains = np.exp(np.median(ratios.exposures, axis=0))
    return levels * gains[:, None, None]


def _mend_by(
    neighbour: list[Snapshot], still: Array, sample: Aligned, reference: _Reference, canvas: Canvas
) -> None:
    """Mend a still by another scene's frames, if they show the same place in another look.

    The objects that it was rid of are blanked in the sample, or they would be learnt as noise.
    """
    chosen = evenly(0, len(neighbour), len(sample.levels))
    snapshots = [neighbour[i]._replace(pose=reference.origin) for i in chosen]
    frames = Frames(snapshots)
    middle, frame_grid, grid = frames[len(frames) // 2], canvas.frame, canvas.grid
    scale = Scale.of([middle], None)
    if not same_place(frame_grid.survey(scale.load([middle])), reference.survey):
        return
    motions = reference.locate(snapshots, frame_grid.survey(scale.load(frames)))
    levels = _on_canvas(frames, motions, scale, canvas)
    survey = grid.survey(levels)
    other = first_still(levels, survey, grid)
    occupied = mend_from_other_side(still, sample.survey, other, survey, grid)
    np.copyto(sample.levels, 0, where=occupied[:, None])


class _Learnt(NamedTuple):
    background: Background
    noise: Noise
    counts: Array  #: as in `Memory`
    solution: Solution


def _learn(background: Background, sample: Aligned, solver: Solver, *, trusted: bool) -> _Learnt:
    """Refine the background's still in place, and learn its lighting and its noise."""
    grid, measured = background.grid, background.measure(sample.levels, sample.survey)
    compared, alone = background.light(measured), len(sample.levels) == 1
    noise = guess_noise(compared, background.appearance, even=trusted or alone)
    counts = np.ones((grid.height, grid.width), np.float32)
    if alone:
        return _Learnt(
            background, noise, counts, Solution(np.zeros((1, *grid.cells), np.float32), [], True)
        )
    steady = steady_parts(sample.survey.greys, measured.ratios.exposures)
    occupied = None
    for _ in range(0 if trusted else GHOST_ROUNDS):
        detector = Detector.of(noise, background.appearance, grid, background.scale)
        found = remove_ghosts(compared, detector, steady)
        if found is None:
            break
        occupied = found if occupied is None else occupied | found
        background = replace(background)
        measured = background.measure(sample.levels, sample.survey)
        compared = background.light(measured)
        noise = guess_noise(compared, background.appearance)
    guess = noise
    patterns, solution = learn_patterns(measured.ratios, solver)
    background = replace(background, patterns=patterns)
    for done in range(REFITS):
        measured = background.measure(sample.levels, sample.survey) if done else measured
        compared = background.light(measured)
        noise, hidden = refit_noise(noise, guess, compared, background.appearance, occupied)
        counts.fill(1)
        compared.learn_still(hidden, counts, math.inf)
        background = replace(background)
    noise.warn_if_drowning(background.appearance)
    return _Learnt(background, noise._replace(between=between_specks(compared)), counts, solution)


def _with_detail(background: Background, sample: Aligned) -> Background:
    detail = background.detail
    for i in evenly(0, len(sample.snapshots), DETAIL_FRAMES):
        one = slice(i, i + 1)
        lit = background.light(background.measure(sample.levels[one], sample.survey.at(one)))
        whole = background.scale.load_whole(Frames(sample.snapshots[one]))
        detail.learn(whole, sample.motions[one], lit.backgrounds())
    return background
