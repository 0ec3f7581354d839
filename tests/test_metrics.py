import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastbg import InputError
from fastbg.metrics import Score, mean_measures, score


def test_measures_follow_their_definitions():
    assert Score(hits=6, false_alarms=2, misses=4, rejections=88).measures() == pytest.approx(
        {
            "recall": 0.6,
            "specificity": 88 / 90,
            "fpr": 2 / 90,
            "fnr": 0.4,
            "pwc": 6.0,
            "precision": 0.75,
            "f_measure": 2 * 0.75 * 0.6 / 1.35,
        }
    )


def test_shadow_is_background_and_unknown_is_not_scored():
    labels = np.array([0, 50, 85, 170, 255], np.uint8)
    assert score(np.ones(5, bool), labels) == Score(hits=1, false_alarms=2)
    assert score(np.zeros(5, bool), labels) == Score(misses=1, rejections=2)


@given(st.integers(0, 99), st.integers(2, 40), st.sampled_from([1, 7, 131]))
def test_chunks_add_up_to_a_pixel_by_pixel_count(seed, frames, side):
    rng = np.random.default_rng(seed)
    masks = rng.random((frames, side, side)) < 0.4
    labels = rng.choice(np.array([0, 50, 85, 170, 255], np.uint8), masks.shape)
    fore, back = labels == 255, np.isin(labels, (0, 50))
    whole = Score(
        *(np.sum(m & t) for m, t in [(masks, fore), (masks, back), (~masks, fore), (~masks, back)])
    )
    assert score(masks, labels) == whole
    assert score(masks[:1], labels[:1]) + score(masks[1:], labels[1:]) == whole


@pytest.mark.parametrize("as_mask", [np.uint8, np.float32, lambda m: np.where(m, 255, 127)])
@pytest.mark.parametrize("as_truth", [np.asarray, np.uint8, np.float64, lambda m: m * 255])
def test_any_spelling_of_a_mask_scores_alike(as_mask, as_truth):
    masks, truth = np.array([1, 1, 0, 0, 0], bool), np.array([1, 0, 1, 0, 0], bool)
    assert score(as_mask(masks), as_truth(truth)) == Score(1, 1, 1, 2)


def test_empty_masks_are_right_only_for_an_empty_scene():
    assert Score(rejections=9).f_measure == Score(rejections=9).precision == 1
    assert Score(misses=1).f_measure == Score(misses=1).precision == 0
    assert Score(false_alarms=1).f_measure == 0


def test_means_weigh_videos_equally():
    scores = Score(hits=1000), Score(misses=1)
    assert mean_measures(s.measures() for s in scores)["f_measure"] == 0.5


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="shape"):
        score(np.zeros((2, 3)), np.zeros((3, 2)))
    with pytest.raises(InputError, match="not a label"):
        score(np.zeros(3), np.arange(3))


def test_stray_ones_in_masks_of_255_are_never_objects(tmp_path):
    from fastbg.evaluation.scoring import score_files

    truth = np.zeros((3, 600, 600), bool)
    truth[1, :9, :9] = True
    masks = truth * np.uint8(255)
    masks[:, -1] = 1
    np.save(tmp_path / "masks.npy", masks)
    np.save(tmp_path / "truth.npy", truth)
    assert score(masks, truth).f_measure == 1
    assert score_files(tmp_path / "masks.npy", tmp_path / "truth.npy").score == score(masks, truth)
