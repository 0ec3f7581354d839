"""The lighting of each frame, as the log of its ratio to the still in each cell."""

from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.filters import box_blur
from fastbg.kernels.median import select
from fastbg.kernels.sums import dot, total
from fastbg.kernels.survey import texture_match

#: The mean squared slope below which a cell has no texture: steps of 1%.
FLAT = 2e-4
_ZERO, _ONE = np.float32(0), np.float32(1)
# The rest are differences of log brightness.
_SAME_GAIN = np.float32(0.05)  # cells this close share one exposure
_UNCHANGED = np.float32(0.08)  # a cell this close to the still shows it, with or without texture
_RELIT = np.float32(np.log(2))  # a cell this far from the still is under another light
_GENTLE = 0.12  # the most that a slope of light rises from one cell to the next
#: The trust of a cell that surely shows the scene, and of one that its neighbours vouch for.
_TRUSTED, _INFERRED = np.float32(0.6), np.float32(0.5)
_BINS, _BIN_WIDTH = 160, 0.05
_PROBE_STEP = 7  # cells; a prime, so that the probes fall on every column


class Outliers(NamedTuple):
    """`scene.tuning` explains these."""

    spreads: float
    share: float
    least: float
    most: float
    beam: float
    beam_share: float


@serial
def _exposure(ratios: Array, trust: Array, gains: Array) -> None:
    """Write the most common ratio of each channel among the trusted cells."""
    votes = np.zeros(_BINS)
    for i in range(len(trust)):
        position = int(ratios[0, i] / _BIN_WIDTH + _BINS / 2)
        votes[min(max(position, 0), _BINS - 1)] += trust[i]
    median, below, half = 0, votes[0], total(trust) / 2
    while below < half and median < _BINS - 1:
        median += 1
        below += votes[median]
    gain = np.float32((median + 0.5 - _BINS / 2) * _BIN_WIDTH)
    weights = np.empty(len(trust), np.float32)
    for step in range(4):
        for i in range(len(trust)):
            off = (ratios[0, i] - gain) / _SAME_GAIN
            weights[i] = trust[i] / ((_ONE + off * off) * (_ONE + off * off))
        for c in range(len(gains) if step == 3 else 1):
            gains[c] = dot(weights, ratios[c]) / (total(weights) + np.float32(1e-12))
        gain = gains[0]


@inner
def _extend_trust(ratios: Array, novel: Array, trust: Array) -> None:
    """Trust the plain cells that a gentle slope of light joins to trusted ones.

    They have no texture to vouch for them, but an object would have brought an edge.
    """
    channels, rows, columns = ratios.shape
    noise, count = 0.0, 1
    for y in range(0, rows, 2):
        for x in range(columns):
            noise += novel[y, x] * (trust[y, x] >= _INFERRED)
            count += trust[y, x] >= _INFERRED
    limit = _GENTLE * _GENTLE / 4 + 1.5 * noise / count
    for way in (1, -1):
        for y in range(0 if way > 0 else rows - 1, rows if way > 0 else -1, way):
            for x in range(0 if way > 0 else columns - 1, columns if way > 0 else -1, way):
                if not (0 < trust[y, x] < _INFERRED and novel[y, x] < limit):
                    continue
                for row, column in ((y - way, x), (y, x - way)):
                    if (
                        0 <= row < rows
                        and 0 <= column < columns
                        and trust[row, column] >= _INFERRED
                    ):
                        rise = _ZERO
                        for c in range(channels):
                            rise = max(rise, abs(ratios[c, y, x] - ratios[c, row, column]))
                        trust[y, x] = _INFERRED if rise < _GENTLE else trust[y, x]


@serial
def _measure(
    grey: Array,
    colours: Array,
    still_grey: Array,
    still_colours: Array,
    ratios: Array,
    trust: Array,
    gains: Array,
) -> tuple[float, float]:
    channels = len(colours)
    novel = np.empty(trust.shape, np.float32)
    texture_match(grey, still_grey, FLAT, trust, novel)
    ours, theirs = colours.reshape(channels, -1), still_colours.reshape(channels, -1)
    logs, weights = ratios.reshape(channels, -1), trust.reshape(-1)
    for i in range(len(weights)):
        # Where no cell has texture, all have an equal say.
        weights[i] = (weights[i] * weights[i]) * (weights[i] * weights[i]) + np.float32(1e-3)
    for c in range(channels):
        for i in range(len(weights)):
            ratio = ours[c, i] / theirs[c, i]
            logs[c, i] = np.log(ratio) if ratio == ratio and c < 3 else _ZERO
            weights[i] = weights[i] if ratio == ratio or c == 3 else _ZERO
    _exposure(logs, weights, gains)
    changes, strays = np.zeros(len(weights), np.float32), np.zeros(len(weights), np.float32)
    for c in range(channels):
        for i in range(len(weights)):
            changes[i] += logs[c, i] * logs[c, i] / (_UNCHANGED * _UNCHANGED * np.float32(channels))
            strays[i] = max(strays[i], abs(logs[c, i] - gains[c]))
    known = alike = 0
    texture = total(weights)
    for i in range(len(weights)):
        seen = weights[i] > 0
        unchanged = _ONE / (_ONE + changes[i] * changes[i])
        weights[i] = max(weights[i], unchanged) if seen else _ZERO
        same = ((weights[i] > _TRUSTED) | (strays[i] < _SAME_GAIN)) & (abs(logs[0, i]) < _RELIT)
        known, alike = known + seen, alike + (seen & same)
        weights[i] = max(weights[i], _INFERRED) if seen & (strays[i] < _SAME_GAIN) else weights[i]
    _extend_trust(ratios, novel, trust)
    return alike / max(known, 1), float(texture) / max(known, 1)


@kernel
def measure_lighting(
    greys: Array,
    colours: Array,
    still_grey: Array,
    still_colours: Array,
    ratios: Array,
    trust: Array,
    gains: Array,
    likeness: Array,
    texture: Array,
) -> None:
    """Write the fields of `scene.lighting.Ratios`."""
    for i in prange(len(greys)):
        likeness[i], texture[i] = _measure(
            greys[i], colours[i], still_grey, still_colours, ratios[i], trust[i], gains[i]
        )


@inner
def _reweigh(ratios: Array, field: Array, trust: Array, outlier: float, out: Array) -> None:
    """Lower the trust of cells that are further than `outlier` from `field`."""
    channels, cells = ratios.shape
    for i in range(cells):
        out[i] = np.float32(outlier * outlier)
    for c in range(channels):
        for i in range(cells):
            out[i] += (ratios[c, i] - field[c, i]) ** 2 * np.float32(1 / channels)
    for i in range(cells):
        out[i] = trust[i] * (np.float32(outlier * outlier) / out[i]) ** 2


@inner
def _add_patterns(
    ratios: Array, weights: Array, patterns: Array, spare: Array, field: Array
) -> None:
    """Fit what `field` leaves by the orthonormal patterns, one at a time."""
    for k in range(len(patterns)):
        pattern = patterns[k]
        for i in range(len(weights)):
            spare[i] = weights[i] * pattern[i]
        norm = dot(spare, pattern) + np.float32(0.02)  # a pattern that is mostly covered fades
        for c in range(len(ratios)):
            amount = (dot(spare, ratios[c]) - dot(spare, field[c])) / norm
            for i in range(len(weights)):
                field[c, i] += amount * pattern[i]


@serial
def _add_local(ratios: Array, weights: Array, field: Array) -> None:
    """Add to `field` what it leaves, averaged over the weighty cells nearby."""
    space = np.empty((3, *weights.shape), np.float32)
    local, spare, support = space[0], space[1], space[2]
    flat_local = local.reshape(-1)
    flat_support = support.reshape(-1)
    flat_weights = weights.reshape(-1)
    box_blur(weights, np.int64(1), spare)
    box_blur(spare, np.int64(1), support)
    for c in range(len(ratios)):
        for i in range(len(flat_local)):
            flat_local[i] = flat_weights[i] * (ratios[c, i] - field[c, i])
        box_blur(local, np.int64(1), spare)
        box_blur(spare, np.int64(1), local)
        for i in range(len(flat_local)):
            field[c, i] += flat_local[i] / (flat_support[i] + np.float32(0.1))


@serial
def _change(ratios: Array, field: Array, trust: Array, share: float) -> float:
    """Return how near to `field` this share of the cells are. Those not trusted count as on it."""
    probes = np.empty(-(-len(trust) // _PROBE_STEP), np.float32)
    for i in range(len(probes)):
        at = i * _PROBE_STEP
        probes[i] = abs(ratios[at] - field[at]) if trust[at] >= _INFERRED else _ZERO
    return float(select(probes, share))


@serial
def _fit(
    ratios: Array,
    trust: Array,
    gains: Array,
    headroom: Array,
    patterns: Array,
    outliers: Outliers,
    out: Array,
) -> None:
    channels, rows, columns = ratios.shape
    logs, field = ratios.reshape(channels, -1), out.reshape(channels + 1, -1)
    space = np.empty((4, rows, columns), np.float32)
    local, spare, weights = space[0], space[1], space[2]
    flat_local = local.reshape(-1)
    flat_trust = space[3].reshape(-1)
    flat_weights = weights.reshape(-1)
    for c in range(channels):
        for i in range(rows * columns):
            field[c, i] = gains[c]
    rooms, says = headroom.reshape(-1), trust.reshape(-1)
    for i in range(rows * columns):
        # A cell that saturates in the frame or in the still falls short of the exposure's change.
        short = (gains[0] - logs[0, i]) * gains[0] > 0
        clipped = short & (abs(gains[0]) > outliers.most) & (max(logs[0, i], _ZERO) > rooms[i])
        flat_trust[i] = _ZERO if clipped else says[i]
    usual = outliers.spreads * _change(logs[0], field[0], flat_trust, outliers.share)
    outlier = min(usual + outliers.least, outliers.most)
    for _ in range(2):
        _reweigh(logs, field, flat_trust, outlier, flat_weights)
        _add_patterns(logs, flat_weights, patterns, flat_local, field)
    # A strong light that no pattern knows, such as a passing beam, is taken in step by step.
    broad = np.inf
    for c in range(min(channels, 3)):  # a light changes every colour
        change = _change(logs[c], field[c], flat_trust, outliers.beam_share)
        broad = min(broad, outliers.spreads * change)
    broad = broad if broad > outliers.beam else 0.0
    while broad > outliers.most:
        _reweigh(logs, field, flat_trust, broad, flat_weights)
        _add_local(logs, weights, field)
        broad /= 2
    _reweigh(logs, field, flat_trust, outlier, flat_weights)
    _add_local(logs, weights, field)
    # An edge of the lighting may lie anywhere within a cell, so its size is the uncertainty.
    for y in range(rows):
        above, below = max(y - 1, 0), min(y + 1, rows - 1)
        for x in range(columns):
            local[y, x] = min(out[0, above, x], out[0, y, x], out[0, below, x])
            spare[y, x] = max(out[0, above, x], out[0, y, x], out[0, below, x])
        for x in range(columns):
            left, right = max(x - 1, 0), min(x + 1, columns - 1)
            highest = max(spare[y, left], spare[y, x], spare[y, right])
            out[channels, y, x] = 0.5 * (
                highest - min(local[y, left], local[y, x], local[y, right])
            )
    for c in range(channels):
        for i in range(rows * columns):
            field[c, i] = np.exp(field[c, i])


@inner
def _widen(cells: Array, cell: int, out: Array) -> None:
    """Interpolate each row of cells to the full width."""
    rows, columns = cells.shape
    step = np.float32(1 / cell)
    for row in range(rows):
        for column in range(columns + 1):
            left = cells[row, np.uint64(max(column - 1, 0))]
            rise = (cells[row, np.uint64(min(column, columns - 1))] - left) * step
            x = max(column * cell - cell // 2, 0)
            stop = min(column * cell + cell // 2, out.shape[1])
            value = left + rise * np.float32(0.5)
            while x < stop:
                out[row, np.uint64(x)] = value
                x, value = x + 1, value + rise


@kernel
def fit_lighting(
    ratios: Array,
    trust: Array,
    gains: Array,
    headroom: Array,
    patterns: Array,
    outliers: Outliers,
    cell: int,
    out: Array,
) -> None:
    """Write `(n, C + 1, rows of cells, W)`: each channel's gain, then its relative uncertainty.

    `headroom` is the log of the gain at which each cell of the still saturates.
    """
    for i in prange(len(ratios)):
        cells = np.empty((out.shape[1], ratios.shape[2], ratios.shape[3]), np.float32)
        _fit(ratios[i], trust[i], gains[i], headroom, patterns, outliers, cells)
        for plane in range(len(cells)):
            _widen(cells[plane], cell, out[i, plane])
