"""One self-contained page about a run."""

from collections.abc import Mapping
from typing import Any

import jinja2

from fastbg._core.arrays import Array
from fastbg.activity import Event
from fastbg.run.summary import Summary, jpeg_address

_PICTURE = 1280, 1280
#: The timeline's width in its own units, and the most marks on its axis.
_WIDTH, _MARKS = 1000, 8
_ROUND_SECONDS = (0.001, 0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600)


def clock(seconds: float) -> str:
    """Write a time as M:SS.ss, or H:MM:SS.ss."""
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{start}:{hundredths / 100:05.2f}"


def render(record: Mapping[str, Any], summary: Summary, still: Array, heat: Array) -> bytes:
    """Return the page. `still` and `heat` are RGB pictures."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fastbg.run", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    start, end = record["start_time"], record["end_time"] + record["period"]

    def place(time: float) -> float:
        return round((time - start) / (end - start) * _WIDTH, 2)

    environment.filters |= {"clock": clock, "place": place}
    peak = max(share for _, share in summary.bars)
    edges = [place(time) for time, _ in summary.bars[1:]] + [_WIDTH]
    heights = [round(100 - 100 * share / (peak or 1), 1) for _, share in summary.bars]
    page = environment.get_template("report.html").render(
        run=record,
        still=jpeg_address(still, _PICTURE),
        heat=jpeg_address(heat, _PICTURE),
        peak=peak,
        outline="".join(f"V{height}H{edge}" for height, edge in zip(heights, edges, strict=True)),
        marks=_marks(start, end),
        events=sorted(Event(*event) for event in summary.events),
        pictured=sorted((Event(*event), picture) for event, picture in summary.pictured),
        totals={name: summary.totals.get(name, [0, 0, 0.0]) for name in record["regions"] or [""]},
    )
    return page.encode(errors="replace")  # a file's name may hold bytes that are not text


def _marks(start: float, end: float) -> list[float]:
    """Return round times for the axis."""
    least = (end - start) / _MARKS
    step = next((step for step in _ROUND_SECONDS if step >= least), (least // 3600 + 1) * 3600)
    return [n * step for n in range(-int(-start // step), int(end // step) + 1)]
