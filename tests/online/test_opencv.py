import numpy as np
import pytest

from fastbg import BackgroundSubtractor, OnlineSTRPCA
from fastbg.datasets import KINDS, Scene
from tests.films import crossing
from tests.toys import feed, film, ground, square

VIDEO = crossing(60)[0]


def test_apply_gives_the_models_masks_in_opencvs_values():
    subtractor = BackgroundSubtractor(min_area=5)
    masks = np.array([subtractor.apply(frame) for frame in VIDEO])
    assert masks.dtype == np.uint8
    np.testing.assert_array_equal(masks, 255 * feed(OnlineSTRPCA(min_area=5), VIDEO))


def test_apply_fills_the_callers_array():
    out = np.full(VIDEO.shape[1:3], 9, np.uint8)
    assert BackgroundSubtractor().apply(VIDEO[0], out) is out
    assert not out.any()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_the_background_image_is_like_a_frame(dtype):
    subtractor = BackgroundSubtractor()
    for frame in VIDEO.astype(dtype):
        subtractor.apply(frame)
    image = subtractor.getBackgroundImage()
    assert (image.shape, image.dtype) == (VIDEO.shape[1:], dtype)
    assert np.abs(image - np.median(VIDEO, axis=0)).mean() < 1


def test_a_learning_rate_of_0_freezes_and_1_starts_anew():
    video = film(ground(), square([None] * 60 + [20] * 60))
    subtractor = BackgroundSubtractor(hold=10)
    for frame in video[:60]:
        subtractor.apply(frame)
    assert all(subtractor.apply(frame, learningRate=0)[22, 25] for frame in video[60:])
    assert not subtractor.model.frozen
    assert not subtractor.apply(video[-1], None, 1).any()
    np.testing.assert_allclose(subtractor.getBackgroundImage(), video[-1], atol=1)


def test_shadows_are_grey_if_asked_for():
    scene = Scene(100, 120, 160, **KINDS["hard_shadows"])
    subtractor = BackgroundSubtractor(detectShadows=True)
    masks = np.array([subtractor.apply(frame) for frame in scene.video])[50:]
    assert set(np.unique(masks)) == {0, 127, 255}
    assert np.mean(masks[scene.labels[50:] == 50] == 127) > 0.5


def test_code_for_mog2_runs():
    subtractor = BackgroundSubtractor(300, varThreshold=25, detectShadows=True)
    subtractor.setDetectShadows(False)
    subtractor.setNMixtures(3)
    assert (subtractor.getHistory(), subtractor.getNMixtures()) == (300, 3)
    masks = [subtractor.apply(frame, 0.01) for frame in VIDEO]
    np.testing.assert_array_equal(masks, 255 * feed(OnlineSTRPCA(), VIDEO))
    assert subtractor.apply(VIDEO[0], np.empty(0), 0.01).shape == VIDEO.shape[1:3]
    assert not hasattr(subtractor, "setColour")
