"""Named regions and ignored areas, from polygons, masks, text files and images."""

import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import real_array, require_frame_size
from fastbg.activity.outlines import read_outlines
from fastbg.errors import InputError

#: A file, a polygon or a boolean mask; a list of those; or polygons and masks by name.
type Areas = str | os.PathLike[str] | Mapping[str, ArrayLike] | Sequence[ArrayLike] | Array

#: The name that marks an ignored area among regions, in any letter case.
IGNORE = "ignore"
_IMAGE_SUFFIXES = {".png", ".bmp", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".webp", ".pgm"}
_EXAMPLE = "write a name, a colon and x,y corners, as in 'door: 10,20 90,20 90,70'"
#: A mask image has at most this many flat colours. One with more is anti-aliased or compressed.
_MAX_COLOURS = 256
#: More than the wells of any plate. An image with more patches is a photograph.
MAX_PATCHES = 2048


@dataclass(frozen=True)
class Zones:
    """Which region each pixel of a mask belongs to."""

    names: tuple[str, ...]
    watched: Array  #: `(H, W)` uint8, 1 inside a region that is not ignored
    index: Array  #: `(H, W)` int32 into `names`; empty if there is one region
    scale: tuple[float, float]  #: the video's pixels to one of the mask's, down and across

    @classmethod
    def of(
        cls,
        shape: tuple[int, ...],
        regions: Areas | None,
        ignore: Areas | None,
        source_shape: tuple[int, ...],
    ) -> Zones:
        """Draw the areas, given in `source_shape`'s pixels. The smaller region wins an overlap."""
        if len(shape) != 2 or min(shape) < 1:
            raise InputError(f"shape is {shape}; pass the masks' (height, width)")
        require_frame_size(*shape)
        allowed, members = np.ones(shape, bool), dict[str, Array]()
        for name, pixels in _pixels_of(regions, shape, source_shape):
            if name.casefold() == IGNORE:
                allowed.flat[pixels] = False
            else:
                members[name] = np.union1d(members[name], pixels) if name in members else pixels
        for _, pixels in _pixels_of(ignore, shape, source_shape):
            allowed.flat[pixels] = False
        names = tuple(members) or ("",)
        index = np.full(shape, -1 if members else 0, np.int32)
        for number, pixels in sorted(enumerate(members.values()), key=lambda item: -len(item[1])):
            index.flat[pixels] = number
        watched = allowed & (index >= 0)
        visible = np.bincount(index[watched], minlength=len(names))
        if not visible.all():
            name = names[visible.argmin()]
            raise InputError(
                f"nothing is left of {f'region {name!r}' if name else 'the frame'} outside the "
                "ignored areas and smaller regions; redraw them"
            )
        scale = source_shape[0] / shape[0], source_shape[1] / shape[1]
        return cls(names, watched.view(np.uint8), index if len(names) > 1 else index[:0], scale)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.watched.shape

    @property
    def source_shape(self) -> tuple[int, ...]:
        return tuple(
            round(side * scale) for side, scale in zip(self.shape, self.scale, strict=True)
        )

    def numbers(self) -> Array:
        """Return each pixel's index into `names`, or -1 where it is not watched."""
        return np.where(self.watched, self.index if self.index.size else 0, -1)

    def are_apart(self) -> bool:
        """Tell whether there are several regions, of which no two touch."""
        numbers = self.numbers()
        pairs = (numbers[1:], numbers[:-1]), (numbers[:, 1:], numbers[:, :-1])
        touching = any(((a != b) & (a >= 0) & (b >= 0)).any() for a, b in pairs)
        return len(self.names) > 1 and not touching

    @cached_property
    def digest(self) -> int:
        """A checksum, to notice that a resumed run has other regions."""
        described = repr((self.names, self.shape)).encode()
        return zlib.crc32(described + self.watched.tobytes() + self.index.tobytes())


def _pixels_of(
    areas: Areas | None, shape: tuple[int, ...], source_shape: tuple[int, ...]
) -> Iterator[tuple[str, Array]]:
    """Yield each area's name and the flat indices of its pixels."""
    origin = f"{areas}: " if isinstance(areas, str | os.PathLike) else ""
    size = f"{source_shape[1]}x{source_shape[0]}"
    for name, given in _named(areas):
        area = real_array(given, f"region {name!r}")
        if area.shape in (shape, source_shape[:2]) and (area.dtype == bool or area.shape[1] != 2):
            rows, columns = (
                ((np.arange(new) + 0.5) * old / new).astype(int)
                for new, old in zip(shape, area.shape, strict=True)
            )
            inside = area[rows][:, columns]
        elif area.ndim == 2 and area.shape[1] == 2 and len(area) > 1 and np.isfinite(area).all():
            inside = _fill(area * (np.array(shape) / source_shape[:2])[::-1], shape)
        else:
            raise InputError(
                f"{origin}region {name!r} has shape {area.shape}; "
                f"give it as (x, y) corners, or as a mask of the frame's size, {size}"
            )
        if np.count_nonzero(inside) <= (area.dtype.kind == "f" and area.max() <= 1):
            raise InputError(
                f"{origin}region {name!r} covers nothing of the {size} frame; "
                "give x,y in pixels from the top left corner"
            )
        yield name, np.flatnonzero(inside)


def _named(areas: Areas | None) -> Iterator[tuple[str, ArrayLike]]:
    if isinstance(areas, str | os.PathLike):
        path = Path(areas)
        if path.suffix.lower() in _IMAGE_SUFFIXES:
            yield from _read_painted(path)
        else:
            yield from (outline[:2] for outline in read_outlines(path, "region", _EXAMPLE))
    elif isinstance(areas, Mapping):
        yield from ((str(name), area) for name, area in areas.items())
    elif areas is not None and len(areas):
        several = isinstance(areas[0], str | os.PathLike) or np.ndim(areas[0]) > 1
        items: Any = areas if several else [areas]
        for number, area in enumerate(items, 1):
            yield from (
                _named(area) if isinstance(area, str | os.PathLike) else [(str(number), area)]
            )


def polygons_in(areas: Areas | None) -> list[tuple[str, Array]]:
    """Return the named polygons of a text file, or none for areas in any other form."""
    if not isinstance(areas, str | os.PathLike) or Path(areas).suffix.lower() in _IMAGE_SUFFIXES:
        return []
    return [(name, _polygon(np.asarray(corners))) for name, corners in _named(areas)]


def _polygon(corners: Array) -> Array:
    """Two corners make a rectangle."""
    if len(corners) > 2:
        return corners
    (x0, y0), (x1, y1) = corners
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])


def _fill(corners: Array, shape: tuple[int, ...]) -> Array:
    """Mark the pixels whose centres lie in a polygon."""
    corners = _polygon(corners)
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    centres = np.arange(shape[0]) + 0.5
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        rows = np.flatnonzero((y0 <= centres) != (y1 <= centres))
        x = x0 + (centres[rows] - y0) * (x1 - x0) / (y1 - y0)
        crossings[rows, np.ceil(x - 0.5).clip(0, shape[1]).astype(int)] ^= True
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def _read_painted(path: Path) -> Iterator[tuple[str, Array]]:
    """Yield one area for each flat colour but black or, with one colour, for each patch."""
    from scipy import ndimage

    from fastbg.io.images import read_image

    drawn = np.atleast_3d(read_image(path, on_black=True))
    picture = np.broadcast_to(drawn, (*drawn.shape[:2], 3)).astype(np.int64)
    colours, paint = np.unique(picture @ [1 << 32, 1 << 16, 1], return_inverse=True)
    flat = ndimage.minimum_filter(paint, 3) == ndimage.maximum_filter(paint, 3)
    painted = np.flatnonzero(colours)
    if 1 < len(painted) <= _MAX_COLOURS and np.isin(painted, paint[flat]).all():
        patches, numbers = paint, painted
    else:
        brightness = picture.max(axis=-1)
        patches, count = ndimage.label(2 * brightness > brightness.max(), np.ones((3, 3)))
        numbers = np.arange(1, count + 1)
    if not 0 < len(numbers) <= MAX_PATCHES:
        raise InputError(
            f"{path} has {len(numbers)} bright patches; "
            f"paint 1 to {MAX_PATCHES} areas on black, in white or in flat colours"
        )
    first_pixel = np.unique(patches, return_index=True)[1][-len(numbers) :]
    for name, number in enumerate(numbers[first_pixel.argsort()], 1):
        yield str(name), patches == number
