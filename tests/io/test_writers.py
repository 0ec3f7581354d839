import shutil

import av
import numpy as np
import pytest

import fastbg
from fastbg import Source, VideoError
from fastbg.io.encode import MaskVideoWriter, Mp4Writer
from fastbg.io.source import Frame
from fastbg.io.writers import NpyWriter, PngWriter, TiffWriter, set_aside
from tests.films import crossing

VIDEO, MASKS = crossing(30)
LABELS = MASKS.astype(np.uint8) * 255
LABELS[8:14] = 0
WRITERS = {
    "a.mkv": lambda path, like, keep: MaskVideoWriter(path, like, 0.04, 0.0, keep),
    "a.mp4": lambda path, like, keep: Mp4Writer(path, like, 0.04, 0.0, keep),
    "a.tif": lambda path, like, keep: TiffWriter(path, like, 30, keep, packed=True),
    "a.npy": lambda path, like, keep: NpyWriter(path, like, keep),
    "pictures": lambda path, like, keep: PngWriter(path, keep),
}


def framed(video, start=0, stop=None):
    return [Frame(image, t, t / 25) for t, image in enumerate(video)][start:stop]


def write(path, video, keep=0):
    writer = WRITERS[path.name](path, video[0], keep)
    writer.write(framed(video, keep))
    writer.close()
    return path


def assert_holds(path, video):
    read = fastbg.read(path)
    assert read.shape == video.shape
    assert np.abs(read.astype(int) - video).mean() <= (4 if path.suffix == ".mp4" else 0)


@pytest.mark.filterwarnings("error::fastbg.DamageWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_was_never_closed_is_readable_and_can_go_on(tmp_path, name):
    video = VIDEO if name == "a.mp4" else LABELS
    (tmp_path / "live").mkdir()
    writer = WRITERS[name](tmp_path / "live" / name, video[0], 0)
    writer.write(framed(video, 0, 17))
    writer.write(framed(video, 17, 18))
    path = shutil.copytree(tmp_path / "live", tmp_path / "crashed") / name
    writer.close()
    assert len(list(Source(path))) >= 17
    assert_holds(write(path, video, keep=17), video)
    assert [file.name for file in path.parent.iterdir()] == [name]


@pytest.mark.parametrize("name", ["a.mkv", "a.tif"])
def test_a_crash_while_carrying_over_loses_nothing(tmp_path, name):
    path = write(tmp_path / name, LABELS[:20])
    path.rename(set_aside(path))
    path.write_bytes(b"the start of a copy")
    assert_holds(write(path, LABELS, keep=20), LABELS)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_lost_frames_is_not_continued(tmp_path, name):
    video = VIDEO if name == "a.mp4" else LABELS
    path = write(tmp_path / name, video[:5])
    with pytest.raises(VideoError, match=name):
        write(path, video, keep=9)


@pytest.mark.parametrize("shape", [(1, 1), (1, 37), (37, 1), (15, 17), (17, 19), (333, 401)])
def test_any_size_is_written(tmp_path, shape):
    labels = np.random.default_rng(0).choice(np.uint8([0, 50, 255]), (3, *shape))
    assert np.array_equal(fastbg.read(write(tmp_path / "a.mkv", labels)), labels)
    film = fastbg.read(write(tmp_path / "a.mp4", np.stack([labels] * 3, axis=-1)))
    assert film.shape == (3, *(size + size % 2 for size in shape), 3)


@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,)])
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_tiff_keeps_depth_and_channels(tmp_path, channels, dtype):
    video = (np.random.default_rng(0).random((5, 7, 9, *channels)) * 4095).astype(dtype)
    read = fastbg.read(write(tmp_path / "a.tif", video))
    assert read.dtype == dtype and np.array_equal(read.reshape(video.shape), video)


def test_masks_are_ffv1_with_the_true_times(tmp_path):
    times = [5.0, 5.04, 5.5, 9.0]
    writer = MaskVideoWriter(tmp_path / "a.mkv", LABELS[0], 0.04, times[0], 0)
    writer.write(map(Frame, LABELS[:4], range(4), times, strict=True))
    writer.close()
    assert [frame.time for frame in Source(tmp_path / "a.mkv")] == [0, 0.04, 0.5, 4.0]
    with av.open(str(tmp_path / "a.mkv")) as container:
        assert container.streams.video[0].codec_context.name == "ffv1"


def test_a_time_lapse_plays_at_a_watchable_rate(tmp_path):
    writer = Mp4Writer(tmp_path / "a.mp4", VIDEO[0], 600.0, 0.0, 0)
    writer.write(map(Frame, VIDEO[:3], range(3), [0.0, 600.0, 1200.0], strict=True))
    writer.close()
    assert [frame.time for frame in Source(tmp_path / "a.mp4")] == [0, 0.04, 0.08]
