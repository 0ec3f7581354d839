"""Readers, writers, streaming, and the whole of `fastbg run`."""

import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path

import numpy as np

import fastbg
from benchmarks.files import looped
from benchmarks.harness import peak_bytes
from fastbg.cli import main
from fastbg.datasets import Scene
from fastbg.io.encode import MaskVideoWriter, Mp4Writer
from fastbg.io.source import Frame
from fastbg.io.writers import NpyWriter, PngWriter, TiffWriter

WRITERS = {
    "a.mp4": lambda path, like: Mp4Writer(path, like, 0.04, 0, 0),
    "a.mkv": lambda path, like: MaskVideoWriter(path, like, 0.04, 0, 0),
    "a.tif": lambda path, like: TiffWriter(path, like, None),
    "a.npy": NpyWriter,
    "pictures": lambda path, _: PngWriter(path),
}


def _write(path, images):
    writer = WRITERS[path.name](path, images[0])
    writer.write(Frame(image, t, t / 25) for t, image in enumerate(images))
    writer.close()


class Formats:
    params = tuple(WRITERS)
    param_names = ("file",)

    def setup(self, file):
        scene = Scene(100)
        self.images = scene.mask * np.uint8(255) if file in ("a.mkv", "pictures") else scene.video
        self.scratch = tempfile.TemporaryDirectory()
        self.path = Path(self.scratch.name, file)
        self.time_write(file)

    def teardown(self, file):
        self.scratch.cleanup()

    def time_write(self, file):
        _write(self.path, self.images)

    def time_read(self, file):
        fastbg.read(self.path)


class Streaming:
    timeout = 300

    def setup(self):
        self.scene = Scene(300)
        self.scratch = tempfile.TemporaryDirectory()
        self.path = Path(self.scratch.name, "a.mp4")
        _write(self.path, self.scene.video)
        self.time_run_to_report()

    def teardown(self):
        self.scratch.cleanup()

    def _masks(self):
        return (part.mask for part in fastbg.stream(self.scene.video, chunk=100))

    def _run(self, save):
        out = str(self.path.with_name("out"))
        if main(["run", str(self.path), "-o", out, "-q", "--force", "--save", save]):
            raise RuntimeError("fastbg run failed")

    def time_stream(self):
        deque(self._masks(), maxlen=0)

    def time_run(self):
        self._run("masks")

    def time_run_to_report(self):
        self._run("objects,events,report")

    def track_memory(self):
        return peak_bytes(self.time_stream)

    track_memory.unit = "bytes"

    def track_error(self):
        masks = np.concatenate(list(self._masks()))
        return 1 - fastbg.metrics.score(masks, self.scene.labels).f_measure

    track_error.unit = "1 - F"


class Command:
    """The whole command, in a process of its own, on 20 seconds of H.264."""

    params = (480, 720, 1080), ("events", "masks")
    param_names = ("height", "save")
    number, repeat, warmup_time, timeout = 1, 2, 0, 900

    def setup_cache(self):
        for size in (480, 640), (720, 1280), (1080, 1920):
            _write(short := Path("a.mp4"), Scene(100, *size).video)
            looped(short, Path(f"{size[0]}.mp4"), 500)
        self.time_run(480, "events")  # compiles

    def time_run(self, height, save):
        call = ["run", f"{height}.mp4", "-o", "out", "-q", "--force", "--save", save]
        subprocess.run([sys.executable, "-P", "-m", "fastbg", *call], check=True)
