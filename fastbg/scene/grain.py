"""Measuring a sensor's noise, and deciding whether it is worth smoothing."""

import numpy as np

from fastbg.scene.comparison import Comparison, Grain

#: The deviations, as shares of the span, above which the noise is smoothed once, and twice.
_SPAN_SHARES = (0.0115, 0.025)
#: Objects that are fainter than the span divided by this lower those bars in proportion.
_SPANS_PER_CONTRAST = 3.0
_SQUARES = 1000
SIDE = 1
#: The standard deviation of normal noise over the mean of the lower half of its absolute values.
_DEVIATION_PER_LOWER_MEAN = 3.08


def measure_grain(frames: Comparison, span: float, contrast: float) -> Grain:
    """Estimate the noise of frames whose objects have this contrast."""
    frames = frames.unsmoothed()
    count, channels, height, width = frames.levels.shape
    if min(height, width) <= SIDE:
        return Grain()
    draws = np.random.default_rng(0).integers(2**31, size=(4, _SQUARES))
    i, c, y, x = draws % np.array([[count], [min(channels, 3)], [height - SIDE], [width - SIDE]])
    square = c, y + SIDE * np.array([[0], [0], [1], [1]]), x + SIDE * np.array([[0], [1], [1], [0]])
    seen, still = frames.levels[i, *square], frames.stills[i % len(frames.stills), *square]
    # The twist of a 2x2 square cancels all that is smooth, and doubles the noise.
    twists = np.abs((1, -1, 1, -1) @ (seen - still))[(seen * still).all(axis=0)]
    if not len(twists):
        return Grain()
    lower = np.sort(twists)[: len(twists) // 2 + 1]  # objects and foliage are in the upper half
    deviation = _DEVIATION_PER_LOWER_MEAN * float(lower.mean()) / 2
    reference = min(span, _SPANS_PER_CONTRAST * contrast)
    return Grain(deviation, sum(int(deviation > share * reference) for share in _SPAN_SHARES))
