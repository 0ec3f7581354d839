import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastbg.linalg.spectral import Shrinker, largest_singular_value, left_singular, soft

pytestmark = pytest.mark.usefixtures("one_blas_thread")


def svt(stack, step):
    u, s, vh = np.linalg.svd(stack, full_matrices=False)
    return (u * np.maximum(s - step, 0)[:, None]) @ vh


def random_stack(shape, dtype):
    parts = np.random.default_rng(0).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


@given(
    st.tuples(st.integers(1, 4), st.integers(1, 23), st.integers(1, 23)),
    st.sampled_from("fdFD"),
    st.sampled_from([0.0, 0.5, 4.0, 100.0]),
    st.booleans(),
)
def test_exact_shrinking_is_svt(shape, dtype, step, in_place):
    stack = random_stack(shape, dtype)
    expected, out = svt(stack, step), stack if in_place else np.empty_like(stack)
    Shrinker(stack, soft, tol=0)(stack, step, out)
    np.testing.assert_allclose(out, expected, atol=1e-4 if dtype in "fF" else 1e-10)


@pytest.mark.parametrize(("shape", "dtype"), [((60, 70), "F"), ((70, 60), "F"), ((60, 4400), "f")])
def test_tracking_follows_ranks_that_differ_and_jump(shape, dtype):
    u, _, vh = np.linalg.svd(random_stack((5, *shape), dtype), full_matrices=False)
    ranks = np.array([1, 40, 0, 9, 1])
    values = np.where(np.arange(60) < ranks[:, None], np.linspace(30, 10, 60), 0.05)
    stack = ((u * values[:, None]) @ vh).astype(dtype)
    shrink, out = Shrinker(stack, soft, tol=1e-4), np.empty_like(stack)
    for step, expected_ranks in (50.0, 0 * ranks), (1.0, ranks), (50.0, 0 * ranks), (2.0, ranks):
        shrink(stack, step, out)
        np.testing.assert_array_equal(np.count_nonzero(shrink.values, axis=1), expected_ranks)
        np.testing.assert_allclose(out, svt(stack, step), atol=1e-3)


@pytest.mark.parametrize("exact", [True, False])
def test_values_far_below_a_bright_still_survive_single_precision(exact):
    rng = np.random.default_rng(0)
    stack = (rng.random(30_000) + 1e-4 * rng.standard_normal((1, 20, 30_000))).astype(np.float32)
    expected = np.linalg.svdvals(stack.astype(float))
    assert expected[0, -1] < 1e-4 * expected[0, 0]
    np.testing.assert_allclose(left_singular(stack, exact=exact)[0], expected, rtol=1e-2)


@pytest.mark.parametrize("shape", [(1, 9), (40, 300), (300, 40)])
def test_largest_singular_value(shape):
    stack = random_stack((1, *shape), "f") + np.float32(0.5)
    assert largest_singular_value(stack) == pytest.approx(np.linalg.norm(stack[0], 2), rel=0.02)
