import sys

import array_api_strict
import numpy as np
import pytest
from scipy import ndimage

from fastbg import InputError, cdmd, dmd, median
from fastbg.datasets import Scene
from fastbg.device import check_device, to_device, to_host
from fastbg.methods.dmd.foreign import _majority
from fastbg.metrics import score

STREET = Scene(60, 48, 64, speed=2, object_size=0.4, objects=2)


@pytest.fixture(params=["strict", "torch", "cuda", "cupy"])
def put(request):
    """Moves a NumPy array to a device. Strict arrays refuse to mix with NumPy's, as a GPU's do."""
    if request.param == "strict":
        device = array_api_strict.Device("device1")
        return lambda array: array_api_strict.asarray(array, device=device)
    if request.param == "cupy":
        return pytest.importorskip("cupy").asarray
    torch = pytest.importorskip("torch")
    if request.param == "torch":
        return torch.tensor
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return lambda array: to_device(array, "cuda")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch": 20, "selection": "cv"},
        {"batch": 30, "dynamic": True},
        *({"sensing": name, "samples": 200} for name in ("pixel", "gaussian", "bernoulli", "srft")),
    ],
    ids=str,
)
def test_results_stay_on_the_device_and_agree_with_numpy(put, options):
    video = put(STREET.video)
    ours, numpys = cdmd(video, **options), cdmd(STREET.video, **options)
    for name in ("still", "background", "foreground", "mask", "modes"):
        array = getattr(ours, name)
        assert (type(array), array.device) == (type(video), video.device)
        assert array.shape == getattr(numpys, name).shape
    np.testing.assert_allclose(to_host(ours.still), numpys.still, atol=0.001 * 255)
    np.testing.assert_allclose(to_host(ours.foreground), numpys.foreground, atol=0.001 * 255)
    np.testing.assert_allclose(ours.eigenvalues, numpys.eigenvalues, atol=1e-4)


@pytest.mark.parametrize("method", [dmd, cdmd])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_device_masks_find_the_objects_in_any_units(put, method, dtype):
    video = STREET.video.astype(dtype) * {np.uint8: 1, np.uint16: 16}.get(dtype, 1 / 255)
    if video.dtype.kind == "f":
        video[::7, ::5, ::3] = np.nan
    result = method(put(np.moveaxis(video, 0, -1)), time_axis=-1)
    assert score(np.moveaxis(to_host(result.mask), -1, 0), STREET.mask).f_measure > 0.8


def test_an_offset_or_a_constant_clip_does_not_mislead_the_mask(put):
    mask = to_host(cdmd(put(STREET.video + np.float32(20_000))).mask)
    assert score(mask, STREET.mask).f_measure > 0.8
    assert not to_host(cdmd(put(np.full((9, 40, 40), 77, np.uint8))).mask).any()


def test_noise_alone_gives_empty_masks_and_a_matrix_keeps_its_shape(put):
    noise = np.random.default_rng(0).normal(100, 15, (30, 40, 50))
    assert not to_host(cdmd(put(noise)).mask).any()
    assert dmd(put(noise[:, 0])).background.shape == (30, 50)


@pytest.mark.parametrize("shape", [(2, 1, 1), (1, 2, 9), (3, 13, 7)])
def test_the_median_filter_agrees_with_scipy(shape):
    masks = np.random.default_rng(0).random(shape) < 0.5
    expected = ndimage.median_filter(masks, (1, 5, 5), mode="nearest")
    np.testing.assert_array_equal(_majority(masks), expected)


def test_bad_device_input_is_refused(put):
    for video, cause in (np.full((4, 3, 3), np.inf), "infinities"), (np.ones((4, 0, 3)), "shape"):
        with pytest.raises(InputError, match=cause):
            cdmd(put(video))
    with pytest.raises(InputError, match="min_area"):
        cdmd(put(STREET.video), min_area=5)


def test_other_methods_refuse_a_gpu_array():
    class OnGpu:
        def __dlpack_device__(self):
            return 2, 0

    with pytest.raises(InputError, match="only dmd and cdmd"):
        median(OnGpu())


def test_a_device_that_is_not_there_is_an_error(monkeypatch):
    with pytest.raises(InputError, match="cpu, cuda or cuda:N"):
        check_device("gpu")
    with pytest.raises(InputError, match=r"is not there|needs PyTorch"):
        to_device(STREET.video, "cuda:99")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"fastbg\[gpu\]"):
        to_device(STREET.video, "cuda")
    assert to_device(STREET.video, "cpu") is STREET.video
