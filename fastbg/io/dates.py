"""When a recording began, as its name or its tags tell."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

#: As in 20270105_143000 or 2027-01-05 14.30.00, perhaps with a fraction of a second.
_IN_NAME = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T ]?"
    r"(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)(?:\d{3})?(?!\d)"
)
#: Apple's tag has the camera's time zone. The others are in UTC, unless they name none.
_TAGS = "com.apple.quicktime.creationdate", "creation_time", "date"
#: A clock that was never set gives a year up to this.
_UNSET = 1980


def start_of(name: str, tags: Mapping[str, str]) -> datetime | None:
    """Return the date and time in a file's name, which survive re-encoding, or else in its tags."""
    if found := _IN_NAME.search(name):
        with suppress(ValueError):
            year, month, day, hour, minute, second = map(int, found.groups())
            return datetime(year, month, day, hour, minute, second)
    known = {key.lower(): value.strip() for key, value in tags.items()}
    for tag in _TAGS:
        with suppress(ValueError):
            text = known.get(tag, "")
            if ":" in text and (moment := datetime.fromisoformat(text)).year > _UNSET:
                return moment
    return None
