"""Reading TIFF stacks, one frame at a time."""

import logging
import math
import re
import struct
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile

from fastbg._core.arrays import Array
from fastbg._core.clip import MAX_CHANNELS, frame_layout
from fastbg.errors import InputError, VideoError
from fastbg.io.reader import Entry, Look, Reader, reading, upright
from fastbg.io.tiff_metadata import calibration, scanimage_channels

#: The kinds of series to which other programs may have appended pages.
_APPENDABLE = {"generic", "uniform", "shaped", "imagej"}
#: TIFF's codes for a fourth sample that is alpha.
_ALPHA = ((1,), (2,))
#: The most bytes of padding before a page's index.
_ALIGNMENT = 16


@contextmanager
def _unlogged() -> Iterator[None]:
    """Hold back what tifffile logs from this thread: the reader reports damage itself."""
    thread = threading.get_ident()

    def from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    tifffile.logger().addFilter(from_elsewhere)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(from_elsewhere)


@contextmanager
def _opened(handle: Any) -> Iterator[None]:
    with closing(handle) if handle.closed else nullcontext():
        handle.open()
        yield


def _open(path: Path) -> Any:
    file = tifffile.TiffFile(path)
    if file.is_scanimage and not file.is_bigtiff:  # tifffile would guess where its pages lie
        file.close()
        file = tifffile.TiffFile(path, is_scanimage=False)
    if file.is_ome and len(file.pages) == 1:  # one plane, whatever it says of the files beside it
        file.is_ome = False
    return file


class _Layout(NamedTuple):
    """How a series' values, in the order that they are stored, make frames."""

    frames: int
    blocks: int  #: the channels, if each has its own run of frames, or else 1
    shape: tuple[int, ...]  #: of one frame's values
    channel_axis: int | None


class TiffReader(Reader):
    """Plain, ImageJ, OME and microscopes' stacks, in their own dtype, with up to four channels.

    Attributes:
        channels: Of a frame as it is stored.
        may_be_channels: Whether its few frames lie along an axis that nobody named.
        files: All that the series lies in.
    """

    count: int

    def __init__(self, path: Path, look: Look) -> None:
        super().__init__(str(path), look)
        self.path, self.files = path, {path}
        self._opaque: bool | None = None
        with reading(path, "TIFF"), _unlogged(), _open(path) as file:
            self._pages(file)
            unnamed = file.series[self._series].axes in ("QYX", "IYX")
            self.may_be_channels = unnamed and 1 < self.count <= MAX_CHANNELS
            self.rate, self._times, self.pixel_size = calibration(file, self._series, self.count)

    def _pages(self, file: Any) -> Any:
        """Work out the stack's layout, and return its pages."""
        if not file.pages:
            raise VideoError(f"{self.name}: cut short before its first picture")
        films = _without_thumbnails(file.series)
        if file.is_ome and len(films) > 1:
            raise InputError(f"it holds {len(films)} series; save each to its own file")
        series = films[0]
        page = self._keyframe = series.keyframe
        self._series, self._layout = file.series.index(series), _layout_of(series)
        self.count, _, shape, axis = self._layout
        self.channels = 1 if axis is None else shape[axis]
        size = [side for n, side in enumerate(shape) if n != axis]
        frame_layout((1, *size, self.channels), matrix=False, min_frames=1)
        self._offset, self._lost_page = series.dataoffset, _lost_page(file)
        self._whole_pages = math.prod(shape) == page.size
        if series.is_multifile:
            self.files |= {self.path.with_name(p.parent.filename) for p in series if p is not None}
        if len(file.pages) == 1 and page.is_final:
            self._find_unindexed(file)
        elif series.kind in _APPENDABLE and len(file.pages) > series.size // page.size:
            return self._appended(file, films)
        return series

    def _appended(self, file: Any, films: list[Any]) -> list[Any]:
        """Take all pages but thumbnails, for it was written a frame or a block at a time."""
        shapes = {series.keyframe.shape for series in file.series}
        small = shapes - {series.keyframe.shape for series in films}
        every = (file.pages.get(n).aspage() for n in range(len(file.pages)))
        pages = [page for page in every if page.shape not in small and not page.is_reduced]
        if self._layout.blocks > 1 and len(films) > 1:
            raise InputError(f"it holds {len(films)} series; save each to its own file")
        self.count, self._offset = self._frames_in(len(pages)), None
        return pages

    def _frames_in(self, pages: int) -> int:
        return pages * self._keyframe.size // math.prod(self._layout.shape)

    def _find_unindexed(self, file: Any) -> None:
        """ImageJ and tifffile index the pages after all the pixels, so a cut loses the index."""
        page = self._keyframe
        start = page.dataoffsets[0]
        before_index, padding = divmod(self._lost_page - start, page.nbytes)
        pages = before_index if page.offset < start and padding < _ALIGNMENT else 0
        pages = max(pages, (file.imagej_metadata or {}).get("images", 0))
        if self._frames_in(pages) > self.count:
            self.count, self._offset = self._frames_in(pages), start

    def entries(self) -> Generator[Entry]:
        with reading(self.path, "TIFF"), _unlogged():
            file = _open(self.path)
            pages = self._pages(file)
        with file:
            for number in range(self.count):
                if self._offset is not None and not self._within(file, number):
                    self.report(f"cut short: {number} of its {self.count} frames are there")
                    return
                time = self._times[number] if self._times else None
                yield Entry(number, time, partial(self._picture, file, pages, number))
        if self._lost_page and (self._offset is None or self.count == 1):
            self.report(f"cut short after {self.count} frames")

    def _spans(self, number: int) -> list[range]:
        """Return where a frame's values lie among all of the series."""
        blocks = self._layout.blocks
        size = math.prod(self._layout.shape) // blocks
        starts = ((block * self.count + number) * size for block in range(blocks))
        return [range(start, start + size) for start in starts]

    def _within(self, file: Any, number: int) -> bool:
        end = self._offset + self._spans(number)[-1].stop * self._keyframe.dtype.itemsize
        return end <= file.filehandle.size

    def _picture(self, file: Any, pages: Any, number: int) -> Array | None:
        try:
            with reading(f"frame {number}", "TIFF"), _unlogged(), _opened(file.filehandle):
                image = self._as_shown(self._stored(file, pages, number), file.is_imagej)
        except VideoError as error:
            self.report(f"skipped {error}")
            return None
        return self.deliver(image)

    def _stored(self, file: Any, pages: Any, number: int) -> Array:
        """Return a frame with its channels last."""
        _, _, shape, axis = self._layout
        if self._offset is None and self._whole_pages and pages[number] is not None:
            page = pages[number].keyframe
            if page.shape != self._keyframe.shape:  # the size has changed
                plane = _decoded(pages[number]).reshape(page.shape)
                if page.samplesperpixel != self._keyframe.samplesperpixel:
                    raise ValueError("its channels differ from the first frame's")
                return np.moveaxis(plane, 0, -1) if page.axes[0] == "S" else plane
        parts = [self._values(file, pages, span) for span in self._spans(number)]
        image = (parts[0] if len(parts) == 1 else np.concatenate(parts)).reshape(shape)
        return image if axis is None else np.moveaxis(image, axis, -1)

    def _values(self, file: Any, pages: Any, span: range) -> Array:
        page = self._keyframe
        if self._offset is not None:  # past 4 GB, ImageJ indexes only the first page
            file.filehandle.seek(self._offset + span.start * page.dtype.itemsize)
            return file.filehandle.read_array(file.byteorder + page.dtype.char, len(span))
        first, skipped = divmod(span.start, page.size)
        planes = [_decoded(pages[n]) for n in range(first, math.ceil(span.stop / page.size))]
        if any((plane.size, plane.dtype) != (page.size, page.dtype) for plane in planes):
            raise ValueError("its size or depth differs from the first frame's")
        return (planes[0] if len(planes) == 1 else np.concatenate(planes))[skipped:][: len(span)]

    def _as_shown(self, image: Array, is_imagej: bool) -> Array:
        page = self._keyframe
        image = upright(image, int(page.tags.valueof("Orientation", 1)))
        # ImageJ's look-up tables, and any for over 8 bits, are only a way to show counts.
        meaning = None if is_imagej else page.photometric
        if meaning == tifffile.PHOTOMETRIC.MINISWHITE and image.dtype.kind in "bu":
            image = image ^ image.dtype.type(2**page.bitspersample - 1)
        if meaning == tifffile.PHOTOMETRIC.PALETTE and page.bitspersample <= 8:
            return (page.colormap.T[image.astype(np.uint8)] >> 8).astype(np.uint8)
        if self._opaque is None:  # tifffile calls any fourth channel alpha; a real one is flat
            is_rgba = image.shape[2:] == (4,) and page.extrasamples in _ALPHA
            self._opaque = is_rgba and bool((image[..., 3] == image[0, 0, 3]).all())
        return image[..., :3] if self._opaque else image


def _decoded(page: Any) -> Array:
    """Return a page's values in a row."""
    if page is None:
        raise EOFError("its page is missing")
    handle = page.parent.filehandle  # an OME series can span several files
    if page.dataoffsets[-1] + page.databytecounts[-1] > handle.size:
        raise EOFError("the file ends within it")  # tifffile would fill in zeros
    with _opened(handle):
        return page.asarray().reshape(-1)


def _without_thumbnails(every: list[Any]) -> list[Any]:
    """A thumbnail is marked as one, or is a lone picture of at most half the frames' size."""
    full = [series for series in every if not series.keyframe.is_reduced] or every

    def area(series: Any) -> int:
        return series.keyframe.imagelength * series.keyframe.imagewidth

    least = min(full, key=area)
    alone = least.size == least.keyframe.size and sum(area(s) < 4 * area(least) for s in full) == 1
    return [series for series in full if series is not least] if alone and full[1:] else full


def _layout_of(series: Any) -> _Layout:
    axes, sizes = series.axes, series.shape
    if axes == "I" + series.keyframe.axes and (saved := scanimage_channels(series.keyframe)) > 1:
        axes, sizes = "TC" + axes[1:], (sizes[0] // saved, saved, *sizes[1:])
    if axes == "QQYX" and sizes[-1] <= MAX_CHANNELS:  # an array that was saved as it is
        axes = "TYXC"
    kept = [
        (axis, size) for axis, size in zip(axes, sizes, strict=True) if size > 1 or axis in "YX"
    ]
    # ImageJ calls a lone axis that nobody named channels.
    roles = "".join(
        axis if axis in "YX" else "C" if axis in "CS" and size <= MAX_CHANNELS else "T"
        for axis, size in kept
    )
    if not re.fullmatch("(C?T?|TC)YX|T?YXC", roles):
        raise InputError(
            f"the stack has axes {series.axes}, of sizes {series.shape}; save one plane, or a "
            f"projection, over time, with time first and up to {MAX_CHANNELS} channels"
        )
    count = kept[roles.index("T")][1] if "T" in roles else 1
    shape = tuple(size for role, (_, size) in zip(roles, kept, strict=True) if role != "T")
    axis = roles.replace("T", "").index("C") if "C" in roles else None
    return _Layout(count, shape[0] if roles.startswith("CT") else 1, shape, axis)


def _lost_page(file: Any) -> int:
    """Return where the last readable page says that another follows, or 0 if it is the last."""
    file.filehandle.seek(file.pages.next_page_offset)
    pointer = file.filehandle.read(file.tiff.offsetsize).ljust(file.tiff.offsetsize, b"\xff")
    return struct.unpack(file.tiff.offsetformat, pointer)[0]
