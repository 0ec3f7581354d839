"""The text files that hold regions and counting lines: a name and some points on each line."""

import re
import unicodedata
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg.errors import InputError, VideoError

_NUMBER = re.compile(r"[-+]?(\d{1,9}(\.\d*)?|\.\d+)")
_CIRCLE_CORNERS = 256


def circle(x: float, y: float, radius: float) -> Array:
    """Return a circle as a polygon, to use as a region."""
    if not radius > 0:
        raise InputError(f"the radius is {radius}; pass a number above 0")
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_CORNERS, endpoint=False)
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


def read_outlines(path: Path, kind: str, example: str) -> list[tuple[str, ArrayLike, str]]:
    """Return each outline's name, its `(n, 2)` points, and its place in the file for messages."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it with that encoding") from None
    except OSError as error:
        raise VideoError(f"{path}: cannot read the {kind}s: {error.strerror or error}") from None
    outlines: list[tuple[str, ArrayLike, str]] = []
    for number, line in enumerate(unicodedata.normalize("NFC", text).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            name, _, rest = re.split(r"\s#\s", line)[0].rpartition(":")
            name, where = " ".join(name.split()) or str(len(outlines) + 1), f"{path}, line {number}"
            outlines.append((name, _points(rest.partition("#")[0], where, example), where))
    if not outlines:
        raise InputError(f"{path} holds no {kind}; {example}")
    return outlines


def _points(text: str, where: str, example: str) -> Array:
    values = re.findall(r"[^\s,;()\[\]]+", text)
    if is_circle := bool(values) and values[0].casefold() == "circle":
        values, example = values[1:], "write its centre and radius, as in 'dish: circle 80,60 45'"
    if wrong := [value for value in values if not _NUMBER.fullmatch(value)]:
        raise InputError(f"{where}: {wrong[0][:40]!r} is not a number; {example}")
    if is_circle:
        if len(values) != 3 or float(values[2]) <= 0:
            raise InputError(f"{where} is not a circle; {example}")
        return circle(*map(float, values))
    if len(values) < 4 or len(values) % 2:
        raise InputError(f"{where} has {len(values)} numbers, not two or more pairs; {example}")
    if text.count("(") > 1 and len(values) != 2 * text.count("("):
        raise InputError(f"{where} has a corner that is not one pair; write 10.5, not 10,5")
    return np.array(values, float).reshape(-1, 2)
