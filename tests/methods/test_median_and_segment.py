import inspect
import pickle

import numpy as np
import pytest

import fastbg
from fastbg import InputError
from tests.toys import BACKGROUNDS, f_measure, film, ground, laps, repeated

TRUTH = laps(40)
VIDEO = film(ground(), TRUTH)


def test_the_median_is_numpys():
    result = pickle.loads(pickle.dumps(fastbg.median(VIDEO)))
    np.testing.assert_array_equal(result.still, np.median(VIDEO, axis=0))
    np.testing.assert_array_equal(result.background, repeated(result.still, 40))
    np.testing.assert_array_equal(result.background + result.foreground, VIDEO)
    np.testing.assert_array_equal(result.mask, fastbg.segment(VIDEO, result.still))


def test_the_outliers_of_a_plain_matrix_are_marked():
    rng = np.random.default_rng(0)
    outliers = rng.random((50, 200)) < 0.05
    matrix = rng.random(200) + outliers + rng.normal(0, 1e-3, outliers.shape)
    np.testing.assert_array_equal(fastbg.median(matrix).mask, outliers)


@pytest.mark.parametrize("kind", BACKGROUNDS)
@pytest.mark.parametrize("noise", [0, 2, 8])
@pytest.mark.parametrize("frames", [1, 40])
def test_segment_finds_what_differs_from_a_picture(kind, noise, frames):
    truth = TRUTH[-frames:]
    assert f_measure(fastbg.segment(film(ground(kind), truth, noise), ground(kind)), truth) > 0.9


def test_segment_finds_an_object_that_never_moves():
    truth = repeated(TRUTH[5], 30)
    assert f_measure(fastbg.segment(film(ground(), truth), ground()), truth) > 0.9


def test_segment_takes_a_background_for_each_frame_with_time_first_or_last():
    backgrounds = np.array([ground(seed=seed) for seed in range(40)])
    video = film(backgrounds, TRUTH)
    masks = fastbg.segment(video, backgrounds)
    assert f_measure(masks, TRUTH) > 0.9
    last = fastbg.segment(np.moveaxis(video, 0, -1), np.moveaxis(backgrounds, 0, -1), time_axis=-1)
    np.testing.assert_array_equal(np.moveaxis(last, -1, 0), masks)


def test_segment_finds_nothing_in_the_background_itself():
    assert not fastbg.segment(VIDEO, VIDEO).any()


def test_segment_obeys_min_area():
    assert not fastbg.segment(VIDEO, ground(), min_area=200).any()


@pytest.mark.parametrize("background", [ground().T, VIDEO[1:], ground() * np.inf, "still.png"])
def test_segment_refuses_a_wrong_background(background):
    with pytest.raises(InputError, match="the background"):
        fastbg.segment(VIDEO, background)


def test_the_common_options_are_spelt_out():
    assert inspect.signature(fastbg.median).parameters["sensitivity"].default == 1
    assert "min_area:" in fastbg.median.__doc__
    with pytest.raises(TypeError, match="sensitivty"):
        fastbg.median(VIDEO, sensitivty=2)


def test_the_trails_in_a_rough_background_are_not_learnt_as_noise(footage):
    folder = footage / "scenes/peds"
    video, truth = fastbg.read(folder / "video.mp4"), np.load(folder / "truth.npz")
    masks = fastbg.segment(video, fastbg.cdmd(video).still)[truth["frames"]]
    assert fastbg.metrics.score(masks, truth["labels"]).f_measure > 0.74
