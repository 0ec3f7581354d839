"""`fastbg run` on cameras that fail."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil
import pytest

import fastbg
from fastbg.cli import main
from tests.cameras import Camera, Session, scene

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

#: The command, which gives a stalled camera up sooner.
COMMAND = """
import sys
from fastbg.cli import main
from fastbg.io import video

video.STREAM_TIMEOUT = float(sys.argv.pop(1))
sys.exit(main())
"""
SAVE = ["--save", "masks,events,objects,report", "--max-gap", "0.1"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Also compiles, which would take longer than the cameras' frames last."""
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", scene(70, visit=range(55, 65)))
    assert main(["run", "a.npy", "-o", "warm", "-q", "--method", "online", *SAVE]) == 0


@contextmanager
def running(camera, folder, *options, timeout=20):
    call = [sys.executable, "-c", COMMAND, str(timeout), "run", camera.address, "-o", folder]
    with subprocess.Popen([*call, *SAVE, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines())) if Path(path).exists() else []


def record(folder):
    return json.loads(Path(folder, "run.json").read_text())


def twenty_outages(kind):
    sessions = [Session(scene(200))] + [
        Session(
            scene(30, visit=range(8, 18) if n % 4 == 0 else None, light=1 + n % 3 / 12, seed=n),
            stalls=n % 3 == 0 and n < 20,
        )
        for n in range(1, 21)
    ]
    with Camera(kind, sessions, 50) as camera, running(camera, kind, timeout=1) as process:
        sizes, tables = [], []
        for count in range(2, 23):
            wait_until(lambda count=count: len(camera.connections) >= count)
            sizes.append(psutil.Process(process.pid).memory_info().rss)
            tables.append(rows(f"{kind}/events.csv"))
        wait_until(lambda: len(record(kind).get("outages", ())) == 21)
        process.terminate()
        said = process.communicate()[1]
    stored, events = record(kind), rows(f"{kind}/events.csv")
    assert all(table == events[: len(table)] for table in tables)
    visits = [camera.sent[200 + 30 * (n - 1) + 8] for n in range(4, 21, 4)]
    start = datetime.fromisoformat(stored["started_at"]).timestamp()
    assert [start + float(row["start_time"]) for row in events] == pytest.approx(visits, abs=0.5)
    assert stored["status"] == "stopped" and stored["outages"][-1]["end_time"] is None
    assert all(outage["end_time"] > outage["start_time"] for outage in stored["outages"][:-1])
    assert said.count("back after") == 20 and "Traceback" not in said
    assert max(sizes[-5:]) - max(sizes[5:10]) < 10 * 2**20
    files = [path for path in Path(kind).rglob("*") if path.is_file()]
    assert "hunter2" not in said and not any(b"hunter2" in path.read_bytes() for path in files)
    assert "5 events in 1 recording" in Path(kind, "index.html").read_text()


@pytest.mark.slow
def test_twenty_hang_ups_and_stalls_lose_no_event_and_start_none():
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(twenty_outages, ["mjpeg", "rtsp"]))


@pytest.mark.slow
def test_sigterm_ends_a_stalled_run_and_a_kill_loses_nothing_that_was_written():
    visit = Session(scene(110, visit=range(60, 70)), stalls=True)
    with Camera("mjpeg", [visit] * 3, 50) as camera:
        with running(camera, "out") as process:
            wait_until(lambda: camera.stalled.is_set() and rows("out/events.csv"))
            process.send_signal(signal.SIGTERM)
            assert process.wait(10) == 130  # well before the stream's own 20 s
            assert "Immediate exit" not in process.stderr.read()
        assert record("out")["status"] == "stopped" and Path("out/report.html").exists()
        with running(camera, "out", "--resume"):
            wait_until(lambda: len(rows("out/events.csv")) == 2)
        events, objects = rows("out/events.csv"), rows("out/objects.csv")
        masks = np.array([frame.image for frame in fastbg.Source("out/masks.mkv")])
        Path("out/resume.npz").rename("resume.npz")
        with running(camera, "out", "--resume", "--stop", "100") as process:
            assert process.wait(90) == 0
    later = rows("out/events.csv")
    assert later[:2] == events and [row["id"] for row in later] == ["1", "2", "3"]
    assert rows("out/objects.csv")[: len(objects)] == objects
    assert {row["id"] for row in rows("out/objects.csv")} == {"1", "2", "3"}
    stored, whole = record("out"), fastbg.read("out/masks.mkv")
    assert np.array_equal(whole[: len(masks)], masks)
    assert (stored["frames"], stored["events"]) == (len(whole), 3) == (len(masks) + 100, 3)
    assert whole[int(later[2]["start_frame"])].any()
    start = datetime.fromisoformat(stored["started_at"]).timestamp()
    assert start + float(later[2]["start_time"]) == pytest.approx(camera.sent[-51], abs=1)


def test_an_event_that_is_open_at_a_checkpoint_is_written_once():
    sessions = [Session(scene(70, visit=range(60, 70))), Session(scene(20))]
    with Camera("mjpeg", sessions, 100) as camera:
        for _ in sessions:
            call = ["run", camera.address, "-o", "out", "--resume", "--reconnect", "0", *SAVE]
            assert main(call) == 1
            assert [row["id"] for row in rows("out/events.csv")] == ["1"]
    assert (record("out")["status"], record("out")["events"]) == ("stopped", 1)


def test_a_camera_does_not_keep_other_inputs_waiting_unseen(capsys):
    with Camera("mjpeg", [Session(scene(50))]) as camera:
        assert main(["run", camera.address, "a.npy", "-o", "out"]) == 1
    assert "a camera has no end" in capsys.readouterr().err and record("out/a")["frames"] == 70
