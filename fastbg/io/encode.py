"""Writing video: exact masks as FFV1, and pictures for people as H.264."""

from abc import abstractmethod
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from fastbg._core.arrays import Array
from fastbg.io.reader import DEFAULT_RATE
from fastbg.io.source import Frame
from fastbg.io.video import RATE_TAG, open_container
from fastbg.io.writers import Writer, carrying_over, require_kept

_TICK = Fraction(1, 1000)
#: Seconds between frames. Time-lapse and high-speed film outside this play at the default rate.
_WATCHABLE = 1 / 240, 1.0
#: In larger frames, motion is not searched between pixels, which nearly doubles the memory.
_FINE_MOTION_PIXELS = 2560 * 1440
_BT601, _LIMITED_RANGE = 6, 1  # FFmpeg's numbers for what its conversion from RGB gives


def speed_for(period: float) -> float:
    """Return how many of the input's seconds a film for people shows in one of its own."""
    return 1.0 if _WATCHABLE[0] <= period <= _WATCHABLE[1] else period * DEFAULT_RATE


class _VideoWriter(Writer):
    """Frames keep their own times, counted from `origin`. No encoder may hold frames back."""

    stream: Any
    #: FFmpeg's filter from the stored form of a packet back to the encoder's.
    as_encoded = "null"

    def __init__(
        self, path: Path, like: Array, period: float, origin: float, keep: int, aspect: float = 1.0
    ) -> None:
        """`aspect` is a pixel's width over its height."""
        self.period, self.origin, self.aspect, self.last_tick = period, origin, aspect, -1
        self.speed = 1.0
        if not keep:
            self._open(path, like)
            return
        with carrying_over(path) as old, open_container(str(old)) as earlier:
            self._open(path, like)
            found = 0
            stream: Any = earlier.streams.video[0]
            framing = av.BitStreamFilterContext(self.as_encoded, stream)
            stored = (packet for packet in earlier.demux(stream) if packet.size)
            packets: Iterable[Any] = chain.from_iterable(map(framing.filter, stored))
            for packet in islice(packets, keep):
                self.last_tick = round(packet.pts * stream.time_base / _TICK)
                self._mux(bytes(packet), self.last_tick, packet.is_keyframe)
                found += 1
            require_kept(path, found, keep)

    @abstractmethod
    def _open(self, path: Path, like: Array) -> None:
        """Call `_start` with this kind of video's codec."""

    def _start(
        self, path: Path, codec: str, size: tuple[int, int], pixels: str, **options: dict[str, str]
    ) -> None:
        muxer = {"flush_packets": "1", "fflags": "+bitexact", **options["muxer"]}
        self.container = av.open(str(path.absolute()), "w", container_options=muxer)
        rate = Fraction(self.speed / self.period).limit_denominator(100_000)
        self.stream = self.container.add_stream(codec, rate=rate, options=options["encoder"])
        context = self.stream.codec_context
        context.width, context.height = size
        context.pix_fmt = pixels
        if self.aspect != 1:
            context.sample_aspect_ratio = Fraction(self.aspect).limit_denominator(1000)
        if not self._least_step:  # FFmpeg reads no rate over 30,000 from Matroska's own field
            self.stream.metadata[RATE_TAG] = repr(float(rate))
        self.stream.time_base = context.time_base = _TICK

    @property
    def _least_step(self) -> int:
        """Frames share a tick if they come faster than that. The stated rate then times them."""
        return int(self.period / self.speed >= _TICK)

    def _tick(self, frame: Frame) -> int:
        tick = round((frame.time - self.origin) / self.speed * _TICK.denominator)
        self.last_tick = max(tick, self.last_tick + self._least_step)
        return self.last_tick

    def _mux(self, content: bytes, tick: int, keyframe: bool) -> None:
        packet: Any = av.Packet(content)
        packet.stream, packet.time_base, packet.is_keyframe = self.stream, _TICK, keyframe
        packet.pts = packet.dts = tick
        packet.duration = max(round(self.period / self.speed * _TICK.denominator), self._least_step)
        self.container.mux_one(packet)

    def close(self) -> None:
        self.container.close()


class MaskVideoWriter(_VideoWriter):
    """Lossless grey frames of 8 bits, in Matroska."""

    def _open(self, path: Path, like: Array) -> None:
        sliced = min(like.shape) >= 16  # FFV1 spreads slices over threads, but not tiny ones
        encoder = {"g": "1", "level": "3" if sliced else "1"}
        size = like.shape[1], like.shape[0]
        self._start(path, "ffv1", size, "gray", encoder=encoder, muxer={"cluster_size_limit": "0"})
        self.previous: Array = np.empty(0)
        self.encoded, self.serials = b"", count()

    def write(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            tick = self._tick(frame)
            # Every frame is a key frame, so the empty masks of a quiet hour are encoded once.
            if not np.array_equal(frame.image, self.previous):
                self.previous = np.ascontiguousarray(frame.image)
                picture = av.VideoFrame.from_numpy_buffer(self.previous, "gray")
                picture.pts = next(self.serials)
                self.encoded = bytes(self.stream.encode(picture)[0])
            self._mux(self.encoded, tick, True)


class Mp4Writer(_VideoWriter):
    """RGB frames of 8 bits, as H.264 that browsers play. An odd side gains a row or column."""

    as_encoded = "h264_mp4toannexb"

    def _open(self, path: Path, like: Array) -> None:
        self.speed = speed_for(self.period)
        self.padding = (0, like.shape[0] % 2), (0, like.shape[1] % 2), (0, 0)
        size = like.shape[1] + like.shape[1] % 2, like.shape[0] + like.shape[0] % 2
        encoder = {"preset": "veryfast", "tune": "zerolatency", "crf": "21", "forced-idr": "1"}
        if like.shape[0] * like.shape[1] > _FINE_MOTION_PIXELS:
            encoder["x264-params"] = "subme=0"
        # Fragments stay readable after a crash, and closing makes a plain MP4 of them.
        muxer = {"movflags": "hybrid_fragmented+frag_keyframe+empty_moov"}
        self._start(path, "libx264", size, "yuv420p", encoder=encoder, muxer=muxer)
        context = self.stream.codec_context
        context.colorspace, context.color_range = _BT601, _LIMITED_RANGE
        self.reformatter = VideoReformatter()

    def write(self, frames: Iterable[Frame]) -> None:
        for index, frame in enumerate(frames):
            self.add(frame, keyframe=index == 0)  # a key frame sends the fragment before to disk

    def add(self, frame: Frame, *, keyframe: bool = False) -> None:
        """Append one frame, with no promise of when it reaches the disk."""
        image = np.pad(frame.image, self.padding, "edge") if np.any(self.padding) else frame.image
        rgb = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(image), "rgb24")
        picture = self.reformatter.reformat(
            rgb,
            format="yuv420p",
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=_LIMITED_RANGE,
            threads=1,
        )
        picture.pts, picture.time_base = self._tick(frame), _TICK
        picture.pict_type = av.video.frame.PictureType["I" if keyframe else "NONE"]
        for packet in self.stream.encode(picture):
            self._mux(bytes(packet), packet.pts, packet.is_keyframe)
