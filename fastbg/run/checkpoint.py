"""The two files that describe a run: its record, and the state that it can resume from."""

import hashlib
import io
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.files import write_whole
from fastbg.errors import VideoError
from fastbg.io.reader import Outage, reading
from fastbg.run.catalogue import CHECKPOINT, RECORD, names_of, outputs_in

RECORD_VERSION, CHECKPOINT_VERSION = 1, 2
AS_CHECKPOINT = "a checkpoint (remove it, and resume without it)"
#: What the state in a checkpoint holds. Its arrays are any of `still`, `heat` and `model`, with
#: the `digest` of all that.
_STATE = {
    "record": dict,  # as in run.json
    "tables": dict,  # the bytes written to each
    "monitor": dict | None,
    "summary": dict | None,
    "spans": list,  # of the events, for the clips
    "rank": int,  # of the part whose still is kept
}
_RECORD = {
    **dict.fromkeys(("id", "status", "input"), str),
    **dict.fromkeys(("frames", "first_frame", "step"), int),
    **dict.fromkeys(("outputs", "problems", "regions"), list),
    **dict.fromkeys(("settings", "timings"), dict),
}
#: Seconds that a date can still have added to it.
_LATEST = 1e10


def _digest(arrays: dict[str, Array]) -> Array:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}".encode() + arrays[name].tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def as_json(value: Any, indent: int | None = None) -> str:
    """Write plain values, NumPy's and paths as JSON."""
    return json.dumps(value, indent=indent, default=lambda x: getattr(x, "tolist", x.__str__)())


def write_record(folder: Path, record: dict[str, Any]) -> None:
    write_whole(folder / RECORD, f"{as_json(record, 2)}\n".encode())


def read_record(folder: Path) -> dict[str, Any]:
    """Return the record of an earlier run, or nothing if there is none of fastbg's."""
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        return _checked(json.loads((folder / RECORD).read_bytes()))
    return {}


def _require_kinds(values: dict[str, Any], kinds: Mapping[str, Any]) -> None:
    for name, kind in kinds.items():
        if not isinstance(values[name], kind):
            raise TypeError(f"its {name} is malformed")


def _checked(record: dict[str, Any]) -> dict[str, Any]:
    """Raise one of Python's own errors unless this is a record, with what is read from one."""
    _require_kinds(record, _RECORD)
    texts = *record["outputs"], *record["problems"], *record["regions"], record.get("path", "")
    times = record["start_time"], record["period"], record["end_time"] if record["frames"] else 0
    counts = [record.get(name, 0) for name in ("objects", "events", "crossings", "dropped_frames")]
    if not (
        all(isinstance(text, str) for text in texts)
        and all(0 <= time < _LATEST for time in times)
        and all(isinstance(count, int) for count in counts)
        and isinstance(record["settings"]["reading"], dict)
        and min(record["period"], record["step"]) > 0 <= record["timings"]["total"]
    ):
        raise ValueError("it is malformed")
    for outage in record.get("outages", ()):
        Outage(**outage)
    if record.get("started_at"):
        datetime.fromisoformat(record["started_at"])
    return record


def records_under(root: Path) -> dict[Path, dict[str, Any]]:
    """Return the record of each run in a folder or below it, by its folder."""
    found = {}
    for folder, inner, files in root.walk():
        own = []
        if RECORD in files and (record := read_record(folder)):
            found[folder], own = record, names_of(outputs_in(record))
        inner[:] = [name for name in inner if name not in own and not name.startswith(".")]
    return found


def pack(state: dict[str, Any], arrays: dict[str, Array]) -> bytes:
    """Return a checkpoint as an .npz file with no pickled code."""
    text = as_json({"format_version": CHECKPOINT_VERSION, **state}).encode()
    named: dict[str, Any] = {"state": np.frombuffer(text, np.uint8), **arrays}
    np.savez(packed := io.BytesIO(), digest=_digest(named), **named)
    return packed.getvalue()


def unpack(folder: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the state and the arrays of the folder's checkpoint; both empty if it has none."""
    path = folder / CHECKPOINT
    if not path.exists():
        return {}, {}
    with reading(path, AS_CHECKPOINT), np.load(path) as stored:
        arrays = dict(stored)
        digest = arrays.pop("digest", None)
        intact = digest is not None and np.array_equal(digest, _digest(arrays))
        state = json.loads(arrays.pop("state").tobytes())
        version = state.pop("format_version")
        if version > CHECKPOINT_VERSION:
            raise VideoError(f"{path}: is from a later version of fastbg; upgrade to go on")
        if version == 1:  # it kept the last part's still, which any other may replace
            state["rank"] = 0
        elif not intact:
            raise ValueError("it has been changed")
        _checked(state["record"])
        _require_kinds(state, _STATE)
    return state, arrays
