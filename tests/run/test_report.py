import json
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest
from PIL import Image

from fastbg.activity import Activity, Event
from fastbg.cli import main
from fastbg.run.report import clock
from fastbg.run.summary import MAX_LISTED, Heat, Summary
from tests.films import crossing, write_video

NAME = "<img src=x onerror=alert(1)> & é.mkv"
REGION = "<script>document.title='run'</script>"
#: Loads the report and the overlay as a browser does, and writes down what came of it.
PROBE = """<!DOCTYPE html><pre id="found"></pre><iframe src="report.html" width="900"></iframe>
<video src="overlay.mp4" muted preload="auto"></video><script>
onload = () => {
  const page = document.querySelector("iframe").contentDocument;
  const film = document.querySelector("video"), all = (q) => [...page.querySelectorAll(q)];
  found.textContent = JSON.stringify({
    heading: page.querySelector("h1").textContent,
    region: page.querySelector("#regions td").textContent,
    crossings: all("#crossings td").map((cell) => cell.textContent.trim()),
    paths: all("#paths polyline").map((path) => path.getBBox().width),
    scale: all("#heat-scale span").map((mark) => +mark.textContent),
    columns: all("#tracks th").map((cell) => cell.textContent),
    scripts: all("script").length,
    pictures: all("img").map((image) => image.naturalWidth),
    bar: all("svg rect").map((bar) => bar.getBoundingClientRect().width),
    activity: page.querySelector("#activity path").getBBox().width,
    parameters: all("#parameters th").map((cell) => cell.textContent),
    film: [film.videoWidth, film.duration, film.readyState >= film.HAVE_CURRENT_DATA],
  });
};</script>"""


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


def test_the_page_needs_no_other_file_and_keeps_names_as_text(out):
    page = (out / "report.html").read_text("utf-8")
    addresses = re.findall(r'(?:src|href)="(.{0,5})', page)
    assert set(addresses) == {"data:", "#even"}
    assert "<script" not in page and "<img src=x" not in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_chromium_shows_the_report_and_plays_the_overlay(out, tmp_path):
    (out / "probe.html").write_text(PROBE)
    flags = "--headless --no-sandbox --disable-gpu --allow-file-access-from-files --dump-dom"
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    call = ["chromium", *flags.split(), *offline, f"--user-data-dir={tmp_path}"]
    shown = subprocess.run(
        [*call, (out / "probe.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    found = json.loads(unescape(re.search(r'id="found">(.*?)</pre>', shown.stdout)[1]))
    assert found["heading"].endswith(NAME) and found["region"] == REGION and not found["scripts"]
    assert found["pictures"] == [64, 64, 64]  # the still, the heat map and one event
    assert len(found["bar"]) == 1 and found["bar"][0] > 400 and found["activity"] == 1000
    assert {"method", "sensitivity"} <= set(found["parameters"])
    assert found["crossings"] == [REGION, "left", "0", REGION, "right", "3"]  # it runs three laps
    assert (
        len(found["paths"]) == 3 and found["paths"][0] > 40 and "Distance, mm" in found["columns"]
    )
    assert found["scale"][0] == 0 and found["scale"][-1] == 0.48  # 4 frames in each lap
    assert found["film"] == [64, 2, True]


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
