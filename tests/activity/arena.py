"""Discs on known paths, as masks and as video."""

import numpy as np

SIZE = 120, 160


def discs(paths, radii=5, shades=200, size=SIZE):
    """Draw `(objects, T, 2)` paths of x and y. NaN hides an object, and later ones lie on top."""
    y, x = np.indices(size) + 0.5
    video = np.random.default_rng(0).normal(60, 2, (len(paths[0]), *size))
    masks = np.zeros(video.shape, bool)
    count = len(paths)
    for path, radius, shade in zip(
        np.array(paths), np.broadcast_to(radii, count), np.broadcast_to(shades, count), strict=True
    ):
        inside = np.hypot(x - path[:, :1, None], y - path[:, 1:, None]) < radius
        video[inside] += shade - video[inside].mean()
        masks |= inside
    return masks, video.round().clip(0, 255).astype(np.uint8)


def route(*stops):
    """Return the path through stops of a frame, x and y."""
    frames, xs, ys = np.transpose(stops)
    return np.column_stack([np.interp(range(int(frames[-1]) + 1), frames, v) for v in (xs, ys)])


def identities_along(path, objects, frames):
    """Return the identities that are nearest to a path in these frames."""
    return {
        min(
            (s for s in objects if s.frame == t), key=lambda s: np.hypot(*(path[t] - (s.x, s.y)))
        ).id
        for t in frames
    }
