"""Cutting a long video into chunks, each with the earlier frames that it learns from.

Both depend only on frame numbers and the frame's size, so one process, a resumed run and a
cluster all cut a video alike.
"""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from threading import Event
from typing import TYPE_CHECKING

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import golden_steps
from fastbg._core.memory import require_memory
from fastbg.errors import InputError
from fastbg.io.relay import POLL
from fastbg.io.source import Frame, Source

if TYPE_CHECKING:
    from fastbg.scene.batch import FittedRun

#: Frames. The context reaches this far back, so an object may rest about half as long.
CONTEXT_SPAN = 2000
#: Bytes of the next chunk that are read while one is separated. More would shorten the chunks.
_HEAD_START = 96 * 2**20


@dataclass(frozen=True)
class Chunking:
    """Where a video is cut, and which earlier frames go with each chunk."""

    length: int  #: frames in a chunk
    context: int  #: about how many earlier frames go with it
    spread: bool  #: whether those are spread over the past, or are simply the latest

    def context_of(self, start: int) -> Array:
        """Return the context's positions. Each is in the chunk or the context before."""
        if not self.spread:
            return np.arange(max(start - self.context, 0), start)
        past = np.arange(max(start - CONTEXT_SPAN, 0), start)
        return past[golden_steps(past) * len(past) < self.context]


type ChunkingFor = Callable[[Array], Chunking]


@dataclass(frozen=True)
class Chunk:
    """Consecutive frames, after their context in one array."""

    start: int  #: how many frames came before it
    block: Array
    numbers: Array
    times: Array
    seconds: float = 0.0  #: that it took to read
    size_changes: frozenset[int] = frozenset()  #: as `Source` has them
    runs: tuple[FittedRun, ...] = ()  #: for `strpca`, which needs no context
    rank: int = 0  #: as `Part` has it

    @property
    def context(self) -> Array:
        """The earlier frames, oldest first."""
        return self.block[: -len(self.numbers)]

    @property
    def video(self) -> Array:
        """The chunk's own frames."""
        return self.block[-len(self.numbers) :]

    @property
    def cuts(self) -> list[bool]:
        """Whether each frame is known to start a scene."""
        return [number in self.size_changes for number in self.numbers.tolist()]

    def after(self, start: int) -> Chunk:
        """Return the chunk with its frames before `start` as context."""
        own = slice(max(start - self.start, 0), None)
        numbers, times = self.numbers[own], self.times[own]
        return replace(self, start=self.start + own.start, numbers=numbers, times=times)


def chunks(source: Source, chunking_for: ChunkingFor) -> Generator[Chunk]:
    """Yield the chunks of a source, cut as `chunking_for(first picture)` says."""
    yield from filter(None, _steps(source, iter(source), chunking_for))


def chunks_ahead(
    source: Source, chunking_for: ChunkingFor, idle: Callable[[], object] = lambda: None
) -> Generator[Chunk]:
    """Yield what `chunks` does, while a thread reads on. Let go of each before taking the next.

    `idle` is called now and then while the reader is waited for. Raise in it to stop.
    """
    abandoned = Event()
    steps = _steps(source, source.until(abandoned.is_set), chunking_for)

    def finished(step: Future[Chunk | None]) -> Chunk | None:
        while not wait([step], POLL).done:
            idle()
        return step.result()

    with closing(steps), ThreadPoolExecutor(1, "fastbg-read") as thread:
        advance = partial(thread.submit, next, steps, None)
        try:
            finished(advance())
            while chunk := finished(advance()):
                head_start = advance()
                yield chunk
                del chunk
                finished(head_start)
        finally:
            abandoned.set()


def _steps(
    source: Source, frames: Iterator[Frame], chunking_for: ChunkingFor
) -> Generator[Chunk | None]:
    """Read each chunk in two steps: yield None after its head start, and then the chunk."""
    start, positions = 0, np.arange(0)
    previous: Array = np.empty(0)
    chunking = None
    for first in frames:
        began = time.perf_counter()
        chunking = chunking or chunking_for(first.image)
        wanted = chunking.context_of(start)
        block = _empty(len(wanted) + chunking.length, first.image)
        places = _copied(chain([first], islice(frames, chunking.length - 1)), block[len(wanted) :])
        head = list(islice(places, _HEAD_START // first.image.nbytes))
        seconds = time.perf_counter() - began
        yield None
        began = time.perf_counter()
        for row, kept in enumerate(np.searchsorted(positions, wanted)):
            block[row] = previous[kept]
        previous = block
        numbers, times = map(np.array, zip(*head, *places, strict=True))
        seconds += time.perf_counter() - began
        filled, changes = block[: len(wanted) + len(numbers)], frozenset(source.size_changes)
        yield Chunk(start, filled, numbers, times, seconds, changes, rank=len(numbers))
        del filled
        positions = np.concatenate([wanted, np.arange(start, start + chunking.length)])
        start += chunking.length


def _empty(count: int, like: Array) -> Array:
    """Return room for frames. It takes memory only as it is filled."""
    try:
        require_memory(count * like.nbytes)
    except InputError:
        raise InputError(
            f"{count:,} frames at once do not fit in memory; choose a shorter chunk, or resize"
        ) from None
    return np.empty((count, *like.shape), like.dtype.newbyteorder("="))


def _copied(frames: Iterable[Frame], into: Array) -> Iterator[tuple[int, float]]:
    for row, frame in enumerate(frames):
        into[row] = frame.image
        yield frame.number, frame.time
