import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastbg.linalg.strpca import solve_strpca

QUICK = {"sparsity": 0.4, "patch_size": 3, "window": 5, "tol": 1e-3}


def lighting():
    t, y, x = np.ogrid[:32, :15, :20]
    return (0.2 * np.sin(t * np.pi / 8 + x / 6) * np.cos(y / 9))[..., None].astype(np.float32)


@given(
    st.tuples(st.integers(2, 13), st.integers(1, 17), st.integers(1, 17), st.sampled_from([1, 3])),
    st.sampled_from([0, 0.1]),
    st.sampled_from([0, 0.5, 1]),
)
def test_any_shape_and_any_share_of_missing_cells(shape, amplitude, known):
    rng = np.random.default_rng(0)
    data = amplitude * rng.standard_normal(shape, np.float32)
    data.flags.writeable = False
    low_rank = solve_strpca(data, weights=rng.random(shape[:3]) < known, max_iter=5, **QUICK)[0]
    assert (low_rank.shape, low_rank.dtype) == (shape, np.float32)
    assert np.abs(low_rank).max() <= 5 * amplitude


def test_a_dozen_iterations_split_lighting_from_an_object():
    data = lighting()
    for t in range(32):
        data[t, 5:8, t // 2 : t // 2 + 3] += 0.5
    low_rank = solve_strpca(data, max_iter=12, **QUICK).low_rank
    assert np.abs(low_rank - lighting()).mean() < 0.1 * np.abs(lighting()).mean()


def test_values_of_weight_zero_play_no_part():
    data, weights = lighting(), np.ones((32, 15, 20))
    weights[10:14, 4:9, 5:12] = 0
    clean = solve_strpca(data, weights=weights, max_iter=30, **QUICK).low_rank
    data[weights == 0] = 9
    np.testing.assert_array_equal(
        solve_strpca(data, weights=weights, max_iter=30, **QUICK)[0], clean
    )
    assert np.abs(clean - lighting())[weights == 0].mean() < 0.02


def test_the_guide_chooses_the_graphs():
    data = lighting() + np.random.default_rng(0).normal(0, 0.2, (32, 15, 20, 1)).astype(np.float32)
    own, same, other = (
        solve_strpca(data, guide=guide, max_iter=12, **QUICK).low_rank
        for guide in (None, data, lighting())
    )
    np.testing.assert_array_equal(own, same)
    assert np.abs(own - other).max() > 1e-3
