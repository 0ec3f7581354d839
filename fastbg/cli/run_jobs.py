"""`fastbg run`: doing its jobs, and telling how they went."""

import argparse
import signal
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fastbg.cli import console
from fastbg.cli.console import EXPECTED_ERRORS, FAILED, UsageError, describe, say
from fastbg.cli.run_plan import Agenda, agenda_of
from fastbg.device import check_device
from fastbg.errors import InputError
from fastbg.io.inputs import Recording
from fastbg.io.names import is_live, public_name
from fastbg.methods.table import Kind
from fastbg.run.job import Job
from fastbg.run.lock import locked
from fastbg.run.runner import run
from fastbg.run.work import REPORT_INTERVAL, Remote

#: Skipped files of one type that are named on the screen. The index names all.
_NAMED = 20


def run_all(arguments: argparse.Namespace) -> int:
    """Do every job. A bad input is named and skipped, and the exit status says so."""
    try:
        agenda = agenda_of(arguments)
    except InputError as error:
        raise UsageError(str(error)) from error
    if not arguments.scheduler:
        check_device(arguments.device)
    _name_skipped(agenda.skipped)
    jobs, failed = agenda.jobs, []
    with ExitStack() as stack:
        if not arguments.quiet:
            stack.enter_context(console.compile_notice())
        failures = stack.enter_context(_indexed(agenda, arguments))
        for job, result in _results(jobs, arguments, stack):
            if not _report(job, result, arguments.quiet, failures):
                failed.append(_name(job.input))
    if len(jobs) > 1 and failed:
        say(f"{len(failed)} of {len(jobs)} inputs failed or were damaged: {', '.join(failed)}")
    return FAILED if failed else 0


def _name_skipped(skipped: list[Path]) -> None:
    by_type = defaultdict(list)
    for path in skipped:
        by_type[path.suffix.lower()].append(str(path))
    for suffix, paths in by_type.items():
        rest = f", and {len(paths) - _NAMED:,} more {suffix} files" * (len(paths) > _NAMED)
        say(f"not processed: {', '.join(paths[:_NAMED])}{rest}")


@contextmanager
def _indexed(agenda: Agenda, arguments: argparse.Namespace) -> Iterator[list[str]]:
    """Keep the index of many inputs, or of a camera, up to date. Yield its list of failures."""
    first, root = agenda.jobs[0], arguments.output
    kinds = {output.kind for output in first.save}
    if agenda.alone and not (is_live(first.input) and "report" in kinds):
        yield []
        return
    from fastbg.run.index import Index

    index, done = Index(root, set() if agenda.alone else kinds, agenda.skipped), threading.Event()

    def refresh() -> None:
        while not done.wait(REPORT_INTERVAL):
            with suppress(OSError):  # the last write will tell
                index.write()

    with ExitStack() as stack:
        if not agenda.alone:
            stack.enter_context(locked(root))
            index.claim(first.inputs, force=arguments.force)
        stack.callback(index.write)
        (thread := threading.Thread(target=refresh, name="fastbg-index")).start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield [] if agenda.alone else index.failures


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
            sent = [
                replace(job.with_absolute_paths(), plan=dask.for_worker(job.plan)) for job in jobs
            ]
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


def _report(
    job: Job, result: Callable[[], dict[str, Any]], quiet: bool, failures: list[str]
) -> bool:
    """Say how one job went, and return whether all was well."""
    name = _name(job.input)
    try:
        record = result()
    except EXPECTED_ERRORS as error:
        line = describe(error)
        failures.append(line if line.startswith((name, str(Path(name)))) else f"{name}: {line}")
        say(failures[-1])
        return False
    if record["problems"]:
        kept = f"kept {record['frames']:,} frames in {job.folder}"
        say(f"{name}: {'; '.join(record['problems'][:3])}; {kept}")
    elif record["id"] != job.id and not quiet:
        say(f"{name}: finished already, in {job.folder}")
    elif not quiet:
        counts: list[tuple[int, str]] = [
            (record[key], key)
            for key in ("frames", "objects", "events", "crossings")
            if key in record
        ]
        counts += [(len(record["outages"]), "outages")] if record.get("outages") else []
        counts += [(lost, "dropped frames")] if (lost := record.get("dropped_frames")) else []
        found = ", ".join(f"{n:,} {key[:-1] if n == 1 else key}" for n, key in counts)
        say(f"{name}: {found} in {record['timings']['total']:.1f} s, written to {job.folder}")
    return not record["problems"]
