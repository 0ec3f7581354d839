"""A short film of each event, with its sound.

Clips are cut from the input's own packets. What a browser cannot play is encoded first, once for
all events, so events that overlap cost no more than one.
"""

import math
import tempfile
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from fastbg.io.encode import Mp4Writer, speed_for
from fastbg.io.excerpts import SOUND_LEAD, Track, encode_sound, write_excerpt
from fastbg.io.source import Frame, Source
from fastbg.pictures import to_rgb
from fastbg.run.catalogue import event_file


class _Stretches:
    """The times that any clip shows."""

    def __init__(self, spans: Sequence[Sequence[float]], margin: float) -> None:
        self.clips = sorted((start - margin, end + margin, int(n)) for n, start, end in spans)
        self._starts = [start for start, *_ in self.clips]
        self._ends = [-math.inf, *accumulate((end for _, end, _ in self.clips), max)]
        self.end = self._ends[-1]

    def begun(self, time: float) -> int:
        return bisect_right(self._starts, time + 1e-6)

    def hold(self, time: float) -> bool:
        return time < self._ends[self.begun(time)] - 1e-6


def write_clips(
    folder: Path,
    source: Source,
    spans: Sequence[Sequence[float]],
    margin: float,
    levels: tuple[float, float],
) -> None:
    """Write a clip for each event's number, start and end in `spans`, once `source` is read."""
    folder.mkdir(exist_ok=True)
    if not spans:
        return
    stretches, path = _Stretches(spans, margin), Path(source.name)
    speed = speed_for(source.period / source.step)
    # Only a film that plays at its own pace can keep its packets and its sound.
    origin = source.first_stamp if speed == 1 and not source.rate else None
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch, ExitStack() as opened:

        def track(file: Path, kind: str, origin: float) -> Track | None:
            found = opened.enter_context(closing(Track(file, kind, origin)))
            return found if found.can_copy else None

        film = sound = None
        if origin is not None:
            film = None if source.problems else track(path, "video", origin)
            sound, reel = track(path, "audio", origin), Path(scratch, "sound.nut")
            if not sound and encode_sound(path, origin, stretches.hold, reel):
                sound = track(reel, "audio", SOUND_LEAD)
        if film is None:
            whole = replace(source, resize=None, step=1, grey=False, depth=None)
            began = _encode(reel := Path(scratch, "film.mp4"), whole, stretches, levels)
            film = track(reel, "video", -began / speed)
        assert film
        for start, end, number in stretches.clips:
            clip = folder.parent / event_file("clips", number)
            write_excerpt(clip, film, sound, start / speed, end / speed)


def _encode(path: Path, source: Source, shown: _Stretches, levels: tuple[float, float]) -> float:
    """Write the frames of all clips as one film, and return the time of its first."""
    with ExitStack() as opened:
        writer, before = None, -math.inf
        for number, time, load in opened.enter_context(closing(source.unloaded())):
            time = time or 0.0
            starts = shown.begun(time) > shown.begun(before)
            if (starts or shown.hold(before)) and (image := load()) is not None:
                if writer is None:
                    writer = Mp4Writer(path, image, source.period, time, 0, source.aspect)
                    opened.callback(writer.close)
                writer.add(Frame(to_rgb(image, levels), number, time), keyframe=starts)
            if (before := time) >= shown.end:
                break
        assert writer
        return writer.origin
