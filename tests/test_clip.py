from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import fastbg
from fastbg import InputError
from fastbg._core import memory
from fastbg._core.clip import Clip, Options, spread_sample, value_range

VIDEO = np.random.default_rng(0).random((5, 6, 7))


@pytest.mark.parametrize("method", ["strpca", "median"])
@pytest.mark.parametrize(
    ("video", "cause"),
    [
        (3.0, "0 dimensions"),
        (np.zeros(9), "1 dimensions"),
        (np.zeros((4, 4, 4, 3, 2)), "5 dimensions"),
        (VIDEO[:2], "2 of the 3 frames"),
        (VIDEO[:0], "empty"),
        (VIDEO[:, :0], "empty"),
        ([], "empty"),
        (VIDEO.astype(complex), "complex128"),
        (VIDEO.astype(object), "object"),
        (np.where(VIDEO > 0.99, np.inf, VIDEO), "infinities"),
        (np.where(VIDEO > 0.99, -np.inf, np.nan), "infinities"),
        (VIDEO * np.nan, "only NaN"),
        (np.zeros((5, 3, 20, 30)), "channels last"),
        ([VIDEO[0], VIDEO[1], VIDEO[2, 1:]], "differ in shape"),
        ("street.mp4", "fastbg.read"),
        (None, "must be an array"),
        (iter(VIDEO), "must be an array"),
        (np.broadcast_to(np.uint8(0), (3, 9000, 9000)), "limit"),
    ],
)
def test_a_bad_video_gets_its_cause_and_a_remedy(method, video, cause):
    with pytest.raises(InputError, match=cause) as error:
        getattr(fastbg, method)(video)
    assert "; " in str(error.value)


def test_one_picture_is_no_video():
    with pytest.raises(InputError, match="2 dimensions"):
        fastbg.strpca(VIDEO[0])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("sensitivity", value) for value in (0, -1, np.nan, np.inf)],
        *[("min_area", value) for value in (-1, np.nan)],
        *[("threads", value) for value in (0, -1, 1.5)],
        ("time_axis", 1),
        ("data_range", 0),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(InputError, match=name):
        fastbg.strpca(VIDEO, **{name: value})


def test_a_job_that_cannot_fit_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**20))
    with pytest.raises(InputError, match=r"GiB.*fastbg\.stream"):
        fastbg.strpca(np.broadcast_to(np.uint8(0), (300, 1000, 1000)))


def test_a_plain_video_is_not_copied():
    assert np.shares_memory(Clip.of(VIDEO, {}).frames, VIDEO)


def test_masked_values_are_missing():
    frames = Clip.of(np.ma.masked_greater(VIDEO, 0.5), {}).frames
    np.testing.assert_array_equal(np.isnan(frames[..., 0]), VIDEO > 0.5)


@given(
    shape=arrays.array_shapes(min_dims=2, max_dims=4, max_side=4),
    dtype=st.sampled_from(["?", "u1", "i1", ">u2", "i2", "i4", "u8", "f2", ">f4", "f8"]),
    time_axis=st.sampled_from([0, -1]),
    step=st.sampled_from([1, -1]),
)
def test_restore_undoes_the_layout(shape, dtype, time_axis, step):
    video = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)[::step]
    clip = Clip.of(video, {"time_axis": time_axis}, matrix=True, min_frames=1)
    assert clip.frames.flags.c_contiguous
    assert not clip.frames.flags.writeable
    np.testing.assert_array_equal(clip.restore(clip.frames), video)
    np.testing.assert_array_equal(clip.restore_image(clip.frames[0]), video.take(0, time_axis))


def test_the_range_ignores_hot_pixels_unless_there_is_nothing_else():
    values = np.linspace(10, 20, 100_000)
    values[:10], values[10:500] = 1e6, np.nan
    np.testing.assert_allclose(value_range(values), (10, 20), atol=0.1)
    assert value_range(np.r_[np.zeros(100_000), 9]) == (0, 9)


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_a_sample_falls_evenly_on_the_channels(channels):
    values = np.tile(np.arange(channels), (100, 120, 1))
    shares = np.bincount(spread_sample(values, 1200)) / 1200
    np.testing.assert_allclose(shares, 1 / channels, atol=0.05)


@pytest.mark.parametrize(
    "files",
    [
        {"job/memory.max": 2**30, "job/memory.current": 2**29, "job/memory.stat": "file 9"},
        {
            "memory/memory.limit_in_bytes": 2**30,
            "memory/memory.usage_in_bytes": 2**30,
            "memory/memory.stat": f"total_inactive_file {2**29}",
        },
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, files):
    for name, content in {"own": "0::/job/step", **files}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "own")
    memory.require_memory(2**29)
    with pytest.raises(InputError, match=r"0\.5 GiB is free"):
        memory.require_memory(2**29 + 1)


def test_the_checksum_does_not_depend_on_the_order_in_memory():
    frames = np.random.default_rng(0).integers(0, 255, (5, 3, 8, 9), np.uint8).transpose(0, 2, 3, 1)
    sums = {Clip(array, 4, Options()).checksum() for array in (frames, frames.copy())}
    assert len(sums) == 1 and 0 not in sums
