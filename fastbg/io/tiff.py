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
from typing import Any

import numpy as np
import tifffile

from fastbg._core.arrays import Array
from fastbg._core.clip import frame_layout
from fastbg.errors import InputError, VideoError
from fastbg.io.reader import Entry, Look, Reader, reading

#: Seconds in each of the units of time that ImageJ and OME write.
_SECONDS = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6, "µs": 1e-6, "min": 60.0, "h": 3600.0}
#: ImageJ escapes the sign, or spells it out.
_MICRON = re.compile(r"^(?:(?:[µμ]|\\u00B5)m|microns?|micromet(?:er|re)s?)$", re.IGNORECASE)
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
    if file.is_ome and len(file.pages) == 1:  # one plane, whatever it says of the files beside it
        file.is_ome = False
    return file


class TiffReader(Reader):
    """Plain, ImageJ and OME stacks, in their own dtype, with up to four channels."""

    count: int

    def __init__(self, path: Path, look: Look) -> None:
        super().__init__(str(path), look)
        self.path = path
        self._opaque: bool | None = None
        with reading(path, "TIFF"), _unlogged(), _open(path) as file:
            self._pages(file)
            self.rate, self.pixel_size = _rate(file), _pixel_size(file)

    def _pages(self, file: Any) -> Any:
        """Work out the stack's layout, and return its pages."""
        if not file.pages:
            raise VideoError(f"{self.name}: cut short before its first picture")
        series = file.series[0]
        page = self._keyframe = series.keyframe
        self._channels = _channel_pages(series)
        samples = self._channels * page.samplesperpixel
        frame_layout((1, page.imagelength, page.imagewidth, samples), matrix=False, min_frames=1)
        self.count = series.size // page.size // self._channels
        # Pages between one frame and the next, and between one channel and the next.
        by_channel = self._channels > 1 and series.axes[0] == "C"
        self._steps = (1, self.count) if by_channel else (self._channels, 1)
        self._offset = series.dataoffset
        self._lost_page = _lost_page(file)
        if len(file.pages) == 1 and page.is_final:
            self._find_unindexed(file)
        elif len(file.series) > 1 and all(s.keyframe.shape == page.shape for s in file.series):
            if file.is_ome:
                raise InputError(f"it holds {len(file.series)} series; save each to its own file")
            self.count, self._offset = len(file.pages) // self._channels, None
            return file.pages  # it was written by appending, a frame or a block at a time
        return series

    def _find_unindexed(self, file: Any) -> None:
        """ImageJ and tifffile index the pages after all the pixels, so a cut loses the index."""
        page = self._keyframe
        start = page.dataoffsets[0]
        before_index, padding = divmod(self._lost_page - start, page.nbytes)
        pages = before_index if page.offset < start and padding < _ALIGNMENT else 0
        pages = max(pages, (file.imagej_metadata or {}).get("images", 0))
        if pages // self._channels > self.count:
            self.count, self._offset = pages // self._channels, start

    def entries(self) -> Generator[Entry]:
        with reading(self.path, "TIFF"), _unlogged():
            file = _open(self.path)
            pages = self._pages(file)
        with file:
            for number in range(self.count):
                if self._offset is not None and not self._within(file, number):
                    self.report(f"cut short: {number} of its {self.count} frames are there")
                    return
                yield Entry(number, None, partial(self._picture, file, pages, number))
        if self._lost_page and (self._offset is None or self.count == 1):
            self.report(f"cut short after {self.count} frames")

    def _page_numbers(self, number: int) -> list[int]:
        return [number * self._steps[0] + c * self._steps[1] for c in range(self._channels)]

    def _within(self, file: Any, number: int) -> bool:
        pages = self._page_numbers(number)[-1] + 1
        return self._offset + pages * self._keyframe.nbytes <= file.filehandle.size

    def _picture(self, file: Any, pages: Any, number: int) -> Array | None:
        try:
            with reading(f"frame {number}", "TIFF"), _unlogged(), _opened(file.filehandle):
                planes = [self._plane(file, pages, index) for index in self._page_numbers(number)]
        except VideoError as error:
            self.report(f"skipped {error}")
            return None
        return self.deliver(planes[0] if len(planes) == 1 else np.dstack(planes))

    def _plane(self, file: Any, pages: Any, index: int) -> Array:
        page = self._keyframe
        if self._offset is None:
            stored = pages[index]
            if stored is None:
                raise EOFError("its page is missing")
            handle = stored.parent.filehandle  # an OME series can span several files
            if stored.dataoffsets[-1] + stored.databytecounts[-1] > handle.size:
                raise EOFError("the file ends within it")  # tifffile would fill in zeros
            with _opened(handle):
                plane = stored.asarray().reshape(page.shape)
        else:  # past 4 GB, ImageJ indexes only the first page
            file.filehandle.seek(self._offset + index * page.nbytes)
            dtype = file.byteorder + page.dtype.char
            plane = file.filehandle.read_array(dtype, page.size).reshape(page.shape)
        if page.axes.startswith("S"):
            plane = np.moveaxis(plane, 0, -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej:
            return (page.colormap.T[plane] >> 8).astype(np.uint8)  # ImageJ's is only for show
        if self._opaque is None:  # tifffile calls any fourth channel alpha; a real one is flat
            is_rgba = page.samplesperpixel == 4 and page.extrasamples in _ALPHA
            self._opaque = is_rgba and bool((plane[..., 3] == plane[0, 0, 3]).all())
        return plane[..., :3] if self._opaque else plane


def _channel_pages(series: Any) -> int:
    """Return how many pages make one frame."""
    page = series.keyframe
    if not series.axes.endswith(page.axes):
        raise InputError(f"the stack has shape {series.shape}; save it with time first")
    sizes = zip(series.axes.removesuffix(page.axes), series.shape, strict=False)
    outer = [(axis, size) for axis, size in sizes if size > 1]
    if len(outer) < 2:  # ImageJ calls a lone axis that nobody named channels
        return 1
    channels = [size for axis, size in outer if axis == "C"]
    if len(outer) > 2 or not channels:
        raise InputError(
            f"the stack has axes {series.axes}, of sizes {series.shape}; "
            "save one plane, or a projection, over time"
        )
    return channels[0]


def _lost_page(file: Any) -> int:
    """Return where the last readable page says that another follows, or 0 if it is the last."""
    file.filehandle.seek(file.pages.next_page_offset)
    pointer = file.filehandle.read(file.tiff.offsetsize).ljust(file.tiff.offsetsize, b"\xff")
    return struct.unpack(file.tiff.offsetformat, pointer)[0]


def _ome_pixels(file: Any) -> dict[str, Any]:
    image = tifffile.xml2dict(file.ome_metadata)["OME"].get("Image", {})
    return (image[0] if isinstance(image, list) else image).get("Pixels", {})


def _pixel_size(file: Any) -> tuple[float, float, str] | None:
    """Return the calibration that ImageJ's or OME's metadata state. A mere dpi is for printing."""
    imagej = file.imagej_metadata or {}
    if file.is_ome:
        pixels = _ome_pixels(file)
        sizes: list[Any] = [pixels.get("PhysicalSizeX"), pixels.get("PhysicalSizeY")]
        units = [pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "XY"]
    else:
        sizes = [1 / density if density else None for density in file.pages.first.resolution]
        units = [imagej.get("unit"), imagej.get("yunit", imagej.get("unit"))]
    names = {_MICRON.sub("um", str(unit or "pixel")) for unit in units}
    unit, known = names.pop(), all(isinstance(s, int | float) and 0 < s < math.inf for s in sizes)
    if names or not known or not unit.isalpha() or unit.startswith("pixel"):
        return None
    return float(sizes[0]), float(sizes[1]), unit


def _rate(file: Any) -> float | None:
    """Return the frames a second that ImageJ's or OME's metadata state."""
    imagej = file.imagej_metadata or {}
    interval, unit = imagej.get("finterval"), imagej.get("tunit")
    if file.is_ome:
        pixels = _ome_pixels(file)
        interval, unit = pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit")
    rate = 1 / (interval * _SECONDS.get(str(unit), 1.0)) if interval else imagej.get("fps")
    return float(rate) if rate and 0 < rate < math.inf else None
