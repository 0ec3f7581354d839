"""Separating on a Dask cluster, with the same chunks and so the same masks as `fastbg.stream`.

Install it with `pip install "fastbg[dask]"`. Each task uses one thread unless `threads=` says
otherwise, because a worker runs as many tasks as it has cores.
"""

import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import frame_layout, frame_ready
from fastbg._core.labelled import has_mask, time_first
from fastbg._core.threads import thread_limit
from fastbg.errors import InputError
from fastbg.io.names import public_name
from fastbg.io.source import Input, Source
from fastbg.methods.table import Kind
from fastbg.scene.batch import FittedRun
from fastbg.scene.sampling import SPAN, Sampler
from fastbg.streaming import plan as plans
from fastbg.streaming.chunks import Chunk
from fastbg.streaming.local import prepared, source_and_plan, started
from fastbg.streaming.part import Part
from fastbg.streaming.plan import Plan

try:
    import dask
    import dask.array
    import distributed
    from dask.sizeof import sizeof
except ImportError as error:
    raise ImportError('fastbg.dask needs Dask; run: pip install "fastbg[dask]"') from error


_ARRAYS = ("mask", "shadow", "background", "foreground", "still", "video")


class LazySeparation(NamedTuple):
    """Dask arrays, in chunks along time. Compute them together, and each chunk is solved once.

    Attributes:
        mask: `(T, H, W)` booleans, true on moving objects.
        background: The scene without its objects, as floats in the video's shape and units.
        foreground: The video less its background.
    """

    mask: Any
    background: Any
    foreground: Any


def separate(
    video: Any, method: str = "strpca", *, chunk: int | None = None, **options: Any
) -> LazySeparation:
    """Separate a Dask array lazily. Any client, or none, can compute the result.

    Args:
        video: A Dask array of `(T, H, W)` or `(T, H, W, C)`, chunked in any way.
        method: The name of a batch method.
        chunk: Frames in a task. By default, as many as fit a fixed amount of memory.
        **options: The method's options.

    Examples:
        >>> import dask.array, fastbg.dask
        >>> video = fastbg.datasets.Scene(40, 48, 64).video
        >>> lazy = fastbg.dask.separate(dask.array.from_array(video), chunk=16)
        >>> lazy.mask.chunks[0], np.array_equal(lazy.mask.compute(), fastbg.strpca(video).mask)
        ((16, 16, 8), True)
    """
    still = options.pop("still", None)
    plan = _batch(Plan(method, options, chunk, still=still))
    video = dask.array.asanyarray(time_first(video))
    if has_mask(video._meta):
        video = dask.array.ma.filled(video.astype(np.result_type(video.dtype, "f4")), np.nan)
    if np.isnan(video.shape).any():
        raise InputError("the video's shape is unknown; call its compute_chunk_sizes() first")
    frame_layout(video.shape, matrix=False, min_frames=3)
    chunking = plan.chunking(np.empty(video.shape[1:], video.dtype), twice=False)
    floats = np.result_type(video.dtype, np.float32)
    masks, backgrounds = [], []
    if still is not None:
        like = video[0].compute()
        plan = plan.with_still(Source(like[None]), like)
    spans = _spans(video, plan) if plan.has_model else []
    for start in range(0, len(video), chunking.length):
        frames = video[start : start + chunking.length]
        context = video[chunking.context_of(start)] if start and chunking.context else video[:0]
        needed = spans[start // SPAN : (start + len(frames) - 1) // SPAN + 1]
        part = dask.delayed(_separate_frames)(start, context, frames, plan, needed)
        masks.append(dask.array.from_delayed(part.mask, frames.shape[:3], bool))
        backgrounds.append(dask.array.from_delayed(part.background, frames.shape, floats))
    background = dask.array.concatenate(backgrounds)
    return LazySeparation(dask.array.concatenate(masks), background, video - background)


def stream(
    client: Any,
    input: Input | Source,
    method: str = "strpca",
    *,
    keep: Iterable[str] = ("mask", "still"),
    chunk: int | None = None,
    **options: Any,
) -> Iterator[Part]:
    """Yield the parts that `fastbg.stream` would, separated on a cluster.

    This process reads the input, so the workers need no access to it.

    Args:
        client: A `distributed.Client`.
        input: Anything that `fastbg.stream` takes.
        method: The name of a batch method.
        keep: The arrays of each `Part` to bring back.
        chunk: Frames in a task. By default, as in `fastbg.stream`.
        **options: The method's options, and those of `fastbg.Source`.

    Examples:
        >>> import distributed, fastbg.dask
        >>> video = fastbg.datasets.Scene(40, 48, 64).video
        >>> local = dict(host="tcp://127.0.0.1", dashboard_address="127.0.0.1:0", processes=False)
        >>> with distributed.Client(**local) as client:
        ...     [part.mask.shape for part in fastbg.dask.stream(client, video, chunk=20)]
        [(20, 48, 64), (20, 48, 64)]
    """
    names = {keep} if isinstance(keep, str) else set(keep)
    if unknown := sorted(names - set(_ARRAYS)):
        raise InputError(f"a part has no {unknown[0]!r}; keep any of {', '.join(_ARRAYS)}")
    source, plan = source_and_plan(input, method, chunk, options)
    plan = _batch(plan)

    def parts() -> Iterator[Part]:
        with (
            started(source, plan) as (ready, pending, _),
            closing(prepared(pending, source, ready)) as whole,
        ):
            yield from remote_parts(client, whole, ready, names)
        source.warn()

    return parts()


def connect(address: str) -> Any:
    """Return a client of the scheduler at `address`, which changes none of Dask's defaults."""
    try:
        return distributed.Client(address, set_as_default=False)
    except ValueError as error:
        raise InputError(
            f"the scheduler is {public_name(address)!r}; pass its own address, such as "
            "tcp://head:8786, and not its dashboard's"
        ) from error


def remote_parts(
    client: Any, pending: Iterable[Chunk], plan: Plan, keep: set[str]
) -> Generator[Part]:
    """Keep every thread of the cluster busy, and yield the parts in order."""
    plan = _batch(plan)
    running: deque[Any] = deque()
    try:
        for chunk in pending:
            # The frames travel inside the task. Scattered, they would be lost with a worker.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                running.append(client.submit(plans.separate, chunk, plan, keep, pure=False))
            while len(running) > max(sum(client.nthreads().values()), 1):
                yield _result(running.popleft())
        while running:
            yield _result(running.popleft())
    finally:
        client.cancel(list(running))


def each[T, R](
    client: Any, function: Callable[[T], R], items: Iterable[T]
) -> list[Callable[[], R]]:
    """Start a task for each item, and return the functions that wait for their results."""
    return [partial(_result, client.submit(function, item, pure=False)) for item in items]


def _result(future: Any) -> Any:
    try:
        return future.result()
    except distributed.KilledWorker as error:
        raise OSError("every worker that took this task died; give them more memory") from error
    except CancelledError as error:
        raise OSError("the cluster dropped the task; check that its scheduler runs") from error


def for_worker(plan: Plan) -> Plan:
    """Limit a plan to one thread, unless it names a number."""
    return replace(plan, options={"threads": 1, **plan.options})


def _batch(plan: Plan) -> Plan:
    if plan.kind is Kind.ONLINE:
        raise InputError("the online method needs each frame before the next; use a batch method")
    return for_worker(plan)


class _Sampled(NamedTuple):
    sampler: Sampler
    runs: list[FittedRun]  #: of the span so far


def _spans(video: Any, plan: Plan) -> list[Any]:
    """Return a task for each span, which gives its runs. They read the video in order."""
    length = plan.chunking(np.empty(video.shape[1:], video.dtype), twice=False).length
    spans, sampled = [], None
    for first in range(0, len(video), SPAN):
        stop = min(first + SPAN, len(video))
        for start in range(first, stop, length):
            frames = video[start : min(start + length, stop)]
            last = start + length >= len(video)
            sampled = dask.delayed(_sample)(sampled, frames, plan, last)
        spans.append(dask.delayed(itemgetter(1))(sampled))
    return spans


def _sample(before: _Sampled | None, frames: Array, plan: Plan, last: bool) -> _Sampled:
    fitter = plan.fitter()
    sampler = before.sampler.copy() if before else Sampler(fitter.options)
    done = before.runs if before and sampler.time % SPAN else []
    with thread_limit(plan.common().threads):
        runs = [run for frame in frames for run in sampler.feed(partial(frame_ready, frame.copy()))]
        fitted = [fitter.fit(run) for run in runs + (sampler.finish() if last else [])]
    if (
        sampler.time <= SPAN
        and (last or sampler.time == SPAN)
        and not any(r.state.trusted for r in done)
    ):
        fitter.finish()
    return _Sampled(sampler, done + fitted)


def _separate_frames(
    start: int, context: Array, frames: Array, plan: Plan, spans: list[list[FittedRun]]
) -> Part:
    own = range(start, start + len(frames))
    runs = tuple(part for span in spans for run in span if (part := run.within(own)).frames)
    block, numbers = np.concatenate([context, frames]), np.array(own)
    return plans.separate(Chunk(start, block, numbers, numbers, runs=runs), plan)


@sizeof.register(Part)
def _size(part: Part) -> int:
    """Tell the scheduler that a part is large, so that its readers come to it."""
    return sum(value.nbytes for value in vars(part).values() if isinstance(value, np.ndarray))
