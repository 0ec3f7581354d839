"""The outputs that grow with each part: frames and tables."""

from pathlib import Path

import numpy as np

from fastbg._core.arrays import Array
from fastbg.activity import Activity, Annotator, Crossing, Event, Sighting, Table, Track
from fastbg.activity.tables import RecordType
from fastbg.io.cdnet import SHADOW
from fastbg.io.source import Frame
from fastbg.io.writers import NpyWriter, PngWriter, TiffWriter, Writer, require_kept
from fastbg.pictures import overlay, to_rgb
from fastbg.run.catalogue import Output
from fastbg.run.setup import Setup
from fastbg.streaming.part import Part

FRAME_KINDS = ("masks", "background", "foreground", "overlay")
TABLE_KINDS: dict[str, RecordType] = {
    "objects": Sighting,
    "events": Event,
    "tracks": Track,
    "crossings": Crossing,
}


class FrameSaver:
    """Saves one picture for each frame: its mask, background, foreground or overlay."""

    def __init__(
        self, path: Path, output: Output, setup: Setup, keep: int, *, shadows: bool
    ) -> None:
        self._kind, self._format = output
        self._levels, self._shadows = setup.levels, shadows
        self._annotator = Annotator(setup.monitor) if output.kind == "overlay" else None
        self._labelled = shadows or output.format != "npy"  # or else the masks are booleans
        like = setup.like
        if output.kind == "masks":
            like = np.empty(setup.zones.shape, np.uint8 if self._labelled else bool)
        elif output.kind == "foreground":
            like = like.astype(np.result_type(like, np.float32))
        self._writer = _open_writer(path, output, like, setup, keep)

    def write(self, part: Part, sightings: dict[int, list[Sighting]]) -> None:
        """`sightings` are by frame number, for the overlay."""
        places = enumerate(zip(part.numbers.tolist(), part.times.tolist(), strict=True))
        self._writer.write(
            Frame(self._picture(part, t, sightings.get(number, [])), number, time)
            for t, (number, time) in places
        )

    def close(self) -> None:
        self._writer.close()

    def _picture(self, part: Part, t: int, sightings: list[Sighting]) -> Array:
        if self._annotator:
            return self._annotator.draw(
                overlay(part.video[t], part.mask[t], self._levels), sightings
            )
        if self._kind == "background":
            picture = part.rounded_background[t]
            return to_rgb(picture, self._levels) if self._format == "mp4" else picture
        return self._mask(part, t) if self._kind == "masks" else self._foreground(part, t)

    def _mask(self, part: Part, t: int) -> Array:
        if not self._labelled:
            return part.mask[t]
        labels = part.mask[t].view(np.uint8) * np.uint8(255)
        if self._shadows and part.shadow is not None:
            labels = np.maximum(labels, part.shadow[t].view(np.uint8) * np.uint8(SHADOW))
        return labels

    def _foreground(self, part: Part, t: int) -> Array:
        # Less the background as it is saved, so that the two files sum to the input.
        frame, background = part.video[t], part.rounded_background[t]
        if self._format == "mp4" and frame.dtype == np.uint8:  # which needs no floats
            return to_rgb(np.maximum(frame, background) - np.minimum(frame, background))
        signed = np.subtract(frame, background, dtype=np.result_type(background, "f4"))
        black, white = self._levels
        return to_rgb(np.abs(signed), (0, white - black)) if self._format == "mp4" else signed


def _open_writer(path: Path, output: Output, like: Array, setup: Setup, keep: int) -> Writer:
    if output.format == "png":
        return PngWriter(path, keep)
    if output.format == "npy":
        return NpyWriter(path, like, keep)
    if output.format == "tif":
        return TiffWriter(
            path,
            like,
            setup.expected,
            keep,
            packed=output.kind == "masks",
            period=setup.period if setup.has_clock else None,
            pixel_size=setup.pixel_size,
        )
    from fastbg.io.encode import MaskVideoWriter, Mp4Writer

    writer = MaskVideoWriter if output.format == "mkv" else Mp4Writer
    return writer(path, like, setup.period, setup.origin, keep, setup.aspect)


class TableSaver:
    """Saves one kind of record as text. `keep` counts bytes."""

    def __init__(self, path: Path, output: Output, setup: Setup, keep: int) -> None:
        self._kind = output.kind
        self._file = path.open("a+b")
        require_kept(path, self._file.tell(), keep)
        self._file.seek(0)
        # A file from an earlier release has fewer columns.
        columns = self._file.readline().count(b",") + 1 if keep else None
        names = (
            [line.name for line in setup.lines] if self._kind == "crossings" else setup.zones.names
        )
        self._table = Table(TABLE_KINDS[self._kind], output.format, names, columns)
        self._file.truncate(keep)
        self.size = keep
        if not keep:
            self._append(self._table.header)

    def write(self, activity: Activity) -> None:
        self._append(self._table.lines(getattr(activity, self._kind)))

    def _append(self, text: str) -> None:
        self.size += self._file.write(text.encode())
        self._file.flush()

    def close(self) -> None:
        self._file.close()
