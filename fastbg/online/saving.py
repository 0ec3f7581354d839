"""What a saved online model holds beside its scenes: the cut detector, and a few frames."""

from pathlib import Path
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import frame_ready
from fastbg.online.scenes import Scenes
from fastbg.scene import storage
from fastbg.scene.cuts import KnownScene
from fastbg.scene.frames import Grid, Survey
from fastbg.scene.options import SceneOptions
from fastbg.scene.sampling import Snapshot
from fastbg.scene.schema import checked, layout_of, pack_scale, unpack_scale


def write(path: Path, header: dict[str, Any], scenes: Scenes) -> None:
    cuts, arrays = scenes.cuts, {f"early.{i}": g.frame for i, g in enumerate(scenes.early)}
    surveys = {"previous": cuts.previous}
    for i, known in enumerate(cuts.known):
        surveys |= {f"key.{i}": known.key, f"anchor.{i}": known.anchor}
    for name, survey in surveys.items():
        if survey is not None:
            arrays |= {f"{name}.greys": survey.greys, f"{name}.colours": survey.colours}
    if scenes.previous is not None and scenes.logs is not None:
        arrays |= {"latest_frame": scenes.previous, "latest_logs": scenes.logs}
    header = header | {
        "early": [[snapshot.time, snapshot.pose.tolist()] for snapshot in scenes.early],
        "time": scenes.time,
        "relit_for": scenes.relit_for,
        "scene_numbers": list(scenes.states),
        "cuts": {
            "time": cuts.time,
            "settled": cuts.settled,
            "views": cuts.views,
            "known": [_pack_known_scene(known) for known in cuts.known],
        },
    }
    storage.write(path, "fastbg.OnlineSTRPCA", header, list(scenes.states.values()), arrays)


def _pack_known_scene(known: KnownScene) -> dict[str, Any]:
    return {
        "scene": known.scene,
        "view": known.view,
        "scale": pack_scale(known.scale),
        "motions": [known.key_pose.tolist(), known.motion.tolist()],
        "key_time": known.key_time,
        "anchor_time": known.anchor_time,
        "age": known.age,
        "moving": known.moving,
        "texture": known.texture,
        "changes": known.changes,
    }


def scenes_of(stored: storage.Stored, options: SceneOptions) -> Scenes:
    """Undo `write`. A file with no cut detector gets one that knows the scenes by their stills."""
    header, arrays = stored.header, stored.arrays
    if not stored.scenes:
        return Scenes.of(options)
    layout = layout_of(header["shape"])

    def frame(name: str) -> Array:
        return frame_ready(checked(arrays, name, arrays[name].dtype, *layout))

    scenes = Scenes.of(options, *(() if "cuts" in header else stored.scenes))
    for i, (time, pose) in enumerate(header.get("early", [])):
        scenes.early.append(
            Snapshot(int(time), frame(f"early.{i}"), np.reshape(pose, (2, 3)) + 0.0)
        )
    if "cuts" in header:
        cuts, numbers = scenes.cuts, header["cuts"]
        cuts.time, cuts.settled, cuts.views = (
            int(numbers[n]) for n in ("time", "settled", "views")
        )
        cuts.known = [_known_scene(n, arrays, i, layout) for i, n in enumerate(numbers["known"])]
        cuts.previous = _survey(arrays, "previous", cuts.known[0].grid, layout[2])
        scenes.time, scenes.relit_for = int(header["time"]), int(header["relit_for"])
        scenes.states = dict(zip(map(int, header["scene_numbers"]), stored.scenes, strict=True))
        if "latest_frame" in arrays:
            scenes.previous, scenes.logs = frame("latest_frame"), arrays["latest_logs"]
    return scenes


def _survey(arrays: dict[str, Array], name: str, grid: Grid, channels: int) -> Survey:
    return Survey(
        checked(arrays, f"{name}.greys", np.float32, 1, *grid.pooled),
        checked(arrays, f"{name}.colours", np.float32, 1, channels, *grid.cells),
    )


def _known_scene(
    numbers: dict[str, Any], arrays: dict[str, Array], index: int, layout: tuple[int, ...]
) -> KnownScene:
    scale = unpack_scale(numbers["scale"], layout)
    grid = scale.grid(layout)
    key_pose, motion = np.array(numbers["motions"], np.float64).reshape(2, 2, 3)
    return KnownScene(
        scene=int(numbers["scene"]),
        view=int(numbers["view"]),
        scale=scale,
        grid=grid,
        key=_survey(arrays, f"key.{index}", grid, layout[2]),
        key_pose=key_pose,
        anchor=_survey(arrays, f"anchor.{index}", grid, layout[2]),
        anchor_time=int(numbers["anchor_time"]),
        key_time=int(numbers["key_time"]),
        age=int(numbers["age"]),
        motion=motion,
        moving=bool(numbers["moving"]),
        texture=float(numbers["texture"]),
        changes=list(map(float, numbers["changes"])),
    )
