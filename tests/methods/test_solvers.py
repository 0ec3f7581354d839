"""What every ADMM method promises its caller."""

import json
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastbg
from fastbg import ConvergenceWarning, InputError
from fastbg.datasets import Scene, planted
from fastbg.metrics import score

pytestmark = pytest.mark.filterwarnings("error::fastbg.ConvergenceWarning")

MATRIX_METHODS = ["pcp", "truncated_rpca", "wnnm", "gamma_rpca", "ellp_tv"]
NAMES = [*MATRIX_METHODS, "trpca", "strpca_admm"]
STREET = Scene(100, 48, 64)


@pytest.fixture(params=NAMES)
def solve(request):
    return getattr(fastbg, request.param)


def test_defaults_find_the_objects(solve):
    result = solve(STREET.video)
    assert result.converged
    assert result.method == solve.__name__
    assert score(result.mask, STREET.labels).f_measure > 0.8
    assert np.abs(result.background - STREET.background).mean() < 2
    np.testing.assert_allclose(result.background + result.foreground, STREET.video, atol=1e-4)
    assert json.loads(json.dumps(result.parameters)) == result.parameters
    assert max(result.history[-1].residual, result.history[-1].change) <= result.parameters["tol"]


def test_units_and_layout_do_not_matter(solve):
    video = STREET.video[:20, ::2, ::2, 0]
    expected = solve(video).background
    for scale, other in (16, video * np.uint16(16)), (1e-25, video * np.float32(1e-25)):
        np.testing.assert_allclose(solve(other).background / scale, expected, atol=0.3)
    last = solve(video.transpose(1, 2, 0), time_axis=-1).background
    np.testing.assert_array_equal(last.transpose(2, 0, 1), expected)


@pytest.mark.threads
def test_threads_do_not_change_the_result(solve):
    np.testing.assert_array_equal(*(solve(STREET.video[:60], threads=n).background for n in (1, 2)))


@pytest.mark.parametrize("value", [0, 77])
def test_a_constant_clip_is_all_background(solve, value):
    result = solve(np.full((12, 20, 24), value, np.uint8))
    assert result.converged
    np.testing.assert_allclose(result.background, value, atol=0.05)
    assert not result.mask.any()


def test_a_dot_on_black_is_all_foreground(solve):
    video = np.zeros((30, 24, 40), np.uint8)
    for t in range(30):
        video[t, 10:12, t : t + 2] = 200
    result = solve(video)
    assert result.converged
    assert np.abs(result.background).max() < 5


def test_nan_is_missing_data(solve):
    video = STREET.video.astype(np.float32)
    missing = np.random.default_rng(0).random(video.shape) < 0.1
    missing[5:12, 20:30, 30:50] = True
    video[missing] = np.nan
    video[:, 3, 4] = video[17] = np.nan  # a dead pixel and a lost frame
    before = video.copy()
    background = solve(video).background
    np.testing.assert_array_equal(video, before)
    assert np.isfinite(background).all()
    error = np.abs(background - STREET.background)
    assert error[missing].mean() < 3
    assert error[17].mean() < 6


@given(
    st.sampled_from(NAMES),
    st.tuples(st.integers(3, 17), st.integers(1, 17), st.integers(1, 17), st.integers(1, 4)),
    st.sampled_from(["u1", "i2", "f4", "f8"]),
)
def test_any_shape_keeps_a_still_scene(name, shape, dtype):
    still = np.random.default_rng(0).integers(50, 100, shape[1:]).astype(dtype)
    if still.size == 1 and name == "truncated_rpca":
        return
    result = getattr(fastbg, name)(np.broadcast_to(still, shape))
    assert result.background.shape == shape
    assert np.abs(result.foreground).mean() < 1


def test_channels_of_a_tensor_are_solved_alone():
    video = STREET.video[:16, :20, :30].astype(float)
    together = fastbg.trpca(video, sparsity=0.5, tol=1e-7).background
    alone = fastbg.trpca(video[..., 1], sparsity=0.5, tol=1e-7).background
    np.testing.assert_allclose(together[..., 1], alone, atol=0.5)


def test_the_whole_frame_search_is_a_window_as_large_as_the_frame():
    video = np.random.default_rng(0).random((8, 6, 7))
    whole, wide = (fastbg.strpca_admm(video, window=w).background for w in (None, 13))
    np.testing.assert_allclose(whole, wide, atol=1e-5)


def test_stopping_early_warns_at_the_callers_line(solve):
    with pytest.warns(ConvergenceWarning, match="raise max_iter") as caught:
        result = solve(STREET.video[:12], max_iter=3)
    assert (result.converged, len(result.history)) == (False, 3)
    assert caught[0].filename == __file__


def test_a_tolerance_past_float32_names_the_remedy():
    with pytest.warns(ConvergenceWarning, match="float64"):
        fastbg.pcp(planted(40, 60, rank=2).matrix.astype(np.float32), tol=1e-12, max_iter=80)


def test_a_background_stuck_at_zero_has_not_converged():
    with pytest.warns(ConvergenceWarning, match="raise sparsity"):
        assert not fastbg.pcp(STREET.video[:12], sparsity=0.01).converged


def test_progress_counts_up_to_its_total_and_can_cancel(solve):
    calls = []
    result = solve(STREET.video[:12], progress=lambda *call: calls.append(call))
    assert [done for done, _ in calls] == list(range(1, len(result.history) + 1))
    assert all(done <= total for done, total in calls)
    assert calls[-1][0] == calls[-1][1]
    with pytest.raises(ZeroDivisionError):
        solve(STREET.video[:12], progress=lambda *_: 1 / 0)


@pytest.mark.parametrize("rank", [12, 13, 500])
def test_a_rank_that_the_frames_cannot_support_is_refused(rank):
    with pytest.raises(InputError, match="rank below 12"):
        fastbg.truncated_rpca(STREET.video[:12], rank=rank)


@pytest.mark.parametrize("shape", [(20_000, 75), (75, 20_000)])
def test_memory_is_in_proportion_to_a_long_matrix(shape):
    matrix = planted(*shape, rank=2).matrix.astype(np.float32)
    fastbg.pcp(matrix[:70, :70])
    tracemalloc.start()
    fastbg.pcp(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * matrix.nbytes


def test_a_job_that_cannot_fit_is_refused(solve, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**28))
    with pytest.raises(InputError, match=r"fastbg\.stream"):
        solve(np.zeros((100, 500, 500), np.uint8))


@pytest.mark.parametrize(
    "options",
    [{"sparsity": 0}, {"tol": -1}, {"tol": np.nan}, {"max_iter": 0}, {"rho": 0.5}],
    ids=str,
)
def test_bad_shared_options(solve, options):
    with pytest.raises(InputError, match=next(iter(options))):
        solve(STREET.video[:5], **options)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("truncated_rpca", "rank", 0),
        ("truncated_rpca", "rank", 1.5),
        ("wnnm", "weight", 0),
        ("gamma_rpca", "cutoff", 1),
        ("ellp_tv", "p", 1.5),
        ("ellp_tv", "tv", -1),
        ("ellp_tv", "penalty", "l1"),
        ("strpca_admm", "window", 6),
        ("strpca_admm", "spatial", np.inf),
        ("strpca_admm", "mu0", 0),
    ],
)
def test_bad_own_options(name, option, value):
    with pytest.raises(InputError, match=option):
        getattr(fastbg, name)(STREET.video[:5], **{option: value})
