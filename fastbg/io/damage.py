"""Noticing the damage that FFmpeg passes over in silence."""

from collections.abc import Callable, Iterator
from typing import Any

import av
from av.container import InputContainer

from fastbg.io.reader import DEFAULT_RATE, cause

#: Containers that state their duration. For others FFmpeg estimates it, at times badly.
_STATED_DURATION = {"mov", "matroska", "asf", "flv"}
#: Containers in which FFmpeg skips what it cannot parse.
_SKIPPING = {"matroska", "flv"}
#: Frames by which a healthy file may end before its stated duration.
_SLACK_FRAMES = 2.5
#: Seconds by which it may in any case, since a packet of sound need not state its length.
_SLACK = 0.25
#: Seconds. Damage closer together than this is reported as one stretch.
_STRETCH_GAP = 2.0
#: More bytes than this between two packets are more than a container's own framing.
_FRAMING_BYTES = 256
_TS_PACKET_SIZES = (188, 192, 204)


class Damage:
    """Watches the packets of one container, and reports what is broken or missing."""

    def __init__(
        self,
        container: InputContainer,
        stream: Any,
        rate: float | None,
        report: Callable[[str], None],
    ) -> None:
        self.container, self.stream, self.report = container, stream, report
        self.kind = container.format.name.partition(",")[0]
        self.period = 1 / (rate or DEFAULT_RATE)
        self.origin = (container.start_time or 0) / av.time_base
        self.now = 0.0  # seconds, of the latest video packet
        self.end = 0.0  # seconds on the container's own clock, over all streams
        self.stretch: tuple[float, float] | None = None
        self.position = self.next_position = self.skipped = 0  # bytes
        self.skips, self.first_skip = 0, 0.0
        self.broke_off = False
        self.last_step = 0.0  # seconds between the latest two frames, if none is missing there

    def packets(self) -> Iterator[Any]:
        """Yield the video packets, and last `None`, which drains a decoder."""
        try:
            for packet in self.container.demux():
                if packet.size:
                    self._follow(packet)
                    if packet.stream is self.stream:
                        yield packet
        except (av.FFmpegError, IndexError) as error:  # IndexError: a stream born of garbage
            self.broke_off = True
            self.report(f"unreadable after {self.now:.2f} s: {cause(error)}")
        yield None

    def _follow(self, packet: Any) -> None:
        if packet.pos is not None and packet.pos != self.position:
            self.skipped += packet.pos - self.next_position if self.position else 0
            self.position = self.next_position = packet.pos
        self.next_position += packet.size
        ticks = packet.pts if packet.pts is not None else packet.dts
        if ticks is None:
            self.now += self.period
            return
        tick = float(packet.time_base)
        self.end = max(self.end, (ticks + (packet.duration or 0)) * tick)
        if packet.stream is self.stream:
            time = ticks * tick - self.origin
            # A jump in time alone is only a variable rate.
            if self.skipped > _FRAMING_BYTES:
                self.first_skip = self.first_skip or self.now
                self.skips += 1
                if self.kind in _SKIPPING and time - self.now > _SLACK_FRAMES * self.period:
                    self.note()
                    self.note(time, joined=True)
            if time > self.now and self.skipped <= _FRAMING_BYTES:
                self.last_step = time - self.now
            self.now, self.skipped = max(self.now, time), 0
            if packet.is_corrupt:
                self.note()

    def note(self, time: float | None = None, *, joined: bool = False) -> None:
        """Record damage at `time`, by default that of the latest packet."""
        time = self.now if time is None else time
        if self.stretch and not joined and time - self.stretch[1] > _STRETCH_GAP:
            self._report_stretch()
        self.stretch = self.stretch[0] if self.stretch else time, time

    def finish(self) -> None:
        """Report what is left, once the last packet has been decoded."""
        if self._cut_short():
            self.broke_off = True
            if self.stretch and self.now - self.stretch[0] < _STRETCH_GAP:
                self.stretch = None  # the broken end itself
            self._report_stretch()
            self.report(f"cut short: the video ends at {self.now:.2f} s, and the rest is missing")
        elif not self.stretch and self._lost_avi_chunks():
            self.note(self.first_skip)
        self._report_stretch()

    def _lost_avi_chunks(self) -> bool:
        """AVI's clock runs on over lost bytes. Padding looks alike, but follows most frames."""
        found = self.now / float(self.stream.time_base) + 1
        missing = self.stream.frames - found if self.kind == "avi" else 0
        return missing > _SLACK_FRAMES and 0 < self.skips < found / 2

    def _report_stretch(self) -> None:
        if self.stretch:
            first, last = self.stretch
            where = f"near {first:.2f} s" if first == last else f"from {first:.2f} to {last:.2f} s"
            self.report(f"damaged {where}; frames there are missing or patched")
        self.stretch = None

    def _cut_short(self) -> bool:
        if self.kind == "avi":  # FFmpeg scales the duration down if the file lacks bytes
            return 0 < (self.stream.duration or 0) < self.stream.frames
        if self.kind == "mpegts":
            size = self.container.size or 0
            return size > 0 and all(size % packet for packet in _TS_PACKET_SIZES)
        stated = (self.container.duration or 0) / av.time_base
        slack = max(_SLACK_FRAMES * max(self.period, self.last_step), _SLACK)
        return self.kind in _STATED_DURATION and stated - self.end > slack
