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

    Examples:
        >>> video = np.full((5, 8, 8, 3), 100, np.uint8)
        >>> video[2, 2:6, 2:6] = 200  # an object, in one frame
        >>> result = fastbg.median(video)
        >>> np.unique(result.still).tolist(), result.mask[:, 4, 4].tolist()
        ([100.0], [False, False, True, False, False])

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`, or a matrix of one frame a row.
    """
    clip = Clip.of(video, common, matrix=True)
    return Separation(clip, temporal_median(clip.frames)[None], method="median", parameters={})
