"""The frames of one job on their way to its folder. Reading, separating and writing overlap."""

import math
import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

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
from fastbg.run.sequel import Sequel
from fastbg.run.setup import Setup
from fastbg.streaming.chunks import Chunk
from fastbg.streaming.local import Reporter, local_parts, prepared
from fastbg.streaming.part import Part
from fastbg.streaming.plan import Plan

#: Seconds between checkpoints, and so about the most work that a kill can lose.
CHECKPOINT_INTERVAL = 10.0
#: Seconds between two reports on a camera that is running.
REPORT_INTERVAL = 60.0
#: Seconds of a clip before and after its event, by default.
MARGIN = 1.0

#: Bytes. The backgrounds of larger frames are rendered and written in turn, to save memory.
_HUGE_FRAME = 2**24

#: Separates chunks elsewhere, and yields parts that hold the named arrays.
type Remote = Callable[[Iterable[Chunk], Plan, set[str]], Generator[Part]]


class Work:
    """`stale` files are removed once there is something to put in their place."""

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
        self.sequel = Sequel(folder.record, source) if is_live(job.input) else None
        self.plan = _with_min_area(job, folder.setup)
        self.model = (
            _online_model(self.plan, folder.model) if job.plan.kind is Kind.ONLINE else None
        )
        self.timings = folder.record["timings"]
        self.began = time.perf_counter() - self.timings["total"]
        self._writer = ThreadPoolExecutor(1, "fastbg-write")
        self._last_write: Future[None] | None = None
        self._between_parts = False
        rendered = "rounded_background" in folder.needed_arrays()
        self._takes_turns = rendered and folder.setup.like.nbytes > _HUGE_FRAME
        self._part_at = self._checkpoint_at = time.monotonic()
        self._report_at = -math.inf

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
        done = self.folder.record["frames"]
        for chunk in chunks:
            self.timings["read"] += chunk.seconds
            if self.sequel:
                yield self.sequel.shifted(chunk)
            elif chunk.start + len(chunk.numbers) > done:
                yield chunk.after(done)
            else:
                self.progress(chunk.start, max(self.folder.setup.expected or 0, done))
            del chunk

    def write_all(self, parts: Iterator[Part]) -> None:
        """Write each part while the next is separated. However this ends, leave a sound folder."""
        with self._writer:
            try:
                for part in parts:
                    self.timings["separate"] += part.seconds
                    self._hand_over(self._write, part)
                    del part  # or it would be held while the next one is separated
                    if self._takes_turns:
                        self._await_writer()
                    self._part_at = time.monotonic()
                    self._raise_if_stopped()
                    if self._part_at >= self._checkpoint_at + CHECKPOINT_INTERVAL:
                        self._checkpoint()
                self._await_writer()
            except BaseException:
                self._writer.shutdown()
                if self._last_write and not self._last_write.exception():
                    self._finish("stopped", snapshot=self.model is None or self._between_parts)
                self.folder.abandon()
                raise
        status = "stopped" if self.source.was_lost else "complete"
        self._finish(status, snapshot=bool(self.sequel) or "clips" in self.folder.kinds)

    def idle(self) -> None:
        """While no frame comes, heed a stop, and put an outage on record with what it ends."""
        self._raise_if_stopped()
        silent = time.monotonic() - self._part_at > self.folder.setup.outage
        down = any(outage.end_time is None for outage in self.source.outages[-1:])
        if silent and down and self._last_write:
            self._hand_over(self.folder.interrupt)
            self._part_at, self._report_at = math.inf, -math.inf
            self._checkpoint()

    def _raise_if_stopped(self) -> None:
        if self.stopped():
            self._between_parts = True
            raise KeyboardInterrupt

    def _await_writer(self) -> None:
        (self._last_write or self._writer.submit(self._open)).result()

    def _hand_over[*A](self, write: Callable[[*A], None], *arguments: *A) -> None:
        """Start a write in the writer's thread, once the one before has succeeded."""

        def guarded() -> None:
            with self._writing():
                write(*arguments)

        self._await_writer()
        self._last_write = self._writer.submit(guarded)

    def _checkpoint(self) -> None:
        self._hand_over(self._snapshot, self._model_state())
        self._checkpoint_at = time.monotonic()
        if self.sequel and self._checkpoint_at >= self._report_at + REPORT_INTERVAL:
            self._hand_over(self.folder.write_pictures)
            self._report_at = self._checkpoint_at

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
            catalogue.remove(self.folder.path, self.stale)
            self._update_record()
            self.folder.open()

    def _write(self, part: Part) -> None:
        began = time.perf_counter()
        self.folder.write(part)
        self.timings["write"] += time.perf_counter() - began

    def _snapshot(self, model: Array | None) -> None:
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
        if self.sequel:
            self.folder.record |= self.sequel.misses()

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
            if status == "complete" and not self.sequel:
                (folder.path / catalogue.CHECKPOINT).unlink(missing_ok=True)

    def _write_clips(self) -> None:
        from fastbg.run.clips import write_clips

        margin = MARGIN if self.job.margin is None else self.job.margin
        folder = self.folder
        write_clips(folder.path / "clips", self.source, folder.spans, margin, folder.setup.levels)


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
