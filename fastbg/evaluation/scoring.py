"""Scoring masks on disk against the truth, one frame at a time."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg.errors import InputError, VideoError
from fastbg.io.cdnet import CdnetFolder
from fastbg.io.names import in_order
from fastbg.io.reader import reading
from fastbg.io.source import Source
from fastbg.metrics import Score, foreground, score, threshold_for
from fastbg.run.catalogue import FORMATS, RECORD, Output

_MASKS = [Output("masks", suffix).name for suffix in FORMATS["masks"]]
LABELS = "truth.npz"
#: A tree of sequences is searched this deep: data set, category, name.
_TREE_DEPTH = 3


class Tally(NamedTuple):
    """A `score` over some `frames`, and the number of labelled frames that were `left_out`."""

    score: Score
    frames: int
    left_out: int


def _planes(path: Path) -> Iterator[tuple[int, Array]]:
    source = Source(path)
    for frame in source:
        yield frame.number, frame.image.max(axis=-1) if frame.image.ndim == 3 else frame.image
    if source.problems:
        raise VideoError(f"{path}: {source.problems[0]}; a score needs every frame")


@dataclass(frozen=True)
class Truth:
    """Labelled frames on disk. Iterating gives `(number, labels)` in order."""

    path: Path  #: the .npz, or the frames
    cdnet: CdnetFolder | None

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> Truth:
        """Open a CDnet folder, an .npz of `frames` and `labels`, or any input of labels."""
        path = Path(path)
        if path.name.lower() == "groundtruth" and CdnetFolder.at(path.absolute().parent):
            path = path.absolute().parent
        if cdnet := CdnetFolder.at(path):
            if cdnet.groundtruth is None:
                raise VideoError(f"{path}: has no groundtruth folder to score against")
            return cls(cdnet.groundtruth, cdnet)
        return cls(path / LABELS if (path / LABELS).is_file() else path, None)

    @property
    def is_sparse(self) -> bool:
        """Whether it says which frames it labels, so that there may be more masks than labels."""
        return self.cdnet is not None or self.path.suffix.lower() == ".npz"

    def __iter__(self) -> Iterator[tuple[int, Array]]:
        if self.path.suffix.lower() == ".npz":
            return self._archived()
        scored = self.cdnet and self.cdnet.scored()
        return (item for item in _planes(self.path) if not scored or item[0] in scored)

    def tally(self, masks: Iterable[tuple[int, Array]], *, partial: bool) -> Tally:
        """Score `(number, mask)` in order. Unless `partial`, every label must have its mask."""
        roi_for = cache(self.cdnet.roi if self.cdnet else lambda _: None)
        pending = iter(masks)
        at, mask = next(pending, (None, np.empty(0)))
        frames, left_out, number = 0, 0, -1
        # A 1 is an object, unless any mask has higher values. So both scores are kept.
        as_ones, as_bytes, highest = Score(), Score(), 0.0
        for number, labels in self:
            while at is not None and at < number:
                at, mask = next(pending, (None, mask))
            if at == number:
                roi, top = roi_for(labels.shape), mask.max()
                found = self._score(mask, labels, roi)
                as_bytes += self._score(mask > 1, labels, roi) if 0 < top <= 1 else found
                as_ones, frames, highest = as_ones + found, frames + 1, max(highest, top)
            elif partial:
                left_out += 1
            else:
                raise InputError(
                    f"{self.path} labels frame {number} (from 0), which has no mask; "
                    "pass the masks of the whole video"
                )
        total = as_bytes if highest > 1 else as_ones
        if not total.pixels:
            raise InputError(f"{self.path} labels nothing in these frames; check the range")
        surplus = at is not None and (at > number or next(pending, None) is not None)
        if surplus and not self.is_sparse and number + 1 == frames + left_out:
            raise InputError(
                f"{self.path} has {number + 1} frames, and there are more masks; label them all, "
                "or say which are labelled by names such as gt000470.png"
            )
        return Tally(total, frames, left_out)

    def _score(self, mask: Array, labels: Array, roi: Array | None) -> Score:
        if mask.shape != labels.shape:
            sizes = ("x".join(map(str, p.shape[::-1])) for p in (labels, mask))
            raise InputError(
                f"{self.path}: the labels are {next(sizes)} and the masks are {next(sizes)}; "
                "make them the same size"
            )
        found = foreground(mask, threshold_for(mask))
        return score(found, labels) if roi is None else score(found[roi], labels[roi])

    def _archived(self) -> Iterator[tuple[int, Array]]:
        with reading(self.path, "an .npz of 'frames' and 'labels'"), np.load(self.path) as archive:
            numbers, labels = archive["frames"], archive["labels"]
        if labels.ndim != 3 or numbers.shape != labels.shape[:1] or numbers.dtype.kind not in "iu":
            raise InputError(f"{self.path}: needs (N, H, W) 'labels' and N whole 'frames' numbers")
        return ((int(numbers[n]), labels[n]) for n in numbers.argsort())


def score_files(masks: str | os.PathLike[str], truth: str | os.PathLike[str]) -> Tally:
    """Score the masks of one video.

    Args:
        masks: The folder that `fastbg run` wrote, or any input of masks. If a `run.json` beside
            them shows that only a range or a stride was run, only those frames are scored.
        truth: A CDnet folder, an .npz of `frames` and `labels`, or any input of labels.
    """
    path, run = _locate(Path(masks))
    labels, frames = Truth.at(truth), _planes(path)
    if run is not None:
        if path.is_file():
            frames = ((run[0] + number * run[1], mask) for number, mask in frames)
        return labels.tally(frames, partial=True)
    if labels.cdnet and path.is_file():  # one mask for each input, and an excerpt starts late
        first = next(iter(Source(labels.cdnet.path))).number
        frames = ((first + number, mask) for number, mask in frames)
    return labels.tally(frames, partial=False)


def _locate(path: Path) -> tuple[Path, tuple[int, int] | None]:
    """Return the masks at or in `path` and, if a run made them, its first frame and its step."""
    if not path.exists() and "*" not in path.name:
        raise VideoError(f"{path}: no such file or folder of masks")
    runs = [*path.glob(RECORD)] or [*path.glob(f"*/{RECORD}")]
    folder = runs[0].parent if len(runs) == 1 else path
    found = [folder / name for name in _MASKS if (folder / name).exists()]
    if len(runs) > 1 or (runs and not found):
        raise VideoError(f"{path}: holds the masks of no one run; name one that saved its masks")
    found = found or [path]
    if found[0].name not in _MASKS or not (record := found[0].with_name(RECORD)).is_file():
        return found[0], None
    with reading(record, "the record of a run"):
        run = json.loads(record.read_text(encoding="utf-8-sig"))
        # A forced run may leave older masks of another format behind.
        path = next((masks for masks in found if masks.name in run["outputs"]), found[0])
        return path, (int(run["first_frame"]), int(run["step"]))


def sequences_under(root: Path, depth: int = _TREE_DEPTH) -> list[Path]:
    """Return the labelled sequences at or below `root`: CDnet's, or with a `truth.npz`."""
    if not root.is_dir():
        return []
    if CdnetFolder.at(root) or (root / LABELS).is_file():
        return [root]
    children = in_order(root.iterdir()) if depth else []
    return [found for child in children for found in sequences_under(child, depth - 1)]
