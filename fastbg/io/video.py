"""Reading whatever FFmpeg decodes: files, network streams and cameras."""

import re
import struct
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from fastbg._core.arrays import Array
from fastbg._core.clip import MAX_FRAME_PIXELS, require_frame_size
from fastbg.errors import VideoError
from fastbg.io.clock import Clock, measured_rate, without_leaps
from fastbg.io.damage import Damage
from fastbg.io.dates import start_of
from fastbg.io.names import CAMERA, is_live
from fastbg.io.reader import DEFAULT_RATE, Entry, Look, Reader, reading, upright

#: Seconds of silence after which a stream counts as lost.
STREAM_TIMEOUT = 20.0
#: Where fastbg notes a rate that is too high for the file's clock.
RATE_TAG = "FASTBG_RATE"
#: The packets from which a doubtful rate is measured.
_RATE_PACKETS = 250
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
            self.rate = self._rate_of(container, stream)
        self._stored_aspect = float(stream.sample_aspect_ratio or 1)
        seconds = (container.duration or 0) / av.time_base
        count = stream.frames or round(seconds * (self.rate or 0))
        # A recorder that was cut off leaves a placeholder, of more frames than there are bytes.
        self.count = count if 0 < count < (container.size or 0) else None
        self.started_at = start_of(Path(self.name).name, container.metadata)
        return container

    def _rate_of(self, container: InputContainer, stream: Any) -> float | None:
        if tagged := stream.metadata.get(RATE_TAG):
            return float(Fraction(tagged)) or None
        if not has_timestamps(container):
            # An encoder of variable rate states its clock's ticks in that place.
            coded = float(stream.codec_rate or 0)
            return coded if 0 < coded < 1000 else None
        stated = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
        tick = float(stream.time_base)
        # Where FFmpeg finds no rate, it gives that of the timestamps' own ticks.
        doubtful = tick < 1 / 200 and (not stated or max(stated) * tick > 0.3)
        if not (doubtful and Path(self._address).is_file()):
            return next(iter(stated), None)
        with open_container(self._address) as again, suppress(av.FFmpegError):
            packets = islice(again.demux(video_stream(again)), _RATE_PACKETS)
            stamps = [packet.pts * tick for packet in packets if packet.pts is not None]
            return measured_rate(stamps, tick, stated[::-1])
        return None

    def entries(self) -> Generator[Entry]:
        container, self._opened = self._opened or self._open(), None
        with container, ExitStack() as cleanup:
            stream = video_stream(container)
            # Freeing a decoder whose threads are busy hangs if the host turns PyAV's log on.
            cleanup.callback(stream.codec_context.flush_buffers)
            clock = Clock(1 / (self.rate or DEFAULT_RATE))
            stamped = without_leaps(self._stamped(container, stream))
            yield from self._numbered((frame, clock.read(stamp)) for frame, stamp in stamped)

    def _stamped(
        self, container: InputContainer, stream: Any
    ) -> Iterator[tuple[av.VideoFrame, float | None]]:
        tick = float(stream.time_base)
        # AVI stores no presentation times, and FFmpeg's guesses at them are out of order.
        by_arrival = container.format.name == "avi"
        # Frames may come faster than Matroska's clock ticks.
        usable = has_timestamps(container) and (self.rate or 0) * tick < 1.001
        for frame in self._decode(container, stream):
            ticks = frame.dts if by_arrival else frame.pts
            if self.first_stamp is None:
                self.first_stamp = (ticks or 0) * tick
            yield frame, ticks * tick if usable and ticks is not None else None

    def _numbered(self, timed: Iterable[tuple[av.VideoFrame, float]]) -> Iterator[Entry]:
        size = None
        for number, (frame, time) in enumerate(timed):
            if (size or (frame.width, frame.height)) != (size := (frame.width, frame.height)):
                self.size_changes.add(number)
            yield Entry(number, time, partial(self._picture, frame))

    def _decode(self, container: InputContainer, stream: Any) -> Iterator[av.VideoFrame]:
        decoder = decoder_of(stream)
        damage = Damage(container, stream, self.rate, self.report)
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
        orientation = _orientation(frame)
        order = -1 if orientation > 4 else 1
        self.aspect = self._stored_aspect**order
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
        return upright(image, orientation)


def _orientation(frame: av.VideoFrame) -> int:
    """Return a frame's display matrix as EXIF's code."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    if abs(a) >= abs(b):
        return [[1, 2], [4, 3]][d < 0][a < 0]
    return [[5, 6], [8, 7]][b < 0][c < 0]


def has_timestamps(container: InputContainer) -> bool:
    """Tell whether a format stores them. If not, FFmpeg invents them, at 25 frames a second."""
    return not container.format.flags & av.format.Flags.no_timestamps.value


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
