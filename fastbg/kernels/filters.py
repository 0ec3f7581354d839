"""Box filters."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, serial


@serial
def box_blur(plane: Array, radius: int, out: Array) -> None:
    """Write the mean over squares of side `2 * radius + 1`, repeating the edges."""
    height, width = plane.shape
    side = 2 * radius + 1
    padded = np.empty(width + side, np.float32)
    share = np.float32(1 / (side * side))
    for y in range(height):
        for x in range(len(padded)):
            padded[x] = 0
        for dy in range(-radius, radius + 1):
            row = min(max(y + dy, 0), height - 1)
            for x in range(width):
                padded[np.uint64(x + radius)] += plane[row, x] * share
        for x in range(radius):
            padded[x], padded[radius + width + x] = padded[radius], padded[radius + width - 1]
        for x in range(width):
            out[y, x] = padded[x]
        for dx in range(1, side):
            for x in range(width):
                out[y, x] += padded[np.uint64(x + dx)]


@serial
def box_blur_bytes(plane: Array, radius: int, out: Array) -> None:
    """Do `box_blur` in uint8, to within 2, and several times faster. `radius` is 1 to 127."""
    height, width = plane.shape
    side = 2 * radius + 1
    share = np.uint16(65535 // side + 1)
    column = np.zeros(width, np.uint16)
    padded, total = np.empty(width + side, np.uint16), np.empty(width, np.uint16)
    for dy in range(-radius - 1, radius):
        for x in range(width):
            column[x] += plane[min(max(dy, 0), height - 1), x]
    for y in range(height):
        enters, leaves = min(y + radius, height - 1), max(y - radius - 1, 0)
        for x in range(width):
            column[x] += plane[enters, x] - plane[leaves, x]
            padded[np.uint64(x + radius)] = np.uint32(np.uint32(column[x]) * np.uint32(share)) >> 16
        for x in range(radius):
            padded[x], padded[radius + width + x] = padded[radius], padded[radius + width - 1]
        for x in range(width):
            total[x] = padded[x]
        for dx in range(1, side, 2):
            for x in range(width):
                total[x] += padded[np.uint64(x + dx)] + padded[np.uint64(x + dx + 1)]
        for x in range(width):
            out[y, x] = np.uint32(np.uint32(total[x]) * np.uint32(share)) >> 16


@inner
def _either(first: Array, second: Array, out: Array) -> None:
    for i in range(len(second)):
        out[i] = first[i] | second[i]


@serial
def dilate(mask: Array, radius: int, value: int) -> None:
    """Give `value`, 0 or 1, to every pixel within `radius` of one that has it, in place."""
    height, width = mask.shape
    pitch = width + radius
    # With a margin after each row, a shift of the flat array cannot cross into the next row.
    space = np.zeros((2, (height + 2 * radius + 1) * pitch), np.uint8)
    front, flip = 0, np.uint8(1 - value)
    for y in range(height):
        first = np.uint64((y + radius) * pitch + radius)
        for x in range(width):
            space[0, first + np.uint64(x)] = mask[y, x] ^ flip
    for stride in (1, pitch):
        covered = 1
        while covered <= 2 * radius:  # each pass doubles the run of pixels that one covers
            step = min(covered, 2 * radius + 1 - covered)
            _either(space[front], space[front, step * stride :], space[1 - front])
            front = 1 - front
            covered += step
    for y in range(height):
        first = np.uint64(y * pitch)
        for x in range(width):
            mask[y, x] = space[front, first + np.uint64(x)] ^ flip
