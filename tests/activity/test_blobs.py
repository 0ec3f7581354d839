"""What is measured of a blob, against NumPy on its pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fastbg.kernels.blobs import BLOB, measure_blobs, measure_looks, split_blob
from fastbg.kernels.regions import regions_of
from fastbg.kernels.tracks import TRACK
from tests.activity.arena import discs


def measured(mask, frame=None):
    runs, labels, count = regions_of(mask := mask.astype(np.uint8))
    measure_blobs(runs, labels, np.empty((0, 0), np.int32), blobs := np.zeros(count, BLOB))
    if frame is not None:
        frame.flags.writeable = False
        measure_looks(runs, labels, mask, frame, blobs)
    return blobs


@given(st.integers(0, 999))
def test_moments_and_looks_agree_with_numpy(seed):
    rng = np.random.default_rng(seed)
    mask, frame = rng.random((14, 20)) < 0.4, rng.integers(0, 256, (14, 20, 3), np.uint8)
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    for number, blob in enumerate(measured(mask, frame), 1):
        y, x = np.nonzero(labels == number)
        covariance = np.cov(x, y, bias=True) + np.eye(2) / 12
        assert blob[["xx", "xy", "yy"]].tolist() == pytest.approx(
            covariance.flat[[0, 1, 3]], abs=1e-9
        )
        length = np.linalg.eigvalsh(covariance)[1] ** 0.5
        assert blob["look"][9:] == pytest.approx(np.log([len(x), length]), abs=1e-6)
        bands = np.digitize((y + 0.5 - blob["y"]) / blob["yy"] ** 0.5, [-0.5, 0.5], right=True)
        colours = [
            frame[y, x][bands == k].mean(0) if k in bands else [np.nan] * 3 for k in range(3)
        ]
        np.testing.assert_allclose(blob["look"][:9], np.ravel(colours))


def test_a_tail_moves_the_centroid_but_hardly_the_core():
    mask = discs([[(40, 60)]], radii=12)[0][0]
    mask[59:61, 50:100] = True
    (blob,) = measured(mask)
    assert blob["x"] > 46 and abs(blob["core_x"] - 40) < 1.5


def test_contrast_is_that_against_both_sides():
    mask, frame = np.zeros((40, 40), bool), np.full((40, 40, 1), 50, np.uint8)
    mask[10:20, 10:20], frame[10:20, 10:20] = True, 80
    assert measured(mask, frame.copy())["contrast"] == 30
    frame[20:], frame[:, 20:] = 200, 200  # now it is only a step on the way up
    assert measured(mask, frame)["contrast"] == 0


def test_a_blob_of_two_discs_is_split_at_their_centres():
    points = np.argwhere(discs([[(40, 60)], [(51, 64)]], radii=8)[0][0])[:, ::-1] + 0.5
    shapes = np.zeros(2, TRACK)
    shapes["x"], shapes["y"], shapes["xx"], shapes["yy"], shapes["area"] = (37, 54), 62, 16, 16, 200
    split_blob(np.ascontiguousarray(points), 1, 0.0, 0.0, shapes)
    np.testing.assert_allclose(shapes[["x", "y"]].tolist(), [(40, 60), (51, 64)], atol=0.7)
