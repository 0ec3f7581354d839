"""Runs each page's ```python blocks and the `fastbg` lines of its ```sh blocks, in order.

A block that follows `<!-- file: NAME -->` is saved under that name. Any other block is skipped.
"""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from fastbg.cli import main
from fastbg.datasets import Scene
from tests.films import write_video

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
}
BLOCK = re.compile(r"^(?:<!-- file: (\S+) -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A released page runs too, unless today's has the very same examples.
for section in (ROOT / "tests/released/manual.md").read_text("utf-8").split("\n## ")[1:]:
    name, _, examples = section.partition("\n")
    if not set(BLOCK.findall(examples)) <= set(BLOCK.findall(PAGES.get(name, ""))):
        PAGES[f"0.1.0/{name}"] = examples


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """A folder with a generated file under each name that the pages use."""
    folder = tmp_path_factory.mktemp("stand-ins")
    scene = Scene(frames=60, height=120, width=160)
    street = write_video(folder / "street.mp4", scene.video, "libx264", "yuv420p", crf="12")
    (folder / "recordings").mkdir()
    for name in "day.mp4", "flies.mp4", "recordings/monday.mp4", "recordings/tuesday.mp4":
        shutil.copy(street, folder / name)
    Image.fromarray(scene.still.round().astype(np.uint8)).save(folder / "empty.png")
    tifffile.imwrite(folder / "cells.tif", scene.video[..., 1] * np.uint16(16))
    sequence = folder / "dataset/baseline/highway"
    for name, frames in (
        ("input/in{:06}.jpg", scene.video),
        ("groundtruth/gt{:06}.png", scene.labels),
    ):
        (sequence / name).parent.mkdir(parents=True)
        for number, image in enumerate(frames, 1):
            Image.fromarray(image).save(sequence / name.format(number))
    Image.new("L", (160, 120), 255).save(sequence / "ROI.bmp")
    (sequence / "temporalROI.txt").write_text("10 60")
    return folder


def status_of(words):
    try:
        return main(words)
    except SystemExit as exit:  # as after --help
        return exit.code


@pytest.mark.parametrize(
    "page", [pytest.param(p, marks=[pytest.mark.slow] * p.startswith("0.1.0")) for p in PAGES]
)
def test_examples_run_as_written(page, stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "__main__"}
    for file, language, text in BLOCK.findall(PAGES[page]):
        if file:
            Path(file).write_text(text, "utf-8")
        elif language == "python":
            exec(compile(text, page, "exec"), namespace)
        elif language == "sh":
            for line in re.split(r"\n|&&", text.replace("\\\n", " ")):
                if line.strip().startswith("fastbg "):
                    assert status_of(shlex.split(line, comments=True)[1:]) == 0, line
