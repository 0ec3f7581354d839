"""What a user sees: the right masks, from the batch method and from the online one."""

import numpy as np
import pytest
from scipy import ndimage

import fastbg
from fastbg.datasets import KINDS, Scene
from tests.toys import (
    BACKGROUNDS,
    disc,
    f_measure,
    feed,
    film,
    found_share,
    ground,
    laps,
    repeated,
    square,
    strays,
)

#: Frames in which a causal model may still be finding out what the background is.
SETTLING = 20
grounds = pytest.mark.parametrize("kind", BACKGROUNDS)
noises = pytest.mark.parametrize("noise", [0, 2])


@pytest.fixture(params=["batch", "online"])
def masks_of(request):
    if request.param == "batch":
        return lambda video: fastbg.strpca(video).mask
    return lambda video: feed(fastbg.OnlineSTRPCA(), video)


@grounds
@noises
@pytest.mark.parametrize(("truth", "value"), [(laps(60), 230), (disc(60), 5)], ids=["sq", "disc"])
def test_a_moving_shape_is_found(masks_of, kind, noise, truth, value):
    masks = masks_of(film(ground(kind), truth, noise, value))
    assert f_measure(masks[SETTLING:], truth[SETTLING:]) > 0.9


@pytest.mark.parametrize("frames", [3, 5, 10, 20])
def test_a_very_short_clip_is_separated(frames):
    truth = square(np.linspace(2, 50, frames).astype(int))
    assert f_measure(fastbg.strpca(film(ground(), truth)).mask, truth) > 0.9


@pytest.mark.parametrize("side", [12, 16, 24, 32])
def test_very_small_frames_are_separated(side):
    truth = square([t % (side - 3) for t in range(40)], side, side, side=4, top=side // 3)
    video = film(ground("smooth", side, side), truth)
    assert f_measure(fastbg.strpca(video).mask, truth) > 0.8


@pytest.mark.parametrize("value", [0, 1, 128, 255])
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_a_constant_clip_is_empty(masks_of, value, dtype):
    assert masks_of(np.full((30, 48, 64), value, dtype)).sum() == 0


@grounds
@pytest.mark.parametrize("noise", [0, 0.5, 2, 10])
def test_an_empty_scene_is_empty(masks_of, kind, noise):
    assert masks_of(film(repeated(ground(kind), 60), noise=noise)).sum() == 0


def test_an_empty_scene_in_large_frames_is_empty(masks_of):
    assert masks_of(film(repeated(ground("smooth", 480, 640), 30))).sum() == 0


def test_white_on_black_is_found(masks_of):
    truth = laps(60)
    masks = masks_of(truth * np.uint8(255))
    assert f_measure(masks[SETTLING:], truth[SETTLING:]) > 0.9


def test_an_object_that_enters_a_black_scene_is_found(masks_of):
    truth = square([None] * 20 + list(range(0, 54, 2)))
    assert f_measure(masks_of(truth * np.uint8(255)), truth) > 0.9


@grounds
@noises
def test_an_object_in_the_first_frames_leaves_no_ghost(masks_of, kind, noise):
    truth = square([20] * 8 + [None] * 52)
    assert masks_of(film(ground(kind), truth, noise))[SETTLING + 8 :].sum() == 0


@grounds
@noises
@pytest.mark.parametrize("arrival", [0, 15, 30])
def test_an_object_that_rests_for_70_percent_stays_foreground(kind, noise, arrival):
    truth = square([26 + 3 * (min(t - arrival, 0) + max(t - arrival - 69, 0)) for t in range(100)])
    result = fastbg.strpca(film(ground(kind), truth, noise))
    assert (
        found_share(result.mask, truth)[truth.sum(axis=(1, 2))[truth.any((1, 2))] > 50].min() > 0.8
    )
    assert strays(result.mask, truth) == 0
    assert np.abs(result.still - ground(kind)).max() < 15


@grounds
@noises
@pytest.mark.parametrize("gain", [0.67, 1.2, 1.5])
def test_a_brightness_step_is_no_object(masks_of, kind, noise, gain):
    backgrounds = repeated(ground(kind), 60)
    backgrounds[30:] *= gain
    assert masks_of(film(backgrounds, noise=noise)).sum() == 0


@grounds
@noises
@pytest.mark.parametrize("edge", [0, 6], ids=["sharp", "soft"])
def test_a_ramp_over_half_the_frame_is_no_object(masks_of, kind, noise, edge):
    half = ndimage.gaussian_filter(1.0 * (np.arange(64) < 32), edge)
    gains = 1 + np.linspace(0, 0.5, 100)[:, None, None] * half
    assert masks_of(film(gains * ground(kind), noise=noise)).sum() == 0


@grounds
def test_objects_are_found_through_a_brightness_step(masks_of, kind):
    backgrounds, truth = repeated(ground(kind), 60), laps(60)
    backgrounds[30:] *= 1.4
    masks = masks_of(film(backgrounds, truth, value=10))
    assert f_measure(masks[SETTLING:], truth[SETTLING:]) > 0.9


@pytest.mark.parametrize("kind", ["smooth", "rough"])
@noises
@pytest.mark.parametrize("shift", [(0, 1), (2, -3), (-4, 4)])
@pytest.mark.parametrize("stop", [32, 60], ids=["returns", "stays"])
def test_a_jolt_gives_no_false_edges(masks_of, kind, noise, shift, stop):
    wide = ground(kind, 64, 80)
    backgrounds = repeated(wide[8:-8, 8:-8], 60)
    backgrounds[30:stop] = np.roll(wide, shift, (0, 1))[8:-8, 8:-8]
    assert masks_of(film(backgrounds, noise=noise)).sum() == 0


@grounds
@pytest.mark.parametrize("shape", [(48, 64), (240, 320), (480, 640)])
def test_a_faint_dot_is_found(masks_of, kind, shape):
    truth = square([None] * 10 + list(range(5, 55)), *shape, side=2)
    background = ground(kind, *shape)
    masks = masks_of(film(background, truth, noise=2, value=background + 16))
    assert np.mean(found_share(masks, truth) > 0) > 0.9
    assert strays(masks, truth) < 0.1 * truth.sum()


@pytest.mark.parametrize("kind", ["smooth", "rough"])
def test_a_cut_does_not_flood_the_masks(masks_of, kind):
    backgrounds = np.concatenate([repeated(ground(kind, seed=seed), 60) for seed in (0, 5)])
    truth = laps(120)
    masks = masks_of(film(backgrounds, truth))
    assert masks.mean(axis=(1, 2)).max() < 0.12
    assert f_measure(masks[60 + SETTLING :], truth[60 + SETTLING :]) > 0.9


@grounds
def test_a_light_switch_does_not_flood_the_masks(masks_of, kind):
    gains, truth = np.repeat([1, 0.25, 1], 60)[:, None, None], laps(180)
    masks = masks_of(film(gains * ground(kind), truth, noise=1, value=gains * 230))
    assert masks.mean(axis=(1, 2)).max() < 0.12
    for start in (60 + SETTLING, 120 + SETTLING):
        assert f_measure(masks[start : start + 30], truth[start : start + 30]) > 0.9


def test_an_object_on_a_pan_is_found():
    wide, truth = ground("smooth", 96, 128 + 80), laps(80, 96, 128, side=14)
    backgrounds = np.array([wide[:, t : t + 128] for t in range(80)])
    assert f_measure(fastbg.strpca(film(backgrounds, truth)).mask, truth) > 0.85


@pytest.mark.parametrize("shape", [(480, 640), (481, 643)])
@pytest.mark.parametrize("kind", ["flat", "rough"])
def test_large_frames_keep_exact_edges_and_a_sharp_background(kind, shape):
    truth = square([None] * 4 + list(range(1, 560, 27)), *shape, side=61, top=101)
    video = film(ground(kind, *shape), truth)
    model = fastbg.OnlineSTRPCA()
    online, result = [model.update(frame) for frame in video], fastbg.strpca(video)
    for masks in (result.mask, fastbg.median(video).mask, np.array([r.mask for r in online])):
        assert f_measure(masks, truth) > 0.98
    for picture in (result.still, result.background[-1], model.still, online[-1].background):
        assert np.abs(picture - ground(kind, *shape)).mean() < 2


@pytest.mark.parametrize("name", sorted(set(KINDS) - {"empty"}))
def test_each_generated_scene_is_separated(name):
    scene = Scene(100, 120, 160, **KINDS[name])
    assert f_measure(fastbg.strpca(scene.video).mask, scene.mask) > 0.75


@pytest.mark.parametrize("name", ["plain", "water", "step", "ramp", "clouds", "jitter", "ghost"])
def test_generated_scenes_are_separated_online(name):
    scene = Scene(150, 120, 160, **KINDS[name])
    assert f_measure(feed(fastbg.OnlineSTRPCA(), scene.video)[50:], scene.mask[50:]) > 0.75


@pytest.mark.parametrize("name", ["empty", "step", "ramp", "clouds", "jitter"])
def test_generated_scenes_without_objects_are_empty(masks_of, name):
    masks = masks_of(Scene(100, 120, 160, **KINDS[name] | {"objects": 0}).video)
    assert masks.sum() == 0


@pytest.mark.parametrize("shape", [(48, 64), (240, 320)])
def test_a_blank_noisy_scene_is_not_taken_to_move(shape):
    result = fastbg.strpca(film(repeated(ground("flat", *shape), 200)))
    assert all((shot.motions == np.eye(2, 3)).all() for shot in result._shots)
