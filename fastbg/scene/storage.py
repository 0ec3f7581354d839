"""The file that models are saved in: a NumPy .npz with a JSON header, and no pickled code.

The header's `scenes` lists each scene's numbers, and its arrays are named `scenes.N.NAME`.
`scene.schema` says what they are.
"""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.files import write_whole
from fastbg.errors import InputError
from fastbg.scene import schema
from fastbg.scene.lighting import Solver
from fastbg.scene.migration import from_version_1
from fastbg.scene.options import SceneOptions
from fastbg.scene.state import SceneState

FORMATS, VERSION = ("fastbg.SceneModel", "fastbg.OnlineSTRPCA"), 2


class Stored(NamedTuple):
    header: dict[str, Any]
    scenes: list[SceneState]
    arrays: dict[str, Array]


class _Newer(Exception):
    pass


def write(
    path: Path,
    format: str,
    header: dict[str, Any],
    scenes: Sequence[SceneState],
    arrays: dict[str, Array],
) -> None:
    """Write the file whole, or leave what was there."""
    named: dict[str, Any] = dict(arrays)
    numbers = []
    for index, state in enumerate(scenes):
        own_numbers, own_arrays = schema.pack(state)
        numbers.append(own_numbers)
        named |= {f"scenes.{index}.{name}": array for name, array in own_arrays.items()}
    whole = {"format": format, "version": VERSION, **header, "scenes": numbers}
    whole["solver"] = scenes[0].options.solver._asdict() if scenes else {}
    text = json.dumps(whole, default=lambda number: number.item())
    np.savez(content := io.BytesIO(), header=np.array(text), allow_pickle=False, **named)
    write_whole(path, content.getvalue())


@contextmanager
def read(path: Path) -> Iterator[Stored]:
    """Yield what a file holds. Any error, also the caller's in using that, names it as damaged."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as stored:
                arrays = dict(stored)
            header = json.loads(str(arrays.pop("header")))
            if header["format"] not in FORMATS:
                raise ValueError(f"it holds {header['format']!r}")
            if header["version"] > VERSION:
                raise _Newer
            solver = Solver(**header.get("solver", {}))
            options = SceneOptions.from_plain(header["parameters"], solver)
            if header["version"] == 1:
                header, arrays = from_version_1(header, arrays)
            scenes = [
                schema.unpack(
                    numbers, schema.under(f"scenes.{i}.", arrays), header["shape"], options
                )
                for i, numbers in enumerate(header["scenes"])
            ]
            yield Stored(header, scenes, arrays)
        except _Newer:
            raise InputError(
                f"{path} has format version {header['version']}, and this fastbg reads up to "
                f"{VERSION}; upgrade fastbg"
            ) from None
        except Exception as error:  # damaged bytes can make the zip reader raise anything
            raise InputError(
                f"{path} is damaged, or is not a saved fastbg model ({error}); save it again"
            ) from error
