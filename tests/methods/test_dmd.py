import json
import pickle
import tracemalloc
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.harness import labelled
from fastbg import InputError, cdmd, dmd
from fastbg.datasets import Scene
from fastbg.methods.dmd.pixels import Pixels
from fastbg.methods.dmd.sketch import Sensing, Sketch
from fastbg.metrics import score
from tests.naive import dmd as naive

SENSING = get_args(Sensing)
RATES = np.array([0, -0.01 - 0.3j, -0.01 + 0.3j, 0.005 - 1.1j, 0.005 + 1.1j])
STREET = Scene(120, 60, 80)


def waves(frames=30, values=2100, noise=0.0):
    """A still picture and two waves, whose rates are known."""
    rng = np.random.default_rng(0)
    shapes = rng.standard_normal((3, values)) + 1j * rng.standard_normal((3, values))
    clean = (np.exp(np.outer(np.arange(frames), RATES[::2])) @ shapes).real
    return clean + noise * rng.standard_normal(clean.shape), shapes[0].real


def sensing_matrix(sketch, values):
    return sketch.measure(Pixels(np.eye(values)))[:-1].T


@pytest.mark.parametrize("sensing", SENSING)
@pytest.mark.parametrize("fit", ["median", "first"])
def test_cdmd_agrees_with_the_plain_algorithm(sensing, fit):
    frames = waves(values=300, noise=0.1)[0]
    target = frames[0] if fit == "first" else np.median(frames, axis=0)
    matrix = sensing_matrix(Sketch(sensing, 90, 5), 300)
    eigenvalues, still = naive.dmd(frames, matrix, target, 10)
    result = cdmd(frames, samples=90, sensing=sensing, seed=5, fit=fit)
    np.testing.assert_allclose(np.sort(result.eigenvalues), np.sort(eigenvalues), atol=1e-8)
    np.testing.assert_allclose(result.still, still, atol=1e-7)


@pytest.mark.parametrize("modes", [1, 2, 4])
def test_dmd_agrees_with_the_plain_algorithm(modes):
    frames = waves(values=300, noise=0.1)[0]
    still = naive.dmd(frames, np.eye(300), frames[0], modes)[1]
    np.testing.assert_allclose(dmd(frames, fit="first", modes=modes).still, still, atol=1e-7)


def test_dmd_agrees_with_pydmd():
    pydmd = pytest.importorskip("pydmd")
    frames = STREET.video[:40, ..., 0].reshape(40, -1).astype(float)
    theirs = pydmd.DMD(svd_rank=12, exact=True).fit(frames.T)
    ours = dmd(frames, rank=12)
    mine, its = np.argsort(ours.eigenvalues), np.argsort(theirs.eigs)
    np.testing.assert_allclose(ours.eigenvalues[mine], theirs.eigs[its], atol=1e-8)
    np.testing.assert_allclose(
        (ours.modes.T * ours.amplitudes)[:, mine],
        (theirs.modes * theirs.amplitudes)[:, its],
        atol=1e-5,
    )


@pytest.mark.parametrize("sensing", SENSING)
def test_every_sketch_keeps_lengths_and_finds_planted_modes(sensing):
    frames, still = waves()
    measured = Sketch(sensing, 1000, 0).measure(Pixels(frames))
    assert np.linalg.norm(measured[:-1]) == pytest.approx(np.linalg.norm(frames), rel=0.1)
    result = cdmd(frames, sensing=sensing, dt=0.5)
    np.testing.assert_allclose(result.frequencies, 2 * RATES, atol=1e-8)
    np.testing.assert_allclose((result.amplitudes[0] * result.modes[0]).real, still, atol=1e-7)
    rebuilt = result.amplitudes * result.eigenvalues**7 @ result.modes
    np.testing.assert_allclose(rebuilt, frames[7], atol=1e-7)


def test_the_srft_is_made_of_orthogonal_rows_of_equal_entries():
    halves = sensing_matrix(Sketch("srft", 16, 0), 4096)
    matrix = halves[:16] + 1j * halves[16:]
    np.testing.assert_allclose(abs(matrix), 1 / 4)
    np.testing.assert_allclose(matrix @ matrix.conj().T, 256 * np.eye(16), atol=1e-8)


def test_the_zero_mode_is_the_slowest_and_cross_validation_leaves_out_idle_modes():
    frames = waves(60, noise=0.1)[0]
    (zero,) = cdmd(frames, selection="zero").spectra
    assert np.flatnonzero(zero.coefficients).tolist() == [0]
    (chosen,) = cdmd(frames, samples=200, rank=50, selection="cv", fit="first").spectra
    assert 5 <= np.count_nonzero(chosen.coefficients) < 25


def test_evolving_modes_follow_a_drift_of_the_light():
    scene = Scene(100, 60, 80, objects=0, ramp=1.3)
    results = [cdmd(scene.video, dynamic=dynamic) for dynamic in (False, True)]
    fixed, evolving = (abs(result.background - scene.background).mean() for result in results)
    assert evolving < 1 < 3 < fixed
    np.testing.assert_allclose(results[1].still, results[1].background.mean(axis=0), atol=0.01)


@pytest.mark.parametrize("method", [dmd, cdmd])
def test_defaults_find_the_objects_and_leave_no_ghost(method):
    result = method(STREET.video)
    assert score(result.mask, STREET.mask).f_measure > 0.8
    paper = method(STREET.video, fit="first")
    ghost, papers_ghost = (abs(r.still - STREET.still)[STREET.mask[0]] for r in (result, paper))
    assert ghost.mean() < papers_ghost.mean() / 2
    assert json.loads(json.dumps(result.parameters))["modes"] == 10
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).mask, result.mask)


def test_each_batch_has_its_background_and_the_still_is_their_median():
    video = np.repeat([10, 50, 20], [7, 7, 8])[:, None, None] * np.ones((5, 6), np.uint8)
    calls = []
    result = cdmd(video, batch=10, progress=lambda *done: calls.append(done))
    assert [(s.start, s.stop) for s in result.spectra] == [(0, 7), (7, 14), (14, 22)]
    assert calls == [(7, 22), (14, 22), (22, 22)]
    np.testing.assert_allclose(result.background, video, rtol=1e-5)
    np.testing.assert_allclose(result.still, 20, rtol=1e-5)


@pytest.mark.threads
@given(
    st.sampled_from([dmd, cdmd]),
    st.sampled_from([(3, 1, 1), (4, 1, 37), (7, 41, 29), (13, 5, 3, 4), (5, 1301)]),
    st.sampled_from([np.uint8, np.uint16, np.int32, np.float32, np.float64]),
    st.sampled_from(["omp", "cv", "zero"]),
    st.booleans(),
)
def test_parts_sum_to_any_video_on_any_threads(method, shape, dtype, selection, dynamic):
    video = np.random.default_rng(0).integers(0, 200, shape[::-1]).astype(dtype).T
    options = {"selection": selection, "dynamic": dynamic, "batch": 6}
    result = method(video, **options)
    np.testing.assert_allclose(result.background + result.foreground, video, atol=1e-3)
    assert result.still.shape == result.modes.shape[1:] == shape[1:]
    assert result.still.dtype == np.float64 or dtype != np.float64
    alone = method(np.moveaxis(video, 0, -1), threads=1, time_axis=-1, **options)
    np.testing.assert_array_equal(alone.still, result.still)


@pytest.mark.parametrize("value", [0, 77])
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_constant_clip_is_all_background(value, dynamic):
    result = cdmd(np.full((10, 40, 40), value, np.uint8), dynamic=dynamic)
    np.testing.assert_allclose(result.background, value, rtol=1e-5)
    assert not result.mask.any()
    assert len(result.modes) == bool(value)


def test_a_dot_on_black_leaves_no_trail():
    video = np.zeros((30, 40, 40), np.uint8)
    video[range(30), 20, range(30)] = 255
    assert not cdmd(video).still.any()


@pytest.mark.parametrize("method", [dmd, cdmd])
def test_nan_is_missing(method):
    video = STREET.video.astype(np.float32)
    video[np.random.default_rng(0).random(video.shape) < 0.05] = video[7] = np.nan
    assert abs(method(video).still - method(STREET.video).still).mean() < 1


def test_what_is_never_seen_stays_missing_and_spoils_nothing():
    video = STREET.video.astype(np.float32)
    video[:60] = video[:, 3, 3] = np.nan
    result = cdmd(video, batch=60)
    np.testing.assert_array_equal(result.still, cdmd(video[60:]).still)
    assert np.isnan(result.still).sum() == 3
    assert result.mask[60:].any() and not result.mask[:60].any()


@pytest.mark.parametrize("sensing", SENSING[:2])
def test_the_video_is_never_copied(sensing):
    video = np.random.default_rng(0).integers(0, 255, (100, 480, 640), np.uint8)
    cdmd(video[:3])
    tracemalloc.start()
    assert cdmd(video, sensing=sensing).still.shape == (480, 640)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < video.nbytes / 3


@pytest.mark.parametrize(
    "bad",
    [
        {"rank": 10},
        {"rank": 5, "samples": 4},
        {"rank": 0.9},
        {"samples": 65},
        {"modes": 4, "rank": 3},
        {"sensing": "dense"},
        {"selection": "all"},
        {"batch": 1},
        {"dt": 0},
    ],
)
def test_what_the_data_cannot_support_is_refused(bad):
    with pytest.raises(InputError, match=f"^{next(iter(bad))} is"):
        cdmd(np.ones((10, 8, 8)), **bad)


@pytest.mark.parametrize(("name", "start"), [("highway", 800), ("ibm", 0)])
def test_defaults_score_well_on_ordinary_footage(footage, name, start):
    video, f_measure = labelled(footage / "scenes" / name, start, start + 200)
    assert min(f_measure(method(video).mask) for method in (dmd, cdmd)) > 0.75
