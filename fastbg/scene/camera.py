"""Camera motion.

A motion is a `(2, 3)` affine map from the pixels of a reference to those of a frame.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.align import PYRAMID_LEVELS, align_pictures, reference_points, unmoved
from fastbg.kernels.levels import unwarp_labels, warp_levels
from fastbg.scene.frames import Grid

IDENTITY = np.eye(2, 3)
#: A motion is believed if it brings this share of the points closer, net. Water, foliage and
#: large objects fool the search, but they do not improve the whole frame.
FAIR_GAIN = 0.1
#: With this much it is clear, and no other is looked for.
CLEAR_GAIN = 0.2
#: Less will do for a camera that is known to move.
SLIGHT_GAIN = 0.04
#: A camera is known to move if this share of its frames has clearly moved.
MOVING_SHARE = 0.25
#: Radii. A search that ends further off than this, with no clear gain, may be astray.
_ASTRAY = 2
#: The change of scale and rotation, summed over the axes, that counts nothing against a motion.
_FREE_STRAIN = 0.06
#: Radii. How far in each direction the search for a hard jolt starts from.
_JOLT = 16


def compose(first: Array, second: Array) -> Array:
    """Return the motions that apply `first` and then `second`."""
    combined = second[..., :2] @ first
    combined[..., 2] += second[..., 2]
    return combined


def inverse(motions: Array) -> Array:
    """Return the motions that undo these."""
    linear = np.linalg.inv(motions[..., :2])
    return np.concatenate([linear, -linear @ motions[..., 2:]], axis=-1)


def displaced(motions: Array) -> Array:
    """Return the indices of the motions that move anything."""
    return np.flatnonzero((motions != IDENTITY).any(axis=(1, 2)))


def corner_shifts(motions: Array, grid: Grid) -> Array:
    """Return `(..., 2, 4)`: how far each motion takes the x and the y of the frame's corners."""
    corners = np.array([[0, grid.width, 0, grid.width], [0, 0, grid.height, grid.height], [1] * 4])
    return (motions - IDENTITY) @ corners


def travel(motions: Array, grid: Grid) -> Array:
    """Return how far each motion takes a corner, as a share of the frame."""
    shares = np.abs(corner_shifts(motions, grid)) / np.array([[grid.width], [grid.height]])
    return shares.max(axis=(-2, -1))


def rescaled(motions: Array, factor: float) -> Array:
    """Express motions on a grid with `factor` times as many pixels along each side."""
    scaled = np.array(motions, np.float64, order="C")
    stretch = scaled[..., 0] + scaled[..., 1] - 1
    scaled[..., 2] = factor * scaled[..., 2] - (factor - 1) / 2 * stretch
    return scaled


class Alignment(NamedTuple):
    """Where some frames lie."""

    motions: Array  #: `(n, 2, 3)`; the guess, where no motion was believed
    moved: Array  #: true where a motion was found and believed
    clearly: Array  #: true where it is beyond doubt


@dataclass(frozen=True)
class Camera:
    """Finds the motion from one picture to others, and holds the one rule for believing it."""

    points: Array
    radius: int
    still: bool  #: whether the reference is free of objects

    @classmethod
    def of(cls, grey: Array, radius: int, *, still: bool = False) -> Camera:
        """Take a picture that is pooled over `radius` pixels as the reference."""
        return cls(reference_points(np.ascontiguousarray(grey)), radius, still)

    def locate(self, greys: Array, guesses: Array, *, moving: bool = False) -> Alignment:
        """Refine a guess for each pooled picture. `moving` says that the camera is known to."""
        steady = np.empty(len(greys), bool)
        unmoved(greys, self.points, steady)
        motions = np.repeat(IDENTITY[None], len(greys), 0)
        # A zoom can pass for rest, so a camera that was elsewhere is looked for all the same.
        elsewhere = (guesses != IDENTITY).any(axis=(1, 2))
        at_rest = steady & ~elsewhere
        if at_rest.all():
            return Alignment(motions, ~steady, ~steady)
        gains = np.where(at_rest, 0, -np.inf)

        def search(which: Array, starts: Array, coarsest: int) -> None:
            """Keep the motions that do better than those found so far."""
            if not len(chosen := np.flatnonzero(which & ~at_rest)):
                return
            found, found_gains = rescaled(starts[chosen], 1 / self.radius), np.empty(len(chosen))
            align_pictures(greys[chosen], self.points, coarsest, found, found_gains)
            # A search can dodge an object by squeezing it out of the picture. No camera does that.
            strains = np.abs(found - starts[chosen])[..., :2].sum(axis=(1, 2))
            found_gains -= np.maximum(strains - _FREE_STRAIN, 0) * (found_gains <= CLEAR_GAIN)
            better = found_gains > gains[chosen]
            motions[chosen[better]] = rescaled(found[better], self.radius)
            gains[chosen[better]] = found_gains[better]

        search(~at_rest, guesses, PYRAMID_LEVELS - 1)
        search(elsewhere & (gains <= CLEAR_GAIN), IDENTITY + 0 * guesses, PYRAMID_LEVELS - 1)
        # Fine texture has nothing to show on the coarse levels, which then lead astray.
        far = ~(np.abs(motions[..., 2]).max(axis=1) < _ASTRAY * self.radius)
        search(gains < np.where(far, CLEAR_GAIN, -SLIGHT_GAIN), guesses, 0)
        for across, down in ((1, 0), (-1, 0), (0, 1), (0, -1)) if moving else ():
            jolt = _JOLT * self.radius * np.array([[0, 0, across], [0, 0, down]])
            search(gains <= FAIR_GAIN, guesses + jolt, PYRAMID_LEVELS - 1)
        moved = gains > (SLIGHT_GAIN if moving else FAIR_GAIN)
        rests = steady | (self.still and not moving)
        motions[~moved] = np.where(rests[:, None, None], IDENTITY, guesses)[~moved]
        return Alignment(motions, moved, gains > CLEAR_GAIN)


@dataclass(frozen=True)
class Canvas:
    """The reference frame, with margins for what the camera sees when it moves."""

    frame: Grid
    margins: tuple[int, int] = (0, 0)  #: pixels on each side in x and in y, in whole cells

    @classmethod
    def around(cls, frame: Grid, motions: Array) -> Canvas:
        """Make room for frames with these motions. Shifts below a radius are not worth it."""
        shifts = np.abs(corner_shifts(inverse(motions), frame)).max(axis=(0, 2))
        shifts = np.minimum(shifts, (frame.width / 2, frame.height / 2))
        across, down = np.ceil((shifts - frame.radius) / frame.cell).astype(int) * frame.cell
        return cls(frame, (int(across), int(down)))

    @property
    def grid(self) -> Grid:
        """The size of the whole canvas."""
        frame, (across, down) = self.frame, self.margins
        return Grid(frame.height + 2 * down, frame.width + 2 * across, frame.radius)

    def crop(self, pictures: Array, pooling: int = 1) -> Array:
        """Cut the margins from `(..., h, w)` pictures of the canvas."""
        across, down = (margin // pooling for margin in self.margins)
        height, width = pictures.shape[-2:]
        return pictures[..., down : height - down, across : width - across]

    def holds_as_is(self, motions: Array) -> bool:
        """Tell whether frames with these motions lie on the canvas already."""
        return self.margins == (0, 0) and bool((motions == IDENTITY).all())

    def warp(self, levels: Array, motions: Array) -> Array:
        """Return the frames as they lie on the canvas."""
        if self.holds_as_is(motions):
            return levels
        warped = np.empty((*levels.shape[:2], self.grid.height, self.grid.width), np.uint16)
        warp_levels(levels, self._to_frames(motions), warped)
        return warped

    def lay(self, levels: Array, motions: Array, *, moved: bool = False) -> Array:
        """Do `warp`, but first blank the rim of the frames that have moved, in place.

        Many cameras leave it black, and it does not move with the scene.
        """
        rim = self.frame.radius
        for i in range(len(levels)) if moved else displaced(motions):
            picture = levels[i]
            picture[:, :rim] = picture[:, -rim:] = picture[..., :rim] = picture[..., -rim:] = 0
        return self.warp(levels, motions)

    def unwarp(self, pictures: Array, motions: Array) -> Array:
        """Return levels or labels of the canvas as each frame sees them."""
        if self.holds_as_is(motions):
            return pictures
        shape = (*pictures.shape[:-2], self.frame.height, self.frame.width)
        unwarped = np.empty(shape, pictures.dtype)
        resample = unwarp_labels if pictures.ndim == 3 else warp_levels
        resample(pictures, inverse(self._to_frames(motions)), unwarped)
        return unwarped

    def _from_moved(self, motion: Array) -> Array:
        return compose(self._to_frames(IDENTITY), inverse(self._to_frames(motion)))

    def moved(self, levels: Array, motion: Array) -> Array:
        """Return levels of this canvas on the like one around the frame with this motion."""
        moved = np.empty_like(levels)
        warp_levels(levels, self._from_moved(motion)[None], moved)
        return moved

    def nearest(self, motion: Array) -> Array:
        """Return, for each pixel of that other canvas, the flat index of the nearest in this."""
        (a, b, c), (d, e, f) = self._from_moved(motion)
        y, x = np.ogrid[: self.grid.height, : self.grid.width]
        rows = (d * x + (e * y + f + 0.5)).astype(np.intp).clip(0, self.grid.height - 1)
        columns = (a * x + (b * y + c + 0.5)).astype(np.intp).clip(0, self.grid.width - 1)
        return rows * self.grid.width + columns

    def _to_frames(self, motions: Array) -> Array:
        return compose(IDENTITY - np.outer(self.margins, (0, 0, 1)), motions)
