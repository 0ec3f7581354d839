"""Files that 0.1.0 wrote, from generated scenes. Never write them again."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fastbg
from fastbg import OnlineSTRPCA
from fastbg.cli import main
from tests.films import crossing
from tests.toys import f_measure, feed, film, ground, laps, square

HERE = Path(__file__).parent
VIDEO, TRUTH = crossing(130, 24, 32)


def test_a_settled_model_goes_on_finding_objects():
    """It saw 60 frames of `ground("smooth", 24, 32)`."""
    model, empty = OnlineSTRPCA.load(HERE / "model.npz"), ground("smooth", 24, 32)
    truth = laps(10, 24, 32, side=6, top=8)
    assert model.parameters["hold"] == 500
    assert np.abs(model.still - empty).mean() < 2  # the deviation of its noise
    assert f_measure(feed(model, film(empty, truth)), truth) > 0.9


def test_a_young_model_grows_up_and_recalls_its_former_scene():
    """It saw 70 frames of `VIDEO`, and then 7 of its negative, upside down."""
    model = OnlineSTRPCA.load(HERE / "model_young.npz")
    masks = feed(model, 255 - VIDEO[7:70, ::-1])
    assert f_measure(masks[20:], TRUTH[27:70, ::-1]) > 0.9
    assert f_measure(feed(model, VIDEO[70:74]), TRUTH[70:74]) > 0.9


def test_a_model_of_large_frames_keeps_the_picture_that_it_was_given():
    """It was given a plain picture of 90, and saw two more."""
    model, truth = OnlineSTRPCA.load(HERE / "model_large.npz"), square([99] * 60, 480, 640, 40)
    np.testing.assert_allclose(model.still, 90, atol=0.1)
    assert f_measure(feed(model, np.where(truth, 200, 90).astype(np.uint8)), truth) > 0.95


def test_a_model_that_saw_no_frame_keeps_its_options():
    model = OnlineSTRPCA.load(HERE / "model_unused.npz")
    np.testing.assert_array_equal(feed(model, VIDEO), feed(OnlineSTRPCA(hold=7), VIDEO))


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """Copy a run that was killed to `out`, beside its input."""

    def copy(name, video):
        monkeypatch.chdir(tmp_path)
        shutil.copytree(HERE / f"stopped_{name}", "out")
        np.save("a.npy", video)

    return copy


def rows(name):
    return list(csv.DictReader(Path("out", name).read_text().splitlines()))


@pytest.mark.parametrize("method", ["strpca", "online"])
def test_a_stopped_run_goes_on(stopped, method):
    stopped(method, VIDEO)
    done = json.loads(Path("out/run.json").read_text())["frames"]
    masks = np.array([frame.image for frame in fastbg.Source("out/masks.mkv", stop=done)])
    objects = [row for row in rows("objects.csv") if int(row["frame"]) < done - 3]
    save = "masks,objects,events,heatmap,report"
    line = f"run a.npy -o out --method {method} --chunk 16 --save {save} --resume"
    assert main(line.split()) == 0
    whole = fastbg.read("out/masks.mkv")
    np.testing.assert_array_equal(whole[:done], masks)
    assert f_measure(whole[done:], TRUTH[done:]) > 0.9
    assert rows("objects.csv")[: len(objects)] == objects
    assert [row["end_frame"] for row in rows("events.csv")] == ["129"]
    assert Path("out/report.html").exists()


def test_a_run_that_was_stopped_with_default_chunks_goes_on(stopped):
    stopped("default", crossing(2100, 24, 32)[0])
    assert main(["run", "a.npy", "-o", "out", "--save", "events", "--resume"]) == 0
    # The last lap has two frames, which are too few for an object.
    assert [(row["start_frame"], row["end_frame"]) for row in rows("events.csv")] == [("0", "2097")]
