"""Reading whatever FFmpeg decodes: files, network streams and cameras."""

import math
import re
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from fastbg._core.arrays import Array
from fastbg._core.clip import MAX_FRAME_PIXELS, require_frame_size
from fastbg.errors import VideoError
from fastbg.io.damage import Damage
from fastbg.io.dates import start_of
from fastbg.io.names import CAMERA, is_live
from fastbg.io.reader import DEFAULT_RATE, Entry, Look, Reader, reading

#: Seconds of silence after which a stream counts as lost.
STREAM_TIMEOUT = 20.0
#: Seconds. A clock that goes back further has started again, as in joined recordings.
_MAX_DISORDER = 0.2
#: FFmpeg would draw any text file as a film of a terminal.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}


def open_container(name: str) -> InputContainer:
    """Open a file with no access to the network, or a stream or a camera by its name."""
    # The limit keeps FFmpeg from decoding a huge frame just to describe it. It counts padding.
    options = {"max_pixels": str(2 * MAX_FRAME_PIXELS)}
    start = partial(av.open, mode="r")
    if name.startswith(CAMERA):
        device = name.removeprefix(CAMERA)
        driver, address = {
            "darwin": ("avfoundation", device),
            "win32": ("dshow", f"video={device}"),
        }.get(sys.platform, ("v4l2", f"/dev/video{device}" if device.isdigit() else device))
        # AVFoundation is otherwise asked for 29.97 frames a second, which few cameras offer.
        asked = {"framerate": "30"} if driver == "avfoundation" else {}
        opened = start(address, format=driver, options=asked)
    elif is_live(name):
        options |= {"rtsp_flags": "prefer_tcp"}  # UDP loses packets, and seldom passes a router
        opened = start(name, options=options, timeout=STREAM_TIMEOUT)
    else:
        options |= {"protocol_whitelist": "file", "pattern_type": "none"}
        opened = start(str(Path(name).absolute()), options=options)
    assert isinstance(opened, InputContainer)
    return opened


class VideoReader(Reader):
    """Upright frames with their true times, at the depth that they were stored in."""

    decodes = True

    def __init__(self, address: str, name: str, look: Look) -> None:
        super().__init__(name, look)
        self._address = address
        self._reformatter = VideoReformatter()
        self._pixels: str | None = None
        self._opened: InputContainer | None = self._open()

    def _open(self) -> InputContainer:
        with reading(self.name, "video"):
            try:
                container = open_container(self._address)
            except av.InvalidDataError, av.EOFError:
                raise VideoError(
                    f"{self.name}: not a video, or cut short before its index was written"
                ) from None
            stream = video_stream(container)
            if stream is None or container.format.name in _TEXT_FORMATS:
                raise VideoError(f"{self.name}: holds no video that FFmpeg can decode")
            require_frame_size(stream.codec_context.height, stream.codec_context.width)
        self.rate = float(stream.guessed_rate or stream.average_rate or 0) or None
        seconds = (container.duration or 0) / av.time_base
        count = stream.frames or round(seconds * (self.rate or 0))
        # A recorder that was cut off leaves a placeholder, of more frames than there are bytes.
        self.count = count if 0 < count < (container.size or 0) else None
        self.started_at = start_of(Path(self.name).name, container.metadata)
        return container

    def entries(self) -> Generator[Entry]:
        container, self._opened = self._opened or self._open(), None
        clock = Clock(1 / (self.rate or DEFAULT_RATE))
        # AVI stores no presentation times, and FFmpeg's guesses at them are out of order.
        by_arrival = container.format.name == "avi"
        stream = video_stream(container)

        def timed() -> Iterator[tuple[av.VideoFrame, float]]:
            for frame in self._decode(container, stream):
                ticks = frame.dts if by_arrival else frame.pts
                stamp = None if ticks is None else ticks * float(stream.time_base)
                if self.first_stamp is None:
                    self.first_stamp = stamp or 0.0
                yield frame, clock.read(stamp)

        with container, ExitStack() as cleanup:
            # Freeing a decoder whose threads are busy hangs if the host turns PyAV's log on.
            cleanup.callback(stream.codec_context.flush_buffers)
            yield from self._numbered(timed())

    def _numbered(self, timed: Iterable[tuple[av.VideoFrame, float]]) -> Iterator[Entry]:
        size = None
        for number, (frame, time) in enumerate(timed):
            if (size or (frame.width, frame.height)) != (size := (frame.width, frame.height)):
                self.size_changes.add(number)
            yield Entry(number, time, partial(self._picture, frame))

    def _decode(self, container: InputContainer, stream: Any) -> Iterator[av.VideoFrame]:
        decoder = decoder_of(stream)
        damage = Damage(container, stream, self.report)
        for packet in damage.packets():
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                damage.note()
                continue
            for frame in frames:
                if frame.is_corrupt:
                    damage.note()
                yield frame
        damage.finish()
        self.lost = damage.broke_off

    def _picture(self, frame: av.VideoFrame) -> Array:
        turns = round(frame.rotation / 90) % 4
        order = -1 if turns % 2 else 1
        width, height = self.target_size(*(frame.width, frame.height)[::order])[::order]
        self._pixels = self._pixels or _pixel_format(frame.format, self.look.grey)
        with reading(self.name, "video"):
            require_frame_size(frame.height, frame.width)
            image = self._reformatter.reformat(
                frame,
                width,
                height,
                self._pixels,
                interpolation="AREA" if width < frame.width else None,
                threads=1,
            ).to_ndarray()
        return np.rot90(image, turns) if turns else image


def count_packets(path: Path) -> int:
    """Return the number of frames in a video that holds nothing else, without decoding them."""
    with reading(path, "video"), open_container(str(path)) as container:
        return sum(packet.size > 0 and not packet.is_corrupt for packet in container.demux())


def decoder_of(stream: Any) -> Any:
    """Return a stream's decoder, with threads."""
    # Frame threads work on between calls. If they log through Python as it exits, it hangs.
    stream.codec_context.thread_type = "AUTO" if av.logging.get_level() is None else "SLICE"
    return stream.codec_context


def video_stream(container: InputContainer) -> Any:
    """Return the largest stream that is a film and not cover art, or None."""
    films = [
        stream
        for stream in container.streams.video
        if stream.codec_context and not stream.disposition & av.stream.Disposition.attached_pic
    ]
    return max(films, key=lambda s: s.codec_context.width * s.codec_context.height, default=None)


def _pixel_format(stored: av.VideoFormat, grey: bool) -> str:
    """Return the format that holds all of `stored`, less its alpha."""
    colours = [component for component in stored.components if not component.is_alpha]
    grey = grey or (len(colours) == 1 and not stored.has_palette)
    if re.search(r"f(16|32)", stored.name):
        return "grayf32le" if grey else "gbrpf32le"
    if re.fullmatch(r"gray\d+[lb]e", stored.name):
        return stored.name[:-2] + "le"  # the sensor's own counts, not stretched to 16 bits
    if stored.bits_per_pixel > 8 and (stored.is_bayer or colours[0].bits > 8):
        return "gray16le" if grey else "rgb48le"
    return "gray" if grey else "rgb24"


class Clock:
    """Turns timestamps, which may be absent or start again, into rising seconds from 0."""

    def __init__(self, period: float) -> None:
        self.period = period
        self.now = -period
        self.offset = self.former_offset = -math.inf

    def read(self, stamp: float | None) -> float:
        if stamp is None:
            self.now += self.period
            return round(self.now, 6)
        if stamp + self.former_offset > self.now - _MAX_DISORDER:
            self.offset = self.former_offset  # it was one stray frame, and no new start
        if stamp + self.offset < self.now - _MAX_DISORDER:
            self.former_offset, self.offset = self.offset, self.now + self.period - stamp
        self.now = max(self.now, stamp + self.offset)
        return round(self.now, 6)
