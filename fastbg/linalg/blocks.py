"""Spreads NumPy, BLAS and FFTW calls, which release the GIL, over threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from fastbg._core.jit import kernel_threads, thread_count

#: Values in one piece of work: they fit in cache, and outweigh the cost of a Python call.
BLOCK_VALUES = 2**18


def spans(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into slices of `size`. The last may be shorter."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def spread[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Yield `function(item)` in order, so that a sum does not depend on the thread count."""
    threads = min(thread_count(), len(items))
    if threads <= 1:
        yield from map(function, items)
        return

    def alone(item: T) -> R:
        with kernel_threads(1):
            return function(item)

    # A pool that outlived the call would hang after `fork`.
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(alone, items)


def for_each[T](function: Callable[[T], object], items: Sequence[T]) -> None:
    """Call `function` on every item, in parallel."""
    list(spread(function, items))
