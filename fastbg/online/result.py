"""What the online model says of one frame."""

from functools import cached_property

import numpy as np

from fastbg.arrays import Array
from fastbg.kernels.jit import kernel_threads
from fastbg.kernels.outline import OBJECT, SHADOW
from fastbg.scene.align import Canvas
from fastbg.scene.comparison import Comparison
from fastbg.scene.levels import Scale


class FrameSeparation:
    """One frame split into background and foreground. Later updates do not change it.

    Attributes:
        mask: `(H, W)` booleans, true on moving objects.
    """

    def __init__(
        self, frame: Array, labels: Array, compared: Comparison, scale: Scale, motion: Array
    ) -> None:
        self.mask: Array = labels == OBJECT
        self._frame, self._labels = frame, labels
        self._compared, self._scale, self._motion = compared, scale, motion

    @cached_property
    def shadow(self) -> Array:
        """`(H, W)` booleans, true on the cast shadows that were left out of the mask."""
        return self._labels == SHADOW

    @cached_property
    def background(self) -> Array:
        """The scene without its objects, as floats in the frame's shape and units."""
        with kernel_threads(1):
            lit = Canvas(self._compared.grid).lift(self._compared.backgrounds(), self._motion)
        background = self._scale.to_units(lit).reshape(self._frame.shape)
        return np.where(np.isnan(background), self._frame, background)

    @cached_property
    def foreground(self) -> Array:
        """The frame less its background."""
        return self._frame - self.background
