"""Version 2 of a saved scene. Its names are the format's own, and do not follow the classes.

Kernels do not check bounds, so every array is checked against the frame's shape as it is read.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastbg._core.arrays import Array
from fastbg._core.clip import frame_layout
from fastbg.kernels.seeds import PROBES, Baseline
from fastbg.kernels.windows import Lengths
from fastbg.scene.background import Background
from fastbg.scene.camera import Canvas
from fastbg.scene.detail import Detail
from fastbg.scene.detector import Detector
from fastbg.scene.frames import Scale, is_halved
from fastbg.scene.lighting import RANK
from fastbg.scene.noise import Noise
from fastbg.scene.online_solver import WINDOW, Basis, OnlineSolver
from fastbg.scene.options import SceneOptions
from fastbg.scene.state import Memory, SceneState, derive_detector


def under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    """Return the arrays whose names start with a prefix, without it."""
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def checked(arrays: dict[str, Array], name: str, dtype: DTypeLike, *shape: int | None) -> Array:
    """Return an array that must have this dtype and shape. None stands for any length."""
    array = arrays[name]
    fits = all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True))
    if not fits or array.dtype != dtype:
        raise ValueError(f"{name} has shape {array.shape} and dtype {array.dtype}")
    return np.ascontiguousarray(array)


def layout_of(shape: Sequence[int]) -> tuple[int, ...]:
    """Return a stored frame's shape as `(H, W, C)`."""
    if min(shape) < 1:
        raise ValueError(f"its frames have shape {shape}")
    return frame_layout((1, *map(int, shape)), matrix=False, min_frames=1)[1:]


def pack_scale(scale: Scale) -> dict[str, Any]:
    return {
        "black": scale.black.tolist(),
        "levels_per_unit": scale.per_unit.tolist(),
        "double": scale.black.dtype == np.float64,
        "span": scale.span,
        "white": scale.white,
        "quantum": scale.quantum,
    }


def unpack_scale(numbers: dict[str, Any], layout: tuple[int, ...]) -> Scale:
    dtype = np.float64 if numbers["double"] else np.float32
    black, per_unit = (
        np.array(numbers[n], dtype).reshape(layout[2]) for n in ("black", "levels_per_unit")
    )
    span, white, quantum = (float(numbers[name]) for name in ("span", "white", "quantum"))
    return Scale(black, per_unit, span, white, quantum, is_halved(layout))


def pack(state: SceneState) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return a scene's numbers, which JSON can hold, and its arrays."""
    background, noise, memory = state.background, state.noise, state.memory
    detector = state.detector
    numbers = {
        "scale": pack_scale(background.scale),
        "margins": background.canvas.margins,
        "age": state.age,
        "trusted": state.trusted,
        "unrest": state.shakiness,
        "detector": {
            "dark": detector.lengths.dark,
            "span": detector.lengths.span,
            "quantum": detector.quantum,
            "sensitivity": detector.sensitivity,
            "spot_weight": detector.spot_weight,
            "light_error": detector.light_error,
            "ghost_margin": detector.ghost_margin,
        },
    }
    arrays = {
        "still": background.still[0],
        "detail": background.detail.ratios,
        "detail_counts": background.detail.counts,
        "patterns": background.patterns.reshape(-1, memory.lightings.shape[1]),
        "motions": np.array([state.origin, state.motion, state.drift]),
        "variances": noise.variances,
        "noise_counts": noise.counts,
        "between_specks": noise.between,
        "still_counts": memory.counts,
        "outline_variances": detector.baseline.variances,
        "seed_variances": detector.baseline.clutter,
        "steps": detector.baseline.detail,
        "brightness": detector.baseline.brightness,
        "probes": detector.baseline.probes,
        "lightings": memory.lightings,
        "ages": memory.ages,
        "window": memory.solver.pictures,
        "window_foregrounds": memory.solver.foregrounds,
    }
    for i, basis in enumerate(memory.solver.bases):
        arrays |= {f"basis.{i}": basis.vectors, f"gram.{i}": basis.gram, f"cross.{i}": basis.cross}
    return numbers, arrays


def unpack(
    numbers: dict[str, Any], arrays: dict[str, Array], shape: Sequence[int], options: SceneOptions
) -> SceneState:
    """Undo `pack`, for frames of this shape."""
    layout = layout_of(shape)
    scale = unpack_scale(numbers["scale"], layout)
    across, down = map(int, numbers["margins"])
    canvas = Canvas(scale.grid(layout), (across, down))
    if min(across, down) < 0 or across % canvas.frame.cell or down % canvas.frame.cell:
        raise ValueError("its margins are not whole cells")
    grid, channels = canvas.grid, layout[2]
    pixels, cells = (grid.height, grid.width), math.prod(grid.cells)

    def floats(name: str, *shape: int | None) -> Array:
        return checked(arrays, name, np.float32, *shape)

    def doubles(name: str, *shape: int | None) -> Array:
        return checked(arrays, name, np.float64, *shape)

    still = floats("still", channels, *pixels)[None]
    blank = Detail.blank(canvas, scale, layout)
    ratios = floats("detail", *blank.ratios.shape)
    counts = floats("detail_counts", *blank.counts.shape)
    background = Background(
        scale,
        canvas,
        still,
        Detail(blank.canvas, ratios, counts),
        floats("patterns", None, cells),
    )
    planes = 3 * channels + 1, *grid.blocks
    noise = Noise(
        floats("variances", *planes),
        *(floats(name, *grid.blocks) for name in ("noise_counts", "between_specks")),
    )
    bases = [
        Basis(
            doubles(f"basis.{i}", length, RANK),
            doubles(f"gram.{i}", RANK, RANK),
            doubles(f"cross.{i}", length, RANK),
        )
        for i, length in enumerate(
            (*grid.cells, cells)[mode - 1] for mode in options.learning.modes
        )
    ]
    window = (floats(name, WINDOW, *grid.cells) for name in ("window", "window_foregrounds"))
    memory = Memory(
        OnlineSolver(bases, *window),
        floats("lightings", RANK, cells),
        floats("ages", 2, *pixels),
        floats("still_counts", *pixels),
    )
    origin, motion, drift = doubles("motions", 3, 2, 3)
    shakiness, age = float(numbers["unrest"]), int(numbers["age"])
    if numbers["detector"] is None:
        detector = derive_detector(options, background, noise, age, shakiness)
    else:
        detector = _detector(numbers["detector"], arrays, background, planes)
    trusted = bool(numbers["trusted"])
    return SceneState(
        options, background, noise, detector, memory, origin, motion, drift, shakiness, age, trusted
    )


def _detector(
    numbers: dict[str, float],
    arrays: dict[str, Array],
    background: Background,
    planes: tuple[int, ...],
) -> Detector:
    """A detector dates from the last refresh, so it cannot be derived anew without a change."""
    grid, white = background.grid, float(background.scale.white)
    probes = checked(arrays, "probes", np.int64, 2, PROBES)
    if probes.min() < 0 or probes.max() >= math.prod(grid.blocks):
        raise ValueError("its probes lie outside the picture")
    baseline = Baseline(
        checked(arrays, "outline_variances", np.float32, *planes),
        checked(arrays, "seed_variances", np.float32, *planes),
        checked(arrays, "steps", np.float32, *grid.blocks),
        checked(arrays, "brightness", np.float32, *grid.blocks),
        probes,
    )
    names = "dark", "span", "quantum", "sensitivity", "spot_weight", "light_error", "ghost_margin"
    dark, span, *others = (float(numbers[name]) for name in names)
    return Detector(baseline, Lengths(grid.radius, dark, span, white), *others)
