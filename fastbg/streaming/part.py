"""The result for one chunk of a long video."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from fastbg._core.arrays import Array, cast
from fastbg._core.clip import Clip, Options
from fastbg.device import to_host
from fastbg.scene.result import SceneSeparation
from fastbg.scene.separation import Separation
from fastbg.streaming.chunks import Chunk


class Part(Separation):
    """The `Separation` of consecutive frames of a long video.

    Large arrays are built on first use. A part holds its frames, so let go of each in turn.

    Attributes:
        start: How many frames came before this part.
        numbers: Each frame's number in the input. With no range or stride, they count from `start`.
        times: Each frame's time, in seconds.
        video: The frames.
        model: The `SceneModel` of `strpca` or of the online method, or else None. It stays
            behind on a cluster.
        seconds: The time spent on it so far.
    """

    def __init__(self, chunk: Chunk, result: Any) -> None:
        """`result` may begin with the chunk's context."""
        video = chunk.video
        clip = Clip(video.reshape(*video.shape[:3], -1), video.ndim, Options())
        super().__init__(
            clip,
            clip.frames[:0].copy(),
            method=result.method,
            parameters=result.parameters,
            converged=result.converged,
            history=result.history,
        )
        self.start, self.numbers, self.times = chunk.start, chunk.numbers, chunk.times
        self.video, self.model = video, getattr(result, "model", None)
        self.seconds = 0.0
        #: The still of the last part of the highest rank is the main scene's. That of 0 never is.
        self.rank = chunk.rank
        self._result, self._own = result, slice(-len(video), None)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def stop(self) -> int:
        """The `start` of the next part."""
        return self.start + len(self)

    @cached_property
    def shadow(self) -> Array | None:
        """`(T, H, W)` booleans, true on cast shadows, or None if the method keeps none.

        The online method keeps them, and so does `strpca` with `shadows=True`.
        """
        return getattr(self._result, "shadow", None)

    @cached_property
    def rounded_background(self) -> Array:
        """The background in the video's own dtype."""
        if isinstance(self._result, SceneSeparation):  # which then holds no frame as floats
            return self._result._background_as(self.video.dtype).reshape(self.video.shape)
        return cast(self.background, self.video.dtype)

    def _build_mask(self) -> Array:
        return to_host(self._result.mask)[self._own]

    def _build_background(self) -> Array:
        return to_host(self._result.background)[self._own].reshape(self._clip.frames.shape)

    def _build_still(self) -> Array:
        return to_host(self._result.still).reshape(self._clip.frames.shape[1:])

    def only(self, names: Iterable[str]) -> Part:
        """Return a part with these arrays built, and with nothing else held in memory."""
        built = {name: getattr(self, name) for name in names}
        part = copy.copy(self)
        part._clip = replace(self._clip, frames=self._backdrop)
        part.video, part.model, part._result = self.video[:0].copy(), None, None
        vars(part).update(built)
        return part

    def __repr__(self) -> str:
        return f"<Part with frames {self.start} to {self.stop - 1}>"
