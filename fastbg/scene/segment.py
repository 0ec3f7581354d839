"""Masks from a video and any background."""

import numpy as np
from scipy import ndimage

from fastbg.arrays import Array
from fastbg.clip import Clip


def masks_against(clip: Clip, backdrop: Array) -> Array:
    """Return `(T, H, W)` masks of what differs from a `(T or 1, H, W, C)` background."""
    far = np.abs(clip.frames - backdrop).max(axis=-1) > 0.1 * clip.scale
    return ndimage.uniform_filter(far.astype(np.float32), (1, 5, 5)) > 0.5
