"""Pictures of the empty scene."""

import numpy as np

from fastbg.arrays import Array


def temporal_median(frames: Array) -> Array:
    """Return the `(H, W, C)` median of `(T, H, W, C)` frames."""
    return np.median(frames, axis=0).astype(np.result_type(frames.dtype, np.float32))
