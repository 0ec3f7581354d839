import gc
import sys
import tracemalloc

import numpy as np
import pytest

import fastbg
from fastbg import InputError, OnlineSTRPCA
from fastbg.datasets import KINDS, Scene
from fastbg.scene.online_solver import OnlineSolver
from tests.toys import (
    BACKGROUNDS,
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

TRUTH = laps(100)
VIDEO = film(ground(), TRUTH)
grounds = pytest.mark.parametrize("kind", BACKGROUNDS)


def parked(before, frames):
    """Return the masks of a square that comes after `before` frames, and stays."""
    return square([None] * before + [min(3 * t - 9, 27) for t in range(frames)])


def test_a_result_outlives_later_updates_and_the_cameras_buffer():
    eager, lazy, buffer = OnlineSTRPCA(), OnlineSTRPCA(), np.empty_like(VIDEO[0])
    expected, kept = [], []
    for frame in VIDEO:
        result = eager.update(frame)
        expected.append([np.array(x) for x in (result.mask, result.background, result.foreground)])
        buffer[:] = frame
        kept.append(lazy.update(buffer))
    for result, arrays in zip(kept, expected, strict=True):
        np.testing.assert_array_equal([result.mask, result.background, result.foreground], arrays)
    np.testing.assert_allclose([r.background + r.foreground for r in kept], VIDEO, atol=1e-4)
    assert np.abs(kept[-1].background - ground()).mean() < 1
    assert np.abs(lazy.still - ground()).mean() < 1


@grounds
@pytest.mark.parametrize("empty", [1, 3, 10])
def test_masks_are_right_from_the_first_frames(kind, empty):
    truth = square([None] * empty + list(range(0, 54, 3)))
    assert f_measure(feed(OnlineSTRPCA(), film(ground(kind), truth)), truth) > 0.9


@grounds
@pytest.mark.parametrize("stay", [1, 30, 100, 300])
def test_a_first_frame_ghost_clears_once_the_object_leaves(kind, stay):
    truth = square([20] * stay + list(range(23, 64, 3)) + [None] * 40)
    model = OnlineSTRPCA()
    assert not feed(model, film(ground(kind), truth))[-15:].any()
    assert np.abs(model.still - ground(kind)).max() < 15


@grounds
@pytest.mark.parametrize("before", [10, 60])
def test_a_stopped_object_is_held_by_default(kind, before):
    truth = parked(before, 500)
    masks = feed(OnlineSTRPCA(), film(ground(kind), truth))
    assert found_share(masks, truth)[15:].min() > 0.8


@grounds
@pytest.mark.parametrize("hold", [30, 200])
def test_moved_furniture_is_absorbed_after_the_hold(kind, hold):
    truth = square([None] * 60 + [27] * (hold + 60))
    model = OnlineSTRPCA(hold=hold)
    masks = feed(model, film(ground(kind), truth))
    assert found_share(masks, truth)[: hold - 8].min() > 0.8
    assert not masks[60 + hold + 16 :].any()
    assert model.still[truth[-1]].min() > 190


@pytest.mark.parametrize("age", [1, 10, 60])
def test_a_frozen_model_holds_an_object_until_it_thaws(age):
    truth = parked(age, 500)
    video, model = film(ground(), truth), OnlineSTRPCA(hold=20)
    feed(model, video[:age])
    model.frozen = True
    masks = feed(model, video[age:])
    assert found_share(masks, truth[age:])[15:].min() > 0.8
    assert strays(masks, truth[age:]) == 0
    model.frozen = False
    assert not feed(model, video[-100:])[-1].any()


def test_a_frozen_model_learns_nothing():
    model = OnlineSTRPCA()
    feed(model, VIDEO)
    model.frozen, still = True, model.still
    feed(model, film(repeated(ground(seed=4), 70)))
    np.testing.assert_array_equal(model.still, still)


@grounds
@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("source", ["picture", "floats", "strpca", "median"])
def test_a_start_reveals_what_is_there_from_the_first_frame(kind, frozen, source):
    earlier = film(ground(kind), laps(40), seed=5)
    start = {
        "picture": lambda: film(ground(kind), seed=5),
        "floats": lambda: ground(kind),
        "strpca": lambda: fastbg.strpca(earlier),
        "median": lambda: fastbg.median(earlier),
    }[source]()
    truth = square([20] * 100)
    masks = feed(OnlineSTRPCA(start, frozen=frozen), film(ground(kind), truth))
    assert found_share(masks, truth).min() > 0.8
    assert strays(masks, truth) == 0


@pytest.mark.parametrize("black", [1, 10, 60])
def test_a_camera_that_starts_black_recovers(black):
    model = OnlineSTRPCA()
    feed(model, np.zeros_like(VIDEO[:black]))
    assert f_measure(feed(model, VIDEO)[30:], TRUTH[30:]) > 0.9


def test_dawn_is_followed():
    gains, truth = np.geomspace(1, 40, 1500)[:, None, None], laps(1500)
    video = gains * np.where(truth, 230, ground())
    video += np.random.default_rng(0).normal(0, 2, video.shape)
    masks = feed(OnlineSTRPCA(), video.astype(np.uint16))
    assert (
        min(f_measure(masks[t : t + 100], truth[t : t + 100]) for t in range(100, 1500, 100)) > 0.85
    )


def test_min_area_and_sensitivity_apply():
    assert not feed(OnlineSTRPCA(min_area=400), VIDEO).any()
    assert not feed(OnlineSTRPCA(sensitivity=0.01), VIDEO).any()


@pytest.mark.parametrize("form", ["closed", "gradient"])
@pytest.mark.parametrize("modes", [(3,), (1,), (2, 1, 3)])
def test_each_form_of_the_solver_runs_under_clouds(monkeypatch, form, modes):
    used, step = set(), OnlineSolver.step
    monkeypatch.setattr(OnlineSolver, "step", lambda *args: used.add(args[-1]) or step(*args))
    scene = Scene(150, 120, 160, **KINDS["clouds"])
    masks = feed(OnlineSTRPCA(basis_update=form, modes=modes), scene.video)
    assert f_measure(masks[50:], scene.mask[50:]) > 0.75
    assert used == {(form, tuple(sorted(modes)))}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("hold", value) for value in (0, np.nan)],
        *[("modes", value) for value in ((), (0,), (3, 4), 3)],
        ("basis_update", "newton"),
        ("sensitivity", 0),
        ("min_area", -1),
        ("data_range", -1),
        ("threads", 0),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(InputError, match=name):
        OnlineSTRPCA(**{name: value})


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_a_wrong_frame_is_refused_and_leaves_no_trace(dtype):
    video, model = VIDEO.astype(dtype), OnlineSTRPCA()
    never = [
        video[:5, ..., None],
        video[0, 0],
        video[0, :0],
        video[0] + np.inf,
        video[0] * 1j,
        None,
    ]
    for frame in never:
        with pytest.raises(InputError, match="frame"):
            model.update(frame)
    masks = feed(model, video[:30])
    for frame in [*never, video[0].T, video[0, ..., None], video[0].astype(np.uint16)]:
        with pytest.raises(InputError, match="frame"):
            model.update(frame)
    masks = np.concatenate([masks, feed(model, video[30:])])
    np.testing.assert_array_equal(masks, feed(OnlineSTRPCA(), video))


def test_there_is_no_still_before_the_first_frame():
    with pytest.raises(InputError, match="no frame"):
        _ = OnlineSTRPCA().still


@pytest.mark.exhaustive
def test_memory_is_flat_over_ten_thousand_frames_with_cuts():
    scenes = [film(ground("rough", 24, 32, seed), laps(500, 24, 32, top=4)) for seed in range(3)]
    model, sizes = OnlineSTRPCA(), []
    for lap in range(23):
        if lap == 11:  # tracing is slow, and the model's arrays are all renewed within 5 laps
            tracemalloc.start()
        feed(model, scenes[lap % 3])
        if lap in (16, 22):  # at the same step of its learning
            gc.collect()
            sys._clear_internal_caches()  # it fills slowly with the names that extensions look up
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] < sizes[0] + 30_000
