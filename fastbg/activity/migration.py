"""Bringing a monitor's state of version 1 to version 2."""

import math
from typing import Any

from fastbg.kernels.blobs import LOOKS

_NO_TRAVEL = {"counted": [], "stirring": [], "clock": 0.0}


def _row(old: list[float]) -> list[float]:
    """A row began with its box, centroid, area, region and serial number."""
    return [int(old[8]), *old[:7], int(old[7]), 0.0, 0, *old[4:6], 0]


def _track(old: list[float]) -> dict[str, Any]:
    left, top, right, bottom, x, y, area, region, serial, _, vx, vy, seen, missed = old[:14]
    place = {
        "x": x + missed * vx,
        "y": y + missed * vy,
        "vx": vx,
        "vy": vy,
        "spread": area / 10 + 1,
    }
    shape = {"area": area, "xx": (right - left) ** 2 / 12, "yy": (bottom - top) ** 2 / 12}
    counts = {"region": region, "serial": serial, "seen": seen, "missed": missed}
    return place | shape | counts | {"look": [math.nan] * LOOKS}


def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Version 1 counted every object in events, so those that it knew go on counting."""
    old = state["tracker"]
    identities = {int(serial): identity for serial, identity in old["identities"]}
    tracks = sorted(old["tracks"], key=lambda track: track[8])
    clock, frames = state["last"][2] if state["last"] else 0.0, len(old["held"])
    held: list[Any] = [
        (moment, [(identities.get(int(row[8]), -int(row[8])), _row(row)) for row in rows], [], [])
        for moment, rows in old["held"]
    ]
    known = [(int(t[9]), (int(t[8]), _row(t), clock, t[4:6], clock, t[6])) for t in tracks if t[9]]
    candidates = [
        (int(t[8]), (t[15], frames - int(t[14]), t[12], math.inf)) for t in tracks if not t[9]
    ]
    return state | {
        "version": 2,
        "linker": {
            "tracks": list(map(_track, tracks)),
            "scatter": [0.0] * LOOKS,
            "serial": old["counters"][0],
            "period": 0.0,
        },
        "identities": {
            "held": held,
            "candidates": candidates,
            "known": known,
            "awaited": [],
            "released": [],
            "travel": _NO_TRAVEL,
            "given": old["counters"][1],
            "frames": frames,
        },
        "travel": _NO_TRAVEL | {"counted": list(identities.values())},
        "events": state["events"] | {"waiting": []},
        "meter": [],
        "crossings": {"approaches": [], "owed": []},
    }
