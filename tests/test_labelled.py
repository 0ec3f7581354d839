"""Arrays that name their axes or carry a mask, through every interface."""

import dask.array
import numpy as np
import pytest
import xarray

import fastbg
import fastbg.dask
from fastbg import InputError
from tests.films import crossing

VIDEO, TRUTH = crossing(30)
HIDDEN = np.zeros(VIDEO.shape, bool)
HIDDEN[10:20, 32:44, 8:30] = True
MASKED = np.ma.array(np.where(HIDDEN, np.uint8(255), VIDEO), mask=HIDDEN)


def online(video):
    model = fastbg.OnlineSTRPCA()
    return np.array([model.update(frame).mask for frame in video])


def streamed(video, method="strpca"):
    return np.concatenate([part.mask for part in fastbg.stream(video, method)])


def on_dask(video):
    return fastbg.dask.separate(video).mask.compute(scheduler="synchronous")


@pytest.mark.parametrize("order", ["time y x c", "y x c time", "c time y x", "y time x c"])
def test_named_axes_are_honoured(order):
    named = xarray.DataArray(VIDEO, dims=("time", "y", "x", "c")).transpose(*order.split())
    expected, result = fastbg.strpca(VIDEO).mask, fastbg.strpca(named)
    assert np.array_equal(result.mask, np.moveaxis(expected, 0, -order.endswith("time")))
    assert np.array_equal(streamed(named), expected) and np.array_equal(on_dask(named), expected)
    assert np.array_equal(online(named.isel(time=t) for t in range(30)), online(VIDEO))


def test_named_masks_and_volumes():
    named = xarray.DataArray(np.moveaxis(TRUTH, 0, -1), dims=("y", "x", "step"))
    assert fastbg.find_objects(named) == fastbg.find_objects(TRUTH)
    with pytest.raises(InputError, match="select one plane"):
        fastbg.strpca(xarray.DataArray(VIDEO, dims=("time", "y", "x", "z")))


FRAMES = [frame if frame.mask.any() else frame.data for frame in MASKED]


@pytest.mark.parametrize(
    "masks_of",
    [
        lambda: fastbg.strpca(FRAMES).mask,
        lambda: fastbg.strpca(dask.array.from_array(MASKED, asarray=False)).mask,
        lambda: on_dask(dask.array.from_array(MASKED, 7, asarray=False)),
        lambda: on_dask(MASKED),
        lambda: streamed(MASKED),
        lambda: streamed(FRAMES),
        lambda: streamed(iter(MASKED), "online"),
        lambda: online(MASKED),
        lambda: online(FRAMES),
    ],
)
def test_what_is_masked_is_missing(masks_of):
    masks = masks_of()
    assert not masks[HIDDEN[..., 0]].any() and masks[10:][TRUTH[10:]].mean() > 0.9


def test_one_colour_picture_is_no_video():
    for call in fastbg.strpca, fastbg.pcp, fastbg.read:
        with pytest.raises(InputError, match="one colour picture"):
            call(VIDEO[0])


def test_one_mask_has_its_objects():
    assert [seen.area for seen in fastbg.find_objects(TRUTH[:1])] == [100]


def test_the_still_and_the_background_fit_the_videos_dtype():
    light = 1 + 0.1 * np.sin(np.arange(30))[:, None, None, None]
    bright = (2.6 * light * VIDEO).clip(0, 255).astype(np.uint8)
    result = fastbg.strpca(bright)
    assert 254 < result.still.max() <= 255 and result.background.max() <= 255


@pytest.mark.parametrize(
    ("method", "name"),
    [("strpca", "background"), ("median", "mask"), ("median", "foreground"), ("cdmd", "mask")],
)
def test_an_array_is_not_built_from_a_video_that_was_overwritten(method, name):
    result = getattr(fastbg, method)(video := VIDEO.copy())
    video[12, :, 5] = 0
    assert np.array_equal(result.still, getattr(fastbg, method)(VIDEO).still)
    with pytest.raises(InputError, match="was changed after"):
        getattr(result, name)
