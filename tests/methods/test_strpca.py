import pickle

import numpy as np
import pytest

import fastbg
from fastbg import InputError
from fastbg.datasets import KINDS, Scene
from fastbg.linalg.graphs import FrameGraph, WindowGraph
from fastbg.linalg.lowrank import TubalStep
from tests.films import crossing
from tests.toys import f_measure, film, found_share, ground, laps, repeated, square, strays

VIDEO, TRUTH = crossing()
CLOUDY = Scene(60, 60, 80, **KINDS["clouds"])


@pytest.mark.parametrize("name", ["plain", "step", "clouds", "jitter", "pan", "switch"])
def test_the_background_is_the_scene_without_its_objects(name):
    scene = Scene(60, 120, 160, **KINDS[name])
    result = fastbg.strpca(scene.video)
    errors = np.abs(result.background - scene.background)
    assert np.median(errors) < 3
    assert np.median(errors[scene.mask]) < 5
    np.testing.assert_allclose(result.background + result.foreground, scene.video, atol=1e-4)


@pytest.mark.parametrize(("dtype", "floats"), [("u1", "f4"), ("f4", "f4"), ("f8", "f8")])
def test_results_have_the_shape_and_units_of_the_video(dtype, floats):
    result = fastbg.strpca(film(ground(), laps(40)).astype(dtype))
    assert result.background.dtype == result.foreground.dtype == result.still.dtype == floats
    assert result.background.shape == result.mask.shape == (40, 48, 64)
    assert np.abs(result.still - ground()).mean() < 1


@pytest.mark.parametrize("value", [0, 7, -3.5])
def test_a_constant_clip_is_all_background(value):
    result = fastbg.strpca(np.full((10, 20, 30), value))
    np.testing.assert_allclose(result.background, value, atol=1e-3)
    np.testing.assert_allclose(result.still, value, atol=1e-3)


def test_the_background_fills_in_what_is_sometimes_missing():
    video = film(ground(), laps(40)).astype(np.float32)
    video[np.random.default_rng(0).random(video.shape) < 0.1] = np.nan
    assert np.abs(fastbg.strpca(video).background - ground()).max() < 12


@pytest.mark.parametrize("video", [VIDEO, VIDEO[..., 0]], ids=["colour", "grey"])
def test_time_may_be_last(video):
    first = fastbg.strpca(video, shadows=True)
    last = fastbg.strpca(np.moveaxis(video, 0, -1), time_axis=-1, shadows=True)
    for name in ("mask", "shadow", "background", "foreground"):
        np.testing.assert_array_equal(np.moveaxis(getattr(last, name), -1, 0), getattr(first, name))
    np.testing.assert_array_equal(last.still, first.still)


def test_a_result_pickles_even_with_a_callback():
    result = fastbg.strpca(VIDEO, progress=lambda done, total: None)
    copy = pickle.loads(pickle.dumps(result))
    for name in ("mask", "background", "still"):
        np.testing.assert_array_equal(getattr(copy, name), getattr(result, name))
    assert (copy.parameters, copy.history) == (result.parameters, result.history)


@pytest.mark.parametrize("frames", [1, 2, 20])
def test_history_reveals_an_object_that_never_moves(frames):
    truth = square([None] * 40 + [20] * frames)
    video = film(ground(), truth)
    masks = fastbg.strpca(video[40:], history=video[:40]).mask
    assert f_measure(masks, truth[40:]) > 0.9


def test_history_of_another_scene_is_ignored():
    truth = laps(30)
    other = film(repeated(ground(seed=7), 60))
    assert f_measure(fastbg.strpca(film(ground(), truth), history=other).mask, truth) > 0.9


def test_an_empty_history_is_none():
    masks = fastbg.strpca(VIDEO, history=VIDEO[:0]).mask
    np.testing.assert_array_equal(masks, fastbg.strpca(VIDEO).mask)


@pytest.mark.parametrize("history", [VIDEO[:, 1:], VIDEO[..., 0], VIDEO / 255])
def test_history_must_be_like_the_video(history):
    with pytest.raises(InputError, match="history"):
        fastbg.strpca(VIDEO, history=history)


def test_cast_shadows_are_told_from_objects():
    scene = Scene(100, 120, 160, **KINDS["hard_shadows"])
    plain, result = fastbg.strpca(scene.video), fastbg.strpca(scene.video, shadows=True)
    shadows = scene.labels == 50
    assert plain.shadow is None
    np.testing.assert_array_equal(result.mask, plain.mask)
    assert not (result.shadow & result.mask).any()
    assert result.shadow[shadows].mean() > 0.5 > result.mask[shadows].mean()
    assert result.shadow[scene.mask].mean() < 0.1


def test_a_dark_object_is_no_shadow():
    truth = laps(40, side=14)
    assert f_measure(fastbg.strpca(film(ground(), truth, value=45)).mask, truth) > 0.8


def test_min_area_drops_only_smaller_objects():
    small, large = laps(40, side=4, top=4), laps(40, top=30)
    video = film(ground(), small | large)
    everything, masks = fastbg.strpca(video).mask, fastbg.strpca(video, min_area=50).mask
    assert found_share(everything, small).min() > 0.5
    assert not masks[:, :20].any()
    np.testing.assert_array_equal(masks[:, 20:], everything[:, 20:])
    assert not fastbg.strpca(video, min_area=10**30).mask.any()


def test_sensitivity_finds_fainter_objects():
    strong, faint = laps(40, top=4), laps(40, top=30)
    video = film(ground() + 10 * faint, strong)
    shares = [fastbg.strpca(video, sensitivity=s).mask[faint].mean() for s in (0.2, 1, 3)]
    assert shares == sorted(shares)
    assert shares[0] < 0.1 < 0.8 < shares[-1]


def test_stabilize_is_what_copes_with_shake():
    wide, truth = ground("smooth", 112, 144), laps(60, 96, 128)
    corners = np.random.default_rng(0).integers(5, 12, (60, 2))
    views = np.array([wide[y : y + 96, x : x + 128] for y, x in corners])
    video = film(views, truth, value=135)
    steadied, raw = (fastbg.strpca(video, stabilize=choice).mask for choice in (True, False))
    assert f_measure(steadied, truth) > max(0.85, f_measure(raw, truth) + 0.05)
    assert strays(steadied, truth) < 0.02 * truth.sum()


@pytest.mark.parametrize("cut", [37, 50, 64])
def test_shots_end_at_the_cut(cut):
    pictures = [repeated(ground("rough"), cut), repeated(ground("smooth", seed=3)[::-1], 100 - cut)]
    pictures[1] = pictures[1] * np.linspace(0.3, 1.7, 64)
    result = fastbg.strpca(film(np.concatenate(pictures), laps(100)))
    assert result.shots == [range(cut), range(cut, 100)]


def test_progress_rises_to_the_total():
    calls = []
    fastbg.strpca(np.tile(VIDEO, (5, 1, 1, 1)), progress=lambda *call: calls.append(call))
    assert len(calls) > 2
    assert calls == sorted(calls)
    assert calls[-1] == (200, 200)


def test_raising_in_progress_cancels_and_does_no_harm():
    def cancel(done, total):
        if done:
            raise KeyboardInterrupt

    expected = fastbg.strpca(VIDEO).mask
    with pytest.raises(KeyboardInterrupt):
        fastbg.strpca(VIDEO, progress=cancel)
    np.testing.assert_array_equal(fastbg.strpca(VIDEO).mask, expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("sparsity", value) for value in (0, np.nan)],
        *[("spatial", value) for value in (-1, np.nan)],
        *[("temporal", value) for value in (-1, np.inf)],
        *[("neighbours", value) for value in (0, 2.5)],
        *[("patch_size", value) for value in (0, 1.5)],
        *[("window", value) for value in (-3, 1, 4)],
        *[("max_iter", value) for value in (0, 2.5)],
        ("tol", -1),
    ],
)
def test_a_bad_solver_option_is_named(name, value):
    with pytest.raises(InputError, match=name):
        fastbg.strpca(VIDEO, **{name: value})


@pytest.mark.parametrize("name", ["neighbours", "patch_size", "window"])
def test_graphs_may_be_larger_than_the_lighting(name):
    assert f_measure(fastbg.strpca(VIDEO, **{name: 41}).mask, TRUTH) > 0.9


@pytest.mark.parametrize(
    ("owner", "name"), [(TubalStep, "__call__"), (WindowGraph, "of"), (FrameGraph, "of")]
)
def test_the_t_svt_and_both_graphs_run_by_default(monkeypatch, owner, name):
    def reached(*args, **kwargs):
        raise LookupError("reached")

    monkeypatch.setattr(owner, name, reached)
    with pytest.raises(LookupError, match="reached"):
        fastbg.strpca(VIDEO)


@pytest.mark.parametrize("option", [{"spatial": 0}, {"temporal": 0}, {"sparsity": 4}])
def test_each_term_of_the_objective_shapes_the_background(option):
    usual, changed = fastbg.strpca(CLOUDY.video), fastbg.strpca(CLOUDY.video, **option)
    assert np.abs(usual.background - changed.background).max() > 0.1
    assert option.items() <= changed.parameters.items()


def test_convergence_is_reported():
    done, stopped = fastbg.strpca(CLOUDY.video), fastbg.strpca(CLOUDY.video, max_iter=2, tol=1e-9)
    assert done.converged
    assert done.history[-1].residual <= done.parameters["tol"]
    assert (stopped.converged, len(stopped.history)) == (False, 2)
