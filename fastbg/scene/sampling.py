"""The first, sparse read of a video: it finds the shots, and keeps a sample of each view.

What it finds depends on the frames alone, so an array, a file and a cluster get the same masks.
"""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import golden_steps
from fastbg.scene.calls import prepare_scene
from fastbg.scene.camera import IDENTITY
from fastbg.scene.cuts import PROBE_STEP, SHORTEST, CutDetector, Loader, Verdict
from fastbg.scene.options import SceneOptions

#: Frames that are learnt at once. The sample also reaches this far back, into the span before.
SPAN = 4000
#: Frames that a view is learnt from: as many as fit in the bytes given, within these limits.
MOST_SAMPLES, _FEWEST_SAMPLES, _SAMPLE_BYTES = 64, 20, 200e6
#: Frames for which a steady thing may fill the picture before it counts as a new scene; and
#: the same at the end of a span, after which it cannot be seen to leave.
_PATIENCE, _LAST_PATIENCE = 96, 24


def sample_size(frame: Array) -> int:
    """Return how many frames like this one to learn from."""
    return min(max(int(_SAMPLE_BYTES / frame.nbytes), _FEWEST_SAMPLES), MOST_SAMPLES)


class Snapshot(NamedTuple):
    """A frame that was kept to learn from."""

    time: int
    kept: Array | Loader
    pose: Array

    @property
    def frame(self) -> Array:
        """`(H, W, C)`"""
        return self.kept() if callable(self.kept) else self.kept


class Frames(Sequence[Array]):
    """The frames of some snapshots, each loaded only while it is used."""

    def __init__(self, snapshots: list[Snapshot]) -> None:
        self._snapshots = snapshots

    def __len__(self) -> int:
        return len(self._snapshots)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._snapshots[index]
        return Frames(chosen) if isinstance(chosen, list) else chosen.frame


@dataclass(eq=False)
class Sample:
    """The frames that one model is learnt from, in order of time."""

    own: list[Snapshot]
    borrowed: list[Snapshot] = field(default_factory=list)  #: from other views of the scene
    #: Of the views of other scenes that come just before it or after it.
    neighbours: list[list[Snapshot]] = field(default_factory=list)
    #: Above 0 if this is the main view of the main scene so far; later ones rank higher.
    rank: int = 0


class Run(NamedTuple):
    """Consecutive frames that one model serves."""

    frames: range
    poses: Array  #: `(len(frames), 2, 3)`
    sample: Sample
    stray: bool  #: too brief to be learnt, so the sample is a neighbour's


@dataclass
class _View:
    """What has been kept of one view."""

    scene: int
    snapshots: list[Snapshot] = field(default_factory=list)
    length: int = 0  #: its frames that have not been handed out
    past: int = 0  #: those that have, up to a span

    @property
    def lasting(self) -> bool:
        """Whether it has shown enough to tell another scene what its ground is."""
        return self.length + self.past >= _LAST_PATIENCE and len(self.snapshots) >= SHORTEST

    def priority(self, time: int, start: int) -> float:
        """Rank a frame for the sample, the lowest first.

        Those before `start` get a third of it, and up to half if few frames have come since.
        """
        earlier = self.past * (1 + self.length / SPAN)
        return golden_steps(time) * (self.length if time >= start else earlier)

    def thin(self, size: int, start: int) -> None:
        while len(self.snapshots) > size:
            ranks = [self.priority(snapshot.time, start) for snapshot in self.snapshots]
            del self.snapshots[ranks.index(max(ranks))]


class Sampler:
    """Takes frames one by one, and hands out their runs at the end of each span.

    If it is `lazy`, it keeps the loaders in place of the frames. A decoded frame is half the size
    of its RGB, and most are dropped again before they are needed.
    """

    def __init__(self, options: SceneOptions, time: int = 0, *, lazy: bool = False) -> None:
        self._lazy = lazy
        self._cuts = CutDetector(options.stabilize, options.data_range, _PATIENCE)
        self._size = MOST_SAMPLES
        self._start = self.time = time  # of the first frame not handed out, and of the next
        self._skipped: list[Loader] = []
        self._verdicts: list[Verdict] = []  # from `_start` on; a skipped frame has an earlier one's
        self._views: dict[int, _View] = {}
        self._last_view = -1  # of the frames that have been handed out
        self._ranking, self._latest = _Ranking(), np.empty(0)

    def copy(self) -> Sampler:
        """Return a sampler that goes on by itself. The frames are shared."""
        frames = (snapshot.kept for view in self._views.values() for snapshot in view.snapshots)
        return copy.deepcopy(self, {id(x): x for x in (*frames, *self._skipped, *self._verdicts)})

    def feed(self, load: Loader, *, cut: bool = False) -> list[Run]:
        """Take the next frame, which with `cut` starts a scene. Return the runs that are final."""
        if cut:
            self._catch_up()
            self._cuts.known = []
        self._skipped.append(load)
        self.time += 1
        if self.time % SPAN == 0:
            runs = self.finish()
            # Earlier frames end here. They get no masks, and none of them is the main scene.
            self._ranking = self._ranking if self.time else _Ranking()
            return runs
        # A short clip has few frames to show its camera's path by.
        step = min(self.time // (2 * PROBE_STEP), PROBE_STEP) if self._verdicts and not cut else 1
        if len(self._skipped) < step:
            return []
        self._catch_up()
        return self._hand_out(self._shot_start()) if self._overfull() else []

    def finish(self) -> list[Run]:
        """End the span, and return the runs that are left."""
        self._catch_up()
        if self._verdicts:
            verdict = self._cuts.verdict(self._cuts.give_up(self._latest, _LAST_PATIENCE))
            if verdict.since < verdict.time:
                self._revise(verdict, self._views.setdefault(verdict.view, _View(verdict.scene)))
        return self._hand_out(self.time)

    def _catch_up(self) -> None:
        loaders, self._skipped = self._skipped, []
        if not loaders:
            return
        frame = self._latest = loaders[-1]()
        self._size = sample_size(frame)
        judged = {v.time: v for v in self._cuts.see(self.time - 1, frame, loaders[:-1])}
        for time, load in enumerate(loaders, self.time - len(loaders)):
            verdict = judged.get(time) or self._verdicts[-1]
            view = self._views.setdefault(verdict.view, _View(verdict.scene))
            if verdict.since < time == verdict.time:
                self._revise(verdict, view)
            self._verdicts.append(verdict)
            view.length += 1
            # Only a frame that stands a chance is loaded.
            if (
                len(view.snapshots) < self._size
                or view.priority(time, self._start) < 1.2 * self._size
            ):
                view.snapshots.append(Snapshot(time, load if self._lazy else load(), verdict.pose))
                view.thin(self._size, self._start)

    def _revise(self, verdict: Verdict, view: _View) -> None:
        """Give a new scene the frames in which it was taken for an object."""
        first = max(verdict.since - self._start, 0)
        for earlier in self._verdicts[first:]:
            self._views[earlier.view].length -= 1
            view.length += 1
        self._verdicts[first:] = [verdict] * len(self._verdicts[first:])
        for other in self._views.values():
            moved = [snapshot for snapshot in other.snapshots if snapshot.time >= verdict.since]
            if other is not view and moved:
                del other.snapshots[-len(moved) :]
                view.snapshots += moved

    def _overfull(self) -> bool:
        snapshots = [snapshot for view in self._views.values() for snapshot in view.snapshots]
        held = len(snapshots) * self._latest.nbytes
        return len(snapshots) > 1.5 * self._size and held > 1.5 * _SAMPLE_BYTES

    def _shot_start(self) -> int:
        _, shot = next(groupby(reversed(self._verdicts), lambda verdict: verdict.view))
        return self.time - len(list(shot))

    def _hand_out(self, stop: int) -> list[Run]:
        """Return the runs up to `stop`, and keep only what later ones can use."""
        start, views, poses = self._start, self._views, _path(self._verdicts, self._start)
        for view in views.values():  # a skipped frame had only its neighbour's pose
            view.snapshots = [
                g._replace(pose=poses[g.time - start]) if g.time >= start else g
                for g in view.snapshots
            ]
        numbers = [verdict.view for verdict in self._verdicts[: stop - start]]
        lengths = Counter(numbers)
        samples = {n: self._sample(n) for n in lengths}
        learnt = [n for n, s in samples.items() if len(s.own) + len(s.borrowed) >= SHORTEST]
        samples = {n: samples[n] for n in learnt or [n for n, _ in lengths.most_common(1)]}
        for n in sorted(samples, key=lengths.__getitem__):
            samples[n].rank = self._ranking.rank(views[n].scene, lengths[n])
        lasting = {n for n, view in views.items() if view.lasting}
        shown = (n for n in (self._last_view, *(v.view for v in self._verdicts)) if n in lasting)
        order = [n for n, _ in groupby(shown)]
        for number, sample in samples.items():
            beside = (b if a == number else a for a, b in pairwise(order) if number in (a, b))
            others = [views[n] for n in dict.fromkeys(beside)][:2]
            sample.neighbours = [
                v.snapshots.copy() for v in others if v.scene != views[number].scene
            ]
        runs, first, serving = [], 0, next(iter(samples), 0)
        for number, group in groupby(numbers):
            part = slice(first, first := first + len(list(group)))
            serving = number if number in samples else serving  # a brief scene gets the last model
            path = (
                poses[part]
                if serving == number
                else samples[serving].own[-1].pose + 0 * poses[part]
            )
            frames = range(start + part.start, start + part.stop)
            runs.append(Run(frames, path, samples[serving], stray=serving != number))
        self._last_view = numbers[-1] if numbers else self._last_view
        self._forget(stop, lengths)
        return runs

    def _sample(self, number: int) -> Sample:
        own = self._views[number]
        kin = (v for v in self._views.values() if v is not own and v.scene == own.scene)
        return Sample(
            own.snapshots.copy(), [snapshot for view in kin for snapshot in view.snapshots]
        )

    def _forget(self, stop: int, lengths: Counter[int]) -> None:
        self._verdicts, self._start = self._verdicts[stop - self._start :], stop
        for number, view in self._views.items():
            view.length -= lengths[number]
            view.past = min(view.past + lengths[number], SPAN)
            view.snapshots = [
                snapshot for snapshot in view.snapshots if snapshot.time >= stop - SPAN
            ]
        left = [item for item in self._views.items() if item[1].snapshots]
        left.sort(key=lambda item: (item[1].length, item[1].snapshots[-1].time), reverse=True)
        self._views = dict(left[:3])
        for _, view in left[1:3]:
            view.thin(self._size // 4, stop)


@dataclass
class _Ranking:
    """Finds the longest view of the longest scene, without waiting for the end."""

    lengths: Counter[int] = field(default_factory=Counter)  #: of each scene
    scene: int = -1
    longest: int = 0
    leaders: int = 0

    def rank(self, scene: int, length: int) -> int:
        """Count a view's frames. Return 0, or a rank above all before if it is now the main one."""
        self.lengths[scene] += length
        same = scene == self.scene
        if length <= self.longest if same else self.lengths[scene] <= self.lengths[self.scene]:
            return 0
        self.scene, self.longest, self.leaders = scene, length, self.leaders + 1
        return self.leaders


def _path(verdicts: list[Verdict], start: int) -> Array:
    """Return each frame's pose: that of the judged ones, interpolated, with the shake taken out."""
    poses = np.repeat(IDENTITY[None], len(verdicts), axis=0)
    scenes = np.array([verdict.scene for verdict in verdicts])
    for scene in np.unique(scenes):
        own = np.flatnonzero(scenes == scene)
        judged = {verdicts[i].time - start: verdicts[i].pose.ravel() for i in own}
        seen = np.array(list(judged.values()))
        if (seen != IDENTITY.ravel()).any():
            padded = np.pad(seen, ((2, 2), (0, 0)), mode="edge")
            steady = np.median(np.lib.stride_tricks.sliding_window_view(padded, 5, 0), axis=-1)
            path = [np.interp(own, list(judged), column) for column in steady.T]
            poses[own] = np.stack(path, axis=-1).reshape(-1, 2, 3)
    return poses


def runs_of(
    frames: Array, options: SceneOptions, history: Array | Sequence[Array] = ()
) -> Iterator[Run]:
    """Yield the runs of a video in memory, after learning from the frames before it."""
    prepare_scene(frames[0])
    sampler = Sampler(options, -len(history))
    for frame in history:
        sampler.feed(frame.view)
    for frame in frames:
        yield from sampler.feed(frame.view)
    yield from sampler.finish()
