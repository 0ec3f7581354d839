"""Stopping `fastbg run` in every way, in a process of its own, and going on."""

import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import fastbg
from fastbg.cli import main
from tests.films import crossing, write_video

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

VIDEO, _ = crossing(130)
SAVE = "masks,masks.npy,masks.tif,masks.png,overlay,heatmap,objects,events,tracks,report,clips"
#: The command, with a checkpoint after every part, and an accident as a given part is written.
ACCIDENT = """
import os, resource, signal, sys
from fastbg.cli import main
from fastbg.run import folder, work

accident, frame, *arguments = sys.argv[1:]
work.CHECKPOINT_INTERVAL = 0
write = folder.Folder.write

def unlucky(self, part):
    if part.start == int(frame):
        if accident == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        else:
            os.kill(os.getpid(), getattr(signal, accident))
    write(self, part)

folder.Folder.write = unlucky
sys.exit(main(arguments))
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("a.mkv", VIDEO)


def command(folder, method="strpca"):
    return f"run a.mkv -o {folder} --method {method} --chunk 16 --save {SAVE}".split()


def suffer(accident, frame, arguments):
    call = [sys.executable, "-c", ACCIDENT, accident, str(frame), *arguments]
    return subprocess.run(call, capture_output=True, text=True, timeout=300)


def record(folder="out"):
    return json.loads(Path(folder, "run.json").read_text())


def results(folder):
    """Return the files that must not depend on accidents. The lossy overlay may."""
    files = (path for path in Path(folder).rglob("*.*") if path.name != "overlay.mp4")
    return {p.relative_to(folder): p.read_bytes() for p in files if p.name != "run.json"}


@pytest.mark.parametrize(
    ("method", "accident", "status"),
    [
        ("strpca", "SIGINT", 130),
        ("strpca", "SIGKILL", -9),
        ("strpca", "full", 1),
        ("online", "SIGTERM", 130),
        ("online", "SIGKILL", -9),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(method, accident, status):
    assert main(command("whole", method)) == 0
    stopped = suffer(accident, 64, command("out", method))
    assert stopped.returncode == status and "Traceback" not in stopped.stderr
    assert accident == "SIGKILL" or "--resume" in stopped.stderr
    done = record()["frames"]
    assert 48 <= done < 130
    written = [frame.image for frame in fastbg.Source("out/masks.mkv")]
    assert np.array_equal(written[:done], fastbg.read("whole/masks.mkv")[:done])
    first_mask = Path("out/masks/bin000001.png").stat()
    assert main([*command("out", method), "--resume"]) == 0
    assert Path("out/masks/bin000001.png").stat().st_mtime_ns == first_mask.st_mtime_ns
    assert results("out") == results("whole")
    overlays = (fastbg.read(f"{folder}/overlay.mp4").astype(int) for folder in ("out", "whole"))
    assert np.abs(np.subtract(*overlays)).mean() < 3
    changing = {"id": None, "timings": None}
    assert record() | changing == record("whole") | changing


def test_a_run_resumes_only_as_itself(capsys):
    assert suffer("SIGKILL", 48, command("out")).returncode == -9
    for extra, message in ([], "add --resume"), (["--resume", "--grey"], "differs in its input"):
        assert main(command("out") + extra) == 1
        assert message in capsys.readouterr().err
    original = Path("a.mkv").read_bytes()
    write_video("a.mkv", VIDEO[::-1])
    assert main([*command("out"), "--resume"]) == 1
    Path("a.mkv").write_bytes(original)
    Path("out/resume.npz").write_bytes(Path("out/resume.npz").read_bytes()[:-99])
    assert main([*command("out"), "--resume"]) == 1
    assert "resume.npz: cannot be read as a checkpoint" in capsys.readouterr().err


def test_resume_starts_new_runs_and_skips_finished_ones(capsys):
    write_video("b.mkv", VIDEO[:20])
    assert main(["run", "a.mkv", "-o", "out/a"]) == 0
    before = record("out/a")
    assert main(["run", "a.mkv", "b.mkv", "-o", "out", "--resume"]) == 0
    assert "a.mkv: finished already" in capsys.readouterr().err
    assert record("out/a") == before and record("out/b")["frames"] == 20


def test_a_stream_that_is_resumed_keeps_its_model_and_counts_on():
    halves = [write_video(f"{t}.mkv", VIDEO[t : t + 40]) for t in (0, 40)]
    with socket.create_server(("127.0.0.1", 0)) as camera:

        def send():
            for half in halves:
                with camera.accept()[0] as viewer:
                    viewer.sendall(Path(half).read_bytes())

        threading.Thread(target=send, daemon=True).start()
        line = f"run tcp://127.0.0.1:{camera.getsockname()[1]} -o out --resume"
        assert main(line.split()) == main(line.split()) == 0
    model = fastbg.OnlineSTRPCA()
    images, _, times = zip(*fastbg.Source("out/masks.mkv"), strict=True)
    assert np.array_equal(images, [255 * model.update(frame).mask for frame in VIDEO[:80]])
    assert times == pytest.approx(np.arange(80) / 25)
