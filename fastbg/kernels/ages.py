"""How long each pixel has been hidden, and when the still gives way to what hides it."""

import numpy as np

from fastbg.arrays import Array
from fastbg.kernels.jit import kernel, prange


@kernel
def age_pixels(
    ghosts: Array,
    elapsed: int,
    ghost_limit: int,
    limits: Array,
    hidden: Array,
    ages: Array,
    still: Array,
) -> None:
    """Add `elapsed` frames to the `(2, H, W)` times spent hidden, and spent in a ghost.

    A pixel that passes its limit for either is made unknown in the still and is no longer
    hidden, so that it is learnt anew from the next frame.
    """
    for y in prange(len(hidden)):
        expired = False
        for x in range(hidden.shape[1]):
            ages[0, y, x] = (ages[0, y, x] + np.float32(elapsed)) * np.float32(hidden[y, x])
            ages[1, y, x] = (ages[1, y, x] + np.float32(elapsed)) * np.float32(ghosts[y, x])
            expired |= (ages[0, y, x] > limits[y, x]) | (ages[1, y, x] > ghost_limit)
        for x in range(hidden.shape[1] if expired else 0):
            if ages[0, y, x] > limits[y, x] or ages[1, y, x] > ghost_limit:
                ages[0, y, x] = ages[1, y, x] = hidden[y, x] = 0
                for c in range(len(still)):
                    still[c, y, x] = 0
