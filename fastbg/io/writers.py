"""Writers of frame sequences. What they have written stays readable if the program dies.

Each takes `keep`, the number of frames to carry over from the file that is already there.
"""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.files import write_whole
from fastbg.errors import VideoError
from fastbg.io.reader import reading
from fastbg.io.source import Frame

#: Bytes. Plain TIFF, which ImageJ needs, ends at 4 GiB; this leaves room for a wrong estimate.
_PLAIN_TIFF_LIMIT = 3 * 2**30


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
    """One page for each frame, indexed as it is written."""

    def __init__(
        self, path: Path, like: Array, expected: int | None, keep: int = 0, *, packed: bool = False
    ) -> None:
        self.big = expected is None or expected * like.nbytes > _PLAIN_TIFF_LIMIT
        self.layout = {
            "photometric": "rgb" if like.shape[2:] == (3,) else "minisblack",
            "planarconfig": "contig" if like.shape[2:] > (1,) else None,
            "compression": "zlib" if packed else None,
            "metadata": None,
        }
        if not keep:
            self._open(path)
            return
        import tifffile

        with carrying_over(path) as old, tifffile.TiffFile(old) as earlier:
            self._open(path)
            for number in range(keep):
                with reading(path, "the TIFF of an earlier run"):
                    image = earlier.pages[number].asarray()
                self.write([Frame(image, number, 0.0)])

    def _open(self, path: Path) -> None:
        import tifffile

        self.file = tifffile.TiffWriter(path, bigtiff=self.big)

    def write(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            image = frame.image[..., 0] if frame.image.shape[2:] == (1,) else frame.image
            self.file.write(image, **self.layout)
        self.file.filehandle.flush()

    def close(self) -> None:
        self.file.close()
