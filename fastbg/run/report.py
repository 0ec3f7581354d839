"""One self-contained page about a run."""

from collections.abc import Mapping
from typing import Any

import jinja2

from fastbg._core.arrays import Array
from fastbg.activity import Annotator, Event, Monitor, Track
from fastbg.activity.drawing import colour_of
from fastbg.pictures import to_rgb
from fastbg.run.setup import Setup
from fastbg.run.summary import HEAT, Heat, Summary, jpeg_address

_PICTURE = 1280, 1280
#: The timeline's width in its own units, and the most marks on its axis.
_WIDTH, _MARKS = 1000, 8
_ROUND_SECONDS = (0.001, 0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600)


def clock(seconds: float) -> str:
    """Write a time as M:SS.ss, or H:MM:SS.ss."""
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{start}:{hundredths / 100:05.2f}"


def _colour(identity: int) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour_of(identity))


def _figure(value: float) -> str:
    """Write a number to three digits, or whole."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def render(
    record: Mapping[str, Any],
    summary: Summary,
    setup: Setup,
    monitor: Monitor,
    still: Array,
    heat: Heat,
) -> bytes:
    """Return the page."""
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

    environment.filters |= {"clock": clock, "place": place, "colour": _colour, "figure": _figure}
    peak = max(share for _, share in summary.bars)
    edges = [place(time) for time, _ in summary.bars[1:]] + [_WIDTH]
    heights = [round(100 - 100 * share / (peak or 1), 1) for _, share in summary.bars]
    page = environment.get_template("report.html").render(
        run=record,
        still=jpeg_address(Annotator(monitor).draw(to_rgb(still, setup.levels)), _PICTURE),
        heat=jpeg_address(heat.over(still, setup.levels), _PICTURE),
        heat_colours=",".join(f"rgb({r} {g} {b})" for r, g, b in HEAT),
        # The colours go by the root of the count.
        heat_marks=[int(heat.counts.max()) * record["period"] * (k / 4) ** 2 for k in range(5)],
        size=setup.full_shape,
        tracks=sorted(Track(*track) for track in summary.tracks),
        track_count=summary.track_count,
        paths=summary.paths,
        crossings={line.name: summary.crossings.get(line.name, {}) for line in setup.lines},
        directions={line.name: sorted(map(line.direction, (1, -1))) for line in setup.lines},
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
