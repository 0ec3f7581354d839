import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import fastbg
from fastbg.cli import main
from fastbg.metrics import score
from tests.films import crossing, write_video

VIDEO, TRUTH = crossing(50)
QUIET = np.where(TRUTH[..., None], np.roll(VIDEO, 9, axis=0), VIDEO)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("a.mkv", VIDEO)


@pytest.fixture
def run(capsys):
    """Run the command, check its status, and return its lines on stderr."""

    def call(line, status=0):
        assert main(["run", "-q", *(line.split() if isinstance(line, str) else line)]) == status
        printed = capsys.readouterr()
        assert not printed.out
        return printed.err.splitlines()

    return call


def record(folder="out"):
    return json.loads(Path(folder, "run.json").read_text())


def rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def visited(*spans, frames=150):
    """Return a film of an empty scene, with a square in each span of frames and band of rows."""
    video = QUIET[np.arange(frames) % 50]
    for first, last, top in spans:
        for t in range(first, last + 1):
            video[t, top : top + 8, 5 + t - first : 13 + t - first] = 255, 40, 40
    return video


def test_the_plain_command_writes_masks_a_still_and_a_record(capsys):
    assert main(["run", "a.mkv", "-o", "out"]) == 0
    assert "a.mkv: 50 frames in" in capsys.readouterr().err
    assert {path.name for path in Path("out").iterdir()} == {
        "masks.mkv",
        "background.png",
        "run.json",
    }
    result = fastbg.strpca(VIDEO)
    assert np.array_equal(fastbg.read("out/masks.mkv"), 255 * result.mask)
    assert np.abs(np.asarray(Image.open("out/background.png")) - result.still).max() <= 0.5
    stored = record()
    assert (stored["format_version"], stored["status"], stored["frames"]) == (1, "complete", 50)
    assert stored["parameters"] == json.loads(json.dumps(result.parameters))
    assert all(seconds > 0 for seconds in stored["timings"].values())


def test_every_mask_format_holds_the_streamed_masks(run):
    run("a.mkv -o out --chunk 16 --start 3 --save masks,masks.png --save masks.tif,masks.npy")
    masks = np.concatenate([part.mask for part in fastbg.stream("a.mkv", chunk=16, start=3)])
    assert np.array_equal(np.load("out/masks.npy"), masks)
    for name in "masks.mkv", "masks", "masks.tif":
        assert np.array_equal(fastbg.read(f"out/{name}"), 255 * masks)
    assert min(Path("out/masks").iterdir()).name == "bin000004.png"


def test_a_deep_stack_keeps_its_depth_and_its_parts_sum_to_it(run):
    stack = VIDEO[..., 0] * np.uint16(16)
    tifffile.imwrite("cells.tif", stack)
    run("cells.tif -o out --chunk 20 --save background,foreground,overlay")
    background, foreground = (tifffile.imread(f"out/{n}ground.tif") for n in ("back", "fore"))
    assert background.dtype == np.uint16 and np.array_equal(background + foreground, stack)
    assert np.abs(np.asarray(Image.open("out/background.png"), int) - background[-1]).mean() < 16
    assert fastbg.read("out/overlay.mp4").mean() > 20


def test_method_options_reach_the_method(run):
    run("a.mkv -o out --method truncated_rpca --set rank=2 --sensitivity 1.5 --resize 32x24")
    stored = record()
    assert (stored["parameters"]["rank"], stored["parameters"]["sensitivity"]) == (2, 1.5)
    assert fastbg.read("out/masks.mkv").shape == (50, 24, 32)


def test_shadows_get_cdnets_label(run):
    video = fastbg.datasets.Scene(60, 120, 160, **fastbg.datasets.KINDS["hard_shadows"]).video
    np.save("sun.npy", video)
    run("sun.npy -o out --shadows")
    result, labels = fastbg.strpca(video, shadows=True), fastbg.read("out/masks.mkv")
    assert result.shadow.any()
    assert np.array_equal(labels, np.where(result.mask, 255, 50 * result.shadow))


def test_events_have_true_times_and_clips(run):
    times = np.arange(150) * 0.04 + 3 * (np.arange(150) >= 60)
    write_video("gate.mkv", visited((20, 39, 4), (100, 119, 30)), times=times)
    run("gate.mkv -o out --chunk 32 --resize 0.75 --save events,objects,objects.mot,clips")
    spans = [(float(e["start_time"]), float(e["end_time"])) for e in rows("out/events.csv")]
    assert spans == [(0.8, 1.56), (7.0, 7.76)]
    objects = rows("out/objects.csv")
    assert [row["id"] for row in objects] == ["1"] * 20 + ["2"] * 20
    assert float(objects[-1]["x"]) == pytest.approx(28, abs=1)
    assert Path("out/objects.txt").read_text().startswith("21,1,")
    clip = fastbg.read("out/clips/event0002.mp4")
    assert clip.shape == (70, 48, 64, 3) and clip[25, 34, 9, 0] > 200 > clip[24, 34, 9, 0]


def test_each_lane_has_its_own_events_and_ignored_areas_have_none(run):
    write_video("road.mkv", visited((10, 29, 2), (60, 79, 20), (110, 129, 38)))
    lanes = "\ufeff=Süd: 0,0 64,16\r\n\r\nNord: 0,16 64,48\r\nignore: 0,34 64,48\r\n"
    Path("lanes.txt").write_bytes(lanes.encode())
    run("road.mkv -o out --regions lanes.txt --save masks,events")
    events = [(row["region"], row["start_frame"]) for row in rows("out/events.csv")]
    assert events == [("'=Süd", "10"), ("Nord", "60")]
    assert not fastbg.read("out/masks.mkv")[110:].any()


@pytest.mark.parametrize(
    ("limit", "events"), [("", 1), ("--min-area 200", 0), ("--min-duration 1", 0)]
)
def test_brief_and_small_things_are_dropped(run, limit, events):
    write_video("rain.mkv", visited((10, 11, 2), (50, 51, 20), (100, 119, 30)))
    run(f"rain.mkv -o out --save events {limit}")
    assert len(rows("out/events.csv")) == record()["events"] == events


def test_two_unrelated_clips_have_no_event_at_the_join(run):
    write_video("b.mkv", QUIET)
    write_video("c.mkv", 255 - QUIET[:, ::-1])
    run("b.mkv c.mkv -o out --save events")
    assert [record(f"out/{name}")["events"] for name in "bc"] == [0, 0]


def test_a_bad_file_among_many_is_listed_and_skipped(run):
    Path("day").mkdir()
    for name, content in ("1", b""), ("2", Path("a.mkv").read_bytes()), ("3\n", b"text"):
        Path(f"day/{name}.mkv").write_bytes(content)
    lines = run("day -o out", status=1)
    assert lines[0] == "fastbg: day/1.mkv: the file is empty"
    assert lines[2].endswith(r"2 of 3 inputs failed or were damaged: day/1.mkv, day/3\n.mkv")
    assert [path.name for path in Path("out").iterdir()] == ["2"]
    assert record("out/2")["frames"] == 50


def test_a_truncated_file_keeps_its_start(run):
    Path("cut.mkv").write_bytes(Path("a.mkv").read_bytes()[: Path("a.mkv").stat().st_size // 2])
    (line,) = run("cut.mkv -o out", status=1)
    assert "cut.mkv: cut short" in line and "cut short" in record()["problems"][0]
    assert len(fastbg.read("out/masks.mkv")) == record()["frames"] > 20


def test_nan_and_dead_pixels_are_missing_data(run):
    video = VIDEO.astype(np.float32)
    video[:, 40, 10], video[20:23, 2:10, 30:50], video[:, 5, 5] = np.nan, np.nan, 0
    np.save("holes.npy", video)
    run("holes.npy -o out --save masks.npy,overlay,report,background")
    masks = np.load("out/masks.npy")
    assert not masks[:, :12].any() and not masks[:, 32:].any()
    assert score(masks, TRUTH).f_measure > 0.9


def test_depth_finds_what_colour_hides_and_colour_what_depth_does(run):
    depth = np.random.default_rng(0).normal(4000, 8, TRUTH.shape).astype(np.uint16)
    hidden = np.roll(TRUTH, 18, axis=1)
    depth[hidden], depth[::2, :6] = 2500, 0
    np.save("depth.npy", depth)
    np.save("faint.npy", np.where(TRUTH[..., None], QUIET + np.uint8([30, 0, 0]), QUIET))
    run("faint.npy -o out --depth depth.npy --save masks.npy")
    masks = np.load("out/masks.npy")
    assert masks[TRUTH].mean() > 0.9 and masks[hidden].mean() > 0.7
    assert not masks[:, :12].any()


def test_a_cdnet_tree_keeps_its_layout_numbers_and_roi(run):
    sequence = Path("dataset/baseline/road")
    for folder in sequence, Path("dataset/shadow/yard"):
        (folder / "input").mkdir(parents=True)
        for number, image in enumerate(VIDEO[:20], 471):
            Image.fromarray(image).save(folder / f"input/in{number:06}.png")
    Image.fromarray(np.broadcast_to(np.arange(64) < 32, (48, 64))).save(sequence / "ROI.bmp")
    (sequence / "temporalROI.txt").write_text("475 490")
    run("dataset -o out --save masks.png")
    assert min(Path("out/baseline/road/masks").iterdir()).name == "bin000471.png"
    road, yard = (fastbg.read(f"out/{name}/masks") for name in ("baseline/road", "shadow/yard"))
    assert np.array_equal(road[..., :32], yard[..., :32])
    assert yard[..., 32:].any() and not road[..., 32:].any()
    assert record("out/baseline/road")["scored_frames"] == [474, 489]


def test_nothing_is_replaced_without_force(run):
    Path("out").mkdir()
    Path("out/background.png").write_text("mine")
    assert "background.png: exists already; add --force" in run("a.mkv -o out", status=1)[0]
    assert "exists already" in run("a.mkv -o out --resume", status=1)[0]
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


def test_force_replaces_only_its_own_files_and_only_once_it_has_results(run):
    run("a.mkv -o out --save masks.png")
    Path("out/masks/notes.txt").write_text("mine")
    run("a.mkv -o out --save masks.png --force --stop 2", status=1)
    assert record()["frames"] == 50
    run("a.mkv -o out --save masks.png --force --stop 20")
    assert len(list(Path("out/masks").iterdir())) == 21


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_never_replaced(run, link):
    before = Path("a.mkv").read_bytes()
    Path("out").mkdir()
    link(Path("out/masks.mkv"), Path("a.mkv").absolute())
    for name in "a.mkv", "out/masks.mkv":
        assert "is an input" in run(f"{name} -o out --force", status=1)[0]
    assert Path("a.mkv").read_bytes() == before


@pytest.mark.parametrize("name", ["out/masks", "out/masks/*.png"])
def test_input_frames_are_never_replaced(run, name):
    run("a.mkv -o out --save masks.png")
    assert "is an input" in run(f"{name} -o out --save masks.png --force", status=1)[0]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--save movie", 2, "choose from masks"),
        ("--save masks.gif", 2, "masks.mkv, masks.png"),
        ("--set rank=2", 2, "no option 'rank'"),
        ("--set sensitivity=high", 2, "sensitivity"),
        ("--method pcp --set tol=small", 2, "tol"),
        ("--set sparsity=0,5", 2, "a point for decimals"),
        ("--method median --shadows", 2, "no option 'shadows'"),
        ("--sensitivity nan", 2, "above 0"),
        ("--threads 0", 2, "threads"),
        ("--min-frames 0", 2, "min-frames"),
        ("--start 9 --stop 3", 2, "stop is 3"),
        ("--start soon", 2, "not a number"),
        ("--resize 640", 2, "WIDTHxHEIGHT"),
        ("--device cuda", 2, "CPU only"),
        ("--method cdmd --device cuda:99", 1, "device cuda:99"),
        ("--start 1:00", 1, "no frame in the range"),
        ("--regions lanes.txt", 1, "lanes.txt"),
        ("-o a.mkv", 1, "a.mkv: cannot be written"),
    ],
)
def test_a_wrong_call_names_its_cause_and_writes_nothing(capsys, options, status, message):
    try:
        found = main(f"run a.mkv -o out {options}".split())
    except SystemExit as exit:
        found = exit.code
    assert found == status and message in capsys.readouterr().err.splitlines()[-1]
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["empty_chamber.wmv", "brightness_change.avi"])
def test_real_films_of_nothing_have_no_event(run, footage, name):
    run([str(footage / "files" / name), "-o", "out", "--save", "events"])
    assert record()["events"] == 0


def test_flies_that_walk_are_found(run, footage):
    run([str(footage / "files/flies.mp4"), "-o", "out", "--stop", "5s", "--save", "objects"])
    last = [row for row in rows("out/objects.csv") if row["frame"] == "99"]
    assert 8 <= len(last) <= 20  # one to a tube, and some rest
    assert all(20 < int(row["area"]) < 600 for row in last)
