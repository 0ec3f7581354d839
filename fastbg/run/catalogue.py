"""What can be saved, and under which names."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fastbg.errors import InputError, VideoError
from fastbg.io.names import frame_files, listing
from fastbg.io.writers import set_aside

#: Each kind of output with its formats, the default first.
FORMATS = {
    "masks": ("mkv", "png", "tif", "npy"),
    "background": ("mp4", "tif", "npy"),
    "foreground": ("mp4", "tif", "npy"),
    "overlay": ("mp4",),
    "heatmap": ("png",),
    "objects": ("csv", "jsonl", "mot"),
    "events": ("csv", "jsonl"),
    "tracks": ("csv", "jsonl"),
    "crossings": ("csv", "jsonl"),
    "clips": ("mp4",),
    "report": ("html",),
}
STILL, RECORD, CHECKPOINT = "background.png", "run.json", "resume.npz"
#: The outputs that are folders, and the names of the files that fastbg puts in them.
_FOLDERS = {"masks": r"bin\d{6,}\.png", "clips": r"event\d{4,}\.mp4"}


class Output(NamedTuple):
    """A kind of output in one format. An empty format stands for the default."""

    kind: str
    format: str

    @classmethod
    def parse(cls, text: str) -> Output:
        """Read `masks` or `masks.png`."""
        kind, _, format = text.strip().lower().replace(".tiff", ".tif").partition(".")
        kind = "masks" if kind == "mask" else kind
        if kind not in FORMATS:
            raise InputError(f"cannot save {text!r}; choose from {', '.join(FORMATS)}")
        if format and format not in FORMATS[kind]:
            choices = ", ".join(f"{kind}.{known}" for known in FORMATS[kind])
            raise InputError(f"cannot save {text!r}; choose from {choices}")
        return cls(kind, format)

    def resolved(self, deep: bool) -> Output:
        """Fill in the default format. For `deep` input it is one that keeps more than 8 bits."""
        keeps_depth = deep and self.kind in ("background", "foreground")
        return self._replace(
            format=self.format or ("tif" if keeps_depth else FORMATS[self.kind][0])
        )

    @property
    def name(self) -> str:
        """The name of the file or the folder."""
        if self.kind == "clips" or self == ("masks", "png"):
            return self.kind
        return f"{self.kind}.{'txt' if self.format == 'mot' else self.format}"


def existing(folder: Path, outputs: Iterable[Output]) -> list[Path]:
    """Return the files now in `folder` that a run with these outputs would replace."""
    found = []
    for name in (*(output.name for output in outputs), STILL, CHECKPOINT, RECORD):
        path = folder / name
        if name in _FOLDERS and path.is_dir():
            found += [file for file in path.iterdir() if re.fullmatch(_FOLDERS[name], file.name)]
        else:
            found += [file for file in (path, set_aside(path)) if os.path.lexists(file)]
    return found


def _identity(path: Path) -> tuple[int, int] | None:
    """Return what is the same for all names and links of one file, if it exists."""
    status = path.stat() if path.exists() else None
    return status and (status.st_dev, status.st_ino)


def require_no_inputs(files: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse to replace any of `inputs`, or a frame in one of them that is a folder."""
    if not files:
        return
    frames = (frame for path in inputs if path.is_dir() for frame in frame_files(listing(path)))
    protected = {_identity(path) for path in (*inputs, *frames)} - {None}
    for file in files:
        if _identity(file) in protected:
            raise VideoError(f"{file}: is an input, and would be replaced; choose another folder")
