"""Compiling the kernels ahead of time, by running every method on short generated scenes."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import fastbg
from fastbg._core.arrays import Array, Progress
from fastbg._core.lanes import BLOCK_VALUES
from fastbg._core.threads import thread_limit
from fastbg.datasets import Scene
from fastbg.errors import ConvergenceWarning
from fastbg.methods.table import METHODS, Kind
from fastbg.online.scenes import FITS
from fastbg.pictures import overlay

#: Frames after which the online model has left its start behind, and learns as it will for good.
_LONG = FITS[-1] + 16
#: Frames that are enough to compile for one more dtype or number of channels.
_SHORT = 4
#: Heights and widths. Only a large frame is halved, or spread over threads by the online model.
_SMALL, _LARGE = (120, 160), (600, 1000)
#: The options of scenes that each take a path of their own through the pipeline.
_HARD_SCENES: tuple[dict[str, Any], ...] = (
    {"jitter": 2.0, "roll": 0.3},
    {"pan": 0.5},
    {"switch": 0.6, "shadow": 0.5},
)


def warmup(*, common: bool = False, progress: Progress | None = None) -> None:
    """Compile the kernels into Numba's disk cache, so that no later call has to wait.

    It covers grey and colour video of uint8, uint16 and float32, on one thread and on all that
    this machine has. Anything rarer still compiles on first use. The cache is valid only for the
    same model of processor.

    Args:
        common: Compile only what `strpca`, `OnlineSTRPCA` and `fastbg run` need for uint8.
        progress: Called as `progress(done, total)`. Raise in it to cancel.

    Examples:
        >>> shares = []
        >>> fastbg.warmup(common=True, progress=lambda done, total: shares.append(done / total))
        >>> shares[-1]
        1.0
    """
    jobs = [(threads, job) for threads in (None, 1) for job in _jobs(common)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the solvers are cut short
        for done, (threads, job) in enumerate(jobs, 1):
            with thread_limit(threads):
                job()
            if progress is not None:
                progress(done, len(jobs))


def _jobs(common: bool) -> Iterator[Callable[[], None]]:
    for options in _HARD_SCENES:
        yield partial(_run_pipeline, (_LONG, *_SMALL), True, np.uint8, options)
    yield partial(_run_pipeline, (_LONG, *_LARGE), True, np.uint8, {})
    for dtype in (np.uint8,) if common else (np.uint8, np.uint16, np.float32):
        for colour in True, False:
            for size in _SMALL, _LARGE:
                yield partial(_run_pipeline, (_SHORT, *size), colour, dtype, {})
            if not common:
                yield partial(_run_other_methods, colour, dtype)
    yield _run_outputs


def _video(size: tuple[int, int, int], colour: bool, dtype: type, options: dict[str, Any]) -> Array:
    return Scene(*size, colour=colour, **options).video.astype(dtype)


def _build(result: Any) -> None:
    for name in "mask", "background", "foreground", "still":
        getattr(result, name)


def _run_pipeline(
    size: tuple[int, int, int], colour: bool, dtype: type, options: dict[str, Any]
) -> None:
    video = _video(size, colour, dtype, options)
    _build(fastbg.strpca(video))
    _build(fastbg.strpca(video[2:], history=video[:2], min_area=4))
    model = fastbg.OnlineSTRPCA()
    for frame in video:
        _build(model.update(frame))


def _run_other_methods(colour: bool, dtype: type) -> None:
    frames = BLOCK_VALUES // math.prod(_SMALL) + 1  # a smaller problem would keep to one thread
    video = _video((frames, *_SMALL), colour, dtype, {})
    for entry in METHODS.values():
        if entry.kind not in (Kind.SCENE, Kind.ONLINE):
            method = entry.function
            brief = {"max_iter": 2} if "max_iter" in inspect.signature(method).parameters else {}
            _build(method(video, **brief))


def _run_outputs() -> None:
    scene = Scene(_LONG, *_SMALL)
    overlay(scene.video[0], scene.mask[0])
    for dtype in np.uint8, np.uint16, np.float32:
        fastbg.find_events(scene.mask, video=scene.video.astype(dtype))
