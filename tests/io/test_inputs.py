from pathlib import Path

import numpy as np
import pytest
import tifffile

from fastbg.io.inputs import folder_names, recordings


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names):
        for name in map(Path, names):
            name.parent.mkdir(parents=True, exist_ok=True)
            name.write_bytes(b"")

    return make


def test_a_folder_of_recordings_opens_up_without_its_strays(files):
    files("d/cam10.MP4", "d/cam2.avi", "d/cam2.jpg", "d/Thumbs.db", "d/._cam2.avi")
    assert recordings(["d"]) == recordings(["d/*", "d/cam2.avi"]) == ["d/cam2.avi", "d/cam10.MP4"]


def test_frames_are_one_recording_whether_or_not_the_shell_expands_them(files):
    frames = [f"d/{number}.png" for number in range(12)]
    files(*frames, "d/preview.mp4")
    assert recordings(["d"]) == ["d", "d/preview.mp4"]
    assert recordings(["d/*.png"]) == ["d/*.png"]
    assert recordings(sorted(frames)) == [frames]


def test_stacks_are_separate_recordings_and_single_tiffs_are_frames(files):
    files("stacks/0.tif", "frames/notes.txt")
    for number in 1, 2, 3:
        tifffile.imwrite(f"stacks/{number}.tif", np.zeros((5, 8, 8), "u1"))
        tifffile.imwrite(f"frames/{number}.tif", np.zeros((8, 8), "u1"))
    stacks = [f"stacks/{number}.tif" for number in range(4)]
    assert recordings(["stacks", "frames"]) == [*stacks, "frames"]
    assert recordings(stacks) == stacks


def test_a_tree_is_searched_but_not_its_results_or_loops(files):
    files("t/a/road/input/in000001.jpg", "t/b/day1/x.mp4", "t/out/x/run.json", "t/out/x/masks.mkv")
    Path("t/b/loop").symlink_to("..")
    assert recordings(["t", "missing.mp4"]) == ["t/a/road", "t/b/day1/x.mp4", "missing.mp4"]


def test_each_recording_gets_its_own_folder(files):
    found = ["a/cam.mp4", "b/cam.mp4", "b/Gate.mp4", "b/gate.avi", "rtsp://me:secret@host:554/1"]
    found += ["rtsp://host:554/1?channel=2", "a/...mp4"]
    expected = [
        "a/cam",
        "b/cam",
        "b/Gate.mp4",
        "b/gate.avi",
        "host-554-1",
        "host-554-1+",
        "a/...mp4",
    ]
    assert folder_names(found) == [Path(name) for name in expected]
