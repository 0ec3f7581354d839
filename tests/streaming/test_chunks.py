import threading
import weakref
from itertools import count

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastbg import Source
from fastbg.streaming.chunks import CONTEXT_SPAN, Chunking, chunks, chunks_ahead


def numbered(frames):
    return Source(np.arange(frames, dtype=np.uint16).reshape(-1, 1, 1))


@given(st.integers(1, 5000), st.integers(4, 1100), st.integers(0, 48), st.booleans())
def test_chunks_hold_each_frame_once_after_exactly_their_context(frames, length, context, spread):
    chunking = Chunking(length, context, spread)
    found = list(chunks(numbered(frames), lambda _: chunking))
    assert np.array_equal(np.concatenate([c.video.ravel() for c in found]), np.arange(frames))
    for chunk in found:
        assert np.array_equal(chunk.context.ravel(), chunking.context_of(chunk.start))
        assert np.array_equal(chunk.numbers, chunk.start + np.arange(len(chunk.video)))


@given(st.integers(1, 10**7), st.integers(4, 48))
def test_the_context_is_spread_evenly_over_the_recent_past(start, size):
    context = Chunking(100, size, spread=True).context_of(start)
    span = min(start, CONTEXT_SPAN)
    assert abs(len(context) - min(size, span)) <= 3
    assert np.diff([start - span, *context, start]).max() <= 2.5 * span / min(size, span)


def test_only_a_head_start_is_read_while_a_chunk_is_in_use(monkeypatch):
    monkeypatch.setattr("fastbg.streaming.chunks._HEAD_START", 3)
    read, paused = [], threading.Event()

    def noting():
        for number in range(100):
            read.append(number)
            if number == 12:
                paused.set()
            yield np.zeros((1, 1), np.uint8)

    pending = chunks_ahead(Source(noting()), lambda _: Chunking(10, 2, spread=True))
    first = weakref.ref(next(pending).block.base)
    assert paused.wait(60) and len(read) == 13
    assert next(pending).start == 10 and first() is None
    pending.close()


def test_the_reading_thread_stops_even_while_it_skips_frames():
    endless = (np.zeros((1, 1), np.uint8) for _ in count())
    before = set(threading.enumerate())
    pending = chunks_ahead(Source(endless, step=10**12), lambda _: Chunking(1, 0, spread=False))
    next(pending)
    pending.close()
    assert set(threading.enumerate()) <= before
