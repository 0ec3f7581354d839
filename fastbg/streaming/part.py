"""The result for one chunk of a long video."""

import copy
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.caching import cached_property
from fastbg.device import to_host
from fastbg.streaming.chunks import Chunk


class Part:
    """Consecutive frames of a long video, split as in a `Separation`.

    Large arrays are built on first use. A part holds its frames, so let go of each in turn.

    Attributes:
        start: How many frames came before this part.
        numbers: Each frame's number in the input. With no range or stride, they count from `start`.
        times: Each frame's time, in seconds.
        video: The frames.
        parameters: The method's parameters for this part, with defaults resolved.
        converged: False if a solver stopped at `max_iter`.
        seconds: The time spent on it so far.
    """

    def __init__(self, chunk: Chunk, result: Any, skip: int = 0) -> None:
        """The first `skip` frames of `result` are context."""
        self.start = chunk.start
        self.numbers = chunk.numbers
        self.times = chunk.times
        self.video = chunk.video
        self.parameters: dict[str, Any] = result.parameters
        self.converged: bool = result.converged
        self.seconds = 0.0
        self._result = result
        self._skip = skip

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def stop(self) -> int:
        """The `start` of the next part."""
        return self.start + len(self)

    @cached_property
    def mask(self) -> Array:
        """`(T, H, W)` booleans, true on moving objects."""
        return to_host(self._result.mask)[self._skip :]

    @cached_property
    def shadow(self) -> Array:
        """`(T, H, W)` booleans, true on cast shadows. Needs `strpca` with `shadows=True`."""
        return self._result.shadow[self._skip :]

    @cached_property
    def background(self) -> Array:
        """The scene without its objects, as floats in the video's shape and units."""
        return to_host(self._result.background)[self._skip :]

    @cached_property
    def foreground(self) -> Array:
        """The video less its background."""
        return self.video - self.background

    @cached_property
    def still(self) -> Array:
        """One picture of the empty scene at this time."""
        return to_host(self._result.still)

    def only(self, names: Iterable[str]) -> "Part":
        """Return a part with these arrays built, and with nothing else held in memory."""
        built = {name: getattr(self, name) for name in names}
        part = copy.copy(self)
        part.video, part._result = self.video[:0].copy(), SimpleNamespace()
        vars(part).update(built)
        return part

    def __repr__(self) -> str:
        return f"<Part with frames {self.start} to {self.stop - 1}>"


class FrameResults:
    """The online model's results for consecutive frames, seen as one."""

    converged = True

    def __init__(self, results: Sequence[Any], model: Any, *, still: bool) -> None:
        self._results = results
        self.parameters = model.parameters
        self.still = model.still if still else None  # now or never, as the model moves on

    @property
    def mask(self) -> Array:
        return np.stack([result.mask for result in self._results])

    @property
    def background(self) -> Array:
        return np.stack([result.background for result in self._results])
