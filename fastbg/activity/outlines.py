"""The text files that hold regions and counting lines: a name and some points on each line."""

import json
import logging
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg.errors import InputError, VideoError

_NUMBER = re.compile(r"[-+]?(\d{1,9}(\.\d*)?|\.\d+)([eE][-+]?0?\d)?")
_CIRCLE_CORNERS = 256
#: A semicolon or a bar, or the closing and opening of brackets.
_BETWEEN_POLYGONS = re.compile(r"[;|]|(?<=[\])])\s*[\])][\s,]*(?=[\[(]\s*[\[(])")
_POINTS_IN_NAME = re.compile(r":[\s\[(]*(circle\s|[\d.]+\s*,\s*\d)")
#: Points at so many times the frame's size have slipped out of it, or are for a larger video.
_SLIP, _OTHER_SIZE = 1.1, 1.45


def circle(x: float, y: float, radius: float) -> Array:
    """Return a circle as a polygon, to use as a region.

    Examples:
        >>> masks = np.zeros((1, 48, 64), bool)
        >>> masks[0, 20:28, 12:20] = masks[0, 20:28, 50:58] = True
        >>> dish = fastbg.activity.circle(16, 24, radius=12)
        >>> [(seen.region, seen.x) for seen in fastbg.find_objects(masks, regions={"dish": dish})]
        [('dish', 16.0)]
    """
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
    text = unicodedata.normalize("NFC", text)
    outlines: list[tuple[str, ArrayLike, str]] = []
    for name, points, where in _json_entries(text, path) or _entries(text, path):
        for polygon in _BETWEEN_POLYGONS.split(points) if _has_groups(points) else [points]:
            label = " ".join(name.split()) or str(len(outlines) + 1)
            outlines.append((label, _points(polygon, where, example), where))
    if not outlines:
        raise InputError(f"{path} holds no {kind}; {example}")
    return outlines


def _entries(text: str, path: Path) -> Iterator[tuple[str, str, str]]:
    """Yield each line's name, its points as text, and its place."""
    for number, line in enumerate(text.splitlines(), 1):
        line = line.strip()
        if line.startswith('"') and line.endswith('"'):  # as a spreadsheet saves it
            line = line[1:-1].replace('","', ",")
        if line.strip(",; ") and not line.startswith("#"):
            name, _, rest = re.split(r"\s#\s", line)[0].rpartition(":")
            if _POINTS_IN_NAME.search(name):
                raise InputError(f"{path}, line {number} has two names; give each its own line")
            yield name, rest.partition("#")[0], f"{path}, line {number}"


def _json_entries(text: str, path: Path) -> list[tuple[str, str, str]]:
    """Return the same of a JSON list of polygons, or of polygons by name."""
    try:
        stored = json.loads(text)
    except ValueError, RecursionError:
        return []
    named = stored.items() if isinstance(stored, dict) else [("", stored)]
    return [(name, json.dumps(points), str(path)) for name, points in named]


def _has_groups(points: str) -> bool:
    """Tell whether marks part whole polygons, and not merely corners or numbers."""
    return all(len(_NUMBER.findall(part)) >= 3 for part in _BETWEEN_POLYGONS.split(points))


def check_reach(points: Array, shape: tuple[int, ...], what: str, *, strict: bool) -> None:
    """Warn of points outside a frame of this `(H, W)`. If `strict`, refuse those far outside."""
    reach = (points.max(axis=0) / shape[1::-1]).max()
    x, y = points.max(axis=0)
    message = f"{what} reaches {x:g},{y:g}, but the frame is {shape[1]}x{shape[0]}"
    if strict and reach >= _OTHER_SIZE:
        raise InputError(f"{message}; give x,y in this video's pixels")
    if reach > _SLIP:
        logging.getLogger("fastbg").warning("%s; what lies outside is left out", message)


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
