"""Pictures for people: 8-bit views, mask overlays, contact sheets and the notebook preview."""

import io
import math
from collections.abc import Sequence

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import value_range
from fastbg.kernels.render import tint

#: Magenta, which few scenes contain.
HIGHLIGHT = (255, 0, 200)
#: The longer side of a picture on a contact sheet, and the height of its caption, in pixels.
_TILE, _CAPTION = 320, 22
#: The preview picks the busiest of about this many frames.
_PREVIEW_CANDIDATES = 64


def display_range(frames: Array) -> tuple[float, float]:
    """Return the values to show as black and white: 0 and 255 for uint8, else the data's range."""
    return (0.0, 255.0) if frames.dtype == np.uint8 else value_range(frames)


def to_rgb(picture: Array, levels: tuple[float, float] | None = None) -> Array:
    """Return a new `(H, W, 3)` uint8 view of an `(H, W)` or `(H, W, C)` picture of any dtype.

    Args:
        picture: Three or four channels show as RGB, one or two as the first in grey. NaN is black.
        levels: The values of black and white. Take them once for a video, from `display_range`.
    """
    black, white = levels or display_range(picture)
    shown = np.atleast_3d(picture)
    shown = shown[..., : 3 if shown.shape[2] >= 3 else 1]
    if shown.dtype != np.uint8 or (black, white) != (0, 255):
        scaled = (shown - np.float32(black)) * np.float32(255 / ((white - black) or 1))
        shown = (np.fmin(np.fmax(scaled, 0), 255) + 0.5).astype(np.uint8)
    return shown.copy() if shown.shape[2] == 3 else np.dstack([shown] * 3).copy()


def overlay(frame: Array, mask: Array, levels: tuple[float, float] | None = None) -> Array:
    """Return `to_rgb(frame, levels)` with an `(H, W)` mask tinted and outlined."""
    picture = to_rgb(frame, levels)
    tint(picture, np.broadcast_to(mask, picture.shape[:2]).astype(bool, "C"), np.array(HIGHLIGHT))
    return picture


def contact_sheet(rows: Sequence[Sequence[tuple[str, Array]]]) -> bytes:
    """Return a PNG of rows of captioned `(H, W, 3)` uint8 pictures, all of one size."""
    from PIL import Image, ImageDraw

    height, width = rows[0][0][1].shape[:2]
    zoom = _TILE / max(height, width)
    size = math.ceil(width * zoom), math.ceil(height * zoom)
    across, down = size[0] + 4, size[1] + _CAPTION
    sheet = Image.new("RGB", (across * max(map(len, rows)), down * len(rows)), "white")
    pen = ImageDraw.Draw(sheet)
    for i, row in enumerate(rows):
        for j, (caption, picture) in enumerate(row):
            sheet.paste(Image.fromarray(picture).resize(size), (j * across, i * down + _CAPTION))
            pen.text((j * across + 2, i * down + 3), caption, fill="black", font_size=14)
    sheet.save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


def busiest_frame(masks: Array) -> int:
    """Return the number of a frame with much foreground, from a sample of `(T, H, W)` masks."""
    sample = range(0, len(masks), math.ceil(len(masks) / _PREVIEW_CANDIDATES))
    return max(sample, key=lambda t: np.count_nonzero(masks[t]))


def preview(video: Array, still: Array, masks: Array) -> bytes:
    """Return a PNG of a busy frame, the still image and that frame's mask. Time comes first."""
    t = busiest_frame(masks)
    levels = display_range(video[t])
    frame = f"frame {t}", to_rgb(video[t], levels)
    mask = "mask", overlay(video[t], masks[t], levels)
    return contact_sheet([[frame, ("still", to_rgb(still, levels)), mask]])
