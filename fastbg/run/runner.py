"""Doing a job: afresh, from where it stopped, or not at all."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fastbg._core.arrays import Progress
from fastbg.activity.linker import linking_calls
from fastbg.io.names import is_live
from fastbg.io.source import Source
from fastbg.run import catalogue, checkpoint
from fastbg.run.folder import Folder
from fastbg.run.job import Job
from fastbg.run.lock import locked
from fastbg.run.setup import Setup
from fastbg.run.work import Remote, Work
from fastbg.streaming.local import started


def run(
    job: Job,
    progress: Progress = lambda *_: None,
    stopped: Callable[[], bool] = lambda: False,
    remote: Remote | None = None,
) -> dict[str, Any]:
    """Do a job, and return its record. `stopped` is asked between parts, and acts as Ctrl-C."""
    do = partial(_do, progress=progress, stopped=stopped, remote=remote)
    with locked(job.folder):
        record = checkpoint.read_record(job.folder)
        untouched = job.resume and record.get("stamp") and record["stamp"] == job.stamp()
        if not (untouched and record["status"] == "complete"):
            record = do(job, record)
        if record["id"] != job.id and catalogue.has_gaps(job.folder, record):
            # The other outputs stay as they are, with any notes that the user has put in them.
            with tempfile.TemporaryDirectory(prefix=".", dir=job.folder) as scratch:
                record = do(replace(job, folder=Path(scratch)), {})
                _move_missing(Path(scratch), job.folder)
        return record


def _move_missing(scratch: Path, folder: Path) -> None:
    for made in sorted(scratch.rglob("*")):
        place = folder / made.relative_to(scratch)
        if made.is_dir():
            place.mkdir(exist_ok=True)
        elif not place.exists():
            made.replace(place)


def _do(
    job: Job,
    earlier: dict[str, Any],
    progress: Progress,
    stopped: Callable[[], bool],
    remote: Remote | None,
) -> dict[str, Any]:
    began, live = time.perf_counter(), is_live(job.input)
    source = Source(job.input, **job.reading)
    stamp, setups = job.stamp(), list[Setup]()
    work: Work | None = None
    tracks = bool(job.kinds & {"tracks", "report"})
    job.check(source)
    with started(
        source,
        job.plan,
        lambda first: setups.append(Setup.of(source, first, job.watch, tracks=tracks)),
        lambda: work.idle() if work else None,
    ) as (plan, chunks, like):
        (setup,) = setups
        ready = replace(job, plan=plan)  # with its still as an array; the report names the file
        deep = setup.like.dtype != np.uint8
        outputs = list(dict.fromkeys(output.resolved(deep) for output in job.save))
        record = ready.new_record(source, setup, outputs) | {"stamp": stamp}
        stale: list[Path] = []
        if not job.resumes(earlier, record):
            stale, earlier = job.stale_files(earlier, outputs), {}
        elif not live and earlier["status"] == "complete":
            if "stamp" in earlier:  # it was moved or touched, and need not be read for that again
                earlier |= {name: record[name] for name in ("input", "path", "stamp")}
                checkpoint.write_record(job.folder, earlier)
            return earlier
        else:
            catalogue.require_no_inputs(catalogue.existing(job.folder, outputs), job.inputs)
            if not live and catalogue.lacks_any(job.folder, outputs):
                earlier = {}  # all that it had written is made again
        folder = Folder(job, outputs, setup, record, earlier)
        plan.prepare(like, linking_calls(like) if folder.has_monitor else (), live=live)
        folder.record["timings"]["total"] += time.perf_counter() - began
        work = Work(ready, source, folder, stale, progress, stopped)
        with closing(work.parts(chunks, remote)) as parts:
            work.write_all(parts)
    return folder.record
