"""A method by name with its options, and the one function that separates a chunk."""

import inspect
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import fastbg
from fastbg._core.arrays import Array, Progress
from fastbg._core.clip import Options
from fastbg.device import to_device
from fastbg.errors import InputError
from fastbg.io.names import is_live
from fastbg.streaming.chunks import Chunk, Cut
from fastbg.streaming.part import FrameResults, Part

ONLINE = "online"
_SOLVERS = ("strpca_admm", "trpca", "pcp", "truncated_rpca", "wnnm", "gamma_rpca", "ellp_tv")
_DMD = ("dmd", "cdmd")
METHODS = ("strpca", ONLINE, *_SOLVERS, *_DMD, "median")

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
#: The online model needs no chunks. They only spread the cost of handing frames on.
_ONLINE_BYTES, _ONLINE_FRAMES = 2**25, 32


@dataclass(frozen=True)
class Plan:
    """How to separate a long video. It is checked on creation, and it pickles."""

    method: str = "strpca"
    options: Mapping[str, Any] = field(default_factory=dict)
    chunk: int | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method is {self.method!r}; pass one of {', '.join(METHODS)}")
        fewest = 1 if self.method == ONLINE else _FEWEST_FRAMES
        if self.chunk is not None and not (isinstance(self.chunk, int) and self.chunk >= fewest):
            raise InputError(f"chunk is {self.chunk}; pass a number of frames, {fewest} or more")
        if self.device != "cpu" and self.method not in _DMD:
            raise InputError(f"{self.method} runs on the CPU only; on a device, use cdmd or dmd")
        known = dict(inspect.signature(self.function).parameters)
        for name in "video", "history", "start", "time_axis", "progress":
            known.pop(name, None)
        for name, value in self.options.items():
            if name not in known:
                choices = ", ".join(sorted(known))
                raise InputError(f"{self.method} has no option {name!r} here; it has {choices}")
            if isinstance(value, str) and not re.search("str|Literal", str(known[name].annotation)):
                raise InputError(f"{name} is {value!r}; pass a number, True or False")
        Options(**{k: v for k, v in self.options.items() if k in Options.__dataclass_fields__})

    @property
    def function(self) -> Callable[..., Any]:
        """The batch method, or the class of the online model."""
        return getattr(fastbg, "OnlineSTRPCA" if self.method == ONLINE else self.method)

    def for_input(self, input: object) -> "Plan":
        """Have the online method answer each frame of a live input at once."""
        at_once = self.method == ONLINE and self.chunk is None and is_live(input)
        return replace(self, chunk=1) if at_once else self

    def cut(self, frame: Array) -> Cut:
        """Return the longest chunks that the memory targets allow, for frames like this one."""
        if self.method == ONLINE:
            length = _within(_ONLINE_BYTES // frame.nbytes, 1, _ONLINE_FRAMES)
            return Cut(self.chunk or length, 0, spread=False)
        fitting = _CHUNK_BYTES // frame.nbytes
        stretched = min(_LARGE_CHUNK_BYTES // frame.nbytes, _SHORT_CHUNK)
        length = _within(max(fitting, stretched), _FEWEST_FRAMES, _LONGEST_CHUNK)
        if self.method in _DMD:
            overlap = _within(length // 8, _FEWEST_FRAMES, _DMD_BATCH // 8)
            return Cut(self.chunk or min(length, _DMD_BATCH - overlap), overlap, spread=False)
        if self.method in _SOLVERS:
            length = _within(_SOLVER_VALUES // frame.size, *_SOLVER_FRAMES)
            return Cut(self.chunk or length, length // 3, spread=True)
        context = _within(fitting, _FEWEST_FRAMES, _CONTEXT_FRAMES)
        return Cut(self.chunk or length, context, spread=True)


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
        chunk: The frames and their context.
        plan: The method and its options.
        keep: The names of the arrays to build now, in place of any later.
        progress: The batch method's callback.
        model: The online model, which learns from the chunk.
    """
    began = time.perf_counter()
    options = {**plan.options, "progress": progress}
    if plan.method == ONLINE:
        results = [model.update(frame) for frame in chunk.video]
        part = Part(chunk, FrameResults(results, model, still=keep is None or "still" in keep))
    elif plan.method == "strpca":
        history = chunk.context if len(chunk.context) else None
        part = Part(chunk, plan.function(chunk.video, history=history, **options))
    else:
        result = plan.function(to_device(chunk.block, plan.device), **options)
        part = Part(chunk, result, skip=len(chunk.context))
    part = part if keep is None else part.only(keep)
    part.seconds = time.perf_counter() - began
    return part
