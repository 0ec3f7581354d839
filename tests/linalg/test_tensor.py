import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastbg import InputError
from fastbg.linalg import t_product, t_svd, t_svt, t_transpose, tensor_nuclear_norm
from tests.naive import solvers as naive

SHAPES = st.tuples(st.integers(1, 13), st.integers(1, 7), st.integers(1, 7))


def tensor(shape, dtype="d"):
    return (50 * np.random.default_rng(sum(shape)).random(shape)).astype(dtype)


def block_circulant(a):
    return np.block([[a[i - j] for j in range(len(a))] for i in range(len(a))])


@given(SHAPES, st.integers(1, 4), st.sampled_from("Bfd"))
def test_t_product_is_the_block_circulant_product(shape, columns, dtype):
    a, b = tensor(shape, dtype), tensor((shape[0], shape[2], columns), dtype)
    product = t_product(a, b)
    expected = block_circulant(a.astype(float)) @ b.reshape(-1, columns)
    assert product.dtype == ("d" if dtype == "d" else "f")
    np.testing.assert_allclose(product.reshape(-1, columns), expected, atol=1e-5 * expected.max())


@given(SHAPES)
def test_t_svd_is_orthogonal_diagonal_and_exact(shape):
    a = tensor(shape)
    u, s, v = t_svd(a)
    identity = np.zeros(s.shape)
    identity[0] = np.eye(min(shape[1:]))
    np.testing.assert_allclose(t_product(t_product(u, s), t_transpose(v)), a, atol=1e-10)
    np.testing.assert_allclose(t_product(t_transpose(u), u), identity, atol=1e-12)
    np.testing.assert_allclose(t_product(t_transpose(v), v), identity, atol=1e-12)
    np.testing.assert_array_equal(s, s * identity[0])
    assert np.trace(s[0]) == pytest.approx(tensor_nuclear_norm(a))


@given(SHAPES)
def test_the_norm_is_that_of_the_block_circulant_matrix_over_the_length(shape):
    a = tensor(shape)
    assert tensor_nuclear_norm(a) == pytest.approx(
        np.linalg.norm(block_circulant(a), "nuc") / len(a)
    )


@given(SHAPES, st.sampled_from([0, 20, 100, 1e6]))
def test_t_svt_matches_the_twin_and_keeps_its_input(shape, threshold):
    a = tensor(shape)
    np.testing.assert_allclose(t_svt(a, threshold), naive.t_svt(a, threshold), atol=1e-9)
    np.testing.assert_array_equal(a, tensor(shape))


def test_t_svt_is_the_proximal_step_of_the_norm():
    a = tensor((6, 4, 5))

    def cost(b):
        return 60 * tensor_nuclear_norm(b) + ((b - a) ** 2).sum() / 2

    best = t_svt(a, 60)
    assert all(cost(best) < cost(t_svt(a, other)) for other in (10, 58, 62, 360))


@pytest.mark.threads
def test_many_tiles_give_the_same_on_any_thread_count():
    a = tensor((31, 70, 83), "f")
    np.testing.assert_array_equal(t_svt(a, 900, threads=1), t_svt(a, 900))
    np.testing.assert_allclose(t_svt(a, 900), naive.t_svt(a, 900), atol=1e-3)


def test_time_may_come_last():
    a = tensor((5, 3, 4))
    last = a.transpose(1, 2, 0)
    for function in t_transpose, lambda x, **axis: t_svt(x, 30, **axis):
        np.testing.assert_array_equal(function(last, time_axis=-1), function(a).transpose(1, 2, 0))
    u, s, v = t_svd(last, time_axis=-1)
    rebuilt = t_product(t_product(u, s, time_axis=-1), t_transpose(v, time_axis=-1), time_axis=-1)
    np.testing.assert_allclose(rebuilt, last, atol=1e-10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: t_svd(np.ones((3, 3))), "three dimensions"),
        (lambda: t_svd(np.full((3, 3, 3), np.nan)), "NaN"),
        (lambda: t_svd(np.ones((3, 3, 3), complex)), "real numbers"),
        (lambda: t_svd(np.ones((3, 3, 3)), time_axis=1), "time_axis"),
        (lambda: t_svt(np.ones((3, 3, 3)), -1), "threshold"),
        (lambda: t_product(np.ones((3, 2, 4)), np.ones((3, 2, 4))), "no t-product"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
