"""Reading single pictures, and sequences of them."""

import os
import re
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from fastbg._core.arrays import Array
from fastbg._core.clip import require_frame_size
from fastbg.errors import InputError, VideoError
from fastbg.io.names import TIFF_SUFFIXES, file_number
from fastbg.io.reader import Entry, Look, Reader, greyed, reading

_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "WEBP", "GIF")
#: Pillow's modes that NumPy takes as they are, and the grey ones among the rest.
_PLAIN_MODES = {"L", "RGB", "I;16", "I", "F"}
_GREY_MODES = {"1", "LA"}
_ORIENTATION = 0x0112


def read_image(path: str | os.PathLike[str], *, on_black: bool = False) -> Array:
    """Return a picture upright, at its own depth and without alpha: `(H, W)` or `(H, W, 3)`.

    With `on_black`, what is transparent is black, whatever colour is stored under it.
    """
    path = Path(path)
    if path.suffix.lower() in TIFF_SUFFIXES:
        from fastbg.io.tiff import TiffReader

        picture = _only_frame(TiffReader(path, Look()))
        return _on_black(picture) if on_black and picture.shape[2:] in ((2,), (4,)) else picture
    with reading(path, "a picture"), _open(path) as image:
        require_frame_size(image.height, image.width)
        deep = image.format == "PNG" and str(image.tile[0][3]).startswith(("RGB;16", "RGBA;16"))
        see_through = on_black and image.has_transparency_data
        if deep and not see_through:
            from fastbg.io.video import VideoReader  # Pillow would keep 8 of the 16 bits

            return _only_frame(VideoReader(str(path), str(path), Look()))
        if "exif" in image.info and image.getexif().get(_ORIENTATION, 1) != 1:
            ImageOps.exif_transpose(image, in_place=True)
        if see_through:
            return _on_black(np.asarray(image.convert("RGBA")))
        if image.mode in _PLAIN_MODES:
            return np.asarray(image)
        return np.asarray(image.convert("L" if image.mode in _GREY_MODES else "RGB"))


def _on_black(picture: Array) -> Array:
    alpha = picture[..., -1:]
    colours = picture[..., :-1] * (alpha > alpha.max() / 2)
    return colours if colours.shape[2] == 3 else colours[..., 0]


def _open(path: Path) -> ImageFile.ImageFile:
    try:
        return Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError as error:
        raise VideoError(f"{path}: empty, or not a picture") from error


def _only_frame(reader: Reader) -> Array:
    if (reader.count or 1) > 1:
        raise InputError(f"{reader.name}: a stack, where one picture is expected; read it alone")
    for entry in reader.entries():
        if (image := entry.load()) is not None:
            return image
    raise VideoError(f"{reader.name}: holds no readable picture")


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
            self._first = image
        if image.ndim == 2 and self._first.ndim == 3:  # optimisers store grey frames as grey
            image = np.dstack([image] * self._first.shape[2])
        elif image.ndim == 3 and self._first.ndim == 2:
            image = greyed(image)
        if (image.shape, image.dtype) != (self._first.shape, self._first.dtype):
            self.report(f"skipped {file}: its depth or channels differ from the first picture's")
            return None
        return image
