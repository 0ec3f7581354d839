"""Carrying a still across a switch: to infrared, to grey, to another lamp or resolution.

The scene on the other side shows the same things in another look. Where this side has hardly seen
its ground, that side may have.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg.scene.frames import Grid, Survey, as_levels, evenly
from fastbg.scene.lighting import Ratios
from fastbg.scene.planes import enlarged

#: The share of their texture that two looks of one scene have in common, at the least.
SAME_PLACE = 0.1
#: A frame shows the still if it is within this share of it, or twice as far as most places are.
_MATCH = 0.07
#: The ground is in doubt where fewer frames than this share show the still.
_DOUBTFUL = 0.3
#: An object stood at the switch if one of so many frames next to it differs by this share.
_NEAREST_FRAMES, _COVERED = 3, 0.15
#: Pixels that the map from one look to the other is fitted to.
_FITTED_PIXELS = 4000


def same_place(first: Survey, second: Survey) -> bool:
    """Tell whether the first pictures of two surveys have the same things in the same places."""
    return bool(Ratios.of(first.at(slice(1)), second).texture[0] >= SAME_PLACE)


def _blurred(picture: Array, radius: int) -> Array:
    from scipy import ndimage

    return ndimage.uniform_filter(picture, 2 * radius + 1, np.float32)


def _changes(still: Array, sample: Survey, grid: Grid) -> Array:
    """Return how far each pooled frame is from the still, as a share of it."""
    survey = grid.survey(as_levels(still))
    gains = np.exp(Ratios.of(sample, survey).exposures[:, :3].mean(axis=1))
    changes = np.abs(sample.greys / (gains[:, None, None] * survey.greys) - 1)
    return np.array([_blurred(change, 2) for change in np.nan_to_num(changes, nan=1)])


def _shown(changes: Array) -> Array:
    return changes < max(_MATCH, 2 * float(np.median(changes[:, ::4, ::4])))


def _unpooled(pictures: Array, grid: Grid) -> Array:
    return enlarged(pictures, grid.radius, (grid.height, grid.width))


def mend_from_other_side(
    still: Array, sample: Survey, other: Array, other_sample: Survey, grid: Grid
) -> Array:
    """Where objects hide the ground from one side of a switch, take it from the other.

    The stills are `(1, C, H, W)`, and the first changes in place. The other side's frames start
    at the switch. Return `(n, H, W)`, true where this side's frames hold the objects.
    """
    from scipy import ndimage

    changes_there = _changes(other, other_sample, grid)
    seen, seen_there = (
        _shown(changes).mean(axis=0) for changes in (_changes(still, sample, grid), changes_there)
    )
    regions, count = ndimage.label((seen < _DOUBTFUL) & (seen_there > 2 * seen + _DOUBTFUL / 3))
    # Leaves that stir only on this side are no object: nothing stood there at the switch.
    covered = changes_there[:_NEAREST_FRAMES].max(axis=0) > _COVERED
    shares = np.append(0, ndimage.mean(covered, regions, np.arange(1, count + 1)))
    # The middle of a plain object that lingers matches itself, and so seems to be seen.
    hidden = ndimage.binary_propagation(
        shares[regions] > _DOUBTFUL, mask=covered & (seen_there > _DOUBTFUL)
    )
    hidden = ndimage.maximum_filter(hidden, 5)
    sure = ~hidden & (np.minimum(seen, seen_there) >= _DOUBTFUL)
    mended = mend(still, other, _unpooled(hidden, grid), _unpooled(sure, grid), grid)
    return mended & ~_unpooled(_shown(_changes(still, sample, grid)), grid)


def mend(still: Array, other: Array, hidden: Array, sure: Array, grid: Grid) -> Array:
    """Fill a still's `hidden` pixels from one of another look, which is alike where `sure`.

    Return the pixels that could be filled.
    """
    known = (still[0] > 0).all(axis=0) & (other[0] > 0).all(axis=0)
    filled = hidden & known & (sure & known).any()
    if filled.any():
        np.copyto(still[0], _translated(other[0], still[0], sure & known, grid), where=filled)
    return filled


def _translated(source: Array, target: Array, sure: Array, grid: Grid) -> Array:
    """Return a `(C, H, W)` picture in the look of another, which shows the same where `sure`."""
    logs, wanted = (np.log(np.maximum(picture, 1)) for picture in (source, target))
    logs -= logs.mean(axis=(1, 2), keepdims=True)
    terms = np.concatenate([logs, logs.mean(axis=0, keepdims=True) ** 2])
    places = np.flatnonzero(sure)
    places = places[evenly(0, len(places), _FITTED_PIXELS)]
    # The map is fitted to the detail alone, which no lamp's fall-off has touched.
    known, answers = (
        np.array([(plane - _nearby(plane, sure, grid.cell)).take(places) for plane in planes]).T
        for planes in (terms, wanted)
    )
    mix = np.linalg.lstsq(known, answers, rcond=1e-3)[0]
    guess = np.tensordot(mix, terms, (0, 0))
    guess += (wanted - guess)[:, sure].mean(axis=1)[:, None, None]
    # What the map leaves goes on from the nearest sure places.
    for radius in (16 * grid.cell, 4 * grid.cell, grid.cell):
        for plane, goal in zip(guess, wanted, strict=True):
            plane += _nearby(goal - plane, sure, radius, damping=0.02)
    return np.exp(np.minimum(guess, wanted.max(axis=(1, 2), keepdims=True)))  # it may saturate


def _nearby(picture: Array, sure: Array, radius: int, damping: float = 1e-4) -> Array:
    """Return the mean of the sure pixels around each one. It fades where there are few."""
    return _blurred(picture * sure, radius) / (_blurred(sure, radius) + np.float32(damping))
