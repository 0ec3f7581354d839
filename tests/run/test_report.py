import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fastbg.activity import Activity, Event
from fastbg.cli import main
from fastbg.run.pages import clock
from fastbg.run.summary import MAX_LISTED, Heat, Summary
from tests.cameras import scene
from tests.films import crossing, write_video

NAME = "<img src=x onerror=alert(1)> & é.mkv"
REGION = "<script>document.title='run'</script>"
PLAYS = "() => document.querySelector('video').currentTime > 0.1"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    film = write_video(folder / "a.mkv", crossing(50)[0]).rename(folder / NAME)
    (folder / "regions.txt").write_text(f"{REGION}: 0,0 64,40\nquiet: 0,40 64,48")
    (folder / "lines.txt").write_text(f"{REGION}: 30,0 30,48")
    options = ["--lines", str(folder / "lines.txt"), "--scale", "2mm"]
    options += ["--save", "report,overlay,heatmap", "--regions", str(folder / "regions.txt")]
    assert main(["run", str(film), "-o", str(folder / "out"), "--chunk", "20", *options]) == 0
    return folder / "out"


def test_the_page_loads_no_other_file_and_keeps_names_as_text(out):
    page = (out / "report.html").read_text("utf-8")
    assert set(re.findall(r' src="(.{0,5})', page)) == {"data:"}
    assert REGION not in page and "<img src=x" not in page


def test_a_browser_shows_the_report_and_plays_the_overlay(out, visit):
    page = visit(out / "report.html")

    def each(selector, value="textContent.trim()"):
        return page.eval_on_selector_all(selector, f"all => all.map(one => one.{value})")

    assert each("h1")[0].endswith(NAME) and each("#regions td")[0] == REGION
    assert page.title().endswith("fastbg")
    assert each("figure img", "naturalWidth") == [64, 64, 64]  # the still, the heat and one event
    (bar,) = each("svg rect", "getBoundingClientRect().width")
    assert bar > 400 and each("#activity path", "getBBox().width") == [1000]
    assert {"method", "sensitivity"} <= set(each("#parameters th"))
    assert not page.is_visible("#parameters")
    assert each("#crossings td") == [REGION, "left", "0", REGION, "right", "3"]  # three laps
    paths, scale = each("#paths polyline", "getBBox().width"), each("#heat-scale span")
    assert len(paths) == 3 and paths[0] > 40 and "Distance, mm" in each("#tracks th")
    assert (scale[0], scale[-1]) == ("0", "0.48")  # 4 frames in each lap
    page.click(".card")
    page.wait_for_function(PLAYS)
    assert each("video", "videoWidth") + each("video", "duration") == [64, 2]
    page.keyboard.press("Escape")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.fixture
def yard(tmp_path, monkeypatch):
    """A report on two visits, from a file whose name a shell would run."""
    monkeypatch.chdir(tmp_path)
    video = np.concatenate([scene(75, visit=range(30, 42), seed=seed) for seed in (0, 1)])
    write_video(name := "it's $(here).mp4", video, "libx264", "yuv420p", crf="12")
    options = ["--save", "report,clips,events,tracks", "--margin", "0.4", "--start", "0.2s"]
    assert main(["run", name, "-o", "out", *options]) == 0
    return Path("out/report.html")


def test_the_timeline_leads_to_an_event_whose_clip_plays_or_whose_picture_shows(yard, visit):
    page = visit(yard)
    width = page.locator("#activity").bounding_box()["width"]
    page.click("#activity", position={"x": 0.9 * width, "y": 20})
    page.click(".card:target")
    page.wait_for_function(PLAYS)
    assert page.evaluate("document.querySelector('video').src").endswith("clips/event0002.mp4")
    assert page.evaluate("document.querySelector('video').duration") == pytest.approx(1.3, abs=0.2)
    Path("out/clips/event0001.mp4").unlink()
    page.click("#earlier")
    page.wait_for_selector("#viewer-note")
    assert page.is_visible("#viewer img")


def test_what_is_drawn_can_be_fed_back(yard, visit):
    page = visit(yard)
    canvas = page.locator("#canvas svg")
    zoom = canvas.bounding_box()["width"] / 64

    def draw(tool, *points, name=None):
        page.click(f"[data-tool={tool}]")
        for x, y in points:
            canvas.click(position={"x": x * zoom, "y": y * zoom})
        if name:
            page.locator("#shapes input").last.fill(name)

    draw("region", (2, 10), (62, 10), (62, 40), (2, 40), (2, 10), name="# the <b>path: é # 1")
    draw("ignore", (50, 32), (60, 32), (60, 38))
    page.click("#finish")
    draw("line", (30, 4), (20, 44), name="gate")
    canvas.hover(position={"x": 20 * zoom, "y": 44 * zoom})
    page.mouse.down()
    canvas.hover(position={"x": 30 * zoom, "y": 44 * zoom})
    page.mouse.up()
    draw("length", (10, 4), (20, 4), name="2,5 m")
    for name in "regions", "lines":
        with page.expect_download() as download:
            page.click(f"#{name}-file a")
        download.value.save_as(download.value.suggested_filename)
    assert Path("lines.txt").read_text() == "gate: 30,4 30,44\n"
    assert Path("regions.txt").read_text("utf-8").endswith("\nignore: 50,32 60,32 60,38\n")
    command = shlex.split(page.inner_text("#command pre"))
    assert main(command[1:]) == 0
    stored = json.loads(Path("drawn/run.json").read_text())
    assert (stored["regions"], stored["crossings"]) == (["the <b>path: é 1"], 2)
    assert (stored["settings"]["watch"]["scale"], stored["first_frame"]) == ("0.25m", 5)
    again = visit(Path("drawn/report.html"))
    assert again.inner_text("#regions-file pre") == Path("regions.txt").read_text("utf-8")
    assert sorted(shlex.split(again.inner_text("#command pre"))) == sorted(command)


def test_the_heat_map_colours_only_where_objects_were(out):
    coloured = np.ptp(np.asarray(Image.open(out / "heatmap.png")), axis=2) > 20
    assert coloured[18:24, 2:58].all() and not coloured[:12].any() and not coloured[30:].any()


def test_heat_counts_past_255_frames():
    heat = Heat(np.zeros((1, 2), np.uint32))
    heat.add(np.broadcast_to([True, False], (700, 1, 2)))
    assert heat.counts.tolist() == [[700, 0]]


def test_a_long_run_has_a_short_summary_that_keeps_its_peaks():
    class Part:
        mask, times = np.zeros((20_000, 2, 2), bool), np.arange(20_000) / 25

    class Stage:
        period, full_shape = 0.04, (2, 2)

    Part.mask[12_345, 0] = True
    summary = Summary()
    summary.add_masks(Part)
    events = [Event(n, "", n, n, n, n, 1, n, 9) for n in range(3 * MAX_LISTED)]
    summary.add_activity(Activity([], events, [], []), None, Stage)
    assert len(summary.bars) <= 1200 and len(summary.events) == MAX_LISTED
    assert [bar for bar in summary.bars if bar[1]] == [[pytest.approx(12_345 / 25, abs=1.3), 0.5]]
    assert summary.totals[""][0] == 3 * MAX_LISTED


def test_times_read_as_on_a_clock():
    assert [clock(t) for t in (0.04, 59.999, 3725.5)] == ["0:00.04", "1:00.00", "1:02:05.50"]


def test_an_object_that_was_never_seen_is_not_said_to_rest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", crossing(16)[0])
    assert main(["run", "a.npy", "-o", "two", "--count", "2", "--save", "report"]) == 0
    assert Path("two/report.html").read_text("utf-8").count("never seen") == 1


@pytest.mark.parametrize("chunk", ["16", "200"])
def test_a_thumbnail_shows_its_event_and_nothing_that_stirred_before(tmp_path, monkeypatch, chunk):
    monkeypatch.chdir(tmp_path)
    video = np.random.default_rng(0).normal(60, 2, (200, 120, 160, 3))
    video[10:20, 10:13, 20:140] = 250, 60, 60  # a thread, which starts no event
    for t in range(150, 180):
        video[t, 80:90, 4 * (t - 148) : 4 * (t - 148) + 10] = 60, 250, 60
    np.save("a.npy", video.astype(np.uint8))
    assert main(["run", "a.npy", "-o", "out", "--chunk", chunk, "--save", "report"]) == 0
    (thumbnail,) = Path("out/thumbnails").iterdir()
    changed = np.abs(np.asarray(Image.open(thumbnail), float) - 60).max(axis=2) > 60
    assert changed[80:90].any() and not changed[:40].any()
