"""Pairing tracks with blobs of their own, in a time that grows as their number does."""

import math
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, serial
from fastbg.kernels.blobs import Record, squared_distance
from fastbg.kernels.recognition import look_distance
from fastbg.kernels.tracks import LEAST_SPREAD, NONE, Linking, Step, is_cut, may_enter

#: A bid must beat the last by this much, which bounds the rounds of an auction.
_RAISE = 0.05
#: How often a newcomer may find its next blob by chance.
_CHANCE = 0.01


class Cells(NamedTuple):
    """The blobs, by the square that holds their centroids."""

    side: float
    columns: int
    starts: Array
    blobs: Array


@serial
def cells_of(blobs: Array, step: Step) -> Cells:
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
    return Cells(side, columns, starts, order)


@inner
def find_near(cells: Cells, track: Record, wide: float, tall: float, out: Array) -> int:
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


@serial
def find_offers(
    tracks: Array, blobs: Array, cells: Cells, scatter: Array, step: Step, rule: Linking
) -> tuple[Array, list]:
    """Return where each track's offers start, and each offer's blob and worth."""
    starts, offers = np.zeros(len(tracks) + 1, np.int64), [(0, 0.0)][:0]  # typed, yet empty
    near = np.empty(len(blobs), np.int64)
    for t in range(len(tracks)):
        track = tracks[t]
        variance = track.spread * (1 + rule.straying * track.missed + rule.crowding * track.shared)
        variance = min(variance, 2 * step.reach**2 / rule.gate + track.spread)
        if 1 < track.seen < 2 * step.min_frames:
            # A newcomer has to keep to its course more closely than unrelated drops would.
            variance = min(
                variance, max(_CHANCE * cells.side**2 / (math.pi * rule.gate), LEAST_SPREAD / 4)
            )
        xx, yy = variance + rule.wobble * track.xx, variance + rule.wobble * track.yy
        xy, reward = rule.wobble * track.xy, rule.reward
        reward -= rule.newcomer if track.seen < step.min_frames else 0
        # A track that could be anywhere has less claim to each place.
        reward -= min(math.log(1 + variance / track.area), reward / 3)
        wide, tall = math.sqrt(rule.gate * xx), math.sqrt(rule.gate * yy)
        for b in near[: find_near(cells, track, wide, tall, near)]:
            blob = blobs[b]
            distance = squared_distance(blob.x - track.x, blob.y - track.y, xx, xy, yy)
            if distance < rule.gate and may_enter(track, blob, step):
                growth = abs(math.log(blob.area / track.area))
                growth *= 0.5 if track.cut or is_cut(blob, step) else 1.0
                cost = 2 * math.log(1 + distance / 2) + rule.size_cost * growth
                cost += rule.look_cost * look_distance(track.look, blob.look, scatter)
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
        while bidder != NONE:
            choice, best, second = NONE, 0.0, 0.0
            for i in range(starts[bidder], starts[bidder + 1]):
                b, worth = offers[i]
                gain = worth - prices[b]
                if gain > best:
                    choice, best, second = b, gain, best
                else:
                    second = max(second, gain)
            partners[bidder] = choice
            if choice == NONE:
                break
            prices[choice] += best - second + _RAISE
            owners[choice], bidder = bidder, owners[choice]
