"""Type names shared by every layer."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

#: Called as `progress(done, total)`. An exception raised in it cancels the work.
Progress: TypeAlias = Callable[[int, int], object]
