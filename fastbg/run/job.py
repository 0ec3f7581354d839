"""What one run is asked to do, and whether it may write where it is told to."""

import json
import uuid
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fastbg import __version__
from fastbg.errors import VideoError
from fastbg.io.names import is_live, public_name
from fastbg.io.source import Source
from fastbg.run import catalogue, checkpoint
from fastbg.run.catalogue import Output
from fastbg.run.setup import Setup
from fastbg.streaming.plan import Plan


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
    #: Lets a job that a cluster starts a second time know its own files.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def anywhere(self) -> Job:
        """Return the job with absolute paths, for a worker that starts in another folder."""
        return replace(
            self,
            input=_absolute(self.input),
            folder=self.folder.absolute(),
            plan=replace(self.plan, still=_absolute(self.plan.still)),
            reading={k: _absolute(v) for k, v in self.reading.items()},
            watch={k: v if k == "scale" else _absolute(v) for k, v in self.watch.items()},
        )

    def new_record(self, source: Source, setup: Setup, outputs: Sequence[Output]) -> dict[str, Any]:
        """Return what `run.json` holds before the first mask."""
        return {
            "format_version": checkpoint.RECORD_VERSION,
            "fastbg": __version__,
            "id": self.id,
            "status": "running",
            "input": source.name,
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
        fingerprint = f"{setup.like.shape} {setup.like.dtype}"
        if not is_live(self.input):
            path = Path(source.name)
            size = path.stat().st_size if path.is_file() else source.expected
            fingerprint += f" {size} {zlib.crc32(setup.like.tobytes()):08x}"
        settings = {
            "input": fingerprint,
            "method": self.plan.method,
            "options": {k: v for k, v in self.plan.options.items() if k != "threads"},
            "device": self.plan.device,
            "reading": {k: _brief(v) for k, v in self.reading.items()},
            "watch": {k: _brief(v) for k, v in self.watch.items()},
            "regions": setup.zones.digest,
            "outputs": sorted(output.name for output in outputs),
        }
        if not self.plan.has_model:
            settings["chunk"] = self.plan.cut(setup.like).length
        if setup.lines:
            settings["lines"] = setup.lines
        still = self.plan.still
        settings["still"] = None if still is None else f"{zlib.crc32(still.tobytes()):08x}"
        return json.loads(checkpoint.as_json(settings))

    def earlier_run(self, record: dict[str, Any], in_the_way: Sequence[Path]) -> dict[str, Any]:
        """Return the record of the run to go on with, or nothing if this one starts afresh."""
        catalogue.require_no_inputs(in_the_way, self.inputs)
        earlier = checkpoint.read_record(self.folder)
        if earlier and (self.resume or earlier.get("id") == self.id):
            settings = record["settings"]
            changed = [name for name in settings if settings[name] != earlier["settings"].get(name)]
            if not changed:
                return earlier
            if not self.force:
                raise VideoError(
                    f"{self.folder}: the run there differs in its {', '.join(changed)}; "
                    "repeat its command with --resume, or start again with --force"
                )
        if in_the_way and not self.force:
            unfinished = earlier.get("status", "complete") != "complete"
            remedy = "--resume to go on, or --force" if unfinished else "--force"
            raise VideoError(f"{in_the_way[0]}: exists already; add {remedy} to replace it")
        return {}


def _absolute(value: Any) -> Any:
    if isinstance(value, list):
        return [_absolute(item) for item in value]
    is_path = isinstance(value, str | Path) and not is_live(value)
    return str(Path(value).absolute()) if is_path else value


def _brief(value: Any) -> Any:
    """Keep only the last part of a path, so that a run can resume from another folder."""
    return Path(public_name(value)).name if isinstance(value, str | Path) else value
