"""Linking the blobs of one frame to the tracks of those before.

A track is an ellipse with a velocity and a look. Each first bids for a blob of its own. One that
gets none shares the blob that lies where it should be, and a blob that is left over may be a piece.
"""

import math
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, serial
from fastbg.kernels.blobs import (
    BOX,
    CORE,
    LOOKS,
    SHAPE,
    Record,
    join,
    split_blob,
    squared_distance,
    stride_of,
)
from fastbg.kernels.recognition import LOOK, learn_look, meet, unlikeness

#: `vx` and `vy` are pixels a frame, and `spread` is the variance of its steps about them. The
#: counts are of frames: those it was seen in, and the latest in which it was not, or not alone.
#: `parent` is the track that it broke from, and `cut` whether the picture's edge cuts it.
#: `gone_x` and `gone_y` sum its steps alone, and `whole` is its largest area of late.
TRACK = np.dtype(
    [
        *SHAPE,
        *((name, "f8") for name in ("vx", "vy", "spread", "whole", "gone_x", "gone_y")),
        *((name, "i8") for name in ("serial", "parent", "seen", "missed", "shared", "cut")),
        *LOOK,
    ]
)
#: What is reported of a track in one frame.
ROW = np.dtype(
    [("serial", "i8"), *BOX, *SHAPE[:3], SHAPE[-1], ("contrast", "f8"), ("parent", "i8"), *CORE]
)
_NONE, _JOINED = -1, -2
#: A bid must beat the last by this much, which bounds the rounds of an auction.
_RAISE = 0.05
#: Sightings after which a track's shape is known well enough to share a blob, or to have pieces.
_ESTABLISHED = 3
#: How often a newcomer may find its next blob by chance.
_CHANCE = 0.01
#: The least variance of a track's steps, in square pixels.
_LEAST_SPREAD = 0.5
#: A change of log area beyond this is a merge or a split, whose jump in centroid is no motion.
_STEADY_AREA = 0.4


class Linking(NamedTuple):
    """`activity.linker` explains these."""

    reward: float
    newcomer: float
    gate: float
    wobble: float
    straying: float
    crowding: float
    size_cost: float
    look_cost: float
    velocity_gain: float
    shared_gain: float
    spread_gain: float
    shape_gain: float
    look_gain: float
    drag: float
    partial: float
    swelling: float
    waning: float
    covered: float
    room: float
    inertia: float
    turning: float
    visible: float
    piece_reach: float
    piece_gap: float
    piece_area: float
    broken_area: float
    small_piece: float
    fragment: float
    proof: float
    rejoining: float


class Step(NamedTuple):
    """What depends on the frame."""

    height: int
    width: int
    pace: float  #: its period over that of the one before
    reach: float  #: pixels that an object of unknown speed may have moved
    settled: int  #: sightings in a row, after which a track outlives a miss
    patience: int  #: misses that it outlives
    serial: int  #: the last that was given


class _Cells(NamedTuple):
    """The blobs, by the square that holds their centroids."""

    side: float
    columns: int
    starts: Array
    blobs: Array


@serial
def _cells_of(blobs: Array, step: Step) -> _Cells:
    side = math.sqrt(step.height * step.width / (len(blobs) + 1))
    columns = int(step.width / side) + 1
    starts = np.zeros(columns * (int(step.height / side) + 1) + 2, np.int64)
    order = np.empty(len(blobs), np.int64)
    for b in range(len(blobs)):
        starts[int(blobs[b].y / side) * columns + int(blobs[b].x / side) + 2] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for b in range(len(blobs)):
        cell = int(blobs[b].y / side) * columns + int(blobs[b].x / side) + 1
        order[starts[cell]] = b
        starts[cell] += 1
    return _Cells(side, columns, starts, order)


@inner
def _near(cells: _Cells, track: Record, wide: float, tall: float, out: Array) -> int:
    """Write the blobs whose centroids may be this near, and return their count."""
    count, rows = 0, (len(cells.starts) - 2) // cells.columns
    first = min(max(int((track.x - wide) / cells.side), 0), cells.columns)
    stop = min(max(int((track.x + wide) / cells.side) + 1, first), cells.columns)
    top = max(int((track.y - tall) / cells.side), 0)
    for row in range(top, min(int((track.y + tall) / cells.side) + 1, rows)):
        at = row * cells.columns
        for i in range(cells.starts[at + first], cells.starts[at + stop]):
            out[count], count = cells.blobs[i], count + 1
    return count


@inner
def _is_cut(blob: Record, step: Step) -> bool:
    return min(blob.left, blob.top, step.width - blob.right, step.height - blob.bottom) <= 0


@inner
def _may_enter(track: Record, blob: Record) -> bool:
    """Only an object that touches its last place changes region: no fly jumps to the next dish."""
    x, y = track.x - track.vx, track.y - track.vy
    wide, tall = 2 * math.sqrt(track.xx), 2 * math.sqrt(track.yy)
    across = blob.left - wide <= x <= blob.right + wide
    return blob.region == track.region or (across and blob.top - tall <= y <= blob.bottom + tall)


@serial
def _offers(
    tracks: Array, blobs: Array, cells: _Cells, scatter: Array, step: Step, rule: Linking
) -> tuple[Array, list]:
    """Return where each track's offers start, and each offer's blob and worth."""
    starts, offers = np.zeros(len(tracks) + 1, np.int64), [(0, 0.0)][:0]
    near = np.empty(len(blobs), np.int64)
    for t in range(len(tracks)):
        track = tracks[t]
        doubt = track.spread * (1 + rule.straying * track.missed + rule.crowding * track.shared)
        doubt = min(doubt, 2 * step.reach**2 / rule.gate + track.spread)
        if 1 < track.seen < 2 * step.settled:
            # A newcomer has to keep to its course more closely than unrelated drops would.
            doubt = min(
                doubt, max(_CHANCE * cells.side**2 / (math.pi * rule.gate), _LEAST_SPREAD / 4)
            )
        xx, yy = doubt + rule.wobble * track.xx, doubt + rule.wobble * track.yy
        xy, reward = rule.wobble * track.xy, rule.reward
        reward -= rule.newcomer if track.seen < step.settled else 0
        # A track that could be anywhere has less claim to each place.
        reward -= min(math.log(1 + doubt / track.area), reward / 3)
        wide, tall = math.sqrt(rule.gate * xx), math.sqrt(rule.gate * yy)
        for b in near[: _near(cells, track, wide, tall, near)]:
            blob = blobs[b]
            distance = squared_distance(blob.x - track.x, blob.y - track.y, xx, xy, yy)
            if distance < rule.gate and _may_enter(track, blob):
                growth = abs(math.log(blob.area / track.area))
                growth *= 0.5 if track.cut or _is_cut(blob, step) else 1.0
                cost = 2 * math.log(1 + distance / 2) + rule.size_cost * growth
                cost += rule.look_cost * unlikeness(track.look, blob.look, scatter)
                if cost < reward:
                    offers.append((b, reward - cost))
        starts[t + 1] = len(offers)
    return starts, offers


@serial
def auction(starts: Array, offers: list, owners: Array, partners: Array) -> None:
    """Pair tracks and blobs for nearly the greatest total worth, by Bertsekas's auction."""
    prices = np.zeros(len(owners))
    for first in range(len(partners)):
        bidder = first
        while bidder != _NONE:
            choice, best, second = _NONE, 0.0, 0.0
            for i in range(starts[bidder], starts[bidder + 1]):
                b, worth = offers[i]
                gain = worth - prices[b]
                if gain > best:
                    choice, best, second = b, gain, best
                else:
                    second = max(second, gain)
            partners[bidder] = choice
            if choice == _NONE:
                break
            prices[choice] += best - second + _RAISE
            owners[choice], bidder = bidder, owners[choice]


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
    host, lead, hits = _NONE, 0, 0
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
def _host(
    track: Record, blobs: Array, claimed: Array, runs: Array, labels: Array, rule: Linking
) -> int:
    """Return the blob that covers a track, or else one close by that has room for it."""
    b, share = _cover(track, 0.0, runs, labels)
    if b >= 0 and share >= rule.covered:
        return b
    b, _ = _cover(track, 2 * track.spread + rule.wobble * (track.xx + track.yy), runs, labels)
    return b if b >= 0 and blobs[b].area - claimed[b] > rule.room * track.area else _NONE


@serial
def _points(blob: Record, label: int, runs: Array, labels: Array) -> Array:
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


@inner
def _move(track: Record, seen: Record, gain: float, rule: Linking) -> None:
    """Go from where a track was expected to where it was seen."""
    dx, dy, steps = seen.x - track.x, seen.y - track.y, track.missed + 1
    miss = (dx * dx + dy * dy) / (2 * steps)
    if track.seen == 1:
        gain, track.spread = 1.0, _LEAST_SPREAD + 0.05 * miss + 0.02 * track.area
    elif gain >= rule.velocity_gain:
        track.spread = max(track.spread + rule.spread_gain * (miss - track.spread), _LEAST_SPREAD)
    track.vx, track.vy = track.vx + gain * dx / steps, track.vy + gain * dy / steps
    track.x, track.y, track.region, track.missed = seen.x, seen.y, seen.region, 0
    track.seen += 1


@inner
def _learn(track: Record, blob: Record, scatter: Array, rule: Linking) -> None:
    """Take on the shape and the look of a blob that is all the track's own."""
    gain, look_gain = max(rule.shape_gain, 1 / track.seen), max(rule.look_gain, 1 / track.seen)
    change, growth = gain * (blob.area - track.area), math.log(blob.area / track.area)
    # A sudden change of size is another object, or a cover, unless it is at the picture's edge.
    sudden = track.seen > _ESTABLISHED and not track.cut and abs(growth) > rule.partial
    most = rule.swelling * track.area if sudden else math.inf
    track.area += min(max(change, -most), most)
    track.whole = max(track.area, track.whole * (1 - rule.waning))
    if not sudden:
        # The ellipse is always the latest, or that of an object that turns would become round.
        scale = track.area / blob.area
        track.xx, track.xy, track.yy = scale * blob.xx, scale * blob.xy, scale * blob.yy
        learn_look(track, blob.look, look_gain, scatter)


@inner
def _report(track: Record, seen: Record, row: Record) -> None:
    row.serial, row.region, row.contrast = track.serial, seen.region, seen.contrast
    row.left, row.top, row.right, row.bottom = seen.left, seen.top, seen.right, seen.bottom
    row.x, row.y, row.area, row.parent = seen.x, seen.y, seen.area, track.parent
    row.core_x, row.core_y = seen.core_x, seen.core_y


@serial
def _share(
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
        _move(track, part, rule.shared_gain, rule)
        track.xx, track.xy, track.yy = growth * shape.xx, growth * shape.xy, growth * shape.yy
        track.area, track.shared = growth * track.area, track.shared + 1
        if k != largest and room < rule.visible * track.area:
            track.missed = missed + 1
        if part.left < part.right:
            _report(track, part, rows[t])


@inner
def _gap(first: Record, second: Record) -> float:
    across = max(first.left - second.right, second.left - first.right, 0)
    return math.hypot(across, max(first.top - second.bottom, second.top - first.bottom, 0))


@inner
def _gather(
    track: Record, blob: Record, blobs: Array, near: Array, owners: Array, rule: Linking
) -> None:
    """Join to a track's blob those close to it that no other has.

    Large pieces mean that something hides a part of it. So they are less than its usual area,
    whereas two objects that part are more.
    """
    for b in near:
        piece, xx, yy = blobs[b], track.xx + 1, track.yy + 1
        distance = squared_distance(piece.x - track.x, piece.y - track.y, xx, track.xy, yy)
        if owners[b] != _NONE or distance > rule.piece_reach**2 or piece.region != blob.region:
            continue
        large = piece.area > rule.small_piece * blob.area
        room = (rule.broken_area if large else rule.piece_area) * track.whole - blob.area
        # What is missing of the object may lie between them.
        widest = rule.piece_gap * math.sqrt(track.area) + max(track.whole - blob.area, 0) ** 0.5
        if piece.area < room and _gap(blob, piece) < widest:
            owners[b] = _JOINED
            join(blob, piece)
        else:
            piece.parent = track.serial


@serial
def _sharers(
    tracks: Array, first: int, following: Array, area: float, step: Step, rule: Linking
) -> list:
    """Return the tracks in a blob of this area, and end those that were only pieces of another.

    Such a one is small, and has gone nowhere by itself or has just broken from one of the others.
    """
    chain, largest = [first], first
    while following[chain[-1]] != _NONE:
        chain.append(following[chain[-1]])
        largest = chain[-1] if tracks[chain[-1]].area > tracks[largest].area else largest
    sharers = chain[:0]
    for t in chain:
        track = tracks[t]
        idle = track.gone_x**2 + track.gone_y**2 < rule.proof**2 * (track.xx + track.yy)
        young = (
            track.parent == tracks[largest].serial and track.seen < rule.rejoining * step.patience
        )
        if t != largest and track.area < rule.fragment * area and (idle or young):
            track.missed = step.patience + 1
        else:
            sharers.append(t)
    return sharers


@inner
def _follow(
    track: Record,
    b: int,
    blobs: Array,
    cells: _Cells,
    near: Array,
    owners: Array,
    step: Step,
    rule: Linking,
    scatter: Array,
) -> None:
    """Bring a track up to a blob that is all its own."""
    blob, reach = blobs[b], rule.piece_reach * math.sqrt(max(track.xx, track.yy) + 1)
    count = (
        _near(cells, track, reach, reach, near)
        if track.seen >= max(step.settled, _ESTABLISHED)
        else 0
    )
    area, shape = blob.area, (blob.xx, blob.xy, blob.yy)
    _gather(track, blob, blobs, near[:count], owners, rule)
    steady = abs(math.log(blob.area / track.area)) < _STEADY_AREA and not track.shared
    track.gone_x += blob.x - track.x + track.vx
    track.gone_y += blob.y - track.y + track.vy
    _move(track, blob, rule.velocity_gain if steady else rule.shared_gain, rule)
    track.cut = _is_cut(blob, step)
    if blob.area < (1 + rule.small_piece) * area:
        blob.xx, blob.xy, blob.yy = shape  # or the ellipse would reach for ever further pieces
        _learn(track, blob, scatter, rule)
    track.shared = 0


@serial
def link(
    tracks: Array,
    blobs: Array,
    runs: Array,
    labels: Array,
    step: Step,
    rule: Linking,
    scatter: Array,
    rows: Array,
) -> None:
    """Bring the tracks up to a frame, and write a row for each one that is in sight.

    `tracks` and `rows` end with a zeroed place for each blob, which may start a new track. Runs
    of no blob have a negative label. `scatter` is as in `unlikeness`, and learns.
    """
    known = len(tracks) - len(blobs)
    for track in tracks[:known]:
        pace = step.pace * (1 - rule.drag if track.missed else 1)
        track.vx, track.vy = pace * track.vx, pace * track.vy
        track.x, track.y = track.x + track.vx, track.y + track.vy
    cells, near = _cells_of(blobs, step), np.empty(len(blobs), np.int64)
    owners, partners = np.full(len(blobs), _NONE), np.full(known, _NONE)
    starts, offers = _offers(tracks[:known], blobs, cells, scatter, step, rule)
    auction(starts, offers, owners, partners)
    following = np.full(known, _NONE)  # the next track in the same blob
    claimed = np.zeros(len(blobs))
    for b in range(len(blobs)):
        claimed[b] = 0 if owners[b] == _NONE else tracks[owners[b]].area
    for t in range(known):
        if partners[t] == _NONE and tracks[t].seen >= max(step.settled, _ESTABLISHED):
            b = _host(tracks[t], blobs, claimed, runs, labels, rule)
            if b >= 0 and _may_enter(tracks[t], blobs[b]):
                if owners[b] != _NONE and tracks[owners[b]].seen < step.settled:
                    partners[owners[b]], owners[b] = _NONE, _NONE
                partners[t], following[t], owners[b] = b, owners[b], t
                claimed[b] += tracks[t].area
    for t in range(known):
        b = partners[t]
        if b == _NONE:
            tracks[t].missed += 1
        elif owners[b] == t:
            sharers = _sharers(tracks, t, following, blobs[b].area, step, rule)
            if len(sharers) > 1:
                _share(tracks, sharers, blobs[b], _points(blobs[b], b, runs, labels), rule, rows)
            else:
                _follow(tracks[sharers[0]], b, blobs, cells, near, owners, step, rule, scatter)
                _report(tracks[sharers[0]], blobs[b], rows[sharers[0]])
    count = 0
    for b in range(len(blobs)):
        if owners[b] == _NONE:
            track, blob = tracks[known + count], blobs[b]
            track.serial, track.seen, track.cut = step.serial + count + 1, 1, _is_cut(blob, step)
            track.x, track.y, track.region, track.parent = blob.x, blob.y, blob.region, blob.parent
            track.spread = (step.reach + math.sqrt(blob.area)) ** 2 / rule.gate
            for i in range(LOOKS):
                track.look[i] = math.nan
            _learn(track, blob, scatter, rule)
            _report(track, blob, rows[known + count])
            count += 1
