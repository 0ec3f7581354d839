"""Running methods side by side on one clip."""

import time
import tracemalloc
import warnings
from dataclasses import dataclass

import numpy as np

from fastbg._core.arrays import Array
from fastbg.errors import ConvergenceWarning
from fastbg.methods.table import Kind
from fastbg.streaming.plan import Plan

#: Frames that a method sees first, so that compilation is not timed.
_WARM_UP_FRAMES = 8
#: Tracing memory slows a run a little, so one that takes fewer seconds than this is timed again.
_QUICK = 2.0


@dataclass(frozen=True)
class Trial:
    """What one method made of the clip, and what its masks cost."""

    mask: Array
    still: Array
    converged: bool
    seconds: float
    peak_bytes: int


def trial(plan: Plan, video: Array) -> Trial:
    """Run a method on the whole of `video`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the trial says so itself
        _run(plan, video[:_WARM_UP_FRAMES])
        tracemalloc.start()
        try:
            mask, still, converged, seconds = _run(plan, video)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        if seconds < _QUICK:
            seconds = min(seconds, _run(plan, video)[-1])
    return Trial(mask, still, converged, seconds, peak)


def _run(plan: Plan, video: Array) -> tuple[Array, Array, bool, float]:
    start = time.perf_counter()
    if plan.kind is Kind.ONLINE:
        result, mask = plan.function(**plan.options), np.empty(video.shape[:3], bool)
        for t, frame in enumerate(video):
            mask[t] = result.update(frame).mask
    else:
        result = plan.function(video, **plan.options)
        mask = result.mask
    seconds = time.perf_counter() - start
    return mask, result.still, plan.kind is Kind.ONLINE or result.converged, seconds


def best_window(labelled: list[int], length: int) -> int:
    """Return the first frame of the earliest `length` frames that hold the most labelled ones."""
    starts = np.maximum(np.array(labelled) - length + 1, 0)
    inside = np.arange(len(labelled)) - np.searchsorted(labelled, starts)
    return int(starts[inside.argmax()])
