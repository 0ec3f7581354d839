"""What a name stands for: a stream, a file, or a sequence of pictures."""

import glob
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from natsort import natsorted, ns

from fastbg.errors import InputError, VideoError

CAMERA = "camera:"
TIFF_SUFFIXES = {".tif", ".tiff", ".btf", ".tf8", ".tf2", ".stk", ".lsm"}
IMAGE_SUFFIXES = TIFF_SUFFIXES | {".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".pbm", ".webp"}
#: Some cameras take their password within the path.
_SECRET = re.compile(r"(pass(?:word|wd)?|pwd|token)=[^&/]*", re.IGNORECASE)
#: How microscopes number a channel or a plane within a file's name.
_CHANNEL = re.compile(r"(?<![a-z])(c|ch|w|z)\d+", re.IGNORECASE)


def is_live(name: object) -> bool:
    """Tell whether `name` is the address of a stream, or a camera."""
    return isinstance(name, str) and bool(re.match(rf"[a-zA-Z][\w+.-]+://|{CAMERA}\S", name))


def public_name(name: object) -> str:
    """Return a name to show and to store: a stream's address loses its password and query."""
    if not is_live(name):
        return str(name)
    masked = _SECRET.sub(r"\1=", str(name))
    # A password may hold a ?, and a query an @. The reading that leaves a sound host is the one.
    for address in re.sub(r"\?[^@/]*=.*", "", masked), masked:
        public = re.sub(r"\?.*", "", re.sub(r"(?<=://).*@", "", address))
        if re.match(r"[^/]*//(\[.*]|[^/:]*)(:\d+)?(/|$)", public):
            break
    return public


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


def require_one_series(files: Sequence[Path]) -> None:
    """Refuse pictures that take turns, as 1_rgb and 1_depth do, or t1_c1 and t1_c2."""
    moments = [re.findall(r"\d+", _CHANNEL.sub("", file.stem)) for file in files]
    twins = [i for i, (this, next_) in enumerate(pairwise(moments)) if this and this == next_]
    if 3 * len(twins) > len(files) and moments[0] != moments[-1]:
        first, second = (file.name for file in files[twins[0] : twins[0] + 2])
        raise InputError(
            f"{first} and {second} show the same moment; "
            "choose one series with a pattern, such as 'folder/*_c1.tif'"
        )


def file_number(path: Path) -> int | None:
    """Return the last number in a file's name."""
    digits = re.findall(r"\d+", path.stem)
    return int(digits[-1]) if digits else None
