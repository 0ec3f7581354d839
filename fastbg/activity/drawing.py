"""Drawing identities, trails, regions and lines on frames, to check them by."""

import colorsys
import functools
import math
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg.activity.monitor import Monitor
from fastbg.activity.records import Sighting

#: Seconds of its path that follow an object, and the most points.
_TRAIL, _TRAIL_POINTS = 2.0, 60
_REGION, _LINE = (0, 220, 255), (255, 230, 0)


def colour_of(identity: int) -> tuple[int, ...]:
    """Return a bright colour that is far from those of the identities just before it."""
    return tuple(round(255 * c) for c in colorsys.hsv_to_rgb(identity * 0.618 % 1, 0.75, 1))


@functools.lru_cache(maxsize=1024)
def _label(text: str, colour: tuple[int, ...], size: int) -> Any:
    from PIL import Image, ImageDraw, ImageFont

    font = ImageFont.load_default(size)
    image = Image.new("RGBA", (math.ceil(font.getlength(text)) + 4, size + 6))
    ImageDraw.Draw(image).text((2, 1), text, colour, font, stroke_width=1, stroke_fill="black")
    return image


class Annotator:
    """Draws what a `Monitor` watches and finds. Give it the frames in order, for the trails.

    Examples:
        >>> monitor = fastbg.activity.Monitor((48, 64), lines={"gate": [(32, 0), (32, 48)]})
        >>> picture = fastbg.activity.Annotator(monitor).draw(np.zeros((48, 64, 3), np.uint8))
        >>> picture[40, 32].tolist(), picture[40, 10].tolist()  # on the line, and beside it
        ([255, 230, 0], [0, 0, 0])
    """

    def __init__(self, monitor: Monitor) -> None:
        from PIL import Image, ImageDraw

        zones = monitor.zones
        self._down, self._across = zones.scale
        self._size = max(10, round(math.hypot(*zones.shape) / 70))
        self._stroke = 1 + self._size // 16
        self._trails: dict[int, deque[Sighting]] = {}
        self._marks = None
        if zones.watched.all() and not any(zones.names) and not monitor.lines:
            return
        numbers, edges = zones.numbers(), np.zeros(zones.shape, bool)
        for step in range(1, self._stroke + 1):
            edges[step:] |= numbers[step:] != numbers[:-step]
            edges[:, step:] |= numbers[:, step:] != numbers[:, :-step]
        marks = np.zeros((*zones.shape, 4), np.uint8)
        marks[numbers < 0], marks[edges] = (0, 0, 0, 110), (*_REGION, 255)
        self._marks = Image.fromarray(marks)
        found, firsts = np.unique(numbers, return_index=True)
        for number, first in zip(found[found >= 0], firsts[found >= 0], strict=True):
            y, x = divmod(int(first), zones.shape[1])
            self._write(self._marks, zones.names[number], _REGION, x + 1, y + 1)
        for line in monitor.lines:
            ends = [self._point(line.x0, line.y0), self._point(line.x1, line.y1)]
            ImageDraw.Draw(self._marks).line(ends, _LINE, self._stroke + 1)
            self._write(self._marks, line.name, _LINE, *ends[0])

    def _point(self, x: float, y: float) -> tuple[float, float]:
        return x / self._across, y / self._down

    def _write(self, image: Any, text: str, colour: tuple[int, ...], x: float, y: float) -> None:
        label = _label(text, colour, self._size)
        x, y = min(x, image.width - label.width), min(y, image.height - label.height)
        image.paste(label, (max(int(x), 0), max(int(y), 0)), label)

    def draw(self, picture: Array, sightings: Iterable[Sighting] = ()) -> Array:
        """Return an `(H, W, 3)` uint8 picture of the masks' size, with one frame's sightings."""
        from PIL import Image, ImageDraw

        sightings = [seen for seen in sightings if not math.isnan(seen.x)]
        if not (sightings or self._marks):
            return picture
        image = Image.fromarray(picture)
        if self._marks:
            image.paste(self._marks, mask=self._marks)
        pen, trails = ImageDraw.Draw(image), {}
        for seen in sightings:
            trail = trails[seen.id] = self._trails.get(seen.id) or deque(maxlen=_TRAIL_POINTS)
            trail.append(seen)
            while abs(seen.time - trail[0].time) > _TRAIL:
                trail.popleft()
            colour, (x, y) = colour_of(seen.id), self._point(seen.left, seen.top)
            pen.line([self._point(past.x, past.y) for past in trail], colour, self._stroke)
            self._write(image, f"{seen.id}{'?' * seen.inferred}", colour, x, y - self._size - 5)
        self._trails = trails
        return np.asarray(image)
