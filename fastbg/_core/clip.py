"""The one place where a caller's array is checked and put into fastbg's layout."""

import math
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastbg._core.arrays import Array, Progress
from fastbg._core.labelled import has_mask, named_time_axis, time_first
from fastbg._core.memory import require_memory
from fastbg.errors import InputError

MAX_CHANNELS = 4
MAX_FRAME_PIXELS = 8192 * 8192
#: With sides of this many pixels, `(H, W, 3)` is a picture, and no video of narrow frames.
_PICTURE_SIDE = 16
#: The fewest rows of a video that are checked for a change, and the most pixels of each.
_CHECKED_ROWS, _CHECKED_WIDTH = 16, 8192
#: About this many values are read to estimate a clip's range.
_RANGE_SAMPLE = 30_011
#: The share of values at each end of the range that may be hot or dead pixels.
_RANGE_OUTLIERS = 0.001


class Common(TypedDict, total=False):
    """The options that every method takes. `Options` has their defaults."""

    sensitivity: float
    min_area: int | None
    time_axis: int
    data_range: float | None
    threads: int | None
    progress: Progress | None


@dataclass(frozen=True)
class Options:
    """The options that every method takes.

    Args:
        sensitivity: Above 1 finds fainter objects, below 1 gives fewer false ones.
        min_area: Drop objects of fewer pixels than this. By default, evidence alone decides.
        time_axis: The axis of the frames: 0, or -1 for `(H, W, T)` and `(H, W, C, T)`.
        data_range: The distance from black to white. By default it is estimated.
        threads: The most threads to use. By default, every core.
        progress: Called as `progress(done, total)`. Raise in it to cancel.
    """

    sensitivity: float = 1.0
    min_area: int | None = None
    time_axis: int = 0
    data_range: float | None = None
    threads: int | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        require_positive(sensitivity=self.sensitivity, data_range=self.data_range)
        if self.min_area is not None and not self.min_area >= 0:
            raise InputError(f"min_area is {self.min_area}; pass a number of pixels, 0 or more")
        if self.time_axis not in (0, -1):
            raise InputError(f"time_axis is {self.time_axis}; pass 0 (time first) or -1 (last)")


def require_positive(**values: float | None) -> None:
    """Refuse each named option that is not `None` or a finite number above 0."""
    for name, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} is {value}; pass a finite number above 0")


def require_frame_size(height: int, width: int) -> None:
    """Refuse frames past the stated limit."""
    if height * width > MAX_FRAME_PIXELS:
        raise InputError(
            f"frames of {width}x{height} pass the limit of {MAX_FRAME_PIXELS:,} pixels; "
            "crop or resize them"
        )


def real_array(values: ArrayLike, name: str = "the video") -> Array:
    """Return `values` as a NumPy array of real numbers, without copying a plain one.

    Named axes are put in order, and what is masked becomes NaN.
    """
    values = time_first(values)
    if hasattr(values, "__dask_graph__"):
        values = cast(Any, values).compute()  # which keeps a mask
    device = getattr(values, "__dlpack_device__", None)
    if device is not None and device()[0] != 1:  # DLPack's number for the CPU
        raise InputError(
            f"{name} is on a GPU, where only dmd and cdmd run; copy it to the CPU first"
        )
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"the frames of {name} differ in shape; resize them to one") from error
    if array.dtype.kind in "US" or (array.dtype == object and array.ndim == 0):
        raise InputError(f"{name} must be an array; read a file with fastbg.read or fastbg.stream")
    if array.dtype.kind not in "buif":
        raise InputError(f"{name} has dtype {array.dtype}; convert it to real numbers")
    if array.size == 0:
        raise InputError(f"{name} is empty, of shape {array.shape}; check the crop or the slice")
    if has_mask(values):  # even an empty one, so that all frames of a video get one dtype
        masked = np.ma.stack(values) if isinstance(values, list | tuple) else values
        return np.where(np.ma.getmaskarray(masked), np.float32(np.nan), array)
    return array


def frame_layout(shape: tuple[int, ...], *, matrix: bool, min_frames: int) -> tuple[int, ...]:
    """Check a time-first shape and return it as `(T, H, W, C)`. A matrix has H = C = 1."""
    layout: tuple[int, ...]
    if len(shape) == 2 and matrix:
        layout = (shape[0], 1, shape[1], 1)
    elif len(shape) in (3, 4):
        layout = (*shape, 1)[:4]
        require_frame_size(*layout[1:3])
    else:
        raise InputError(
            f"the video has {len(shape)} dimensions, of shape {shape}; "
            "stack its frames as (T, H, W) or (T, H, W, C)"
        )
    if len(shape) == 3 and shape[2] in (3, 4) and min(shape[:2]) >= _PICTURE_SIDE:
        raise InputError(
            f"shape {shape} is that of one colour picture; stack the frames as (T, H, W, C), "
            "or feed them one by one to fastbg.OnlineSTRPCA"
        )
    if layout[3] > MAX_CHANNELS:
        raise InputError(
            f"shape {shape} has {layout[3]} channels, and the limit is {MAX_CHANNELS}; "
            "put the channels last, or pass time_axis=-1 if time is last"
        )
    if layout[0] < min_frames:
        raise InputError(
            f"the video has {layout[0]} of the {min_frames} frames needed; pass more, "
            "or feed single frames to fastbg.OnlineSTRPCA"
        )
    return layout


def read_only(array: Array) -> Array:
    """Return a view that cannot be written to. Numba would compile anew for one that can."""
    view = array.view()
    view.flags.writeable = False
    return view


def kernel_ready(array: Array, name: str = "the video", *, may_be_blank: bool = False) -> Array:
    """Return a read-only C-ordered array in one of the four dtypes that kernels compile for."""
    dtype: DTypeLike = array.dtype.newbyteorder("=")
    if dtype not in (np.uint8, np.uint16, np.float32, np.float64):
        dtype = np.result_type(dtype, np.float32)
    if dtype != array.dtype or not array.flags.c_contiguous:
        require_memory(array.size * np.dtype(dtype).itemsize)
    ready = read_only(np.ascontiguousarray(array, dtype=dtype))
    if ready.dtype.kind == "f":
        ends = np.fmin.reduce(ready, axis=None), np.fmax.reduce(ready, axis=None)
        if np.isinf(ends).any():
            raise InputError(f"{name} holds infinities; set them to NaN, which marks missing data")
        if np.isnan(ends).any() and not may_be_blank:
            raise InputError(f"{name} holds only NaN; check how it was read or scaled")
    return ready


def frame_ready(frame: Array) -> Array:
    """Do `kernel_ready` for one frame of a longer video, and return it as `(H, W, C)`."""
    return np.atleast_3d(kernel_ready(frame, may_be_blank=True))


def checked_picture(picture: ArrayLike | None, like: Array) -> Array | None:
    """Return a picture of the empty scene in the layout of `like`, an `(H, W, C)` frame."""
    if picture is None:
        return None
    array = real_array(picture, "the still")
    if np.atleast_3d(array).shape != like.shape or array.ndim < 2:
        raise InputError(
            f"the still has shape {array.shape}, and a frame has {np.squeeze(like).shape}; "
            "pass one picture of the frames' size and channels"
        )
    return kernel_ready(array, "the still").reshape(like.shape)


def golden_steps(numbers: Any) -> Any:
    """Map whole numbers into [0, 1), evenly over any range of them, and in step with no period.

    Those below a bound make a sample that thins out in a fixed order as the bound falls.
    """
    turns = numbers * ((math.sqrt(5) - 1) / 2)
    return turns - np.floor(turns)


def spread_sample(values: Array, count: int) -> Array:
    """Return `count` of the values, as a flat array."""
    places = (golden_steps(np.arange(count)) * values.size).astype(np.intp)
    return values.reshape(-1)[places] if values.flags.c_contiguous else values.flat[places]


def value_range(values: Array) -> tuple[float, float]:
    """Estimate the darkest and brightest values, ignoring a few outliers where possible."""
    sample = spread_sample(values, _RANGE_SAMPLE).astype(np.float64)
    sample = np.sort(sample[~np.isnan(sample)])
    trim = int(_RANGE_OUTLIERS * sample.size)
    if sample.size and sample[trim] < sample[-1 - trim]:
        return float(sample[trim]), float(sample[-1 - trim])
    return float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))


@dataclass(frozen=True)
class Clip:
    """A checked video, with the options of the call that it belongs to."""

    frames: Array  #: `(T, H, W, C)`, read-only and C-ordered; NaN is missing data
    ndim: int  #: of the caller's array: 2 for a plain matrix, 3 for grey, 4 with channels
    options: Options
    single: bool = False  #: whether the caller gave one frame, with no axis of time

    @classmethod
    def of(
        cls, video: ArrayLike, common: Common, *, matrix: bool = False, min_frames: int = 3
    ) -> Clip:
        """Check `video`. With `matrix`, a 2-D array of one frame a row is accepted too."""
        options = Options(**common)
        array = real_array(video)
        if (named := named_time_axis(video)) is not None:
            options = replace(options, time_axis=-1 if named == array.ndim - 1 else 0)
        elif array.ndim:
            array = np.moveaxis(array, options.time_axis, 0)
        layout = frame_layout(array.shape, matrix=matrix, min_frames=min_frames)
        return cls(kernel_ready(array).reshape(layout), array.ndim, options)

    @property
    def dtype(self) -> np.dtype:
        """The dtype that solvers work in: float64 stays, and all else becomes float32."""
        return np.result_type(self.frames.dtype, np.float32)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """The shape of one of the caller's frames."""
        return self.restore_image(self.frames[0]).shape

    @cached_property
    def range(self) -> tuple[float, float]:
        """The estimated darkest and brightest values."""
        return value_range(self.frames)

    @property
    def scale(self) -> float:
        """The divisor that brings the values to about [0, 1], or [-1, 1] if they are signed."""
        return self.options.data_range or max(map(abs, self.range)) or 1.0

    def checksum(self) -> int:
        """Sum a row or more of each frame, spread over their height, to notice a change by."""
        if self.single or not isinstance(self.frames, np.ndarray):  # a copy, or on a device
            return 0
        count, height = self.frames.shape[:2]
        rows = spread_sample(np.arange(height), max(count, _CHECKED_ROWS) if count else 0)
        total = 0
        for i, row in enumerate(rows.tolist()):
            total = zlib.crc32(self.frames[i % count, row, :_CHECKED_WIDTH].tobytes(), total)
        return total

    def report(self, done: int, total: int) -> None:
        """Tell the caller's callback, if any, how far the work is."""
        if self.options.progress is not None:
            self.options.progress(done, total)

    def restore_image(self, image: Array) -> Array:
        """Give an `(H, W, C)` picture the shape of one of the caller's frames."""
        return self._drop_added_axes(image[None])[0]

    def restore(self, frames: Array) -> Array:
        """Give `(T, H, W, C)` frames, or `(T, H, W)` masks, the caller's layout."""
        frames = self._drop_added_axes(frames)
        return frames[0] if self.single else np.moveaxis(frames, 0, self.options.time_axis)

    def _drop_added_axes(self, frames: Array) -> Array:
        if self.ndim == 2:
            return frames.reshape(len(frames), -1)
        return frames[..., 0] if self.ndim < frames.ndim else frames
