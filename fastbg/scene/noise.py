"""How far the background strays by itself, and so how far an object must stand out."""

import math
from dataclasses import dataclass

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.candidates import SEEDS
from fastbg.kernels.noise import Tolerances, invert_noise
from fastbg.kernels.shadows import (
    GUIDE,
    PIXELS,
    SHARED_TEXTURE,
    STILL_TEXTURE,
    tally_darkenings,
)
from fastbg.scene.comparison import Comparison, Detector, Evidence, Grain
from fastbg.scene.frames import Grid, Scale
from fastbg.scene.grain import measure_grain

#: Rounds of learning without the objects. More change little.
REFITS = 2
#: To rise above a codec's bursts, objects are taken to have at least this share of the span.
CODEC_CONTRAST = 0.2
#: Standard deviations of a pixel's own noise that are tolerated.
DEVIATIONS = 3.0
#: The change of brightness that is tolerated: soft shadows and reflections around objects.
SHADE = 0.11
#: The difference that is tolerated, as a share of the span: ringing and bleeding.
FLOOR = 0.027
#: Codecs keep colour worse than brightness, so across grey the floor is this many times higher.
TINT = 1.8
#: A codec's errors grow with the detail nearby, and change at each keyframe. Until a strong object
#: has raised the floor over them, this share of the span is tolerated around detail.
RINGING = 0.05
#: Objects cause both of those, so together they are at most this share of the objects' contrast.
CONTRAST_SHARE = 0.17
#: Steps of a quantised video that are always tolerated, since codecs drift by that much.
QUANTA = 2.5
#: At half size one pixel can be an object, so the floor is this many times the unsmoothed grain.
_LONE_SPOT = 5.5
#: Among objects of ordinary strength, the bar for such a pixel is this much higher.
_LONE_RISE = 0.17
#: A place shows its background for at least this share of the time.
UNCOVERED_SHARE = 0.08
#: The quantile, over time, of a cell's peak evidence that counts as its usual activity.
USUAL = 0.28
#: The evidence that a seed and a spot must pass where nothing ever moves, and at most.
SEED_THRESHOLD, SPOT_THRESHOLD, HIGHEST_THRESHOLD = 0.5, 0.75, 0.92
#: Each rises by this many times the activity. Seeds go by a cell's middle, which dense traffic
#: often leaves clear, and spots by its peak.
SEED_RISE, SPOT_RISE = 4.5, 2.0
#: A cell's first variance is at most this many times that of its surroundings, and of its very
#: quietest frames. More would be the work of an object that is nearly always there.
_ODD_VARIANCE = 4
#: A shadow keeps this much of the texture under it, and covers this share of what is darker.
SHADOW_TEXTURE, SHADOW_SHARE = 0.35, 0.25
#: A tally of texture this small proves nothing.
_SCANT_TEXTURE = 0.02
#: Shadows that leave from 70% to 25% of the light are learnt. `SHADE` covers fainter ones.
_SHADOW_BINS = range(4, 16)
DARKENINGS = _SHADOW_BINS.stop + 1, GUIDE + 3


def quantile(values: Array, share: float) -> Array:
    """Return a quantile along the first axis, leaving out NaN, or 0 where all are NaN."""
    ranks = (share * np.count_nonzero(values == values, axis=0)).astype(np.intp)
    return np.nan_to_num(np.take_along_axis(np.sort(values, axis=0), ranks[None], axis=0)[0])


def contrast_of(means: Array, peaks: Array) -> float:
    """Return the largest residual, less what the noise adds to the largest of so many."""
    noise = math.sqrt(quantile(means.reshape(-1, 1), 0.25)[0])
    return max(math.sqrt(peaks.max()) - 4 * noise, noise)


def nearby(cells: Array, radius: int = 2) -> Array:
    """Return, along a new first axis, the square of cells around each one, repeating the edges."""
    rows, columns = cells.shape
    padded, sides = np.pad(cells, radius, mode="edge"), range(2 * radius + 1)
    return np.array([padded[y : y + rows, x : x + columns] for y in sides for x in sides])


def _widespread(cells: Array) -> Array:
    """Return the median over 5x5 cells. Clutter fills an area, and a resting object does not."""
    around = nearby(cells)
    return np.sort(around, axis=0)[len(around) // 2]


def _clutter(activity: Array) -> Array:
    """Return the widespread activity, carried a little further, as a gust carries a branch."""
    return nearby(nearby(_widespread(activity), 1).max(axis=0), 1).mean(axis=0)


@dataclass
class Noise:
    """What is known of a scene's noise, its objects' contrast and its shadows."""

    moments: Array  #: a count, then the lower triangle of the residual's covariance, per pixel
    activity: Array  #: the usual evidence at the middle and the peak of each cell, from 0 to 1
    #: Levels by which objects differ from the background, at their strongest. It is raised where
    #: a codec or a change of light leaves errors that fainter objects could not be told from.
    contrast: float
    darkenings: Array  #: the tallies of `kernels.shadows`
    grain: Grain = Grain()  # noqa: RUF009

    @classmethod
    def guess(cls, sample: Comparison, *, trusted: bool = False) -> "Noise":
        """Start from each cell's quietest frames, with no masks yet.

        What differs from a `trusted` still all the time is an object, however large. No cell may
        then be much noisier than most.
        """
        grid, channels = sample.grid, sample.levels.shape[1]
        means, peaks = sample.residuals()
        quiet = np.minimum(
            quantile(means, UNCOVERED_SHARE), _ODD_VARIANCE * quantile(means, UNCOVERED_SHARE / 2)
        )
        around = np.median(quiet) if trusted else _widespread(quiet)
        variance = grid.per_pixel(np.minimum(quiet, _ODD_VARIANCE * around))
        # This is wide enough both for channels that move together and for independent ones.
        shares = [1.5 if a == b else 0.5 for a in range(channels) for b in range(a + 1)]
        moments = np.stack([np.ones_like(variance)] + [np.float32(s) * variance for s in shares])
        return cls(
            moments,
            np.zeros((2, *grid.cells), np.float32),
            contrast_of(means, peaks),
            np.zeros(DARKENINGS),
        )

    def strength(self, grid: Grid, still: Array, scale: Scale) -> float:
        """Return 1 for objects of ordinary contrast, and less in proportion for fainter ones."""
        brightness = float(still[:3, :: grid.cell, :: grid.cell].mean())
        usual = math.hypot(FLOOR * scale.span, SHADE * brightness)
        return min(1.0, CONTRAST_SHARE * self.contrast / usual)

    def detector(self, grid: Grid, stills: Array, scale: Scale, sensitivity: float) -> Detector:
        """Turn what is known into tolerances."""
        still = stills[len(stills) // 2]
        strength = self.strength(grid, still, scale)
        floor = max(strength * FLOOR * scale.span, QUANTA * scale.quantum, 2.0)
        if scale.halved:
            floor = max(floor, _LONE_SPOT * self.grain.deviation)
        faintness = np.interp(self.contrast / (CODEC_CONTRAST * scale.span), (1, 1.5), (1, 0))
        ringing = RINGING * scale.span * faintness * self.grain.coded
        parts = DEVIATIONS, strength * SHADE, floor, TINT * floor, ringing
        tolerances = Tolerances(*(np.float32(part / sensitivity) for part in parts))
        precision = np.empty_like(self.moments[1:])
        invert_noise(self.moments, still, grid.radius, tolerances, precision)
        middles, peaks = (_clutter(cells) for cells in self.activity)
        seeds = np.minimum(SEED_THRESHOLD + SEED_RISE * middles, HIGHEST_THRESHOLD)
        spots = SPOT_THRESHOLD + SPOT_RISE * peaks
        lone = spots + (_LONE_RISE * strength if scale.halved else 1)
        thresholds = grid.per_pixel((255 * np.minimum([seeds, spots, lone], 1)).astype(np.uint8))
        # Blurring repeats the border, where a few pixels could so pass for a seed.
        down, across = (min(grid.radius, (side - 1) // 2) for side in thresholds.shape[1:])
        thresholds[SEEDS, :down] = thresholds[SEEDS, grid.height - down :] = 255
        thresholds[SEEDS, :, :across] = thresholds[SEEDS, :, grid.width - across :] = 255
        return Detector(precision, thresholds, self.shadow())

    def note_activity(self, cells: Array) -> None:
        """Set the activity from the `cells` of readings."""
        self.activity = quantile(cells, USUAL).astype(np.float32) / 255

    def note_darkenings(self, frames: Comparison, found: Evidence) -> None:
        """Tally what the objects' darker parts do to the texture under them."""
        still = frames.stills[len(frames.stills) // 2]
        tally_darkenings(
            frames.unsmoothed().levels,
            still,
            found.guide,
            found.states,
            frames.grid.radius,
            self.darkenings,
        )

    def shadow(self) -> Array:
        """Return the guide of the scene's cast shadows, or zeros if it has none.

        One light casts shadows of one depth. An object may be as dark, but it hides the texture.
        """
        bins = self.darkenings
        triples = (bins[:-2] + bins[1:-1] + bins[2:])[_SHADOW_BINS.start - 1 :]
        best = triples[triples[:, PIXELS].argmax()]
        textured = best[SHARED_TEXTURE] > SHADOW_TEXTURE * (best[STILL_TEXTURE] + _SCANT_TEXTURE)
        if textured and best[PIXELS] > SHADOW_SHARE * bins[:, PIXELS].sum():
            return (best[GUIDE:] / best[PIXELS]).astype(np.float32)
        return np.zeros(3, np.float32)

    def refit(
        self, sample: Comparison, detector: Detector, occupied: Array | None = None, *, follow: bool
    ) -> None:
        """Learn anew from the sample without its objects, and without what is known `occupied`.

        With `follow`, the still learns too.
        """
        hidden, cells = [], []
        self.darkenings[:] = 0
        for block in sample.grid.blocks(len(sample.levels)):
            part = sample.at(block)
            found = part.read(detector)
            self.note_darkenings(part, found)
            hidden.append(found.hidden(sample.grid.radius))
            if occupied is not None:
                hidden[-1] |= occupied[block]
            cells.append(found.cells)
        self.note_activity(np.concatenate(cells))
        self.moments[0] = 1
        for part, covered in zip(sample.parts(), hidden, strict=True):
            part.learn(covered, self.moments, memory=math.inf, follow=follow)


def first_noise(
    sample: Comparison, scale: Scale, *, trusted: bool = False
) -> tuple[Noise, Comparison]:
    """Guess the noise of unsmoothed frames. Return it, and them smoothed."""
    noise = Noise.guess(sample, trusted=trusted)
    grain = measure_grain(sample, scale, noise.contrast)
    if grain.passes:
        sample = sample.smoothed(grain)
        noise = Noise.guess(sample, trusted=trusted)
    if grain.coded:
        noise.contrast = max(noise.contrast, CODEC_CONTRAST * scale.span)
    noise.grain = grain
    return noise, sample
