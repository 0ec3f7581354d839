import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastbg import InputError
from fastbg._core.threads import thread_limit
from fastbg.linalg import frame_graph, patch_graph
from fastbg.linalg.graphs import FrameGraph, WholeFrameGraph, WindowGraph, nearest
from tests.naive import graphs as naive

pytestmark = pytest.mark.threads


def noise(*shape):
    return np.random.default_rng(sum(shape)).random(shape)


def assert_same(ours, theirs):
    assert abs(ours - theirs).max() < 1e-5


@given(st.integers(1, 30), st.integers(1, 9), st.integers(1, 12))
def test_frame_graph_matches_the_twin(frames, width, k):
    video = noise(frames, 3, width, 2)
    assert_same(frame_graph(video, neighbours=k), naive.frame_graph(video, k))


@given(
    st.tuples(st.integers(1, 29), st.integers(1, 29), st.integers(1, 3)),
    st.integers(1, 12),
    st.sampled_from([1, 3]),  # mirrored patches of an even side tie at the border
    st.sampled_from([3, 5, 7, 11]),
)
def test_window_graph_matches_the_twin(shape, k, size, window):
    frame = noise(*shape)
    ours = patch_graph(frame, neighbours=k, patch_size=size, window=window)
    assert_same(ours, naive.window_graph(frame, k, size, window))


def test_default_patch_graph_matches_the_twin():
    frame = noise(37, 41)
    assert_same(patch_graph(frame), naive.window_graph(frame))


def test_whole_frame_graph_matches_the_twin_and_a_window_as_large():
    frame = noise(9, 11, 2)
    whole = patch_graph(frame, patch_size=4, window=None)
    assert_same(whole, naive.whole_frame_graph(frame, size=4))
    assert_same(whole, patch_graph(frame, patch_size=4, window=21))


@pytest.mark.parametrize("value", [0, 0.3])
def test_equal_distances_give_equal_weights_and_the_closest_pixels(value):
    adjacency = np.eye(15 * 15) - patch_graph(np.full((15, 15), value), neighbours=8).toarray()
    expected = np.zeros((15, 15))
    expected[6:9, 6:9], expected[7, 7] = 1 / 8, 0
    np.testing.assert_allclose(adjacency[7 * 15 + 7].reshape(15, 15), expected, atol=1e-6)
    equal_frames = frame_graph(np.full((4, 30, 50), value)).toarray()
    np.testing.assert_allclose(equal_frames, np.eye(4) * 4 / 3 - 1 / 3)


def test_an_outlier_in_a_flat_frame_keeps_its_edges():
    frame = np.zeros((60, 60))
    frame[30, 30] = 1
    laplacian = patch_graph(frame, patch_size=1)
    assert np.isfinite(laplacian.data).all()
    assert np.diff(laplacian.indptr).min() > 10


@pytest.mark.parametrize("scale", [1e-30, 255, 1e30])
def test_graphs_do_not_depend_on_the_units(scale):
    video = noise(12, 9, 10).astype(np.float32)
    assert_same(frame_graph(video * np.float32(scale)), frame_graph(video))
    assert_same(patch_graph(video[0] * np.float32(scale)), patch_graph(video[0]))


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize("kind", ["frames", "window", "whole"])
def test_products_are_the_matrices_on_any_thread_count(kind, dtype):
    shape = (13, 2, 7, 9) if kind == "whole" else (13, 2, 47, 53)
    video, values = noise(*shape).astype(dtype), noise(2, *shape)[0].astype(dtype)
    video[:, 0, 0, 0] = 1  # the public graphs then scale by 1, and round near ties alike
    build = {"frames": FrameGraph, "window": WindowGraph, "whole": WholeFrameGraph}[kind].of
    results = []
    for threads in 1, None:
        with thread_limit(threads):
            results.append(np.ones_like(values))
            build(video).add_neighbours(values, 0.5, results[-1])
    np.testing.assert_array_equal(*results)

    if kind == "frames":
        bent = naive.frame_graph(video) @ values.reshape(13, -1)
    else:
        window = None if kind == "whole" else 7
        laplacians = (patch_graph(frame.transpose(1, 2, 0), window=window) for frame in video)
        bent = np.stack([f.reshape(2, -1) @ g for f, g in zip(values, laplacians, strict=True)])
    np.testing.assert_allclose(results[0], 1 + 0.5 * (values - bent.reshape(shape)), atol=1e-5)


@pytest.mark.exhaustive  # PyNNDescent compiles for two minutes
def test_pynndescent_finds_nearly_every_neighbour_and_never_the_point_itself():
    points = noise(2100, 6).astype(np.float32)
    points[:30] = points[0]
    index, distances = nearest(points, 10, exact=None, seed=0)
    exact_distances = nearest(points, 10, exact=True, seed=0)[1]
    assert (index != np.arange(2100)[:, None]).all()
    np.testing.assert_allclose(
        np.linalg.norm(points[index] - points[:, None], axis=2), distances, atol=1e-5
    )
    assert (distances <= exact_distances[:, -1:] + 1e-6).mean() > 0.95


@pytest.mark.parametrize(
    "options", [{"window": 4}, {"window": 1}, {"neighbours": 0}, {"patch_size": 2.5}, {"seed": -1}]
)
def test_bad_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        patch_graph(noise(8, 8), **options)
