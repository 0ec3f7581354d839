"""Affine alignment of grey pictures to a reference, by robust Lucas-Kanade on sparse points.

A reference is a `(levels, 5, points)` array: on each level of a pyramid, the x, y, value and two
gradients of the steepest pixel in each square of a grid.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.sums import dot, total

PYRAMID_LEVELS = 3
_GRID = 20  # squares along each side, each giving one point for x and one for y
POINTS = 2 * _GRID * _GRID
_SEARCH = 4  # pixels of the coarsest level that are tried in each direction
_FEWEST_POINTS = 200  # a tiny picture has so few that any motion seems to help
_MATCHING_SHARE = 0.4  # of the points; about half as many match by chance
_LEAST_PULL = 0.15  # pixels
_MOST_STRAIN = 0.2  # cameras turn and zoom, but hardly shear or stretch
_STIFFNESS = (0.0, 0.1, 1.0)  # coarse levels see little more than the translation
_STEEP = 1.6  # typical residuals; twice that if the motion does not even halve them
_WIDE = 0.25  # the spread of points, as a share of the frame, that no one object has
_STEPS = 8
_SETTLED = 0.02  # pixels
_UNKNOWNS = 8  # six of the affine map, a gain and an offset
_ZERO, _ONE, _NAN = np.float32(0), np.float32(1), np.float32(np.nan)


@serial
def _halve(picture: Array) -> Array:
    half = np.empty((picture.shape[0] // 2, picture.shape[1] // 2), np.float32)
    for y in range(half.shape[0]):
        for x in range(half.shape[1]):
            upper = picture[2 * y, 2 * x] + picture[2 * y, 2 * x + 1]
            lower = picture[2 * y + 1, 2 * x] + picture[2 * y + 1, 2 * x + 1]
            half[y, x] = np.float32(0.25) * (upper + lower)
    return half


@inner
def _gradients(picture: Array, y: int, x: int) -> tuple[float, float]:
    row, column, half = np.uint64(y), np.uint64(x), np.float32(0.5)
    across = picture[row, np.uint64(x + 1)] - picture[row, np.uint64(x - 1)]
    down = picture[np.uint64(y + 1), column] - picture[np.uint64(y - 1), column]
    return half * across, half * down


@serial
def reference_points(picture: Array) -> Array:
    """Choose the points by which other pictures are aligned to this one."""
    points = np.zeros((PYRAMID_LEVELS, 5, POINTS), np.float32)
    for level in range(PYRAMID_LEVELS):
        height, width = picture.shape
        for point in range(POINTS):
            row, column = divmod(point // 2, _GRID)
            steepest, best_x, best_y, axis = np.float32(-1), 0, 0, point % 2
            left, right = 1 + column * (width - 2) // _GRID, 1 + (column + 1) * (width - 2) // _GRID
            for y in range(1 + row * (height - 2) // _GRID, 1 + (row + 1) * (height - 2) // _GRID):
                for x in range(left, right):
                    across, down = _gradients(picture, y, x)
                    slope = abs(down if axis else across) + _ZERO * (across + down)  # or NaN
                    if slope > steepest:
                        steepest, best_x, best_y = slope, x, y
            points[level, 2, point] = np.nan
            if steepest >= 0:
                points[level, 0, point], points[level, 1, point] = best_x, best_y
                points[level, 2, point] = picture[best_y, best_x]
                points[level, 3, point], points[level, 4, point] = _gradients(
                    picture, best_y, best_x
                )
        picture = _halve(picture)
    return points


@inner
def _sample(picture: Array, points: Array, motion: Array, seen: Array) -> None:
    """Read the picture where `motion` takes each point. Outside it, write NaN."""
    height, width = picture.shape
    a, b, c = np.float32(motion[0, 0]), np.float32(motion[0, 1]), np.float32(motion[0, 2])
    d, e, f = np.float32(motion[1, 0]), np.float32(motion[1, 1]), np.float32(motion[1, 2])
    for i in range(POINTS):
        x = a * points[0, i] + b * points[1, i] + c
        y = d * points[0, i] + e * points[1, i] + f
        seen[i] = np.nan
        if 0 <= x < width - 1 and 0 <= y < height - 1:
            left, top = np.uint32(x), np.uint32(y)
            across, down = x - np.float32(left), y - np.float32(top)
            upper = picture[top, left] + across * (picture[top, left + 1] - picture[top, left])
            lower = picture[top + 1, left]
            lower += across * (picture[top + 1, left + 1] - lower)
            seen[i] = upper + down * (lower - upper)


@inner
def _sample_in_place(picture: Array, points: Array, seen: Array) -> None:
    for i in range(POINTS):
        seen[i] = picture[np.uint32(points[1, i]), np.uint32(points[0, i])]


@inner
def _residuals(points: Array, seen: Array, out: Array) -> np.float32:
    """Compare at equal brightness, and return a typical residual, which outliers barely move.

    `seen` is used up.
    """
    count = 0
    for i in range(POINTS):
        ratio = seen[i] / points[2, i]
        seen[i], out[i] = (ratio, _ONE) if ratio == ratio else (_ZERO, _ZERO)
        count += ratio == ratio
    gain = np.float32(np.nan)
    for _ in range(4 if count >= _UNKNOWNS else 0):  # from the mean to the most common ratio
        gain = dot(out, seen) / total(out)
        for i in range(POINTS):
            weight = _ONE / (np.float32(0.03) * gain + abs(seen[i] - gain))
            out[i] = weight if seen[i] else _ZERO
    for i in range(POINTS):
        residual = (seen[i] / gain - _ONE) * points[2, i]
        out[i], seen[i] = (residual, np.sqrt(abs(residual))) if seen[i] else (_NAN, _ZERO)
    root = total(seen) / np.float32(count)
    return root * root + np.float32(1e-3)


@inner
def _solve(system: Array) -> None:
    """Gauss-Jordan on a positive definite `(n, n + 1)` system; the last column is the answer."""
    for pivot in range(len(system)):
        scale = 1.0 / system[pivot, pivot]
        for column in range(system.shape[1]):
            system[pivot, column] *= scale
        for row in range(len(system)):
            factor = system[row, pivot] if row != pivot else 0.0
            for column in range(system.shape[1]):
                system[row, column] -= factor * system[pivot, column]


@serial
def _refine(picture: Array, points: Array, motion: Array, stiffness: float) -> None:
    """Improve `motion` in place. `stiffness` holds back all but translation."""
    height, width = picture.shape
    seen, weights = np.empty(POINTS, np.float32), np.empty(POINTS, np.float32)
    terms = np.empty((_UNKNOWNS + 1, POINTS), np.float32)
    residuals = terms[_UNKNOWNS]
    for i in range(POINTS):
        u, v = 2 * points[0, i] / width - 1, 2 * points[1, i] / height - 1
        for axis in range(2):
            slope = points[3 + axis, i]
            terms[3 * axis, i], terms[3 * axis + 1, i] = slope * u, slope * v
            terms[3 * axis + 2, i] = slope
        terms[6, i], terms[7, i] = points[2, i] if points[2, i] > 0 else 0, 1
    system = np.empty((_UNKNOWNS, _UNKNOWNS + 1))
    for _ in range(_STEPS):
        _sample(picture, points, motion, seen)
        typical = _residuals(points, seen, residuals)
        if np.isnan(typical):
            return
        for i in range(POINTS):
            known = residuals[i] == residuals[i]
            size = residuals[i] / (np.float32(2) * typical)
            weights[i] = np.float32(1) / (np.float32(1) + size * size) if known else np.float32(0)
            residuals[i] = residuals[i] if known else np.float32(0)
        for row in range(_UNKNOWNS):
            for i in range(POINTS):
                seen[i] = weights[i] * terms[row, i]
            for column in range(_UNKNOWNS + 1):
                system[row, column] = (
                    system[column, row] if column < row else dot(seen, terms[column])
                )
        for row in range(_UNKNOWNS):
            system[row, row] *= 1.001 + (stiffness if row < 6 and row % 3 < 2 else 0.0)
            system[row, row] += 1e-6
        _solve(system)
        largest = 0.0
        for axis in range(2):
            by_u, by_v = system[3 * axis, _UNKNOWNS], system[3 * axis + 1, _UNKNOWNS]
            shift = system[3 * axis + 2, _UNKNOWNS]
            motion[axis, 0] -= 2 * by_u / width
            motion[axis, 1] -= 2 * by_v / height
            motion[axis, 2] -= shift - by_u - by_v
            largest = max(largest, abs(by_u) + abs(by_v) + abs(shift))
        if not largest > _SETTLED:
            return


@serial
def _search(picture: Array, points: Array, motion: Array) -> None:
    """Add the whole-pixel shift that matches best, for jolts beyond the gradients' reach."""
    height, width = picture.shape
    side = 2 * _SEARCH + 1
    costs = np.zeros((side, side), np.float32)
    seen, residuals = np.empty(POINTS, np.float32), np.empty(POINTS, np.float32)
    _sample(picture, points, motion, seen)
    typical = _residuals(points, seen, residuals)
    _sample(picture, points, motion, seen)
    for i in range(0, POINTS, 3):
        x = int(motion[0, 0] * points[0, i] + motion[0, 1] * points[1, i] + motion[0, 2] + 0.5)
        y = int(motion[1, 0] * points[0, i] + motion[1, 1] * points[1, i] + motion[1, 2] + 0.5)
        expected = points[2, i] * seen[i] / (points[2, i] + residuals[i])
        if _SEARCH <= x < width - _SEARCH and _SEARCH <= y < height - _SEARCH and expected > 0:
            for down in range(side):
                for across in range(side):
                    gap = picture[np.uint64(y + down - _SEARCH), np.uint64(x + across - _SEARCH)]
                    gap = abs(gap - expected)
                    costs[down, across] += gap if gap < 2 * typical else 2 * typical
    best_down = best_across = _SEARCH
    for down in range(side):
        for across in range(side):
            if costs[down, across] < costs[best_down, best_across]:
                best_down, best_across = down, across
    motion[0, 2] += best_across - _SEARCH
    motion[1, 2] += best_down - _SEARCH


@inner
def _rescale(motion: Array, factor: float) -> None:
    """Express `motion` on a grid with `factor` times as many pixels along each side."""
    for axis in range(2):
        stretch = motion[axis, 0] + motion[axis, 1] - 1
        motion[axis, 2] = factor * motion[axis, 2] - 0.5 * (factor - 1) * stretch


@serial
def _align(picture: Array, reference: Array, coarsest: int, motion: Array) -> float:
    points = reference[0]
    seen = np.empty(POINTS, np.float32)
    before, after = np.empty(POINTS, np.float32), np.empty(POINTS, np.float32)
    _sample_in_place(picture, points, seen)
    unaligned = _residuals(points, seen, before)
    half = _halve(picture)
    pyramid = picture, half, _halve(half)
    _rescale(motion, 0.5 / (1 << coarsest))
    for level in range(coarsest, -1, -1):
        _rescale(motion, 2.0)
        if level == coarsest:
            _search(pyramid[level], reference[level], motion)
        _refine(pyramid[level], reference[level], motion, _STIFFNESS[level])
    _sample(picture, points, motion, seen)
    strain = abs(motion[0, 0] - motion[1, 1]) + abs(motion[0, 1] + motion[1, 0])
    plausible = strain < _MOST_STRAIN and 0.5 < motion[0, 0] < 2
    typical = _residuals(points, seen, after)
    if np.isnan(typical) or not plausible:
        return -1.0
    # Resampling lessens mere noise too, so a point must have a slope that stands out of it.
    steep = typical * (_STEEP if typical < 0.5 * unaligned else 2 * _STEEP)
    closer = further = known = 0
    mean_x = mean_y = squares = 0.0
    for i in range(POINTS):
        slope = abs(points[3, i]) + abs(points[4, i])
        known += before[i] == before[i]
        was, now = abs(before[i]), abs(after[i])
        if now < 0.5 * (was if was < slope else slope) and slope > steep:
            x, y = points[0, i] / picture.shape[1], points[1, i] / picture.shape[0]
            closer += 1
            mean_x += x
            mean_y += y
            squares = squares + x * x + y * y
        # A point that matched and has left the picture counts as taken further.
        further += was < 0.5 * (now if now < slope else slope) and slope > steep
    # On a plain ground, following an object costs nothing. But its points lie close together.
    variance = (squares - (mean_x * mean_x + mean_y * mean_y) / max(closer, 1)) / max(closer, 1)
    return (closer * min(variance / _WIDE**2, 1.0) - further) / max(known, _FEWEST_POINTS)


@kernel
def align_pictures(
    pictures: Array, reference: Array, coarsest: int, motions: Array, inlier_gains: Array
) -> None:
    """Refine each `(2, 3)` map from the reference's pixels to a picture's, from a level down.

    An inlier gain is the share of the points that the map brings closer than no motion does, less
    the share that it takes further.
    """
    for i in prange(len(pictures)):
        inlier_gains[i] = _align(pictures[i], reference, coarsest, motions[i])


@serial
def _is_unmoved(picture: Array, points: Array) -> bool:
    seen, residuals = np.empty(POINTS, np.float32), np.empty(POINTS, np.float32)
    _sample_in_place(picture, points, seen)
    _residuals(points, seen, residuals)
    matching = known = 0
    pull = 0.0
    for part in range(8):  # four quarters, each in x and in y
        top, left, axis = (part >> 2) * _GRID // 2, (part >> 1 & 1) * _GRID // 2, part & 1
        shifts = count = np.float32(0)
        for row in range(top, top + _GRID // 2):
            for column in range(left, left + _GRID // 2):
                i = np.uint32(2 * (row * _GRID + column) + axis)
                shift = residuals[i] / points[3 + axis, i] if residuals[i] else np.float32(0)
                if shift == shift:
                    shifts += min(max(shift, np.float32(-1)), np.float32(1))
                    count += np.float32(1)
                    matching += int(abs(shift) < 0.5)
        pull = max(pull, float(abs(shifts) / (count + 10)))
        known += int(count)
    return matching >= _MATCHING_SHARE * known and pull < _LEAST_PULL


@kernel
def unmoved(pictures: Array, reference: Array, out: Array) -> None:
    """Tell, far faster than aligning them, which pictures lie where the reference does.

    In those, many points match, and no quarter of the picture is pulled in any direction.
    """
    for i in prange(len(pictures)):
        out[i] = _is_unmoved(pictures[i], reference[0])
