"""Copying stretches of a film and its sound into MP4 files, packet by packet."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from fastbg._core.files import replacing
from fastbg.errors import VideoError
from fastbg.io.clock import Clock
from fastbg.io.reader import cause
from fastbg.io.video import open_container, video_stream

#: What every current browser plays from an MP4 file.
_PLAYABLE = {"h264", "vp9", "av1", "aac", "mp3", "opus"}
_PLAYABLE_PIXELS = {"yuv420p", "yuvj420p"}
#: MP4 holds no MP3 of fewer samples a second.
_LEAST_MP3_RATE = 16_000
#: Containers that keep no times of showing.
_UNTIMED = {"avi", "asf", "h264"}
#: Seconds by which packets may be out of order, and that a seek may miss its mark.
_DISORDER = 1.0
#: Seconds. Times are rounded to the millisecond in places.
_ROUNDING = 0.0006
#: Seconds of sound before its start that a decoder needs, since packets overlap.
_SOUND_RUN_UP = 0.3
#: Seconds added to the times of encoded sound, whose first packet would lie before 0.
SOUND_LEAD = 10.0
_USUAL_SAMPLE_RATE = 48_000


class Track:
    """The picture or the sound of a file. `origin` is the timestamp, in seconds, of time 0."""

    def __init__(self, path: Path, kind: str, origin: float) -> None:
        self._path, self._kind, self._origin = path, kind, origin
        self._open()
        self.can_copy = self.stream is not None and self._is_playable() and self._index()

    def _open(self) -> None:
        self._container = open_container(str(self._path))
        picture = self._kind == "video"
        self.stream: Any = (
            video_stream(self._container) if picture else self._container.streams.best("audio")
        )

    def _is_playable(self) -> bool:
        context = self.stream.codec_context
        if self._container.format.name in _UNTIMED or context is None:
            return False
        name = context.codec.canonical_name
        if self._kind == "audio":
            return name in _PLAYABLE and (name != "mp3" or context.sample_rate >= _LEAST_MP3_RATE)
        return name in _PLAYABLE and context.pix_fmt in _PLAYABLE_PIXELS

    def _index(self) -> bool:
        """Note each packet's time, and return whether they follow one clock."""
        try:
            found = [(packet.pts, packet.is_keyframe) for packet in self._demuxed()]
        except av.FFmpegError:
            return False
        if not found or any(ticks is None for ticks, _ in found):
            return False
        self._ticks, keys = map(np.array, zip(*found, strict=True))
        self._keys, self._tick = np.flatnonzero(keys), float(self.stream.time_base)
        self._key_ticks, self._shown = self._ticks[self._keys], np.sort(self._ticks)
        self._times = self._shown * self._tick - self._origin
        self._step = int(np.median(np.diff(self._shown))) if len(found) > 1 else 0
        # Decoding times are missing from some containers, but follow from the order.
        self._decoded = self._shown - (self._shown - self._ticks).max()
        self._soonest_from = np.minimum.accumulate(self._ticks[::-1])[::-1]
        orderly = (np.diff(self._ticks) * self._tick > -_DISORDER).all()
        return bool(orderly and np.diff(self._shown).all() and len(self._keys))

    def _demuxed(self) -> Iterator[Any]:
        return (packet for packet in self._container.demux(self.stream) if packet.size)

    def _position(self, time: float) -> int:
        return min(int(np.searchsorted(self._times, time - _ROUNDING)), len(self._times) - 1)

    def first_from(self, time: float) -> float:
        """Return the time of the first packet that is shown at `time` or later."""
        return float(self._times[self._position(time)])

    def covers(self, start: float, end: float) -> bool:
        """Tell whether any packet lies between two times."""
        return start - _ROUNDING <= self.first_from(start) <= end

    def packets(self, start: float, end: float) -> Iterator[Any]:
        """Yield what it takes to play from `start`, which becomes 0, up to and with `end`.

        Packets from the key frame before get times below 0, which an MP4 file marks as hidden.
        """
        first, last = self._position(start), self._position(end)
        if self._kind == "audio":
            first = self._position(start - _SOUND_RUN_UP)
        if last > first and self._times[last] - end > 2 * self._step * self._tick:  # after a gap
            last -= 1
        key = np.searchsorted(self._key_ticks, self._shown[first], "right") - 1
        begin = int(self._keys[max(key, 0)])
        stop = int(np.searchsorted(self._soonest_from, self._shown[last], "right"))
        zero = round((start + self._origin) / self._tick)
        for index, packet in enumerate(islice(self._from(begin), max(stop - begin, 1)), begin):
            packet.pts, packet.dts = packet.pts - zero, int(self._decoded[index]) - zero
            packet.duration = min(packet.duration or self._step, self._step)
            yield packet

    def _from(self, index: int) -> Iterator[Any]:
        wanted = int(self._ticks[index])
        with suppress(av.FFmpegError, StopIteration):
            self._container.seek(wanted - round(_DISORDER / self._tick), stream=self.stream)
            packets = self._demuxed()
            first = next(packets)
            if first.pts is not None and first.pts <= wanted:
                return dropwhile(lambda packet: packet.pts != wanted, chain([first], packets))
        self.close()
        self._open()
        return islice(self._demuxed(), index, None)

    def close(self) -> None:
        self._container.close()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise VideoError(f"{path}: FFmpeg cannot make the clip: {cause(error)}") from error


def write_excerpt(path: Path, film: Track, sound: Track | None, start: float, end: float) -> None:
    """Write the frames from `start` up to the first at or after `end`, with their sound."""
    start = film.first_from(start)
    tracks = [film, sound] if sound and sound.covers(start, end) else [film]
    with (
        _naming(path),
        replacing(path) as unfinished,
        av.open(str(unfinished.absolute()), "w", "mp4") as output,
    ):

        def copied(track: Track) -> Iterator[tuple[float, Any, Any]]:
            stream = output.add_stream_from_template(track.stream, opaque=True)
            if track is film and (aspect := film.stream.sample_aspect_ratio):
                stream.cctx.sample_aspect_ratio = aspect  # which only the container may have known
            return ((float(p.dts * p.time_base), p, stream) for p in track.packets(start, end))

        for _, packet, stream in heapq.merge(*map(copied, tracks), key=lambda item: item[0]):
            packet.stream = stream
            output.mux_one(packet)


def encode_sound(source: Path, origin: float, wanted: Callable[[float], bool], path: Path) -> bool:
    """Write the sound at the `wanted` times as AAC, and return whether there was any."""
    with (
        _naming(source),
        open_container(str(source)) as film,
        av.open(str(path.absolute()), "w", "nut") as output,
    ):
        stored: Any = film.streams.best("audio")
        if stored is None or stored.codec_context is None:
            return False
        known = stored.cctx.sample_rate in (av.Codec("aac", "w").audio_rates or ())
        rate = stored.cctx.sample_rate if known else _USUAL_SAMPLE_RATE
        layout = "mono" if stored.cctx.channels == 1 else "stereo"
        stream = output.add_stream("aac", rate, {"aac_coder": "fast"}, layout=layout)
        clock, lead, written = Clock(0.0), None, False
        for frame in _sounds(film, stored):
            lead = (frame.time or 0) - origin if lead is None else lead
            time = clock.read(frame.time) + lead
            clock.period = frame.samples / frame.sample_rate
            if wanted(time) or wanted(time + clock.period + 2 * _SOUND_RUN_UP):
                frame.time_base = Fraction(1, frame.sample_rate)
                frame.pts = round((time + SOUND_LEAD) * frame.sample_rate)
                output.mux(stream.encode(frame))
                written = True
        if written:
            output.mux(stream.encode())
        return written


def _sounds(film: Any, stream: Any) -> Iterator[av.AudioFrame]:
    """Yield what can be decoded. Damage has been reported by then."""
    with suppress(av.FFmpegError):
        for packet in film.demux(stream):
            with suppress(av.FFmpegError):
                yield from packet.decode()
