"""`dmd` and `cdmd`: one body, with a sketch or without."""

import math
from dataclasses import asdict
from itertools import pairwise
from numbers import Integral
from typing import Any, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip, Common, require_positive
from fastbg.device import is_foreign
from fastbg.errors import InputError
from fastbg.methods.common import method
from fastbg.methods.dmd.foreign import ForeignClip
from fastbg.methods.dmd.pixels import Pixels
from fastbg.methods.dmd.result import DMDSeparation, evolution
from fastbg.methods.dmd.sketch import Sensing, Sketch, inner_products
from fastbg.methods.dmd.spectrum import FOLDS, Fit, Selection, Settings, Spectrum, decompose

#: The paper's numbers of frames in a batch, of measurements, and of modes for each selection.
BATCH, SAMPLES = 200, 1000
_MODES = {"omp": 10, "cv": None, "zero": 1}


@method
def dmd(
    video: ArrayLike,
    *,
    rank: int | None = None,
    selection: Selection = "omp",
    modes: int | None = None,
    fit: Fit = "median",
    dynamic: bool = False,
    batch: int = BATCH,
    dt: float = 1.0,
    **common: Unpack[Common],
) -> DMDSeparation:
    """Build the background from a few modes of the exact dynamic mode decomposition.

    Examples:
        >>> scene = fastbg.datasets.Scene(40, 48, 64, speed=4)
        >>> result = fastbg.dmd(scene.video, rank=10)
        >>> result.modes.shape
        (10, 48, 64, 3)
        >>> print(abs(result.eigenvalues[0] - 1) < 0.01)  # the slowest mode stands still
        True

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`, or a matrix of one frame a row. A PyTorch or CuPy
            array stays on its device.
        rank: The number of modes to compute. By default, Gavish and Donoho's threshold decides.
        selection: How the background's modes are chosen: "omp" by orthogonal matching pursuit,
            "cv" likewise with their number cross-validated, or "zero" for the slowest.
        modes: How many to choose: by default 10 for "omp" and 1 for "zero". The most, for "cv".
        fit: What the chosen modes are fitted to: the "median" picture or, as in the paper, the
            "first" frame, which is better if that is empty and leaves ghosts if it is not.
        dynamic: Choose among the slow modes and let them evolve, so that the background varies
            from frame to frame. They are fitted to all frames, in place of the median.
        batch: The most frames decomposed together. Each batch has its own background.
        dt: The time between frames, which gives `frequencies` their unit.
    """
    settings = _settings(rank, selection, modes, fit, dynamic, batch, dt)
    return _separate(_clip(video, common), settings, None, "dmd", {})


@method
def cdmd(
    video: ArrayLike,
    *,
    samples: int | None = None,
    sensing: Sensing = "sparse",
    rank: int | None = None,
    selection: Selection = "omp",
    modes: int | None = None,
    fit: Fit = "median",
    dynamic: bool = False,
    batch: int = BATCH,
    dt: float = 1.0,
    seed: int = 0,
    **common: Unpack[Common],
) -> DMDSeparation:
    """Take the DMD of a few random measurements of each frame, then read the video once.

    Examples:
        >>> scene = fastbg.datasets.Scene(40, 48, 64, speed=4)
        >>> result = fastbg.cdmd(scene.video, samples=500)  # of a frame's 9,216 values
        >>> fastbg.metrics.score(result.mask, scene.mask).f_measure > 0.8
        True

    Args:
        video: `(T, H, W)` or `(T, H, W, C)`, or a matrix of one frame a row. A PyTorch or CuPy
            array stays on its device.
        samples: Measurements of each frame. By default 1000; smaller frames are not compressed.
        sensing: The measurements: "sparse" signed sums of a few values, a single "pixel", or the
            much slower "gaussian", "uniform", "bernoulli" and "srft", which mix all values.
        rank: The number of modes to compute. By default, Gavish and Donoho's threshold decides.
        selection: "omp", "cv" or "zero"; see `dmd`.
        modes: How many modes make the background; see `dmd`.
        fit: "median" or "first"; see `dmd`.
        dynamic: Let the slow modes evolve; see `dmd`.
        batch: The most frames decomposed together. Each batch has its own background.
        dt: The time between frames, which gives `frequencies` their unit.
        seed: The same seed draws the same measurements on every device.
    """
    settings = _settings(rank, selection, modes, fit, dynamic, batch, dt)
    _require_choice("sensing", sensing, Sensing)
    _require_count("samples", samples, 1)
    _require_count("seed", seed, 0)
    clip = _clip(video, common)
    values = math.prod(clip.frames.shape[1:])
    if samples is not None and samples > values:
        raise InputError(f"samples is {samples}, but a frame has {values} values; pass fewer")
    sketch = Sketch(sensing, int(samples or min(SAMPLES, values)), int(seed))
    compresses = samples is not None or values > SAMPLES
    return _separate(clip, settings, sketch if compresses else None, "cdmd", asdict(sketch))


def _separate(
    clip: Clip, settings: Settings, sketch: Sketch | None, name: str, parameters: dict[str, Any]
) -> DMDSeparation:
    total = clip.frames.shape[0]
    batches = math.ceil(total / settings.batch)  # of equal length, so that none is a stub
    samples = sketch.samples if sketch else math.prod(clip.frames.shape[1:])
    if (settings.rank or 0) > (most := min(total // batches - 1, samples)):
        raise InputError(
            f"rank is {settings.rank}, but batches of {total // batches} frames and "
            f"{samples} samples support at most {most}; lower it, or leave it out"
        )
    spectra, pictures = [], []
    for start, stop in pairwise(n * total // batches for n in range(batches + 1)):
        pixels = Pixels(clip.frames[start:stop, ...])
        folds = inner_products(pixels, sketch, FOLDS if settings.selection == "cv" else 1)
        spectrum = decompose(folds, samples, start, settings)
        weights = _still_weights(spectrum, settings.dynamic)
        spectra.append(spectrum)
        pictures.append(pixels.combine(weights[None]))
        clip.report(stop, total)
    ranks = [len(spectrum.eigenvalues) for spectrum in spectra]
    parameters |= asdict(settings) | {"rank": max(ranks)}
    return DMDSeparation(clip, spectra, pictures, method=name, parameters=parameters)


def _still_weights(spectrum: Spectrum, dynamic: bool) -> Array:
    """Return each frame's weight in the batch's background, or in its mean if that varies."""
    if not dynamic:
        return (spectrum.coefficients @ spectrum.weights).real
    if not spectrum.coefficients.any():  # no mode is slow
        return np.full(spectrum.stop - spectrum.start, 1 / (spectrum.stop - spectrum.start))
    return (evolution(spectrum).mean(axis=0) @ spectrum.weights).real


def _clip(video: ArrayLike, common: Common) -> Clip:
    return (ForeignClip if is_foreign(video) else Clip).of(video, common, matrix=True)


def _settings(
    rank: int | None,
    selection: Selection,
    modes: int | None,
    fit: Fit,
    dynamic: bool,
    batch: int,
    dt: float,
) -> Settings:
    _require_choice("selection", selection, Selection)
    _require_choice("fit", fit, Fit)
    _require_count("rank", rank, 1)
    _require_count("modes", modes, 1)
    _require_count("batch", batch, 3)
    require_positive(dt=dt)
    if rank and modes and modes > rank:
        raise InputError(f"modes is {modes}, but a rank of {rank} has no more; pass fewer")
    count = int(modes) if modes else _MODES[selection]
    return Settings(rank and int(rank), selection, count, fit, bool(dynamic), int(batch), float(dt))


def _require_choice(name: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise InputError(f"{name} is {value!r}; pass one of {', '.join(get_args(choices))}")


def _require_count(name: str, value: int | None, least: int) -> None:
    if value is not None and not (isinstance(value, Integral) and value >= least):
        raise InputError(f"{name} is {value!r}; pass a whole number, {least} or more")
