"""Measuring the blobs of a mask, and sharing one out among the objects that make it."""

import math
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, serial

#: One element of an array with named fields.
type Record = Any

#: A look is the mean of up to three channels in each of three bands, from top to bottom, and then
#: the logs of the area and of the length. What is not known is NaN.
COLOURS, LOOKS = 9, 11
#: The centroid, the number of pixels, their covariance and the zone that holds most of them.
SHAPE = [*((name, "f8") for name in ("x", "y", "area", "xx", "xy", "yy")), ("region", "i8")]
#: Pixel `(i, j)` spans `j` to `j + 1`, so its centre is at `j + 0.5`. The core is the centroid of
#: the pixels near the centroid, which a tail or a limb does not swing. `contrast` is how far the
#: blob stands out of both its sides, in the frame's units. Linking sets `parent` to the serial
#: number of the track that it broke from.
BLOB = np.dtype(
    [
        *((name, "f8") for name in ("left", "top", "right", "bottom")),
        *SHAPE,
        *((name, "f8") for name in ("core_x", "core_y", "contrast")),
        ("parent", "i8"),
        ("look", "f8", (LOOKS,)),
    ]
)

#: About the most pixels that tell a look, or a split.
_SAMPLES = 300
#: The rows, and the columns, along which a blob's contrast is measured.
_CHORDS = 3
#: The radius of the core, in roots of the area. A piece with this share of the whole moves it.
_CORE, _LIMB = 0.75, 0.2
#: The variance of a point that lies anywhere in one pixel.
_PIXEL = 1 / 12


@inner
def clear(blob: Record) -> None:
    blob.left = blob.top = math.inf
    blob.right = blob.bottom = blob.x = blob.y = blob.area = blob.xx = blob.xy = blob.yy = 0


@inner
def _add_span(blob: Record, y: float, x: float, length: float, weight: float) -> None:
    """Add pixels around `(x, y)` to the raw moments."""
    blob.area += weight
    blob.x += weight * x
    blob.y += weight * y
    blob.xx += weight * (x * x + length * length * _PIXEL)
    blob.xy += weight * x * y
    blob.yy += weight * (y * y + _PIXEL)


@inner
def _add_box(blob: Record, left: float, top: float, right: float, bottom: float) -> None:
    blob.left, blob.top = min(blob.left, left), min(blob.top, top)
    blob.right, blob.bottom = max(blob.right, right), max(blob.bottom, bottom)


@inner
def _centre(blob: Record) -> None:
    """Turn raw moments into the centroid and the covariance."""
    blob.x /= blob.area
    blob.y /= blob.area
    blob.xx = blob.xx / blob.area - blob.x * blob.x
    blob.xy = blob.xy / blob.area - blob.x * blob.y
    blob.yy = blob.yy / blob.area - blob.y * blob.y


@inner
def _axes(shape: Record) -> tuple[float, float]:
    """Return the mean of the covariance's two eigenvalues, and half their difference."""
    return (shape.xx + shape.yy) / 2, math.hypot((shape.xx - shape.yy) / 2, shape.xy)


@inner
def _note_size(blob: Record) -> None:
    mean, half = _axes(blob)
    blob.look[COLOURS], blob.look[COLOURS + 1] = math.log(blob.area), math.log(mean + half) / 2


@serial
def _find_cores(runs: Array, labels: Array, blobs: Array) -> None:
    areas = np.full(len(blobs), 1e-9)
    for run in range(len(runs)):
        blob = blobs[labels[run]]
        dy = runs[run, 0] + 0.5 - blob.y
        half = math.sqrt(max(_CORE**2 * blob.area - dy * dy, 0))
        start, stop = max(runs[run, 1] - blob.x, -half), min(runs[run, 2] - blob.x, half)
        length = max(stop - start, 0)
        areas[labels[run]] += length
        blob.core_x += length * (start + stop) / 2
        blob.core_y += length * dy
    for label in range(len(blobs)):
        blob = blobs[label]
        blob.core_x = blob.x + blob.core_x / areas[label]
        blob.core_y = blob.y + blob.core_y / areas[label]


@serial
def measure_blobs(runs: Array, labels: Array, zones: Array, blobs: Array) -> None:
    """Fill zeroed `blobs` from labelled runs. An empty `zones` means that there is one region."""
    lead = np.zeros(len(blobs), np.int64)  # Boyer and Moore's majority vote
    for label in range(len(blobs)):
        clear(blobs[label])
    for run in range(len(runs)):
        y, start, stop, label = runs[run, 0], runs[run, 1], runs[run, 2], labels[run]
        blob = blobs[label]
        _add_box(blob, float(start), float(y), float(stop), y + 1.0)
        _add_span(blob, y + 0.5, (start + stop) / 2, float(stop - start), float(stop - start))
        if not zones.size:
            continue
        for x in range(start, stop):
            if lead[label] == 0:
                blob.region = zones[y, x]
            lead[label] += 1 if zones[y, x] == blob.region else -1
    for label in range(len(blobs)):
        _centre(blobs[label])
        for i in range(COLOURS):
            blobs[label].look[i] = math.nan
        _note_size(blobs[label])
    _find_cores(runs, labels, blobs)


@inner
def join(blob: Record, piece: Record) -> None:
    """Make a piece part of a blob."""
    share, dx, dy = piece.area / (blob.area + piece.area), piece.x - blob.x, piece.y - blob.y
    blob.xx += share * (piece.xx - blob.xx + (1 - share) * dx * dx)
    blob.xy += share * (piece.xy - blob.xy + (1 - share) * dx * dy)
    blob.yy += share * (piece.yy - blob.yy + (1 - share) * dy * dy)
    blob.x, blob.y, blob.area = blob.x + share * dx, blob.y + share * dy, blob.area + piece.area
    _add_box(blob, piece.left, piece.top, piece.right, piece.bottom)
    _note_size(blob)
    if share > _LIMB:
        blob.core_x, blob.core_y = blob.x, blob.y


@inner
def stride_of(blob: Record) -> int:
    return 1 + int(math.sqrt(blob.area / _SAMPLES))


@inner
def band_of(shape: Record, y: float) -> int:
    below = (y - shape.y) / math.sqrt(shape.yy)
    return (below > -0.5) + (below > 0.5)


@inner
def _chord_contrast(mask: Array, frame: Array, y: int, first: int, stop: int) -> float:
    """Return how far a blob's pixels in a row stand out of both sides, or NaN if one is cut off."""
    margin, most = 2 + (stop - first) // 16, 0.0
    while first < stop and not mask[y, first]:
        first += 1
    while stop > first and not mask[y, stop - 1]:
        stop -= 1
    if first == stop or first < margin or stop + margin > mask.shape[1]:
        return math.nan
    for c in range(frame.shape[2]):
        sides = float(frame[y, first - margin, c]), float(frame[y, stop - 1 + margin, c])
        for part in range(1, 4):
            inside = float(frame[y, first + part * (stop - first) // 4, c])
            standing = max(inside - max(sides), min(sides) - inside)
            most = standing if standing > most else most
    return most


@serial
def _contrast(mask: Array, frame: Array, blob: Record) -> float:
    total, count, turned = 0.0, 0, frame.transpose((1, 0, 2))
    left, top, right, bottom = int(blob.left), int(blob.top), int(blob.right), int(blob.bottom)
    for chord in range(1, _CHORDS + 1):
        y, x = top + chord * (bottom - top) // 4, left + chord * (right - left) // 4
        for contrast in (
            _chord_contrast(mask, frame, y, left, right),
            _chord_contrast(mask.T, turned, x, top, bottom),
        ):
            if not math.isnan(contrast):
                total, count = total + contrast, count + 1
    return total / max(count, _CHORDS)


@serial
def measure_looks(runs: Array, labels: Array, mask: Array, frame: Array, blobs: Array) -> None:
    """Add to each blob its look and its contrast in an `(H, W, C)` frame."""
    counts, channels = np.zeros((len(blobs), COLOURS)), min(frame.shape[2], 3)
    sums = np.zeros((len(blobs), COLOURS))
    for run in range(len(runs)):
        y, label = runs[run, 0], labels[run]
        blob = blobs[label]
        stride, band = stride_of(blob), band_of(blob, y + 0.5)
        if y % stride:
            continue
        for x in range(runs[run, 1], runs[run, 2], stride):
            for c in range(channels):
                value = float(frame[y, x, c])
                if math.isfinite(value):
                    sums[label, 3 * band + c] += value
                    counts[label, 3 * band + c] += 1
    for label in range(len(blobs)):
        blob = blobs[label]
        blob.contrast = _contrast(mask, frame, blob)
        for i in range(COLOURS):
            blob.look[i] = sums[label, i] / counts[label, i]


@inner
def squared_distance(dx: float, dy: float, xx: float, xy: float, yy: float) -> float:
    """Return the squared Mahalanobis distance under a covariance."""
    return (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (xx * yy - xy * xy)


@inner
def _turn(shape: Record, seen: Record, gain: float) -> None:
    """Turn a shape's ellipse towards another's, and keep its axes."""
    mean, half = _axes(shape)
    cosine = (shape.xx - shape.yy) / 2 + gain * (seen.xx - seen.yy) / 2
    sine = shape.xy + gain * seen.xy
    unit = half / (math.hypot(cosine, sine) + 1e-9)
    shape.xx, shape.xy, shape.yy = mean + unit * cosine, unit * sine, mean - unit * cosine


@serial
def split_blob(points: Array, stride: int, inertia: float, turning: float, shapes: Array) -> Array:
    """Fit ellipses of known axes to a blob's `(n, 2)` sampled pixels, and return each one's part.

    `shapes` start where the objects are expected, and end where they are found. A pixel goes to the
    nearest, and also to any that it lies well within: objects pass over each other.
    """
    parts, expected = np.zeros(len(shapes), BLOB), shapes.copy()
    weights = np.empty(len(shapes))
    for _ in range(4):
        for k in range(len(shapes)):
            clear(parts[k])
        for x, y in points:
            total = 1e-300
            for k in range(len(shapes)):
                shape = shapes[k]
                distance = squared_distance(x - shape.x, y - shape.y, shape.xx, shape.xy, shape.yy)
                weights[k] = 1 / (1 + (distance / 3) ** 3)
                total += weights[k]
            for k in range(len(shapes)):
                weight = max(weights[k] / total, weights[k])
                _add_span(parts[k], y, x, 1.0, weight * stride * stride + 1e-9)
                if weight > 0.4:
                    _add_box(parts[k], x - 0.5, y - 0.5, x + 0.5, y + 0.5)
        for k in range(len(shapes)):
            shape, part = shapes[k], parts[k]
            _centre(part)
            trust = part.area / (part.area + inertia * shape.area)
            shape.x = expected[k].x + trust * (part.x - expected[k].x)
            shape.y = expected[k].y + trust * (part.y - expected[k].y)
            _turn(shape, part, turning)
    return parts
