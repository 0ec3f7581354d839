import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastbg import InputError
from fastbg.datasets import KINDS, Scene, planted


@given(
    st.lists(st.sampled_from(sorted(set(KINDS) - {"crowd"})), max_size=3),
    st.sampled_from([1, 2, 13, 47]),
    st.sampled_from([1, 5, 61]),
    st.booleans(),
)
def test_any_part_is_drawn_as_in_the_whole(kinds, height, width, colour):
    options = {name: value for kind in kinds for name, value in KINDS[kind].items()}
    scene, twin = (Scene(7, height, width, colour=colour, **options) for _ in range(2))
    assert scene.video.shape == (7, height, width, 3)[: 3 + colour] == scene.background.shape
    video, labels = twin.render(3, 99)
    np.testing.assert_array_equal(video, scene.video[3:])
    np.testing.assert_array_equal(labels, scene.labels[3:])
    np.testing.assert_array_equal(list(twin), scene.video)


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"rain", "soft_shadows"}))
def test_the_video_leaves_its_background_just_where_the_labels_say(kind):
    scene = Scene(12, 120, 160, noise=0, **KINDS[kind])
    changed = (scene.video != scene.background).any(axis=-1)
    assert changed[scene.mask].sum() >= 0.99 * scene.mask.sum()
    marked = np.pad(scene.labels > 0, ((0, 0), (3, 3), (3, 3)))
    near = np.lib.stride_tricks.sliding_window_view(marked, (7, 7), (1, 2)).any(axis=(3, 4))
    assert (changed & ~near).mean() < 1e-3
    assert scene.mask.any() == (kind != "empty")


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"plain"}))
def test_every_kind_differs_from_the_plain_scene(kind):
    assert (Scene(6, 60, 80, **KINDS[kind]).video != Scene(6, 60, 80).video).any()


def test_noise_has_its_deviation_and_is_new_in_each_frame():
    scene = Scene(20, 60, 80, objects=0, noise=5, colour=False)
    noise = (scene.video - scene.still.astype(float)).reshape(20, -1)
    assert noise.std() == pytest.approx(5, rel=0.02)
    assert np.abs(np.corrcoef(noise) - np.eye(20)).max() < 0.1


def test_an_object_rests_for_just_the_time_given():
    mask = Scene(100, 60, 80, objects=1, rest=(0.2, 0.7)).mask
    assert mask[20].any()
    assert (mask[20:71] == mask[20]).all()
    assert (mask[18] != mask[20]).any() and (mask[72] != mask[20]).any()


def test_a_dot_has_its_exact_size_and_contrast():
    scene = Scene(20, 100, 100, objects=1, object_size=0.02, contrast=16, noise=0, colour=False)
    assert (scene.mask.sum(axis=(1, 2)) == 4).all()
    np.testing.assert_array_equal(scene.video - scene.still, 16 * scene.mask)


def test_a_crowd_covers_most_of_the_frame():
    assert Scene(10, 60, 80, **KINDS["crowd"]).mask.mean() > 0.5


@pytest.mark.parametrize("bad", [{"frames": 0}, {"shadow": 2}, {"zoom": 0.5}, {"rest": (1, 0)}])
def test_bad_options_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Scene(**bad)


def test_a_planted_matrix_has_its_rank_and_errors():
    matrix, low_rank, sparse = planted(50, 40, rank=3, corrupt=0.1)
    assert np.linalg.matrix_rank(low_rank) == 3
    assert np.count_nonzero(sparse) == 200
    np.testing.assert_array_equal(matrix, low_rank + sparse)
