"""A camera's packets as they arrive, over one connection after another."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from fastbg.io.reader import cause
from fastbg.io.video import decoder_of, has_timestamps, video_stream

#: Seconds before the first try at a new connection. They double, up to the last.
FIRST_WAIT, LONGEST_WAIT = 0.25, 30.0
#: Seconds. A timestamp that gains more on the real clock at once is of another clock.
_LONGEST_STEP = 10.0
#: Seconds to wait for a local device that has no frame yet.
_DEVICE_WAIT = 0.005


class Received(NamedTuple):
    """A packet. Times are seconds, and those of the real clock count from the epoch."""

    packet: Any
    decoder: Any  #: one for each connection
    serial: int  #: counts the packets, so that a gap shows
    arrival: float
    stamp: float  #: by the camera's clock, since the connection's first packet
    delay: float  #: from its decoding to its showing
    due: float  #: its arrival, or later if the stream comes faster than it plays
    stamped: bool  #: whether the camera has a clock. If not, the arrivals stand in for it.

    @property
    def offset(self) -> float:
        """What turns the camera's clock into the real one, if the packet took no time."""
        return self.arrival - self.stamp


class Lost(NamedTuple):
    """A connection has ended, or a new one has failed."""

    cause: str


def receive(
    container: InputContainer | None,
    connect: Callable[[], InputContainer],
    patience: float,
    closed: threading.Event,
) -> Generator[Received | Lost]:
    """Yield packets until `closed`, or until none has come for `patience` seconds."""
    serials, wait, latest = itertools.count(), FIRST_WAIT, time.monotonic()
    while True:
        try:
            with container or connect() as connection:
                for received in _packets(connection, serials):
                    wait, latest = FIRST_WAIT, time.monotonic()
                    yield received
            yield Lost("the camera hung up")
        except (av.FFmpegError, OSError, IndexError) as error:  # IndexError: a stream of garbage
            yield Lost(cause(error))
        left = latest + patience - time.monotonic()
        if left <= 0 or closed.wait(min(wait, left)):
            return
        container, wait = None, min(2 * wait, LONGEST_WAIT)


def _packets(container: InputContainer, serials: itertools.count[int]) -> Generator[Received]:
    if (stream := video_stream(container)) is None:
        raise OSError("the stream holds no video")
    decoder, tick = decoder_of(stream), float(stream.time_base)
    stamped = has_timestamps(container)
    began, stamp, before = math.nan, 0.0, (math.nan, math.nan)
    for packet in _demuxed(container, stream):
        ticks = packet.pts if packet.dts is None else packet.dts
        arrival, told = time.time(), ticks * tick if stamped and ticks is not None else math.nan
        if math.isnan(began):
            began = arrival
        else:
            waited, step = max(arrival - before[0], 0), told - before[1]
            stamp += step if 0 < step < waited + _LONGEST_STEP else waited
        before = arrival, told
        delay = (packet.pts - ticks) * tick if stamped and packet.pts is not None else 0.0
        due = max(arrival, began + stamp)
        yield Received(packet, decoder, next(serials), arrival, stamp, delay, due, stamped)


def _demuxed(container: InputContainer, stream: Any) -> Generator[Any]:
    while True:
        try:
            # A packet is corrupt if a hang-up has cut it.
            yield from (p for p in container.demux(stream) if p.size and not p.is_corrupt)
            return
        except BlockingIOError:
            time.sleep(_DEVICE_WAIT)
