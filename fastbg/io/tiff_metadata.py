"""The times and lengths that ImageJ, OME and ScanImage store in a TIFF file."""

import functools
import logging
import math
import re
from typing import Any, NamedTuple

import numpy as np
import tifffile

#: Seconds in each unit of time, by OME's symbol and by the names that people give ImageJ.
_SECONDS = {
    name: seconds
    for names, seconds in {
        "ps psec picosecond": 1e-12,
        "ns nsec nanosecond": 1e-9,
        "us usec microsecond microsec": 1e-6,
        "ms msec millisecond millisec": 1e-3,
        "cs": 1e-2,
        "ds": 1e-1,
        "s sec second": 1.0,
        "min minute": 60.0,
        "h hr hour": 3600.0,
        "d day": 86_400.0,
        "week": 604_800.0,
    }.items()
    for name in names.split()
}
_SCANIMAGE_CHANNELS = re.compile(r"\.channels?Save *= *\[([^]]*)]")
_OLD_SCANIMAGE_CHANNELS = re.compile(r"\.numberOfChannelsSave *= *([1-9])")
_SCANIMAGE_RATE = re.compile(r"\.(?:scanF|acq\.f)rameRate *= *(\d+\.?\d*)")

log = logging.getLogger("fastbg")


class Calibration(NamedTuple):
    """What a stack states. Each is None if unknown."""

    rate: float | None
    times: list[float] | None  #: each frame's seconds from the first
    pixel_size: tuple[float, float, str] | None


def calibration(file: Any, image: int, frames: int) -> Calibration:
    """Read a file's calibration. `image` is the number of the series among OME's."""
    if file.is_ome:
        pixels = _listed(tifffile.xml2dict(file.ome_metadata)["OME"].get("Image", {}))[image]
        return _of_ome(pixels.get("Pixels", {}), frames, file.filename)
    imagej, page = file.imagej_metadata or {}, file.pages.first
    rate = imagej.get("fps")  # which is only for playing it, if there is an interval
    if interval := imagej.get("finterval"):
        rate = 1 / _seconds(interval, imagej.get("tunit", "s"), file.filename)
    elif found := page.is_scanimage and _SCANIMAGE_RATE.search(page.software + page.description):
        rate = float(found[1])
    # A resolution with no unit of ImageJ's is for printing.
    sizes = [1 / density if density else None for density in page.resolution]
    units = [imagej.get("unit"), imagej.get("yunit", imagej.get("unit"))]
    return Calibration(_positive(rate), None, _pixel_size(sizes, units))


def scanimage_channels(page: Any) -> int:
    """Return how many channels take turns in a ScanImage stack, by its first page."""
    text = page.software + page.description if page.is_scanimage else ""
    if listed := _SCANIMAGE_CHANNELS.search(text):
        return len(re.findall(r"\d+", listed[1])) or 1
    return int(found[1]) if (found := _OLD_SCANIMAGE_CHANNELS.search(text)) else 1


def _of_ome(pixels: dict[str, Any], frames: int, name: str) -> Calibration:
    planes = [p for p in _listed(pixels.get("Plane", [])) if "DeltaT" in p and not p.get("TheC")]
    planes.sort(key=lambda plane: (plane.get("TheT", 0), plane.get("TheZ", 0)))
    unit = _seconds(1, planes[0].get("DeltaTUnit", "s"), name) if planes else 1.0
    stamps = np.array([plane["DeltaT"] for plane in planes], float) * unit
    steps, times = np.diff(stamps), None
    period = float(np.median(steps)) if len(steps) else math.nan
    if len(stamps) == frames > 1 and (steps > 0).all():
        times = (stamps - stamps[0]).tolist()
    elif interval := pixels.get("TimeIncrement"):
        period = _seconds(interval, pixels.get("TimeIncrementUnit", "s"), name)
    sizes = [pixels.get(f"PhysicalSize{axis}") for axis in "XY"]
    units = [pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "XY"]
    return Calibration(_positive(period and 1 / period), times, _pixel_size(sizes, units))


def _listed(one_or_more: Any) -> list[Any]:
    return one_or_more if isinstance(one_or_more, list) else [one_or_more]


def _positive(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 < value < math.inf else None


def _plain(unit: object) -> str:
    """Write the sign for micro as u. ImageJ escapes it."""
    return re.sub(r"[µμ]|\\u00[Bb]5|\\u03[Bb][Cc]", "u", str(unit)).strip()


@functools.lru_cache(1)  # a file is opened several times
def _say_unknown(name: str, unit: str) -> None:
    log.warning("%s: its unit of time, %r, is not known, so it has no clock", name, unit)


def _seconds(value: Any, unit: object, name: str) -> float:
    """Return a time in seconds, or NaN if its unit is not known."""
    word = _plain(unit).lower().rstrip(".")
    factor = _SECONDS.get(word) or _SECONDS.get(word.removesuffix("s"))
    if factor is None:
        _say_unknown(name, str(unit))
    return (_positive(value) or math.nan) * (factor or math.nan)


def _pixel_size(sizes: list[Any], units: list[Any]) -> tuple[float, float, str] | None:
    spelt = (_plain(unit or "pixel") for unit in units)
    unit, *others = {re.sub(r"(?i)^(microns?|micromet(er|re)s?)$", "um", name) for name in spelt}
    across, down = map(_positive, sizes)
    if others or not (across and down) or not unit.isalpha() or unit.startswith("pixel"):
        return None
    return across, down, unit
