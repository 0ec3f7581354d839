"""Named regions and ignored areas, from polygons, masks, text files and images."""

import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import real_array, require_frame_size
from fastbg.activity.outlines import check_reach, read_outlines
from fastbg.errors import InputError

#: A file, a polygon or a boolean mask; a list of those; or polygons and masks by name.
type Areas = str | os.PathLike[str] | Mapping[str, ArrayLike] | Sequence[ArrayLike] | Array

#: Returns the video's scene as 8-bit RGB, to tell it from what is painted on it.
type Scene = Callable[[], Array]

#: A name; an area or a painted picture; and for one from a text file, the start of a message.
type _Named = tuple[str, ArrayLike | Path, str]

#: The name that marks an ignored area among regions, in any letter case.
IGNORE = "ignore"
_IMAGE_SUFFIXES = {".png", ".bmp", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".webp", ".pgm"}
_EXAMPLE = "write a name, a colon and x,y corners, as in 'door: 10,20 90,20 90,70'"


@dataclass(frozen=True)
class Zones:
    """Which region each pixel of a mask belongs to."""

    names: tuple[str, ...]
    watched: Array  #: `(H, W)` uint8, 1 inside a region that is not ignored
    index: Array  #: `(H, W)` int32 into `names`; empty if there is one region
    scale: tuple[float, float]  #: the video's pixels to one of the mask's, down and across
    #: The named polygons of `regions` and of `ignore`, if they are text files.
    outlines: dict[str, list[tuple[str, Array]]]

    @classmethod
    def of(
        cls,
        shape: tuple[int, ...],
        regions: Areas | None,
        ignore: Areas | None,
        source_shape: tuple[int, ...],
        scene: Scene | None = None,
    ) -> Zones:
        """Draw the areas, given in `source_shape`'s pixels. The smaller region wins an overlap."""
        if len(shape) != 2 or min(shape) < 1:
            raise InputError(f"shape is {shape}; pass the masks' (height, width)")
        require_frame_size(*shape)
        named = {"regions": list(_named(regions)), "ignore": list(_named(ignore))}
        allowed, members = np.ones(shape, bool), dict[str, Array]()
        for name, pixels in _pixels_of(named["regions"], shape, source_shape, scene):
            if name.casefold() == IGNORE:
                allowed.flat[pixels] = False
            else:
                members[name] = np.union1d(members[name], pixels) if name in members else pixels
        for _, pixels in _pixels_of(named["ignore"], shape, source_shape, scene):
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
        outlines = {
            option: [(name, _polygon(np.asarray(area))) for name, area, origin in areas if origin]
            for option, areas in named.items()
        }
        index = index if len(names) > 1 else index[:0]
        return cls(names, watched.view(np.uint8), index, scale, outlines)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.watched.shape

    @property
    def source_shape(self) -> tuple[int, ...]:
        return tuple(
            round(side * scale) for side, scale in zip(self.shape, self.scale, strict=True)
        )

    @cached_property
    def _is_whole(self) -> bool:
        return bool(self.watched.all())

    def within(self, masks: Array) -> Array:
        """Return boolean or uint8 masks without what is not watched."""
        return masks if self._is_whole else masks & self.watched.view(masks.dtype)

    def numbers(self) -> Array:
        """Return each pixel's index into `names`, or -1 where it is not watched."""
        return np.where(self.watched, self.index if self.index.size else 0, -1)

    def walled(self) -> Zones:
        """Leave a line of pixels unwatched where two regions touch, so that no blob is in both."""
        from scipy import ndimage

        numbers = self.numbers()
        return replace(self, watched=self.watched & (ndimage.maximum_filter(numbers, 3) == numbers))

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
    areas: list[_Named], shape: tuple[int, ...], source_shape: tuple[int, ...], scene: Scene | None
) -> Iterator[tuple[str, Array]]:
    """Yield each area's name and the flat indices of its pixels."""
    size = f"{source_shape[1]}x{source_shape[0]}"
    for name, given, origin in areas:
        if isinstance(given, Path):
            yield from _painted(given, shape, source_shape, scene)
            continue
        area, what = real_array(given, f"region {name!r}"), f"{origin}region {name!r}"
        if area.shape in (shape, source_shape[:2]) and (area.dtype == bool or area.shape[1] != 2):
            pixels = np.flatnonzero(_sampled(area, shape))
        elif area.ndim == 2 and area.shape[1] == 2 and len(area) > 1 and np.isfinite(area).all():
            pixels = _fill(area * (np.array(shape) / source_shape[:2])[::-1], shape)
            if len(pixels) > 1:
                check_reach(area, source_shape, what, strict=bool(origin))
        else:
            raise InputError(
                f"{what} has shape {area.shape}; "
                f"give it as (x, y) corners, or as a mask of the frame's size, {size}"
            )
        if len(pixels) <= (area.dtype.kind == "f" and area.max() <= 1):
            raise InputError(
                f"{what} covers nothing of the {size} frame; "
                "give x,y in pixels from the top left corner"
            )
        yield name, pixels


def _sampled(picture: Array, shape: tuple[int, ...]) -> Array:
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip(shape, picture.shape, strict=True)
    )
    return picture[rows][:, columns]


def _painted(
    path: Path, shape: tuple[int, ...], source_shape: tuple[int, ...], scene: Scene | None
) -> Iterator[tuple[str, Array]]:
    from fastbg.activity.painted import read_painted

    labels = read_painted(path, scene, {shape, source_shape[:2]})
    numbers = _sampled(labels, shape).ravel()
    painted = np.flatnonzero(numbers)
    sizes = np.bincount(numbers, minlength=labels.max() + 1)[1:]
    if not sizes.all():
        raise InputError(f"{path}: region {sizes.argmin() + 1} vanishes at this size; enlarge it")
    grouped = painted[np.argsort(numbers[painted], kind="stable")]
    for name, pixels in enumerate(np.split(grouped, sizes.cumsum()[:-1]), 1):
        yield str(name), pixels


def _named(areas: Areas | None) -> Iterator[_Named]:
    if isinstance(areas, str | os.PathLike):
        path = Path(areas)
        if path.suffix.lower() in _IMAGE_SUFFIXES:
            yield "", path, ""
        else:
            outlines = read_outlines(path, "region", _EXAMPLE)
            yield from ((name, corners, f"{path}: ") for name, corners, _ in outlines)
    elif isinstance(areas, Mapping):
        yield from ((str(name), area, "") for name, area in areas.items())
    elif areas is not None and len(areas):
        several = isinstance(areas[0], str | os.PathLike) or np.ndim(areas[0]) > 1
        items: Any = areas if several else [areas]
        for number, area in enumerate(items, 1):
            is_file = isinstance(area, str | os.PathLike)
            yield from _named(area) if is_file else [(str(number), area, "")]


def _polygon(corners: Array) -> Array:
    """Two corners make a rectangle."""
    if len(corners) > 2:
        return corners
    (x0, y0), (x1, y1) = corners
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])


def _fill(corners: Array, shape: tuple[int, ...]) -> Array:
    """Return the flat indices of the pixels whose centres lie in a polygon."""
    corners = _polygon(corners)
    left, top = np.floor(corners.min(axis=0)).clip(0, shape[::-1]).astype(int)
    right, bottom = np.ceil(corners.max(axis=0)).clip(0, shape[::-1]).astype(int)
    crossings = np.zeros((bottom - top, right - left + 1), bool)
    centres = np.arange(top, bottom) + 0.5
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        rows = np.flatnonzero((y0 <= centres) != (y1 <= centres))
        x = x0 + (centres[rows] - y0) * (x1 - x0) / (y1 - y0)
        crossings[rows, np.ceil(x - 0.5).clip(left, right).astype(int) - left] ^= True
    rows, columns = np.logical_xor.accumulate(crossings, axis=1)[:, :-1].nonzero()
    return (rows + top) * shape[1] + columns + left
