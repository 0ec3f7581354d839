"""How long each pixel has been hidden, and when the still gives way to what hides it."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import serial


@serial
def age_pixels(
    ghosts: Array,
    ghost_shares: Array,
    side: int,
    elapsed: int,
    hold: float,
    ghost_hold: float,
    hidden: Array,
    ages: Array,
    still: Array,
) -> None:
    """Add `elapsed` frames to the `(2, H, W)` unbroken times spent hidden, and spent in a ghost.

    A hidden pixel counts as a ghost's by its share in `ghost_shares`, which has one row for each
    `side` rows. One that outlasts a hold is made unknown in the still and is no longer hidden, so
    that it is learnt anew.
    """
    step, limits = np.float32(elapsed), (np.float32(hold), np.float32(ghost_hold))
    for y in range(len(hidden)):
        row_shares, expired = ghost_shares[y // side], False
        for x in range(hidden.shape[1]):
            share = max(np.float32(ghosts[y, x]), row_shares[x] * np.float32(hidden[y, x]))
            ages[0, y, x] = (ages[0, y, x] + step) * np.float32(hidden[y, x])
            ages[1, y, x] = (ages[1, y, x] + step * share) * np.float32(share > 0)
            expired |= (ages[0, y, x] > limits[0]) | (ages[1, y, x] > limits[1])
        for x in range(hidden.shape[1] if expired else 0):
            if ages[0, y, x] > limits[0] or ages[1, y, x] > limits[1]:
                ages[0, y, x] = ages[1, y, x] = hidden[y, x] = 0
                for c in range(len(still)):
                    still[c, y, x] = 0
