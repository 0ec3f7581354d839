"""The last step of every mask: from labels at the working size to those that the caller gets."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.halving import enlarge_labels
from fastbg.kernels.outline import OBJECT, SHADOW
from fastbg.kernels.regions import drop_small
from fastbg.scene.frames import Scale


def finish_labels(
    labels: Array,
    levels: Array,
    frames: Array,
    scale: Scale,
    min_area: int | None,
    out: Array,
    kept: int = OBJECT | SHADOW,
) -> None:
    """Write the `kept` labels of `levels`, which are those of `frames`, at the frames' size."""
    if scale.halved:
        enlarge_labels(labels, levels, frames, scale.units, kept, out)
    else:
        np.bitwise_and(labels, kept, out=out)
    if min_area:
        drop_small(out, OBJECT, float(min_area))
