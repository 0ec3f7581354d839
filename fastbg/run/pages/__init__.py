"""The templates of the pages. Each page holds its own style and script, and may run no other."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from fastbg import __version__
from fastbg.activity.drawing import colour_of
from fastbg.activity.records import Event
from fastbg.run.catalogue import Output, event_file


def clock(seconds: float) -> str:
    """Write a time as M:SS.ss, or H:MM:SS.ss."""
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{start}:{hundredths / 100:05.2f}"


def time_of_day(record: Mapping[str, Any], seconds: float) -> datetime | None:
    """Return when a run's time was: in this machine's zone, if the input names one."""
    if not record.get("started_at"):
        return None
    moment = datetime.fromisoformat(record["started_at"]) + timedelta(seconds=seconds)
    return moment.astimezone() if moment.tzinfo else moment


def when(record: Mapping[str, Any], seconds: float) -> str:
    """Write a run's time as the time of day, if that is known."""
    moment = time_of_day(record, seconds)
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else clock(seconds)


def film_of(record: Mapping[str, Any], event: Event) -> str | None:
    """Return the address, from a run's folder, at which an event plays."""
    from fastbg.io.encode import speed_for

    if "clips" in record["outputs"]:
        return event_file("clips", event.id)
    if (overlay := Output("overlay", "mp4").name) not in record["outputs"]:
        return None
    times = event.start_time, event.end_time + record["period"]
    start, end = ((time - record["start_time"]) / speed_for(record["period"]) for time in times)
    return f"{overlay}#t={start:.2f},{end:.2f}"


def _figure(value: float) -> str:
    """Write a number to three digits, or whole."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clock": clock,
        "figure": _figure,
        "colour": lambda identity: "#{:02x}{:02x}{:02x}".format(*colour_of(identity)),
        "counted": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
    }
    environment.globals |= {"when": when, "film_of": film_of, "version": __version__}
    return environment


def page(template: str, scripts: Sequence[str], **values: Any) -> bytes:
    """Fill in a template."""
    style, *sources = (
        (files(__name__) / name).read_text("utf-8") for name in ("page.css", *scripts)
    )
    script = "\n".join(sources)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    filled = _environment().get_template(template)
    text = filled.render(style=style, script=script, script_digest=digest, **values)
    return text.encode(errors="replace")  # a file's name may hold bytes that are not text
