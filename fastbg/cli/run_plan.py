"""`fastbg run`: from its arguments to jobs."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

from fastbg.activity.measures import pixel_size
from fastbg.errors import InputError
from fastbg.io.inputs import Recording, folder_names, location_of, paths_of, recordings
from fastbg.io.names import is_live
from fastbg.io.source import Source
from fastbg.methods.table import ONLINE
from fastbg.run import catalogue, checkpoint
from fastbg.run.catalogue import Output
from fastbg.run.job import Job
from fastbg.streaming.plan import Plan


class Agenda(NamedTuple):
    """All that one call is to do."""

    jobs: list[Job]
    skipped: list[Path]  #: what the named folders hold besides
    alone: bool  #: whether there is one job, whose folder is the output folder itself


def _given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def agenda_of(arguments: argparse.Namespace) -> Agenda:
    """Check the arguments, and find the recordings."""
    options = _given(arguments, "sensitivity", "shadows", "stabilize", "threads")
    # A batch method would leave a live input unread while it works, and lose a chunk at Ctrl-C.
    method = arguments.method or (ONLINE if any(map(is_live, arguments.inputs)) else "strpca")
    plan = Plan(
        method, options | dict(arguments.set), arguments.chunk, arguments.device, arguments.still
    )
    reading = _given(arguments, "step", "resize", "grey", "rate", "depth", "reconnect")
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
    skipped: list[Path] = []
    found = recordings(arguments.inputs, skipped)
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
    folders = [Path()] if alone else _folders(found, arguments)
    jobs = [
        Job(
            recording,
            arguments.output / folder,
            plan.for_input(recording),
            save + _implied(save, arguments, folder) * (not alone or is_live(recording)),
            reading,
            watch,
            arguments.force,
            arguments.resume,
            (*at_risk, *paths_of(recording, *shared)),
            arguments.margin,
            is_last=recording is found[-1],
        )
        for recording, folder in zip(found, folders, strict=True)
    ]
    used = set(paths_of(*shared))
    others = [p for p in skipped if not (p.absolute() in used or catalogue.is_index(p))]
    return Agenda(jobs, others, alone)


def _folders(found: list[Recording], arguments: argparse.Namespace) -> list[Path]:
    """A recording keeps the folder that it has, whatever else has come since."""
    root, wanted = arguments.output, {location_of(r) for r in found if not is_live(r)}
    records = checkpoint.records_under(root)
    sizes = {str(path.stat().st_size) for path in paths_of(*found) if path.is_file()}
    given = {}
    for folder, record in records.items():
        location = record.get("path") or location_of(record["input"])
        # A file that has moved takes its folder again. Another of the same name does not.
        is_file = not is_live(location) and Path(location).suffix
        other = is_file and sizes.isdisjoint(str(record["settings"].get("input")).split())
        if folder != root and (location in wanted or (arguments.resume and other)):
            given[location] = folder.relative_to(root)
    return folder_names(found, arguments.inputs, given)


def _implied(
    save: tuple[Output, ...], arguments: argparse.Namespace, folder: Path
) -> tuple[Output, ...]:
    """The index lists the events from their table, unless a run that has none is resumed."""
    kinds, table = {output.kind for output in save}, Output("events", "csv")
    if "report" not in kinds or "events" in kinds:
        return ()
    earlier = checkpoint.read_record(arguments.output / folder) if arguments.resume else {}
    return (table,) if not earlier or table.name in earlier["outputs"] else ()
