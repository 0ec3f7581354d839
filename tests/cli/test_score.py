import json

import numpy as np
import pytest
from PIL import Image

import fastbg
from fastbg.cli import main
from fastbg.datasets import Scene
from fastbg.metrics import score

SCENE = Scene(20, 48, 64, speed=4, shadow=0.5)
FIRST = 100  # an excerpt, whose first file is in000101.png


def pictures(folder, prefix, frames, first=FIRST):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames, first + 1):
        Image.fromarray(frame).save(folder / f"{prefix}{number:06}.png")


def cdnet(folder):
    pictures(folder / "input", "in", SCENE.video)
    pictures(folder / "groundtruth", "gt", SCENE.labels)
    return folder


@pytest.fixture
def scored(capsys):
    def run(masks, truth):
        assert main(["score", str(masks), str(truth), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def run(source, out, *options):
    assert main(["run", str(source), "-o", str(out), "--method", "median", *options]) == 0
    return out


@pytest.mark.parametrize("save", ["masks.mkv", "masks.png", "masks.tif", "masks.npy"])
def test_a_strided_run_is_scored_on_its_own_frames(tmp_path, scored, save):
    truth = cdnet(tmp_path / "street")
    out = run(truth, tmp_path / "out", "--save", save, "--start", "3", "--step", "2")
    masks = fastbg.read(out / save.replace(".png", ""))
    expected = score(masks, SCENE.labels[3::2])
    assert expected.f_measure > 0.5
    report = scored(out, truth)
    assert (report["frames"], report["frames_left_out"]) == (9, 11)
    assert report["hits"] == expected.hits
    assert report["f_measure"] == expected.f_measure


def test_only_the_roi_and_the_temporal_range_count(tmp_path, scored):
    truth = cdnet(tmp_path / "street")
    roi = np.indices((48, 64))[1] < 30
    Image.fromarray(roi).save(truth / "ROI.bmp")
    (truth / "temporalROI.txt").write_text("106 115")
    np.save(tmp_path / "all.npy", np.ones_like(SCENE.mask))
    for path in truth, truth / "groundtruth":
        report = scored(tmp_path / "all.npy", path)
        assert report["hits"] == SCENE.mask[5:15, roi].sum()
        assert report["hits"] + report["false_alarms"] == 10 * roi.sum()


def test_an_archive_names_its_frames(tmp_path, scored, capsys):
    np.savez(tmp_path / "truth.npz", frames=[9, 2], labels=SCENE.labels[[9, 2]])
    np.save(masks := tmp_path / "m.npy", SCENE.mask)
    for truth in tmp_path, tmp_path / "truth.npz":
        assert (scored(masks, truth)["f_measure"], scored(masks, truth)["frames"]) == (1, 2)
    main(["score", str(masks), str(tmp_path / "truth.npz")])
    header, row = capsys.readouterr().out.splitlines()
    assert dict(zip(header.split(), row.split()[1:], strict=True))["F"] == "1.0000"


def test_a_tree_has_means_by_category(tmp_path, scored):
    for name, right in ("a/one", True), ("a/two", False), ("b/one", True):
        cdnet(tmp_path / "set" / name)
        pictures(tmp_path / "out" / name, "bin", SCENE.mask & right)
    report = scored(tmp_path / "out", tmp_path / "set")
    assert {name: row["f_measure"] for name, row in report["categories"].items()} == {
        "a": 0.5,
        "b": 1,
    }
    assert report["f_measure"] == 0.75
    assert list(report["sequences"]) == ["a/one", "a/two", "b/one"]


def test_a_run_over_a_tree_is_found(tmp_path, scored):
    for name in "one", "two":
        cdnet(tmp_path / "set" / "a" / name)
    report = scored(run(tmp_path / "set", tmp_path / "out"), tmp_path / "set")
    assert [row["frames"] for row in report["sequences"].values()] == [20, 20]


@pytest.mark.parametrize(
    ("masks", "cause"),
    [
        (SCENE.mask[:15], "frame 15 (from 0), which has no mask"),
        (SCENE.mask[[*range(20), 0]], "there are more masks"),
        (SCENE.mask[:, ::2, ::2], "64x48 and the masks are 32x24"),
        (None, "no such file"),
    ],
)
def test_masks_that_do_not_fit_get_no_score(tmp_path, capsys, masks, cause):
    np.save(tmp_path / "truth.npy", SCENE.labels)
    if masks is not None:
        np.save(tmp_path / "m.npy", masks)
    assert main(["score", str(tmp_path / "m.npy"), str(tmp_path / "truth.npy")]) == 1
    out, error = capsys.readouterr()
    assert cause in error and not out


def test_a_damaged_mask_or_archive_gets_no_score(tmp_path, capsys):
    truth = cdnet(tmp_path / "street")
    pictures(tmp_path / "m", "bin", SCENE.mask)
    (tmp_path / "m" / "bin000105.png").write_bytes(b"")
    np.savez(tmp_path / "other.npz", x=[1])
    assert main(["score", str(tmp_path / "m"), str(truth)]) == 1
    assert main(["score", str(tmp_path / "m"), str(tmp_path / "other.npz")]) == 1
    assert "'frames' and 'labels'" in capsys.readouterr().err


def test_a_roi_of_another_size_is_scaled_as_run_scales_it(tmp_path):
    from fastbg.evaluation.scoring import score_files

    for name in "input/in000001.png", "groundtruth/gt000001.png", "found/bin000001.png":
        (tmp_path / name).parent.mkdir()
        Image.new("L", (20, 10), 255).save(tmp_path / name)
    Image.fromarray(np.broadcast_to(np.arange(40) < 10, (20, 40))).save(tmp_path / "ROI.bmp")
    assert score_files(tmp_path / "found", tmp_path).score.hits == 5 * 10
