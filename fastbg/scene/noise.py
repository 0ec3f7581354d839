"""How far each block of the background strays by itself, at each scale.

Objects must not inflate that. So the first guess is a low quantile, held against the places around
and the places that look alike. Later estimates leave the objects out, and stay near the guess.
"""

import warnings
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.errors import NoiseWarning
from fastbg.kernels.blocks import BLOCK, PIXEL, sum_squares
from fastbg.kernels.median import quantiles_of_squares
from fastbg.scene import tuning
from fastbg.scene.appearance import PLACE, Appearance
from fastbg.scene.frames import Scale
from fastbg.scene.planes import blurred, enlarged, highest_nearby, sorted_around

#: The lower quartile of the square of normal noise, and of the mean of a few such squares.
_QUARTILE_OF_SQUARE, _QUARTILE_OF_MEAN = 0.1, 0.6
#: The ratio of signal to noise in a pixel below which a doubling of its brightness is tolerated.
_LEAST_SNR = tuning.WEIGHING.deviations


def _widespread(planes: Array) -> Array:
    """Return medians over 5x5 places. Noise fills an area, and objects do not."""
    return sorted_around(planes[:, ::PLACE, ::PLACE], 2)[..., 12]


def _among_alike(planes: Array, alike: Array) -> Array:
    """Return the lower quartile of the places that look like each one, or like one beside it."""
    places = planes[:, ::PLACE, ::PLACE]
    quartiles = np.sort(places.reshape(len(planes), -1)[:, alike])[..., alike.shape[1] // 4]
    return highest_nearby(quartiles.reshape(places.shape))


class Noise(NamedTuple):
    """The mean squares of the planes of `kernels.blocks`. Learning returns another."""

    variances: Array
    counts: Array  #: of the frames that each block has learnt from
    between: Array  #: as `swarms.between_specks` gives it

    @classmethod
    def guess(
        cls, summaries: Array, known: Array, appearance: Appearance, *, even: bool = False
    ) -> Noise:
        """Start from each block's quietest `known` frames, with no masks yet.

        If the noise is to be `even`, no block may be much noisier than most. What differs from a
        known still all the time is then an object, however large.
        """
        rule, both = tuning.GUESSING, np.empty((2, *summaries.shape[1:]), np.float32)
        quantiles_of_squares(summaries, known, np.array([0.25, rule.bare_share]), both)
        quiet, bare = both
        if len(summaries) > 3:
            means = PIXEL * (len(quiet) // 3)
            quiet[:means] /= _QUARTILE_OF_SQUARE
            quiet[means:] /= _QUARTILE_OF_MEAN
            # Pixels are so many that their very quietest frames still tell their noise.
            pixels = np.float32(rule.over_bare) * bare[means:-1]
            quiet = np.minimum(quiet, np.concatenate([pixels, pixels, pixels, 2 * pixels[:1]]))
        quiet = blurred(quiet, 1)
        around = np.median(quiet, axis=(1, 2), keepdims=True) if even else _widespread(quiet)
        alike = _among_alike(quiet, appearance.alike())
        most = np.minimum(rule.over_surroundings * around, rule.over_alike * alike)
        ones = np.ones(quiet.shape[1:], np.float32)
        return cls(np.minimum(quiet, enlarged(most, PLACE, quiet.shape)), ones, np.inf * ones)

    def floored(self, scale: Scale) -> Array:
        """Return the variances, raised to what rounding and codecs leave in any video."""
        rule, channels = tuning.FLOORS, len(self.variances) // 3
        # Halving averages out the rounding of pixels, but not the drift of a codec's blocks.
        mean = rule.mean * (1 + scale.halved)
        quanta = np.repeat([mean, rule.pixel], [PIXEL * channels, channels + 1])
        if channels >= 3:
            quanta[:-1].reshape(3, channels)[:, 1:3] *= rule.chroma
        floors = np.maximum(quanta * scale.quantum, 1).astype(np.float32) ** 2
        return np.maximum(self.variances, floors[:, None, None])

    def learnt(self, summaries: Array, visible: Array, scale: Scale, memory: float) -> Noise:
        """Fold in the `visible` blocks. The past weighs as at most `memory` frames."""
        sums = np.empty_like(self.variances)
        sum_squares(summaries, visible, tuning.LEARNING.clip**2 * self.floored(scale), sums)
        count, past = blurred(visible.sum(axis=0), 1), np.minimum(self.counts, memory)
        variances = (past * self.variances + blurred(sums, 1)) / (past + count)
        return Noise(variances, past + count, self.between)

    def restrained(self, guess: Noise, scale: Scale) -> Noise:
        """Let no block outgrow its guess by much more than those around it have."""
        first = guess.floored(scale)
        growth = tuning.LEARNING.growth * np.maximum(_widespread(self.variances / first), 1)
        most = enlarged(growth, PLACE, first.shape) * first
        return self._replace(variances=np.minimum(self.variances, most))

    def whiteness(self, appearance: Appearance, side: int, scale: Scale) -> float:
        """Return 1 for noise that is new at each pixel, and less as neighbours stray together."""
        planes = np.multiply([PIXEL, BLOCK], len(self.variances) // 3)[:, None]
        plain = self.variances.reshape(len(self.variances), -1)[planes, appearance.probes[0]]
        pixels, blocks = np.sort(plain)[:, plain.shape[1] // 2]
        return float(pixels / (side**2 * blocks + (scale.quantum / 2) ** 2 + 1))

    def warn_if_drowning(self, appearance: Appearance) -> None:
        """Warn if the noise hides even objects that are twice as bright as the ground."""
        pixels = self.variances[PIXEL * (len(self.variances) // 3)]
        seen = appearance.brightness > 0
        drowned = _LEAST_SNR * np.sqrt(pixels[seen]) > appearance.brightness[seen]
        if 2 * np.count_nonzero(drowned) > len(drowned):
            warnings.warn(
                "the frames' noise is over a third of their brightness, so only the strongest "
                "objects will be found; if it is shot noise, bin the pixels or average the frames",
                NoiseWarning,
                stacklevel=1,
            )

    def swaying(self, scale: Scale) -> Array:
        """Tell where the background surely moves."""
        return self.sway(scale) > 2

    def sway(self, scale: Scale) -> Array:
        """Return the factor, 1 or more, that allows for the gusts of a moving background."""
        rule, means = tuning.FLOORS, self.floored(scale)[:1]
        places = np.sort(means[0, ::PLACE, ::PLACE], axis=None)
        nearby = highest_nearby(_widespread(means)[0], int(rule.sway_reach) // PLACE)
        factors = np.sqrt(nearby / (rule.sway * places[len(places) // 10]))
        return enlarged(factors.clip(1, rule.most_sway), PLACE, means.shape)
