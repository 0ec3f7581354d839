from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastbg
from fastbg import DamageWarning, InputError, Source
from tests.films import crossing, write_video

VIDEO, _ = crossing(30)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("film") / "a.mkv", VIDEO)


@given(st.integers(0, 29), st.integers(1, 40), st.integers(1, 7))
def test_a_range_is_a_slice(film, start, length, step):
    source = Source(film, start=start, stop=start + length, step=step)
    images, numbers, times = zip(*source, strict=True)
    assert numbers == tuple(range(30)[start : start + length : step])
    assert np.array_equal(images, VIDEO[list(numbers)])
    assert times == pytest.approx(np.array(numbers) / 25)
    assert source.expected == len(numbers)


def test_a_range_of_times_follows_the_clock(film):
    assert np.array_equal(fastbg.read(film, start_time=0.2, stop_time=0.4), VIDEO[5:10])
    assert np.array_equal(fastbg.read(film, start_time=0.2, stop_time=0.4, rate=50), VIDEO[10:20])


@pytest.mark.parametrize("grey", [False, True])
def test_video_and_arrays_are_resized_and_greyed_alike(film, grey):
    small = VIDEO.reshape(30, 24, 2, 32, 2, 3).mean(axis=(2, 4))
    expected = small @ [0.299, 0.587, 0.114] if grey else small
    for source in film, VIDEO, VIDEO.astype(np.float32), VIDEO.astype(np.uint16):
        assert np.abs(fastbg.read(source, resize=0.5, grey=grey) - expected).mean() < 1.5


@pytest.mark.parametrize(
    "options",
    [
        {"start": -1},
        {"start": 1.5},
        {"start": 5, "stop": 5},
        {"start": 30},
        {"step": 0},
        {"start_time": 2, "stop_time": 1},
        {"resize": 0},
        {"resize": (0, 9)},
        {"resize": (9000, 9000)},
        {"resize": 200},
        {"rate": float("nan")},
    ],
)
def test_wrong_options_are_refused(film, options):
    with pytest.raises(InputError):
        fastbg.read(film, **options)


@pytest.mark.parametrize(
    "video", [VIDEO, np.asfortranarray(VIDEO), VIDEO[..., 0].astype(">f4"), VIDEO[..., 0] > 99]
)
def test_npy_is_read_exactly(tmp_path, video):
    np.save(tmp_path / "a.npy", video)
    assert np.array_equal(fastbg.read(tmp_path / "a.npy"), video)


def test_a_truncated_npy_gives_its_start(tmp_path):
    np.save(path := tmp_path / "a.npy", VIDEO)
    path.write_bytes(path.read_bytes()[: -VIDEO[0].nbytes - 1])
    with pytest.warns(DamageWarning, match="28 of its 30"):
        assert np.array_equal(fastbg.read(path), VIDEO[:28])


def test_a_pickle_in_an_npy_is_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.empty((3, 2, 2), object))
    with pytest.raises(InputError, match="dtype object"):
        fastbg.read(tmp_path / "a.npy")


def test_an_iterator_may_reuse_its_buffer_but_not_change_its_shape():
    def reusing():
        buffer = np.empty_like(VIDEO[0])
        for image in VIDEO:
            buffer[:] = image
            yield buffer

    assert np.array_equal(fastbg.read(reusing()), VIDEO)
    with pytest.raises(InputError, match="frame 1 is uint8 of shape"):
        fastbg.read([VIDEO[0], VIDEO[1, :9]])


def test_zero_depth_is_missing(tmp_path, film):
    depth = np.full(VIDEO.shape[:3], 1500, np.uint16)
    depth[:, :2] = 0
    path = write_video(tmp_path / "depth.mkv", depth, pixels="gray16le")
    video = fastbg.read(film, depth=path, step=2)
    assert np.array_equal(video[..., :3], VIDEO[::2])
    assert np.isnan(video[:, :2, :, 3]).all() and (video[:, 2:, :, 3] == 1500).all()
    with pytest.warns(DamageWarning, match="depth: has fewer frames"):
        assert np.isnan(fastbg.read(film, depth=depth[:20])[20:, ..., 3]).all()


def test_a_video_too_large_for_memory_points_to_stream(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**30))
    with pytest.raises(InputError, match=r"fastbg\.stream"):
        fastbg.read(np.broadcast_to(VIDEO[0], (10**6, *VIDEO.shape[1:])))
