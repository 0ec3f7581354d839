"""The residual of each block of pixels at several scales, and the running means of its squares.

A summary is `(3 * C + 1, rows, columns)`. For the C planes of the residual it has the means of
each block, then those blurred over 3x3 blocks, then the root mean square of its pixels. The last
is its strongest spot: the largest mean of any 2x2 pixels of the first plane. In halved frames,
where such a spot has shrunk, any two pixels may be one.

This is the one pass that all pixels get. So unless it is `thorough`, it looks at their luma alone,
takes the chromas from the blocks' means, and leaves out the chromas' root mean squares.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.residuals import (
    SATURATED,
    Lit,
    Row,
    beyond,
    compare_unclipped,
    gain_at,
    row_at,
    subtract_row,
)
from fastbg.kernels.survey import add_groups

#: The scales, which have C planes each but for the last.
BLOCK, WIDE, PIXEL, PEAK = SCALES = 0, 1, 2, 3
_ZERO, _ONE, _QUARTER, _THIRD = (np.float32(x) for x in (0, 1, 1 / 4, 1 / 3))
#: This times the sum of two pixels is as noisy as the mean of four.
_PAIR = np.float32(8**-0.5)
#: The rows of blocks in one task.
_BAND = 12


@inner
def _means(sums: Array, side: int, out: Array) -> None:
    for x in range(len(out)):
        out[x] = 0
    add_groups(sums, side, out)
    for x in range(len(out)):
        out[x] *= np.float32(1 / (side * side))


@inner
def _add_powers(values: Array, sums: Array, squares: Array) -> None:
    for x in range(len(values)):
        sums[x] += values[x]
        squares[x] += values[x] * values[x]


@serial
def _peaks(spots: Array, side: int, out: Array) -> None:
    """Write the largest of each `side` values. They are used up."""
    pairs = np.empty(len(spots) // 2, np.float32)
    for x in range(len(pairs)):
        pairs[x] = max(spots[2 * x], spots[2 * x + 1])
    for offset in range(side // 2):
        for x in range(len(pairs) - offset):
            spots[x] = max(spots[x] if offset else _ZERO, pairs[np.uint64(x + offset)])
    for x in range(len(out)):
        out[x] = spots[np.uint64(x * (side // 2))]


@inner
def _lumas(frame: Lit, plane: int, row: Row, out: Array) -> None:
    """Write a row's residuals in a plane that is no chroma. Three colours count as their mean."""
    (levels, still, lighting, black_error), y = frame, row.y
    step, is_lit = int(plane == 0 and len(levels) >= 3), np.float32(plane < 3)
    first, second, third = plane, plane + step, plane + 2 * step
    for x in range(levels.shape[2]):
        red, green, blue = levels[first, y, x], levels[second, y, x], levels[third, y, x]
        r, g, b = still[first, y, x], still[second, y, x], still[third, y, x]
        known = np.float32(np.int32(min(red, green, blue))) * min(r, g, b) > 0
        level = np.float32(np.int32(red + green + blue)) * _THIRD if known else _ZERO
        lit = r * gain_at(lighting, row, first, x) + g * gain_at(lighting, row, second, x)
        lit = (lit + b * gain_at(lighting, row, third, x)) * _THIRD
        light, residual = compare_unclipped(level, min(r, g, b), lit, row.white)
        slack = gain_at(lighting, row, len(levels), x) * light + black_error
        out[x] = beyond(residual, is_lit * slack)


@inner
def _add_spots(upper: Array, lower: Array, halved: bool, spots: Array) -> None:
    for x in range(len(upper) - 1):
        down, across = upper[x] + lower[x], upper[x] + upper[x + 1]
        spot = _QUARTER * abs(across + lower[x] + lower[x + 1])
        pair = _PAIR * max(abs(down), abs(across)) if halved else _ZERO
        spots[x] = max(spots[x], spot, pair)


@serial
def _summarise_pixels(
    frame: Lit, rows: range, side: int, white: float, halved: bool, thorough: bool, out: Array
) -> None:
    """Summarise some rows of blocks into flat planes. Chromas are left out unless `thorough`."""
    (channels, height, width), columns = frame.levels.shape, -(-frame.levels.shape[2] // side)
    planes = range(0, channels, 3 if channels >= 3 and not thorough else 1)
    space = np.zeros((2 * len(planes) + 1, len(rows), columns * side), np.float32)
    residuals = np.empty((2, channels, width), np.float32)  # of a row, and of the one above
    for y in range(rows.start * side, min(rows.stop * side + 1, height)):  # spots reach one more
        here, row = residuals[y % 2], row_at(frame.lighting, y, 2 * side, white)
        if thorough:
            subtract_row(frame, row, np.int64(0), width, here)
        for k, c in enumerate(planes):
            if not thorough:
                _lumas(frame, c, row, here[c])
            if y < rows.stop * side:
                i = y // side - rows.start
                _add_powers(here[c], space[2 * k, i], space[2 * k + 1, i])
        if y > rows.start * side:
            _add_spots(
                residuals[1 - y % 2, 0], here[0], halved, space[-1, (y - 1) // side - rows.start]
            )
    flat, first, last = space.reshape(len(space), -1), rows.start * columns, rows.stop * columns
    for k, c in enumerate(planes):
        roots = out[PIXEL * channels + c, first:last]
        _means(flat[2 * k], side, out[c, first:last])
        _means(flat[2 * k + 1], side, roots)
        for x in range(len(roots)):
            roots[x] = np.sqrt(roots[x])
    _peaks(flat[-1], side, out[PEAK * channels, first:last])


@inner
def _light_blocks(frame: Lit, rows: range, side: int, out: Array) -> None:
    """Write the lighting at the centre of each block, into flat planes."""
    _, height, width = frame.levels.shape
    columns = -(-width // side)
    for row in rows:
        middle = row_at(frame.lighting, min(row * side + side // 2, height - 1), 2 * side, 0.0)
        for c in range(len(out)):
            for x in range(columns):
                centre = np.uint64(min(x * side + side // 2, width - 1))
                out[c, 0, np.uint64(row * columns + x)] = gain_at(frame.lighting, middle, c, centre)


@serial
def _summarise_colours(means: Lit, first: int, count: int, white: float, out: Array) -> None:
    """Add the chromas of some blocks. `means` has each block as a pixel, all in one row."""
    channels = len(means.levels)
    residuals, only = np.empty((channels, count), np.float32), np.uint64(0)
    subtract_row(means, Row(only, only, only, _ZERO, np.float32(white)), first, count, residuals)
    for x in range(count):
        at = np.uint64(first + x)
        out[1, at], out[2, at] = residuals[1, x], residuals[2, x]
    # Colours saturate one by one, which the means show and the lumas do not.
    for x in range(count):
        at = np.uint64(first + x)
        still = means.still[0, 0, at], means.still[1, 0, at], means.still[2, 0, at]
        clipped = max(still) * max(means.lighting[1, 0, at], _ONE) > SATURATED * np.float32(white)
        level = min(means.levels[0, 0, at], means.levels[1, 0, at], means.levels[2, 0, at])
        limit = residuals[0, x] if clipped & (level > 0) & (min(still) > 0) else out[0, at]
        mean = min(max(out[0, at], min(limit, _ZERO)), max(limit, _ZERO))
        excused, out[0, at] = abs(out[0, at] - mean), mean
        residuals[0, x] = excused
    for plane in PIXEL * channels, PEAK * channels:
        for x in range(count):
            at = np.uint64(first + x)
            out[plane, at] = max(out[plane, at] - residuals[0, x], _ZERO)


@serial
def _summarise_band(
    frame: Lit,
    means: Array,
    still_means: Array,
    rows: range,
    side: int,
    white: float,
    halved: bool,
    thorough: bool,
    out: Array,
) -> None:
    (channels, _, columns), flat = means.shape, out.reshape(len(out), -1)
    _summarise_pixels(frame, rows, side, white, halved, thorough, flat)
    if channels >= 3 and not thorough:
        lighting, shape = np.empty((channels + 1, 1, flat.shape[1]), np.float32), (channels, 1, -1)
        _light_blocks(frame, rows, side, lighting)
        blocks = Lit(means.reshape(shape), still_means.reshape(shape), lighting, frame.black_error)
        _summarise_colours(blocks, rows.start * columns, len(rows) * columns, white, flat)


@inner
def _blur_row(plane: Array, row: int, padded: Array, out: Array) -> None:
    rows, columns = plane.shape
    above, here, below = plane[max(row - 1, 0)], plane[row], plane[min(row + 1, rows - 1)]
    for x in range(columns):
        padded[x + 1] = above[x] + here[x] + here[x] + below[x]
    padded[0], padded[columns + 1] = padded[1], padded[columns]
    for x in range(columns):
        out[x] = (padded[x] + padded[x + 1] + padded[x + 1] + padded[x + 2]) * np.float32(1 / 16)


@serial
def _widen(summaries: Array, channels: int) -> None:
    padded = np.empty(summaries.shape[3] + 2, np.float32)
    for i in range(len(summaries)):
        summary = summaries[i]
        for c in range(channels):
            for row in range(summary.shape[1]):
                _blur_row(summary[c], row, padded, summary[WIDE * channels + c, row])


@kernel
def summarise(
    frames: Lit,
    means: Array,
    still_means: Array,
    side: int,
    white: float,
    halved: bool,
    thorough: bool,
    out: Array,
) -> None:
    """Write each frame's summary, for blocks of an even `side`. Beyond the frame lie zeros.

    `means` and `still_means` are those of the blocks, or 0 where a pixel is missing.
    """
    levels, stills, lighting, black_errors = frames
    count, channels, rows, _ = means.shape
    for task in prange(-(-rows // _BAND) * count):
        band, i = divmod(np.int64(task), count)  # so a band of the still stays in cache
        own, still = range(band * _BAND, min((band + 1) * _BAND, rows)), i % len(stills)
        frame = Lit(levels[i], stills[still], lighting[i], black_errors[i])
        _summarise_band(
            frame, means[i], still_means[still], own, side, white, halved, thorough, out[i]
        )
    _widen(out, channels)


@kernel
def sum_squares(summaries: Array, weights: Array, limits: Array, out: Array) -> None:
    """Write the sums over frames of the squares of each plane of `limits`, each cut to that."""
    planes, rows, columns = limits.shape
    for task in prange(planes):
        plane = np.int64(task)
        sums, limit = out[plane].reshape(-1), limits[plane].reshape(-1)
        sums.fill(0)
        for i in range(len(summaries)):
            values, weight = summaries[i, plane].reshape(-1), weights[i].reshape(-1)
            for k in range(rows * columns):
                sums[k] += np.float32(weight[k]) * min(values[k] * values[k], limit[k])
