"""All the outputs of one run, kept in step so that the run can stop and resume."""

import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from itertools import filterfalse
from typing import Any

import numpy as np

from fastbg._core.arrays import Array, cast
from fastbg._core.files import write_whole
from fastbg.activity import Activity
from fastbg.io.names import is_live
from fastbg.io.reader import reading
from fastbg.io.writers import write_png
from fastbg.methods.table import Kind
from fastbg.pictures import to_rgb
from fastbg.run import checkpoint
from fastbg.run.catalogue import CHECKPOINT, STILL, THUMBNAILS, Output, event_file
from fastbg.run.job import Job
from fastbg.run.salvage import Remains, salvage
from fastbg.run.savers import FRAME_KINDS, TABLE_KINDS, FrameSaver, TableSaver
from fastbg.run.setup import Setup
from fastbg.run.summary import Heat, Summary
from fastbg.streaming.part import Part


def _split[T](rows: list[T], is_written: Callable[[T], bool]) -> tuple[list[T], list[T]]:
    """Return the rows that are not yet written, and those that are."""
    return list(filterfalse(is_written, rows)), list(filter(is_written, rows))


class Folder:
    """Takes parts in order. Given an `earlier` run's record, it goes on with that run.

    A file's outputs are cut back to the checkpoint, and the rest is done again. A stream's are not.

    Attributes:
        record: What `run.json` holds.
        model: The online model's saved state at the checkpoint, if any.
        still: The main scene's still image. The caller sets an online model's, which costs time.
        spans: The number, start and end of each event, if clips are wanted.
    """

    def __init__(
        self,
        job: Job,
        outputs: Sequence[Output],
        setup: Setup,
        record: dict[str, Any],
        earlier: dict[str, Any],
    ) -> None:
        self.path, self._job, self._outputs, self.setup = job.folder, job, outputs, setup
        self._shadows, self._live = bool(job.plan.options.get("shadows")), is_live(job.input)
        self.kinds = job.kinds
        self._state, arrays = checkpoint.unpack(self.path) if earlier else ({}, {})
        past = self._state.get("record", earlier if self._live else {})
        own = {
            name: record[name] for name in ("id", "status", "input", "path", "stamp", "settings")
        }
        self.record = record | past | own
        self._remains = None
        if earlier and self._live:
            self._remains = salvage(self.path, outputs, self._state.get("tables", {}), self.record)
        self.model = arrays.get("model")
        self.spans: list[Sequence[float]] = self._state.get("spans", [])
        self.still, self._rank = arrays.get("still"), self._state.get("rank", 0)
        self._monitor = self._heat = self._summary = None
        if self.kinds & {*TABLE_KINDS, "clips", "report", "overlay"}:
            self._monitor = setup.monitor
            self.record |= {name: self.record.get(name, 0) for name in ("objects", "events")}
            if setup.lines:
                self.record.setdefault("crossings", 0)
            if self._state.get("monitor"):
                with reading(self.path / CHECKPOINT, checkpoint.AS_CHECKPOINT):
                    self._monitor.restore(self._state["monitor"])
        if self.kinds & {"heatmap", "report"}:
            self._heat = Heat(arrays.get("heat", np.zeros(setup.zones.shape, np.uint32)))
        if "report" in self.kinds:
            self._summary = Summary()
            vars(self._summary).update(self._state.get("summary", {}))
        self._files = ExitStack()
        self._frames: list[FrameSaver] = []
        self._tables: dict[str, TableSaver] = {}
        self._snapshot: tuple[bytes, dict[str, Any]] | None = None

    @property
    def has_monitor(self) -> bool:
        return self._monitor is not None

    def needed_arrays(self) -> set[str]:
        """Return the names of the arrays that each part must bring."""
        wanted = {
            "shadow": self._shadows,
            "rounded_background": self.kinds & {"background", "foreground"},
            "video": "foreground" in self.kinds or self._monitor,
        }
        return {"mask", *(name for name, needed in wanted.items() if needed)}

    def open(self) -> None:
        """Create the files, or go on with them."""
        checkpoint.write_record(self.path, self.record)
        kept = self._remains.kept if self._remains else self._state.get("tables", {})
        for output in self._outputs:
            path, setup = self.path / output.name, self.setup
            if output.kind in FRAME_KINDS:
                keep = kept.get(output.name, self.record["frames"])
                saver = FrameSaver(path, output, setup, keep, shadows=self._shadows)
                self._frames.append(saver)
                self._files.callback(saver.close)
            elif output.kind in TABLE_KINDS:
                table = TableSaver(path, output, setup, kept.get(output.name, 0))
                self._tables[output.name] = table
                self._files.callback(table.close)
        if self._remains and self._monitor:
            self._end_earlier(self._remains)

    def _end_earlier(self, remains: Remains) -> None:
        """End what was in progress at a stream's checkpoint, unless its rows were written since."""
        monitor = self.setup.monitor
        ended = monitor._remainder()
        written = {event.id for event in remains.events}
        crossed = {(crossing.id, crossing.line) for crossing in remains.crossings}
        objects, kept_objects = _split(ended.objects, lambda s: s.frame <= remains.last_sighting)
        tracks, kept_tracks = _split(ended.tracks, lambda track: track.id in remains.tracks)
        events = [event for event in ended.events if event.id not in written]
        crossings = [
            crossing
            for crossing in ended.crossings
            if not (crossing.id in remains.tracks or (crossing.id, crossing.line) in crossed)
        ]
        kept = Activity(kept_objects, remains.events, kept_tracks, remains.crossings)
        self._summarise(kept, None)
        self._add(Activity(objects, events, tracks, crossings), None)
        monitor.interrupt()
        monitor.number_after(self.record["objects"], max([self.record["events"], *written]))

    def interrupt(self) -> None:
        """End the objects and events in progress, at a camera's outage."""
        if self._monitor:
            self._add(self._monitor.interrupt(), None)

    def write(self, part: Part) -> None:
        """Append one part to every output."""
        part.mask = self.setup.zones.within(part.mask)
        if self._shadows and part.shadow is not None:
            part.shadow = self.setup.zones.within(part.shadow)
        activity, shown = Activity([], [], [], []), defaultdict(list)
        if self._monitor:
            activity = self._monitor.update(part.mask, part.times, part.numbers, video=part.video)
        if "overlay" in self.kinds:
            for seen in activity.objects + self.setup.monitor.undecided(int(part.numbers[0])):
                shown[seen.frame].append(seen)
        for saver in self._frames:
            saver.write(part, shown)
        if self._heat:
            self._heat.add(part.mask)
        if self._summary:
            self._summary.add_masks(part)
        if self._monitor:
            self._add(activity, part)
        if self._job.plan.kind is not Kind.ONLINE and part.rank >= max(self._rank, 1):
            self.still, self._rank = cast(part.still, self.setup.like.dtype), part.rank
        self.record["converged"] &= part.converged
        self.record |= {
            "frames": part.stop,
            "last_frame": int(part.numbers[-1]),
            "end_time": float(part.times[-1]),
            "parameters": part.parameters,
        }
        self._save_snapshot()

    def _add(self, activity: Activity, part: Part | None) -> None:
        for table in self._tables.values():
            table.write(activity)
        self._summarise(activity, part)
        if "clips" in self.kinds:
            self.spans += [(e.id, e.start_time, e.end_time) for e in activity.events]
        self.record["events"] += len(activity.events)
        if self.setup.lines:
            self.record["crossings"] += len(activity.crossings)
        self.record["objects"] = max([self.record["objects"], *(s.id for s in activity.objects)])

    def _summarise(self, activity: Activity, part: Part | None) -> None:
        if self._summary is None:
            return
        if activity.events:
            (self.path / THUMBNAILS).mkdir(exist_ok=True)
        for number, picture in self._summary.add_activity(activity, part, self.setup).items():
            write_whole(self.path / event_file(THUMBNAILS, number), picture)

    def snapshot(self, model: Array | None) -> None:
        """Note the present state. A file's is saved later: its last frames wait for the next."""
        state = {
            "record": self.record,
            "tables": {name: table.size for name, table in self._tables.items()},
            "monitor": self._monitor and self._monitor.state(),
            "summary": self._summary and vars(self._summary),
            "spans": self.spans,
            "rank": self._rank,
        }
        heat = self._heat.counts if self._heat else None
        arrays = {"still": self.still, "heat": heat, "model": model}
        present = {name: array for name, array in arrays.items() if array is not None}
        self._snapshot = checkpoint.pack(state, present), copy.deepcopy(self.record)
        if self._live:
            self._save_snapshot()

    def _save_snapshot(self) -> None:
        if self._snapshot:
            write_whole(self.path / CHECKPOINT, self._snapshot[0])
            checkpoint.write_record(self.path, self._snapshot[1])
        self._snapshot = None

    def close(self, status: str) -> None:
        """End the open events, close the files, and write the pictures and the report."""
        self.record["status"] = status
        if self._monitor:
            self._add(self._monitor.finish(), None)
        self._files.close()
        self._save_snapshot()
        self.write_pictures()

    def abandon(self) -> None:
        """Close what can be closed after a write has failed. The last checkpoint stands."""
        with suppress(OSError):
            self._files.close()

    def write_pictures(self) -> None:
        """Write the still, the heat map and the report, as they stand."""
        still, like, levels = self.still, self.setup.like, self.setup.levels
        if still is None:
            return
        exact = like.dtype in (np.uint8, np.uint16) and like.shape[2:] in ((), (3,))
        write_png(self.path / STILL, cast(still, like.dtype) if exact else to_rgb(still, levels))
        if self._heat is None:
            return
        heat_map = self._heat.over(still, levels)
        if "heatmap" in self.kinds:
            write_png(self.path / Output("heatmap", "png").name, heat_map)
        if self._summary:
            from fastbg.run.report import render

            hottest = int(self._heat.counts.max())
            page = render(
                self._job, self.record, self._summary, self.setup, still, heat_map, hottest
            )
            write_whole(self.path / Output("report", "html").name, page)
