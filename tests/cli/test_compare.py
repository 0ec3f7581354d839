import json

import numpy as np
import pytest
from PIL import Image

import fastbg
from fastbg.cli import main
from fastbg.datasets import Scene
from fastbg.evaluation.trials import best_window
from fastbg.metrics import score

SCENE = Scene(60, 48, 64, speed=3)
COMPARE = ["compare", "street.npy", "--methods", "median,cdmd"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("street.npy", SCENE.video)
    np.savez("truth.npz", frames=np.arange(30, 60), labels=SCENE.labels[30:])
    return tmp_path


def test_each_method_is_scored_where_the_labels_are(capsys):
    assert main([*COMPARE, "--truth", "truth.npz", "--frames", "30", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["first_frame"], report["frames"]) == (30, 30)
    for name in "median", "cdmd":
        masks = getattr(fastbg, name)(SCENE.video[30:]).mask
        assert report["methods"][name]["f_measure"] == score(masks, SCENE.mask[30:]).f_measure
        assert report["methods"][name]["peak_bytes"] >= masks.nbytes
    with Image.open("compare.png") as sheet:
        assert sheet.height == 2 * (240 + 22)


def test_resized_masks_are_scored_at_the_size_of_the_labels(capsys):
    assert main([*COMPARE, "--truth", "truth.npz", "--resize", "0.5", "--json"]) == 0
    masks = fastbg.median(fastbg.read("street.npy", resize=0.5)).mask.repeat(2, 1).repeat(2, 2)
    expected = score(masks[30:], SCENE.mask[30:]).f_measure
    assert json.loads(capsys.readouterr().out)["methods"]["median"]["f_measure"] == expected > 0.5


def test_nothing_is_replaced_unasked(folder, capsys):
    (folder / "compare.png").write_text("mine")
    assert main(COMPARE) == 0
    assert [row.split()[0] for row in capsys.readouterr().out.splitlines()[1:]] == [
        "median",
        "cdmd",
    ]
    assert (folder / "compare-2.png").exists()
    assert main([*COMPARE, "-o", "compare.png"]) == 1
    assert main(["compare", "*.png", *COMPARE[2:], "-o", "compare.png", "--force"]) == 1
    assert (folder / "compare.png").read_text() == "mine"


def test_wrong_calls_are_refused(capsys):
    assert main(["compare", "street.npy", "--methods", "mog2"]) == 2
    assert main([*COMPARE, "--start", "59"]) == 1
    np.save("cropped.npy", SCENE.labels[:, :40])
    assert main([*COMPARE, "--truth", "cropped.npy"]) == 1
    assert not capsys.readouterr().out


def test_the_window_holds_the_most_labels():
    assert best_window([247], 200) == 48
    assert best_window([3, 500, 510, 900], 20) == 491
    assert best_window(list(range(5, 900)), 200) == 5
