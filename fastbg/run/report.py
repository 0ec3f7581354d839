"""One self-contained page about a run."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg.activity import Annotator, Event, Track
from fastbg.activity.regions import IGNORE
from fastbg.io.names import is_live
from fastbg.pictures import to_rgb
from fastbg.run.command import command_of
from fastbg.run.job import Job
from fastbg.run.pages import clock, page, time_of_day
from fastbg.run.setup import Setup
from fastbg.run.summary import HEAT, Summary, jpeg_address

_PICTURE = 1280, 1280
#: The timeline's width in its own units, and the most marks on its axis, which a phone can show.
_WIDTH, _MARKS = 1000, 4
_ROUND_SECONDS = (0.001, 0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600)
_DAY = 86_400


def render(
    job: Job,
    record: Mapping[str, Any],
    summary: Summary,
    setup: Setup,
    still: Array,
    heat_map: Array,
    hottest: int,
) -> bytes:
    """Return the page. `hottest` is the count of frames at the top of the heat map's scale."""
    start, end = record["start_time"], record["end_time"] + record["period"]

    def place(time: float) -> float:
        return round((time - start) / (end - start) * _WIDTH, 2)

    peak = max(share for _, share in summary.bars)
    edges = [place(time) for time, _ in summary.bars[1:]] + [_WIDTH]
    heights = [round(100 - 100 * share / (peak or 1), 1) for _, share in summary.bars]
    plain, events = to_rgb(still, setup.levels), sorted(Event(*event) for event in summary.events)
    pictured = {Event(*event): picture for event, picture in summary.pictured}
    return page(
        "report.html",
        ["viewer.js", "report.js", "draw.js"],
        data=_drawing(job, setup),
        run=record,
        is_stream=is_live(job.input),
        outages=record.get("outages", []),
        place=place,
        plain=jpeg_address(plain, _PICTURE),
        still=jpeg_address(Annotator(setup.monitor).draw(plain), _PICTURE),
        heat=jpeg_address(heat_map, _PICTURE),
        heat_colours=",".join(f"rgb({r} {g} {b})" for r, g, b in HEAT),
        # The colours go by the root of the count.
        heat_marks=[hottest * record["period"] * (k / 4) ** 2 for k in range(5)],
        size=setup.full_shape,
        tracks=sorted(Track(*track) for track in summary.tracks),
        track_count=summary.track_count,
        paths=summary.paths,
        crossings={line.name: summary.crossings.get(line.name, {}) for line in setup.lines},
        directions={line.name: sorted(map(line.direction, (1, -1))) for line in setup.lines},
        peak=peak,
        outline="".join(f"V{height}H{edge}" for height, edge in zip(heights, edges, strict=True)),
        marks=list(_marks(record, start, end)),
        events=events,
        cards=sorted({*events, *pictured}),
        pictures={event.id: picture for event, picture in pictured.items()},
        totals={name: summary.totals.get(name, [0, 0, 0.0]) for name in record["regions"] or [""]},
    )


def _marks(record: Mapping[str, Any], start: float, end: float) -> Iterator[tuple[float, str]]:
    """Yield round times for the axis, with their labels."""
    least = (end - start) / _MARKS
    step = next((step for step in _ROUND_SECONDS if step >= least), (least // 3600 + 1) * 3600)
    zero = time_of_day(record, 0) if step >= 1 else None
    shift = zero.minute * 60 + zero.second + zero.microsecond / 1e6 if zero else 0
    form = "%d %b %H:%M" if end - start > _DAY else "%H:%M" if step >= 60 else "%H:%M:%S"
    for n in range(-int(-(start + shift) // step), int((end + shift) // step) + 1):
        time = n * step - shift
        moment = zero and time_of_day(record, time + 0.001)
        yield time, moment.strftime(form) if moment else clock(time).removesuffix(".00")


def _drawing(job: Job, setup: Setup) -> dict[str, Any]:
    """Return what the editor starts from: the shapes that it can change, and the command."""
    shapes = [("line", line.name, np.reshape(line[1:], (2, 2))) for line in setup.lines]
    editable = {option: outlines for option, outlines in setup.zones.outlines.items() if outlines}
    for option, outlines in editable.items():
        for name, points in outlines:
            ignored = IGNORE in (option, name.casefold())
            shapes.append((IGNORE, "", points) if ignored else ("region", name, points))
    edited = {f"--{option}" for option in ("lines", *editable)}
    inputs, *options = (words for words in command_of(job) if words[0] not in edited)
    replaceable = [words for words in options if words[0] in ("--regions", "--ignore", "--scale")]
    kept = (word for words in options if words not in replaceable for word in words)
    return {
        "width": setup.full_shape[1],
        "height": setup.full_shape[0],
        "shapes": [{"kind": k, "name": n, "points": p.round(2).tolist()} for k, n, p in shapes],
        "command": ["fastbg", "run", *inputs, *kept],
        "replaceable": replaceable,
    }
