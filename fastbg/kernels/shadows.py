"""Which darkenings leave the background's texture in place, as a shadow does."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import serial
from fastbg.kernels.candidates import BODY

#: Darkenings are counted in bins of this many steps of the guide.
BIN_WIDTH = 5
#: The fields of a bin, after which comes the sum of each channel's guide.
PIXELS, SHARED_TEXTURE, STILL_TEXTURE, GUIDE = range(4)
_MOST_TINT = 12  # steps of the guide between a channel and the mean of all
_STRONG_SLOPE = 0.075  # steeper ones are outlines, not texture, and count for less


@serial
def tally_darkenings(
    levels: Array, still: Array, guide: Array, states: Array, radius: int, out: Array
) -> None:
    """Add a grid of pixels inside objects to the bins of `out`, by how much darker they are."""
    frames, channels, height, width = levels.shape
    channels = min(channels, 3)
    margin = radius + 1
    for i in range(frames):
        for y in range(margin, height - margin, margin):
            for x in range(margin, width - margin, margin):
                if states[i, y, x] < BODY:
                    continue
                depth = tint = 0.0
                for c in range(channels):
                    depth += guide[i, c, y, x] / channels
                for c in range(channels):
                    tint = max(tint, abs(guide[i, c, y, x] - depth))
                around = min(states[i, y - margin, x], states[i, y + margin, x])
                around = min(around, states[i, y, x - margin], states[i, y, x + margin])
                slot = int(-depth / BIN_WIDTH)
                if around < BODY or tint > _MOST_TINT or depth >= 0 or slot >= len(out):
                    continue
                shared = ours = theirs = 0.0
                for dy, dx in ((radius, np.int64(0)), (np.int64(0), radius)):
                    a = b = c_a = c_b = 1.0
                    for c in range(channels):
                        a, b = a + levels[i, c, y - dy, x - dx], b + levels[i, c, y + dy, x + dx]
                        c_a, c_b = c_a + still[c, y - dy, x - dx], c_b + still[c, y + dy, x + dx]
                    in_frame, in_still = (a - b) / (a + b), (c_a - c_b) / (c_a + c_b)
                    shared += in_frame * in_still
                    ours, theirs = ours + in_frame * in_frame, theirs + in_still * in_still
                weight = 1 / (1 + (ours + theirs) / _STRONG_SLOPE**2)
                out[slot, PIXELS] += 1
                out[slot, SHARED_TEXTURE] += weight * shared
                out[slot, STILL_TEXTURE] += weight * theirs
                for c in range(channels):
                    out[slot, GUIDE + c] += guide[i, c, y, x]
