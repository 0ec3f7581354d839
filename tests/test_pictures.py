import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import fastbg
from fastbg.datasets import Scene
from fastbg.pictures import HIGHLIGHT, overlay, to_rgb


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (14, 11)])
def test_an_overlay_outlines_and_tints_just_the_mask(shape):
    rng = np.random.default_rng(0)
    frame, mask = rng.integers(0, 256, (*shape, 3), np.uint8), (rng.random(shape[::-1]) < 0.8).T
    expected = np.where(mask[..., None], HIGHLIGHT, frame)
    inside = ndimage.binary_erosion(mask, border_value=1)
    expected[inside] = (3 * frame[inside].astype(int) + HIGHLIGHT) // 4
    frame.flags.writeable = False
    np.testing.assert_array_equal(overlay(frame, mask), expected)


def test_any_depth_is_stretched_and_nan_is_black():
    assert to_rgb(np.array([[100, 4100]], np.uint16)).tolist() == [[[0] * 3, [255] * 3]]
    assert to_rgb(np.array([[np.nan, 0.2, 9]]), (0, 1))[0, :, 0].tolist() == [0, 51, 255]
    assert to_rgb(np.array([[[1, 2, 3, 4]]], np.uint8)).tolist() == [[[1, 2, 3]]]


@pytest.mark.parametrize("colour", [True, False])
def test_a_notebook_shows_frame_still_and_mask(colour):
    video = Scene(20, 120, 160, colour=colour, speed=4).video
    png = fastbg.median(np.moveaxis(video, 0, -1), time_axis=-1)._repr_png_()
    tiles = np.split(np.asarray(Image.open(io.BytesIO(png))).astype(int), 3, axis=1)
    assert [(abs(tile - HIGHLIGHT).max(axis=-1) < 60).any() for tile in tiles] == [0, 0, 1]
    assert fastbg.median(video.reshape(20, -1))._repr_png_() is None
