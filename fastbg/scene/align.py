"""Camera motion.

A motion is a `(2, 3)` affine map from the pixels of a reference to those of a frame.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.align import PYRAMID_LEVELS, align_pictures, reference_points, unmoved
from fastbg.kernels.levels import unwarp_labels, warp_levels
from fastbg.scene.levels import Grid

#: A motion is believed if it brings this share of the points closer, net. Water, foliage and
#: large objects fool the search, but they do not improve the whole frame.
CLEAR_BENEFIT = 0.25
#: Less will do against a still, where no object can lead the search astray.
FAIR_BENEFIT = 0.1
#: And less still for a camera that is known to shake.
SLIGHT_BENEFIT = 0.04
#: A camera shakes if this share of its frames has clearly moved.
SHAKY_SHARE = 0.25
#: Reaches. A search that ends further off than this, with no clear benefit, may be astray.
_ASTRAY = 2
#: Times that a frame's search starts again from a neighbour's motion.
_RETRIES = 2
STILL = np.eye(2, 3)


def then(first: Array, second: Array) -> Array:
    """Return the motions that apply `first` and then `second`."""
    combined = second[..., :2] @ first
    combined[..., 2] += second[..., 2]
    return combined


def inverse(motions: Array) -> Array:
    """Return the motions that undo these."""
    linear = np.linalg.inv(motions[..., :2])
    return np.concatenate([linear, -linear @ motions[..., 2:]], axis=-1)


def corner_shifts(motions: Array, grid: Grid) -> Array:
    """Return `(..., 2, 4)`: how far each motion takes the x and the y of the frame's corners."""
    corners = np.array([[0, grid.width, 0, grid.width], [0, 0, grid.height, grid.height], [1] * 4])
    return (motions - STILL) @ corners


def rescaled(motions: Array, factor: float) -> Array:
    """Express motions on a grid with `factor` times as many pixels along each side."""
    scaled = np.array(motions, np.float64, order="C")
    stretch = scaled[..., 0] + scaled[..., 1] - 1
    scaled[..., 2] = factor * scaled[..., 2] - (factor - 1) / 2 * stretch
    return scaled


class Alignment(NamedTuple):
    """Motions found for some frames."""

    motions: Array  #: `(n, 2, 3)`
    benefits: Array  #: the share of points that each brought closer, less those it took further
    steady: Array  #: true where the frame plainly has not moved


@dataclass(frozen=True)
class Tracker:
    """Finds the motion from one picture to others."""

    points: Array
    reach: int

    @classmethod
    def of(cls, grey: Array, reach: int) -> "Tracker":
        """Take a picture that is pooled over `reach` pixels as the reference."""
        return cls(reference_points(np.ascontiguousarray(grey)), reach)

    def align(self, greys: Array, guesses: Array) -> Alignment:
        """Refine a guess for each of the pooled pictures."""
        steady = np.empty(len(greys), bool)
        unmoved(greys, self.points, steady)
        found = Alignment(np.repeat(STILL[None], len(greys), 0), np.zeros(len(greys)), steady)
        if steady.all():
            return found
        found.benefits[~steady] = -np.inf
        pending = np.flatnonzero(~steady)
        self._improve(found, greys, pending, guesses[pending], PYRAMID_LEVELS - 1)
        # Fine texture has nothing to show on the coarse levels, which then lead astray.
        far = ~(np.abs(found.motions[..., 2]).max(axis=1) < _ASTRAY * self.reach)
        if len(
            pending := np.flatnonzero(
                found.benefits < np.where(far, CLEAR_BENEFIT, -SLIGHT_BENEFIT)
            )
        ):
            self._improve(found, greys, pending, guesses[pending], 0)
        return found

    def _improve(
        self, found: Alignment, greys: Array, which: Array, guesses: Array, coarsest: int
    ) -> None:
        """Search again for the motions of some pictures, and keep those that do better."""
        motions, benefits = rescaled(guesses, 1 / self.reach), np.empty(len(which))
        align_pictures(greys[which], self.points, coarsest, motions, benefits)
        better = benefits > found.benefits[which]
        found.motions[which[better]] = rescaled(motions[better], self.reach)
        found.benefits[which[better]] = benefits[better]

    def motions(self, greys: Array, guesses: Array, proof: float) -> Array:
        """Return the motions whose benefit passes `proof`, and the guesses for the rest."""
        found = self.align(greys, guesses)
        # A hard jolt is out of reach from rest, but not from the frame beside it.
        for _ in range(_RETRIES):
            clear = np.flatnonzero(found.benefits > CLEAR_BENEFIT)
            unclear = np.flatnonzero((found.benefits <= CLEAR_BENEFIT) & ~found.steady)
            if not (len(clear) and len(unclear)):
                break
            nearest = clear[np.abs(clear - unclear[:, None]).argmin(axis=1)]
            self._improve(found, greys, unclear, found.motions[nearest], PYRAMID_LEVELS - 1)
        believed = found.steady | (found.benefits > proof)
        return np.where(believed[:, None, None], found.motions, guesses)


@dataclass(frozen=True)
class Canvas:
    """The reference frame, with margins for what the camera sees when it moves."""

    frame: Grid
    margins: tuple[int, int] = (0, 0)  #: pixels on each side in x and in y, in whole cells

    @classmethod
    def around(cls, frame: Grid, motions: Array) -> "Canvas":
        """Make room for frames with these motions. Shifts below a reach are not worth it."""
        shifts = np.abs(corner_shifts(inverse(motions), frame)).max(axis=(0, 2))
        shifts = np.minimum(shifts, (frame.width / 2, frame.height / 2))
        across, down = np.ceil((shifts - frame.reach) / frame.cell).astype(int) * frame.cell
        return cls(frame, (int(across), int(down)))

    @property
    def grid(self) -> Grid:
        """The size of the whole canvas."""
        frame, (across, down) = self.frame, self.margins
        return Grid(frame.height + 2 * down, frame.width + 2 * across, frame.reach)

    def crop(self, pictures: Array, pooling: int = 1) -> Array:
        """Cut the margins from `(..., h, w)` pictures of the canvas."""
        across, down = (margin // pooling for margin in self.margins)
        height, width = pictures.shape[-2:]
        return pictures[..., down : height - down, across : width - across]

    def holds_as_is(self, motions: Array) -> bool:
        """Tell whether frames with these motions lie on the canvas already."""
        return self.margins == (0, 0) and bool((motions == STILL).all())

    def place(self, levels: Array, motions: Array) -> Array:
        """Return the frames as they lie on the canvas."""
        if self.holds_as_is(motions):
            return levels
        placed = np.empty((*levels.shape[:2], self.grid.height, self.grid.width), np.uint16)
        warp_levels(levels, self._to_frames(motions), placed)
        return placed

    def lift(self, pictures: Array, motions: Array) -> Array:
        """Return levels or labels of the canvas as each frame sees them."""
        if self.holds_as_is(motions):
            return pictures
        shape = (*pictures.shape[:-2], self.frame.height, self.frame.width)
        lifted = np.empty(shape, pictures.dtype)
        resample = unwarp_labels if pictures.ndim == 3 else warp_levels
        resample(pictures, inverse(self._to_frames(motions)), lifted)
        return lifted

    def _to_frames(self, motions: Array) -> Array:
        return then(STILL - np.outer(self.margins, (0, 0, 1)), motions)
