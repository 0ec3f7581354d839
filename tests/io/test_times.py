"""A time is read right, or is unknown."""

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile

import fastbg
from fastbg import Source
from fastbg.cli import main
from tests.films import crossing, write_video

VIDEO, TRUTH = crossing(60)
STACK = VIDEO[:6, ..., 0]


def encoded(path, codec, times, *, rate, tick=Fraction(1, 1000), sound=0, form=None):
    with av.open(str(path), "w", form) as output:
        film = output.add_stream(codec, rate, width=64, height=48, pix_fmt="yuv420p")
        film.codec_context.time_base = tick
        track = output.add_stream("aac", 8000, layout="mono") if sound else None
        for image, time in zip(VIDEO, times, strict=False):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = round(time / tick), tick
            output.mux(film.encode(frame))
        output.mux(film.encode())
        if track:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, sound), "f4"), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            output.mux(track.encode(silence) + track.encode())
    return path


def read(path):
    source = Source(path)
    times = [frame.time for frame in source]
    assert not source.problems
    return source, times


@pytest.mark.parametrize(("name", "codec"), [("a.wmv", "wmv2"), ("a.webm", "libvpx")])
def test_a_rate_that_is_not_stated_is_measured(tmp_path, name, codec):
    times = np.arange(60) / 30 + np.random.default_rng(0).uniform(0, 0.012, 60)
    source, found = read(encoded(tmp_path / name, codec, times, rate=1000))
    assert source.known_rate == pytest.approx(30, rel=0.02) and source.expected < 70
    assert found == pytest.approx(times - times[0], abs=0.002)


def test_raw_h264_has_the_rate_that_its_headers_state(tmp_path):
    times = np.arange(60) / 120
    path = encoded(tmp_path / "a.h264", "libx264", times, rate=120, tick=Fraction(1, 120))
    source, found = read(path)
    assert source.known_rate == 120 and found == pytest.approx(times, abs=1e-4)


def test_one_stray_timestamp_moves_no_other_frame(tmp_path):
    path = write_video(tmp_path / "a.ts", VIDEO, "libx264", "yuv420p", bf="0")
    content = bytearray(path.read_bytes())
    starts = [n for n in range(len(content)) if content.startswith(b"\0\0\1\xe0", n)]
    content[starts[20] + 10] += 77  # of the timestamp's bits from 2**22 up, at 90 kHz
    path.write_bytes(content)
    assert read(path)[1] == pytest.approx(np.arange(60) / 25)


def test_whole_files_at_any_rate_are_not_called_cut_short(tmp_path):
    read(encoded(tmp_path / "a.mkv", "libx264", np.arange(60) / 150, rate=150, sound=9000))
    slow = encoded(tmp_path / "a.wmv", "wmv2", np.arange(9) * 5, rate=Fraction(1, 5))
    assert read(slow)[1][-1] == 40


@pytest.mark.parametrize("rate", [600, 2000, 4000, 50_000])
def test_masks_of_high_speed_film_keep_its_times_and_can_be_scored(tmp_path, monkeypatch, rate):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", VIDEO)
    np.save("truth.npy", TRUTH)
    assert main(f"run a.npy -o out -q --rate {rate}".split()) == 0
    assert read("out/masks.mkv")[1] == pytest.approx(
        np.arange(60) / rate, abs=min(6e-4, 0.4 / rate)
    )
    assert main(["score", "out", "truth.npy"]) == 0


@pytest.mark.parametrize(
    ("unit", "seconds"),
    {
        "hour": 3600,
        "hr": 3600,
        "Minutes": 60,
        "day": 86_400,
        "usec": 1e-6,
        "\\u00B5s": 1e-6,
        "ms": 1e-3,
        "secs": 1,
    }.items(),
)
def test_imagejs_units_of_time(tmp_path, unit, seconds):
    metadata = {"axes": "TYX", "finterval": 2, "tunit": unit}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, metadata=metadata)
    assert Source(tmp_path / "a.tif").period == pytest.approx(2 * seconds)


def test_a_unit_that_is_not_known_gives_no_clock_and_is_named(tmp_path, capsys):
    metadata = {"axes": "TYX", "finterval": 2, "tunit": "moons", "fps": 7}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, metadata=metadata)
    assert main(["run", str(tmp_path / "a.tif"), "-o", str(tmp_path / "out")]) == 0
    assert capsys.readouterr().err.count("'moons', is not known") == 1
    assert json.loads(Path(tmp_path, "out/run.json").read_text())["rate"] is None


@pytest.mark.parametrize("thumbnail", ["", "first", "last"])
@pytest.mark.parametrize(
    ("metadata", "times"),
    [
        ({"TimeIncrement": 5e6, "TimeIncrementUnit": "ns"}, np.arange(6) * 0.005),
        ({"TimeIncrement": 1, "TimeIncrementUnit": "d"}, np.arange(6) * 86_400),
        (
            {"Plane": {"DeltaT": [1, 2, 3, 4, 6, 7], "DeltaTUnit": ["min"] * 6}},
            [0, 60, 120, 180, 300, 360],
        ),
    ],
)
def test_omes_times(tmp_path, metadata, times, thumbnail):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        if thumbnail == "first":
            file.write(STACK[0, ::4, ::4])
        file.write(STACK, metadata={"axes": "TYX", **metadata})
        if thumbnail == "last":
            file.write(STACK[0, ::4, ::4])
    source, found = read(tmp_path / "a.ome.tif")
    assert found == pytest.approx(times) and source.period == pytest.approx(times[1])
    assert np.array_equal(fastbg.read(tmp_path / "a.ome.tif"), STACK)
