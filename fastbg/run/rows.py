"""Reading back the tables of a run."""

import csv
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fastbg.activity.records import Event
from fastbg.activity.tables import spreadsheet_text


def read_rows(path: Path, offset: int = 0) -> Iterator[dict[str, Any]]:
    """Yield the whole rows from a byte on. A kill may have cut the last."""
    with path.open("rb") as file:
        header = file.readline().decode("utf-8-sig") if path.suffix == ".csv" else ""
        file.seek(max(offset, file.tell()))
        lines = (line.decode() for line in file if line.endswith(b"\n"))
        if path.suffix == ".jsonl":
            yield from map(json.loads, lines)
        elif path.suffix == ".csv":
            yield from csv.DictReader(lines, header.rstrip().split(","))
        else:
            yield from ({"frame": int(row[0]) - 1, "id": row[1]} for row in csv.reader(lines))


def names_by_cell(names: Iterable[str]) -> dict[str, str]:
    """Return the user's names by the text that a CSV holds for them."""
    return {spreadsheet_text(name): name for name in names}


def events_of(rows: Iterable[dict[str, Any]], regions: Iterable[str]) -> list[Event]:
    """Return rows as events, with their regions named as the user did."""
    names = names_by_cell(regions)
    kinds = Event.__annotations__.items()
    events = (Event(*(kind(row[field]) for field, kind in kinds)) for row in rows)
    return [event._replace(region=names.get(event.region, event.region)) for event in events]
