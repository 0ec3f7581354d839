"""Discs on known paths, as masks and as video."""

import numpy as np

SIZE = 120, 160


def discs(paths, radii=5, shades=200, size=SIZE):
    """Draw `(objects, T, 2)` paths of x and y. NaN hides an object, and later ones lie on top."""
    y, x = (axis + 0.5 for axis in np.indices(size, sparse=True))
    video = np.random.default_rng(0).normal(60, 2, (len(paths[0]), *size))
    masks = np.zeros(video.shape, bool)
    count = len(paths)
    for path, radius, shade in zip(
        np.array(paths), np.broadcast_to(radii, count), np.broadcast_to(shades, count), strict=True
    ):
        across, down = x - path[:, :1, None], y - path[:, 1:, None]
        near = np.nonzero((abs(across) < radius) & (abs(down) < radius))
        offsets = (np.broadcast_to(offset, video.shape)[near] for offset in (across, down))
        within = np.hypot(*offsets) < radius
        inside = tuple(index[within] for index in near)
        video[inside] += shade - video[inside].mean()
        masks[inside] = True
    return masks, video.round(out=video).clip(0, 255, out=video).astype(np.uint8)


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
