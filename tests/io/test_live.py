import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import islice

import av
import numpy as np
import pytest

import fastbg
from fastbg import Source, VideoError
from fastbg.io import live, video
from fastbg.io.dates import start_of
from tests.cameras import Camera, Session, scene
from tests.films import write_video


def watched(kind, sessions, rate):
    """Return a source that has been read, and by how much its times of day were wrong."""
    with Camera(kind, sessions, rate) as camera:
        source = Source(camera.address, stop=sum(len(s.video) for s in sessions) - 4)
        times = np.array([frame.time for frame in source])
    sent = camera.sent[int(times[0] > 0) :][: len(times)]  # the very first may be left out
    return source, times + source.started_at.timestamp() - sent


@pytest.mark.slow
def test_times_follow_the_real_clock():
    cases = {
        "no timestamps": ("mjpeg", [Session(scene(24))], 5),
        "no timestamps, and a stall": ("mjpeg", [Session(scene(40), pause=(20, 2.5))], 25),
        "timestamps that leave out a stall": ("rtsp", [Session(scene(80), pause=(60, 2.5))], 25),
        "frames that were held up": (
            "ts",
            [Session(scene(130), pause=(60, 2.0), catches_up=True)],
            25,
        ),
    }
    with ThreadPoolExecutor(len(cases)) as threads:
        results = dict(zip(cases, threads.map(lambda c: watched(*c), cases.values()), strict=True))
    for name, (source, errors) in results.items():
        assert np.quantile(np.abs(errors), 0.9) < 0.3, name
        assert source.known_rate == pytest.approx(cases[name][2], rel=0.3), name
        assert [o.cause for o in source.outages] == ["the stream stalled"] * ("stall" in name), name
        assert not source.dropped and not source.problems, name


@pytest.mark.parametrize("kind", ["mjpeg", "rtsp"])
def test_a_wrong_password_or_address_fails_without_a_second_try(kind):
    with Camera(kind, []) as camera:
        for right, wrong, cause in ("hunter2", "hunter3", "401"), ("live", "dead", "404"):
            with pytest.raises(VideoError, match=cause) as raised:
                Source(camera.address.replace(right, wrong))
            assert "hunter" not in str(raised.getrepr(style="native")).replace('"hunter', "")
    with pytest.raises(VideoError, match="refused"):
        Source(camera.address)


def test_a_camera_that_stays_down_is_tried_ever_less_often_until_it_is_given_up():
    with Camera("rtsp", [Session(scene(30))], 100) as camera:
        source = Source(camera.address, reconnect=2)
        assert len(list(source)) >= 29
    waits = np.diff(camera.connections[1:])
    assert 2 <= len(waits) <= 3 and waits[0] >= 0.5 and waits[1] >= 1
    assert camera.transports[0].startswith("RTP/AVP/TCP")
    assert source.was_lost and source.problems[0].startswith("lost at 0.")
    assert [outage.end_time for outage in source.outages] == [None]


@pytest.mark.parametrize("kind", ["mjpeg", "rtsp"])
@pytest.mark.slow
def test_a_slow_reader_drops_frames_and_stays_near_the_present(kind, monkeypatch, caplog):
    monkeypatch.setattr(live, "MAX_LAG", 0.6)
    with Camera(kind, [Session(scene(1000))], 100) as camera:
        source, lags = Source(camera.address), []
        for frame in islice(source, 30):
            lags.append(time.time() - source.started_at.timestamp() - frame.time)
            time.sleep(0.08)
    assert lags[-1] < 1.2 and source.dropped > 100  # with no drops, it would be 2.1 s behind
    assert caplog.text.count("dropped") == 1 and not source.outages


def test_a_device_that_has_no_frame_yet_is_waited_for(tmp_path, monkeypatch):
    real, asked = av.open(str(write_video(tmp_path / "a.nut", scene(8)))), {}

    class Device:
        duration = size = None
        packets = real.demux()

        def __getattr__(self, name):
            return getattr(real, name)

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def demux(self, _):
            yield from islice(self.packets, 1)
            raise av.error.BlockingIOError(11, "Resource temporarily unavailable")

    monkeypatch.setattr(video.sys, "platform", "darwin")
    monkeypatch.setattr(video, "InputContainer", Device)
    monkeypatch.setattr(av, "open", lambda _, **options: asked.update(options) or Device())
    assert np.array_equal(fastbg.read("camera:0", stop=6), scene(8)[:6])
    assert asked["format"] == "avfoundation" and asked["options"] == {"framerate": "30"}


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("ch01_20270105143007.mp4", {}, "2027-01-05T14:30:07"),
        ("PXL_20270105_143007123.mp4", {}, "2027-01-05T14:30:07"),
        (
            "2027-01-05 14.30.07.mkv",
            {"creation_time": "2027-03-01T00:00:00Z"},
            "2027-01-05T14:30:07",
        ),
        ("a.mp4", {"creation_time": "2027-01-05T14:30:07.000000Z"}, "2027-01-05T14:30:07Z"),
        ("a.avi", {"DATE": "2027-01-05 14:30:07"}, "2027-01-05T14:30:07"),
        ("a.mp4", {"creation_time": "1970-01-01T00:00:03Z", "date": "2027-01-05"}, None),
        ("20271305143007.mp4", {"date": "at 14:30"}, None),
    ],
)
def test_a_recordings_start_is_read_or_unknown(name, tags, expected):
    assert start_of(name, tags) == (expected and datetime.fromisoformat(expected))


@pytest.mark.slow
def test_frames_without_timestamps_that_were_held_up_keep_their_pace():
    with Camera("mjpeg", [Session(scene(40), pause=(20, 0.4), catches_up=True)], 10) as camera:
        steps = np.diff([frame.time for frame in Source(camera.address, stop=30)])
    assert np.abs(steps[14:24] - 0.1).max() < 0.07


@pytest.mark.slow
def test_a_frame_that_a_camera_skips_leaves_its_gap():
    with Camera("mjpeg", [Session(scene(20), pause=(10, 0.2))], 5) as camera:
        steps = np.diff([frame.time for frame in Source(camera.address, stop=16)])
    assert steps[6:].max() > 0.33
