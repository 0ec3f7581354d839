"""The input checks and the mask stage for a video that stays on its device."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastbg._core.clip import Clip, Common, Options, frame_layout, value_range
from fastbg._core.lanes import spans
from fastbg.device import namespace, to_host
from fastbg.errors import InputError
from fastbg.methods.dmd.pixels import DEVICE_BLOCK_VALUES, Pixels

#: An object differs from the background by this share of the range, as a mean over the channels,
_MIN_CONTRAST = 0.1
#: and by this many times the median difference, which is about two deviations of the noise.
_MIN_OVER_MEDIAN = 3.0
#: The range is at least this share of the largest value, so that rounding is never an object.
_MIN_SPAN = 1e-3
#: The side of the median filter, in pixels.
_FILTER = 5
#: Values that are copied to the host to estimate the range and the noise.
_SAMPLE = 4001


def _sample(values: Any) -> Any:
    pixels = Pixels(values)
    rng = np.random.default_rng(0)
    xp, (rows, columns) = pixels.xp, (rng.integers(n, size=_SAMPLE) for n in pixels.matrix.shape)
    # CUDA cannot index uint16, but it can take from it.
    taken = xp.take(xp.reshape(pixels.matrix, (-1,)), pixels.put(rows * pixels.size + columns))
    sample = to_host(xp.astype(taken, pixels.dtype))
    return np.zeros(1) if np.isnan(sample).all() else sample[~np.isnan(sample)]


@dataclass(frozen=True)
class ForeignClip(Clip):
    """A clip whose frames belong to another array library."""

    @classmethod
    def of(
        cls, video: Any, common: Common, *, matrix: bool = False, min_frames: int = 3
    ) -> ForeignClip:
        xp, options = namespace(video), Options(**common)
        if options.min_area:
            raise InputError("min_area needs NumPy frames; copy them to the CPU, or leave it out")
        if not xp.isdtype(video.dtype, ("bool", "integral", "real floating")) or 0 in video.shape:
            raise InputError(
                f"the video has dtype {video.dtype} and shape {tuple(video.shape)}; "
                "pass frames of real numbers"
            )
        if getattr(video, "requires_grad", False):
            video = video.detach()
        array = xp.moveaxis(video, options.time_axis, 0) if video.ndim else video
        layout = frame_layout(tuple(array.shape), matrix=matrix, min_frames=min_frames)
        frames = xp.reshape(array, layout)
        if (pixels := Pixels(frames)).is_float and any(
            pixels.blocks(lambda columns: bool(xp.any(xp.isinf(pixels.matrix[:, columns]))))
        ):
            raise InputError(
                "the video holds infinities; set them to NaN, which marks missing data"
            )
        return cls(frames, video.ndim, options)

    @cached_property
    def range(self) -> tuple[float, float]:
        return value_range(_sample(self.frames))

    def restore_image(self, image: Any) -> Any:
        return self._drop_added_axes(image[None, ...])[0, ...]

    def restore(self, frames: Any) -> Any:
        return namespace(frames).moveaxis(self._drop_added_axes(frames), 0, self.options.time_axis)

    def _drop_added_axes(self, frames: Any) -> Any:
        if self.ndim == 2:
            return namespace(frames).reshape(frames, (frames.shape[0], -1))
        return super()._drop_added_axes(frames)


def threshold_masks(clip: Clip, backdrop: Any) -> Any:
    """Return the paper's masks: a threshold on the Euclidean distance, then a median filter."""
    xp, (count, *frame_shape) = namespace(backdrop), clip.frames.shape
    backdrop = xp.broadcast_to(backdrop, clip.frames.shape)
    span = clip.options.data_range or max(clip.range[1] - clip.range[0], _MIN_SPAN * clip.scale)
    smooth = _majority if clip.ndim > 2 else xp.asarray  # a matrix's entries are not neighbours

    def squared_distance(frames: slice) -> Any:
        difference = xp.astype(clip.frames[frames, ...], backdrop.dtype) - backdrop[frames, ...]
        difference = difference / span
        return xp.mean(difference * difference, axis=-1)

    groups = spans(count, DEVICE_BLOCK_VALUES // math.prod(frame_shape))
    typical = _sample(squared_distance(slice(0, count, max(len(groups), math.ceil(count / 8)))))
    noise = math.sqrt(np.median(typical))
    bar = max(_MIN_CONTRAST, _MIN_OVER_MEDIAN * noise) / clip.options.sensitivity
    return xp.concat([smooth(squared_distance(frames) > bar**2) for frames in groups])


def _majority(masks: Any) -> Any:
    """Median-filter `(T, H, W)` booleans, repeating their edges."""
    xp = namespace(masks)
    votes = xp.astype(masks, xp.uint8)
    for _ in range(2):
        width, reach = votes.shape[-1], _FILTER // 2
        padded = xp.concat([votes[..., :1]] * reach + [votes] + [votes[..., -1:]] * reach, axis=-1)
        votes = sum((padded[..., n : n + width] for n in range(1, _FILTER)), padded[..., :width])
        votes = xp.matrix_transpose(votes)  # CuPy before 14 has no `.mT`
    return votes > _FILTER**2 // 2
