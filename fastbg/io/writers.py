"""Writers of frame sequences. What they have written stays readable if the program dies.

Each takes `keep`, the number of frames to carry over from the file that is already there.
"""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.files import write_whole
from fastbg.errors import VideoError
from fastbg.io.reader import Look
from fastbg.io.source import Frame

#: Bytes. Plain TIFF, which ImageJ needs, ends at 4 GiB; this leaves room for a wrong estimate.
_PLAIN_TIFF_LIMIT = 3 * 2**30
#: The count of frames has a fixed width, to be changed in place, within the file's first bytes.
_COUNT, _HEAD_BYTES = "{:010}", 4096


class Writer(ABC):
    """A file, or a folder, that takes frames."""

    @abstractmethod
    def write(self, frames: Iterable[Frame]) -> None:
        """Append frames. Those of all earlier calls are then on disk."""

    @abstractmethod
    def close(self) -> None:
        """Put everything on disk."""


def write_png(path: Path, image: Array) -> None:
    """Write a grey or RGB picture of 8 or 16 bits."""
    import imagecodecs

    write_whole(path, imagecodecs.png_encode(np.ascontiguousarray(image), level=1))


def set_aside(path: Path) -> Path:
    """Return where `path` waits while its frames are carried over."""
    return path.with_name(f".{path.name}.old")


@contextmanager
def carrying_over(path: Path) -> Iterator[Path]:
    """Move `path` aside while it is copied. If an earlier copy broke off, start that again."""
    old = set_aside(path)
    if not old.exists():
        path.rename(old)
    yield old
    old.unlink()


def require_kept(path: Path, found: int, keep: int) -> None:
    """Refuse to go on with a file that has lost some of what was written to it."""
    if found < keep:
        raise VideoError(f"{path}: has lost part of what was written; start again with --force")


class PngWriter(Writer):
    """A folder of pictures named as CDnet expects: bin000001.png for frame 0."""

    pattern = "bin*.png"

    def __init__(self, path: Path, keep: int = 0) -> None:
        self.path = path
        path.mkdir(exist_ok=True)
        require_kept(path, sum(1 for _ in path.glob(self.pattern)), keep)

    def write(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            write_png(self.path / f"bin{frame.number + 1:06}.png", frame.image)

    def close(self) -> None:
        """Each picture is whole already."""


class NpyWriter(Writer):
    """One array, whose header follows the frames. NumPy leaves room for the count to grow."""

    def __init__(self, path: Path, like: Array, keep: int = 0) -> None:
        self.like, self.count = like, keep
        header = self._header()
        if keep:
            require_kept(path, (path.stat().st_size - len(header)) // like.nbytes, keep)
        self.file = path.open("r+b" if keep else "wb")
        self.file.write(header)
        self.file.truncate(len(header) + keep * like.nbytes)

    def _header(self) -> bytes:
        fields = np.lib.format.header_data_from_array_1_0(np.empty(0, self.like.dtype))
        fields["shape"] = (self.count, *self.like.shape)
        np.lib.format.write_array_header_1_0(header := io.BytesIO(), fields)
        return header.getvalue()

    def write(self, frames: Iterable[Frame]) -> None:
        self.file.seek(0, io.SEEK_END)
        for frame in frames:
            self.file.write(np.ascontiguousarray(frame.image).data)
            self.count += 1
        self.file.seek(0)
        self.file.write(self._header())
        self.file.flush()

    def close(self) -> None:
        self.file.close()


class TiffWriter(Writer):
    """An ImageJ hyperstack, indexed as it is written: a page for each frame, or for each channel.

    `period` is in seconds, and `pixel_size` has a pixel's width, height and unit.
    """

    def __init__(
        self,
        path: Path,
        like: Array,
        expected: int | None,
        keep: int = 0,
        *,
        packed: bool = False,
        period: float | None = None,
        pixel_size: tuple[float, float, str] | None = None,
    ) -> None:
        self.big = expected is None or expected * like.nbytes > _PLAIN_TIFF_LIMIT
        self.is_rgb = like.shape[2:] == (3,) and like.dtype == np.uint8
        self.layout: dict[str, Any] = {
            "photometric": "rgb" if self.is_rgb else "minisblack",
            "compression": "zlib" if packed else None,
            "metadata": None,
        }
        # With no count of `images`, ImageJ follows the index, and needs no pixels in one block.
        fields: dict[str, Any] = {
            "ImageJ": "1.11a",
            "frames": _COUNT.format(1),
            "hyperstack": "true",
        }
        if like.ndim == 3 and not self.is_rgb:
            fields |= {"channels": like.shape[2], "mode": "composite"}
        if period:
            fields["finterval"] = period
        if pixel_size:
            across, down, unit = pixel_size
            fields["unit"] = "".join(c if c.isascii() else f"\\u{ord(c):04X}" for c in unit)
            self.layout |= {"resolution": (1 / across, 1 / down), "resolutionunit": "none"}
        self.description = "".join(f"{name}={value}\n" for name, value in fields.items())
        if not keep:
            self._open(path)
            return
        with carrying_over(path) as old:
            from fastbg.io.tiff import TiffReader

            self._open(path)
            images = (entry.load() for entry in islice(TiffReader(old, Look()).entries(), keep))
            self.write(Frame(image, 0, 0.0) for image in images if image is not None)
            require_kept(path, self.count, keep)

    def _open(self, path: Path) -> None:
        import tifffile

        self.path, self.count = path, 0
        self.file = tifffile.TiffWriter(path, bigtiff=self.big)

    def write(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            planes = [frame.image] if self.is_rgb else np.moveaxis(np.atleast_3d(frame.image), 2, 0)
            for channel, plane in enumerate(planes):
                description = None if self.count or channel else self.description
                self.file.write(plane, description=description, **self.layout)
            self.count += 1
        self.file.filehandle.flush()
        if self.count:
            with self.path.open("r+b") as file:
                file.seek(file.read(_HEAD_BYTES).index(b"frames=") + len(b"frames="))
                file.write(_COUNT.format(self.count).encode())

    def close(self) -> None:
        self.file.close()
