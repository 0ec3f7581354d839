"""Objects and events as CSV, JSON Lines and MOTChallenge text."""

import csv
import functools
import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fastbg.activity.records import Event, Sighting
from fastbg.errors import InputError

_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".txt": "mot"}
#: What a spreadsheet would run as a formula, or turn into a date or another number.
_NOT_TEXT = re.compile(r"\s*[-=+@\t\r].*|(?!(0|[1-9]\d{0,9})$)\s*[\d.][\d\s.,:/%eE-]*", re.DOTALL)


@functools.lru_cache(maxsize=4096)
def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run or change."""
    return f"'{text}" if _NOT_TEXT.fullmatch(text) else text


class Table:
    """Turns records into the text of a file, a chunk at a time. Store it as UTF-8.

    Args:
        record: `Sighting` or `Event`.
        format: "csv", "jsonl", or for sightings "mot", which counts frames and pixels from 1.
        region_names: If any is not ASCII, a CSV starts with the byte-order mark that Excel needs.

    Attributes:
        header: The text that starts the file.
    """

    def __init__(
        self, record: type[Sighting] | type[Event], format: str, region_names: Iterable[str] = ()
    ) -> None:
        known = ("csv", "jsonl", "mot") if record is Sighting else ("csv", "jsonl")
        if format not in known:
            raise InputError(f"the format is {format!r}; pass one of {', '.join(known)}")
        self._format, self._fields = format, record._fields
        mark = "" if all(name.isascii() for name in region_names) else "\N{BYTE ORDER MARK}"
        self.header = f"{mark}{','.join(self._fields)}\n" if format == "csv" else ""

    def lines(self, records: Iterable[Any]) -> str:
        """Return one line for each record."""
        if self._format == "mot":
            return "".join(
                f"{s.frame + 1},{s.id},{s.left + 1},{s.top + 1},{s.width},{s.height},1,-1,-1,-1\n"
                for s in records
            )
        if self._format == "jsonl":
            return "".join(json.dumps(record._asdict()) + "\n" for record in records)
        at = self._fields.index("region")
        rows = ((*r[:at], spreadsheet_text(r[at]), *r[at + 1 :]) for r in records)
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
        return text.getvalue()


def write_objects(
    path: str | os.PathLike[str], objects: Sequence[Sighting], *, overwrite: bool = False
) -> None:
    """Write sightings as `.csv`, `.jsonl` or MOTChallenge `.txt`, by the path's suffix."""
    _write(Path(path), Sighting, objects, overwrite)


def write_events(
    path: str | os.PathLike[str], events: Sequence[Event], *, overwrite: bool = False
) -> None:
    """Write events as `.csv` or `.jsonl`, by the path's suffix."""
    _write(Path(path), Event, events, overwrite)


def _write(
    path: Path, record: type[Sighting] | type[Event], records: Sequence[Any], overwrite: bool
) -> None:
    table = Table(
        record, _FORMATS.get(path.suffix.lower(), path.suffix), {r.region for r in records}
    )
    text = table.header + table.lines(records)
    with path.open("w" if overwrite else "x", encoding="utf-8", newline="") as file:
        file.write(text)
