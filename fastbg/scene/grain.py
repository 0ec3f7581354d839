"""Measuring a sensor's noise, and deciding whether it is worth smoothing."""

import numpy as np

from fastbg.scene.comparison import Comparison, Grain
from fastbg.scene.frames import Scale

#: The deviations, as shares of the span, above which the noise is smoothed once, and twice.
SPAN_SHARES = (0.013, 0.025)
#: Objects that are fainter than the span divided by this lower those thresholds in proportion.
_SPANS_PER_CONTRAST = 3.0
#: The noise is sampled in this many tiles each way, at this many squares in each.
_TILES, _SQUARES = 3, 250
#: The standard deviation of normal noise over the mean of the lower half of its absolute values.
_DEVIATION_PER_LOWER_MEAN = 3.08
#: Resampling makes neighbours alike, and hides up to this factor of the noise from them.
_RESAMPLING_LOSS = 1.4
#: A codec leaves noise of a few quantisation steps that is alike in neighbours, or next to none.
_CODED_QUANTA, _FROZEN_QUANTA, _WHITE = 3.0, 0.5, 1.25


def _deviation(frames: Comparison, side: int) -> float:
    """Estimate the noise from the corners of squares. Their twist cancels all that is smooth."""
    count, channels, height, width = frames.levels.shape
    if min(height, width) <= side:
        return 0.0
    draws = np.random.default_rng(0).integers(2**31, size=(4, _TILES**2, _SQUARES))
    i, c = draws[0] % count, draws[1] % min(channels, 3)
    down, across = np.divmod(np.arange(_TILES**2)[:, None], _TILES)
    y = ((down + draws[2] / 2**31) / _TILES * (height - side)).astype(np.intp)
    x = ((across + draws[3] / 2**31) / _TILES * (width - side)).astype(np.intp)
    twists, known = np.zeros(y.shape, np.float32), np.ones(y.shape, bool)
    for dy, dx, sign in (0, 0, 1), (0, side, -1), (side, 0, -1), (side, side, 1):
        seen = frames.levels[i, c, y + dy, x + dx]
        still = frames.stills[i % len(frames.stills), c, y + dy, x + dx]
        twists += sign * (seen - still)
        known &= seen * still > 0
    # Objects are in the upper half of a tile's twists, and foliage in the noisier tiles.
    tiles = [np.sort(np.abs(t[k]))[: k.sum() // 2 + 1] for t, k in zip(twists, known, strict=True)]
    means = sorted(float(tile.mean()) for tile in tiles if len(tile))
    return _DEVIATION_PER_LOWER_MEAN * means[len(means) // 4] / 2 if means else 0.0


def measure_grain(frames: Comparison, scale: Scale, contrast: float) -> Grain:
    """Estimate the noise of frames whose objects have this contrast."""
    near, far = (_deviation(frames.unsmoothed(), side) for side in (1, 2))
    deviation = min(_RESAMPLING_LOSS * near, far)
    reference = min(scale.span, _SPANS_PER_CONTRAST * contrast)
    passes = sum(int(deviation > share * reference) for share in SPAN_SHARES)
    white = far < _WHITE * near and near > _FROZEN_QUANTA * scale.quantum
    return Grain(deviation, passes, coded=deviation < _CODED_QUANTA * scale.quantum and not white)
