"""`fastbg run`: from its arguments to jobs, and through them."""

import argparse
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fastbg.activity.measures import pixel_size
from fastbg.cli import console
from fastbg.cli.console import EXPECTED_ERRORS, FAILED, UsageError, describe, say
from fastbg.device import check_device
from fastbg.errors import InputError
from fastbg.io.inputs import Recording, folder_names, paths_of, recordings
from fastbg.io.names import is_live, public_name
from fastbg.io.source import Source
from fastbg.methods.table import ONLINE, Kind
from fastbg.run.catalogue import Output
from fastbg.run.job import Job
from fastbg.run.runner import Remote, run
from fastbg.streaming.plan import Plan


def run_all(arguments: argparse.Namespace) -> int:
    """Do every job. A bad input is named and skipped, and the exit status says so."""
    try:
        jobs = _jobs(arguments)
    except InputError as error:
        raise UsageError(str(error)) from error
    if not arguments.scheduler:
        check_device(arguments.device)
    failed = []
    with ExitStack() as stack:
        if not arguments.quiet:
            stack.enter_context(console.compile_notice())
        for job, result in _results(jobs, arguments, stack):
            if not _report(job, result, arguments.quiet):
                failed.append(_name(job.input))
    if len(jobs) > 1 and failed:
        say(f"{len(failed)} of {len(jobs)} inputs failed or were damaged: {', '.join(failed)}")
    return FAILED if failed else 0


def _given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _jobs(arguments: argparse.Namespace) -> list[Job]:
    options = _given(arguments, "sensitivity", "shadows", "stabilize", "threads")
    # A batch method would leave a live input unread while it works, and lose a chunk at Ctrl-C.
    method = arguments.method or (ONLINE if any(map(is_live, arguments.inputs)) else "strpca")
    plan = Plan(
        method, options | dict(arguments.set), arguments.chunk, arguments.device, arguments.still
    )
    reading = _given(arguments, "step", "resize", "grey", "rate", "depth")
    for name, place in _given(arguments, "start", "stop").items():
        reading[name if isinstance(place, int) else f"{name}_time"] = place
    Source([], **{k: v for k, v in reading.items() if k != "depth"})  # refuses wrong options once
    watch = _given(
        arguments,
        "regions",
        "ignore",
        "min_area",
        "min_frames",
        "min_duration",
        "max_gap",
        "in_place",
        "count",
        "per_region",
        "scale",
        "lines",
    )
    pixel_size(arguments.scale)
    if arguments.per_region and not (arguments.count and arguments.regions):
        raise InputError("--per-region goes with --regions and --count")
    save = tuple(arguments.save or [Output("masks", "")])
    counting = any(output.kind == "crossings" for output in save)
    if counting and not arguments.lines:
        raise InputError("crossings need --lines, a file with lines such as 'gate: 0,150 320,150'")
    if arguments.lines and not counting:
        save += (Output("crossings", ""),)
    found = recordings(arguments.inputs)
    if arguments.depth and len(found) > 1:
        raise InputError("--depth goes with one input; run each pair by itself")
    if any(map(is_live, found)) and any(output.kind == "clips" for output in save):
        raise InputError("clips need a second pass, which a stream cannot give; save the overlay")
    alone = len(found) == 1 and (
        isinstance(found[0], list) or Path(found[0]) == Path(arguments.inputs[0])
    )
    shared = _given(arguments, "depth", "regions", "ignore", "lines", "still").values()
    # Only what lies in the output folder can be in the way of another input's results.
    root = arguments.output.resolve()
    at_risk = [path for path in paths_of(*found, *shared) if path.resolve().is_relative_to(root)]
    return [
        Job(
            recording,
            arguments.output / folder,
            plan.for_input(recording),
            save,
            reading,
            watch,
            arguments.force,
            arguments.resume,
            (*at_risk, *paths_of(recording, *shared)),
        )
        for recording, folder in zip(found, [Path()] if alone else folder_names(found), strict=True)
    ]


def _results(
    jobs: list[Job], arguments: argparse.Namespace, stack: ExitStack
) -> Iterator[tuple[Job, Callable[[], dict[str, Any]]]]:
    """Yield each job with a function that returns its record, or raises its error."""
    remote = None
    if arguments.scheduler:
        try:
            from fastbg import dask
        except ImportError as error:
            raise InputError(str(error)) from error
        client = stack.enter_context(dask.connect(arguments.scheduler))
        if len(jobs) > 1 or jobs[0].plan.kind is Kind.ONLINE:
            sent = [replace(job.anywhere(), plan=dask.for_worker(job.plan)) for job in jobs]
            yield from zip(jobs, dask.each(client, run, sent), strict=True)
            return
        remote = partial(dask.remote_parts, client)
    for job in jobs:
        yield job, partial(_run_here, job, remote, arguments.quiet)


def _run_here(job: Job, remote: Remote | None, quiet: bool) -> dict[str, Any]:
    bar = console.progress_bar(Path(_name(job.input)).name, None, quiet=quiet)
    started = False

    def progress(done: int, total: int) -> None:
        nonlocal started
        started = True
        bar.total = None if is_live(job.input) else total
        bar.update(done - bar.n)

    # The online model can be saved only between frames, and a camera's frames never come again.
    with bar, _interrupts(lambda: started and job.plan.kind is Kind.ONLINE) as stop:
        try:
            return run(job, progress, stop.is_set, remote)
        except BaseException:
            if not stop.is_set():
                raise
            if started:
                say(f"{job.folder}: what was written is sound; add --resume to go on")
            raise KeyboardInterrupt from None  # Numba can turn it into another error


@contextmanager
def _interrupts(can_wait: Callable[[], bool]) -> Iterator[threading.Event]:
    """Note Ctrl-C or SIGTERM, and raise it at once unless it is the first and `can_wait()`."""
    noted = threading.Event()

    def note(*_: object) -> None:
        waits = can_wait() and not noted.is_set()
        noted.set()
        if not waits:
            raise KeyboardInterrupt

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                handlers.callback(signal.signal, number, signal.signal(number, note))
        yield noted


def _name(recording: Recording) -> str:
    return public_name(recording) if isinstance(recording, str) else str(Path(recording[0]).parent)


def _report(job: Job, result: Callable[[], dict[str, Any]], quiet: bool) -> bool:
    """Say how one job went, and return whether all was well."""
    name = _name(job.input)
    try:
        record = result()
    except EXPECTED_ERRORS as error:
        line = describe(error)
        say(line if line.startswith((name, str(Path(name)))) else f"{name}: {line}")
        return False
    if record["problems"]:
        kept = f"kept {record['frames']:,} frames in {job.folder}"
        say(f"{name}: {'; '.join(record['problems'][:3])}; {kept}")
    elif record["id"] != job.id and not quiet:
        say(f"{name}: finished already, in {job.folder}")
    elif not quiet:
        counts = [
            (record[key], key)
            for key in ("frames", "objects", "events", "crossings")
            if key in record
        ]
        found = ", ".join(f"{n:,} {key[:-1] if n == 1 else key}" for n, key in counts)
        say(f"{name}: {found} in {record['timings']['total']:.1f} s, written to {job.folder}")
    return not record["problems"]
