"""Arrays that name their axes, as xarray's do, or that carry a mask."""

from typing import Any

import numpy as np

from fastbg.errors import InputError

_TIMES = {"t", "time", "times", "frame", "frames", "timepoint", "timestamp"}
_CHANNELS = {"c", "s", "ch", "channel", "channels", "band", "bands", "rgb", "color", "colour"}
_ROWS = {"y", "row", "rows", "height", "h", "lat", "latitude"}
_COLUMNS = {"x", "col", "cols", "column", "columns", "width", "w", "lon", "longitude"}


def named_time_axis(values: Any) -> int | None:
    """Return the axis that an array's names show to be time, if they do."""
    names = _names(values)
    named = [axis for axis, name in enumerate(names) if name in _TIMES]
    unknown = [axis for axis, name in enumerate(names) if name not in _CHANNELS | _ROWS | _COLUMNS]
    return next(iter(named or (unknown if len(unknown) == 1 < len(names) - 1 else [])), None)


def time_first(values: Any) -> Any:
    """Return an array with any named time first and channels last, and without its names."""
    if not (names := _names(values)):
        return values
    time = named_time_axis(values)
    if time is not None and sum(name not in _CHANNELS for name in names) > 3:
        raise InputError(f"the video has axes {values.dims}; select one plane, or project them")
    order = sorted(range(len(names)), key=lambda axis: (axis != time, names[axis] in _CHANNELS))
    return values.data.transpose(order)


def _names(values: Any) -> list[str]:
    dims = getattr(values, "dims", None)
    return [str(name).lower() for name in dims] if isinstance(dims, tuple) else []


def has_mask(values: Any) -> bool:
    """Tell whether this is a masked array, or a list that holds one."""
    items = values if isinstance(values, list | tuple) else [values]
    return any(isinstance(item, np.ma.MaskedArray) for item in items)
