"""The folders of the CDnet benchmark."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastbg._core.arrays import Array
from fastbg.errors import InputError
from fastbg.io.names import in_order
from fastbg.io.reader import greyed, reading, resized

#: CDnet's label for a shadow. An object is 255.
SHADOW = 50


def _child(folder: Path, name: str) -> Path | None:
    """Return the entry of this name, in any letter case."""
    return next((path for path in folder.iterdir() if path.name.lower() == name.lower()), None)


@dataclass(frozen=True)
class CdnetFolder:
    """One sequence: `input/`, and perhaps `groundtruth/`, `ROI.bmp` and `temporalROI.txt`."""

    path: Path
    input: Path
    groundtruth: Path | None

    @classmethod
    def at(cls, path: Path) -> CdnetFolder | None:
        """Return the sequence at `path`, or None if there is none."""
        frames = _child(path, "input") if path.is_dir() else None
        if frames is None or not frames.is_dir():
            return None
        return cls(path, frames, _child(path, "groundtruth"))

    @classmethod
    def under(cls, root: Path, levels: int = 3) -> list[CdnetFolder]:
        """Return the sequences at `root` or up to `levels` below: dataset, category, name."""
        if sequence := cls.at(root):
            return [sequence]
        if not levels or not root.is_dir():
            return []
        return [found for path in in_order(root.iterdir()) for found in cls.under(path, levels - 1)]

    def roi(self, shape: tuple[int, ...] | None = None) -> Array | None:
        """Return where the sequence is scored, if it says, as booleans scaled to any `(H, W)`."""
        from fastbg.io.images import read_image

        file = _child(self.path, "ROI.bmp") or _child(self.path, "ROI.png")
        if file is None:
            return None
        picture = greyed(read_image(file))
        inside = (picture > picture.max() / 2).view(np.uint8)
        return (resized(inside, (shape[1], shape[0])) if shape else inside) > 0

    def scored(self) -> range | None:
        """Return the numbers of the scored frames, counted from 0, if the sequence says."""
        file = _child(self.path, "temporalROI.txt")
        if file is None:
            return None
        with reading(file, "UTF-8 text"):
            text = file.read_text(encoding="utf-8-sig")
        found = re.fullmatch(r"\s*(\d+)[\s,;]+(\d+)\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise InputError(
                f"{file}: holds {text.strip()[:40]!r}; "
                "write the first and the last frame to score, such as '470 1700'"
            )
        return range(int(found[1]) - 1, int(found[2]))
