"""Type names shared by every layer."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]

#: Called as `progress(done, total)`. An exception raised in it cancels the work.
type Progress = Callable[[int, int], object]
