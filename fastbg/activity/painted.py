"""Regions from a picture: paint on a plain ground, or on a picture of the scene."""

from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
from scipy import ndimage

from fastbg._core.arrays import Array
from fastbg.errors import InputError
from fastbg.io.images import read_image
from fastbg.io.reader import resized

#: More than the wells of any plate.
MAX_PATCHES = 2048
#: Differences of colour, in the channel that differs most, of 255. Compression leaves flat paint
#: within the first, and its edges within the second.
_FLAT, _RINGING = 6, 40
#: Paint differs by this much from the scene under it, and from what lies around it.
_DISTINCT = 20
#: With no scene to compare, paint is known by a colour that is this far from grey.
_VIVID = 60
#: In a compressed picture it must be this far. A duller area, of this share of it, is in doubt.
_BRIGHT, _TELLING = 110, 0.01
#: Pixels. A stroke is at least this long, and compression spoils this much around an edge.
_STROKE, _BLOCK = 9, 16
#: Pixels. Paint that is nowhere this wide is a line, and no area.
_THIN = 5
#: The most colours that are looked for, unless the picture has none but flat ones.
_MOST_COLOURS = 64
#: A picture is of the scene if this share of it has a grain that no edge explains.
_GRAINY = 0.02
#: A closed stroke that covers less than this share of its shape is an outline.
_OUTLINE = 0.4
_LOSSY = {".jpg", ".jpeg", ".webp"}
_EIGHT = np.ones((3, 3), bool)


def read_painted(
    path: Path, scene: Callable[[], Array] | None, shapes: Collection[tuple[int, ...]]
) -> Array:
    """Return each pixel's region, from 1 in order of their first pixels, or 0.

    Each colour is a region or, if there is only one, each patch of it.
    """
    stored, opaque = np.atleast_3d(read_image(path, alpha=True)), None
    if stored.shape[2] in (2, 4):
        stored, alpha = stored[..., :-1], stored[..., -1]
        opaque = alpha > alpha.max() / 2 if alpha.min() < alpha.max() / 2 else None
    height, width = stored.shape[:2]
    if (height, width) not in shapes:
        expected = " or ".join(f"{shape[1]}x{shape[0]}" for shape in sorted(shapes))
        raise InputError(f"{path} is {width}x{height}; paint on a picture of {expected}")
    stored = np.broadcast_to(stored, (height, width, 3))
    scale = 1 if stored.dtype == np.uint8 else 255 / max(stored.max(), 1)
    picture = np.nan_to_num(stored * np.float32(scale)).astype(np.int16)
    paint = _exact(stored, opaque)
    below = resized(scene(), (width, height)).astype(np.int16) if scene else None
    if opaque is None and _shows_scene(picture, below, flat=paint is not None):
        paint = _on_scene(picture, below, path)
    elif paint is None:
        paint = _on_ground(picture, opaque)
    if len(np.unique(paint[paint > 0])) == 1:
        paint = ndimage.label(paint, _EIGHT)[0]
    numbers, firsts = np.unique(paint, return_index=True)
    ordered = numbers[numbers > 0][firsts[numbers > 0].argsort()]
    if not 0 < len(ordered) <= MAX_PATCHES:
        raise InputError(
            f"{path} has {len(ordered)} painted areas; paint 1 to {MAX_PATCHES}, "
            "in opaque, flat colours that stand out from what is around them"
        )
    names = np.zeros(numbers[-1] + 1, np.int32)
    names[ordered] = np.arange(1, len(ordered) + 1)
    return names[paint]


def _distance(picture: Array, other: Array | int) -> Array:
    red, green, blue = np.moveaxis(np.abs(picture - other), -1, 0)
    return np.maximum(np.maximum(red, green), blue)


def _spread(picture: Array, *window: int) -> Array:
    """Return how far the colours in a window around each pixel are apart."""
    size = (*window, 1)
    return _distance(ndimage.maximum_filter(picture, size), ndimage.minimum_filter(picture, size))


def _rim(mask: Array) -> Array:
    return np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])


def _lies_on_white(white: Array, black: Array) -> bool:
    """Black is the ground, unless white holds the rim and most patches of black keep off it."""
    if _rim(white).mean() < 0.5 or white.all():
        return False
    patches, count = ndimage.label(black, _EIGHT)
    return not count or 2 * np.count_nonzero(np.unique(_rim(patches))) < count


def _exact(stored: Array, opaque: Array | None) -> Array | None:
    """Return a number for each colour but the ground's, if each is flat somewhere."""
    codes = stored.astype(np.int64) @ [1 << 40, 1 << 20, 1]
    colours, paint = np.unique(
        codes if opaque is None else (codes + 1) * opaque, return_inverse=True
    )
    flat = ndimage.minimum_filter(paint, 3) == ndimage.maximum_filter(paint, 3)
    has_core = np.bincount(paint[flat], minlength=len(colours)) > 0
    if len(colours) > 2 and not has_core[colours > 0].all():
        return None
    ground = colours[paint] == 0
    if opaque is None:
        top = np.iinfo(stored.dtype).max if stored.dtype.kind == "u" else 1
        white = stored.min(axis=2) >= 0.95 * top
        ground = white if _lies_on_white(white, ground) else ground
    return np.where(ground, 0, paint + 1)


def _shows_scene(picture: Array, below: Array | None, *, flat: bool) -> bool:
    if below is not None:
        # A drawing agrees with the scene by chance only where that is black or white.
        telling = (_distance(below, 0) > _RINGING) & (_distance(below, 255) > _RINGING)
        if telling.any() and (_distance(picture, below)[telling] < _DISTINCT).mean() > 0.5:
            return True
    if flat:
        return False
    spread = _spread(picture, 3, 3)
    near_edge = ndimage.maximum_filter(spread > _RINGING, 2 * _BLOCK + 1)
    plain = np.minimum(_distance(picture, 0), _distance(picture, 255)) <= _FLAT
    return bool(((spread > 0) & ~near_edge).mean() > _GRAINY or plain.mean() < _GRAINY)


def _palette(colours: Array, tolerance: int) -> list[Array]:
    """Return the commonest of `(n, 3)` colours, each further than `tolerance` from the others."""
    codes, counts = np.unique(colours.astype(int) @ [1 << 16, 1 << 8, 1], return_counts=True)
    left = (codes[np.argsort(-counts, kind="stable"), None] >> [16, 8, 0] & 255).astype(np.int16)
    palette: list[Array] = []
    while len(left) and len(palette) < _MOST_COLOURS:
        palette.append(left[0])
        left = left[_distance(left, left[0]) > tolerance]
    return palette


def _on_ground(picture: Array, opaque: Array | None) -> Array:
    """Give each pixel the nearest flat colour. Edges are blends, and go with their neighbours."""
    white, black = (_distance(picture, level) < 128 for level in (255, 0))
    on_white = _lies_on_white(white, black & (_distance(picture, 0) < _RINGING))
    # What is transparent gets a colour that no paint has.
    ground = np.full(3, 255 * on_white if opaque is None else -1000, np.int16)
    picture = picture if opaque is None else np.where(opaque[..., None], picture, ground)
    away = _distance(picture, ground)
    cores = (_spread(picture, 3, 3) <= _FLAT) & (away > _RINGING)
    cores = cores if cores.any() else 2 * away > away.max()
    palette = [ground, *_palette(picture[cores], _RINGING)]
    nearest, least = np.zeros(away.shape, int), away
    for number, colour in enumerate(palette[1:], 1):
        distance = _distance(picture, colour)
        nearest[distance < least], least = number, np.minimum(least, distance)
    sure = nearest == 0
    for number in range(1, len(palette)):
        own = nearest == number
        sure |= ndimage.binary_propagation(own & cores, mask=own)
    rows, columns = ndimage.distance_transform_edt(
        ~sure, return_distances=False, return_indices=True
    )
    return nearest[rows, columns]


def _on_scene(picture: Array, below: Array | None, path: Path) -> Array:
    """Paint is flat, has sharp edges, and is not what the scene has there."""
    lossy = path.suffix.lower() in _LOSSY
    evenness, tolerance, blur = (_DISTINCT, _RINGING, 3) if lossy else (0, 0, 1)
    new = (
        np.ptp(picture, axis=2) > _VIVID if below is None else _distance(picture, below) > _DISTINCT
    )
    strokes = np.minimum(_spread(picture, 1, _STROKE), _spread(picture, _STROKE, 1)) <= evenness
    strokes = new & (strokes | (_spread(picture, 3, 3) <= evenness // 2))
    paint, taken = np.zeros(new.shape, int), np.zeros(new.shape, bool)
    for number, colour in enumerate(_palette(picture[strokes], tolerance), 1):
        distance = _distance(picture, colour)
        like = distance <= tolerance
        if lossy and below is not None:  # a thin stroke has lost much of its colour
            like = new & (3 * distance < 2 * _distance(below, colour)) | like
        patches = ndimage.label(like & ~taken, _EIGHT)[0]
        boxes = ndimage.find_objects(patches)
        for patch in np.unique(patches[strokes & (distance <= tolerance) & (patches > 0)]):
            box = boxes[patch - 1]
            if max(side.stop - side.start for side in box) < _STROKE:
                continue
            window = tuple(slice(max(s.start - blur - 1, 0), s.stop + blur + 1) for s in box)
            own = patches[window] == patch
            fringe = ndimage.maximum_filter(own, 2 * blur + 1)
            around = distance[window][ndimage.maximum_filter(fringe, 3) & ~fringe]
            sharp = around.size and np.median(around) > tolerance + _DISTINCT
            even = np.median(distance[window][own]) <= tolerance
            if not (sharp and even and new[window][own].mean() > 0.5):
                continue
            if lossy and np.ptp(colour) < _BRIGHT:
                if ndimage.binary_fill_holes(own).sum() > _TELLING * new.size:
                    raise InputError(
                        f"{path}: compression hides whether the area near {box[1].start},"
                        f"{box[0].start} is paint; save it as PNG, or paint in brighter colours"
                    )
                continue
            filled = ndimage.binary_fill_holes(own)
            if ndimage.minimum_filter(filled, _THIN).any():
                shape = filled if own.sum() < _OUTLINE * filled.sum() else own
                paint[window][shape & (paint[window] == 0)] = number
                taken[window] |= fringe
            elif max(own.shape) > max(new.shape) / 5:
                raise InputError(
                    f"{path}: the stroke near {box[1].start},{box[0].start} encloses nothing; "
                    "close it or fill it, in a colour that stands out, and save it as PNG"
                )
    return paint
