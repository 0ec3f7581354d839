"""Giving each chunk of a long video the scene models that it needs."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import groupby
from threading import Lock

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import frame_layout, frame_ready
from fastbg._core.threads import thread_limit
from fastbg.errors import InputError
from fastbg.io.source import Source
from fastbg.scene.batch import Fitter
from fastbg.scene.options import SceneOptions
from fastbg.scene.sampling import Run, Sampler
from fastbg.streaming.chunks import Chunk

#: Frames of the first read between two calls of `poll`.
_POLL_EVERY = 64


def with_models(
    chunks: Iterable[Chunk],
    source: Source,
    fitter: Fitter,
    threads: int | None,
    poll: Callable[[], object] = lambda: None,
) -> Generator[Chunk]:
    """Yield the chunks of a source with their runs. Any at the start may be left out.

    If the source can be read twice, the first read runs up to a span ahead, and calls `poll` as it
    goes. Otherwise nothing is known beyond the end of a chunk.
    """
    sampler, rank, blank = Sampler(fitter.options), 0, True
    with closing(_read_ahead(source, fitter.options, poll)) as ahead:
        places = _Lookahead(ahead)
        for chunk in chunks:
            if not (chunk.start or source.can_repeat):
                frame_layout(chunk.video.shape, matrix=False, min_frames=3)
            blank = blank and bool(np.isnan(chunk.video).all())
            with thread_limit(threads):
                runs = (
                    places.take(chunk.numbers) if source.can_repeat else _own_runs(chunk, sampler)
                )
                fitted = tuple(map(fitter.fit, runs))
            del runs
            best = max(run.rank for run in fitted)
            yield replace(chunk, runs=fitted, rank=best if best > rank else 0)
            rank = max(rank, best)
            del chunk, fitted
    if blank and rank:
        raise InputError("the video holds only NaN; check how it was read or scaled")
    fitter.finish()


def _own_runs(chunk: Chunk, sampler: Sampler) -> list[Run]:
    first, runs = sampler.time, []
    for frame, cut in zip(chunk.video, chunk.cuts, strict=True):
        runs += sampler.feed(partial(_kept, frame), cut=cut)
    return [
        run._replace(frames=range(run.frames.start - first, run.frames.stop - first))
        for run in runs + sampler.finish()
    ]


def _kept(frame: Array) -> Array:
    return frame_ready(frame.copy())  # a view would keep its whole chunk in memory


def _read_ahead(
    source: Source, options: SceneOptions, poll: Callable[[], object]
) -> Generator[tuple[int, Run, int]]:
    """Yield each frame's number, its run, and its time in the runs' count."""
    numbers: deque[int] = deque()
    latest: list[Array] = []
    turn = Lock()  # a sample's frames are loaded in several lanes, and a reader serves one

    def load(picture: Callable[[], Array | None]) -> Array:
        # An unreadable frame has no mask to get, so any other can stand in for it.
        with turn:
            if (image := picture()) is not None:
                latest[:] = [frame_ready(image)]
            return latest[0]

    def places(runs: list[Run]) -> Iterator[tuple[int, Run, int]]:
        while runs:
            run = runs.pop(0)
            yield from ((numbers.popleft(), run, time) for time in run.frames)

    again, sampler = replace(source), Sampler(options, lazy=source.is_video and not source.resize)
    with closing(again.unloaded()) as entries:
        for number, _, picture in entries:
            if not latest and picture() is None:
                continue
            if len(numbers) % _POLL_EVERY == 0:
                poll()
            numbers.append(number)
            yield from places(
                sampler.feed(partial(load, picture), cut=number in again.size_changes)
            )
    if latest:
        frame_layout((sampler.time, *latest[0].shape), matrix=False, min_frames=3)
    last = sampler.finish()
    del sampler, again, picture  # with their frames and their decoder
    yield from places(last)


class _Lookahead:
    """Matches the frames of the second read with those of the first."""

    def __init__(self, ahead: Iterator[tuple[int, Run, int]]) -> None:
        self._ahead = ahead
        self._last: tuple[int, Run, int] | None = None

    def _find(self, number: int) -> tuple[Run, int]:
        # A file that is still being recorded has grown since. Its last model serves on.
        for place in self._ahead:
            self._last = place
            if place[0] == number:
                break
        assert self._last is not None
        return self._last[1:]

    def take(self, numbers: Array) -> list[Run]:
        """Return the runs of these frames, counted from the first of them."""
        runs, first = [], 0
        for _, group in groupby(map(self._find, numbers.tolist()), lambda place: id(place[0])):
            (run, *_), times = zip(*group, strict=True)
            poses = run.poses[np.array(times) - run.frames.start]
            runs.append(run._replace(frames=range(first, first := first + len(times)), poses=poses))
        return runs
