"""The public mask stage."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip, Common, kernel_ready, real_array
from fastbg.errors import InputError
from fastbg.methods.common import method
from fastbg.scene.segment import masks_against


@method
def segment(video: ArrayLike, background: ArrayLike, **common: Unpack[Common]) -> Array:
    """Return `(T, H, W)` boolean masks of the objects that stand out from a background.

    Examples:
        >>> scene = fastbg.datasets.Scene(40, 48, 64)
        >>> masks = fastbg.segment(scene.video, scene.still)
        >>> fastbg.metrics.score(masks, scene.mask).f_measure > 0.8
        True

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`, or a matrix of one frame a row.
        background: One picture, or one for each frame, in the video's units.
    """
    clip = Clip.of(video, common, matrix=True, min_frames=1)
    backdrop = real_array(background, "the background")
    video_shape = clip.restore(clip.frames).shape
    image_shape = clip.restore_image(clip.frames[0]).shape
    if backdrop.shape == video_shape:
        backdrop = np.moveaxis(backdrop, clip.options.time_axis, 0)
    elif backdrop.shape != image_shape:
        raise InputError(
            f"the background has shape {backdrop.shape}; "
            f"pass one picture, {image_shape}, or one for each frame, {video_shape}"
        )
    backdrop = kernel_ready(backdrop, "the background").reshape(-1, *clip.frames.shape[1:])
    return clip.restore(masks_against(clip, backdrop))
