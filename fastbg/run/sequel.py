"""Putting a stream's frames after those of the runs before it, since it cannot be read again."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from fastbg.io.reader import Outage
from fastbg.io.source import Source
from fastbg.streaming.chunks import Chunk


class Sequel:
    """Numbers count on. A camera's times count from its first run, by the real clock."""

    def __init__(self, record: dict[str, Any], source: Source) -> None:
        """Take a run's `record` before any new frame, and give it a time of day if it has none."""
        self._source, self._done = source, record["frames"]
        self._frames, self._seconds = 0, 0.0
        self._dropped = record.get("dropped_frames", 0)
        self._outages = [Outage(**outage) for outage in record.get("outages", [])]
        if not self._done:
            record["started_at"] = source.started_at and source.started_at.isoformat()
            return
        self._frames = record["last_frame"] + record["step"]
        self._seconds = record["end_time"] + record["period"]
        if not (source.is_camera and source.started_at):
            return
        if "outages" in record:
            elapsed = source.started_at - datetime.fromisoformat(record["started_at"])
            self._seconds = max(self._seconds, elapsed.total_seconds())
        else:  # 0.1.0 kept no real time, so only what follows can have one
            start = source.started_at - timedelta(seconds=self._seconds)
            record["started_at"] = start.isoformat()
        pause = Outage(round(record["end_time"], 3), None, "fastbg was not running")
        if self._outages and self._outages[-1].end_time is None:
            pause = self._outages.pop()
        self._outages.append(pause._replace(end_time=round(self._seconds, 3)))

    def shifted(self, chunk: Chunk) -> Chunk:
        numbers, times = chunk.numbers + self._frames, chunk.times + self._seconds
        return replace(chunk, start=chunk.start + self._done, numbers=numbers, times=times)

    def misses(self) -> dict[str, Any]:
        """Return a camera's outages and dropped frames, as `run.json` holds them."""
        if not self._source.is_camera:
            return {}
        new = [
            Outage(round(start + self._seconds, 3), end and round(end + self._seconds, 3), cause)
            for start, end, cause in self._source.outages
        ]
        return {
            "outages": [outage._asdict() for outage in self._outages + new],
            "dropped_frames": self._dropped + self._source.dropped,
        }
