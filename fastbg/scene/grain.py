"""Measuring a sensor's noise, and deciding whether it is worth smoothing."""

import numpy as np

from fastbg.scene.comparison import Comparison, Grain

#: The deviations, as shares of the span, above which the noise is smoothed once, and twice.
SPAN_SHARES = (0.013, 0.025)
#: Objects that are fainter than the span divided by this lower those bars in proportion.
_SPANS_PER_CONTRAST = 3.0
_SQUARES = 1000
#: The standard deviation of normal noise over the mean of the lower half of its absolute values.
_DEVIATION_PER_LOWER_MEAN = 3.08
#: Resampling makes neighbours alike, and hides up to this factor of the noise from them.
_RESAMPLING_LOSS = 1.4


def _deviation(frames: Comparison, side: int) -> float:
    """Estimate the noise from the corners of squares. Their twist cancels all that is smooth."""
    count, channels, height, width = frames.levels.shape
    if min(height, width) <= side:
        return 0.0
    draws = np.random.default_rng(0).integers(2**31, size=(4, _SQUARES))
    i, c, y, x = draws % np.array([[count], [min(channels, 3)], [height - side], [width - side]])
    corners = c, y + np.array([[0], [0], [side], [side]]), x + np.array([[0], [side], [side], [0]])
    seen, still = frames.levels[i, *corners], frames.stills[i % len(frames.stills), *corners]
    twists = np.abs((1, -1, 1, -1) @ (seen - still))[(seen * still).all(axis=0)]
    lower = np.sort(twists)[: len(twists) // 2 + 1]  # objects and foliage are in the upper half
    return _DEVIATION_PER_LOWER_MEAN * float(lower.mean()) / 2 if len(lower) else 0.0


def measure_grain(frames: Comparison, span: float, contrast: float) -> Grain:
    """Estimate the noise of frames whose objects have this contrast."""
    frames = frames.unsmoothed()
    deviation = min(_RESAMPLING_LOSS * _deviation(frames, 1), _deviation(frames, 2))
    reference = min(span, _SPANS_PER_CONTRAST * contrast)
    return Grain(deviation, sum(int(deviation > share * reference) for share in SPAN_SHARES))
