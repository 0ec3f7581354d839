"""The street, people and cars of generated scenes, as float32 RGB from 0 to 255."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from fastbg._core.arrays import Array
from fastbg.kernels.render import remap

#: Where the ground and the water begin, as shares of the height.
HORIZON, SHORE = 0.42, 0.66
#: The poses in one stride of a walker.
POSES = 8
#: Objects lower than this many pixels are plain squares.
_SMALLEST_FIGURE = 8
_PAINTS = np.array(
    [
        (160, 24, 28),
        (22, 52, 150),
        (244, 205, 50),
        (235, 235, 230),
        (120, 222, 218),
        (250, 172, 120),
        (92, 26, 118),
        (25, 30, 50),
    ]
)
_WALLS = np.array([(160, 112, 92), (178, 164, 138), (128, 134, 146), (150, 128, 104)])


def smooth_noise(rng: Generator, height: int, width: int, tall: float, wide: float) -> Array:
    """Return `(H, W)` noise of deviation near 1, in blobs of about `tall` by `wide` pixels."""
    tall, wide = max(tall, 1), max(wide, 1)
    knots = rng.standard_normal((int(height / tall) + 2, int(width / wide) + 2, 1), np.float32)
    rows, columns = np.indices((height, width), np.float32)
    out = np.empty((height, width, 1), np.float32)
    remap(1.5 * knots, rows / np.float32(tall), columns / np.float32(wide), out)
    return out[..., 0]


def texture(rng: Generator, height: int, width: int, size: float) -> Array:
    """Return noise of deviation near 1, with detail from `size` pixels down to a sixteenth."""
    octaves = [smooth_noise(rng, height, width, size / n, size / n) for n in (1, 4, 16)]
    return (octaves[0] + octaves[1] + octaves[2]) / np.float32(math.sqrt(3))


def street(
    rng: Generator, height: int, width: int, *, water: bool, foliage: bool
) -> tuple[Array, Array]:
    """Paint the empty street. Return it, and the `(H, W)` weight of its leaves, from 0 to 1."""
    picture = np.empty((height, width, 3), np.float32)

    def fill(top: float, bottom: float, left: float, right: float, colour: Sequence[float]) -> None:
        y0, y1, x0, x1 = (max(round(edge * height), 0) for edge in (top, bottom, left, right))
        picture[y0:y1, x0:x1] = colour

    end = width / height  # lengths are in frame heights
    fill(0, 1, 0, end, (132, 162, 196))
    left = 0.0
    while left < end:
        roof, span, wall = rng.uniform(0.04, 0.2), rng.uniform(0.2, 0.36), rng.choice(_WALLS)
        fill(roof, HORIZON, left, left + span, wall)
        fill(roof, roof + 0.015, left, left + span, wall * 0.6)
        for y in np.arange(roof + 0.04, HORIZON - 0.06, 0.075):
            for x in np.arange(left + 0.025, left + span - 0.045, 0.06):
                fill(y, y + 0.045, x, x + 0.032, np.array([62, 78, 98]) * rng.uniform(0.7, 1.5))
        left += span + rng.uniform(0, 0.05)
    fill(HORIZON, 0.5, 0, end, (88, 122, 66))
    fill(0.5, SHORE, 0, end, (158, 150, 138))
    for x in np.arange(0, end, 0.11):
        fill(0.5, SHORE, x, x + 0.005, (132, 125, 115))
    fill(SHORE - 0.015, SHORE, 0, end, (180, 177, 170))
    fill(SHORE, 1, 0, end, (70, 108, 134) if water else (98, 99, 104))
    if water:
        waves = picture[round(SHORE * height) :]
        waves += 16 * smooth_noise(rng, len(waves), width, height / 90, height / 16)[..., None]
    else:
        for x in np.arange(0.05, end, 0.3):
            fill(0.82, 0.835, x, x + 0.15, (186, 184, 170))

    leaves = np.zeros((height, width), np.float32)
    rows, columns = np.ogrid[:height, :width]
    ragged = smooth_noise(rng, height, width, height / 50, height / 50)
    radius = 0.2 if foliage else 0.1
    for x in np.arange(rng.uniform(0.1, 0.3), end, 0.5):
        fill(0.3, 0.48, x - 0.01, x + 0.01, (78, 60, 44))
        distance = np.hypot(rows / height - (0.38 - radius), columns / height - x) / radius
        leaves = np.maximum(leaves, np.clip(10 * (1 - distance + 0.08 * ragged), 0, 1))
    green = np.array([64, 106, 52]) * (1 + 0.25 * ragged[..., None])
    picture += leaves[..., None] * (green - picture)
    picture *= 1 + 0.055 * texture(rng, height, width, height / 10)[..., None]
    return picture.clip(0, 255), leaves.astype(np.float32)


def figure(rng: Generator, size: float, index: int) -> list[Array]:
    """Draw the poses of a person `size` pixels tall, or for every third index a car.

    Each is a sprite for `kernels.render.paste` that faces right.
    """
    paint = _PAINTS[index % len(_PAINTS)]
    if size < _SMALLEST_FIGURE:
        side = max(round(size), 1)
        return [_with_border(np.full((side, side, 4), (*paint, 1), np.float32))]
    if index % 3 == 0:
        return [_draw(_car(paint), size * 0.7, 2.3, rng.integers(2**32))]
    trousers, seed = rng.uniform(20, 60) * np.array([0.8, 0.9, 1.4]), rng.integers(2**32)
    swings = np.sin(np.arange(POSES) * math.pi / POSES)
    return [_draw(_person(paint, trousers, swing), size, 0.56, seed) for swing in swings]


#: A box with round corners, or a thick line: x0, y0, x1, y1, radius, colour, whether a box.
_Part = tuple[float, float, float, float, float, Array | tuple[int, int, int], bool]


def _person(shirt: Array, trousers: Array, swing: float) -> list[_Part]:
    return [
        (0.28, 0.55, 0.28 - 0.15 * swing, 0.93, 0.065, trousers * 0.8, False),
        (0.28, 0.55, 0.28 + 0.15 * swing, 0.93, 0.065, trousers, False),
        (0.28, 0.3, 0.28, 0.5, 0.125, shirt, False),
        (0.28, 0.28, 0.28 - 0.16 * swing, 0.54, 0.042, shirt * 0.75, False),
        (0.275, 0.09, 0.275, 0.09, 0.088, (52, 36, 28), False),
        (0.3, 0.12, 0.3, 0.125, 0.07, (214, 160, 126), False),
    ]


def _car(paint: Array) -> list[_Part]:
    wheels = [
        (x, 0.8, x, 0.8, radius, colour, False)
        for x in (0.5, 1.8)
        for radius, colour in ((0.2, (22, 22, 24)), (0.09, (190, 190, 195)))
    ]
    return [
        (0.6, 0.2, 1.5, 0.5, 0.19, paint, True),
        (0.14, 0.52, 2.16, 0.7, 0.13, paint, True),
        (0.6, 0.17, 0.96, 0.34, 0.06, (36, 50, 66), True),
        (1.15, 0.17, 1.5, 0.34, 0.06, (36, 50, 66), True),
        (2.16, 0.54, 2.22, 0.54, 0.05, (250, 238, 180), False),
        *wheels,
    ]


def _draw(parts: list[_Part], height: float, aspect: float, seed: int | np.integer) -> Array:
    shape = math.ceil(height), math.ceil(height * aspect)
    y, x = (np.indices(shape, np.float32) + 0.5) / height
    sprite = np.zeros((*shape, 4), np.float32)
    for x0, y0, x1, y1, radius, colour, is_box in parts:
        if is_box:
            distance = np.hypot(x - x.clip(x0, x1), y - y.clip(y0, y1))
        else:
            dx, dy = x1 - x0, y1 - y0
            along = (((x - x0) * dx + (y - y0) * dy) / (dx**2 + dy**2 or 1)).clip(0, 1)
            distance = np.hypot(x - x0 - along * dx, y - y0 - along * dy)
        cover = ((radius - distance) * height + 0.5).clip(0, 1)[..., None]
        sprite += cover * (np.array([*colour, 1], np.float32) - sprite)
    sprite[..., :3] *= (
        1 + 0.08 * texture(np.random.default_rng(seed), *shape, height / 3)[..., None]
    )
    return _with_border(sprite)


def shadow_of(sprite: Array, softness: float) -> Array:
    """Return the black sprite of a shadow that falls down and to the right from the feet."""
    cover = np.ascontiguousarray(sprite[..., -1:])
    height, width = cover.shape[:2]
    blur = round(softness * height / 12)
    rows, columns = np.indices((height // 2 + 1, width + height // 2), np.float32)
    flat = np.empty((*rows.shape, 1), np.float32)
    remap(cover, height - 2 - 2 * rows, columns - rows, flat)
    shade = flat[..., 0]
    for axis in (0, 1) if blur else ():
        shade = np.apply_along_axis(np.convolve, axis, shade, np.full(blur + 1, 1 / (blur + 1)))
    shadow = np.zeros((*shade.shape, sprite.shape[2]), np.float32)
    shadow[..., -1] = shade
    return _with_border(shadow)


def raindrop(height: int) -> Array:
    """Return the sprite of one faint, slanting streak in a frame of this height."""
    streak = (0.0, 0.0, 0.2, 1.0, 0.04, (225, 230, 238), False)
    return 0.4 * _draw([streak], max(height / 16, 2), 0.3, 0)


def _with_border(sprite: Array) -> Array:
    return np.pad(sprite, ((1, 1), (1, 1), (0, 0)))
