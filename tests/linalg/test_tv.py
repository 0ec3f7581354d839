import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastbg.linalg.tv import TotalVariation
from tests.naive import solvers as naive

pytestmark = pytest.mark.threads


@given(st.integers(1, 3), st.integers(1, 19), st.integers(1, 19), st.sampled_from("fd"))
def test_steps_match_the_twin_as_the_dual_carries_over(frames, height, width, dtype):
    video = np.random.default_rng(0).random((frames, height, width)).astype(dtype)
    planes = video[:, None]
    term, prox = TotalVariation(planes, 0.2), naive.tv_prox(video, 0.2)
    multiplier, blended = np.zeros_like(video), np.empty_like(planes)
    for mu in (1.0, 2.0, 4.0):
        copy = prox(video - multiplier / mu, 1 / mu)
        multiplier += mu * (copy - video)
        error = term.update(planes, mu, 2 * mu)
        term.blend(planes, blended)
        np.testing.assert_allclose(error, ((copy - video) ** 2).sum(), rtol=1e-3, atol=1e-9)
        expected = (video + copy + multiplier / (2 * mu)) / 2
        np.testing.assert_allclose(blended[:, 0], expected, atol=1e-5)
