"""The seven ADMM methods as anyone would write them in NumPy and SciPy.

Full SVDs, a copy and a multiplier for every extra term, and exact linear solves. They take grey
`(T, H, W)` video scaled to [0, 1], keep its dtype, and run on fastbg's schedules, so that a race
measures the implementations. Each returns the background.
"""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from tests.naive.graphs import frame_graph, window_graph

MAX_ITER = 2000


def norm(x):
    return float(np.linalg.norm(x))


def soft(x, threshold):
    return np.sign(x) * np.maximum(np.abs(x) - threshold, 0)


def matrix(x):
    """One frame a column."""
    return x.reshape(len(x), -1).T


def singular_values(x):
    return np.linalg.svdvals(matrix(x).astype(float))


def svt(x, rule):
    u, s, vh = np.linalg.svd(matrix(x), full_matrices=False)
    s = rule(s).astype(x.dtype)
    return ((vh[s > 0].T * s[s > 0]) @ u[:, s > 0].T).reshape(x.shape)


def t_svt(x, threshold, shrink_mean=True):
    spectrum = np.fft.rfft(x, axis=0)
    shrunk = spectrum[0 if shrink_mean else 1 :]
    u, s, vh = np.linalg.svd(shrunk, full_matrices=False)
    shrunk[:] = (u * soft(s, threshold)[:, None]) @ vh
    return np.fft.irfft(spectrum, len(x), axis=0)


def tensor_nuclear_norm(x, shrink_mean=True):
    spectrum = np.fft.fft(x.astype(float), axis=0)
    return np.linalg.svdvals(spectrum[0 if shrink_mean else 1 :]).sum() / len(x)


def admm(x, low_rank, lam, mu, rho, tol, on_b=(), on_f=(), mu_max=math.inf):
    """`low_rank`, and each extra term on B or on F, is a function `prox(target, step)`."""
    b, f, y = x, np.zeros_like(x), np.zeros_like(x)
    cb, wb = [x for _ in on_b], [np.zeros_like(x) for _ in on_b]
    cf, wf = [f for _ in on_f], [np.zeros_like(x) for _ in on_f]
    size = norm(x)

    def mean_with(target, copies, multipliers):
        for c, w in zip(copies, multipliers, strict=True):
            target += c + w / mu
        return target / (1 + len(copies)) if copies else target

    for _ in range(MAX_ITER):
        before = b
        b = low_rank(mean_with(x - f + y / mu, cb, wb), 1 / ((1 + len(cb)) * mu))
        cb = [prox(b - w / mu, 1 / mu) for prox, w in zip(on_b, wb, strict=True)]
        cf = [prox(f - w / mu, 1 / mu) for prox, w in zip(on_f, wf, strict=True)]
        f = soft(mean_with(x - b + y / mu, cf, wf), lam / ((1 + len(cf)) * mu))
        gaps = [x - b - f, *(c - b for c in cb), *(c - f for c in cf)]
        for multiplier, gap in zip([y, *wb, *wf], gaps, strict=True):
            multiplier += mu * gap
        if max(*map(norm, gaps), norm(b - before)) <= tol * size:
            return b
        mu = min(rho * mu, mu_max)
    raise AssertionError("the twin did not converge")


def matrix_lambda(x):
    return 1 / math.sqrt(max(matrix(x).shape))


def tensor_lambda(x):
    return 1 / math.sqrt(max(x.shape[1:]) * len(x))


def top(x):
    return float(singular_values(x)[0])


def nuclear(z, step):
    return svt(z, lambda s: soft(s, step))


def pcp(x, tol=1e-4, rho=1.5):
    return admm(x, nuclear, matrix_lambda(x), 1.25 / top(x), rho, tol)


def truncated_rpca(x, rank=1, tol=1e-4, rho=1.5):
    b, mu = x, 1.25 / top(x)
    while True:
        u, _, vh = np.linalg.svd(matrix(b), full_matrices=False)
        g = (vh[:rank].T @ u[:, :rank].T).reshape(x.shape)
        before = b
        b = admm(x, lambda z, t, g=g: nuclear(z + t * g, t), matrix_lambda(x), mu, rho, tol)
        if norm(b - before) <= 30 * tol * norm(x):
            return b


def wnnm(x, weight=0.2, tol=1e-4, rho=1.3):
    s1 = top(x)

    def low_rank(z, step):
        def rule(s):
            d = s**2 - 4 * weight * s1 * step
            return np.where(d < 0, 0, (s + np.sqrt(d.clip(0))) / 2)

        return svt(z, rule)

    return admm(x, low_rank, matrix_lambda(x), 6.25 * weight / s1, rho, tol)


def gamma_rpca(x, gamma=0.1, tol=1e-4, rho=1.1):
    def low_rank(z, step):
        def rule(s):
            kept = np.zeros_like(s)
            for _ in range(10):
                kept = np.maximum(s - gamma * (1 + gamma) * step / (gamma + kept) ** 2, 0)
            return kept

        return svt(z, rule)

    return admm(x, low_rank, matrix_lambda(x), (1 + gamma) / gamma / (0.5 * top(x)), rho, tol)


def total_variation(x):
    return sum(np.abs(np.diff(x, axis=axis)).sum(dtype=float) for axis in (1, 2))


def tv_prox(like, tau, steps=5):
    """Fast gradient projection on the dual, which is kept from call to call."""
    duals = [np.zeros_like(like[:, 1:]), np.zeros_like(like[:, :, 1:])]

    def primal(z, weight, down, right):
        out = np.zeros_like(z)
        out[:, :-1] += down
        out[:, 1:] -= down
        out[:, :, :-1] += right
        out[:, :, 1:] -= right
        return z + weight * out

    def prox(z, step):
        weight, ahead, t = tau * step, list(duals), 1.0
        for _ in range(steps):
            image, next_t = primal(z, weight, *ahead), (1 + math.sqrt(1 + 4 * t * t)) / 2
            for i in (0, 1):
                new = np.clip(ahead[i] + np.diff(image, axis=i + 1) / (8 * weight), -1, 1)
                duals[i], ahead[i] = new, new + (t - 1) / next_t * (new - duals[i])
            t = next_t
        return primal(z, weight, *duals)

    return prox


def ellp_tv(x, p=0.8, gamma=0.5, tv=0.1, penalty="ellp", tol=1e-4, rho=1.3):
    previous, lam = singular_values(x), matrix_lambda(x)
    s1 = float(previous[0])

    def low_rank(z, step):
        def rule(s):
            nonlocal previous
            scaled = np.maximum(previous / (gamma * s1), 1e-300)
            previous = soft(s, step * p * scaled ** (p - 1) / (math.log(2) * (1 + scaled**p)))
            return previous

        return svt(z, rule)

    on_b = [tv_prox(x, tv * lam)] if tv else []
    return admm(x, low_rank if penalty == "ellp" else nuclear, lam, 2.5 / s1, rho, tol, on_b=on_b)


def graph_terms(x, g1, g2):
    """The proximal steps of STRPCA's graph terms, for those of a weight above 0."""
    terms = []
    if g1:
        laplacians = [window_graph(frame).astype(x.dtype) for frame in x]
        identity, last = sparse.eye_array(x[0].size, dtype=x.dtype), np.zeros_like(matrix(x).T)
        rtol = 1e-5 if x.dtype == np.float32 else 1e-10

        def spatial(z, step):
            for j, laplacian in enumerate(laplacians):
                system = identity + 2 * g1 * step * laplacian
                last[j] = cg(system, z[j].ravel(), last[j], rtol=rtol)[0]
            return last.reshape(x.shape).copy()

        terms.append(spatial)
    if g2:
        values, vectors = np.linalg.eigh(frame_graph(x).toarray())

        def temporal(z, step):
            inverse = (vectors / (1 + 2 * g2 * step * values)) @ vectors.T
            return np.tensordot(inverse.astype(x.dtype), z, 1)

        terms.append(temporal)
    return terms


def strpca_admm(
    x, sparsity=0.2, spatial=0.9, temporal=1.5, shrink_mean=False, tensor=True, tol=1e-4, rho=1.2
):
    lam = sparsity * (tensor_lambda(x) if tensor else matrix_lambda(x))
    shrunk = x - x.mean(axis=0) if tensor and not shrink_mean else x
    mu = lam / (4 * norm(shrunk) / math.sqrt(x.size))
    terms = graph_terms(x, spatial * lam, temporal * lam)
    mu /= 1 + len(terms)  # each copy adds mu to the stiffness of F
    low_rank = (lambda z, step: t_svt(z, step, shrink_mean)) if tensor else nuclear
    return admm(x, low_rank, lam, mu, rho, tol, on_f=terms)


def trpca(x, **options):
    return strpca_admm(x, spatial=0, temporal=0, **options)
