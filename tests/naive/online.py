"""O-STRPCA written straight from its equations, with dense matrices in float64."""

import numpy as np


def move_basis(basis, gram, cross, samples, coefficients, form, forget=0.98, step=0.5):
    """Return the basis and its two sums after learning from `(m, n)` samples."""
    ridge = 1 / np.sqrt(len(basis))
    gram = forget * gram + coefficients @ coefficients.T
    cross = forget * cross + samples @ coefficients.T
    if form == "closed":
        return np.linalg.solve(gram + ridge * np.eye(len(gram)), cross.T).T, gram, cross
    for sample, v in zip(samples.T, coefficients.T, strict=True):
        basis = basis + step * np.outer(sample - basis @ v, v) / (ridge + v @ v)
    return basis, gram, cross


def separate(picture, trust, bases, adjacency, pull, spatial, temporal, lam=0.2):
    """Return the foreground, and each mode's samples and coefficients.

    `bases` maps modes to U. `adjacency` is the patch graph's, and `pull` is the frame graph's
    average of past foregrounds.
    """
    unfold = {1: lambda x: x, 2: lambda x: x.T, 3: lambda x: x.reshape(-1, 1)}
    f = h = low_rank = np.zeros(picture.shape)
    for _ in range(4):
        clean = trust * (picture - f) + (1 - trust) * low_rank
        fits, parts = {}, []
        for mode, u in bases.items():
            samples = unfold[mode](clean)
            v = np.linalg.solve(u.T @ u + np.eye(u.shape[1]) / np.sqrt(len(u)), u.T @ samples)
            fits[mode] = samples, v
            parts.append((u @ v).T if mode == 2 else (u @ v).reshape(picture.shape))
        low_rank = np.mean(parts, axis=0)
        h = (f + spatial * (adjacency @ h.ravel()).reshape(f.shape)) / (1 + spatial)
        t = (f + temporal * pull) / (1 + temporal)
        target = (picture - low_rank + h + t) / 3
        previous, f = f, np.sign(target) * np.maximum(np.abs(target) - lam / 6, 0)
        if np.abs(f - previous).max() < 0.01:
            break
    return f, fits
