"""The function, the stream and the command give the same masks."""

import csv
import threading
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fastbg
from fastbg._core.clip import frame_ready
from fastbg.cli import main
from fastbg.datasets import Scene
from fastbg.io.video import VideoReader
from fastbg.scene.cuts import CutDetector
from tests.films import crossing, write_video
from tests.toys import f_measure, feed, film, found_share, ground, laps, square


def streamed(video, method="strpca", **options):
    return np.concatenate([part.mask for part in fastbg.stream(video, method, **options)])


def edited(scenes):
    """Return a film whose frames show these scenes, and its masks."""
    truth = laps(len(scenes))
    pictures = {scene: ground(seed=scene) for scene in set(scenes)}
    return film(np.array([pictures[scene] for scene in scenes]), truth), truth


def run(path, *options):
    assert main(["run", str(path), "-o", "out", "-q", *options]) == 0


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "third", [0, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in (1, 2))]
)
@pytest.mark.slow
def test_a_cut_floods_no_mask_wherever_it_falls(third):
    for at in [*range(1, 12), *range(28, 68), *range(85, 96)][third::3]:
        video, truth = edited([0] * at + [5] * (96 - at))
        masks = fastbg.strpca(video).mask
        assert np.array_equal(streamed(video, chunk=32), masks), at
        for found in masks, streamed(iter(video), chunk=32), feed(fastbg.OnlineSTRPCA(), video):
            assert found.mean(axis=(1, 2)).max() < 0.12, at
        assert f_measure(masks, truth) > 0.9, at


@pytest.mark.parametrize("length", [10, 20])
@pytest.mark.parametrize("scenes", [2, 100], ids=["alternating", "all new"])
def test_frequent_cuts_are_all_found(length, scenes):
    video, truth = edited([t // length % scenes for t in range(120)])
    result = fastbg.strpca(video)
    assert [shot.start for shot in result.shots] == list(range(0, 120, length))
    assert f_measure(result.mask, truth) > 0.9
    assert np.array_equal(streamed(video, chunk=25), result.mask)
    assert feed(fastbg.OnlineSTRPCA(), video).mean(axis=(1, 2)).max() < 0.12


@pytest.mark.exhaustive
def test_a_cut_between_real_scenes_floods_no_mask(footage):
    highway = fastbg.read(footage / "scenes/highway/video.mp4", start=500, stop=740)
    traffic = fastbg.read(footage / "scenes/traffic/video.mp4", stop=100)
    for at in range(207, 226, 2):
        masks = streamed(np.concatenate([highway[:at], traffic]))
        assert masks[: at + 25].mean(axis=(1, 2)).max() < 0.25, at  # a lorry comes after that


def test_run_gives_the_masks_of_the_call_in_memory():
    video = Scene(150, 120, 160, jitter=2.0, shadow=0.5).video
    run(write_video("a.mkv", video), "--save", "masks.npy", "--chunk", "16")
    assert np.array_equal(np.load("out/masks.npy"), fastbg.strpca(video).mask)


def test_an_animal_that_rests_first_is_seen_from_the_first_part():
    truth = square([20] * 240 + list(range(20, 50)) + [50] * 30)
    assert found_share(streamed(film(ground(), truth), chunk=20), truth).min() > 0.8


def test_each_real_fly_that_moves_has_a_row_in_nearly_every_frame(footage):
    run(footage / "files/flies.mp4", "--save", "objects")
    frames = {}
    with Path("out/objects.csv").open(encoding="utf-8-sig") as table:
        for row in csv.DictReader(table):
            tube = round((float(row["y"]) - 180) / 63.5), float(row["x"]) > 615
            frames.setdefault(tube, set()).add(row["frame"])
    assert sum(len(seen) > 0.95 * 1200 for seen in frames.values()) == 17
    assert len(frames) <= 18  # one more grooms itself without leaving its place


@pytest.mark.parametrize("method", ["strpca", "online"])
def test_the_saved_background_is_the_main_scenes(method):
    video, _ = edited([5] * 20 + [0] * 100 + [7] * 30)
    run(write_video("a.mkv", video, pixels="gray"), "--method", method, "--chunk", "10")
    assert np.abs(np.asarray(Image.open("out/background.png")) - ground(seed=0)).mean() < 2


@pytest.mark.parametrize("method", ["strpca", "online"])
def test_run_with_a_still_finds_what_never_moves(method):
    video, truth = crossing(40)
    Image.fromarray(np.median(video, axis=0).astype(np.uint8)).save("empty.png")
    video[:, 34:44, 20:30], truth[:, 34:44, 20:30] = (250, 30, 30), True
    options = "--still", "empty.png", "--method", method, "--save", "masks.npy"
    run(write_video("a.mkv", video), *options)
    assert f_measure(np.load("out/masks.npy"), truth) > 0.9


def test_online_parts_have_the_models_shadows():
    video, model = Scene(120, 120, 160, shadow=0.5).video, fastbg.OnlineSTRPCA()
    expected = np.array([model.update(frame).shadow for frame in video])
    assert expected.any()
    assert np.array_equal(
        np.concatenate([p.shadow for p in fastbg.stream(video, "online")]), expected
    )


@pytest.mark.threads
def test_a_large_shaking_file_gives_the_masks_of_the_call_in_memory(monkeypatch):
    """Its sample is loaded in several lanes, and a reader converts one frame at a time."""
    path = write_video("a.mp4", Scene(36, 600, 1000, jitter=4.0).video, "libx264", "yuv420p")
    expected = fastbg.strpca(fastbg.read(path), threads=1).mask
    convert, busy = VideoReader._picture, defaultdict(threading.Lock)

    def alone(reader, frame):
        assert busy[reader].acquire(blocking=False)
        time.sleep(0.003)
        picture = convert(reader, frame)
        busy[reader].release()
        return picture

    monkeypatch.setattr(VideoReader, "_picture", alone)
    assert expected.any()
    np.testing.assert_array_equal(streamed(path, threads=2), expected)


@pytest.mark.parametrize("length", [8, 20, 60])
def test_a_scene_that_slides_in_floods_the_masks_of_neither(length):
    truth, first = laps(400, 96, 128), ground("rough", 96, 128, seed=1)
    second = ground("rough", 96, 128, seed=2) * np.linspace(0.5, 1.2, 96)[:, None]
    covered = np.arange(128) < (np.arange(400)[:, None] - 120) * 128 / length
    result = fastbg.strpca(film(np.where(covered[:, None], second, first), truth))
    assert len(result.shots) == 2 and 120 < result.shots[1].start <= 128 + length
    for part in np.s_[:120], np.s_[128 + length :]:
        assert f_measure(result.mask[part], truth[part]) > 0.9


def test_a_scene_that_was_wiped_away_is_known_again():
    first, second = (ground("rough", 96, 128, seed) for seed in (1, 2))
    second = second * np.linspace(0.5, 1.2, 96)[:, None]
    covered = (
        np.arange(128) < np.interp(np.arange(360), [100, 140, 300, 301], [0, 128, 128, 0])[:, None]
    )
    cuts = CutDetector(stabilize=True, data_range=None, patience=96)
    video = film(np.where(covered[:, None], second, first), laps(360, 96, 128))
    scenes = [cuts.see(t, frame_ready(frame))[-1].scene for t, frame in enumerate(video)]
    assert scenes[0] == scenes[-1] != scenes[290]
