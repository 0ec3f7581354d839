"""Reading from a network or a device. A camera stays connected, and keeps to the real clock."""

import logging
import math
import threading
import time
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from functools import partial
from itertools import chain, islice, pairwise
from statistics import median
from typing import Any

import av
from av.container import InputContainer

from fastbg.io.reader import DEFAULT_RATE, Entry, Look, Outage, longest_gap
from fastbg.io.receiver import Lost, Received, receive
from fastbg.io.relay import Relay
from fastbg.io.video import VideoReader, open_container

#: Seconds. A frame that has waited longer is decoded but not delivered, and after twice as long,
#: not even decoded.
MAX_LAG = 5.0
#: Packets that may wait, and decoded frames of a recording.
_PACKETS, _FRAMES = 1024, 2
#: Seconds by which frames may be late before the camera's clock is set anew.
_JITTER = 0.5
#: Seconds in which more of a burst of packets would come.
_BURST = 0.2
#: Periods. A packet that comes this long after the one before may have been held up.
_LATE = 1.25
#: The share by which a camera's clock may run fast.
_DRIFT = 0.001
#: The first frames, from which the rate is measured.
_RATE_FRAMES = 4
#: Some cameras state a length of this many bytes, or more, for a stream that has none.
_ENDLESS = 2**31 - 1
#: Formats whose stated length is only that of a list of segments.
_PLAYLISTS = {"hls", "dash"}
_MICROSECONDS = 1_000_000

log = logging.getLogger("fastbg")


class StreamReader(VideoReader):
    """A stream that states its length is a recording, and is read whole. Any other is a camera."""

    def __init__(self, address: str, name: str, look: Look, reconnect: float) -> None:
        self._reconnect = reconnect
        super().__init__(address, name, look)

    def _open(self) -> InputContainer:
        def opening() -> Generator[InputContainer]:
            yield VideoReader._open(self)

        (container,) = Relay(opening(), 1).until()
        size = 0 if container.format.name in _PLAYLISTS else container.size or 0
        self.is_camera = not (container.duration or 0 < size < _ENDLESS)
        if self.is_camera:
            self.count = self.started_at = None
        return container

    def entries(self) -> Generator[Entry]:
        if not self.is_camera:
            yield from Relay(super().entries(), _FRAMES).until(self.stopped)
            return
        container, self._opened = self._opened or self._open(), None
        closed = threading.Event()
        packets = receive(
            container, partial(open_container, self._address), self._reconnect, closed
        )
        relay = Relay(packets, _PACKETS, lambda item: _lag(item) > 2 * MAX_LAG)
        with ExitStack() as cleanup:
            cleanup.callback(closed.set)
            watch = _Watch(self, relay)
            frames = cleanup.enter_context(closing(watch.frames()))
            first = list(islice(frames, _RATE_FRAMES))
            if len(first) > 1:
                period = median(b.pts - a.pts for a, b in pairwise(first)) / _MICROSECONDS
                self.rate = round(1 / max(period, 1 / 1000), 2)
                watch.period = max(period, 1 / 1000)
                # FFmpeg holds the first frame back while it probes, so its time is not known.
                if first[1].pts - first[0].pts < period * _MICROSECONDS / 10:
                    del first[0]
            yield from self._numbered(
                (frame, frame.pts / _MICROSECONDS) for frame in chain(first, frames)
            )


def _lag(item: Received | Lost) -> float:
    return time.time() - item.due if isinstance(item, Received) else math.inf


class _Watch:
    """Decodes a camera's packets, gives them real times, and notes what is missed."""

    def __init__(self, reader: StreamReader, relay: Relay[Received | Lost]) -> None:
        self.reader, self.relay = reader, relay
        self.latest: Received | None = None
        self.origin = math.nan  # of the real clock, at time 0
        self.offset = 0.0  # from the camera's clock to times
        self.now = 0.0  # the latest packet's time
        self.first_delay = 0.0
        self.period = math.inf  # until the rate is known
        self.examined = -1  # the serial number up to which late packets are known to be a burst
        self.outage: Outage | None = None  # that is going on
        self.in_step = False  # whether the decoder has had all since a key frame

    def frames(self) -> Generator[Any]:
        """Yield frames whose `pts` is microseconds since the first."""
        reader = self.reader
        try:
            for item in self.relay.until(self._should_stop):
                if isinstance(item, Lost):
                    yield from self._decoded(None)
                    self._lose(item.cause)
                    continue
                frames = self._take(item)
                if _lag(item) < MAX_LAG:
                    yield from frames
                else:
                    self._drop(len(frames))
            if self.outage and not self._should_stop():
                reader.lost = True
                reader.report(f"lost at {self.now:.2f} s: {self.outage.cause}")
        finally:
            if self.latest:  # freeing a decoder whose threads are busy can hang
                self.latest.decoder.flush_buffers()

    def _should_stop(self) -> bool:
        overdue = time.time() - self.origin > self.reader.stop_time and self.outage is not None
        return overdue or self.reader.stopped()

    def _take(self, item: Received) -> list[av.VideoFrame]:
        latest, before = self.latest, self.now
        joined = latest is None or item.decoder is not latest.decoder
        missed = item.serial - latest.serial - 1 if latest else item.serial
        if latest and not (joined or missed or item.stamped):
            item = self._as_taken(item, latest)
        self._set_clock(item, None if joined else latest)
        if joined and latest:
            self._lose("the camera hung up")
        elif not missed and self.now - before > longest_gap(self.period):
            self._lose("the stream stalled", before)
        self._regain()
        self.latest = item
        self.in_step = item.packet.is_keyframe or (self.in_step and not (joined or missed))
        self._drop(missed + (not self.in_step and bool(self.reader.dropped)))
        item.packet.pts = round((self.now + item.delay - self.first_delay) * _MICROSECONDS)
        item.packet.dts = None
        return self._decoded(item.packet) if self.in_step else []

    def _as_taken(self, item: Received, latest: Received) -> Received:
        """Without timestamps, space evenly the packets that were held up and have caught up."""
        waited = item.arrival - latest.arrival
        if waited < _LATE * self.period:
            return item
        time.sleep(_BURST - min(max(time.time() - item.arrival, 0), _BURST))
        later = self._following(item)[: int(2 * waited / self.period)]
        steps = [
            (other.arrival - latest.arrival) / (n + 1)
            for n, other in enumerate(later, 1)
            if other.arrival - item.arrival < n * self.period / 2  # unlike after a skipped frame
        ]
        step = min(steps, default=waited)
        early = waited - step if step < _LATE * self.period else 0.0
        return item._replace(arrival=item.arrival - early, stamp=item.stamp - early)

    def _following(self, item: Received) -> list[Received]:
        """Return the packets of the same connection that have come since."""
        waiting = (other for other in self.relay.waiting() if isinstance(other, Received))
        return [other for other in waiting if other.decoder is item.decoder]

    def _decoded(self, packet: Any) -> list[av.VideoFrame]:
        with suppress(av.FFmpegError):
            return self.latest.decoder.decode(packet) if self.latest else []
        return []

    def _set_clock(self, item: Received, latest: Received | None) -> None:
        """Space frames by the camera's clock, for as long as that agrees with the real one."""
        if math.isnan(self.origin):
            self.origin, self.first_delay = self._true_offset(item) + item.stamp, item.delay
            self.offset = -item.stamp
            self.reader.started_at = datetime.fromtimestamp(self.origin).astimezone()
        elif latest is None:
            soonest = self.now + 1 / (self.reader.rate or DEFAULT_RATE) - item.stamp
            self.offset = max(self._true_offset(item) - self.origin, soonest)
        elif (late := item.offset - self.origin - self.offset) < 0:
            self.offset -= min(-late, _DRIFT * (item.stamp - latest.stamp))
        elif late > _JITTER and item.serial > self.examined:
            self.offset = max(self._true_offset(item) - self.origin, self.offset)
        self.now = item.stamp + self.offset

    def _true_offset(self, item: Received) -> float:
        """Packets that were held up come in a burst, and the last of it is on time."""
        least = item.offset
        while True:
            time.sleep(_BURST)
            burst = [item, *self._following(item)]
            promptest = min(burst, key=lambda other: other.offset)
            self.examined = promptest.serial
            if promptest.offset > least - _BURST or self.reader.stopped():
                return promptest.offset
            least = promptest.offset

    def _lose(self, cause: str, since: float | None = None) -> None:
        if self.outage is None:
            self.outage = Outage(round(self.now if since is None else since, 3), None, cause)
            self.reader.outages.append(self.outage)
            log.warning("%s: %s", self.reader.name, cause)

    def _regain(self) -> None:
        if self.outage:
            self.reader.outages[-1] = self.outage._replace(end_time=round(self.now, 3))
            seconds = self.now - self.outage.start_time
            log.warning("%s: back after %.1f s", self.reader.name, seconds)
        self.outage = None

    def _drop(self, count: int) -> None:
        if count and not self.reader.dropped:
            log.warning(
                "%s: frames come faster than they are handled, so some are dropped; "
                "if that goes on after any compiling, use a smaller size or a larger step",
                self.reader.name,
            )
        self.reader.dropped += count
