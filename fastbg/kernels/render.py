"""Drawing, for generated scenes and overlays. Pictures are `(H, W, C)`, from 0 to 255."""

import math

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import serial


@serial
def paste(
    canvas: Array, labels: Array, sprite: Array, top: float, left: float, opacity: float, label: int
) -> None:
    """Lay a sprite at a fractional position, and label the pixels that it mostly covers.

    The sprite's last channel is its coverage, by which the others are already multiplied. It has
    a clear border of one pixel. With an `opacity` of 0 it only adds light. Label 0 marks nothing.
    """
    height, width, channels = canvas.shape
    row, column = math.ceil(top), math.ceil(left)
    down, right = np.float32(row - top), np.float32(column - left)
    a, b = (1 - down) * (1 - right), (1 - down) * right
    c, d = down * (1 - right), down * right
    for i in range(max(0, -row), min(sprite.shape[0] - 1, height - row)):
        near, far = sprite[i], sprite[i + 1]
        for j in range(max(0, -column), min(sprite.shape[1] - 1, width - column)):
            k = channels
            cover = a * near[j, k] + b * near[j + 1, k] + c * far[j, k] + d * far[j + 1, k]
            if cover == 0:
                continue
            if label and cover >= 0.5:
                labels[row + i, column + j] = label
            for k in range(channels):
                paint = a * near[j, k] + b * near[j + 1, k] + c * far[j, k] + d * far[j + 1, k]
                under = canvas[row + i, column + j, k]
                canvas[row + i, column + j, k] = under * (1 - opacity * cover) + paint


@serial
def remap(source: Array, rows: Array, columns: Array, out: Array) -> None:
    """Sample `source` bilinearly at the given positions, repeating its edges."""
    height, width, channels = source.shape
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            y = min(max(rows[i, j], np.float32(0)), np.float32(height - 1))
            x = min(max(columns[i, j], np.float32(0)), np.float32(width - 1))
            y0, x0 = np.uint32(y), np.uint32(x)
            y1, x1 = np.uint32(min(y0 + 1, height - 1)), np.uint32(min(x0 + 1, width - 1))
            down, right = y - np.float32(y0), x - np.float32(x0)
            for k in range(channels):
                near = source[y0, x0, k] + right * (source[y0, x1, k] - source[y0, x0, k])
                far = source[y1, x0, k] + right * (source[y1, x1, k] - source[y1, x0, k])
                out[i, j, k] = near + down * (far - near)


@serial
def expose(light: Array, noise: Array, offsets: Array, out: Array) -> None:
    """Round each row of `light` to 8 bits, after adding the `noise` that starts at its offset."""
    for i in range(out.shape[0]):
        grain, row, pixels = noise[offsets[i] :], light[i], out[i]
        for j in range(len(pixels)):
            value = row[j] + grain[j] + np.float32(0.5)
            pixels[j] = np.int32(min(max(value, np.float32(0)), np.float32(255)))


@serial
def tint(picture: Array, mask: Array, colour: Array) -> None:
    """Paint the outline of `mask` on an 8-bit RGB picture, and mix a quarter into its inside."""
    height, width = mask.shape
    for i in range(height):
        above, row, below = mask[max(i - 1, 0)], mask[i], mask[min(i + 1, height - 1)]
        for j in range(width):
            if row[j]:
                inside = above[j] & below[j] & row[max(j - 1, 0)] & row[min(j + 1, width - 1)]
                for k in range(3):
                    mixed = (3 * picture[i, j, k] + colour[k]) >> 2
                    picture[i, j, k] = mixed if inside else colour[k]
