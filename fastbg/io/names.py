"""What a name stands for: a stream, a file, or a sequence of pictures."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from natsort import natsorted, ns

from fastbg.errors import VideoError

CAMERA = "camera:"
TIFF_SUFFIXES = {".tif", ".tiff", ".btf"}
IMAGE_SUFFIXES = TIFF_SUFFIXES | {".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".pbm", ".webp"}


def is_live(name: object) -> bool:
    """Tell whether `name` is the address of a stream, or a camera."""
    return isinstance(name, str) and bool(re.match(rf"[a-zA-Z][\w+.-]+://|{CAMERA}\S", name))


def public_name(name: object) -> str:
    """Return a name to show and to store: a stream's address loses its password and query."""
    if is_live(name):
        return re.sub(r"\?.*", "", re.sub(r"(?<=://).*@", "", str(name)))
    return str(name)


def in_order(paths: Iterable[Path]) -> list[Path]:
    """Sort as people count, frame2 before frame10, and drop hidden files."""
    visible = (path for path in paths if not path.name.startswith("."))
    return natsorted(visible, key=lambda path: path.parts, alg=ns.IGNORECASE)


def matches(pattern: Path) -> list[Path]:
    """Return what a pattern such as `take*/**/*.png` matches, in order."""
    return in_order(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207


def listing(path: Path) -> list[Path]:
    """Return what a folder holds or a pattern matches, in order."""
    if path.is_dir():
        return in_order(path.iterdir())
    if found := matches(path):
        return found
    raise VideoError(f"{path}: no such file or folder")


def frame_files(paths: Iterable[Path]) -> list[Path]:
    """Return the pictures among `paths`, less strays such as folder.jpg among numbered ones."""
    images = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    numbered = [path for path in images if file_number(path) is not None]
    return numbered if 2 * len(numbered) > len(images) else images


def file_number(path: Path) -> int | None:
    """Return the last number in a file's name."""
    digits = re.findall(r"\d+", path.stem)
    return int(digits[-1]) if digits else None
