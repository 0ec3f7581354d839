"""Reading frames that are arrays already: .npy files, memory maps and iterators."""

import math
from collections.abc import Generator, Iterable, Sized
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import frame_layout, real_array
from fastbg._core.labelled import has_mask, time_first
from fastbg.errors import InputError
from fastbg.io.reader import Entry, Look, Reader, reading


class ArrayReader(Reader):
    """Anything that yields frames of one shape and dtype."""

    def __init__(self, frames: Iterable[Any], look: Look) -> None:
        super().__init__("the video", look)
        frames = time_first(frames)
        if isinstance(frames, list | tuple) and has_mask(frames):
            frames = [np.ma.asanyarray(frame) for frame in frames]
        if hasattr(frames, "shape"):
            frame_layout(tuple(frames.shape), matrix=False, min_frames=1)
        elif not isinstance(frames, Iterable):
            raise InputError(f"cannot read {frames!r}; pass a path, an array or an iterator")
        self._frames = frames
        self._kind: tuple[tuple[int, ...], np.dtype] | None = None
        self.count = len(frames) if isinstance(frames, Sized) else None

    def entries(self) -> Generator[Entry]:
        for number, frame in enumerate(self._frames):
            yield Entry(number, None, partial(self._picture, number, frame))

    def _picture(self, number: int, frame: Any) -> Array:
        image = real_array(frame, f"frame {number}")
        if self._kind is None:
            frame_layout((1, *image.shape), matrix=False, min_frames=1)
            self._kind = image.shape, image.dtype
        if has_mask(frame) and image.dtype != self._kind[1]:
            raise InputError(f"frame {number} is masked, and the first was not; mask them all")
        if (image.shape, image.dtype) != self._kind:
            raise InputError(
                f"frame {number} is {image.dtype} of shape {image.shape}, and the first was "
                f"{self._kind[1]} of shape {self._kind[0]}; convert them to one"
            )
        return self.deliver(image)


class NpyReader(Reader):
    """Reads frame by frame, because the pages of a memory map would stay in memory."""

    count: int

    def __init__(self, path: Path, look: Look) -> None:
        super().__init__(str(path), look)
        self.path = path
        with reading(path, ".npy"), path.open("rb") as file:
            old = np.lib.format.read_magic(file) == (1, 0)
            read = (
                np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            )
            self._shape, self._fortran, self._dtype = read(file)
            self._offset = file.tell()
            frame_layout(self._shape, matrix=False, min_frames=1)
            real_array(np.broadcast_to(np.zeros((), self._dtype), self._shape))
        self.count = self._shape[0]

    def entries(self) -> Generator[Entry]:
        if self._fortran:  # each frame is spread over the whole file
            with reading(self.path, ".npy"):
                mapped = np.load(self.path, mmap_mode="r")
            for number, frame in enumerate(mapped):
                yield Entry(number, None, partial(self.deliver, np.asarray(frame)))
            return
        size = math.prod(self._shape[1:]) * self._dtype.itemsize
        present = min(self.count, (self.path.stat().st_size - self._offset) // size)
        for number in range(present):
            yield Entry(number, None, partial(self._picture, self._offset + number * size))
        if present < self.count:
            self.report(f"cut short: {present} of its {self.count} frames are there")

    def _picture(self, position: int) -> Array:
        values = np.fromfile(self.path, self._dtype, math.prod(self._shape[1:]), offset=position)
        return self.deliver(values.reshape(self._shape[1:]))
