import csv
import json
import shutil
from pathlib import Path

import pytest

from fastbg.cli import main
from fastbg.run.index import Index
from tests.cameras import scene
from tests.films import write_video

ODD = "=<img src=x onerror=alert(1)> #%é"
CALL = ["run", "cams", "-o", "out", "-q", "--save", "events,report,clips", "--resume"]
CALL += ["--regions", "regions.txt"]


def record(name, *visits):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    video = scene(100, visit=visits[0])
    for visit in visits[1:]:
        video[visit, 36:42] = scene(100, visit=visit)[visit, 20:26]
    write_video("new.mp4", video, "libx264", "yuv420p", crf="12")
    Path("new.mp4").rename(name)


def rows():
    return list(csv.DictReader(Path("out/events.csv").read_text("utf-8-sig").splitlines()))


@pytest.fixture(autouse=True)
def month(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("regions.txt").write_text("path: 0,0 64,32\n</script>: 0,32 64,48")
    record("cams/gate/20270105_143000.mp4", range(25, 35), range(75, 85))
    record(f"cams/gate/{ODD} 20270106_020000.mp4", range(50, 60))
    Path("cams/gate/empty.mp4").touch()
    assert main(CALL) == 1


def test_one_table_has_every_event_and_follows_a_growing_folder():
    assert [(row["time_of_day"], row["region"]) for row in rows()] == [
        ("2027-01-05 14:30:01", "path"),
        ("2027-01-05 14:30:03", "</script>"),
        ("2027-01-06 02:00:02", "path"),
    ]
    before = Path("out/gate/20270105_143000/run.json").read_bytes()
    Path("cams/gate/empty.mp4").unlink()
    Path(f"cams/gate/{ODD} 20270106_020000.mp4").unlink()
    record("cams/yard/a.mp4", range(50, 60))
    assert main(CALL) == 0
    assert Path("out/gate/20270105_143000/run.json").read_bytes() == before
    assert len(rows()) == 4 and (rows()[3]["folder"], rows()[3]["time_of_day"]) == ("yard/a", "")
    assert "empty.mp4" not in Path("out/index.html").read_text()


def test_a_table_of_the_users_is_not_replaced(capsys):
    Path("out/events.csv").write_text("my notes")
    assert main(CALL) == 1 and "events.csv: exists already" in capsys.readouterr().err
    assert Path("out/events.csv").read_text() == "my notes"


def test_the_page_filters_and_plays(visit):
    page = visit(Path("out/index.html"))
    cards = page.locator(".card")
    assert cards.count() == 3 and "the file is empty" in page.inner_text("#failed")
    page.wait_for_function("() => [...document.querySelectorAll('.card img')].every(i => i.width)")
    assert all("thumbnails" in image.get_attribute("src") for image in cards.locator("img").all())
    page.select_option("#region", "</script>")
    assert cards.count() == 1 and "14:30:03" in cards.inner_text()
    page.select_option("#region", "")
    areas = [int(row["peak_area"]) for row in rows()]
    page.fill("#size", str(min(areas) + 1))
    assert cards.count() == 3 - areas.count(min(areas))
    page.fill("#size", "")
    page.select_option("#recording", f"cams/gate/{ODD} 20270106_020000.mp4")
    assert cards.count() == 1 and ODD in cards.inner_text()
    cards.click()
    page.wait_for_function("() => document.querySelector('video').currentTime > 0.1")
    assert page.evaluate("document.querySelector('video').duration") == pytest.approx(2.4, abs=0.2)
    page.keyboard.press("Escape")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_ten_thousand_events_make_few_elements_and_the_timeline_reaches_each(visit):
    stored = json.loads(Path("out/gate/20270105_143000/run.json").read_text())
    header = Path("out/gate/20270105_143000/events.csv").read_text().splitlines()[0]
    table = "\n".join([header, *(f"{n},path,0,1,{n},{n},1,0,99" for n in range(10)), ""])
    shutil.rmtree("out/gate")
    for n in range(1000):
        start = f"2027-01-{1 + n // 40:02}T{n % 40 // 2:02}:{n % 2 * 30:02}:00"
        (folder := Path(f"out/{n}")).mkdir()
        changed = {"input": f"{n}.mp4", "started_at": start, "end_time": 1799}
        (folder / "run.json").write_text(json.dumps(stored | changed))
        (folder / "events.csv").write_text(table)
    Index(Path("out"), {"events", "report"}).write()
    page = visit(Path("out/index.html"))
    assert len(rows()) == 10_000 and page.locator(".card").count() == 60
    width = page.locator("#strip").bounding_box()["width"]
    page.click("#strip", position={"x": width / 2, "y": 50})
    assert page.inner_text(".chosen").startswith("2027-01-13 ")
