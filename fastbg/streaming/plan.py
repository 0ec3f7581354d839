"""A method by name with its options, and the one function that separates a chunk."""

import inspect
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastbg._core.ahead import Call, prepare
from fastbg._core.arrays import Array, Progress
from fastbg._core.clip import Clip, Options, frame_ready, kernel_ready
from fastbg._core.jit import kernel_threads, thread_count
from fastbg._core.threads import thread_limit
from fastbg.device import to_device
from fastbg.errors import InputError
from fastbg.io.names import is_live
from fastbg.io.source import Source
from fastbg.io.still import still_for
from fastbg.methods.table import METHODS, Kind
from fastbg.online.model import OnlineSTRPCA, frame_threads
from fastbg.scene.batch import Fitter, separate_runs
from fastbg.scene.calls import scene_calls
from fastbg.scene.frames import is_halved
from fastbg.scene.lighting import Solver
from fastbg.scene.options import SceneOptions
from fastbg.scene.result import joined
from fastbg.streaming.chunks import Chunk, Chunking
from fastbg.streaming.part import Part

#: Each chunk has a fixed cost, so it is as long as 1 GiB in all allows at 640x480.
_CHUNK_BYTES = 160 * 2**20
#: Larger frames may take more, to reach this many frames, within 2 GiB in all at 1080p.
_SHORT_CHUNK, _LARGE_CHUNK_BYTES = 160, 400 * 2**20
_LONGEST_CHUNK = 1000
_CONTEXT_FRAMES = 48
_FEWEST_FRAMES = 4
#: The solvers hold ten or more float copies of a chunk, yet need some length to see motion.
_SOLVER_VALUES, _SOLVER_FRAMES = 2**24, (24, 200)
#: DMD's own batch. It needs frames in step, so its context is the end of the chunk before.
_DMD_BATCH = 200
#: A scene's model needs no chunks. They only spread the cost of handing frames on.
_BLOCK_BYTES, _ONLINE_FRAMES, _BLOCK_FRAMES = 24 * 2**20, 32, 256


@dataclass(frozen=True)
class Plan:
    """How to separate a long video. It is checked on creation, and it pickles."""

    method: str = "strpca"
    options: Mapping[str, Any] = field(default_factory=dict)
    chunk: int | None = None
    device: str = "cpu"
    still: Any = None  #: a picture of the empty scene, or its file

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method is {self.method!r}; pass one of {', '.join(METHODS)}")
        fewest = 1 if self.kind is Kind.ONLINE else _FEWEST_FRAMES
        if self.chunk is not None and not (isinstance(self.chunk, int) and self.chunk >= fewest):
            raise InputError(f"chunk is {self.chunk}; pass a number of frames, {fewest} or more")
        if self.device != "cpu" and self.kind is not Kind.DMD:
            raise InputError(f"{self.method} runs on the CPU only; on a device, use cdmd or dmd")
        if self.still is not None and not self.has_model:
            raise InputError(f"{self.method} cannot start from a still; use strpca or online")
        known = dict(inspect.signature(self.function).parameters)
        for name in "video", "history", "start", "still", "time_axis", "progress":
            known.pop(name, None)
        for name, value in self._own_options.items():
            if name not in known:
                choices = ", ".join(sorted(known))
                raise InputError(f"{self.method} has no option {name!r} here; it has {choices}")
            _check_type(name, value, str(known[name].annotation))
        self.common()

    @property
    def kind(self) -> Kind:
        return METHODS[self.method].kind

    @property
    def has_model(self) -> bool:
        """Whether the method keeps a model of the scene, and so does not depend on the chunks."""
        return self.kind in (Kind.SCENE, Kind.ONLINE)

    @property
    def _own_options(self) -> dict[str, Any]:
        """The online model always keeps the shadows, so it has no option for that."""
        online = self.kind is Kind.ONLINE
        return {k: v for k, v in self.options.items() if not (online and k == "shadows")}

    def common(self, progress: Progress | None = None) -> Options:
        """Return the options that all methods share."""
        shared = {k: v for k, v in self.options.items() if k in Options.__dataclass_fields__}
        return Options(**shared, progress=progress)

    def threads_for(self, shape: tuple[int, ...]) -> int | None:
        """Return the limit on threads for frames of this shape."""
        threads = self.common().threads
        return frame_threads(shape, threads) if self.kind is Kind.ONLINE else threads

    def prepare(self, frame: Array, others: Iterable[Call] = (), *, live: bool = False) -> None:
        """Compile what frames like this one need, together with some `others`."""
        calls, live = [], live or self.kind is Kind.ONLINE
        if self.has_model:
            with kernel_threads(self.threads_for(frame.shape)):
                calls = scene_calls(frame_ready(frame).dtype, is_halved(frame.shape), live=live)
        with kernel_threads(self.common().threads):
            prepare([*calls[:1], *others, *calls[1:]], thread_count())  # the slowest first

    def with_still(self, source: Source, like: Array) -> Plan:
        """Return the plan with its still, if any, as an array like this frame."""
        return (
            self if self.still is None else replace(self, still=still_for(source, like, self.still))
        )

    def fitter(self) -> Fitter:
        """Return what learns the scenes of `strpca`."""
        solver = Solver(**{k: v for k, v in self.options.items() if k in Solver._fields})
        stabilize = self.options.get("stabilize", True)
        options = SceneOptions.of(self.common(), stabilize=stabilize, solver=solver)
        return Fitter(options, None if self.still is None else frame_ready(self.still))

    def online_model(self) -> OnlineSTRPCA:
        return OnlineSTRPCA(self.still, **self._own_options)

    @property
    def function(self) -> Callable[..., Any]:
        """The batch method, or the class of the online model."""
        return METHODS[self.method].function

    def for_input(self, input: object) -> Plan:
        """Have the online method answer each frame of a live input at once."""
        at_once = self.kind is Kind.ONLINE and self.chunk is None and is_live(input)
        return replace(self, chunk=1) if at_once else self

    def chunking(self, frame: Array, *, twice: bool = True) -> Chunking:
        """Return the chunks for frames like this one, of a video that is read `twice` or not."""
        if self.kind is Kind.ONLINE or (self.kind is Kind.SCENE and twice):
            most = _ONLINE_FRAMES if self.kind is Kind.ONLINE else _BLOCK_FRAMES
            fewest = _within(2 * _BLOCK_BYTES // frame.nbytes, 1, _FEWEST_FRAMES)
            length = _within(_BLOCK_BYTES // frame.nbytes // 4 * 4, fewest, most)
            return Chunking(self.chunk or length, 0, spread=False)
        fitting = _CHUNK_BYTES // frame.nbytes
        stretched = min(_LARGE_CHUNK_BYTES // frame.nbytes, _SHORT_CHUNK)
        length = _within(max(fitting, stretched), _FEWEST_FRAMES, _LONGEST_CHUNK)
        if self.kind is Kind.DMD:
            overlap = _within(length // 8, _FEWEST_FRAMES, _DMD_BATCH // 8)
            return Chunking(self.chunk or min(length, _DMD_BATCH - overlap), overlap, spread=False)
        if self.kind is Kind.SOLVER:
            length = _within(_SOLVER_VALUES // frame.size, *_SOLVER_FRAMES)
            return Chunking(self.chunk or length, length // 3, spread=True)
        context = 0 if self.has_model else _within(fitting, _FEWEST_FRAMES, _CONTEXT_FRAMES)
        return Chunking(self.chunk or length, context, spread=True)


def _check_type(name: str, value: Any, annotation: str) -> None:
    """Refuse a value of the wrong type, which is soon typed on a command line."""
    is_number = isinstance(value, Real | np.bool_)
    if "Literal" in annotation:
        fits, wanted = isinstance(value, str), "a name"
    elif "Sequence[int]" in annotation:
        fits = np.iterable(value) and all(isinstance(item, Integral) for item in value)
        wanted = "whole numbers, such as (1, 3)"
    elif "'bool'" in annotation:
        fits, wanted = is_number, "True or False"
    else:
        fits, wanted = is_number, "a number, with a point for decimals"
    if not (fits or (value is None and "None" in annotation)):
        raise InputError(f"{name} is {value!r}; pass {wanted}")


def _within(value: int, least: int, most: int) -> int:
    return max(least, min(value, most))


def separate(
    chunk: Chunk,
    plan: Plan,
    keep: set[str] | None = None,
    progress: Progress | None = None,
    model: Any = None,
) -> Part:
    """Separate one chunk. For a batch method, the result depends on `chunk` and `plan` alone.

    Args:
        chunk: The frames, with their context or their models.
        plan: The method and its options.
        keep: The names of the arrays to build now, in place of any later. A still that may be the
            main scene's is built too.
        progress: The batch method's callback.
        model: The online model, which learns from the chunk.
    """
    began = time.perf_counter()
    if plan.has_model:
        frames = kernel_ready(chunk.video, may_be_blank=True)
        clip = Clip(frames.reshape(*frames.shape[:3], -1), frames.ndim, plan.common(progress))
    if plan.kind is Kind.ONLINE:
        result = joined(
            clip, [model._update(*x) for x in zip(chunk.video, chunk.cuts, strict=True)]
        )
    elif plan.kind is Kind.SCENE:
        with thread_limit(clip.options.threads):
            result = separate_runs(clip, chunk.runs, shadows=plan.options.get("shadows", False))
    else:
        block = to_device(chunk.block, plan.device)
        result = plan.function(block, **plan.options, progress=progress)
    part = Part(chunk, result)
    if keep is not None:
        ranked = {"still"} if part.rank and plan.kind is not Kind.ONLINE else set()
        with thread_limit(plan.threads_for(chunk.video.shape[1:])):
            part = part.only(keep | ranked)
    part.seconds = time.perf_counter() - began
    return part
