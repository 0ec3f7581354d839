"""Any input as a sequence of frames: the public readers."""

import math
import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import require_frame_size, require_positive
from fastbg._core.memory import require_memory
from fastbg.errors import DamageWarning, InputError, VideoError
from fastbg.io import names
from fastbg.io.arrays import ArrayReader, NpyReader
from fastbg.io.cdnet import CdnetFolder
from fastbg.io.reader import DEFAULT_RATE, Entry, Look, Outage, Reader, reading, resized

#: A path, a pattern, a stream's address, a list of picture files, an array or an iterator.
type Input = str | os.PathLike[str] | Iterable[Any]


class Frame(NamedTuple):
    """A picture with its place in the input."""

    image: Array  #: `(H, W)` or `(H, W, C)`
    number: int  #: from 0; in CDnet's folders, the number in the file's name less 1
    time: float  #: seconds


class Reading(TypedDict, total=False):
    """The options of every reader. `Source` describes them."""

    start: int
    stop: int | None
    step: int
    start_time: float
    stop_time: float | None
    resize: float | tuple[int, int] | None
    grey: bool
    rate: float | None
    depth: Input | None
    reconnect: float


@dataclass(eq=False)
class Source:
    """An opened input. Iterate over it for each `Frame`: picture, number and time.

    Args:
        input: A video, a TIFF stack, a .npy file, a folder or pattern of pictures, a CDnet
            folder, a stream's address, `camera:0`, an array, or an iterator of frames.
        start: The first frame to read, counted from 0.
        stop: The frame to stop before.
        step: Read every `step`-th frame.
        start_time: Skip the frames before this many seconds.
        stop_time: Stop at this many seconds.
        resize: A factor, or `(width, height)`.
        grey: Keep the brightness only.
        rate: Frames a second, in place of the input's own clock. Without either, 25.
        depth: A second input, added as the last channel. Frames then are float32, and a
            depth of zero is NaN.
        reconnect: The seconds for which to try a camera again after it is lost.

    Examples:
        >>> source = fastbg.Source(fastbg.datasets.Scene(40, 48, 64).video, step=15, rate=10)
        >>> [(frame.number, frame.time) for frame in source]
        [(0, 0.0), (15, 1.5), (30, 3.0)]
    """

    input: Input
    start: int = 0
    stop: int | None = None
    step: int = 1
    start_time: float = 0.0
    stop_time: float | None = None
    resize: float | tuple[int, int] | None = None
    grey: bool = False
    rate: float | None = None
    depth: Input | None = None
    reconnect: float = math.inf

    def __post_init__(self) -> None:
        self._check_options()
        self._reader = _open(self.input, Look(self.resize, self.grey), self.reconnect)
        self._depth = None if self.depth is None else _open(self.depth, Look(grey=True))

    def _check_options(self) -> None:
        for name, least in ("start", 0), ("stop", self.start + 1), ("step", 1):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | np.integer) and value >= least):
                raise InputError(f"{name} is {value}; pass a whole number, {least} or more")
        if not 0 <= self.start_time < (math.inf if self.stop_time is None else self.stop_time):
            raise InputError("the start time must be 0 or more, and before the stop time")
        require_positive(rate=self.rate)
        if not self.reconnect >= 0:
            raise InputError(f"reconnect is {self.reconnect}; pass seconds, 0 or more")
        if isinstance(self.resize, tuple | list):
            if len(self.resize) != 2 or min(self.resize) < 1:
                raise InputError(f"resize is {self.resize}; pass a factor or (width, height)")
            self.resize = int(self.resize[0]), int(self.resize[1])
            require_frame_size(*self.resize[::-1])
        else:
            require_positive(resize=self.resize)

    @property
    def name(self) -> str:
        """The input's name, without any password."""
        return self._reader.name

    @property
    def is_named(self) -> bool:
        """Whether this is a file or a stream, and not the caller's array or iterator."""
        return not isinstance(self._reader, ArrayReader)

    @property
    def is_video(self) -> bool:
        """Whether the frames come from a decoder alone, which holds them more compactly."""
        return self._reader.decodes and self._depth is None

    @property
    def problems(self) -> list[str]:
        """What could not be read so far, one line for each."""
        depth = self._depth.problems if self._depth else []
        return self._reader.problems + [f"depth: {problem}" for problem in depth]

    @property
    def is_camera(self) -> bool:
        """Whether this is a device, or a stream that states no length."""
        return self._reader.is_camera

    @property
    def outages(self) -> list[Outage]:
        """Each time so far that a camera gave no frames: its start, its end and its cause."""
        return list(self._reader.outages)

    @property
    def dropped(self) -> int:
        """How many of a camera's frames were left out so far, for not being taken in time."""
        return self._reader.dropped

    @property
    def was_lost(self) -> bool:
        """Whether a stream broke off for good."""
        return self._reader.lost and names.is_live(self.input)

    @property
    def started_at(self) -> datetime | None:
        """The date and time of day at time 0, if known. A camera's comes with its first frame."""
        return self._reader.started_at

    @property
    def first_stamp(self) -> float | None:
        """The seconds on a video file's own clock at time 0, once a frame has been read."""
        return self._reader.first_stamp

    @property
    def known_rate(self) -> float | None:
        """The input's nominal frames a second, or None if nothing says."""
        return self.rate or self._reader.rate

    @property
    def pixel_size(self) -> tuple[float, float, str] | None:
        """The width and height of a pixel before resizing, and their unit, if the input says."""
        return self._reader.pixel_size

    @property
    def aspect(self) -> float:
        """A delivered pixel's width over its height, as a player shows it, once one is read."""
        if self._reader.aspect == 1 or not (size := self.full_size):
            return 1.0
        width, height = self._reader.look.size(*size)
        return self._reader.aspect * size[0] / size[1] * height / width

    @property
    def period(self) -> float:
        """The nominal seconds from one delivered frame to the next."""
        return self.step / (self.known_rate or DEFAULT_RATE)

    @property
    def full_size(self) -> tuple[int, int] | None:
        """The width and height before resizing, once a frame has been read."""
        return self._reader.full_size

    @property
    def expected(self) -> int | None:
        """About how many frames there will be, if the input says. Headers can be wrong."""
        rate = self.step / self.period
        stops = [self._reader.count, self.stop, self.stop_time and math.ceil(self.stop_time * rate)]
        stop = min((int(stop) for stop in stops if stop), default=None)
        start = max(self.start, math.ceil(self.start_time * rate))
        return None if stop is None else len(range(start, stop, self.step))

    def __iter__(self) -> Iterator[Frame]:
        return self.until(lambda: False)

    @property
    def can_repeat(self) -> bool:
        """Whether a second read gives the same frames, as it does not from a pipe or a camera."""
        return all(_can_repeat(input) for input in (self.input, self.depth) if input is not None)

    @property
    def size_changes(self) -> set[int]:
        """The numbers of the frames so far that were stored at another size than the one before."""
        return self._reader.size_changes

    def unloaded(self, stopped: Callable[[], bool] = lambda: False) -> Generator[Entry]:
        """Yield the frames, each to be loaded only if it is needed, soon."""
        self._reader.stopped, self._reader.stop_time = stopped, self.stop_time or math.inf
        with closing(self._reader.entries()) as entries:
            for entry, depth, time in self._chosen(takewhile(lambda _: not stopped(), entries)):
                yield Entry(entry.number, time, partial(self._picture, entry, depth))

    def until(self, stopped: Callable[[], bool]) -> Iterator[Frame]:
        """Yield frames until `stopped()`, which is also asked while frames are being skipped."""
        empty = True
        with closing(self.unloaded(stopped)) as entries:
            for number, time, load in entries:
                if (image := load()) is not None:
                    empty = False
                    yield Frame(image, number, time or 0.0)
        if empty and self.problems:
            raise VideoError(f"{self.name}: no frame is readable; {self.problems[0]}")
        if empty and (self.start or self.start_time):
            raise InputError(f"{self.name}: has no frame in the range asked for; start earlier")
        if empty:
            raise VideoError(f"{self.name}: holds no frames")

    def _chosen(self, entries: Iterator[Entry]) -> Iterator[tuple[Entry, Entry | None, float]]:
        depths = self._depth.entries() if self._depth else iter(())
        rate = self.known_rate or DEFAULT_RATE
        in_range = 0
        for position, entry in enumerate(entries):
            depth = next(depths, None)
            time = entry.number / rate if self.rate or entry.time is None else entry.time
            if self.stop_time is not None and time >= self.stop_time:
                return
            if position >= self.start and time >= self.start_time:
                if in_range % self.step == 0:
                    yield entry, depth, time
                in_range += 1
            if position + 1 == self.stop:
                return
        if self._depth and next(depths, None):
            self._depth.report("has more frames than the video; check that the two are in step")

    def _picture(self, colour: Entry, entry: Entry | None) -> Array | None:
        image = colour.load()
        if image is None or self._depth is None:
            return image
        if entry is None:
            self._depth.report("has fewer frames than the video; the rest count as missing")
        stored = entry.load() if entry else None
        depth = np.zeros(image.shape[:2]) if stored is None else stored
        depth = np.where(depth == 0, np.nan, depth).astype(np.float32)
        return np.dstack([image, resized(depth, (image.shape[1], image.shape[0]))]).astype("f4")

    def warn(self) -> None:
        """Raise one `DamageWarning` if there were problems."""
        if self.problems:
            warnings.warn(f"{self.name}: {'; '.join(self.problems)}", DamageWarning, stacklevel=3)


def _can_repeat(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Sequence) or hasattr(source, "shape")
    path = Path(source)
    return not names.is_live(source) and (path.is_file() or path.is_dir() or not path.exists())


def _open(source: Any, look: Look, reconnect: float = math.inf) -> Reader:
    if isinstance(source, list | tuple) and source and isinstance(source[0], str | os.PathLike):
        files = [Path(file) for file in source]
        with reading(name := str(files[0].parent), "pictures"):
            return _open_pictures(name, files, look, chosen=True)
    if not isinstance(source, str | os.PathLike):
        return ArrayReader(source, look)
    if names.is_live(source):
        from fastbg.io.live import StreamReader

        return StreamReader(str(source), names.public_name(source), look, reconnect)
    path = Path(source)
    with reading(path, "a file or folder"):
        if cdnet := CdnetFolder.at(path):
            return _open_pictures(str(path), names.listing(cdnet.input), look)
        if path.is_dir() or not path.exists():
            return _open_pictures(str(path), names.listing(path), look)
        if path.is_file() and path.stat().st_size == 0:
            raise VideoError(f"{path}: the file is empty")
    if path.suffix.lower() == ".npy":
        return NpyReader(path, look)
    if path.suffix.lower() in names.TIFF_SUFFIXES:
        from fastbg.io.tiff import TiffReader

        return TiffReader(path, look)
    from fastbg.io.video import VideoReader

    return VideoReader(os.fspath(source), os.fspath(source), look)


def _open_pictures(name: str, files: list[Path], look: Look, *, chosen: bool = False) -> Reader:
    from fastbg.io.images import ImageReader

    files = files if chosen else names.frame_files(files)
    names.require_one_series(files)
    return ImageReader(name, files, look)


def frames(input: Input, **options: Unpack[Reading]) -> Iterator[Array]:
    """Yield the frames of an input one by one, upright and at their own depth.

    Args:
        input: Anything that `Source` opens.
        **options: The range, stride and size; see `Source`.

    Yields:
        `(H, W, 3)` RGB, or `(H, W)` if the input is stored as grey or `grey` is set.
        `depth` adds a channel.

    Warns:
        DamageWarning: At the end, if part of the input was unreadable.

    Examples:
        >>> np.save("street.npy", fastbg.datasets.Scene(40, 48, 64).video)
        >>> [frame.shape for frame in fastbg.frames("street.npy", stop=2, grey=True)]
        [(48, 64), (48, 64)]
    """
    source = Source(input, **options)

    def images() -> Iterator[Array]:
        yield from (frame.image for frame in source)
        source.warn()

    return images()


def read(input: Input, **options: Unpack[Reading]) -> Array:
    """Read a whole input into memory. For a long one, use `stream`.

    Args:
        input: Anything that `Source` opens.
        **options: The range, stride and size; see `Source`.

    Returns:
        `(T, H, W, 3)` RGB, or `(T, H, W)` if the input is stored as grey or `grey` is set.
        `depth` adds a channel.

    Warns:
        DamageWarning: If part of the input was unreadable.

    Examples:
        >>> np.save("street.npy", fastbg.datasets.Scene(40, 48, 64).video)
        >>> fastbg.read("street.npy", start=10, step=2, resize=0.5).shape
        (15, 24, 32, 3)
    """
    source = Source(input, **options)
    images = (frame.image for frame in source)
    first = next(images)
    capacity = max(source.expected or 0, 1)
    require_memory(capacity * first.nbytes)
    video = np.empty((capacity, *first.shape), first.dtype.newbyteorder("="))
    count = 0
    for count, image in enumerate(chain([first], images), 1):
        if count > len(video):
            extra = count // 4 + 1
            require_memory(extra * first.nbytes)
            video.resize((len(video) + extra, *first.shape), refcheck=False)
        video[count - 1] = image
    video.resize((count, *first.shape), refcheck=False)
    source.warn()
    return video
