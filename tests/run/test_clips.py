from fractions import Fraction

import av
import numpy as np
import pytest

import fastbg
from fastbg.run import clips
from tests.films import write_video

#: Each frame shows its own number, as its brightness in two halves.
NUMBERS = np.arange(250)
COUNTING = np.stack([NUMBERS // 16, NUMBERS % 16], 1)[:, None, :, None] * 15 + 15
COUNTING = np.tile(COUNTING.astype(np.uint8).repeat(32, 2), (1, 48, 1, 3))
#: Seconds at which a beep starts, and the events' numbers, starts and ends.
BEEPS, SPANS = (0.5, 3.0, 8.0), [(1, 0.2, 0.6), (2, 2.92, 3.4), (3, 7.6, 9.8)]
QUALITY = {"libx264": {"crf": "5"}, "libvpx-vp9": {"lossless": "1"}, "mpeg4": {"qmax": "2"}}

pytestmark = pytest.mark.filterwarnings("ignore:.*did not use these options")


def numbers_in(video):
    return np.rint((video[:, 24, [16, 48], 1] - 15.0) / 15).astype(int) @ [16, 1]


def with_sound(path, codec, sound, rate, pixels="yuv420p"):
    time = np.arange(10 * rate) / rate
    wave = np.sin(2000 * time) * sum((beep <= time) & (time < beep + 0.1) for beep in BEEPS)
    with av.open(str(path), "w") as output:
        options = {"g": "60", "sc_threshold": "0"} | QUALITY.get(codec, {})
        film = output.add_stream(codec, 25, options, width=64, height=48, pix_fmt=pixels)
        track = output.add_stream(sound, rate, layout="mono")
        for t, samples in enumerate((20_000 * wave).astype("i2").reshape(250, 1, -1)):
            frame = av.VideoFrame.from_ndarray(COUNTING[t], "rgb24")
            heard = av.AudioFrame.from_ndarray(samples, "s16", "mono")
            heard.sample_rate, heard.pts, frame.pts = rate, t * samples.size, t
            heard.time_base = Fraction(1, rate)
            output.mux(film.encode(frame) + track.encode(heard))
        output.mux(film.encode() + track.encode())
    return path


def beep_in(path):
    with av.open(str(path)) as clip:
        assert clip.streams.audio[0].codec_context.codec.canonical_name in ("aac", "opus")
        for frame in clip.decode(audio=0):
            if (loud := np.abs(frame.to_ndarray()[0]) > 0.2).any():
                return frame.time + loud.argmax() / frame.sample_rate


def cut(path, spans, margin=1.0, **options):
    source = fastbg.Source(path, **options)
    list(source)
    clips.write_clips(path.parent / "clips", source, spans, margin, (0, 255))
    return sorted((path.parent / "clips").iterdir())


@pytest.mark.parametrize(
    ("name", "codec", "sound", "rate", "copied"),
    [
        ("a.mp4", "libx264", "aac", 48_000, True),
        ("a.mkv", "libx264", "aac", 44_100, True),
        ("a.ts", "libx264", "aac", 48_000, True),
        ("a.mov", "libx264", "pcm_alaw", 8000, True),
        ("a.mkv", "libx264", "mp3", 8000, True),
        ("a.webm", "libvpx-vp9", "libopus", 48_000, True),
        ("a.avi", "mpeg4", "pcm_s16le", 22_050, False),
        ("a.mkv", "ffv1", "aac", 48_000, False),
    ],
)
def test_clips_show_their_frames_with_the_sound_in_step(
    tmp_path, monkeypatch, name, codec, sound, rate, copied
):
    if copied:
        monkeypatch.delattr(clips, "Mp4Writer")
    files = cut(with_sound(tmp_path / name, codec, sound, rate), SPANS)
    for file, (_, start, end), beep in zip(files, SPANS, BEEPS, strict=True):
        first, last = max(round(25 * start) - 25, 0), min(round(25 * end) + 25, 249)
        shown = numbers_in(fastbg.read(file))
        assert shown[: last - first + 1].tolist() == list(range(first, last + 1))
        assert len(shown) <= last - first + 5  # a frame may need a few later ones
        with av.open(str(file)) as clip:
            assert clip.duration / 1e6 == pytest.approx((last - first + 1) / 25, abs=0.25)
        assert beep_in(file) == pytest.approx(beep - first / 25, abs=0.04)


def test_the_margin_is_an_option_and_a_given_rate_sets_the_pace(tmp_path):
    path = with_sound(tmp_path / "a.mp4", "libx264", "aac", 48_000)
    (clip,) = cut(path, [(1, 10.0, 11.0)], 0.2, rate=10)
    frames = list(fastbg.Source(clip))
    assert numbers_in(np.array([frame.image for frame in frames])).tolist() == [*range(98, 113)]
    assert frames[-1].time == pytest.approx(1.4)


def test_a_copied_clip_stays_upright(tmp_path):
    path = write_video(tmp_path / "a.mp4", COUNTING[:30], "libx264", "yuv420p", rotation=90)
    assert np.array_equal(fastbg.read(*cut(path, [(1, 0.4, 0.5)])), fastbg.read(path))


def test_many_events_at_once_share_one_encoder(tmp_path, monkeypatch):
    encoders, writer = [], clips.Mp4Writer
    monkeypatch.setattr(clips, "Mp4Writer", lambda *a: encoders.append(a) or writer(*a))
    np.save(tmp_path / "a.npy", COUNTING)
    files = cut(tmp_path / "a.npy", [(n, 2 + n / 25, 7.0) for n in range(1, 97)], 0)
    assert len(files) == 96 and len(encoders) == 1
    assert numbers_in(fastbg.read(files[40])).tolist() == list(range(91, 176))


def test_a_clip_ends_before_a_gap_in_the_film(tmp_path):
    times = np.arange(60) / 25 + 9 * (np.arange(60) >= 30)
    path = write_video(tmp_path / "a.mp4", COUNTING[:60], "libx264", "yuv420p", times=times, bf="0")
    assert numbers_in(fastbg.read(*cut(path, [(1, 1.0, 1.1)]))).tolist() == list(range(30))
