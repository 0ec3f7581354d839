"""The online model behind the interface of OpenCV's background subtractors."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array, cast
from fastbg.online.model import OnlineSTRPCA

_OBJECT = 255
#: The settings of MOG2 and KNN, with their defaults. Only the first two have any effect.
_SETTINGS = {
    "DetectShadows": False,
    "ShadowValue": 127,
    "History": 500,
    "VarThreshold": 16.0,
    "VarThresholdGen": 9.0,
    "VarInit": 15.0,
    "VarMin": 4.0,
    "VarMax": 75.0,
    "NMixtures": 5,
    "BackgroundRatio": 0.9,
    "ComplexityReductionThreshold": 0.05,
    "ShadowThreshold": 0.5,
    "Dist2Threshold": 400.0,
    "NSamples": 7,
    "kNNSamples": 2,
}


class BackgroundSubtractor:
    """Takes the place of `cv2.createBackgroundSubtractorMOG2()` in existing code.

    It has MOG2's and KNN's `get` and `set` methods. Those of `DetectShadows` and `ShadowValue`
    work. The others tune a model that is not there, so their values are only kept.

    Args:
        history: Kept, and not used.
        varThreshold: Kept, and not used.
        detectShadows: Mark cast shadows with 127. Otherwise they are background.
        dist2Threshold: Kept, and not used.
        **options: The options of `OnlineSTRPCA`.

    Attributes:
        model: The `OnlineSTRPCA` inside.

    Examples:
        >>> subtractor = fastbg.BackgroundSubtractor()
        >>> for frame in fastbg.datasets.Scene(40, 48, 64):
        ...     mask = subtractor.apply(frame)
        >>> mask.shape, np.unique(mask)
        ((48, 64), array([  0, 255], dtype=uint8))
    """

    def __init__(
        self,
        history: int = 500,
        varThreshold: float = 16.0,
        detectShadows: bool = False,
        *,
        dist2Threshold: float = 400.0,
        **options: Any,
    ) -> None:
        self.model, self._options = OnlineSTRPCA(**options), options
        self._settings = _SETTINGS | {
            "History": history,
            "VarThreshold": varThreshold,
            "DetectShadows": detectShadows,
            "Dist2Threshold": dist2Threshold,
        }
        self._dtype = np.dtype(np.uint8)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        verb, setting = name[:3], name[3:]
        if verb not in ("get", "set") or setting not in _SETTINGS:
            raise AttributeError(f"BackgroundSubtractor has no attribute {name!r}")
        return partial(self._settings.get if verb == "get" else self._settings.__setitem__, setting)

    def apply(
        self, image: ArrayLike, fgmask: Array | float | None = None, learningRate: float = -1
    ) -> Array:
        """Return a uint8 mask with 255 on moving objects, in `fgmask` if that is one of its size.

        A `learningRate` of 0 learns nothing from this frame, and 1 or more starts anew from it.
        Other values leave the pace to the model. A number in the place of `fgmask` is that rate.
        """
        rate = float(fgmask) if isinstance(fgmask, Real) else learningRate
        if rate >= 1:
            self.clear()
        frozen = self.model.frozen
        self.model.frozen = frozen or rate == 0
        try:
            result = self.model.update(image)
        finally:
            self.model.frozen = frozen
        self._dtype = np.asarray(image).dtype
        mask = result.mask * np.uint8(_OBJECT)
        if self._settings["DetectShadows"]:
            mask[result.shadow] = self._settings["ShadowValue"]
        return _into(fgmask, mask)

    def getBackgroundImage(self, backgroundImage: Array | None = None) -> Array:
        """Return the empty scene, in the dtype of the frames."""
        still = self.model.still
        if self._dtype.kind in "iu":
            still = cast(np.nan_to_num(still), self._dtype)
        return _into(backgroundImage, still.astype(self._dtype))

    def clear(self) -> None:
        """Forget the scene."""
        self.model = OnlineSTRPCA(**self._options)


def _into(given: object, result: Array) -> Array:
    """As OpenCV does, fill the caller's array if it fits, and otherwise return a new one."""
    if isinstance(given, np.ndarray) and (given.shape, given.dtype) == (result.shape, result.dtype):
        given[:] = result
        return given
    return result
