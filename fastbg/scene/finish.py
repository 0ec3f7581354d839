"""The last step of every mask: from labels at the working size to those that the caller gets."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.halving import enlarge_labels
from fastbg.kernels.outline import OBJECT
from fastbg.kernels.regions import drop_small
from fastbg.scene.frames import Scale


def finish_labels(
    labels: Array, levels: Array, frames: Array, scale: Scale, min_area: int | None
) -> Array:
    """Bring the labels of `levels`, which are those of `frames`, to the frames' size."""
    if scale.halved:
        halves, labels = labels, np.empty(frames.shape[:3], np.uint8)
        enlarge_labels(halves, levels, frames, scale.units, labels)
    if min_area:
        drop_small(labels, OBJECT, float(min_area))
    return labels
