"""Plots of a solver's convergence and of a DMD spectrum. They need the `plot` extra."""

from typing import TYPE_CHECKING

import numpy as np

from fastbg.errors import InputError
from fastbg.methods.dmd import DMDSeparation
from fastbg.scene.separation import Separation

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def convergence(result: Separation, axes: Axes | None = None) -> Axes:
    """Plot the residual and the change at each iteration, against the tolerance.

    Args:
        result: From an iterative method, such as `pcp`.
        axes: Where to draw. By default, in a new pyplot figure.

    Examples:
        >>> result = fastbg.pcp(fastbg.datasets.planted(80, 80, rank=2).matrix)
        >>> axes = fastbg.plot.convergence(result)
        >>> [line.get_label() for line in axes.lines]
        ['residual', 'change', 'tolerance']
    """
    if not result.history:
        raise InputError(f"{result.method} left no iterations to plot; try a solver such as pcp")
    axes = axes or _new_axes()
    iterations = range(1, len(result.history) + 1)
    for name in ("residual", "change"):
        axes.plot(iterations, [getattr(step, name) for step in result.history], ".-", label=name)
    if tolerance := result.parameters.get("tol"):
        axes.axhline(tolerance, color="grey", linestyle="--", label="tolerance")
    axes.set_yscale("log", nonpositive="mask")
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="iteration", ylabel="relative to the video's norm", title=result.method)
    axes.legend()
    return axes


def spectrum(result: DMDSeparation, axes: Axes | None = None) -> Axes:
    """Plot each mode's frequency against its growth. The background's modes are ringed.

    Args:
        result: From `dmd` or `cdmd`.
        axes: Where to draw. By default, in a new pyplot figure.

    Examples:
        >>> video = fastbg.datasets.Scene(40, 48, 64).video
        >>> axes = fastbg.plot.spectrum(fastbg.dmd(video, rank=10, selection="zero"))
        >>> [len(points.get_offsets()) for points in axes.collections]  # all modes, and the ringed
        [10, 1]
    """
    if not isinstance(result, DMDSeparation):
        raise InputError(f"{result.method} has no spectrum; pass a result of dmd or cdmd")
    axes = axes or _new_axes()
    rates, sizes = result.frequencies, abs(result.amplitudes)
    chosen = np.concatenate([batch.coefficients != 0 for batch in result.spectra])
    areas = 8 + 120 * np.sqrt(sizes / (sizes.max(initial=0) or 1))
    axes.scatter(rates.real, rates.imag, areas, alpha=0.7, label="modes, sized by amplitude")
    rings = {"facecolors": "none", "edgecolors": "crimson", "label": "in the background"}
    axes.scatter(rates.real[chosen], rates.imag[chosen], areas[chosen] + 60).set(**rings)
    axes.axvline(0, color="grey", linewidth=0.5)
    axes.set(xlabel="growth per unit time", ylabel="radians per unit time", title=result.method)
    axes.legend()
    return axes


def _new_axes() -> Axes:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib; run pip install 'fastbg[plot]'") from error
    return pyplot.subplots(layout="constrained")[1]
