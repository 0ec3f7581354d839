"""Records as CSV, JSON Lines and MOTChallenge text."""

import csv
import functools
import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fastbg.activity.records import Crossing, Event, Sighting, Track
from fastbg.errors import InputError

type RecordType = type[Sighting] | type[Event] | type[Track] | type[Crossing]

#: The field of each record that holds the user's own text.
_TEXT_FIELDS = {Sighting: "region", Event: "region", Track: "unit", Crossing: "line"}
_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".txt": "mot"}
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
#: What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_TEXT = re.compile(
    rf"""\s*[-=+@\t\r].*
    | (?!(0|[1-9]\d{{0,9}})$) \s* [($£€]* [\d.] [\d\s.,:/%e)$£€-]* (\s[ap]|[ap]m)? \s*
    | (?=.*\d) [\d\s.,/-]* ({_MONTH}) [\d\s.,:/-]*
    | \s* (true|false|\#(n/a|[a-z/0]+[!?])) \s*""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)


@functools.lru_cache(maxsize=4096)
def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run or change."""
    return f"'{text}" if _NOT_TEXT.fullmatch(text) else text


class Table:
    r"""Turns records into the text of a file, a chunk at a time. Store it as UTF-8.

    Args:
        record: `Sighting`, `Event`, `Track` or `Crossing`.
        format: "csv", "jsonl", or for sightings "mot", which counts frames and pixels from 1.
        region_names: The names that records can carry: of the lines, for crossings. If any is not
            ASCII, a CSV starts with the byte-order mark that Excel needs.
        columns: The most columns of a CSV, to go on with a file that has fewer.

    Attributes:
        header: The text that starts the file.

    Examples:
        >>> table = fastbg.activity.Table(fastbg.activity.Crossing, "csv")
        >>> table.header
        'line,direction,id,frame,time\n'
        >>> table.lines([fastbg.activity.Crossing("gate", "left", id=1, frame=10, time=0.4)])
        'gate,left,1,10,0.4\n'
    """

    def __init__(
        self,
        record: RecordType,
        format: str,
        region_names: Iterable[str] = (),
        columns: int | None = None,
    ) -> None:
        known = ("csv", "jsonl", "mot") if record is Sighting else ("csv", "jsonl")
        if format not in known:
            raise InputError(f"the format is {format!r}; pass one of {', '.join(known)}")
        self._format, self._record, self._columns = format, record, columns
        names, fields = [name for name in region_names if name], list(record._fields)
        if record is Track:
            fields[-1:] = [f"time_in_{name}" for name in names]
        mark = "" if "".join(names).isascii() else "\N{BYTE ORDER MARK}"
        self.header = mark + csv_text([fields]) if format == "csv" else ""

    def lines(self, records: Iterable[Any]) -> str:
        """Return one line for each record."""
        if self._format == "mot":
            return "".join(
                f"{s.frame + 1},{s.id},{s.left + 1},{s.top + 1},{s.width},{s.height},1,-1,-1,-1\n"
                for s in records
                if s.area
            )
        if self._format == "jsonl":
            known = ({k: v if v == v else None for k, v in r._asdict().items()} for r in records)
            return "".join(json.dumps(fields) + "\n" for fields in known)
        return csv_text(self._cells(record)[: self._columns] for record in records)

    def _cells(self, record: Any) -> list[Any]:
        cells = list(record)
        at = self._record._fields.index(_TEXT_FIELDS[self._record])
        cells[at] = spreadsheet_text(cells[at])
        if self._record is Sighting:
            cells[-1] = int(record.inferred)
        elif self._record is Track:
            cells[-1:] = record.time_in.values()
        return cells


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def write_objects(
    path: str | os.PathLike[str], objects: Sequence[Sighting], *, overwrite: bool = False
) -> None:
    """Write sightings as `.csv`, `.jsonl` or MOTChallenge `.txt`, by the path's suffix.

    Examples:
        >>> masks = np.zeros((1, 48, 64), bool)
        >>> masks[0, 10:20, 30:36] = True
        >>> fastbg.activity.write_objects("objects.txt", fastbg.find_objects(masks))
        >>> np.loadtxt("objects.txt", int, delimiter=",")[:6].tolist()  # frame, id and box, from 1
        [1, 1, 31, 11, 6, 10]
    """
    _write(Path(path), Sighting, objects, {seen.region for seen in objects}, overwrite)


def write_events(
    path: str | os.PathLike[str], events: Sequence[Event], *, overwrite: bool = False
) -> None:
    """Write events as `.csv` or `.jsonl`, by the path's suffix.

    Examples:
        >>> masks = np.zeros((30, 48, 64), bool)
        >>> masks[10:20, 10:30, 10:30] = True
        >>> fastbg.activity.write_events("events.csv", fastbg.find_events(masks))
        >>> table = np.genfromtxt("events.csv", delimiter=",", names=True)
        >>> table[["start_time", "end_time", "peak_area"]].tolist()
        (0.4, 0.76, 400.0)
    """
    _write(Path(path), Event, events, {event.region for event in events}, overwrite)


def write_tracks(
    path: str | os.PathLike[str], tracks: Sequence[Track], *, overwrite: bool = False
) -> None:
    """Write tracks as `.csv` or `.jsonl`, by the path's suffix.

    Examples:
        >>> masks = np.zeros((30, 48, 64), bool)
        >>> masks[:, 10:20, 10:20] = masks[20:, 30:40, 40:50] = True
        >>> fastbg.activity.write_tracks("tracks.csv", fastbg.find_tracks(masks))
        >>> np.genfromtxt("tracks.csv", delimiter=",", names=True)["frames_seen"].tolist()
        [30.0, 10.0]
    """
    _write(Path(path), Track, tracks, tracks[0].time_in if tracks else (), overwrite)


def write_crossings(
    path: str | os.PathLike[str], crossings: Sequence[Crossing], *, overwrite: bool = False
) -> None:
    """Write crossings as `.csv` or `.jsonl`, by the path's suffix.

    Examples:
        >>> from pathlib import Path
        >>> crossing = fastbg.activity.Crossing("gate", "left", id=1, frame=10, time=0.4)
        >>> fastbg.activity.write_crossings("crossings.csv", [crossing])
        >>> Path("crossings.csv").read_text().splitlines()
        ['line,direction,id,frame,time', 'gate,left,1,10,0.4']
    """
    _write(Path(path), Crossing, crossings, {crossing.line for crossing in crossings}, overwrite)


def _write(
    path: Path, record: RecordType, records: Sequence[Any], names: Iterable[str], overwrite: bool
) -> None:
    table = Table(record, _FORMATS.get(path.suffix.lower(), path.suffix), names)
    text = table.header + table.lines(records)
    with path.open("w" if overwrite else "x", encoding="utf-8", newline="") as file:
        file.write(text)
