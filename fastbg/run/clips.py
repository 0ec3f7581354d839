"""A short film of each event, from a second pass over the input."""

from collections.abc import Sequence
from pathlib import Path

from fastbg.io.encode import Mp4Writer
from fastbg.io.source import Source
from fastbg.pictures import to_rgb

#: Seconds shown before and after an event.
MARGIN = 1.0


def write_clips(
    folder: Path,
    source: Source,
    spans: Sequence[Sequence[float]],
    levels: tuple[float, float],
) -> None:
    """Write `event0001.mp4` and so on, for `spans` of an event's number, start and end."""
    folder.mkdir(exist_ok=True)
    waiting = sorted(spans, key=lambda span: -span[1])
    playing: dict[Mp4Writer, float] = {}
    try:
        for frame in source if waiting else ():
            while waiting and waiting[-1][1] - MARGIN <= frame.time:
                number, _, end = waiting.pop()
                path = folder / f"event{number:04}.mp4"
                playing[Mp4Writer(path, frame.image, source.period, frame.time, 0)] = end + MARGIN
            shown = frame._replace(image=to_rgb(frame.image, levels)) if playing else frame
            for writer, end in list(playing.items()):
                writer.add(shown)
                if frame.time >= end:
                    del playing[writer]
                    writer.close()
            if not waiting and not playing:
                break
    finally:
        for writer in playing:
            writer.close()
