"""Labelling a video that can be read twice: each view is learnt once, and then applied."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip
from fastbg.errors import InputError
from fastbg.kernels.outline import OBJECT, SHADOW
from fastbg.scene.cuts import STEADY
from fastbg.scene.fitting import fit_view, motions_between
from fastbg.scene.model import OTHER_SCENE, SceneModel
from fastbg.scene.options import SceneOptions
from fastbg.scene.result import SceneSeparation, Shot
from fastbg.scene.sampling import SPAN, Run, Sample
from fastbg.scene.state import SceneState


class FittedRun(NamedTuple):
    """Consecutive frames, with the model that serves them."""

    frames: range
    guesses: Array
    state: SceneState
    stray: bool
    rank: int  #: as in `Sample`

    def within(self, frames: range) -> FittedRun:
        """Return the part that lies in `frames`, counted from their start."""
        first, stop = max(self.frames.start, frames.start), min(self.frames.stop, frames.stop)
        guesses = self.guesses[first - self.frames.start : stop - self.frames.start]
        return self._replace(
            frames=range(first - frames.start, stop - frames.start), guesses=guesses
        )


class Fitter:
    """Learns each sample when it is first needed, and lets go of its frames."""

    def __init__(self, options: SceneOptions, still: Array | None = None) -> None:
        self.options, self._still = options, still
        self._states: WeakKeyDictionary[Sample, SceneState] = WeakKeyDictionary()
        self._unmatched = 0 if still is not None else None  # frames, until the still is of use

    def fit(self, run: Run) -> FittedRun:
        sample = run.sample
        if sample not in self._states:
            self._states[sample] = fit_view(sample, self.options, self._still)
            sample.own, sample.borrowed, sample.neighbours = [], [], []
        state = self._states[sample]
        if self._unmatched is not None:
            self._unmatched = None if state.trusted else self._unmatched + len(run.frames)
            if (self._unmatched or 0) > SPAN:
                self.finish()
        guesses = motions_between(state.origin, run.poses)
        return FittedRun(run.frames, guesses, state, run.stray, sample.rank)

    def finish(self) -> None:
        """Refuse a still that has shown none of the scenes."""
        if self._unmatched:
            raise InputError(OTHER_SCENE)


def separate_runs(clip: Clip, runs: Iterable[FittedRun], *, shadows: bool) -> SceneSeparation:
    """Label a clip, whose frames the runs must cover. Its main model is the highest in rank."""
    count = len(clip.frames)
    labels = np.empty(clip.frames.shape[:3], np.uint8)
    shots: list[Shot] = []
    main, converged, kept = None, True, OBJECT | SHADOW if shadows else OBJECT

    def report(start: int, done: int, _: int) -> None:
        clip.report(start + done, count)

    for run in runs:
        start, state = run.frames.start, run.state
        clip.report(start, count)
        frames, out = (array[start : run.frames.stop] for array in (clip.frames, labels))
        if run.stray:
            shots += _detect_strays(run, frames, out, kept)
        else:
            motions = state.detect(frames, run.guesses, out, partial(report, start), kept)
            shots.append(Shot(run.frames, state.background, motions))
        converged &= state.converged
        main = max(main or run, run, key=lambda run: (run.rank, len(run.frames)))
    assert main is not None
    model = SceneModel(main.state, clip.frame_shape)
    options = main.state.options
    parameters = {"stabilize": options.stabilize, "shadows": shadows, **options.solver._asdict()}
    return SceneSeparation(
        clip, labels, shots, model, parameters, shadows=shadows, converged=converged
    )


def _detect_strays(run: FittedRun, frames: Array, labels: Array, kept: int) -> Iterator[Shot]:
    """Label frames that have no model of their own. Those that show another scene stay empty."""
    for i, number in enumerate(run.frames):
        one = slice(i, i + 1)
        seen = run.state.observe(
            frames[one], run.guesses[one], ghosts=not run.state.trusted, kept=kept
        )
        known = seen.registered.ratios.likeness[0] >= STEADY
        labels[i] = seen.labels[0] if known else 0
        background = run.state.background if known else None
        yield Shot(range(number, number + 1), background, seen.alignment.motions)
