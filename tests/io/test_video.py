import http.server
import struct
import subprocess
import sys
import threading
from functools import partial

import av
import numpy as np
import pytest

import fastbg
from fastbg import DamageWarning, InputError, Source, VideoError
from fastbg.io.names import public_name
from tests.films import crossing, write_video

pytestmark = pytest.mark.filterwarnings("error::fastbg.DamageWarning")

VIDEO, _ = crossing(150)
# Without its threads and its assembly, x264 writes the same bytes each time.
H264 = {
    "codec": "libx264",
    "pixels": "yuv420p",
    "g": "25",
    "crf": "10",
    "x264-params": "threads=1:asm=0",
}
CONTAINERS = {
    "mp4": H264 | {"muxer": {"movflags": "faststart"}},
    "mkv": H264,
    "ts": H264,
    "avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "flv": H264,
}


def test_lossless_video_is_read_exactly_by_both_readers(tmp_path):
    path = write_video(tmp_path / "a.mkv", VIDEO)
    assert np.array_equal(fastbg.read(path), VIDEO)
    assert np.array_equal(list(fastbg.frames(str(path))), VIDEO)


@pytest.mark.parametrize(
    ("pixels", "shape", "top"),
    [("gray", (), 255), ("gray12le", (), 4095), ("gray16le", (), 65535), ("gbrp16le", (3,), 65535)],
)
def test_depth_and_greyness_are_kept(tmp_path, pixels, shape, top):
    video = np.random.default_rng(0).integers(0, top, (4, 17, 23, *shape), np.min_scalar_type(top))
    read = fastbg.read(write_video(tmp_path / "a.mkv", video, pixels=pixels))
    assert read.dtype == video.dtype
    assert np.array_equal(read, video)


def test_ten_bit_colour_keeps_more_than_256_levels(tmp_path):
    ramp = np.broadcast_to(np.linspace(0, 65535, 1024).astype("u2")[:, None], (3, 16, 1024, 3))
    read = fastbg.read(write_video(tmp_path / "a.mkv", ramp.copy(), pixels="yuv420p10le"))
    assert len(np.unique(read[0, 0, :, 1])) > 800


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation_is_applied_before_resizing(tmp_path, turns):
    path = write_video(tmp_path / "a.mov", VIDEO[:3], "png", "rgb24", rotation=90 * turns)
    assert np.array_equal(fastbg.read(path), np.rot90(VIDEO[:3], turns, axes=(1, 2)))
    assert fastbg.read(path, resize=(20, 30)).shape == (3, 30, 20, 3)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_variable_rate_gives_true_times_and_no_alarm(tmp_path, suffix):
    times = np.cumsum([0, 0.04, 0.04, 0.5, 0.04, 3.0, 0.12, 0.04, 2.0])
    source = Source(write_video(tmp_path / f"a.{suffix}", VIDEO[:9], times=times, **H264, bf="0"))
    assert [frame.time for frame in source] == pytest.approx(times, abs=1e-3)
    assert not source.problems


@pytest.mark.parametrize("suffix", ["avi", "h264"])
def test_times_rise_evenly_where_the_file_stores_none(tmp_path, suffix):
    source = Source(write_video(tmp_path / f"a.{suffix}", VIDEO[:30], **H264))
    assert [frame.time for frame in source] == pytest.approx(np.arange(30) / 25)


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_a_truncated_file_gives_its_start_and_a_report(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", VIDEO, **CONTAINERS[suffix])
    whole, content = fastbg.read(path), path.read_bytes()
    path.write_bytes(content[: len(content) * 6 // 10 | 1])  # a TS may validly end at any packet
    with pytest.warns(DamageWarning, match=rf"a\.{suffix}: (cut short|damaged near 3)"):
        start = fastbg.read(path)
    assert 70 < len(start) < 100
    assert np.array_equal(start[:65], whole[:65])


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_damage_in_mid_file_keeps_both_ends(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", VIDEO, **CONTAINERS[suffix])
    whole, content = fastbg.read(path), bytearray(path.read_bytes())
    middle, length = len(content) // 2, len(content) // 20
    content[middle : middle + length] = bytes(length)
    path.write_bytes(content)
    source = Source(path)
    images, _, times = zip(*source, strict=True)
    assert np.array_equal(images[:50], whole[:50])
    assert np.array_equal(images[-20:], whole[-20:])
    assert np.all(np.diff(times) >= 0) and times[-1] < 6
    assert source.problems[0].startswith("damaged")


@pytest.mark.parametrize("count", [0, 100, 152, 900, 2**31 - 1])
def test_a_wrong_header_count_raises_no_alarm(tmp_path, count):
    path = write_video(tmp_path / "a.avi", VIDEO, **CONTAINERS["avi"])
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"avih") + 24, count)
    struct.pack_into("<I", content, content.index(b"strh") + 40, count)
    path.write_bytes(content)
    assert len(fastbg.read(path)) == 150


def test_sound_that_outlasts_the_picture_raises_no_alarm(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        film = container.add_stream("ffv1", rate=25, width=64, height=48)
        sound = container.add_stream("pcm_s16le", rate=8000, layout="mono")
        for image in VIDEO[:10]:
            container.mux(film.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 24000), "i2"), "s16", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux(sound.encode(silence))
    assert len(fastbg.read(tmp_path / "a.mkv")) == 10


def test_joined_recordings_of_two_sizes_keep_one_size_and_one_clock(tmp_path):
    large = VIDEO[:20].repeat(2, 1).repeat(2, 2)
    parts = [write_video(tmp_path / f"{len(v)}.ts", v, **H264) for v in (VIDEO[:30], large)]
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    source = Source(tmp_path / "both.ts")
    images, _, times = zip(*source, strict=True)
    assert np.abs(np.stack(images[30:]).astype(int) - VIDEO[:20]).mean() < 5
    assert times == pytest.approx(np.arange(50) / 25)
    assert "the size changes from 64x48 to 128x96; scaled to the first" in source.problems


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.mp4", None, "no such file"),
        ("empty.mp4", b"", "empty"),
        ("page.mp4", b"<html>Not found</html>", "not a video"),
        ("notes.txt", b"Camera 3, by the gate.\n" * 400, "no video"),
        ("stack.tif", b"not a TIFF", "TIFF"),
        ("array.npy", b"not an array", ".npy"),
    ],
)
def test_a_foreign_file_is_named_with_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(VideoError, match=f"{name}: .*{cause}"):
        fastbg.read(tmp_path / name)


def test_a_frame_past_the_limit_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W9000 H9000 F25:1 Cmono\nFRAME\n" + bytes(99))
    with pytest.raises(InputError, match=r"a\.y4m: frames of 9000x9000 pass the limit"):
        fastbg.read(tmp_path / "a.y4m")


@pytest.mark.parametrize("name", ["cam:12.30.mkv", "-é [1] 100%d.mkv", "pipe:0"])
def test_an_odd_name_is_a_plain_file(tmp_path, monkeypatch, name):
    write_video(tmp_path / "a.mkv", VIDEO[:3]).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert np.array_equal(fastbg.read(name), VIDEO[:3])


def test_tags_that_are_not_utf8_are_no_obstacle(tmp_path):
    path = write_video(tmp_path / "a.avi", VIDEO[:3])
    content = path.read_bytes()
    assert b"Lavf" in content
    path.write_bytes(content.replace(b"Lavf", "Café".encode("latin-1")))
    assert np.array_equal(fastbg.read(path), VIDEO[:3])


def test_a_program_that_stops_reading_midway_still_exits(tmp_path):
    path = write_video(tmp_path / "a.mp4", VIDEO, **H264)
    program = """
import sys, av, fastbg
from fastbg.streaming.chunks import Chunking, chunks_ahead
av.logging.set_level(av.logging.DEBUG)  # torchvision turns this log on, too
for stop in range(1, 30):
    fastbg.read(sys.argv[1], stop=stop)
left_open = chunks_ahead(fastbg.Source(sys.argv[1]), lambda _: Chunking(9, 2, True))
next(left_open)
"""
    subprocess.run([sys.executable, "-c", program, path], check=True, timeout=120)


@pytest.fixture
def server(tmp_path):
    """A web server on loopback for `tmp_path`, which notes what is asked of it."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(Handler, directory=tmp_path)
    ) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{httpd.server_port}", asked
        httpd.shutdown()


def test_only_a_named_stream_is_fetched(tmp_path, server):
    address, asked = server
    write_video(tmp_path / "a.ts", VIDEO[:10], **H264)
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:0.4,\n{address}/a.ts\n#EXT-X-ENDLIST\n"
    (tmp_path / "list.m3u8").write_text(playlist)
    with pytest.raises(VideoError):
        fastbg.read(tmp_path / "list.m3u8")
    assert not asked
    assert len(fastbg.read(f"{address}/list.m3u8")) == 10


def test_a_password_is_never_shown(server):
    address = server[0].replace("//", "//admin:hunter2@")
    with pytest.raises(VideoError) as raised:
        fastbg.read(f"{address}/gone.ts?token=hunter2")
    assert "gone.ts" in str(raised.value) and "hunter2" not in str(raised.value)
    assert public_name("rtsp://me:p@ss?w/rd@cam/live?key=1") == "rtsp://cam/live"
    for secret in "?user=a@b.com&key=sesame", "?pwd=P@sesame", "/user=a&password=se@same&id=1":
        public = public_name(f"rtsp://cam:554/live{secret}")
        assert public.startswith("rtsp://cam:554/live") and "same" not in public
    assert public_name("rtsp://me:se?s=ame@cam/live") == "rtsp://cam/live"


def test_a_playlist_with_no_end_is_a_camera(tmp_path, server):
    write_video(tmp_path / "a.ts", VIDEO[:10], **H264)
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n" + "#EXTINF:0.4,\na.ts\n" * 3
    (tmp_path / "live.m3u8").write_text(playlist)
    assert Source(f"{server[0]}/live.m3u8").is_camera


@pytest.mark.parametrize(
    ("name", "count"),
    {
        "files/tiny_raw.avi": 51,
        "files/escalator.avi": 198,
        "files/variable_rate_720p.mp4": 576,
        "files/brightness_change.avi": 59,
        "files/empty_chamber.wmv": 298,
        "files/two_photon_12bit.tif": 20,
        "files/dusk_traffic.mp4": 375,
        "cdnet-folder": 40,
    }.items(),
)
def test_real_files_are_whole(footage, name, count):
    source = Source(footage / name, resize=(16, 16))
    times = [frame.time for frame in source]
    assert len(times) == count and np.all(np.diff(times) > 0)
    assert not source.problems
    assert "variable" not in name or times[-1] == 34.48
