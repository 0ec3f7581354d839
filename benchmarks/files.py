"""Readers and writers against bare loops, and `fastbg run` against its parts and DVR-Scan.

python -m benchmarks.files [readers writers overlap events tracking clips memory seams]

With no names it runs the first six. `memory` and `seams` take a few minutes each.
"""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import av
import imagecodecs
import numpy as np
import psutil
import tifffile
from av.video.reformatter import VideoReformatter
from PIL import Image

import fastbg
from benchmarks.harness import labelled, parser, print_table, race
from fastbg.cli import main as command
from fastbg.datasets import Scene
from fastbg.io.encode import MaskVideoWriter, Mp4Writer
from fastbg.io.source import Frame
from fastbg.io.writers import NpyWriter, PngWriter, TiffWriter, Writer

FILMS = "scenes/highway/video.mp4", "files/variable_rate_720p.mp4"
drain = deque(maxlen=0).extend


def fill(writer: Writer, images: Iterable[np.ndarray]) -> None:
    writer.write(Frame(image, t, t / 25) for t, image in enumerate(images))
    writer.close()


def bare_decode(path: Path) -> Iterator[np.ndarray]:
    reformatter = VideoReformatter()
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        for frame in container.decode(video=0):
            yield reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()


def bare_encode(path: Path, images: np.ndarray, codec: str, pixels: str, **options: str) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *images.shape[1:3], pixels
        for image in images:
            frame = av.VideoFrame.from_ndarray(image, "gray" if image.ndim == 2 else "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def against_bare(title: str, cases: dict[str, tuple[Callable, Callable]]) -> None:
    def rows() -> Iterator[tuple]:
        for name, (ours, bare) in cases.items():
            seconds = race({"ours": ours, "bare": bare}, rounds=5, budget=3)
            yield name, seconds["ours"], seconds["bare"], seconds["ours"] / seconds["bare"]

    print_table(("format", "fastbg, s", "bare loop, s", "ratio"), rows(), title)


def readers(data: Path, scratch: Path) -> None:
    video = Scene(frames=200, height=480, width=640).video
    deep = video[..., 0] * np.uint16(16)
    np.save(scratch / "a.npy", video)
    tifffile.imwrite(scratch / "plain.tif", deep)
    tifffile.imwrite(scratch / "lzw.tif", deep, compression="lzw")
    for suffix in "jpg", "png":
        (scratch / suffix).mkdir()
        for t, image in enumerate(video[:100]):
            Image.fromarray(image).save(scratch / suffix / f"{t:03}.{suffix}", compress_level=1)

    def pages(path: Path) -> Iterator[np.ndarray]:
        with tifffile.TiffFile(path) as file:
            yield from (page.asarray() for page in file.pages)

    def pictures(path: Path) -> Iterator[np.ndarray]:
        return (np.asarray(Image.open(file)) for file in sorted(path.iterdir()))

    loops = {
        "H.264, 320x240": (data / FILMS[0], bare_decode),
        "H.264, 720p": (data / FILMS[1], bare_decode),
        "JPEG folder": (scratch / "jpg", pictures),
        "PNG folder": (scratch / "png", pictures),
        "TIFF": (scratch / "plain.tif", pages),
        "TIFF, LZW": (scratch / "lzw.tif", pages),
        ".npy": (scratch / "a.npy", lambda path: map(np.array, np.load(path, mmap_mode="r"))),
    }
    cases = {
        name: (lambda p=path: drain(fastbg.frames(p)), lambda p=path, b=bare: drain(b(p)))
        for name, (path, bare) in loops.items()
    }
    against_bare("Readers", cases)


def writers(_: Path, scratch: Path) -> None:
    scene = Scene(frames=200, height=480, width=640)
    video, masks = scene.video, scene.mask * np.uint8(255)
    deep = video[..., 0] * np.uint16(16)
    (scratch / "bare").mkdir()

    def bare_pngs() -> None:
        for t, mask in enumerate(masks):
            imagecodecs.imwrite(scratch / f"bare/{t}.png", mask, level=1)

    def bare_tiff() -> None:
        with tifffile.TiffWriter(scratch / "b.tif") as file:
            drain(file.write(image, metadata=None) for image in deep)

    def bare_npy() -> None:
        with (scratch / "b.npy").open("wb") as file:
            drain(file.write(image.data) for image in video)

    h264 = {"preset": "veryfast", "crf": "21"}
    cases = {
        "FFV1": (
            lambda: fill(MaskVideoWriter(scratch / "a.mkv", masks[0], 0.04, 0, 0), masks),
            lambda: bare_encode(scratch / "b.mkv", masks, "ffv1", "gray"),
        ),
        "H.264": (
            lambda: fill(Mp4Writer(scratch / "a.mp4", video[0], 0.04, 0, 0), video),
            lambda: bare_encode(scratch / "b.mp4", video, "libx264", "yuv420p", **h264),
        ),
        "PNG": (lambda: fill(PngWriter(scratch / "ours"), masks), bare_pngs),
        "TIFF": (lambda: fill(TiffWriter(scratch / "a.tif", deep[0], 200), deep), bare_tiff),
        ".npy": (
            lambda: fill(NpyWriter(scratch / "a.npy", video[0]), video),
            bare_npy,
        ),
    }
    against_bare("Writers", cases)


def looped(source: Path, path: Path, frames: int) -> Path:
    """Repeat a film's packets, to make a long film at no cost."""
    with av.open(str(source)) as short, av.open(str(path), "w") as long:
        stream = long.add_stream_from_template(short.streams.video[0])
        packets = [p for p in short.demux(video=0) if p.size]
        duration = max(p.pts + p.duration for p in packets)
        for index, packet in zip(range(frames), itertools.cycle(packets)):
            copy, shift = av.Packet(bytes(packet)), index // len(packets) * duration
            copy.pts, copy.dts = packet.pts + shift, packet.dts + shift
            copy.stream, copy.time_base = stream, packet.time_base
            copy.is_keyframe = packet.is_keyframe
            long.mux(copy)
    return path


def rescaled(source: Path, path: Path, size: tuple[int, int]) -> Path:
    """Encode a film anew at another `(width, height)`."""
    frames = fastbg.frames(source, resize=size)
    first = next(frames)
    fill(Mp4Writer(path, first, 0.04, 0, 0), itertools.chain([first], frames))
    return path


def overlap(data: Path, scratch: Path) -> None:
    def row(film: str, frames: int) -> tuple:
        path = looped(data / film, scratch / "long.mp4", frames)
        video = fastbg.read(path)
        masks = np.concatenate([part.mask for part in fastbg.stream(video)]) * np.uint8(255)
        jobs = {
            "decode": lambda: drain(fastbg.frames(path)),
            "separate": lambda: drain(part.mask for part in fastbg.stream(video)),
            "encode": lambda: fill(MaskVideoWriter(scratch / "a.mkv", masks[0], 0.04, 0, 0), masks),
            "run": lambda: command(["run", str(path), "-o", str(scratch / "out"), "-q", "--force"]),
        }
        *parts, whole = race(jobs, rounds=2).values()
        began = time.process_time()
        jobs["run"]()
        bound = (time.process_time() - began) / psutil.cpu_count()
        size = f"{frames:,} of {video.shape[2]}x{video.shape[1]}"
        return size, *parts, whole, whole / max(parts), whole / bound

    header = "frames", "decode, s", "separate, s", "encode, s", "`run`, s"
    ratios = "to the slowest part", "to its CPU time over all cores"
    print_table(
        (*header, *ratios), map(row, FILMS, (6800, 576), strict=True), "`fastbg run` and its parts"
    )


def events(data: Path, scratch: Path) -> None:
    peer = os.environ.get("DVR_SCAN") or shutil.which("dvr-scan")
    if peer is None:
        print("DVR-Scan is not on PATH, nor named by $DVR_SCAN.\n")
        return

    def row(film: str, frames: int, size: tuple[int, int] | None = None) -> tuple:
        short = rescaled(data / film, scratch / "short.mp4", size) if size else data / film
        path = looped(short, scratch / "long.mp4", frames)
        ours = [sys.executable, "-m", "fastbg", "run", path, "-o", scratch / "out", "-q", "--force"]
        calls = [peer, "-i", path, "--scan-only", "-q"], [*ours, "--save", "events"], ours
        run = partial(subprocess.run, check=True, capture_output=True)
        run([*calls[1], "--stop", "20"])  # compiles
        theirs, *own = race({str(c): partial(run, c) for c in calls}, rounds=2, budget=15).values()
        shape = "{1}x{0}".format(*next(fastbg.frames(path)).shape)
        return film, shape, frames, theirs, *(f"{theirs / seconds:.1f}x" for seconds in own)

    cases = [
        (FILMS[0], 1700, (640, 480)),
        ("tracks/mouse/video.mp4", 6000),
        (FILMS[1], 1152),
        ("tracks/pets09/video.mp4", 1588, (1920, 1080)),
    ]
    header = "file", "size", "frames", "DVR-Scan, s", "`--save events`", "masks"
    print_table(header, itertools.starmap(row, cases), "Whole commands, as multiples of DVR-Scan")


def tracking(data: Path, scratch: Path) -> None:
    (lines := scratch / "lines.txt").write_text("road: 0,150 1280,150")

    def row(film: str) -> tuple:
        call = ["run", str(data / film), "-o", str(scratch / "out"), "-q", "--force", "--save"]
        tracked = [*call, "masks,objects,events,tracks", "--lines", str(lines)]
        jobs = {"plain": lambda: command([*call, "masks"]), "tracked": lambda: command(tracked)}
        plain, more = race(jobs, rounds=5, budget=60).values()
        return film, plain, more, f"{more / plain - 1:+.0%}"

    films = *FILMS, "tracks/pets09/video.mp4", "tracks/zebrafish/video.mp4"
    print_table(("file", "masks, s", "with all tables, s", "added"), map(row, films), "Tracking")


def with_sound(source: Path, path: Path) -> Path:
    """Give a film's packets a track of noise in AAC."""
    with av.open(str(source)) as silent, av.open(str(path), "w") as loud:
        film = loud.add_stream_from_template(silent.streams.video[0])
        track = loud.add_stream("aac", 48_000, layout="mono")
        noise = np.random.default_rng(0).normal(0, 0.1, (1, 48_000 * silent.duration // 10**6))
        heard = av.AudioFrame.from_ndarray(noise.astype("f4"), "fltp", "mono")
        heard.sample_rate, heard.pts = 48_000, 0
        loud.mux(track.encode(heard) + track.encode())
        for packet in (packet for packet in silent.demux(video=0) if packet.size):
            packet.stream = film
            loud.mux(packet)
    return path


def clips(data: Path, scratch: Path) -> None:
    def row(film: str) -> tuple:
        path, out = with_sound(data / film, scratch / "loud.mp4"), scratch / "out"
        call = ["run", str(path), "-o", str(out), "-q", "--force", "--save"]
        jobs = {save: partial(command, [*call, save]) for save in ("events", "events,clips")}
        plain, more = race(jobs, rounds=4, budget=40).values()
        return film, len(list((out / "clips").iterdir())), plain, more, f"{more / plain:.2f}x"

    films = *FILMS, "scenes/office/video.mp4", "tracks/pets09/video.mp4"
    print_table(("file", "clips", "events, s", "with clips, s", "ratio"), map(row, films), "Clips")


#: Runs the command, and prints the most memory that it held, in KiB (Linux), and its CPU seconds.
PEAK = """import re, sys, time; from fastbg.cli import main; assert not main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], time.process_time())"""


def memory(_: Path, scratch: Path) -> None:
    def row(height: int, width: int, frames: int, save: str) -> tuple:
        if not (short := scratch / f"{height}.mp4").exists():
            video = Scene(frames=100, height=height, width=width).video
            fill(Mp4Writer(short, video[0], 0.04, 0, 0), video)
            command(["run", str(short), "-o", str(scratch / f"{height}"), "-q"])
        path = looped(short, scratch / "long.mp4", frames)
        call = [sys.executable, "-c", PEAK, "run", path, "-o", scratch / "out", "-q", "--force"]
        peak, seconds = map(float, subprocess.check_output([*call, "--save", save]).split())
        return f"{frames:,} of {width}x{height}", save, peak / 1024, frames / seconds

    cases = [(480, 640, 1000), (480, 640, 10_000), (1080, 1920, 300), (1080, 1920, 5000)]
    saves = [(*case, "masks") for case in cases]
    saves += [(*cases[0], save) for save in ("overlay,report", "background")]
    header = "frames", "saved", "peak, MiB", "frames a CPU second"
    print_table(header, itertools.starmap(row, saves), "Memory of `run`")


def seams(data: Path, _: Path) -> None:
    scores = []

    def rows() -> Iterator[tuple]:
        for folder in sorted(path for path in (data / "scenes").iterdir() if path.is_dir()):
            video, f_measure = labelled(folder)
            inputs = folder / "video.mp4", iter(video)
            streamed = (np.concatenate([part.mask for part in fastbg.stream(x)]) for x in inputs)
            scores.append([f_measure(masks) for masks in (fastbg.strpca(video).mask, *streamed)])
            yield folder.name, *scores[-1]
        yield "mean", *np.mean(scores, axis=0)

    print_table(
        ("scene", "F in memory", "from a file", "from an iterator"), rows(), "Streamed masks"
    )


if __name__ == "__main__":
    tables = {
        f.__name__: f for f in (readers, writers, overlap, events, tracking, clips, memory, seams)
    }
    arguments = parser(__doc__)
    arguments.add_argument("tables", nargs="*", default=list(tables)[:6])
    chosen = arguments.parse_args()
    for table in chosen.tables:
        with tempfile.TemporaryDirectory() as folder:
            tables[table](chosen.data, Path(folder))
