"""Reading single pictures, and sequences of them."""

import math
import os
import re
from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from fastbg._core.arrays import Array
from fastbg._core.clip import require_frame_size
from fastbg.errors import InputError, VideoError
from fastbg.io.names import TIFF_SUFFIXES, file_number
from fastbg.io.reader import Entry, Look, Reader, reading, upright

_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "WEBP", "GIF")
#: Pillow's modes that NumPy takes as they are, and the grey ones among the rest.
_PLAIN_MODES = {"L", "RGB", "I;16", "I", "F"}
_GREY_MODES = {"1", "LA"}
_ORIENTATION = 0x0112


def read_image(path: str | os.PathLike[str], *, alpha: bool = False) -> Array:
    """Return a picture upright, at its own depth: `(H, W)` or `(H, W, 3)`.

    With `alpha`, one that can be transparent has that as one more channel.
    """
    path = Path(path)
    if path.suffix.lower() in TIFF_SUFFIXES:
        from fastbg.io.tiff import TiffReader

        reader = TiffReader(path, Look())
        if reader.may_be_channels:
            return np.dstack([_loaded(reader, entry) for entry in reader.entries()])
        if reader.count > 1:
            raise InputError(f"{path}: a stack, where one picture is expected; read it alone")
        return _loaded(reader, next(reader.entries(), None))
    with reading(path, "a picture"), _open(path) as image:
        require_frame_size(image.height, image.width)
        picture = _deep_values(path, image)
        if picture is None and alpha and image.has_transparency_data:
            picture = np.asarray(image.convert("RGBA"))
        elif picture is None:
            mode = "L" if image.mode in _GREY_MODES else "RGB"
            picture = np.asarray(image if image.mode in _PLAIN_MODES else image.convert(mode))
        if picture.shape[2:] in ((2,), (4,)) and not alpha:
            picture = picture[..., :3] if picture.shape[2] == 4 else picture[..., 0]
        return upright(picture, image.getexif().get(_ORIENTATION, 1) if "exif" in image.info else 1)


def _deep_values(path: Path, image: ImageFile.ImageFile) -> Array | None:
    """Return the values of more than 8 bits that Pillow would cut to 8, or stretch."""
    decoder, _, offset, form = image.tile[0] if image.tile else ("", None, 0, "")
    if image.format == "PNG" and str(form).startswith(("RGB;16", "RGBA;16", "LA;16")):
        import imagecodecs

        return imagecodecs.png_decode(path.read_bytes())
    if decoder in ("ppm", "ppm_plain") and isinstance(form, tuple) and form[-1] > 255:
        shape = (image.height, image.width, 3)[: 2 + (image.mode == "RGB")]
        stored = path.read_bytes()[offset:]
        values = (
            np.frombuffer(stored, ">u2", math.prod(shape)) if decoder == "ppm" else stored.split()
        )
        return np.array(values).astype(np.uint16).reshape(shape)
    return None


def _open(path: Path) -> ImageFile.ImageFile:
    try:
        return Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError as error:
        raise VideoError(f"{path}: empty, or not a picture") from error


def _loaded(reader: Reader, entry: Entry | None) -> Array:
    if entry is None or (image := entry.load()) is None:
        raise VideoError(f"{reader.name}: holds no readable picture")
    return image


def _is_colour(path: Path) -> bool:
    """Tell from its header whether a picture is read as RGB."""
    with suppress(VideoError, InputError), reading(path, "a picture"):
        if path.suffix.lower() in TIFF_SUFFIXES:
            from fastbg.io.tiff import TiffReader

            return TiffReader(path, Look()).channels >= 3
        with _open(path) as image:
            stored_as_grey = image.format == "PNG" and image.tile[0][3] == "LA;16B"
            return not (image.mode in (_PLAIN_MODES | _GREY_MODES) - {"RGB"} or stored_as_grey)
    return False


class ImageReader(Reader):
    """One frame from each file. Files with CDnet's names keep their numbers, less 1."""

    def __init__(self, name: str, files: Sequence[Path], look: Look) -> None:
        super().__init__(name, look)
        if not files:
            raise VideoError(f"{name}: holds no pictures; name a video, or a folder of frames")
        self.files = files
        self.count = len(files)
        self._first: Array | None = None

    def entries(self) -> Generator[Entry]:
        numbers: Sequence[int] = range(len(self.files))
        if all(re.fullmatch(r"(in|gt|bin)(?!0+$)\d{6}", file.stem.lower()) for file in self.files):
            numbers = [(file_number(file) or 0) - 1 for file in self.files]
        for number, file in zip(numbers, self.files, strict=True):
            yield Entry(number, None, partial(self._picture, file))

    def _picture(self, file: Path) -> Array | None:
        try:
            image = self.deliver(read_image(file))
        except VideoError as error:
            self.report(f"skipped {error}")
            return None
        if self._first is None:
            coloured = image.ndim == 2 and not self.look.grey and any(map(_is_colour, self.files))
            self._first = np.dstack([image] * 3) if coloured else image
        if image.ndim == 2 and self._first.ndim == 3:  # optimisers store grey frames as grey
            image = np.dstack([image] * self._first.shape[2])
        if (image.shape, image.dtype) != (self._first.shape, self._first.dtype):
            self.report(f"skipped {file}: its depth or channels differ from the first picture's")
            return None
        return image
