"""Masks from a video and any background."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip, read_only, spread_sample
from fastbg._core.memory import require_memory
from fastbg.kernels.outline import OBJECT
from fastbg.scene.appearance import Appearance
from fastbg.scene.comparison import Comparison
from fastbg.scene.detector import Detector, guess_noise, refit_noise
from fastbg.scene.finish import finish_labels
from fastbg.scene.frames import Scale, as_levels, evenly
from fastbg.scene.sampling import sample_size
from fastbg.scene.tuning import SMEAR, WEIGHING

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
    return distances > max(WEIGHING.deviations * noise, floor) / clip.options.sensitivity


def masks_against(clip: Clip, backdrop: Array) -> Array:
    """Return `(T, H, W)` masks of what differs from a `(T or 1, H, W, C)` background."""
    if clip.ndim == 2:
        return _outlying_entries(clip, backdrop)
    frames, height, width, _ = clip.frames.shape
    require_memory(frames * height * width)
    scale = Scale.of(clip.frames, clip.options.data_range)
    grid = scale.grid(clip.frames.shape[1:])
    backdrop = read_only(np.ascontiguousarray(backdrop, clip.dtype))
    static = scale.load(backdrop) if len(backdrop) == 1 else None

    def compare(which: slice | Array) -> Comparison:
        levels = scale.load(read_only(clip.frames[which]))
        stills = scale.load(read_only(backdrop[which])) if static is None else static
        return Comparison.in_even_light(grid, scale, levels, stills)

    sample = compare(evenly(0, frames, sample_size(clip.frames[0]) // 2))
    still = as_levels(sample.stills[None, len(sample.stills) // 2])
    appearance = Appearance.of(grid.survey(still), grid)
    guess = guess_noise(sample, appearance)
    # Once only: no refit mends this background, so each takes more of its errors for noise.
    noise, _ = refit_noise(guess, guess, sample, appearance)
    noise.warn_if_drowning(appearance)
    detector = Detector.of(noise, appearance, grid, scale, clip.options.sensitivity, mended=True)
    detector = detector._replace(smear=SMEAR)
    del sample

    labels = np.empty((frames, height, width), np.uint8)

    def label(block: slice) -> int:
        compared = compare(block)
        found = detector.read(compared).labels
        frames_now, least = clip.frames[block], clip.options.min_area
        finish_labels(found, compared.levels, frames_now, scale, least, labels[block], OBJECT)
        return block.stop

    for done in grid.map_batches(label, frames):
        clip.report(done, frames)
    return labels.view(bool)
