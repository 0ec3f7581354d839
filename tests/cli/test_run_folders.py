"""No result is lost or mixed with another, and no input is passed over in silence."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from fastbg.cli import main
from fastbg.io.inputs import recordings
from fastbg.run import fingerprint, runner
from fastbg.run.lock import locked
from tests.films import crossing, write_video

VIDEO, _ = crossing(20)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("a.mkv", VIDEO)


@pytest.fixture
def run(capsys):
    def call(line, status=0):
        assert main(["run", *line.split()]) == status
        return capsys.readouterr().err

    return call


def tree(folder="out"):
    return {p.relative_to(folder).as_posix() for p in Path(folder).rglob("*")}


def place(*names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("a.mkv", name)


def save_frames(folder, video):
    Path(folder).mkdir(exist_ok=True)
    for number, image in enumerate(video):
        Image.fromarray(image).save(f"{folder}/{number}.bmp")


@pytest.mark.parametrize("inputs", ["a.mkv", "a.mkv b.mkv"])
def test_a_folder_has_one_writer(run, inputs):
    place("b.mkv")
    with locked(Path("out")):
        assert "another run is writing" in run(f"{inputs} -o out --resume", 1)
        assert tree() == {".lock"}
    run(f"{inputs} -o out --resume")


@pytest.mark.parametrize(
    ("name", "save"), [("a.npy", np.save), ("a.tif", tifffile.imwrite), ("frames", save_frames)]
)
def test_an_input_that_changed_after_its_first_frame_is_not_called_finished(run, name, save):
    save(name, VIDEO)
    run(f"{name} -o out")
    save(name, VIDEO)
    assert "finished already" in run(f"{name} -o out --resume")
    save(name, np.concatenate([VIDEO[:10], VIDEO[:10]]))
    assert "differs in its input" in run(f"{name} -o out --resume", 1)


def test_a_large_input_is_known_by_its_time_of_change(run, monkeypatch):
    monkeypatch.setattr(fingerprint, "HASHED_BYTES", 0)
    run("a.mkv -o out")
    os.utime("a.mkv", (0, 0))
    assert "differs in its input" in run("a.mkv -o out --resume", 1)


def test_an_untouched_input_is_not_opened_again(run, monkeypatch):
    run("a.mkv -o out")
    monkeypatch.delattr(runner, "Source")
    assert "finished already" in run("a.mkv -o out --resume")


def test_resume_makes_a_deleted_output_again_and_touches_no_other(run):
    run("a.mkv -o out --save masks,events")
    masks, before = Path("out/masks.mkv").read_bytes(), tree()
    Path("out/masks.mkv").unlink()
    Path("out/events.csv").write_text("with my notes")
    assert "finished already" not in run("a.mkv -o out --save masks,events --resume")
    assert Path("out/masks.mkv").read_bytes() == masks and tree() == before
    assert Path("out/events.csv").read_text() == "with my notes"


def test_force_leaves_nothing_stale(run):
    run("a.mkv -o out --save all,masks.png")
    Path("out/notes.txt").write_text("mine")
    place("b.mkv")
    run("b.mkv -o out --force")
    assert tree() == {"masks.mkv", "background.png", "run.json", "notes.txt"}
    run("a.mkv b.mkv -o out --force --save report")
    assert {"index.html", "events.csv"} < tree() and "run.json" not in tree()
    run("a.mkv b.mkv -o out --force")
    assert not any(name.endswith((".html", ".csv", ".jpg")) for name in tree())


def test_all_that_a_folder_holds_is_processed_or_named(run):
    place("card/1.mkv", "card/2.mkv", "card/day2/3.mkv", "card/masks.mkv")
    save_frames("card", VIDEO)
    save_frames("card/previews", VIDEO[:3])
    Path("card/run.json").write_text("{}")
    said = run("card -o out")
    inputs = {json.loads(path.read_text())["input"] for path in Path("out").rglob("run.json")}
    assert inputs == {"card", "card/1.mkv", "card/2.mkv", "card/day2/3.mkv"}
    assert all(f"not processed: card/{n}\n" in said for n in ("masks.mkv", "run.json", "previews"))


def test_results_beside_a_recording_are_no_recordings(run):
    place("day/one/a.mkv")
    run("day/one/a.mkv -o day/one --save all,masks.png,background.tif")
    skipped = []
    assert recordings(["day"], skipped) == ["day/one/a.mkv"] and not skipped


@pytest.mark.parametrize("later", ["cams", "cams/gate/a.mkv cams/gate/b.mkv cams/yard/a.mkv"])
def test_a_second_camera_moves_no_result(run, later):
    place("cams/gate/a.mkv", "cams/gate/b.mkv")
    run("cams/gate/a.mkv cams/gate/b.mkv -o out")
    place("cams/yard/a.mkv")
    assert run(f"{later} -o out --resume").count("finished already") == 2
    assert {name for name in tree() if "run.json" in name} == {
        f"{folder}/run.json" for folder in ("a", "b", "yard/a")
    }


def test_another_card_with_the_same_names_gets_its_own_folders_and_a_moved_one_keeps_its(run):
    place("one/1.mkv")
    Path("two").mkdir()
    write_video("two/1.mkv", VIDEO[:12])
    run("one -o out --resume")
    run("two -o out --resume")
    Path("one").rename("moved")
    assert "finished already, in out/1\n" in run("moved -o out --resume")
    assert sorted(path.name for path in Path("out").iterdir()) == ["1", "1+"]


def test_resume_makes_deleted_clips_and_pictures_again(run):
    run(line := "a.mkv -o out --save masks.png,clips,report --resume")
    before = tree()
    for name in "masks/bin000003.png", "clips/event0001.mp4", "thumbnails":
        (shutil.rmtree if name == "thumbnails" else os.unlink)(f"out/{name}")
        run(line)
        assert tree() == before
