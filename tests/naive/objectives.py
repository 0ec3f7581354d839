"""What each ADMM method minimises, evaluated at a background B and at F = X - B."""

import numpy as np

from tests.naive import solvers
from tests.naive.graphs import frame_graph, window_graph

#: Singular values under this share of the largest are rounding, and count as 0.
_ROUNDING = 1e-6


def objective(method, parameters, x, b):
    """`parameters` are a result's. `x` and `b` are grey `(T, H, W)`, scaled to [0, 1]."""
    x, b, lam = x.astype(float), b.astype(float), parameters["lam"]
    f = x - b
    total = _penalty(method, parameters, x, b) + lam * np.abs(f).sum()
    if parameters.get("tv"):
        total += parameters["tv"] * lam * solvers.total_variation(b)
    if parameters.get("spatial"):
        forms = (g.ravel() @ window_graph(frame) @ g.ravel() for frame, g in zip(x, f, strict=True))
        total += parameters["spatial"] * lam * sum(forms)
    if parameters.get("temporal"):
        rows = f.reshape(len(f), -1)
        total += parameters["temporal"] * lam * np.vdot(rows, frame_graph(x) @ rows)
    return float(total)


def _penalty(method, parameters, x, b):
    if method in ("trpca", "strpca_admm") and parameters.get("tensor", True):
        return solvers.tensor_nuclear_norm(b, parameters["shrink_mean"])
    s = solvers.singular_values(b)
    s = s[s > _ROUNDING * s[0]]
    if method == "truncated_rpca":
        return s[parameters["rank"] :].sum()
    if method == "wnnm":  # at a fixed point, each weight c / s times its s is c
        return parameters["weight"] * solvers.top(x) * len(s)
    if method == "gamma_rpca":
        return ((1 + parameters["gamma"]) * s / (parameters["gamma"] + s)).sum()
    if method == "ellp_tv" and parameters["penalty"] == "ellp":
        unit = parameters["gamma"] * solvers.top(x)
        return unit * np.log2(1 + (s / unit) ** parameters["p"]).sum()
    return s.sum()
