"""Bringing a saved model of version 1 to version 2."""

from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.residuals import opponent
from fastbg.scene.camera import IDENTITY
from fastbg.scene.frames import Grid
from fastbg.scene.schema import layout_of, under, unpack_scale

#: The arrays that only change their names.
_RENAMED = {
    "detail": "detail.ratios",
    "detail_counts": "detail.counts",
    "patterns": "backdrop.patterns",
    "lightings": "lightings",
    "ages": "ages",
    "window": "solver.pictures",
    "window_foregrounds": "solver.foregrounds",
}


def from_version_1(
    header: dict[str, Any], arrays: dict[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the header and the arrays in version 2. Version 1 kept no cut detector."""
    scenes = []
    upgraded: dict[str, Array] = {}
    for index in range(len(header["scale_dtypes"])):
        old = under(f"scenes.{index}.", arrays)
        numbers, new = _scene(old, len(header["parameters"]["modes"]))
        scenes.append(numbers)
        upgraded |= {f"scenes.{index}.{name}": array for name, array in new.items()}
    early = _early_frames(header, scenes[0], arrays["scenes.0.early"]) if scenes else []
    for index, frame in enumerate(early):
        upgraded[f"early.{index}"] = frame
    header = {name: header[name] for name in ("format", "parameters", "shape", "dtype")}
    poses = [[time, IDENTITY.tolist()] for time in range(len(early))]
    return header | {"scenes": scenes, "early": poses}, upgraded


def _scene(old: dict[str, Array], modes: int) -> tuple[dict[str, Any], dict[str, Array]]:
    def number(name: str) -> Any:
        return old[name].tolist()

    numbers = {
        "scale": {
            "black": number("backdrop.scale.black"),
            "levels_per_unit": number("backdrop.scale.per_unit"),
            "double": old["backdrop.scale.black"].dtype == np.float64,
            **{name: number(f"backdrop.scale.{name}") for name in ("span", "white", "quantum")},
        },
        "margins": [0, 0],
        "age": number("age"),
        "trusted": number("given"),
        "unrest": number("shake"),
        "detector": None,
    }
    new = {name: old[former] for name, former in _RENAMED.items()}
    new["still"] = old["backdrop.still"][0]
    new |= _noise(old["noise.moments"], len(new["still"]))
    new["motions"] = np.array([IDENTITY, old["motion"][0], IDENTITY])
    for i in range(modes):
        for name, former in ("basis", "vectors"), ("gram", "gram"), ("cross", "cross"):
            new[f"{name}.{i}"] = old[f"solver.bases.{i}.{former}"]
    return numbers, new


def _noise(moments: Array, channels: int) -> dict[str, Array]:
    """Version 1 kept a count and a covariance for each pixel, and knew no coarser scale.

    Those scales start as if neighbours strayed much alike, and with little weight.
    """
    from scipy import ndimage

    grid, mixes = Grid.of(*moments.shape[1:]), np.eye(channels)
    if channels >= 3:
        mixes[:3, :3] = opponent.py_func(*np.eye(3))  # type: ignore[attr-defined]
    rows, columns = np.tril_indices(channels)
    weights = mixes[:, rows] * mixes[:, columns] * (1 + (rows != columns))
    pixels = np.tensordot(weights, moments[1:], 1).clip(0)
    pixels = ndimage.uniform_filter(pixels, (1, grid.cell, grid.cell)).clip(0)
    pixels = pixels[:, :: grid.block, :: grid.block]
    return {
        "variances": np.concatenate(
            [pixels / 2, pixels / 4, pixels, 2 * pixels[:1]], dtype=np.float32
        ),
        "noise_counts": np.ones(grid.blocks, np.float32),
        "between_specks": np.full(grid.blocks, np.inf, np.float32),
        "still_counts": moments[0],
    }


def _early_frames(header: dict[str, Any], numbers: dict[str, Any], levels: Array) -> list[Array]:
    """Version 1 kept a young scene's frames as aligned levels, of large frames at half size."""
    layout = layout_of(header["shape"])
    scale = unpack_scale(numbers["scale"], layout)
    if scale.halved:
        levels = levels.repeat(2, axis=2).repeat(2, axis=3)[..., : layout[0], : layout[1]]
    return list(scale.to_units(levels))
