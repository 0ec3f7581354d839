import tracemalloc

import numpy as np
import pytest

import fastbg
from fastbg import DamageWarning, InputError
from fastbg.methods.table import METHODS
from fastbg.metrics import score
from fastbg.scene.sampling import SPAN
from tests.films import crossing, write_video

VIDEO, TRUTH = crossing(61)


def joined(parts, name="mask"):
    return np.concatenate([getattr(part, name) for part in parts])


@pytest.mark.parametrize("method", METHODS)
def test_every_method_streams_even_a_last_chunk_of_one_frame(method):
    video, truth = crossing(61, width=200)  # wide, since DMD takes what repeats for background
    parts = list(fastbg.stream(video, method, chunk=30))
    assert [(part.start, part.stop) for part in parts] == [(0, 30), (30, 60), (60, 61)]
    assert score(joined(parts)[20:], truth[20:]).f_measure > 0.8
    assert np.allclose(joined(parts, "background") + joined(parts, "foreground"), video, atol=1e-3)
    assert parts[-1].still.shape == video.shape[1:]


def test_one_chunk_is_the_batch_result():
    (part,) = fastbg.stream(VIDEO, sensitivity=2.0)
    assert np.array_equal(part.mask, fastbg.strpca(VIDEO, sensitivity=2.0).mask)
    assert part.parameters["sensitivity"] == 2.0


def test_online_is_the_model_fed_frame_by_frame():
    model = fastbg.OnlineSTRPCA()
    results = [model.update(frame) for frame in VIDEO]
    parts = list(fastbg.stream(VIDEO, "online", chunk=7))
    assert np.array_equal(joined(parts), [result.mask for result in results])
    model = fastbg.OnlineSTRPCA()
    assert np.array_equal(joined(parts, "background"), [model.update(f).background for f in VIDEO])


def test_a_model_of_ones_own_carries_over_from_one_file_to_the_next():
    model = fastbg.OnlineSTRPCA()
    halves = [joined(fastbg.stream(half, model)) for half in (VIDEO[:30], VIDEO[30:])]
    assert np.array_equal(np.concatenate(halves), joined(fastbg.stream(VIDEO, "online")))


def test_files_memory_maps_and_iterators_agree(tmp_path):
    np.save(tmp_path / "a.npy", VIDEO)
    expected = joined(fastbg.stream(VIDEO[4::2], chunk=12))
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    for source in write_video(tmp_path / "a.mkv", VIDEO), tmp_path / "a.npy", mapped, iter(VIDEO):
        parts = list(fastbg.stream(source, chunk=12, start=4, step=2))
        assert np.array_equal(joined(parts), expected)
        assert np.array_equal(joined(parts, "numbers"), np.arange(4, 61, 2))


@pytest.mark.parametrize("method", ["strpca", "median"])
def test_an_object_that_rests_through_a_whole_chunk_leaves_no_seam(method):
    video, truth = crossing(160)
    video[100:145, 34:44, 20:30], truth[100:145, 34:44, 20:30] = (250, 30, 30), True
    masks = joined(fastbg.stream(video, method, chunk=20))
    assert masks[100:145, 36:42, 22:28].all()
    assert score(masks, truth).f_measure > 0.9


@pytest.mark.slow
def test_a_car_that_parks_for_good_joins_the_background():
    video, _ = crossing(3 * SPAN, 24, 32)
    video[500:, 19:, 20:30] = video[500:, 19:, 20:30] // 4 + np.uint8([180, 0, 0])
    parked = joined(fastbg.stream(video, chunk=250))[:, 21, 25]
    assert parked[500:SPAN].all() and not parked[2 * SPAN :].any()


def test_day_turns_into_night_without_false_objects():
    video, truth = crossing(900)
    dimmed = (video * np.linspace(1, 0.3, 900)[:, None, None, None]).astype(np.uint8)
    assert score(joined(fastbg.stream(dimmed, chunk=100)), truth).f_measure > 0.9


@pytest.mark.parametrize("at", [100, 130])
def test_a_scene_cut_does_not_flood_the_masks(at):
    video, truth = crossing(250)
    video[at:], truth[at:] = (part[at:, ::-1, ::-1] for part in crossing(250, seed=1))
    masks = joined(fastbg.stream(video, chunk=50))
    assert masks.mean(axis=(1, 2)).max() < 0.15
    assert score(masks, truth).f_measure > 0.85


@pytest.mark.slow
def test_memory_is_flat_over_ten_thousand_frames():
    def peak(frames):
        tracemalloc.start()
        for part in fastbg.stream((VIDEO[t % 54] for t in range(frames)), chunk=250):
            assert part.mask.any()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(500)  # compiles
    assert peak(10_000) < 1.1 * peak(1000)


def test_progress_counts_frames_and_can_cancel():
    calls = []
    list(fastbg.stream(VIDEO, chunk=30, progress=lambda *call: calls.append(call)))
    assert calls == sorted(calls) and calls[-1] == (61, 61)
    with pytest.raises(ZeroDivisionError):
        list(fastbg.stream(VIDEO, chunk=30, progress=lambda *_: 1 / 0))


def test_damage_is_reported_after_the_readable_parts(tmp_path):
    path = write_video(tmp_path / "a.mkv", VIDEO)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(DamageWarning, match="cut short"):
        assert 25 < len(joined(fastbg.stream(path, chunk=10))) < 35


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mog2"}, "one of strpca"),
        ({"method": len}, "pass a name"),
        ({"chunk": 2}, "4 or more"),
        ({"rank": 2}, "no option 'rank'"),
        ({"time_axis": -1}, "no option 'time_axis'"),
        ({"sensitivity": -1}, "above 0"),
    ],
)
def test_a_wrong_call_fails_at_once(options, message):
    with pytest.raises(InputError, match=message):
        fastbg.stream(VIDEO, **options)
