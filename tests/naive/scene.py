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
    backgrounds = np.minimum(frames.stills * light[:, :-1], np.maximum(frames.white, levels))
    residuals = np.where(levels * backgrounds > 0, levels - backgrounds, 0)
    return backgrounds, residuals, light[:, :-1], light[:, -1]


def symmetric(triangle, channels):
    """Return `(H, W, C, C)` matrices from planes of their lower triangles."""
    full = np.empty((*triangle.shape[1:], channels, channels))
    for plane, a, b in zip(triangle, *np.tril_indices(channels), strict=True):
        full[..., a, b] = full[..., b, a] = plane
    return full


def evidence(frames, precision):
    """`precision` is `(H, W, C, C)`."""
    backgrounds, residuals, _, uncertainty = compare(frames)
    gains = (frames.gains / frames.gains.clip(1 / 1.15, 1.15))[:, None, None]
    lit, residuals = backgrounds[:, :3], residuals.copy()
    length = 1 + (lit**2).sum(axis=1)
    along = (residuals[:, :3] * lit).sum(axis=1) / length
    uncertainty += np.abs(gains - 1) * 0.04 * frames.white * lit.sum(axis=1) / length
    residuals[:, :3] -= (
        along.clip(-uncertainty, uncertainty)[:, None] * lit * (residuals[:, :3] != 0)
    )
    distances = np.einsum("nayx,yxab,nbyx->nyx", residuals, precision, residuals)
    distances /= np.maximum(gains, 1) ** 2
    return 255 * distances / (1 + distances)


def tolerated_covariance(moments, still, radius, deviations, shade, floor, tint, ringing):
    channels = len(still)
    pooled = np.array([blur(moments[0] * term, radius) for term in moments[1:]])
    noise = symmetric(pooled / (blur(moments[0], radius) + 0.5), channels)
    lit = np.arange(channels) < 3
    colour = np.moveaxis(still, 0, -1) * lit
    covariance = deviations**2 * noise + shade**2 * colour[..., None] * colour[..., None, :]
    here, right, below = still[0, :-1, :-1], still[0, :-1, 1:], still[0, 1:, :-1]
    steps = ((right - here) ** 2 + (below - here) ** 2) * (here * right * below > 0)
    steps = blur(np.pad(steps, (0, 1)), 2 * radius)
    covariance += np.minimum(ringing**2, steps)[..., None, None] * np.diag(lit)
    grey = np.outer(lit, lit)
    least = floor**2 / 3 * grey + tint**2 * (np.eye(channels) - grey / lit.sum())
    return covariance * (1 + 0.001 * np.eye(channels)) + least


def smooth_grain(residuals, grain, passes):
    height, width = residuals.shape
    for step in range(1, passes + 1):
        padded = np.pad(residuals, ((step, step), (0, 0)), mode="edge")
        padded = np.pad(padded, ((0, 0), (step, step)))
        starts = 0, step, 2 * step
        around = np.array([padded[y : y + height, x : x + width] for y in starts for x in starts])
        near = np.abs(around - residuals) <= 4 * grain / step
        pull = np.sum((around - residuals) * near, axis=0)
        residuals = residuals + np.floor(pull * 1.00003 / 9)  # as a ninth rounds in 16 bits
    return residuals


def smooth_on_graph(values, guide, longest, alike=7.0):
    values, guide = values.astype(float), guide[[0, len(guide) // 2, -1]].astype(float)
    for step in 2 ** np.arange(longest.bit_length())[::-1]:
        for _ in range(2):  # along the rows, then, transposed, along the columns
            gaps = ((guide[..., step:] - guide[..., :-step]) ** 2).mean(axis=0)
            weights = 1 / (1 + gaps / alike**2) ** 2
            sums, counts = values.copy(), np.ones(values.shape)
            for here, there in (np.s_[step:, :-step], np.s_[:-step, step:]):
                sums[:, here] += weights * values[:, there]
                counts[:, here] += weights
            values, guide = (sums / counts).T, guide.swapaxes(1, 2)
    return values
