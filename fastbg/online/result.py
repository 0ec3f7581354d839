"""What the online model says of one frame."""

from fastbg._core.arrays import Array
from fastbg._core.caching import cached_property
from fastbg._core.jit import kernel_threads
from fastbg.kernels.outline import OBJECT, SHADOW
from fastbg.scene.comparison import Comparison
from fastbg.scene.detail import Detail
from fastbg.scene.levels import Scale


class FrameSeparation:
    """One frame split into background and foreground. Later updates do not change it.

    Attributes:
        mask: `(H, W)` booleans, true on moving objects.
    """

    def __init__(
        self,
        frame: Array,
        labels: Array,
        compared: Comparison,
        motion: Array,
        scale: Scale,
        detail: Detail,
    ) -> None:
        self.mask: Array = labels == OBJECT
        self._frame, self._labels = frame, labels
        self._compared, self._scale, self._motion = compared, scale, motion
        self._detail = detail

    @cached_property
    def shadow(self) -> Array:
        """`(H, W)` booleans, true on the cast shadows that were left out of the mask."""
        return self._labels == SHADOW

    @cached_property
    def background(self) -> Array:
        """The scene without its objects, as floats in the frame's shape and units."""
        with kernel_threads(1):
            lit = self._detail.backgrounds(self._compared.backgrounds(), self._motion)[0]
        frame = self._frame.reshape(*self._frame.shape[:2], -1)
        return self._scale.to_units(lit, frame).reshape(self._frame.shape)

    @cached_property
    def foreground(self) -> Array:
        """The frame less its background."""
        return self._frame - self.background
