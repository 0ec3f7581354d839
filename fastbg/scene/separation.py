"""The result of every batch method."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip
from fastbg._core.memory import require_memory
from fastbg._core.threads import thread_limit
from fastbg.errors import InputError
from fastbg.scene.segment import masks_against
from fastbg.scene.still import temporal_median


def within_dtype(values: Array, like: Array, out: Array | None = None) -> Array:
    """Keep floats to what an unsigned dtype can hold, so that `astype` does not wrap them."""
    if not (isinstance(like, np.ndarray) and like.dtype.kind == "u"):
        return values
    top = np.iinfo(like.dtype).max
    return values if 0 <= values.min() <= values.max() <= top else values.clip(0, top, out=out)


class Separation:
    """A video split into background and foreground.

    Large arrays are built on first use, from the video itself and not from a copy of it. If the
    video has been overwritten by then, those that need it raise `InputError`.

    Attributes:
        method: The name of the method.
        parameters: Every parameter, with defaults resolved, as plain Python values. `data_range`
            is None unless it was given. `time_axis`, `threads` and `progress` are left out.
        converged: False if a solver stopped at `max_iter`.
        history: One record for each iteration of the solver.
    """

    def __init__(
        self,
        clip: Clip,
        backdrop: Array,
        *,
        method: str,
        parameters: Mapping[str, Any],
        converged: bool = True,
        history: Sequence[Any] = (),
    ) -> None:
        """`backdrop` is `(T, H, W, C)`, or `(1, H, W, C)` if static, in the video's units."""
        # The callback is done with, and would keep the result from pickling.
        self._clip = clip
        if clip.options.progress:
            self._clip = replace(clip, options=replace(clip.options, progress=None))
        self._backdrop, self._checksum = backdrop, clip.checksum()
        self.method = method
        self.parameters = {
            "sensitivity": clip.options.sensitivity,
            "min_area": clip.options.min_area,
            "data_range": clip.options.data_range,
            **parameters,
        }
        self.converged = converged
        self.history = tuple(history)

    @cached_property
    def mask(self) -> Array:
        """`(T, H, W)` booleans, true on moving objects."""
        with thread_limit(self._clip.options.threads):
            return self._clip.restore(self._build_mask())

    @cached_property
    def background(self) -> Array:
        """The scene without its objects, as floats in the video's shape and units."""
        with thread_limit(self._clip.options.threads):
            return self._clip.restore(self._build_background())

    @cached_property
    def foreground(self) -> Array:
        """The video less its background."""
        require_memory(self._clip.frames.size * self._clip.dtype.itemsize)
        self._require_video()
        return self.video - self.background

    @cached_property
    def still(self) -> Array:
        """One picture of the empty scene, as floats in the shape and units of a frame."""
        with thread_limit(self._clip.options.threads):
            return self._clip.restore_image(within_dtype(self._build_still(), self._clip.frames))

    @cached_property
    def video(self) -> Array:
        """A read-only view of the frames that were separated."""
        return self._clip.restore(self._clip.frames)

    def _require_video(self) -> None:
        if self._clip.checksum() != self._checksum:
            raise InputError(
                "the video was changed after it was separated, and this array is built from it; "
                "read the result's arrays first, or pass a copy of the video"
            )

    def _build_mask(self) -> Array:
        self._require_video()
        return masks_against(self._clip, self._backdrop)

    def _build_background(self) -> Array:
        if len(self._backdrop) == len(self._clip.frames):
            return self._backdrop
        return np.broadcast_to(self._backdrop, self._clip.frames.shape)

    def _build_still(self) -> Array:
        return temporal_median(self._backdrop)

    def _repr_png_(self) -> bytes | None:
        """Show a busy frame, the still image and the mask in a notebook."""
        from fastbg.device import is_foreign
        from fastbg.pictures import preview

        if self._clip.ndim == 2 or is_foreign(self._clip.frames):
            return None
        masks = np.moveaxis(self.mask, self._clip.options.time_axis, 0)
        masks = masks.reshape(self._clip.frames.shape[:3])
        return preview(self._clip.frames, self.still, masks)

    def __repr__(self) -> str:
        return f"<Separation by {self.method} of {self.video.shape}, converged={self.converged}>"
