"""Doing a job. Reading, separating and writing overlap, each in its own thread."""

import math
import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fastbg._core.arrays import Array, Progress
from fastbg.errors import VideoError
from fastbg.io.names import is_live
from fastbg.io.reader import cause
from fastbg.io.source import Source
from fastbg.methods.table import Kind
from fastbg.online.model import OnlineSTRPCA
from fastbg.run import catalogue, checkpoint
from fastbg.run.folder import Folder
from fastbg.run.job import Job
from fastbg.run.setup import Setup
from fastbg.streaming.chunks import Chunk
from fastbg.streaming.local import Reporter, local_parts, prepared, started
from fastbg.streaming.part import Part
from fastbg.streaming.plan import Plan

#: Seconds between checkpoints, and so about the most work that a kill can lose.
CHECKPOINT_INTERVAL = 10.0

#: Separates chunks elsewhere, and yields parts that hold the named arrays.
type Remote = Callable[[Iterable[Chunk], Plan, set[str]], Generator[Part]]


def run(
    job: Job,
    progress: Progress = lambda *_: None,
    stopped: Callable[[], bool] = lambda: False,
    remote: Remote | None = None,
) -> dict[str, Any]:
    """Do a job, and return its record. `stopped` is asked between parts, and acts as Ctrl-C."""
    began = time.perf_counter()
    source = Source(job.input, **job.reading)
    setups = []
    with started(
        source, job.plan, lambda first: setups.append(Setup.of(source, first, job.watch))
    ) as (plan, chunks):
        job, (setup,) = replace(job, plan=plan), setups
        deep = setup.like.dtype != np.uint8
        outputs = list(dict.fromkeys(output.resolved(deep) for output in job.save))
        record = job.new_record(source, setup, outputs)
        in_the_way = catalogue.existing(job.folder, outputs)
        earlier = job.earlier_run(record, in_the_way)
        if earlier.get("status") == "complete" and not is_live(job.input):
            return earlier
        shadows = bool(job.plan.options.get("shadows"))
        folder = Folder(job.folder, outputs, setup, record, shadows, resume=bool(earlier))
        folder.record["timings"]["total"] += time.perf_counter() - began
        work = _Work(job, source, folder, [] if earlier else in_the_way, progress, stopped)
        with closing(work.parts(chunks, remote)) as parts:
            work.write_all(parts)
    return folder.record


class _Work:
    def __init__(
        self,
        job: Job,
        source: Source,
        folder: Folder,
        stale: list[Path],
        progress: Progress,
        stopped: Callable[[], bool],
    ) -> None:
        self.job, self.source, self.folder, self.stale = job, source, folder, stale
        self.progress, self.stopped = Reporter(progress, folder.setup.expected), stopped
        self.live = is_live(job.input)
        self.plan = _with_min_area(job, folder.setup)
        self.model = (
            _online_model(self.plan, folder.model) if job.plan.kind is Kind.ONLINE else None
        )
        self.timings = folder.record["timings"]
        self.began = time.perf_counter() - self.timings["total"]

    def parts(self, chunks: Iterator[Chunk], remote: Remote | None) -> Generator[Part]:
        """Separate the chunks that the folder lacks."""
        names, expected = self.folder.needed_arrays(), self.folder.setup.expected
        lacking = prepared(self._lacking(chunks), self.source, self.plan, self.progress.again)
        with closing(lacking):
            if remote is None:
                yield from local_parts(
                    lacking, self.plan, expected, self.progress, self.model, names
                )
                return
            with closing(remote(lacking, self.plan, names)) as parts:
                for part in parts:
                    yield part
                    self.progress(part.stop, max(expected or 0, part.stop))

    def _lacking(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        record = dict(self.folder.record)
        done = record["frames"]
        for chunk in chunks:
            self.timings["read"] += chunk.seconds
            if done and self.live:  # it cannot be read again, so it counts on
                numbers = chunk.numbers + record["last_frame"] + record["step"]
                times = chunk.times + record["end_time"] + record["period"]
                yield replace(chunk, start=chunk.start + done, numbers=numbers, times=times)
            elif chunk.start + len(chunk.numbers) > done:
                yield chunk.after(done)
            else:
                self.progress(chunk.start, max(self.folder.setup.expected or 0, done))
            del chunk

    def write_all(self, parts: Iterator[Part]) -> None:
        """Write each part while the next is separated. However this ends, leave a sound folder."""
        writing: Future[None] | None = None
        between_parts = False
        due = time.monotonic() + CHECKPOINT_INTERVAL
        with ThreadPoolExecutor(1, "fastbg-write") as thread:
            try:
                for part in parts:
                    (writing or thread.submit(self._open)).result()
                    self.timings["separate"] += part.seconds
                    writing = thread.submit(self._write, part)
                    del part  # or it would be held while the next one is separated
                    if between_parts := self.stopped():
                        raise KeyboardInterrupt
                    if time.monotonic() >= due:
                        writing = thread.submit(self._snapshot, writing, self._model_state())
                        due = time.monotonic() + CHECKPOINT_INTERVAL
                (writing or thread.submit(self._open)).result()
            except BaseException:
                thread.shutdown()
                if writing and not writing.exception():
                    self._finish("stopped", snapshot=self.model is None or between_parts)
                self.folder.abandon()
                raise
        self._finish("complete", snapshot=self.live or "clips" in self.folder.kinds)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.folder.abandon()
            if isinstance(error, VideoError):
                raise
            remedy = "; once it can, add --resume to go on" if self.folder.record["frames"] else ""
            raise VideoError(
                f"{self.job.folder}: cannot be written: {cause(error)}{remedy}"
            ) from error

    def _open(self) -> None:
        with self._writing():
            for file in reversed(self.stale):  # the record first, so that no resume trusts the rest
                file.unlink()
            self.folder.open()

    def _write(self, part: Part) -> None:
        began = time.perf_counter()
        with self._writing():
            self.folder.write(part)
        self.timings["write"] += time.perf_counter() - began

    def _snapshot(self, after: Future[None], model: Array | None) -> None:
        after.result()
        self._update_record()
        self.folder.snapshot(model)

    def _model_state(self) -> Array | None:
        """Pass on an online model's still image, and return the bytes of its saved file."""
        if self.model is None:
            return None
        self.folder.still = self.model._main_still
        with _model_file() as path:
            self.model.save(path)
            return np.fromfile(path, np.uint8)

    def _update_record(self) -> None:
        self.timings["total"] = time.perf_counter() - self.began
        problems = self.folder.record["problems"] + self.source.problems
        self.folder.record["problems"] = list(dict.fromkeys(problems))

    def _finish(self, status: str, *, snapshot: bool) -> None:
        folder = self.folder
        self._update_record()
        with self._writing():
            model = self._model_state()
            if snapshot:
                folder.snapshot(model)
            folder.close(status)
            if status == "complete" and "clips" in folder.kinds:
                self._write_clips()
            self._update_record()
            checkpoint.write_record(folder.path, folder.record)
            if status == "complete" and not self.live:
                (folder.path / catalogue.CHECKPOINT).unlink(missing_ok=True)

    def _write_clips(self) -> None:
        from fastbg.run.clips import write_clips

        whole = replace(self.source, resize=None, step=1, grey=False, depth=None)
        write_clips(self.folder.path / "clips", whole, self.folder.spans, self.folder.setup.levels)


def _with_min_area(job: Job, setup: Setup) -> Plan:
    """Give the method the least area, which is in the input's pixels, in its own."""
    if not job.watch.get("min_area") or job.plan.device != "cpu":  # a GPU labels no regions
        return job.plan
    scaled = math.ceil(job.watch["min_area"] / math.prod(setup.zones.scale))
    return replace(job.plan, options={"min_area": scaled, **job.plan.options})


@contextmanager
def _model_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch) / "model.npz"


def _online_model(plan: Plan, saved: Array | None) -> OnlineSTRPCA:
    if saved is None:
        return plan.online_model()
    with _model_file() as path:
        saved.tofile(path)
        return OnlineSTRPCA.load(path, threads=plan.common().threads)
