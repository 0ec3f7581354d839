"""The batch pipeline: cut a clip into shots, learn each from a sample, and label every frame."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip
from fastbg.linalg.admm import Solution
from fastbg.scene.align import (
    CLEAR_BENEFIT,
    FAIR_BENEFIT,
    SHAKY_SHARE,
    SLIGHT_BENEFIT,
    STILL,
    Canvas,
    Tracker,
    inverse,
    then,
)
from fastbg.scene.comparison import Comparison
from fastbg.scene.detail import DETAIL_FRAMES, Detail
from fastbg.scene.finish import finish_labels
from fastbg.scene.levels import Grid, Scale, Survey, evenly
from fastbg.scene.lighting import Ratios, Solver
from fastbg.scene.model import Backdrop, fit_scene, sample_size
from fastbg.scene.noise import Noise
from fastbg.scene.shots import STEADY, TRAVEL_LIMIT, find_shots, travel

#: Frames of other shots may join the sample if the camera is within this share of the frame.
_COMPANION_TRAVEL = 3 * TRAVEL_LIMIT


@dataclass(frozen=True)
class Footage:
    """A clip's frames, and earlier ones that it may learn from, which have negative numbers."""

    frames: Array
    earlier: Array
    grid: Grid
    scale: Scale

    def load(self, numbers: Array) -> Array:
        """Return the levels of the frames with these ascending numbers."""
        past = np.count_nonzero(numbers < 0)
        if not past:
            return self.scale.load(self.frames, numbers)
        shape = len(numbers), self.frames.shape[3], self.grid.height, self.grid.width
        levels = np.empty(shape, np.uint16)
        self.scale.load(self.earlier, numbers[:past] + len(self.earlier), levels[:past])
        self.scale.load(self.frames, numbers[past:], levels[past:])
        return levels

    def survey(self, numbers: Array) -> Survey:
        """Summarise the frames with these ascending numbers."""
        parts = [self.grid.survey(self.load(numbers[b])) for b in self.grid.blocks(len(numbers))]
        return (
            parts[0] if len(parts) == 1 else Survey(*map(np.concatenate, zip(*parts, strict=True)))
        )


class Sample(NamedTuple):
    """The frames that a shot is learnt from, and where they lie."""

    numbers: Array
    motions: Array
    canvas: Canvas
    reference: int  #: the frame whose view the canvas has
    shaky: bool


@dataclass(frozen=True)
class Shot:
    """A run of frames, with the model that they share."""

    frames: range
    canvas: Canvas
    backdrop: Backdrop
    solution: Solution
    motions: Array  #: `(len(frames), 2, 3)`

    def light(self, levels: Array, motions: Array, survey: Survey | None = None) -> Comparison:
        """Lay frames on the canvas and light the still for them. `survey` may be theirs."""
        if survey is None or not self.canvas.holds_as_is(motions):
            levels = self.canvas.place(levels, motions)
            survey = self.backdrop.grid.survey(levels)
        return self.backdrop.light(levels, Ratios.of(survey, self.backdrop.survey))

    def _lit(self, frames: Array, part: slice | Array) -> tuple[Array, Array, Array]:
        """Return the numbers, motions and backgrounds on the canvas of some of its frames."""
        numbers, motions = np.arange(self.frames.start, self.frames.stop)[part], self.motions[part]
        levels = self.backdrop.scale.load(frames, numbers)
        return numbers, motions, self.light(levels, motions).backgrounds()

    def _detail(self, frames: Array) -> Detail:
        scale = self.backdrop.scale
        detail = Detail.blank(self.canvas, scale, frames.shape[1:])
        if scale.halved:
            numbers, motions, lit = self._lit(frames, evenly(0, len(self.frames), DETAIL_FRAMES))
            detail = detail.learnt(scale.load_whole(frames, numbers), motions, lit)
        return detail

    def still(self, frames: Array) -> Array:
        """Return the `(H, W, C)` still image, in the units of the clip's frames."""
        return self.backdrop.scale.to_units(self._detail(frames).still(self.backdrop.still))

    def write_backgrounds(self, frames: Array, out: Array) -> None:
        """Write the backgrounds of this shot's frames into an array like `frames`."""
        detail = self._detail(frames)
        for block in detail.canvas.frame.blocks(len(self.frames)):
            numbers, motions, lit = self._lit(frames, block)
            part = slice(numbers[0], numbers[-1] + 1)
            self.backdrop.scale.to_units(detail.backgrounds(lit, motions), frames[part], out[part])


def _typical(greys: Array) -> int:
    """Return the index of the picture nearest to the median of all."""
    thin = np.nan_to_num(greys[:, ::4, ::4])
    return int(np.abs(thin - np.sort(thin, axis=0)[len(thin) // 2]).sum(axis=(1, 2)).argmin())


def _guesses(poses: Array, reference: int, numbers: Array) -> Array:
    """Return the rough motions from one frame to others. Earlier frames take the first's."""
    chosen = poses[np.maximum(numbers, 0)]
    if (chosen == poses[reference]).all():
        return np.broadcast_to(STILL, chosen.shape)
    return then(inverse(poses[reference]), chosen)


def _choose_sample(footage: Footage, frames: range, poses: Array, stabilize: bool) -> Sample:
    """Spread the sample over the shot, and over the frames outside it that show the same scene."""
    grid, size = footage.grid, sample_size(footage.grid, footage.frames.shape[3])
    own = evenly(frames.start, frames.stop, size)
    glances = evenly(frames.start, frames.stop, size // 4)
    survey = footage.survey(glances)
    travels = travel(_guesses(poses, frames.start, glances[-1:]), grid)[0] > TRAVEL_LIMIT / 2
    typical = len(glances) // 2 if travels else _typical(survey.greys)
    reference, view = int(glances[typical]), survey.at(slice(typical, typical + 1))
    tracker, shaky = Tracker.of(view.greys[0], grid.reach), False
    if stabilize:
        benefits = tracker.align(survey.greys, _guesses(poses, reference, glances)).benefits
        shaky = bool(np.mean(benefits >= CLEAR_BENEFIT) >= SHAKY_SHARE)

    def locate(numbers: Array) -> Array:
        guesses = _guesses(poses, reference, numbers)
        if not stabilize:
            return guesses
        return tracker.motions(
            footage.survey(numbers).greys, guesses, SLIGHT_BENEFIT if shaky else CLEAR_BENEFIT
        )

    others = np.setdiff1d(np.arange(len(poses)), np.arange(frames.start, frames.stop))
    others = others[travel(_guesses(poses, reference, others), grid) < _COMPANION_TRAVEL]
    others = others[evenly(0, len(others), 2 * size)]
    others = np.concatenate([evenly(-len(footage.earlier), 0, size), others])
    texture = float(np.median(Ratios.of(survey, view).texture))
    alike = np.zeros(len(others), bool)
    for block in grid.blocks(len(others)):
        placed = Canvas(grid).place(footage.load(others[block]), locate(others[block]))
        alike[block] = Ratios.of(grid.survey(placed), view).resemblance(texture) >= STEADY
    others = others[alike]
    others = others[evenly(0, len(others), max(size // 2, size - len(own)))]
    own = evenly(frames.start, frames.stop, size - len(others))
    numbers = np.union1d(own, others)
    motions = locate(numbers)
    canvas = Canvas.around(grid, motions[np.isin(numbers, own)]) if shaky else Canvas(grid)
    return Sample(numbers, motions, canvas, reference, shaky)


def _fit(footage: Footage, sample: Sample, solver: Solver) -> tuple[Backdrop, Noise, Solution]:
    grid = sample.canvas.grid
    if sample.canvas.holds_as_is(sample.motions):
        return fit_scene(footage.load(sample.numbers), grid, footage.scale, solver)
    shape = (len(sample.numbers), footage.frames.shape[3], grid.height, grid.width)
    levels = np.empty(shape, np.uint16)
    for block in grid.blocks(len(levels)):
        levels[block] = sample.canvas.place(
            footage.load(sample.numbers[block]), sample.motions[block]
        )
    return fit_scene(levels, grid, footage.scale, solver)


def label_clip(
    clip: Clip, earlier: Array, solver: Solver, *, stabilize: bool
) -> tuple[Array, list[Shot]]:
    """Return the `(T, H, W)` labels of `kernels.outline`, and the shots."""
    count, height, width, _ = clip.frames.shape
    options = clip.options
    scale = Scale.of(clip.frames, evenly(0, count, 16), options.data_range)
    grid = scale.grid(clip.frames)
    footage = Footage(clip.frames, earlier, grid, scale)
    ranges, poses = find_shots(footage.survey, count, grid, stabilize=stabilize)
    labels, shots = np.empty((count, height, width), np.uint8), []
    for frames in ranges:
        clip.report(frames.start, count)
        sample = _choose_sample(footage, frames, poses, stabilize)
        canvas, numbers = sample.canvas, np.arange(frames.start, frames.stop)
        motions = np.array(_guesses(poses, sample.reference, numbers))
        backdrop, noise, solution = _fit(footage, sample, solver)
        shot = Shot(frames, canvas, backdrop, solution, motions)
        tracker = Tracker.of(canvas.crop(backdrop.survey.greys[0], grid.reach), grid.reach)
        detector = noise.detector(canvas.grid, backdrop.still, scale, options.sensitivity)
        shadow, proof = noise.shadow(), SLIGHT_BENEFIT if sample.shaky else FAIR_BENEFIT
        for block in grid.blocks(len(frames)):
            picks = numbers[block]
            levels = footage.load(picks)
            survey = grid.survey(levels)
            if stabilize:
                motions[block] = tracker.motions(survey.greys, motions[block], proof)
            compared = shot.light(levels, motions[block], survey).smoothed(backdrop.grain)
            reading = compared.read(detector)
            found = canvas.lift(reading.outline(grid.reach, shadow), motions[block])
            labels[picks] = finish_labels(
                found, levels, clip.frames, picks, scale, options.min_area
            )
            clip.report(frames.start + block.stop, count)
        shots.append(shot)
    return labels, shots
