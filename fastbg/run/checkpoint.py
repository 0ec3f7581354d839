"""The two files that describe a run: its record, and the state that it can resume from."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.files import write_whole
from fastbg.errors import VideoError
from fastbg.io.reader import reading
from fastbg.run.catalogue import CHECKPOINT, RECORD, names_of, outputs_in

RECORD_VERSION, CHECKPOINT_VERSION = 1, 2
#: What the state in a checkpoint holds. Its arrays are any of `still`, `heat` and `model`.
_STATE = {
    "record": dict,  # as in run.json
    "tables": dict,  # the bytes written to each
    "monitor": dict | None,
    "summary": dict | None,
    "spans": list,  # of the events, for the clips
    "rank": int,  # of the part whose still is kept
}


def as_json(value: Any, indent: int | None = None) -> str:
    """Write plain values, NumPy's and paths as JSON."""
    return json.dumps(value, indent=indent, default=lambda x: getattr(x, "tolist", x.__str__)())


def write_record(folder: Path, record: dict[str, Any]) -> None:
    write_whole(folder / RECORD, f"{as_json(record, 2)}\n".encode())


def read_record(folder: Path) -> dict[str, Any]:
    """Return the record of an earlier run, or nothing if there is none of fastbg's."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except OSError, ValueError:
        return {}
    return record if isinstance(record, dict) and "settings" in record else {}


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
    np.savez(packed := io.BytesIO(), **named)
    return packed.getvalue()


def unpack(folder: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the state and the arrays of the folder's checkpoint; both empty if it has none."""
    path = folder / CHECKPOINT
    if not path.exists():
        return {}, {}
    with reading(path, "a checkpoint (start again with --force)"), np.load(path) as stored:
        arrays = dict(stored)
        state = json.loads(arrays.pop("state").tobytes())
        version = state.pop("format_version")
        if version > CHECKPOINT_VERSION:
            raise VideoError(f"{path}: is from a later version of fastbg; upgrade to go on")
        if version == 1:  # it kept the last part's still, which any other may replace
            state["rank"] = 0
        for name, kind in _STATE.items():
            if not isinstance(state[name], kind):
                raise TypeError(f"its {name} is malformed")
    return state, arrays
