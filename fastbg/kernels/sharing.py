"""Tracks that get no blob of their own, and share the one that lies where they should be."""

import math

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, serial
from fastbg.kernels.blobs import (
    Record,
    split_blob,
    stride_of,
)
from fastbg.kernels.recognition import meet
from fastbg.kernels.tracks import (
    NONE,
    TRACK,
    Linking,
    Step,
    move,
    report,
)


@inner
def _first_run(runs: Array, y: int, x: int) -> int:
    """Return the first run that ends beyond a pixel, in raster order."""
    low, high = 0, len(runs)
    while low < high:
        middle = (low + high) // 2
        before = runs[middle, 0] < y or (runs[middle, 0] == y and runs[middle, 2] <= x)
        low, high = (middle + 1, high) if before else (low, middle)
    return low


@inner
def _cover(track: Record, blur: float, runs: Array, labels: Array) -> tuple[int, float]:
    """Return the blob that covers most of a track's ellipse, and about what share of it."""
    xx, yy = track.xx + blur, track.yy + blur
    across = math.sqrt(xx)
    slant, down = track.xy / across, math.sqrt(max(yy - track.xy**2 / xx, 0))
    host, lead, hits = NONE, 0, 0
    for i in range(-3, 4):
        for j in range(-3, 4):
            x = math.floor(track.x + 0.45 * i * across)
            y = math.floor(track.y + 0.45 * (i * slant + j * down))
            run = _first_run(runs, y, x)
            if run < len(runs) and runs[run, 0] == y and runs[run, 1] <= x:
                host = host if lead else int(labels[run])
                lead, hits = lead + (1 if labels[run] == host else -1), hits + 1
    return host, (hits + lead) / (2 * 49)


@inner
def find_host(
    track: Record, blobs: Array, claimed: Array, runs: Array, labels: Array, rule: Linking
) -> int:
    """Return the blob that covers a track, or else one close by that has room for it."""
    b, share = _cover(track, 0.0, runs, labels)
    if b >= 0 and share >= rule.covered:
        return b
    b, _ = _cover(track, 2 * track.spread + rule.wobble * (track.xx + track.yy), runs, labels)
    return b if b >= 0 and blobs[b].area - claimed[b] > rule.room * track.area else NONE


@serial
def points_of(blob: Record, label: int, runs: Array, labels: Array) -> Array:
    """Return the centres of a blob's pixels, thinned by its stride."""
    stride, count = stride_of(blob), 0
    points = np.empty((int(blob.area) // stride + int(blob.bottom - blob.top), 2))
    for y in range(int(blob.top), int(blob.bottom), stride):
        run = _first_run(runs, y, int(blob.left))
        while run < len(runs) and runs[run, 0] == y and runs[run, 1] < blob.right:
            for x in range(runs[run, 1], runs[run, 2] if labels[run] == label else 0, stride):
                if count < len(points):
                    points[count, 0], points[count, 1], count = x + 0.5, y + 0.5, count + 1
            run += 1
    return points[:count]


@serial
def share_blob(
    tracks: Array, sharers: list, blob: Record, points: Array, rule: Linking, rows: Array
) -> None:
    """Split a blob among its tracks. One that it has no room for counts as missed."""
    shapes, known = np.empty(len(sharers), TRACK), 0.0
    for k, t in enumerate(sharers):
        shapes[k], known = tracks[t], known + tracks[t].area
    for k, t in enumerate(sharers):
        for other in range(max(k - 2, 0), min(k + 3, len(sharers))):
            meet(tracks[t], shapes[other])
    parts = split_blob(points, stride_of(blob), rule.inertia, rule.turning, shapes)
    growth = max(blob.area / known, 1.0) ** rule.shape_gain
    room, largest = blob.area, 0
    for k in range(len(sharers)):
        largest = k if shapes[k].area > shapes[largest].area else largest
    room -= shapes[largest].area
    for k, t in enumerate(sharers):
        track, shape, part = tracks[t], shapes[k], parts[k]
        part.x, part.y, part.region, part.contrast = shape.x, shape.y, blob.region, blob.contrast
        part.core_x, part.core_y = shape.x, shape.y
        missed, track.missed = track.missed, 0
        move(track, part, rule.shared_gain, rule)
        track.xx, track.xy, track.yy = growth * shape.xx, growth * shape.xy, growth * shape.yy
        track.area, track.shared = growth * track.area, track.shared + 1
        if k != largest and room < rule.visible * track.area:
            track.missed = missed + 1
        room -= 0 if k == largest else rule.visible * track.area
        if part.left < part.right:
            report(track, part, rows[t])


@serial
def sharers_of(
    tracks: Array, first: int, following: Array, area: float, step: Step, rule: Linking
) -> list:
    """Return the tracks in a blob of this area, and end those that were only pieces of another.

    Such a one is small, and has gone nowhere by itself or has just broken from one of the others.
    """
    chain, largest = [first], first
    while following[chain[-1]] != NONE:
        chain.append(following[chain[-1]])
        largest = chain[-1] if tracks[chain[-1]].area > tracks[largest].area else largest
    sharers = chain[:0]
    for t in chain:
        track = tracks[t]
        idle = track.gone_x**2 + track.gone_y**2 < rule.least_travel**2 * (track.xx + track.yy)
        young = (
            track.parent == tracks[largest].serial and track.seen < rule.rejoining * step.max_misses
        )
        if t != largest and track.area < rule.fragment * area and (idle or young):
            track.missed = step.max_misses + 1
        else:
            sharers.append(t)
    return sharers
