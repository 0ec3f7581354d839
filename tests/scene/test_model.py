"""The public `SceneModel`, and a known still."""

import numpy as np
import pytest

import fastbg
from fastbg import InputError, SceneModel
from tests.films import crossing
from tests.toys import f_measure, feed, film, found_share, ground, laps, repeated, square

VIDEO, TRUTH = crossing(80)


def saved(model, path):
    model.save(path)
    with np.load(path) as arrays:
        return {name: array.tobytes() for name, array in arrays.items()}


def test_it_is_the_model_of_strpca():
    result, model = fastbg.strpca(VIDEO), SceneModel.fit(VIDEO)
    assert np.array_equal(model.still, result.still)
    assert np.array_equal(model.detect(VIDEO).mask, result.mask)
    assert np.array_equal(result.model.detect(VIDEO).mask, result.mask)


def test_detect_changes_nothing_and_judges_each_frame_by_itself(tmp_path):
    model = SceneModel.fit(VIDEO[:50])
    before = saved(model, tmp_path / "a.npz")
    masks = model.detect(VIDEO[50:]).mask
    assert f_measure(masks, TRUTH[50:]) > 0.9
    assert np.array_equal(model.detect(VIDEO[:49:-1]).mask[::-1], masks)
    assert np.array_equal(model.detect(VIDEO[63:64]).mask[0], masks[13])
    assert saved(model, tmp_path / "a.npz") == before


def test_update_learns_and_leaves_copies_alone():
    model = SceneModel.fit(film(repeated(ground(), 30)), hold=20)
    copy, parked = model.copy(), film(ground(), square([20] * 80))
    found = model.update(parked).mask[:, 22, 25]
    assert found[:15].all() and not found[-15:].any()
    assert copy.detect(parked).mask[:, 22, 25].all()


def test_a_loaded_model_goes_on_exactly(tmp_path):
    model = fastbg.strpca(VIDEO[:40], sensitivity=1.5, sparsity=0.05).model
    model.save(tmp_path / "a.npz")
    loaded = SceneModel.load(tmp_path / "a.npz")
    lit = (VIDEO * (1 + np.arange(80)[:, None, None, None] * np.arange(64)[:, None] / 2e4)).clip(
        0, 255
    )
    for each in model, loaded:
        each.update(lit.astype(np.uint8))
    assert saved(loaded, tmp_path / "b.npz") == saved(model, tmp_path / "c.npz")


def test_frames_of_another_shape_are_refused():
    with pytest.raises(InputError, match="this model has"):
        SceneModel.fit(VIDEO).detect(VIDEO[:, :40])


@pytest.mark.parametrize("side", [6, 40])
def test_a_still_reveals_an_object_that_never_moves(side):
    picture, truth = ground("smooth", 96, 128), square([30] * 40, 96, 128, side=side)
    video, still = film(picture, truth), film(picture, seed=7)
    streamed = [part.mask for part in fastbg.stream(video, still=still, chunk=16)]
    for masks in fastbg.strpca(video, still=still).mask, np.concatenate(streamed):
        assert f_measure(masks, truth) > 0.9
    assert not fastbg.strpca(video).mask.any()


def test_a_still_of_another_scene_is_refused():
    with pytest.raises(InputError, match="does not show the video's scene"):
        fastbg.strpca(film(ground("rough"), laps(30)), still=ground("rough", seed=4))


@pytest.mark.parametrize("offset", [0, 500, 8000, 30000])
def test_the_reported_parameters_repeat_the_call(offset):
    video = film(ground(), laps(40)).astype(np.uint16) + np.uint16(offset)
    result = fastbg.strpca(video)
    assert np.array_equal(fastbg.strpca(video, **result.parameters).mask, result.mask)


@pytest.mark.parametrize("channels", [1, 3])
def test_depth_reveals_an_object_of_the_grounds_own_look(channels):
    truth = laps(60)
    seen = film(repeated(ground(), 60))[..., None].repeat(channels, 3)
    depth = np.where(truth, 2400, 3000) + np.random.default_rng(0).normal(0, 5, truth.shape)
    video = fastbg.read(seen if channels > 1 else seen[..., 0], depth=depth.astype(np.uint16))
    for masks in fastbg.strpca(video).mask, feed(fastbg.OnlineSTRPCA(), video):
        assert found_share(masks[20:], truth[20:]).mean() > 0.9
        assert f_measure(masks[20:], truth[20:]) > 0.9


def test_a_result_hands_its_model_to_the_online_method():
    result = fastbg.strpca(VIDEO)
    assert np.array_equal(feed(fastbg.OnlineSTRPCA(result, frozen=True), VIDEO), result.mask)


def test_a_frozen_model_changes_in_no_way(tmp_path):
    truth = laps(60)
    video = film(ground(), truth, noise=1, value=ground() + 10)
    model = fastbg.OnlineSTRPCA(fastbg.strpca(video), frozen=True)
    before, masks = saved(model, tmp_path / "a.npz"), feed(model, video)
    assert found_share(masks, truth).mean() > 0.8
    feed(model, [*(1.2 * video[:3]).astype(np.uint8), 0 * video[0], video[0, ::-1]])
    assert saved(model, tmp_path / "a.npz") == before
    assert np.array_equal(feed(model, video), masks)


@pytest.mark.parametrize("contrast", [-30, 30])
def test_a_plain_object_is_held_while_a_brighter_one_moves(contrast):
    parked, mover = square([None] * 60 + [20] * 240, top=30), laps(300, top=4)
    video = film(ground("flat") + contrast * parked, mover)
    assert found_share(feed(fastbg.OnlineSTRPCA(), video), parked).min() > 0.8


def test_a_frame_of_nan_is_passed_over_online():
    video = VIDEO.astype(np.float32)
    video[[0, 30]] = np.nan
    masks = np.concatenate([part.mask for part in fastbg.stream(video, "online")])
    assert not masks[[0, 30]].any()
    assert f_measure(masks[31:], TRUTH[31:]) > 0.9


def test_the_online_model_follows_a_pan():
    wide, truth = ground("smooth", 96, 128 + 150), laps(150, 96, 128, side=14)
    video = film(np.array([wide[:, t : t + 128] for t in range(150)]), truth)
    assert f_measure(feed(fastbg.OnlineSTRPCA(), video)[20:], truth[20:]) > 0.8
