"""Small summaries of frames: a pooled grey picture, and the colour and texture of each cell.

A cell is `CELL` pooled pixels on a side. The last row and column of cells may be smaller.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import inner, kernel, prange, serial
from fastbg.kernels.levels import TOP_LEVEL
from fastbg.kernels.sums import dot, total

CELL = 4
#: The pooled rows in one task.
_BAND = 8 * CELL
_ZERO, _ONE = np.float32(0), np.float32(1)


@inner
def add_groups(values: Array, size: int, out: Array) -> None:
    """Add the sum of each run of `size` values to `out`. Constant sizes vectorise."""
    if size == 1:
        for i in range(len(out)):
            out[i] += values[i]
    elif size == 2:
        for i in range(len(out)):
            out[i] += values[2 * i] + values[2 * i + 1]
    elif size == 3:
        for i in range(len(out)):
            out[i] += values[3 * i] + values[3 * i + 1] + values[3 * i + 2]
    elif size == 4:
        for i in range(len(out)):
            out[i] += values[4 * i] + values[4 * i + 1] + values[4 * i + 2] + values[4 * i + 3]
    elif size == 6:
        for i in range(len(out)):
            first = values[6 * i] + values[6 * i + 1] + values[6 * i + 2]
            out[i] += first + values[6 * i + 3] + values[6 * i + 4] + values[6 * i + 5]
    else:
        for offset in range(size):
            for i in range(len(out)):
                out[i] += values[np.uint64(size * i + offset)]


@inner
def _pool_rows(plane: Array, rows: tuple, side: int, cap: int, sums: Array, out: Array) -> bool:
    """Write the sums over squares of the values, each cut to `cap`, and tell whether none is 0."""
    lowest, top = np.uint16(1), np.uint16(cap)
    for y in range(rows[0], rows[1], 2):  # two rows at a time halve the stores
        upper, lower = plane[y], plane[min(y + 1, rows[1] - 1)]
        keep, second = np.float32(y > rows[0]), top if y + 1 < rows[1] else np.uint16(0)
        for x in range(len(upper)):
            pair = np.int32(min(upper[x], top) + min(lower[x], second))
            sums[x] = keep * sums[x] + np.float32(pair)
            lowest = min(lowest, upper[x], lower[x])
    for x in range(len(out)):
        out[x] = 0
    add_groups(sums, side, out)
    return bool(lowest)


@serial
def _survey(planes: Array, rows: range, side: int, grey: Array, cells: Array) -> None:
    channels, height, _ = planes.shape
    last, columns = len(grey) - 1, grey.shape[1]
    wide = cells.shape[2]
    lit = min(channels, 3)  # a fourth channel is depth or opacity
    space = np.zeros(CELL * wide * side, np.float32)
    # The sums and the counts: of a row of squares, and of a row of cells.
    squares, in_cells = np.zeros((2, CELL * wide), np.float32), np.zeros((2, wide), np.float32)
    counted = 0  # the counts can be reused for a band of this height with nothing missing
    for c in range(channels):
        for row in rows:
            band = row * side, min((row + 1) * side, height)
            whole = _pool_rows(planes[c], band, side, np.int64(TOP_LEVEL), space, squares[0])
            if not (whole and counted == band[1] - band[0]):
                _pool_rows(planes[c], band, side, np.int64(1), space, squares[1])
                counted = band[1] - band[0] if whole else 0
            for x in range(columns if c < lit else 0):
                mean = squares[0, x] / (squares[1, x] * np.float32(lit))
                grey[row, x] = grey[row, x] + mean if c else mean
            for k in range(2):
                add_groups(squares[k], np.int64(CELL), in_cells[k])
            for x in range(wide if row % CELL == CELL - 1 or row == last else 0):
                cells[c, row // CELL, x] = in_cells[0, x] / in_cells[1, x]
                in_cells[0, x] = in_cells[1, x] = 0


@kernel
def survey(levels: Array, side: int, greys: Array, colours: Array) -> None:
    """Write the mean of each square of `side` pixels, and of each cell. Unknown means are NaN."""
    rows = greys.shape[1]
    bands = -(-rows // _BAND)
    for task in prange(len(levels) * bands):
        i, band = divmod(np.int64(task), bands)
        own = range(band * _BAND, min((band + 1) * _BAND, rows))
        _survey(levels[i], own, side, greys[i], colours[i])


@inner
def slope(here: float, there: float) -> float:
    """Return the relative step between two pixels, which lighting does not change."""
    step = np.float32(2) * (there - here) / (there + here)
    return step if step == step else _ZERO  # type: ignore[return-value]


@serial
def texture_match(grey: Array, other: Array, flat: float, out: Array, novel: Array) -> None:
    """Write each cell's likeness of texture, from 0 to 1, and how far its slopes differ, squared.

    Texture whose mean squared slope is below `flat` counts as none, and matches nothing.
    """
    rows, columns = grey.shape
    sums = np.zeros((2, out.shape[1] * CELL), np.float32)
    cells = np.zeros((2, out.shape[1]), np.float32)
    for row in range(rows):
        below = min(row + 1, rows - 1)
        for x in range(columns - 1):
            across = slope(grey[row, x], grey[row, x + 1])
            down = slope(grey[row, x], grey[below, x])
            other_across = slope(other[row, x], other[row, x + 1])
            other_down = slope(other[row, x], other[below, x])
            sums[0, x] += across * other_across + down * other_down
            sums[1, x] += across * across + down * down
            sums[1, x] += other_across * other_across + other_down * other_down
        if row % CELL == CELL - 1 or row == rows - 1:
            add_groups(sums[0], np.int64(CELL), cells[0])
            add_groups(sums[1], np.int64(CELL), cells[1])
            for x in range(out.shape[1]):
                out[row // CELL, x] = max(2 * cells[0, x] / (cells[1, x] + flat * CELL * CELL), 0)
                novel[row // CELL, x] = (cells[1, x] - 2 * cells[0, x]) / (CELL * CELL)
                cells[0, x] = cells[1, x] = 0
            for x in range(columns):
                sums[0, x] = sums[1, x] = 0


@serial
def _recurrence_row(greys: Array, row: int, side: int, flat: float, out: Array) -> None:
    frames, rows, columns = greys.shape
    slopes = np.empty((frames, 2 * side * side), np.float32)
    energy = np.empty(frames, np.float32)
    for column in range(out.shape[1]):
        for t in range(frames):
            energy[t] = out[t, column] = 0
            for dy in range(side):
                y = min(row * side + dy, rows - 1)
                for dx in range(side):
                    x = min(column * side + dx, columns - 1)
                    across = slope(greys[t, y, x], greys[t, y, min(x + 1, columns - 1)])
                    down = slope(greys[t, y, x], greys[t, min(y + 1, rows - 1), x])
                    slopes[t, 2 * (dy * side + dx)] = across
                    slopes[t, 2 * (dy * side + dx) + 1] = down
                    energy[t] += across * across + down * down
        for t in range(frames):
            for earlier in range(t):
                product = dot(slopes[t], slopes[earlier])
                match = 2 * product / (energy[t] + energy[earlier] + flat * side * side)
                # A slow object matches itself in the next few frames, so they count for less.
                vote = max(match, 0.0) ** 4 * min(10 * (t - earlier) / frames, 1.0) / frames
                out[t, column] += vote
                out[earlier, column] += vote


@kernel
def recurrence(greys: Array, side: int, flat: float, out: Array) -> None:
    """Write `(rows, frames, columns)`: how often each block's texture recurs in other frames."""
    for row in prange(len(out)):
        _recurrence_row(greys, np.int64(row), side, flat, out[row])


@serial
def _band_texture(grey: Array, out: Array) -> None:
    (rows, columns), parts = grey.shape, out.shape[1]
    steps, sums = np.empty(columns, np.float32), np.zeros((rows, parts), np.float32)
    for row in range(1, rows):
        for x in range(columns):
            steps[x] = abs(slope(grey[row - 1, x], grey[row, x]))
        for part in range(parts):
            own = steps[part * columns // parts : (part + 1) * columns // parts]
            sums[row, part] = sums[row - 1, part] + total(own)
    for row in range(len(out)):
        for part in range(parts):
            out[row, part] = sums[row + rows - len(out), part] - sums[row, part]


@kernel
def band_texture(greys: Array, out: Array) -> None:
    """Write `(n, h - steps, parts)`: the sums of so many relative steps down from each row."""
    for i in prange(len(greys)):
        _band_texture(greys[i], out[i])
