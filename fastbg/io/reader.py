"""What every kind of input has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array, cast
from fastbg._core.clip import require_frame_size
from fastbg.errors import InputError, VideoError
from fastbg.io.names import is_live

#: Frames a second of an input that has no clock, as FFmpeg assumes.
DEFAULT_RATE = 25.0
#: A ruined file could otherwise report a problem for each of its frames.
_MAX_PROBLEMS = 100
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Look:
    """How pictures are to be delivered."""

    resize: float | tuple[int, int] | None = None
    grey: bool = False

    def size(self, width: int, height: int) -> tuple[int, int]:
        """Return the delivered width and height of an upright picture of this size."""
        if isinstance(self.resize, tuple):
            return self.resize
        factor = self.resize or 1
        return max(1, round(width * factor)), max(1, round(height * factor))


class Entry(NamedTuple):
    """A frame whose pixels cost nothing until they are asked for."""

    number: int
    time: float | None  #: seconds, if the input has a clock
    load: Callable[[], Array | None]  #: gives None, and reports a problem, if unreadable


class Outage(NamedTuple):
    """A time for which a camera gave no frames."""

    start_time: float  #: of the last frame before it, in seconds
    end_time: float | None  #: of the first frame after it, or None while it lasts
    cause: str


def longest_gap(period: float) -> float:
    """Return the most seconds between a camera's frames that are no outage."""
    return max(2.0, 5 * period)


class Reader(ABC):
    """One kind of input. Creating a reader checks the input, and `entries` reads it."""

    decodes = False  #: whether an entry holds its pixels, and so always loads
    count: int | None = None  #: how many frames to expect; a header may be wrong
    rate: float | None = None  #: frames a second, if the input says
    pixel_size: tuple[float, float, str] | None = None  #: width, height and unit, if calibrated
    full_size: tuple[int, int] | None = None  #: width and height before resizing, once read
    started_at: datetime | None = None  #: the date and the time of day at time 0, if known
    first_stamp: float | None = None  #: seconds on a video's own clock at time 0, once read
    aspect = 1.0  #: a pixel's width over its height, as it is shown, once read
    is_camera = False  #: whether it has no end, and its frames do not wait to be read
    dropped = 0  #: frames of a camera that were not read in time
    lost = False  #: whether a stream broke off for good
    stop_time = math.inf  #: after which a camera that is down is not waited for

    def __init__(self, name: str, look: Look) -> None:
        self.name = name
        self.look = look
        self.problems: list[str] = []
        self.size_changes: set[int] = set()  # by the numbers of the frames
        self.outages: list[Outage] = []
        self.stopped: Callable[[], bool] = lambda: False  # asked while a stream is silent

    @abstractmethod
    def entries(self) -> Generator[Entry]:
        """Yield the frames in order. Each can be loaded later too, but holds memory till then."""

    def report(self, problem: str) -> None:
        """Record something that could not be read as it should."""
        if len(self.problems) < _MAX_PROBLEMS and problem not in self.problems:
            self.problems.append(problem)

    def target_size(self, width: int, height: int) -> tuple[int, int]:
        """Return the size to deliver a frame in: that of the first, should it change."""
        if self.full_size is None:
            self.full_size = width, height
        elif self.full_size != (width, height):
            first = "{}x{}".format(*self.full_size)
            self.report(f"the size changes from {first} to {width}x{height}; scaled to the first")
        size = self.look.size(*self.full_size)
        require_frame_size(*size[::-1])
        return size

    def deliver(self, image: Array) -> Array:
        """Give a picture the look that was asked for."""
        size = self.target_size(image.shape[1], image.shape[0])
        return resized(greyed(image) if self.look.grey else image, size)


def upright(image: Array, orientation: int) -> Array:
    """Turn or mirror a picture, as EXIF's and TIFF's code from 1 to 8 says."""
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    down, across = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return image[:: -1 if down else 1, :: -1 if across else 1]


def greyed(image: Array) -> Array:
    """Return the brightness of a picture, in its own dtype."""
    if image.ndim == 2:
        return image
    grey = image[..., :3] @ _LUMA if image.shape[2] >= 3 else image.mean(axis=2)
    return cast(grey, image.dtype)


def resized(image: Array, size: tuple[int, int]) -> Array:
    """Scale a picture of any dtype to `(width, height)`, by averaging over areas."""
    if image.shape[1::-1] == size:
        return image
    from PIL import Image

    if image.dtype == np.uint8 and image.shape[2:] in ((), (3,)):
        return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BOX))
    if image.ndim == 3:
        return np.dstack([resized(image[..., c], size) for c in range(image.shape[2])])
    small = Image.fromarray(image.astype(np.float32)).resize(size, Image.Resampling.BOX)
    return cast(np.asarray(small), image.dtype)


def cause(error: BaseException) -> str:
    """Return what went wrong, without the error number and the path."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    # Those are FFmpeg's words for the end of the time that it was given.
    return "no answer in time" if text == "Immediate exit requested" else text


@contextmanager
def reading(name: object, kind: str) -> Iterator[None]:
    """Name the file in whatever a decoder raises; on damaged bytes that can be any error."""
    try:
        yield
    except VideoError:
        raise
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except Exception as error:
        raise VideoError(f"{name}: cannot be read as {kind}: {cause(error)}") from (
            None if is_live(name) else error  # which would show the address with its password
        )
