"""How long each pixel has been hidden, and when the still gives way to what hides it."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import serial


@serial
def age_pixels(
    ghosts: Array,
    elapsed: int,
    holds: Array,
    cell: int,
    ghost_hold: int,
    hidden: Array,
    ages: Array,
    still: Array,
) -> int:
    """Add `elapsed` frames to the `(2, H, W)` times spent hidden, and spent in a ghost.

    A pixel that outlasts its hold is made unknown in the still and is no longer hidden, so that it
    is learnt anew. `holds` has one row for each row of cells. Return how many pixels expired.
    """
    count = 0
    for y in range(len(hidden)):
        hold, expired = holds[y // cell], False
        for x in range(hidden.shape[1]):
            ages[0, y, x] = (ages[0, y, x] + np.float32(elapsed)) * np.float32(hidden[y, x])
            ages[1, y, x] = (ages[1, y, x] + np.float32(elapsed)) * np.float32(ghosts[y, x])
            expired |= (ages[0, y, x] > hold[x]) | (ages[1, y, x] > np.float32(ghost_hold))
        for x in range(hidden.shape[1] if expired else 0):
            if ages[0, y, x] > hold[x] or ages[1, y, x] > ghost_hold:
                ages[0, y, x] = ages[1, y, x] = hidden[y, x] = 0
                count += 1
                for c in range(len(still)):
                    still[c, y, x] = 0
    return count
