"""Masks from a video and any background."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip, require_memory, spread_sample
from fastbg.kernels.outline import OBJECT
from fastbg.scene.comparison import Comparison
from fastbg.scene.finish import finish_labels
from fastbg.scene.levels import Scale, evenly
from fastbg.scene.lighting import even_lighting
from fastbg.scene.model import REFITS, first_noise, sample_size
from fastbg.scene.noise import DEVIATIONS

#: The standard deviation of normal noise over the median of its absolute value.
_DEVIATION_PER_MEDIAN = 1.4826
#: In a plain matrix, smaller entries than this share of the range are taken as rounding.
_MATRIX_FLOOR = 0.01


def _outlying_entries(clip: Clip, backdrop: Array) -> Array:
    """A plain matrix has no neighbours to consult, so each entry stands alone."""
    distances = np.nan_to_num(np.abs(clip.frames - backdrop)[..., 0], copy=False)
    noise = _DEVIATION_PER_MEDIAN * np.median(spread_sample(distances, 30_000))
    low, high = clip.range
    floor = _MATRIX_FLOOR * (clip.options.data_range or high - low)
    return distances > max(DEVIATIONS * noise, floor) / clip.options.sensitivity


def masks_against(clip: Clip, backdrop: Array) -> Array:
    """Return `(T, H, W)` masks of what differs from a `(T or 1, H, W, C)` background."""
    if clip.ndim == 2:
        return _outlying_entries(clip, backdrop)
    frames, height, width, channels = clip.frames.shape
    require_memory(frames * height * width)
    scale = Scale.of(clip.frames, evenly(0, frames, 16), clip.options.data_range)
    grid = scale.grid(clip.frames)
    picks = evenly(0, frames, sample_size(grid, channels) // 2)
    backdrop = np.ascontiguousarray(backdrop, clip.dtype).view()
    backdrop.flags.writeable = False

    def stills(picks: Array) -> Array:
        return scale.load(backdrop, picks).astype(np.float32)

    static = stills(picks[:1]) if len(backdrop) == 1 else None

    def compare(picks: Array) -> Comparison:
        levels, lighting = scale.load(clip.frames, picks), even_lighting(len(picks), channels, grid)
        return Comparison(
            grid, scale.white, levels, stills(picks) if static is None else static, lighting
        )

    noise, grain, sample = first_noise(compare(picks), scale)
    for _ in range(REFITS):
        noise.refit(sample, noise.detector(grid, sample.stills, scale, 1.0), follow=False)
    detector, shadow = (
        noise.detector(grid, sample.stills, scale, clip.options.sensitivity),
        noise.shadow(),
    )
    del sample

    labels = np.empty((frames, height, width), np.uint8)
    for block in grid.blocks(frames):
        picks = np.arange(block.start, block.stop)
        compared = compare(picks)
        found = compared.smoothed(grain).read(detector).outline(grid.reach, shadow)
        found = finish_labels(
            found, compared.levels, clip.frames, picks, scale, clip.options.min_area
        )
        np.bitwise_and(found, OBJECT, out=labels[block])
        clip.report(block.stop, frames)
    return labels.view(bool)
