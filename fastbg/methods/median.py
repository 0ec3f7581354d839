"""The baseline: a temporal median."""

from typing import Unpack

from numpy.typing import ArrayLike

from fastbg._core.clip import Clip, Common
from fastbg.methods.common import method
from fastbg.scene.separation import Separation
from fastbg.scene.still import temporal_median


@method
def median(video: ArrayLike, **common: Unpack[Common]) -> Separation:
    """Take each pixel's median over time as the background.

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`, or a matrix of one frame a row.
    """
    clip = Clip.of(video, common, matrix=True)
    return Separation(clip, temporal_median(clip.frames)[None], method="median", parameters={})
