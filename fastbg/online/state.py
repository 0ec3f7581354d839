"""The file that an online model is saved in: a NumPy .npz of plain arrays, with no pickled code."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg.errors import InputError
from fastbg.io.writers import write_whole

FORMAT, VERSION = "fastbg.OnlineSTRPCA", 1
#: Arrays whose first axis may have any length.
_GROWING = ("patterns", "early")


def _parts(value: Any) -> dict[str, Any] | None:
    """Return the named parts of a record or a list, or None for an array or a number."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(value, "_asdict"):
        return value._asdict()
    return {str(i): part for i, part in enumerate(value)} if isinstance(value, list) else None


def flatten(value: Any, name: str) -> Iterator[tuple[str, Array]]:
    """Yield each array and number inside `value` under a dotted name."""
    parts = _parts(value)
    if parts is None:
        yield name, np.asarray(value)
    for key, part in (parts or {}).items():
        yield from flatten(part, f"{name}.{key}")


def restore(template: Any, name: str, arrays: dict[str, Array]) -> Any:
    """Undo `flatten`. Kernels do not check bounds, so every array must be like the template's."""
    parts = _parts(template)
    if parts is None:
        stored = arrays[name]
        if not isinstance(template, np.ndarray):
            return type(template)(stored.tolist())
        fixed = slice(1 if name.endswith(_GROWING) else 0, None)
        if (stored.shape[fixed], stored.dtype) != (template.shape[fixed], template.dtype):
            raise ValueError(f"{name} has shape {stored.shape} and dtype {stored.dtype}")
        return np.ascontiguousarray(stored)
    restored = {key: restore(part, f"{name}.{key}", arrays) for key, part in parts.items()}
    return list(restored.values()) if isinstance(template, list) else type(template)(**restored)


def write(path: Path, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Write the file whole, or leave what was there."""
    content = io.BytesIO()
    text = json.dumps({"format": FORMAT, "version": VERSION, **header})
    np.savez(content, header=np.array(text), allow_pickle=False, **arrays)
    write_whole(path, content.getvalue())


def damaged(path: Path, cause: object) -> InputError:
    """Return the error for a file that cannot be a saved model."""
    return InputError(f"{path} is damaged, or is not a saved fastbg model ({cause}); save it again")


def read(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return a file's header and arrays."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as stored:
                arrays = dict(stored)
            header = json.loads(str(arrays.pop("header")))
            if header["format"] != FORMAT:
                raise ValueError(f"it holds {header['format']!r}")
            newer = header["version"] > VERSION
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise damaged(path, error) from error
    if newer:
        raise InputError(
            f"{path} has format version {header['version']}, and this fastbg reads up to "
            f"{VERSION}; upgrade fastbg"
        )
    return header, arrays
