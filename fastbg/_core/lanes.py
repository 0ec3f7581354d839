"""Lanes: Python threads that each take whole pieces of a job. Kernels and NumPy release the GIL."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from threading import Thread

from fastbg._core.jit import kernel_threads, sharing_lane, sharing_lanes, thread_count

#: Values in one piece of work: they fit in cache, and outweigh the cost of a Python call.
BLOCK_VALUES = 2**18
#: Up to so many, a lane does not repay its start, during which the kernels' idle threads spin.
_BATCHES_A_LANE = 2


def spans(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into slices of `size`. The last may be shorter."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def spread[T, R](
    function: Callable[[T], R], items: Sequence[T], *, sharing: bool = False
) -> Iterator[R]:
    """Yield `function(item)` in order, so that a sum does not depend on the thread count.

    Lanes run the one-thread builds of kernels, unless they are `sharing` the parallel ones.
    """
    count = min(sharing_lanes() if sharing else thread_count(), len(items))
    if count <= 1:
        yield from map(function, items)
        return
    # An executor would hang after `fork`, and refuse work once the main thread has ended.
    jobs = deque((item, Future[R]()) for item in items)
    outcomes = deque(outcome for _, outcome in jobs)

    def work() -> None:
        with suppress(IndexError):  # none is left
            while True:
                item, outcome = jobs.popleft()
                try:
                    with sharing_lane() if sharing else kernel_threads(1):
                        outcome.set_result(function(item))
                except BaseException as error:
                    outcome.set_exception(error)

    with ExitStack() as running:
        for _ in range(count):
            (thread := Thread(target=work, name="fastbg-lane")).start()
            running.callback(thread.join)
            running.callback(jobs.clear)  # before any is joined, even if the next fails to start
        while outcomes:
            yield outcomes.popleft().result()


def for_each[T](function: Callable[[T], object], items: Sequence[T]) -> None:
    """Call `function` on every item, in parallel."""
    list(spread(function, items))


def map_batches[R](function: Callable[[slice], R], count: int, size: int, most: int) -> Iterator[R]:
    """Yield a function of each batch of `count` frames. It must not depend on how they are cut.

    Batches of half the `size` go to lanes, where the NumPy between two kernels is parallel too and
    no thread waits for another. If they are few, or if the lanes would hold more than the `most`
    frames at once, each kernel shares out a whole batch.
    """
    halves, lanes = spans(count, size // 2), sharing_lanes()
    if 1 < lanes <= most // (size // 2) and len(halves) > _BATCHES_A_LANE * lanes:
        return spread(function, halves, sharing=True)
    return map(function, spans(count, size))
