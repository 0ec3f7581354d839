"""Cast shadows, judged region by region in a window that is pooled over squares of the radius.

A patch is a region that is evenly darkened and keeps its colour. So are a windscreen and a pair of
trousers. A shadow also keeps the ground's texture, lies flat, and sticks out below or beside a
thing that looks otherwise.
"""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, serial
from fastbg.kernels.filters import dilate
from fastbg.kernels.ghosts import BODY
from fastbg.kernels.regions import region_boxes, regions_of, runs_by_region
from fastbg.kernels.residuals import is_chroma
from fastbg.kernels.survey import add_groups

#: The depth of a square that is no object's, and of one that is tinted or brighter.
_GROUND, _UNLIKE = np.float32(-1), np.float32(2)
#: Squares from the edge of a patch to the end of its penumbra.
_RIM = 3
#: The squares of the smallest patch whose shape means anything.
_FEWEST = 4


class Shading(NamedTuple):
    """`scene.tuning` explains these."""

    tint: float
    fading: float
    unevenness: float
    darker: float
    caster: float
    lone_texture: float
    plain: float
    texture: float
    exposed: float
    flat: float
    below: float
    aside: float
    depth: float
    size: float
    bias: float


class Cues(NamedTuple):
    """What speaks for a patch being a shadow, or against it."""

    texture: float  #: 1 if it keeps the ground's texture, and -1 if it brings its own
    exposed: float  #: the share of its outline that borders on bare ground
    flat: float  #: the log of its width over its height
    below: float  #: how far it lies under the rest of its object, in sizes of the whole
    aside: float
    depth: float  #: the share of the light that it takes
    size: float  #: the log of its area


@serial
def _pooled(planes: Array, radius: int) -> Array:
    channels, rows, columns = len(planes), planes.shape[1] // radius, planes.shape[2] // radius
    out = np.zeros((channels, rows, columns), np.float32)
    sums = np.empty(planes.shape[2], np.float32)
    for c in range(channels):
        for row in range(rows):
            for x in range(len(sums)):
                sums[x] = planes[c, row * radius, x]
            for y in range(row * radius + 1, (row + 1) * radius):
                for x in range(len(sums)):
                    sums[x] += planes[c, y, x]
            add_groups(sums, radius, out[c, row])
    return out


@serial
def _depths(differences: Array, lit: Array, rule: Shading) -> Array:
    """Return the share of the light that each place has lost, or `_UNLIKE`."""
    out = np.empty(lit.shape[1:], np.float32)
    depths, size = out.reshape(-1), out.size
    changes, light = differences.reshape(-1, size), lit.reshape(-1, size)
    for i in range(size):
        depths[i] = -changes[0, i] / light[0, i] if changes[0, i] < 0 else _UNLIKE
    for c in range(1, len(lit)):
        coloured = np.float32(is_chroma(c, len(lit)))
        for i in range(size):
            loss = coloured * depths[i] * light[c, i]
            # What is left is the light of the sky, in which colours fade.
            slack = np.float32(rule.tint) * light[0, i] + np.float32(rule.fading) * abs(loss)
            depths[i] = depths[i] if abs(changes[c, i] + loss) < slack else _UNLIKE
    return out


@serial
def _patches(depths: Array, unevenness: float) -> Array:
    """Mark the squares that are darkened about as much as the four beside them."""
    rows, columns = depths.shape
    even = np.zeros((rows, columns), np.uint8)
    for y in range(1, rows - 1):
        for x in range(columns - 2):
            here = depths[y, x + 1]
            across = max(abs(depths[y, x] - here), abs(depths[y, x + 2] - here))
            down = max(abs(depths[y - 1, x + 1] - here), abs(depths[y + 1, x + 1] - here))
            even[y, x + 1] = (max(across, down) < np.float32(unevenness)) & (here > 0) & (here < 1)
    return even


@inner
def _cues(
    depths: Array, light: Array, even: Array, runs: Array, whole: Array, plain: float
) -> Cues:
    """`runs` are the patch's, and `whole` holds the area of its object, and the sums of y and x."""
    rows, columns = depths.shape
    area = ys = xs = yy = xx = depth = ground = seen = changed = exposed = outline = 0.0
    for y, start, stop in runs:
        for x in range(start, stop):
            area, ys, xs, yy, xx = area + 1, ys + y, xs + x, yy + y * y, xx + x * x
            depth += depths[y, x]
            for down, across in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                row, column = y + down, x + across
                if not even[row, column]:
                    row, column = y + (_RIM + 1) * down, x + (_RIM + 1) * across
                    inside = 0 <= row < rows and 0 <= column < columns
                    exposed += inside and depths[row, column] == _GROUND
                    outline += inside
                elif down + across > 0:
                    step = light[row, column] / light[y, x] - 1
                    change = (depths[y, x] - depths[row, column]) / (1 - depths[y, x])
                    ground, changed = ground + step * step, changed + change * change
                    seen += (step + change) ** 2
    mid_y, mid_x, rest, length = ys / area, xs / area, max(whole[0] - area, 1), np.sqrt(whole[0])
    return Cues(
        (ground - changed) / (ground + seen + area * plain**2),
        exposed / max(outline, 1),
        0.5 * np.log((xx / area - mid_x**2 + 1) / (yy / area - mid_y**2 + 1)),
        min(max((mid_y - (whole[1] - ys) / rest) / length, -1), 1),
        min(abs(mid_x - (whole[2] - xs) / rest) / length, 1),
        depth / area,
        np.log(area),
    )


@inner
def _odds(cues: Cues, rule: Shading) -> float:
    looks = rule.texture * cues.texture + rule.depth * cues.depth + rule.size * cues.size
    lie = rule.flat * min(cues.flat, 1) + rule.below * cues.below + rule.aside * cues.aside
    return looks + lie + rule.exposed * cues.exposed + rule.bias


@serial
def _objects(depths: Array) -> tuple[Array, Array]:
    """Return each square's object, and each object's area and sums of y and x."""
    joined, numbers = np.empty(depths.shape, np.uint8), np.zeros(depths.shape, np.int32)
    for y in range(depths.shape[0]):
        for x in range(depths.shape[1]):
            joined[y, x] = depths[y, x] != _GROUND
    dilate(joined, np.int64(1), np.int64(1))
    runs, labels, count = regions_of(joined)
    sums = np.zeros((count, 3), np.int64)
    for run in range(len(runs)):
        y, area, xs = runs[run, 0], 0, 0
        for x in range(runs[run, 1], runs[run, 2]):
            numbers[y, x] = labels[run]
            area, xs = area + (depths[y, x] != _GROUND), xs + x * (depths[y, x] != _GROUND)
        sums[labels[run], 0] += area
        sums[labels[run], 1] += area * y
        sums[labels[run], 2] += xs
    return numbers, sums


@inner
def _area_deeper(depths: Array, numbers: Array, number: int, depth: float) -> int:
    area = 0
    for y in range(depths.shape[0]):
        for x in range(depths.shape[1]):
            area += (numbers[y, x] == number) & (depths[y, x] > np.float32(depth))
    return area


@inner
def _paint(runs: Array, radius: int, deepest: float, depths: Array, out: Array) -> None:
    """Mark the pixels on and around a patch that are no deeper than its own."""
    height, width = out.shape
    for row, start, stop in runs:
        left, right = max((start - _RIM) * radius, 0), min((stop + _RIM) * radius, width)
        for y in range(max((row - _RIM) * radius, 0), min((row + _RIM + 1) * radius, height)):
            for i in range(right - left):
                x = np.uint64(left + i)
                out[y, x] |= depths[y, x] < np.float32(deepest)


@serial
def _square_depths(
    differences: Array, lit: Array, state: Array, radius: int, rule: Shading
) -> tuple[Array, Array]:
    """Return the depth and the brightness of each square."""
    light = _pooled(lit, radius)
    depths = _depths(_pooled(differences, radius), light, rule)
    for y in range(depths.shape[0]):
        row = state[y * radius + radius // 2]
        for x in range(depths.shape[1]):
            depths[y, x] = (
                depths[y, x] if row[np.uint64(x * radius + radius // 2)] >= BODY else _GROUND
            )
    return depths, light[0]


@serial
def find_shadows(differences: Array, lit: Array, state: Array, radius: int, rule: Shading) -> Array:
    """Return 1 on the shadows of a window. An object with no other part is never one."""
    depths, light = _square_depths(differences, lit, state, radius, rule)
    even, shaded = _patches(depths, rule.unevenness), np.zeros_like(state)
    runs, labels, count = regions_of(even)
    boxes = region_boxes(runs, labels, count)
    ordered, starts = runs_by_region(runs, labels, count)
    numbers, wholes, pixels = np.empty((0, 0), np.int32), np.empty((0, 3), np.int64), depths[:0]
    for patch in range(count):
        if boxes[patch, 4] < _FEWEST:
            continue
        if not len(numbers):
            numbers, wholes = _objects(depths)
        own = ordered[starts[patch] : starts[patch + 1]]
        number = numbers[own[0, 0], own[0, 1]]
        cues = _cues(depths, light, even, own, wholes[number], rule.plain)
        deepest = cues.depth + rule.darker
        if _odds(cues, rule) <= 0:
            continue
        # A window has a margin, so only what runs out of the picture reaches its side.
        cut_off = boxes[patch, 2] <= 2 or boxes[patch, 3] >= even.shape[1] - 2
        caster = _area_deeper(depths, numbers, number, deepest)
        if caster > rule.caster * wholes[number, 0] or (
            cut_off and cues.texture > rule.lone_texture
        ):
            pixels = pixels if len(pixels) else _depths(differences, lit, rule)
            _paint(own, radius, deepest, pixels, shaded)
    return shaded
