"""The F-measure on real footage, scene by scene. Raise a figure when it improves."""

import numpy as np
import pytest

import fastbg
from tests.toys import f_measure, feed

#: What a scene may lose.
SLACK = 0.02
#: The F of `strpca`, and of the online model.
PINNED = {
    "scenes/blizzard": (0.952, 0.948),
    "scenes/board": (0.990, 0.965),
    "scenes/boats": (0.731, 0.563),
    "scenes/canoe": (0.960, 0.966),
    "scenes/caviar2": (0.923, 0.908),
    "scenes/cavignal": (0.980, 0.529),
    "scenes/clouds": (0.743, 0.746),
    "scenes/fall": (0.919, 0.936),
    "scenes/foliage": (0.962, 0.921),
    "scenes/hall": (0.949, 0.954),
    "scenes/highway": (0.959, 0.958),
    "scenes/highwayI": (0.913, 0.889),
    "scenes/ibm": (0.965, 0.955),
    "scenes/office": (0.972, 0.968),
    "scenes/peds": (0.845, 0.641),
    "scenes/peopleInShade": (0.905, 0.909),
    "scenes/rain": (0.845, 0.853),
    "scenes/sidewalk": (0.911, 0.676),
    "scenes/traffic": (0.872, 0.869),
    "hard/bottle": (0.851, 0.556),
    "hard/closePerson": (0.658, 0.657),
    "hard/freeway": (0.649, 0.533),
    "hard/multipleDepositThermal": (0.652, 0.525),
    "hard/remoteIR2": (0.647, 0.150),
    "hard/remoteIR4": (0.526, 0.486),
    "hard/remoteIR5": (0.520, 0.450),
    "wallflower/Bootstrap": (0.850, 0.789),
    "wallflower/Camouflage": (0.981, 0.983),
    "wallflower/ForegroundAperture": (0.973, 0.742),
    "wallflower/LightSwitch": (0.884, 0.900),
    "wallflower/TimeOfDay": (0.757, 0.763),
    "wallflower/WavingTrees": (0.966, 0.968),
    "moving/cyclists": (0.701, 0.649),
    "moving/zoom": (0.937, 0.868),
}
#: The scenes that fall short of that, with what they have. Remove each once it is mended.
BEHIND = {
    "scenes/boats": (0.696, 0.540),
    "scenes/caviar2": (0.854, 0.849),
    "scenes/cavignal": (0.978, 0.479),
    "scenes/highwayI": (0.880, 0.873),
    "scenes/sidewalk": (0.874, 0.636),
    "wallflower/ForegroundAperture": (0.977, 0.661),
    "wallflower/TimeOfDay": (0.732, 0.728),
}


#: Long scenes, whose kind a shorter one has too.
SLOW = {
    *("scenes/office", "scenes/traffic", "scenes/canoe", "hard/multipleDepositThermal"),
    *("wallflower/TimeOfDay", "wallflower/ForegroundAperture", "wallflower/Bootstrap"),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.exhaustive] * (name in SLOW)) for name in PINNED]
)
def test_a_scene_keeps_its_f_measure(footage, name):
    video = fastbg.read(footage / name / "video.mp4")
    with np.load(footage / name / "truth.npz") as truth:
        numbers, labels = truth["frames"], truth["labels"]
    masks = fastbg.strpca(video).mask, feed(fastbg.OnlineSTRPCA(), video[: numbers.max() + 1])
    batch, online = (f_measure(found[numbers], labels) for found in masks)
    if name in BEHIND:
        assert (np.array([batch, online]) > np.subtract(BEHIND[name], SLACK / 2)).all()
        pytest.xfail(f"{batch:.3f} and {online:.3f}, where {PINNED[name]} is pinned")
    assert batch > PINNED[name][0] - SLACK
    assert online > PINNED[name][1] - SLACK


def test_an_object_that_fills_most_of_a_chunk_is_found_when_read_once(footage):
    frames = fastbg.frames(footage / "scenes/canoe/video.mp4")
    masks = np.concatenate([part.mask for part in fastbg.stream(frames)])
    with np.load(footage / "scenes/canoe/truth.npz") as truth:
        assert f_measure(masks[truth["frames"]], truth["labels"]) > 0.9
