"""What one run is asked to do, and whether it may write where it is told to."""

import json
import logging
import uuid
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fastbg import __version__
from fastbg.errors import InputError, VideoError
from fastbg.io.inputs import location_of, paths_of
from fastbg.io.names import is_live, public_name
from fastbg.io.source import Source
from fastbg.run import catalogue, checkpoint, fingerprint
from fastbg.run.catalogue import Output
from fastbg.run.setup import Setup
from fastbg.streaming.plan import Plan

#: The options that end the reading of a camera.
_ENDINGS = {"stop", "stop_time", "reconnect"}
#: The options of `Monitor` that name files.
_WATCH_FILES = "regions", "ignore", "lines"


@dataclass(frozen=True)
class Job:
    """One input and its folder of results. It pickles, so it can go to a worker."""

    input: str | list[str]
    folder: Path
    plan: Plan
    save: tuple[Output, ...] = (Output("masks", ""),)
    reading: dict[str, Any] = field(default_factory=dict)  #: options of `Source`
    watch: dict[str, Any] = field(default_factory=dict)  #: options of `Monitor`
    force: bool = False
    resume: bool = False
    inputs: tuple[Path, ...] = ()  #: of the whole call; none of them is ever replaced
    margin: float | None = None  #: seconds of a clip before and after its event
    is_last: bool = True  #: whether no other job waits for this one
    #: Lets a job that a cluster starts a second time know its own files.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def kinds(self) -> set[str]:
        """What is saved, in whichever format."""
        return {output.kind for output in self.save}

    def with_absolute_paths(self) -> Job:
        """Return the job with absolute paths, for a worker that starts in another folder."""
        return replace(
            self,
            input=_absolute(self.input),
            folder=self.folder.absolute(),
            plan=replace(self.plan, still=_absolute(self.plan.still)),
            reading={k: _absolute(v) for k, v in self.reading.items()},
            watch={k: _absolute(v) if k in _WATCH_FILES else v for k, v in self.watch.items()},
        )

    def _input_files(self) -> list[Path]:
        return _files_of(self.input, self.reading.get("depth"))

    def stamp(self) -> str | None:
        """Return what changes with any option or file, if the input is made of files."""
        areas = (self.watch.get(name) for name in _WATCH_FILES)
        options = self.plan, self.save, self.reading, self.watch, self.margin
        if not (files := self._input_files()):
            return None
        return fingerprint.stamp(files + _files_of(self.plan.still, *areas), *options)

    def new_record(self, source: Source, setup: Setup, outputs: Sequence[Output]) -> dict[str, Any]:
        """Return what `run.json` holds before the first mask."""
        return {
            "format_version": checkpoint.RECORD_VERSION,
            "fastbg": __version__,
            "id": self.id,
            "status": "running",
            "input": source.name,
            "path": location_of(self.input),
            "started_at": source.started_at and source.started_at.isoformat(),
            "method": self.plan.method,
            "frames": 0,
            "first_frame": setup.first_frame,
            "step": source.step,
            "start_time": setup.origin,
            "rate": source.known_rate,
            "period": setup.period,
            "width": setup.like.shape[1],
            "height": setup.like.shape[0],
            "scored_frames": setup.scored and [setup.scored[0], setup.scored[-1]],
            "regions": [name for name in setup.zones.names if name],
            "converged": True,
            "problems": [],
            "outputs": [*(output.name for output in outputs), catalogue.STILL],
            "timings": dict.fromkeys(("total", "read", "separate", "write"), 0.0),
            "settings": self._settings(source, setup, outputs),
        }

    def _settings(self, source: Source, setup: Setup, outputs: Sequence[Output]) -> dict[str, Any]:
        """Return all that the results depend on. A run resumes only with the same."""
        form = f"{setup.like.shape} {setup.like.dtype}"
        if not is_live(self.input):
            path = Path(source.name)
            size = path.stat().st_size if path.is_file() else source.expected
            form += f" {size} {zlib.crc32(setup.like.tobytes()):08x}"
        settings = {
            "input": form,
            "content": fingerprint.content(self._input_files()),
            "method": self.plan.method,
            "options": {k: v for k, v in self.plan.options.items() if k != "threads"},
            "device": self.plan.device,
            "reading": {k: _brief(v) for k, v in self.reading.items() if k != "reconnect"},
            "watch": {k: _brief(v) for k, v in self.watch.items()},
            "regions": setup.zones.digest,
            "outputs": sorted(output.name for output in outputs),
        }
        if not self.plan.has_model:
            settings["chunk"] = self.plan.chunking(setup.like).length
        settings["margin"] = self.margin
        if setup.lines:
            settings["lines"] = setup.lines
        still = self.plan.still
        settings["still"] = None if still is None else f"{zlib.crc32(still.tobytes()):08x}"
        return json.loads(checkpoint.as_json(settings))

    def check(self, source: Source) -> None:
        """Refuse what this input cannot give, or a camera that would keep others waiting."""
        if not source.can_repeat and "clips" in self.kinds:
            raise InputError("clips need a second pass, which a pipe cannot give; save the overlay")
        if source.is_camera and not (self.is_last or _ENDINGS & self.reading.keys()):
            raise InputError(
                "a camera has no end, so the inputs after it would wait; "
                "start one process for each camera, or add --stop"
            )

    def resumes(self, earlier: dict[str, Any], record: dict[str, Any]) -> bool:
        """Tell whether this job continues the run in its folder. Refuse one that differs."""
        if not (earlier and (self.resume or earlier.get("id") == self.id)):
            return False
        new = record["settings"]
        old = {"content": new["content"]} | earlier["settings"]  # which 0.1.0 did not note
        if is_live(self.input):  # each run of it may end when it likes
            new, old = (each | {"reading": _endless(each["reading"])} for each in (new, old))
        changed = [name for name in new if new[name] != old.get(name)]
        if changed and not self.force:
            named = dict.fromkeys("input" if name == "content" else name for name in changed)
            remedy = "repeat its command with --resume, or start again with --force"
            if list(named) == ["input"]:
                remedy = "if that has grown or changed, add --force to do it again"
            raise VideoError(
                f"{self.folder}: the run there differs in its {', '.join(named)}; {remedy}"
            )
        if is_live(self.input) and not changed and earlier["input"] != record["input"]:
            logging.getLogger("fastbg").warning(
                "%s: goes on from the run of %s, as the same camera",
                record["input"],
                earlier["input"],
            )
        return not changed

    def stale_files(self, earlier: dict[str, Any], outputs: Sequence[Output]) -> list[Path]:
        """Return what must go before a fresh start, or refuse that."""
        stale = catalogue.existing(self.folder, [*outputs, *catalogue.outputs_in(earlier)])
        catalogue.require_no_inputs(stale, self.inputs)
        if stale and not self.force:
            unfinished = earlier.get("status", "complete") != "complete"
            remedy = "--resume to go on, or --force" if unfinished else "--force"
            raise VideoError(f"{stale[0]}: exists already; add {remedy} to replace it")
        if not stale:
            return []
        index = self.folder / catalogue.INDEX, self.folder / catalogue.INDEX_TABLE
        return stale + [file for file in index if catalogue.is_index(file) and file not in stale]


def _files_of(*named: Any) -> list[Path]:
    return fingerprint.files_of(paths_of(*(name for name in named if name is not None)))


def _endless(reading: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in reading.items() if name not in _ENDINGS}


def _absolute(value: Any) -> Any:
    if isinstance(value, list):
        return [_absolute(item) for item in value]
    is_path = isinstance(value, str | Path) and not is_live(value)
    return str(Path(value).absolute()) if is_path else value


def _brief(value: Any) -> Any:
    """Keep only the last part of a path, so that a run can resume from another folder."""
    return Path(public_name(value)).name if isinstance(value, str | Path) else value
