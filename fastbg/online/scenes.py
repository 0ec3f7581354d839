"""The scenes that a live camera has shown: which is in sight, and how a new one is learnt."""

from dataclasses import dataclass, field, replace

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import read_only
from fastbg._core.threads import thread_limit
from fastbg.scene.camera import IDENTITY, compose
from fastbg.scene.cuts import PROBE_STEP, CutDetector, broadly_changed, relit
from fastbg.scene.fitting import fit_view, motions_between
from fastbg.scene.frames import Scale
from fastbg.scene.options import SceneOptions
from fastbg.scene.planes import enlarged
from fastbg.scene.sampling import Sample, Snapshot
from fastbg.scene.state import Observation, SceneState
from fastbg.scene.switches import mend, same_place
from fastbg.scene.updating import YOUNG, learn_frame

#: The ages, in frames, at which a young scene is fitted anew by the batch method.
FITS = (3, 12, YOUNG)
#: Fits up to this age choose the still afresh. Later ones keep it, or an object that came and
#: stopped would outvote it.
_CHOOSING = 12
#: The frames of a young scene that are kept for that. They thin out, as recent frames are alike.
EARLY_FRAMES = (0, 1, 2, 5, 8, 11, 15, 19, 24, 29, 34, 39, 43, 47)
#: Frames for which the scene may be out of sight before it is given up, if `hold` allows.
_PATIENCE = 200
#: Frames for which the light may be twice or half the still's, before the scene is learnt anew.
_RELIT_FRAMES = 12


@dataclass
class Scenes:
    """A model for each scene that the cut detector remembers."""

    options: SceneOptions
    cuts: CutDetector
    states: dict[int, SceneState] = field(default_factory=dict)  #: by scene; in sight first
    early: list[Snapshot] = field(default_factory=list)  #: of the scene in sight, while it is young
    previous: Array | None = None  #: the latest frame
    logs: Array | None = None  #: its cells' log ratios to the still
    time: int = 0
    relit_for: int = 0  #: frames

    @classmethod
    def of(cls, options: SceneOptions, *states: SceneState) -> Scenes:
        """Start from known scenes, if any, with the one in sight first."""
        cuts = CutDetector(options.stabilize, options.data_range, min(_PATIENCE, options.hold))
        scenes = cls(options, cuts)
        for state in reversed(states):
            cuts.begin(-1, read_only(state.background.picture()))
            cuts.known[0].age = state.age
            scenes._put_first(cuts.known[0].scene, state)
        return scenes

    @property
    def current(self) -> SceneState | None:
        return next(iter(self.states.values()), None)

    def _put_first(self, scene: int, state: SceneState) -> None:
        remembered = {known.scene for known in self.cuts.known}
        others = {n: other for n, other in self.states.items() if n in remembered - {scene}}
        self.states = {scene: state, **others}

    def observe(self, frame: Array) -> tuple[SceneState, Observation]:
        """Observe a `(1, H, W, C)` frame, and change nothing. Return the state that served, too."""
        state = self.current
        assert state is not None
        if state.age < FITS[0]:  # it knows no noise yet, so the frame must tell its own
            state = self._refit(state, [Snapshot(0, frame[0], state.origin)], keep_still=True)
        return state, state.observe(frame, state.motion[None])

    def learn(self, frame: Array, *, cut: bool) -> tuple[SceneState, Observation]:
        """Do `observe` with the scene that the frame shows, or starts by a `cut`, and learn."""
        if cut:
            self.cuts.known = []
        before = next(iter(self.states), None)
        state, seen = self.observe(frame) if self.states else (None, None)
        scene = self._scene_of(frame[0], seen)
        # The still follows dusk, but not a light that doubles within seconds and stays so.
        unlike = state and seen and relit(seen.registered.survey, state.background.survey)
        self.relit_for = self.relit_for + 1 if unlike else 0
        outgrown = state and self.relit_for > min(state.age, _RELIT_FRAMES)
        if scene != before or outgrown:
            self.early, self.relit_for = [], 0
            if scene not in self.states or scene == before:
                still = self._carried_still(frame)
                first = Sample([Snapshot(0, frame[0], IDENTITY)])
                self.states[scene] = fit_view(first, self.options, still, age=0)
            self._put_first(scene, self.states[scene])
            state, seen = self.observe(frame)
        assert state is not None and seen is not None
        if state.age in EARLY_FRAMES and not seen.lost:
            pose = compose(state.origin, seen.alignment.motions[0])
            self.early.append(Snapshot(state.age, frame[0], pose))
        if state.age + 1 in FITS and len(self.early) >= FITS[0] and not seen.lost:
            with thread_limit(None):
                keep_still = state.trusted or state.age >= _CHOOSING
                state = self._refit(state, self.early, keep_still=keep_still)
            seen = state.observe(frame, state.motion[None])
        if state.age + 1 == YOUNG:
            self.early = []
        self.states[scene] = learn_frame(state, frame, seen)
        self.previous, self.logs, self.time = frame[0], seen.registered.ratios.logs, self.time + 1
        return state, seen

    def _carried_still(self, frame: Array) -> Array | None:
        """After a switch, return the frame without the objects that the last scene had found."""
        state = self.current
        if state is None or self.previous is None or not (state.trusted or state.age >= _CHOOSING):
            return None
        background, motions = state.background, state.motion[None]
        grid, scale = background.canvas.frame, Scale.of(frame, self.options.data_range)
        levels = scale.load(frame)
        last = state.observe(self.previous[None], motions)
        other = background.canvas.unwarp(last.compared.backgrounds(), motions)
        hidden = background.canvas.unwarp(last.evidence.hidden(), motions)[0] > 0
        if not hidden.any() or not same_place(grid.survey(levels), grid.survey(other)):
            return None
        still = levels.astype(np.float32)
        mend(still, other, hidden, ~hidden, grid)
        picture = frame[0].astype(scale.black.dtype)
        hidden = enlarged(hidden, 1 + scale.halved, picture.shape[:2])
        filled = scale.to_units(enlarged(still, 1 + scale.halved, picture.shape[:2]))[0]
        picture[hidden] = filled[hidden]
        return read_only(picture)

    def _scene_of(self, frame: Array, seen: Observation | None) -> int:
        """Ask the cut detector now and then, and whenever the picture changes suddenly."""
        since = self.time - self.cuts.time
        if self.cuts.known and seen and self.logs is not None and since < PROBE_STEP:
            logs = seen.registered.ratios.logs
            calm = logs.shape == self.logs.shape and not broadly_changed(logs, self.logs)
            if calm and seen.registered.ratios.likeness[0] > 0:
                return self.cuts.known[0].scene
        skipped = [self.previous.view] if self.previous is not None and since > 1 else []
        return self.cuts.see(self.time, frame, skipped)[-1].scene

    def _refit(
        self, state: SceneState, snapshots: list[Snapshot], *, keep_still: bool
    ) -> SceneState:
        still = read_only(state.background.picture()) if keep_still else None
        fresh = fit_view(
            Sample(snapshots),
            self.options,
            still,
            pose=state.origin,
            trusted=state.trusted,
            age=state.age,
        )
        motion = motions_between(fresh.origin, snapshots[-1].pose[None])[0]
        return replace(fresh, motion=motion, shakiness=max(state.shakiness, fresh.shakiness))
