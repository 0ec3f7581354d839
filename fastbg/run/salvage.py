"""What a camera's folder holds beyond its checkpoint. Those frames will not come again."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fastbg.activity.records import Crossing, Event
from fastbg.errors import VideoError
from fastbg.io.names import file_number
from fastbg.io.reader import reading
from fastbg.io.source import Source
from fastbg.io.writers import PngWriter, set_aside
from fastbg.run.catalogue import Output
from fastbg.run.rows import events_of, names_by_cell, read_rows
from fastbg.run.savers import FRAME_KINDS, TABLE_KINDS

#: An unreadable file of fewer bytes holds no more than its header and a part of a frame.
_STUB_BYTES = 2**16


@dataclass
class Remains:
    """What is on disk."""

    kept: dict[str, int] = field(default_factory=dict)  #: each output's frames, or its bytes
    events: list[Event] = field(default_factory=list)  #: written since the checkpoint
    tracks: set[int] = field(default_factory=set)  #: the same, by identity
    crossings: list[Crossing] = field(default_factory=list)  #: the same
    last_sighting: int = -1  #: the frame of the latest that was written since


def salvage(
    folder: Path, outputs: Sequence[Output], checked: dict[str, int], record: dict[str, Any]
) -> Remains:
    """Find all that can be kept, and bring `record` up to it.

    `checked` is the bytes of each table that the record accounts for.
    """
    remains = Remains()
    for output in outputs:
        path = folder / output.name
        with reading(path, "the output of an earlier run"):
            if output.kind in FRAME_KINDS:
                count = remains.kept[output.name] = _frames_in(path)
                last = record["first_frame"] + (count - 1) * record["step"]
                numbers = ((file_number(file) or 0) - 1 for file in path.glob(PngWriter.pattern))
                _reach(record, max(numbers, default=last))
            elif output.kind in TABLE_KINDS and path.exists():
                size = remains.kept[output.name] = _whole_lines(path)
                offset = checked.get(output.name, 0)
                _read_table(path, output.kind, offset if offset <= size else 0, record, remains)
    return remains


def _read_table(
    path: Path, kind: str, offset: int, record: dict[str, Any], remains: Remains
) -> None:
    known = {event.id for event in remains.events}
    lines = names_by_cell(name for name, *_ in record["settings"].get("lines", ()))
    for row in read_rows(path, offset):
        identity, frame = int(row["id"]), int(row.get("end_frame", row.get("frame", 0)))
        time = float(row.get("end_time", row.get("time", 0)))
        _reach(record, frame, time)
        if kind != "events":
            record["objects"] = max(record.get("objects", 0), identity)
        elif identity not in known:
            remains.events += events_of([row], record["regions"])
        if kind == "tracks":
            remains.tracks.add(identity)
        elif kind == "objects":
            remains.last_sighting = max(remains.last_sighting, frame)
        elif kind == "crossings":
            line = lines.get(row["line"], row["line"])
            remains.crossings.append(Crossing(line, row["direction"], identity, frame, time))
    if kind in ("events", "crossings"):
        record[kind] = max(record.get(kind, 0), sum(1 for _ in read_rows(path)))


def _reach(record: dict[str, Any], frame: int, time: float = 0.0) -> None:
    """Note that the run got as far as this frame."""
    step, period = record["step"], record["period"]
    more = (frame - record.get("last_frame", record["first_frame"] - step)) // step
    if more > 0:
        end = record.get("end_time", record["start_time"] - period) + more * period
        record |= {"frames": record["frames"] + more, "last_frame": frame, "end_time": end}
    if "end_time" in record:
        record["end_time"] = max(record["end_time"], time)


def _whole_lines(path: Path) -> int:
    if not path.stat().st_size:
        return 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return text.rfind(b"\n") + 1


def _frames_in(path: Path) -> int:
    if path.is_dir():
        return sum(1 for _ in path.glob(PngWriter.pattern))
    if set_aside(path).exists():  # its copying broke off
        set_aside(path).replace(path)
    if not path.exists():
        return 0
    try:
        if path.suffix in (".npy", ".tif"):
            return sum(1 for _ in Source(path).unloaded())
        from fastbg.io.video import count_packets

        return count_packets(path)
    except VideoError, ValueError:
        if path.stat().st_size < _STUB_BYTES:
            return 0
        raise
