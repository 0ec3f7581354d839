import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastbg.kernels.shrink import soft, sparse_step
from tests.naive import solvers as naive

pytestmark = pytest.mark.threads


def test_soft_threshold():
    assert [soft(value, 1.0) for value in (-3.0, -1.0, 0.5, 2.5)] == [-2, 0, 0, 1.5]


@given(st.integers(1, 5), st.integers(1, 3), st.integers(1, 70), st.sampled_from("fd"))
def test_sparse_step_is_the_textbook_update(frames, channels, n, dtype):
    rng = np.random.default_rng(n)
    x, b, f, u, pull = rng.standard_normal((5, frames * channels, n)).astype(dtype)
    weights = rng.choice([0, 0.3, 1], (frames, n)).astype(dtype)
    each = weights.repeat(channels, axis=0)
    new = np.where(each > 0, 0.8 * naive.soft(x - b + u + 0.5 * pull, 0.7 * each), 0)
    error = np.where(each > 0, x - b - new, 0)
    moved = np.where(each > 0, new - f, x - b)
    filled = np.where(each > 0, x, b)
    expected_target = np.where(each > 0, x - new + 0.9 * (u + error), b)

    target, sums = x - f + u, np.empty((len(x), 3))
    sparse_step(x, b, f, target, weights, pull, np.array([0.7, 0.5, 0.8, 0.9], dtype), sums)

    np.testing.assert_allclose(f, new, atol=1e-5)
    np.testing.assert_allclose(target, expected_target, atol=1e-5)
    np.testing.assert_array_equal(x, filled)
    totals = np.stack([error**2, moved**2, new != 0], axis=-1).sum(axis=1)
    np.testing.assert_allclose(sums, totals, rtol=1e-4, atol=1e-6)
