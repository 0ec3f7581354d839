"""Cutting a long video into chunks, each with the earlier frames that it learns from.

Both depend only on frame numbers and the frame's size, so one process, a resumed run and a
cluster all cut a video alike.
"""

import math
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from threading import Event

import numpy as np

from fastbg.arrays import Array
from fastbg.clip import require_memory
from fastbg.io.source import Frame, Source

#: Frames. The context reaches this far back, so an object may rest about half as long.
CONTEXT_SPAN = 2000
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Cut:
    """Where a video is cut, and which earlier frames go with each chunk."""

    length: int  #: frames in a chunk
    context: int  #: about how many earlier frames go with it
    spread: bool  #: whether those are spread over the past, or are simply the latest

    def context_of(self, start: int) -> Array:
        """Return the context's positions. Each is in the chunk or the context before."""
        if not self.spread:
            return np.arange(max(start - self.context, 0), start)
        past = np.arange(max(start - CONTEXT_SPAN, 0), start)
        # Golden-ratio steps spread evenly, fall in step with no flicker, and thin out in a
        # fixed order, so a frame that was dropped once is never wanted again.
        return past[past * _GOLDEN_RATIO % 1 * len(past) < self.context]


@dataclass(frozen=True)
class Chunk:
    """Consecutive frames, after their context in one array."""

    start: int  #: how many frames came before it
    block: Array
    numbers: Array
    times: Array
    seconds: float = 0.0  #: that it took to read

    @property
    def context(self) -> Array:
        """The earlier frames, oldest first."""
        return self.block[: -len(self.numbers)]

    @property
    def video(self) -> Array:
        """The chunk's own frames."""
        return self.block[-len(self.numbers) :]


def chunks(
    frames: Iterable[Frame], cut_for: Callable[[Array], Cut]
) -> Generator[Chunk, None, None]:
    """Yield the chunks of `frames`, cut as `cut_for(first picture)` says."""
    frames = iter(frames)
    start, positions = 0, np.arange(0)
    previous: Array = np.empty(0)
    cut, began = None, time.perf_counter()
    for first in frames:
        cut = cut or cut_for(first.image)
        wanted = cut.context_of(start)
        shape = (len(wanted) + cut.length, *first.image.shape)
        require_memory(math.prod(shape) * first.image.itemsize)
        block = np.empty(shape, first.image.dtype.newbyteorder("="))
        for row, kept in enumerate(np.searchsorted(positions, wanted)):
            block[row] = previous[kept]
        previous = block
        numbers, times = [], []
        for row, frame in enumerate(chain([first], islice(frames, cut.length - 1)), len(wanted)):
            block[row] = frame.image
            numbers.append(frame.number)
            times.append(frame.time)
        seconds = time.perf_counter() - began
        yield Chunk(start, block[: row + 1], np.array(numbers), np.array(times), seconds)
        began = time.perf_counter()
        positions = np.concatenate([wanted, np.arange(start, start + cut.length)])
        start += cut.length


def chunks_ahead(source: Source, cut_for: Callable[[Array], Cut]) -> Generator[Chunk, None, None]:
    """Yield what `chunks` does, while a thread reads the next one."""
    abandoned = Event()
    pending = chunks(source.until(abandoned.is_set), cut_for)
    with ThreadPoolExecutor(1, "fastbg-read") as thread:
        try:
            ahead = thread.submit(next, pending, None)
            while (chunk := ahead.result()) is not None:
                ahead = thread.submit(next, pending, None)
                yield chunk
        finally:
            abandoned.set()
