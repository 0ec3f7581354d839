"""What the ADMM methods share: their checks, their defaults and their result."""

import math
import warnings
from typing import Any

import numpy as np

from fastbg._core.clip import Clip, require_positive
from fastbg._core.memory import require_memory
from fastbg.errors import ConvergenceWarning, InputError
from fastbg.linalg.admm import Solution
from fastbg.linalg.checks import require_count
from fastbg.linalg.graphs import patch_graph_bytes
from fastbg.linalg.lowrank import matrix_lambda, tensor_lambda
from fastbg.linalg.spectral import gram_bytes
from fastbg.linalg.strpca import RHO, solve_strpca
from fastbg.scene.separation import Separation

MAX_ITER = 500
#: Relative to the norm of the data. It is a fortieth of a step of 8-bit video.
TOL = 1e-4
#: In units of Lu's lam. At 1, noise alone fills half the rank, and objects sink into B.
TENSOR_SPARSITY = 0.2
#: float32 rounds at about this, relative to the norm of the data.
_FLOAT32_REACH = 1e-6
#: For tolerances past that reach. The usual growth would stop 1e-4 short of the minimum.
_PATIENT_RHO = 1.05
#: The loop's copies of the video: the data, B, F and the target that implies the multiplier.
LOOP_ARRAYS = 4
#: Further copies for a tensor: its spectrum, the tracked subspaces and the graphs' pull on F.
_TENSOR_ARRAYS = 2.5


def require_schedule(tol: float | None, max_iter: int, rho: float | None) -> None:
    """Refuse options that the loop cannot run with."""
    require_positive(tol=tol)
    require_count(max_iter=max_iter)
    if rho is not None and not 1 <= rho < math.inf:
        raise InputError(f"rho is {rho}; pass a factor of 1 or more, by which mu grows")


def require_arrays(clip: Clip, copies: float, other_bytes: float = 0) -> None:
    """Refuse a job that needs more than the free memory for `copies` of the video."""
    copies += clip.frames.dtype.kind == "f"  # floats may hold NaN, and then need weights
    require_memory(copies * clip.frames.size * clip.dtype.itemsize + other_bytes)


def separation(clip: Clip, solution: Solution, name: str, parameters: dict[str, Any]) -> Separation:
    """Wrap a `(T, H, W, C)` solution, and warn if it did not converge."""
    if not solution.converged:
        message = f"{name} did not converge: {_diagnosis(solution, parameters['tol'])}"
        warnings.warn(message, ConvergenceWarning, stacklevel=5)
    return Separation(
        clip,
        solution.low_rank,
        method=name,
        parameters={key: np.asarray(value).item() for key, value in parameters.items()},
        converged=solution.converged,
        history=solution.history,
    )


def _diagnosis(solution: Solution, tol: float) -> str:
    last = solution.history[-1]
    if max(last.residual, last.change) <= tol:
        if not solution.low_rank.any():
            return "the background is zero and the foreground took everything; raise sparsity"
        return "the background was still changing between outer steps; raise max_iter"
    state = (
        f"after {len(solution.history)} iterations the residual is {last.residual:.1e} "
        f"and the change {last.change:.1e}, with tol={tol:g}"
    )
    if solution.low_rank.dtype == np.float32 and tol < _FLOAT32_REACH:
        return f"{state}; raise tol, or pass float64 data"
    return f"{state}; raise max_iter or tol"


def solve_tensor(clip: Clip, name: str, **options: Any) -> Separation:
    """Run `solve_strpca` on a clip, with `options` as its own and as the result's parameters."""
    require_positive(sparsity=options["sparsity"])
    require_schedule(options["tol"], options["max_iter"], options["rho"])
    options["rho"] = options["rho"] or (RHO if options["tol"] >= _FLOAT32_REACH else _PATIENT_RHO)
    frames, height, width, channels = clip.frames.shape
    tensor = options.get("tensor", True)
    other_bytes = 0 if tensor else gram_bytes(min(frames, clip.frames[0].size))
    if options["spatial"]:
        graph = (options[key] for key in ("neighbours", "patch_size", "window"))
        other_bytes += patch_graph_bytes((frames, channels, height, width), *graph)
    require_arrays(clip, LOOP_ARRAYS + _TENSOR_ARRAYS, other_bytes)

    solution = solve_strpca(clip.frames, scale=clip.scale, progress=clip.report, **options)
    unit = (tensor_lambda if tensor else matrix_lambda)((frames, channels, height, width))
    resolved = {
        "lam": options["sparsity"] * unit,
        "mu0": solution.history[0].mu if solution.history else None,
    }
    return separation(clip, solution, name, options | resolved)
