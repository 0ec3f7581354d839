"""Arrays of other libraries, such as PyTorch and CuPy, and the way to and from their devices."""

import re
import warnings
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg.errors import InputError


def is_foreign(array: object) -> bool:
    """Tell whether `array` belongs to an array library other than NumPy."""
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack__"):
        return False
    import array_api_compat

    return bool(array_api_compat.is_array_api_obj(array))


def namespace(array: Any) -> Any:
    """Return the array API functions that work on `array`."""
    if isinstance(array, np.ndarray):
        return np
    import array_api_compat

    return array_api_compat.array_namespace(array)


def check_device(name: str) -> None:
    """Refuse a device that cannot be used. The names are "cpu", "cuda" and "cuda:N"."""
    if name == "cpu":
        return
    if not (parts := re.fullmatch(r"cuda(?::(0|[1-9]\d{0,3}))?", name, re.ASCII)):
        raise InputError(f"the device is {name!r}; pass cpu, cuda or cuda:N")
    try:
        import torch
    except ImportError:
        raise InputError(
            f"device {name} needs PyTorch; run pip install 'fastbg[gpu]', or use the CPU"
        ) from None
    if (count := torch.cuda.device_count()) <= int(parts[1] or 0):
        raise InputError(
            f"device {name} is not there: PyTorch {torch.__version__} finds {count} CUDA devices; "
            "check the driver and that this is a CUDA build, or use the CPU"
        )


def to_device(array: Array, name: str) -> Any:
    """Return a NumPy array on the named device, as a PyTorch tensor. For "cpu", return it as is.

    Examples:
        >>> video = np.zeros((3, 8, 8, 3), np.uint8)
        >>> fastbg.device.to_device(video, "cpu") is video  # "cuda" gives a tensor
        True
    """
    check_device(name)
    if name == "cpu":
        return array
    import torch

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # only read
        return torch.from_numpy(np.ascontiguousarray(array)).to(name)


def to_host(array: Any) -> Array:
    """Return an array of any library and device as a NumPy array.

    Examples:
        >>> array = fastbg.device.to_device(np.arange(3), "cpu")  # or "cuda"
        >>> fastbg.device.to_host(array)
        array([0, 1, 2])
    """
    if not is_foreign(array):
        return np.asarray(array)
    import array_api_compat

    if array_api_compat.is_torch_array(array):
        return array.numpy(force=True)
    if array_api_compat.is_cupy_array(array):
        return array.get()
    return np.from_dlpack(array, device="cpu")
