"""The online model behind the interface of OpenCV's background subtractors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg.online.model import OnlineSTRPCA

_OBJECT, _SHADOW = 255, 127  # OpenCV's values


class BackgroundSubtractor:
    """Takes the place of `cv2.createBackgroundSubtractorMOG2()` in existing code.

    Args:
        detectShadows: Mark cast shadows with 127. Otherwise they are background.
        **options: The options of `OnlineSTRPCA`.

    Attributes:
        model: The `OnlineSTRPCA` inside.
    """

    def __init__(self, *, detectShadows: bool = False, **options: Any) -> None:
        self.model = OnlineSTRPCA(**options)
        self._options, self._shadows = options, detectShadows
        self._dtype = np.dtype(np.uint8)

    def apply(
        self, image: ArrayLike, fgmask: Array | None = None, learningRate: float = -1
    ) -> Array:
        """Return a uint8 mask with 255 on moving objects, in `fgmask` if that is given.

        A `learningRate` of 0 learns nothing from this frame, and 1 or more starts anew from it.
        Other values leave the pace to the model.
        """
        if learningRate >= 1:
            self.model = OnlineSTRPCA(**self._options)
        frozen = self.model.frozen
        self.model.frozen = frozen or learningRate == 0
        try:
            result = self.model.update(image)
        finally:
            self.model.frozen = frozen
        self._dtype = np.asarray(image).dtype
        mask = np.multiply(result.mask, np.uint8(_OBJECT), out=fgmask)
        if self._shadows:
            mask[result.shadow] = _SHADOW
        return mask

    def getBackgroundImage(self) -> Array:
        """Return the empty scene, in the dtype of the frames."""
        still = self.model.still
        if self._dtype.kind in "iu":
            limits = np.iinfo(self._dtype)
            still = np.nan_to_num(still).round().clip(limits.min, limits.max)
        return still.astype(self._dtype)
