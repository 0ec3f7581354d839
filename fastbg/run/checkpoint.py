"""The two files that describe a run: its record, and the state that it can resume from."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg.errors import VideoError
from fastbg.io.reader import reading
from fastbg.io.writers import write_whole
from fastbg.run.catalogue import CHECKPOINT, RECORD

FORMAT_VERSION = 1


def as_json(value: Any, indent: int | None = None) -> str:
    """Write plain values, NumPy's and paths as JSON."""
    return json.dumps(value, indent=indent, default=lambda x: getattr(x, "tolist", x.__str__)())


def write_record(folder: Path, record: dict[str, Any]) -> None:
    write_whole(folder / RECORD, f"{as_json(record, 2)}\n".encode())


def read_record(folder: Path) -> dict[str, Any]:
    """Return the record of an earlier run, or nothing if there is none of fastbg's."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and "settings" in record else {}


def pack(state: dict[str, Any], arrays: dict[str, Array]) -> bytes:
    """Return a checkpoint as an .npz file with no pickled code."""
    text = as_json({"format_version": FORMAT_VERSION, **state}).encode()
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
    if state.pop("format_version", None) != FORMAT_VERSION:
        raise VideoError(f"{path}: is from another version of fastbg; start again with --force")
    return state, arrays
