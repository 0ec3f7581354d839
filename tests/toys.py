"""Plain scenes with known truth, which share no code with `fastbg.datasets`."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from fastbg.metrics import score

BACKGROUNDS = ("flat", "smooth", "rough")
BRIGHT = 230.0


def ground(kind="smooth", height=48, width=64, seed=0):
    """Return a grey picture within 40 to 140: flat, smoothly textured, or random at each pixel."""
    values = np.random.default_rng(seed).random((height, width))
    if kind == "flat":
        return np.full((height, width), 90.0)
    if kind == "smooth":
        values = ndimage.gaussian_filter(values, 1.5)
        values = (values - values.min()) / np.ptp(values)
    return 40 + 100 * values


def tinted(height=48, width=64):
    """Return a smooth colour picture, whose channels have part of their texture in common."""
    shared, *own = (ground("smooth", height, width, seed) for seed in range(4))
    return np.dstack([0.8 * shared + 0.4 * channel for channel in own])


def repeated(picture, frames):
    return np.repeat(picture[None], frames, axis=0)


def square(lefts, height=48, width=64, side=10, top=18):
    """Return the masks of a square with these left edges. At `None` it is absent."""
    masks = np.zeros((len(lefts), height, width), bool)
    for mask, left in zip(masks, lefts, strict=True):
        if left is not None:
            mask[top : top + side, max(left, 0) : max(left + side, 0)] = True
    return masks


def laps(frames, height=48, width=64, **options):
    """Return the masks of a square that crosses again and again, 3 pixels a frame."""
    return square([3 * t % (width - 10) for t in range(frames)], height, width, **options)


def disc(frames, height=48, width=64, radius=6):
    """Return the masks of a disc that crosses once, on the diagonal."""
    share = np.linspace(0.15, 0.85, frames)[:, None, None]
    y, x = np.ogrid[:height, :width]
    return np.hypot(y - share * height, x - share * width) <= radius


def film(backgrounds, masks=None, noise=2.0, value=BRIGHT, seed=1):
    """Paint objects on one picture or on one a frame, add noise, and round to uint8."""
    layers = (backgrounds,) if masks is None else (masks, value, backgrounds)
    layers, rng = np.broadcast_arrays(*layers), np.random.default_rng(seed)
    video = np.empty(layers[0].shape, np.uint8)
    for t, parts in enumerate(zip(*layers, strict=True)):  # one at a time stays in cache
        clean = parts[0] if masks is None else np.where(*parts)
        video[t] = (clean + rng.normal(0, noise, clean.shape)).round().clip(0, 255)
    return video


def f_measure(masks, truth):
    return score(masks, truth).f_measure


def found_share(masks, truth):
    """Return the share of the object that was found, in each frame that has one."""
    present = truth.any(axis=(1, 2))
    return (masks & truth)[present].sum(axis=(1, 2)) / truth[present].sum(axis=(1, 2))


def strays(masks, truth, margin=2):
    """Count the marked pixels that are more than `margin` from any object."""
    frames, ys, xs = np.nonzero(masks & ~truth)
    side = 2 * margin + 1
    around = sliding_window_view(np.pad(truth, [(0, 0), *[(margin, margin)] * 2]), (1, side, side))
    return int(np.count_nonzero(~around[frames, ys, xs].any(axis=(1, 2, 3))))


def feed(model, frames):
    """Return the masks that an online model gives these frames."""
    return np.array([model.update(frame).mask for frame in frames])
