"""Linking the blobs of one frame to the tracks of those before.

Each track first bids for a blob of its own. One that gets none may share another's, and a blob that
is left over is a piece of an object, or starts a track.
"""

import math

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, serial
from fastbg.kernels.blobs import LOOKS, Record, join, squared_distance
from fastbg.kernels.matching import Cells, auction, cells_of, find_near, find_offers
from fastbg.kernels.sharing import find_host, points_of, share_blob, sharers_of
from fastbg.kernels.tracks import (
    JOINED,
    NONE,
    Linking,
    Step,
    is_cut,
    is_established,
    learn,
    may_enter,
    move,
    report,
)

#: A change of log area beyond this is a merge or a split, whose jump in centroid is no motion.
_STEADY_AREA = 0.4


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
        if owners[b] != NONE or distance > rule.piece_reach**2 or piece.region != blob.region:
            continue
        large = piece.area > rule.small_piece * blob.area
        room = (rule.broken_area if large else rule.piece_area) * track.whole - blob.area
        # What is missing of the object may lie between them.
        widest = rule.piece_gap * math.sqrt(track.area) + max(track.whole - blob.area, 0) ** 0.5
        if piece.area < room and _gap(blob, piece) < widest:
            owners[b] = JOINED
            join(blob, piece)
        else:
            piece.parent = track.serial


@inner
def _follow(
    track: Record,
    b: int,
    blobs: Array,
    cells: Cells,
    near: Array,
    owners: Array,
    step: Step,
    rule: Linking,
    scatter: Array,
) -> None:
    """Bring a track up to a blob that is all its own."""
    blob, reach = blobs[b], rule.piece_reach * math.sqrt(max(track.xx, track.yy) + 1)
    area, shape = blob.area, (blob.xx, blob.xy, blob.yy)
    if is_established(track, step):
        _gather(
            track, blob, blobs, near[: find_near(cells, track, reach, reach, near)], owners, rule
        )
    steady = abs(math.log(blob.area / track.area)) < _STEADY_AREA and not track.shared
    track.gone_x += blob.x - track.x + track.vx
    track.gone_y += blob.y - track.y + track.vy
    move(track, blob, rule.velocity_gain if steady else rule.shared_gain, rule)
    track.cut = is_cut(blob, step)
    if blob.area < (1 + rule.small_piece) * area:
        blob.xx, blob.xy, blob.yy = shape  # or the ellipse would reach for ever further pieces
        learn(track, blob, scatter, rule)
    track.shared = 0


@inner
def _start(
    track: Record, serial: int, blob: Record, step: Step, rule: Linking, scatter: Array
) -> None:
    """Make a zeroed track of a blob. Its speed is unknown, so its gate spans the whole reach."""
    track.serial, track.seen, track.cut = serial, 1, is_cut(blob, step)
    track.x, track.y, track.region, track.parent = blob.x, blob.y, blob.region, blob.parent
    track.spread = (step.reach + math.sqrt(blob.area)) ** 2 / rule.gate
    for i in range(LOOKS):
        track.look[i] = math.nan
    learn(track, blob, scatter, rule)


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
    of no blob have a negative label. `scatter` is as in `look_distance`, and learns.
    """
    known = len(tracks) - len(blobs)
    for track in tracks[:known]:  # each goes to where it is expected
        pace = step.pace * (1 - rule.drag if track.missed else 1)
        track.vx, track.vy = pace * track.vx, pace * track.vy
        track.x, track.y = track.x + track.vx, track.y + track.vy
    cells, near = cells_of(blobs, step), np.empty(len(blobs), np.int64)
    owners, partners = np.full(len(blobs), NONE), np.full(known, NONE)
    starts, offers = find_offers(tracks[:known], blobs, cells, scatter, step, rule)
    auction(starts, offers, owners, partners)
    following = np.full(known, NONE)  # the next track in the same blob
    claimed = np.zeros(len(blobs))
    for b in range(len(blobs)):
        claimed[b] = 0 if owners[b] == NONE else tracks[owners[b]].area
    for t in range(known):
        if partners[t] == NONE and is_established(tracks[t], step):
            b = find_host(tracks[t], blobs, claimed, runs, labels, rule)
            if b >= 0 and may_enter(tracks[t], blobs[b], step):
                if owners[b] != NONE and tracks[owners[b]].seen < step.min_frames:
                    partners[owners[b]], owners[b] = NONE, NONE
                partners[t], following[t], owners[b] = b, owners[b], t
                claimed[b] += tracks[t].area
    for t in range(known):
        b = partners[t]
        if b == NONE:
            tracks[t].missed += 1
        elif owners[b] == t:
            sharers = sharers_of(tracks, t, following, blobs[b].area, step, rule)
            if len(sharers) > 1:
                share_blob(
                    tracks, sharers, blobs[b], points_of(blobs[b], b, runs, labels), rule, rows
                )
            else:
                _follow(tracks[sharers[0]], b, blobs, cells, near, owners, step, rule, scatter)
                report(tracks[sharers[0]], blobs[b], rows[sharers[0]])
    count = 0
    for b in range(len(blobs)):
        if owners[b] == NONE:
            _start(tracks[known + count], step.serial + count + 1, blobs[b], step, rule, scatter)
            report(tracks[known + count], blobs[b], rows[known + count])
            count += 1
