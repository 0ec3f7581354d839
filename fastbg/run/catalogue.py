"""What can be saved, and under which names."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fastbg.errors import InputError, VideoError
from fastbg.io.writers import set_aside
from fastbg.run.fingerprint import files_of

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
INDEX, INDEX_TABLE, THUMBNAILS = "index.html", "events.csv", "thumbnails"
#: The outputs that are folders, and the names of the files that fastbg puts in them.
_FOLDERS = {
    "masks": r"bin\d{6,}\.png",
    "clips": r"event\d{4,}\.mp4",
    THUMBNAILS: r"event\d{4,}\.jpg",
}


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


_EVERY = [Output(kind, format) for kind, formats in FORMATS.items() for format in formats]


def outputs_in(record: dict[str, Any]) -> list[Output]:
    """Return the outputs that a `run.json` lists."""
    return [output for output in _EVERY if output.name in record.get("outputs", ())]


def event_file(folder: str, number: int) -> str:
    """Return where an event's file lies among the `clips` or the `thumbnails`."""
    return f"{folder}/event{number:04}.{'jpg' if folder == THUMBNAILS else 'mp4'}"


def names_of(outputs: Iterable[Output]) -> list[str]:
    """Return the files and folders of a run with these outputs."""
    names = dict.fromkeys(output.name for output in outputs)
    return [*names, *[THUMBNAILS] * ("report.html" in names), STILL, CHECKPOINT, RECORD]


def existing(folder: Path, outputs: Iterable[Output]) -> list[Path]:
    """Return the files now in `folder` that a run with these outputs would replace."""
    found = []
    for name in names_of(outputs):
        path = folder / name
        if name in _FOLDERS and path.is_dir():
            found += [file for file in path.iterdir() if re.fullmatch(_FOLDERS[name], file.name)]
        else:
            found += [file for file in (path, set_aside(path)) if os.path.lexists(file)]
    return found


def lacks_any(folder: Path, outputs: Iterable[Output]) -> bool:
    """Tell whether an output that grows during a run is gone."""
    paths = (folder / o.name for o in outputs if o.kind not in ("heatmap", "clips", "report"))
    return not all(path.exists() or set_aside(path).exists() for path in paths)


def has_gaps(folder: Path, record: dict[str, Any]) -> bool:
    """Tell whether any file of a finished run is gone."""
    names, events = [output.name for output in outputs_in(record)], record.get("events", 0)
    if "report.html" in names and events and "stamp" in record:  # 0.1.0 saved no thumbnails
        names.append(THUMBNAILS)
    counts = {"masks": record["frames"], "clips": events}
    return any(
        not (folder / name).exists()
        or (name in counts and sum(1 for _ in (folder / name).iterdir()) < counts[name])
        for name in (*names, STILL)
    )


def remove(folder: Path, files: Sequence[Path]) -> None:
    """Delete what `existing` found: the record first, so that no resume trusts the rest."""
    for file in sorted(files, key=lambda file: file.name != RECORD):
        file.unlink()
    for name in _FOLDERS if files else ():
        with suppress(OSError):  # it holds files of the user's
            (folder / name).rmdir()


def is_index(path: Path) -> bool:
    """Tell whether a file is the page or the table that fastbg keeps about other folders."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(512).removeprefix(BOM_UTF8)
        return start.startswith(b"recording,time_of_day,") or b'content="fastbg ' in start
    return False


def _identity(path: Path) -> tuple[int, int] | None:
    """Return what is the same for all names and links of one file, if it exists."""
    status = path.stat() if path.exists() else None
    return status and (status.st_dev, status.st_ino)


def require_no_inputs(files: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse to replace any of `inputs`, or a frame in one of them that is a folder."""
    if not files:
        return
    protected = {_identity(path) for path in (*inputs, *files_of(inputs))} - {None}
    for file in files:
        if _identity(file) in protected:
            raise VideoError(f"{file}: is an input, and would be replaced; choose another folder")
