"""One page and one table about all the runs in a folder. Both are made anew from those runs."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from fastbg._core.files import write_whole
from fastbg.activity.records import Event
from fastbg.activity.tables import csv_text, spreadsheet_text
from fastbg.errors import VideoError
from fastbg.io.names import in_order
from fastbg.io.reader import reading
from fastbg.run import catalogue, checkpoint
from fastbg.run.catalogue import INDEX, INDEX_TABLE, STILL, THUMBNAILS, event_file
from fastbg.run.pages import film_of, page, time_of_day, when
from fastbg.run.rows import events_of, read_rows

_COLUMNS = "recording", "at", "when", "seconds", "region", "area", "picture", "film"


class _Run(NamedTuple):
    folder: Path
    record: dict[str, Any]
    events: list[Event]


@dataclass
class Index:
    """`kinds` is what this call saves. `failures` has a line for each input that failed."""

    root: Path
    kinds: set[str]
    skipped: Sequence[Path] = ()
    failures: list[str] = field(default_factory=list)

    def claim(self, inputs: Sequence[Path], *, force: bool) -> None:
        """Clear the way of the page and the table, or refuse to."""
        wanted = [INDEX] * ("report" in self.kinds) + [INDEX_TABLE] * ("events" in self.kinds)
        paths = (self.root / name for name in wanted)
        foreign = [path for path in paths if os.path.lexists(path) and not catalogue.is_index(path)]
        single = checkpoint.read_record(self.root)
        if foreign and single and not force:
            raise VideoError(
                f"{self.root}: holds the results of {single['input']} alone, and there are now "
                "several inputs; move those results into a subfolder, where --resume finds them"
            )
        if foreign and not force:
            raise VideoError(f"{foreign[0]}: exists already; add --force to replace it")
        if force and single:
            foreign += catalogue.existing(self.root, catalogue.outputs_in(single))
        catalogue.require_no_inputs(foreign, inputs)
        catalogue.remove(self.root, list(set(foreign)))

    def write(self) -> None:
        """Bring the page and the table up to date, or remove one that has nothing to tell."""
        records, failures = checkpoint.records_under(self.root), list(self.failures)
        runs = [self._run(folder, records[folder], failures) for folder in in_order(records)]
        runs = [run for run in runs if run.record["frames"]]
        saved = {output.kind for run in runs for output in catalogue.outputs_in(run.record)}
        for name, kind in (INDEX, "report"), (INDEX_TABLE, "events"):
            path = self.root / name
            if os.path.lexists(path) and not catalogue.is_index(path):
                continue
            if kind not in saved | self.kinds:
                path.unlink(missing_ok=True)
            elif name == INDEX:
                write_whole(path, self._page(runs, failures))
            elif self.root not in records:
                write_whole(path, self._table(runs))

    def _run(self, folder: Path, record: dict[str, Any], failures: list[str]) -> _Run:
        if record["problems"]:
            failures.append(f"{record['input']}: {'; '.join(record['problems'][:3])}")
        tables = (folder / o.name for o in catalogue.outputs_in(record) if o.kind == "events")
        events = []
        if (table := next(tables, None)) and record["frames"]:
            try:
                with reading(table, "a table of events"):
                    events = sorted(events_of(read_rows(table), record["regions"]))
            except VideoError as error:
                failures.append(str(error))
        return _Run(folder, record, events)

    def _table(self, runs: Sequence[_Run]) -> bytes:
        def rows() -> Iterator[Sequence[Any]]:
            yield "recording", "time_of_day", *Event._fields, "folder"
            for folder, record, events in runs:
                name, place = map(spreadsheet_text, (record["input"], self._relative(folder)))
                for event in events:
                    moment = time_of_day(record, event.start_time)
                    cells = event._replace(region=spreadsheet_text(event.region))
                    yield name, moment and moment.isoformat(" ", "seconds"), *cells, place

        text = csv_text(rows())
        return text.encode("utf-8" if text.isascii() else "utf-8-sig", "replace")

    def _relative(self, folder: Path) -> str:
        return folder.relative_to(self.root).as_posix()

    def _page(self, runs: Sequence[_Run], failures: list[str]) -> bytes:
        dated = bool(runs) and all(run.record.get("started_at") for run in runs)
        recordings: list[dict[str, Any]] = []
        rows = []
        for number, (folder, record, events) in enumerate(runs):
            first, end = record["start_time"], record["end_time"] + record["period"]
            start = recordings[-1]["end"] if recordings else 0.0
            if dated and (moment := time_of_day(record, first)):
                start = moment.replace(tzinfo=UTC).timestamp()
            recordings.append(
                {
                    "name": record["input"],
                    "group": f"{Path(record['input']).parent}{os.sep}",
                    "address": quote(os.fsencode(self._relative(folder))) + "/",
                    "start": start,
                    "end": start + end - first,
                }
            )
            pictured = {f"{THUMBNAILS}/{file.name}" for file in (folder / THUMBNAILS).glob("*")}
            rows += [
                (number, start + event.start_time - first, *_shown(record, event, pictured))
                for event in events
            ]
        rows.sort(key=lambda row: row[1])
        return page(
            "index.html",
            ["viewer.js", "index.js"],
            data={"dated": dated, "recordings": recordings, "columns": _COLUMNS, "events": rows},
            runs=[(r["address"], run.record) for r, run in zip(recordings, runs, strict=True)],
            failures=failures,
            skipped=self.skipped,
        )


def _shown(record: dict[str, Any], event: Event, pictured: set[str]) -> tuple[Any, ...]:
    """Return the page's columns from `when` on."""
    picture = event_file(THUMBNAILS, event.id)
    return (
        when(record, event.start_time),
        round(event.end_time - event.start_time + record["period"], 1),
        event.region,
        event.peak_area,
        picture if picture in pictured else STILL,
        film_of(record, event),
    )
