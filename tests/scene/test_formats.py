"""One clip gives the same masks however it is stored."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastbg
from tests.films import crossing
from tests.toys import f_measure, feed, film, ground, laps, strays

TRUTH = laps(60)
VIDEO = film(ground(), TRUTH)
METHODS = {
    "strpca": lambda video: fastbg.strpca(video).mask,
    "median": lambda video: fastbg.median(video).mask,
    "online": lambda video: feed(fastbg.OnlineSTRPCA(), video),
}
UNITS = {
    "12 bits": lambda v: v.astype(np.uint16) * 16,
    "16 bits": lambda v: v.astype(np.uint16) * 257,
    "0 to 1": lambda v: v / np.float32(255),
    "0 to 255": lambda v: v.astype(np.float64),
    "tiny": lambda v: v * np.float32(1e-12),
    "huge": lambda v: v * np.float32(1e12),
    "tinier": lambda v: v * 1e-200,
    "huger": lambda v: v * 1e200,
    "int32": lambda v: v.astype(np.int32) * 1000,
    "int64": lambda v: v.astype(np.int64),
    "float16": lambda v: (v / 255).astype(np.float16),
    "big-endian": lambda v: (v.astype(np.uint16) * 16).astype(">u2"),
    "big-endian floats": lambda v: v.astype(">f4"),
}
OFFSETS = {
    "high floor": lambda v: 1000 + 0.01 * v,
    "high floor in float32": lambda v: (1000 + 0.01 * v).astype(np.float32),
    "negative": lambda v: -1.0 * v,
    "centred": lambda v: v / 128 - 1,
    "int8": lambda v: (v.astype(int) - 128).astype(np.int8),
    "thermal": lambda v: v.astype(np.uint16) + 30_000,
}


@pytest.fixture(params=METHODS)
def masks_of(request):
    return METHODS[request.param]


def is_right(masks, truth=TRUTH):
    """Judge the later frames, by which an online model has settled."""
    return f_measure(masks[20:], truth[20:]) > 0.9


@pytest.mark.parametrize("units", UNITS)
def test_units_do_not_change_the_masks(masks_of, units):
    assert f_measure(masks_of(UNITS[units](VIDEO)), masks_of(VIDEO)) > 0.98


@pytest.mark.parametrize("offset", OFFSETS)
def test_an_offset_does_not_hide_the_object(masks_of, offset):
    assert is_right(masks_of(OFFSETS[offset](VIDEO)))


def test_booleans_are_a_video(masks_of):
    assert is_right(masks_of(TRUTH))


def test_memory_layout_does_not_change_the_masks(masks_of):
    video = crossing()[0]
    padded = np.zeros((80, 50, 192, 4), np.uint8)
    padded[::2, 1:-1, ::-3, :3] = video
    locked = video.copy()
    locked.flags.writeable = False
    for stored in (padded[::2, 1:-1, ::-3, :3], np.asfortranarray(video), locked, list(video)):
        np.testing.assert_array_equal(masks_of(stored), masks_of(video))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_the_input_is_not_changed(masks_of, dtype):
    video = VIDEO.astype(dtype)
    masks_of(video)
    np.testing.assert_array_equal(video, VIDEO)
    assert video.flags.writeable


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_each_number_of_channels(masks_of, channels):
    video = np.stack([film(ground(seed=c), TRUTH, seed=c + 9) for c in range(channels)], axis=-1)
    assert is_right(masks_of(video))


def test_grey_stored_as_opaque_rgba(masks_of):
    assert is_right(masks_of(np.stack([VIDEO] * 3 + [np.full_like(VIDEO, 255)], axis=-1)))


@pytest.mark.parametrize("channel", [0, 1])
def test_an_object_in_one_of_two_channels(masks_of, channel):
    planes = [film(ground(seed=c), TRUTH & (c == channel), seed=c + 9) for c in range(2)]
    assert is_right(masks_of(np.stack(planes, axis=-1)))


def test_depth_with_holes_reveals_a_camouflaged_object(masks_of):
    rng = np.random.default_rng(0)
    colour = [film(ground(seed=c), TRUTH & False, seed=c + 9) for c in range(3)]
    depth = np.where(TRUTH, 1.5, 4.0) + rng.normal(0, 0.01, TRUTH.shape)
    depth[rng.random(depth.shape) < 0.03] = np.nan
    depth[:, :6] = np.nan
    assert is_right(masks_of(np.stack([*colour, depth], axis=-1).astype(np.float32)))


@pytest.mark.parametrize(
    "where",
    [
        np.random.default_rng(0).random(TRUTH.shape) < 0.02,
        np.s_[:, np.random.default_rng(0).random(TRUTH.shape[1:]) < 0.02],
        np.s_[:, :, 31],
        np.s_[:, 32:, :40],
        np.s_[25:35, :12],
        np.s_[:5, 30:],
    ],
    ids=["scattered", "dead pixels", "dead column", "blind corner", "dropout", "at the start"],
)
def test_nan_is_missing(masks_of, where):
    video = VIDEO.astype(np.float32)
    video[where] = np.nan
    masks = masks_of(video)
    assert is_right(masks)
    assert strays(masks[20:], TRUTH[20:]) == 0


@pytest.mark.parametrize("lost", [0, 30])
@pytest.mark.parametrize("method", ["strpca", "median"])
def test_a_whole_frame_may_be_missing(method, lost):
    video, truth = VIDEO.astype(np.float32), TRUTH.copy()
    video[lost], truth[lost] = np.nan, False
    masks = METHODS[method](video)
    assert not masks[lost].any()
    assert f_measure(masks, truth) > 0.9


@pytest.mark.parametrize("value", [0, 65535])
def test_stuck_pixels_are_no_objects(masks_of, value):
    video = VIDEO.astype(np.uint16)
    video[:, [3, 22, 40], [7, 30, 60]] = value
    masks = masks_of(video)
    assert is_right(masks)
    assert strays(masks[20:], TRUTH[20:]) == 0


SIDES = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 13, 17, 31, 53])


@pytest.mark.parametrize("method", METHODS)
@given(
    frames=st.sampled_from([3, 4, 7, 13, 23, 53]),
    height=SIDES,
    width=SIDES,
    channels=st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    dtype=st.sampled_from(["u1", "u2", "i2", "f4", "f8"]),
)
def test_any_shape_gives_masks_of_that_shape(method, frames, height, width, channels, dtype):
    shape = (frames, height, width, *channels)
    video = np.random.default_rng(0).integers(100, 110, shape).astype(dtype)
    video[frames // 2, : height // 2 + 1, : width // 2 + 1] = 250
    masks = METHODS[method](video)
    assert (masks.shape, masks.dtype) == (shape[:3], bool)
    np.testing.assert_array_equal(METHODS[method](np.asfortranarray(video)), masks)
    assert not METHODS[method](np.broadcast_to(video[0], shape)).any()
