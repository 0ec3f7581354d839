"""The scene stage's kernels, as obvious NumPy and SciPy in float64."""

import numpy as np
from scipy import ndimage

EIGHT = np.ones((3, 3))


def blocks(values, side, fill=np.nan):
    """Return `(..., rows, columns, side * side)`: the pixels of each square, padded by `fill`."""
    height, width = values.shape[-2:]
    pads = [(0, 0)] * (values.ndim - 2) + [(0, -height % side), (0, -width % side)]
    padded = np.pad(values.astype(float), pads, constant_values=fill)
    split = padded.reshape(*values.shape[:-2], -1, side, padded.shape[-1] // side, side)
    return split.swapaxes(-3, -2).reshape(*split.shape[:-3], split.shape[-2], side * side)


def known_means(levels, side):
    squares = np.ma.masked_invalid(blocks(np.where(levels > 0, levels, np.nan), side))
    return squares.mean(axis=-1).filled(np.nan)


def places(motion, shape):
    """Return the y and the x to which a motion takes each pixel."""
    y, x = np.indices(shape)
    return np.tensordot(motion, [x, y, np.ones(shape)], 1)[::-1]


def warp(plane, motion, shape):
    """Resample bilinearly. Where one of the four pixels is missing or outside, write 0."""
    where = places(motion, shape)
    known = np.where(plane > 0, plane, np.nan)
    return np.nan_to_num(ndimage.map_coordinates(known, where, order=1, cval=np.nan))


def blur(plane, radius):
    return ndimage.uniform_filter(plane.astype(float), 2 * radius + 1, mode="nearest")


def slopes(grey):
    """Return the relative steps to the right and downwards, which are 0 at the far edges."""
    padded = np.pad(grey.astype(float), (0, 1), mode="edge")
    return np.array([2 * (n - grey) / (n + grey) for n in (padded[:-1, 1:], padded[1:, :-1])])


def texture_match(grey, other, flat, cell):
    ours, theirs = (slopes(picture) for picture in (grey, other))
    ours[..., -1] = theirs[..., -1] = 0
    shared, energy, gaps = (
        blocks(product.sum(axis=0), cell, 0).sum(axis=-1)
        for product in (ours * theirs, ours**2 + theirs**2, (ours - theirs) ** 2)
    )
    return np.maximum(2 * shared / (energy + flat * cell**2), 0), gaps / cell**2


def recurrence(greys, side, flat):
    """For pictures made of whole blocks. Return `(rows, frames, columns)`."""
    vectors = blocks(np.array([slopes(grey) for grey in greys]), side)
    products = np.einsum("tdrcp,sdrcp->rcts", vectors, vectors)
    energy = np.einsum("rctt->rct", products)
    match = 2 * products / (energy[..., None] + energy[..., None, :] + flat * side**2)
    times = np.arange(len(greys))
    apart = np.minimum(10 * np.abs(times - times[:, None]) / len(greys), 1)
    return (np.maximum(match, 0) ** 4 * apart).mean(axis=-1).swapaxes(1, 2)


def gains(lighting, cell, height):
    """Interpolate rows of cells to rows of pixels."""
    middles = (np.arange(lighting.shape[2]) + 0.5) * cell - 0.5
    return np.apply_along_axis(lambda v: np.interp(np.arange(height), middles, v), 2, lighting)


def compare(frames):
    """Return a `Comparison`'s backgrounds, residuals, gains and doubts."""
    light = gains(frames.lighting, frames.grid.cell, frames.grid.height)
    levels = frames.levels.astype(float)
    backgrounds = np.minimum(frames.stills * light[:, :-1], np.maximum(frames.scale.white, levels))
    residuals = np.where(levels * backgrounds > 0, levels - backgrounds, 0)
    return backgrounds, residuals, light[:, :-1], light[:, -1]


def opponent(planes):
    """Mix the first three of `(..., C, H, W)` planes into a luma and two chromas."""
    mixes = np.eye(planes.shape[-3])
    if len(mixes) >= 3:
        mixes[:3, :3] = [[1 / 3] * 3, [0.5, 0, -0.5], np.array([-1, 2, -1]) / 12**0.5]
    return np.einsum("ab,...byx->...ayx", mixes, planes)


def residuals(frames):
    """Return what is left of a `Comparison`'s residuals once the lighting's doubts are excused."""
    backgrounds, left, _, uncertainty = compare(frames)
    white, channels = frames.scale.white, left.shape[1]
    room = np.where(frames.stills > 0.96 * white, (white - backgrounds).clip(0), 0)
    left, light = opponent(left - left.clip(0, room)), opponent(backgrounds)
    unusual = frames.gains / frames.gains.clip(1 / 1.15, 1.15)
    black = (np.abs(unusual - 1) * frames.scale.pedestal)[:, None, None, None]
    slack = uncertainty[:, None] * light + black
    excused = left.clip(-slack, slack)
    if channels >= 3:
        excused[:, :3] = excused[:, :1] / (light[:, :1] + 1) * light[:, :3]
        excused[:, 3:] = 0
    return left - excused


def summaries(residuals, side, halved):
    squares = blocks(residuals, side, 0)
    means = squares.mean(axis=-1)
    wide = means
    for axis in (2, 3):
        wide = ndimage.correlate1d(wide, [0.25, 0.5, 0.25], axis, mode="nearest")
    luma, spots = residuals[:, :1].astype(float), np.zeros(residuals[:, :1].shape)
    pairs = luma[..., 1:, :] + luma[..., :-1, :]
    spots[..., :-1, :-1] = np.abs(pairs[..., 1:] + pairs[..., :-1]) / 4
    if halved:
        twos = np.maximum(np.abs(pairs[..., :-1]), np.abs(luma[..., :-1, 1:] + luma[..., :-1, :-1]))
        spots[..., :-1, :-1] = np.maximum(spots[..., :-1, :-1], twos / 8**0.5)
    pixels, peaks = np.sqrt((squares**2).mean(axis=-1)), blocks(spots, side, 0).max(axis=-1)
    return np.concatenate([means, wide, pixels, peaks], axis=1)


def disturbance(summary, baseline, quantum, rule):
    """Return `(scales, 2)`: the variance that is added to plain places, and per unit of detail."""
    firsts = np.arange(4) * (len(summary) // 3)
    lumas, variances = (
        x[firsts].reshape(4, -1)[:, baseline.probes] for x in (summary, baseline.clutter)
    )
    bare = np.abs(lumas[1]) <= np.maximum(
        rule.covered_quanta * quantum, rule.covered_share * lumas[2]
    )
    excess = (lumas**2 / np.reshape([0.275, 0.275, 0.8, 0.8], (4, 1, 1)) - variances).clip(0) * bare
    excess[:, 1] = np.minimum(
        rule.edge_gain * excess[:, 1] / baseline.detail.flat[baseline.probes[1]], 1
    )
    return np.sort(excess)[..., int(0.4 * excess.shape[-1])]


def scores(summary, lighting, gain, side, added, baseline, rule):
    channels, (rows, columns) = len(summary) // 3, baseline.detail.shape
    across = np.minimum(np.arange(columns) * side + side // 2, lighting.shape[-1] - 1)
    local, *_, doubts = lighting[:, np.arange(rows) // 2][..., across]
    errors = (
        rule.light_error * np.abs(local - gain)
        + rule.slope_error * doubts
        + rule.exposure_error * abs(gain - 1)
    )
    errors += rule.uneven_error * np.abs(lighting[0, :, :: 4 * side] - gain).mean()
    flat, steep = added.repeat(channels, axis=0)[: len(summary), :, None, None].swapaxes(0, 1)
    chroma = [0 < plane % channels < 3 <= channels for plane in range(len(summary))]
    shares = np.where(chroma, rule.chroma_share, 1)[:, None, None]
    variances = max(gain, 1) ** 2 * baseline.clutter + shares * (flat + steep * baseline.detail)
    squares = summary**2 / (variances + shares * (errors * baseline.brightness) ** 2)
    means, wide = squares[: 2 * channels].reshape(2, channels, rows, columns).sum(axis=1)
    best = np.max(
        [means, wide, (rule.spot_weight * (np.sqrt(squares[-1]) - 1).clip(0)) ** 2], axis=0
    )
    scatter = (summary[2 * channels] ** 2 - summary[channels] ** 2).clip(0)
    ripples = np.sqrt(scatter / variances[2 * channels]).clip(0, rule.most_ripple)
    return np.sqrt(best) / np.maximum(blur(ripples, int(rule.ripple_reach)), 1)


def distances(differences, lit, variances, floor, shade, rule):
    """Return squared Mahalanobis distances, from the whole tolerated covariance of each pixel."""
    channels = len(differences)
    chroma = np.array([0 < c < 3 <= channels for c in range(channels)])
    diagonal = rule.deviations**2 * np.moveaxis(variances, 0, -1)
    diagonal = diagonal + (floor * np.where(chroma, rule.chroma, 1)) ** 2
    shading = shade * np.moveaxis(lit, 0, -1) * (chroma | (np.arange(channels) == 0))
    covariance = diagonal[..., None] * np.eye(channels) + shading[..., None] * shading[..., None, :]
    return np.einsum("ayx,yxab,byx->yx", differences, np.linalg.inv(covariance), differences)


def smooth_on_graph(values, guide, longest, alike=7.0):
    share = 1 / 3 if len(guide) == 1 else 1
    values, guide = values.astype(float), guide[[0, len(guide) // 2, -1]].astype(float)
    for step in 2 ** np.arange(longest.bit_length())[::-1]:
        for _ in range(2):  # along the rows, then, transposed, along the columns
            gaps = share * ((guide[..., step:] - guide[..., :-step]) ** 2).sum(axis=0)
            weights = 1 / (1 + gaps / alike**2) ** 2
            sums, counts = values.copy(), np.ones(values.shape)
            for here, there in (np.s_[step:, :-step], np.s_[:-step, step:]):
                sums[:, here] += weights * values[:, there]
                counts[:, here] += weights
            values, guide = (sums / counts).T, guide.swapaxes(1, 2)
    return values
