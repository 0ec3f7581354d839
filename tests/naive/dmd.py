"""DMD as the paper writes it, on a matrix of one frame a row."""

import numpy as np


def omp(columns, target, count):
    chosen, residual = [], target
    for _ in range(count):
        correlation = abs(columns.conj().T @ residual) / np.linalg.norm(columns, axis=0)
        chosen.append(correlation.argmax())
        amplitudes = np.linalg.lstsq(columns[:, chosen], target)[0]
        residual = target - columns[:, chosen] @ amplitudes
    full = np.zeros(columns.shape[1], complex)
    full[chosen] = amplitudes
    return full


def dmd(frames, sensing, target, count):
    """Return the eigenvalues and the background. `sensing` has one measurement a row."""
    x, y = frames.T, sensing @ frames.T
    u, s, vh = np.linalg.svd(y[:, :-1], full_matrices=False)
    c = min(y[:, :-1].shape) / max(y[:, :-1].shape)
    k = np.sum(s > np.median(s) * (0.56 * c**3 - 0.95 * c**2 + 1.82 * c + 1.43))
    inverse = vh[:k].T / s[:k]
    eigenvalues, w = np.linalg.eig(u[:, :k].T @ y[:, 1:] @ inverse)
    amplitudes = omp(y[:, 1:] @ inverse @ w, sensing @ target, min(count, k))
    return eigenvalues, (x[:, 1:] @ inverse @ w @ amplitudes).real
